//! The verdict on a crawl. The exit code, the summary, the stats and every sink take it from here.

use std::fmt;

use super::control::Ending;
use super::last_run::LastRun;
use super::limits::PAGE_COUNT;
use super::report::Report;
use crate::model::{Completeness, Failed, FailureKind, Loss, Name};
use crate::settings::Settings;
use crate::spider::Expect;
use crate::stats::{Counter, Fill};

/// A crawl that follows every link meets some private pages. They are gaps only beyond both of these.
const REFUSALS_ALLOWED: u64 = 3;
const LINKS_PER_REFUSAL_ALLOWED: u64 = 20;

/// Whether a crawl can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conclusion {
    /// It finished, or reached a limit.
    Success,
    /// Every start request failed or was refused.
    NothingCrawled,
    /// A feed, database, job or program failed.
    Failed,
    /// It found no item, `[expect]` was not met, or a middleware failed it.
    Unmet,
    /// It finished, but lost more pages than `expect.max_failed`.
    Gaps,
    /// It was interrupted.
    Interrupted,
}

impl Conclusion {
    /// The exit code of the `crawl` command.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::NothingCrawled | Self::Failed => 1,
            Self::Unmet => 3,
            Self::Gaps => 4,
            Self::Interrupted => 130,
        }
    }

    /// Whether the crawl ran to its end and met `[expect]`, with or without gaps.
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Success | Self::Gaps)
    }
}

/// A way in which a crawl fell short of what its spider expects.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Unmet {
    /// The spider declares fields, and made no item.
    NoItems,
    /// There are fewer `items` than `expect.min_items`.
    MinItems { items: u64, least: u64 },
    /// There are more `errors` than `expect.max_errors`.
    MaxErrors { errors: u64, most: u64 },
    /// `field` is `filled` in a smaller share `of` the items than `expect.filled` asks for.
    Filled { field: Name, filled: u64, of: u64, least: f64 },
    /// The number of items fell, from `then` in the last good run to `now`, by more than `expect.max_drop`.
    FewerItems { then: u64, now: u64 },
    /// So did the share of items in which `field` is filled.
    LessFilled { field: Name, then: f64, now: f64 },
    /// A middleware failed the crawl, for this reason.
    Alarm(String),
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count: &u64| if *count == 1 { "" } else { "s" };
        match self {
            Self::NoItems => write!(f, "the spider made no item (expect.min_items = 0 allows that)"),
            Self::MinItems { items, least } => write!(f, "{items} item{}, and min_items is {least}", plural(items)),
            Self::MaxErrors { errors, most } => write!(f, "{errors} error{}, and max_errors is {most}", plural(errors)),
            Self::Filled { field, filled, of, least } => {
                let least = least * 100.0;
                write!(f, "`{field}` is filled in {filled} of {of} item{}, and must be in {least:.0}%", plural(of))
            }
            Self::FewerItems { then, now } => {
                write!(f, "{now} item{}, down from {then} in the last good run (max_drop)", plural(now))
            }
            Self::LessFilled { field, then, now } => {
                let [then, now] = [then, now].map(|share| (share * 1000.0).round() / 10.0);
                write!(
                    f,
                    "`{field}` is filled in {now}% of the items, down from {then}% in the last good run (max_drop)"
                )
            }
            Self::Alarm(reason) => write!(f, "a middleware failed the crawl: {reason}"),
        }
    }
}

/// What giving up a request costs the crawl.
pub(super) fn loss(failed: &Failed, absent: &[u16], settings: &Settings) -> Loss {
    let Failed { request, failure, response } = failed;
    let status = response.as_ref().map(|response| response.status).filter(|_| failure.kind == FailureKind::Http);
    // A 407 is the proxy's answer, and says nothing about the page.
    let is_private = status.is_some_and(|status| {
        status.is_client_error() && status != 407 && !settings.retry_http_codes.contains(&status.as_u16())
    });
    // A redirect loop is how some sites turn away a visitor who lacks a cookie.
    let is_turned_away = failure.is_gap && matches!(failure.kind, FailureKind::Blocked | FailureKind::Redirect);
    if status.is_some_and(|status| absent.contains(&status.as_u16())) {
        Loss::Absent
    } else if request.details.from_rule && (is_private || is_turned_away) {
        Loss::Refused
    } else if failure.is_gap {
        Loss::Gap
    } else {
        Loss::Skipped
    }
}

/// Whether an optional sitemap may exist although it could not be had, so that the pages only it lists are lost.
/// A 500 is how many sites answer for a file that they lack.
pub(super) fn is_out_of_reach(failed: &Failed, settings: &Settings) -> bool {
    let status = failed.response.as_ref().map(|response| response.status.as_u16());
    matches!(failed.failure.kind, FailureKind::Timeout | FailureKind::Body | FailureKind::TooLarge)
        || status.is_some_and(|status| status != 500 && settings.retry_http_codes.contains(&status))
}

/// Whether the site failed, as opposed to answering that it has no such file.
pub(super) fn is_failure_of_site(failed: &Failed) -> bool {
    matches!(failed.failure.kind, FailureKind::Connect | FailureKind::Dns | FailureKind::Tls)
        || failed.response.as_ref().is_some_and(|response| response.status.is_server_error())
}

/// What a crawl is judged against.
pub(super) struct Criteria {
    pub expect: Expect,
    /// Whether the spider has fields, other than an errback's.
    pub declares_fields: bool,
    /// What `expect.max_drop` compares with.
    pub last_run: Option<LastRun>,
}

impl Criteria {
    /// Sets the report's `conclusion`, `completeness` and `unmet` from the rest of it.
    pub fn judge(&self, report: &mut Report, alarm: Option<String>) {
        let ran_its_course = matches!(report.ending, Ending::Finished | Ending::Limit(_) | Ending::Stopped(_));
        let tally = &report.tally;
        let crawled_nothing = tally.handled == 0 && (report.ending == Ending::Finished || tally.failed > 0);
        let has_gaps = ran_its_course && report.gaps() > self.expect.max_failed;
        let is_empty = self.declares_fields && self.expect.min_items.is_none() && !report.found_something();
        let is_sample = matches!(&report.ending, Ending::Limit(limit) if limit == PAGE_COUNT);

        let mut unmet = Vec::from_iter(alarm.map(Unmet::Alarm));
        let has_alarm = !unmet.is_empty();
        if ran_its_course && !crawled_nothing {
            unmet.extend((is_empty && !is_sample && !has_gaps).then_some(Unmet::NoItems));
            unmet.extend(self.unmet_expectations(report));
            unmet.extend(self.drops(report));
        }
        let conclusion = if !report.errors.is_empty() || report.rejected() > 0 {
            Conclusion::Failed
        } else if report.ending == Ending::Interrupted {
            Conclusion::Interrupted
        } else if crawled_nothing && !has_alarm {
            Conclusion::NothingCrawled
        } else if !unmet.is_empty() {
            Conclusion::Unmet
        } else if has_gaps {
            Conclusion::Gaps
        } else {
            Conclusion::Success
        };
        report.completeness = match conclusion {
            Conclusion::Success if is_empty => Completeness::Empty,
            Conclusion::Success => Completeness::Whole,
            Conclusion::Gaps => Completeness::Gaps,
            Conclusion::NothingCrawled | Conclusion::Failed | Conclusion::Unmet | Conclusion::Interrupted => {
                Completeness::Incomplete
            }
        };
        (report.conclusion, report.unmet) = (conclusion, unmet);
    }

    fn unmet_expectations(&self, report: &Report) -> Vec<Unmet> {
        let (expect, items) = (&self.expect, report.judged_items());
        let errors = report.count(Counter::SpiderErrors).max(report.tally.errors);
        let mut unmet = Vec::new();
        unmet.extend(expect.min_items.filter(|&least| items < least).map(|least| Unmet::MinItems { items, least }));
        unmet.extend(expect.max_errors.filter(|&most| errors > most).map(|most| Unmet::MaxErrors { errors, most }));
        for (field, least) in expect.filled.iter().cloned() {
            let (filled, of) = Fill::total(&report.fills, &field);
            if (filled as f64 / of.max(1) as f64) < least {
                unmet.push(Unmet::Filled { field, filled, of, least });
            }
        }
        unmet
    }

    fn drops(&self, report: &Report) -> Vec<Unmet> {
        let compared = self.expect.max_drop.zip(self.last_run.as_ref()).filter(|_| report.is_comparable());
        let Some((max_drop, last_run)) = compared else { return Vec::new() };
        // The margin keeps a fall of exactly `max_drop` from passing for more by rounding.
        let fell = |then: f64, now: f64| then - now > then * (max_drop + 1e-9);
        let (then, now) = (last_run.items, report.judged_items());
        let fewer = fell(then as f64, now as f64).then_some(Unmet::FewerItems { then, now });
        let emptier = Fill::shares(&report.fills).into_iter().filter_map(|(field, now)| {
            let then = *last_run.filled.get(&field)?;
            fell(then, now).then(|| Unmet::LessFilled { field: field.into(), then, now })
        });
        fewer.into_iter().chain(emptier).collect()
    }
}

impl Report {
    /// Whether its counts can be set against another run's, which those of a run that a limit ended cannot.
    pub(super) fn is_comparable(&self) -> bool {
        matches!(self.ending, Ending::Finished | Ending::Stopped(_))
    }

    /// How many pages and files that exist may have been missed.
    pub fn gaps(&self) -> u64 {
        self.tally.all_gaps() + if self.has_many_refusals() { self.tally.refused } else { 0 }
    }

    /// Whether so many of the links that rules found were refused that the site must be turning the crawl away.
    pub fn has_many_refusals(&self) -> bool {
        let refused = self.tally.refused;
        refused > REFUSALS_ALLOWED && refused * LINKS_PER_REFUSAL_ALLOWED > self.count(Counter::RuleLinks)
    }

    /// The number of items that `[expect]` judges, which are those before any `changes` stage.
    pub(super) fn judged_items(&self) -> u64 {
        Some(self.count(Counter::ChangesJudged)).filter(|&judged| judged > 0).unwrap_or(self.tally.items)
    }

    /// Whether the spider's selectors still work: it made an item, or turned something down on purpose.
    pub fn found_something(&self) -> bool {
        let signs = [Counter::ItemsFound, Counter::RecordsRejected, Counter::SitemapFiltered];
        // Once a page with fields has been read, rejected links no longer explain why it gave nothing.
        let rejected_every_link = self.count(Counter::LinksRejected) > 0 && self.count(Counter::ItemPages) == 0;
        self.tally.items > 0 || signs.into_iter().any(|sign| self.count(sign) > 0) || rejected_every_link
    }
}
