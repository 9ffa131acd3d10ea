//! Appends nodes to a flat tree, within the limits on depth and size.

use std::ops::Range;

use super::tag::Tag;
use super::text::{References, decode_text};
use super::tree::{EXTRA, Kind, MAX_DEPTH, Slot, TooLarge, Tree};

const MAX_NODES: usize = 20_000_000;
/// Keeps every offset within 32 bits.
const MAX_BYTES: usize = 1 << 30;

/// How large a page's tree may grow. Reopened formatting elements let a small page ask for a huge one.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    nodes: usize,
    bytes: usize,
}

impl Budget {
    pub fn check(self, nodes: usize, bytes: usize) -> Result<(), TooLarge> {
        if nodes > MAX_NODES {
            Err(TooLarge("it has more than 20 million nodes"))
        } else if nodes > self.nodes || bytes > self.bytes {
            Err(TooLarge("its unclosed tags repeat into a tree far larger than the page"))
        } else {
            Ok(())
        }
    }
}

/// Where a node's string is.
pub(super) enum Content<'a> {
    /// In the page, as written.
    Source(Range<usize>),
    /// Nowhere yet.
    Copied(&'a str),
}

/// An open element and its content, taken off the end of the tree to be written again further out.
pub(super) struct Detached {
    slots: Vec<Slot>,
    /// Where the element was.
    index: u32,
    /// The innermost open element, and how many levels below the detached one it is.
    current: u32,
    levels: usize,
}

pub(super) struct Writer<'s> {
    pub source: &'s str,
    pub budget: Budget,
    tree: Tree,
    references: References,
    current: u32,
    /// The depth of `current`.
    depth: usize,
    /// How many elements the caller has open, which is more than `depth` once some were flattened.
    nesting: usize,
    /// How many nodes were detached so far.
    moved: usize,
}

impl<'s> Writer<'s> {
    pub fn new(source: &'s str, references: References) -> Result<Self, TooLarge> {
        if source.len() > MAX_BYTES {
            return Err(TooLarge("it is longer than 1 GiB"));
        }
        let mut slots = Vec::with_capacity((source.len() / 16).min(1 << 16) + 8);
        slots.push(Slot { parent: 0, end: 1, from: 0, to: 0, tag: Tag::NONE, kind: Kind::Root, flags: 0 });
        let budget = Budget {
            nodes: source.len() + 200_000,
            bytes: source.len().saturating_mul(8).saturating_add(16 << 20).min(2 * MAX_BYTES),
        };
        let tree = Tree { slots, extra: String::new(), present: [false; 256] };
        Ok(Writer { source, budget, tree, references, current: 0, depth: 0, nesting: 0, moved: 0 })
    }

    #[inline]
    pub fn node_count(&self) -> usize {
        self.tree.slots.len()
    }

    #[inline]
    pub fn check_size(&self) -> Result<(), TooLarge> {
        self.budget.check(self.tree.slots.len(), self.tree.extra.len())
    }

    /// Starts an element, given what stands between its `<` and `>`, and returns its index.
    #[inline]
    pub fn open(&mut self, tag: Tag, markup: Content<'_>, flags: u8) -> u32 {
        if self.depth == MAX_DEPTH {
            self.leave();
        }
        self.tree.present[tag.bucket()] = true;
        self.current = self.push(Kind::Element, tag, markup, flags);
        self.depth += 1;
        self.nesting += 1;
        self.current
    }

    /// Ends the innermost open element.
    #[inline]
    pub fn close(&mut self) {
        if self.depth == self.nesting || self.depth == MAX_DEPTH {
            self.leave();
        }
        self.nesting -= 1;
    }

    /// Adds text, joining it to any text just before it.
    #[inline]
    pub fn text(&mut self, text: Content<'_>, flags: u8) {
        match self.tree.slots.last() {
            Some(last) if last.kind == Kind::Text && last.parent == self.current => self.extend_text(text, flags),
            _ => self.leaf(Kind::Text, text, flags),
        }
    }

    #[inline]
    pub fn leaf(&mut self, kind: Kind, content: Content<'_>, flags: u8) {
        self.push(kind, Tag::NONE, content, flags);
    }

    /// Takes out an element that has `levels` open elements inside it. None once moving has cost as much as the
    /// largest tree that the page may have, or if elements were flattened.
    pub fn detach(&mut self, element: u32, levels: usize) -> Option<Detached> {
        self.moved += self.tree.slots.len() - element as usize;
        if self.moved > self.budget.nodes || self.nesting >= MAX_DEPTH {
            return None;
        }
        let slots = self.tree.slots.split_off(element as usize);
        let current = std::mem::replace(&mut self.current, slots[0].parent);
        (self.depth, self.nesting) = (self.depth - levels - 1, self.nesting - levels - 1);
        Some(Detached { slots, index: element, current, levels })
    }

    /// Starts the detached element again, without its content, and returns its new index.
    pub fn reopen(&mut self, detached: &Detached) -> u32 {
        let Slot { tag, from, to, flags, .. } = detached.slots[0];
        self.open(tag, Content::Source(from as usize..to as usize), flags)
    }

    /// Puts the detached element's content into the element that was just opened.
    pub fn restore_content(&mut self, detached: Detached) {
        let shift = self.current - detached.index;
        let shifted = |slot: &Slot| Slot { parent: slot.parent + shift, end: slot.end + shift, ..*slot };
        self.tree.slots.extend(detached.slots[1..].iter().map(shifted));
        self.current = detached.current + shift;
        (self.depth, self.nesting) = (self.depth + detached.levels, self.nesting + detached.levels);
    }

    /// What stands between the `<` and `>` of an element written earlier.
    pub fn markup(&self, element: u32) -> &str {
        self.tree.string(self.source, &self.tree.slots[element as usize])
    }

    /// Gives an element other attributes. No text may be added afterwards.
    pub fn replace_markup(&mut self, element: u32, markup: &str) {
        let Tree { slots, extra, .. } = &mut self.tree;
        let slot = &mut slots[element as usize];
        slot.from = extra.len() as u32;
        extra.push_str(markup);
        (slot.to, slot.flags) = (extra.len() as u32, slot.flags | EXTRA);
    }

    pub fn finish(mut self) -> Result<Tree, TooLarge> {
        while self.depth > 0 {
            self.leave();
        }
        self.tree.slots[0].end = self.tree.slots.len() as u32;
        self.check_size()?;
        Ok(self.tree)
    }

    #[inline]
    fn leave(&mut self) {
        let end = self.tree.slots.len() as u32;
        let slot = &mut self.tree.slots[self.current as usize];
        slot.end = end;
        self.current = slot.parent;
        self.depth -= 1;
    }

    #[inline]
    fn push(&mut self, kind: Kind, tag: Tag, content: Content<'_>, flags: u8) -> u32 {
        let (range, flags) = match content {
            Content::Source(range) => (range, flags),
            Content::Copied(text) => {
                let start = self.tree.extra.len();
                self.tree.extra.push_str(text);
                (start..self.tree.extra.len(), flags | EXTRA)
            }
        };
        let index = self.tree.slots.len() as u32;
        let (from, to) = (range.start as u32, range.end as u32);
        self.tree.slots.push(Slot { parent: self.current, end: index + 1, from, to, tag, kind, flags });
        index
    }

    /// The last node's string is also the last in `extra`, if it is there, so it can grow in place.
    #[cold]
    fn extend_text(&mut self, text: Content<'_>, flags: u8) {
        let Tree { slots, extra, .. } = &mut self.tree;
        let Some(last) = slots.last_mut() else { return };
        if last.flags & EXTRA == 0 {
            let earlier = &self.source[last.from as usize..last.to as usize];
            last.from = extra.len() as u32;
            extra.push_str(&decode_text(earlier, last.flags, self.references));
            last.flags = EXTRA;
        }
        match text {
            Content::Source(range) => extra.push_str(&decode_text(&self.source[range], flags, self.references)),
            Content::Copied(text) => extra.push_str(text),
        }
        last.to = extra.len() as u32;
    }
}
