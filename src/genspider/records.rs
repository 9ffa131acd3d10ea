//! Finds the elements that repeat one another, and a selector for them.

use foldhash::HashSet;

use super::selector_candidates::{self, Hook, classes, given_names};
use super::{child_elements, later_elements, lineage, subtree};
use crate::document::{Match, Node, NodeId, Query};

/// How many of the siblings after a record can belong to it, as a `dd` does to its `dt`.
const MAX_TRAILERS: usize = 4;
/// How many records a field's selector is tried on.
const SAMPLE_SIZE: usize = 60;
/// How many selectors are tried for a record.
const MAX_CANDIDATES: usize = 300;

/// Elements that play the same part in a page, in document order.
pub struct Records<'d> {
    pub members: Vec<Node<'d>>,
}

impl<'d> Records<'d> {
    /// An element and its like: those reached by the same kind of path, and built in much the same way.
    pub fn like(model: Node<'d>) -> Records<'d> {
        let mut path: Vec<Node<'d>> = lineage(model).skip(1).collect();
        let mut parents = vec![model.document().root()];
        while let Some(step) = path.pop() {
            parents =
                parents.into_iter().flat_map(child_elements).filter(|other| are_dressed_alike(step, *other)).collect();
        }
        let (model_schema, model_names) = (shape(model), given_names(model));
        let is_peer = |other: &Node<'d>| {
            let cells = |row| child_elements(row).count();
            if other.name() != model.name()
                || model.name() == "tr" && cells(model).abs_diff(cells(*other)) * 4 > cells(model)
            {
                return false;
            }
            let needed = match are_dressed_alike(model, *other) {
                true if given_names(*other).iter().any(|name| model_names.contains(name)) => 0.15,
                true => 0.45,
                false if model_schema.is_empty() || other.parent() != model.parent() => return false,
                false => 0.75,
            };
            likeness(&model_schema, &shape(*other)) >= needed
        };
        Records { members: parents.into_iter().flat_map(child_elements).filter(is_peer).collect() }
    }

    /// The page as its only record.
    pub fn whole(root: Node<'d>) -> Records<'d> {
        Records { members: vec![root] }
    }

    /// Members from all over the list.
    pub fn sample(&self) -> impl Iterator<Item = Node<'d>> {
        self.members.iter().copied().step_by(self.members.len().div_ceil(SAMPLE_SIZE).max(1))
    }

    /// A record, and the siblings between it and the next.
    pub fn parts(&self, record: Node<'d>) -> Vec<Node<'d>> {
        let is_member = |node: &Node<'d>| self.members.binary_search_by_key(&node.id(), |member| member.id()).is_ok();
        let trailers = later_elements(record).take_while(|node| !is_member(node)).take(MAX_TRAILERS);
        std::iter::once(record).chain(trailers).collect()
    }

    /// Whether most records go on in the siblings after them.
    pub fn have_trailers(&self) -> bool {
        let followed = self.sample().filter(|record| self.parts(*record).len() > 1).count();
        followed * 4 > self.sample().count() * 3
    }

    /// The cheapest of the selectors that come nearest to selecting just these, and what it selects.
    pub fn selector(&self, model: Node<'d>) -> Option<(Hook, Records<'d>)> {
        let root = model.document().root();
        let wanted: HashSet<NodeId> = self.members.iter().map(|member| member.id()).collect();
        let mut own = selector_candidates::named_hooks(model, true);
        let contents = subtree(model).skip(1).take(4).flat_map(|inner| selector_candidates::named_hooks(inner, false));
        let marks: Vec<_> = contents.filter(|hook| hook.cost <= 4).collect();
        let narrowed = |hook: &Hook| {
            marks
                .iter()
                .map(|mark| Hook::new(format!("{}:has({})", hook.css, mark.css), hook.cost + 6))
                .collect::<Vec<_>>()
        };
        own.extend(own.iter().min_by_key(|hook| hook.cost).map(narrowed).unwrap_or_default());
        // A bare tag would also select whatever the site's other pages add.
        own[0].cost += usize::from(own[0].css != "article");
        let mut candidates = selector_candidates::anchored(model, &own, root);
        candidates.iter_mut().filter(|hook| hook.css == own[0].css).for_each(|hook| hook.cost += 6);
        candidates.sort_by_key(|hook| hook.cost);
        candidates.truncate(MAX_CANDIDATES);
        candidates
            .extend(model.parent().map(|parent| selector_candidates::exact_path(parent, root).then(" > ", &own[0])));

        let mut best: Option<(usize, Hook, Vec<Node<'d>>)> = None;
        for hook in candidates {
            let selected = elements(&hook.css, root);
            let hits = selected.iter().filter(|node| wanted.contains(&node.id())).count();
            let errors = wanted.len() + selected.len() - 2 * hits;
            if selected.contains(&model) && best.as_ref().is_none_or(|(fewest, ..)| errors < *fewest) {
                best = Some((errors, hook, selected));
                if errors == 0 {
                    break;
                }
            }
        }
        best.map(|(_, hook, members)| (hook, Records { members }))
    }
}

/// The elements that a selector finds; none if it is not valid.
pub fn elements<'d>(css: &str, context: Node<'d>) -> Vec<Node<'d>> {
    Query::css(css).map(|query| elements_of(&query, context)).unwrap_or_default()
}

pub fn elements_of<'d>(query: &Query, context: Node<'d>) -> Vec<Node<'d>> {
    let found = query.all(context).unwrap_or_default().into_iter();
    found.filter_map(|found| if let Match::Node(node) = found { Some(node) } else { None }).collect()
}

/// Whether two elements have the same tag, and classes that do not set them apart.
pub fn are_dressed_alike(a: Node<'_>, b: Node<'_>) -> bool {
    if a.name() != b.name() || a.attr("class") == b.attr("class") {
        return a.name() == b.name();
    }
    let shares = |ours: Vec<String>, theirs: Vec<String>| ours.iter().any(|name| theirs.contains(name));
    match (given_names(a), given_names(b)) {
        (ours, theirs) if ours.is_empty() && theirs.is_empty() => {
            let is_styled_only = |node| {
                classes(node)
                    .iter()
                    .all(|class| selector_candidates::classify(class) == selector_candidates::ClassKind::Styling)
            };
            shares(classes(a), classes(b)) || is_styled_only(a) && is_styled_only(b)
        }
        (ours, theirs) => shares(ours, theirs),
    }
}

/// Whether an element is part of what surrounds every page of a site.
pub fn is_furniture(element: Node<'_>) -> bool {
    const WORDS: [&str; 11] = [
        "nav",
        "navbar",
        "navigation",
        "menu",
        "breadcrumb",
        "breadcrumbs",
        "footer",
        "sidebar",
        "pagination",
        "pager",
        "cookie",
    ];
    let mut around = lineage(element).take_while(|node| !matches!(node.name(), "main" | "body"));
    around.any(|node| {
        let is_in_article = || node.ancestors().any(|above| matches!(above.name(), "article" | "li" | "main"));
        let names = [node.attr("class"), node.attr("id"), node.attr("role")]
            .map(|name| name.unwrap_or_default().to_lowercase());
        // `has-sidebar` and `card-footer` are not furniture, so only a name's start counts.
        let starts = names.iter().flat_map(|list| list.split(' ')).filter_map(|name| name.split(['-', '_']).next());
        matches!(node.name(), "nav" | "aside" | "head" | "select" | "template" | "noscript")
            || matches!(node.name(), "header" | "footer") && !is_in_article()
            || { starts }.any(|start| WORDS.contains(&start))
    })
}

/// Whether a row gives one property of the thing that its table describes.
pub fn is_property_row(row: Node<'_>) -> bool {
    child_elements(row).map(Node::name).eq(["th", "td"])
}

/// The kinds of element inside one.
fn shape(element: Node<'_>) -> HashSet<String> {
    let inside = subtree(element).skip(1).take(80);
    inside.map(|node| format!("{}>{}", node.parent().map_or("", Node::name), node.name())).collect()
}

fn likeness(a: &HashSet<String>, b: &HashSet<String>) -> f64 {
    match a.len() + b.len() {
        0 => 1.0,
        total => (2 * a.intersection(b).count()) as f64 / total as f64,
    }
}
