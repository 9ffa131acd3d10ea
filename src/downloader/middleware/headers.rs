//! The headers of the settings, and a request's own.

use anyhow::Context;
use http::header::ACCEPT_ENCODING;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::downloader::handler::http::ACCEPTED_CODINGS;
use crate::model::{Action, Failure, FailureKind, Outgoing, RequestMiddleware};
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

/// Whether a header's name says that it carries a credential.
pub fn is_secret(name: &HeaderName) -> bool {
    const WORDS: [&str; 9] = ["auth", "cookie", "token", "key", "secret", "session", "password", "signature", "csrf"];
    WORDS.iter().any(|word| name.as_str().contains(word))
}

/// Sets the default headers that may go anywhere.
pub struct DefaultHeaders(HeaderMap);

impl DefaultHeaders {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut headers = HeaderMap::new();
        headers.extend(configured(settings)?.into_iter().filter(|(name, _)| !is_secret(name)));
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
