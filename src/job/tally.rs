//! The counts that limits and the exit code rest on.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

/// Counts that move with each commit, and so stay exact through kills and across workers.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// Items that passed every stage. A page is committed whole, so this can exceed `closespider_itemcount`.
    pub items: u64,
    /// Final responses.
    pub pages: u64,
    /// Pages since the last one that had an item.
    pub pages_without_item: u64,
    /// Requests that reached a callback or an errback.
    pub handled: u64,
    /// Requests that were given up with no errback.
    pub failed: u64,
    /// Those of them that are gaps.
    pub gaps: u64,
    /// Those of them that `[[rules]]` found and the site refused.
    pub refused: u64,
    /// Those of them whose status is in `expect.absent`.
    pub absent: u64,
    /// Responses that could be read only in part, which are gaps too.
    pub partial: u64,
    /// Failed conversions and expressions.
    pub errors: u64,
    /// Requests in the queue.
    pub waiting: u64,
    /// Requests that workers hold.
    pub leased: u64,
    /// Start requests made so far.
    pub seeded: u64,
    /// Whether that is all of them.
    pub is_seeded: bool,
}

impl Tally {
    /// Whether nothing is left to do.
    pub fn is_finished(&self) -> bool {
        self.is_seeded && self.waiting == 0 && self.leased == 0
    }

    /// Every gap.
    pub fn all_gaps(&self) -> u64 {
        self.gaps + self.partial
    }

    /// The counts that a commit adds to as they are, by name.
    pub(crate) fn sums(&mut self) -> [(&'static str, &mut u64); 9] {
        [
            ("pages", &mut self.pages),
            ("pages_without_item", &mut self.pages_without_item),
            ("handled", &mut self.handled),
            ("failed", &mut self.failed),
            ("gaps", &mut self.gaps),
            ("refused", &mut self.refused),
            ("absent", &mut self.absent),
            ("partial", &mut self.partial),
            ("errors", &mut self.errors),
        ]
    }

    /// Reads the counts by their names, as a Redis job keeps them.
    pub(crate) fn from_counts(counts: &HashMap<String, u64>) -> serde_json::Result<Self> {
        let mut counts = serde_json::json!(counts);
        counts["is_seeded"] = (counts["is_seeded"] == 1).into();
        serde_json::from_value(counts)
    }
}

/// Adds the stats of another run or worker to `total`. Keys that end in `_max` take the larger value.
pub fn add_stats(total: &mut BTreeMap<String, u64>, more: BTreeMap<String, u64>) {
    for (key, value) in more {
        let is_maximum = key.ends_with("_max");
        let known = total.entry(key).or_default();
        *known = if is_maximum { value.max(*known) } else { known.saturating_add(value) };
    }
}
