//! Nuxt's state. Version 3 writes a flat array whose members refer to one another by position. Version 2 writes a
//! function, whose parameters stand for the values that are used more than once.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::{AppStateError, Expansion};
use crate::parse::budget::Budget;
use crate::parse::dates::now_text;
use crate::parse::json::{self, Parser};

pub(super) fn version_3(text: &str, budget: &Budget) -> Result<Value, AppStateError> {
    let Value::Array(table) = json::parse(text)? else { return Err(AppStateError::UnknownForm) };
    entry(&table, &0.into(), &mut Expansion::new(budget))
}

/// Negative positions stand for `undefined`, `NaN` and the like.
fn entry(table: &[Value], position: &Value, expansion: &mut Expansion<u64>) -> Result<Value, AppStateError> {
    let Some(position) = position.as_u64() else { return Ok(Value::Null) };
    let value = usize::try_from(position).ok().and_then(|at| table.get(at)).ok_or(AppStateError::UnknownForm)?;
    let member = |expansion: &mut Expansion<u64>, position: &Value| entry(table, position, expansion);
    expansion.follow(position, |expansion| {
        let Some([Value::String(kind), parts @ ..]) = value.as_array().map(Vec::as_slice) else {
            return expansion.copy(value, &member);
        };
        let first = parts.first().unwrap_or(&Value::Null);
        match kind.as_str() {
            "Date" | "RegExp" | "URL" if first.is_string() => expansion.copy(first, &member),
            "BigInt" => Ok(json::parse(first.as_str().unwrap_or_default())?),
            "Set" => expansion.copy(&parts.into(), &member),
            // `null` is an object with no prototype. Its keys are written out, while those of a `Map` are positions.
            "Map" | "null" => {
                let name = |key: &Value| match key.as_u64().and_then(|at| table.get(at as usize)).unwrap_or(key) {
                    Value::String(name) => name.clone(),
                    other => other.to_string(),
                };
                expansion.copy(&parts.chunks_exact(2).map(|pair| (name(&pair[0]), pair[1].clone())).collect(), &member)
            }
            // These hold a falsy value as JSON text, with `_` for `undefined`.
            "EmptyRef" | "EmptyShallowRef" => {
                Ok(member(expansion, first)?.as_str().and_then(|text| json::parse(text).ok()).unwrap_or_default())
            }
            // `Reactive`, `Ref`, and the wrappers that a site adds.
            _ => member(expansion, first),
        }
    })
}

type Variables = HashMap<String, Value>;

/// `code` is what is assigned to `__NUXT__`: a literal, or `(function(a,b){a.id=1;return {...}}({},2))`.
pub(super) fn version_2(code: &str, budget: &Budget) -> Result<Value, AppStateError> {
    let mut parser = Parser::for_script(code);
    while parser.eat("(") {}
    let (state, variables) = match parser.eat("function") {
        true => call(&mut parser)?,
        false => (parser.value()?, Variables::new()),
    };
    substitute(&state, &variables, &mut Expansion::new(budget))
}

/// What the function returns, and its parameters' values once its assignments are made.
fn call(parser: &mut Parser) -> Result<(Value, Variables), AppStateError> {
    let expect = |parser: &mut Parser, token| parser.eat(token).then_some(()).ok_or(AppStateError::UnknownForm);
    let (mut names, mut assignments) = (Vec::new(), Vec::new());
    expect(parser, "(")?;
    while !parser.eat(")") {
        names.push(parser.key().ok_or(AppStateError::UnknownForm)?);
        parser.eat(",");
    }
    expect(parser, "{")?;
    loop {
        let name = parser.key().ok_or(AppStateError::UnknownForm)?;
        if name == "return" {
            break;
        }
        let is_dotted = parser.eat(".");
        let key = (is_dotted || parser.eat("[")).then(|| parser.key()).flatten().ok_or(AppStateError::UnknownForm)?;
        parser.eat("]");
        expect(parser, "=")?;
        assignments.push((name, key, parser.member()?));
        expect(parser, ";")?;
    }
    let state = parser.value()?;
    parser.eat(";");
    expect(parser, "}")?;
    parser.eat(")");
    expect(parser, "(")?;
    let mut arguments = Vec::new();
    while !parser.eat(")") {
        let argument = parser.member()?;
        arguments.push(json::as_code(&argument).and_then(constructed).unwrap_or(argument));
        parser.separator(b')')?;
    }
    let mut variables: Variables =
        names.into_iter().zip(arguments.into_iter().chain(std::iter::repeat(Value::Null))).collect();
    for (name, key, value) in assignments {
        match (variables.get_mut(&name), key.parse::<usize>()) {
            (Some(Value::Object(members)), _) => drop(members.insert(key, value)),
            (Some(Value::Array(values)), Ok(at)) if at == values.len() => values.push(value),
            _ => return Err(AppStateError::UnknownForm),
        }
    }
    Ok((state, variables))
}

/// The calls with which Nuxt 2 makes an empty array or object, or a date.
fn constructed(code: &str) -> Option<Value> {
    let (callee, argument) = code.strip_suffix(')')?.split_once('(')?;
    match callee {
        "Array" => Some(Value::Array(Vec::new())),
        "Object.create" => Some(Value::Object(Default::default())),
        "new Date" => Some(now_text(Timestamp::from_millisecond(argument.parse().ok()?).ok()?).into()),
        _ => None,
    }
}

fn substitute<'v>(
    value: &Value,
    variables: &'v Variables,
    expansion: &mut Expansion<&'v str>,
) -> Result<Value, AppStateError> {
    let code = json::as_code(value);
    match code.and_then(|name| variables.get_key_value(name)) {
        Some((name, value)) => expansion.follow(name, |expansion| substitute(value, variables, expansion)),
        None => {
            let built = code.and_then(constructed);
            expansion
                .copy(built.as_ref().unwrap_or(value), &|expansion, member| substitute(member, variables, expansion))
        }
    }
}
