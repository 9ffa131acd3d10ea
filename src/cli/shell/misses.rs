//! Why a query found nothing.

use std::collections::BTreeSet;

use console::style;

use super::as_text;
use super::outline::is_name_char;
use super::prompt::PageState;
use crate::cli::hints::for_application_shell;
use crate::cli::terminal::{counted, harmless, tell};
use crate::document::is_xpath;
use crate::extract::is_template;
use crate::model::nearest;

/// How many names a hint lists.
const LISTED: usize = 20;

impl PageState<'_> {
    /// Prints the likeliest cause. `blanks` is how many results there were, all without text.
    pub(super) fn explain_miss(&self, query: &str, scope: Option<&str>, blanks: usize) {
        let is_selector = !is_template(query) && !self.outline.is_data;
        let hints = match blanks {
            0 if is_selector => {
                let cause = self.outside_record(query, scope).or_else(|| self.unknown_name(query));
                [cause.or_else(|| self.last_match(query, scope)), for_application_shell(self.page)]
            }
            0 if !is_template(query) => {
                [self.outside_record(query, scope), self.list("the keys here are", "keys([0] || @)", scope)]
            }
            1.. if is_selector && !query.contains("::") && !is_xpath(query) => {
                let attributes = self.attributes(query, scope);
                [
                    attributes.map(|names| format!("there is no text, but ::attr(NAME) reads {names}")),
                    for_application_shell(self.page),
                ]
            }
            _ => return,
        };
        for line in hints.iter().flatten().flat_map(|hint| hint.lines()) {
            tell(format_args!("{} {}", style("hint:").cyan().for_stderr(), harmless(line)));
        }
    }

    fn count(&self, query: &str, scope: Option<&str>) -> Option<u64> {
        Some(self.results(query, scope).ok()?.len() as u64).filter(|count| *count > 0)
    }

    fn outside_record(&self, query: &str, scope: Option<&str>) -> Option<String> {
        let count = scope.and_then(|_| self.count(query, None))?;
        Some(format!("the page has {} outside this record; :each alone goes back to it", counted(count, "result")))
    }

    /// The first class, id or tag of a CSS selector that the page does not use.
    fn unknown_name(&self, query: &str) -> Option<String> {
        let names = &self.outline.names;
        let kinds = [("class", ".", &names.classes), ("id", "#", &names.ids), ("tag", "", &names.tags)];
        let (sign, name, kind, known) = outer_names(query).filter(|_| !is_xpath(query)).find_map(|(sign, name)| {
            let (kind, _, known) = kinds.iter().find(|(_, known_sign, _)| *known_sign == sign)?;
            (!known.contains(name)).then_some((sign, name, kind, known))
        })?;
        let other_kind =
            kinds.iter().find(|(.., known)| known.contains(name)).map(|(_, sign, _)| format!("{sign}{name}"));
        let meant = other_kind.or_else(|| Some(format!("{sign}{}", similar(name, known)?)));
        Some(format!(
            "the page has no {kind} `{name}`{}",
            meant.map(|m| format!("; did you mean {m}?")).unwrap_or_default()
        ))
    }

    /// The longest start of the query that still matches.
    fn last_match(&self, query: &str, scope: Option<&str>) -> Option<String> {
        let breaks: &[char] = if is_xpath(query) { &['/', '['] } else { &[' ', '>', '+', '~', '.', '#', '[', ':'] };
        let starts = query.rmatch_indices(breaks).map(|(at, _)| query[..at].trim_end());
        let mut starts = starts.filter(|start| start.contains(char::is_alphanumeric));
        let (start, count) = starts.find_map(|start| Some((start, self.count(start, scope)?)))?;
        let rest = query[start.len()..].trim();
        let attributes = rest.starts_with("::attr").then(|| self.attributes(start, scope)).flatten();
        let advice = attributes.map(|names| format!("; the first has {names}")).unwrap_or_default();
        Some(format!("`{start}` has {}, but `{rest}` leaves none{advice}", counted(count, "result")))
    }

    /// The attribute names of the first element that a CSS selector matches.
    fn attributes(&self, selector: &str, scope: Option<&str>) -> Option<String> {
        let html = as_text(self.results(&format!("{selector}::html"), scope).ok()?.first()?);
        let tag = html.split('>').next()?;
        let known = self.outline.names.attributes.iter().filter(|name| tag.contains(&format!(" {name}=")));
        join(known.cloned())
    }

    fn list(&self, lead: &str, query: &str, scope: Option<&str>) -> Option<String> {
        Some(format!("{lead} {}", join(self.results(query, scope).ok()?.iter().map(as_text))?))
    }
}

fn join(names: impl Iterator<Item = String>) -> Option<String> {
    Some(names.take(LISTED).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}

fn similar<'k>(name: &str, known: &'k BTreeSet<String>) -> Option<&'k str> {
    let known = known.iter().map(String::as_str);
    nearest(name, known.clone())
        .or_else(|| known.filter(|known| name.len() > 2 && known.contains(name)).min_by_key(|k| k.len()))
}

/// The names in a selector that stand outside brackets, each with the `.`, `#` or `:` before it, if any.
fn outer_names(selector: &str) -> impl Iterator<Item = (&str, &str)> {
    let (mut depth, mut sign) = (0, "");
    // An escaped name, such as `.md\:flex`, is not among those that the outline keeps.
    let selector = if selector.contains('\\') { "" } else { selector };
    selector.split_inclusive(|c| !is_name_char(c)).filter_map(move |piece| {
        let (name, after) = piece.split_at(piece.find(|c| !is_name_char(c)).unwrap_or(piece.len()));
        let found = (depth == 0 && !name.is_empty()).then_some((sign, name));
        depth += i32::from(matches!(after, "(" | "[")) - i32::from(matches!(after, ")" | "]"));
        sign = if matches!(after, "." | "#" | ":" | "|") { after } else { "" };
        found
    })
}
