//! `<meta http-equiv="refresh">`.

use std::ops::ControlFlow;

use super::attributes::Attributes;
use super::html::tokens::{self, Token};
use super::tag::Tag;

/// Whether undecoded HTML could hold a meta refresh. Much cheaper than [`meta_refresh`].
pub fn may_refresh(body: &[u8]) -> bool {
    // The `q` of `http-equiv` is the rarest letter to look for.
    memchr::memchr2_iter(b'q', b'Q', body).any(|at| {
        let Some(rest) = strip_word(&body[at..], "quiv") else { return false };
        let padding = rest.iter().take_while(|byte| byte.is_ascii_whitespace() || b"=\"'".contains(byte)).count();
        strip_word(&rest[padding..], "refresh").is_some()
    })
}

/// The delay in seconds and the unresolved URL, if any, of the page's first meta refresh outside `noscript`.
pub fn meta_refresh(html: &str) -> Option<(f64, Option<String>)> {
    let mut found = None;
    tokens::scan(html.as_bytes(), &["meta"], |token, range| {
        let markup = &html[range.start + 1..range.end - 1];
        let value = |name| Attributes::of(markup).html_value(name);
        if matches!(token, Token::Start { .. })
            && Tag::of(markup) == Tag::META
            && value("http-equiv").is_some_and(|header| header.trim().eq_ignore_ascii_case("refresh"))
        {
            found = value("content").and_then(|content| read_refresh(&content));
        }
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// The delay and the URL in a `Refresh` header, or in the `content` of a meta refresh.
pub fn read_refresh(content: &str) -> Option<(f64, Option<String>)> {
    let content = content.trim_ascii();
    let (delay, rest) =
        content.split_at(content.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(content.len()));
    let delay = delay.parse().ok()?;
    if rest.starts_with(|c: char| !c.is_ascii_whitespace() && c != ';' && c != ',') {
        return None;
    }
    let rest = rest.trim_ascii_start();
    let mut url = rest.strip_prefix([';', ',']).unwrap_or(rest).trim_ascii_start();
    if strip_word(url.as_bytes(), "url").is_some()
        && let Some(value) = url[3..].trim_ascii_start().strip_prefix('=')
    {
        url = value.trim_ascii_start();
    }
    if let Some(quoted) = url.strip_prefix(['"', '\'']) {
        url = quoted.split_once(&url[..1]).map_or(quoted, |(inside, _)| inside);
    }
    Some((delay, (!url.is_empty()).then(|| url.to_owned())))
}

fn strip_word<'a>(text: &'a [u8], word: &str) -> Option<&'a [u8]> {
    text.split_at_checked(word.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()))
        .map(|(_, rest)| rest)
}
