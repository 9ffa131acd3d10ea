//! Which requests may enter the scheduler.

use std::time::Duration;

pub(super) use super::duplicates::identity;
use super::worker::Crawl;
use crate::model::Request;
use crate::scheduler::Candidate;
use crate::stats::Counter;

/// A relative link on a page that the server gives for any path makes `/a/a/a/...` without end.
const MAX_REPEATS: usize = 5;

impl Crawl {
    /// A callback's request, unless a limit or `allowed_domains` rules it out.
    pub(super) fn admit_link(&self, mut request: Request) -> Option<Candidate> {
        let depth_limit = self.settings.depth_limit;
        if depth_limit > 0 && request.depth > depth_limit {
            self.stats.skip(Counter::TooDeep, "links deeper than depth_limit", request.shown_url());
            return None;
        }
        // Offsite requests with an errback stay queued, so that the errback runs.
        if request.details.errback.is_none() && !self.downloader.admits(&request) {
            return None;
        }
        let (depth, levels) = (request.depth, i32::try_from(request.depth).unwrap_or(i32::MAX));
        request.priority = request.priority.saturating_sub(levels.saturating_mul(self.settings.depth_priority));
        let candidate = self.admit(request)?;
        if !candidate.is_forced && repeats_itself(candidate.request.url.path()) {
            let reason = "links whose path repeats itself more than 5 times (dont_filter = true follows them)";
            self.stats.skip(Counter::RepeatingPaths, reason, candidate.request.shown_url());
            return None;
        }
        self.stats.reach_depth(depth);
        Some(candidate)
    }

    pub(super) fn admit(&self, request: Request) -> Option<Candidate> {
        let limit = self.settings.urllength_limit as usize;
        if limit > 0 && request.url.as_str().len() > limit {
            let start = format_args!("{:.100}...", request.shown_url());
            self.stats.skip(Counter::TooLong, "URLs longer than urllength_limit", start);
            return None;
        }
        let is_forced = request.details.dont_filter;
        let fingerprint = (!is_forced).then(|| identity(&request));
        Some(Candidate { request, fingerprint, is_forced, wait: Duration::ZERO, if_seen: None })
    }
}

/// Whether some run of segments comes more than [`MAX_REPEATS`] times in a row.
fn repeats_itself(path: &str) -> bool {
    /// A trap shows at the end of its path, and the search is quadratic.
    const SEGMENTS_SEARCHED: usize = 128;
    if memchr::memchr_iter(b'/', path.as_bytes()).count() <= MAX_REPEATS {
        return false;
    }
    let segments: Vec<_> = path.trim_start_matches('/').rsplit('/').take(SEGMENTS_SEARCHED).collect();
    (1..=segments.len() / (MAX_REPEATS + 1)).any(|length| {
        let mut matched = 0;
        segments.iter().zip(&segments[length..]).any(|(one, next)| {
            matched = if one == next { matched + 1 } else { 0 };
            matched >= MAX_REPEATS * length
        })
    })
}

#[cfg(test)]
mod tests {
    use super::repeats_itself;

    #[test]
    fn a_run_of_segments_may_come_five_times_in_a_row() {
        for run in ["/a", "/a/b", "/a/a/b"] {
            assert!(!repeats_itself(&format!("/x{}/y/{}", run.repeat(5), &run[1..])), "{run}");
            assert!(repeats_itself(&run.repeat(6)) && repeats_itself(&format!("/x{}/y", run.repeat(6))), "{run}");
        }
    }
}
