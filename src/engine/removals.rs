//! Deciding, after the last page, whether the `changes` stages may call the items that they missed removed.

use anyhow::Result;

use super::control::Ending;
use super::report::Report;
use super::verdict::Conclusion;
use super::worker::Crawl;
use crate::scheduler::Closed;
use crate::stats::Counter;

/// Commits the removed items, if there are any. `judge` makes a report with its verdict from the counts so far.
pub async fn commit(crawl: &Crawl, judge: impl FnOnce(Closed) -> Report) -> Result<()> {
    if !crawl.pipeline.compares() {
        return Ok(());
    }
    let scheduler = &crawl.scheduler;
    let report = judge(Closed { other_stats: scheduler.other_stats().await?, tally: scheduler.tally() });
    match doubt(&report) {
        Some(reason) => crawl.pipeline.remove_nothing(reason),
        None => crawl.pipeline.remove_missing(|items| scheduler.add_items(items)).await?,
    }
    Ok(())
}

/// Why an item that the crawl did not find may still exist.
fn doubt(report: &Report) -> Option<&'static str> {
    let tally = &report.tally;
    let reasons = [
        (report.ending != Ending::Finished, "the crawl did not run to its end"),
        (
            tally.failed > tally.absent || tally.all_gaps() > 0 || report.count(Counter::ErrbackLosses) > 0,
            "requests were given up, other than over expect.absent",
        ),
        (report.conclusion != Conclusion::Success, "the crawl failed"),
        (2 * report.count(Counter::ChangesKeyless) > report.count(Counter::ChangesJudged), "most items have no key"),
    ];
    reasons.into_iter().find(|&(applies, _)| applies).map(|(_, reason)| reason)
}
