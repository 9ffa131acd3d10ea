//! The data of Next.js's app router, which scripts push in chunks of React's "flight" format.
//!
//! The chunks add up to rows such as `1a:{"name":"Mug"}`. A string such as `"$1a"` refers to a row.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{AppStateError, Expansion, scripts};
use crate::document::Document;
use crate::parse::budget::Budget;
use crate::parse::json::{self, Parser};

/// An object of the rows by their ids. A row that another refers to stands there instead.
pub(super) fn app_router(page: &Document, budget: &Budget) -> Result<Value, AppStateError> {
    let rows = Rows { by_id: rows(page)?, inlined: RefCell::default() };
    let mut state = Map::new();
    for (id, row) in &rows.by_id {
        state.insert(id.clone(), Expansion::new(budget).follow(id.clone(), |expansion| rows.expand(row, expansion))?);
    }
    state.retain(|id, _| id == "0" || !rows.inlined.borrow().contains(id));
    Ok(if state.is_empty() { Value::Null } else { state.into() })
}

/// The text of each JSON-LD script that Next.js would add to the page.
pub(in crate::parse) fn pushed_jsonld(page: &Document) -> Vec<String> {
    let mut found = Vec::new();
    if !page.source().contains("__next_") {
        return found;
    }
    let rows = rows(page).unwrap_or_default();
    let mut waiting: Vec<_> = pushed(page, "__next_s").into_iter().flatten().collect();
    waiting.extend(rows.values().cloned());
    waiting.reverse();
    while let Some(value) = waiting.pop() {
        if value["type"] == "application/ld+json" {
            let text = value["dangerouslySetInnerHTML"]["__html"].as_str().or(value["children"].as_str());
            let in_row = text.and_then(|text| rows.get(text.strip_prefix('$')?)?.as_str());
            found.extend(in_row.or(text).map(str::to_owned));
        }
        match value {
            Value::Array(values) => waiting.extend(values.into_iter().rev()),
            Value::Object(members) => waiting.extend(members.into_iter().rev().map(|(_, member)| member)),
            _ => {}
        }
    }
    found
}

/// The argument of each `push` onto the array `name`.
fn pushed(page: &Document, name: &str) -> Vec<Result<Value, AppStateError>> {
    let mut arguments = Vec::new();
    for script in scripts(page).map(|script| script.raw_text()) {
        let mut rest = script.as_str();
        while let Some((_, after)) = rest.split_once(name) {
            rest = after;
            // Both `x.push(` and `(x=x||[]).push(`.
            if let Some(argument) = after.trim_start_matches(['|', '[', ']', ')', ' ']).strip_prefix(".push(") {
                let mut parser = Parser::for_data(argument, 0);
                arguments.push(parser.value().map_err(Into::into));
                rest = parser.rest();
            }
        }
    }
    arguments
}

fn rows(page: &Document) -> Result<Map<String, Value>, AppStateError> {
    let chunks = pushed(page, "__next_f").into_iter().collect::<Result<Vec<_>, _>>()?;
    let flight: String = chunks.iter().filter(|chunk| chunk[0] == 1).filter_map(|chunk| chunk[1].as_str()).collect();
    let (mut rows, mut rest) = (Map::new(), flight.as_str());
    while let Some((id, row)) = rest.split_once(':') {
        let id = id.trim().to_owned();
        // A long text has its length in bytes in place of a line break.
        if let Some((length, text)) = row.strip_prefix('T').and_then(|row| row.split_once(',')) {
            let split = usize::from_str_radix(length, 16).ok().and_then(|length| text.split_at_checked(length));
            let (text, after) = split.ok_or(AppStateError::UnknownForm)?;
            rows.insert(id, text.into());
            rest = after;
            continue;
        }
        let (line, after) = row.split_once('\n').unwrap_or((row, ""));
        // A capital letter marks a module, a hint or an error, which are no data.
        if !line.starts_with(|c: char| c.is_ascii_uppercase()) && !line.is_empty() {
            rows.insert(id, json::parse(line)?);
        }
        rest = after;
    }
    Ok(rows)
}

struct Rows {
    by_id: Map<String, Value>,
    inlined: RefCell<HashSet<String>>,
}

impl Rows {
    fn expand(&self, value: &Value, expansion: &mut Expansion<String>) -> Result<Value, AppStateError> {
        let Some(reference) = value.as_str().and_then(|text| text.strip_prefix('$')) else {
            return expansion.copy(value, &|expansion, member| self.expand(member, expansion));
        };
        let mut path = reference.split(':');
        let row = path.next().and_then(|id| self.by_id.get_key_value(id));
        match (row, reference.split_at_checked(1)) {
            (Some((id, row)), _) => {
                self.inlined.borrow_mut().extend((id == reference).then(|| id.clone()));
                let found = path.fold(row, |value, key| match (value.is_array(), key.parse::<usize>()) {
                    (true, Ok(at)) => &value[at],
                    // An element is written as `["$", tag, key, props]`.
                    (true, _) if key == "props" => &value[3],
                    _ => &value[key],
                });
                match row.as_str() {
                    // A row of text is never a reference, whatever it starts with.
                    Some(text) => expansion.budget.spend(text.len()).map(|()| row.clone()).map_err(Into::into),
                    None => expansion.follow(reference.to_owned(), |expansion| self.expand(found, expansion)),
                }
            }
            (_, Some(("$", _))) => Ok(reference.into()),
            (_, Some(("D", date))) => Ok(date.into()),
            (_, Some(("n", digits))) => Ok(json::parse(digits)?),
            _ if matches!(reference, "undefined" | "NaN" | "Infinity" | "-Infinity") => Ok(Value::Null),
            // Components and promises keep their references, and their rows stay apart.
            _ => Ok(value.clone()),
        }
    }
}
