//! TOML as a tree that remembers where everything was written.

use std::sync::Arc;

use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{LoadError, Result};
use super::keys::Keys;
use super::lints;
use crate::model::{Location, Source};
use crate::template::Diagnostic;

/// A value in a file.
#[derive(Clone)]
pub struct Node {
    pub location: Location,
    pub kind: Kind,
    /// For the definition of a value, that of the base file which it replaces.
    pub replaces: Option<Box<Node>>,
}

#[derive(Clone)]
pub enum Kind {
    /// A string, or a date as it was written.
    Text(String),
    /// A number or a boolean.
    Scalar(Json),
    List(Vec<Node>),
    Table(Vec<Entry>),
}

/// A key of a table, with its value.
#[derive(Clone)]
pub struct Entry {
    pub key: String,
    pub key_location: Location,
    pub value: Node,
}

/// A table whose keys are all known ones.
#[derive(Clone, Copy)]
pub struct Table<'n> {
    pub node: &'n Node,
    pub entries: &'n [Entry],
    keys: &'static Keys,
}

impl Node {
    /// The table that is the whole of a file.
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        let table = DeTable::parse(&source.text).map_err(|error| {
            let location = Location { source: source.clone(), span: error.span().unwrap_or(0..0) };
            let line = source
                .text
                .lines()
                .nth(source.text.bytes().take(location.span.start).filter(|byte| *byte == b'\n').count());
            LoadError::within(&location, lints::invalid_toml(error.message(), line.unwrap_or_default()))
        })?;
        Self::new(Spanned::new(0..0, DeValue::Table(table.into_inner())), source)
    }

    fn new(value: Spanned<DeValue>, source: &Arc<Source>) -> Result<Self> {
        let locate = |span| Location { source: source.clone(), span };
        let location = locate(value.span());
        let number = |number: Option<Json>| {
            let number = number.filter(Json::is_number).map(Kind::Scalar);
            number.ok_or_else(|| LoadError::at(&location, "this number is out of range"))
        };
        let kind = match value.into_inner() {
            DeValue::String(text) => Kind::Text(text.into_owned()),
            DeValue::Datetime(date) => Kind::Text(date.to_string()),
            DeValue::Boolean(flag) => Kind::Scalar(flag.into()),
            DeValue::Integer(integer) => {
                let integer = i128::from_str_radix(integer.as_str(), integer.radix()).ok();
                number(integer.and_then(serde_json::Number::from_i128).map(Json::Number))?
            }
            DeValue::Float(float) => number(float.as_str().parse::<f64>().ok().map(Json::from))?,
            DeValue::Array(list) => {
                Kind::List(list.into_iter().map(|one| Self::new(one, source)).collect::<Result<_>>()?)
            }
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| {
                    let (key_location, value) = (locate(key.span()), Self::new(value, source)?);
                    Ok(Entry { key: key.into_inner().into_owned(), key_location, value })
                });
                Kind::Table(entries.collect::<Result<_>>()?)
            }
        };
        Ok(Self { location, kind, replaces: None })
    }

    pub fn error(&self, diagnostic: impl Into<Diagnostic>) -> LoadError {
        LoadError::within(&self.location, diagnostic)
    }

    /// The result, or its mistake shown at this node.
    pub fn check<T>(&self, result: std::result::Result<T, impl Into<Diagnostic>>) -> Result<T> {
        result.map_err(|diagnostic| self.error(diagnostic))
    }

    pub fn expected(&self, what: &str) -> LoadError {
        let found = match &self.kind {
            Kind::Text(_) => "text",
            Kind::Scalar(scalar) => &scalar.to_string(),
            Kind::List(_) => "a list",
            Kind::Table(_) => "a table",
        };
        self.error(format!("expected {what}, found {found}"))
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    fn as_scalar(&self) -> Option<&Json> {
        if let Kind::Scalar(scalar) = &self.kind { Some(scalar) } else { None }
    }

    pub fn text(&self) -> Result<&str> {
        self.as_text().ok_or_else(|| self.expected("text"))
    }

    pub fn flag(&self) -> Result<bool> {
        self.as_scalar().and_then(Json::as_bool).ok_or_else(|| self.expected("true or false"))
    }

    pub fn count(&self) -> Result<u64> {
        self.as_scalar().and_then(Json::as_u64).ok_or_else(|| self.expected("a whole number, 0 or more"))
    }

    pub fn number(&self) -> Result<f64> {
        self.as_scalar().and_then(Json::as_f64).ok_or_else(|| self.expected("a number"))
    }

    /// One of `words`, which are each a `what`.
    pub fn choice(&self, what: &str, words: &[&str]) -> Result<&str> {
        let word = self.text()?;
        if words.contains(&word) { Ok(word) } else { Err(self.error(Diagnostic::not_among(what, word, words))) }
    }

    /// The elements of a list. Where a list is expected, one element will do.
    pub fn list(&self) -> &[Self] {
        if let Kind::List(list) = &self.kind { list } else { std::slice::from_ref(self) }
    }

    /// The entries of a table that may have any keys.
    pub fn entries(&self) -> Result<&[Entry]> {
        if let Kind::Table(entries) = &self.kind { Ok(entries) } else { Err(self.expected("a table")) }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, Kind::Table(_))
    }

    /// The value under `key`, if this is a table that has one.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Kind::Table(entries) = &self.kind else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        let entries = if let Kind::Table(entries) = &mut self.kind { &mut entries[..] } else { &mut [] };
        entries.iter_mut()
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        self.entries_mut().find(|entry| entry.key == key).map(|entry| &mut entry.value)
    }

    /// Removes the value under `key`, if this is a table that has one.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Kind::Table(entries) = &mut self.kind else { return None };
        Some(entries.remove(entries.iter().position(|entry| entry.key == key)?).value)
    }

    /// This as a table that has none but `keys`.
    pub fn table(&self, keys: &'static Keys) -> Result<Table<'_>> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !keys.has(&entry.key)) {
            Some(entry) => Err(entry.error(lints::unknown_key(entry, keys))),
            None => Ok(Table { node: self, entries, keys }),
        }
    }

    /// As it is written, with no template run.
    pub fn to_json(&self) -> Json {
        match &self.kind {
            Kind::Text(text) => text.as_str().into(),
            Kind::Scalar(scalar) => scalar.clone(),
            Kind::List(list) => list.iter().map(Self::to_json).collect(),
            Kind::Table(entries) => entries.iter().map(|entry| (&entry.key, entry.value.to_json())).collect(),
        }
    }
}

impl Entry {
    /// A mistake in the key itself.
    pub fn error(&self, diagnostic: impl Into<Diagnostic>) -> LoadError {
        LoadError::within(&self.key_location, diagnostic)
    }
}

impl<'n> Table<'n> {
    /// Whether it was read as a table of `keys`.
    pub fn is(&self, keys: &Keys) -> bool {
        std::ptr::eq(self.keys, keys)
    }

    pub fn get(&self, key: &str) -> Option<&'n Node> {
        self.node.get(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn required(&self, key: &str) -> Result<&'n Node> {
        self.get(key).ok_or_else(|| self.node.error(format!("`{key}` is missing here")))
    }

    /// What `read` makes of the value under `key`, if there is one.
    pub fn read<T>(&self, key: &str, read: impl FnOnce(&'n Node) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// What `read` makes of each element of the list under `key`.
    pub fn read_all<T>(&self, key: &str, read: impl FnMut(&'n Node) -> Result<T>) -> Result<Vec<T>> {
        self.list(key).iter().map(read).collect()
    }

    pub fn list(&self, key: &str) -> &'n [Node] {
        self.get(key).map_or(&[], Node::list)
    }

    /// The entries of the table under `key`.
    pub fn entries_of(&self, key: &str) -> Result<&'n [Entry]> {
        self.get(key).map_or(Ok(&[]), Node::entries)
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        Ok(self.read(key, Node::flag)?.unwrap_or(default))
    }

    /// The one of `keys` that the table has, if any.
    pub fn one_of(&self, keys: &[&str]) -> Result<Option<&'n Entry>> {
        let mut present = self.entries.iter().filter(|entry| keys.contains(&entry.key.as_str()));
        match (present.next(), present.next()) {
            (Some(first), Some(second)) => {
                Err(second.error(format!("`{}` cannot go with `{}`", second.key, first.key)))
            }
            (first, _) => Ok(first),
        }
    }

    /// Refuses any of `keys`, which here would do nothing, because each `reason`: "needs `type`".
    pub fn refuse(&self, keys: &[&str], reason: &str) -> Result<()> {
        let present = self.entries.iter().find(|entry| keys.contains(&entry.key.as_str()));
        present.map_or(Ok(()), |entry| Err(entry.error(format!("`{}` {reason}", entry.key))))
    }
}
