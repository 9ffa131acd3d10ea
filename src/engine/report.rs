//! What a crawl came to.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::control::{Control, Ending};
use super::verdict::{Conclusion, Unmet};
use super::worker::Crawl;
use crate::job::{Tally, add_stats};
use crate::model::{Completeness, ItemSchema, Response, SinkReport};
use crate::scheduler::Closed;
use crate::stats::{Counter, Fact, Family, FieldCoverage, Fill, Key, Skipped};

/// Everything that a summary needs. In a job, the counts are the whole job's.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// Why it ended.
    pub ending: Ending,
    /// The verdict.
    pub conclusion: Conclusion,
    /// What the sinks were told of the verdict.
    pub completeness: Completeness,
    /// The main counts.
    pub tally: Tally,
    /// The pages that this process fetched.
    pub own_pages: u64,
    /// How long it ran.
    pub elapsed: Duration,
    /// The stats, under Scrapy's keys.
    pub stats: BTreeMap<String, Value>,
    /// What was skipped, dropped or given up, by reason.
    pub skipped: BTreeMap<String, Skipped>,
    /// How often each field was filled.
    pub fills: Vec<Fill>,
    /// What each feed and table got.
    pub sink_reports: Vec<SinkReport>,
    /// The expectations that were not met.
    pub unmet: Vec<Unmet>,
    /// The failures of feeds, databases, the job and programs.
    pub errors: Vec<anyhow::Error>,
    /// Whether running the same command again resumes it.
    pub in_job: bool,
    /// One of the start pages.
    pub first_page: Option<Response>,
}

impl Report {
    /// The facts so far, not yet judged.
    pub(super) fn new(crawl: &Crawl, closed: Option<Closed>, schemas: &[ItemSchema], in_job: bool) -> Self {
        let Closed { mut tally, other_stats } =
            closed.unwrap_or_else(|| Closed { tally: crawl.scheduler.tally(), ..Closed::default() });
        if crawl.settings.closespider_itemcount > 0 {
            tally.items = tally.items.min(crawl.settings.closespider_itemcount);
        }
        let mut counts = crawl.stats.snapshot();
        add_stats(&mut counts, other_stats);
        let exact = [(Counter::Items, tally.items), (Counter::Pages, tally.pages)];
        counts.extend(
            exact.into_iter().filter(|&(_, count)| count > 0).map(|(counter, count)| (counter.key().into(), count)),
        );
        counts.entry(Counter::MaxDepth.key().into()).or_default();
        let mut report = Self {
            ending: crawl.control.ending().unwrap_or(Ending::Finished),
            conclusion: Conclusion::Success,
            completeness: Completeness::Incomplete,
            tally,
            own_pages: crawl.stats.get(Counter::Pages),
            elapsed: Duration::ZERO,
            fills: FieldCoverage::extract(&mut counts, schemas),
            skipped: Skipped::extract(&mut counts),
            stats: counts.into_iter().map(|(key, count)| (key, count.into())).collect(),
            sink_reports: Vec::new(),
            unmet: Vec::new(),
            errors: Vec::new(),
            in_job,
            first_page: crawl.first_page.get().cloned(),
        };
        report.stats.extend(share_stats(&report.fills));
        report
    }

    /// A stat that is a count, or 0.
    pub fn count<'k>(&self, key: impl Into<Key<'k>>) -> u64 {
        self.stats.get(key.into().as_str()).and_then(Value::as_u64).unwrap_or(0)
    }

    /// The sum of a family's counts.
    pub fn total(&self, family: Family) -> u64 {
        self.stats.iter().filter(|(key, _)| family.label(key).is_some()).filter_map(|(_, count)| count.as_u64()).sum()
    }

    /// How many items a feed or a table could not take.
    pub fn rejected(&self) -> u64 {
        self.sink_reports.iter().map(|sink_report| sink_report.rejected).sum()
    }

    /// Adds the stats that are known only at the end.
    pub(super) fn finish(&mut self, started: Timestamp, elapsed: Duration) {
        self.elapsed = elapsed;
        let per_minute =
            |count: u64| (elapsed.as_secs() > 0).then(|| (count as f64 * 60.0 / elapsed.as_secs_f64()).round());
        let last = [
            (Fact::StartTime, json!(format!("{started:.3}"))),
            (Fact::FinishTime, json!(format!("{:.3}", Timestamp::now()))),
            (Fact::Elapsed, json!(elapsed.as_secs_f64())),
            (Fact::FinishReason, json!(self.ending.reason())),
            (Fact::ExitCode, json!(self.conclusion.exit_code())),
            (Fact::PagesPerMinute, json!(per_minute(self.own_pages))),
            (Fact::ItemsPerMinute, json!(per_minute(self.tally.items).filter(|_| !self.in_job))),
        ];
        self.stats.extend(last.map(|(fact, value)| (fact.key().to_owned(), value)));
    }
}

fn share_stats(fills: &[Fill]) -> impl Iterator<Item = (String, Value)> + use<> {
    Fill::shares(fills).into_iter().map(|(field, share)| (Family::Filled.of(field).into(), share.into()))
}

impl Control {
    /// The stats so far. In a job, the items, the pages and the queue are the whole job's, and the rest this run's.
    pub fn stats(&self) -> BTreeMap<String, Value> {
        let (mut counts, progress) = (self.stats.snapshot(), self.progress());
        let fills = FieldCoverage::extract(&mut counts, &[]);
        Skipped::extract(&mut counts);
        let elapsed = Timestamp::now().duration_since(self.started).as_secs_f64();
        let live = [
            (Counter::Items.key(), json!(progress.items)),
            (Counter::Pages.key(), json!(progress.pages)),
            (Fact::Queued.key(), json!(progress.queued)),
            (Fact::StartTime.key(), json!(format!("{:.3}", self.started))),
            (Fact::Elapsed.key(), json!(elapsed)),
        ];
        let counts = counts.into_iter().map(|(key, count)| (key, count.into()));
        counts.chain(share_stats(&fills)).chain(live.map(|(key, value)| (key.to_owned(), value))).collect()
    }
}
