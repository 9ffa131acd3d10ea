//! Preparing a template's text for the parser.

use std::borrow::Cow;

use minijinja::machinery::{Token, tokenize};

use super::Diagnostic;

/// The parser recurses without limit on a run of `not`, `-` or `elif`.
const MAX_TOKENS: usize = 4000;
const MAX_ELIFS: usize = 90;

/// The text for the parser. `is_expression` says that it starts inside a tag.
pub fn prepared(source: &str, is_expression: bool) -> Result<Cow<'_, str>, Diagnostic> {
    let source = keep_regex_escapes(source, is_expression);
    let tokens = tokenize(&source, is_expression, Default::default()).map_while(Result::ok).take(MAX_TOKENS + 1);
    let is_elif: Vec<_> = tokens.map(|(token, _)| matches!(token, Token::Ident("elif"))).collect();
    if is_elif.iter().filter(|is_elif| **is_elif).count() > MAX_ELIFS {
        return Err(Diagnostic::new(format!("this template has more than {MAX_ELIFS} `elif`s"))
            .hint("use a lookup table, with `map`"));
    }
    if is_elif.len() > MAX_TOKENS {
        let message = format!("this template has more than {MAX_TOKENS} names, values and operators");
        return Err(Diagnostic::new(message).hint("put a long list or table under [args]"));
    }
    Ok(source)
}

/// Doubles the backslash of `\1` and `\b` in string literals, which Jinja would read as control characters although
/// a spider means them for a regex.
fn keep_regex_escapes(source: &str, is_expression: bool) -> Cow<'_, str> {
    if !source.contains('\\') {
        return source.into();
    }
    let mut kept = String::with_capacity(source.len() + 4);
    // The braces that are open: a tag counts its own, so 0 is plain text.
    let mut depth = usize::from(is_expression);
    let mut quote = None;
    let mut chars = source.chars().peekable();
    while let Some(c) = chars.next() {
        kept.push(c);
        match (quote, c) {
            (Some(_), '\\') => {
                kept.extend(chars.peek().filter(|next| matches!(next, '0'..='9' | 'b')).map(|_| '\\'));
                kept.extend(chars.next());
            }
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '{') if depth > 0 || matches!(chars.peek(), Some('{' | '%')) => depth += 1,
            (None, '}') => depth = depth.saturating_sub(1),
            (None, '\'' | '"') if depth > 0 => quote = Some(c),
            _ => {}
        }
    }
    kept.into()
}

#[cfg(test)]
mod tests {
    use super::keep_regex_escapes;

    #[test]
    fn only_literals_inside_tags_change() {
        let source = r"it's \1 {{ {'a': '\1\\2\n'} }} \b {% if '}\b' %}";
        assert_eq!(keep_regex_escapes(source, false), r"it's \1 {{ {'a': '\\1\\2\n'} }} \b {% if '}\\b' %}");
        assert_eq!(keep_regex_escapes(r#""\b\"\1""#, true), r#""\\b\"\\1""#);
    }
}
