//! Items, their declared schemas, and their passage through the pipelines.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Fingerprint, Name};

/// Named values in their declared order. Serialises as a JSON object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(Vec<(Name, Value)>);

impl Fields {
    /// No values, with room for `capacity`.
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    /// The value of that name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(known, _)| **known == *name).map(|(_, value)| value)
    }

    /// Replaces the value of that name in place, or adds it at the end.
    pub fn set(&mut self, name: Name, value: Value) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name, value)),
        }
    }

    /// Takes out the value of that name.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let at = self.0.iter().position(|(known, _)| **known == *name)?;
        Some(self.0.remove(at).1)
    }

    /// The names and values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Value)> {
        self.0.iter().map(|(name, value)| (name, value))
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The names must differ from one another.
impl FromIterator<(Name, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        fields.0.into_iter().map(|(name, value)| (name.to_string(), value)).collect()
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Object;

        impl<'de> Visitor<'de> for Object {
            type Value = Fields;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
                let mut fields = Fields::default();
                while let Some((name, value)) = map.next_entry()? {
                    fields.set(name, value);
                }
                Ok(fields)
            }
        }

        deserializer.deserialize_map(Object)
    }
}

/// One scraped record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Its type, for pipelines and feed names.
    pub kind: Name,
    /// Its values.
    pub fields: Fields,
}

/// What the spider file says about a field's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    /// Text, which includes URLs.
    Text,
    /// A whole number of any size.
    Int,
    /// A floating-point number.
    Number,
    /// A number that keeps its digits.
    Decimal,
    /// True or false.
    Bool,
    /// The text `YYYY-MM-DD`.
    Date,
    /// The text `YYYY-MM-DDTHH:MM:SS`, perhaps with an offset.
    Datetime,
    /// A list or an object.
    Nested,
    /// Only the values will tell, as with a template or a JSON query.
    Unknown,
}

/// A declared field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub field_type: FieldType,
}

/// The fields that the items of one kind may have, known before the crawl.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemSchema {
    /// The kind.
    pub kind: Name,
    /// Its fields in declared order, carried ones first.
    pub fields: Vec<Field>,
    /// Whether a program makes or rewrites these items, so that they may have other fields too.
    pub is_open: bool,
}

/// An item on its way through the pipelines, with the effects that take hold when its page is committed.
#[derive(Debug)]
pub struct PendingItem {
    /// What reaches the feeds; `None` once a stage has dropped it.
    pub item: Option<Item>,
    /// The `dedupe` keys that it was first to claim, in the order of the stages.
    pub keys: Vec<Fingerprint>,
    /// The item as each `sql` stage saw it.
    pub rows: Vec<Row>,
}

impl From<Item> for PendingItem {
    fn from(item: Item) -> Self {
        Self { item: Some(item), keys: Vec::new(), rows: Vec::new() }
    }
}

/// An item bound for a database table.
#[derive(Debug)]
pub struct Row {
    /// Names the table among the spider's, the same from run to run.
    pub table: Name,
    /// The item at that stage.
    pub item: Item,
    /// How many of the pending item's keys were claimed before that stage. If another worker holds one, there is no row.
    pub keys_before: usize,
}
