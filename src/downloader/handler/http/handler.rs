//! The handler that reaches the site: it picks a proxy, makes the exchange and keeps the answer's cookies.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Exchange, Transport};
use crate::downloader::handler::{Download, DownloadHandler, Error, Reply, count_attempt};
use crate::downloader::middleware::cookies::Cookies;
use crate::downloader::middleware::origins::Origins;
use crate::downloader::middleware::proxies::{Choice, Proxies};
use crate::downloader::middleware::redirect;
use crate::model::{FailureKind, Request};
use crate::settings::{Seconds, Settings};
use crate::stats::Stats;

/// A host name that stands for a server of our own, which is reached with no DNS, proxy or TLS.
#[derive(Clone, Copy)]
pub struct HostOverride {
    pub host: &'static str,
    /// Asked for each new connection, so the server can start when it is first needed.
    pub address: fn() -> BoxFuture<'static, io::Result<SocketAddr>>,
}

pub struct HttpHandler {
    settings: Arc<Settings>,
    stats: Arc<Stats>,
    origins: Arc<Origins>,
    cookies: Arc<Cookies>,
    host_overrides: Vec<HostOverride>,
    proxies: Proxies,
    transport: Transport,
}

impl HttpHandler {
    pub fn new(
        settings: Arc<Settings>,
        stats: Arc<Stats>,
        origins: Arc<Origins>,
        cookies: Arc<Cookies>,
        host_overrides: Vec<HostOverride>,
        shared_pool: Option<Arc<super::Pool>>,
    ) -> anyhow::Result<Self> {
        let (proxies, transport) = (Proxies::new(&settings)?, Transport::new(&settings, stats.clone(), shared_pool)?);
        Ok(Self { settings, stats, origins, cookies, host_overrides, proxies, transport })
    }

    /// One exchange, through as many proxies as it takes to find one that works.
    async fn exchange(&self, download: &mut Download<'_>) -> Result<Reply, Error> {
        let (outgoing, request) = (&*download.outgoing, &download.outgoing.request);
        let host_override = self.host_overrides.iter().find(|known| known.host == request.host());
        let mut proxies_left = self.proxies.count();
        loop {
            let choice = if host_override.is_some() { Choice::default() } else { self.proxies.choose(outgoing)? };
            let exchange = Exchange {
                method: request.method(),
                url: &request.url,
                headers: &outgoing.headers,
                body: &request.details.body,
                proxy: choice.proxy(),
                host_override,
                may_be_private: &|url| self.origins.may_be_private(url),
                gets_credentials: &|| self.origins.is_trusted(request),
                timeout: time_limit(&self.settings, request),
                limit: download.limit,
                follows_redirects: redirect::follows_all(&self.settings, request),
            };
            let outcome = self.transport.send(exchange, download.sink.as_deref_mut()).await;
            proxies_left = proxies_left.saturating_sub(1);
            if !self.proxies.should_try_another(&choice, &outcome) || proxies_left == 0 {
                return outcome;
            }
        }
    }
}

impl DownloadHandler for HttpHandler {
    fn download<'a>(&'a self, mut download: Download<'a>) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let outcome = self.exchange(&mut download).await;
            let Download { outgoing, feedback, .. } = download;
            count_attempt(&self.stats, outgoing, outcome.as_ref());
            if let Ok(reply) = &outcome {
                self.cookies.keep(&outgoing.request, &reply.headers);
            }
            feedback.used_network |=
                !matches!(&outcome, Err(Error::Lasting(why)) if why.kind == FailureKind::PrivateAddress);
            feedback.answer = outcome.as_ref().ok().map(|reply| (reply.status.as_u16(), reply.latency));
            outcome
        })
    }

    fn names(&self) -> Vec<&str> {
        self.proxies.is_enabled().then_some("proxies").into_iter().chain(["decompression"]).collect()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { self.transport.close() })
    }
}

/// The `download_timeout` of the request, or else of the settings.
pub fn time_limit(settings: &Settings, request: &Request) -> Option<Duration> {
    request.details.download_timeout.map_or(settings.download_timeout, Seconds::of).limit()
}
