//! Keeping credentials out of logs and messages.

use std::borrow::Cow;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use url::Url;

/// Shorter values are switches and counts, and hiding them would garble every message.
const SHORTEST_SECRET: usize = 4;
/// Messages cut long texts short, so this many bytes of a secret's start count as the secret.
const TELLING_START: usize = 16;

/// The environment's values that templates have read, longest first. Like the environment, it is one for the process.
static FROM_ENVIRONMENT: RwLock<Vec<String>> = RwLock::new(Vec::new());
/// Lets a crawl that reads none skip the lock.
static HAS_ANY: AtomicBool = AtomicBool::new(false);

/// Text that may hold a credential. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text itself, for the one place that sends it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// A connection string or proxy URL as messages may show it: without its credentials.
///
/// It need not parse, since a malformed one is exactly what an error message quotes.
pub fn redact(url: &str) -> Cow<'_, str> {
    let start = url.find("://").map_or(0, |at| at + 3);
    let shown = match url.rfind('@') {
        Some(at) if at >= start => Cow::Owned(format!("{}***{}", &url[..start], &url[at..])),
        _ => Cow::Borrowed(url),
    };
    match shown.split_once('?') {
        Some((before, query)) if query.contains("pass") => Cow::Owned(format!("{before}?***")),
        _ => shown,
    }
}

/// `url` without its `user:password@`.
pub fn without_login(url: &Url) -> Url {
    let mut url = url.clone();
    if !url.username().is_empty() || url.password().is_some() {
        // These fail only for a URL that cannot have a login.
        url.set_password(None).and_then(|()| url.set_username("")).ok();
    }
    url
}

/// Makes [`hide_secrets`] hide `value` from now on.
pub fn remember_secret(value: &str) {
    let value = value.trim();
    if value.len() < SHORTEST_SECRET || FROM_ENVIRONMENT.read().iter().any(|known| known == value) {
        return;
    }
    // Messages quote text with its escapes.
    let quoted = [format!("{value:?}"), serde_json::Value::from(value).to_string()];
    let mut secrets = FROM_ENVIRONMENT.write();
    secrets.extend(quoted.iter().map(|quoted| &quoted[1..quoted.len() - 1]).chain([value]).map(str::to_owned));
    secrets.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    secrets.dedup();
    HAS_ANY.store(true, Release);
}

/// The text with `***` for every value that a template has read from the environment, however it is percent-encoded.
pub fn hide_secrets(text: &str) -> Cow<'_, str> {
    if !HAS_ANY.load(Acquire) {
        return text.into();
    }
    FROM_ENVIRONMENT.read().iter().fold(text.into(), |text, secret| hide(&text, secret).map_or(text, Cow::Owned))
}

/// Whether [`hide_secrets`] would hide any of `bytes`.
pub fn holds_secret(bytes: &[u8]) -> bool {
    HAS_ANY.load(Acquire) && FROM_ENVIRONMENT.read().iter().any(|secret| find(bytes, secret).is_some())
}

fn hide(text: &str, secret: &str) -> Option<String> {
    let (mut hidden, mut rest) = (String::new(), text);
    while let Some(found) = find(rest.as_bytes(), secret) {
        hidden.extend([&rest[..found.start], "***"]);
        rest = &rest[rest.ceil_char_boundary(found.end)..];
    }
    (!hidden.is_empty()).then(|| hidden + rest)
}

fn find(text: &[u8], secret: &str) -> Option<std::ops::Range<usize>> {
    memchr::memchr2_iter(*secret.as_bytes().first()?, b'%', text).find_map(|start| {
        let (mut end, mut matched) = (start, 0);
        while let Some(length) = spelling(&text[end..], &secret.as_bytes()[matched..]) {
            (end, matched) = (end + length, matched + 1);
        }
        (matched >= secret.len().min(TELLING_START)).then_some(start..end)
    })
}

/// How many bytes at the start of `text` spell the first byte of `secret`: itself, `+`, `%XX` or `%25XX`.
fn spelling(text: &[u8], secret: &[u8]) -> Option<usize> {
    let (&first, &byte) = text.first().zip(secret.first())?;
    let escape = &percent_encoding::percent_encode_byte(byte).as_bytes()[1..];
    let is_escaped = |prefix: &[u8]| {
        text.strip_prefix(prefix)
            .and_then(|rest| rest.get(..2))
            .is_some_and(|digits| digits.eq_ignore_ascii_case(escape))
    };
    // In a secret that is itself encoded, a `%25` stands for itself.
    let is_literal = first == byte && (byte != b'%' || secret.starts_with(b"%25")) || (first, byte) == (b'+', b' ');
    match first {
        _ if is_literal => Some(1),
        b'%' if is_escaped(b"%25") => Some(5),
        b'%' if is_escaped(b"%") => Some(3),
        _ => (first == byte).then_some(1),
    }
}

#[cfg(test)]
mod tests {
    use super::{hide, redact};

    #[test]
    fn a_secret_is_hidden_whole_or_cut_short() {
        let secret = "0123456789abcdefghijklmnopé";
        assert_eq!(hide(&format!("a {secret}, b {}...", &secret[..20]), secret).as_deref(), Some("a ***, b ***..."));
        assert_eq!(hide("0123", secret), None);
    }

    #[test]
    fn a_secret_is_hidden_in_any_percent_encoding() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let secret: String =
                (0..random.usize(4..30)).map(|_| random.choice(['k', 'é', '/', '+', '%', '=']).unwrap()).collect();
            let spell = |byte: u8| match random.u8(..4) {
                0 if byte.is_ascii() => char::from(byte).to_string(),
                1 => format!("%25{byte:02X}"),
                2 => format!("%{byte:02x}"),
                _ => format!("%{byte:02X}"),
            };
            let text = format!("?a:{}&b", secret.bytes().map(spell).collect::<String>());
            assert_eq!(hide(&text, &secret).as_deref(), Some("?a:***&b"), "{secret} {text}");
        }
        assert_eq!(hide("q=two+words", "two words").as_deref(), Some("q=***"));
    }

    #[test]
    fn credentials_are_hidden_even_in_malformed_urls() {
        assert_eq!(redact("postgres://ann:p/w@d@db/shop"), "postgres://***@db/shop");
        assert_eq!(redact("ann:pw@proxy:8080"), "***@proxy:8080");
        assert_eq!(redact("postgres://db/shop?password=pw"), "postgres://db/shop?***");
        assert_eq!(redact("sqlite:books.db"), "sqlite:books.db");
    }
}
