//! The closing summary: what was scraped, where it went, and what was skipped or failed and why.

use console::{Color, style};
use indicatif::HumanCount;
use serde_json::json;

use super::terminal::{counted, duration, harmless, one_line, singular};
use super::{hints, logger, notify};
use crate::engine::{Conclusion, Ending, Report};
use crate::model::{SinkReport, hide_secrets};
use crate::stats::{Counter, Family, Fill};

/// Beyond this many reasons, the rarer ones show no examples.
const REASONS_WITH_EXAMPLES: usize = 8;

pub fn show(spider: &str, report: &Report) {
    let is_well = report.conclusion == Conclusion::Success;
    if is_well && (report.ending == Ending::PipeClosed || !log::log_enabled!(log::Level::Info)) {
        return;
    }
    let mut summary = Summary::default();
    let (label, colour) = label(report);
    summary.line(label, colour, &headline(spider, report));
    summary.sink_reports(&report.sink_reports);
    changes(report).iter().for_each(|changes| summary.line("changes", Color::Green, changes));
    summary.fields(&report.fills);
    summary.skipped(report);
    problems(report).iter().for_each(|(label, colour, text)| summary.line(label, *colour, text));
    hints::for_report(report).iter().for_each(|hint| summary.line("hint", Color::Cyan, hint));
    let text = summary.lines.join("\n");
    let fields = || json!({ "exit_code": report.conclusion.exit_code(), "summary": console::strip_ansi_codes(&text), "stats": report.stats });
    if !(logger::is_json() && logger::log_json(!is_well, Some(spider), &in_one_line(spider, report), fields())) {
        logger::print_report(&text, !is_well);
    }
}

pub fn show_sink_reports(sink_reports: &[SinkReport]) {
    let mut summary = Summary::default();
    summary.sink_reports(sink_reports);
    let text = summary.lines.join("\n");
    if log::log_enabled!(log::Level::Info) && !text.is_empty() && !logger::log_json(false, None, &text, json!({})) {
        logger::print(&text);
    }
}

/// The headline with the changes and the main problem, for a chat message or a log line.
pub fn in_one_line(spider: &str, report: &Report) -> String {
    let headline = format!("{} {}", label(report).0, headline(spider, report));
    [Some(headline), changes(report), main_problem(report)].into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// Why the crawl did not succeed.
pub fn main_problem(report: &Report) -> Option<String> {
    let (_, _, text) = problems(report).into_iter().next()?;
    let mut text = text.lines().next()?.to_owned();
    if matches!(report.conclusion, Conclusion::Gaps | Conclusion::NothingCrawled) {
        let causes = report.skipped.iter().filter_map(|(reason, skipped)| {
            let (what, cause) = reason.split_once(": ")?;
            let is_loss = matches!(what, "requests failed" | "links refused");
            (is_loss || what == "requests skipped").then_some((is_loss, skipped.count, cause))
        });
        if let Some((_, _, cause)) = causes.max() {
            text = format!("{} ({cause})", text.split([',', ':']).next()?);
        }
    }
    Some(hide_secrets(&text).into_owned())
}

fn label(report: &Report) -> (&'static str, Color) {
    match (report.conclusion, &report.ending) {
        (Conclusion::Success, Ending::Finished) => ("Finished", Color::Green),
        (Conclusion::Success, _) => ("Stopped", Color::Green),
        (Conclusion::Gaps, _) => ("Finished", Color::Yellow),
        (Conclusion::Interrupted, _) => ("Stopped", Color::Yellow),
        (Conclusion::NothingCrawled | Conclusion::Failed | Conclusion::Unmet, _) => ("Failed", Color::Red),
    }
}

fn headline(spider: &str, report: &Report) -> String {
    let (tally, seconds) = (&report.tally, report.elapsed.as_secs_f64());
    let mut text = format!("{spider}: {} from {}", counted(tally.items, "item"), counted(tally.pages, "page"));
    if report.own_pages != tally.pages {
        text += &format!(", {} of them fetched by this run", HumanCount(report.own_pages));
    }
    text += &format!(" in {}", duration(report.elapsed));
    if seconds >= 1.0 && report.own_pages as f64 >= seconds {
        text += &format!(" ({}/s)", counted((report.own_pages as f64 / seconds) as u64, "page"));
    }
    match &report.ending {
        Ending::Limit(limit) => text += &format!(", at the limit {limit}"),
        Ending::Stopped(reason) => text += &format!(", {reason}"),
        Ending::Interrupted => text += ", interrupted",
        Ending::Finished | Ending::Alarm(_) | Ending::PipeClosed | Ending::Failed => {}
    }
    text
}

/// What a `changes` stage found, if anything.
fn changes(report: &Report) -> Option<String> {
    let counts = notify::CHANGES.map(|counter| HumanCount(report.count(counter)));
    let [new, changed, removed] = &counts;
    counts.iter().any(|count| count.0 > 0).then(|| format!("{new} new, {changed} changed, {removed} removed"))
}

/// The lines that explain an exit code other than 0, the gravest first.
fn problems(report: &Report) -> Vec<(&'static str, Color, String)> {
    let mut errors: Vec<_> = report.errors.iter().map(|error| format!("{error:#}")).collect();
    if report.rejected() > 0 {
        errors.push(format!("{} could not be stored", counted(report.rejected(), "item")));
    }
    if report.conclusion == Conclusion::NothingCrawled {
        errors.push(match report.tally.seeded {
            0 => "the spider made no start request".into(),
            _ => "nothing could be crawled: no start request got through".into(),
        });
    }
    let mut problems: Vec<_> = errors.into_iter().map(|error| ("error", Color::Red, error)).collect();
    problems.extend(report.unmet.iter().map(|unmet| ("expect", Color::Red, unmet.to_string())));
    if report.conclusion == Conclusion::Gaps {
        let mut text = format!("{} given up, which is more than expect.max_failed", counted(report.gaps(), "request"));
        if report.has_many_refusals() {
            let (refused, links) = (HumanCount(report.tally.refused), report.count(Counter::RuleLinks));
            text += &format!("\nthe site refused {refused} of the {} that rules found", counted(links, "link"));
        }
        problems.push(("gaps", Color::Yellow, text));
    }
    problems
}

#[derive(Default)]
struct Summary {
    lines: Vec<String>,
}

impl Summary {
    fn line(&mut self, label: &str, colour: Color, text: &str) {
        let label = style(format!("{label:>9}")).fg(colour).bold().for_stderr();
        self.lines.push(format!("{label}  {}", harmless(&hide_secrets(text)).replace('\n', "\n           ")));
    }

    /// `what` is worded for several.
    fn count(&mut self, count: u64, colour: Color, what: &str) {
        let what = if count == 1 { singular(what) } else { what.to_owned() };
        self.line(&HumanCount(count).to_string(), colour, &what);
    }

    fn sink_reports(&mut self, sink_reports: &[SinkReport]) {
        for sink_report in sink_reports {
            for (place, count) in &sink_report.written {
                self.line("wrote", Color::Green, &format!("{} to {place}", counted(*count, "item")));
            }
            sink_report.notes.iter().for_each(|note| self.line("note", Color::Yellow, note));
        }
    }

    fn fields(&mut self, fills: &[Fill]) {
        let kinds: Vec<_> = fills.chunk_by(|a, b| a.kind == b.kind).collect();
        for &fills in &kinds {
            let kind = if kinds.len() > 1 { format!("{}: ", fills[0].kind) } else { String::new() };
            // Rounded so that 0% and 100% mean exactly that.
            let percent = |fill: &Fill| (fill.filled * 100 / fill.items.max(1)).max((fill.filled > 0).into());
            let rates: Vec<_> = fills.iter().map(|fill| format!("{} {}%", fill.field, percent(fill))).collect();
            self.line("filled", Color::Green, &(kind.clone() + &rates.join(", ")));
            let empty: Vec<_> = fills.iter().filter(|fill| fill.filled == 0).map(|fill| fill.field.as_str()).collect();
            if !empty.is_empty() {
                let text = format!("{kind}null in every item: {} (`crawl parse` shows why)", empty.join(", "));
                self.line("empty", Color::Yellow, &text);
            }
        }
    }

    fn skipped(&mut self, report: &Report) {
        let mut reasons: Vec<_> = report.skipped.iter().collect();
        reasons.sort_by_key(|(_, skipped)| std::cmp::Reverse(skipped.count));
        for (rank, (reason, skipped)) in reasons.into_iter().enumerate() {
            self.count(skipped.count, Color::Yellow, &one_line(reason));
            let shown = if rank < REASONS_WITH_EXAMPLES { usize::MAX } else { 1 };
            for example in skipped.examples.iter().filter(|example| !example.is_empty()).take(shown) {
                let example = one_line(example);
                self.lines.push(format!(
                    "{:13}{}",
                    "",
                    style(console::truncate_str(&example, 300, "...")).dim().for_stderr()
                ));
            }
        }
        let tally = &report.tally;
        let listed = [Counter::DuplicateRedirects, Counter::DuplicatesWithFields, Counter::DuplicatesWithCallback];
        let listed: u64 = listed.into_iter().map(|counter| report.count(counter)).sum();
        let tried_again = report.total(Family::Failed).saturating_sub(tally.failed + tally.partial);
        let others = [
            (if report.in_job { tried_again } else { 0 }, "of the failures above, since queued again"),
            (report.count(Counter::Duplicates).saturating_sub(listed), "links to pages that were already seen"),
            (report.count(Counter::Retries), "retries"),
            (tally.waiting + tally.leased, "requests left in the queue"),
        ];
        for (count, what) in others.into_iter().filter(|&(count, _)| count > 0) {
            self.count(count, Color::Blue, what);
        }
    }
}
