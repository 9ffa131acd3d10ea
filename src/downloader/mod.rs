//! From a request to a response: the policies, in the order that [`Downloader::new`] lists, over the transport.

mod handler;
mod middleware;
mod network;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use self::handler::browser::Browser;
use self::handler::http::Error;
use self::middleware::auth::{Auth, RedirectedSecrets};
use self::middleware::cookies::Cookies;
use self::middleware::headers::{DefaultHeaders, OwnHeaders};
use self::middleware::http_error::HttpErrors;
use self::middleware::meta_refresh::MetaRefresh;
use self::middleware::offsite::Offsite;
use self::middleware::origins::Origins;
use self::middleware::redirect::Redirects;
use self::middleware::referrer::Referrers;
use self::middleware::retry::Retries;
use self::middleware::robots::{Permission, Robots};
use self::middleware::user_agent::UserAgents;
use self::network::Network;
use crate::model::{
    Action, BodySink, Failed, Failure, FailureKind, HostFeedback, Middlewares, Name, Outgoing, Request,
    RequestMiddleware, Response, ResponseMiddleware, Session,
};
use crate::settings::Settings;
use crate::stats::Stats;

/// What a [`Downloader`] is made from.
pub struct Config {
    /// The crawl's settings.
    pub settings: Arc<Settings>,
    /// The crawl's counters.
    pub stats: Arc<Stats>,
    /// Names the spider's folder in the HTTP cache.
    pub spider_name: Name,
    /// The project's folder, under which the HTTP cache lies.
    pub root: PathBuf,
    /// The spider's `allowed_domains`.
    pub allowed_domains: Vec<String>,
    /// The spider's own middlewares. Those on output are the engine's to run.
    pub middlewares: Middlewares,
    /// Whether to record changes for [`Session::take_changes`].
    pub in_job: bool,
}

/// What became of a request in one turn at its host.
#[derive(Debug)]
pub enum Attempt {
    /// The response for its callback.
    Response(Response),
    /// The next hop, to be queued.
    Redirect(Request),
    /// Queue it again after this long, which is beside any [`HostFeedback::pause`] of its host.
    Retry(Request, Duration),
    /// The turn went to robots.txt. Queue it again, first in line.
    Postponed(Request),
    /// Given up, perhaps over a status that its callback does not take.
    Failed(Box<Failed>),
    /// Discarded by a middleware or the cache, and already counted.
    Dropped,
    /// A middleware ends the crawl, for this reason.
    Stop(String),
    /// The sink or the browser cannot work.
    Fatal(anyhow::Error),
}

/// Downloads requests under a crawl's rules. Delays and concurrency are the caller's to keep.
pub struct Downloader {
    stats: Arc<Stats>,
    offsite: Arc<Offsite>,
    origins: Arc<Origins>,
    robots: Option<Robots>,
    auth: Arc<Auth>,
    referrers: Arc<Referrers>,
    cookies: Arc<Cookies>,
    retries: Arc<Retries>,
    before_sending: Vec<Arc<dyn RequestMiddleware>>,
    before_callback: Vec<Arc<dyn ResponseMiddleware>>,
    network: Network,
    browser: Browser,
}

impl Downloader {
    /// Fails if a setting cannot be used, such as a malformed proxy or header. Opens no connection.
    pub fn new(config: Config) -> anyhow::Result<Self> {
        let Config { settings, stats, middlewares, .. } = &config;
        let offsite = Arc::new(Offsite::new(&config.allowed_domains, stats.clone())?);
        let origins = Arc::new(Origins::new(settings, offsite.clone(), config.in_job)?);
        let auth = Arc::new(Auth::new(settings, origins.clone())?);
        let referrers = Arc::new(Referrers::new(settings));
        let cookies = Arc::new(Cookies::new(settings, origins.clone(), config.in_job));
        let retries = Arc::new(Retries::new(settings.clone(), stats.clone()));
        let redirects = Arc::new(Redirects::new(settings.clone(), referrers.clone()));

        // A request passes offsite and robots.txt, then these lists, then the cache and a proxy.
        // Of two that set the same header, the later wins.
        let mut before_sending: Vec<Arc<dyn RequestMiddleware>> = vec![
            Arc::new(DefaultHeaders::new(settings)?),
            Arc::new(UserAgents::new(settings)),
            auth.clone(),
            referrers.clone(),
            Arc::new(OwnHeaders),
        ];
        if !middlewares.request.is_empty() {
            before_sending.extend(middlewares.request.iter().cloned());
            before_sending.push(Arc::new(RedirectedSecrets(origins.clone())));
        }
        before_sending.push(cookies.clone());

        // A response arrives decompressed, with its cookies already in the jar.
        let mut before_callback: Vec<Arc<dyn ResponseMiddleware>> =
            vec![redirects.clone(), retries.clone(), Arc::new(MetaRefresh::new(settings, redirects))];
        before_callback.extend(middlewares.response.iter().cloned());
        before_callback.push(Arc::new(HttpErrors::new(settings.clone(), stats.clone())));

        Ok(Self {
            stats: stats.clone(),
            robots: settings.robotstxt_obey.then(|| Robots::new(settings.clone(), stats.clone(), retries.clone())),
            network: Network::new(&config, origins.clone(), cookies.clone())?,
            browser: Browser::new(settings.clone()),
            offsite,
            origins,
            auth,
            referrers,
            cookies,
            retries,
            before_sending,
            before_callback,
        })
    }

    /// Records that the user named `url`, whose host may then be private and whose origin gets the credentials.
    pub fn name_origin(&self, url: &Url) {
        self.origins.name(url);
    }

    /// Whether `request` lies within `allowed_domains`. Counts it as skipped if not.
    pub fn admits(&self, request: &Request) -> bool {
        self.offsite.admits(request)
    }

    /// Gives the requests that were made from `parent` their `Referer`, and the count of forms behind them.
    pub fn set_referrers(&self, parent: &Response, children: &mut [Request]) {
        self.referrers.set(parent, children);
        let forms_sent = parent.request.forms_sent.saturating_add(parent.request.is_submission().into());
        children.iter_mut().for_each(|child| child.forms_sent = forms_sent);
    }

    /// The policies and middlewares that a request and then its response pass, in order.
    pub fn middleware_names(&self) -> Vec<String> {
        let gates = self.offsite.is_enabled().then_some("offsite").into_iter();
        let gates = gates.chain(self.robots.as_ref().map(|_| "robots.txt"));
        let sending = self.before_sending.iter().map(|middleware| middleware.name());
        let receiving = self.before_callback.iter().map(|middleware| middleware.name());
        gates.chain(sending).chain(self.network.names()).chain(receiving).map(str::to_owned).collect()
    }

    /// Takes one turn at the request's host. With a `sink`, a 2xx body is streamed there.
    pub async fn attempt(&self, request: Request, sink: Option<&mut (dyn BodySink + '_)>) -> (Attempt, HostFeedback) {
        let mut feedback = HostFeedback::default();
        let permission = self.permission(&request, &mut feedback).await;
        let verdict = match permission {
            Permission::Granted => self.download(request, sink, &mut feedback).await,
            Permission::AskAgain => Attempt::Postponed(request),
            Permission::Refused(failure) => failed(request, failure, None),
            Permission::Fatal(error) => Attempt::Fatal(error),
        };
        (verdict, feedback)
    }

    /// What becomes of a response when a middleware on its callback's output says `action`.
    pub fn overrule(&self, action: Action, response: Response) -> Attempt {
        match action {
            Action::Continue => Attempt::Response(response),
            action => self.obey(action, response.request.clone(), Some(response)),
        }
    }

    /// Closes what is still open.
    pub async fn close(&self) {
        self.network.close();
        self.browser.close().await;
    }

    async fn permission(&self, request: &Request, feedback: &mut HostFeedback) -> Permission {
        if let Err(failure) = self.offsite.check(request) {
            return Permission::Refused(failure);
        }
        let Some(robots) = &self.robots else { return Permission::Granted };
        match robots.recall(&request.url, feedback) {
            Some(permission) => permission,
            None => Box::pin(robots.learn(request, self, feedback)).await,
        }
    }

    async fn download(
        &self,
        request: Request,
        sink: Option<&mut (dyn BodySink + '_)>,
        feedback: &mut HostFeedback,
    ) -> Attempt {
        let mut outgoing = Outgoing::new(request);
        let action = first_objection(&self.before_sending, |middleware| middleware.on_request(&mut outgoing));
        if !matches!(action, Action::Continue) {
            return self.obey(action, outgoing.request, None);
        }
        let mut response = match self.network.fetch(self, &mut outgoing, sink, feedback).await {
            Ok(Some(reply)) => network::response(outgoing, reply),
            Ok(None) => return Attempt::Dropped,
            Err(error) => return self.after_error(outgoing.request, error),
        };
        log::debug!(
            "Crawled ({}) {} {}",
            response.status.as_u16(),
            response.request.method(),
            response.request.shown_url()
        );
        feedback.pause = self.retries.pause(response.status, &response.headers, response.request.retries);
        let action = first_objection(&self.before_callback, |middleware| middleware.on_response(&mut response));
        self.overrule(action, response)
    }

    fn obey(&self, action: Action, request: Request, response: Option<Response>) -> Attempt {
        match action {
            Action::Continue => unreachable!("only an objection needs obeying"),
            Action::Redirect(next) => Attempt::Redirect(*next),
            Action::Stop(reason) => Attempt::Stop(reason),
            Action::Fail(failure) => failed(request, failure, response),
            Action::Drop(reason) => {
                self.stats.skip("middleware/dropped", &reason, request.shown_url());
                Attempt::Dropped
            }
            Action::Retry(reason) => {
                // A page that is worth asking for again, such as a captcha, is not worth replaying.
                if let Some(response) = &response {
                    self.network.disown(response);
                }
                let failure = Failure::new(FailureKind::Http, format!("no attempt was left for a retry: {reason}"));
                self.retry(request, &reason, failure.as_gap(), response)
            }
        }
    }

    fn after_error(&self, request: Request, error: Error) -> Attempt {
        match error {
            Error::Fatal(error) => Attempt::Fatal(error),
            Error::Lasting(failure) => failed(request, failure, None),
            Error::Transient(failure) | Error::Proxy(failure) => {
                self.retry(request, failure.kind.name(), failure, None)
            }
        }
    }

    fn retry(&self, mut request: Request, reason: &str, otherwise: Failure, response: Option<Response>) -> Attempt {
        match self.retries.again(&mut request, reason) {
            Some(backoff) => Attempt::Retry(request, backoff),
            None => failed(request, otherwise, response),
        }
    }
}

impl Session for Downloader {
    fn take_changes(&self) -> Vec<(String, String)> {
        let mut changes = self.origins.take_changes();
        changes.extend(self.cookies.take_changes());
        changes
    }

    fn restore(&self, key: &str, value: &str) {
        self.origins.restore(key, value);
        self.cookies.restore(key, value);
    }
}

fn first_objection<M: ?Sized>(middlewares: &[Arc<M>], mut ask: impl FnMut(&M) -> Action) -> Action {
    let mut actions = middlewares.iter().map(|middleware| ask(middleware));
    actions.find(|action| !matches!(action, Action::Continue)).unwrap_or(Action::Continue)
}

fn failed(request: Request, failure: Failure, response: Option<Response>) -> Attempt {
    Attempt::Failed(Box::new(Failed { request, failure, response }))
}
