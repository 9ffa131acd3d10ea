//! A downloaded page.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use url::Url;

use super::{ParseCache, Request};

/// The answer to a [`Request`].
#[derive(Clone, Debug)]
pub struct Response {
    /// The last hop of the request.
    pub request: Request,
    /// The headers that went out with it.
    pub sent_headers: HeaderMap,
    /// The status.
    pub status: StatusCode,
    /// The headers that came back.
    pub headers: HeaderMap,
    /// The body, decompressed but in its own charset.
    pub body: Bytes,
    /// The time until the headers arrived.
    pub latency: Duration,
    /// What the browser learned, if the page was rendered.
    pub rendering: Option<std::sync::Arc<super::Rendering>>,
    /// The body as it was last parsed. Changing the body or its type makes crawl parse it again.
    pub parsed: ParseCache,
}

impl Response {
    /// A 200 with no headers, which is how a saved page stands in for a download.
    pub fn saved(request: Request, body: impl Into<Bytes>) -> Self {
        Self {
            request,
            sent_headers: HeaderMap::new(),
            status: StatusCode::OK,
            headers: HeaderMap::new(),
            body: body.into(),
            latency: Duration::ZERO,
            rendering: None,
            parsed: ParseCache::default(),
        }
    }

    /// The final URL, after any redirects.
    pub fn url(&self) -> &Url {
        &self.request.url
    }

    /// The `Content-Type` header.
    pub fn content_type(&self) -> Option<&str> {
        self.headers.get(http::header::CONTENT_TYPE).and_then(|value| str::from_utf8(value.as_bytes()).ok())
    }
}
