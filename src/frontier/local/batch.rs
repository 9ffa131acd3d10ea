//! The commits since the last flush.

use serde_json::Value;

use crate::base::{Item, Parcel};
use crate::frontier::{Channel, GivenUp};

#[derive(Default)]
pub struct Batch {
    pub parcels: Vec<Parcel>,
    /// Roughly the bytes that the parcels take.
    pub parcel_weight: usize,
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
        self.parcel_weight + self.changes.as_ref().map_or(0, |changes| changes.queued.len())
    }

    /// Takes the contents, and leaves an empty batch of the same kind.
    pub fn take(&mut self) -> Self {
        let changes = self.changes.as_ref().map(|_| Changes::default());
        std::mem::replace(self, Self { changes, ..Self::default() })
    }
}

pub fn weigh(parcels: &[Parcel]) -> usize {
    fn value(of: &Value) -> usize {
        size_of::<Value>()
            + match of {
                Value::String(text) => text.len(),
                Value::Array(values) => values.iter().map(value).sum(),
                Value::Object(values) => values.values().map(value).sum(),
                _ => 0,
            }
    }
    let items = parcels.iter().flat_map(crate::frontier::item_log::entries);
    size_of_val(parcels) + items.flat_map(|(_, item, _)| item.fields.iter()).map(|(_, of)| value(of)).sum::<usize>()
}

/// Sorts parcels by channel. It stops when the feeds' items have used up `room`.
pub fn sort_out(parcels: Vec<Parcel>, room: &mut u64) -> Vec<(Channel, Vec<Item>)> {
    let mut tables: Vec<(Channel, Vec<Item>)> = Vec::new();
    let mut feeds = Vec::with_capacity(parcels.len());
    for parcel in parcels {
        if *room == 0 {
            break;
        }
        for row in parcel.rows {
            let channel = Channel::Table(row.table);
            match tables.iter_mut().find(|(known, _)| *known == channel) {
                Some((_, items)) => items.push(row.item),
                None => tables.push((channel, vec![row.item])),
            }
        }
        *room -= u64::from(parcel.item.is_some());
        feeds.extend(parcel.item);
    }
    tables.extend((!feeds.is_empty()).then_some((Channel::Feeds, feeds)));
    tables
}
