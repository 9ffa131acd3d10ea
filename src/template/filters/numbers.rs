//! Filters on numbers.

use minijinja::Value;

use super::Call;
use crate::extract::ValueError;
use crate::extract::data::{self, Element, null};
use crate::parse::{Decimal, Rounding};
use crate::template::args::Args;
use crate::template::{jinja, operators};

pub fn int(call: &Call) -> Result<Value, ValueError> {
    let base = call.args.integer("base")?.unwrap_or(10);
    or_default(call, "int", |input| match input.as_str() {
        Some(text) if base != 10 => {
            let args = Args { positional: Vec::new(), named: vec![("base".into(), base.into())] };
            jinja::filter("int", text.trim().into(), &args).ok()
        }
        _ => whole(number(input)?, Rounding::TowardZero),
    })
}

pub fn float(call: &Call) -> Result<Value, ValueError> {
    or_default(call, "float", |input| Some(number(input)?.to_json()?.as_f64()?.into()))
}

/// A number, a boolean, or text that Python would read as a number.
fn number(value: &Value) -> Option<Decimal> {
    data::decimal(value).or_else(|| match data::plain(value.clone()) {
        text if text.as_str().is_some() => Decimal::parse(text.as_str()?.trim()),
        other => Decimal::parse(&operators::float(&other)?.to_string()),
    })
}

/// Text with digits in it, such as `1,299`, is reported even where a default stands in for it.
fn or_default(call: &Call, name: &str, convert: impl Fn(&Value) -> Option<Value>) -> Result<Value, ValueError> {
    let default = call.args.named("default").cloned();
    if call.input.is_none() {
        return Ok(default.unwrap_or_else(null));
    }
    if let Some(page) =
        call.context.page.filter(|_| call.input.as_str().is_some() || Element::of(&call.input).is_some())
    {
        page.check_digits(&call.text()?)?;
    }
    let shown = || data::describe(&call.input);
    let failure = || ValueError::invalid(format!("`{name}` failed on {}; `to('number')` reads more forms", shown()));
    match (convert(&call.input), default) {
        (Some(number), _) => Ok(number),
        (None, None) => Err(failure()),
        (None, Some(default)) => {
            if shown().contains(char::is_numeric) {
                call.context.null_on_error(Err(failure()));
            }
            Ok(default)
        }
    }
}

fn whole(number: Decimal, rounding: Rounding) -> Option<Value> {
    number.round(0, rounding).to_json().map(data::from_json)
}

pub fn ceil(call: &Call) -> Result<Value, ValueError> {
    to_whole(&call.input, Rounding::Up)
}

pub fn floor(call: &Call) -> Result<Value, ValueError> {
    to_whole(&call.input, Rounding::Down)
}

fn to_whole(input: &Value, rounding: Rounding) -> Result<Value, ValueError> {
    let rounded = data::decimal(input).and_then(|number| whole(number, rounding));
    rounded.ok_or_else(|| ValueError::expected("a number", input))
}

/// `ceil` and `floor` go by the digits: in floats, 19.99 times 100 is just under 1999.
pub fn round(call: &Call) -> Result<Value, ValueError> {
    let rounding = match &*call.args.text("method")? {
        "ceil" => Some(Rounding::Up),
        "floor" => Some(Rounding::Down),
        _ => None,
    };
    let places = call.args.integer("precision")?.unwrap_or(0).clamp(-400, 400);
    let by_digits = |rounding| data::decimal(&call.input)?.round(places, rounding).to_json()?.as_f64();
    let rounded = rounding.filter(|_| !call.input.is_integer()).and_then(by_digits);
    rounded.map_or_else(|| super::in_jinja(call), |rounded| Ok(rounded.into()))
}
