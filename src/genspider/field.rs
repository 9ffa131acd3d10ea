//! Finds the selector that reads, in every record, what one element of one record holds.

use super::Source;
use super::counterparts::{self, Counterpart, Part, Spot};
use super::page::Element;
use super::records::Records;
use super::selector_candidates::{self, Candidate};
use crate::document::Query;

/// What it adds to a selector's cost that it finds several elements, of which only the first is wanted.
const AMBIGUITY: usize = 5;
/// What it adds to a selector's cost to miss the field in every record. Reading something else counts double.
const COST_OF_ALL_RECORDS: usize = 600;
/// How many of a selector's matches in one record are looked at.
const MAX_MATCHES: usize = 12;

/// A selector, and what it finds in a sample of the records.
pub struct Reading {
    pub selector: Candidate,
    pub part: Part,
    /// For each record that has any.
    pub values: Vec<String>,
    pub is_list: bool,
    pub penalty: usize,
}

impl Reading {
    pub fn source(&self) -> Source {
        if let Part::OwnText(number @ 1..) = self.part {
            let line = format!("./text()[normalize-space()][{}]", number + 1);
            return match self.selector.css.as_str() {
                ":scope" => Source::Xpath(line),
                css => Source::Keys(vec![("value".to_owned(), format!("{{{{ css('{css}') | xpath('{line}') }}}}"))]),
            };
        }
        match self.part.selector(&self.selector.css) {
            css if css == ":scope" => Source::Xpath(".".to_owned()),
            css => Source::Css(css),
        }
    }

    /// How many of the values are not cut short with an ellipsis.
    pub fn whole_values(&self) -> usize {
        self.values.iter().filter(|value| !value.ends_with("...") && !value.ends_with('…')).count()
    }

    pub fn distinct_values(&self) -> usize {
        self.values.iter().collect::<foldhash::HashSet<_>>().len()
    }

    /// What it finds in every record, which a pattern or a type must suit.
    pub fn all_values(&self, records: &Records<'_>) -> Vec<String> {
        let Ok(query) = Query::css(&self.selector.css) else { return Vec::new() };
        let found = records.members.iter().map(|record| record.find(&query, MAX_MATCHES));
        let read =
            found.flat_map(|found| if self.is_list { found } else { Vec::from_iter(first_read(&found, &self.part)) });
        read.filter_map(|element| self.part.read(element)).collect()
    }
}

/// What is wanted of a selector.
pub struct Wanted<'w, 'p> {
    pub records: &'w Records<'p>,
    pub model: Element<'p>,
    /// In one of the parts of the model.
    pub spot: &'w Spot<'p>,
    /// The field's name, if it has one yet.
    pub name: &'w str,
    /// Whether a run of like elements is read as one value.
    pub may_be_list: bool,
}

impl<'p> Wanted<'_, 'p> {
    /// Runs the candidates on the records, and gives the one that reads the spot's counterparts best.
    pub fn read(&self) -> Option<Reading> {
        self.read_from(&counterparts::find(self.records, self.records.sample(), self.model, self.spot))
    }

    pub fn read_from(&self, counterparts: &[Counterpart<'p>]) -> Option<Reading> {
        let mut best: Option<Reading> = None;
        for candidate in candidates(self.records, self.model, self.spot.element, self.name) {
            let to_beat = best.as_ref().map_or(usize::MAX, |best| best.penalty);
            if to_beat <= candidate.cost {
                break;
            }
            best = self.judge(candidate, counterparts, to_beat).or(best);
        }
        best
    }

    /// `None` as soon as its penalty is known not to be below `to_beat`.
    fn judge(&self, selector: Candidate, counterparts: &[Counterpart<'p>], to_beat: usize) -> Option<Reading> {
        let (query, part) = (Query::css(&selector.css).ok()?, &self.spot.part);
        first_read(&self.model.find(&query, MAX_MATCHES), part).filter(|first| *first == self.spot.element)?;
        let (mut values, mut wrong, mut several, mut runs) = (Vec::new(), 0, 0, 0);
        let penalty = |wrong: usize| selector.cost + COST_OF_ALL_RECORDS * wrong / counterparts.len();
        for Counterpart { record, elements } in counterparts {
            let found = record.find(&query, MAX_MATCHES);
            let first = first_read(&found, part);
            let value = first.and_then(|first| part.read(first));
            wrong += match (elements.first(), &value) {
                (None, None) => 0,
                (Some(_), None) | (None, Some(_)) => 1,
                _ if first.is_some_and(|first| elements.contains(&first)) => 0,
                (Some(counterpart), Some(_)) => 2 * usize::from(part.read(*counterpart) != value),
            };
            if penalty(wrong) >= to_beat {
                return None;
            }
            several += usize::from(found.iter().skip(1).any(|other| part.is_in(*other) && part.read(*other) != value));
            runs += usize::from(found.len() > 1 && is_run(&found));
            values.extend(value);
        }
        let is_list = self.may_be_list && several > 0 && runs >= several;
        let is_unnamed = !selector.css.contains(['.', '[', '#']);
        let penalty = penalty(wrong) + if several > 0 && (!is_list || is_unnamed) { AMBIGUITY } else { 0 };
        (penalty < to_beat).then(|| Reading { selector, part: part.clone(), values, is_list, penalty })
    }
}

/// The match from which a spider takes the value: the first, unless that lacks the attribute or text node.
pub fn first_read<'p>(found: &[Element<'p>], part: &Part) -> Option<Element<'p>> {
    found.iter().copied().find(|element| match part {
        Part::Text => true,
        Part::OwnText(_) => element.own_length() > 0,
        Part::Attribute(name) => element.node().attr(name).is_some(),
    })
}

/// Selectors for `target` from its record, cheapest first.
pub fn candidates<'p>(records: &Records<'p>, record: Element<'p>, target: Element<'p>, name: &str) -> Vec<Candidate> {
    let Some(part) = records.parts(record).into_iter().find(|part| part.contains(target)) else { return Vec::new() };
    if part == record {
        return match target == record {
            true => vec![Candidate::new(":scope", 0)],
            false => selector_candidates::inside(target, record, name),
        };
    }
    let between = record.later().take_while(|sibling| sibling.index <= part.index);
    let steps: Vec<_> = between.map(|sibling| format!("+ {}", selector_candidates::tag(sibling))).collect();
    let mut ways = vec![Candidate::new(steps.join(" "), 0)];
    ways.extend(part.marks().iter().take(3).map(|mark| Candidate::new(format!("~ {}", mark.selector.css), 8)));
    if target == part {
        return ways;
    }
    let inside = selector_candidates::inside(target, part, name);
    inside.iter().map(|candidate| ways[0].then(" ", candidate)).collect()
}

/// Whether elements are the entries of one list, such as a post's tags.
fn is_run(found: &[Element<'_>]) -> bool {
    fn list(entry: Element<'_>) -> Option<Element<'_>> {
        entry.lineage().skip(1).find(|above| above.tag() != "li")
    }
    let first = found[0];
    let is_entry = first.is_named() || first.tag() == "a" || first.lineage().take(2).any(|step| step.tag() == "li");
    let is_alike = |other: &Element<'_>| {
        other.tag() == first.tag() && other.style() == first.style() && list(*other) == list(first)
    };
    is_entry && first.tag() != "td" && found.iter().all(is_alike)
}
