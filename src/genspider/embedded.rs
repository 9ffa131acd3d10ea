//! The data that a page carries for programs: JSON-LD, a framework's state, and JSON in scripts.

use std::cell::OnceCell;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;
use serde_json::Value;

use super::data::{Columns, JsonList, is_same_value, jmespath, scalar_text};
use super::page::Page;
use super::text::{is_plain, regex, squeezed};
use super::{Example, Field, Plan, Source, types};
use crate::extract::Probe;
use crate::parse::{self, json};

/// How deep a value is looked for.
const MAX_DEPTH: usize = 14;
/// Text that shows that `app_state()` has something to read.
const FRAMEWORKS: [&str; 3] = ["__NEXT_DATA__", "self.__next_f", "__NUXT"];
/// Types of JSON-LD that describe the site, and not what the page is about.
const ABOUT_THE_SITE: [&str; 5] = ["BreadcrumbList", "WebSite", "Organization", "SiteNavigationElement", "FAQPage"];

/// A piece of data, and the keys with which a spider reads it.
struct Block {
    keys: Vec<(&'static str, String)>,
    data: Value,
}

impl Block {
    fn source(&self, path: String) -> Source {
        Source::Keys(
            self.keys.iter().cloned().chain([("json", path)]).map(|(key, value)| (key.to_owned(), value)).collect(),
        )
    }

    fn plan(&self, list: JsonList<'_>, examples: &[Example]) -> Option<Plan> {
        let fields = Columns::of_json(&list.records).fields(examples).ok()?;
        Some(Plan { each: Some(self.source(list.path)), fields, ..Plan::default() })
    }
}

pub struct Embedded<'p> {
    page: &'p Page,
    json_ld: Vec<Block>,
    /// Read only when they are needed, since they may be most of the page.
    scripts: OnceCell<Vec<Block>>,
}

impl<'p> Embedded<'p> {
    pub fn of(page: &'p Page) -> Embedded<'p> {
        Embedded { page, json_ld: json_ld(page), scripts: OnceCell::new() }
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.json_ld.iter().chain(self.scripts.get_or_init(|| scripts(self.page)))
    }

    /// A field that reads an example. If it `is_shown` in the page too, only JSON-LD is a better source than that.
    pub fn field(&self, example: &Example, is_shown: bool) -> Option<Field> {
        let blocks: Vec<_> = if is_shown { self.json_ld.iter().collect() } else { self.blocks().collect() };
        let (block, path, value) = blocks.into_iter().find_map(|block| {
            let (path, value) = path_to(&block.data, &example.text)?;
            // A small number is in many places, and a position in a list is another page's other value.
            let is_sure = !path.contains('[')
                && (example.text.len() > 3 || path.to_lowercase().contains(&example.field.to_lowercase()));
            (is_sure || !is_shown).then_some((block, path, value))
        })?;
        let typed = match value {
            Value::String(text) => types::infer(&example.field, std::slice::from_ref(text), false, None),
            _ => None,
        };
        // A price that is round here may not be on the next page.
        let typed =
            typed.map(
                |typed| if typed.name == "int" && types::is_money(&example.text) { types::NUMBER_TYPE } else { typed },
            );
        Some(Field { typed, ..Field::new(&example.field, block.source(path)) })
    }

    /// The list that has all the examples.
    pub fn list_holding(&self, examples: &[Example]) -> Option<Plan> {
        let lists = self.blocks().filter_map(|block| Some((block, JsonList::holding(&block.data, examples)?)));
        let (block, list) =
            lists.filter(|(_, list)| list.records.len() > 1).max_by_key(|(_, list)| list.records.len())?;
        block.plan(list, examples)
    }

    /// A list of the `count` records that the page shows, which has each of these columns of theirs.
    pub fn list_covering(&self, count: usize, shown: &[Vec<String>]) -> Option<Plan> {
        let key = |text: &str| {
            self.page
                .link(text)
                .filter(|_| text.contains('/') && !text.contains(' '))
                .map_or_else(|| squeezed(text), String::from)
        };
        let covers = |list: &JsonList<'_>| {
            let columns = Columns::of_json(&list.records);
            shown.iter().all(|shown| {
                columns.values().any(|held| {
                    let keys: HashSet<_> = held.iter().map(|value| key(value)).collect();
                    let is_held = |value: &&String| {
                        keys.contains(&key(value))
                            || types::is_money(value) && held.iter().any(|held| is_same_value(value, held))
                    };
                    shown.first().is_some_and(|first| is_held(&first))
                        && shown.iter().filter(is_held).count() * 10 >= shown.len() * 9
                })
            })
        };
        self.blocks().find_map(|block| {
            let lists = JsonList::all_in(&block.data).into_iter();
            block.plan(lists.filter(|list| (count..=count * 2).contains(&list.records.len())).find(covers)?, &[])
        })
    }

    /// The likeliest list of a page that shows none: the one with the most text under its records' names.
    pub fn main_list(&self) -> Option<Plan> {
        let is_named = |record: &&Value| {
            ["name", "title", "headline"].iter().any(|key| {
                record[key].is_string() || record["item"][key].is_string() || record["node"][key].is_string()
            })
        };
        let lists =
            self.blocks().flat_map(|block| JsonList::all_in(&block.data).into_iter().map(move |list| (block, list)));
        let is_menu = |path: &str| {
            ["nav", "menu", "footer", "header", "filter", "facet", "locale", "countr"]
                .iter()
                .any(|word| path.to_lowercase().contains(word))
        };
        let named = lists
            .filter(|(_, list)| list.records.len() > 2 && list.records.iter().all(is_named) && !is_menu(&list.path));
        let (block, list) = named.max_by_key(|(_, list)| {
            list.records.len() * Columns::of_json(&list.records[..1]).values().count().min(10)
        })?;
        block.plan(list, &[])
    }
}

/// The shortest path to a value that is the `wanted` text.
fn path_to<'v>(data: &'v Value, wanted: &str) -> Option<(String, &'v Value)> {
    let mut level = vec![(String::new(), data)];
    for _ in 0..MAX_DEPTH {
        let mut next = Vec::new();
        for (path, value) in level {
            let dot = if path.is_empty() { "" } else { "." };
            match value {
                Value::Object(members) => {
                    next.extend(members.iter().map(|(key, inner)| (format!("{path}{dot}{}", jmespath(&[key])), inner)))
                }
                Value::Array(values) => {
                    next.extend(values.iter().enumerate().map(|(at, inner)| (format!("{path}[{at}]"), inner)))
                }
                _ if !path.is_empty() && is_same_value(wanted, &scalar_text(value)) => return Some((path, value)),
                _ => {}
            }
        }
        level = next;
    }
    None
}

fn json_ld(page: &Page) -> Vec<Block> {
    let (objects, _unreadable) = parse::jsonld(&page.document, &[]);
    let type_of = |object: &Value| {
        object["@type"].as_str().or(object["@type"][0].as_str()).filter(|name| is_plain(name)).map(str::to_owned)
    };
    let mut names: Vec<_> =
        objects.iter().filter_map(type_of).filter(|name| !ABOUT_THE_SITE.contains(&name.as_str())).collect();
    let mut seen = HashSet::default();
    names.retain(|name| seen.insert(name.clone()));
    // A `WebPage` repeats the name of the product or article, with the site's after it.
    names.sort_by_key(|name| name.ends_with("Page"));
    let block = |name: String| {
        let mut alike: Vec<_> =
            objects.iter().filter(|object| type_of(object).as_ref() == Some(&name)).cloned().collect();
        let (function, data) =
            if alike.len() == 1 { ("jsonld", alike.remove(0)) } else { ("jsonld_all", alike.into()) };
        Block { keys: vec![("value", format!("{{{{ {function}('{name}') }}}}"))], data }
    };
    names.into_iter().map(block).collect()
}

fn scripts(page: &Page) -> Vec<Block> {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)\b([A-Za-z_]\w{3,})\s*=\s*(?:[\[{]|JSON\.parse)"));
    /// How many of a page's assignments are read.
    const MAX_ASSIGNMENTS: usize = 40;
    let mut blocks = Vec::new();
    if FRAMEWORKS.iter().any(|sign| page.document.source().contains(sign)) {
        let state = Probe::new(&page.response)
            .query("{{ [app_state()] }}", None)
            .ok()
            .and_then(|found| found.into_iter().next());
        blocks.extend(state.map(|data| Block { keys: vec![("value", "{{ app_state() }}".to_owned())], data }));
    }
    let mut assigned = HashSet::default();
    for script in page.root().subtree().filter(|element| element.tag() == "script") {
        let (kind, source) = (script.attr("type").unwrap_or_default(), script.text());
        if kind == "application/json" {
            let mut selectors = script
                .marks()
                .iter()
                .map(|mark| format!("script{}", mark.selector.css))
                .skip(1)
                .chain(["script[type=\"application/json\"]".to_owned()]);
            let css = selectors.find(|css| page.root().select(css).first() == Some(&script));
            blocks
                .extend(css.zip(json::parse(source).ok()).map(|(css, data)| Block { keys: vec![("css", css)], data }));
        } else if !kind.contains("json") {
            for name in ASSIGNMENT.captures_iter(source).filter_map(|found| found.get(1)) {
                // A spider finds the first assignment to a name.
                if assigned.len() < MAX_ASSIGNMENTS && assigned.insert(name.as_str()) {
                    let value = source[name.end()..].trim_start().trim_start_matches('=');
                    let keys = vec![("css", "script".to_owned()), ("after", format!(r"\b{}\s*=", name.as_str()))];
                    blocks.extend(json::find_literal(value).ok().map(|data| Block { keys, data }));
                }
            }
        }
    }
    blocks
}
