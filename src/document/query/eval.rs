//! Evaluates expressions, with XPath's conversions between its four types.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::ControlFlow;

use foldhash::HashSet;

use super::QueryError;
use super::expr::{Comparison, Expr, Operator, Type};
use super::memo::Search;
use crate::document::attributes::{Attribute, Attributes};
use crate::document::node::Node;
use crate::document::tree::Document;

/// A node in XPath's sense: a node of the tree, or a part of one. Places compare in document order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub node: u32,
    /// 0 for the node itself; else an attribute's offset in its tag, or one of the markup constants.
    pub part: u32,
}

impl Place {
    pub const MARKDOWN: u32 = u32::MAX - 2;
    pub const OUTER_MARKUP: u32 = u32::MAX - 1;
    pub const INNER_MARKUP: u32 = u32::MAX;

    #[inline]
    pub fn node(node: u32) -> Place {
        Place { node, part: 0 }
    }

    #[inline]
    pub fn is_node(self) -> bool {
        self.part == 0
    }
}

/// XPath's context: a node, and its position in a list of some size.
#[derive(Clone, Copy)]
pub(super) struct Focus {
    pub place: Place,
    pub position: usize,
    pub size: usize,
}

impl Focus {
    #[inline]
    pub fn on(place: Place) -> Focus {
        Focus { place, position: 1, size: 1 }
    }
}

pub(super) type Visit<'v> = &'v mut dyn FnMut(Place) -> ControlFlow<()>;

pub(super) fn stop_if(condition: bool) -> ControlFlow<()> {
    if condition { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

pub(super) fn gather(search: impl FnOnce(Visit<'_>) -> ControlFlow<()>) -> Vec<Place> {
    let mut places = Vec::new();
    let _ = search(&mut |place| {
        places.push(place);
        ControlFlow::Continue(())
    });
    places
}

pub(super) struct Evaluator<'d> {
    pub document: &'d Document,
    /// The context of the whole query.
    pub scope: Node<'d>,
    depends_on_scope: bool,
    /// The first regex that failed. Evaluation goes on, and the query fails at its end.
    pub failure: OnceCell<QueryError>,
}

impl<'d> Evaluator<'d> {
    pub fn new(scope: Node<'d>, depends_on_scope: bool) -> Self {
        Evaluator { document: scope.document, scope, depends_on_scope, failure: OnceCell::new() }
    }

    pub fn search(&self, id: u64, family: u32) -> Search {
        Search { id, scope: if self.depends_on_scope { self.scope.index } else { 0 }, family }
    }

    /// Visits a node set in document order.
    pub fn each(&self, expr: &Expr, focus: Focus, visit: Visit<'_>) -> ControlFlow<()> {
        let mut places = match expr {
            Expr::Path(path) => return self.walk(path, focus, true, visit),
            Expr::Filter(nodes, ranking) => return self.filter(nodes, ranking, focus, visit),
            Expr::Union(branches) => branches.iter().flat_map(|branch| self.collect(branch, focus)).collect(),
            Expr::Call(_, arguments) => self.elements_with_ids(&arguments[0], focus),
            _ => Vec::new(),
        };
        places.sort();
        places.dedup();
        places.into_iter().try_for_each(visit)
    }

    /// Whether any node of a set passes `test`. They are tried in whatever order is quickest.
    pub fn any(&self, expr: &Expr, focus: Focus, test: &mut dyn FnMut(Place) -> bool) -> bool {
        match expr {
            Expr::Path(path) => self.walk(path, focus, false, &mut |place| stop_if(test(place))).is_break(),
            Expr::Union(branches) => branches.iter().any(|branch| self.any(branch, focus, test)),
            _ => self.each(expr, focus, &mut |place| stop_if(test(place))).is_break(),
        }
    }

    pub fn collect(&self, expr: &Expr, focus: Focus) -> Vec<Place> {
        gather(|to| self.each(expr, focus, to))
    }

    pub fn first(&self, expr: &Expr, focus: Focus) -> Option<Place> {
        let mut first = None;
        let _ = self.each(expr, focus, &mut |place| {
            first = Some(place);
            ControlFlow::Break(())
        });
        first
    }

    pub fn truth(&self, expr: &Expr, focus: Focus) -> bool {
        match expr {
            Expr::Check(check) => focus.place.is_node() && self.check(check, self.document.at(focus.place.node)),
            Expr::Picked(step) => focus.place.is_node() && self.is_picked(step, self.document.at(focus.place.node)),
            Expr::Or(operands) => operands.iter().any(|operand| self.truth(operand, focus)),
            Expr::And(operands) => operands.iter().all(|operand| self.truth(operand, focus)),
            Expr::Not(operand) => !self.truth(operand, focus),
            Expr::Compare(comparison, operands) => self.compare(*comparison, &operands[0], &operands[1], focus),
            _ => match expr.result_type() {
                Type::Nodes => self.any(expr, focus, &mut |_| true),
                Type::Text => !self.text(expr, focus).is_empty(),
                Type::Number => self.number(expr, focus).abs() > 0.0,
                Type::Bool => self.call_for_truth(expr, focus),
            },
        }
    }

    pub fn number(&self, expr: &Expr, focus: Focus) -> f64 {
        match expr {
            Expr::Number(number) => *number,
            Expr::Arithmetic(first, rest) => rest.iter().fold(self.number(first, focus), |left, (operator, right)| {
                let right = self.number(right, focus);
                match operator {
                    Operator::Add => left + right,
                    Operator::Subtract => left - right,
                    Operator::Multiply => left * right,
                    Operator::Divide => left / right,
                    Operator::Remainder => left % right,
                }
            }),
            _ => match expr.result_type() {
                Type::Nodes | Type::Text => parse_number(&self.text(expr, focus)),
                Type::Bool => f64::from(self.truth(expr, focus)),
                Type::Number => self.call_for_number(expr, focus),
            },
        }
    }

    pub fn text<'a>(&self, expr: &'a Expr, focus: Focus) -> Cow<'a, str>
    where
        'd: 'a,
    {
        match (expr, expr.result_type()) {
            (Expr::Text(text), _) => Cow::Borrowed(text),
            (_, Type::Nodes) => self.first(expr, focus).map(|place| self.string_value(place)).unwrap_or_default(),
            (_, Type::Number) => Cow::Owned(format_number(self.number(expr, focus))),
            (_, Type::Bool) => Cow::Borrowed(if self.truth(expr, focus) { "true" } else { "false" }),
            (_, Type::Text) => self.call_for_text(expr, focus),
        }
    }

    pub fn string_value(&self, place: Place) -> Cow<'d, str> {
        let node = self.document.at(place.node);
        match place.part {
            0 => node.string_value(),
            Place::OUTER_MARKUP => Cow::Owned(node.html()),
            Place::INNER_MARKUP => Cow::Owned(node.inner_html()),
            _ => self.attribute_at(place).map(|attribute| attribute.value(self.document.is_xml)).unwrap_or_default(),
        }
    }

    pub fn attribute_at(&self, place: Place) -> Option<Attribute<'d>> {
        let markup = self.document.at(place.node).string();
        (!place.is_node()).then(|| Attributes::starting_at(markup, place.part as usize).next())?
    }

    fn compare(&self, comparison: Comparison, left: &Expr, right: &Expr, focus: Focus) -> bool {
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        let types = [left.result_type(), right.result_type()];
        if types.contains(&Type::Bool) && (is_equality || types.contains(&Type::Nodes)) {
            return comparison.holds(self.truth(left, focus), self.truth(right, focus));
        }
        if !is_equality || types.contains(&Type::Number) {
            let mut others = Vec::new();
            self.any_number(right, focus, |number| {
                others.push(number);
                false
            });
            return self.any_number(left, focus, |number| others.iter().any(|other| comparison.holds(number, *other)));
        }
        let (nodes, text) = match types {
            [Type::Nodes, Type::Nodes] => return self.compare_sets(comparison, left, right, focus),
            [Type::Nodes, _] => (left, self.text(right, focus)),
            [_, Type::Nodes] => (right, self.text(left, focus)),
            _ => return comparison.holds(self.text(left, focus), self.text(right, focus)),
        };
        self.any(nodes, focus, &mut |place| comparison.holds(&*self.string_value(place), &*text))
    }

    fn compare_sets(&self, comparison: Comparison, left: &Expr, right: &Expr, focus: Focus) -> bool {
        let others: HashSet<_> = self.collect(right, focus).into_iter().map(|place| self.string_value(place)).collect();
        self.any(left, focus, &mut |place| {
            let is_shared = others.contains(&self.string_value(place));
            if comparison == Comparison::Equal { is_shared } else { others.len() > usize::from(is_shared) }
        })
    }

    fn any_number(&self, expr: &Expr, focus: Focus, mut test: impl FnMut(f64) -> bool) -> bool {
        match expr.result_type() {
            Type::Nodes => self.any(expr, focus, &mut |place| test(parse_number(&self.string_value(place)))),
            _ => test(self.number(expr, focus)),
        }
    }
}

impl Comparison {
    fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Comparison::Equal => left == right,
            Comparison::NotEqual => left != right,
            Comparison::Less => left < right,
            Comparison::LessOrEqual => left <= right,
            Comparison::Greater => left > right,
            Comparison::GreaterOrEqual => left >= right,
        }
    }
}

/// XPath's numbers have no exponent, no plus sign and no names.
pub(super) fn parse_number(text: &str) -> f64 {
    let text = text.trim_ascii();
    let is_plain = text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    text.parse().ok().filter(|_| is_plain).unwrap_or(f64::NAN)
}

fn format_number(number: f64) -> String {
    match number {
        f64::INFINITY => "Infinity".to_owned(),
        f64::NEG_INFINITY => "-Infinity".to_owned(),
        0.0 => "0".to_owned(),
        _ => number.to_string(),
    }
}
