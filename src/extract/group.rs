//! A callback's `group`, which merges the items of one page.

use std::collections::HashMap;

use serde_json::Value as Json;

use crate::model::{Fields, Item, Name};

pub struct Group {
    pub by: Vec<Name>,
    /// The fields that become lists.
    pub collect: Vec<Name>,
}

impl Group {
    /// One item for each set of `by` values, in the order in which they first appear.
    pub fn merge(&self, items: Vec<Item>) -> Vec<Item> {
        let (mut merged, mut positions) = (Vec::<(Item, Vec<Vec<Json>>)>::new(), HashMap::new());
        for item in items {
            let key: Vec<_> = self.by.iter().map(|name| item.fields.get(name).unwrap_or(&Json::Null)).collect();
            // Items whose key was not found have nothing to agree in.
            let is_keyless = !key.is_empty() && key.iter().all(|value| value.is_null());
            let key = (!is_keyless).then(|| key.iter().map(|value| value.to_string()).collect::<Vec<_>>());
            let at = key.map_or(merged.len(), |key| *positions.entry(key).or_insert(merged.len()));
            let collected: Vec<_> = self
                .collect
                .iter()
                .map(|name| item.fields.get(name).filter(|value| !value.is_null()).cloned())
                .collect();
            match merged.get_mut(at) {
                Some((first, _)) => fill_nulls(&mut first.fields, &item.fields),
                None => merged.push((item, vec![Vec::new(); self.collect.len()])),
            }
            merged[at].1.iter_mut().zip(collected).for_each(|(list, value)| list.extend(value));
        }
        let finish = |(mut item, lists): (Item, Vec<Vec<Json>>)| {
            self.collect.iter().zip(lists).for_each(|(name, list)| item.fields.set(name.clone(), list.into()));
            item
        };
        merged.into_iter().map(finish).collect()
    }
}

fn fill_nulls(fields: &mut Fields, later: &Fields) {
    for (name, value) in later.iter().filter(|(_, value)| !value.is_null()) {
        if fields.get(name).is_none_or(Json::is_null) {
            fields.set(name.clone(), value.clone());
        }
    }
}
