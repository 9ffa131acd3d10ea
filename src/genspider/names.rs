//! Names for the fields that nobody named.

use super::counterparts::Spot;
use super::field::Reading;
use super::page::Element;
use super::records::is_header_row;
use super::selector_candidates::{inner_label, label};
use super::text::{snake_case, words};
use super::{Field, types};

/// Words that make a good name by themselves, wherever they come in a class.
pub const COMMON: [&str; 18] = [
    "price",
    "author",
    "username",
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
    "sku",
    "title",
    "name",
    "tag",
];

/// A name for what a spot of `record` holds, unlike those of the `earlier` fields.
pub fn of_spot<'p>(
    spot: &Spot<'p>,
    record: Element<'p>,
    reading: &Reading,
    is_title: bool,
    earlier: &[Field],
) -> String {
    let element = spot.element;
    let around = || std::iter::once(element).chain(element.path_in(record).skip(1)).take(3);
    let labels = around().filter_map(|step| Some(label(step)?.1)).chain(inner_label(element));
    let label = { labels }.find(|label| reading.selector.css.contains(label));
    let class_words: Vec<_> = around()
        .map(Element::names)
        .find(|names| !names.is_empty())
        .into_iter()
        .flatten()
        .map(|name| words(name))
        .collect();
    let named = |name: &str, is_so: bool| is_so.then(|| name.to_owned());
    let common = COMMON.iter().find(|common| class_words.iter().flatten().any(|word| word == *common));
    let guesses = [
        column_heading(element, record),
        label.map(str::to_owned),
        element.attr("itemprop"),
        named("title", is_title && !matches!(common, Some(&("author" | "username" | "name")))),
        common.map(|word| (*word).to_owned()),
        named("date", element.tag() == "time"),
        named("price", reading.values.iter().all(|value| types::is_money(value))),
        named("text", element.text_length() > 300),
        class_words.first().and_then(|words| words.last().cloned()),
        named("title", earlier.is_empty()),
        named("description", matches!(element.tag(), "p" | "dd")),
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

/// The heading of the column in which an element of `row` is.
pub fn column_heading<'p>(element: Element<'p>, row: Element<'p>) -> Option<String> {
    let cell = element.path_in(row).last().filter(|cell| matches!(cell.tag(), "td" | "th"))?;
    let table = row.lineage().find(|above| above.tag() == "table")?;
    let rows = table.subtree().filter(|other| other.tag() == "tr").take(4);
    let header =
        rows.filter(|other| other.children().count() == row.children().count()).find(|other| is_header_row(*other))?;
    header.children().nth(cell.position()).map(|heading| heading.text().to_owned())
}
