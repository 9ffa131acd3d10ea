//! Reads XML as feeds really write it. No error ends the document, and no DTD is read.

use memchr::memmem;

use super::attributes::local_name;
use super::tag::{Tag, split_name};
use super::text::References;
use super::tree::{Kind, MAX_DEPTH, TooLarge, Tree, VERBATIM};
use super::writer::{Content, Writer};

/// The tree, and how many elements were still open when the text ended.
pub(super) fn parse(source: &str) -> Result<(Tree, usize), TooLarge> {
    let mut reader = Reader { source, writer: Writer::new(source, References::Xml)?, open: Vec::new() };
    let mut at = 0;
    while at < source.len() {
        let markup = memchr::memchr(b'<', &source.as_bytes()[at..]).map_or(source.len(), |length| at + length);
        reader.text(at, markup, 0);
        at = if markup < source.len() { reader.markup(markup) } else { markup };
        reader.writer.check_size()?;
    }
    Ok((reader.writer.finish()?, reader.open.len()))
}

struct Reader<'s> {
    source: &'s str,
    writer: Writer<'s>,
    open: Vec<&'s str>,
}

impl Reader<'_> {
    /// Reads what starts with the `<` at `start`, and returns where it ends.
    fn markup(&mut self, start: usize) -> usize {
        let rest = &self.source[start..];
        if rest.starts_with("</") {
            let (end, after) = self.until(start + 2, ">");
            self.end_tag(split_name(self.source[start + 2..end].trim_ascii_start()).0);
            after
        } else if rest[1..].starts_with(|first: char| first.is_alphabetic() || first == '_') {
            self.start_tag(start + 1)
        } else if rest.starts_with("<![CDATA[") {
            let (end, after) = self.until(start + 9, "]]>");
            self.text(start + 9, end, VERBATIM);
            after
        } else if rest.starts_with("<!--") {
            let (end, after) = self.until(start + 4, "-->");
            self.writer.leaf(Kind::Comment, Content::Source(start + 4..end), VERBATIM);
            after
        } else if rest.starts_with("<?") {
            self.instruction(start + 2)
        } else if rest.starts_with("<!") {
            // A doctype ends here at its `[`; the declarations inside it are then skipped one by one.
            (self.tag_end(start + 2, b"[>", b"") + 1).min(self.source.len())
        } else {
            self.text(start, start + 1, 0);
            start + 1
        }
    }

    fn text(&mut self, start: usize, end: usize, flags: u8) {
        if start < end && !self.open.is_empty() {
            self.writer.text(Content::Source(start..end), flags);
        }
    }

    fn instruction(&mut self, start: usize) -> usize {
        // Without its `?>`, it would swallow the document.
        let declares_xml = split_name(&self.source[start..]).0.eq_ignore_ascii_case("xml");
        let (end, after) = self.until(start, if declares_xml { ">" } else { "?>" });
        if !declares_xml {
            self.writer.leaf(Kind::Instruction, Content::Source(start..end), VERBATIM);
        }
        after
    }

    fn start_tag(&mut self, start: usize) -> usize {
        let end = self.tag_end(start, b">", b"=");
        let markup = &self.source[start..end];
        let inside = markup.strip_suffix('/').unwrap_or(markup);
        let name = split_name(inside).0;
        self.writer.open(Tag::of(local_name(name)), Content::Source(start..start + inside.len()), 0);
        if inside.len() < markup.len() {
            self.writer.close();
        } else {
            self.open.push(name);
        }
        (end + 1).min(self.source.len())
    }

    /// Closes the nearest open element of this name with all inside it. A stray end tag is ignored.
    fn end_tag(&mut self, name: &str) {
        let nearest =
            |same: fn(&str, &str) -> bool| self.open.iter().rev().take(MAX_DEPTH).position(|open| same(open, name));
        if let Some(inner) = nearest(|a, b| a == b).or_else(|| nearest(str::eq_ignore_ascii_case)) {
            for _ in 0..=inner {
                self.open.pop();
                self.writer.close();
            }
        }
    }

    /// The first of `stops` outside quotes. If `openers` are given, a quote counts only after one of them.
    fn tag_end(&self, start: usize, stops: &[u8], openers: &[u8]) -> usize {
        let bytes = self.source.as_bytes();
        let (mut at, mut previous) = (start, 0);
        while at < bytes.len() && !stops.contains(&bytes[at]) {
            let byte = bytes[at];
            if matches!(byte, b'"' | b'\'') && (openers.is_empty() || openers.contains(&previous)) {
                at += memchr::memchr(byte, &bytes[at + 1..]).map_or(0, |length| length + 1);
            }
            if !byte.is_ascii_whitespace() {
                previous = byte;
            }
            at += 1;
        }
        at
    }

    /// Where the next `terminator` starts and ends; the end of the document if there is none.
    fn until(&self, start: usize, terminator: &str) -> (usize, usize) {
        let rest = &self.source.as_bytes()[start..];
        let found = match terminator.as_bytes() {
            [byte] => memchr::memchr(*byte, rest),
            bytes => memmem::find(rest, bytes),
        };
        found.map_or((self.source.len(), self.source.len()), |length| {
            (start + length, start + length + terminator.len())
        })
    }
}
