//! Which of a response's headers may go to disk, in the cache or in an archive.

use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::downloader::middleware::headers::{has_secret_name, is_descriptive};
use crate::downloader::middleware::origins::origin;
use crate::model::holds_secret;

/// Whether its name marks a credential. A token that only turns the page is data, and a replay needs it.
pub fn is_credential(name: &HeaderName) -> bool {
    has_secret_name(name) && !["page", "next", "continuation"].iter().any(|word| name.as_str().contains(word))
}

/// Whether a header of the answer to `url` repeats a value from `env`. The site's own address does not count as one.
pub fn repeats_secret(name: &HeaderName, value: &HeaderValue, url: &Url) -> bool {
    !is_descriptive(name)
        && holds_secret(value.as_bytes())
        && holds_secret(String::from_utf8_lossy(value.as_bytes()).replace(&*origin(url), "").as_bytes())
}

/// The headers of the answer to `url`, less the secret ones.
pub fn without_secrets(headers: &HeaderMap, url: &Url) -> HeaderMap {
    let kept = headers.iter().filter(|(name, value)| !is_credential(name) && !repeats_secret(name, value, url));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}
