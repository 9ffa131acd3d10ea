//! Items, their declared schemas, and their passage through the pipelines.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Fingerprint, Name};

/// Named values in their declared order. Serialises as a JSON object.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    values: Vec<(Name, Value)>,
    /// See [`Fields::is_unknown`].
    unknown: Vec<Name>,
}

impl Fields {
    /// No values, with room for `capacity`.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { values: Vec::with_capacity(capacity), unknown: Vec::new() }
    }

    /// The value of that name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.iter().find(|(known, _)| **known == *name).map(|(_, value)| value)
    }

    /// Replaces the value of that name in place, or adds it at the end.
    pub fn set(&mut self, name: Name, value: Value) {
        self.unknown.retain(|unknown| *unknown != name);
        match self.values.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value,
            None => self.values.push((name, value)),
        }
    }

    /// Takes out the value of that name.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let at = self.values.iter().position(|(known, _)| **known == *name)?;
        self.unknown.retain(|unknown| **unknown != *name);
        Some(self.values.remove(at).1)
    }

    /// The names and values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Value)> {
        self.values.iter().map(|(name, value)| (name, value))
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether that value could not be found out, as when its conversion failed. It is then null or, from a page on
    /// which nothing was found, a stand-in such as `[]` or a default. It does not overwrite a stored value.
    pub fn is_unknown(&self, name: &str) -> bool {
        self.unknown.iter().any(|unknown| **unknown == *name)
    }

    /// Marks that value as unknown until it is set again, if it is null.
    pub fn mark_unknown(&mut self, name: &Name) {
        if self.get(name).is_some_and(Value::is_null) {
            self.mark_stand_in(name);
        }
    }

    /// Marks that value as unknown until it is set again, whatever it is.
    pub fn mark_stand_in(&mut self, name: &Name) {
        if !self.is_unknown(name) {
            self.unknown.push(name.clone());
        }
    }

    /// Marks as unknown every null, and the values whose names `is_stand_in` accepts.
    pub fn mark_all_unknown(&mut self, is_stand_in: impl Fn(&Name) -> bool) {
        let unknown = self.iter().filter(|(name, value)| value.is_null() || is_stand_in(name));
        self.unknown = unknown.map(|(name, _)| name.clone()).collect();
    }

    /// Marks the values that are unknown in `source`, from which these fields were made, and are unchanged.
    pub fn copy_unknown_from(&mut self, source: &Self) {
        for name in &source.unknown {
            if self.get(name) == source.get(name) && !self.is_unknown(name) {
                self.unknown.push(name.clone());
            }
        }
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

/// The names must differ from one another.
impl FromIterator<(Name, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(pairs: I) -> Self {
        Self { values: pairs.into_iter().collect(), unknown: Vec::new() }
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        fields.values.into_iter().map(|(name, value)| (name.to_string(), value)).collect()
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

/// How a job stores [`Fields`]: as an object or, if some are unknown, as `[OBJECT, [NAME, ...]]`.
pub(super) mod stored {
    use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
    use serde::de::{MapAccess, SeqAccess, Visitor};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Fields;

    pub fn serialize<S: Serializer>(fields: &Fields, serializer: S) -> Result<S::Ok, S::Error> {
        match &fields.unknown[..] {
            [] => fields.serialize(serializer),
            unknown => (fields, unknown).serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Fields, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }

    struct EitherForm;

    impl<'de> Visitor<'de> for EitherForm {
        type Value = Fields;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Fields, A::Error> {
            Fields::deserialize(MapAccessDeserializer::new(map))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, pair: A) -> Result<Fields, A::Error> {
            let (fields, unknown): (Fields, _) = Deserialize::deserialize(SeqAccessDeserializer::new(pair))?;
            Ok(Fields { unknown, ..fields })
        }
    }
}

/// One scraped record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Its type, for pipelines and feed names.
    pub kind: Name,
    /// Its values.
    #[serde(with = "stored")]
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
    /// The text `HH:MM:SS`.
    Time,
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
    /// What is declared about the contents of its lists and objects, by field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested: Vec<(Name, NestedType)>,
}

/// The declared type of a list or an object, or of something inside one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NestedType {
    /// Nothing more is declared than this.
    Plain(FieldType),
    /// A list of these.
    List(Box<NestedType>),
    /// An object with these fields.
    Object(Vec<(Name, NestedType)>),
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
