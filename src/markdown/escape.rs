//! Backslashes where a Markdown parser would take text for markup, and nowhere else.

use std::fmt::Write;

/// Appends text that holds no line break.
pub fn push_text(out: &mut String, text: &str, starts_line: bool) {
    let block_sign = if starts_line { block_sign(text) } else { None };
    let mut written = 0;
    // Letters and spaces are most of any text.
    for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| !matches!(byte, b'a'..=b'z' | b' ')) {
        let is_markup = match byte {
            b'\\' | b'*' | b'`' | b'[' | b']' | b'~' => true,
            b'_' => !(text[..at].ends_with(char::is_alphanumeric) && text[at + 1..].starts_with(char::is_alphanumeric)),
            b'<' => !text[at + 1..].starts_with(' '),
            b'&' => starts_reference(&text[at + 1..]),
            _ => Some(at) == block_sign,
        };
        if is_markup {
            out.push_str(&text[written..at]);
            out.push('\\');
            written = at;
        }
    }
    out.push_str(&text[written..]);
}

/// Where the character is that would make this line a heading, a quote, a list item, a rule or part of a table.
fn block_sign(line: &str) -> Option<usize> {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    match &line.as_bytes()[digits..] {
        [b'.' | b')'] | [b'.' | b')', b' ', ..] if digits > 0 => Some(digits),
        [b'#' | b'>' | b'-' | b'+' | b'=' | b'|' | b':', ..] if digits == 0 => Some(0),
        _ => None,
    }
}

/// Whether an `&` before `rest` could start a character reference.
fn starts_reference(rest: &str) -> bool {
    rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#').starts_with(';')
}

/// Appends the `(URL)` of a link or an image.
pub fn push_destination(out: &mut String, url: &str) {
    out.push('(');
    for (at, c) in url.char_indices() {
        match c {
            '\0'..=' ' | '<' | '>' | '`' | '\x7f' => _ = write!(out, "%{:02X}", u32::from(c)),
            '(' | ')' | '\\' => out.extend(['\\', c]),
            '&' if starts_reference(&url[at + 1..]) => out.push_str("&amp;"),
            _ => out.push(c),
        }
    }
    out.push(')');
}
