//! A request as an archive may hold it: without secrets. Replay looks requests up in the same form.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use http::header::RANGE;
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use regex::bytes::Regex;
use url::{Position, Url};

use crate::downloader::handler::cache::Key;
use crate::downloader::middleware::headers::is_secret;
use crate::model::{Fingerprint, Outgoing, Request, hide_secrets, holds_secret, without_login};

/// Logins are few, so this is never reached in earnest.
const MAX_MASKED: usize = 10_000;

#[derive(Default)]
pub struct Redaction {
    /// The fingerprints of forms that had secrets, each with the one that it has without them. The redirects that
    /// answer a form carry its fingerprint, and a hash of a password could be guessed at.
    masked: Mutex<HashMap<Fingerprint, Fingerprint>>,
}

impl Redaction {
    pub fn request(&self, Outgoing { request, headers, .. }: &Outgoing) -> Request {
        let mut redacted = Request { url: url(&request.url), ..request.clone() };
        redacted.redirected_from.iter_mut().for_each(|hop| *hop = url(hop));
        let details = Arc::make_mut(&mut redacted.details);
        details.render = None;
        details.body = body(&details.body);
        details.headers.retain(|(name, value)| {
            let value = HeaderValue::try_from(value.as_deref().unwrap_or_default());
            HeaderName::try_from(name).ok().zip(value.ok()).is_some_and(|(name, value)| !is_secret(&name, &value))
        });
        details.cookies.retain(|(_, value)| !holds_secret(value.as_bytes()));
        // A stored file's retry gets its `Range` only on the way out.
        details
            .headers
            .extend(headers.get(RANGE).map(|range| (RANGE.to_string(), range.to_str().ok().map(Into::into))));
        if let Some(form) = &mut details.hop_of {
            *form = self.masked.lock().get(&Fingerprint(*form)).map_or(*form, |masked| masked.0);
        } else if request.is_submission() && request.fingerprint() != redacted.fingerprint() {
            let mut masked = self.masked.lock();
            if masked.len() >= MAX_MASKED {
                masked.clear();
            }
            masked.insert(request.fingerprint(), redacted.fingerprint());
        }
        redacted
    }
}

/// The value of [`super::REQUEST_KEY`] for a redacted request.
pub fn key(redacted: &Request) -> String {
    hex::encode(Key::of(redacted).whole.0)
}

/// The origin stays, even if it came from `env`, since a record is of no use without it.
pub fn url(url: &Url) -> Url {
    let mut shown = without_login(url);
    shown.set_fragment(None);
    match hide_secrets(&shown[Position::AfterPort..][1.min(shown.path().len())..]) {
        Cow::Owned(hidden) => Url::parse(&format!("{}/{hidden}", &shown[..Position::AfterPort])).unwrap_or(shown),
        Cow::Borrowed(_) => shown,
    }
}

/// Masks the values from `env`, and the passwords of a form, a JSON object or a multipart body.
fn body(body: &[u8]) -> Vec<u8> {
    static PASSWORDS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let name = r"(?:pass(?:word|wd|phrase|code)?|pwd?|secret|api_?key)\d?(?:\]|%5D)?";
        [
            format!(r"({name}=)[^&]+"),
            format!(r#"({name}"\s*:\s*")(?:[^"\\]|\\.)+"#),
            format!(r#"({name}"\r\n\r\n)[^\r]+"#),
        ]
        .map(|pattern| Regex::new(&format!("(?i-u){pattern}")).expect("it is valid"))
    });
    if body.is_empty() {
        return Vec::new();
    }
    let hidden =
        if holds_secret(body) { hide_secrets(&String::from_utf8_lossy(body)).as_bytes().into() } else { body.to_vec() };
    PASSWORDS.iter().fold(hidden, |body, pattern| pattern.replace_all(&body, &b"${1}***"[..]).into_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn passwords_are_masked_and_lookalikes_are_not() {
        for (sent, kept) in [
            ("user%5Bpassword%5D=a%26b&passengers=2", "user%5Bpassword%5D=***&passengers=2"),
            (r#"{"Pwd": "a\"b", "page": 2}"#, r#"{"Pwd": "***", "page": 2}"#),
            ("name=\"pass\"\r\n\r\nab\r\n--", "name=\"pass\"\r\n\r\n***\r\n--"),
        ] {
            assert_eq!(super::body(sent.as_bytes()), kept.as_bytes());
        }
    }
}
