//! Splits XPath into tokens. Whether `*` or `div` is an operator is left to the parser.

use super::QueryError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'q> {
    Symbol(&'static str),
    /// A name, with its prefix if it has one, or `prefix:*`.
    Name(&'q str),
    Literal(&'q str),
    Number(f64),
    End,
}

/// Longer symbols come before those that they start with.
const SYMBOLS: [&str; 21] =
    ["//", "::", "..", "!=", "<=", ">=", "/", ".", "(", ")", "[", "]", "@", ",", "|", "+", "-", "=", "<", ">", "*"];

/// Each token with its offset, ending with [`Token::End`].
pub(super) fn tokenize(query: &str) -> Result<Vec<(Token<'_>, usize)>, QueryError> {
    let mut tokens = Vec::new();
    let mut rest = query.trim_start();
    while let Some(first) = rest.chars().next() {
        let offset = query.len() - rest.len();
        let (token, length) = next_token(rest, first).map_err(|message| QueryError::new(message, offset))?;
        tokens.push((token, offset));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, query.len()));
    Ok(tokens)
}

fn next_token(rest: &str, first: char) -> Result<(Token<'_>, usize), String> {
    if first == '"' || first == '\'' {
        let (text, _) = rest[1..].split_once(first).ok_or("this quote is never closed")?;
        return Ok((Token::Literal(text), text.len() + 2));
    }
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        let digits = &rest[..rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len())];
        return Ok((Token::Number(digits.parse().map_err(|_| format!("{digits} is not a number"))?), digits.len()));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let mut length = name_length(rest);
    if length == 0 {
        return Err(match first {
            '$' => "XPath variables are not supported; build the query in a template instead".to_owned(),
            _ => format!("unexpected `{first}`"),
        });
    }
    if let Some(local) = rest[length..].strip_prefix(':') {
        let local_length = if local.starts_with('*') { 1 } else { name_length(local) };
        length += local_length + usize::from(local_length > 0);
    }
    Ok((Token::Name(&rest[..length]), length))
}

fn name_length(text: &str) -> usize {
    if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return 0;
    }
    let continues = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c) || !c.is_ascii() && !c.is_whitespace();
    text.find(|c| !continues(c)).unwrap_or(text.len())
}
