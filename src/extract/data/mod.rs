//! The values that steps and templates pass around.
//!
//! They are minijinja's, with objects of our own that point into a page instead of copying it. Null is `none`, never
//! Jinja's `undefined`.

mod csv;
mod json;
mod large;
mod objects;

use std::borrow::Cow;

use minijinja::Value;
use minijinja::value::ValueKind;

pub use self::csv::{column_custom, count_left_out_rows, csv_options, from_csv};
use self::json::{Exact, Shared};
pub use self::json::{
    from_integer, from_items, from_json, from_json_lines, from_json_text, from_pairs, lazy_results, search, to_json,
    with_json,
};
pub use self::objects::{Dict, Element, Generator, headers};
use super::ValueError;
use crate::parse::Decimal;

/// The most values that a generator may give at once. Only start requests draw on one lazily.
const MAX_GENERATED: usize = 5_000_000;
/// The longest text that a template may build, in bytes.
const MAX_TEXT: usize = 1 << 30;
/// How much of a text a message quotes, in characters.
const QUOTED: usize = 120;

pub type Elements = Box<dyn Iterator<Item = Value> + Send>;

pub fn null() -> Value {
    Value::from(())
}

pub fn defined(value: Value) -> Value {
    if value.is_undefined() { null() } else { value }
}

/// The value as operators and Jinja's filters must see it: elements as their text, exact numbers as floats.
pub fn plain(value: Value) -> Value {
    if value.as_object().is_none() {
        return defined(value);
    }
    if let Some(element) = Element::of(&value) {
        element.text().into()
    } else if let Some(exact) = value.downcast_object_ref::<Exact>() {
        exact.approximate()
    } else if let Some(list) = value.downcast_object_ref::<Vec<Value>>() {
        let is_plain = list.iter().all(|element| element.as_object().is_none());
        if is_plain { value } else { list.iter().cloned().map(plain).collect() }
    } else if let Some(Dict(members)) = value.downcast_object_ref() {
        let is_plain = members.values().all(|member| member.as_object().is_none());
        if is_plain { value } else { Dict::value(members.iter().map(|(key, one)| (key.clone(), plain(one.clone())))) }
    } else if value.downcast_object_ref::<Generator>().is_some() {
        Generator::value(value.len().unwrap_or(0), move |at| plain(get(&value, &at.into())))
    } else {
        value
    }
}

pub fn is_true(value: &Value) -> bool {
    if value.kind() == ValueKind::Plain { plain(value.clone()).is_true() } else { value.is_true() }
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// Whether it is null, or has a null anywhere inside.
pub fn holds_null(value: &Value) -> bool {
    match value.kind() {
        ValueKind::Map => entries(value).is_ok_and(|entries| entries.iter().any(|(_, member)| holds_null(member))),
        _ if is_list(value) => elements(value).is_ok_and(|mut elements| elements.any(|element| holds_null(&element))),
        _ => value.is_none(),
    }
}

/// Null, `""` or `[]`, which a fallback passes over.
pub fn is_blank(value: &Value) -> bool {
    value.is_none()
        || value.as_str() == Some("")
        || (is_list(value) && !value.is_true())
        || Element::of(value).is_some_and(|element| element.text().is_empty())
}

/// `container[key]`, or null. The keys of an element are its attributes.
pub fn get(container: &Value, key: &Value) -> Value {
    if let Some(shared) = container.downcast_object::<Shared>() {
        return shared.child(key);
    }
    match (Element::of(container), key.as_str()) {
        (Some(element), Some(name)) => element.start_tag().attr(name).into(),
        (Some(element), None) => get(&element.text().into(), key),
        (None, _) => container.get_item(key).map(defined).unwrap_or_else(|_| null()),
    }
}

/// The elements of a list, however many; or else the value itself, unless it is null.
pub fn stream(value: Value) -> Elements {
    match (value.kind(), value.len()) {
        (ValueKind::Seq, Some(length)) => Box::new((0..length).map(move |at| get(&value, &at.into()))),
        (ValueKind::Seq | ValueKind::Iterable, _) => Box::new(value.try_iter().into_iter().flatten().map(defined)),
        _ => Box::new(Some(value).filter(|value| !value.is_none()).into_iter()),
    }
}

/// Like [`stream`], for a caller that will hold them all.
pub fn one_or_many(value: Value) -> Result<Elements, ValueError> {
    check_count(&value)?;
    Ok(stream(value))
}

/// What a `for` loop goes over: a list's elements, a table's keys or a text's characters.
pub fn elements(value: &Value) -> Result<Elements, ValueError> {
    if is_list(value) {
        return one_or_many(value.clone());
    }
    let iterable = if value.kind() == ValueKind::Map { value.clone() } else { plain(value.clone()) };
    let elements = iterable.try_iter().map_err(|_| ValueError::expected("a list", value))?;
    Ok(Box::new(elements))
}

/// The list in a form whose every position is quick to reach.
pub fn indexable(list: Value) -> Result<Value, ValueError> {
    Ok(if list.kind() == ValueKind::Seq { list } else { one_or_many(list)?.collect() })
}

/// Refuses a lazy list that is too long to hold.
pub fn check_count(value: &Value) -> Result<(), ValueError> {
    let is_held = value.downcast_object_ref::<Vec<Value>>().is_some() || is_json(value);
    if is_held || !is_list(value) {
        return Ok(());
    }
    let count = value.len().unwrap_or_else(|| stream(value.clone()).take(MAX_GENERATED + 1).count());
    if count > MAX_GENERATED {
        return Err(ValueError::TooManyValues(MAX_GENERATED));
    }
    Ok(())
}

pub fn check_length(bytes: usize) -> Result<(), ValueError> {
    if bytes > MAX_TEXT { Err(ValueError::TextTooLong) } else { Ok(()) }
}

pub fn bounded(text: String) -> Result<String, ValueError> {
    check_length(text.len()).map(|()| text)
}

/// The value as it is written into text: null as nothing, lists and tables as JSON.
pub fn text(value: &Value) -> Result<Cow<'_, str>, ValueError> {
    Ok(match value.kind() {
        ValueKind::String => value.as_str().unwrap_or_default().into(),
        ValueKind::None | ValueKind::Undefined => "".into(),
        ValueKind::Bool => if value.is_true() { "true" } else { "false" }.into(),
        ValueKind::Number | ValueKind::Plain => value.to_string().into(),
        ValueKind::Bytes => return Err(ValueError::Binary),
        _ => to_json(value)?.to_string().into(),
    })
}

/// Like [`text`], where a list or a table would be a mistake.
pub fn scalar_text(value: &Value) -> Result<Cow<'_, str>, ValueError> {
    if is_list(value) || value.kind() == ValueKind::Map {
        return Err(ValueError::expected("text", value));
    }
    text(value)
}

pub fn optional_text(value: &Value) -> Result<Option<String>, ValueError> {
    (!value.is_none()).then(|| scalar_text(value).map(Cow::into_owned)).transpose()
}

/// One text or a list of them, without the nulls.
pub fn texts(value: &Value) -> Result<Vec<String>, ValueError> {
    let present = one_or_many(value.clone())?.filter(|element| !element.is_none());
    present.map(|element| text(&element).map(Cow::into_owned)).collect()
}

/// The texts of those `values` that are not null.
pub fn join(values: impl Iterator<Item = Value>, separator: &str) -> Result<String, ValueError> {
    let mut joined = String::with_capacity(64);
    for (at, value) in values.filter(|value| !value.is_none()).enumerate() {
        joined.push_str(if at == 0 { "" } else { separator });
        joined.push_str(&text(&value)?);
        check_length(joined.len())?;
    }
    Ok(joined)
}

/// A whole number, which may be written as text.
pub fn integer(value: &Value) -> Result<i64, ValueError> {
    let value = plain(value.clone());
    let integer = value.as_str().map_or_else(|| value.as_i64(), |text| text.trim().parse().ok());
    integer.ok_or_else(|| ValueError::expected("a whole number", &value))
}

/// The keys and values of a table. Null has none.
pub fn pairs(table: &Value) -> Result<impl Iterator<Item = (Value, Value)> + use<>, ValueError> {
    if !table.is_none() && table.kind() != ValueKind::Map {
        return Err(ValueError::expected("a table", table));
    }
    let table = table.clone();
    Ok(elements(&table)?.map(move |key| (key.clone(), get(&table, &key))))
}

/// Like [`pairs`], with the keys as text.
pub fn entries(table: &Value) -> Result<Vec<(String, Value)>, ValueError> {
    pairs(table)?.map(|(key, value)| Ok((text(&key)?.into_owned(), value))).collect()
}

/// A number's digits.
pub fn decimal(value: &Value) -> Option<Decimal> {
    let is_number = value.kind() == ValueKind::Number || value.downcast_object_ref::<Exact>().is_some();
    is_number.then(|| Decimal::parse(&value.to_string()))?
}

/// The start of a text, quoted so that it is safe to print.
pub fn quote(text: &str) -> String {
    let text = super::environment::hide_secrets(text);
    match text.char_indices().nth(QUOTED) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The value as a message names it.
pub fn describe(value: &Value) -> String {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => "null".into(),
        ValueKind::Seq | ValueKind::Iterable => "a list".into(),
        ValueKind::Map => "a table".into(),
        ValueKind::Bytes => "binary data".into(),
        _ if value.kind() == ValueKind::String || Element::of(value).is_some() => quote(&value.to_string()),
        _ => text(value).unwrap_or_default().into_owned(),
    }
}

/// Whether it is an array or object of a JSON document.
pub fn is_json(value: &Value) -> bool {
    value.downcast_object_ref::<Shared>().is_some()
}
