//! From a request to a response: the middlewares, in the order that [`Downloader::new`] lists, around the handlers.

mod chain;
mod handler;
mod middleware;
mod stack;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http::header::ACCEPT_ENCODING;
use url::Url;

use self::handler::browser::{self, Browser, LocalStorage};
use self::handler::http::SizeLimit;
#[cfg(feature = "s3")]
pub use self::handler::http::tls_config;
pub use self::handler::http::{HostOverride, Pool};
use self::handler::warc::Replay;
use self::handler::{Download, Error, Handler, layers};
use self::middleware::auth::{self, Auth, MiddlewareSecrets};
use self::middleware::cookies::Cookies;
use self::middleware::gate::{Gate, Permission};
use self::middleware::headers::{DefaultHeaders, OwnHeaders};
use self::middleware::http_error::HttpErrors;
use self::middleware::meta_refresh::MetaRefresh;
use self::middleware::offsite::Offsite;
use self::middleware::origins::Origins;
use self::middleware::redirect::Redirects;
use self::middleware::referrer::Referrers;
use self::middleware::retry::Retries;
use self::middleware::robots::Robots;
use self::middleware::user_agent::UserAgents;
use self::middleware::walls::{self, Suspicion, Walls};
use self::stack::Stack;
#[cfg(any(test, fuzzing))]
pub use self::{handler::http::http1_repair::Repairer, middleware::robots::rules::Rules as RobotsRules};
use crate::model::{
    Action, AsyncMiddleware, BodySink, Failed, Failure, FailureKind, HostFeedback, Middlewares, Name, Outgoing,
    Request, RequestMiddleware, RequestOptions, Response, ResponseMiddleware, Session,
};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// What a [`Downloader`] is made from.
pub struct Config {
    pub settings: Arc<Settings>,
    pub stats: Arc<Stats>,
    /// Names the spider's folder in the HTTP cache.
    pub spider_name: Name,
    /// The project's folder, under which the HTTP cache lies.
    pub root: PathBuf,
    pub allowed_domains: Vec<String>,
    /// The spider's own middlewares. Those on output are the engine's to run.
    pub middlewares: Middlewares,
    /// The callbacks that submit a form, whose requests may therefore land on a sign-in page.
    pub form_callbacks: Vec<Name>,
    /// For a spider with no start, the options with which it takes every page of `warc_sources`.
    pub every_page: Option<RequestOptions>,
    /// Whether to record changes for [`Session::take_changes`].
    pub in_job: bool,
    /// The connections, if other crawls of the process use them too.
    pub shared_pool: Option<Arc<Pool>>,
}

/// What became of a request in one attempt.
#[derive(Debug)]
pub enum Attempt {
    /// The response for its callback.
    Response(Response),
    /// The next hop, to be queued.
    Redirect(Request),
    /// Queue it again after this long, which is beside any [`HostFeedback::pause`] of its host.
    Retry(Request, Duration),
    /// The attempt was spent on robots.txt. Queue it again, first in line.
    Postponed(Request),
    /// Given up, perhaps over a status that its callback does not take.
    Failed(Box<Failed>),
    /// Discarded by a middleware or a handler, and already counted.
    Dropped,
    /// A middleware ends the crawl, for this reason.
    Stop(String),
    /// The sink or the browser cannot work.
    Fatal(anyhow::Error),
}

/// Downloads requests under a crawl's rules. Delays and concurrency are the caller's to keep.
pub struct Downloader {
    settings: Arc<Settings>,
    stats: Arc<Stats>,
    gate: Arc<Gate>,
    origins: Arc<Origins>,
    referrers: Arc<Referrers>,
    cookies: Arc<Cookies>,
    local_storage: Arc<LocalStorage>,
    retries: Arc<Retries>,
    auth: Arc<Auth>,
    walls: Arc<Walls>,
    before_sending: Vec<Arc<dyn RequestMiddleware>>,
    before_callback: Vec<Arc<dyn ResponseMiddleware>>,
    asynchronous: Vec<Arc<dyn AsyncMiddleware>>,
    /// Where they come in `before_sending` and in `before_callback`.
    asynchronous_at: (usize, usize),
    handler: Handler,
    replay: Option<Arc<Replay>>,
}

impl Downloader {
    /// Fails if a setting cannot be used, such as a malformed proxy or header. Opens no connection.
    pub fn new(config: Config, host_overrides: Vec<HostOverride>) -> anyhow::Result<Self> {
        let Config { settings, stats, middlewares, .. } = &config;
        let offsite = Arc::new(Offsite::new(&config.allowed_domains, stats.clone())?);
        let origins = Arc::new(Origins::new(settings, offsite.clone(), config.in_job)?);
        let auth = Arc::new(Auth::new(settings, origins.clone())?);
        let referrers = Arc::new(Referrers::new(settings));
        let cookies = Arc::new(Cookies::new(settings, origins.clone(), stats.clone(), config.in_job));
        let retries = Arc::new(Retries::new(settings.clone(), stats.clone()));
        let redirects = Arc::new(Redirects::new(settings.clone(), referrers.clone()));

        // A request passes offsite and robots.txt, then this list, then the handlers.
        // Of two that set the same header, the later wins.
        let mut before_sending: Vec<Arc<dyn RequestMiddleware>> = vec![
            Arc::new(DefaultHeaders::new(settings)?),
            Arc::new(UserAgents::new(settings)),
            auth.clone(),
            referrers.clone(),
            Arc::new(OwnHeaders),
        ];
        before_sending.extend(middlewares.request.iter().cloned());
        let asynchronous_sending_at = before_sending.len();
        if !middlewares.request.is_empty() || !middlewares.asynchronous.is_empty() {
            before_sending.push(Arc::new(MiddlewareSecrets::new(auth.clone(), stats.clone())));
        }
        before_sending.push(cookies.clone());

        // A response arrives decompressed, with its cookies already in the jar.
        let mut before_callback: Vec<Arc<dyn ResponseMiddleware>> =
            vec![redirects.clone(), retries.clone(), Arc::new(MetaRefresh::new(settings, redirects))];
        before_callback.extend(middlewares.response.iter().cloned());
        let asynchronous_at = (asynchronous_sending_at, before_callback.len());
        let walls = Arc::new(Walls::new(config.form_callbacks.clone(), config.in_job, stats.clone()));
        before_callback.push(walls.clone());
        before_callback.push(Arc::new(HttpErrors::new(settings.clone(), stats.clone())));

        let stack = Stack::new(&config, origins.clone(), cookies.clone(), host_overrides)?;
        let robots = (settings.robotstxt_obey && config.every_page.is_none()).then(|| {
            let handler = stack.cached(stack.source.clone());
            Robots::new(settings.clone(), stats.clone(), retries.clone(), before_sending.clone(), handler)
        });
        let gate = Arc::new(Gate { offsite, robots });
        let local_storage = Arc::new(LocalStorage::new(config.in_job));
        let browser_context = browser::Context {
            inner: stack.source.clone(),
            gate: gate.clone(),
            origins: origins.clone(),
            auth: auth.clone(),
            cookies: cookies.clone(),
            local_storage: local_storage.clone(),
            retries: retries.clone(),
            stats: stats.clone(),
        };

        Ok(Self {
            handler: stack.cached(Arc::new(Browser::new(settings.clone(), browser_context))),
            replay: stack.replay,
            settings: settings.clone(),
            stats: stats.clone(),
            gate,
            origins,
            referrers,
            cookies,
            local_storage,
            retries,
            auth,
            walls,
            before_sending,
            before_callback,
            asynchronous: middlewares.asynchronous.clone(),
            asynchronous_at,
        })
    }

    /// Records that the user named `url`, whose host may then be private and whose origin gets the credentials.
    pub fn name_origin(&self, url: &Url) {
        self.origins.name(url);
        self.auth.note_login(url);
        self.walls.note_start(url);
    }

    /// The start requests of a spider that has none of its own: the pages of `warc_sources` within `allowed_domains`.
    pub fn archived_pages(&self) -> impl Iterator<Item = Request> + Send + use<> {
        let (pages, offsite) = (self.replay.as_ref().and_then(|replay| replay.pages()), self.gate.offsite.clone());
        pages.into_iter().flatten().filter(move |page| !page.url.has_host() || offsite.admits(page))
    }

    /// Whether `request` lies within `allowed_domains`. Counts it as skipped if not.
    pub fn admits(&self, request: &Request) -> bool {
        self.gate.offsite.admits(request)
    }

    /// Gives the requests that were made from `parent` their `Referer`, its URL's login, and the count of forms.
    pub fn set_referrers(&self, parent: &Response, children: &mut [Request]) {
        self.referrers.set(parent, children);
        children.iter_mut().for_each(|child| auth::pass_on_login(parent.url(), &mut child.url));
        let forms_sent = parent.request.forms_sent.saturating_add(parent.request.is_submission().into());
        children.iter_mut().for_each(|child| child.forms_sent = forms_sent);
    }

    /// The policies and middlewares that a request and then its response pass, in order.
    pub fn middleware_names(&self) -> Vec<String> {
        let handlers = layers(&self.handler).flat_map(|handler| handler.names());
        let sending = self.before_sending.iter().map(|middleware| middleware.name());
        let sending = sending.chain(self.asynchronous.iter().map(|middleware| middleware.name()));
        let receiving = self.before_callback.iter().map(|middleware| middleware.name());
        self.gate.names().chain(sending).chain(handlers).chain(receiving).map(str::to_owned).collect()
    }

    /// Makes one attempt at `request`. With a `sink`, a 2xx body is streamed there.
    pub async fn attempt(&self, request: Request, sink: Option<&mut (dyn BodySink + '_)>) -> (Attempt, HostFeedback) {
        let mut feedback = HostFeedback::default();
        if request.url.scheme() == Request::INVALID_SCHEME {
            return (failed(request, Failure::new(FailureKind::Url, "not a valid http or https URL"), None), feedback);
        }
        let permission = self.gate.permission(&request, &mut feedback).await;
        let attempt = match permission {
            Permission::Granted => self.download(request, sink, &mut feedback).await,
            Permission::AskAgain => Attempt::Postponed(request),
            Permission::Refused(failure) => {
                let failure = self.walls.explain_refusal(&request, failure);
                self.give_up(request, failure, None)
            }
            Permission::Fatal(error) => Attempt::Fatal(error),
        };
        (attempt, feedback)
    }

    /// The attempt that replaces dropping `hop`, a redirect to a page that was seen before, if that page is a wall.
    pub async fn wall_behind(&self, hop: &Request) -> (Option<Attempt>, HostFeedback) {
        match self.walls.suspicion(hop) {
            Suspicion::Harmless => (None, HostFeedback::default()),
            Suspicion::Wall(failure) => (Some(self.give_up(hop.clone(), failure, None)), HostFeedback::default()),
            Suspicion::Open => match Box::pin(self.attempt(hop.clone(), None)).await {
                (Attempt::Failed(failed), feedback) if failed.failure.kind != FailureKind::Blocked => (None, feedback),
                (Attempt::Response(_) | Attempt::Redirect(_), feedback) => (None, feedback),
                (attempt, feedback) => (Some(attempt), feedback),
            },
        }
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
        for handler in layers(&self.handler).collect::<Vec<_>>() {
            handler.close().await;
        }
    }

    async fn download(
        &self,
        request: Request,
        sink: Option<&mut (dyn BodySink + '_)>,
        feedback: &mut HostFeedback,
    ) -> Attempt {
        let mut outgoing = Outgoing::new(request);
        let action = self.pass_request(&mut outgoing).await;
        if !matches!(action, Action::Continue) {
            return self.obey(action, outgoing.request, None);
        }
        let is_file = sink.is_some();
        if let Some(sink) = &sink {
            sink.ask_for_rest(&mut outgoing.headers);
            outgoing.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let (limit, sink) = (SizeLimit::refuse_over(self.settings.download_maxsize), sink.map(|sink| sink as _));
        let outcome = self.handler.download(Download { outgoing: &mut outgoing, limit, sink, feedback }).await;
        let outcome =
            outcome.and_then(|reply| reply.check_damage(&outgoing.request, is_file, &self.settings, &self.stats));
        let mut response = match outcome {
            Ok(reply) => reply.into_response(outgoing),
            Err(error) => return self.after_error(outgoing.request, error),
        };
        log::debug!(
            "Crawled ({}) {} {}",
            response.status.as_u16(),
            response.request.method(),
            response.request.shown_url()
        );
        if feedback.used_network {
            feedback.pause = self.retries.pause(response.status, &response.headers, response.request.retries);
        }
        let action = self.pass_response(&mut response).await;
        self.overrule(action, response)
    }

    fn obey(&self, action: Action, request: Request, response: Option<Response>) -> Attempt {
        match action {
            Action::Continue => unreachable!("only an objection needs obeying"),
            Action::Redirect(next) => {
                self.walls.note_redirect(&next);
                Attempt::Redirect(*next)
            }
            Action::Stop(reason) => Attempt::Stop(reason),
            Action::Alarm(reason) => Attempt::Fatal(crate::model::Alarm::at(&request, reason).into()),
            Action::Fail(failure) => self.give_up(request, failure, response),
            Action::Drop(reason) => {
                self.stats.skip(Counter::MiddlewareDropped, &reason, request.shown_url());
                Attempt::Dropped
            }
            Action::Retry(reason) => {
                // A page that is worth asking for again, such as a captcha, is not worth replaying.
                if let Some(response) = &response {
                    self.forget(&response.request);
                }
                let failure = Failure::new(FailureKind::Http, format!("no attempt was left for a retry: {reason}"));
                self.retry(request, &reason, failure.as_gap(), response)
            }
        }
    }

    /// A wall is not kept in the cache, and the request to make again is the one that was asked for.
    fn give_up(&self, mut request: Request, failure: Failure, response: Option<Response>) -> Attempt {
        if failure.kind == FailureKind::Blocked {
            self.forget(&request);
            request = walls::asked_for(request);
            self.forget(&request);
        }
        failed(request, failure, response)
    }

    fn forget(&self, request: &Request) {
        layers(&self.handler).for_each(|handler| handler.forget(request));
    }

    fn after_error(&self, request: Request, error: Error) -> Attempt {
        match error {
            Error::Skipped => Attempt::Dropped,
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
        changes.extend(self.walls.take_changes());
        changes.extend(self.local_storage.take_changes());
        changes
    }

    fn restore(&self, key: &str, value: &str) {
        self.origins.restore(key, value);
        self.cookies.restore(key, value);
        self.walls.restore(key, value);
        self.local_storage.restore(key, value);
    }
}

fn failed(request: Request, failure: Failure, response: Option<Response>) -> Attempt {
    Attempt::Failed(Box::new(Failed { request, failure, response }))
}
