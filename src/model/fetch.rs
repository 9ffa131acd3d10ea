//! Downloading from outside the crawl loop, and what a download tells the scheduler.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderMap, StatusCode};

use super::{Failed, Request, Response};

/// Fetches one request to its end, through redirects and retries, under the crawl's rules and politeness.
#[async_trait]
pub trait Fetch: Send + Sync {
    /// With a `sink`, a 2xx body is streamed there, exempt from `download_maxsize`, and the response's is empty.
    async fn fetch(&self, request: Request, sink: Option<&mut dyn BodySink>) -> Result<Response, Box<Failed>>;

    /// Gives `request` the `Referer` that a link on `page` would have.
    fn set_referrer(&self, _page: &Response, _request: &mut Request) {}
}

/// Where a streamed body goes, decompressed.
pub trait BodySink: Send {
    /// Adds the headers with which an attempt asks only for what earlier ones did not get.
    fn ask_for_rest(&self, headers: &mut HeaderMap);

    /// Starts on the body of a 2xx response, which replaces or continues what it has.
    fn begin(&mut self, status: StatusCode, headers: &HeaderMap);

    /// Takes the next piece. An error that holds a [`Failure`](super::Failure) ends this download, and any other the crawl.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;
}

/// What one turn at a host showed about how fast it may be crawled.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostFeedback {
    /// False for a cache hit or a refusal, which cost the host nothing and so owe no delay.
    pub used_network: bool,
    /// The status and latency of the answer, if one came.
    pub answer: Option<(u16, Duration)>,
    /// The `Crawl-delay` of the host's robots.txt.
    pub crawl_delay: Option<Duration>,
    /// How long the whole host must rest, after a 429 or a `Retry-After`.
    pub pause: Option<Duration>,
}
