//! Tests of a single element, which is what most of a CSS selector compiles to.

use std::borrow::Cow;
use std::iter;

use super::axes::elements_beside;
use super::eval::{Evaluator, Focus, Place};
use super::expr::Expr;
use super::path::Test;
use crate::document::node::Node;
use crate::document::tree::{Kind, Slot};
use crate::document::words;

/// With more siblings than this to count, the whole family is listed once instead.
const FEW_SIBLINGS: usize = 32;

#[derive(Debug)]
pub(super) enum Check {
    Is(Test),
    Attribute(AttributeCheck),
    Nth(Nth),
    IsScope,
    /// The query's context, or inside it.
    InScope,
    IsOutermost,
    IsEmpty,
    Language(String),
    Direction(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Matcher {
    Present,
    Equals,
    Word,
    /// The value, or the value and a hyphen at the start.
    Dashed,
    Prefix,
    Suffix,
    Substring,
}

#[derive(Debug)]
pub(super) struct AttributeCheck {
    pub name: String,
    pub matcher: Matcher,
    /// In lower case if `ignores_case`.
    pub value: String,
    pub ignores_case: bool,
}

impl AttributeCheck {
    pub fn expr(name: &str, matcher: Matcher, value: &str, ignores_case: bool) -> Expr {
        let value = if ignores_case { value.to_ascii_lowercase() } else { value.to_owned() };
        Expr::Check(Check::Attribute(AttributeCheck { name: name.to_owned(), matcher, value, ignores_case }))
    }

    /// Most tags are too short to hold the name and the value, and need not be read.
    #[inline]
    pub fn may_pass(&self, slot: &Slot) -> bool {
        (slot.kind == Kind::Element) & ((slot.to - slot.from) as usize > self.name.len() + self.value.len() + 1)
    }

    pub fn passes(&self, node: Node<'_>) -> bool {
        let wanted = self.value.as_str();
        let Some(attribute) = node.attribute(&self.name) else { return false };
        if self.matcher == Matcher::Present || attribute.raw_value.len() < wanted.len() {
            return self.matcher == Matcher::Present;
        }
        let mut value = attribute.value(node.document.is_xml);
        if self.ignores_case {
            value = Cow::Owned(value.to_ascii_lowercase());
        }
        match self.matcher {
            Matcher::Present | Matcher::Equals => value == wanted,
            Matcher::Dashed => is_or_extends(&value, wanted),
            _ if wanted.is_empty() || value.len() < wanted.len() => false,
            Matcher::Word => has_word(value.as_bytes(), wanted.as_bytes()),
            Matcher::Prefix => value.starts_with(wanted),
            Matcher::Suffix => value.ends_with(wanted),
            Matcher::Substring => value.contains(wanted),
        }
    }
}

/// Holds at positions `step * n + offset` among an element's siblings, counted from 1.
#[derive(Debug)]
pub(super) struct Nth {
    pub step: i64,
    pub offset: i64,
    pub from_end: bool,
    pub among: Among,
    /// Names this check in a document's memo.
    pub id: u64,
}

#[derive(Debug)]
pub(super) enum Among {
    Elements,
    SameName,
    Matching(Box<Expr>),
}

impl Evaluator<'_> {
    #[inline]
    pub fn check(&self, check: &Check, node: Node<'_>) -> bool {
        match check {
            Check::Attribute(check) => check.may_pass(node.slot()) && check.passes(node),
            Check::Is(test) => self.passes_test(test, node),
            Check::Nth(nth) => self.position(nth, node).is_some_and(|position| {
                let distance = position as i64 - nth.offset;
                distance == 0 || nth.step != 0 && distance % nth.step == 0 && distance / nth.step > 0
            }),
            Check::IsScope => node.index == self.scope.index,
            Check::InScope => self.scope.contains(node),
            Check::IsOutermost => node.slot().parent == 0,
            Check::IsEmpty => !node.children().any(|child| child.is_element() || child.is_text()),
            Check::Language(wanted) => is_in_language(node, wanted),
            Check::Direction(wanted) => inherited(node, "dir").as_deref().unwrap_or("ltr").eq_ignore_ascii_case(wanted),
        }
    }

    /// A node's position, unless it is not counted or is already too far along to match.
    fn position(&self, nth: &Nth, node: Node<'_>) -> Option<usize> {
        let counts = |sibling: Node<'_>| match &nth.among {
            Among::Elements => true,
            Among::SameName => sibling.slot().tag == node.slot().tag && sibling.name() == node.name(),
            Among::Matching(selector) => self.truth(selector, Focus::on(Place::node(sibling.index))),
        };
        if !counts(node) {
            return None;
        }
        let mut siblings =
            elements_beside(node, if nth.from_end { Node::next_sibling } else { Node::previous_sibling });
        let mut position = 1;
        for sibling in siblings.by_ref().take(FEW_SIBLINGS) {
            position += usize::from(counts(sibling));
            if nth.step <= 0 && position as i64 > nth.offset {
                return None;
            }
        }
        if siblings.next().is_none() {
            return Some(position);
        }
        let parent = node.parent()?;
        let name = if matches!(nth.among, Among::SameName) { node.name() } else { "" };
        let mut search = self.search(nth.id, parent.index);
        if !matches!(nth.among, Among::Matching(_)) {
            search.scope = 0;
        }
        let family = self.document.memo.family(search, name, || {
            parent.children().filter(|child| child.is_element() && counts(*child)).map(|child| child.index).collect()
        });
        let before = family.binary_search(&node.index).ok()?;
        Some(if nth.from_end { family.len() - before } else { before + 1 })
    }
}

#[inline]
fn has_word(list: &[u8], wanted: &[u8]) -> bool {
    let mut start = 0;
    while start + wanted.len() <= list.len() {
        let end = words::find(list, start, |word| word.below(b' ' + 1));
        if list[start..end] == *wanted {
            return true;
        }
        start = end + 1;
    }
    false
}

pub(super) fn is_in_language(node: Node<'_>, wanted: &str) -> bool {
    let language = inherited(node, "lang").or_else(|| inherited(node, "xml:lang"));
    language.is_some_and(|language| is_or_extends(&language.to_ascii_lowercase(), &wanted.to_ascii_lowercase()))
}

fn inherited<'d>(node: Node<'d>, name: &str) -> Option<Cow<'d, str>> {
    iter::once(node).chain(node.ancestors()).find_map(|element| element.attr(name))
}

fn is_or_extends(value: &str, start: &str) -> bool {
    value.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}
