//! Trying again: how often, how soon, and how long a busy host is left alone.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};

use crate::downloader::handler::{Error, Reply};
use crate::model::{Action, Request, Response, ResponseMiddleware};
use crate::settings::Seconds;
use crate::settings::Settings;
use crate::stats::{Counter, Family, Stats};

pub fn is_retryable(settings: &Settings, status: StatusCode) -> bool {
    settings.retry_http_codes.contains(&status.as_u16())
}

/// `503 Service Unavailable`, or the bare number of a status that has no name.
pub fn status_text(status: StatusCode) -> String {
    status
        .canonical_reason()
        .map_or_else(|| status.as_str().to_owned(), |reason| format!("{} {reason}", status.as_str()))
}

pub struct Retries {
    settings: Arc<Settings>,
    stats: Arc<Stats>,
}

impl Retries {
    pub fn new(settings: Arc<Settings>, stats: Arc<Stats>) -> Self {
        Self { settings, stats }
    }

    /// Like [`Retries::again`], for a download outside the queue, if its outcome is worth another attempt.
    pub fn after(&self, outcome: Result<&Reply, &Error>, request: &mut Request, reason: &str) -> Option<Duration> {
        let pause = match outcome {
            Ok(reply) if is_retryable(&self.settings, reply.status) => {
                self.pause(reply.status, &reply.headers, request.retries)
            }
            Err(Error::Transient(_) | Error::Proxy(_)) => None,
            _ => return None,
        };
        Some(self.again(request, reason)?.max(pause.unwrap_or_default()))
    }

    /// Readies `request` for another attempt and tells how long it should wait, unless it has had them all.
    pub fn again(&self, request: &mut Request, reason: &str) -> Option<Duration> {
        if !self.has_attempts_left(request) {
            return None;
        }
        log::debug!("Retrying {} after: {reason}", request.shown_url());
        self.stats.add(Counter::Retries, 1);
        self.stats.add(Family::RetryReason.of(reason), 1);
        let backoff = self.backoff(request.retries);
        request.retries += 1;
        request.priority = request.priority.saturating_add(self.settings.retry_priority_adjust);
        if request.redirected_from.is_empty() && request.details.pool_entry.is_some() {
            Arc::make_mut(&mut request.details).pool_entry = None;
        }
        Some(backoff)
    }

    /// How long the whole host must rest after this answer.
    pub fn pause(&self, status: StatusCode, headers: &HeaderMap, retries: u32) -> Option<Duration> {
        let pause = match status {
            StatusCode::TOO_MANY_REQUESTS => retry_after(headers).unwrap_or_else(|| self.backoff(retries)),
            StatusCode::SERVICE_UNAVAILABLE => retry_after(headers)?,
            _ => return None,
        };
        Some(pause.min(self.settings.retry_after_max.0))
    }

    /// Counts the request as given up if it has used them all.
    fn has_attempts_left(&self, request: &Request) -> bool {
        if !self.settings.retry_enabled || request.details.dont_retry {
            return false;
        }
        let has_attempts_left = request.retries < self.settings.retry_times;
        if !has_attempts_left {
            self.stats.add(Counter::RetriesExhausted, 1);
        }
        has_attempts_left
    }

    fn backoff(&self, retries: u32) -> Duration {
        let first = self.settings.retry_backoff.0;
        let jitter = 1.0 + fastrand::f64() / 2.0;
        let backoff = Seconds::of(first.as_secs_f64() * f64::from(retries.min(64)).exp2() * jitter).0;
        backoff.min(self.settings.retry_after_max.0.max(first))
    }
}

/// A date is measured against the server's own clock, if it tells the time.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    match text(RETRY_AFTER)?.parse::<f64>() {
        Ok(seconds) => (seconds >= 0.0).then(|| Seconds::of(seconds).0),
        Err(_) => {
            Some(date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or_else(SystemTime::now)).unwrap_or_default())
        }
    }
}

impl ResponseMiddleware for Retries {
    fn name(&self) -> &str {
        "retry"
    }

    fn on_response(&self, response: &mut Response) -> Action {
        if is_retryable(&self.settings, response.status) && self.has_attempts_left(&response.request) {
            return Action::Retry(status_text(response.status));
        }
        Action::Continue
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(status: u16, retry_after: &str) -> Option<u64> {
        let date = "Sun, 06 Nov 1994 08:49:00 GMT";
        let headers =
            HeaderMap::from_iter([(RETRY_AFTER, retry_after.parse().unwrap()), (DATE, date.parse().unwrap())]);
        let pause = Retries::new(Arc::default(), Arc::default()).pause(status.try_into().unwrap(), &headers, 0);
        pause.map(|pause| pause.as_secs())
    }

    #[test]
    fn retry_after_is_read_in_both_forms_and_capped() {
        assert_eq!(pause(429, "7"), Some(7));
        assert_eq!(pause(503, "Sun, 06 Nov 1994 08:49:37 GMT"), Some(37));
        assert_eq!(pause(503, "99999999999999999999999"), Some(300));
        assert_eq!(pause(429, "NaN"), Some(0));
        assert_eq!((pause(503, "soon"), pause(500, "7")), (None, None));
    }

    #[test]
    fn backoff_doubles_until_the_attempts_run_out() {
        let retries = Retries::new(Arc::default(), Arc::default());
        let mut request = Request::get("http://a.test/".parse().unwrap());
        let waits: Vec<_> =
            std::iter::from_fn(|| retries.again(&mut request, "x")).map(|wait| wait.as_millis()).collect();
        assert!(matches!(waits[..], [500..=750, 1000..=1500]), "{waits:?}");
        assert_eq!(request.priority, -2);
    }
}
