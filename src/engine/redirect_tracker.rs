//! Which redirects to follow when they lead to a URL that was seen before.
//!
//! If that URL is a page, following would scrape it twice. But if it only redirects onward, as a gate that sets a
//! cookie does, then each chain must pass through it or lose its own page. Which it is may not be known yet, so the
//! hop is queued as a repeat, and settled when its turn comes.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use parking_lot::Mutex;
use url::Url;

use super::duplicates::{identity, without_session_id};
use crate::downloader::Attempt;
use crate::model::{Fingerprint, FingerprintSet, Request};
use crate::scheduler::Candidate;

/// How long a repeat waits before it asks again whether its URL is a page.
pub const REPEAT_WAIT: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct RedirectTracker(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The URLs whose last answer was a redirect.
    gates: FingerprintSet,
    /// The hops that are being fetched.
    under_way: HashSet<Fingerprint>,
}

pub enum Passage {
    Go,
    Wait,
    /// The URL is a page that another request has.
    Duplicate,
}

impl RedirectTracker {
    /// Whether a leased request is to be sent. After `Go`, [`RedirectTracker::settle`] must follow.
    pub fn passage(&self, request: &Request) -> Passage {
        if request.redirected_from.is_empty() {
            return Passage::Go;
        }
        let (mut known, target) = (self.0.lock(), key(&request.url));
        if request.is_repeat && known.under_way.contains(&target) {
            return Passage::Wait;
        }
        if request.is_repeat && !known.gates.contains(target) {
            return Passage::Duplicate;
        }
        known.under_way.insert(target);
        Passage::Go
    }

    /// Learns from an attempt. `hop` is its URL if it was a hop itself.
    pub fn settle(&self, hop: Option<Url>, verdict: &Attempt) {
        let next = if let Attempt::Redirect(next) = verdict { Some(next) } else { None };
        let Some(visited) = hop.as_ref().or(next.and_then(|next| next.redirected_from.last())).map(key) else { return };
        let mut known = self.0.lock();
        known.under_way.remove(&visited);
        match verdict {
            Attempt::Redirect(next) => {
                known.gates.insert(visited);
                if comes_back(next) {
                    known.gates.remove(key(&next.url));
                }
            }
            Attempt::Postponed(_) => {}
            _ => known.gates.remove(visited),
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
