//! Finds the selector that reads, in every record, what one element of one record holds.

use super::records::{Records, are_dressed_alike, elements_of};
use super::selector_candidates::{self, Hook, given_names};
use super::{Source, earlier_elements, later_elements, lineage};
use crate::document::{Node, Query};

/// How many selectors are tried for a field.
const MAX_CANDIDATES: usize = 200;
/// What it adds to a selector's cost that it finds several elements, of which only the first is wanted.
const AMBIGUITY: usize = 5;
/// What it adds to a selector's cost to miss the field in every record. Reading something else counts double.
const COST_OF_ALL_RECORDS: usize = 400;

/// Where a value is: in an element's text, or in one of its attributes.
#[derive(Clone, PartialEq)]
pub struct Spot<'d> {
    pub element: Node<'d>,
    pub attribute: Option<String>,
}

impl Spot<'_> {
    pub fn read(&self, element: Node<'_>) -> Option<String> {
        let value = match &self.attribute {
            Some(name) => element.attr(name)?.trim().to_owned(),
            None => element.text(),
        };
        (!value.is_empty()).then_some(value)
    }

    pub fn holds_link(&self) -> bool {
        self.attribute.as_ref().is_some_and(|name| name.ends_with("href") || name.ends_with("src"))
    }
}

/// A selector, and what it finds in a sample of the records.
pub struct Reading {
    pub source: Source,
    /// For each record that has any.
    pub values: Vec<String>,
    pub is_list: bool,
    penalty: usize,
}

impl Reading {
    /// How many of the values are not cut short with an ellipsis.
    pub fn whole_values(&self) -> usize {
        self.values.iter().filter(|value| !value.ends_with("...") && !value.ends_with('…')).count()
    }
}

/// `spot` must be in one of the parts of `record`. If `may_be_list`, a run of like elements is read as one.
pub fn read<'d>(records: &Records<'d>, record: Node<'d>, spot: &Spot<'d>, may_be_list: bool) -> Option<Reading> {
    let mut best: Option<Reading> = None;
    for hook in candidates(records, record, spot.element)? {
        if best.as_ref().is_some_and(|best| best.penalty <= hook.cost) {
            break;
        }
        let reading = try_selector(&hook, records, record, spot, may_be_list);
        best = best.into_iter().chain(reading).min_by_key(|reading| reading.penalty);
    }
    best
}

fn candidates<'d>(records: &Records<'d>, record: Node<'d>, target: Node<'d>) -> Option<Vec<Hook>> {
    let parts = records.parts(record);
    let number = parts.iter().position(|part| part.contains(target))?;
    let part = parts[number];
    let steps: Vec<_> =
        parts[1..=number].iter().map(|trailer| format!("+ {}", selector_candidates::tag(*trailer))).collect();
    let to_part = Hook::new(steps.join(" "), 0);
    if target == part {
        return Some(vec![if number == 0 { Hook::new(":scope", 0) } else { to_part }]);
    }
    let own = [selector_candidates::named_hooks(target, false), selector_candidates::placed_hooks(target)].concat();
    let mut inside = selector_candidates::anchored(target, &own, part);
    if target.parent() == Some(part) {
        inside.extend(own.iter().map(|hook| Hook::new(format!("> {}", hook.css), hook.cost + 2)));
    }
    inside.truncate(MAX_CANDIDATES);
    inside.push(selector_candidates::exact_path(target, part));
    inside.sort_by_key(|hook| hook.cost);
    Some(if number == 0 { inside } else { inside.iter().map(|hook| to_part.then(" ", hook)).collect() })
}

fn try_selector<'d>(
    hook: &Hook,
    records: &Records<'d>,
    model: Node<'d>,
    spot: &Spot<'d>,
    may_be_list: bool,
) -> Option<Reading> {
    let query = Query::css(&hook.css).ok()?;
    let first_with_value = |found: &[Node<'d>]| match spot.attribute {
        Some(_) => found.iter().copied().find(|element| spot.read(*element).is_some()),
        None => found.first().copied(),
    };
    first_with_value(&elements_of(&query, model)).filter(|first| *first == spot.element)?;

    let (mut values, mut tried, mut wrong, mut several, mut runs) = (Vec::new(), 0, 0, 0, 0);
    for record in records.sample() {
        let found = elements_of(&query, record);
        let first = first_with_value(&found);
        tried += 1;
        wrong += first.map_or(1, |first| if plays_same_part(spot.element, first) { 0 } else { 2 });
        several += usize::from(found.len() > 1);
        runs += usize::from(found.len() > 1 && is_run(&found));
        values.extend(first.and_then(|first| spot.read(first)));
    }
    let is_list = may_be_list && runs > 0 && runs == several;
    let is_unnamed = !hook.css.contains(['.', '[', '#']);
    let ambiguity = if several > 0 && (!is_list || is_unnamed) { AMBIGUITY } else { 0 };
    let source = match (&spot.attribute, hook.css.as_str()) {
        (None, ":scope") => Source::Xpath(".".to_owned()),
        (None, css) => Source::Css(css.to_owned()),
        (Some(name), css) => Source::Css(format!("{css}::attr({name})")),
    };
    Some(Reading { source, values, is_list, penalty: hook.cost + ambiguity + COST_OF_ALL_RECORDS * wrong / tried })
}

/// Whether an element of another record holds the same field as the model does.
fn plays_same_part(model: Node<'_>, other: Node<'_>) -> bool {
    // A record may lack some of its labelled values, so only the label tells which is which.
    let label = |element| selector_candidates::label(element).map(|(_, text)| text);
    let is_named = !given_names(model).is_empty();
    let is_in_same_place = lineage(model).count() == lineage(other).count() && label(model) == label(other);
    let leads_alone = |element: Node<'_>| {
        earlier_elements(element).next().is_none()
            && later_elements(element).all(|later| later.name() != element.name())
    };
    match are_dressed_alike(model, other) {
        true => is_named || is_in_same_place,
        false => is_in_same_place && model.name() == other.name() && leads_alone(model) && leads_alone(other),
    }
}

/// Whether elements are the entries of one list, such as a post's tags.
fn is_run(found: &[Node<'_>]) -> bool {
    let first = found[0];
    let is_entry =
        !given_names(first).is_empty() || first.name() == "a" || lineage(first).take(2).any(|node| node.name() == "li");
    let list = |node: Node<'_>| node.ancestors().find(|above| above.name() != "li").map(Node::id);
    is_entry
        && first.name() != "td"
        && found.iter().all(|other| {
            other.name() == first.name() && other.attr("class") == first.attr("class") && list(*other) == list(first)
        })
}
