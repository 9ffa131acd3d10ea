//! Why a request was given up.

use super::{Request, Response};

/// The kinds of failure, as an errback sees them in `error.kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// It is a line of `--urls` that is no URL.
    Url,
    /// robots.txt forbids it.
    Robots,
    /// Its host is outside `allowed_domains`.
    Offsite,
    /// Its host has a private address, and the spider does not name it.
    PrivateAddress,
    /// The status is not one that the callback takes.
    Http,
    /// The answer is a challenge or a sign-in page, in place of the page.
    Blocked,
    /// The host name did not resolve.
    Dns,
    /// No connection, or one that broke before the answer.
    Connect,
    /// The TLS handshake or the certificate.
    Tls,
    /// `download_timeout` passed.
    Timeout,
    /// The body exceeds a limit.
    TooLarge,
    /// The body was cut short or cannot be decompressed.
    Body,
    /// Too many redirects, or one that cannot be followed.
    Redirect,
    /// The body is not in the format that the callback reads.
    Parse,
}

impl FailureKind {
    /// The name that spiders and stats use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Url => "url",
            Self::Robots => "robots",
            Self::Offsite => "offsite",
            Self::PrivateAddress => "private_address",
            Self::Http => "http",
            Self::Blocked => "blocked",
            Self::Dns => "dns",
            Self::Connect => "connect",
            Self::Tls => "tls",
            Self::Timeout => "timeout",
            Self::TooLarge => "too_large",
            Self::Body => "body",
            Self::Redirect => "redirect",
            Self::Parse => "parse",
        }
    }
}

/// A reason to give a request up.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What an errback sees as `error.kind`.
    pub kind: FailureKind,
    /// The cause in plain words, with any option that lifts it. It names neither the URL nor a secret.
    pub message: String,
    /// Whether a page that exists may have been missed, as opposed to one that is absent or forbidden.
    pub is_gap: bool,
}

impl Failure {
    /// A failure that is a gap if its kind usually is.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        use FailureKind::{Blocked, Body, Connect, Dns, Parse, Timeout, Tls, TooLarge, Url};
        let is_gap = matches!(kind, Url | Blocked | Dns | Connect | Tls | Timeout | TooLarge | Body | Parse);
        Self { kind, message: message.into(), is_gap }
    }

    /// The same failure, as a gap: an error status, or a robots.txt that could not be read.
    pub fn as_gap(self) -> Self {
        Self { is_gap: true, ..self }
    }
}

/// A request that was given up.
#[derive(Debug)]
pub struct Failed {
    /// Its last hop.
    pub request: Request,
    /// Why it was given up.
    pub failure: Failure,
    /// The last response, if there was one.
    pub response: Option<Response>,
}

/// What it costs a crawl that a request was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// A page that exists may have been missed.
    Gap,
    /// The site turned down a link that a rule found. A few of these are normal, and many are gaps.
    Refused,
    /// The status is in `expect.absent`, so there is no such page.
    Absent,
    /// The crawl chose not to fetch it, as robots.txt or one of its own rules says.
    Skipped,
}

/// The error with which a middleware's `fail` ends a crawl.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}, at {url}")]
#[non_exhaustive]
pub struct Alarm {
    /// The middleware's `reason`.
    pub reason: String,
    /// The page that raised it.
    pub url: String,
}

impl Alarm {
    pub(crate) fn at(request: &Request, reason: String) -> Self {
        Self { reason, url: request.shown_url().into_owned() }
    }
}
