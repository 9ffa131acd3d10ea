//! The last stretch of a request whose headers are final: the cache, a proxy, the wire, and perhaps the browser.

use std::sync::Arc;

use super::handler::browser::is_renderable;
use super::handler::cache::{Cache, CachedLogin, Lookup};
use super::handler::http::{Error, Exchange, Reply, SizeLimit, Transport, head_size};
use super::middleware::cookies::Cookies;
use super::middleware::origins::Origins;
use super::middleware::proxies::Proxies;
use super::middleware::{http_error, redirect};
use super::{Config, Downloader};
use crate::model::{BodySink, FailureKind, HostFeedback, Outgoing, Request, RequestMiddleware, Response};
use crate::settings::Seconds;
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

pub struct Network {
    settings: Arc<Settings>,
    stats: Arc<Stats>,
    origins: Arc<Origins>,
    cookies: Arc<Cookies>,
    cache: Option<Cache>,
    proxies: Proxies,
    transport: Transport,
}

impl Network {
    pub fn new(config: &Config, origins: Arc<Origins>, cookies: Arc<Cookies>) -> anyhow::Result<Self> {
        let Config { settings, stats, .. } = config;
        Ok(Self {
            cache: settings.httpcache_enabled.then(|| Cache::new(config, cookies.clone())),
            proxies: Proxies::new(settings)?,
            transport: Transport::new(settings, stats.clone())?,
            settings: settings.clone(),
            stats: stats.clone(),
            origins,
            cookies,
        })
    }

    /// The names of the policies at work here.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let cache = self.cache.as_ref().map(|_| "cache");
        cache.into_iter().chain(self.proxies.is_enabled().then_some("proxies")).chain(["decompression"])
    }

    pub fn close(&self) {
        self.transport.close();
    }

    /// Gets a page or a file. `None` is a request that the cache skipped and counted.
    pub async fn fetch(
        &self,
        downloader: &Downloader,
        outgoing: &mut Outgoing,
        sink: Option<&mut (dyn BodySink + '_)>,
        feedback: &mut HostFeedback,
    ) -> Result<Option<Reply>, Error> {
        let is_file = sink.is_some();
        if is_file {
            outgoing.headers.insert(http::header::ACCEPT_ENCODING, http::HeaderValue::from_static("identity"));
        }
        let limit = SizeLimit::refuse_over(self.settings.download_maxsize);
        let Some(reply) = self.cached(downloader, outgoing, limit, sink, feedback).await? else {
            let reason = "not in the HTTP cache (httpcache_ignore_missing)";
            self.stats.skip("httpcache/ignore", reason, outgoing.request.shown_url());
            return Ok(None);
        };
        self.check_damage(&outgoing.request, reply, is_file).map(Some)
    }

    /// A damaged body is an error only if someone was going to read it.
    pub fn check_damage(&self, request: &Request, mut reply: Reply, is_file: bool) -> Result<Reply, Error> {
        let is_read = || {
            http_error::reaches_callback(&self.settings, request, reply.status)
                && !redirect::is_followed(&self.settings, request, reply.status, &reply.headers)
        };
        match reply.damage.take_if(|_| is_read()) {
            Some(damage) if damage.kind == FailureKind::TooLarge => Err(Error::Lasting(damage)),
            Some(damage) if self.settings.download_fail_on_dataloss || is_file => Err(Error::Transient(damage)),
            Some(_) => {
                self.stats.skip("downloader/dataloss_count", "read only in part (a damaged body)", request.shown_url());
                Ok(reply)
            }
            None => Ok(reply),
        }
    }

    /// Answers from the cache, or else from the site. `None` is a miss that may not use the network.
    pub async fn cached(
        &self,
        downloader: &Downloader,
        outgoing: &mut Outgoing,
        limit: SizeLimit,
        sink: Option<&mut (dyn BodySink + '_)>,
        feedback: &mut HostFeedback,
    ) -> Result<Option<Reply>, Error> {
        let session = self.cache.as_ref().and_then(|cache| cache.sessions.of(&outgoing.request));
        let look_up = |cache: &Cache| cache.look_up(outgoing, session.as_deref(), sink.is_some());
        let mut miss = match self.cache.as_ref().map_or(Lookup::Bypass, look_up) {
            Lookup::Offline => return Ok(None),
            Lookup::Hit(reply) => {
                self.count_request(outgoing);
                self.count_response(&reply);
                return Ok(Some(*reply));
            }
            Lookup::Miss(miss) => Some(miss),
            Lookup::Bypass => None,
        };
        if let Some(session) = &session
            && !Box::pin(self.renew(session, outgoing)).await
        {
            miss = None;
        }
        let mut outcome = self.send(outgoing, limit, sink).await;
        if let (Some(session), Ok(answer)) = (&session, &outcome) {
            session.note_answer(&outgoing.request, answer);
        }
        feedback.used_network |=
            !matches!(&outcome, Err(Error::Lasting(why)) if why.kind == FailureKind::PrivateAddress);
        feedback.answer = outcome.as_ref().ok().map(|reply| (reply.status.as_u16(), reply.latency));
        if outgoing.request.details.render.is_some() {
            outcome = match outcome {
                Ok(reply) if is_renderable(&self.settings, &outgoing.request, &reply) => {
                    downloader.browser.render(downloader, outgoing, reply).await
                }
                other => other,
            };
        }
        match self.cache.as_ref().zip(miss) {
            Some((cache, miss)) => cache.settle(*miss, outgoing, outcome).map(Some),
            None => outcome.map(Some),
        }
    }

    /// Gives a live request the cookies of the pages that were replayed, and tells whether that made its session whole.
    async fn renew(&self, session: &CachedLogin, outgoing: &mut Outgoing) -> bool {
        let _alone = session.renewal.lock().await;
        while let Some(mut owed) = session.next_owed() {
            self.cookies.on_request(&mut owed.outgoing);
            let answer = self.send(&owed.outgoing, SizeLimit::refuse_over(self.settings.download_maxsize), None).await;
            session.note_renewal(&owed, answer.as_ref().ok());
            self.stats.add_named("httpcache/cookie_refetch", 1);
            if let Some(delay) = self.settings.download_delay.limit() {
                tokio::time::sleep(delay).await;
            }
        }
        self.cookies.on_request(outgoing);
        let holds = session.holds_for(&outgoing.request);
        if !holds {
            let reason = "pages fetched without the session that the HTTP cache replayed, and not stored \
                          (give a login and its form's page dont_cache = true, or empty the cache)";
            self.stats.skip("httpcache/uncacheable_without_session", reason, outgoing.request.shown_url());
        }
        holds
    }

    /// Takes a response out of the cache again.
    pub fn disown(&self, response: &Response) {
        if let Some(cache) = &self.cache {
            cache.remove(&response.request);
        }
    }

    /// Asks the site, counts the attempt and keeps the answer's cookies.
    pub async fn send(
        &self,
        outgoing: &Outgoing,
        limit: SizeLimit,
        sink: Option<&mut (dyn BodySink + '_)>,
    ) -> Result<Reply, Error> {
        let outcome = self.exchange(outgoing, limit, sink).await;
        match &outcome {
            Ok(reply) => {
                self.count_response(reply);
                self.cookies.keep(&outgoing.request, &reply.headers);
            }
            Err(Error::Transient(failure) | Error::Lasting(failure) | Error::Proxy(failure)) => {
                self.stats.add_named("downloader/exception_count", 1);
                self.stats.add_named(&format!("downloader/exception_type_count/{}", failure.kind.name()), 1);
            }
            Err(Error::Fatal(_)) => {}
        }
        self.count_request(outgoing);
        outcome
    }

    /// One exchange, through as many proxies as it takes to find one that works.
    async fn exchange(
        &self,
        outgoing: &Outgoing,
        limit: SizeLimit,
        mut sink: Option<&mut (dyn BodySink + '_)>,
    ) -> Result<Reply, Error> {
        let request = &outgoing.request;
        let mut proxies_left = self.proxies.count();
        loop {
            let choice = self.proxies.choose(outgoing)?;
            let exchange = Exchange {
                method: request.method(),
                url: &request.url,
                headers: &outgoing.headers,
                body: &request.details.body,
                proxy: choice.proxy(),
                may_be_private: &|| self.origins.may_be_private(&request.url),
                timeout: self.timeout(request).limit(),
                limit,
                follows_redirects: redirect::follows_all(&self.settings, request),
            };
            let outcome = self.transport.send(exchange, sink.as_deref_mut()).await;
            proxies_left = proxies_left.saturating_sub(1);
            if !self.proxies.should_try_another(&choice, &outcome) || proxies_left == 0 {
                return outcome;
            }
        }
    }

    pub fn timeout(&self, request: &Request) -> Seconds {
        request.details.download_timeout.map_or(self.settings.download_timeout, Seconds::of)
    }

    fn count_request(&self, Outgoing { request, headers, .. }: &Outgoing) {
        self.stats.add(Counter::Requests, 1);
        let size = head_size(headers) + (request.url.as_str().len() + request.details.body.len()) as u64;
        self.stats.add(Counter::RequestBytes, size);
        match request.method() {
            "GET" => self.stats.add(Counter::GetRequests, 1),
            method => _ = self.stats.add_named(&format!("downloader/request_method_count/{method}"), 1),
        }
    }

    fn count_response(&self, reply: &Reply) {
        self.stats.add(Counter::Responses, 1);
        self.stats.count_status(reply.status);
    }
}

/// A request and its reply, as one.
pub fn response(outgoing: Outgoing, Reply { status, headers, body, latency, moved_to, .. }: Reply) -> Response {
    let mut request = outgoing.request;
    if let Some(url) = moved_to.filter(|url| url.as_str() != request.shown_url()) {
        request.redirected_from.push(std::mem::replace(&mut request.url, *url));
    }
    Response { request, sent_headers: outgoing.headers, status, headers, body, latency }
}
