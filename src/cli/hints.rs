//! What to try next, after a crawl that did not bring what was wanted.

use std::sync::LazyLock;

use regex::Regex;

use super::terminal::counted;
use crate::document::{Document, Node, Syntax, decode};
use crate::engine::{Ending, Report};
use crate::model::Response;
use crate::parse::Format;

/// A page with less text than this has nothing to read without its scripts.
const SHELL_TEXT: usize = 300;
/// A script smaller than this holds settings, not the page's data.
const DATA_SCRIPT: usize = 100;

pub fn for_report(report: &Report) -> Vec<String> {
    let mut hints = Vec::new();
    if report.fills.iter().all(|fill| fill.filled == 0) && report.count("item_dropped_reasons_count/duplicate") == 0 {
        hints.extend(report.first_page.as_ref().and_then(for_application_shell));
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

/// Advice for a page whose content is built by its scripts.
pub fn for_application_shell(page: &Response) -> Option<String> {
    if page.request.details.render.is_some()
        || Format::detect(page.content_type(), page.url(), &page.body) != Format::Html
    {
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
