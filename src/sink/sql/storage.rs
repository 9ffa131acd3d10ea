//! What a column can hold, and what values need.

use serde_json::{Number, Value};

use crate::model::FieldType;

/// The most digits that every database's decimals hold on either side of the point.
const MAX_DIGITS: usize = 30;
/// Beyond this, a floating-point number cannot hold every integer.
pub const MAX_SAFE_INTEGER: u64 = 1 << 53;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// SQLite's column with no type, which keeps each value as it comes.
    Any,
    /// SQLite's columns of numbers, which take anything, and turn what looks like a number into one.
    Numeric,
    /// Those among them that turn integers into floating-point numbers too.
    Real,
    Bool,
    Int,
    Float,
    Decimal {
        scale: usize,
    },
    Date,
    /// A time with no offset.
    Datetime,
    /// A time with one.
    Instant,
    /// Text that is short enough for an index, as most keys are.
    ShortText {
        length: usize,
    },
    Text,
    Json,
    /// PostgreSQL's arrays.
    Array,
}

impl Storage {
    /// What a field is given before any of its values is known. `short` is the length that a key's text may have.
    pub fn declared(field_type: FieldType, short: Option<usize>) -> Self {
        match field_type {
            FieldType::Text | FieldType::Time | FieldType::Unknown => {
                short.map_or(Self::Text, |length| Self::ShortText { length })
            }
            FieldType::Int => Self::Int,
            FieldType::Number => Self::Float,
            FieldType::Decimal => Self::Decimal { scale: 0 },
            FieldType::Bool => Self::Bool,
            FieldType::Date => Self::Date,
            FieldType::Datetime => Self::Datetime,
            FieldType::Nested => Self::Json,
        }
    }

    /// The least that holds `value`. Null needs nothing.
    pub fn needed(value: &Value, field_type: FieldType, short: Option<usize>) -> Option<Self> {
        Some(match (value, field_type) {
            (Value::Null, _) => return None,
            (Value::Array(_) | Value::Object(_), _) | (_, FieldType::Nested) => Self::Json,
            (Value::Bool(_), _) => Self::Bool,
            (Value::Number(number), _) => Self::of_number(number, field_type),
            (Value::String(text), FieldType::Datetime) if text.parse::<jiff::Timestamp>().is_ok() => Self::Instant,
            (Value::String(text), FieldType::Datetime) if text.parse::<jiff::civil::DateTime>().is_ok() => {
                Self::Datetime
            }
            (Value::String(text), FieldType::Date) if text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok() => {
                Self::Date
            }
            (Value::String(text), _) => Self::declared(FieldType::Text, short.filter(|&length| text.len() <= length)),
        })
    }

    fn of_number(number: &Number, field_type: FieldType) -> Self {
        let digits = number.as_str();
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_exact = field_type == FieldType::Decimal || is_whole(digits);
        match field_type {
            FieldType::Number if is_large_integer(digits) && whole.len() <= MAX_DIGITS => Self::Decimal { scale: 0 },
            FieldType::Number if !is_large_integer(digits) && number.as_f64().is_some() => Self::Float,
            _ if field_type != FieldType::Decimal && number.is_i64() => Self::Int,
            _ if !is_exact && number.as_f64().is_some() => Self::Float,
            _ if digits.contains(['e', 'E']) || whole.len().max(fraction.len()) > MAX_DIGITS => Self::Text,
            _ => Self::Decimal { scale: fraction.len() },
        }
    }

    /// The least that holds the values of both.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Int, Self::Float) | (Self::Float, Self::Int) => Self::Float,
            (Self::Decimal { scale }, Self::Decimal { scale: other }) => Self::Decimal { scale: scale.max(other) },
            (Self::Int, decimal @ Self::Decimal { .. }) | (decimal @ Self::Decimal { .. }, Self::Int) => decimal,
            (Self::Float, Self::Decimal { .. }) | (Self::Decimal { .. }, Self::Float) => {
                Self::Decimal { scale: MAX_DIGITS }
            }
            (Self::Datetime, Self::Instant) | (Self::Instant, Self::Datetime) => Self::Instant,
            (Self::Text | Self::Json, _) | (_, Self::Text | Self::Json) => Self::Text,
            (short @ Self::ShortText { .. }, _) | (_, short @ Self::ShortText { .. }) => short,
            _ => Self::Text,
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::ShortText { .. })
    }

    /// Whether its values may be too long for an index.
    pub fn is_unbounded(self) -> bool {
        matches!(self, Self::Text | Self::Json)
    }
}

/// Whether a JSON number is written with neither a point nor an exponent.
pub fn is_whole(digits: &str) -> bool {
    !digits.contains(['.', 'e', 'E'])
}

/// Whether a JSON number is an integer that floating point might round.
pub fn is_large_integer(digits: &str) -> bool {
    is_whole(digits) && !digits.parse::<i64>().is_ok_and(|number| number.unsigned_abs() <= MAX_SAFE_INTEGER)
}

/// A type's first word and its numbers, as in `decimal(10,2)`.
pub fn split_type<T: std::str::FromStr>(type_name: &str) -> (&str, Vec<T>) {
    let arguments = type_name.split(['(', ',', ')']).skip(1).filter_map(|argument| argument.trim().parse().ok());
    (type_name.split(['(', ' ', '[']).next().unwrap_or_default(), arguments.collect())
}
