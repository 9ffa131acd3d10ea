//! An item's values in the form that their columns take.

use std::borrow::Cow;

use jiff::tz::Offset;
use serde_json::{Number, Value};

use super::storage::{Storage, is_large_integer, is_whole};

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    Blob(&'a [u8]),
}

/// Why crawl itself rejects a value.
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("{0} has too many digits for a floating-point column")]
    TooManyDigits(Number),
    #[error("{0} is not a whole number")]
    NotWhole(f64),
}

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    /// Fails for a value that a database would change without a word.
    pub fn new(value: &'a Value, storage: Storage) -> Result<Self, Unfit> {
        Ok(match (value, storage) {
            (Value::Null, _) => Self::Null,
            (Value::Array(values), Storage::Array) => Self::text(array_literal(values)),
            (_, Storage::Array) => Self::text(array_literal(std::slice::from_ref(value))),
            (_, Storage::Json) | (Value::Array(_) | Value::Object(_), _) => Self::text(value.to_string()),
            (Value::Bool(flag), _) if storage.is_text() => Self::text(if *flag { "true" } else { "false" }),
            (Value::Bool(flag), _) => Self::Int((*flag).into()),
            (Value::Number(number), Storage::Any | Storage::Numeric | Storage::Real) => {
                Self::sqlite_number(number, storage)
            }
            (Value::Number(number), Storage::Float) if is_large_integer(number.as_str()) => {
                return Err(Unfit::TooManyDigits(number.clone()));
            }
            (Value::Number(number), Storage::Int) => Self::whole(number.as_str())?,
            (Value::Number(number), _) => Self::text(number.as_str()),
            (Value::String(text), Storage::Int) => Self::whole(text)?,
            (Value::String(text), Storage::Datetime) => match text.parse() {
                Ok(instant) => Self::text(Offset::UTC.to_datetime(instant).to_string()),
                Err(_) => Self::text(text),
            },
            (Value::String(text), Storage::Date) => Self::text(
                text.split_once('T')
                    .filter(|(date, _)| date.parse::<jiff::civil::Date>().is_ok())
                    .map_or(&**text, |(date, _)| date),
            ),
            (Value::String(text), _) => Self::text(text),
        })
    }

    /// SQLite would round an integer that is too large for its column, even given as text.
    fn sqlite_number(number: &'a Number, storage: Storage) -> Self {
        let digits = number.as_str();
        match (number.as_i64(), is_whole(digits), storage) {
            (_, _, Storage::Real) if is_large_integer(digits) => Self::Blob(digits.as_bytes()),
            (Some(number), ..) => Self::Int(number),
            (None, false, _) => number.as_f64().map_or(Self::text(digits), Self::Float),
            (None, true, Storage::Any) => Self::text(digits),
            (None, true, _) => Self::Blob(digits.as_bytes()),
        }
    }

    fn whole(text: &'a str) -> Result<Self, Unfit> {
        if let Ok(number) = text.parse() {
            return Ok(Self::Int(number));
        }
        match text.trim().parse::<f64>() {
            Ok(number) if number.is_finite() && number.fract() != 0.0 => Err(Unfit::NotWhole(number)),
            Ok(number) if number.abs() < 1e15 => Ok(Self::Int(number as i64)),
            _ => Ok(Self::text(text)),
        }
    }

    /// Whether SQLite stores it as it is, although its column would round a number.
    pub fn is_verbatim(&self, storage: Storage) -> bool {
        matches!((self, storage), (Self::Blob(_), _) | (Self::Text(_), Storage::Any))
    }

    /// About how many bytes it takes in a statement.
    pub fn size(&self) -> usize {
        16 + if let Self::Text(text) = self { text.len() } else { 0 }
    }

    /// Puts U+FFFD for each NUL, and tells whether there was one.
    pub fn replace_nul(&mut self, storage: Storage) -> bool {
        let Self::Text(text) = self else { return false };
        let replaced = match storage {
            Storage::Json if text.contains(r"\u0000") => {
                text.split(r"\\").map(|piece| piece.replace(r"\u0000", "\u{fffd}")).collect::<Vec<_>>().join(r"\\")
            }
            _ if text.contains('\0') => text.replace('\0', "\u{fffd}"),
            _ => return false,
        };
        let has_changed = replaced != *text;
        *text = replaced.into();
        has_changed
    }
}

fn array_literal(values: &[Value]) -> String {
    let cells = values.iter().map(|value| match value {
        Value::Null => "NULL".to_owned(),
        Value::Array(values) => array_literal(values),
        Value::String(text) => array_element(text),
        other => array_element(&other.to_string()),
    });
    format!("{{{}}}", cells.collect::<Vec<_>>().join(","))
}

/// Quotes text for a PostgreSQL array.
pub fn array_element(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    let mut start = 0;
    for at in memchr::memchr2_iter(b'"', b'\\', text.as_bytes()) {
        quoted.extend([&text[start..at], "\\"]);
        start = at;
    }
    quoted.extend([&text[start..], "\""]);
    quoted
}
