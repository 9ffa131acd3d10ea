//! Compiling callbacks.

use super::compiler::Compiler;
use super::error::Result;
use super::keys::{CALLBACK, GROUP, is_callback};
use super::lints;
use super::node::{Entry, Node, Table};
use crate::extract::callback::Callback;
use crate::extract::data;
use crate::extract::group::Group;
use crate::extract::record::Record;
use crate::extract::request;
use crate::extract::unpack::Unpack;
use crate::model::{Name, RequestOptions};
use crate::parse::{CsvOptions, Format, MemberPattern, SheetOptions};
use crate::template::{Diagnostic, Phase, Vocabulary};

const CSV_OPTIONS: [&str; 3] = ["delimiter", "header", "skip_rows"];

/// Every start, rule and `follow` of a spider, as written.
fn requests<'n>(spider: Table<'n>) -> impl Iterator<Item = &'n Node> {
    let follows = callback_entries(spider).filter_map(|entry| entry.value.get("follow")).flat_map(Node::list);
    spider.list("start").iter().chain(spider.list("rules")).chain(follows)
}

pub fn callback_entries<'n>(spider: Table<'n>) -> impl Iterator<Item = &'n Entry> {
    spider.entries.iter().filter(|entry| is_callback(&entry.key))
}

fn field_names(table: &Node) -> impl Iterator<Item = Name> {
    table
        .get("fields")
        .and_then(|fields| fields.entries().ok())
        .into_iter()
        .flatten()
        .map(|entry| entry.key.as_str().into())
}

/// The name of every field that the spider file declares for an item.
pub fn declared_fields(spider: Table) -> Vec<Name> {
    let stages = spider.list("pipelines");
    let makers = requests(spider).chain(callback_entries(spider).map(|entry| &entry.value)).chain(stages);
    let is_store = |stage: &&Node| stage.get("store").is_some();
    let stored = stages.iter().filter(is_store).filter_map(|stage| stage.get("into").or(stage.get("type"))?.as_text());
    makers.flat_map(field_names).chain(stored.map(Name::from)).collect()
}

impl Compiler<'_> {
    pub fn callbacks(&self, spider: Table, spider_name: &Name, max_size: u64) -> Result<Vec<Callback>> {
        let mut vocabulary = self.vocabulary.at(Phase::Response);
        vocabulary.bound = requests(spider).flat_map(field_names).collect();
        let runs_program = |entry: &Entry| entry.value.get("exec").is_some();
        if requests(spider).any(|request| request.get("errback").is_some())
            || callback_entries(spider).any(runs_program)
        {
            vocabulary.given.push("error");
        }
        for errback in requests(spider).filter_map(|request| request.get("errback")) {
            if callback_entries(spider).any(|entry| errback.as_text() == Some(&entry.key) && runs_program(entry)) {
                return Err(errback.error("an `exec` callback needs a response, so it cannot be an errback".to_owned()));
            }
        }
        let compiled =
            callback_entries(spider).map(|entry| self.callback(entry, spider_name, vocabulary.clone(), max_size));
        let mut callbacks = compiled.collect::<Result<Vec<_>>>()?;
        let flattened: Vec<_> = callbacks.iter().map(|callback| all_also(callback, &callbacks)).collect();
        callbacks.iter_mut().zip(flattened).for_each(|(callback, also)| callback.also = also);
        Ok(callbacks)
    }

    fn callback(
        &self,
        entry: &Entry,
        spider_name: &Name,
        mut vocabulary: Vocabulary,
        max_size: u64,
    ) -> Result<Callback> {
        let table = entry.value.table(&CALLBACK)?;
        let name = Name::from(entry.key.as_str());
        if table.has("exec") {
            table.refuse(
                &["page", "each", "let", "when", "fields", "follow", "format", "group", "unpack"],
                "cannot go with `exec`",
            )?;
        }
        table.entries_of("fields")?.iter().try_for_each(lints::check_field)?;
        let format = table.read("format", |format| format.choice("format", Format::NAMES))?.and_then(Format::from_name);
        vocabulary.reads_xml = format == Some(Format::Xml);

        table.refuse(&["remove"], "leaves out the fields of a base file, but this spider `extends` none")?;

        let mut page = Vec::new();
        for entry in table.entries_of("page")? {
            let spec = self.value(&entry.key, &entry.value, &vocabulary)?;
            if spec.is_required() {
                return Err(entry.error("`required` is for fields and `let`s".to_owned()));
            }
            vocabulary.given.extend(page.is_empty().then_some("page"));
            vocabulary.page.push(spec.site.name.clone());
            page.push((spec.site.name.clone(), spec));
        }

        let each = table.read("each", |each| self.many("each", each, &vocabulary))?;
        let mut of_record = Vocabulary { has_record: each.is_some(), ..vocabulary.clone() };
        let record = Record {
            is_item: true,
            rejections: Some(crate::stats::Counter::RecordsRejected),
            ..self.record(table, &mut of_record)?
        };

        // Without `each` the page is the record, so `follow` sees its values too.
        let of_follow = if each.is_some() { &vocabulary } else { &of_record }.giving(&["records", "items"]);
        let details = RequestOptions { callback: Some(name.clone()), ..RequestOptions::default() };
        let (follow, reads) =
            self.watching(|| table.read_all("follow", |one| self.request("follow", one, &details, &of_follow)))?;

        Ok(Callback {
            reach: Default::default(),
            name,
            kind: table
                .read("kind", |kind| self.text_now(kind))?
                .flatten()
                .map_or_else(|| spider_name.clone(), Name::from),
            format,
            csv: CsvOptions { sheet: self.sheet_options(table, format, max_size)?, ..self.csv_options(table, format)? },
            unpack: table.read("unpack", |pattern| self.unpack(pattern, max_size))?.flatten(),
            exec: table.read("exec", |command| self.command(command))?,
            page,
            each,
            has_fields: table.has("fields"),
            group: table.read("group", |node| group(node, &record, &vocabulary))?,
            follow,
            record,
            follow_reads_lists: reads.has("records") || reads.has("items"),
            also: table.read_all("also", |also| also.check(request::callback(&self.callbacks, also.text()?)))?,
        })
    }

    fn unpack(&self, pattern: &Node, max_size: u64) -> Result<Option<Unpack>> {
        let compile =
            |text: String| MemberPattern::new(&text).map_err(|_| pattern.error("this pattern is too long".to_owned()));
        Ok(self.text_now(pattern)?.map(compile).transpose()?.map(|members| Unpack { members, max_size }))
    }

    fn sheet_options(&self, callback: Table, format: Option<Format>, max_size: u64) -> Result<SheetOptions> {
        match format {
            Some(Format::Xlsx) if cfg!(feature = "xlsx") => {
                callback.refuse(&["delimiter"], "is for CSV, not a workbook")?
            }
            Some(Format::Xlsx) => {
                callback.refuse(&["format"], "needs a build of crawl with the cargo feature `xlsx`")?
            }
            _ => callback.refuse(&["sheet"], r#"needs format = "xlsx""#)?,
        }
        Ok(SheetOptions { name: callback.read("sheet", |name| self.text_now(name))?.flatten(), max_size })
    }

    fn csv_options(&self, callback: Table, format: Option<Format>) -> Result<CsvOptions> {
        if !format.is_some_and(Format::has_rows) {
            callback.refuse(&CSV_OPTIONS, r#"needs format = "csv""#)?;
        }
        let mut given = Vec::new();
        for entry in callback.entries.iter().filter(|entry| CSV_OPTIONS.contains(&&*entry.key)) {
            let value = self.value_now(&entry.value)?;
            entry.value.check(data::csv_options(|name| value.as_ref().filter(|_| name == entry.key)))?;
            given.extend(value.map(|value| (entry.key.as_str(), value)));
        }
        callback
            .node
            .check(data::csv_options(|name| given.iter().find(|(key, _)| *key == name).map(|(_, value)| value)))
    }
}

/// Its fields are the `record`'s own, or carried ones, which `vocabulary` binds.
fn group(node: &Node, record: &Record, vocabulary: &Vocabulary) -> Result<Group> {
    let table = node.table(&GROUP)?;
    let known: Vec<&str> =
        record.fields().map(|field| &field.name).chain(&vocabulary.bound).map(|name| &**name).collect();
    table.required("by")?;
    let by = table.read_all("by", |name| name.choice("field", &known).map(Name::from))?;
    let collect = table.read_all("collect", |node| match node.choice("field", &known).map(Name::from)? {
        name if by.contains(&name) => Err(node.error(Diagnostic::new("a field cannot be in both `by` and `collect`"))),
        name => Ok(name),
    })?;
    Ok(Group { by, collect })
}

/// The `also` of `first`, each followed by its own, and none twice.
fn all_also(first: &Callback, callbacks: &[Callback]) -> Vec<Name> {
    let mut all = Vec::new();
    let mut waiting: Vec<_> = first.also.iter().rev().collect();
    while let Some(name) = waiting.pop() {
        if *name != first.name && !all.contains(name) {
            all.push(name.clone());
            waiting
                .extend(callbacks.iter().filter(|other| other.name == *name).flat_map(|other| other.also.iter().rev()));
        }
    }
    all
}
