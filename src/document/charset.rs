//! Finds a page's character encoding as the HTML standard says, and decodes it.

use std::ops::ControlFlow;
use std::sync::Arc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252, X_USER_DEFINED};
use memchr::memmem;

use super::attributes::Attributes;
use super::html::tokens::{self, Token};
use super::tag::Tag;

/// How much of a page, from its first byte that is not ASCII, a guess looks at.
const GUESS_SAMPLE: usize = 64 << 10;

/// What a body is written in, which decides where it may declare its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// In a `meta` element, or else an XML declaration.
    Html,
    /// In its XML declaration.
    Xml,
    /// Nowhere.
    Text,
}

/// Decodes a body by its byte order mark, else `Content-Type`, else its own declaration, else a guess.
pub fn decode(body: &[u8], content_type: Option<&str>, syntax: Syntax) -> (Arc<str>, &'static Encoding) {
    let Decoded { text, encoding, .. } = decode_checked(body, content_type, syntax);
    (text, encoding)
}

pub struct Decoded {
    pub text: Arc<str>,
    pub encoding: &'static Encoding,
    /// Whether some bytes meant nothing in that encoding, and became U+FFFD.
    pub has_replacements: bool,
}

/// Like [`decode`], and tells whether anything was lost.
pub fn decode_checked(body: &[u8], content_type: Option<&str>, syntax: Syntax) -> Decoded {
    let (encoding, mark_length) = Encoding::for_bom(body).unwrap_or_else(|| {
        let stated = content_type.and_then(|value| labelled_after(value, "charset"));
        (stated.or_else(|| declared(body, syntax)).unwrap_or_else(|| guess(body)), 0)
    });
    let (text, has_replacements) = encoding.decode_without_bom_handling(&body[mark_length..]);
    Decoded { text: text.into(), encoding, has_replacements }
}

fn declared(body: &[u8], syntax: Syntax) -> Option<&'static Encoding> {
    let encoding = match (syntax, body) {
        (Syntax::Text, _) => return None,
        (_, [b'<', 0, b'?', 0, ..]) => return Some(UTF_16LE),
        (_, [0, b'<', 0, b'?', ..]) => return Some(UTF_16BE),
        (Syntax::Html, _) => in_meta(body).or_else(|| in_xml_declaration(body))?,
        (Syntax::Xml, _) => in_xml_declaration(body)?,
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Some(if encoding == X_USER_DEFINED { WINDOWS_1252 } else { encoding.output_encoding() })
}

fn in_meta(body: &[u8]) -> Option<&'static Encoding> {
    memmem::find(body, b"harset").or_else(|| memmem::find(body, b"HARSET"))?;
    let mut found = None;
    tokens::scan(body, &["meta"], |token, range| {
        let markup = String::from_utf8_lossy(&body[range.start + 1..range.end - 1]);
        if matches!(token, Token::Start { .. }) && Tag::of(&markup) == Tag::META {
            found = meta_encoding(&markup);
        }
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

fn meta_encoding(markup: &str) -> Option<&'static Encoding> {
    let value = |name| Attributes::of(markup).html_value(name);
    if let Some(label) = value("charset") {
        return Encoding::for_label_no_replacement(label.trim_end_matches('/').as_bytes());
    }
    value("http-equiv").filter(|header| header.trim().eq_ignore_ascii_case("content-type"))?;
    labelled_after(&value("content")?, "charset")
}

fn in_xml_declaration(body: &[u8]) -> Option<&'static Encoding> {
    let declaration = body.trim_ascii_start().strip_prefix(b"<?xml")?;
    labelled_after(str::from_utf8(&declaration[..memchr::memchr(b'>', declaration)?]).ok()?, "encoding")
}

/// The encoding that follows `key=` in a header or declaration.
fn labelled_after(text: &str, key: &str) -> Option<&'static Encoding> {
    memchr::memchr_iter(b'=', text.as_bytes()).find_map(|equals| {
        let before = text.as_bytes()[..equals].trim_ascii_end();
        before[before.len().checked_sub(key.len())?..].eq_ignore_ascii_case(key.as_bytes()).then_some(())?;
        let value = text[equals + 1..].trim_ascii_start().trim_start_matches(['"', '\'']);
        Encoding::for_label_no_replacement(value.split(['"', '\'', ';', ',', ' ', '\t']).next()?.as_bytes())
    })
}

fn guess(body: &[u8]) -> &'static Encoding {
    let ascii = Encoding::ascii_valid_up_to(body);
    if str::from_utf8(&body[ascii..]).is_ok() || is_mostly_utf8(&body[ascii..]) {
        return UTF_8;
    }
    let sample = &body[..body.len().min(ascii + GUESS_SAMPLE)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == body.len());
    detector.guess(None, Utf8Detection::Allow)
}

/// Whether it is UTF-8 with a few bad bytes, as where a teaser was cut inside a character. By chance, text in another
/// encoding has far fewer valid sequences than invalid ones.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (valid, invalid) = bytes.utf8_chunks().fold((0, 0), |(valid, invalid), chunk| {
        (
            valid + chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count(),
            invalid + usize::from(!chunk.invalid().is_empty()),
        )
    });
    valid + 1 >= 2 * invalid
}
