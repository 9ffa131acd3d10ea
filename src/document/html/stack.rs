//! The fast route's stack of open elements and its list of active formatting elements.

use super::builder::{Builder, Markup, Mode};
use super::{Built, Flagged};
use crate::document::tag::{OPTIONAL_END, SCOPE, SPECIAL, Tag, split_name};
use crate::document::tree::{FOREIGN, IMPLIED, MAX_DEPTH};
use crate::document::writer::Content;

/// Deeper pages take the other route, so that flattening is written once.
const MAX_OPEN: usize = MAX_DEPTH - 8;
/// Bounds the searches of the formatting list.
const MAX_FORMATTING: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Open {
    /// [`Tag::NONE`] for a `form` whose end tag came early: it ends when the elements inside it do.
    pub tag: Tag,
    pub node: u32,
    /// The mode to return to after a table, a part of one, or a `template`.
    pub outer_mode: Mode,
}

#[derive(Clone, Copy)]
pub(super) enum Formatting {
    Marker,
    Element { markup: Markup, node: u32, depth: usize },
}

impl Builder<'_, '_> {
    #[inline]
    pub fn current(&self) -> Tag {
        self.open.last().map_or(Tag::NONE, |open| open.tag)
    }

    /// Opens an element, and returns its node.
    #[inline(always)]
    pub fn push(&mut self, markup: Markup) -> Built<u32> {
        let flags = if self.foreign_depth > 0 { FOREIGN } else { 0 };
        let node = if markup.tag.is_known() {
            self.writer.open(markup.tag, Content::Source(markup.from..markup.to), flags)
        } else {
            self.open_unknown(markup, flags)
        };
        self.track(markup.tag, node)
    }

    /// An unknown name is read from the markup, so there it must be in lower case.
    #[inline(never)]
    fn open_unknown(&mut self, markup: Markup, flags: u8) -> u32 {
        let (name, attributes) = split_name(&self.source[markup.from..markup.to]);
        if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            self.writer.open(markup.tag, Content::Copied(&(name.to_ascii_lowercase() + attributes)), flags)
        } else {
            self.writer.open(markup.tag, Content::Source(markup.from..markup.to), flags)
        }
    }

    #[inline]
    fn track(&mut self, tag: Tag, node: u32) -> Built<u32> {
        self.open.push(Open { tag, node, outer_mode: self.mode });
        if self.open.len() > MAX_OPEN || self.writer.check_size().is_err() { Err(Flagged) } else { Ok(node) }
    }

    #[inline]
    pub fn push_empty(&mut self, markup: Markup) -> Built {
        self.push(markup)?;
        self.pop();
        Ok(())
    }

    pub fn enter(&mut self, markup: Markup, mode: Mode) -> Built {
        self.push(markup)?;
        self.mode = mode;
        Ok(())
    }

    pub fn enter_implied(&mut self, tag: Tag, mode: Mode) -> Built {
        let node = self.writer.open(tag, Content::Source(0..0), IMPLIED);
        self.track(tag, node)?;
        self.mode = mode;
        Ok(())
    }

    #[inline]
    pub fn pop(&mut self) {
        self.close_from(self.open.len().saturating_sub(1));
    }

    /// Closes the element at this depth and all inside it.
    #[inline]
    pub fn close_from(&mut self, depth: usize) {
        while self.open.len() > depth || self.open.last().is_some_and(|open| open.tag == Tag::NONE) {
            self.open.pop();
            self.writer.close();
        }
    }

    /// The depth of the innermost element that is `wanted`, unless one that `hides` it comes first.
    #[inline]
    pub fn find_open(&self, wanted: impl Fn(Tag) -> bool, hides: impl Fn(Tag) -> bool) -> Option<usize> {
        let depth = self.open.iter().rposition(|open| wanted(open.tag) || hides(open.tag))?;
        wanted(self.open[depth].tag).then_some(depth)
    }

    #[inline]
    pub fn in_scope(&self, tag: Tag) -> Option<usize> {
        self.find_open(|open| open == tag, |open| open.is(SCOPE))
    }

    #[inline]
    pub fn close_found(&mut self, depth: Option<usize>) -> bool {
        depth.inspect(|depth| self.close_from(*depth)).is_some()
    }

    pub fn close_optional_ends(&mut self, except: Tag) {
        while self.current().is(OPTIONAL_END) && self.current() != except {
            self.pop();
        }
    }

    /// Whether an end tag names this open element.
    pub fn is_named(&self, open: Open, end: Markup) -> bool {
        let name = || split_name(&self.source[end.from..end.to]).0;
        open.tag == end.tag
            && (end.tag.is_known() || split_name(self.writer.markup(open.node)).0.eq_ignore_ascii_case(name()))
    }

    /// The standard's "any other end tag".
    #[inline]
    pub fn close_inline(&mut self, end: Markup) {
        let nearest = self.open.iter().rposition(|open| self.is_named(*open, end) || open.tag.is(SPECIAL));
        self.close_found(nearest.filter(|depth| self.open[*depth].tag == end.tag));
    }

    pub fn push_marker(&mut self) {
        self.formatting.push(Formatting::Marker);
    }

    pub fn clear_to_marker(&mut self) {
        while let Some(Formatting::Element { .. }) = self.formatting.pop() {}
    }

    /// The formatting elements since the last marker, latest first, with their places in the list.
    #[inline]
    fn active(&self) -> impl Iterator<Item = (usize, Markup)> {
        self.formatting.iter().enumerate().rev().map_while(|(index, entry)| match entry {
            Formatting::Element { markup, .. } => Some((index, *markup)),
            Formatting::Marker => None,
        })
    }

    #[inline]
    pub fn find_active(&self, tag: Tag) -> Option<usize> {
        self.active().find(|(_, markup)| markup.tag == tag).map(|(index, _)| index)
    }

    #[inline]
    pub fn open_depth(&self, entry: Formatting) -> Option<usize> {
        let Formatting::Element { node, depth, .. } = entry else { return None };
        self.open.get(depth).is_some_and(|open| open.node == node).then_some(depth)
    }

    #[inline]
    pub fn push_formatting(&mut self, markup: Markup) -> Built {
        if self.formatting.len() >= 3 {
            self.forget_fourth_copy(markup)?;
        }
        let node = self.push(markup)?;
        self.formatting.push(Formatting::Element { markup, node, depth: self.open.len() - 1 });
        Ok(())
    }

    /// Only the last three identical formatting elements are ever reopened.
    fn forget_fourth_copy(&mut self, markup: Markup) -> Built {
        if self.formatting.len() > MAX_FORMATTING {
            return Err(Flagged);
        }
        let namesakes = || self.active().filter(|(_, other)| other.tag == markup.tag);
        if namesakes().count() < 3 {
            return Ok(());
        }
        let sorted_attributes = |markup| {
            let distinct = self.attributes(markup).distinct(false);
            let mut pairs: Vec<_> = distinct.map(|each| (each.normal_name(false), each.value(false))).collect();
            pairs.sort_unstable();
            pairs
        };
        let own = sorted_attributes(markup);
        let third = namesakes().filter(|(_, other)| sorted_attributes(*other) == own).nth(2);
        if let Some((index, _)) = third {
            self.formatting.remove(index);
        }
        Ok(())
    }

    #[inline]
    pub fn reopen_formatting(&mut self) -> Built {
        match self.formatting.last() {
            Some(last) if self.is_cut_short(*last) => self.reopen_all(),
            _ => Ok(()),
        }
    }

    #[inline]
    fn is_cut_short(&self, entry: Formatting) -> bool {
        matches!(entry, Formatting::Element { .. }) && self.open_depth(entry).is_none()
    }

    #[cold]
    fn reopen_all(&mut self) -> Built {
        let first = self.formatting.iter().rposition(|entry| !self.is_cut_short(*entry)).map_or(0, |index| index + 1);
        (first..self.formatting.len()).try_for_each(|index| self.reopen(index))
    }

    /// Opens a copy of the element at this place in the list, which takes that place.
    pub fn reopen(&mut self, index: usize) -> Built {
        if let Formatting::Element { markup, .. } = self.formatting[index] {
            let node = self.push(markup)?;
            self.formatting[index] = Formatting::Element { markup, node, depth: self.open.len() - 1 };
        }
        Ok(())
    }
}
