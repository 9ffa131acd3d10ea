//! Compiling `[[pipelines]]`.

use std::sync::Arc;

use super::checks::Expect;
use super::compiler::Compiler;
use super::error::Result;
use super::keys::Type::{Choice, Count, Either, List, Object, Table as TableOf, Text, Values};
use super::keys::{CONDITION, Key, Keys, TEXTS, Type, keys};
use super::node::{Kind, Node, Table};
use crate::model::{ItemSchema, Name};
use crate::pipeline::{
    Assignment, Change, ChangesSpec, Condition, ImageOptions, MediaSpec, SqlSpec, StageKind, StageSpec,
};
use crate::sink::sql::DatabaseUrl;
use crate::template::Diagnostic;

/// Declares the keys of each type of stage, beside those that all have.
macro_rules! stages {
    ($($keys:ident = $name:literal: $help:literal, [$($group:expr),*];)*) => {
        $(static $keys: Keys = Keys {
            what: concat!("this `", $name, "` stage"),
            groups: &[keys! { "type": Choice(&[$name]) => $help, }, CHOICE_OF_ITEMS, $($group),*],
        };)*
        static TYPES: &[(&str, &Keys)] = &[$(($name, &$keys)),*];
        pub const STAGE: Type = Either(&[$(TableOf(&$keys)),*]);
    };
}

static CHOICE_OF_ITEMS: &[Key] = keys! {
    "kind": TEXTS => "The kinds of item that the stage takes. Default: all.",
    "when": CONDITION => "An expression over `item`; an item that fails it passes the stage by.",
};

static MEDIA: &[Key] = keys! {
    "field": Text => "The field that holds a URL, or a list of them.",
    "store": Text => "The folder to store them in.",
    "into": Text => "The field that gets the results. Default: `files` or `images`.",
};

stages! {
    SET = "set": "Adds, replaces and removes fields.", [keys! {
        "fields": Values => "Values computed from `item`, in order.",
        "remove": TEXTS => "Fields to take out afterwards.",
    }];
    DROP = "drop": "Drops items.", [keys! {
        "reason": Text => "What the stats and the summary call them.",
    }];
    DEDUPE = "dedupe": "Drops items whose key has been seen.", [keys! {
        "key": TEXTS => "The fields that identify an item. One with a null among them is kept.",
    }];
    CHANGES = "changes": "Keeps the items that are new, changed or removed since the earlier runs.", [keys! {
        "key": TEXTS => "The fields that identify an item.",
        "watch": TEXTS => "The fields to compare. Default: all.",
        "emit": List(&Choice(Change::NAMES)) => "The items that go on. Default: new, changed and removed.",
        "state": Text => "The SQLite file that holds the past. Default: one under the project's .crawl.",
    }];
    SQL = "sql": "Stores items in a table.", [keys! {
        "url": Text => "sqlite:FILE, mysql://... or postgres://...",
        "table": Text => "The table, which is made if it is missing.",
        "key": TEXTS => "The columns that identify a row. Without it, every item adds one.",
        "update": TEXTS => "The columns that a known key overwrites. Default: all. [] keeps the old row.",
        "columns": Either(&[List(&Text), Object]) => "A list of fields, or a table of column to field. Default: all.",
    }];
    FILES = "files": "Stores the files that items link to.", [MEDIA];
    IMAGES = "images": "Stores the images that items link to, as JPEG.", [MEDIA, keys! {
        "min_width": Count => "Narrower images are left out.",
        "min_height": Count => "Lower images are left out.",
        "thumbs": Object => "Thumbnails, each a name and the [width, height] to fit.",
    }];
    EXEC = "exec": "Passes items through a program, which needs --allow-exec.", [keys! {
        "command": TEXTS => "The program and its arguments. It reads an item a line, and writes an item or null a line.",
    }];
}

/// The fields of the items that reach a stage.
struct Known {
    fields: Vec<Name>,
    /// Whether a program may have added others.
    is_open: bool,
}

impl Compiler<'_> {
    /// The stages, for items that come with `schemas`.
    pub fn pipelines(&self, list: &[Node], mut schemas: Vec<ItemSchema>, expect: &Expect) -> Result<Vec<StageSpec>> {
        let mut stages = Vec::new();
        for node in list {
            let stage = self.stage(node, &schemas, expect)?;
            stage.iter().for_each(|stage| stage.reshape(&mut schemas));
            stages.extend(stage);
        }
        Ok(stages)
    }

    /// `None` is for a lenient load that lacks a database's URL.
    fn stage(&self, node: &Node, schemas: &[ItemSchema], expect: &Expect) -> Result<Option<StageSpec>> {
        let (type_name, table) = typed_table(node)?;
        let all_kinds: Vec<_> = schemas.iter().map(|schema| &*schema.kind).collect();
        let kinds = self.texts_now(table.list("kind"), |node, kind| match all_kinds.contains(&&*kind) {
            true => Ok(Name::from(kind)),
            false => Err(node.error(Diagnostic::not_among("kind of item", &kind, &all_kinds))),
        })?;
        let taken = || schemas.iter().filter(|schema| kinds.is_empty() || kinds.contains(&schema.kind));
        let mut known = Known { fields: Vec::new(), is_open: taken().any(|schema| schema.is_open) };
        taken().flat_map(|schema| &schema.fields).for_each(|field| known.add(&field.name));

        let when = table.read("when", |when| {
            known.check_reads(when, true)?;
            let test = self.item_test(when, &known.fields)?;
            let text = when.as_text().unwrap_or_default().to_owned();
            Ok(Condition { text, test: Arc::new(move |item, stats| test.test(item, stats)) })
        })?;
        let kind = match type_name {
            "set" => self.set(table, known)?,
            "drop" if when.is_none() && !table.has("kind") => {
                return Err(node.error("this stage would drop every item".to_owned()).hint("give it a `when`"));
            }
            "drop" => StageKind::Drop { reason: table.read("reason", Node::text)?.unwrap_or("drop").into() },
            "dedupe" => StageKind::Dedupe { key: known.names(not_empty(table.required("key")?)?)? },
            "changes" => StageKind::Changes(self.changes(node, table, &known)?),
            "sql" => match self.sql(table, &known, expect)? {
                Some(sql) => StageKind::Sql(sql),
                None => return Ok(None),
            },
            "exec" => StageKind::Exec { command: self.command(table.required("command")?)? },
            _ => StageKind::Media(MediaSpec {
                field: known.name(table.required("field")?)?,
                store: self.text_now(table.required("store")?)?.unwrap_or_default().into(),
                into: table.read("into", Node::text)?.unwrap_or(type_name).into(),
                images: table.is(&IMAGES).then(|| image_options(table)).transpose()?,
            }),
        };
        Ok(Some(StageSpec { kind, kinds, when }))
    }

    fn set(&self, table: Table, mut known: Known) -> Result<StageKind> {
        if !table.has("remove") {
            table.required("fields")?;
        }
        let mut fields = Vec::new();
        for entry in table.entries_of("fields")? {
            known.check_reads(&entry.value, false)?;
            let (name, value) = (Name::from(&*entry.key), self.item_value(&entry.key, &entry.value, &known.fields)?);
            known.add(&name);
            let field_type = value.field_type();
            fields.push(Assignment { name, field_type, value: Arc::new(move |item, stats| value.value(item, stats)) });
        }
        Ok(StageKind::Set { fields, remove: known.names(table.list("remove"))? })
    }

    fn changes(&self, node: &Node, table: Table, known: &Known) -> Result<ChangesSpec> {
        if let Some(taken) = known.fields.iter().find(|field| ChangesSpec::FIELDS.contains(&&***field)) {
            let error = node.error(format!("the items already have a field `{taken}`, which this stage would replace"));
            return Err(error.hint("give that field another name"));
        }
        let change = |node: &Node| {
            let name = node.choice("change", Change::NAMES)?;
            Ok(Change::ALL.into_iter().find(|&change| Change::NAMES[change as usize] == name))
        };
        let mut emit = vec![Change::New, Change::Changed, Change::Removed];
        if table.has("emit") {
            emit = table.read_all("emit", change)?.into_iter().flatten().collect();
        }
        Ok(ChangesSpec {
            key: known.names(not_empty(table.required("key")?)?)?,
            watch: table.read("watch", |watch| known.names(not_empty(watch)?))?.unwrap_or_default(),
            state: table.read("state", |state| self.text_now(state))?.flatten().map(Into::into),
            emit,
        })
    }

    fn sql(&self, table: Table, known: &Known, expect: &Expect) -> Result<Option<SqlSpec>> {
        let columns = table.read("columns", |columns| -> Result<Vec<(Name, Name)>> {
            not_empty(columns)?;
            match &columns.kind {
                Kind::Table(entries) => {
                    entries.iter().map(|entry| Ok((Name::from(&*entry.key), known.name(&entry.value)?))).collect()
                }
                _ => Ok(known.names(columns.list())?.into_iter().map(|name| (name.clone(), name)).collect()),
            }
        })?;
        // A column may be named by its field too.
        let column = |node: &Node| {
            let Some(columns) = &columns else { return known.name(node) };
            let name = node.text()?;
            let found = columns
                .iter()
                .find(|(column, _)| **column == *name)
                .or_else(|| columns.iter().find(|(_, field)| **field == *name));
            let names: Vec<_> = columns.iter().map(|(column, _)| &**column).collect();
            found
                .map(|(column, _)| column.clone())
                .ok_or_else(|| node.error(Diagnostic::not_among("column", name, &names)))
        };
        let key = table.read_all("key", column)?;
        if key.is_empty() {
            table.refuse(&["update"], "needs a `key`")?;
        }
        let update = table.read("update", |update| update.list().iter().map(column).collect())?;

        let (url, name) = (table.required("url")?, table.required("table")?);
        let (Some(address), Some(table_name)) = (self.text_now(url)?, self.text_now(name)?) else { return Ok(None) };
        if table_name.is_empty() {
            return Err(name.error("the table needs a name".to_owned()));
        }
        let url = url.check(address.parse::<DatabaseUrl>().map_err(|why| why.to_string()))?;
        let never_blanked = expect.filled.iter().map(|(field, _)| field.clone()).collect();
        Ok(Some(SqlSpec { url, table: table_name, key, update, columns, never_blanked }))
    }
}

fn typed_table(node: &Node) -> Result<(&'static str, Table<'_>)> {
    node.entries()?;
    let names: Vec<_> = TYPES.iter().map(|(name, _)| *name).collect();
    let missing =
        || node.error("this stage has no `type`".to_owned()).hint(format!("the types are {}", names.join(", ")));
    let type_node = node.get("type").ok_or_else(missing)?;
    let written = type_node.text()?;
    match TYPES.iter().find(|(name, _)| *name == written) {
        Some((name, keys)) => Ok((name, node.table(keys)?)),
        None => Err(type_node.error(Diagnostic::not_among("type of stage", written, &names))),
    }
}

fn not_empty(node: &Node) -> Result<&[Node]> {
    if node.list().is_empty() || node.entries().is_ok_and(<[_]>::is_empty) {
        return Err(node.error("this needs at least one field".to_owned()));
    }
    Ok(node.list())
}

fn image_options(table: Table) -> Result<ImageOptions> {
    let pixels = |node: &Node| Ok(u32::try_from(node.count()?).unwrap_or(u32::MAX));
    let thumbs = table.entries_of("thumbs")?.iter().map(|thumb| {
        if thumb.key.contains(['/', '\0']) || thumb.key.bytes().all(|byte| byte == b'.') {
            return Err(thumb.error("a thumbnail's name must be that of one folder".to_owned()));
        }
        match thumb.value.list().iter().map(pixels).collect::<Result<Vec<_>>>()?[..] {
            [width, height] if width.min(height) > 0 => Ok((thumb.key.clone(), (width, height))),
            _ => Err(thumb.value.error("a thumbnail's size is [width, height], each 1 or more".to_owned())),
        }
    });
    Ok(ImageOptions {
        min_width: table.read("min_width", pixels)?.unwrap_or(0),
        min_height: table.read("min_height", pixels)?.unwrap_or(0),
        thumbs: thumbs.collect::<Result<_>>()?,
    })
}

impl Known {
    fn add(&mut self, name: &Name) {
        if !self.fields.contains(name) {
            self.fields.push(name.clone());
        }
    }

    fn check(&self, node: &Node, name: &str) -> Result<()> {
        let fields: Vec<_> = self.fields.iter().map(|field| &**field).collect();
        if self.is_open || fields.contains(&name) {
            Ok(())
        } else {
            Err(node.error(Diagnostic::not_among("field", name, &fields)))
        }
    }

    fn name(&self, node: &Node) -> Result<Name> {
        self.check(node, node.text()?)?;
        Ok(node.text()?.into())
    }

    fn names(&self, nodes: &[Node]) -> Result<Vec<Name>> {
        nodes.iter().map(|node| self.name(node)).collect()
    }

    /// Refuses a misspelt `item.NAME`, which would just be null. Syntax is checked where the text is compiled.
    fn check_reads(&self, node: &Node, is_expression: bool) -> Result<()> {
        const METHODS: [&str; 4] = ["get", "items", "keys", "values"];
        let text = match &node.kind {
            Kind::Text(text) if text.contains("item.") => text,
            Kind::List(list) => return list.iter().try_for_each(|node| self.check_reads(node, false)),
            Kind::Table(_) => return node.get("value").map_or(Ok(()), |value| self.check_reads(value, false)),
            _ => return Ok(()),
        };
        let source = if is_expression && !text.contains("{{") { format!("{{{{ {text} }}}}") } else { text.clone() };
        let paths = minijinja::Environment::empty()
            .template_from_str(&source)
            .map(|template| template.undeclared_variables(true));
        let mut names = paths.iter().flatten().filter_map(|path| path.strip_prefix("item.")?.split('.').next());
        names.try_for_each(|name| if METHODS.contains(&name) { Ok(()) } else { self.check(node, name) })
    }
}
