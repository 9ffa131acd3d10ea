//! Character references, line ends and white space: from a page's strings to what a reader sees.

use std::borrow::Cow;

use super::node::Node;
use super::tag::{BLOCK, CONTAINER, HEADING, TABLE_PART, Tag};
use super::tree::{EXTRA, Kind, VERBATIM};
use super::words;

/// Which character references a string may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum References {
    HtmlText,
    HtmlAttribute,
    /// Only those that end in `;`, so that a URL's bare `&` survives. HTML's names count, because feeds use them.
    Xml,
}

/// Decodes the string of a node that has these flags.
#[inline]
pub(super) fn decode_text(raw: &str, flags: u8, references: References) -> Cow<'_, str> {
    if flags & EXTRA != 0 {
        Cow::Borrowed(raw)
    } else if flags & VERBATIM != 0 {
        normalize_line_ends(raw)
    } else {
        unescape(raw, references)
    }
}

#[inline]
pub(super) fn unescape(raw: &str, references: References) -> Cow<'_, str> {
    let is_plain = match raw.len() {
        0..64 => words::find(raw.as_bytes(), 0, |word| word.equal(b'&') | word.equal(b'\r')) == raw.len(),
        _ => memchr::memchr2(b'&', b'\r', raw.as_bytes()).is_none(),
    };
    if is_plain { Cow::Borrowed(raw) } else { replace_references(raw, references) }
}

fn replace_references(raw: &str, references: References) -> Cow<'_, str> {
    let text = normalize_line_ends(raw);
    match references {
        References::HtmlText => htmlize::unescape(text),
        References::HtmlAttribute => htmlize::unescape_attribute(text),
        References::Xml => Cow::Owned(unescape_xml(&text)),
    }
}

fn normalize_line_ends(raw: &str) -> Cow<'_, str> {
    match memchr::memchr(b'\r', raw.as_bytes()) {
        Some(_) => Cow::Owned(raw.replace("\r\n", "\n").replace('\r', "\n")),
        None => Cow::Borrowed(raw),
    }
}

fn unescape_xml(mut rest: &str) -> String {
    let mut decoded = String::with_capacity(rest.len());
    while let Some(start) = rest.find('&') {
        let name = rest[start + 1..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'#').count();
        let end = start + 1 + name;
        if rest[end..].starts_with(';') {
            decoded.push_str(&rest[..start]);
            decoded.push_str(&htmlize::unescape_attribute(&rest[start..=end]));
            rest = &rest[end + 1..];
        } else {
            decoded.push_str(&rest[..end]);
            rest = &rest[end..];
        }
    }
    decoded + rest
}

/// Trims text and turns each run of white space, U+00A0 included, into one space.
pub fn collapse_whitespace(text: &str) -> String {
    let mut collapsed = Collapsed::default();
    collapsed.push(text);
    collapsed.text
}

/// Text with its white space collapsed as it is added.
#[derive(Default)]
struct Collapsed {
    text: String,
    space_pending: bool,
}

impl Collapsed {
    fn push(&mut self, piece: &str) {
        let trimmed = piece.trim_start();
        self.space_pending |= trimmed.len() < piece.len();
        let inner = trimmed.trim_end();
        if inner.is_empty() {
            return;
        }
        self.text.reserve(inner.len() + 1);
        if is_collapsed(inner.as_bytes()) {
            self.push_words(inner);
        } else {
            for word in inner.split_whitespace() {
                self.push_words(word);
                self.space_pending = true;
            }
        }
        self.space_pending = inner.len() < trimmed.len();
    }

    fn push_words(&mut self, words: &str) {
        if self.space_pending && !self.text.is_empty() {
            self.text.push(' ');
        }
        self.text.push_str(words);
    }
}

/// Whether trimmed text has no white space but single spaces. Written without branches, so that it is vectorised.
fn is_collapsed(text: &[u8]) -> bool {
    let (second, third) = (text.get(1..).unwrap_or_default(), text.get(2..).unwrap_or_default());
    let is_printable = text.iter().fold(true, |all, byte| all & (*byte >= b' '));
    // Some white space has only two bytes, but in trimmed text a third follows.
    let starts_other_space = |a: u8, b: u8, c: u8| {
        ((a == b' ') & (b == b' '))
            | ((a == 0xc2) & ((b == 0x85) | (b == 0xa0)))
            | ((a == 0xe2) & (b == 0x80) & ((c <= 0x8a) | (c == 0xa8) | (c == 0xa9) | (c == 0xaf)))
            | ((a == 0xe2) & (b == 0x81) & (c == 0x9f))
            | ((c == 0x80) & (((a == 0xe1) & (b == 0x9a)) | ((a == 0xe3) & (b == 0x80))))
    };
    let triples = text.iter().zip(second).zip(third);
    is_printable && !triples.fold(false, |any, ((a, b), c)| any | starts_other_space(*a, *b, *c))
}

impl<'d> Node<'d> {
    /// The text as a reader sees it: without scripts and styles, with a space between blocks, white space collapsed.
    /// A `script` or `style` itself gives its source, trimmed.
    pub fn text(self) -> String {
        if self.is_code() {
            return self.string_value().trim().to_owned();
        }
        let document = self.document;
        let mut collapsed = Collapsed::default();
        // Where each block that is being read ends.
        let mut block_ends = Vec::new();
        let mut index = self.index;
        while index < self.slot().end {
            let node = document.at(index);
            while block_ends.pop_if(|end| *end <= index).is_some() {
                collapsed.space_pending = true;
            }
            if node.is_code() {
                index = node.slot().end;
                continue;
            }
            if node.is_text() {
                collapsed.push(&node.own_text());
            } else if index != self.index && node.is_block() {
                collapsed.space_pending = true;
                block_ends.push(node.slot().end);
            }
            index += 1;
        }
        collapsed.text
    }

    /// All descendant text exactly as it stands: XPath's string-value.
    pub fn raw_text(self) -> String {
        self.string_value().into_owned()
    }

    pub(super) fn string_value(self) -> Cow<'d, str> {
        match self.slot().kind {
            Kind::Text | Kind::Comment => self.own_text(),
            Kind::Instruction => Cow::Borrowed(self.string()[self.name().len()..].trim_ascii_start()),
            Kind::Root | Kind::Element => {
                let mut pieces = self.descendants().filter(|node| node.is_text()).map(Node::own_text);
                let mut text = pieces.next().unwrap_or_default();
                pieces.for_each(|piece| text.to_mut().push_str(&piece));
                text
            }
        }
    }

    /// The content of a text or comment node.
    #[inline]
    pub(super) fn own_text(self) -> Cow<'d, str> {
        let references = if self.document.is_xml { References::Xml } else { References::HtmlText };
        decode_text(self.string(), self.slot().flags, references)
    }

    /// Whether this element's text is set apart from the text around it.
    pub fn is_block(self) -> bool {
        self.slot().tag.is(BLOCK | CONTAINER | HEADING | TABLE_PART)
    }

    fn is_code(self) -> bool {
        matches!(self.slot().tag, Tag::SCRIPT | Tag::STYLE) && !self.document.is_xml
    }
}
