//! The cookie jars, in bounded memory. Finding a host's own costs the same however many hosts there are.

use std::cmp::Reverse;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use url::Url;

use super::Cookie;
use crate::downloader::middleware::offsite::host_and_parents;

/// As in browsers. The oldest makes way.
const MAX_PER_DOMAIN: usize = 180;
/// Past this, the half of the domains that have gone unused for longest lose their cookies.
const MAX_BYTES: usize = 64 << 20;
/// About what the tables and the allocator add to each cookie.
const OVERHEAD: usize = 400;

#[derive(Default)]
pub struct Jars {
    /// By the jar's name, and then by domain.
    jars: HashMap<String, HashMap<String, Domain>>,
    bytes: usize,
    /// The latest [`Stored::created`].
    newest: u64,
    /// Moves at each insertion, and so orders the uses of domains well enough.
    clock: u64,
}

#[derive(Default)]
struct Domain {
    cookies: Vec<Stored>,
    last_used: AtomicU64,
}

struct Stored {
    cookie: Cookie,
    /// Orders cookies by their first arrival.
    created: u64,
}

impl Domain {
    fn size(&self) -> usize {
        let size =
            |Stored { cookie, .. }: &Stored| cookie.pair.name.len() + cookie.pair.value.len() + cookie.path.len();
        self.cookies.iter().map(|stored| size(stored) + OVERHEAD).sum()
    }

    fn insert(&mut self, cookie: Cookie, created: u64, now: i64) -> Option<u64> {
        let cookies = &mut self.cookies;
        let known =
            cookies.iter().position(|old| old.cookie.pair.name == cookie.pair.name && old.cookie.path == cookie.path);
        match (known, cookie.has_expired(now)) {
            (Some(at), true) => Some(cookies.remove(at).created),
            (Some(at), false) if cookies[at].cookie != cookie => {
                cookies[at].cookie = cookie;
                Some(cookies[at].created)
            }
            (None, false) => {
                cookies.retain(|old| !old.cookie.has_expired(now));
                if cookies.len() >= MAX_PER_DOMAIN {
                    cookies.remove(0);
                }
                cookies.reserve_exact(1);
                cookies.insert(cookies.partition_point(|old| old.created <= created), Stored { cookie, created });
                Some(created)
            }
            _ => None,
        }
    }
}

impl Jars {
    /// Adds, replaces or, if it has expired, removes a cookie. If that changed anything, gives the cookie's place in
    /// the order of creation, which a job passes back as `created`.
    pub fn insert(&mut self, jar: &str, cookie: Cookie, created: Option<u64>, now: i64) -> Option<u64> {
        let created = created.unwrap_or(self.newest.saturating_add(1));
        (self.newest, self.clock) = (self.newest.max(created), self.clock + 1);
        let domain = self.jars.entry(jar.to_owned()).or_default().entry(cookie.domain.clone()).or_default();
        *domain.last_used.get_mut() = self.clock;
        // An empty domain takes room too.
        self.bytes += if domain.cookies.is_empty() { OVERHEAD } else { 0 };
        self.bytes -= domain.size();
        let change = domain.insert(cookie, created, now);
        self.bytes += domain.size();
        change
    }

    /// Makes room if the jars are full, and tells how many cookies that cost.
    pub fn evict(&mut self) -> usize {
        if self.bytes <= MAX_BYTES {
            return 0;
        }
        let mut uses: Vec<_> = self.domains().map(|domain| domain.last_used.load(Relaxed)).collect();
        let middle = uses.len() / 2;
        let (median, before) = (*uses.select_nth_unstable(middle).1, self.count());
        self.jars.retain(|_, jar| {
            jar.retain(|_, domain| !domain.cookies.is_empty() && *domain.last_used.get_mut() >= median);
            !jar.is_empty()
        });
        self.bytes = self.domains().map(|domain| domain.size() + OVERHEAD).sum();
        before - self.count()
    }

    /// The live cookies of the host of `url`, whatever their path, the oldest first.
    pub fn of_host(&self, jar: &str, url: &Url, now: i64) -> Vec<&Cookie> {
        let Some(jar) = self.jars.get(jar) else { return Vec::new() };
        let mut found: Vec<&Stored> = Vec::new();
        for (level, domain) in
            host_and_parents(url).enumerate().filter_map(|(level, name)| Some((level, jar.get(name)?)))
        {
            if domain.last_used.load(Relaxed) != self.clock {
                domain.last_used.store(self.clock, Relaxed);
            }
            let is_sent =
                |stored: &&Stored| (level == 0 || !stored.cookie.is_host_only) && !stored.cookie.has_expired(now);
            found.extend(domain.cookies.iter().filter(is_sent));
        }
        found.sort_by_key(|stored| stored.created);
        found.into_iter().map(|stored| &stored.cookie).collect()
    }

    /// The cookies to send to `url`: the longest path first, and then the oldest.
    pub fn matching(&self, jar: &str, url: &Url, now: i64) -> Vec<&Cookie> {
        let mut cookies = self.of_host(jar, url, now);
        cookies.retain(|cookie| cookie.suits(url));
        cookies.sort_by_key(|cookie| Reverse(cookie.path.len()));
        cookies
    }

    fn domains(&self) -> impl Iterator<Item = &Domain> {
        self.jars.values().flat_map(HashMap::values)
    }

    fn count(&self) -> usize {
        self.domains().map(|domain| domain.cookies.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookies_go_only_where_they_belong() {
        let mut jar = Jars::default();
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
            assert!(jar.insert("", Cookie::parse(line.as_bytes(), &from, 100).unwrap(), None, 100).is_some());
        }
        let names = |url: &str, now| -> String {
            jar.matching("", &url.parse().unwrap(), now).iter().map(|cookie| char::from(cookie.pair.name[0])).collect()
        };
        assert_eq!(names("https://shop.test/a/b", 100), "pthds");
        assert_eq!(names("https://shop.test/a", 105), "phds");
        assert_eq!(names("http://shop.test/ab", 100), "hd");
        assert_eq!(names("https://www.shop.test/a/b", 100), "d");
        assert_eq!(names("https://myshop.test/", 100), "");
    }

    fn set(jars: &mut Jars, line: &str, url: &Url) {
        jars.insert("", Cookie::parse(line.as_bytes(), url, 0).unwrap(), None, 0);
    }

    #[test]
    fn equal_paths_go_in_order_of_creation_whatever_their_domain() {
        let (mut jars, url) = (Jars::default(), "https://www.shop.test/".parse().unwrap());
        for line in ["a=1; Domain=shop.test", "b=1", "c=1; Domain=shop.test", "a=2; Domain=shop.test"] {
            set(&mut jars, line, &url);
        }
        let names: Vec<_> = jars.matching("", &url, 0).iter().map(|cookie| cookie.pair.name[0]).collect();
        assert_eq!(names, b"abc");
    }

    #[test]
    fn idle_domains_make_way_and_one_in_use_stays() {
        let (mut jars, mut evicted) = (Jars::default(), 0);
        let site = |number: usize| Url::parse(&format!("https://s{number}.test/")).unwrap();
        let line = format!("a={}", "x".repeat(4000));
        for number in 0..20_000 {
            set(&mut jars, &line, &site(number));
            evicted += jars.evict();
            assert_eq!(jars.matching("", &site(0), 0).len(), 1);
        }
        assert!(evicted > 0 && jars.bytes <= MAX_BYTES && jars.matching("", &site(1), 0).is_empty());
    }
}
