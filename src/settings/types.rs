//! The types that settings have, and how loosely written values become them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::Secret;

/// The values that a setting takes. Displays as a phrase for messages and the manual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// True or false.
    Bool,
    /// A whole number from 0.
    Count,
    /// A whole number of either sign.
    Integer,
    /// Any number.
    Number,
    /// A time.
    Seconds,
    /// Any text.
    Text,
    /// One text, or a list of them. Commas do not separate, since user agents hold them.
    Texts,
    /// A list of names or URLs, which commas separate.
    List,
    /// A list of HTTP statuses.
    Statuses,
    /// A table of texts.
    Table,
    /// A list of tables of texts.
    Tables,
    /// A table of [`Slot`]s.
    Slots,
    /// One of these words.
    Choice(&'static [&'static str]),
}

impl Kind {
    /// The JSON that the setting's type deserialises from, or `None` if `value` cannot mean one.
    pub(super) fn coerce(self, value: Value) -> Option<Value> {
        let value = match value {
            Value::String(text) => self.read(text)?,
            other => other,
        };
        Some(match (self, value) {
            (Self::Bool, Value::Number(number)) => Value::Bool(number.as_i64()? != 0),
            (Self::Text, Value::Number(number)) => Value::String(number.to_string()),
            (Self::Texts | Self::List | Self::Statuses, single) if !single.is_array() => json!([single]),
            (Self::Table, table) => text_table(table)?,
            (Self::Tables, Value::Array(tables)) => tables.into_iter().map(text_table).collect::<Option<_>>()?,
            (Self::Tables, table) => json!([text_table(table)?]),
            (_, value) => value,
        })
    }

    fn read(self, text: String) -> Option<Value> {
        let pieces = || text.split(',').map(str::trim).filter(|piece| !piece.is_empty());
        let is_json_list = text.trim_start().starts_with('[');
        match self {
            Self::Text => Some(text.into()),
            Self::Texts if !is_json_list => Some(text.into()),
            Self::List if !is_json_list => Some(pieces().collect()),
            Self::Statuses if !is_json_list => pieces().map(|piece| piece.parse::<u16>().ok()).collect(),
            Self::Choice(_) => Some(text.to_ascii_lowercase().into()),
            Self::Bool => serde_json::from_str(&text.to_ascii_lowercase()).ok(),
            Self::Seconds | Self::Number => text.trim().parse::<f64>().ok().map(Value::from),
            _ => serde_json::from_str(&text).ok(),
        }
    }

    /// The JSON Schema of the values.
    pub fn schema(self) -> Value {
        let table = json!({ "type": "object" });
        match self {
            Self::Bool => json!({ "type": "boolean" }),
            Self::Count => json!({ "type": "integer", "minimum": 0 }),
            Self::Integer => json!({ "type": "integer" }),
            Self::Number => json!({ "type": "number" }),
            Self::Seconds => json!({ "type": "number", "minimum": 0 }),
            Self::Text => json!({ "type": "string" }),
            Self::Texts | Self::List => json!({ "type": ["string", "array"], "items": { "type": "string" } }),
            Self::Statuses => json!({ "type": ["integer", "array"], "items": { "type": "integer" } }),
            Self::Table | Self::Slots => table,
            Self::Tables => json!({ "type": ["object", "array"], "items": table }),
            Self::Choice(words) => {
                let upper = words.iter().map(|word| word.to_ascii_uppercase());
                json!({ "enum": words.iter().map(|&word| word.to_owned()).chain(upper).collect::<Vec<_>>() })
            }
        }
    }
}

fn text_table(table: Value) -> Option<Value> {
    let Value::Object(table) = table else { return None };
    let texts = table.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| match value {
        Value::String(_) => Some((name, value)),
        Value::Number(_) | Value::Bool(_) => Some((name, value.to_string().into())),
        _ => None,
    });
    texts.collect::<Option<Map<_, _>>>().map(Value::Object)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "true or false",
            Self::Count => "a whole number, 0 or more",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Seconds => "a number of seconds, from 0 to ten years",
            Self::Text => "text",
            Self::Texts | Self::List => "text, or a list of texts",
            Self::Statuses => "a list of HTTP statuses",
            Self::Table => "a table of texts",
            Self::Tables => "a list of tables of texts",
            Self::Slots => "a table of host to { concurrency, delay, randomize_delay }",
            Self::Choice(words) => return write!(f, "one of {}", words.join(", ")),
        })
    }
}

/// A time that is safe to add to an `Instant`, written as a number of seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "Value")]
pub struct Seconds(pub Duration);

impl Seconds {
    const MAX: f64 = 10.0 * 366.0 * 86_400.0;

    /// That many seconds, kept within 0 and ten years.
    pub fn of(seconds: f64) -> Self {
        Self(Duration::try_from_secs_f64(seconds.clamp(0.0, Self::MAX)).unwrap_or_default())
    }

    /// The time, unless it is 0, which turns a limit off.
    pub fn limit(self) -> Option<Duration> {
        (!self.0.is_zero()).then_some(self.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        (0.0..=Self::MAX).contains(&seconds).then(|| Self::of(seconds)).ok_or("out of range")
    }
}

impl From<Seconds> for Value {
    fn from(Seconds(time): Seconds) -> Self {
        if time.subsec_nanos() == 0 { time.as_secs().into() } else { time.as_secs_f64().into() }
    }
}

/// One host's own politeness, in `download_slots`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slot {
    /// In place of `concurrent_requests_per_domain`.
    pub concurrency: Option<u32>,
    /// In place of `download_delay`.
    pub delay: Option<Seconds>,
    /// In place of `randomize_download_delay`.
    pub randomize_delay: Option<bool>,
}

pub(super) trait HasKind {
    const KIND: Kind;
}

macro_rules! kinds {
    ($($type:ty => $kind:ident,)*) => {
        $(impl HasKind for $type {
            const KIND: Kind = Kind::$kind;
        })*
    };
}

kinds! {
    bool => Bool,
    u32 => Count,
    u64 => Count,
    i32 => Integer,
    f64 => Number,
    Seconds => Seconds,
    PathBuf => Text,
    Option<PathBuf> => Text,
    Option<String> => Text,
    Option<Secret> => Text,
    Vec<String> => Texts,
    Vec<PathBuf> => Texts,
    Vec<Secret> => List,
    Vec<crate::model::Name> => List,
    Vec<u16> => Statuses,
    BTreeMap<String, Secret> => Table,
    Vec<BTreeMap<String, Secret>> => Tables,
    BTreeMap<String, Slot> => Slots,
}

macro_rules! choice {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $word:literal $(| $alias:literal)*,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $type {
            $(#[doc = concat!("`", $word, "`")] #[serde(rename = $word $(, alias = $alias)*)] $variant,)*
        }

        impl $type {
            /// The choice that `word` names, in any letter case.
            pub fn from_word(word: &str) -> Option<Self> {
                [$(($word, Self::$variant),)*].into_iter().find(|(known, _)| word.eq_ignore_ascii_case(known)).map(|(_, choice)| choice)
            }
        }

        impl HasKind for $type {
            const KIND: Kind = Kind::Choice(&[$($word,)*]);
        }
    };
}

choice! {
    /// When the HTTP cache answers instead of the site.
    CachePolicy {
        Replay = "replay",
        Rfc9111 = "rfc9111",
    }
}

choice! {
    /// How much of a page's URL its links send as `Referer`.
    ReferrerPolicy {
        NoReferrer = "no-referrer",
        NoReferrerWhenDowngrade = "no-referrer-when-downgrade",
        SameOrigin = "same-origin",
        Origin = "origin",
        StrictOrigin = "strict-origin",
        OriginWhenCrossOrigin = "origin-when-cross-origin",
        StrictOriginWhenCrossOrigin = "strict-origin-when-cross-origin",
        UnsafeUrl = "unsafe-url",
    }
}

choice! {
    /// Whether a CSV feed starts with a byte order mark.
    FeedEncoding {
        Utf8 = "utf-8" | "utf8" | "utf_8",
        Utf8Sig = "utf-8-sig" | "utf_8_sig",
    }
}

choice! {
    /// The least serious messages that are logged.
    LogLevel {
        Debug = "debug",
        Info = "info",
        Warning = "warning",
        Error = "error",
        Critical = "critical",
    }
}
