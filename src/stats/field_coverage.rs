//! How often each field is filled, which is how a redesigned site shows.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::model::{Item, ItemSchema, Name};

/// Programs can invent field names without end.
const MAX_FIELDS: usize = 1000;
/// Marks the field coverage among the other counters, with which a job stores and sums it.
const PREFIX: &str = "census\t";

/// Counts items by kind, and their values that are not null.
#[derive(Default)]
pub struct FieldCoverage(Mutex<Vec<KindCount>>);

struct KindCount {
    kind: Name,
    items: u64,
    filled: Vec<(Name, u64)>,
}

/// How often one field of one kind of item was not null.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fill {
    /// The kind of item.
    pub kind: String,
    /// The field's name.
    pub field: String,
    /// The items that had a value for it.
    pub filled: u64,
    /// All the items of the kind.
    pub items: u64,
}

impl Fill {
    /// In how many items `field` has a value, and how many items are of a kind that has that field.
    pub(crate) fn total(fills: &[Self], field: &str) -> (u64, u64) {
        let fills = fills.iter().filter(|fill| fill.field == field);
        fills.fold((0, 0), |(filled, of), fill| (filled + fill.filled, of + fill.items))
    }

    /// The share of items in which each field has a value, over all kinds.
    pub(crate) fn shares(fills: &[Self]) -> BTreeMap<String, f64> {
        let share = |(filled, of): (u64, u64)| filled as f64 / of.max(1) as f64;
        fills.iter().map(|fill| (fill.field.clone(), share(Self::total(fills, &fill.field)))).collect()
    }
}

impl FieldCoverage {
    /// Counts `items`.
    pub fn count<'i>(&self, items: impl IntoIterator<Item = &'i Item>) {
        let mut kinds = self.0.lock();
        for item in items {
            let at = kinds.iter().position(|count| count.kind == item.kind).unwrap_or_else(|| {
                kinds.push(KindCount { kind: item.kind.clone(), items: 0, filled: Vec::new() });
                kinds.len() - 1
            });
            kinds[at].add(item);
        }
    }

    pub(super) fn counts(&self) -> Vec<(String, u64)> {
        let mut counts = Vec::new();
        for KindCount { kind, items, filled } in self.0.lock().iter() {
            counts.push((format!("{PREFIX}{kind}"), *items));
            counts.extend(filled.iter().map(|(field, count)| (format!("{PREFIX}{kind}\t{field}"), *count)));
        }
        counts
    }

    /// Takes the field coverage out of a snapshot of stats. Fields come in the order of `schemas`.
    pub fn extract(stats: &mut BTreeMap<String, u64>, schemas: &[ItemSchema]) -> Vec<Fill> {
        let field_coverage: BTreeMap<_, _> = stats.extract_if(.., |key, _| key.starts_with(PREFIX)).collect();
        let fills = field_coverage.iter().filter_map(|(key, &filled)| {
            let (kind, field) = key[PREFIX.len()..].split_once('\t')?;
            let items = *field_coverage.get(&format!("{PREFIX}{kind}"))?;
            Some(Fill { kind: kind.to_owned(), field: field.to_owned(), filled, items })
        });
        let mut fills: Vec<_> = fills.collect();
        fills.sort_by_cached_key(|fill| {
            let schema = schemas.iter().find(|schema| *schema.kind == fill.kind);
            let position = schema.and_then(|schema| schema.fields.iter().position(|field| *field.name == fill.field));
            (fill.kind.clone(), position.unwrap_or(usize::MAX))
        });
        fills
    }
}

impl KindCount {
    fn add(&mut self, item: &Item) {
        self.items += 1;
        for (position, (name, value)) in item.fields.iter().enumerate() {
            let is_filled = u64::from(!value.is_null());
            let in_place = self.filled.get(position).filter(|(known, _)| known == name).map(|_| position);
            match in_place.or_else(|| self.filled.iter().position(|(known, _)| known == name)) {
                Some(at) => self.filled[at].1 += is_filled,
                None if self.filled.len() < MAX_FIELDS => self.filled.push((name.clone(), is_filled)),
                None => {}
            }
        }
    }
}
