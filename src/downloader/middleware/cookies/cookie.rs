//! One cookie, and the reading of `Set-Cookie`.

use std::time::SystemTime;

use http::HeaderValue;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::date;
use crate::downloader::middleware::offsite::host_and_parents;

/// The most bytes in a name and its value, as in browsers.
const MAX_SIZE: usize = 4096;

/// Seconds since 1970.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64)
}

/// A name and a value. They are bytes, since sites must get back exactly what they sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

impl Pair {
    /// Escapes whatever would let scraped text end the cookie and start another.
    pub fn of_text(name: &str, value: &str) -> Self {
        let escape = |text: &str, separators: &[u8]| {
            let escaped = text.trim().bytes().flat_map(|byte| match byte {
                _ if byte.is_ascii_control() || separators.contains(&byte) => format!("%{byte:02X}").into_bytes(),
                _ => vec![byte],
            });
            escaped.collect()
        };
        Self { name: escape(name, b";="), value: escape(value, b";") }
    }

    /// Without `=`, all of it is the value.
    fn parse(text: &[u8]) -> Option<Self> {
        let (name, value) = split_at_equals(text).unwrap_or((b"", text.trim_ascii()));
        (!name.is_empty() || !value.is_empty()).then(|| Self { name: name.to_vec(), value: value.to_vec() })
    }

    /// The pairs of a `Cookie` header.
    pub fn all_in(header: &[u8]) -> impl Iterator<Item = Self> {
        header.split(|&byte| byte == b';').filter_map(Self::parse)
    }

    /// The `Cookie` header for `pairs`, if there are any.
    pub fn header(pairs: &[&Self]) -> Option<HeaderValue> {
        let mut text = Vec::with_capacity(pairs.iter().map(|pair| pair.name.len() + pair.value.len() + 3).sum());
        for pair in pairs {
            let equals: &[u8] = if pair.name.is_empty() { b"" } else { b"=" };
            [b"; ", &pair.name[..], equals, &pair.value].into_iter().for_each(|part| text.extend_from_slice(part));
        }
        HeaderValue::from_bytes(text.get(2..)?).ok()
    }
}

fn split_at_equals(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'=', text).map(|at| (text[..at].trim_ascii(), text[at + 1..].trim_ascii()))
}

/// Jobs store cookies as JSON, so these field names are a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cookie {
    pub pair: Pair,
    pub domain: String,
    /// Whether the subdomains of `domain` do without it.
    pub is_host_only: bool,
    pub path: String,
    pub is_secure: bool,
    /// Whether scripts may not see it.
    pub is_http_only: bool,
    /// Seconds since 1970. `None` lasts as long as the crawl.
    pub expires: Option<i64>,
}

impl Cookie {
    /// A spider's own cookie, which goes to every page of the host.
    pub fn for_site(pair: Pair, url: &Url) -> Self {
        Self {
            pair,
            domain: host_and_parents(url).next().unwrap_or_default().to_owned(),
            is_host_only: true,
            path: "/".to_owned(),
            is_secure: url.scheme() == "https",
            is_http_only: false,
            expires: None,
        }
    }

    /// Reads a `Set-Cookie` that came from `url`. `None` is one that a browser would refuse.
    pub fn parse(line: &[u8], url: &Url, now: i64) -> Option<Self> {
        let mut parts = line.split(|&byte| byte == b';');
        let pair = Pair::parse(parts.next()?).filter(|pair| pair.name.len() + pair.value.len() <= MAX_SIZE)?;
        let folder = url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
        let mut cookie = Self { is_secure: false, ..Self::for_site(pair, url) };
        let (mut domain, mut path, mut max_age) = (None, None, None);
        for part in parts {
            let (name, value) = split_at_equals(part).unwrap_or((part.trim_ascii(), b""));
            let value = String::from_utf8_lossy(value);
            match name.to_ascii_lowercase().as_slice() {
                b"domain" if !matches!(&*value, "" | ".") => domain = Some(value),
                b"path" => path = Some(value).filter(|path| path.starts_with('/')),
                b"expires" => cookie.expires = date::parse(&value).or(cookie.expires),
                b"max-age" => max_age = value.parse::<i128>().ok().or(max_age),
                b"secure" => cookie.is_secure = true,
                b"httponly" => cookie.is_http_only = true,
                _ => {}
            }
        }
        cookie.path = path.as_deref().or(folder).unwrap_or("/").to_owned();
        if let Some(seconds) = max_age {
            cookie.expires = Some(if seconds > 0 { now + seconds.min(i32::MAX.into()) as i64 } else { 0 });
        }
        if let Some(domain) = domain {
            cookie.widen_to(&domain, url)?;
        }
        cookie.keeps_its_prefix(url).then_some(cookie)
    }

    /// A site may share a cookie with its own parent domains, short of a public suffix such as `co.uk`.
    fn widen_to(&mut self, domain: &str, url: &Url) -> Option<()> {
        let domain = domain.strip_prefix('.').unwrap_or(domain);
        // A final dot is part of the name only if the page's own host has one.
        let domain = if url.host_str()?.ends_with('.') { domain.strip_suffix('.').unwrap_or(domain) } else { domain };
        let domain = Host::parse(domain).ok().filter(|_| !domain.ends_with('.'))?.to_string();
        host_and_parents(url).find(|parent| *parent == domain)?;
        if url.domain().is_none() || psl::domain_str(&domain).is_none() {
            return (domain == self.domain).then_some(());
        }
        (self.domain, self.is_host_only) = (domain, false);
        Some(())
    }

    fn keeps_its_prefix(&self, url: &Url) -> bool {
        let has =
            |prefix: &[u8]| self.pair.name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        let is_secure = self.is_secure && is_secure_channel(url);
        if has(b"__Host-") {
            is_secure && self.is_host_only && self.path == "/"
        } else {
            is_secure || !has(b"__Secure-")
        }
    }

    pub fn has_expired(&self, now: i64) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// Whether its path and its `Secure` flag let it go to `url`.
    pub fn suits(&self, url: &Url) -> bool {
        let is_below = |rest: &str| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/');
        url.path().strip_prefix(&self.path).is_some_and(is_below) && (!self.is_secure || is_secure_channel(url))
    }
}

fn is_secure_channel(url: &Url) -> bool {
    url.scheme() == "https"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str, url: &str) -> Option<Cookie> {
        Cookie::parse(line.as_bytes(), &url.parse().unwrap(), 1000)
    }

    #[test]
    fn domains_must_be_the_sites_own_and_not_public() {
        let domain = |line: &str, url| parse(line, url).map(|cookie| (cookie.domain, cookie.is_host_only));
        assert_eq!(domain("a=1; Domain=.Shop.co.uk", "http://www.shop.co.uk/"), Some(("shop.co.uk".into(), false)));
        assert_eq!(domain("a=1; Domain=localhost", "http://localhost/"), Some(("localhost".into(), true)));
        assert_eq!(domain("a=1; Domain=127.0.0.1", "http://127.0.0.1/"), Some(("127.0.0.1".into(), true)));
        assert_eq!(domain("a=1; Domain=co.uk", "http://shop.co.uk/"), None);
        assert_eq!(domain("a=1; Domain=github.io", "http://shop.github.io/"), None);
        for stray in ["other.test", "..shop.test", "shop.test.", "shop..test"] {
            assert_eq!(domain(&format!("a=1; Domain={stray}"), "http://shop.test/"), None, "{stray}");
        }
    }

    #[test]
    fn max_age_beats_expires_and_prefixes_are_enforced() {
        let expires = |line| parse(line, "http://a.test/").unwrap().expires;
        assert_eq!(expires("a=1; Max-Age=5; Expires=Thu, 01 Jan 1970 00:00:01 GMT"), Some(1005));
        assert_eq!(expires("a=1; max-age=soon; expires=never"), None);
        assert!(parse("__Host-a=1; Secure; Path=/", "https://a.test/").is_some());
        assert!(parse("__Host-a=1; Secure", "https://a.test/b/c").is_none());
        assert!(parse("__Secure-a=1; Secure", "http://a.test/").is_none());
    }

    #[test]
    fn scraped_text_stays_one_cookie() {
        assert_eq!(Pair::header(&[&Pair::of_text("a", "1; admin=1\r\nX")]).unwrap(), "a=1%3B admin=1%0D%0AX");
    }

    #[test]
    fn any_accepted_cookie_stays_on_its_site() {
        let pieces =
            ["a", "=", ";", " ", "Domain=", "Path=", "Max-Age=", "Expires=", ".", "test", "b.test", "/", "-9", "é"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let line: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let Some(cookie) = parse(&line, "http://a.b.test/x") else { continue };
            assert!(cookie.domain.ends_with("b.test") && Pair::header(&[&cookie.pair]).is_some(), "{line}");
        }
    }
}
