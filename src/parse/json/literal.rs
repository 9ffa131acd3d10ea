//! Reads JavaScript literals, of which JSON is a subset.
//!
//! Responses are read here even when they are strict JSON: `serde_json` leaves spare room in every array and object,
//! which makes a large document half as big again.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{JsonError, code};
use crate::parse::decimal::Decimal;
use crate::parse::digits::split_digits;

/// The same as for strict JSON, so that whatever is read can be written and read again.
const MAX_DEPTH: usize = 127;

pub struct Parser<'t> {
    text: &'t str,
    /// A byte offset, always at the start of a character.
    pub at: usize,
    depth: usize,
    /// Whether a value may be code, which is then marked as such. In data it is an error.
    allows_code: bool,
    /// The members of the open arrays and objects wait here, so that each is allocated once and at its exact size.
    elements: Vec<Value>,
    members: Vec<(String, Value)>,
}

impl<'t> Parser<'t> {
    pub fn for_data(text: &'t str, at: usize) -> Self {
        Self { text, at, depth: 0, allows_code: false, elements: Vec::new(), members: Vec::new() }
    }

    pub fn for_script(text: &'t str) -> Self {
        Self { allows_code: true, ..Self::for_data(text, 0) }
    }

    pub fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    /// The next byte that is neither white space nor in a comment, which it moves to.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        match self.text.as_bytes().get(self.at) {
            Some(next) if next.is_ascii_graphic() && !matches!(next, b'/' | b'<') => Some(*next),
            _ => self.peek_past_layout(),
        }
    }

    fn peek_past_layout(&mut self) -> Option<u8> {
        loop {
            let rest = self.rest().trim_ascii_start().trim_start();
            self.at = self.text.len() - rest.len();
            self.at += match rest.as_bytes() {
                [b'/', b'/', ..] | [b'<', b'!', b'-', b'-', ..] => rest.find(['\n', '\r']).unwrap_or(rest.len()),
                [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                bytes => return bytes.first().copied(),
            };
        }
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let is_next = self.text.as_bytes()[self.at..].starts_with(token.as_bytes());
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    /// A name, a keyword or the digits of a number; empty if none is next.
    pub fn word(&mut self) -> &'t str {
        let rest = self.rest();
        let length = rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    pub fn error(&self, problem: impl Into<Cow<'static, str>>) -> JsonError {
        let before = &self.text[..self.at];
        let (line, column) = (before.split('\n').count(), before.chars().rev().take_while(|c| *c != '\n').count() + 1);
        let problem = if self.rest().is_empty() { "the text ends too soon".into() } else { problem.into() };
        JsonError::Syntax { problem, line, column }
    }

    /// Passes the punctuation between values at the top level, and says whether one follows.
    pub fn has_more(&mut self) -> bool {
        while self.eat(",") || self.eat(";") {}
        self.peek().is_some()
    }

    /// One value, with nothing after it but the end of a JSONP call.
    pub fn document(&mut self) -> Result<Value, JsonError> {
        let value = self.value()?;
        self.end().map(|()| value)
    }

    pub fn end(&mut self) -> Result<(), JsonError> {
        self.eat(")");
        self.eat(";");
        match self.peek() {
            None => Ok(()),
            Some(b'{' | b'[') => Err(self.error("a second value follows (for JSON Lines, set format = \"jsonl\")")),
            Some(_) => Err(self.error("text follows the value")),
        }
    }

    pub fn value(&mut self) -> Result<Value, JsonError> {
        self.literal()?.ok_or_else(|| self.error("expected a JSON value"))
    }

    /// The literal that is next; `None`, without moving, if something else is.
    fn literal(&mut self) -> Result<Option<Value>, JsonError> {
        let next = self.peek();
        let start = self.at;
        let value = match next {
            Some(b'{') => Some(self.nested(Self::object)?),
            Some(b'[') => Some(self.nested(Self::array)?),
            Some(b'J') if self.allows_code => self.json_parse_call()?,
            _ => self.scalar(),
        };
        if value.is_none() {
            self.at = start;
        }
        Ok(value)
    }

    pub fn scalar(&mut self) -> Option<Value> {
        match self.peek()? {
            b'"' | b'\'' | b'`' => self.joined_strings().map(Value::String),
            b'-' | b'+' | b'.' | b'0'..=b'9' => self.number(),
            b'!' => [("!0", true), ("!1", false)].iter().find(|(code, _)| self.eat(code)).map(|(_, b)| (*b).into()),
            _ => match self.word() {
                "true" => Some(true.into()),
                "false" => Some(false.into()),
                "null" | "undefined" | "NaN" | "Infinity" => Some(Value::Null),
                "void" => self.eat("0").then_some(Value::Null),
                _ => None,
            },
        }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, JsonError>) -> Result<T, JsonError> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(format!("the data is nested more than {MAX_DEPTH} deep")));
        }
        self.at += 1;
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    fn array(&mut self) -> Result<Value, JsonError> {
        let first = self.elements.len();
        while !self.eat("]") {
            let value = if self.peek() == Some(b',') { Value::Null } else { self.member()? };
            self.elements.push(value);
            self.separator(b']')?;
        }
        Ok(self.elements.split_off(first).into())
    }

    fn object(&mut self) -> Result<Value, JsonError> {
        let first = self.members.len();
        while !self.eat("}") {
            let start = self.at;
            let key = self.key();
            match key {
                Some(key) if self.eat(":") => {
                    let value = self.member()?;
                    self.members.push((key, value));
                }
                // A method, a shorthand, a spread or a computed key.
                key if self.allows_code => {
                    let is_method = key.is_some() && !matches!(self.peek(), Some(b',' | b'}'));
                    self.skip_code()?;
                    let value = if is_method { Value::Null } else { code::marked(&self.text[start..self.at]) };
                    self.members.push((key.unwrap_or_else(|| code::UNKNOWN_KEY.into()), value));
                }
                _ => return Err(self.error("expected a key and a colon")),
            }
            self.separator(b'}')?;
        }
        let mut members = Map::with_capacity(self.members.len() - first);
        members.extend(self.members.drain(first..));
        Ok(members.into())
    }

    pub fn key(&mut self) -> Option<String> {
        match self.peek()? {
            b'"' | b'\'' => self.string(),
            _ => Some(self.word().to_owned()).filter(|word| !word.is_empty()),
        }
    }

    pub fn key_at(&self, at: usize) -> Option<String> {
        Self::for_data(self.text, at).key()
    }

    #[inline]
    pub fn separator(&mut self, closer: u8) -> Result<(), JsonError> {
        if self.eat(",") || self.peek() == Some(closer) {
            return Ok(());
        }
        Err(self.error(format!("expected `,` or `{}`", char::from(closer))))
    }

    /// A value inside an array or an object.
    pub fn member(&mut self) -> Result<Value, JsonError> {
        if !self.allows_code {
            return self.value();
        }
        let start = self.at;
        match self.literal()? {
            Some(value) if !self.peek().is_some_and(|next| b"+-*/%.?|&<>=!([".contains(&next)) => Ok(value),
            _ => self.skip_code().map(|()| code::marked(&self.text[start..self.at])),
        }
    }

    /// `JSON.parse('...')`, in which frameworks ship their state.
    pub fn json_parse_call(&mut self) -> Result<Option<Value>, JsonError> {
        if !(self.eat("JSON.parse") && self.eat("(")) {
            return Ok(None);
        }
        let Some(json) = self.joined_strings().filter(|_| self.eat(")")) else { return Ok(None) };
        let mut inner = Parser { depth: self.depth, ..Parser::for_data(&json, 0) };
        let value = inner.document().map_err(|error| JsonError::InParseCall(error.into()))?;
        Ok(Some(value))
    }

    fn number(&mut self) -> Option<Value> {
        let start = self.at;
        let is_negative = self.eat("-");
        self.eat("+");
        if self.eat("Infinity") {
            return Some(Value::Null);
        }
        if self.eat("0x") || self.eat("0X") {
            let digits = u128::from_str_radix(self.word(), 16).ok()?.to_string();
            return Decimal { is_negative, digits, exponent: 0 }.to_json();
        }
        let whole = self.digits();
        let fraction = if self.step_over(&['.']) { self.digits() } else { "" };
        let mut power = 0;
        if self.step_over(&['e', 'E']) {
            let sign = if self.rest().starts_with('-') { -1 } else { 1 };
            self.step_over(&['+', '-']);
            power = sign * i64::from(self.digits().parse::<i32>().ok()?);
        }
        let exact = self.text[start..self.at].parse().ok().map(Value::Number);
        self.step_over(&['n']);
        exact.or_else(|| {
            let digits = Some([whole, fraction].concat()).filter(|digits| !digits.is_empty())?;
            Decimal { is_negative, digits, exponent: power - fraction.len() as i64 }.to_json()
        })
    }

    fn digits(&mut self) -> &'t str {
        let (digits, _) = split_digits(self.rest());
        self.at += digits.len();
        digits
    }

    fn step_over(&mut self, ascii: &[char]) -> bool {
        let is_next = self.rest().starts_with(ascii);
        self.at += usize::from(is_next);
        is_next
    }

    /// `'a' + 'b'`.
    pub fn joined_strings(&mut self) -> Option<String> {
        let mut text = self.string()?;
        loop {
            let end = self.at;
            let Some(more) = self.eat("+").then(|| self.string()).flatten() else {
                self.at = end;
                return Some(text);
            };
            text.push_str(&more);
        }
    }

    /// A quoted string; `None` if it is unclosed or has a `${}` to fill in.
    fn string(&mut self) -> Option<String> {
        let quote = self.peek().filter(|next| b"\"'`".contains(next))?;
        let mut rest = &self.rest()[1..];
        let mut text = String::new();
        loop {
            let (plain, after) = rest.split_at(memchr::memchr2(quote, b'\\', rest.as_bytes())?);
            if quote == b'`' && plain.contains("${") {
                return None;
            }
            if after.as_bytes()[0] == quote {
                self.at = self.text.len() - after.len() + 1;
                return Some(if text.is_empty() { plain.into() } else { text + plain });
            }
            text.push_str(plain);
            rest = unescape(&after[1..], &mut text)?;
        }
    }
}

/// Decodes the escape whose backslash came just before `rest`, and returns what follows it.
fn unescape<'t>(rest: &'t str, text: &mut String) -> Option<&'t str> {
    let mut chars = rest.chars();
    let escaped = chars.next()?;
    let rest = chars.as_str();
    if let Some((code, rest)) = code_point(escaped, rest) {
        let low = rest.strip_prefix("\\u").and_then(|rest| code_point('u', rest));
        let (code, rest) = match (code, low) {
            (0xd800..0xdc00, Some((low @ 0xdc00..0xe000, rest))) => {
                (0x10000 + ((code - 0xd800) << 10) + low - 0xdc00, rest)
            }
            _ => (code, rest),
        };
        // Half a surrogate pair is what remains of an emoji in a text that was cut to length.
        text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        return Some(rest);
    }
    match escaped {
        'n' => text.push('\n'),
        'r' => text.push('\r'),
        't' => text.push('\t'),
        'b' => text.push('\u{8}'),
        'f' => text.push('\u{c}'),
        'v' => text.push('\u{b}'),
        '0' => text.push('\0'),
        '\n' => {}
        '\r' => return Some(rest.strip_prefix('\n').unwrap_or(rest)),
        other => text.push(other),
    }
    Some(rest)
}

/// The number in `\x41`, `\u0041` or `\u{41}`.
fn code_point(kind: char, rest: &str) -> Option<(u32, &str)> {
    let (digits, rest) = match (kind, rest.strip_prefix('{')) {
        ('u', Some(braced)) => {
            let end = braced.bytes().take(7).position(|b| b == b'}')?;
            (&braced[..end], &braced[end + 1..])
        }
        ('u', None) => rest.split_at_checked(4)?,
        ('x', _) => rest.split_at_checked(2)?,
        _ => return None,
    };
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}
