//! Steps through JavaScript code, just well enough to find the data in it and to pass over the rest.

use serde_json::Value;

use super::JsonError;
use super::literal::Parser;

/// A slash with no partner this near is taken for a division, which keeps the scan linear.
const MAX_REGEX_LENGTH: usize = 1000;

/// What may come next, which tells `a[0]` from `[0]`, a division from a regex and a block from an object.
#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    Value,
    Operator,
    Block,
}

pub(super) fn first_literal(text: &str) -> Result<Value, JsonError> {
    // The text may start at, or just inside the end of, a quoted name: `"items": [...]`.
    let after_quote = text.strip_prefix(['"', '\'']).filter(|rest| rest.trim_start().starts_with([':', ']', '=']));
    let mut parser = Parser::for_script(text);
    if after_quote.is_some() {
        parser.at = 1;
    } else if let Some(value) = quoted_json(text) {
        return Ok(value);
    }
    let mut expecting = Expecting::Value;
    while let Some(next) = parser.peek() {
        let start = parser.at;
        let opens_literal = match next {
            b'{' => parser.opens_object(expecting),
            b'[' => expecting != Expecting::Operator && parser.opens_array(),
            b'J' => match parser.json_parse_call()? {
                Some(value) => return Ok(value),
                None => false,
            },
            _ => false,
        };
        parser.at = start;
        // From here an error is final: going on would find a part of the literal and pass it off as the whole.
        if opens_literal {
            return parser.value();
        }
        expecting = parser.skip_token(expecting);
    }
    Err(JsonError::NoLiteral)
}

/// The object or array in a string that opens the text, as in `'{"a": 1}';`.
fn quoted_json(text: &str) -> Option<Value> {
    let json = Parser::for_script(text).joined_strings()?;
    serde_json::from_str(&json).ok().filter(|value: &Value| value.is_object() || value.is_array())
}

impl Parser<'_> {
    fn opens_object(&mut self, expecting: Expecting) -> bool {
        self.at += 1;
        if self.eat("}") { expecting == Expecting::Value } else { self.key().is_some() && self.eat(":") }
    }

    fn opens_array(&mut self) -> bool {
        self.at += 1;
        matches!(self.peek(), Some(b']' | b'[' | b'{')) || self.scalar().is_some()
    }

    /// Moves to the comma or the bracket that ends the expression.
    pub(super) fn skip_code(&mut self) -> Result<(), JsonError> {
        let (mut depth, mut expecting) = (0_usize, Expecting::Value);
        loop {
            match self.peek() {
                None => return Err(self.error("expected a closing bracket")),
                Some(b',' | b';' | b')' | b']' | b'}') if depth == 0 => return Ok(()),
                Some(b'(' | b'[' | b'{') => depth += 1,
                Some(b')' | b']' | b'}') => depth -= 1,
                Some(_) => {}
            }
            expecting = self.skip_token(expecting);
        }
    }

    fn skip_token(&mut self, expecting: Expecting) -> Expecting {
        match self.word() {
            "" => {}
            "return" | "default" | "in" | "of" | "case" | "yield" => return Expecting::Value,
            "else" | "do" | "try" | "finally" => return Expecting::Block,
            _ => return Expecting::Operator,
        }
        let rest = self.rest();
        let mut chars = rest.chars();
        let first = chars.next().unwrap_or_default();
        let quoted = match first {
            '"' | '\'' | '`' => string_length(rest.as_bytes()),
            '/' if expecting != Expecting::Operator => regex_length(rest.as_bytes()),
            _ => None,
        };
        let (length, next) = match (quoted, first) {
            (Some(length), _) => (length, Expecting::Operator),
            (_, ')' | ']') => (1, Expecting::Operator),
            (_, '=') if rest.starts_with("=>") => (2, Expecting::Block),
            (_, '\\') => (1 + chars.next().map_or(0, char::len_utf8), Expecting::Operator),
            _ => (first.len_utf8(), Expecting::Value),
        };
        self.at += length;
        next
    }
}

/// The length of the string that opens `code`; `None` for a lone quote, such as an apostrophe in prose.
fn string_length(code: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *code.get(at)? {
            b'\\' => at += 1,
            b'\n' if code[0] != b'`' => return None,
            byte if byte == code[0] => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
}

fn regex_length(code: &[u8]) -> Option<usize> {
    let (mut at, mut in_class) = (1, false);
    while at < MAX_REGEX_LENGTH {
        match *code.get(at)? {
            b'\\' => at += 1,
            b'\n' => break,
            b'[' => in_class = true,
            b']' => in_class = false,
            b'/' if !in_class => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
    None
}
