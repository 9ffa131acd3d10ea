//! `<items>`, with an `<item>` a line.

use std::io;

use anyhow::{Context, bail, ensure};
use memchr::memmem::rfind;
use quick_xml::Reader;
use quick_xml::events::Event;
use serde_json::Value;

use super::{Layout, Resumed, Sample, Syntax, TextFormat};
use crate::model::Fields;

pub const FORMAT: TextFormat = TextFormat { start, resume };

struct Xml {
    closing: Vec<u8>,
    newline: &'static str,
    altered_items: u64,
}

fn start(_: &Layout) -> Resumed {
    let lead = b"<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<items>\n".to_vec();
    Resumed { syntax: Box::new(Xml { closing: b"</items>\n".to_vec(), newline: "\n", altered_items: 0 }), cut: 0, lead }
}

fn resume(sample: &Sample, _: &Layout) -> anyhow::Result<Resumed> {
    let root = read_root(sample)?;
    let newline = sample.newline().unwrap_or("\n");
    let element = without_trailing_comments(&sample.end);
    let end_tag = [b"</", root.name.as_bytes()].concat();
    let (kept, lead, closing) = match element.strip_suffix(b"/>").filter(|_| root.is_empty) {
        Some(kept) => (kept, [">", newline].concat(), [&end_tag, &sample.end[element.len() - 1..]].concat()),
        None => {
            let kept = element.strip_suffix(b">").and_then(|tag| tag.trim_ascii_end().strip_suffix(&*end_tag));
            let kept = kept.with_context(|| format!("its <{}> is not closed", root.name))?;
            let lead = if matches!(kept.last(), None | Some(b'\n' | b'\r')) { "" } else { newline };
            (kept, lead.to_owned(), sample.end[kept.len()..].to_vec())
        }
    };
    Ok(Resumed {
        syntax: Box::new(Xml { closing, newline, altered_items: 0 }),
        cut: sample.end.len() - kept.len(),
        lead: lead.into(),
    })
}

struct Root {
    name: String,
    is_empty: bool,
}

/// Checks as much of the document as the sample's head holds.
fn read_root(sample: &Sample) -> anyhow::Result<Root> {
    let head = sample.head();
    let head = if sample.is_whole { head } else { &head[..memchr::memrchr(b'<', head).unwrap_or(0)] };
    let mut reader = Reader::from_reader(head);
    let (mut root, mut depth, mut holds_items) = (None, 0_usize, false);
    loop {
        let event = match reader.read_event() {
            Ok(event) => event,
            // The head may stop inside a comment or a CDATA section.
            Err(quick_xml::Error::Syntax(_)) if !sample.is_whole => break,
            Err(error) => bail!("it is not well-formed XML: {error}"),
        };
        match &event {
            Event::Decl(declaration) => {
                let encoding = declaration.encoding().and_then(Result::ok);
                let is_utf8 = encoding.is_none_or(|name| ["utf-8", "utf8"].contains(&&*name.to_ascii_lowercase()));
                ensure!(is_utf8, "it declares an encoding other than UTF-8");
            }
            Event::Start(tag) | Event::Empty(tag) => {
                let (name, is_empty) = (tag.name().into_inner(), matches!(event, Event::Empty(_)));
                holds_items |= matches!((depth, name), (0, "items") | (1, "item"));
                if depth == 0 {
                    ensure!(root.is_none(), "it has more than one root element");
                    root = Some(Root { name: name.to_owned(), is_empty });
                }
                depth += usize::from(!is_empty);
            }
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => break,
            _ => {}
        }
    }
    let root = root.context("it is not XML")?;
    ensure!(holds_items, "its <{}> is not a list of <item> elements", root.name);
    ensure!(depth == 0 || !sample.is_whole, "its <{}> is not closed", root.name);
    Ok(root)
}

fn without_trailing_comments(text: &[u8]) -> &[u8] {
    let mut text = text.trim_ascii_end();
    while let Some(start) = text.strip_suffix(b"-->").and_then(|comment| rfind(comment, b"<!--")) {
        text = text[..start].trim_ascii_end();
    }
    text
}

impl Syntax for Xml {
    fn push_item(&mut self, fields: &Fields, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.extend(b"<item>");
        fields.iter().for_each(|(name, value)| push_element(name, value, out));
        out.extend(b"</item>");
        out.extend(self.newline.as_bytes());
        // The cheap test comes first: 0xEF starts U+FFFD, and few other characters.
        let is_altered = memchr::memchr(0xef, &out[start..]).is_some()
            && fields.iter().any(|(name, value)| name.contains(is_forbidden) || has_forbidden(value));
        self.altered_items += u64::from(is_altered);
        Ok(())
    }

    fn take_altered(&mut self) -> u64 {
        std::mem::take(&mut self.altered_items)
    }

    fn closing(&self) -> Vec<u8> {
        self.closing.clone()
    }
}

fn push_element(name: &str, value: &Value, out: &mut Vec<u8>) {
    let tag = if is_name(name) { name } else { "field" };
    out.push(b'<');
    out.extend(tag.as_bytes());
    if tag != name {
        out.extend(b" name=\"");
        push_text(name, true, out);
        out.push(b'"');
    }
    if value.is_null() {
        return out.extend(b"/>");
    }
    out.push(b'>');
    match value {
        Value::Null => {}
        Value::Bool(flag) => out.extend(if *flag { "true" } else { "false" }.as_bytes()),
        Value::Number(number) => out.extend(number.as_str().as_bytes()),
        Value::String(text) => push_text(text, false, out),
        Value::Array(values) => values.iter().for_each(|value| push_element("value", value, out)),
        Value::Object(values) => values.iter().for_each(|(name, value)| push_element(name, value, out)),
    }
    out.extend(b"</");
    out.extend(tag.as_bytes());
    out.push(b'>');
}

/// Whether `name` can be a tag with no namespace. Beyond ASCII it keeps to letters that old parsers take too.
fn is_name(name: &str) -> bool {
    let is_letter = |c: char| {
        matches!(c, 'a'..='z' | 'A'..='Z' | '_' | 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ı' | 'Ł'..='ň' | 'Ŋ'..='ž' | 'Ḁ'..='ẛ' | 'Ạ'..='ỹ')
            || matches!(c, 'Σ'..='ώ' | 'Α'..='Ρ' | 'А'..='я' | 'ぁ'..='ゔ' | 'ァ'..='ヺ' | '一'..='龥' | '가'..='힣')
    };
    name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || matches!(c, '0'..='9' | '-' | '.'))
}

/// Whether XML has no way to write `c`.
fn is_forbidden(c: char) -> bool {
    matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}')
}

fn has_forbidden(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(is_forbidden),
        Value::Array(values) => values.iter().any(has_forbidden),
        Value::Object(values) => values.iter().any(|(name, value)| name.contains(is_forbidden) || has_forbidden(value)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

fn push_text(text: &str, in_attribute: bool, out: &mut Vec<u8>) {
    let mut copied = 0;
    for (at, c) in text.char_indices() {
        let replacement = match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            '\r' => "&#13;",
            '"' | '\n' | '\t' if !in_attribute => continue,
            '"' => "&quot;",
            '\n' => "&#10;",
            '\t' => "&#9;",
            _ if is_forbidden(c) => "\u{fffd}",
            _ => continue,
        };
        out.extend(&text.as_bytes()[copied..at]);
        out.extend(replacement.as_bytes());
        copied = at + c.len_utf8();
    }
    out.extend(&text.as_bytes()[copied..]);
}
