//! Everywhere that a page has an example's text.

use super::Example;
use super::counterparts::Spot;
use super::page::{Element, Page};
use super::regions::Region;
use super::text::{comparable, has_words, is_plain, squeezed};

/// How well a spot's value agrees with an example, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Text,
    Attribute,
    OwnText,
    /// An image's description, which often only repeats the title.
    Alt,
    PartOfText,
    PartOfAttribute,
}

impl Fit {
    pub fn is_partial(self) -> bool {
        self >= Fit::PartOfText
    }

    /// What it adds to the cost of a selector.
    pub fn cost(self) -> usize {
        match self {
            Fit::Text => 0,
            Fit::Attribute | Fit::OwnText => 6,
            Fit::Alt => 15,
            Fit::PartOfText => 25,
            Fit::PartOfAttribute => 60,
        }
    }
}

#[derive(Clone)]
pub struct Sighting<'p> {
    pub spot: Spot<'p>,
    pub fit: Fit,
}

/// An example, and everywhere that the page has it, best first.
pub struct Sought<'e, 'p> {
    pub example: &'e Example,
    pub sightings: Vec<Sighting<'p>>,
}

pub fn seek<'e, 'p>(page: &'p Page, example: &'e Example) -> Sought<'e, 'p> {
    let mut sightings = in_text(page, &example.text);
    sightings.extend(in_attributes(page, &example.text));
    sightings.sort_by_cached_key(|Sighting { spot, fit }| {
        (fit.is_partial(), spot.element.region() == Region::Boilerplate, *fit, spot.element.index)
    });
    Sought { example, sightings }
}

fn in_text<'p>(page: &'p Page, text: &str) -> Vec<Sighting<'p>> {
    let (wanted, wanted_words) = (squeezed(text), comparable(text));
    let holds = |child: &Element<'p>| child.text_length() > 0 && child.squeezed_text().contains(&wanted);
    let mut sightings = Vec::new();
    let mut pending: Vec<_> = page.root().children().collect();
    while let Some(element) = pending.pop() {
        let before = pending.len();
        pending.extend(element.children().filter(holds));
        if pending.len() > before || !holds(&element) {
            continue;
        }
        if element.squeezed_text() == wanted {
            sightings.push(Sighting { spot: Spot::text(field_around(element)), fit: Fit::Text });
        } else if let Some(spot) =
            Spot::own_texts(element).find(|line| wanted.len() < 120 && squeezed(&line.value()) == wanted)
        {
            sightings.push(Sighting { spot, fit: Fit::OwnText });
        } else if wanted.len() > 30 || has_words(&comparable(element.text()), &wanted_words) {
            sightings.push(Sighting { spot: Spot::text(field_around(element)), fit: Fit::PartOfText });
        }
    }
    sightings
}

/// The element that is the field, where `inner` may be only markup: the one paragraph of a post that others have more of.
fn field_around(inner: Element<'_>) -> Element<'_> {
    let is_markup = |element: Element<'_>| {
        let is_inline = matches!(element.tag(), "span" | "strong" | "em" | "b" | "i" | "u" | "font" | "bdi" | "div");
        element.style().is_empty() && (is_inline || element.tag() == "p")
    };
    let mut field = inner;
    while is_markup(field)
        && let Some(parent) = field.parent().filter(|parent| parent.text_length() == inner.text_length())
        && !matches!(parent.tag(), "body" | "tr" | "article")
    {
        field = parent;
    }
    field
}

fn in_attributes<'p>(page: &'p Page, text: &str) -> Vec<Sighting<'p>> {
    let (wanted, as_link) = (comparable(text), url::Url::parse(text).ok().and_then(|_| page.link(text)));
    let mut sightings = Vec::new();
    for element in page.root().subtree() {
        for (name, value) in element.node().attrs() {
            let is_link = name.ends_with("href") || name.ends_with("src");
            let is_same_link = is_link && as_link.is_some() && page.link(&value) == as_link;
            if !is_same_link && (value.len() < wanted.len() || value.len() > wanted.len() + 500) {
                continue;
            }
            let fit = match comparable(&value) {
                _ if !is_plain(&name) || matches!(&*name, "style" | "d" | "srcset") => continue,
                value if value == wanted && matches!(&*name, "alt" | "aria-label") => Fit::Alt,
                value if value == wanted || is_same_link => Fit::Attribute,
                value if has_words(&value, &wanted) => Fit::PartOfAttribute,
                _ => continue,
            };
            sightings.push(Sighting { spot: Spot::attribute(element, &name), fit });
        }
    }
    sightings
}
