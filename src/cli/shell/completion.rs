//! Tab completion of commands, and of the page's own tags, classes, ids, attributes and keys.

use std::rc::Rc;

use rustyline::completion::Completer;

use super::command::COMMANDS;
use super::outline::{Names, Outline, is_name_char};

const PSEUDO_ELEMENTS: [&str; 5] = ["attr(", "html", "inner-html", "markdown", "text"];
const PSEUDO_CLASSES: [&str; 8] =
    ["contains(", "first-child", "has(", "is(", "last-child", "not(", "nth-child(", "nth-of-type("];

pub struct Completion(pub Rc<Outline>);

impl Completer for Completion {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(complete(&self.0.names, &line[..at]))
    }
}

impl rustyline::Helper for Completion {}
impl rustyline::highlight::Highlighter for Completion {}
impl rustyline::validate::Validator for Completion {}
impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}

/// Where the last word of `typed` starts, and what it may become.
fn complete(names: &Names, typed: &str) -> (usize, Vec<String>) {
    let before = typed.trim_end_matches(is_name_char);
    let candidates: Vec<&str> = match before.chars().next_back() {
        _ if before == ":" => COMMANDS.iter().map(|(name, ..)| &name[1..]).collect(),
        _ if before.starts_with(":fetch") => Vec::new(),
        _ if !names.keys.is_empty() => names.keys.iter().map(String::as_str).collect(),
        _ if before.ends_with("::") => PSEUDO_ELEMENTS.into(),
        Some(':') => PSEUDO_CLASSES.into(),
        last => {
            let known = match last {
                Some('.') => &names.classes,
                Some('#') => &names.ids,
                Some('[' | '@') => &names.attributes,
                _ if before.ends_with("attr(") => &names.attributes,
                _ => &names.tags,
            };
            known.iter().map(String::as_str).collect()
        }
    };
    let word = &typed[before.len()..];
    (before.len(), candidates.into_iter().filter(|name| name.starts_with(word)).map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::{Outline, complete};
    use crate::extract::Probe;
    use crate::model::{Request, Response};

    #[test]
    fn completes_the_names_that_the_page_uses() {
        let html = "<article id=main class='pod price p\u{1b}[2J'><a href=/ hidden>x</a>";
        let page = Response::saved(Request::get("http://shop.test/".parse().unwrap()), html);
        let outline = Outline::of(&page, &Probe::new(&page));
        for (typed, start, expected) in [
            ("body a", 5, &["a", "article"][..]),
            (":each article.p", 14, &["pod", "price"]),
            ("#", 1, &["main"]),
            ("a::attr(h", 8, &["hidden", "href"]),
            ("//a/@hr", 5, &["href"]),
            ("a::t", 3, &["text"]),
            (":f", 1, &["fetch"]),
        ] {
            let (at, found) = complete(&outline.names, typed);
            assert!(at == start && found == expected, "{typed} gave {at} {found:?}");
        }
    }
}
