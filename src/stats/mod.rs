//! Counters under Scrapy's keys, and the record of everything that was skipped.

mod field_coverage;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

pub use self::field_coverage::{FieldCoverage, Fill};

/// How many examples of each reason the summary shows.
const EXAMPLES: usize = 3;
/// Reasons can quote what a site sent, so their number needs a bound.
const MAX_REASONS: usize = 200;

macro_rules! counters {
    ($($name:ident = $key:literal,)*) => {
        /// The counters that nearly every page moves, which cost one atomic addition.
        #[derive(Clone, Copy, Debug)]
        pub enum Counter {
            $(#[doc = concat!("`", $key, "`")] $name,)*
        }

        const KEYS: &[&str] = &[$($key,)*];
    };
}

counters! {
    Requests = "downloader/request_count",
    GetRequests = "downloader/request_method_count/GET",
    RequestBytes = "downloader/request_bytes",
    Responses = "downloader/response_count",
    ResponseBytes = "downloader/response_bytes",
    Decompressed = "httpcompression/response_count",
    DecompressedBytes = "httpcompression/response_bytes",
    Pages = "response_received_count",
    Items = "item_scraped_count",
    ItemsDropped = "item_dropped_count",
    Enqueued = "scheduler/enqueued",
    Dequeued = "scheduler/dequeued",
    Duplicates = "dupefilter/filtered",
}

impl Counter {
    /// Its key in the stats.
    pub fn key(self) -> &'static str {
        KEYS[self as usize]
    }
}

/// Things that were skipped, dropped or given up for one reason.
#[derive(Clone, Debug, Default)]
pub struct Skipped {
    /// How many.
    pub count: u64,
    /// The first few.
    pub examples: Vec<String>,
}

/// The counters of one crawl, shared by all its threads.
pub struct Stats {
    /// How often each field is filled.
    pub field_coverage: FieldCoverage,
    depth: AtomicU64,
    counters: [AtomicU64; KEYS.len()],
    statuses: Vec<AtomicU64>,
    named: Mutex<BTreeMap<String, u64>>,
    skipped: Mutex<BTreeMap<String, Skipped>>,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            field_coverage: FieldCoverage::default(),
            depth: AtomicU64::new(0),
            counters: Default::default(),
            statuses: (0..1000).map(|_| AtomicU64::new(0)).collect(),
            named: Mutex::default(),
            skipped: Mutex::default(),
        }
    }
}

impl Stats {
    /// Adds to a counter.
    pub fn add(&self, counter: Counter, amount: u64) {
        self.counters[counter as usize].fetch_add(amount, Relaxed);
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
        if self.depth.load(Relaxed) < depth.into() {
            self.depth.fetch_max(depth.into(), Relaxed);
        }
    }

    /// Adds to any other counter, and returns its new value.
    pub fn add_named(&self, key: &str, amount: u64) -> u64 {
        let mut named = self.named.lock();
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
    /// The reason reads well after a number and names any option that lifts it: "deeper than depth_limit".
    /// Returns how many that reason has had, so that a caller can log only the first few.
    pub fn skip(&self, key: &str, reason: &str, example: impl Display) -> u64 {
        self.add_named(key, 1);
        let mut all = self.skipped.lock();
        let skipped = match all.get_mut(reason) {
            Some(skipped) => skipped,
            None => {
                let reason = if all.len() < MAX_REASONS { reason } else { "for other reasons" };
                all.entry(reason.to_owned()).or_default()
            }
        };
        skipped.count += 1;
        if skipped.examples.len() < EXAMPLES {
            let example = example.to_string();
            if !skipped.examples.contains(&example) {
                skipped.examples.push(example);
            }
        }
        skipped.count
    }

    /// Everything that [`Stats::skip`] was told, by reason.
    pub fn skipped(&self) -> BTreeMap<String, Skipped> {
        self.skipped.lock().clone()
    }

    /// Every counter that has moved.
    pub fn snapshot(&self) -> BTreeMap<String, u64> {
        let counters = KEYS.iter().zip(&self.counters).map(|(key, count)| ((*key).to_owned(), count.load(Relaxed)));
        let statuses = (self.statuses.iter().map(|count| count.load(Relaxed)).enumerate())
            .filter(|&(_, count)| count > 0)
            .map(|(status, count)| (format!("downloader/response_status_count/{status}"), count));
        let mut all = self.named.lock().clone();
        let depth = ("request_depth_max".to_owned(), self.depth.load(Relaxed));
        all.extend(self.field_coverage.counts());
        for (key, count) in counters.chain(statuses).chain([depth]).filter(|&(_, count)| count > 0) {
            *all.entry(key).or_default() += count;
        }
        all
    }
}
