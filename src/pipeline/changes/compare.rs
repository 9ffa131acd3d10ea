//! What identifies an item, and how it differs from its earlier self.

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::ChangesSpec;
use crate::model::{Fingerprint, Item, Name};

pub struct Comparer {
    key: Vec<Name>,
    watch: Vec<Name>,
}

impl Comparer {
    pub fn new(spec: &ChangesSpec) -> Self {
        Self { key: spec.key.clone(), watch: spec.watch.clone() }
    }

    /// `None` if any part of the key is null. The state stores these, so what is hashed never changes.
    pub fn key(&self, item: &Item, buffer: &mut Vec<u8>) -> Option<Fingerprint> {
        buffer.clear();
        // Keeps these keys apart from those of `dedupe`, which share a set.
        buffer.push(0);
        push_text(buffer, &item.kind);
        for name in &self.key {
            push_value(buffer, item.fields.get(name).filter(|value| !value.is_null())?);
        }
        Some(Fingerprint::of(buffer))
    }

    /// Equal digests spare reading the old item. Unequal ones prove nothing, as `watch` may have been edited.
    pub fn digest(&self, item: &Item, buffer: &mut Vec<u8>) -> u64 {
        buffer.clear();
        buffer.push(self.watch.is_empty().into());
        let mut push = |name: &Name, value: &Value| {
            push_text(buffer, name);
            push_value(buffer, value);
        };
        if self.watch.is_empty() {
            item.fields.iter().for_each(|(name, value)| push(name, value));
        }
        self.watch.iter().for_each(|name| push(name, value_of(item, name)));
        xxh3_64(buffer)
    }

    /// The old values of the watched fields that differ. A field that an item lacks counts as null.
    pub fn before(&self, old: &Item, new: &Item) -> Map<String, Value> {
        let all = new.fields.iter().chain(old.fields.iter()).map(|(name, _)| name).filter(|_| self.watch.is_empty());
        let differing =
            self.watch.iter().chain(all).filter(|name| !are_equal(value_of(old, name), value_of(new, name)));
        differing.map(|name| (name.to_string(), value_of(old, name).clone())).collect()
    }
}

/// The item as the state stores it.
pub fn json<'b>(item: &Item, buffer: &'b mut Vec<u8>) -> serde_json::Result<&'b [u8]> {
    buffer.clear();
    serde_json::to_writer(&mut *buffer, item)?;
    Ok(buffer)
}

/// Whether a value is null only because it could not be found out, as when its conversion failed.
pub fn has_unknown(item: &Item) -> bool {
    item.fields.iter().any(|(name, value)| value.is_null() && item.fields.is_unknown(name))
}

/// `new` with the old values in place of its unknown ones, if it has any.
pub fn fill_in(new: &Item, old: &Item) -> Option<Item> {
    let mut filled = has_unknown(new).then(|| new.clone())?;
    for (name, _) in new.fields.iter().filter(|(name, _)| new.fields.is_unknown(name)) {
        filled.fields.set(name.clone(), value_of(old, name).clone());
    }
    Some(filled)
}

fn value_of<'i>(item: &'i Item, name: &str) -> &'i Value {
    item.fields.get(name).unwrap_or(&Value::Null)
}

/// As `==`, but a price of 19.90 is the same as one of 19.9.
fn are_equal(a: &Value, b: &Value) -> bool {
    fn significant(digits: &str) -> &str {
        let has_plain_fraction = digits.contains('.') && !digits.contains(['e', 'E']);
        if has_plain_fraction { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
    }
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => significant(a.as_str()) == significant(b.as_str()),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| are_equal(a, b)))
        }
        _ => a == b,
    }
}

fn push_text(buffer: &mut Vec<u8>, text: &str) {
    buffer.extend_from_slice(text.as_bytes());
    // No UTF-8 has this byte.
    buffer.push(0xff);
}

fn push_value(buffer: &mut Vec<u8>, value: &Value) {
    match value {
        Value::String(text) => {
            buffer.push(b'"');
            push_text(buffer, text);
        }
        Value::Number(number) => push_text(buffer, number.as_str()),
        Value::Null => push_text(buffer, ""),
        other => push_text(buffer, &other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_compare_by_value_and_objects_in_any_order() {
        let equal = |a, b| are_equal(&serde_json::from_str(a).unwrap(), &serde_json::from_str(b).unwrap());
        assert!(equal("19.90", "19.9") && equal("10", "10.00") && equal(r#"{"a":[1.0],"b":2}"#, r#"{"b":2,"a":[1]}"#));
        assert!(!equal("10", "1") && !equal("1.5e10", "1.5e1") && !equal("1", r#""1""#) && !equal("[1,2]", "[2,1]"));
    }
}
