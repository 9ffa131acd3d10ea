//! CSS selectors and XPath 1.0, compiled to one form and run by one evaluator.

mod axes;
mod checks;
mod css;
mod css_parts;
mod eval;
mod expr;
mod extent;
mod functions;
mod lexer;
mod memo;
mod path;
mod pseudo;
mod ranking;
mod walk;
mod xpath;

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use self::eval::{Evaluator, Focus, Place};
use self::expr::{Expr, Type};
use self::extent::Extent;
pub(super) use self::memo::Memo;
use super::node::Node;
use super::tree::Kind;

/// How deep a query's brackets may nest, which keeps its recursion shallow.
const MAX_NESTING: usize = 32;

/// A query that cannot be compiled, or whose regex failed on a page.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct QueryError {
    /// What is wrong, in plain words.
    pub message: String,
    /// Where, in bytes from the start of the query.
    pub offset: usize,
}

impl QueryError {
    fn new(message: impl Into<String>, offset: usize) -> QueryError {
        QueryError { message: message.into(), offset }
    }

    fn too_deep(offset: usize) -> QueryError {
        QueryError::new(format!("the query is nested more than {MAX_NESTING} deep"), offset)
    }
}

/// One result of a query.
#[derive(Clone, Debug, PartialEq)]
pub enum Match<'d> {
    /// An element, or the root.
    Node(Node<'d>),
    /// A text node, untrimmed.
    Text(Cow<'d, str>),
    /// An attribute's value, markup, a comment's content or an XPath string.
    Value(Cow<'d, str>),
    /// An element that `::markdown` selected. Only the caller knows what its links are relative to.
    Markdown(Node<'d>),
    /// An XPath number, which may be NaN or infinite.
    Number(f64),
    /// An XPath boolean.
    Bool(bool),
}

/// Whether a query that could be either is XPath rather than CSS.
pub fn is_xpath(query: &str) -> bool {
    let query = query.trim();
    query == "." || query == ".." || ["/", "./", "../", "(", "@"].iter().any(|start| query.starts_with(start))
}

/// A compiled CSS selector or XPath expression.
#[derive(Clone, Debug)]
pub struct Query(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    expr: Expr,
    /// Whether a node's match can depend on the context that the query starts from.
    depends_on_scope: bool,
    unknown_tag: Option<String>,
    extent: Option<Extent>,
}

impl Compiled {
    fn new(expr: Expr, depends_on_scope: bool, unknown_tag: Option<String>) -> Compiled {
        Compiled { extent: Extent::of(&expr), expr, depends_on_scope, unknown_tag }
    }
}

impl Query {
    /// Compiles a CSS selector.
    pub fn css(selector: &str) -> Result<Query, QueryError> {
        css::compile(selector).map(|compiled| Query(Arc::new(compiled)))
    }

    /// Compiles an XPath expression.
    pub fn xpath(expression: &str) -> Result<Query, QueryError> {
        let expr = xpath::compile(expression)?;
        Ok(Query(Arc::new(Compiled::new(expr, false, None))))
    }

    /// The first CSS type selector that is no HTML, SVG, MathML or hyphenated name.
    pub fn unknown_tag(&self) -> Option<&str> {
        self.0.unknown_tag.as_deref()
    }

    /// Visits the results in document order, and stops searching when `visit` breaks.
    /// As in parsel, the root as a context stands for the outermost element.
    pub fn for_each<'d>(
        &self,
        context: Node<'d>,
        mut visit: impl FnMut(Match<'d>) -> ControlFlow<()>,
    ) -> Result<(), QueryError> {
        self.run(context, &mut |_, found| visit(found))
    }

    /// Every result, in document order.
    pub fn all<'d>(&self, context: Node<'d>) -> Result<Vec<Match<'d>>, QueryError> {
        let mut matches = Vec::new();
        self.for_each(context, |found| {
            matches.push(found);
            ControlFlow::Continue(())
        })?;
        Ok(matches)
    }

    pub(super) fn extent(&self) -> Option<&Extent> {
        self.0.extent.as_ref()
    }

    /// Gives each result with the node that it is, or is part of. What is computed comes with the context.
    pub(super) fn run<'d>(
        &self,
        context: Node<'d>,
        visit: &mut dyn FnMut(Node<'d>, Match<'d>) -> ControlFlow<()>,
    ) -> Result<(), QueryError> {
        let context = outermost_element(context).unwrap_or(context);
        let evaluator = Evaluator::new(context, self.0.depends_on_scope);
        let (expr, focus) = (&self.0.expr, Focus::on(Place::node(context.index)));
        let _ = match expr.result_type() {
            Type::Nodes => evaluator
                .each(expr, focus, &mut |place| visit(context.document.at(place.node), to_match(&evaluator, place))),
            Type::Text => visit(context, Match::Value(Cow::Owned(evaluator.text(expr, focus).into_owned()))),
            Type::Number => visit(context, Match::Number(evaluator.number(expr, focus))),
            Type::Bool => visit(context, Match::Bool(evaluator.truth(expr, focus))),
        };
        evaluator.failure.into_inner().map_or(Ok(()), Err)
    }
}

/// For the root, its element, unless broken XML has several.
fn outermost_element(context: Node<'_>) -> Option<Node<'_>> {
    if context.index != 0 {
        return None;
    }
    let mut elements = context.children().filter(|node| node.is_element());
    elements.next().filter(|_| elements.next().is_none())
}

fn to_match<'d>(evaluator: &Evaluator<'d>, place: Place) -> Match<'d> {
    let node = evaluator.document.at(place.node);
    match node.slot().kind {
        Kind::Root | Kind::Element if place.is_node() => Match::Node(node),
        _ if place.part == Place::MARKDOWN => Match::Markdown(node),
        Kind::Text => Match::Text(node.own_text()),
        _ => Match::Value(evaluator.string_value(place)),
    }
}

#[cfg(test)]
mod tests;
