//! The `type` step: a scraped value to a number, a boolean, a URL or a date.

use serde_json::Value;
use url::Url;

use super::dates::DateReader;
use super::decimal::Decimal;
use super::number::first_number;
use super::quote;
use crate::model::{FieldType, nearest};

/// What `type` may be.
pub const TYPE_NAMES: &[&str] = &["int", "number", "decimal", "bool", "url", "date", "datetime", "text"];

/// The keys that go with `type`.
#[derive(Clone, Debug, Default)]
pub struct ConversionOptions {
    /// `.` or `,`, for numbers.
    pub decimal_mark: Option<String>,
    /// The language of month names.
    pub locale: Option<String>,
    /// Strftime patterns, `unix` or `unix_ms`, tried in turn.
    pub date_format: Vec<String>,
    /// The zone of times that state none.
    pub timezone: Option<String>,
}

/// A `type` with its options, checked and ready to apply.
#[derive(Clone, Debug)]
pub struct Conversion {
    target: Target,
    decimal_mark: Option<char>,
    dates: DateReader,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Int,
    Number,
    Decimal,
    Bool,
    Url,
    Date,
    Datetime,
    Text,
}

impl Target {
    fn from_name(name: &str) -> Result<Self, String> {
        Ok(match name {
            "int" => Self::Int,
            "number" => Self::Number,
            "decimal" => Self::Decimal,
            "bool" => Self::Bool,
            "url" => Self::Url,
            "date" => Self::Date,
            "datetime" => Self::Datetime,
            "text" => Self::Text,
            _ => {
                let meant = match name {
                    "float" | "double" => Some("number"),
                    "integer" => Some("int"),
                    "boolean" => Some("bool"),
                    "str" | "string" => Some("text"),
                    _ => nearest(name, TYPE_NAMES.iter().copied()),
                };
                return Err(match meant {
                    Some(meant) => format!("unknown type `{name}`; did you mean `{meant}`?"),
                    None => format!("unknown type `{name}`; the types are {}", TYPE_NAMES.join(", ")),
                });
            }
        })
    }
}

impl Conversion {
    /// Checks the type's name, and that the options are valid and belong to it.
    pub fn new(type_name: &str, options: ConversionOptions) -> Result<Self, String> {
        let target = Target::from_name(type_name)?;
        let ConversionOptions { decimal_mark, locale, date_format, timezone } = options;
        let is_number = matches!(target, Target::Int | Target::Number | Target::Decimal);
        let decimal_mark = match decimal_mark.as_deref() {
            None => None,
            Some(_) if !is_number => return Err(format!("`decimal_mark` is for numbers, not for type `{type_name}`")),
            Some(mark @ ("." | ",")) => mark.chars().next(),
            Some(mark) => return Err(format!("`decimal_mark` is \".\" or \",\", not {mark:?}")),
        };
        let date_keys =
            [("locale", locale.is_some()), ("date_format", !date_format.is_empty()), ("timezone", timezone.is_some())];
        if !matches!(target, Target::Date | Target::Datetime)
            && let Some((key, _)) = date_keys.iter().find(|(_, is_given)| *is_given)
        {
            let hint = if is_number { ", which takes `decimal_mark`" } else { "" };
            return Err(format!("`{key}` is for dates, not for type `{type_name}`{hint}"));
        }
        Ok(Self { target, decimal_mark, dates: DateReader::new(locale.as_deref(), date_format, timezone.as_deref())? })
    }

    /// What the results are.
    pub fn field_type(&self) -> FieldType {
        match self.target {
            Target::Int => FieldType::Int,
            Target::Number => FieldType::Number,
            Target::Decimal => FieldType::Decimal,
            Target::Bool => FieldType::Bool,
            Target::Url | Target::Text => FieldType::Text,
            Target::Date => FieldType::Date,
            Target::Datetime => FieldType::Datetime,
        }
    }

    /// Converts one value. Null and blank text give null. `links` makes a link absolute. An error quotes the value.
    pub fn apply(&self, value: &Value, links: impl FnOnce(&str) -> Option<Url>) -> Result<Value, String> {
        match value {
            Value::Null => Ok(Value::Null),
            Value::String(text) => self.apply_text(text, links),
            Value::Bool(flag) => self.apply_text(if *flag { "true" } else { "false" }, |_| None),
            // JSON's own point is a decimal point, whatever `decimal_mark` says of the site's texts.
            Value::Number(number) if matches!(self.target, Target::Int | Target::Number | Target::Decimal) => {
                self.finish_number(Decimal::from_json(number)).map_err(|problem| format!("{number} {problem}"))
            }
            Value::Number(number) => self.apply_text(number.as_str(), links),
            Value::Array(_) => {
                Err(format!("{} is a list; `all = true` converts each of its values", quote(&value.to_string())))
            }
            Value::Object(_) => Err(format!("{} is an object, not a single value", quote(&value.to_string()))),
        }
    }

    /// [`apply`](Self::apply) for text that is not yet a [`Value`].
    pub fn apply_text(&self, text: &str, links: impl FnOnce(&str) -> Option<Url>) -> Result<Value, String> {
        let trimmed = text.trim();
        let converted = match self.target {
            Target::Text => Ok(text.into()),
            _ if trimmed.is_empty() => Ok(Value::Null),
            Target::Int | Target::Number | Target::Decimal => {
                first_number(trimmed, self.decimal_mark).and_then(|number| self.finish_number(number))
            }
            Target::Bool => boolean(trimmed).map(Value::Bool).ok_or("is none of true/false, yes/no, on/off and 1/0"),
            Target::Url => links(trimmed).map(|url| String::from(url).into()).ok_or("is not a valid URL"),
            Target::Date => self.dates.read_day(trimmed).map(|date| date.to_string().into()),
            Target::Datetime => self.dates.read(trimmed).map(|moment| moment.datetime_text().into()),
        };
        converted.map_err(|problem| format!("{} {problem}", quote(trimmed)))
    }

    fn finish_number(&self, number: Decimal) -> Result<Value, &'static str> {
        let number = match self.target {
            Target::Int => Some(number.trim(0)).filter(|n| n.exponent >= 0).ok_or("is not a whole number")?,
            Target::Number => number.trim(1),
            _ => number,
        };
        number.to_json().ok_or("is out of range")
    }
}

fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_true = is_among(["true", "yes", "y", "on", "1", "1.0"]);
    (is_true || is_among(["false", "no", "n", "off", "0", "0.0"])).then_some(is_true)
}

#[cfg(test)]
mod tests {
    use super::{Conversion, ConversionOptions, TYPE_NAMES};

    /// From JSON text to JSON text, on a site that writes decimal commas.
    fn convert(type_name: &str, json: &str) -> Result<String, String> {
        let decimal_mark = ["int", "number", "decimal"].contains(&type_name).then(|| ",".to_owned());
        let conversion = Conversion::new(type_name, ConversionOptions { decimal_mark, ..Default::default() })?;
        let base = url::Url::parse("http://shop.test/a/").unwrap();
        Ok(conversion.apply(&serde_json::from_str(json).unwrap(), |link| base.join(link).ok())?.to_string())
    }

    #[test]
    fn converts_text_and_json_values() {
        for (type_name, json, expected) in [
            ("int", r#""12,00 €""#, "12"),
            ("int", "5.0", "5"),
            ("int", "0.00", "0"),
            ("int", "1e21", "1000000000000000000000"),
            ("number", "1.234", "1.234"),
            ("number", r#""1.234""#, "1234"),
            ("number", r#""20,00""#, "20.0"),
            ("number", r#"" ""#, "null"),
            ("decimal", r#""19,90""#, "19.90"),
            ("decimal", "0.10", "0.10"),
            ("bool", r#"" Yes""#, "true"),
            ("bool", "0", "false"),
            ("bool", "true", "true"),
            ("url", r#""../b c""#, r#""http://shop.test/b%20c""#),
            ("date", r#""March 5, 2024 · 45:30""#, r#""2024-03-05""#),
            ("date", "20240305", r#""2024-03-05""#),
            ("text", "12.50", r#""12.50""#),
        ] {
            assert_eq!(convert(type_name, json).as_deref(), Ok(expected), "{type_name} of {json}");
        }
        assert!(TYPE_NAMES.iter().all(|name| convert(name, "null").as_deref() == Ok("null")));
    }

    #[test]
    fn failures_quote_the_value() {
        for (type_name, json, expected) in [
            ("int", "4.5", "4.5 is not a whole number"),
            ("int", "true", r#""true" holds no number"#),
            ("number", r#""call us""#, r#""call us" holds no number"#),
            ("number", "[1]", r#""[1]" is a list; `all = true` converts each of its values"#),
            ("bool", "2", r#""2" is none of true/false, yes/no, on/off and 1/0"#),
            ("float", "1", "unknown type `float`; did you mean `number`?"),
        ] {
            assert_eq!(convert(type_name, json).unwrap_err(), expected);
        }
    }

    #[test]
    fn an_option_of_another_type_is_refused() {
        let options = ConversionOptions { locale: Some("de".into()), ..Default::default() };
        assert!(Conversion::new("number", options).unwrap_err().contains("takes `decimal_mark`"));
    }
}
