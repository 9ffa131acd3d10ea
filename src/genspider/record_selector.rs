//! Learns the selector of a set of records: it starts from one mark, and adds what best shuts other elements out.

use foldhash::HashSet;

use super::page::{Element, Page};
use super::records::Records;
use super::selector_candidates::{self, Candidate, Mark};

/// What it adds to a selector's cost to miss a record or to select something else.
const ERROR: usize = 25;
/// What it adds to be made of tags alone, which would also select whatever the site's other pages add.
const NAMELESS: usize = 9;
const MAX_CONDITIONS: usize = 3;
/// How many selectors may be added to the first, after commas.
const MAX_ALTERNATIVES: usize = 3;

/// A selector for records, and the elements that it selects.
pub struct Selection<'p> {
    pub selector: Candidate,
    pub records: Records<'p>,
    /// How many records it misses, and how many other elements it selects.
    pub errors: usize,
}

/// `model` is one of the `records`, and is always selected.
pub fn learn<'p>(records: &Records<'p>, model: Element<'p>, pages: &'p [Page]) -> Option<Selection<'p>> {
    let rule = best_rule(records, model, pages)?;
    let mut selection = run(Candidate::new(rule.css(), rule.cost), records, pages);
    // The first post of a thread may share no mark with the replies.
    for _ in 0..MAX_ALTERNATIVES {
        match with_the_missed(&selection, records, pages).filter(|wider| wider.errors < selection.errors) {
            Some(wider) => selection = wider,
            None => break,
        }
    }
    if let Some(parent) = model.parent().filter(|_| selection.errors * 4 > records.len()) {
        let own = Candidate::new(selector_candidates::tag(model), 0);
        let by_place =
            run(selector_candidates::exact_path(parent, model.page.root()).then(" > ", &own), records, pages);
        if by_place.errors < selection.errors {
            selection = by_place;
        }
    }
    selection.records.has(model).then_some(selection)
}

/// A selection with one more selector, for records that it misses.
fn with_the_missed<'p>(selection: &Selection<'p>, wanted: &Records<'p>, pages: &'p [Page]) -> Option<Selection<'p>> {
    let missed =
        Records::new(wanted.members.iter().copied().filter(|member| !selection.records.has(*member)).collect());
    let rest = best_rule(&missed, *missed.members.first()?, pages).filter(|rest| rest.cost <= 12)?;
    Some(run(selection.selector.then(", ", &Candidate::new(rest.css(), rest.cost)), wanted, pages))
}

fn run<'p>(selector: Candidate, wanted: &Records<'p>, pages: &'p [Page]) -> Selection<'p> {
    let selected: Vec<_> = pages.iter().flat_map(|page| page.root().select(&selector.css)).collect();
    let errors = errors(&selected, wanted);
    Selection { selector, records: Records::new(selected), errors }
}

fn errors<'p>(selected: &[Element<'p>], wanted: &Records<'p>) -> usize {
    let hits = selected.iter().filter(|element| wanted.has(**element)).count();
    wanted.len() + selected.len() - 2 * hits
}

/// A selector in the making.
#[derive(Clone, Default)]
struct Rule<'p> {
    /// What stands before the record's own part: an ancestor, and then a parent or the sibling before it.
    ancestor: String,
    parent: String,
    own: String,
    cost: usize,
    is_named: bool,
    selected: Vec<Element<'p>>,
}

impl<'p> Rule<'p> {
    fn css(&self) -> String {
        format!("{}{}{}", self.ancestor, self.parent, self.own)
    }

    fn penalty(&self, wanted: &Records<'p>) -> usize {
        self.cost + if self.is_named { 0 } else { NAMELESS } + ERROR * errors(&self.selected, wanted)
    }

    fn with(&self, condition: Condition<'p>) -> Option<Rule<'p>> {
        let mut rule = self.clone();
        let mut add = |mark: &Mark, cost: usize| {
            rule.cost += mark.selector.cost + cost;
            rule.is_named |= !mark.is_tag();
            mark.selector.css.clone()
        };
        match condition {
            Condition::Also(mark) => {
                let css = add(mark, 1);
                rule.own += &css;
            }
            Condition::Not(mark) => {
                let css = add(mark, 5);
                rule.own += &format!(":not({css})");
            }
            Condition::Has(mark) => {
                // A record on another page may lack what all of these have.
                let is_essential = matches!(mark.selector.css.as_str(), "td" | "h2" | "h3" | "h4");
                let css = add(mark, if is_essential { 3 } else { 11 });
                rule.own += &format!(":has({css})");
            }
            Condition::Outside(mark) => {
                let css = add(mark, if mark.is_tag() && mark.selector.cost > 3 { 15 } else { 7 });
                rule.own += &format!(":not({css} *)");
            }
            Condition::Lacks(mark) => {
                let css = add(mark, 12);
                rule.own += &format!(":not(:has({css}))");
            }
            Condition::After(mark) if self.parent.is_empty() => rule.parent = add(mark, 6) + " + ",
            Condition::NotFirst => {
                rule.cost += 10;
                rule.own += ":not(:first-child)";
            }
            Condition::Inside(mark) if self.ancestor.is_empty() => rule.ancestor = add(mark, 0) + " ",
            Condition::Parent(mark) if self.parent.is_empty() => rule.parent = add(mark, 1) + " > ",
            Condition::Grandparent(mark, parent) if self.parent.is_empty() => {
                rule.parent = format!("{} > {} > ", add(mark, 4), parent.selector.css);
            }
            Condition::After(_) | Condition::Inside(_) | Condition::Parent(_) | Condition::Grandparent(..) => {
                return None;
            }
        }
        rule.selected.retain(|element| condition.holds(*element));
        Some(rule)
    }
}

#[derive(Clone, Copy)]
enum Condition<'p> {
    Also(&'p Mark),
    Not(&'p Mark),
    Has(&'p Mark),
    Lacks(&'p Mark),
    After(&'p Mark),
    Inside(&'p Mark),
    Outside(&'p Mark),
    Parent(&'p Mark),
    /// With the tag of the parent.
    Grandparent(&'p Mark, &'p Mark),
    NotFirst,
}

impl Condition<'_> {
    fn is_anchor(self) -> bool {
        matches!(self, Condition::Inside(mark) | Condition::Parent(mark) | Condition::Grandparent(mark, _) if mark.selector.cost <= 4)
    }

    fn holds(self, element: Element<'_>) -> bool {
        let above = |steps: usize, mark: &Mark| element.lineage().nth(steps).is_some_and(|above| mark.matches(above));
        let is_inside = |mark: &Mark| element.lineage().skip(1).any(|above| mark.matches(above));
        match self {
            Condition::Also(mark) => mark.matches(element),
            Condition::Not(mark) => !mark.matches(element),
            Condition::Has(mark) => element.subtree().skip(1).any(|inner| mark.matches(inner)),
            Condition::Lacks(mark) => !Condition::Has(mark).holds(element),
            Condition::After(mark) => element.previous().is_some_and(|before| mark.matches(before)),
            Condition::Inside(mark) => is_inside(mark),
            Condition::Outside(mark) => !is_inside(mark),
            Condition::Parent(mark) => above(1, mark),
            Condition::Grandparent(mark, parent) => above(1, parent) && above(2, mark),
            Condition::NotFirst => element.position() > 0,
        }
    }
}

fn best_rule<'p>(wanted: &Records<'p>, model: Element<'p>, pages: &'p [Page]) -> Option<Rule<'p>> {
    let missed = |mark: &Mark| wanted.members.iter().filter(|member| !mark.matches(**member)).count();
    let mut starts: Vec<_> =
        model.marks().iter().map(|mark| (mark.selector.cost + ERROR * missed(mark), mark)).collect();
    starts.sort_by_key(|(least_penalty, _)| *least_penalty);
    let mut best: Option<(usize, Rule<'p>)> = None;
    for (least_penalty, mark) in starts.into_iter().take(6) {
        if best.as_ref().is_some_and(|(penalty, _)| *penalty <= least_penalty) {
            break;
        }
        let first = first_rule(mark, model, pages);
        // The one condition that shuts out the most is often a worse start than the name of the list around the records.
        let anchored = refine(first.clone(), wanted, model, Condition::is_anchor);
        let starts = (anchored.css() != first.css()).then_some(anchored).into_iter().chain([first]);
        for rule in starts.map(|rule| refine(rule, wanted, model, |_| true)) {
            best = best.into_iter().chain([(rule.penalty(wanted), rule)]).min_by_key(|(penalty, _)| *penalty);
        }
    }
    best.map(|(_, rule)| rule)
}

/// A mark with the model's tag before it. A `div` or `span` says nothing, so it is left out where that will do.
fn first_rule<'p>(mark: &'p Mark, model: Element<'p>, pages: &'p [Page]) -> Rule<'p> {
    let Candidate { css, cost } = mark.selector.clone();
    let all = pages.iter().flat_map(|page| page.root().subtree().skip(1));
    let is_named = !mark.is_tag() || css == "article" || css.contains('-');
    let selected = all.filter(|element| mark.matches(*element)).collect();
    let bare = Rule { own: css, cost, is_named, selected, ..Rule::default() };
    let tag = selector_candidates::tag(model);
    if mark.is_tag() || tag == "*" {
        return bare;
    }
    let mut tagged = Rule { own: format!("{tag}{}", bare.own), ..bare.clone() };
    tagged.selected.retain(|element| element.tag() == tag);
    if matches!(tag, "div" | "span") && tagged.selected.len() == bare.selected.len() { bare } else { tagged }
}

fn refine<'p>(
    mut rule: Rule<'p>,
    wanted: &Records<'p>,
    model: Element<'p>,
    is_allowed: fn(Condition<'p>) -> bool,
) -> Rule<'p> {
    for _ in 0..MAX_CONDITIONS {
        let unwanted: Vec<_> = rule.selected.iter().copied().filter(|element| !wanted.has(*element)).collect();
        if unwanted.is_empty() && rule.is_named {
            break;
        }
        let spares_the_records = |condition: &Condition<'p>| {
            is_allowed(*condition)
                && condition.holds(model)
                && wanted.spread(12).filter(|record| !condition.holds(*record)).count() <= 1
        };
        let rules =
            conditions(model, &unwanted).into_iter().filter(spares_the_records).filter_map(|each| rule.with(each));
        match rules.map(|rule| (rule.penalty(wanted), rule)).min_by_key(|(penalty, _)| *penalty) {
            Some((penalty, better)) if penalty < rule.penalty(wanted) => rule = better,
            _ => break,
        }
    }
    rule
}

/// What is true of the model, and might not be of the `unwanted` elements.
fn conditions<'p>(model: Element<'p>, unwanted: &[Element<'p>]) -> Vec<Condition<'p>> {
    let distinct = |elements: Vec<Element<'p>>, limit: usize| {
        let mut seen = HashSet::default();
        let marks = elements.into_iter().flat_map(Element::marks);
        let mut marks: Vec<_> = marks.filter(|mark| seen.insert(mark.selector.css.as_str())).collect();
        marks.sort_by_key(|mark| mark.selector.cost);
        marks.into_iter().take(limit)
    };
    let mut conditions: Vec<_> = model.marks()[1..].iter().map(Condition::Also).collect();
    conditions.extend(distinct(model.lineage().skip(1).collect(), 40).map(Condition::Inside));
    if let Some(parent) = model.parent() {
        conditions.extend(parent.marks().iter().map(Condition::Parent));
        let marks = parent.parent().map_or(&[][..], Element::marks);
        conditions.extend(marks.iter().map(|mark| Condition::Grandparent(mark, &parent.marks()[0])));
    }
    if !unwanted.is_empty() {
        let some = || unwanted.iter().copied().step_by(unwanted.len().div_ceil(3));
        conditions.extend(distinct(model.subtree().skip(1).take(60).collect(), 30).map(Condition::Has));
        conditions.extend(distinct(some().collect(), 12).map(Condition::Not));
        conditions
            .extend(distinct(some().flat_map(|other| other.lineage().skip(1)).collect(), 30).map(Condition::Outside));
        conditions.extend(
            distinct(some().flat_map(|other| other.subtree().skip(1).take(4)).collect(), 8).map(Condition::Lacks),
        );
        conditions.extend(model.previous().map_or(&[][..], Element::marks).iter().map(Condition::After));
        conditions.push(Condition::NotFirst);
    }
    conditions
}
