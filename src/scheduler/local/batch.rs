//! The commits since the last flush.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::job::folder::Changes;
use crate::job::item_log;
use crate::model::{Fingerprint, Item, Name, PendingItem};

#[derive(Default)]
pub struct Batch {
    pub pending_items: Vec<PendingItem>,
    /// Roughly the bytes that the pending items and the large options take.
    weight: usize,
    /// Only a job keeps this.
    pub changes: Option<Changes>,
}

impl Batch {
    /// One page's items, encoded for the journal if there is one.
    pub fn of(pending_items: Vec<PendingItem>, in_job: bool) -> Result<Self> {
        let mut changes = in_job.then(Changes::default);
        if let Some(changes) = &mut changes {
            changes.keys.extend(pending_items.iter().flat_map(|pending| &pending.keys).flat_map(|key| key.0));
            for (table, item, _) in pending_items.iter().flat_map(item_log::entries) {
                item_log::write_line(&mut changes.lines, table, item)?;
            }
        }
        Ok(Self { weight: weigh(&pending_items), pending_items, changes })
    }

    /// Moves the items of `other` here.
    pub fn append(&mut self, other: &mut Self) {
        self.pending_items.append(&mut other.pending_items);
        self.weight += other.weight;
        if let (Some(changes), Some(more)) = (&mut self.changes, &other.changes) {
            changes.keys.extend(&more.keys);
            changes.lines.extend(&more.lines);
        }
    }

    pub fn add_options(&mut self, key: Fingerprint, json: &Arc<[u8]>) {
        if self.changes.as_mut().is_some_and(|changes| changes.large_options.insert(key, json.clone()).is_none()) {
            self.weight += json.len();
        }
    }

    pub fn weight(&self) -> usize {
        self.weight + self.changes.as_ref().map_or(0, |changes| changes.queued.len())
    }

    /// Takes the contents, and leaves an empty batch of the same kind.
    pub fn take(&mut self) -> Self {
        let changes = self.changes.as_ref().map(|_| Changes::default());
        std::mem::replace(self, Self { changes, ..Self::default() })
    }
}

fn weigh(pending_items: &[PendingItem]) -> usize {
    fn value(of: &Value) -> usize {
        size_of::<Value>()
            + match of {
                Value::String(text) => text.len(),
                Value::Array(values) => values.iter().map(value).sum(),
                Value::Object(values) => values.values().map(value).sum(),
                _ => 0,
            }
    }
    let items = pending_items.iter().flat_map(item_log::entries);
    size_of_val(pending_items)
        + items.flat_map(|(_, item, _)| item.fields.iter()).map(|(_, of)| value(of)).sum::<usize>()
}

/// Sorts pending items by the name of their channel. It stops when the feeds' items have used up `room`.
pub fn sort_out(pending_items: Vec<PendingItem>, room: &mut u64) -> Vec<(Name, Vec<Item>)> {
    let mut tables: Vec<(Name, Vec<Item>)> = Vec::new();
    let mut feeds = Vec::with_capacity(pending_items.len());
    for pending in pending_items {
        if *room == 0 {
            break;
        }
        for row in pending.rows {
            match tables.iter_mut().find(|(known, _)| *known == row.table) {
                Some((_, items)) => items.push(row.item),
                None => tables.push((row.table, vec![row.item])),
            }
        }
        *room -= u64::from(pending.item.is_some());
        feeds.extend(pending.item);
    }
    tables.extend((!feeds.is_empty()).then_some((Name::default(), feeds)));
    tables
}
