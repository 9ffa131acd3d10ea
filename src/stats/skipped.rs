//! What was skipped, dropped or given up, by reason, as the summary lists it.

use std::collections::BTreeMap;
use std::fmt::Display;

use parking_lot::Mutex;

use crate::model::hide_secrets;

const EXAMPLES: usize = 3;
/// The same link on every page would otherwise be formatted every time, in search of a second example.
const EXAMPLES_TRIED: u64 = 1000;
const LONGEST_EXAMPLE: usize = 400;
/// Reasons can quote what a site sent, so their number needs a bound.
const MAX_REASONS: usize = 200;
/// A job stores and sums the reasons with its stats, as `PREFIX reason TAB` for the count and
/// `PREFIX reason TAB example` for each example.
const PREFIX: &str = "skipped\t";

/// Things that were skipped, dropped or given up for one reason.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Skipped {
    /// How many there were.
    pub count: u64,
    /// A few of them, usually URLs.
    pub examples: Vec<String>,
}

impl Skipped {
    /// Takes the reasons out of a snapshot of stats.
    pub(crate) fn extract(stats: &mut BTreeMap<String, u64>) -> BTreeMap<String, Self> {
        let mut reasons = BTreeMap::<String, Self>::new();
        for (key, count) in stats.extract_if(.., |key, _| key.starts_with(PREFIX)) {
            let Some((reason, example)) = key[PREFIX.len()..].split_once('\t') else { continue };
            let skipped = reasons.entry(reason.to_owned()).or_default();
            if example.is_empty() {
                skipped.count = count;
            } else if skipped.examples.len() < EXAMPLES {
                skipped.examples.push(example.to_owned());
            }
        }
        reasons
    }
}

#[derive(Default)]
pub(super) struct Reasons(Mutex<BTreeMap<String, Skipped>>);

impl Reasons {
    /// Returns how many `reason` has had. `example` is formatted only while examples are wanted.
    pub fn add(&self, reason: &str, example: impl Display) -> u64 {
        let mut all = self.0.lock();
        let skipped = match all.get_mut(reason) {
            Some(skipped) => skipped,
            None => {
                let reason = if all.len() < MAX_REASONS { reason } else { "for other reasons" };
                all.entry(reason.to_owned()).or_default()
            }
        };
        skipped.count += 1;
        if skipped.examples.len() < EXAMPLES && skipped.count <= EXAMPLES_TRIED {
            let mut example = hide_secrets(&example.to_string()).into_owned();
            example.truncate(example.floor_char_boundary(LONGEST_EXAMPLE));
            if !example.is_empty() && !skipped.examples.contains(&example) {
                skipped.examples.push(example);
            }
        }
        skipped.count
    }

    pub fn all(&self) -> BTreeMap<String, Skipped> {
        self.0.lock().clone()
    }

    pub fn counts(&self) -> Vec<(String, u64)> {
        let mut counts = Vec::new();
        for (reason, skipped) in self.0.lock().iter() {
            let key = format!("{PREFIX}{}\t", reason.replace('\t', " "));
            counts.extend(skipped.examples.iter().map(|example| (format!("{key}{example}"), 1)));
            counts.push((key, skipped.count));
        }
        counts
    }
}
