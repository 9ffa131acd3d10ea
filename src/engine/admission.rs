//! Which requests may enter the frontier, and what the duplicate filter knows them by.

use std::sync::Arc;
use std::time::Duration;

use super::worker::Crawl;
use crate::base::{Fingerprint, Request};
use crate::frontier::Candidate;

impl Crawl {
    /// A callback's request, unless a limit or `allowed_domains` rules it out.
    pub(super) fn admit_link(&self, mut request: Request) -> Option<Candidate> {
        let depth_limit = self.settings.depth_limit;
        if depth_limit > 0 && request.depth > depth_limit {
            self.stats.skip("depth/request_ignored_count", "links deeper than depth_limit", request.shown_url());
            return None;
        }
        // An errback is owed the refusal, so the downloader makes it instead.
        if request.details.errback.is_none() && !self.downloader.admits(&request) {
            return None;
        }
        self.stats.reach_depth(request.depth);
        let depth = i32::try_from(request.depth).unwrap_or(i32::MAX);
        request.priority = request.priority.saturating_sub(depth.saturating_mul(self.settings.depth_priority));
        self.admit(request)
    }

    pub(super) fn admit(&self, request: Request) -> Option<Candidate> {
        let limit = self.settings.urllength_limit as usize;
        if limit > 0 && request.url.as_str().len() > limit {
            let start = format_args!("{:.100}...", request.shown_url());
            self.stats.skip("urllength/request_ignored_count", "URLs longer than urllength_limit", start);
            return None;
        }
        let is_forced = request.details.dont_filter;
        let fingerprint = (!is_forced).then(|| identity(&request));
        Some(Candidate { request, fingerprint, is_forced, wait: Duration::ZERO })
    }
}

/// The next hop of a request. A page that was seen before is skipped, unless this chain has a reason to see it again.
pub fn hop(mut request: Request, was_get: bool) -> Candidate {
    // What a form leads to depends on the form, as the home page does after a login.
    if !was_get {
        Arc::make_mut(&mut request.details).dont_filter = true;
    }
    // A chain may come back to where it was, with the cookie that it went to get.
    let of_url = |url| Fingerprint::of_request("GET", url, b"");
    let comes_back = request.redirected_from.iter().any(|earlier| of_url(earlier) == of_url(&request.url));
    let is_forced = request.details.dont_filter || comes_back;
    Candidate { fingerprint: Some(identity(&request)), request, is_forced, wait: Duration::ZERO }
}

pub fn retry(request: Request, wait: Duration) -> Candidate {
    Candidate { request, fingerprint: None, is_forced: true, wait }
}

/// One URL is a different page to another cookie jar, and to a browser.
fn identity(request: &Request) -> Fingerprint {
    let (fingerprint, details) = (request.fingerprint(), &request.details);
    if details.cookiejar.is_none() && details.render.is_none() {
        return fingerprint;
    }
    let jar = details.cookiejar.as_deref().unwrap_or_default();
    Fingerprint::of(&[&fingerprint.0[..], &[details.render.is_some().into()], jar.as_bytes()].concat())
}
