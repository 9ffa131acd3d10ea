//! The steps of a value, each of which is also the filter of the same name.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::data::{self, Element, null};
use super::scope::Context;
use super::script_data::ScriptData;
use super::surroundings::{Origin, Place};
use crate::document::{self, Match, Query};
use crate::extract::ValueError;
use crate::parse::{self, Conversion, ConversionOptions, JsonQuery, Pattern};
use crate::template::Diagnostic;

/// Takes one result, and says whether more are wanted.
pub type OnResult<'v> = &'v mut dyn FnMut(Value) -> ControlFlow<()>;

pub fn css(selector: &str) -> Result<Query, Diagnostic> {
    Query::css(selector).map_err(|error| {
        let diagnostic = Diagnostic::new(format!("invalid CSS selector: {}", error.message));
        let diagnostic = diagnostic.at(selector.get(error.offset..).unwrap_or_default());
        if document::is_xpath(selector) || resembles_xpath(selector) {
            diagnostic.hint("this looks like XPath; use `xpath`")
        } else {
            diagnostic
        }
    })
}

/// Whether it is an XPath that does not start like one, such as `h2/text()`.
pub fn resembles_xpath(text: &str) -> bool {
    text.contains(['/', '(', '@']) && Query::xpath(text).is_ok()
}

pub fn xpath(path: &str) -> Result<Query, Diagnostic> {
    Query::xpath(path).map_err(|error| {
        Diagnostic::new(format!("invalid XPath selector: {}", error.message))
            .at(path.get(error.offset..).unwrap_or_default())
    })
}

/// CSS or XPath, told apart by how it starts.
pub fn selector(text: &str) -> Result<Query, Diagnostic> {
    if document::is_xpath(text) { xpath(text) } else { css(text) }
}

pub fn json_query(query: &str) -> Result<JsonQuery, Diagnostic> {
    JsonQuery::new(query).map_err(|why| Diagnostic::new(format!("invalid JMESPath query: {why}")))
}

pub fn pattern(regex: &str) -> Result<Pattern, Diagnostic> {
    Pattern::new(regex).map_err(|why| Diagnostic::new(format!("invalid regex: {why}")))
}

pub fn conversion(type_name: &str, options: ConversionOptions) -> Result<Conversion, Diagnostic> {
    if !parse::TYPE_NAMES.contains(&type_name) {
        return Err(Diagnostic::not_among("type", type_name, parse::TYPE_NAMES));
    }
    Ok(Conversion::new(type_name, options)?)
}

/// A list of all that `produce` finds, or else the first or null.
pub fn gather(all: bool, produce: impl FnOnce(OnResult) -> Result<(), ValueError>) -> Result<Value, ValueError> {
    let (mut first, mut results) = (null(), Vec::new());
    produce(&mut |result| {
        if all {
            results.push(result);
            return ControlFlow::Continue(());
        }
        first = result;
        ControlFlow::Break(())
    })?;
    Ok(if all { results.into() } else { first })
}

/// Runs a selector on an element, on HTML text, or on each of a list of elements.
pub fn select(query: &Query, subject: &Value, trim: bool, context: &Context, take: OnResult) -> Result<(), ValueError> {
    if let Some(element) = Element::of(subject) {
        return select_in(query, element, trim, context, take).map(drop);
    }
    let is_markup_list = data::is_list(subject) && !data::is_json(subject);
    for one in if is_markup_list { data::elements(subject)?.collect() } else { vec![subject.clone()] } {
        if !one.is_none() && select_in(query, &context.markup(&one)?, trim, context, take)?.is_break() {
            break;
        }
    }
    Ok(())
}

fn select_in(
    query: &Query,
    element: &Element,
    trim: bool,
    context: &Context,
    take: OnResult,
) -> Result<ControlFlow<()>, ValueError> {
    let (mut flow, mut has_matched) = (ControlFlow::Continue(()), false);
    let ran = element.document.select(query, element.id, |found| {
        has_matched = true;
        flow = take(match found {
            Match::Node(node) if trim => element.at(node),
            Match::Node(node) => node.raw_text().into(),
            Match::Text(text) if trim && text.trim().is_empty() => return ControlFlow::Continue(()),
            Match::Text(text) | Match::Value(text) => if trim { text.trim() } else { &text }.into(),
            Match::Number(number) if number.fract() == 0.0 && number.abs() < 1e18 => (number as i64).into(),
            Match::Number(number) => Some(number).filter(|number| number.is_finite()).into(),
            Match::Bool(flag) => flag.into(),
            Match::Markdown(node) => context.null_on_error(super::content::markdown_of(&element.at(node), context)),
        });
        flow
    });
    ran.map_err(|error| error.message)?;
    if !has_matched && let Some(embedded) = context.embedded_markup(element)? {
        return select_in(query, &embedded, trim, context, take);
    }
    Ok(flow)
}

/// Cuts an element, or HTML text, at each match of `query`.
pub fn split(query: &Query, subject: &Value, context: &Context) -> Result<Vec<Value>, ValueError> {
    let element = context.markup(subject)?;
    let element = context.embedded_markup(&element)?.unwrap_or(element);
    let matches = query.all(element.node()).map_err(|error| error.message)?;
    let marks: Vec<_> =
        matches.into_iter().filter_map(|found| if let Match::Node(node) = found { Some(node) } else { None }).collect();
    Ok(element.node().split_at(&marks).into_iter().map(|piece| element.of_excerpt(piece)).collect())
}

/// The value as JSON: text is parsed, from where `after` ends. Null if `after` does not match.
pub fn as_json(
    subject: &Value,
    after: Option<&(String, Pattern)>,
    context: &Context,
) -> Result<Arc<ScriptData>, ValueError> {
    if !is_text(subject) {
        return Ok(Arc::new(ScriptData::without_code(subject.clone())));
    }
    let purpose = after.map_or("json".into(), |(regex, _)| Cow::Owned(format!("json after {regex}")));
    ScriptData::parse_once(context, &purpose, subject, || {
        let element = Element::of(subject);
        let text = element.map_or_else(|| data::text(subject), |element| Ok(element.subtree().raw_text().into()))?;
        let start = after.map_or(Ok(Some(0)), |(_, pattern)| pattern.end_of_first(&text))?;
        let scalar = start.filter(|_| after.is_some()).and_then(|start| scalar_at(&text, start));
        Ok(ScriptData::new(match (scalar, start.map(|start| text[start..].trim())) {
            (Some(scalar), _) => scalar,
            (None, None | Some("")) => serde_json::Value::Null,
            (None, Some(text)) => parse::json::find_marked_literal(text)
                .map_err(|why| ValueError::NoJson { text: data::quote(text), why })?,
        }))
    })
}

fn is_text(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::String | ValueKind::Bytes) || Element::of(value).is_some()
}

/// The number, string, boolean or null that a script has at `start`, or assigns there.
fn scalar_at(script: &str, start: usize) -> Option<serde_json::Value> {
    let rest = script[start..].trim_start();
    let assigned = rest.strip_prefix(['"', '\'']).unwrap_or(rest).trim_start().strip_prefix(['=', ':']);
    let is_assigned = assigned.is_some() || script[..start].trim_end().ends_with(['=', ':']);
    let rest = assigned.unwrap_or(rest).trim_start();
    // An object or an array, bare or in a string, is read as one.
    if rest.trim_start_matches(['"', '\'', '`']).starts_with(['{', '[']) {
        return None;
    }
    let (mut quote, mut is_escaped) = (None, false);
    let end = rest.find(|c| {
        match quote {
            _ if std::mem::take(&mut is_escaped) => {}
            Some(_) if c == '\\' => is_escaped = true,
            Some(open) => quote = Some(open).filter(|open| *open != c),
            None if matches!(c, '"' | '\'' | '`') => quote = Some(c),
            // Among a call's arguments, the data may well come after an id.
            None => return matches!(c, ';' | ')' | '}' | '<' | '\n') || (c == ',' && is_assigned),
        }
        false
    });
    parse::json::parse(&rest[..end.unwrap_or(rest.len())]).ok().filter(|value| !value.is_object() && !value.is_array())
}

pub fn query_json(
    query: &JsonQuery,
    after: Option<&(String, Pattern)>,
    subject: &Value,
    context: &Context,
) -> Result<Value, ValueError> {
    if !is_text(subject) {
        return if subject.is_none() { Ok(null()) } else { data::search(query, subject) };
    }
    let script = as_json(subject, after, context)?;
    let found = if script.json.is_none() { null() } else { data::search(query, &script.json)? };
    script.check(query.as_str(), &found, context);
    Ok(found)
}

/// Each match's first group, or else all of it.
pub fn find(pattern: &Pattern, subject: &Value, take: OnResult) -> Result<(), ValueError> {
    if subject.is_none() {
        return Ok(());
    }
    for found in pattern.extract(&data::scalar_text(subject)?) {
        if take(found?.into()).is_break() {
            break;
        }
    }
    Ok(())
}

pub fn convert(conversion: &Conversion, value: &Value, place: Place) -> Result<Value, ValueError> {
    let place = Place { element: Element::of(value), ..place };
    Ok(data::from_json(match (place.element, value.as_str()) {
        (Some(_), _) if conversion.makes_url() => conversion.apply_text(&link_text(value)?, &place)?,
        (Some(element), _) => conversion.apply_text(&conversion.text_of(element.subtree()), &place)?,
        (None, Some(text)) => {
            let may_be_joined = conversion.makes_number() && !matches!(place.origin, Origin::Data(_));
            place.scope.context.page.filter(|_| may_be_joined).map_or(Ok(()), |page| page.check_digits(text))?;
            conversion.apply_text(text, &place)?
        }
        (None, None) => conversion.apply(&data::to_json(value)?, &place)?,
    }))
}

/// The `year` option of a date. It may be text, as from a page's heading.
pub fn year(value: &Value) -> Result<Option<i32>, ValueError> {
    let year = data::integer(value).ok().filter(|year| (1000..=9999).contains(year)).map(|year| year as i32);
    if year.is_some() || value.is_none() { Ok(year) } else { Err(ValueError::expected("a year of four digits", value)) }
}

/// Where an element leads: its `href` or `src`, or in XML its text.
pub fn element_link(element: &Element) -> Option<Cow<'_, str>> {
    let node = element.start_tag();
    node.attr("href").or_else(|| node.attr("src")).or_else(|| element.is_xml.then(|| element.text().into()))
}

/// The value as the text of a link.
pub fn link_text(value: &Value) -> Result<Cow<'_, str>, ValueError> {
    Element::of(value).and_then(element_link).map_or_else(|| data::scalar_text(value), Ok)
}
