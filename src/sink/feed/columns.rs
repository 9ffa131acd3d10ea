//! The type of each field: as it is declared, and then widened to hold every value that comes.

#![cfg_attr(
    not(all(feature = "parquet", feature = "xlsx")),
    allow(dead_code, reason = "each typed format reads a part")
)]

use indexmap::IndexMap;
use serde_json::Value;

use super::scalar::{self, Numeral};
use crate::model::{FieldType, Fields, ItemSchema, Name, NestedType};

/// An object with more keys than this is a map of data, not a record with fields.
const MAX_KEYS: usize = 200;
const MAX_DEPTH: usize = 12;

#[derive(Clone, Default, PartialEq)]
pub struct Columns(IndexMap<Name, Column, foldhash::fast::RandomState>);

#[derive(Clone, Default, PartialEq)]
pub struct Column {
    pub value_type: ValueType,
    /// About how many characters its longest value has.
    pub width: usize,
}

#[derive(Clone, Default, PartialEq)]
pub enum ValueType {
    /// Undeclared, and null so far.
    #[default]
    Unknown,
    /// Declared as a list or an object, and null so far.
    Nested,
    Bool,
    Number(Numbers),
    Date,
    Time,
    Datetime {
        has_local: bool,
        has_zoned: bool,
    },
    /// Also what values of different types come to, each as its text or its JSON.
    Text,
    List(Box<ValueType>),
    Object(Box<Columns>),
}

/// What it takes to hold all the numbers of a column.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Numbers {
    /// Declared as `decimal`, and so never a float.
    pub is_decimal: bool,
    /// Declared as `number`, or one was written with a fraction or an exponent.
    pub is_fractional: bool,
    pub exceeds_i64: bool,
    pub exceeds_f64: bool,
    /// The most digits before the point, and after it.
    pub whole_digits: u32,
    pub scale: u32,
}

impl Columns {
    /// The `chosen` fields, or if there are none all those of `schemas`.
    pub fn declare<'a>(schemas: impl Iterator<Item = &'a ItemSchema>, chosen: &[Name]) -> Self {
        let mut all = Self::default();
        for (schema, field) in schemas.flat_map(|schema| schema.fields.iter().map(move |field| (schema, field))) {
            let nested =
                schema.nested.iter().find(|(name, _)| field.field_type == FieldType::Nested && *name == field.name);
            let value_type = nested.map_or_else(|| field.field_type.into(), |(_, nested)| ValueType::from(nested));
            let known = all.0.entry(field.name.clone()).or_insert(Column { value_type: value_type.clone(), width: 0 });
            if known.value_type != value_type {
                known.value_type = ValueType::Unknown;
            }
        }
        if chosen.is_empty() {
            return all;
        }
        Self(chosen.iter().map(|name| (name.clone(), all.get(name).cloned().unwrap_or_default())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Column> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Column)> {
        self.0.iter()
    }

    /// Adds columns of no known type.
    pub fn extend(&mut self, names: Vec<Name>) {
        self.0.extend(names.into_iter().map(|name| (name, Column::default())));
    }

    pub fn observe(&mut self, fields: &Fields) {
        for (guess, (name, value)) in fields.iter().enumerate() {
            self.observe_field(name, guess, value, 0);
        }
    }

    /// Puts an item's values in the order of the columns.
    pub fn arrange<'a>(&self, fields: &'a Fields, row: &mut Vec<&'a Value>) {
        row.clear();
        row.resize(self.0.len(), &Value::Null);
        for (guess, (name, value)) in fields.iter().enumerate() {
            if let Some(at) = self.position(name, guess) {
                row[at] = value;
            }
        }
    }

    /// Items nearly always have their fields in the columns' order, so `guess` is tried first.
    fn position(&self, name: &str, guess: usize) -> Option<usize> {
        let is_guessed = self.0.get_index(guess).is_some_and(|(known, _)| **known == *name);
        if is_guessed { Some(guess) } else { self.0.get_index_of(name) }
    }

    fn observe_field(&mut self, name: &str, guess: usize, value: &Value, depth: usize) {
        let at = self.position(name, guess).unwrap_or_else(|| self.0.insert_full(name.into(), Column::default()).0);
        let column = &mut self.0[at];
        column.value_type.widen(value, depth);
        column.width = column.width.max(width(value));
    }
}

impl From<FieldType> for ValueType {
    fn from(declared: FieldType) -> Self {
        match declared {
            FieldType::Text => Self::Text,
            FieldType::Int => Self::Number(Numbers::default()),
            FieldType::Number => Self::Number(Numbers { is_fractional: true, ..Numbers::default() }),
            FieldType::Decimal => Self::Number(Numbers { is_decimal: true, ..Numbers::default() }),
            FieldType::Bool => Self::Bool,
            FieldType::Date => Self::Date,
            FieldType::Time => Self::Time,
            FieldType::Datetime => Self::Datetime { has_local: false, has_zoned: false },
            FieldType::Nested => Self::Nested,
            FieldType::Unknown => Self::Unknown,
        }
    }
}

impl From<&NestedType> for ValueType {
    fn from(declared: &NestedType) -> Self {
        match declared {
            NestedType::Plain(field_type) => (*field_type).into(),
            NestedType::List(element) => Self::List(Box::new((&**element).into())),
            NestedType::Object(fields) => {
                let column = |(name, nested): &(Name, NestedType)| {
                    (name.clone(), Column { value_type: Self::from(nested), width: 0 })
                };
                Self::Object(Box::new(Columns(fields.iter().map(column).collect())))
            }
        }
    }
}

impl ValueType {
    fn widen(&mut self, value: &Value, depth: usize) {
        if matches!(self, Self::Unknown | Self::Nested) {
            *self = match value {
                Value::Null => return,
                Value::Bool(_) => Self::Bool,
                Value::Number(_) => Self::Number(Numbers::default()),
                Value::String(_) => Self::Text,
                Value::Array(_) => Self::List(Box::default()),
                Value::Object(_) => Self::Object(Box::default()),
            };
        }
        let holds = match (&mut *self, value) {
            (_, Value::Null) | (Self::Text, _) | (Self::Bool, Value::Bool(_)) => true,
            (Self::Number(numbers), Value::Number(number)) => {
                numbers.widen(Numeral::new(number));
                true
            }
            (Self::Date, Value::String(text)) => scalar::days(text).is_some(),
            (Self::Time, Value::String(text)) => scalar::time_of_day(text).is_some(),
            (Self::Datetime { has_local, has_zoned }, Value::String(text)) => {
                let is_zoned = scalar::moment(text).map(|moment| moment.is_zoned);
                *has_local |= is_zoned == Some(false);
                *has_zoned |= is_zoned == Some(true);
                is_zoned.is_some()
            }
            (Self::List(element), Value::Array(values)) if depth < MAX_DEPTH => {
                values.iter().for_each(|value| element.widen(value, depth + 1));
                true
            }
            (Self::Object(members), Value::Object(values)) if depth < MAX_DEPTH => {
                for (guess, (name, value)) in values.iter().enumerate() {
                    members.observe_field(name, guess, value, depth + 1);
                }
                members.0.len() <= MAX_KEYS
            }
            _ => false,
        };
        if !holds {
            *self = Self::Text;
        }
    }
}

impl Numbers {
    fn widen(&mut self, number: Numeral) {
        self.is_fractional |= !number.is_integer();
        self.exceeds_i64 |= number.to_i64().is_none();
        self.exceeds_f64 |= !number.fits_f64();
        self.whole_digits = self.whole_digits.max(number.whole_digits());
        self.scale = self.scale.max(number.scale());
    }
}

fn width(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Bool(_) => 5,
        Value::Number(number) => number.as_str().len(),
        Value::String(text) => text.len(),
        Value::Array(values) => values.iter().take(8).map(|value| width(value) + 1).sum(),
        Value::Object(values) => values.len() * 16,
    }
}
