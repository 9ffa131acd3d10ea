//! The filters that crawl adds to Jinja's. Those that are also steps of a value call the same code as the step.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use md5::Digest;
use minijinja::Value;

use super::Diagnostic;
use super::operators::float;
use super::tree::Args;
use crate::document::Query;
use crate::extract::data::{self, null};
use crate::extract::scope::Context;
use crate::extract::{query_string, steps};
use crate::model::FieldType;
use crate::parse::{self, Conversion, ConversionOptions, JsonQuery, Pattern};

/// The filters that are also functions on the record.
pub const QUERIES: [&str; 5] = ["css", "css_all", "xpath", "xpath_all", "json"];

/// Each filter's name, its parameters, and how many of them must be given.
const SIGNATURES: &[(&str, &[&str], usize)] = &[
    ("css", &["query"], 1),
    ("css_all", &["query"], 1),
    ("xpath", &["query"], 1),
    ("xpath_all", &["query"], 1),
    ("json", &["query"], 0),
    ("to", &["type", "date_format", "locale", "timezone", "decimal_mark"], 1),
    ("re", &["pattern"], 1),
    ("re_all", &["pattern"], 1),
    ("re_sub", &["pattern", "with"], 2),
    ("urljoin", &["base"], 0),
    ("query_param", &["name"], 1),
    ("with_query", &[], 0),
    ("table", &[], 0),
    ("find_key", &["name"], 1),
    ("date_add", &["days", "months", "years"], 0),
    ("strftime", &["format"], 1),
    ("b64decode", &[], 0),
    ("md5", &[], 0),
    ("sha1", &[], 0),
    ("ceil", &[], 0),
    ("floor", &[], 0),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    SIGNATURES.iter().map(|(name, ..)| *name)
}

/// The name, if it is one of these filters, once its arguments are seen to fit.
pub fn check(name: &str, args: &Args) -> Result<Option<&'static str>, String> {
    let Some(&(name, parameters, required)) = SIGNATURES.iter().find(|(known, ..)| *known == name) else {
        return Ok(None);
    };
    if name != "with_query" {
        args.check(name, parameters, required)?;
    }
    Ok(Some(name))
}

/// A filter together with its arguments.
pub enum Filter {
    Select { query: Query, all: bool },
    Json(JsonQuery),
    To(Conversion),
    Match { pattern: Pattern, all: bool },
    Substitute(Pattern, String),
    Urljoin(Option<String>),
    QueryParam(String),
    WithQuery(query_string::Params),
    Table,
    FindKey(String),
    DateAdd(Option<[i64; 3]>),
    Strftime(String),
    Base64,
    Md5,
    Sha1,
    Round(fn(f64) -> f64),
}

impl Filter {
    /// `name` is one that [`check`] has passed.
    pub fn new(name: &str, args: &Args<Value>) -> Result<Self, Diagnostic> {
        let optional =
            |at, parameter| args.get(at, parameter).map(data::optional_text).transpose().map(Option::flatten);
        let text = |at, parameter| optional(at, parameter).map(Option::unwrap_or_default);
        let all = name.ends_with("_all");
        Ok(match name {
            "css" | "css_all" => Self::Select { query: steps::css(&text(0, "query")?)?, all },
            "xpath" | "xpath_all" => Self::Select { query: steps::xpath(&text(0, "query")?)?, all },
            "json" => Self::Json(steps::json_query(optional(0, "query")?.as_deref().unwrap_or("@"))?),
            "to" => {
                let options = ConversionOptions {
                    date_format: args.get(1, "date_format").map(data::texts).transpose()?.unwrap_or_default(),
                    locale: optional(2, "locale")?,
                    timezone: optional(3, "timezone")?,
                    decimal_mark: optional(4, "decimal_mark")?,
                };
                Self::To(steps::conversion(&text(0, "type")?, options)?)
            }
            "re" | "re_all" => Self::Match { pattern: steps::pattern(&text(0, "pattern")?)?, all },
            "re_sub" => Self::Substitute(steps::pattern(&text(0, "pattern")?)?, text(1, "with")?),
            "urljoin" => Self::Urljoin(optional(0, "base")?),
            "query_param" => Self::QueryParam(text(0, "name")?),
            "with_query" => {
                let mut params = Vec::new();
                for table in &args.positional {
                    params.extend(query_string::params(table)?);
                }
                for (name, value) in &args.named {
                    params.push((name.to_string(), data::texts(value)?));
                }
                Self::WithQuery(params)
            }
            "table" => Self::Table,
            "find_key" => Self::FindKey(text(0, "name")?),
            "date_add" => {
                let amounts = [(0, "days"), (1, "months"), (2, "years")].map(|(at, unit)| args.get(at, unit));
                let [days, months, years] = amounts.map(|amount| amount.map_or(Ok(0), data::integer));
                let is_known = !amounts.into_iter().flatten().any(Value::is_none);
                Self::DateAdd(if is_known { Some([days?, months?, years?]) } else { None })
            }
            "strftime" => Self::Strftime(text(0, "format")?),
            "b64decode" => Self::Base64,
            "md5" => Self::Md5,
            "sha1" => Self::Sha1,
            "ceil" => Self::Round(f64::ceil),
            _ => Self::Round(f64::floor),
        })
    }

    pub fn makes_url(&self) -> bool {
        matches!(self, Self::Urljoin(_)) || matches!(self, Self::To(to) if to.field_type() == FieldType::Text)
    }

    pub fn apply(&self, input: &Value, context: &Context) -> Result<Value, String> {
        if input.is_none() {
            return Ok(null());
        }
        let text = || data::scalar_text(input);
        Ok(match self {
            Self::Select { query, all } => {
                steps::gather(*all, |visit| steps::select(query, input, true, context, visit))?
            }
            Self::Json(query) => steps::query_json(query, None, input, context)?,
            Self::To(conversion) => steps::convert(conversion, input, context)?,
            Self::Match { pattern, all } => steps::gather(*all, |visit| steps::find(pattern, input, visit))?,
            Self::Substitute(pattern, with) => pattern.replace_all(&text()?, with)?.into(),
            Self::Urljoin(base) => {
                let link = steps::link_text(input)?;
                let url = match base {
                    Some(base) => context.resolve(base).and_then(|base| base.join(&link).ok()),
                    None => context.resolve(&link),
                };
                url.ok_or_else(|| format!("{} is not a URL", data::quote(&link)))?.as_str().into()
            }
            Self::QueryParam(name) => query_string::get(&steps::link_text(input)?, name).into(),
            Self::WithQuery(params) => query_string::set_in_link(&steps::link_text(input)?, params).into(),
            Self::Table => {
                let element = context.markup(input)?;
                let element = context.embedded_markup(&element)?.unwrap_or(element);
                data::from_json(parse::html_table(element.node())?.into())
            }
            Self::FindKey(name) => {
                let document = steps::as_json(input, None, context)?;
                data::with_json(&document, |json| parse::json::find_key(json, name).cloned())?
                    .map_or_else(null, data::from_json)
            }
            Self::DateAdd(None) => null(),
            Self::DateAdd(Some([days, months, years])) => parse::dates::add(&text()?, *days, *months, *years)?.into(),
            Self::Strftime(format) => parse::dates::strftime(&text()?, format)?.into(),
            Self::Base64 => {
                decode_base64(&text()?).ok_or_else(|| format!("{} is not Base64 of text", data::describe(input)))?
            }
            Self::Md5 => hex(&md5::Md5::digest(data::text(input)?.as_bytes())),
            Self::Sha1 => hex(&sha1::Sha1::digest(data::text(input)?.as_bytes())),
            Self::Round(_) if input.is_integer() => input.clone(),
            Self::Round(round) => {
                let number = float(&data::plain(input.clone())).filter(|number| number.abs() < 1e38);
                let number = number.ok_or_else(|| format!("{} is not a number", data::describe(input)))?;
                data::from_integer(round(number) as i128)
            }
        })
    }
}

/// Reads either alphabet, with or without padding.
fn decode_base64(text: &str) -> Option<Value> {
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let standard = text.replace('-', "+").replace('_', "/").replace(char::is_whitespace, "");
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(standard).ok()?;
    String::from_utf8(bytes).ok().map(Value::from)
}

fn hex(bytes: &[u8]) -> Value {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect::<String>().into()
}
