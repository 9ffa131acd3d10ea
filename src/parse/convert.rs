//! The `type` step: a scraped value to a number, a boolean, a URL or a date.

use serde_json::Value;
use url::Url;

use super::dates::{DateError, DateReader};
use super::decimal::Decimal;
use super::number::{Evidence, NumberError, NumberReader};
use super::{quote, shown_text};
use crate::document::Node;
use crate::model::{FieldType, nearest};

/// What `type` may be.
pub const TYPE_NAMES: &[&str] = &{
    let (mut names, mut at) = ([""; TYPES.len()], 0);
    while at < TYPES.len() {
        names[at] = TYPES[at].0;
        at += 1;
    }
    names
};

const NUMBER_OPTIONS: &[&str] = &["decimal_mark"];
const DATE_OPTIONS: &[&str] = &["locale", "date_format", "timezone", "year"];

/// Each type's name, what it gives, and the options that it takes.
const TYPES: [(&str, Target, FieldType, &[&str]); 9] = [
    ("int", Target::Int, FieldType::Int, NUMBER_OPTIONS),
    ("number", Target::Number, FieldType::Number, NUMBER_OPTIONS),
    ("decimal", Target::Decimal, FieldType::Decimal, NUMBER_OPTIONS),
    ("bool", Target::Bool, FieldType::Bool, &[]),
    ("url", Target::Url, FieldType::Text, &[]),
    ("date", Target::Date, FieldType::Date, DATE_OPTIONS),
    ("datetime", Target::Datetime, FieldType::Datetime, DATE_OPTIONS),
    ("time", Target::Time, FieldType::Time, &["locale", "date_format", "timezone"]),
    ("text", Target::Text, FieldType::Text, &[]),
];

/// What other languages call the types.
const OTHER_NAMES: [(&str, &str); 6] = [
    ("float", "number"),
    ("double", "number"),
    ("integer", "int"),
    ("boolean", "bool"),
    ("str", "text"),
    ("string", "text"),
];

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
    /// Whether each use will bring a [`Surroundings::year`].
    pub has_year: bool,
}

/// A mistake in `type` or its options.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown type `{given}`; did you mean `{meant}`?")]
    MisspeltType { given: String, meant: &'static str },
    #[error("unknown type `{0}`; the types are {types}", types = TYPE_NAMES.join(", "))]
    UnknownType(String),
    #[error("`{option}` is not for type `{name}`, which takes {takes}")]
    Misplaced { option: &'static str, name: &'static str, takes: String },
    #[error("`decimal_mark` is \".\" or \",\", not {0:?}")]
    DecimalMark(String),
    #[error("unknown locale `{given}`; the locales are {known}")]
    Locale { given: String, known: String },
    #[error("unknown timezone `{0}`; write it like \"Europe/Paris\", \"UTC\" or \"+02:00\"")]
    Timezone(String),
    #[error("`date_format` {format:?} is not valid: {why}")]
    Format { format: String, why: String },
    #[error("`date_format` {0:?} has no year; write it like \"%d/%m/%Y\", \"unix\" or \"unix_ms\", or give a `year`")]
    NoYear(String),
}

/// A value that cannot be converted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{shown} {problem}")]
pub struct ConversionError {
    shown: String,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Number(#[from] NumberError),
    #[error(transparent)]
    Date(#[from] DateError),
    #[error("is none of true/false, yes/no, on/off and 1/0")]
    Bool,
    #[error("is not a valid URL")]
    Url,
    #[error("is a list; `all = true` converts each of its values")]
    List,
    #[error("is an object, not a single value")]
    Object,
}

impl ConversionError {
    pub(super) fn new(text: &str, problem: impl Into<Problem>) -> Self {
        Self { shown: quote(text), problem: problem.into() }
    }
}

/// What a conversion may need to know beyond the value.
pub trait Surroundings: Evidence {
    /// The link, made absolute.
    fn resolve(&self, link: &str) -> Option<Url> {
        link.parse().ok()
    }

    /// The year of a date that states none.
    fn year(&self) -> Option<i32> {
        None
    }
}

/// For a value that stands alone.
impl Surroundings for () {}

/// A `type` with its options, checked and ready to apply.
#[derive(Clone, Debug)]
pub struct Conversion {
    target: Target,
    field_type: FieldType,
    numbers: NumberReader,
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
    Time,
    Text,
}

impl Conversion {
    /// Checks the type's name, and that the options are valid and belong to it.
    pub fn new(type_name: &str, options: ConversionOptions) -> Result<Self, OptionError> {
        let (name, target, field_type, takes) =
            TYPES.into_iter().find(|(name, ..)| *name == type_name).ok_or_else(|| unknown_type(type_name))?;
        let given = [
            ("decimal_mark", options.decimal_mark.is_some()),
            ("locale", options.locale.is_some()),
            ("date_format", !options.date_format.is_empty()),
            ("timezone", options.timezone.is_some()),
            ("year", options.has_year),
        ];
        if let Some((option, _)) = given.into_iter().find(|(option, is_given)| *is_given && !takes.contains(option)) {
            let takes = if takes.is_empty() { "no options".into() } else { format!("`{}`", takes.join("`, `")) };
            return Err(OptionError::Misplaced { option, name, takes });
        }
        let decimal_mark = match options.decimal_mark.as_deref() {
            None => None,
            Some(mark @ ("." | ",")) => mark.chars().next(),
            Some(mark) => return Err(OptionError::DecimalMark(mark.into())),
        };
        let dates = DateReader::new(&options, target != Target::Time && !options.has_year)?;
        Ok(Self { target, field_type, numbers: NumberReader { decimal_mark, is_whole: target == Target::Int }, dates })
    }

    /// What the results are.
    pub fn field_type(&self) -> FieldType {
        self.field_type
    }

    pub fn makes_url(&self) -> bool {
        self.target == Target::Url
    }

    pub fn makes_number(&self) -> bool {
        matches!(self.target, Target::Int | Target::Number | Target::Decimal)
    }

    /// The text that is to be read of an element.
    pub fn text_of(&self, element: Node) -> String {
        match self.target {
            Target::Int | Target::Number | Target::Decimal => shown_text::number_text(element),
            Target::Date | Target::Datetime | Target::Time => shown_text::date_text(element),
            Target::Bool | Target::Url | Target::Text => element.text(),
        }
    }

    /// Refuses `found`, which a pattern picked out of the element's text, if it is a number that the page does not show.
    pub fn check_part(&self, element: Node, found: &str) -> Result<(), ConversionError> {
        match self.makes_number() && shown_text::joins_digits(element, found) {
            true => Err(ConversionError::new(found, NumberError::Joined)),
            false => Ok(()),
        }
    }

    /// Converts one value. Null and blank text give null.
    pub fn apply(&self, value: &Value, around: &impl Surroundings) -> Result<Value, ConversionError> {
        match value {
            Value::Null => Ok(Value::Null),
            Value::String(text) => self.apply_text(text, around),
            Value::Bool(_) if self.makes_url() => Err(ConversionError::new(&value.to_string(), Problem::Url)),
            Value::Bool(flag) => self.apply_text(if *flag { "true" } else { "false" }, around),
            // JSON's own point is a decimal point, whatever `decimal_mark` says of the site's texts.
            Value::Number(number) if self.makes_number() => self
                .finish_number(Decimal::from_json(number))
                .map_err(|problem| ConversionError { shown: number.to_string(), problem: problem.into() }),
            Value::Number(number) => self.apply_text(number.as_str(), around),
            Value::Array(_) => Err(ConversionError::new(&value.to_string(), Problem::List)),
            Value::Object(_) => Err(ConversionError::new(&value.to_string(), Problem::Object)),
        }
    }

    /// [`apply`](Self::apply) for text that is not yet a [`Value`].
    pub fn apply_text(&self, text: &str, around: &impl Surroundings) -> Result<Value, ConversionError> {
        self.convert(text, around).map_err(|problem| ConversionError::new(text.trim(), problem))
    }

    fn convert(&self, text: &str, around: &impl Surroundings) -> Result<Value, Problem> {
        let trimmed = text.trim();
        Ok(match self.target {
            Target::Text => text.into(),
            _ if trimmed.is_empty() => Value::Null,
            Target::Int | Target::Number | Target::Decimal => {
                self.finish_number(self.numbers.read(trimmed, around)?)?
            }
            Target::Bool => boolean(trimmed).ok_or(Problem::Bool)?.into(),
            Target::Url => String::from(around.resolve(trimmed).ok_or(Problem::Url)?).into(),
            Target::Date => self.dates.read_day(trimmed, around.year())?.to_string().into(),
            Target::Datetime => self.dates.read_in_year(trimmed, around.year())?.datetime_text().into(),
            Target::Time => format!("{:.0}", self.dates.read_time(trimmed)?).into(),
        })
    }

    fn finish_number(&self, number: Decimal) -> Result<Value, NumberError> {
        let number = match self.target {
            Target::Int => Some(number.trim(0)).filter(|n| n.exponent >= 0).ok_or(NumberError::NotWhole)?,
            Target::Number => number.trim(1),
            _ => number,
        };
        number.to_json().ok_or(NumberError::OutOfRange)
    }
}

fn unknown_type(given: &str) -> OptionError {
    let by_other_name = OTHER_NAMES.into_iter().find_map(|(other, name)| (other == given).then_some(name));
    match by_other_name.or_else(|| nearest(given, TYPE_NAMES.iter().copied())) {
        Some(meant) => OptionError::MisspeltType { given: given.into(), meant },
        None => OptionError::UnknownType(given.into()),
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
    fn convert(type_name: &str, json: &str) -> anyhow::Result<String> {
        let decimal_mark = ["int", "number", "decimal"].contains(&type_name).then(|| ",".to_owned());
        let conversion = Conversion::new(type_name, ConversionOptions { decimal_mark, ..Default::default() })?;
        Ok(conversion.apply(&serde_json::from_str(json).unwrap(), &())?.to_string())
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
            ("url", r#""http://shop.test/b c""#, r#""http://shop.test/b%20c""#),
            ("date", r#""March 5, 2024 · 45:30""#, r#""2024-03-05""#),
            ("date", "20240305", r#""2024-03-05""#),
            ("text", "12.50", r#""12.50""#),
        ] {
            assert_eq!(convert(type_name, json).unwrap(), expected, "{type_name} of {json}");
        }
        assert!(TYPE_NAMES.iter().all(|name| convert(name, "null").unwrap() == "null"));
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
            assert_eq!(convert(type_name, json).unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn an_option_of_another_type_is_refused() {
        let options = ConversionOptions { locale: Some("de".into()), ..Default::default() };
        assert!(Conversion::new("number", options).unwrap_err().to_string().contains("takes `decimal_mark`"));
    }
}
