//! Preparing a template's text for the parser.

use std::borrow::Cow;

/// Doubles the backslash of `\1` and `\b` in string literals, which Jinja would read as control characters although
/// a spider means them for a regex. `is_expression` says that the text starts inside a tag.
pub fn keep_regex_escapes(source: &str, is_expression: bool) -> Cow<'_, str> {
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
