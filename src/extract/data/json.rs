//! JSON as template values, and back.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::{Number, Value as Json};

use super::{Element, null};
use crate::base::Item;
use crate::extract::read::{self, JsonQuery, JsonStep};

/// An array or object inside a JSON document, which all the values taken from it share.
#[derive(Debug)]
pub(super) enum Shared {
    Root(Json),
    /// The rows of a CSV file, whose header people spell in many ways.
    Rows(Json),
    /// Found again from its parent at each use, because a value cannot hold a borrow.
    Child(Arc<Shared>, Value),
}

impl Shared {
    fn json(&self) -> &Json {
        match self {
            Self::Root(json) | Self::Rows(json) => json,
            Self::Child(parent, key) => parent.member(key).unwrap_or(&Json::Null),
        }
    }

    fn member(&self, key: &Value) -> Option<&Json> {
        let json = self.json();
        member(json, key).or_else(|| {
            let is_row = matches!(self, Self::Child(parent, _) if matches!(**parent, Self::Rows(_)));
            read::find_column(json.as_object().filter(|_| is_row)?, key.as_str()?)
        })
    }

    pub fn child(self: Arc<Self>, key: &Value) -> Value {
        match self.member(key) {
            Some(Json::Array(_) | Json::Object(_)) => Value::from_object(Self::Child(self, key.clone())),
            Some(Json::String(text)) => text.into(),
            Some(scalar) => from_json(scalar.clone()),
            None => null(),
        }
    }
}

fn member<'j>(json: &'j Json, key: &Value) -> Option<&'j Json> {
    match (json, key.as_str()) {
        (Json::Object(members), Some(name)) => members.get(name),
        // The keys of JSON and TOML are always text, so a lookup table is as often indexed by a number.
        (Json::Object(members), None) => members.get(&*super::scalar_text(key).ok().filter(|_| !key.is_none())?),
        (Json::Array(elements), None) => {
            let at = key.as_i64()?;
            elements.get(usize::try_from(if at < 0 { at + elements.len() as i64 } else { at }).ok()?)
        }
        _ => None,
    }
}

impl Object for Shared {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.json().is_array() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.member(key).map(|_| super::plain(self.clone().child(key)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.json() {
            Json::Object(members) => Enumerator::Values(members.keys().map(Value::from).collect()),
            _ => Enumerator::Seq(self.enumerator_len().unwrap_or(0)),
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        let json = self.json();
        json.as_array().map(Vec::len).or_else(|| json.as_object().map(|members| members.len()))
    }
}

/// A number that keeps its digits until something computes with it.
#[derive(Debug)]
pub(super) struct Exact(Number);

impl Exact {
    pub fn approximate(&self) -> Value {
        self.0.as_f64().into()
    }
}

impl Object for Exact {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

pub fn from_integer(integer: i128) -> Value {
    i64::try_from(integer).map_or_else(|_| integer.into(), Value::from)
}

pub fn from_json(json: Json) -> Value {
    match json {
        Json::Null => null(),
        Json::Bool(flag) => flag.into(),
        Json::String(text) => text.into(),
        Json::Number(number) => number.as_i128().map_or_else(|| Value::from_object(Exact(number)), from_integer),
        container => Value::from_object(Shared::Root(container)),
    }
}

/// The rows of CSV text, as a list of tables.
pub fn from_csv(text: &str) -> Result<Value, String> {
    Ok(Value::from_object(Shared::Rows(read::csv_rows(text)?.into())))
}

/// A table of the given members.
pub fn from_pairs<K: ToString>(pairs: impl IntoIterator<Item = (K, Json)>) -> Value {
    from_json(pairs.into_iter().map(|(name, value)| (name.to_string(), value)).collect())
}

/// A list of the items' fields.
pub fn from_items(items: &[Item]) -> Value {
    from_json(items.iter().map(|item| Json::from(item.fields.clone())).collect())
}

/// The value as an item holds it.
pub fn to_json(value: &Value) -> Result<Json, String> {
    Ok(match value.kind() {
        ValueKind::None | ValueKind::Undefined => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if value.is_integer() => value.to_string().parse().map_or(Json::Null, Json::Number),
        ValueKind::Number => f64::try_from(value.clone()).map_or(Json::Null, Json::from),
        ValueKind::Plain => match (Element::of(value), value.downcast_object_ref::<Exact>()) {
            (Some(element), _) => element.text().into(),
            (_, Some(Exact(number))) => number.clone().into(),
            _ => value.to_string().into(),
        },
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => match value.downcast_object_ref::<Shared>() {
            Some(shared) => shared.json().clone(),
            None if super::is_list(value) => {
                super::elements(value)?.map(|one| to_json(&one)).collect::<Result<_, _>>()?
            }
            None => {
                let members = super::entries(value)?.into_iter().map(|(name, member)| Ok((name, to_json(&member)?)));
                members.collect::<Result<_, String>>()?
            }
        },
        ValueKind::Invalid => return Err(value.to_string()),
        _ => super::text(value)?.into(),
    })
}

/// Lends the value as JSON, with no copy if it is JSON already.
pub fn with_json<T>(value: &Value, read: impl FnOnce(&Json) -> T) -> Result<T, String> {
    Ok(match value.downcast_object_ref::<Shared>() {
        Some(shared) => read(shared.json()),
        None => read(&to_json(value)?),
    })
}

/// Runs a JMESPath query. The result of a plain path shares the document.
pub fn search(query: &JsonQuery, document: &Value) -> Result<Value, String> {
    if let Some(path) = query.plain_path()
        && document.downcast_object_ref::<Shared>().is_some()
    {
        return Ok(path.iter().fold(document.clone(), |value, step| match (step, value.downcast_object::<Shared>()) {
            (JsonStep::Key(name), Some(shared)) => shared.child(&name.into()),
            (JsonStep::Index(at), Some(shared)) if shared.json().is_array() => shared.child(&(*at).into()),
            _ => null(),
        }));
    }
    with_json(document, |json| query.search(json).map(Cow::into_owned))?.map(from_json)
}
