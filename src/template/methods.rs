//! Python's methods on strings, tables and lists.

use minijinja::Value;
use minijinja::value::{ValueKind, from_args};
use minijinja::{Error, ErrorKind};

use super::args::Args;
use super::jinja;
use crate::extract::ValueError;
use crate::extract::data::{self, null};

#[rustfmt::skip]
pub const NAMES: &[&str] = &[
    "capitalize", "casefold", "center", "count", "endswith", "find", "format", "get", "index", "isalnum", "isalpha",
    "isascii", "isdecimal", "isdigit", "islower", "isnumeric", "isspace", "isupper", "items", "join", "keys", "ljust",
    "lower", "lstrip", "partition", "removeprefix", "removesuffix", "replace", "rfind", "rindex", "rjust", "rpartition",
    "rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "swapcase", "title", "upper", "values", "zfill",
];

/// The methods to which `none` is a proper argument.
const TAKE_NULL: &[&str] = &["get", "lstrip", "rsplit", "rstrip", "split", "strip"];

const MAX_WIDTH: usize = 1 << 20;

/// Calls a method of `receiver`, which is not null.
pub fn call(receiver: &Value, name: &str, mut args: Args<Value>) -> Result<Value, ValueError> {
    if let Some(result) =
        receiver.as_str().filter(|_| args.all().next().is_none()).and_then(|text| commonest(text, name))
    {
        return Ok(result);
    }
    let is_missing = if name == "format" { data::holds_null } else { Value::is_none };
    if !TAKE_NULL.contains(&name) && args.all().any(is_missing) {
        return Ok(null());
    }
    if matches!(name, "split" | "rsplit") {
        let positional = [(0, "sep"), (1, "maxsplit")].map(|(at, name)| args.positional.get(at).or(args.named(name)));
        args = Args::positional(positional.map(|arg| arg.cloned().unwrap_or_else(null)).into());
    }
    let args = jinja::flatten(None, &args);
    let result = match (name, receiver.as_str(), &args[..]) {
        ("get", None, [key, default @ ..]) if receiver.kind() == ValueKind::Map => {
            let found = data::get(receiver, key);
            return Ok(default.first().filter(|_| found.is_none()).cloned().unwrap_or(found));
        }
        ("index", None, [wanted]) => {
            return Ok(data::elements(receiver)?.position(|element| data::plain(element) == *wanted).into());
        }
        ("join", Some(separator), [list]) => return Ok(data::join(data::elements(list)?, separator)?.into()),
        (_, Some(text), _) => on_text(text, name, &args).transpose(),
        _ => None,
    };
    result.unwrap_or_else(|| receiver.call_method(&mut jinja::state(), name, &args)).map(data::defined).map_err(
        |error| {
            ValueError::invalid(format!(
                "`.{name}()` failed on {}: {}",
                data::describe(receiver),
                jinja::describe(&error)
            ))
        },
    )
}

/// The methods without arguments that most spiders call. The way through minijinja costs more than they do.
fn commonest(text: &str, name: &str) -> Option<Value> {
    Some(match name {
        "lower" => text.to_lowercase().into(),
        "split" => text.split_whitespace().collect(),
        "strip" => text.trim().into(),
        "upper" => text.to_uppercase().into(),
        _ => return None,
    })
}

/// The string methods that minijinja lacks.
fn on_text(text: &str, name: &str, args: &[Value]) -> Result<Option<Value>, Error> {
    let one_text = || from_args::<(&str,)>(args).map(|(arg,)| arg);
    let position = |at: Option<usize>| Value::from(at.map(|at| text[..at].chars().count()));
    Ok(Some(match name {
        "casefold" => text.to_lowercase().into(),
        "swapcase" => text.chars().map(swap_case).collect::<String>().into(),
        "isdecimal" => (!text.is_empty() && text.chars().all(char::is_numeric)).into(),
        "removeprefix" => text.strip_prefix(one_text()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(one_text()?).unwrap_or(text).into(),
        "index" => position(text.find(one_text()?)),
        "rindex" => position(text.rfind(one_text()?)),
        "partition" => {
            let separator = one_text()?;
            Value::from_iter(text.split_once(separator).map_or([text, "", ""], |(a, b)| [a, separator, b]))
        }
        "rpartition" => {
            let separator = one_text()?;
            Value::from_iter(text.rsplit_once(separator).map_or(["", "", text], |(a, b)| [a, separator, b]))
        }
        "rsplit" => {
            let (separator, most): (Option<&str>, Option<i64>) = from_args(args)?;
            split_from_end(text, separator, most.and_then(|most| usize::try_from(most).ok()).unwrap_or(usize::MAX))
        }
        "zfill" | "ljust" | "rjust" | "center" => {
            let (width, fill): (usize, Option<char>) = from_args(args)?;
            if width > MAX_WIDTH {
                return Err(Error::new(ErrorKind::InvalidOperation, format!("the width is over {MAX_WIDTH}")));
            }
            pad(text, name, width.saturating_sub(text.chars().count()), fill.unwrap_or(' ')).into()
        }
        _ => return Ok(None),
    }))
}

fn swap_case(c: char) -> String {
    if c.is_uppercase() { c.to_lowercase().collect() } else { c.to_uppercase().collect() }
}

fn split_from_end(text: &str, separator: Option<&str>, most: usize) -> Value {
    let mut pieces = Vec::new();
    if let Some(separator) = separator {
        pieces.extend(text.rsplitn(most.saturating_add(1), separator));
    } else {
        let mut rest = text.trim_end();
        while !rest.is_empty() {
            let split = rest.rsplit_once(char::is_whitespace).filter(|_| pieces.len() < most);
            let (before, piece) = split.unwrap_or(("", rest));
            pieces.push(piece);
            rest = before.trim_end();
        }
    }
    pieces.into_iter().rev().collect()
}

fn pad(text: &str, method: &str, missing: usize, fill: char) -> String {
    let filler = |count| fill.to_string().repeat(count);
    match method {
        "zfill" => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            format!("{sign}{}{digits}", "0".repeat(missing))
        }
        "ljust" => format!("{text}{}", filler(missing)),
        "rjust" => format!("{}{text}", filler(missing)),
        _ => format!("{}{text}{}", filler(missing / 2), filler(missing - missing / 2)),
    }
}

/// The attributes that a date has, though it is text, each with its `strftime` pattern.
pub const DATE_PARTS: [(&str, &str); 6] =
    [("year", "%Y"), ("month", "%m"), ("day", "%d"), ("hour", "%H"), ("minute", "%M"), ("second", "%S")];

/// `date.year` and the like, if that is what `container[key]` is.
pub fn date_part(container: &Value, key: &Value) -> Option<Value> {
    let (_, pattern) = DATE_PARTS.iter().find(|(name, _)| key.as_str() == Some(name))?;
    let date = data::scalar_text(container).ok().filter(|_| data::get(container, key).is_none())?;
    crate::parse::dates::strftime(&date, pattern).ok()?.parse::<i64>().ok().map(Value::from)
}
