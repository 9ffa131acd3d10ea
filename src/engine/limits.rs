//! The `closespider_*` settings.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::job::Tally;
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// What the names of all the limits start with.
pub const PREFIX: &str = "closespider_";
pub const PAGE_COUNT: &str = "closespider_pagecount";
pub const ITEM_COUNT: &str = "closespider_itemcount";

/// The limits on counts.
pub struct Limits {
    settings: Arc<Settings>,
    committed_errors: AtomicU64,
}

impl Limits {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, committed_errors: AtomicU64::new(0) }
    }

    pub fn are_set(&self) -> bool {
        self.table(&Tally::default()).iter().any(|&(_, limit, _)| limit > 0)
    }

    /// The name of a limit that `tally` has reached.
    pub fn reached(&self, tally: &Tally) -> Option<&'static str> {
        self.table(tally).into_iter().find(|&(_, limit, count)| limit > 0 && count >= limit).map(|(name, ..)| name)
    }

    /// The errors that no commit has carried yet.
    pub fn take_new_errors(&self, stats: &Stats) -> u64 {
        let errors = stats.get(Counter::SpiderErrors);
        errors.saturating_sub(self.committed_errors.fetch_max(errors, Relaxed))
    }

    fn table(&self, tally: &Tally) -> [(&'static str, u64, u64); 4] {
        let settings = &self.settings;
        [
            (ITEM_COUNT, settings.closespider_itemcount, tally.items),
            (PAGE_COUNT, settings.closespider_pagecount, tally.pages),
            ("closespider_pagecount_no_item", settings.closespider_pagecount_no_item, tally.pages_without_item),
            ("closespider_errorcount", settings.closespider_errorcount, tally.errors + tally.all_gaps()),
        ]
    }
}

/// The limits on time.
pub struct Clock {
    timeout: Option<Duration>,
    timeout_no_item: Option<Duration>,
    started: Instant,
    items: u64,
    last_item: Instant,
}

impl Clock {
    pub fn start(settings: &Settings) -> Self {
        let (timeout, timeout_no_item) =
            (settings.closespider_timeout.limit(), settings.closespider_timeout_no_item.limit());
        Self { timeout, timeout_no_item, started: Instant::now(), items: 0, last_item: Instant::now() }
    }

    /// The name of a limit that has passed.
    pub fn check(&mut self, tally: &Tally) -> Option<&'static str> {
        if tally.items != self.items {
            (self.items, self.last_item) = (tally.items, Instant::now());
        }
        let limits = [
            ("closespider_timeout", self.timeout, self.started),
            ("closespider_timeout_no_item", self.timeout_no_item, self.last_item),
        ];
        limits
            .into_iter()
            .find(|(_, limit, since)| limit.is_some_and(|limit| since.elapsed() >= limit))
            .map(|(name, ..)| name)
    }
}
