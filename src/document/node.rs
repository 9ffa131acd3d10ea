//! A node of a document, and the ways to move from it.

use std::borrow::Cow;
use std::{fmt, iter, ptr};

use super::attributes::{Attribute, Attributes};
use super::tag::split_name;
use super::tree::{Document, IMPLIED, Kind, Slot};

/// Names a node without borrowing its document. Ids compare in document order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) u32);

/// An element, a text, a comment, a processing instruction or the root.
#[derive(Clone, Copy)]
pub struct Node<'d> {
    pub(super) document: &'d Document,
    pub(super) index: u32,
}

impl<'d> Node<'d> {
    /// What [`Document::node`] takes to find this node again.
    pub fn id(self) -> NodeId {
        NodeId(self.index)
    }

    /// The document that holds this node.
    pub fn document(self) -> &'d Document {
        self.document
    }

    /// Whether this is an element. The root is not.
    #[inline]
    pub fn is_element(self) -> bool {
        self.slot().kind == Kind::Element
    }

    /// Whether this is a text node.
    #[inline]
    pub fn is_text(self) -> bool {
        self.slot().kind == Kind::Text
    }

    /// Whether the parser supplied this element, as it does a missing `tbody`.
    pub fn is_implied(self) -> bool {
        self.slot().flags & IMPLIED != 0
    }

    /// An element's name: in lower case for HTML; as written, with any prefix, for XML. Empty for text and comments.
    #[inline]
    pub fn name(self) -> &'d str {
        match (self.slot().kind, self.slot().tag.known_name()) {
            (Kind::Element, Some(name)) if !self.document.is_xml => name,
            (Kind::Element | Kind::Instruction, _) => split_name(self.string()).0,
            _ => "",
        }
    }

    /// The decoded value of an attribute; empty if it has none, as in `<input checked>`.
    #[inline]
    pub fn attr(self, name: &str) -> Option<Cow<'d, str>> {
        self.attribute(name).map(|attribute| attribute.value(self.document.is_xml))
    }

    /// Each attribute's name and value, in the order written.
    pub fn attrs(self) -> impl Iterator<Item = (Cow<'d, str>, Cow<'d, str>)> {
        let is_xml = self.document.is_xml;
        self.attributes()
            .distinct(is_xml)
            .map(move |attribute| (attribute.normal_name(is_xml), attribute.value(is_xml)))
    }

    /// The enclosing element, or the root; none for the root.
    #[inline]
    pub fn parent(self) -> Option<Node<'d>> {
        (self.index != 0).then(|| self.document.at(self.slot().parent))
    }

    /// The child nodes, text and comments included.
    pub fn children(self) -> impl Iterator<Item = Node<'d>> + Clone {
        let first = (self.index + 1 < self.slot().end).then(|| self.document.at(self.index + 1));
        iter::successors(first, |child| child.next_sibling())
    }

    /// Every node inside this one, text and comments included, in document order.
    pub fn descendants(self) -> impl DoubleEndedIterator<Item = Node<'d>> + ExactSizeIterator + Clone {
        (self.index + 1..self.slot().end).map(move |index| self.document.at(index))
    }

    /// The parent, its parent and so on, ending with the root.
    pub fn ancestors(self) -> impl Iterator<Item = Node<'d>> + Clone {
        iter::successors(self.parent(), |node| node.parent())
    }

    /// The next node with the same parent, of any kind.
    #[inline]
    pub fn next_sibling(self) -> Option<Node<'d>> {
        let end = self.slot().end;
        (end < self.parent()?.slot().end).then(|| self.document.at(end))
    }

    /// The previous node with the same parent, of any kind.
    pub fn previous_sibling(self) -> Option<Node<'d>> {
        let parent = self.slot().parent;
        let mut index = self.index.checked_sub(1).filter(|before| *before != parent)?;
        while self.document.slot(index).parent != parent {
            index = self.document.slot(index).parent;
        }
        Some(self.document.at(index))
    }

    /// Whether `other` is this node or inside it.
    pub fn contains(self, other: Node<'_>) -> bool {
        (self.index..self.slot().end).contains(&other.index)
    }

    #[inline]
    pub(super) fn slot(self) -> &'d Slot {
        self.document.slot(self.index)
    }

    #[inline]
    pub(super) fn string(self) -> &'d str {
        self.document.tree.string(&self.document.source, self.slot())
    }

    #[inline]
    pub(super) fn attributes(self) -> Attributes<'d> {
        Attributes::of(if self.is_element() { self.string() } else { "" })
    }

    #[inline]
    pub(super) fn attribute(self, name: &str) -> Option<Attribute<'d>> {
        self.attributes().named(name, self.document.is_xml)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && ptr::eq(self.document, other.document)
    }
}

impl Eq for Node<'_> {}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({} {:?})", self.slot().kind, self.index, self.string())
    }
}
