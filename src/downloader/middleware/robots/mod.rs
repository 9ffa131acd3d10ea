//! Fetching each origin's robots.txt, and obeying it.

mod memory;
pub mod rules;

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use url::{Position, Url};

use self::memory::Memory;
use self::rules::{Rules, product_token};
use super::gate::Permission;
use super::origins::origin;
use super::retry::{Retries, status_text};
use super::{redirect, user_agent};
use crate::downloader::handler::http::{SizeLimit, is_redirect};
use crate::downloader::handler::{Download, Error, Handler, Reply};
use crate::model::{
    Failure, FailureKind, Fingerprint, HostFeedback, Outgoing, Request, RequestMiddleware, RequestOptions,
};
use crate::settings::Settings;
use crate::stats::{Counter, Family, Stats};

/// RFC 9309 asks for at least 500 KiB and five redirects.
const MAX_SIZE: u64 = 1 << 20;
const MAX_REDIRECTS: usize = 10;

/// The fetching of one origin's file, which only one request does at a time.
struct Fetching {
    retries: u32,
    not_before: Instant,
}

pub struct Robots {
    /// The names that we answer to, the most specific first.
    agents: Vec<String>,
    known: RwLock<Memory>,
    fetching: Mutex<HashMap<Fingerprint, Arc<tokio::sync::Mutex<Fetching>>>>,
    settings: Arc<Settings>,
    stats: Arc<Stats>,
    retries: Arc<Retries>,
    before_sending: Vec<Arc<dyn RequestMiddleware>>,
    handler: Handler,
}

impl Robots {
    pub fn new(
        settings: Arc<Settings>,
        stats: Arc<Stats>,
        retries: Arc<Retries>,
        before_sending: Vec<Arc<dyn RequestMiddleware>>,
        handler: Handler,
    ) -> Self {
        let agents = agent_names(&settings);
        Self {
            agents,
            known: RwLock::default(),
            fetching: Mutex::default(),
            settings,
            stats,
            retries,
            before_sending,
            handler,
        }
    }

    /// Decides from what is already known, if that is enough.
    pub fn recall(&self, url: &Url, feedback: &mut HostFeedback) -> Option<Permission> {
        let target = &url[Position::BeforePath..Position::AfterQuery];
        if target == "/robots.txt" {
            return Some(Permission::Granted);
        }
        let known = self.known.read();
        let rules = match known.get(key(url), Instant::now())? {
            Ok(rules) => rules,
            Err(failure) => return Some(Permission::Refused(failure.clone())),
        };
        feedback.crawl_delay = rules.crawl_delay;
        if rules.allow(target) {
            return Some(Permission::Granted);
        }
        self.stats.add(Counter::RobotsForbidden, 1);
        let message = "forbidden by robots.txt (robotstxt_obey = false lifts this)";
        Some(Permission::Refused(Failure::new(FailureKind::Robots, message)))
    }

    /// Makes one attempt at the robots.txt that governs `request`.
    pub async fn learn(&self, request: &Request, feedback: &mut HostFeedback) -> Permission {
        let key = key(&request.url);
        let first_attempt = || Arc::new(Fetching { retries: 0, not_before: Instant::now() }.into());
        let lock = self.fetching.lock().entry(key).or_insert_with(first_attempt).clone();
        let mut fetching = lock.lock().await;
        if let Some(permission) = self.recall(&request.url, feedback) {
            return permission;
        }
        if fetching.retries > 0 {
            tokio::time::sleep_until(fetching.not_before.into()).await;
        }

        let mut file = file_request(request, fetching.retries);
        let outcome = self.fetch(file.clone(), feedback).await;
        if let Ok(reply) = &outcome {
            feedback.pause = self.retries.pause(reply.status, &reply.headers, file.retries);
        }
        if let Some(pause) = self.retries.after(outcome.as_ref(), &mut file, "robots.txt") {
            // Pausing the host, and not this task, leaves the slot to other hosts.
            *fetching = Fetching { retries: file.retries, not_before: Instant::now() + pause };
            feedback.pause = Some(pause);
            return Permission::AskAgain;
        }
        let rules = match outcome {
            Ok(reply) => self.read(&reply),
            Err(Error::Skipped) => Ok(Rules::default()),
            Err(Error::Fatal(error)) => return Permission::Fatal(error),
            Err(Error::Lasting(failure)) if failure.kind == FailureKind::PrivateAddress => {
                self.fetching.lock().remove(&key);
                return Permission::Refused(failure);
            }
            Err(Error::Lasting(failure) | Error::Transient(failure) | Error::Proxy(failure)) => Err(failure),
        };
        let rules = rules.map_err(|failure| {
            self.stats.add(Family::RobotsError.of(failure.kind.name()), 1);
            unreachable_failure(failure)
        });
        self.known.write().insert(key, rules, Instant::now());
        self.fetching.lock().remove(&key);
        // A refusal need not wait for another attempt, by which time a failure could have been forgotten.
        match self.recall(&request.url, feedback) {
            Some(refused @ Permission::Refused(_)) => refused,
            _ => Permission::AskAgain,
        }
    }

    /// The answer at the end of any redirects. If they lead nowhere, the file counts as skipped.
    async fn fetch(&self, mut file: Request, feedback: &mut HostFeedback) -> Result<Reply, Error> {
        self.stats.add(Counter::RobotsRequests, 1);
        for hop in 0..=MAX_REDIRECTS {
            let outgoing = &mut Outgoing::new(file.clone());
            self.before_sending.iter().for_each(|middleware| middleware.on_robots_request(outgoing));
            let download = Download { outgoing, limit: SizeLimit::cut_at(MAX_SIZE), sink: None, feedback };
            let mut reply = match self.handler.download(download).await {
                Err(Error::Lasting(why)) if why.kind == FailureKind::PrivateAddress && hop > 0 => break,
                outcome => outcome?,
            };
            if !is_redirect(reply.status, &reply.headers) {
                self.stats.add(Counter::RobotsResponses, 1);
                self.stats.add(Family::RobotsStatus.of(reply.status.as_str()), 1);
                let needs_all = reply.status.is_success() && self.settings.download_fail_on_dataloss;
                let loss = reply.damage.take_if(|damage| needs_all && damage.kind == FailureKind::Body);
                return loss.map_or(Ok(reply), |damage| Err(Error::Transient(damage)));
            }
            let Ok(next) = redirect::location(&file.url, &reply.headers) else { break };
            file.redirected_from.push(std::mem::replace(&mut file.url, next));
        }
        Err(Error::Skipped)
    }

    /// A file that is absent allows everything.
    fn read(&self, Reply { status, body, damage, .. }: &Reply) -> Result<Rules, Failure> {
        if status.is_server_error() || *status == 429 || *status == 407 {
            return Err(Failure::new(FailureKind::Robots, format!("HTTP {}", status_text(*status))));
        }
        let text = match damage {
            _ if !status.is_success() => &[][..],
            None => body,
            // Half a line could forbid or allow far more than the whole.
            Some(_) => &body[..memchr::memrchr2(b'\n', b'\r', body).unwrap_or(0)],
        };
        let mut rules = Rules::parse(text, &self.agents);
        rules.crawl_delay = rules.crawl_delay.map(|delay| delay.min(self.settings.retry_after_max.0));
        Ok(rules)
    }
}

fn key(url: &Url) -> Fingerprint {
    Fingerprint::of(origin(url).as_bytes())
}

/// The request for the file, which takes the same way to the site as the page that it governs.
fn file_request(page: &Request, retries: u32) -> Request {
    let mut url = page.url.clone();
    url.set_path("/robots.txt");
    url.set_query(None);
    url.set_fragment(None);
    let is_shared =
        |name: &str| ["user-agent", "proxy-authorization"].iter().any(|known| name.eq_ignore_ascii_case(known));
    let details = RequestOptions {
        headers: page.details.headers.iter().filter(|(name, _)| is_shared(name)).cloned().collect(),
        proxy: page.details.proxy.clone(),
        download_timeout: page.details.download_timeout,
        ..RequestOptions::default()
    };
    // Where the page was redirected from decides which secrets may come along.
    let redirected_from = page.redirected_from.iter().take(1).cloned().collect();
    Request { retries, redirected_from, ..Request::new(url, details.into()) }
}

fn unreachable_failure(cause: Failure) -> Failure {
    let hint = if cause.kind == FailureKind::Robots { " (robotstxt_obey = false lifts this)" } else { "" };
    Failure::new(cause.kind, format!("the site's robots.txt could not be read: {cause}{hint}")).as_gap()
}

/// The product tokens of the user agents, after any name of the form `Mozilla/5.0 (compatible; NAME/1.0)`.
fn agent_names(settings: &Settings) -> Vec<String> {
    let agents =
        settings.robotstxt_user_agent.as_deref().map_or_else(|| user_agent::configured(settings), |name| vec![name]);
    let compatible = agents.iter().filter_map(|agent| Some(agent.split_once("compatible;")?.1));
    let tokens = compatible.chain(agents.iter().copied()).map(|agent| product_token(agent.trim().as_bytes()));
    tokens.map(|token| String::from_utf8_lossy(token).into_owned()).collect()
}
