//! Names for the fields that nobody named.

use super::field::{Reading, Spot};
use super::selector_candidates::{self, given_names};
use super::{Field, Source, child_elements, earlier_elements, lineage, types};
use crate::document::Node;

/// Words that make a good name by themselves, wherever they come in a class.
const COMMON: [&str; 16] = [
    "title",
    "price",
    "author",
    "date",
    "rating",
    "availability",
    "description",
    "summary",
    "excerpt",
    "category",
    "location",
    "company",
    "brand",
    "score",
    "name",
    "tag",
];

pub fn is_heading(element: Node<'_>) -> bool {
    matches!(element.name(), "h1" | "h2" | "h3" | "h4" | "h5" | "h6")
}

pub fn of_link(spot: &Spot<'_>) -> &'static str {
    if spot.element.name() == "img" { "image" } else { "url" }
}

/// A name for what a spot of `record` holds, unlike those of the `earlier` fields.
pub fn of_spot(spot: &Spot<'_>, record: Node<'_>, reading: &Reading, earlier: &[Field]) -> String {
    if spot.holds_link() {
        return unused(of_link(spot), earlier);
    }
    let around = || lineage(spot.element).take_while(|node| *node == spot.element || !node.contains(record)).take(3);
    let is_read_by = |label: &String| matches!(&reading.source, Source::Css(css) if css.contains(label.as_str()));
    let label = around().find_map(selector_candidates::label).map(|(_, text)| text).filter(is_read_by);
    let words = |name: String| snake_case(&name).split('_').map(str::to_owned).collect::<Vec<_>>();
    let class_words: Vec<_> =
        around().map(given_names).find(|names| !names.is_empty()).into_iter().flatten().map(words).collect();
    let guesses = [
        around().find_map(column_heading),
        label,
        spot.element.attr("itemprop").map(String::from),
        around().any(is_heading).then(|| "title".to_owned()),
        COMMON
            .iter()
            .find(|common| class_words.iter().flatten().any(|word| word == *common))
            .map(|word| (*word).to_owned()),
        (earlier.is_empty() && around().any(|node| node.name() == "a")).then(|| "title".to_owned()),
        (spot.element.name() == "time").then(|| "date".to_owned()),
        class_words.first().and_then(|words| words.last().cloned()),
        reading.values.iter().all(|value| types::is_money(value)).then(|| "price".to_owned()),
        earlier.is_empty().then(|| "title".to_owned()),
        matches!(spot.element.name(), "p" | "dd").then(|| "description".to_owned()),
    ];
    let usable = |name: &String| !name.is_empty() && name.chars().count() <= 30;
    let name = guesses.into_iter().flatten().map(|guess| snake_case(&guess)).find(usable).unwrap_or("text".to_owned());
    unused(&if reading.is_list && !name.ends_with(['s', 'y']) { name + "s" } else { name }, earlier)
}

/// `name`, with a number if a field has it already.
pub fn unused(name: &str, fields: &[Field]) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    let is_free = |name: &String| fields.iter().all(|field| field.name != *name);
    std::iter::once(name.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
}

pub fn snake_case(text: &str) -> String {
    let mut spaced = String::new();
    for character in text.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let words: Vec<_> = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

fn column_heading(cell: Node<'_>) -> Option<String> {
    let table = cell.ancestors().find(|node| node.name() == "table").filter(|_| matches!(cell.name(), "td" | "th"))?;
    let first_row = table.descendants().find(|node| node.name() == "tr")?;
    let is_header = first_row.parent()?.name() == "thead" || child_elements(first_row).all(|cell| cell.name() == "th");
    let lines_up = child_elements(first_row).count() == child_elements(cell.parent()?).count();
    child_elements(first_row).nth(earlier_elements(cell).count()).filter(|_| is_header && lines_up).map(Node::text)
}
