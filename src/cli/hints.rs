//! What to try next, after a crawl that did not bring what was wanted.

use std::sync::LazyLock;

use regex::Regex;

use super::terminal::counted;
use crate::document::{Document, Node, Syntax, decode};
use crate::engine::{Conclusion, Ending, Report, Unmet};
use crate::model::Response;
use crate::parse::Format;
use crate::stats::{Counter, Family};

/// A page with less text than this has nothing to read without its scripts.
const SHELL_TEXT: usize = 300;
/// A script smaller than this holds settings, not the page's data.
const DATA_SCRIPT: usize = 100;

pub fn for_report(report: &Report) -> Vec<String> {
    let mut hints = Vec::new();
    let is_all_dropped = report.fills.is_empty() && report.found_something();
    if report.fills.iter().all(|fill| fill.filled == 0) && !is_all_dropped {
        hints.extend(report.first_page.as_ref().and_then(for_application_shell));
    }
    let lacks_items = report.unmet.iter().any(|unmet| matches!(unmet, Unmet::NoItems | Unmet::MinItems { .. }));
    if hints.is_empty() && lacks_items && !report.found_something() {
        hints.push(for_no_items(report));
    }
    if report.conclusion == Conclusion::Gaps
        && [401, 403].iter().any(|status| report.count(Family::IgnoredStatus.of(status)) > 0)
    {
        hints.push("if the pages that were refused are meant to be private, add their status to expect.absent".into());
    }
    if report.unmet.iter().any(|unmet| matches!(unmet, Unmet::FewerItems { .. } | Unmet::LessFilled { .. })) {
        hints.push("if the site really has changed so, run once with --accept-drop to make this the good run".into());
    }
    if report.in_job && report.tally.failed > 0 {
        hints.push(format!("--retry-failed tries the job's {} again", counted(report.tally.failed, "failed request")));
    }
    if report.in_job && !report.tally.is_finished() {
        hints.push(match report.ending {
            Ending::Limit(ref limit) if limit.ends_with("count") => format!("the job goes on if you raise {limit}"),
            _ => "the same command resumes the job".to_owned(),
        });
    }
    hints
}

/// The likeliest reason why a spider with fields made no item.
fn for_no_items(report: &Report) -> String {
    let on_first_page = report.first_page.as_ref().map_or("URL".into(), |page| page.request.shown_url());
    if report.count(Counter::DroppedAsIncomplete) > 0 {
        "every record lacked a required field; `crawl parse` shows at which step it became null".into()
    } else if report.count(Counter::ItemPages) > 0 {
        "`each` matched nothing, so the site may have changed; `crawl parse SPIDER URL` tries it on one page".into()
    } else if report.tally.absent > 0 {
        "the pages that hold the items do not exist, so the site may have moved them".into()
    } else if !report.skipped.is_empty() {
        "no page reached a callback that has fields; the lines above say what was left out".into()
    } else {
        format!(
            "no link led to a callback that has fields; `crawl parse SPIDER {on_first_page}` shows what is followed"
        )
    }
}

/// Advice for a page whose content is built by its scripts.
pub fn for_application_shell(page: &Response) -> Option<String> {
    if page.request.details.render.is_some() {
        return super::network::frames_hint(page);
    }
    if Format::detect(page.content_type(), page.url(), &page.body) != Format::Html {
        return None;
    }
    let document = Document::html(decode(&page.body, page.content_type(), Syntax::Html).0).ok()?;
    let named = |name| document.root().descendants().filter(move |node| node.is_element() && node.name() == name);
    if named("script").next().is_none() || named("body").next()?.text().len() >= SHELL_TEXT {
        return None;
    }
    let mut hint = "the page has scripts and hardly any text, so it may need a browser: \
                    put `render = true` on its request, or try it with --render"
        .to_owned();
    let largest = named("script").filter_map(|script| Some((script.raw_text().len(), data_query(script)?))).max();
    if let Some((_, query)) = largest.filter(|&(size, _)| size >= DATA_SCRIPT) {
        hint += &format!("\nor, quicker, read the JSON that is in one of its scripts: {query}");
    }
    Some(hint)
}

/// The value that reads a script's data, if it holds any.
fn data_query(script: Node<'_>) -> Option<String> {
    static ASSIGNMENT: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r"(\w+)\s*=\s*(?:[\[{]|JSON\.parse)"));
    let is_plain = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    let by_id = script.attr("id").filter(|id| !id.is_empty() && is_plain(id)).map(|id| format!("script#{id}"));
    if script.attr("type").is_some_and(|kind| kind.contains("json")) {
        return Some(format!("{{ css = '{}', json = '@' }}", by_id.unwrap_or_else(|| "script[type*=json]".to_owned())));
    }
    let source = script.raw_text();
    let name = &ASSIGNMENT.as_ref().ok()?.captures(&source)?[1];
    let selector = by_id.unwrap_or_else(|| format!("script:contains(\"{name}\")"));
    Some(format!("{{ css = '{selector}', after = '{name}\\s*=', json = '@' }}"))
}
