//! Location paths, and the plan that lets most of them stream their results in document order.

use std::sync::atomic::{AtomicU64, Ordering};

use super::QueryError;
use super::expr::Expr;
use crate::document::attributes::local_name;
use crate::document::tag::Tag;

/// Each step is a level of recursion.
const MAX_STEPS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Itself,
    Child,
    Descendant,
    DescendantOrSelf,
    FollowingSibling,
    Following,
    Parent,
    Ancestor,
    AncestorOrSelf,
    PrecedingSibling,
    Preceding,
    Attribute,
    Namespace,
    /// CSS's `+`.
    NextElement,
    PreviousElement,
    /// CSS's `::html`.
    OuterMarkup,
    InnerMarkup,
    Markdown,
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    AnyNode,
    Text,
    Comment,
    Instruction(Option<String>),
    /// `*`: any element, or on the attribute axis any attribute.
    AnyName,
    /// `prefix:*`
    Prefix(String),
    Name(Name),
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    pub html_tag: Tag,
    pub xml_tag: Tag,
    /// Whether only an element with no prefix matches, as for `|link`.
    pub is_unprefixed: bool,
}

impl Test {
    pub fn name(text: &str) -> Test {
        Test::name_with(text, false)
    }

    pub fn name_with(text: &str, is_unprefixed: bool) -> Test {
        let (html_tag, xml_tag) = (Tag::of(text), Tag::of(local_name(text)));
        Test::Name(Name { text: text.to_owned(), html_tag, xml_tag, is_unprefixed })
    }

    /// The tag that every match has.
    #[inline]
    pub fn tag(&self, is_xml: bool) -> Option<Tag> {
        match self {
            Test::Name(name) => Some(if is_xml { name.xml_tag } else { name.html_tag }),
            _ => None,
        }
    }
}

/// Predicates that are applied to a list of nodes, because the first of them counts positions.
#[derive(Debug)]
pub(super) struct Ranking {
    pub predicates: Vec<Expr>,
    /// Candidates after this many cannot match.
    pub limit: usize,
    /// Names this ranking in a document's memo.
    pub id: u64,
}

impl Ranking {
    pub fn new(predicates: Vec<Expr>) -> Ranking {
        let limit = predicates.first().and_then(Expr::last_position).unwrap_or(usize::MAX);
        Ranking { predicates, limit, id: unique_id() }
    }
}

/// How a step turns contexts that arrive in document order into results in document order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    /// Each context's results come after those of the one before.
    Direct,
    /// Likewise, once contexts inside an earlier one are skipped.
    Outermost,
    /// The last context's results include all the others'.
    Last,
    /// Results must be collected and sorted.
    Gather,
}

#[derive(Debug)]
pub(super) struct Step {
    pub axis: Axis,
    pub test: Test,
    /// The leading predicates, which depend on the node alone.
    pub filters: Vec<Expr>,
    pub ranking: Option<Ranking>,
    pub flow: Flow,
    /// Names this step in a document's memo.
    pub id: u64,
}

pub(super) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Step {
    pub fn new(axis: Axis, test: Test, mut predicates: Vec<Expr>) -> Step {
        let ranking =
            predicates.iter().position(Expr::is_positional).map(|first| Ranking::new(predicates.split_off(first)));
        Step { axis, test, filters: predicates, ranking, flow: Flow::Gather, id: unique_id() }
    }

    pub fn bare(axis: Axis, test: Test) -> Step {
        Step::new(axis, test, Vec::new())
    }

    fn takes_whole_axis(&self, axis: Axis) -> bool {
        self.axis == axis && matches!(self.test, Test::AnyNode) && self.filters.is_empty() && self.ranking.is_none()
    }

    /// Chooses the flow for contexts of this shape, and returns the shape of the results.
    fn plan(&mut self, contexts: Shape) -> Shape {
        use Axis::*;
        let at_most_one = self.ranking.as_ref().is_some_and(|ranking| matches!(ranking.predicates[0], Expr::Number(_)));
        let (flow, results) = match (contexts, self.axis) {
            (Shape::Single, _) if at_most_one => (Flow::Direct, Shape::Single),
            (Shape::Single, Parent | NextElement | PreviousElement) => (Flow::Direct, Shape::Single),
            (Shape::Single, FollowingSibling) | (Shape::Single | Shape::Apart, Child | Attribute) => {
                (Flow::Direct, Shape::Apart)
            }
            (Shape::Single, Following) | (Shape::Single | Shape::Apart, Descendant | DescendantOrSelf) => {
                (Flow::Direct, Shape::Nested)
            }
            (_, Itself | Attribute | OuterMarkup | InnerMarkup | Markdown) => (Flow::Direct, contexts),
            (_, Descendant | DescendantOrSelf) if self.ranking.is_none() => (Flow::Outermost, Shape::Nested),
            (_, Preceding) if self.ranking.is_none() => (Flow::Last, Shape::Nested),
            _ => (Flow::Gather, Shape::Nested),
        };
        self.flow = flow;
        results
    }
}

/// What is known of a node set before any page is seen.
#[derive(Clone, Copy)]
enum Shape {
    Single,
    /// No node is inside another.
    Apart,
    Nested,
}

#[derive(Debug)]
pub(super) enum Start {
    Context,
    Root,
    Nodes(Box<Expr>),
}

#[derive(Debug)]
pub(super) struct Path {
    pub start: Start,
    pub steps: Vec<Step>,
    /// Whether every step's flow is direct.
    pub is_direct: bool,
}

impl Path {
    /// `offset` is where to report a path that is too long.
    pub fn expr(start: Start, written: Vec<Step>, offset: usize) -> Result<Expr, QueryError> {
        if written.len() > MAX_STEPS {
            return Err(QueryError::new(format!("the query has a path of more than {MAX_STEPS} steps"), offset));
        }
        let mut steps: Vec<Step> = Vec::with_capacity(written.len());
        for mut step in written.into_iter().filter(|step| !step.takes_whole_axis(Axis::Itself)) {
            // `//a` is one scan. Positions in `//a[2]` count among each parent's children.
            if step.axis == Axis::Child
                && steps.pop_if(|previous| previous.takes_whole_axis(Axis::DescendantOrSelf)).is_some()
            {
                step = match step.ranking {
                    None => Step { axis: Axis::Descendant, ..step },
                    Some(_) => Step::new(Axis::Descendant, step.test.clone(), vec![Expr::Picked(Box::new(step))]),
                };
            }
            steps.push(step);
        }
        let first = if matches!(start, Start::Nodes(_)) { Shape::Nested } else { Shape::Single };
        steps.iter_mut().fold(first, |shape, step| step.plan(shape));
        let is_direct = steps.iter().all(|step| step.flow == Flow::Direct);
        Ok(Expr::Path(Path { start, steps, is_direct }))
    }

    pub fn start_expr(&self) -> Option<&Expr> {
        if let Start::Nodes(expr) = &self.start { Some(expr) } else { None }
    }
}
