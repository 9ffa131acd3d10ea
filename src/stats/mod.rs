//! Counters under Scrapy's keys, and the record of everything that was skipped.

mod field_coverage;
mod keys;
mod skipped;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

pub use self::field_coverage::{FieldCoverage, Fill};
pub use self::keys::{Counter, Fact, Family, Key};
use self::skipped::Reasons;
pub use self::skipped::Skipped;
use crate::model::hide_secrets;

/// The counters of one crawl, shared by all its threads.
pub struct Stats {
    /// How often each field is filled.
    pub field_coverage: FieldCoverage,
    counters: [AtomicU64; Counter::KEYS.len()],
    /// Indexed by the status.
    statuses: Vec<AtomicU64>,
    named: Mutex<BTreeMap<String, u64>>,
    reasons: Reasons,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            field_coverage: FieldCoverage::default(),
            counters: std::array::from_fn(|_| AtomicU64::new(0)),
            statuses: (0..1000).map(|_| AtomicU64::new(0)).collect(),
            named: Mutex::default(),
            reasons: Reasons::default(),
        }
    }
}

impl Stats {
    /// Adds to a counter.
    pub fn add<'k>(&self, key: impl Into<Key<'k>>, amount: u64) {
        match key.into() {
            Key::Counter(counter) => _ = self.counters[counter as usize].fetch_add(amount, Relaxed),
            Key::Named(key) => _ = self.add_named(&key, amount),
        }
    }

    /// Adds to a counter and tells whether it was at 0, so that a caller can warn only once.
    pub(crate) fn add_and_is_first(&self, counter: Counter, amount: u64) -> bool {
        self.counters[counter as usize].fetch_add(amount, Relaxed) == 0
    }

    /// Reads a counter.
    pub fn get(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].load(Relaxed)
    }

    /// Counts a response in `downloader/response_status_count/STATUS`.
    pub fn count_status(&self, status: http::StatusCode) {
        self.statuses[usize::from(status.as_u16())].fetch_add(1, Relaxed);
    }

    /// Raises `request_depth_max` to `depth`.
    pub fn reach_depth(&self, depth: u32) {
        // Every link comes here, and a read is cheaper than a write when threads share it.
        if self.get(Counter::MaxDepth) < depth.into() {
            self.counters[Counter::MaxDepth as usize].fetch_max(depth.into(), Relaxed);
        }
    }

    /// Adds to a counter that a spider or a program names, and returns its new value.
    pub fn add_named(&self, key: &str, amount: u64) -> u64 {
        let (key, mut named) = (&*hide_secrets(key), self.named.lock());
        let Some(total) = named.get_mut(key) else { return *named.entry(key.to_owned()).or_insert(amount) };
        *total = total.saturating_add(amount);
        *total
    }

    /// Reads a counter that [`Stats::add_named`] moves.
    pub fn get_named(&self, key: &str) -> u64 {
        self.named.lock().get(key).copied().unwrap_or(0)
    }

    /// Counts something that was left out under `key`, and keeps it for the summary under `reason`.
    ///
    /// The reason starts with a plural noun and names any option that lifts it: "links deeper than depth_limit".
    /// Returns how many that reason has had, so that a caller can log only the first few.
    pub fn skip<'k>(&self, key: impl Into<Key<'k>>, reason: &str, example: impl Display) -> u64 {
        self.add(key, 1);
        self.reasons.add(&hide_secrets(reason), example)
    }

    /// Counts a link that was dropped as a duplicate although it carried fields, which are lost with it.
    pub(crate) fn skip_duplicate_with_fields(&self, example: impl Display) {
        let reason = "links with fields dropped as duplicates (dont_filter = true follows each)";
        self.skip(Counter::DuplicatesWithFields, reason, example);
    }

    /// Everything that [`Stats::skip`] was told, by reason.
    pub fn skipped(&self) -> BTreeMap<String, Skipped> {
        self.reasons.all()
    }

    /// Every counter that has moved. Keys with a tab in them hold the field coverage and the skip reasons, so that a
    /// job stores and sums those too.
    pub fn snapshot(&self) -> BTreeMap<String, u64> {
        fn moved(counts: &[AtomicU64]) -> impl Iterator<Item = (usize, u64)> {
            counts.iter().map(|count| count.load(Relaxed)).enumerate().filter(|&(_, count)| count > 0)
        }
        let counters = moved(&self.counters).map(|(at, count)| (Counter::KEYS[at].to_owned(), count));
        let statuses = moved(&self.statuses).map(|(status, count)| (Family::ResponseStatus.of(status).into(), count));
        let mut all = self.named.lock().clone();
        all.extend(self.field_coverage.counts());
        all.extend(self.reasons.counts());
        for (key, count) in counters.chain(statuses) {
            let total = all.entry(key).or_default();
            *total = total.saturating_add(count);
        }
        all
    }
}
