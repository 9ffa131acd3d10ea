//! What a handler answers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use url::Url;

use super::Error;
use crate::downloader::middleware::{http_error, redirect};
use crate::model::{Failure, FailureKind, Outgoing, Rendering, Request, Response};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// A response that has not yet been joined to its request.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Decompressed. With `damage`, as much as could be read.
    pub body: Bytes,
    pub latency: Duration,
    /// Why the body is not whole. Whether that matters depends on who wanted it.
    pub damage: Option<Failure>,
    /// Where a rendered page ended up.
    pub moved_to: Option<Box<Url>>,
    pub rendering: Option<Arc<Rendering>>,
    /// Whether a WARC recorder has written it.
    pub is_archived: bool,
}

impl Reply {
    pub fn new(status: StatusCode, headers: HeaderMap, body: Bytes) -> Self {
        Self {
            status,
            headers,
            body,
            latency: Duration::ZERO,
            damage: None,
            moved_to: None,
            rendering: None,
            is_archived: false,
        }
    }

    /// A damaged body is an error only if someone was going to read it.
    pub fn check_damage(
        mut self,
        request: &Request,
        is_file: bool,
        settings: &Settings,
        stats: &Stats,
    ) -> Result<Self, Error> {
        let is_read = || {
            http_error::reaches_callback(settings, request, self.status)
                && !redirect::is_followed(settings, request, self.status, &self.headers)
        };
        match self.damage.take_if(|_| is_read()) {
            Some(damage) if damage.kind == FailureKind::TooLarge => Err(Error::Lasting(damage)),
            Some(damage) if settings.download_fail_on_dataloss || is_file => Err(Error::Transient(damage)),
            Some(_) => {
                stats.skip(Counter::Dataloss, "read only in part (a damaged body)", request.shown_url());
                Ok(self)
            }
            None => Ok(self),
        }
    }

    pub fn into_response(self, outgoing: Outgoing) -> Response {
        let Self { status, headers, body, latency, moved_to, rendering, .. } = self;
        let mut request = outgoing.request;
        if let Some(url) = moved_to.filter(|url| url.as_str() != request.shown_url()) {
            request.redirected_from.push(std::mem::replace(&mut request.url, *url));
        }
        Response {
            request,
            sent_headers: outgoing.headers,
            status,
            headers,
            body,
            latency,
            rendering,
            parsed: Default::default(),
        }
    }
}
