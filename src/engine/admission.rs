//! Which requests may enter the scheduler, and what the duplicate filter knows them by.

use std::time::Duration;

use super::worker::Crawl;
use crate::model::{Fingerprint, Request};
use crate::scheduler::Candidate;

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
        Some(Candidate { request, fingerprint, is_forced, wait: Duration::ZERO, if_seen: None })
    }
}

/// One URL is a different page to another cookie jar, and to a browser.
pub fn identity(request: &Request) -> Fingerprint {
    let (fingerprint, details) = (request.fingerprint(), &request.details);
    if details.cookiejar.is_none() && details.render.is_none() {
        return fingerprint;
    }
    let jar = details.cookiejar.as_deref().unwrap_or_default();
    Fingerprint::of(&[&fingerprint.0[..], &[details.render.is_some().into()], jar.as_bytes()].concat())
}
