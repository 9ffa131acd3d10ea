//! Large documents, checked in one pass and then parsed a record at a time: as values they are ten times their size.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde_json::Value;

use super::JsonError;
use super::literal::Parser;
use super::{parse, payload_start, without_bom};

/// An array or object with more bytes of text than this is known only by where its members are.
const LARGE: usize = 64 << 10;

/// A value in a text that is known to be valid.
#[derive(Clone, Debug)]
pub enum Part {
    /// Where it is written.
    Small(Range<usize>),
    /// A large array or object.
    Large(Arc<Outline>),
}

/// The members of a large array or object.
#[derive(Debug)]
pub struct Outline {
    /// The members, as they are written.
    pub parts: Vec<Part>,
    /// For an object, the position of each key's value among `parts`.
    pub keys: Option<IndexMap<String, usize>>,
    whole: OnceLock<Value>,
}

impl Part {
    /// Checks `text` as [`parse`] would, with the same errors.
    pub fn of(text: &str) -> Result<Self, JsonError> {
        Self::outlining(text, LARGE)
    }

    pub(super) fn outlining(text: &str, large: usize) -> Result<Self, JsonError> {
        let json = without_bom(text);
        let mut parser = Parser::for_data(json, payload_start(json));
        let mut pass = Pass { large, offset: text.len() - json.len(), parts: Vec::new(), keys: Vec::new() };
        let part = pass.value(&mut parser)?;
        parser.end().map(|()| part)
    }

    /// An array of `parts`, or with `keys` an object.
    pub fn large(parts: Vec<Self>, keys: Option<IndexMap<String, usize>>) -> Self {
        Self::Large(Arc::new(Outline { parts, keys, whole: OnceLock::new() }))
    }

    /// Parses it out of the text that it was found in.
    pub fn read(&self, text: &str) -> Value {
        match self {
            // Only the gap in `[1,,2]` does not parse.
            Self::Small(range) => parse(&text[range.clone()]).unwrap_or_default(),
            Self::Large(outline) => outline.read(text),
        }
    }
}

impl Outline {
    /// Parses all of it.
    pub fn read(&self, text: &str) -> Value {
        match &self.keys {
            Some(keys) => keys.iter().map(|(key, at)| (key.clone(), self.parts[*at].read(text))).collect(),
            None => self.parts.iter().map(|part| part.read(text)).collect(),
        }
    }

    /// All of it, parsed once and kept.
    pub fn whole(&self, text: &str) -> &Value {
        self.whole.get_or_init(|| self.read(text))
    }

    /// Whether it surely has no nulls or arrays in it, so that `[*]` and `[]` leave it as it is.
    pub fn is_flat(&self, text: &str) -> bool {
        self.parts.iter().all(|part| match part {
            Part::Small(range) => matches!(text[range.clone()].as_bytes(), [b'{' | b'"' | b'0'..=b'9', ..]),
            Part::Large(outline) => outline.keys.is_some(),
        })
    }
}

struct Pass {
    large: usize,
    /// The length of the byte order mark, which the parser does not see.
    offset: usize,
    /// The members of the open arrays and objects, and where their keys start.
    parts: Vec<Part>,
    keys: Vec<usize>,
}

impl Pass {
    fn value(&mut self, parser: &mut Parser) -> Result<Part, JsonError> {
        let next = parser.peek();
        let (start, first_part, first_key) = (parser.at, self.parts.len(), self.keys.len());
        match next {
            Some(b'[') => parser.nested(|parser| self.array(parser))?,
            Some(b'{') => parser.nested(|parser| self.object(parser))?,
            _ if pass_plain(parser, b",]}") => {}
            _ => drop(parser.value()?),
        }
        if self.parts.len() > first_part && parser.at - start > self.large {
            let keys = self.keys.drain(first_key..).map(|at| parser.key_at(at).unwrap_or_default());
            let keys = (next == Some(b'{')).then(|| keys.zip(0..).collect());
            return Ok(Part::large(self.parts.split_off(first_part), keys));
        }
        self.parts.truncate(first_part);
        self.keys.truncate(first_key);
        Ok(Part::Small(self.offset + start..self.offset + parser.at))
    }

    fn array(&mut self, parser: &mut Parser) -> Result<(), JsonError> {
        while !parser.eat("]") {
            let part = if parser.peek() == Some(b',') { Part::Small(0..0) } else { self.value(parser)? };
            self.parts.push(part);
            parser.separator(b']')?;
        }
        Ok(())
    }

    fn object(&mut self, parser: &mut Parser) -> Result<(), JsonError> {
        while !parser.eat("}") {
            self.keys.push(parser.at);
            let has_key = (parser.peek() == Some(b'"') && pass_plain(parser, b":")) || parser.key().is_some();
            if !(has_key && parser.eat(":")) {
                return Err(parser.error("expected a key and a colon"));
            }
            let part = self.value(parser)?;
            self.parts.push(part);
            parser.separator(b'}')?;
        }
        Ok(())
    }
}

/// Passes a string without escapes or a short, unsigned number, if one of `ends` follows: most values, unallocated.
#[inline]
fn pass_plain(parser: &mut Parser, ends: &[u8]) -> bool {
    let rest = parser.rest().as_bytes();
    let digits = |from: usize| from + rest[from..].iter().take(40).take_while(|b| b.is_ascii_digit()).count();
    let length = match rest {
        [b'"', text @ ..] => memchr::memchr2(b'"', b'\\', text).filter(|end| text[*end] == b'"').map(|end| end + 2),
        [b'1'..=b'9', ..] => {
            Some(digits(0)).map(|end| if rest.get(end) == Some(&b'.') { digits(end + 1) } else { end })
        }
        _ => None,
    };
    let length = length.filter(|length| rest.get(*length).is_some_and(|next| ends.iter().any(|end| end == next)));
    parser.at += length.unwrap_or(0);
    length.is_some()
}
