//! Compiling the `let`s and fields of a record, and ordering them so that each follows those that it reads.

use std::sync::Arc;

use super::compiler::Compiler;
use super::error::Result;
use super::node::{Entry, Table};
use crate::extract::record::{Binding, Record};
use crate::template::Vocabulary;

impl Compiler<'_> {
    /// The `let`s and fields of `table`. Their names are added to `vocabulary`.
    pub fn bindings(&self, table: Table, vocabulary: &mut Vocabulary) -> Result<Record> {
        let lets = table.entries_of("let")?;
        let entries: Vec<_> = lets.iter().chain(table.entries_of("fields")?).collect();
        let outer_names = vocabulary.bound.len();
        let mut waiting = Vec::new();
        for (at, entry) in entries.iter().enumerate() {
            let is_seen =
                |other: &usize| *other < at || (entries[*other].key != entry.key && is_above(entries[*other], entry));
            let mut needs: Vec<_> = (0..entries.len()).filter(is_seen).collect();
            vocabulary.bound.extend(needs.iter().map(|other| entries[*other].key.as_str().into()));
            let (spec, reads) = self.watching(|| self.value(&entry.key, &entry.value, vocabulary))?;
            vocabulary.bound.truncate(outer_names);
            needs.retain(|other| reads.has(&entries[*other].key) || (*other < at && reads.has("item")));
            waiting.push(Some((Binding { name: spec.site.name.clone(), spec, is_field: at >= lets.len() }, needs)));
        }
        vocabulary.bound.extend(entries.iter().map(|entry| entry.key.as_str().into()));

        let mut record = Record { keys: vec![0; entries.len() - lets.len()], ..Record::default() };
        while let Some(first) = waiting.iter().position(Option::is_some) {
            let first_need =
                |at: &usize| waiting[*at].as_ref()?.1.iter().copied().find(|need| waiting[*need].is_some());
            let ready = std::iter::successors(Some(first), first_need).take(entries.len()).last().unwrap_or(first);
            if let Some(need) = first_need(&ready) {
                let (entry, need) = (entries[ready], &entries[need].key);
                return Err(
                    entry.error(format!("`{}` and `{need}` each need the other to be computed first", entry.key))
                );
            }
            if let Some(key) = ready.checked_sub(lets.len()) {
                record.keys[key] = record.bindings.len();
            }
            record.bindings.extend(waiting[ready].take().map(|(binding, _)| binding));
        }
        Ok(record)
    }
}

/// Whether `other` is written above `entry`, or in another file of the same spider.
fn is_above(other: &Entry, entry: &Entry) -> bool {
    let (other, own) = (&other.key_location, &entry.key_location);
    !Arc::ptr_eq(&other.source, &own.source) || other.span.start < own.span.start
}
