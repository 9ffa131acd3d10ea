//! A request, as plain data.
//!
//! Jobs store requests as JSON, so these field names are a stored format: add fields with defaults, rename none.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{Fields, Fingerprint, Name, Render, Secret};

/// A page to fetch, and what to do with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// An `http` or `https` URL.
    pub url: Url,
    /// How many links lie between a start request and this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth: u32,
    /// Higher goes first, among the requests to one host.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// The `Referer` to send, already cut down by the referrer policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub referrer: Option<Arc<str>>,
    /// How many attempts have failed so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    /// How many forms, such as a login, were sent on the way from a start request to this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forms_sent: u32,
    /// The URLs that redirected here, the first one first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub redirected_from: Vec<Url>,
    /// Whether a redirect led here when the URL had already been seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_repeat: bool,
    /// Everything that the links of one page have in common.
    pub details: Arc<RequestOptions>,
}

/// The part of a [`Request`] that is shared with its siblings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestOptions {
    /// The callback that reads the response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback: Option<Name>,
    /// The callback that runs if the request is given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errback: Option<Name>,
    /// Whether the spider's rules search the response for links.
    #[serde(skip_serializing_if = "is_default")]
    pub follow_rules: bool,
    /// Whether a rule found the link, so that the spider did not ask for this very page.
    #[serde(skip_serializing_if = "is_default")]
    pub from_rule: bool,
    /// Whether the response is read as a sitemap.
    #[serde(skip_serializing_if = "is_default")]
    pub sitemap: bool,
    /// Whether that sitemap is only a guess, so that nothing is lost if it is missing or is none.
    #[serde(skip_serializing_if = "is_default")]
    pub is_optional: bool,
    /// The method in upper case; `None` is GET.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Name>,
    /// The request's own headers. `None` removes a default header of that name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, Option<String>)>,
    /// Cookies that enter the jar before the request is sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cookies: Vec<(String, String)>,
    /// The body, whose `Content-Type` is among the headers.
    #[serde(skip_serializing_if = "Vec::is_empty", with = "base64_text")]
    pub body: Vec<u8>,
    /// Values that open every item of the callback.
    #[serde(skip_serializing_if = "Fields::is_empty", with = "super::item::stored")]
    pub fields: Fields,
    /// User data, inherited by all descendant requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Arc<Map<String, Value>>>,
    /// The `fields`, and as `meta.NAME` the `meta` values, that are text into which a null was inserted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partial: Vec<Name>,
    /// As `meta.NAME`, the `meta` values that are null because they could not be found out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown_meta: Vec<Name>,
    /// Fetch it even if it was seen before.
    #[serde(skip_serializing_if = "is_default")]
    pub dont_filter: bool,
    /// Hand a redirect to the callback instead of following it.
    #[serde(skip_serializing_if = "is_default")]
    pub dont_redirect: bool,
    /// Give up at the first failure.
    #[serde(skip_serializing_if = "is_default")]
    pub dont_retry: bool,
    /// Neither read nor write the HTTP cache.
    #[serde(skip_serializing_if = "is_default")]
    pub dont_cache: bool,
    /// Neither read nor write the cookie jar.
    #[serde(skip_serializing_if = "is_default")]
    pub dont_merge_cookies: bool,
    /// Statuses outside 2xx that still reach the callback.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub handle_httpstatus_list: Vec<u16>,
    /// Seconds, in place of the setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download_timeout: Option<f64>,
    /// A proxy URL, in place of the setting. Inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Secret>,
    /// The name of a cookie jar of its own. Inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cookiejar: Option<Name>,
    /// The entry of `cookie_pool` that the downloader chose, which a chain of redirects keeps. Not inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_entry: Option<usize>,
    /// The fingerprint of the form whose answer redirected here. Not inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hop_of: Option<[u8; Fingerprint::SIZE]>,
    /// The `files` or `images` stage that stores the body, in place of a callback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_by: Option<Name>,
    /// For a page that `--from-warc` starts from: the number of its archive, and its record's offset. Not inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archived_at: Option<(u32, u64)>,
    /// Load the page in a browser.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub render: Option<Render>,
}

impl Request {
    /// The scheme of a request that stands for a line of `--urls` that is no URL. It fails without being sent.
    pub(crate) const INVALID_SCHEME: &str = "invalid";

    /// A request at depth 0.
    pub fn new(url: Url, details: Arc<RequestOptions>) -> Self {
        Self {
            url,
            depth: 0,
            priority: 0,
            referrer: None,
            retries: 0,
            redirected_from: Vec::new(),
            forms_sent: 0,
            is_repeat: false,
            details,
        }
    }

    /// A plain GET with no callback.
    pub fn get(url: Url) -> Self {
        Self::new(url, Arc::default())
    }

    /// The method, in upper case.
    pub fn method(&self) -> &str {
        self.details.method.as_deref().unwrap_or("GET")
    }

    /// Whether it may change something at the site, or is a redirect from a request that may have.
    pub fn is_submission(&self) -> bool {
        !matches!(self.method(), "GET" | "HEAD") || self.details.hop_of.is_some()
    }

    /// The host name, which is the unit of politeness.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// What the duplicate filter and the HTTP cache know this request by.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of_request(self.method(), &self.url, &self.details.body)
    }

    /// The URL as logs and messages may show it: without credentials.
    pub fn shown_url(&self) -> Cow<'_, str> {
        if self.url.username().is_empty() && self.url.password().is_none() {
            return Cow::Borrowed(self.url.as_str());
        }
        Cow::Owned(format!("{}://{}", self.url.scheme(), &self.url[url::Position::BeforeHost..]))
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
