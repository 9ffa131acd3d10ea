//! The fast route's main loop, and the insertion modes around the body.

use std::mem;
use std::ops::{ControlFlow, Range};

use memchr::memmem;

use super::stack::{Formatting, Open};
use super::tokens::{self, Token};
use super::{Built, Flagged, Stop};
use crate::document::attributes::Attributes;
use crate::document::tag::{LITERAL, TABLE_PART, Tag};
use crate::document::text::{References, unescape};
use crate::document::tree::{Kind, Tree, VERBATIM};
use crate::document::writer::{Content, Writer};

/// The standard's insertion modes, in the order that a page passes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Initial,
    BeforeHtml,
    BeforeHead,
    Head,
    /// The head stays open here, since a late `script` or `meta` still goes into it.
    AfterHead,
    Body,
    Cell,
    Caption,
    Table,
    Section,
    Row,
    Columns,
    Template,
    AfterBody,
    AfterHtml,
}

/// A start or end tag, with the place of its name and attributes in the page.
#[derive(Clone, Copy)]
pub(super) struct Markup {
    pub tag: Tag,
    pub from: usize,
    pub to: usize,
    pub self_closing: bool,
}

/// A node that belongs after an element that is still open.
struct Deferred {
    mode: Mode,
    kind: Kind,
    range: Range<usize>,
}

pub(super) struct Builder<'w, 's> {
    pub writer: &'w mut Writer<'s>,
    pub source: &'s str,
    pub mode: Mode,
    pub open: Vec<Open>,
    pub formatting: Vec<Formatting>,
    /// How many of the innermost open elements are SVG or MathML.
    pub foreign_depth: usize,
    pub form: Option<u32>,
    pub doctype: Range<usize>,
    pub quirks: Option<bool>,
    /// Whether the current element holds only text, up to its end tag.
    pub in_raw_text: bool,
    /// Where a line feed is dropped: just after `<pre>` or `<textarea>`.
    pub skip_line_feed_at: usize,
    in_noscript: bool,
    /// Whether the page holds `</>`, for which the tokenizer gives no token.
    has_empty_end_tag: bool,
    deferred: Vec<Deferred>,
    /// Each `<html>` or `<body>` after the first, which adds its attributes to that one.
    pub repeated_roots: Vec<Markup>,
    stop: Option<Stop>,
}

pub(super) fn parse(source: &str, stop: Option<Stop>) -> Built<(Tree, Option<usize>)> {
    let mut writer = Writer::new(source, References::HtmlText).map_err(|_| Flagged)?;
    if memchr::memchr(0, source.as_bytes()).is_some() {
        return Err(Flagged);
    }
    let mut builder = Builder::new(&mut writer, memmem::find(source.as_bytes(), b"</>").is_some());
    builder.stop = stop;
    let rest = builder.read(0..source.len())?;
    match rest {
        Some(_) => builder.merge_repeated_roots(),
        None => builder.end_of_page()?,
    }
    Ok((writer.finish().map_err(|_| Flagged)?, rest))
}

impl<'w, 's> Builder<'w, 's> {
    fn new(writer: &'w mut Writer<'s>, has_empty_end_tag: bool) -> Self {
        Builder {
            source: writer.source,
            writer,
            mode: Mode::Initial,
            open: Vec::with_capacity(32),
            formatting: Vec::with_capacity(8),
            foreign_depth: 0,
            form: None,
            doctype: 0..0,
            quirks: None,
            in_raw_text: false,
            skip_line_feed_at: usize::MAX,
            in_noscript: false,
            has_empty_end_tag,
            deferred: Vec::new(),
            repeated_roots: Vec::new(),
            stop: None,
        }
    }

    /// Returns where it stopped, if that was before the end.
    fn read(&mut self, part: Range<usize>) -> Built<Option<usize>> {
        let (mut text_start, mut has_stopped) = (part.start, false);
        let finished = tokens::tokenize(&self.source.as_bytes()[part.clone()], |token, range| {
            let range = part.start + range.start..part.start + range.end;
            let text = mem::replace(&mut text_start, range.end)..range.start;
            if self.text_then_token(text, token, range.clone()).is_err() {
                return ControlFlow::Break(());
            }
            has_stopped = matches!(token, Token::Start { .. }) && self.may_stop_after(range.start);
            if has_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if has_stopped {
            return Ok(Some(text_start));
        }
        // What is left may hold a tag that the end of the page cut off.
        let rest = text_start..part.end;
        if !finished || self.source[rest.clone()].contains(if self.in_raw_text { "</" } else { "<" }) {
            return Err(Flagged);
        }
        match self.in_raw_text {
            true => self.end_raw_text(rest)?,
            false if rest.is_empty() => {}
            false => self.text(rest)?,
        }
        Ok(None)
    }

    /// Not in a table or a formatting element, where later markup can still move the nodes that were written.
    #[inline]
    fn may_stop_after(&self, tag_start: usize) -> bool {
        self.stop.as_ref().is_some_and(|stop| {
            tag_start >= stop.after
                && self.writer.node_count() >= stop.nodes
                && (self.mode, self.foreign_depth, self.in_raw_text) == (Mode::Body, 0, false)
                && self.formatting.is_empty()
                && !self.open.iter().any(|open| stop.finished.contains(open.tag))
        })
    }

    #[inline]
    fn text_then_token(&mut self, text: Range<usize>, token: Token, range: Range<usize>) -> Built {
        if self.in_raw_text {
            return self.end_raw_text(text);
        }
        if !text.is_empty() {
            self.text(text)?;
        }
        let markup =
            |from, self_closing| Markup { tag: Tag::of(&self.source[from..]), from, to: range.end - 1, self_closing };
        match token {
            Token::Start { self_closing, .. } => self.start_tag(markup(range.start + 1, self_closing)),
            Token::End => self.end_tag(markup(range.start + 2, false)),
            Token::Comment => self.comment(range),
            Token::Doctype => {
                if self.mode == Mode::Initial {
                    (self.doctype, self.mode) = (range, Mode::BeforeHtml);
                }
                Ok(())
            }
        }
    }

    #[inline]
    fn start_tag(&mut self, markup: Markup) -> Built {
        match self.mode {
            _ if self.foreign_depth > 0 => self.start_in_foreign_content(markup),
            Mode::Body => self.start_in_body(markup),
            Mode::Cell | Mode::Caption | Mode::Table | Mode::Section | Mode::Row | Mode::Columns => {
                self.start_in_table(markup)
            }
            _ => self.start_outside_body(markup),
        }
    }

    #[inline]
    fn end_tag(&mut self, markup: Markup) -> Built {
        match self.mode {
            _ if self.foreign_depth > 0 => self.end_in_foreign_content(markup),
            Mode::Body => self.end_in_body(markup),
            Mode::Cell | Mode::Caption | Mode::Table | Mode::Section | Mode::Row | Mode::Columns => {
                self.end_in_table(markup)
            }
            _ => self.end_outside_body(markup),
        }
    }

    fn start_outside_body(&mut self, markup: Markup) -> Built {
        let belongs_in_head = matches!(
            markup.tag,
            Tag::BASE
                | Tag::BASEFONT
                | Tag::BGSOUND
                | Tag::LINK
                | Tag::META
                | Tag::NOFRAMES
                | Tag::SCRIPT
                | Tag::STYLE
                | Tag::TEMPLATE
                | Tag::TITLE
        );
        match (self.mode, markup.tag) {
            (Mode::Template, _) if belongs_in_head => self.start_in_body(markup),
            (Mode::Template, tag) if tag.is(TABLE_PART) => Err(Flagged),
            (Mode::Initial | Mode::BeforeHtml, Tag::HTML) => self.enter(markup, Mode::BeforeHead),
            (mode, Tag::HTML) if mode != Mode::Template => self.start_in_body(markup),
            (Mode::Template | Mode::AfterBody | Mode::AfterHtml, _) => {
                self.mode = Mode::Body;
                self.start_in_body(markup)
            }
            (Mode::Head | Mode::AfterHead, Tag::HEAD) => Ok(()),
            (_, Tag::HEAD) => {
                self.advance_to(Mode::BeforeHead)?;
                self.enter(markup, Mode::Head)
            }
            (Mode::AfterHead, Tag::TEMPLATE) => Err(Flagged),
            (mode, tag) if belongs_in_head || tag == Tag::NOSCRIPT && mode != Mode::AfterHead => {
                self.advance_to(Mode::Head)?;
                self.start_in_body(markup)
            }
            (_, Tag::BODY) => {
                self.advance_to(Mode::AfterHead)?;
                self.close_head();
                self.enter(markup, Mode::Body)
            }
            _ => {
                self.advance_to(Mode::Body)?;
                self.start_in_body(markup)
            }
        }
    }

    fn end_outside_body(&mut self, markup: Markup) -> Built {
        match (self.mode, markup.tag) {
            (Mode::Template, Tag::TEMPLATE) => self.end_in_body(markup),
            (Mode::Template, _) => Ok(()),
            (Mode::AfterBody | Mode::AfterHtml, _) => {
                self.mode = Mode::Body;
                self.end_in_body(markup)
            }
            (_, Tag::HEAD) => self.advance_to(Mode::AfterHead),
            (_, Tag::BODY | Tag::HTML | Tag::BR) => {
                self.advance_to(Mode::Body)?;
                self.end_in_body(markup)
            }
            _ => self.advance_to(Mode::BeforeHtml),
        }
    }

    /// Supplies whichever of `html`, `head` and `body` the page left out before `target`.
    fn advance_to(&mut self, target: Mode) -> Built {
        while self.mode < target {
            match self.mode {
                Mode::Initial => self.mode = Mode::BeforeHtml,
                Mode::BeforeHtml => self.enter_implied(Tag::HTML, Mode::BeforeHead)?,
                Mode::BeforeHead => self.enter_implied(Tag::HEAD, Mode::Head)?,
                Mode::Head => self.mode = Mode::AfterHead,
                _ => {
                    self.close_head();
                    self.enter_implied(Tag::BODY, Mode::Body)?;
                }
            }
        }
        Ok(())
    }

    fn close_head(&mut self) {
        self.close_from(1);
        self.write_deferred(Mode::AfterHead);
    }

    fn end_of_page(&mut self) -> Built {
        if self.open.get(1).is_some_and(|open| open.tag == Tag::HEAD) {
            self.mode = Mode::AfterHead;
        }
        self.advance_to(Mode::Body)?;
        self.merge_repeated_roots();
        self.close_from(1);
        self.write_deferred(Mode::AfterBody);
        self.close_from(0);
        self.write_deferred(Mode::AfterHtml);
        Ok(())
    }

    fn write_deferred(&mut self, mode: Mode) {
        for node in self.deferred.extract_if(.., |node| node.mode == mode) {
            match node.kind {
                Kind::Text => self.writer.text(Content::Source(node.range), 0),
                kind => self.writer.leaf(kind, Content::Source(node.range), VERBATIM),
            }
        }
    }

    #[inline]
    fn text(&mut self, mut range: Range<usize>) -> Built {
        if self.has_empty_end_tag && self.source[range.clone()].contains("</>")
            || self.foreign_depth > 0 && self.source[range.clone()].contains("<![CDATA[")
        {
            return Err(Flagged);
        }
        if range.start == self.skip_line_feed_at {
            range = self.without_line_feed(range)?;
        }
        if !matches!(self.mode, Mode::Body | Mode::Cell | Mode::Caption | Mode::Template) {
            range = self.text_outside_body(range)?;
        }
        if !range.is_empty() {
            self.reopen_formatting()?;
            self.writer.text(Content::Source(range), 0);
        }
        Ok(())
    }

    /// Deals with leading white space, and returns the text that is left for the body.
    fn text_outside_body(&mut self, range: Range<usize>) -> Built<Range<usize>> {
        let rest = self.source[range.clone()].trim_ascii_start();
        let (space, words) = (range.start..range.end - rest.len(), range.end - rest.len()..range.end);
        if starts_with_escaped_space(rest) {
            return Err(Flagged);
        }
        match self.mode {
            Mode::AfterBody | Mode::AfterHtml => {
                if !words.is_empty() {
                    self.mode = Mode::Body;
                }
                return Ok(range);
            }
            // Text between a table's cells is moved in front of the table.
            Mode::Table | Mode::Section | Mode::Row | Mode::Columns if !words.is_empty() => return Err(Flagged),
            _ if space.is_empty() || self.mode < Mode::Head => {}
            Mode::AfterHead => self.deferred.push(Deferred { mode: self.mode, kind: Kind::Text, range: space }),
            _ => self.writer.text(Content::Source(space), 0),
        }
        if !words.is_empty() {
            self.advance_to(Mode::Body)?;
        }
        Ok(words)
    }

    fn without_line_feed(&self, range: Range<usize>) -> Built<Range<usize>> {
        let text = &self.source[range.clone()];
        if starts_with_escaped_space(text) {
            return Err(Flagged);
        }
        let rest = text.strip_prefix("\r\n").or_else(|| text.strip_prefix(['\r', '\n'])).unwrap_or(text);
        Ok(range.end - rest.len()..range.end)
    }

    fn end_raw_text(&mut self, mut text: Range<usize>) -> Built {
        self.in_raw_text = false;
        let tag = self.current();
        if text.start == self.skip_line_feed_at {
            text = self.without_line_feed(text)?;
        }
        if tag == Tag::NOSCRIPT && !self.in_noscript {
            self.read_noscript(text)?;
        } else if !text.is_empty() {
            self.writer.text(Content::Source(text), if tag.is(LITERAL) || tag == Tag::NOSCRIPT { VERBATIM } else { 0 });
        }
        self.pop();
        Ok(())
    }

    /// A browser keeps this content as text. Reading it as a fragment makes it selectable, and leaves the rest of the
    /// tree as the browser has it.
    fn read_noscript(&mut self, content: Range<usize>) -> Built {
        let mut fragment = Builder::new(self.writer, self.has_empty_end_tag);
        fragment.open.push(Open { tag: Tag::HTML, node: 0, outer_mode: Mode::Body });
        (fragment.mode, fragment.quirks, fragment.in_noscript) = (Mode::Body, Some(false), true);
        fragment.read(content)?;
        fragment.close_from(1);
        Ok(())
    }

    fn comment(&mut self, range: Range<usize>) -> Built {
        let raw = &self.source[range.clone()];
        let (opening, content) = match raw.strip_prefix("<!--") {
            Some(">" | "->") => (4, Some("")),
            Some(rest) => (4, rest.strip_suffix("-->").or_else(|| rest.strip_suffix("--!>"))),
            None if self.foreign_depth > 0 => return Err(Flagged),
            None if raw.starts_with("<?") => (1, raw[1..].strip_suffix('>')),
            None => (2, raw[2..].strip_suffix('>')),
        };
        let range = range.start + opening..range.start + opening + content.ok_or(Flagged)?.len();
        match self.mode {
            mode @ (Mode::AfterHead | Mode::AfterBody | Mode::AfterHtml) => {
                self.deferred.push(Deferred { mode, kind: Kind::Comment, range });
            }
            _ => self.writer.leaf(Kind::Comment, Content::Source(range), VERBATIM),
        }
        Ok(())
    }

    pub fn attributes(&self, markup: Markup) -> Attributes<'s> {
        Attributes::of(&self.source[markup.from..markup.to])
    }
}

fn starts_with_escaped_space(text: &str) -> bool {
    text.starts_with('&') && unescape(text, References::HtmlText).starts_with(|c: char| c.is_ascii_whitespace())
}
