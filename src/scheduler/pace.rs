//! How fast each host may be crawled: the settings, AutoThrottle, and what the host itself asks for.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::HostPermit;
use crate::model::HostFeedback;
use crate::settings::Settings;
use crate::settings::{Seconds, Slot};

/// What the settings say about one host.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Pace {
    pub concurrency: u32,
    /// The delay to start from.
    pub delay: Seconds,
    pub is_randomized: bool,
}

impl Pace {
    /// The time from one request's start to the next, given the current `delay` and the host's `Crawl-delay`.
    pub fn gap(&self, delay: Duration, floor: Duration) -> Duration {
        let is_drawn = self.is_randomized && !delay.is_zero();
        floor.max(if is_drawn { delay.mul_f64(0.5 + fastrand::f64()) } else { delay })
    }
}

#[derive(Clone)]
pub struct Politeness(pub Arc<Settings>);

impl Politeness {
    /// The pace of a host, or with `None` of every host that has no slot of its own.
    pub fn pace(&self, host: Option<&str>) -> Pace {
        let (settings, slot) = (&self.0, host.and_then(|host| self.slot(host)));
        let concurrency = slot.and_then(|slot| slot.concurrency).unwrap_or(settings.concurrent_requests_per_domain);
        let start = if self.throttles() { settings.autothrottle_start_delay.0 } else { Duration::ZERO };
        Pace {
            concurrency: if concurrency == 0 { u32::MAX } else { concurrency },
            delay: Seconds(self.least_delay(slot).max(start)),
            is_randomized: slot.and_then(|slot| slot.randomize_delay).unwrap_or(settings.randomize_download_delay),
        }
    }

    /// Whether a host's first request goes alone, because it fetches the robots.txt that the others must obey.
    pub fn probes(&self) -> bool {
        self.0.robotstxt_obey
    }

    /// The host's new delay by Scrapy's AutoThrottle formula, if `feedback` changes it.
    pub fn throttle(&self, permit: &HostPermit, feedback: &HostFeedback) -> Option<Duration> {
        let (status, latency) = feedback.answer.filter(|_| feedback.used_network && self.throttles())?;
        let target = Seconds::of(latency.as_secs_f64() / self.0.autothrottle_target_concurrency).0;
        let least = self.least_delay(self.slot(&permit.host));
        let delay = target.max((permit.delay + target) / 2).min(self.0.autothrottle_max_delay.0).max(least);
        // Error pages are quick, and must not speed the crawl up.
        if status != 200 && delay <= permit.delay {
            return None;
        }
        if self.0.autothrottle_debug {
            log::info!("{}: latency {latency:.0?}, delay {:.0?} to {delay:.0?}", permit.host, permit.delay);
        }
        Some(delay)
    }

    fn throttles(&self) -> bool {
        self.0.autothrottle_enabled && self.0.autothrottle_target_concurrency > 0.0
    }

    fn slot(&self, host: &str) -> Option<&Slot> {
        self.0.download_slots.iter().find(|(name, _)| name.eq_ignore_ascii_case(host)).map(|(_, slot)| slot)
    }

    fn least_delay(&self, slot: Option<&Slot>) -> Duration {
        slot.and_then(|slot| slot.delay).unwrap_or(self.0.download_delay).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    #[test]
    fn autothrottle_rises_at_once_falls_by_halves_and_ignores_quick_errors() {
        let settings = Settings { autothrottle_enabled: true, download_delay: Seconds(ms(100)), ..Settings::default() };
        let politeness = Politeness(Arc::new(settings));
        let after = |delay, status, latency| {
            let permit = HostPermit { host: "a.test".into(), number: 1, delay: ms(delay), term: 0 };
            politeness.throttle(
                &permit,
                &HostFeedback { used_network: true, answer: Some((status, ms(latency))), ..HostFeedback::default() },
            )
        };
        assert_eq!(after(200, 200, 1000), Some(ms(1000)));
        assert_eq!(after(1000, 200, 500), Some(ms(750)));
        assert_eq!(after(100, 200, 0), Some(ms(100)));
        assert_eq!(after(100, 200, 90_000), Some(ms(60_000)));
        assert_eq!(after(1000, 500, 10), None);
    }

    #[test]
    fn jitter_never_goes_below_a_crawl_delay() {
        let pace = Politeness(Arc::default()).pace(None);
        let gaps: Vec<_> = (0..500).map(|_| pace.gap(ms(1000), ms(800))).collect();
        assert!(gaps.iter().all(|gap| (ms(800)..=ms(1500)).contains(gap)));
        assert!(gaps.iter().any(|&gap| gap > ms(1200)) && gaps.contains(&ms(800)));
    }
}
