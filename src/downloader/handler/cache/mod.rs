//! The HTTP cache: `replay` for developing a spider offline, `rfc9111` for cheap re-crawls.

mod freshness;
mod handler;
mod key;
mod login;
mod store;

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use http::StatusCode;
use http::header::{IF_MODIFIED_SINCE, IF_NONE_MATCH, LINK, LOCATION, REFRESH};
use url::Position;

pub use self::handler::CacheHandler;
pub use self::key::Key;
use self::login::{CachedLogin, CachedLogins, cookie_names};
use self::store::{Entry, Store};
use crate::downloader::Config;
use crate::downloader::handler::storable::{repeats_secret, without_secrets};
use crate::downloader::handler::{Error, Reply};
use crate::downloader::middleware::cookies::Cookies;
use crate::downloader::middleware::retry::is_retryable;
use crate::model::{Fingerprint, Outgoing, Request, holds_secret};
use crate::settings::CachePolicy;
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// What the cache has for a request.
enum Lookup {
    Hit(Box<Reply>),
    /// Ask the site, and pass its answer to [`Cache::settle`].
    Miss(Box<Miss>),
    /// Ask the site, and leave the cache out of it.
    Bypass,
    /// Nothing, and the network may not be used.
    Offline,
}

struct Miss {
    key: Fingerprint,
    /// The entry that the site is asked to confirm.
    stale: Option<Entry>,
}

pub struct Cache {
    store: Store,
    logins: CachedLogins,
    adoption: parking_lot::Mutex<()>,
    settings: Arc<Settings>,
    stats: Arc<Stats>,
}

impl Cache {
    pub fn new(Config { settings, stats, root, spider_name, .. }: &Config, cookies: Arc<Cookies>) -> Self {
        let spider = spider_name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        let store = Store { folder: root.join(".crawl").join(&settings.httpcache_dir).join(spider) };
        Self {
            store,
            logins: CachedLogins::new(cookies),
            adoption: Default::default(),
            settings: settings.clone(),
            stats: stats.clone(),
        }
    }

    /// May make the request conditional. Stored files are not cached, since their store already is a cache.
    fn look_up(&self, outgoing: &mut Outgoing, session: Option<&CachedLogin>, is_file: bool) -> Lookup {
        let is_offline = self.settings.httpcache_ignore_missing;
        let request = &outgoing.request;
        // The headers of a rendered page say nothing about the data that its scripts load.
        let is_outside_rfc = request.details.render.is_some() || !matches!(request.method(), "GET" | "HEAD");
        if is_file || request.details.dont_cache || is_outside_rfc && self.follows_rfc() {
            return if is_offline { Lookup::Offline } else { Lookup::Bypass };
        }
        let key = Key::of(request);
        // A retry is made in the hope of a different answer.
        let stale = match (request.retries == 0).then(|| self.read(key, outgoing)).flatten() {
            Some(entry) if is_offline || !self.follows_rfc() || freshness::is_fresh(&entry, outgoing) => {
                self.count(Counter::CacheHit);
                session.inspect(|session| session.note_replay(outgoing, &entry));
                return Lookup::Hit(Box::new(reply(entry)));
            }
            Some(_) if [IF_NONE_MATCH, IF_MODIFIED_SINCE].iter().any(|own| outgoing.headers.contains_key(own)) => None,
            stale => stale,
        };
        match &stale {
            // A 304 need not repeat the cookies.
            Some(entry) if session.is_some_and(|session| session.lacks_cookies_of(entry)) => {}
            Some(entry) => freshness::add_validators(entry, &mut outgoing.headers),
            None => self.count(Counter::CacheMiss),
        }
        if is_offline { Lookup::Offline } else { Lookup::Miss(Box::new(Miss { key: key.whole, stale })) }
    }

    /// Stores the site's answer, or gives the stored one in its place.
    fn settle(&self, miss: Miss, outgoing: &Outgoing, outcome: Result<Reply, Error>) -> Result<Reply, Error> {
        let has_failed = match &outcome {
            Ok(answer) => answer.status.is_server_error(),
            Err(error) => matches!(error, Error::Transient(_) | Error::Proxy(_)),
        };
        match (miss.stale, outcome) {
            (Some(mut entry), Ok(answer)) if answer.status == StatusCode::NOT_MODIFIED => {
                self.count(Counter::CacheRevalidate);
                freshness::refresh(&mut entry, without_secrets(&answer.headers, &outgoing.request.url));
                self.report(self.store.write(miss.key, &entry), Counter::CacheStoreError);
                Ok(Reply { latency: answer.latency, ..reply(entry) })
            }
            (Some(entry), _) if has_failed && freshness::may_be_stale(&entry) => {
                let reason = "answered from a stale cache entry, since the site failed";
                self.stats.skip(Counter::CacheErrorRecovery, reason, outgoing.request.shown_url());
                Ok(reply(entry))
            }
            (stale, outcome) => {
                let answer = outcome?;
                self.count(if stale.is_some() { Counter::CacheInvalidate } else { Counter::CacheFirsthand });
                self.write(miss.key, outgoing, &answer);
                Ok(answer)
            }
        }
    }

    fn remove(&self, request: &Request) {
        self.report(self.store.remove(Key::of(request).whole), Counter::CacheStoreError);
    }

    /// An entry under an older key does not say which headers it was for. The first request that finds it takes it
    /// over, so that it cannot answer for others too.
    fn adopt(&self, key: Key) -> Option<Entry> {
        let older = key.older?;
        let _alone = self.adoption.lock();
        let entry = self.store.read(older).ok()?.filter(|entry| !entry.has_whole_key)?;
        for key in [key.whole, older] {
            self.report(self.store.write(key, &entry), Counter::CacheStoreError);
        }
        Some(entry)
    }

    fn read(&self, key: Key, outgoing: &Outgoing) -> Option<Entry> {
        let entry =
            self.report(self.store.read(key.whole), Counter::CacheRetrieveError)?.or_else(|| self.adopt(key))?;
        let age = entry.stored_at.elapsed().unwrap_or_default();
        let has_expired = self.settings.httpcache_expiration_secs.limit().is_some_and(|lifetime| age > lifetime);
        let is_other_variant =
            self.follows_rfc() && entry.variant != freshness::variant(&entry.headers, &outgoing.headers);
        (!has_expired && !is_other_variant && self.keeps(entry.status)).then_some(entry)
    }

    fn write(&self, key: Fingerprint, outgoing: &Outgoing, answer: &Reply) {
        let entry = Entry {
            stored_at: SystemTime::now(),
            status: answer.status,
            headers: without_secrets(&answer.headers, &outgoing.request.url),
            body: answer.body.clone(),
            moved_to: answer.moved_to.clone().filter(|url| url.as_str() != outgoing.request.shown_url()),
            rendering: answer.rendering.clone(),
            variant: freshness::variant(&answer.headers, &outgoing.headers),
            cookie_names: cookie_names(&answer.headers),
            has_whole_key: true,
        };
        if answer.damage.is_some()
            || leads_to_secret(answer, &outgoing.request)
            || answer.rendering.as_ref().is_some_and(|rendering| rendering.unfinished.is_some())
            || !self.keeps(entry.status)
            || self.follows_rfc() && !freshness::is_storable(&entry, outgoing)
        {
            self.count(Counter::CacheUncacheable);
        } else if self.report(self.store.write(key, &entry), Counter::CacheStoreError).is_some() {
            self.count(Counter::CacheStore);
        }
    }

    /// A 304, 401 or 407 says more about the request than about the page.
    fn keeps(&self, status: StatusCode) -> bool {
        let is_ignored = self.settings.httpcache_ignore_http_codes.contains(&status.as_u16());
        !is_ignored && !is_retryable(&self.settings, status) && !matches!(status.as_u16(), 304 | 401 | 407)
    }

    fn follows_rfc(&self) -> bool {
        self.settings.httpcache_policy == CachePolicy::Rfc9111
    }

    fn count(&self, key: Counter) {
        self.stats.add(key, 1);
    }

    /// A cache that does not work costs time but no data, so the crawl goes on.
    fn report<T>(&self, outcome: io::Result<T>, key: Counter) -> Option<T> {
        let warn_once = |error: &io::Error| {
            if self.stats.add_and_is_first(key, 1) {
                log::warn!("cannot use the HTTP cache in {}: {error}", self.store.folder.display());
            }
        };
        outcome.inspect_err(warn_once).ok()
    }
}

/// Whether the way onward holds a value from `env`. It may not be stored, and a replay without it would end early.
fn leads_to_secret(answer: &Reply, request: &Request) -> bool {
    let mut onward = answer.headers.iter().filter(|(name, _)| [LOCATION, LINK, REFRESH].contains(name));
    let moved_to = answer.moved_to.as_deref().filter(|url| url.as_str() != request.shown_url());
    let mut fetched = answer.rendering.iter().flat_map(|rendering| &rendering.fetched);
    onward.any(|(name, value)| repeats_secret(name, value, &request.url))
        || fetched.any(|one| holds_secret(one.url.split_once('?').unwrap_or_default().1.as_bytes()))
        || moved_to.is_some_and(|url| holds_secret(url[Position::BeforePath..].as_bytes()))
}

fn reply(Entry { status, headers, body, moved_to, rendering, .. }: Entry) -> Reply {
    Reply { moved_to, rendering, ..Reply::new(status, headers, body) }
}
