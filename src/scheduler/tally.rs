//! The counts that limits and the exit code rest on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::model::Loss;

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
    /// Those of them that were links of rules, which the site refused.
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

    pub(super) fn count(&mut self, outcome: &Outcome) {
        let items = outcome.pending_items.iter().filter(|pending| pending.item.is_some()).count() as u64;
        self.items += items;
        self.pages += u64::from(outcome.is_page);
        self.pages_without_item = if items > 0 { 0 } else { self.pages_without_item + u64::from(outcome.is_page) };
        self.handled += u64::from(outcome.is_handled);
        self.partial += u64::from(outcome.is_partial);
        self.errors += outcome.errors;
        if let Some(failed) = &outcome.failed {
            self.failed += 1;
            self.gaps += u64::from(failed.loss == Loss::Gap);
            self.refused += u64::from(failed.loss == Loss::Refused);
            self.absent += u64::from(failed.loss == Loss::Absent);
        }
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
