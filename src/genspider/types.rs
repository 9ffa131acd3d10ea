//! Chooses a field's `type` from its values. A type is given only if every value converts.

use std::sync::LazyLock;

use regex::Regex;

use super::page::{Element, Page};
use super::text::{regex, snake_case};
use crate::parse::{Conversion, ConversionOptions};

/// Digits that name something, and are not to be counted with.
const IDENTIFIERS: [&str; 14] =
    ["id", "sku", "isbn", "upc", "ean", "gtin", "code", "zip", "postcode", "phone", "tel", "version", "title", "name"];
const NUMBER: &str = r"[-−]?\d(?:[\d.,'\s]*\d)?";
const CURRENCY: &str = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|RUB|PLN|SEK|kr\.?|zł|Kč|руб\.?|円|元)";

/// A `type`, and the one option that it may need.
#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub name: &'static str,
    pub option: Option<(&'static str, String)>,
}

pub const URL: Typed = Typed { name: "url", option: None };
pub const NUMBER_TYPE: Typed = Typed { name: "number", option: None };

pub fn is_money(text: &str) -> bool {
    static MONEY: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"^(?:-?{CURRENCY}\s?{NUMBER}|{NUMBER}\s?{CURRENCY})$")));
    MONEY.is_match(text)
}

/// Whether a text has something in it that looks like a date.
pub fn has_date(text: &str) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        const MONTH: &str = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?";
        regex(&format!(
            r"(?i-u){MONTH} \d\d?\b|\d(?:st|nd|rd|th|\.)? {MONTH},? \d{{4}}|\b\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}\b|\d [a-z]+ ago\b"
        ))
    });
    DATE.is_match(text)
}

/// Whether a text is a number or a sum of money, and nothing more.
pub fn is_amount(text: &str) -> bool {
    static BARE: LazyLock<Regex> = LazyLock::new(|| regex(r"^[-−]?(?:\d+|\d{1,3}(?:[.,'\s]\d{3})+)(?:[.,]\d+)?$"));
    BARE.is_match(text.trim()) || is_money(text.trim())
}

pub fn numbers(text: &str) -> Vec<&str> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| regex(r"\d+(?:[.,]\d+)*"));
    ANY.find_iter(text).map(|found| found.as_str()).collect()
}

/// What an amount may stand for, with either mark as the decimal one. None if the text is no amount.
pub fn amounts(text: &str) -> Vec<f64> {
    if text.len() > 24 || !is_amount(text) {
        return Vec::new();
    }
    let digits: String = text.chars().filter(|c| c.is_ascii_digit() || ".,".contains(*c)).collect();
    let readings = [digits.replace(',', ""), digits.replace('.', "").replace(',', ".")];
    // Three digits follow a mark that parts thousands.
    let last_group = digits.rsplit(['.', ',']).next().unwrap_or_default().len();
    let is_sound = |reading: &&String| reading.contains('.') || last_group == 3 || **reading == digits;
    readings.iter().filter(is_sound).filter_map(|reading| reading.parse().ok()).collect()
}

/// Whether `part` is an amount and the only number in `whole`, so that a numeric type reads it with no regex.
pub fn is_its_only_number(part: &str, whole: &str) -> bool {
    is_amount(part) && !part.starts_with('0') && numbers(part) == numbers(whole)
}

/// The two letters of the page's language.
pub fn language(page: &Page) -> Option<String> {
    page.root().children().next()?.attr("lang")?.get(..2).map(str::to_lowercase)
}

/// Whether a price is written as `12<sup>99</sup>`, whose text reads as 1299.
pub fn has_raised_cents(element: Element<'_>) -> bool {
    let is_cents = |inner: Element<'_>| {
        let is_raised = inner.tag() == "sup" || inner.is_called(&["cents", "fraction", "decimals"]);
        is_raised
            && inner.text().len() == 2
            && ![".", ","].iter().any(|mark| element.text().contains(&format!("{mark}{}", inner.text())))
    };
    element.subtree().skip(1).take(10).any(is_cents)
}

/// With `is_number_wanted`, words around a number do not keep it from being one.
pub fn infer(name: &str, values: &[String], is_number_wanted: bool, language: Option<String>) -> Option<Typed> {
    let converts = |typed: &Typed| {
        let option = |key| typed.option.clone().filter(|(own, _)| *own == key).map(|(_, value)| value);
        let options =
            ConversionOptions { decimal_mark: option("decimal_mark"), locale: option("locale"), ..Default::default() };
        Conversion::new(typed.name, options)
            .is_ok_and(|conversion| values.iter().all(|value| conversion.apply_text(value, &()).is_ok()))
    };
    let all = |test: &dyn Fn(&str) -> bool| !values.is_empty() && values.iter().all(|value| test(value));
    let is_identifier = snake_case(name).split('_').any(|word| IDENTIFIERS.contains(&word));
    let has_padding = |value: &str| {
        numbers(value)
            .first()
            .is_some_and(|digits| digits.starts_with('0') && digits[1..].starts_with(|c: char| c.is_ascii_digit()))
    };

    let mut candidates = Vec::new();
    if all(&is_amount) || is_number_wanted && all(&|value| !numbers(value).is_empty()) {
        if !is_identifier && all(&|value| !has_padding(value)) {
            candidates.extend(numeric_types(values, language.as_deref()));
        }
    } else if all(&|value| value.len() <= 40 && value.split_whitespace().count() <= 7) && !is_identifier {
        let name = if all(&|value| value.contains(':')) { "datetime" } else { "date" };
        candidates.push(Typed { name, option: None });
        candidates.extend(language.map(|locale| Typed { name, option: Some(("locale", locale)) }));
    }
    candidates.into_iter().find(converts)
}

fn numeric_types(values: &[String], language: Option<&str>) -> Vec<Typed> {
    let digits = || values.iter().flat_map(|value| numbers(value).into_iter().next());
    // The mark before the last digits is a decimal one unless exactly three follow it.
    let has_decimal = |mark| {
        digits()
            .any(|number| number.rsplit_once(mark).is_some_and(|(_, end)| end.len() != 3 && !end.contains(['.', ','])))
    };
    let is_comma_language =
        language.is_some_and(|language| ["de", "es", "fr", "it", "nl", "pt", "ru"].contains(&language));
    let uses_comma = has_decimal(',')
        || is_comma_language && !has_decimal('.') && digits().any(|number| number.contains(['.', ',']));
    let typed = |name| Typed { name, option: uses_comma.then(|| ("decimal_mark", ",".to_owned())) };
    // Prices that are all round here may not be on the next page.
    let may_have_fractions = has_decimal('.') || has_decimal(',') || values.iter().any(|value| is_money(value));
    (!may_have_fractions).then(|| typed("int")).into_iter().chain([typed("number")]).collect()
}
