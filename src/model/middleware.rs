//! The three seams of a crawl: before a request is sent, before its callback, and after it.

use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderMap;

use super::{Failure, Item, Request, Response, Secret};

/// A request about to be sent. Changes here last for this attempt only.
#[derive(Debug)]
pub struct Outgoing {
    /// The request as it was queued.
    pub request: Request,
    /// The headers to send.
    pub headers: HeaderMap,
    /// Cookies to send, in place of any in the jar that have their names.
    pub cookies: Vec<(String, String)>,
    /// The proxy URL, in place of the request's and the settings'.
    pub proxy: Option<Secret>,
}

impl Outgoing {
    /// A request that no middleware has seen yet.
    pub fn new(request: Request) -> Self {
        Self { request, headers: HeaderMap::new(), cookies: Vec::new(), proxy: None }
    }
}

/// What a callback made of one page.
#[derive(Debug, Default)]
pub struct Output {
    /// The items.
    pub items: Vec<Item>,
    /// The requests.
    pub requests: Vec<Request>,
}

/// What a middleware decides. The texts are reasons, which the summary shows.
#[derive(Debug)]
#[non_exhaustive]
pub enum Action {
    /// Go on to the next middleware.
    Continue,
    /// Discard the request, the response or the output.
    Drop(String),
    /// Fetch the page again, within `retry_times`.
    Retry(String),
    /// End the crawl.
    Stop(String),
    /// End the crawl as failed, with exit code 3: the site is not what the spider was written for.
    Alarm(String),
    /// Give the request up, which runs its errback.
    Fail(Failure),
    /// Fetch this instead.
    Redirect(Box<Request>),
}

/// Sees every request before it is sent.
pub trait RequestMiddleware: Send + Sync {
    /// Its name in the log.
    fn name(&self) -> &str;

    /// Changes or refuses the request.
    fn on_request(&self, outgoing: &mut Outgoing) -> Action;

    /// Sees a request for robots.txt, which needs the same headers and proxy as a page but cannot be refused.
    /// A middleware that logs or counts pages overrides this to leave that out.
    fn on_robots_request(&self, outgoing: &mut Outgoing) {
        self.on_request(outgoing);
    }
}

/// Sees every response before its callback.
pub trait ResponseMiddleware: Send + Sync {
    /// Its name in the log.
    fn name(&self) -> &str;

    /// Changes or refuses the response.
    fn on_response(&self, response: &mut Response) -> Action;
}

/// A request and response middleware that can await, as one that renews a token must. It runs after the plain ones,
/// and does not see robots.txt. While it waits, its request keeps one of the host's slots.
#[async_trait]
pub trait AsyncMiddleware: Send + Sync {
    /// Its name in the log.
    fn name(&self) -> &str;

    /// Changes or refuses the request.
    async fn on_request(&self, _outgoing: &mut Outgoing) -> Action {
        Action::Continue
    }

    /// Changes or refuses the response.
    async fn on_response(&self, _response: &mut Response) -> Action {
        Action::Continue
    }
}

/// Sees what each callback made, before the pipelines and the queue do.
pub trait OutputMiddleware: Send + Sync {
    /// Its name in the log.
    fn name(&self) -> &str;

    /// Changes or refuses the output.
    fn on_output(&self, response: &Response, output: &mut Output) -> Action;
}

/// The middlewares that a spider or a program adds, each list in running order.
#[derive(Clone, Default)]
pub struct Middlewares {
    /// Before sending.
    pub request: Vec<Arc<dyn RequestMiddleware>>,
    /// Before the callback.
    pub response: Vec<Arc<dyn ResponseMiddleware>>,
    /// After each of those two lists.
    pub asynchronous: Vec<Arc<dyn AsyncMiddleware>>,
    /// After the callback.
    pub output: Vec<Arc<dyn OutputMiddleware>>,
}
