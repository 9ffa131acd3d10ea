//! The nodes that one step reaches from one context.

use std::iter;
use std::ops::ControlFlow;

use foldhash::HashSet;

use super::checks::Check;
use super::eval::{Evaluator, Focus, Place, Visit};
use super::expr::Expr;
use super::memo::Search;
use super::path::{Axis, Step, Test};
use crate::document::attributes::{Attribute, local_name};
use crate::document::node::Node;
use crate::document::tag::Tag;
use crate::document::tree::Kind;

/// In smaller documents, searching again is cheaper than remembering.
const LARGE_DOCUMENT: usize = 8192;
/// A power of two: how many nodes in a row must fail a step before the memo is consulted.
const LONG_GAP: u32 = 128;

/// A run of nodes to search.
#[derive(Clone, Copy)]
struct Run {
    first: Option<u32>,
    /// Their parent, if they are siblings.
    family: u32,
    is_backward: bool,
}

impl Evaluator<'_> {
    /// Visits a step's results in the order of its axis.
    #[inline]
    pub fn select(&self, step: &Step, context: Place, visit: Visit<'_>) -> ControlFlow<()> {
        match &step.ranking {
            None => self.candidates(step, context, visit),
            Some(ranking) => self.select_ranked(step, ranking, context, visit),
        }
    }

    pub fn candidates(&self, step: &Step, context: Place, visit: Visit<'_>) -> ControlFlow<()> {
        if !context.is_node() {
            return self.candidates_of_attribute(step, context, visit);
        }
        let node = self.document.at(context.node);
        let (index, slot) = (node.index, node.slot());
        let mut offer = |node: Node<'_>| match self.accepts(step, node.index) {
            true => visit(Place::node(node.index)),
            false => ControlFlow::Continue(()),
        };
        match step.axis {
            Axis::Itself => offer(node),
            Axis::Child => self.siblings_from(step, node, index + 1, visit),
            Axis::Descendant => self.range(step, index + 1, slot.end, visit),
            Axis::DescendantOrSelf => self.range(step, index, slot.end, visit),
            Axis::FollowingSibling => self.siblings_from(step, self.document.at(slot.parent), slot.end, visit),
            Axis::Following => self.range(step, slot.end, self.document.slot(0).end, visit),
            Axis::Parent => {
                let wants_table = step.test.tag(false) == Some(Tag::TABLE);
                node.ancestors().filter(|above| !(wants_table && is_implied_tbody(*above))).take(1).try_for_each(offer)
            }
            Axis::Ancestor => node.ancestors().try_for_each(offer),
            Axis::AncestorOrSelf => iter::once(node).chain(node.ancestors()).try_for_each(offer),
            Axis::PrecedingSibling => {
                let previous = |index| self.document.at(index).previous_sibling().map(|sibling| sibling.index);
                self.scan(step, Run { first: previous(index), family: slot.parent, is_backward: true }, previous, visit)
            }
            Axis::Preceding => self.preceding(step, index, visit),
            Axis::NextElement => elements_beside(node, Node::next_sibling).take(1).try_for_each(offer),
            Axis::PreviousElement => elements_beside(node, Node::previous_sibling).take(1).try_for_each(offer),
            Axis::Attribute => self.attributes(step, node, visit),
            Axis::Namespace => self.namespaces(step, node, visit),
            Axis::OuterMarkup => visit(Place { part: Place::OUTER_MARKUP, ..context }),
            Axis::Markdown => visit(Place { part: Place::MARKDOWN, ..context }),
            Axis::InnerMarkup => visit(Place { part: Place::INNER_MARKUP, ..context }),
        }
    }

    fn candidates_of_attribute(&self, step: &Step, context: Place, visit: Visit<'_>) -> ControlFlow<()> {
        let includes_self = matches!(step.axis, Axis::Itself | Axis::DescendantOrSelf | Axis::AncestorOrSelf);
        if includes_self && matches!(step.test, Test::AnyNode) && self.passes_filters(step, context) {
            visit(context)?;
        }
        let owner = self.document.at(context.node);
        let levels = match step.axis {
            Axis::Parent => 1,
            Axis::Ancestor | Axis::AncestorOrSelf => usize::MAX,
            Axis::Following => return self.range(step, owner.index + 1, self.document.slot(0).end, visit),
            Axis::Preceding => return self.preceding(step, owner.index, visit),
            _ => 0,
        };
        let above = iter::once(owner).chain(owner.ancestors()).take(levels);
        above.filter(|node| self.accepts(step, node.index)).try_for_each(|node| visit(Place::node(node.index)))
    }

    pub fn range(&self, step: &Step, start: u32, end: u32, visit: Visit<'_>) -> ControlFlow<()> {
        let tag = step.test.tag(self.document.is_xml);
        if tag.is_some_and(|tag| !self.document.may_hold(tag)) {
            return ControlFlow::Continue(());
        }
        let slots = &self.document.tree.slots[start as usize..end as usize];
        let mut offer =
            |index| if self.accepts(step, index) { visit(Place::node(index)) } else { ControlFlow::Continue(()) };
        let indexed = slots.iter().zip(start..);
        match (tag, &step.test, &step.filters[..]) {
            _ if slots.len() >= LARGE_DOCUMENT / 2 => {
                let within = |index| (index < end).then_some(index);
                self.scan(
                    step,
                    Run { first: within(start), family: 0, is_backward: false },
                    |index| within(index + 1),
                    visit,
                )
            }
            (Some(tag), ..) => indexed.filter(|(slot, _)| slot.tag == tag).try_for_each(|(_, index)| offer(index)),
            (_, Test::AnyName, [Expr::Check(Check::Attribute(check)), ..]) => indexed
                .filter(|(slot, index)| check.may_pass(slot) && check.passes(self.document.at(*index)))
                .try_for_each(|(_, index)| offer(index)),
            _ => (start..end).try_for_each(offer),
        }
    }

    /// The children of `parent` from `start` on. A search for a table's rows enters a `tbody` that nobody wrote.
    pub fn siblings_from(&self, step: &Step, parent: Node<'_>, start: u32, visit: Visit<'_>) -> ControlFlow<()> {
        let end = parent.slot().end;
        let wants_rows = step.axis == Axis::Child && step.test.tag(false) == Some(Tag::TR);
        let within =
            |index| (index < end).then(|| index + u32::from(wants_rows && is_implied_tbody(self.document.at(index))));
        let run = Run { first: within(start), family: parent.index, is_backward: false };
        self.scan(step, run, |index| within(self.document.slot(index).end), visit)
    }

    fn preceding(&self, step: &Step, origin: u32, visit: Visit<'_>) -> ControlFlow<()> {
        let run = Run { first: origin.checked_sub(1), family: 0, is_backward: true };
        self.scan(step, run, |index| index.checked_sub(1), &mut |place| {
            let is_ancestor = self.document.slot(place.node).end > origin;
            if is_ancestor { ControlFlow::Continue(()) } else { visit(place) }
        })
    }

    /// Visits the nodes of a run that a step accepts, leaping over stretches where it is known to accept none.
    #[inline]
    fn scan(&self, step: &Step, run: Run, next: impl Fn(u32) -> Option<u32>, visit: Visit<'_>) -> ControlFlow<()> {
        let document = self.document;
        let tag = step.test.tag(document.is_xml);
        let remembers = document.tree.slots.len() >= LARGE_DOCUMENT;
        // The memo's positions rise in the direction of the search.
        let oriented = |index: u32| if run.is_backward { !index } else { index };
        let search = self.search(step.id, run.family);
        let mut at = run.first;
        while let Some(first) = at {
            let (mut misses, mut last_miss) = (0_u32, first);
            while let Some(index) = at
                && !(tag.is_none_or(|tag| document.slot(index).tag == tag) && self.accepts(step, index))
            {
                (misses, last_miss) = (misses + 1, index);
                if remembers && misses >= LONG_GAP && misses.is_power_of_two() {
                    last_miss = document.memo.end_of_gap(search, oriented(index)).map_or(index, oriented);
                }
                at = next(last_miss);
            }
            if remembers && misses >= LONG_GAP && self.failure.get().is_none() {
                document.memo.add_gap(search, oriented(first), oriented(last_miss));
            }
            let Some(found) = at else { break };
            visit(Place::node(found))?;
            at = next(found);
        }
        ControlFlow::Continue(())
    }

    /// Whether a node passes a step's test and the predicates that count no positions.
    #[inline]
    pub fn accepts(&self, step: &Step, index: u32) -> bool {
        self.passes_test(&step.test, self.document.at(index)) && self.passes_filters(step, Place::node(index))
    }

    #[inline]
    fn passes_filters(&self, step: &Step, place: Place) -> bool {
        step.filters.iter().all(|filter| self.truth(filter, Focus::on(place)))
    }

    #[inline]
    pub fn passes_test(&self, test: &Test, node: Node<'_>) -> bool {
        let slot = node.slot();
        match test {
            Test::AnyNode => true,
            Test::AnyName => slot.kind == Kind::Element,
            Test::Text => slot.kind == Kind::Text,
            Test::Name(name) if !self.document.is_xml => {
                slot.tag == name.html_tag
                    && slot.kind == Kind::Element
                    && (slot.tag.is_known() || node.name().eq_ignore_ascii_case(&name.text))
            }
            _ => passes_rarer_test(test, node),
        }
    }

    fn attributes(&self, step: &Step, node: Node<'_>, visit: Visit<'_>) -> ControlFlow<()> {
        let is_xml = self.document.is_xml;
        let offer = |attribute: Attribute<'_>| self.offer_attribute(step, node, attribute, visit);
        let prefix = match &step.test {
            Test::Name(name) => return node.attribute(&name.text).into_iter().try_for_each(offer),
            Test::Prefix(prefix) => Some(prefix.as_str()),
            Test::AnyName | Test::AnyNode => None,
            _ => return ControlFlow::Continue(()),
        };
        node.attributes()
            .distinct(is_xml)
            .filter(|attribute| !(is_xml && attribute.declared_prefix().is_some()))
            .filter(|attribute| prefix.is_none_or(|prefix| has_prefix(attribute.name, prefix)))
            .try_for_each(offer)
    }

    /// A namespace in scope is represented by the attribute that declares it.
    fn namespaces(&self, step: &Step, node: Node<'_>, visit: Visit<'_>) -> ControlFlow<()> {
        let mut prefixes = HashSet::default();
        for element in iter::once(node).chain(node.ancestors()).filter(|_| node.is_element()) {
            for attribute in element.attributes() {
                let Some(prefix) = attribute.declared_prefix() else { continue };
                let is_wanted = match &step.test {
                    Test::Name(name) => name.text == prefix,
                    test => matches!(test, Test::AnyName | Test::AnyNode),
                };
                if prefixes.insert(prefix) && is_wanted && !attribute.raw_value.is_empty() {
                    self.offer_attribute(step, element, attribute, visit)?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn offer_attribute(
        &self,
        step: &Step,
        owner: Node<'_>,
        attribute: Attribute<'_>,
        visit: Visit<'_>,
    ) -> ControlFlow<()> {
        let place = Place { node: owner.index, part: attribute.offset as u32 };
        if self.passes_filters(step, place) { visit(place) } else { ControlFlow::Continue(()) }
    }
}

fn passes_rarer_test(test: &Test, node: Node<'_>) -> bool {
    match (test, node.slot().kind) {
        (Test::Name(name), Kind::Element) => {
            let by_local_name =
                || !name.is_unprefixed && local_name(node.name()) == name.text && !has_sibling(node, &name.text);
            node.slot().tag == name.xml_tag && (node.name() == name.text || by_local_name())
        }
        (Test::Prefix(prefix), Kind::Element) => has_prefix(node.name(), prefix),
        (Test::Instruction(target), Kind::Instruction) => target.as_ref().is_none_or(|target| target == node.name()),
        (Test::Comment, Kind::Comment) => true,
        _ => false,
    }
}

/// Whether an element beside `node` is called exactly `name`, as RSS's `link` stands beside `atom:link`.
fn has_sibling(node: Node<'_>, name: &str) -> bool {
    let Some(parent) = node.parent() else { return false };
    let find = || parent.children().find(|child| child.is_element() && child.name() == name);
    if parent.descendants().len() < LONG_GAP as usize {
        return find().is_some();
    }
    let search = Search { id: u64::MAX, scope: 0, family: parent.index };
    !node.document.memo.family(search, name, || find().iter().map(|found| found.index).collect()).is_empty()
}

fn has_prefix(name: &str, prefix: &str) -> bool {
    name.split_once(':').is_some_and(|(own, _)| own == prefix)
}

pub(super) fn is_implied_tbody(node: Node<'_>) -> bool {
    node.slot().tag == Tag::TBODY && node.is_implied() && node.descendants().len() > 0
}

/// The elements among a node's siblings on one side, nearest first.
pub(super) fn elements_beside<'d>(
    node: Node<'d>,
    next: impl Fn(Node<'d>) -> Option<Node<'d>>,
) -> impl Iterator<Item = Node<'d>> {
    iter::successors(next(node), move |sibling| next(*sibling)).filter(|sibling| sibling.is_element())
}
