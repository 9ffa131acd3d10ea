//! The commits since the last flush.

use serde_json::Value;

use crate::model::{Item, PendingItem};
use crate::scheduler::{Channel, GivenUp};

#[derive(Default)]
pub struct Batch {
    pub pending_items: Vec<PendingItem>,
    /// Roughly the bytes that the pending items take.
    pub pending_weight: usize,
    /// Only a job keeps this.
    pub changes: Option<Changes>,
}

/// What happened to the queue, in the form that the journal stores.
#[derive(Default)]
pub struct Changes {
    /// Entries, end to end.
    pub queued: Vec<u8>,
    /// Ids (`u64`), end to end.
    pub done: Vec<u8>,
    /// Fingerprints, end to end.
    pub seen: Vec<u8>,
    pub failed: Vec<GivenUp>,
    /// The requests that failed before are among the queued ones again.
    pub forgets_failed: bool,
}

impl Batch {
    pub fn weight(&self) -> usize {
        self.pending_weight + self.changes.as_ref().map_or(0, |changes| changes.queued.len())
    }

    /// Takes the contents, and leaves an empty batch of the same kind.
    pub fn take(&mut self) -> Self {
        let changes = self.changes.as_ref().map(|_| Changes::default());
        std::mem::replace(self, Self { changes, ..Self::default() })
    }
}

pub fn weigh(pending_items: &[PendingItem]) -> usize {
    fn value(of: &Value) -> usize {
        size_of::<Value>()
            + match of {
                Value::String(text) => text.len(),
                Value::Array(values) => values.iter().map(value).sum(),
                Value::Object(values) => values.values().map(value).sum(),
                _ => 0,
            }
    }
    let items = pending_items.iter().flat_map(crate::scheduler::item_log::entries);
    size_of_val(pending_items)
        + items.flat_map(|(_, item, _)| item.fields.iter()).map(|(_, of)| value(of)).sum::<usize>()
}

/// Sorts pending items by channel. It stops when the feeds' items have used up `room`.
pub fn sort_out(pending_items: Vec<PendingItem>, room: &mut u64) -> Vec<(Channel, Vec<Item>)> {
    let mut tables: Vec<(Channel, Vec<Item>)> = Vec::new();
    let mut feeds = Vec::with_capacity(pending_items.len());
    for pending in pending_items {
        if *room == 0 {
            break;
        }
        for row in pending.rows {
            let channel = Channel::Table(row.table);
            match tables.iter_mut().find(|(known, _)| *known == channel) {
                Some((_, items)) => items.push(row.item),
                None => tables.push((channel, vec![row.item])),
            }
        }
        *room -= u64::from(pending.item.is_some());
        feeds.extend(pending.item);
    }
    tables.extend((!feeds.is_empty()).then_some((Channel::Feeds, feeds)));
    tables
}
