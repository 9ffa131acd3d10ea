//! The parts of a CSS selector that hold no other selector: names, texts and attribute tests.

use cssparser::{Parser, Token};

use super::QueryError;
use super::checks::{AttributeCheck, Matcher};
use super::expr::Expr;

pub(super) type Parsed<T> = Result<T, QueryError>;

/// Attributes whose values browsers compare without regard to case.
const CASELESS_ATTRIBUTES: [&str; 12] = [
    "align",
    "charset",
    "dir",
    "enctype",
    "hreflang",
    "http-equiv",
    "lang",
    "media",
    "method",
    "rel",
    "target",
    "type",
];

/// A prefix and a name, as in `media|title`; `*` and nothing both read as none.
pub(super) fn qualified_name(input: &mut Parser<'_, '_>) -> Parsed<(Option<String>, Option<String>)> {
    let part = |input: &mut Parser<'_, '_>| match peek(input) {
        Some(Token::Ident(name)) => next(input).map(|_| Some(name.to_string())),
        _ => take(input, &Token::Delim('*')).then_some(None),
    };
    let first = part(input).flatten();
    if !take(input, &Token::Delim('|')) {
        return Ok((None, first));
    }
    part(input).map(|name| (first, name)).ok_or_else(|| expected("a name", input))
}

/// An attribute's name, whose prefix may be set off by `|` or `:`.
pub(super) fn attribute_name(input: &mut Parser<'_, '_>) -> Parsed<String> {
    input.skip_whitespace();
    match qualified_name(input)? {
        (Some(prefix), Some(name)) => Ok(format!("{prefix}:{name}")),
        (None, Some(prefix)) if take(input, &Token::Colon) => match qualified_name(input)? {
            (None, Some(name)) => Ok(format!("{prefix}:{name}")),
            _ => Err(expected("an attribute name", input)),
        },
        (None, Some(name)) => Ok(name),
        (_, None) => Err(expected("an attribute name", input)),
    }
}

pub(super) fn attribute(input: &mut Parser<'_, '_>) -> Parsed<Expr> {
    let name = attribute_name(input)?;
    input.skip_whitespace();
    let is_negated = take(input, &Token::Delim('!'));
    let matcher = match peek(input) {
        Some(Token::Delim('=')) => Matcher::Equals,
        _ if is_negated => return Err(expected("`=`", input)),
        None => return Ok(AttributeCheck::expr(&name, Matcher::Present, "", false)),
        Some(Token::IncludeMatch) => Matcher::Word,
        Some(Token::DashMatch) => Matcher::Dashed,
        Some(Token::PrefixMatch) => Matcher::Prefix,
        Some(Token::SuffixMatch) => Matcher::Suffix,
        Some(Token::SubstringMatch) => Matcher::Substring,
        Some(_) => return Err(expected("an operator such as `=`", input)),
    };
    next(input);
    let value = text_argument(input)?;
    let mut has_flag = |flag| input.try_parse(|input| input.expect_ident_matching(flag)).is_ok();
    let ignores_case = has_flag("i") || !has_flag("s") && CASELESS_ATTRIBUTES.contains(&name.as_str());
    let check = AttributeCheck::expr(&name, matcher, &value, ignores_case);
    Ok(if is_negated { check.not() } else { check })
}

/// A quoted text, or a word or number that stands for one.
pub(super) fn text_argument(input: &mut Parser<'_, '_>) -> Parsed<String> {
    input.skip_whitespace();
    let start = input.position();
    let text = match peek(input) {
        Some(Token::QuotedString(text) | Token::Ident(text)) => Some(text.to_string()),
        Some(Token::Number { .. } | Token::Dimension { .. } | Token::Percentage { .. }) => None,
        _ => return Err(expected("a text in quotes", input)),
    };
    next(input);
    Ok(text.unwrap_or_else(|| input.slice_from(start).to_owned()))
}

pub(super) fn offset(input: &Parser<'_, '_>) -> usize {
    input.position().byte_index()
}

/// The next token, white space included.
pub(super) fn next<'i>(input: &mut Parser<'i, '_>) -> Option<Token<'i>> {
    input.next_including_whitespace().ok().cloned()
}

pub(super) fn peek<'i>(input: &mut Parser<'i, '_>) -> Option<Token<'i>> {
    let before = input.state();
    let token = next(input);
    input.reset(&before);
    token
}

pub(super) fn take<'i>(input: &mut Parser<'i, '_>, wanted: &Token<'i>) -> bool {
    peek(input).as_ref() == Some(wanted) && next(input).is_some()
}

pub(super) fn expected(wanted: &str, input: &mut Parser<'_, '_>) -> QueryError {
    let start = input.position();
    let found = match next(input) {
        Some(Token::WhiteSpace(_)) => ", found a space".to_owned(),
        Some(_) => format!(", found `{}`", input.slice_from(start)),
        None => String::new(),
    };
    QueryError::new(format!("expected {wanted}{found}"), start.byte_index())
}
