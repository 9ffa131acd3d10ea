//! The cache in front of another handler.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::login::CachedLogin;
use super::{Cache, Lookup};
use crate::downloader::handler::http::SizeLimit;
use crate::downloader::handler::{Download, DownloadHandler, Error, Handler, Reply, count_attempt};
use crate::model::{HostFeedback, Outgoing, Request, RequestMiddleware};
use crate::stats::Counter;

pub struct CacheHandler {
    pub cache: Arc<Cache>,
    /// Answers the misses.
    pub inner: Handler,
}

impl CacheHandler {
    async fn answer(&self, mut download: Download<'_>) -> Result<Reply, Error> {
        let Cache { stats, logins, .. } = &*self.cache;
        let login = logins.of(&download.outgoing.request);
        let mut miss = match self.cache.look_up(download.outgoing, login.as_deref(), download.sink.is_some()) {
            Lookup::Offline => {
                let request = &download.outgoing.request;
                if request.url.path() != "/robots.txt" {
                    let reason = "not in the HTTP cache (httpcache_ignore_missing)";
                    stats.skip(Counter::CacheIgnore, reason, request.shown_url());
                }
                return Err(Error::Skipped);
            }
            Lookup::Hit(reply) => {
                count_attempt(stats, download.outgoing, Ok(&reply));
                return Ok(*reply);
            }
            Lookup::Miss(miss) => Some(miss),
            Lookup::Bypass => None,
        };
        if let Some(login) = &login
            && !self.renew(login, download.outgoing).await
        {
            miss = None;
        }
        let outcome = self.inner.download(download.reborrow()).await;
        if let (Some(login), Ok(answer)) = (&login, &outcome) {
            login.note_answer(&download.outgoing.request, answer);
        }
        match miss {
            Some(miss) => self.cache.settle(*miss, download.outgoing, outcome),
            None => outcome,
        }
    }

    /// Gives a live request the cookies of the pages that were replayed, and tells whether that restored its session.
    async fn renew(&self, login: &CachedLogin, outgoing: &mut Outgoing) -> bool {
        let Cache { settings, stats, logins, .. } = &*self.cache;
        let _alone = login.renewal.lock().await;
        while let Some(mut replayed) = login.next_to_refetch() {
            logins.cookies.on_request(&mut replayed.outgoing);
            let download = Download {
                outgoing: &mut replayed.outgoing,
                limit: SizeLimit::refuse_over(settings.download_maxsize),
                sink: None,
                feedback: &mut HostFeedback::default(),
            };
            let answer = self.inner.download(download).await;
            login.note_renewal(&replayed, answer.as_ref().ok());
            stats.add(Counter::CacheCookieRefetch, 1);
            if let Some(delay) = settings.download_delay.limit() {
                tokio::time::sleep(delay).await;
            }
        }
        logins.cookies.on_request(outgoing);
        let holds = login.holds_for(&outgoing.request);
        if !holds {
            let reason = "pages fetched without the session that the HTTP cache replayed, and not stored \
                          (give a login and its form's page dont_cache = true, or empty the cache)";
            stats.skip(Counter::CacheUncacheableWithoutSession, reason, outgoing.request.shown_url());
        }
        holds
    }
}

impl DownloadHandler for CacheHandler {
    fn download<'a>(&'a self, download: Download<'a>) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(self.answer(download))
    }

    fn names(&self) -> Vec<&str> {
        vec!["cache"]
    }

    fn inner(&self) -> Option<&Handler> {
        Some(&self.inner)
    }

    fn forget(&self, request: &Request) {
        self.cache.remove(request);
    }
}
