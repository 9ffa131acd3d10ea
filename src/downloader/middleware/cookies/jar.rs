//! A set of cookies, in which finding a host's own costs the same however many hosts there are.

use std::cmp::Reverse;

use foldhash::HashMap;
use url::Url;

use super::Cookie;
use crate::downloader::middleware::offsite::host_and_parents;

/// As in browsers. The oldest makes way.
const MAX_PER_DOMAIN: usize = 180;

#[derive(Default)]
pub struct Jar {
    /// The oldest first.
    by_domain: HashMap<String, Vec<Cookie>>,
}

impl Jar {
    /// Adds, replaces or, if it has expired, removes a cookie. Tells whether that changed anything.
    pub fn insert(&mut self, cookie: Cookie, now: i64) -> bool {
        let cookies = self.by_domain.entry(cookie.domain.clone()).or_insert_with(|| Vec::with_capacity(1));
        let known = cookies.iter().position(|old| old.pair.name == cookie.pair.name && old.path == cookie.path);
        match (known, cookie.has_expired(now)) {
            (Some(at), true) => _ = cookies.remove(at),
            (Some(at), false) if cookies[at] != cookie => cookies[at] = cookie,
            (None, false) => {
                cookies.retain(|old| !old.has_expired(now));
                if cookies.len() >= MAX_PER_DOMAIN {
                    cookies.remove(0);
                }
                cookies.push(cookie);
            }
            _ => return false,
        }
        true
    }

    /// The live cookies of the host of `url`, whatever their path.
    pub fn of_host<'j>(&'j self, url: &Url, now: i64) -> impl Iterator<Item = &'j Cookie> {
        host_and_parents(url).enumerate().flat_map(move |(level, domain)| {
            let cookies = self.by_domain.get(domain).into_iter().flatten();
            cookies.filter(move |cookie| (level == 0 || !cookie.is_host_only) && !cookie.has_expired(now))
        })
    }

    /// The cookies to send to `url`, longest path first.
    pub fn matching(&self, url: &Url, now: i64) -> Vec<&Cookie> {
        let mut cookies: Vec<_> = self.of_host(url, now).filter(|cookie| cookie.suits(url)).collect();
        cookies.sort_by_key(|cookie| Reverse(cookie.path.len()));
        cookies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookies_go_only_where_they_belong() {
        let mut jar = Jar::default();
        let from = "https://shop.test/a/page".parse().unwrap();
        let lines = [
            "h=1; Path=/",
            "d=1; Path=/; Domain=shop.test",
            "p=1",
            "s=1; Path=/; Secure",
            "x=1",
            "x=; Max-Age=0",
            "t=1; Max-Age=5",
        ];
        for line in lines {
            assert!(jar.insert(Cookie::parse(line.as_bytes(), &from, 100).unwrap(), 100));
        }
        let names = |url: &str, now| -> String {
            jar.matching(&url.parse().unwrap(), now).iter().map(|cookie| char::from(cookie.pair.name[0])).collect()
        };
        assert_eq!(names("https://shop.test/a/b", 100), "pthds");
        assert_eq!(names("https://shop.test/a", 105), "phds");
        assert_eq!(names("http://shop.test/ab", 100), "hd");
        assert_eq!(names("https://www.shop.test/a/b", 100), "d");
        assert_eq!(names("https://myshop.test/", 100), "");
    }
}
