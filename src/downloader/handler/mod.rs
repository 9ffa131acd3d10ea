//! The ways to get a response: over HTTP, from a browser, from the cache, from an archive.
//!
//! A handler either answers by itself or wraps another. `Downloader::new` stacks them.

pub mod browser;
pub mod cache;
mod error;
pub mod http;
mod reply;
mod storable;
pub mod warc;

use std::sync::Arc;

use futures_util::future::BoxFuture;

pub use self::error::Error;
use self::http::{SizeLimit, head_size};
pub use self::reply::Reply;
use crate::model::{BodySink, HostFeedback, Outgoing, Request};
use crate::stats::{Counter, Family, Stats};

/// Answers one request whose headers are final. It follows no redirect and makes no retry.
pub trait DownloadHandler: Send + Sync {
    /// Any status is a reply. An error means that none came.
    fn download<'a>(&'a self, download: Download<'a>) -> BoxFuture<'a, Result<Reply, Error>>;

    /// What the debug log calls this handler's own steps.
    fn names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The handler that this one wraps.
    fn inner(&self) -> Option<&Handler> {
        None
    }

    /// Drops any stored reply to `request`, which has turned out to be of no use.
    fn forget(&self, _request: &Request) {}

    /// Releases what this handler itself holds open.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

pub type Handler = Arc<dyn DownloadHandler>;

/// `handler` and all that it wraps, from the outside in.
pub fn layers(handler: &Handler) -> impl Iterator<Item = &Handler> {
    std::iter::successors(Some(handler), |handler| handler.inner())
}

/// One request, and where its answer goes.
pub struct Download<'a> {
    pub outgoing: &'a mut Outgoing,
    pub limit: SizeLimit,
    /// Takes a 2xx body, in place of the reply.
    pub sink: Option<&'a mut dyn BodySink>,
    /// Filled in by the handler that reaches the host.
    pub feedback: &'a mut HostFeedback,
}

impl Download<'_> {
    /// The same download for an inner handler, so that the caller can still read it afterwards.
    pub fn reborrow(&mut self) -> Download<'_> {
        let sink = self.sink.as_mut().map(|sink| &mut **sink as _);
        Download { outgoing: self.outgoing, limit: self.limit, sink, feedback: self.feedback }
    }
}

/// Counts an attempt under Scrapy's `downloader/` keys.
fn count_attempt(stats: &Stats, Outgoing { request, headers, .. }: &Outgoing, outcome: Result<&Reply, &Error>) {
    stats.add(Counter::Requests, 1);
    let size = head_size(headers) + (request.url.as_str().len() + request.details.body.len()) as u64;
    stats.add(Counter::RequestBytes, size);
    match request.method() {
        "GET" => stats.add(Counter::GetRequests, 1),
        method => stats.add(Family::RequestMethod.of(method), 1),
    }
    match outcome {
        Ok(reply) => {
            stats.add(Counter::Responses, 1);
            stats.count_status(reply.status);
        }
        Err(Error::Transient(failure) | Error::Lasting(failure) | Error::Proxy(failure)) => {
            stats.add(Counter::DownloadErrors, 1);
            stats.add(Family::DownloadError.of(failure.kind.name()), 1);
        }
        Err(Error::Skipped | Error::Fatal(_)) => {}
    }
}
