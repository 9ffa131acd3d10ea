//! Which redirects to follow when they lead to a URL that was seen before.
//!
//! If that URL is a page, following would scrape it twice. But if it only redirects onward, as a gate that sets a
//! cookie does, then each chain must pass through it or lose its own page. Which it is may not be known yet, so the
//! hop is queued as a repeat, and settled when it leaves the queue.
//!
//! Only the process that fetched the URL knows. Where that may have been another worker or an earlier run, the first
//! repeat is sent to find out, and a page that comes back is thrown away.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use parking_lot::Mutex;
use url::Url;

use super::duplicates::{identity, without_session_id};
use super::worker::Crawl;
use crate::downloader::Attempt;
use crate::model::{Fingerprint, FingerprintSet, HostFeedback, Request, redact};
use crate::scheduler::Candidate;
use crate::stats::Counter;

/// How long a repeat waits before it asks again whether its URL is a page.
const REPEAT_WAIT: Duration = Duration::from_millis(20);

pub struct RedirectTracker(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The URLs whose last answer was a redirect.
    gates: FingerprintSet,
    /// The hops whose last answer was not. `None` if this process made every request, so that all others are pages.
    pages: Option<FingerprintSet>,
    /// The hops that are being fetched.
    under_way: HashSet<Fingerprint>,
}

enum Passage {
    Go,
    /// Send it only to learn whether its URL is a gate.
    Probe,
    Wait,
    /// The URL is a page that another request has.
    Duplicate,
}

impl Crawl {
    /// Sends a leased request, unless it is a redirect to a page that another request has.
    pub(super) async fn attempt(&self, mut request: Request) -> (Attempt, HostFeedback) {
        match self.redirects.passage(&request) {
            Passage::Go => request.is_repeat = false,
            Passage::Probe => {}
            Passage::Wait => return (Attempt::Retry(request, REPEAT_WAIT), HostFeedback::default()),
            Passage::Duplicate => {
                let (wall, feedback) = self.downloader.wall_behind(&request).await;
                return (wall.unwrap_or_else(|| self.drop_duplicate(&request)), feedback);
            }
        }
        let hop = (!request.redirected_from.is_empty()).then(|| request.url.clone());
        let probe = request.is_repeat.then(|| Box::new(request.clone()));
        let (attempt, feedback) = self.downloader.attempt(request, None).await;
        self.redirects.settle(hop, &attempt);
        match probe {
            Some(probe) if is_page(&attempt) => (self.drop_duplicate(&probe), feedback),
            _ => (attempt, feedback),
        }
    }

    fn drop_duplicate(&self, request: &Request) -> Attempt {
        let from = request.redirected_from.first().map(|first| redact(first.as_str())).unwrap_or_default();
        let chain = format_args!("{from} to {}", request.shown_url());
        self.stats.skip(Counter::DuplicateRedirects, "redirects to pages that were already seen", chain);
        self.stats.add(Counter::Duplicates, 1);
        Attempt::Dropped
    }
}

/// Whether an attempt shows that its URL leads no further. An error of the server's or the network's shows nothing.
fn is_page(attempt: &Attempt) -> bool {
    match attempt {
        Attempt::Response(_) => true,
        Attempt::Failed(failed) => {
            failed.response.as_ref().is_some_and(|response| matches!(response.status.as_u16(), 404 | 410))
        }
        _ => false,
    }
}

impl RedirectTracker {
    /// `has_others` tells whether other workers or earlier runs make some of the job's requests.
    pub fn new(has_others: bool) -> Self {
        Self(Mutex::new(Known { pages: has_others.then(FingerprintSet::default), ..Known::default() }))
    }

    /// Whether a leased request is to be sent. If it is, [`RedirectTracker::settle`] must follow.
    fn passage(&self, request: &Request) -> Passage {
        if request.redirected_from.is_empty() {
            return Passage::Go;
        }
        let (mut known, target) = (self.0.lock(), key(&request.url));
        if request.is_repeat && known.under_way.contains(&target) {
            return Passage::Wait;
        }
        let is_wanted = !request.is_repeat || known.gates.contains(target);
        if !is_wanted && known.pages.as_ref().is_none_or(|pages| pages.contains(target)) {
            return Passage::Duplicate;
        }
        known.under_way.insert(target);
        if is_wanted { Passage::Go } else { Passage::Probe }
    }

    /// Learns from an attempt. `hop` is its URL if it was a hop itself.
    fn settle(&self, hop: Option<Url>, attempt: &Attempt) {
        let next = if let Attempt::Redirect(next) = attempt { Some(next) } else { None };
        let Some(fetched) = hop.as_ref().or(next.and_then(|next| next.redirected_from.last())).map(key) else { return };
        let mut known = self.0.lock();
        known.under_way.remove(&fetched);
        match attempt {
            Attempt::Redirect(next) => {
                known.gates.insert(fetched);
                if comes_back(next) {
                    known.gates.remove(key(&next.url));
                }
            }
            // A gate that fails once is still a gate.
            Attempt::Postponed(_) | Attempt::Retry(..) => {}
            _ => known.gates.remove(fetched),
        }
        if let Some(pages) = known.pages.as_mut().filter(|_| is_page(attempt)) {
            pages.insert(fetched);
        }
    }
}

/// The next hop of a request that `was_get`, or was not.
pub fn candidate(mut request: Request, was_get: bool) -> Candidate {
    request.is_repeat = false;
    // What a form leads to depends on the form, as the home page does after a login.
    if !was_get {
        Arc::make_mut(&mut request.details).dont_filter = true;
    }
    let is_forced = request.details.dont_filter || comes_back(&request);
    let repeat =
        (!is_forced).then(|| Box::new(Candidate::again(Request { is_repeat: true, ..request.clone() }, REPEAT_WAIT)));
    Candidate { fingerprint: Some(identity(&request)), request, is_forced, wait: Duration::ZERO, if_seen: repeat }
}

/// A chain may come back to where it was, with the cookie that it went to get.
fn comes_back(request: &Request) -> bool {
    let target = key(&request.url);
    request.redirected_from.iter().any(|earlier| key(earlier) == target)
}

fn key(url: &Url) -> Fingerprint {
    Fingerprint::of_request("GET", &without_session_id(url), b"")
}
