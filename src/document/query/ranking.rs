//! Positions and counts along an axis, without crossing the same nodes again for every record.
//!
//! On a long axis, the nodes that a step accepts are listed once for the document. The candidates of any one context
//! are a stretch of that list, so `[last()]` and `count()` cost a binary search.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::axes::is_implied_tbody;
use super::eval::{Evaluator, Focus, Place, Visit, gather, stop_if};
use super::expr::{Comparison, Expr, Type};
use super::functions::Function;
use super::path::{Axis, Ranking, Step};
use crate::document::node::Node;
use crate::document::tag::Tag;

/// A parent with fewer nodes below it is searched again, which is cheaper than remembering.
const LARGE_FAMILY: u32 = 128;
/// The same for an axis that runs through the document, whose list takes longer to make.
const LONG_RANGE: u32 = 1024;
/// A ranking that stops within this many candidates needs no list.
const FEW: usize = 16;

/// One context's candidates, as part of a list in document order.
struct Stretch {
    list: Arc<[u32]>,
    range: Range<usize>,
    /// The places in `list` of the context's ancestors, which `preceding::` leaves out, in rising order.
    left_out: Vec<usize>,
}

impl Stretch {
    fn len(&self) -> usize {
        self.range.len() - self.left_out.len()
    }

    /// The candidate with this many before it in the document.
    fn nth(&self, earlier: usize) -> Place {
        let at = self.left_out.iter().fold(self.range.start + earlier, |at, &out| at + usize::from(out <= at));
        Place::node(self.list[at])
    }
}

impl Evaluator<'_> {
    /// Visits the results of a step whose predicates count positions, in the order of its axis.
    pub fn select_ranked(&self, step: &Step, ranking: &Ranking, context: Place, visit: Visit<'_>) -> ControlFlow<()> {
        if let Some(children) = self.remembered_children(step, ranking, context) {
            return children.iter().try_for_each(|child| visit(Place::node(*child)));
        }
        match (ranking.limit > FEW).then(|| self.stretch(step, context)).flatten() {
            Some(stretch) => {
                let is_backward = matches!(step.axis, Axis::PrecedingSibling | Axis::Preceding);
                self.rank_stretch(ranking, &stretch, is_backward, visit)
            }
            None => {
                self.rank(ranking, |collect| self.candidates(step, context, collect)).into_iter().try_for_each(visit)
            }
        }
    }

    /// Visits the nodes of a set that pass its predicates, as in `(//a)[last()]`.
    pub fn filter(&self, nodes: &Expr, ranking: &Ranking, focus: Focus, visit: Visit<'_>) -> ControlFlow<()> {
        match (ranking.limit > FEW).then(|| self.stretch_of(nodes, focus)).flatten() {
            Some(stretch) => self.rank_stretch(ranking, &stretch, false, visit),
            None => self.rank(ranking, |collect| self.each(nodes, focus, collect)).into_iter().try_for_each(visit),
        }
    }

    pub fn count(&self, nodes: &Expr, focus: Focus) -> usize {
        self.stretch_of(nodes, focus).map_or_else(|| self.collect(nodes, focus).len(), |stretch| stretch.len())
    }

    /// Whether a step on the child axis, taken from the node's parent, selects the node.
    pub fn is_picked(&self, step: &Step, node: Node<'_>) -> bool {
        let wants_rows = step.test.tag(false) == Some(Tag::TR);
        let Some(parent) = node.ancestors().find(|above| !(wants_rows && is_implied_tbody(*above))) else {
            return false;
        };
        let parent = Place::node(parent.index);
        match step.ranking.as_ref().and_then(|ranking| self.remembered_children(step, ranking, parent)) {
            Some(children) => children.binary_search(&node.index).is_ok(),
            None => self.select(step, parent, &mut |place| stop_if(place.node == node.index)).is_break(),
        }
    }

    /// What a ranked step on the child axis selects in a large family, worked out once.
    fn remembered_children(&self, step: &Step, ranking: &Ranking, parent: Place) -> Option<Arc<[u32]>> {
        let is_large = || parent.is_node() && self.document.slot(parent.node).end - parent.node >= LARGE_FAMILY;
        (step.axis == Axis::Child && is_large()).then(|| {
            self.remember(ranking.id, parent.node, || self.rank(ranking, |to| self.candidates(step, parent, to)))
        })
    }

    /// The candidates that pass predicates which count positions.
    fn rank(&self, ranking: &Ranking, candidates: impl FnOnce(Visit<'_>) -> ControlFlow<()>) -> Vec<Place> {
        let mut places = Vec::new();
        let _ = candidates(&mut |place| {
            places.push(place);
            stop_if(places.len() >= ranking.limit)
        });
        self.narrow(&ranking.predicates, places)
    }

    fn narrow(&self, predicates: &[Expr], mut places: Vec<Place>) -> Vec<Place> {
        for predicate in predicates {
            let (size, mut position) = (places.len(), 0);
            places.retain(|&place| {
                position += 1;
                self.holds_at(predicate, Focus { place, position, size })
            });
        }
        places
    }

    fn holds_at(&self, predicate: &Expr, focus: Focus) -> bool {
        match predicate.result_type() {
            Type::Number => self.number(predicate, focus) == focus.position as f64,
            _ => self.truth(predicate, focus),
        }
    }

    fn rank_stretch(
        &self,
        ranking: &Ranking,
        stretch: &Stretch,
        is_backward: bool,
        visit: Visit<'_>,
    ) -> ControlFlow<()> {
        let (size, first) = (stretch.len(), &ranking.predicates[0]);
        let (from, to) = self.positions(first, size);
        let focus_on = |position| Focus {
            place: stretch.nth(if is_backward { size - position } else { position - 1 }),
            position,
            size,
        };
        let candidates = (from.max(1)..=to.min(size).min(ranking.limit)).map(focus_on);
        let mut passed = candidates.filter(|focus| self.holds_at(first, *focus)).map(|focus| focus.place);
        match &ranking.predicates[1..] {
            [] => passed.try_for_each(visit),
            rest => self.narrow(rest, passed.collect()).into_iter().try_for_each(visit),
        }
    }

    /// The first and last positions at which a predicate can hold among this many candidates.
    fn positions(&self, predicate: &Expr, size: usize) -> (usize, usize) {
        let value = |bound| self.number(bound, Focus { size, ..Focus::on(Place::node(0)) }) as usize;
        match predicate {
            bound if bound.needs_only_size() => (value(bound), value(bound)),
            Expr::Compare(comparison, operands) => match (comparison, &**operands) {
                (
                    Comparison::Equal | Comparison::Greater | Comparison::GreaterOrEqual,
                    [Expr::Call(Function::Position, _), bound],
                ) if bound.needs_only_size() => (value(bound), size),
                _ => (1, size),
            },
            _ => (1, size),
        }
    }

    /// The stretch that a node set is, if it is a path whose last step has one context and a long axis.
    fn stretch_of(&self, nodes: &Expr, focus: Focus) -> Option<Stretch> {
        let Expr::Path(path) = nodes else { return None };
        let (last, earlier) = path.steps.split_last().filter(|(last, _)| last.ranking.is_none())?;
        let mut only = None;
        let walked = self.walk_steps(path, earlier, focus, true, &mut |place| stop_if(only.replace(place).is_some()));
        self.stretch(last, only.filter(|_| walked.is_continue())?)
    }

    fn stretch(&self, step: &Step, context: Place) -> Option<Stretch> {
        let node = context.is_node().then(|| self.document.at(context.node))?;
        let (index, end, everything) = (node.index, node.slot().end, self.document.slot(0).end);
        let (family, indexes) = match step.axis {
            Axis::Child => (Some(node), 0..everything),
            Axis::FollowingSibling => (Some(node.parent()?), end..everything),
            Axis::PrecedingSibling => (Some(node.parent()?), 0..index),
            Axis::Descendant => (None, index + 1..end),
            Axis::DescendantOrSelf => (None, index..end),
            Axis::Following => (None, end..everything),
            Axis::Preceding => (None, 0..index),
            _ => return None,
        };
        let list = match family {
            Some(parent) if parent.slot().end - parent.index >= LARGE_FAMILY => {
                self.remember(step.id, parent.index, || {
                    gather(|to| self.siblings_from(step, parent, parent.index + 1, to))
                })
            }
            None if indexes.end - indexes.start >= LONG_RANGE => {
                self.remember(step.id, 0, || gather(|to| self.range(step, 0, everything, to)))
            }
            _ => return None,
        };
        let place_of = |index| list.partition_point(|listed| *listed < index);
        let ancestors = node.ancestors().filter(|_| step.axis == Axis::Preceding);
        let mut left_out: Vec<_> = ancestors.filter_map(|above| list.binary_search(&above.index).ok()).collect();
        left_out.reverse();
        Some(Stretch { range: place_of(indexes.start)..place_of(indexes.end), left_out, list })
    }

    fn remember(&self, id: u64, family: u32, list: impl FnOnce() -> Vec<Place>) -> Arc<[u32]> {
        let search = self.search(id, family);
        let list = self.document.memo.family(search, "", || list().iter().map(|place| place.node).collect());
        // A list made while a regex failed must fail the next query too.
        if self.failure.get().is_some() {
            self.document.memo.forget(search);
        }
        list
    }
}
