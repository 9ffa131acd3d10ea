//! Keeping credentials out of logs and messages.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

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

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn credentials_are_hidden_even_in_malformed_urls() {
        assert_eq!(redact("postgres://ann:p/w@d@db/shop"), "postgres://***@db/shop");
        assert_eq!(redact("ann:pw@proxy:8080"), "***@proxy:8080");
        assert_eq!(redact("postgres://db/shop?password=pw"), "postgres://db/shop?***");
        assert_eq!(redact("sqlite:books.db"), "sqlite:books.db");
    }
}
