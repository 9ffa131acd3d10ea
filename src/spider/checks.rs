//! `[expect]` and `[[tests]]`: what a healthy crawl gives, and what must come of saved pages.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use url::Url;

use super::callbacks::{callback_entries, declared_fields};
use super::compiler::Compiler;
use super::error::Result;
use super::file::{FilePath, Merged};
use super::keys::{EXPECT, PROJECT, TEST};
use super::node::{Node, Table};
use super::project::PROJECT_FILE;
use crate::extract::request;
use crate::model::{Location, Name};
use crate::template::Diagnostic;

/// What a healthy crawl gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expect {
    /// The fewest items.
    pub min_items: Option<u64>,
    /// The most failed conversions and expressions.
    pub max_errors: Option<u64>,
    /// The most requests that may be given up as gaps.
    pub max_failed: u64,
    /// Fields, each with the least share of items in which it is not null.
    pub filled: Vec<(Name, f64)>,
    /// The statuses that mean that a page does not exist.
    pub absent: Vec<u16>,
    /// The largest part by which the items, or the share in which a field is filled, may fall since the last good run.
    pub max_drop: Option<f64>,
}

impl Default for Expect {
    fn default() -> Self {
        Self {
            min_items: None,
            max_errors: None,
            max_failed: 0,
            filled: Vec::new(),
            absent: vec![404, 410],
            max_drop: None,
        }
    }
}

/// A saved page, and what a callback must make of it.
#[derive(Clone, Debug)]
pub struct SpiderTest {
    /// Where the test is written.
    pub location: Location,
    /// The page's path, as messages show it.
    pub file: String,
    /// The URL that the page stands for, in place of the first start URL.
    pub url: Option<Url>,
    /// The callback, in place of `parse`.
    pub callback: Option<Name>,
    /// The `meta` that its request carries.
    pub meta: Map<String, Value>,
    /// The time that `now()` gives.
    pub now: Option<Timestamp>,
    /// How many items must come out.
    pub items: Option<u64>,
    /// How many requests must come out.
    pub requests: Option<u64>,
    /// Fields that the first item must have.
    pub first: Map<String, Value>,
    page: FilePath,
}

impl SpiderTest {
    /// The saved page.
    pub fn read_page(&self) -> io::Result<Vec<u8>> {
        self.page.read()
    }
}

/// The spider's `[expect]`, laid key by key over that of the project in `root`.
pub fn expect(spider: Table, root: Option<&Path>) -> Result<Expect> {
    let fields = declared_fields(spider);
    let is_declared = |name: &str| fields.iter().any(|field| **field == *name);
    let mut expect = Expect::default();
    if let Some(path) = root.map(|root| root.join(PROJECT_FILE)).filter(|path| path.exists()) {
        let project = FilePath::on_disk(path).parse()?;
        project.table(&PROJECT)?.read("expect", |node| expect.update(node.table(&EXPECT)?))?;
        // The project names fields for those of its spiders that have them.
        expect.filled.retain(|(field, _)| is_declared(field));
    }
    let Some(table) = spider.read("expect", |node| node.table(&EXPECT))? else { return Ok(expect) };
    let makers = callback_entries(spider).map(|entry| &entry.value).chain(spider.list("pipelines"));
    let is_open = makers.into_iter().any(|maker| maker.get("exec").or(maker.get("command")).is_some());
    if let Some(entry) = table.entries_of("filled")?.iter().find(|entry| !is_open && !is_declared(&entry.key)) {
        return Err(entry.error(Diagnostic::unknown("field", &entry.key, fields.iter().map(|field| &**field))));
    }
    expect.update(table)?;
    Ok(expect)
}

impl Expect {
    fn update(&mut self, table: Table) -> Result<()> {
        let share = |node: &Node| match node.number()? {
            share @ 0.0..=1.0 => Ok(share),
            _ => Err(node.expected("a share from 0 to 1")),
        };
        let status = |node: &Node| match node.count()? {
            status @ 100..=999 => Ok(status as u16),
            _ => Err(node.expected("an HTTP status")),
        };
        self.min_items = table.read("min_items", Node::count)?.or(self.min_items);
        self.max_errors = table.read("max_errors", Node::count)?.or(self.max_errors);
        self.max_failed = table.read("max_failed", Node::count)?.unwrap_or(self.max_failed);
        self.max_drop = table.read("max_drop", share)?.or(self.max_drop);
        if table.has("absent") {
            self.absent = table.read_all("absent", status)?;
        }
        for entry in table.entries_of("filled")? {
            self.filled.retain(|(field, _)| **field != entry.key);
            self.filled.push((entry.key.as_str().into(), share(&entry.value)?));
        }
        Ok(())
    }
}

impl Compiler<'_> {
    pub fn test(&self, node: &Node, files: &Merged) -> Result<SpiderTest> {
        let table = node.table(&TEST)?;
        let file = table.required("file")?;
        let page = files.file_of(&file.location).sibling(&self.text_now(file)?.unwrap_or_default());
        let object = |key| -> Result<_> {
            Ok(table.entries_of(key)?.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect())
        };
        let url = |url: &Node| self.text_now(url)?.map(|text| url.check(request::absolute(&text, None))).transpose();
        Ok(SpiderTest {
            location: node.location.clone(),
            file: page.shown(),
            url: table.read("url", url)?.flatten(),
            callback: table.read("callback", |name| name.check(request::callback(&self.callbacks, name.text()?)))?,
            meta: object("meta")?,
            now: table.read("now", |now| {
                instant(now.text()?).ok_or_else(|| now.expected("a time such as 2024-03-05T10:00:00Z"))
            })?,
            items: table.read("items", Node::count)?,
            requests: table.read("requests", Node::count)?,
            first: object("first")?,
            page,
        })
    }
}

/// A date or a time, which is in UTC unless it has an offset.
fn instant(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}
