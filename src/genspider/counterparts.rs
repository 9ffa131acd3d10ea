//! Finds, in each record, the element that plays the part that a given element plays in one of them.

use super::page::{Element, Tokens, token};
use super::records::Records;
use super::selector_candidates::{inner_label, label};
use super::text::{has_digit, squeezed};

/// Elements that are less alike than this hold different fields.
const LEAST_LIKENESS: f64 = 0.55;
/// Likenesses that differ by less than this are as good as equal.
const TOLERANCE: f64 = 0.04;
/// How many elements of a record are compared.
const MAX_COMPARED: usize = 400;
/// How many of an element's own texts can be fields.
const MAX_LINES: usize = 6;

/// Where a value is.
#[derive(Clone, PartialEq)]
pub struct Spot<'p> {
    pub element: Element<'p>,
    pub part: Part,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Text,
    /// One of the texts that are directly in the element, such as the lines between `br`s. The first is number 0.
    OwnText(usize),
    Attribute(String),
}

impl Part {
    pub fn read(&self, element: Element<'_>) -> Option<String> {
        match self {
            Part::Text => (element.text_length() > 0).then(|| element.text().to_owned()),
            Part::OwnText(number) => {
                let texts = element.node().children().filter(|child| child.is_text());
                // `::text` passes over a no-break space, and XPath's `normalize-space()` does not.
                let is_blank =
                    |text: &str| if *number == 0 { text.trim().is_empty() } else { text.trim_ascii().is_empty() };
                let text = texts.map(|text| text.raw_text()).filter(|text| !is_blank(text)).nth(*number)?;
                Some(text.trim().to_owned()).filter(|text| !text.is_empty())
            }
            Part::Attribute(name) => element.attr(name),
        }
    }

    /// The CSS that reads this part of what `css` selects. It cannot choose among an element's own texts.
    pub fn selector(&self, css: &str) -> String {
        match self {
            Part::Text => css.to_owned(),
            Part::OwnText(_) => format!("{css}::text"),
            Part::Attribute(name) => format!("{css}::attr({name})"),
        }
    }

    pub fn is_in(&self, element: Element<'_>) -> bool {
        match self {
            Part::Text => element.text_length() > 0,
            Part::OwnText(_) => element.own_length() > 0,
            Part::Attribute(name) => element.attr(name).is_some(),
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self, Part::Attribute(name) if name.ends_with("href") || name.ends_with("src"))
    }
}

impl<'p> Spot<'p> {
    pub fn text(element: Element<'p>) -> Spot<'p> {
        Spot { element, part: Part::Text }
    }

    pub fn attribute(element: Element<'p>, name: &str) -> Spot<'p> {
        Spot { element, part: Part::Attribute(name.to_owned()) }
    }

    /// The texts that are directly in an element.
    pub fn own_texts(element: Element<'p>) -> impl Iterator<Item = Spot<'p>> {
        let lines = (0..MAX_LINES).map(move |number| Spot { element, part: Part::OwnText(number) });
        lines.filter(|line| line.part.read(line.element).is_some())
    }

    pub fn value(&self) -> String {
        self.part.read(self.element).unwrap_or_default()
    }
}

/// A record, and the elements in it that may hold the field, likeliest first. None do if the record lacks it.
pub struct Counterpart<'p> {
    pub record: Element<'p>,
    pub elements: Vec<Element<'p>>,
}

/// The counterparts, in some of the `records`, of a spot in `model`.
pub fn find<'p>(
    records: &Records<'p>,
    sample: impl Iterator<Item = Element<'p>>,
    model: Element<'p>,
    spot: &Spot<'p>,
) -> Vec<Counterpart<'p>> {
    let target = spot.element;
    let places = |record: Element<'p>| {
        let may_be = |other: &Element<'p>| {
            let is_related = other.tag() == target.tag()
                || other.is_heading() && target.is_heading()
                || other.is_cell() && target.is_cell()
                || other.is_named() && other.names() == target.names();
            *other != record && is_related && spot.part.is_in(*other)
        };
        let mut found: Vec<_> = records.contents(record).into_iter().filter(may_be).collect();
        if found.len() > MAX_COMPARED {
            found.retain(|other| other.style().likeness(target.style()) > 0.0);
        }
        found.into_iter().take(MAX_COMPARED).map(|element| Place::new(element, record, &spot.part)).collect::<Vec<_>>()
    };
    let (mut wanted, rivals) = (Place::new(target, model, &spot.part), places(model));
    // What looks like a label is the record's name if no other record has it.
    let is_in_others = |label: &&str| {
        let label = squeezed(label);
        model.parent().is_none()
            || records.sample().any(|other| other != model && other.squeezed_text().contains(&label))
    };
    wanted.label = wanted.label.filter(is_in_others);
    // In a record of another design, only a name or being the heading says which element is the field.
    let other_fields = || rivals.iter().map(|rival| rival.element).filter(|rival| *rival != target);
    let is_the_heading = target.is_heading() && !other_fields().any(Element::is_heading);
    let own_names: Vec<_> =
        target.names().iter().filter(|name| other_fields().all(|rival| !rival.names().contains(name))).collect();
    let is_namesake = |other: Element<'p>| {
        is_the_heading && other.is_heading()
            || wanted.label.is_none()
                && !own_names.is_empty()
                && own_names.iter().all(|name| other.names().contains(name))
    };
    let in_record = |record: Element<'p>| {
        if record == model || target == model {
            return vec![if record == model { target } else { record }];
        }
        // An element that is styled just like another of the model's, and not like the spot, holds that other field.
        let is_a_rivals = |place: &Place<'p>| {
            let style = place.element.style();
            place.element.is_named()
                && target.is_named()
                && style != target.style()
                && rivals.iter().any(|rival| {
                    rival.element.style() == style && rival.content == place.content && wanted.content != Content::Money
                })
        };
        let others = places(record);
        let namesake = others.iter().map(|place| place.element).find(|other| is_namesake(*other));
        let rated =
            others.into_iter().filter(|place| !is_a_rivals(place)).map(|place| (wanted.likeness(&place), place));
        let mut rated: Vec<_> = rated.filter(|(likeness, _)| *likeness >= LEAST_LIKENESS).collect();
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        rated.truncate(6);
        // An element that is more like another of the model's holds that other field.
        rated.retain(|(likeness, place)| rivals.iter().all(|rival| rival.likeness(place) <= likeness + TOLERANCE));
        let Some(&(best, _)) = rated.first() else { return Vec::from_iter(namesake) };
        rated.iter().filter(|(likeness, _)| likeness + TOLERANCE >= best).map(|(_, place)| place.element).collect()
    };
    sample.map(|record| Counterpart { record, elements: in_record(record) }).collect()
}

/// All that tells one field's element from another's.
struct Place<'p> {
    element: Element<'p>,
    /// The tags and classes between the record and it.
    path: Tokens,
    /// For it and each of those ancestors, how many siblings like it come before it.
    ranks: Vec<usize>,
    label: Option<&'p str>,
    inner_label: Option<&'p str>,
    /// Its column, and how many its row has.
    column: Option<(usize, usize)>,
    content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Attribute,
    Money,
    Number,
    WordsAndDigits,
    Words,
    Prose,
}

impl Content {
    fn of(element: Element<'_>, part: &Part) -> Content {
        if matches!(part, Part::Attribute(_)) {
            return Content::Attribute;
        } else if element.text_length() > 90 {
            return Content::Prose;
        }
        let text = element.text();
        let letters = text.chars().filter(|c| c.is_alphabetic()).count();
        match has_digit(text) {
            true if text.contains(['$', '€', '£', '¥', '₹', '₽']) && letters < 20 => Content::Money,
            true if letters <= 1 => Content::Number,
            true if letters < 20 => Content::WordsAndDigits,
            _ => Content::Words,
        }
    }

    fn likeness(self, other: Content) -> f64 {
        use Content::{Prose, Words, WordsAndDigits};
        match (self, other) {
            _ if self == other => 1.0,
            (Words, Prose | WordsAndDigits) | (Prose | WordsAndDigits, Words) => 0.8,
            _ => 0.3,
        }
    }
}

impl<'p> Place<'p> {
    fn new(element: Element<'p>, record: Element<'p>, part: &Part) -> Place<'p> {
        let steps = || element.path_in(record).take(10);
        let rank = |step: Element<'p>| {
            step.earlier().take(30).filter(|other| other.tag() == step.tag() && other.style() == step.style()).count()
        };
        let cell = steps().find(|step| step.is_cell() && step.parent() == Some(record));
        Place {
            element,
            path: steps().skip(1).flat_map(|step| step.style().iter().chain([token(step.tag())])).collect(),
            ranks: steps().map(rank).collect(),
            // A label outside the record, or the record itself as a `dt`, differs from one record to the next.
            label: steps()
                .take(3)
                .find_map(label)
                .filter(|(label, _)| record.contains(*label) && *label != record)
                .map(|(_, text)| text),
            inner_label: inner_label(element),
            column: cell.map(|cell| (cell.position(), record.children().count())),
            content: Content::of(element, part),
        }
    }

    fn likeness(&self, other: &Place<'p>) -> f64 {
        let (ours, theirs) = (self.element, other.element);
        let own = ours.style().likeness(theirs.style());
        match (self.column, other.column) {
            (Some((a, of)), Some((b, other_of))) if of == other_of && a != b => return 0.0,
            _ => {}
        }
        // A record may lack some of its labelled values, so only the label tells which is which.
        let labels = match (self.label, other.label) {
            (Some(a), Some(b)) if a == b => 0.3,
            (Some(a), Some(b)) if !has_digit(a) && !has_digit(b) && (own < 1.0 || self.has_twin()) => return 0.0,
            _ if self.inner_label.is_some() && self.inner_label == other.inner_label => 0.2,
            _ => 0.0,
        };
        let is_price = self.content == Content::Money && other.content == Content::Money;
        if own == 0.0 && ours.is_named() && theirs.is_named() && !is_price && !ours.is_heading() {
            return 0.0;
        }
        let path = self.path.likeness(&other.path);
        let same_ranks = self.ranks.iter().zip(&other.ranks).filter(|(a, b)| a == b).count();
        let unlike_ranks = self.ranks.len().max(other.ranks.len()) - same_ranks;
        // Two elements with no class have nothing in common but their place.
        let own = if ours.style().is_empty() && own == 1.0 { path } else { own };
        let tag = if ours.tag() == theirs.tag() { 0.0 } else { -0.05 };
        0.35 * own
            + 0.3 * path
            + 0.2 * self.content.likeness(other.content)
            + 0.15 / (1 + unlike_ranks) as f64
            + labels
            + tag
    }

    /// Whether its class does not tell it from the other labelled values around it.
    fn has_twin(&self) -> bool {
        let element = self.element;
        let list = element.lineage().nth(3).unwrap_or(element.page.root());
        let is_twin =
            |other: Element<'p>| other != element && other.tag() == element.tag() && other.style() == element.style();
        element.style().is_empty() || list.subtree().take(200).any(is_twin)
    }
}
