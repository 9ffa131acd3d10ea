//! JSON as template values, and back.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::{Number, Value as Json};

use super::csv::Column;
use super::large::Source;
use super::{Element, Generator, MAX_GENERATED, null};
use crate::extract::ValueError;
use crate::model::Item;
use crate::parse::json::{Outline, Part};
use crate::parse::{self, JsonQuery, JsonStep};

/// A text of more bytes than this is parsed a record at a time, which takes a second pass but far less memory.
const LARGE_TEXT: usize = 1 << 20;

/// An array or object inside a JSON document, which all the values taken from it share.
#[derive(Debug)]
pub(super) enum Shared {
    Root(Json),
    /// The rows of a CSV file, whose header people spell in many ways.
    Rows(Json, OnceLock<Vec<Column>>),
    /// Found again from its parent at each use, because a value cannot hold a borrow.
    Child(Arc<Shared>, Value),
    /// Not parsed, unless something needs all of it at once.
    Large(Arc<Source>, Arc<Outline>),
}

impl Shared {
    pub fn json(&self) -> &Json {
        match self {
            Self::Root(json) | Self::Rows(json, _) => json,
            Self::Child(parent, key) => parent.member(key).unwrap_or(&Json::Null),
            Self::Large(source, outline) => outline.whole(&source.text),
        }
    }

    fn is_array(&self) -> bool {
        if let Self::Large(_, outline) = self { outline.keys.is_none() } else { self.json().is_array() }
    }

    fn member(&self, key: &Value) -> Option<&Json> {
        let json = self.json();
        member(json, key).or_else(|| {
            let is_row = matches!(self, Self::Child(parent, _) if matches!(**parent, Self::Rows(..)));
            parse::find_column(json.as_object().filter(|_| is_row)?, key.as_str()?)
        })
    }

    pub fn child(self: Arc<Self>, key: &Value) -> Value {
        self.find(key).unwrap_or_else(null)
    }

    fn find(self: Arc<Self>, key: &Value) -> Option<Value> {
        if let Self::Large(source, outline) = &*self {
            let at = match &outline.keys {
                Some(keys) => *keys.get(&*name(key)?)?,
                None => position(key, outline.parts.len())?,
            };
            return Some(source.value(outline.parts.get(at)?));
        }
        Some(match self.member(key)? {
            Json::Array(_) | Json::Object(_) => Value::from_object(Self::Child(self, key.clone())),
            Json::String(text) => text.into(),
            scalar => from_json(scalar.clone()),
        })
    }
}

fn member<'j>(json: &'j Json, key: &Value) -> Option<&'j Json> {
    match json {
        Json::Object(members) => members.get(&*name(key)?),
        Json::Array(elements) => elements.get(position(key, elements.len())?),
        _ => None,
    }
}

/// The keys of JSON and TOML are always text, so a lookup table is as often indexed by a number.
fn name(key: &Value) -> Option<Cow<'_, str>> {
    key.as_str().map(Cow::Borrowed).or_else(|| super::scalar_text(key).ok().filter(|_| !key.is_none()))
}

fn position(key: &Value, length: usize) -> Option<usize> {
    let at = key.as_i64()?;
    usize::try_from(if at < 0 { at + length as i64 } else { at }).ok()
}

impl Object for Shared {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.is_array() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.clone().find(key).map(super::plain)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let keys = match &**self {
            Self::Large(_, outline) => outline.keys.as_ref().map(|keys| keys.keys().map(Value::from).collect()),
            _ => self.json().as_object().map(|members| members.keys().map(Value::from).collect()),
        };
        keys.map_or_else(|| Enumerator::Seq(self.enumerator_len().unwrap_or(0)), Enumerator::Values)
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        if let Self::Large(_, outline) = &**self {
            return Some(outline.keys.as_ref().map_or(outline.parts.len(), |keys| keys.len()));
        }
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

/// The value of JSON text.
pub fn from_json_text(text: &Arc<str>) -> Result<Value, ValueError> {
    if text.len() <= LARGE_TEXT {
        return Ok(from_json(parse::json::parse(text)?));
    }
    Ok(Source::new(text.clone()).value(&Part::of(text)?))
}

/// The list of the readable lines of JSON Lines, and a message on any others.
pub fn from_json_lines(text: &Arc<str>) -> Result<(Value, Option<String>), ValueError> {
    if text.len() <= LARGE_TEXT {
        let (values, problem) = parse::json::read_lines(text, |line| parse::json::parse(&text[line]))?;
        return Ok((from_json(values.into()), problem));
    }
    let (parts, problem) =
        parse::json::read_lines(text, |line| Part::of(&text[line.clone()]).map(|_| Part::Small(line)))?;
    Ok((Source::new(text.clone()).value(&Part::large(parts, None)), problem))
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
pub fn to_json(value: &Value) -> Result<Json, ValueError> {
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
            Some(Shared::Large(source, outline)) => outline.read(&source.text),
            Some(shared) => shared.json().clone(),
            None if super::is_list(value) => {
                super::elements(value)?.map(|one| to_json(&one)).collect::<Result<_, _>>()?
            }
            None => {
                let members = super::entries(value)?.into_iter().map(|(name, member)| Ok((name, to_json(&member)?)));
                members.collect::<Result<_, ValueError>>()?
            }
        },
        ValueKind::Invalid => return Err(ValueError::invalid(value.to_string())),
        _ => super::text(value)?.into(),
    })
}

/// Lends the value as JSON, with no copy if it is JSON already.
pub fn with_json<T>(value: &Value, read: impl FnOnce(&Json) -> T) -> Result<T, ValueError> {
    Ok(match value.downcast_object_ref::<Shared>() {
        Some(shared) => read(shared.json()),
        None => read(&to_json(value)?),
    })
}

/// Runs a JMESPath query. The result of a plain path shares the document.
pub fn search(query: &JsonQuery, document: &Value) -> Result<Value, ValueError> {
    if let Some(path) = query
        .plain_path()
        .filter(|_| super::is_json(document) || document.downcast_object_ref::<super::Dict>().is_some())
    {
        return Ok(follow(path, document));
    }
    if let Some(array) = large_array(query, document) {
        return Ok(array);
    }
    Ok(from_json(with_json(document, |json| query.search(json).map(Cow::into_owned))??))
}

/// The elements of a query's result as a list that parses each when it is read, if that is a large array.
pub fn lazy_results(query: &JsonQuery, document: &Value) -> Option<Value> {
    let array = large_array(query, document)?;
    let length = array.len()?;
    // Like any list of results it is not JSON itself, unless it is too long to be anything else.
    Some(if length > MAX_GENERATED {
        array
    } else {
        Generator::value(length, move |at| super::get(&array, &at.into()))
    })
}

/// A query's result, if that is a large array of the document as it stands.
fn large_array(query: &JsonQuery, document: &Value) -> Option<Value> {
    let Shared::Large(..) = document.downcast_object_ref()? else { return None };
    let found = follow(query.plain_path().or(query.projected_path())?, document);
    let Shared::Large(source, outline) = found.downcast_object_ref()? else { return None };
    let is_result = outline.keys.is_none() && (query.plain_path().is_some() || outline.is_flat(&source.text));
    is_result.then_some(found)
}

fn follow(path: &[JsonStep], document: &Value) -> Value {
    path.iter().fold(document.clone(), |value, step| match (step, value.downcast_object::<Shared>()) {
        (JsonStep::Key(name), Some(shared)) => shared.child(&name.into()),
        (JsonStep::Index(at), Some(shared)) if shared.is_array() => shared.child(&(*at).into()),
        (JsonStep::Key(name), None) if value.kind() == ValueKind::Map => super::get(&value, &name.into()),
        (JsonStep::Index(at), None) if super::is_list(&value) => super::get(&value, &(*at).into()),
        _ => null(),
    })
}
