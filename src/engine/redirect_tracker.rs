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
const LAST: i32 = i32::MIN;

pub struct RedirectTracker {
    known: Mutex<Known>,
    has_others: bool,
}

#[derive(Default)]
struct Known {
    /// The URLs whose last answer was a redirect.
    gates: FingerprintSet,
    /// The hops whose last answer was not.
    pages: FingerprintSet,
    /// The URLs whose last attempt got no answer that tells.
    unanswered: FingerprintSet,
    /// The URLs that are being fetched.
    under_way: HashSet<Fingerprint>,
}

enum Passage {
    Go,
    /// Send it only to learn whether its URL is a gate.
    Probe,
    Wait,
    /// Its URL may still be in the queue as a link, so it goes behind everything else for that host.
    Defer,
    /// The URL is a page that another request has.
    Duplicate,
}

impl Crawl {
    /// Sends a leased request, unless it is a redirect to a page that another request has.
    pub(super) async fn attempt(&self, mut request: Request) -> (Attempt, HostFeedback) {
        let target = key(&request.url);
        match self.redirects.passage(&request, target) {
            Passage::Go => request.is_repeat = false,
            Passage::Probe => {}
            Passage::Wait => return (Attempt::Retry(request, REPEAT_WAIT), HostFeedback::default()),
            Passage::Defer => {
                return (
                    Attempt::Retry(Request { priority: LAST, ..request }, Duration::ZERO),
                    HostFeedback::default(),
                );
            }
            Passage::Duplicate => {
                let (wall, feedback) = self.downloader.wall_behind(&request).await;
                return (wall.unwrap_or_else(|| self.drop_duplicate(&request)), feedback);
            }
        }
        let is_hop = !request.redirected_from.is_empty();
        let probe = request.is_repeat.then(|| Box::new(request.clone()));
        let (attempt, feedback) = self.downloader.attempt(request, None).await;
        self.redirects.settle(target, is_hop, &attempt);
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
        Self { known: Mutex::default(), has_others }
    }

    /// Whether a leased request is to be sent. If it is, [`RedirectTracker::settle`] must follow.
    fn passage(&self, request: &Request, target: Fingerprint) -> Passage {
        let mut known = self.known.lock();
        if request.is_repeat && known.under_way.contains(&target) {
            return Passage::Wait;
        }
        let passage = if !request.is_repeat || known.gates.contains(target) {
            Passage::Go
        } else if known.unanswered.contains(target) {
            Passage::Probe
        } else if known.pages.contains(target) {
            return Passage::Duplicate;
        } else if self.has_others {
            Passage::Probe
        } else {
            return if request.priority == LAST { Passage::Duplicate } else { Passage::Defer };
        };
        known.under_way.insert(target);
        passage
    }

    /// Learns from an attempt at `target`, which a redirect led to if it `is_hop`.
    fn settle(&self, target: Fingerprint, is_hop: bool, attempt: &Attempt) {
        let mut known = self.known.lock();
        known.under_way.remove(&target);
        let is_answered = match attempt {
            Attempt::Postponed(_) | Attempt::Retry(..) => false,
            Attempt::Failed(failed) => {
                failed.response.as_ref().map_or(!failed.failure.is_gap, |response| !response.status.is_server_error())
            }
            _ => true,
        };
        if !is_answered {
            known.unanswered.insert(target);
            return;
        }
        known.unanswered.remove(target);
        if let Attempt::Redirect(next) = attempt {
            known.gates.insert(target);
            if comes_back(next) {
                known.gates.remove(key(&next.url));
            }
        } else if is_hop {
            known.gates.remove(target);
            // An error that another process met may not be the one that this chain would.
            if is_page(attempt) || !self.has_others {
                known.pages.insert(target);
            }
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
