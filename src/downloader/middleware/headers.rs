//! The headers of the settings, and a request's own.

use anyhow::Context;
use http::header::{ACCEPT_ENCODING, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::downloader::handler::http::ACCEPTED_CODINGS;
use crate::model::{Action, Failure, FailureKind, Outgoing, RequestMiddleware, holds_secret};
use crate::settings::Settings;

/// Scraped text stays one value: line breaks and other control characters become spaces.
pub fn header_value(text: &str) -> HeaderValue {
    let value = HeaderValue::from_bytes(text.replace(|c: char| c.is_ascii_control(), " ").trim().as_bytes());
    value.expect("only control characters are invalid")
}

/// `default_request_headers`. One with empty text is not sent.
pub fn configured(settings: &Settings) -> anyhow::Result<Vec<(HeaderName, HeaderValue)>> {
    let headers = settings.default_request_headers.iter().filter(|(_, value)| !value.expose().is_empty());
    let parsed = headers.map(|(name, value)| {
        let parsed = HeaderName::try_from(name.trim());
        let parsed = parsed.with_context(|| format!("`{name}` in default_request_headers is not a header name"))?;
        Ok((parsed, header_value(value.expose())))
    });
    parsed.collect()
}

/// Whether a header carries a credential: its name says so, or it holds a value from `env`.
pub fn is_secret(name: &HeaderName, value: &HeaderValue) -> bool {
    has_secret_name(name) || !is_descriptive(name) && holds_secret(value.as_bytes())
}

pub fn has_secret_name(name: &HeaderName) -> bool {
    const WORDS: [&str; 9] = ["auth", "cookie", "token", "key", "secret", "session", "password", "signature", "csrf"];
    WORDS.iter().any(|word| name.as_str().contains(word))
}

/// Headers that describe the client or the body. A variable such as `html` or `2027` turns up in them by chance.
pub fn is_descriptive(name: &HeaderName) -> bool {
    const STARTS: [&str; 8] =
        ["user-agent", "accept", "content-type", "content-length", "date", "expires", "last-modified", "cache-control"];
    STARTS.iter().any(|start| name.as_str().starts_with(start))
}

/// Whether a header must stay with the origins that get credentials. A proxy's own never gets past the proxy.
pub fn is_for_trusted_origins(name: &HeaderName, value: &HeaderValue) -> bool {
    name != PROXY_AUTHORIZATION && is_secret(name, value)
}

/// Sets the default headers that may go anywhere.
pub struct DefaultHeaders(HeaderMap);

impl DefaultHeaders {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut headers = HeaderMap::new();
        headers.extend(configured(settings)?.into_iter().filter(|(name, value)| !is_for_trusted_origins(name, value)));
        if settings.compression_enabled {
            headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static(ACCEPTED_CODINGS));
        }
        Ok(Self(headers))
    }
}

impl RequestMiddleware for DefaultHeaders {
    fn name(&self) -> &str {
        "default headers"
    }

    fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        outgoing.headers.clone_from(&self.0);
        Action::Continue
    }
}

/// Lays a request's own headers over the defaults.
pub struct OwnHeaders;

impl RequestMiddleware for OwnHeaders {
    fn name(&self) -> &str {
        "request headers"
    }

    fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        for (name, value) in &outgoing.request.details.headers {
            let Ok(name) = HeaderName::try_from(name.trim()) else {
                return Action::Fail(Failure::new(FailureKind::Connect, format!("{name:?} is not a header name")));
            };
            match value {
                Some(value) => outgoing.headers.insert(name, header_value(value)),
                None => outgoing.headers.remove(name),
            };
        }
        Action::Continue
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn scraped_text_cannot_add_a_header() {
        assert_eq!(super::header_value(" é\r\nX-Other: 1\0").as_bytes(), "é  X-Other: 1".as_bytes());
    }
}
