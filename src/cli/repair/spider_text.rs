//! The selectors and tests in a spider file's text, and edits to it that leave all else as it was written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::cli::saved_test::to_toml;
use crate::document::is_xpath;
use crate::extract::is_template;
use crate::genspider::repair::Selector;
use crate::model::Output;

type Node<'t> = Spanned<DeValue<'t>>;

/// A selector, and where it is written.
pub struct Written {
    pub selector: Selector,
    /// The string that is or holds it, and that string's value.
    string: (Range<usize>, String),
    /// The call that it is the argument of, if the string is a template.
    call: Option<String>,
    /// Its key, if that is `xpath`.
    xpath_key: Option<Range<usize>>,
}

/// Selectors that are read in the same records, or in the page if there is no `each`.
#[derive(Default)]
pub struct Group {
    pub each: Option<Written>,
    pub selectors: Vec<Written>,
}

pub struct SpiderText<'t> {
    text: &'t str,
    root: DeValue<'t>,
    /// What replaces each range, by its start.
    edits: BTreeMap<usize, (usize, String)>,
    /// The new values of the strings that have been edited, as one template may have several selectors.
    strings: BTreeMap<usize, String>,
}

impl<'t> SpiderText<'t> {
    pub fn parse(text: &'t str) -> Result<SpiderText<'t>> {
        let root = DeValue::Table(DeTable::parse(text)?.into_inner());
        Ok(SpiderText { text, root, edits: BTreeMap::new(), strings: BTreeMap::new() })
    }

    /// The selectors of a callback, and of those that its `also` names.
    pub fn groups(&self, callback: &str) -> Vec<Group> {
        let Some(first) = self.root.get(callback) else { return Vec::new() };
        let others =
            elements(first.get_ref().get("also")).iter().filter_map(|name| self.root.get(name.get_ref().as_str()?));
        let mut groups = Vec::new();
        for callback in std::iter::once(first).chain(others).map(Spanned::get_ref) {
            let in_page = entries(callback.get("page")).flat_map(|(name, value)| selectors(name, value));
            groups.push(Group { each: None, selectors: in_page.collect() });
            add_groups(callback, "each", &mut groups);
            for follow in elements(callback.get("follow")) {
                let is_link = |mut written: Written| {
                    (written.selector.is_link, written.selector.is_list) = (true, written.call.is_none());
                    written
                };
                let links = selectors("follow", follow).into_iter().map(is_link);
                if let Some(at) = add_groups(follow.get_ref(), "follow.each", &mut groups) {
                    groups[at].selectors.extend(links);
                }
            }
        }
        groups
    }

    pub fn replace(&mut self, written: &Written, css: &str) {
        let (range, old) = &written.string;
        let value = self.strings.entry(range.start).or_insert_with(|| old.clone());
        *value = match &written.call {
            Some(call) => value.replace(call, &format!("css('{css}')")),
            None => css.to_owned(),
        };
        self.edits.insert(range.start, (range.end, toml::Value::from(value.as_str()).to_string()));
        self.edits.extend(written.xpath_key.iter().map(|key| (key.start, (key.end, "css".to_owned()))));
    }

    /// The `file` of the test with this number, if the test is written here.
    pub fn test_file(&self, number: usize) -> Option<&str> {
        elements(self.root.get("tests")).get(number)?.get_ref().get("file")?.get_ref().as_str()
    }

    /// Makes a test expect `output`, except of the `broken` fields, whose expectations are to go on failing.
    pub fn expect(&mut self, number: usize, output: &Output, broken: &[&str]) {
        let Some(test) = elements(self.root.get("tests")).get(number).map(Spanned::get_ref) else { return };
        let mut changes = Vec::new();
        for (key, count) in [("items", output.items.len()), ("requests", output.requests.len())] {
            let is_in_doubt = key == "requests" && broken.iter().any(|name| name.starts_with("follow"));
            changes.extend(test.get(key).filter(|_| !is_in_doubt).map(|old| (old.span(), count.to_string())));
        }
        for (name, old) in entries(test.get("first")).filter(|(name, _)| !broken.contains(name)) {
            let line = line_around(self.text, old.span());
            let is_alone = self.text[line.start..old.span().start].matches('=').count() == 1
                && !self.text[old.span().end..line.end].contains(['}', ',']);
            match output.items.first().and_then(|item| to_toml(item.fields.get(name)?)) {
                Some(new) => changes.push((old.span(), new.to_string())),
                // TOML has no null.
                None if is_alone => changes.push((line, String::new())),
                None => {}
            }
        }
        self.edits.extend(changes.into_iter().map(|(range, new)| (range.start, (range.end, new))));
    }

    pub fn edited(&self) -> String {
        self.edited_part(0..self.text.len())
    }

    fn edited_part(&self, part: Range<usize>) -> String {
        let (mut edited, mut done) = (String::new(), part.start);
        for (start, (end, new)) in self.edits.range(part.clone()) {
            edited.extend([&self.text[done..*start], new]);
            done = *end;
        }
        edited + &self.text[done..part.end]
    }

    /// The edits so far as the hunks of a unified diff, with no context.
    pub fn diff(&self) -> Vec<String> {
        let mut hunks: Vec<Range<usize>> = Vec::new();
        for (start, (end, _)) in &self.edits {
            let lines = line_around(self.text, *start..*end);
            match hunks.last_mut() {
                Some(last) if last.end >= lines.start => last.end = lines.end,
                _ => hunks.push(lines),
            }
        }
        let mut diff = Vec::new();
        for hunk in hunks {
            let (old, new) = (&self.text[hunk.clone()], self.edited_part(hunk.clone()));
            let line = |before: &str| before.matches('\n').count() + 1;
            let (old_line, new_line) = (line(&self.text[..hunk.start]), line(&self.edited_part(0..hunk.start)));
            diff.push(format!("@@ -{old_line},{} +{new_line},{} @@", old.lines().count(), new.lines().count()));
            diff.extend(old.lines().map(|line| format!("-{line}")).chain(new.lines().map(|line| format!("+{line}"))));
        }
        diff
    }
}

/// The whole lines that a range is in, with the last one's ending.
fn line_around(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    start..text[range.end..].find('\n').map_or(text.len(), |at| range.end + at + 1)
}

/// A list, or the one value that stands for one.
fn elements<'n, 't>(node: Option<&'n Node<'t>>) -> &'n [Node<'t>] {
    node.map_or(&[], |node| node.get_ref().as_array().map_or(std::slice::from_ref(node), |array| &array[..]))
}

fn entries<'n, 't>(node: Option<&'n Node<'t>>) -> impl Iterator<Item = (&'n str, &'n Node<'t>)> {
    node.and_then(|node| node.get_ref().as_table()).into_iter().flatten().map(|(key, value)| (&**key.get_ref(), value))
}

/// Adds the group of a table that may have `each`, `let` and `fields`, and says where. `None` if its records are data.
fn add_groups(table: &DeValue<'_>, each_name: &str, groups: &mut Vec<Group>) -> Option<usize> {
    let each = match table.get("each") {
        Some(each) => Some(selectors(each_name, each).into_iter().next().filter(|written| written.call.is_none())?),
        None => None,
    };
    let mut group = Group { each, selectors: Vec::new() };
    for (name, value) in entries(table.get("let")).chain(entries(table.get("fields"))) {
        let inner = value.get_ref();
        if inner.get("fields").is_none() {
            group.selectors.extend(selectors(name, value));
        } else if group.each.is_none() && inner.get("css").or(inner.get("xpath")).is_none() {
            add_groups(inner, name, groups);
        }
    }
    groups.push(group);
    Some(groups.len() - 1)
}

/// The selectors in a value: the string itself, the `css` or `xpath` of a table, or the calls in a template.
fn selectors(name: &str, value: &Node<'_>) -> Vec<Written> {
    let written = |string: &Node<'_>, text: &str, is_xpath: bool| Written {
        selector: Selector { name: name.to_owned(), text: text.to_owned(), is_xpath, ..Selector::default() },
        string: (string.span(), string.get_ref().as_str().unwrap_or_default().to_owned()),
        call: None,
        xpath_key: None,
    };
    match value.get_ref() {
        DeValue::String(text) if is_template(text) => {
            let calls = calls(text).map(|(call, is_xpath, text)| Written {
                call: Some(call.to_owned()),
                ..written(value, text, is_xpath)
            });
            calls.collect()
        }
        DeValue::String(text) => vec![written(value, text, is_xpath(text))],
        DeValue::Array(fallbacks) => fallbacks.iter().flat_map(|fallback| selectors(name, fallback)).collect(),
        steps @ DeValue::Table(table) if steps.get("json").or(steps.get("after")).is_none() => {
            let text_of = |key: &str| steps.get(key)?.get_ref().as_str();
            let selecting = table.iter().find(|(key, _)| matches!(&**key.get_ref(), "css" | "xpath"));
            let Some((key, string, text)) =
                selecting.and_then(|(key, string)| Some((key, string, string.get_ref().as_str()?)))
            else {
                let template = steps
                    .get("value")
                    .or(steps.get("url"))
                    .filter(|value| value.get_ref().as_str().is_some_and(is_template));
                return template.map(|template| selectors(name, template)).unwrap_or_default();
            };
            let mut written = written(string, text, key.get_ref() == "xpath");
            written.xpath_key = written.selector.is_xpath.then(|| key.span());
            written.selector = Selector {
                pattern: text_of("re").map(str::to_owned),
                is_number: matches!(text_of("type"), Some("int" | "number" | "decimal")),
                is_link: text_of("type") == Some("url"),
                is_list: steps.get("join").is_some()
                    || steps.get("all").is_some_and(|all| all.get_ref().as_bool() == Some(true)),
                ..written.selector
            };
            vec![written]
        }
        _ => Vec::new(),
    }
}

/// Each `css('...')` or `xpath('...')` in a template that reads the record, and not the value before a `.` or `|`.
fn calls(template: &str) -> impl Iterator<Item = (&str, bool, &str)> {
    static CALL: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r#"\b(css|xpath)\(\s*(?:'([^'\\]+)'|"([^"\\]+)")\s*\)"#));
    CALL.iter().flat_map(|call| call.captures_iter(template)).filter_map(|found| {
        let call = found.get(0).filter(|call| !template[..call.start()].trim_end().ends_with(['.', '|']))?;
        Some((call.as_str(), &found[1] == "xpath", found.get(2).or(found.get(3))?.as_str()))
    })
}
