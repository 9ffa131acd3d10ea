//! The flat tree: one array of small nodes in document order.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::node::{Node, NodeId};
use super::query::Memo;
use super::tag::Tag;
use super::{html, xml};

/// Elements nested deeper than this become siblings.
pub(super) const MAX_DEPTH: usize = 512;

/// A page whose tree would take an unreasonable amount of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the page's markup is too large to read: {0}")]
pub struct TooLarge(pub(super) &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Root,
    Element,
    Text,
    Comment,
    Instruction,
}

/// The node's string is in [`Tree::extra`], already decoded unless it is an element's.
pub(super) const EXTRA: u8 = 1;
/// `&` in the node's text starts no character reference.
pub(super) const VERBATIM: u8 = 1 << 1;
/// The page did not write this element.
pub(super) const IMPLIED: u8 = 1 << 2;
/// An SVG or MathML element in an HTML page.
pub(super) const FOREIGN: u8 = 1 << 3;

/// A node. Its descendants are the nodes after it, up to `end`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub parent: u32,
    pub end: u32,
    /// The node's string: its text, or for an element what stands between `<` and `>`.
    pub from: u32,
    pub to: u32,
    /// In XML, the tag of the name without its prefix.
    pub tag: Tag,
    pub kind: Kind,
    pub flags: u8,
}

/// The nodes of a page, apart from the page that their strings point into.
pub(super) struct Tree {
    pub slots: Vec<Slot>,
    /// Strings that the page does not hold in one piece.
    pub extra: String,
    /// By [`Tag::bucket`], whether there may be such an element.
    pub present: [bool; 256],
}

impl Tree {
    #[inline]
    pub fn string<'a>(&'a self, source: &'a str, slot: &Slot) -> &'a str {
        let range: Range<usize> = slot.from as usize..slot.to as usize;
        if slot.flags & EXTRA == 0 { &source[range] } else { &self.extra[range] }
    }
}

/// A parsed HTML or XML page.
pub struct Document {
    pub(super) source: Arc<str>,
    pub(super) tree: Tree,
    pub(super) is_xml: bool,
    /// How many elements an XML text left open at its end.
    unclosed: usize,
    pub(super) memo: Memo,
}

impl Document {
    /// Parses HTML as a browser does. The content of `noscript` and `template` becomes their children.
    pub fn html(source: Arc<str>) -> Result<Document, TooLarge> {
        let tree = html::parse(&source)?;
        Ok(Document::new(source, tree, false))
    }

    /// Parses XML, recovering from every error.
    pub fn xml(source: Arc<str>) -> Result<Document, TooLarge> {
        let (tree, unclosed) = xml::parse(&source)?;
        Ok(Document { unclosed, ..Document::new(source, tree, true) })
    }

    /// Whether this is XML that stops inside an element.
    pub fn is_cut_short(&self) -> bool {
        self.unclosed > 0
    }

    /// Whether the text stops inside `node`. Such elements are the outermost of those that reach the last node.
    pub fn stops_inside(&self, node: Node<'_>) -> bool {
        self.is_cut_short()
            && node.is_element()
            && node.slot().end as usize == self.tree.slots.len()
            && node.ancestors().filter(|outer| outer.is_element()).count() < self.unclosed
    }

    pub(super) fn new(source: Arc<str>, tree: Tree, is_xml: bool) -> Document {
        Document { source, tree, is_xml, unclosed: 0, memo: Memo::default() }
    }

    /// The node above the outermost element.
    pub fn root(&self) -> Node<'_> {
        self.at(0)
    }

    /// The node with this id, which must come from this document.
    pub fn node(&self, id: NodeId) -> Node<'_> {
        self.at(id.0)
    }

    /// The text that was parsed.
    pub fn source(&self) -> &Arc<str> {
        &self.source
    }

    /// The `href` of an HTML page's first `base` that has one.
    pub fn base_href(&self) -> Option<Cow<'_, str>> {
        if self.is_xml || !self.may_hold(Tag::BASE) {
            return None;
        }
        self.root().descendants().filter(|node| node.slot().tag == Tag::BASE).find_map(|base| base.attr("href"))
    }

    #[inline]
    pub(super) fn at(&self, index: u32) -> Node<'_> {
        Node { document: self, index }
    }

    #[inline]
    pub(super) fn slot(&self, index: u32) -> &Slot {
        &self.tree.slots[index as usize]
    }

    #[inline]
    pub(super) fn may_hold(&self, tag: Tag) -> bool {
        self.tree.present[tag.bucket()]
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({} nodes)", self.tree.slots.len())
    }
}
