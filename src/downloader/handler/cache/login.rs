//! What a replay leaves out: the cookies that its responses set, which are never stored.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use http::HeaderMap;
use http::header::SET_COOKIE;
use parking_lot::Mutex;
use url::{Position, Url};

use super::store::Entry;
use crate::downloader::handler::Reply;
use crate::downloader::middleware::cookies::{Cookies, site};
use crate::model::{Fingerprint, Outgoing, Request};

/// Bounds the extra requests to a site that names a new cookie on every page.
const MAX_REFETCHES: usize = 16;

/// Stands for the names of the cookies that a response sets, if it sets any.
pub fn cookie_names(headers: &HeaderMap) -> Option<Fingerprint> {
    let lines = headers.get_all(SET_COOKIE).iter();
    let mut names: Vec<_> = lines.filter_map(|line| line.as_bytes().split(|&byte| byte == b'=').next()).collect();
    names.sort_unstable();
    (!names.is_empty()).then(|| Fingerprint::of(&names.join(&b';')))
}

/// A [`CachedLogin`] for each jar and site.
pub struct CachedLogins {
    pub cookies: Arc<Cookies>,
    all: Mutex<HashMap<(String, String), Arc<CachedLogin>>>,
}

impl CachedLogins {
    pub fn new(cookies: Arc<Cookies>) -> Self {
        Self { cookies, all: Mutex::default() }
    }

    /// `None` for a request to which no session matters.
    pub fn of(&self, request: &Request) -> Option<Arc<CachedLogin>> {
        if !self.cookies.applies_to(request) || request.url.path() == "/robots.txt" {
            return None;
        }
        let key = (self.cookies.jar_name(request).into_owned(), site(&request.url)?.to_owned());
        Some(self.all.lock().entry(key).or_default().clone())
    }
}

/// A replayed page that has to be fetched again for its cookies.
pub struct Replayed {
    pub outgoing: Outgoing,
    body: Fingerprint,
}

/// How the jar differs from the one that a crawl without the cache would have.
#[derive(Default)]
pub struct CachedLogin {
    /// Held while replayed pages are fetched again, so that no live request overtakes them.
    pub renewal: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The [`cookie_names`] that were received or will be on a refetch.
    names: HashSet<Fingerprint>,
    to_refetch: Vec<Replayed>,
    /// Pages known to be as this session sees them, so that a token in their forms is good.
    current_pages: HashSet<Fingerprint>,
    has_replayed: bool,
    is_lost: bool,
}

impl CachedLogin {
    pub fn note_replay(&self, Outgoing { request, headers, proxy, .. }: &Outgoing, entry: &Entry) {
        let mut state = self.state.lock();
        state.has_replayed = true;
        let is_new = entry.cookie_names.is_some_and(|names| state.names.insert(names));
        if request.is_submission() {
            // A form is not sent again unasked. Even one that sets no cookie may have logged the old one in.
            state.is_lost |= !state.names.is_empty();
        } else if is_new && state.to_refetch.len() < MAX_REFETCHES {
            let outgoing =
                Outgoing { headers: headers.clone(), proxy: proxy.clone(), ..Outgoing::new(request.clone()) };
            state.to_refetch.push(Replayed { outgoing, body: Fingerprint::of(&entry.body) });
        } else {
            state.is_lost |= is_new;
        }
    }

    pub fn note_answer(&self, request: &Request, answer: &Reply) {
        let mut state = self.state.lock();
        state.names.extend(cookie_names(&answer.headers));
        state.current_pages.insert(page(&request.url));
    }

    /// Whether this run has yet to meet the cookies that came with `entry`.
    pub fn lacks_cookies_of(&self, entry: &Entry) -> bool {
        entry.cookie_names.is_some_and(|names| !self.state.lock().names.contains(&names))
    }

    /// The earliest replayed page whose cookies are still missing.
    pub fn next_to_refetch(&self) -> Option<Replayed> {
        let mut state = self.state.lock();
        (!state.to_refetch.is_empty()).then(|| state.to_refetch.remove(0))
    }

    /// Takes note of what fetching a replayed page again gave.
    pub fn note_renewal(&self, replayed: &Replayed, answer: Option<&Reply>) {
        let mut state = self.state.lock();
        match answer.filter(|answer| !answer.status.is_server_error() && answer.headers.contains_key(SET_COOKIE)) {
            Some(answer) if Fingerprint::of(&answer.body) == replayed.body => {
                state.current_pages.insert(page(&replayed.outgoing.request.url));
            }
            Some(_) => {}
            None => state.is_lost = true,
        }
    }

    /// Whether the site will take a live `request` as it would have without the cache.
    pub fn holds_for(&self, request: &Request) -> bool {
        let mut state = self.state.lock();
        let is_from_a_page = request.depth > 0 && request.redirected_from.is_empty();
        if request.is_submission() && is_from_a_page && state.has_replayed && !state.names.is_empty() {
            let source = request.referrer.as_deref().and_then(|text| Url::parse(text).ok());
            state.is_lost |= !source.is_some_and(|url| state.current_pages.contains(&page(&url)));
        }
        !state.is_lost
    }
}

fn page(url: &Url) -> Fingerprint {
    Fingerprint::of(url[Position::BeforeHost..Position::AfterQuery].as_bytes())
}
