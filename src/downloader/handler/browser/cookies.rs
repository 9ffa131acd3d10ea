//! Lending a jar's cookies to a tab, and taking back what the page made of them.

use http::HeaderValue;
use http::header::COOKIE;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::devtools::Fault;
use super::tab::TabChannel;
use crate::downloader::middleware::cookies::{Cookie, Cookies, Pair};
use crate::model::{Outgoing, Request};

/// A cookie as DevTools writes it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrowserCookie {
    name: String,
    value: String,
    /// With a leading dot if subdomains get it too.
    domain: String,
    path: String,
    secure: bool,
    http_only: bool,
    /// Negative for one that ends with the session.
    expires: serde_json::Number,
}

impl From<&Cookie> for BrowserCookie {
    fn from(cookie: &Cookie) -> Self {
        Self {
            name: String::from_utf8_lossy(&cookie.pair.name).into_owned(),
            value: String::from_utf8_lossy(&cookie.pair.value).into_owned(),
            domain: format!("{}{}", if cookie.is_host_only { "" } else { "." }, cookie.domain),
            path: cookie.path.clone(),
            secure: cookie.is_secure,
            http_only: cookie.is_http_only,
            expires: cookie.expires.unwrap_or(-1).into(),
        }
    }
}

impl From<BrowserCookie> for Cookie {
    fn from(cookie: BrowserCookie) -> Self {
        Self {
            pair: Pair { name: cookie.name.into(), value: cookie.value.into() },
            is_host_only: !cookie.domain.starts_with('.'),
            domain: cookie.domain.trim_matches('.').to_owned(),
            path: cookie.path,
            is_secure: cookie.secure,
            is_http_only: cookie.http_only,
            expires: cookie.expires.as_f64().filter(|&expires| expires > 0.0).map(|expires| expires as i64),
        }
    }
}

/// The cookies that a page starts with.
pub struct Lent<'a> {
    cookies: &'a Cookies,
    request: &'a Request,
    from_jar: Vec<Cookie>,
    /// Those of a hand-set header or the pool, which belong to the page's origin and to no jar.
    origin_bound: Vec<Pair>,
}

impl<'a> Lent<'a> {
    pub fn new(cookies: &'a Cookies, Outgoing { request, headers, .. }: &'a Outgoing) -> Self {
        let from_jar = cookies.of_host(request);
        let sent = headers.get(COOKIE).into_iter().flat_map(|header| Pair::all_in(header.as_bytes()));
        let origin_bound = sent.filter(|pair| from_jar.iter().all(|cookie| cookie.pair.name != pair.name)).collect();
        Self { cookies, request, from_jar, origin_bound }
    }

    pub async fn put_in(&self, tab: &TabChannel) -> Result<(), Fault> {
        let bound = self.origin_bound.iter().map(|pair| Cookie::for_site(pair.clone(), &self.request.url));
        for cookie in self.from_jar.iter().cloned().chain(bound) {
            let params = json!({ "cookies": [BrowserCookie::from(&cookie)] });
            match tab.call_on_context("Storage.setCookies", params).await {
                Err(Fault::Refused(_)) => {
                    log::debug!("The browser refused the cookie {}", cookie.pair.name.escape_ascii())
                }
                other => _ = other?,
            }
        }
        Ok(())
    }

    /// The browser's `Cookie` header, less what may not go with this request.
    pub fn filter(&self, header: &HeaderValue, is_same_origin: bool) -> Option<HeaderValue> {
        let is_allowed = |pair: &Pair| {
            if self.origin_bound.contains(pair) { is_same_origin } else { self.cookies.applies_to(self.request) }
        };
        let pairs: Vec<_> = Pair::all_in(header.as_bytes()).filter(is_allowed).collect();
        Pair::header(&pairs.iter().collect::<Vec<_>>())
    }

    /// Only changes go back, since other requests may have renewed the rest meanwhile.
    pub async fn take_back(&self, tab: &TabChannel) -> Result<(), Fault> {
        if !self.cookies.applies_to(self.request) {
            return Ok(());
        }
        let held = tab.call_on_context("Storage.getCookies", json!({})).await?["cookies"].take();
        let held: Vec<BrowserCookie> =
            serde_json::from_value(held).map_err(|error| Fault::Refused(error.to_string()))?;
        let held: Vec<Cookie> = held.into_iter().map(Cookie::from).collect();
        let is_same = |a: &Cookie, b: &Cookie| (&a.pair.name, &a.domain, &a.path) == (&b.pair.name, &b.domain, &b.path);
        for deleted in self.from_jar.iter().filter(|lent| !held.iter().any(|cookie| is_same(cookie, lent))) {
            // The browser may never have accepted one that is not plain text.
            if !deleted.pair.name.is_empty() && deleted.pair.value.is_ascii() {
                self.cookies.store(self.request, Cookie { expires: Some(0), ..deleted.clone() });
            }
        }
        for cookie in held.into_iter().filter(|cookie| !self.origin_bound.contains(&cookie.pair)) {
            let is_unchanged = |lent: &Cookie| {
                is_same(lent, &cookie) && BrowserCookie::from(lent).value.as_bytes() == cookie.pair.value
            };
            if !self.from_jar.iter().any(is_unchanged) {
                self.cookies.store(self.request, cookie);
            }
        }
        Ok(())
    }
}
