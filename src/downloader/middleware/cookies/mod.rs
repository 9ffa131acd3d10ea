//! Cookies (RFC 6265): a jar for the crawl, one for each `cookiejar` name, and one for each entry of `cookie_pool`.

mod cookie;
mod date;
mod jar;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use foldhash::HashMap;
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use url::Url;

use self::cookie::now;
pub use self::cookie::{Cookie, Pair};
use self::jar::Jars;
use super::origins::Origins;
use crate::model::{Action, Outgoing, Request, RequestMiddleware, Session};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

const KEY_PREFIX: &str = "cookie ";

pub struct Cookies {
    is_enabled: bool,
    logs_names: bool,
    jars: RwLock<Jars>,
    /// Lets a crawl that never meets a cookie skip the lock.
    has_any: AtomicBool,
    pool: Vec<Vec<Pair>>,
    next_pool_entry: AtomicUsize,
    /// The `Cookie` of `default_request_headers`.
    default_header: Option<String>,
    origins: Arc<Origins>,
    stats: Arc<Stats>,
    /// The entries that a job has not saved yet.
    unsaved: Option<Mutex<HashMap<String, String>>>,
}

impl Cookies {
    pub fn new(settings: &Settings, origins: Arc<Origins>, stats: Arc<Stats>, in_job: bool) -> Self {
        let pool = settings.cookie_pool.iter();
        let default_header =
            settings.default_request_headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("cookie"));
        Self {
            is_enabled: settings.cookies_enabled,
            logs_names: settings.cookies_debug,
            jars: RwLock::default(),
            has_any: AtomicBool::new(false),
            pool: pool
                .map(|table| table.iter().map(|(name, value)| Pair::of_text(name, value.expose())).collect())
                .collect(),
            next_pool_entry: AtomicUsize::new(0),
            default_header: default_header.map(|(_, value)| value.expose().trim().to_owned()),
            origins,
            stats,
            unsaved: in_job.then(Mutex::default),
        }
    }

    /// Stores the cookies that the answer to `request` sets.
    pub fn keep(&self, request: &Request, headers: &HeaderMap) {
        for line in headers.get_all(SET_COOKIE).iter().filter(|_| self.applies_to(request)) {
            let Some(cookie) = Cookie::parse(line.as_bytes(), &request.url, now()) else { continue };
            if self.logs_names {
                log::info!("Received the cookie {} from {}", cookie.pair.name.escape_ascii(), request.shown_url());
            }
            self.store(request, cookie);
        }
    }

    /// Puts `cookie` into the jar of `request`.
    pub fn store(&self, request: &Request, cookie: Cookie) {
        let jar = self.jar_name(request);
        let entry = self.unsaved.as_ref().map(|unsaved| (unsaved, cookie.clone()));
        // Held until the change is recorded, so that the job saves the same cookie as the jar keeps.
        let mut jars = self.jars.write();
        if let Some((created, (unsaved, cookie))) = jars.insert(&jar, cookie, None, now()).zip(entry) {
            let saved = Saved(jar.into_owned(), cookie, created);
            unsaved.lock().insert(saved.key(), serde_json::to_string(&saved).expect("a cookie is plain data"));
        }
        self.has_any.store(true, Release);
        let evicted = jars.evict();
        if evicted > 0 && self.stats.add_and_is_first(Counter::CookiesEvicted, evicted as u64) {
            log::info!("The cookie jars are full, so the sites that have gone unused for longest lose their cookies");
        }
    }

    /// The jar's cookies for the host of `request`, whatever their path.
    pub fn of_host(&self, request: &Request) -> Vec<Cookie> {
        if !self.applies_to(request) {
            return Vec::new();
        }
        self.jars.read().of_host(&self.jar_name(request), &request.url, now()).into_iter().cloned().collect()
    }

    /// Whether `request` reads and writes a jar.
    pub fn applies_to(&self, request: &Request) -> bool {
        self.is_enabled && !request.details.dont_merge_cookies
    }

    /// The pool is a credential, so its entry counts only at origins that get those.
    fn pool_entry(&self, request: &Request) -> Option<usize> {
        request.details.pool_entry.filter(|&entry| entry < self.pool.len() && self.origins.is_trusted(request))
    }

    pub fn jar_name(&self, request: &Request) -> Cow<'static, str> {
        match (&request.details.cookiejar, self.pool_entry(request)) {
            (Some(name), _) => format!("named {name}").into(),
            (None, Some(entry)) => format!("pool {entry}").into(),
            (None, None) => "".into(),
        }
    }

    /// Merges the jar with a middleware's cookies, a hand-set header and the pool's entry.
    /// Each name comes from one of them only.
    fn header(&self, request: &Request, added: &[Pair], hand_set: Option<&HeaderValue>) -> Option<HeaderValue> {
        let written: Vec<Pair> = hand_set.iter().flat_map(|header| Pair::all_in(header.as_bytes())).collect();
        let jars = self.jars.read();
        let stored = jars.matching(&self.jar_name(request), &request.url, now());
        let stored = stored.into_iter().map(|cookie| &cookie.pair).collect();
        let pooled = self.pool_entry(request).iter().flat_map(|&entry| &self.pool[entry]).collect();

        // What was written for this very request wins. Otherwise the site has had its say since, and that is newer.
        let is_default = hand_set.zip(self.default_header.as_ref()).is_some_and(|(header, default)| header == default);
        let sources: [Vec<&Pair>; 3] = if is_default || !request.redirected_from.is_empty() {
            [stored, pooled, written.iter().collect()]
        } else {
            [written.iter().collect(), stored, pooled]
        };
        let mut pairs: Vec<&Pair> = added.iter().collect();
        for mut source in sources {
            source.retain(|pair| pairs.iter().all(|taken| taken.name != pair.name));
            pairs.extend(source);
        }
        if self.logs_names && !pairs.is_empty() {
            let names: Vec<_> = pairs.iter().map(|pair| pair.name.escape_ascii().to_string()).collect();
            log::info!("Sending the cookies {} to {}", names.join(", "), request.shown_url());
        }
        Pair::header(&pairs)
    }
}

/// The widest domain that can share cookies with `url`.
pub fn site(url: &Url) -> Option<&str> {
    url.domain().and_then(psl::domain_str).or(url.host_str())
}

/// A cookie as a job stores it: its jar, itself, and its place in the order of creation.
#[derive(Serialize, Deserialize)]
struct Saved(String, Cookie, #[serde(default)] u64);

impl Saved {
    fn key(&self) -> String {
        let Self(jar, cookie, _) = self;
        format!("{KEY_PREFIX}{jar:?} {} {:?} {}", cookie.domain, cookie.path, cookie.pair.name.escape_ascii())
    }
}

impl RequestMiddleware for Cookies {
    fn name(&self) -> &str {
        "cookies"
    }

    fn on_request(&self, Outgoing { request, headers, cookies, .. }: &mut Outgoing) -> Action {
        if !self.applies_to(request) {
            return Action::Continue;
        }
        if !self.pool.is_empty() && request.details.cookiejar.is_none() && request.details.pool_entry.is_none() {
            Arc::make_mut(&mut request.details).pool_entry =
                Some(self.next_pool_entry.fetch_add(1, Relaxed) % self.pool.len());
        }
        for (name, value) in &request.details.cookies {
            self.store(request, Cookie::for_site(Pair::of_text(name, value), &request.url));
        }
        // A middleware's stay out of the jar, which would send them to the host's other ports and schemes too.
        let mut added: Vec<Pair> = Vec::new();
        for pair in cookies.iter().map(|(name, value)| Pair::of_text(name, value)) {
            added.retain(|earlier| earlier.name != pair.name);
            added.push(pair);
        }
        if (self.has_any.load(Acquire) || !self.pool.is_empty() || !added.is_empty())
            && let Some(header) = self.header(request, &added, headers.get(COOKIE))
        {
            headers.insert(COOKIE, header);
        }
        Action::Continue
    }
}

impl Session for Cookies {
    fn take_changes(&self) -> Vec<(String, String)> {
        self.unsaved.iter().flat_map(|unsaved| std::mem::take(&mut *unsaved.lock())).collect()
    }

    fn restore(&self, key: &str, value: &str) {
        // What this process has learned and not yet saved is newer.
        if !key.starts_with(KEY_PREFIX) || self.unsaved.as_ref().is_some_and(|unsaved| unsaved.lock().contains_key(key))
        {
            return;
        }
        match serde_json::from_str(value) {
            Ok(Saved(jar, cookie, created)) => {
                let mut jars = self.jars.write();
                jars.insert(&jar, cookie, Some(created), now());
                jars.evict();
            }
            Err(_) => log::warn!("the job holds a cookie that cannot be read"),
        }
        self.has_any.store(true, Release);
    }
}
