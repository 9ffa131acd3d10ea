//! What a crawl came to.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::control::{Control, Ending};
use super::limits::ERRORS;
use super::worker::Crawl;
use crate::model::{ItemSchema, Response, SinkReport};
use crate::scheduler::{Closed, Tally, add_stats};
use crate::spider::Expect;
use crate::stats::{Counter, FieldCoverage, Fill, Skipped};

/// Whether a crawl can be trusted, which is what its exit code says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// It finished, or reached a limit.
    Success,
    /// Every start request failed or was refused.
    NothingCrawled,
    /// A feed, database, job or program failed.
    Failed,
    /// `[expect]` was not met.
    Unmet,
    /// It finished, but gave up more requests than `expect.max_failed`.
    Gaps,
    /// It was interrupted.
    Interrupted,
}

impl Conclusion {
    /// Whether the crawl's feeds may replace older ones.
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Success | Self::Gaps)
    }
}

/// Everything that a summary needs. In a job, the counts are the whole job's.
#[derive(Debug)]
pub struct Report {
    /// Why it ended.
    pub ending: Ending,
    /// What that comes to.
    pub conclusion: Conclusion,
    /// The main counts.
    pub tally: Tally,
    /// The pages that this process fetched.
    pub own_pages: u64,
    /// How long it ran.
    pub elapsed: Duration,
    /// The stats, under Scrapy's keys.
    pub stats: BTreeMap<String, Value>,
    /// What this process skipped, dropped or gave up, by reason.
    pub skipped: BTreeMap<String, Skipped>,
    /// How often each field was filled.
    pub fills: Vec<Fill>,
    /// What each feed and table got.
    pub sink_reports: Vec<SinkReport>,
    /// The expectations that were not met.
    pub unmet: Vec<String>,
    /// What failed.
    pub errors: Vec<anyhow::Error>,
    /// Whether running the same command again resumes it.
    pub in_job: bool,
    /// One of the start pages.
    pub first_page: Option<Response>,
}

impl Report {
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
        counts.entry("request_depth_max".into()).or_default();
        Self {
            ending: crawl.control.ending().unwrap_or(Ending::Finished),
            conclusion: Conclusion::Success,
            tally,
            own_pages: crawl.stats.get(Counter::Pages),
            elapsed: Duration::ZERO,
            fills: FieldCoverage::extract(&mut counts, schemas),
            stats: counts.into_iter().map(|(key, count)| (key, count.into())).collect(),
            skipped: crawl.stats.skipped(),
            sink_reports: Vec::new(),
            unmet: Vec::new(),
            errors: Vec::new(),
            in_job,
            first_page: crawl.first_page.get().cloned(),
        }
    }

    /// A stat that is a count, or 0.
    pub fn count(&self, key: &str) -> u64 {
        self.stats.get(key).and_then(Value::as_u64).unwrap_or(0)
    }

    pub(super) fn conclude(&mut self, control: &Control, expect: &Expect) {
        self.errors.extend(control.take_errors());
        let ran_its_course = !matches!(self.ending, Ending::Interrupted | Ending::Failed | Ending::PipeClosed);
        self.unmet = if ran_its_course && (self.tally.handled > 0 || self.tally.failed == 0) {
            self.unmet_of(expect)
        } else {
            Vec::new()
        };
        self.conclusion =
            if !self.errors.is_empty() || self.sink_reports.iter().any(|sink_report| sink_report.rejected > 0) {
                Conclusion::Failed
            } else if self.ending == Ending::Interrupted {
                Conclusion::Interrupted
            } else if self.tally.handled == 0 && (self.ending == Ending::Finished || self.tally.failed > 0) {
                Conclusion::NothingCrawled
            } else if !self.unmet.is_empty() {
                Conclusion::Unmet
            } else if ran_its_course && self.tally.all_gaps() > expect.max_failed {
                Conclusion::Gaps
            } else {
                Conclusion::Success
            };
    }

    fn unmet_of(&self, expect: &Expect) -> Vec<String> {
        let (items, errors) = (self.tally.items, self.count(ERRORS).max(self.tally.errors));
        let mut unmet = Vec::new();
        unmet.extend(
            expect
                .min_items
                .filter(|&least| items < least)
                .map(|least| format!("{items} items, and min_items is {least}")),
        );
        unmet.extend(
            expect
                .max_errors
                .filter(|&most| errors > most)
                .map(|most| format!("{errors} errors, and max_errors is {most}")),
        );
        for (field, least) in &expect.filled {
            let fills = self.fills.iter().filter(|fill| fill.field == **field);
            let (filled, of) = fills.fold((0, 0), |(filled, of), fill| (filled + fill.filled, of + fill.items));
            if (filled as f64 / of.max(1) as f64) < *least {
                unmet.push(format!(
                    "`{field}` is filled in {filled} of {of} items, and must be in {:.0}%",
                    least * 100.0
                ));
            }
        }
        unmet
    }

    pub(super) fn time(&mut self, started: Timestamp, elapsed: Duration) {
        self.elapsed = elapsed;
        let per_minute =
            |count: u64| (elapsed.as_secs() > 0).then(|| (count as f64 * 60.0 / elapsed.as_secs_f64()).round());
        let times = [
            ("start_time", json!(format!("{started:.3}"))),
            ("finish_time", json!(format!("{:.3}", Timestamp::now()))),
            ("elapsed_time_seconds", json!(elapsed.as_secs_f64())),
            ("finish_reason", json!(self.ending.reason())),
            ("responses_per_minute", json!(per_minute(self.own_pages))),
            ("items_per_minute", json!(per_minute(self.tally.items).filter(|_| !self.in_job))),
        ];
        self.stats.extend(times.map(|(key, value)| (key.to_owned(), value)));
    }
}
