//! Names for the fields that nobody named.

use super::counterparts::Spot;
use super::field::Reading;
use super::page::Element;
use super::records::header_row;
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

/// Words in the classes around the name of whoever wrote a record.
pub const PEOPLE: [&str; 6] = ["author", "user", "username", "byline", "person", "poster"];
/// Words in a class that say nothing of what its element holds.
const EMPTY_WORDS: [&str; 27] = [
    "wrapper",
    "wrap",
    "container",
    "inner",
    "item",
    "link",
    "links",
    "div",
    "only",
    "reset",
    "normal",
    "display",
    "small",
    "large",
    "caption",
    "muted",
    "grey",
    "gray",
    "truncate",
    "generic",
    "box",
    "block",
    "field",
    "value",
    "main",
    "info",
    "url",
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
    let mut labels = around().filter_map(|step| Some(label(step)?.1)).chain(inner_label(element));
    let class_words: Vec<_> = around()
        .map(Element::names)
        .find(|names| !names.is_empty())
        .into_iter()
        .flatten()
        .map(|name| words(name))
        .collect();
    let named = |name: &str, is_so: bool| is_so.then(|| name.to_owned());
    let is_money = reading.values.iter().all(|value| types::is_money(value));
    let is_struck = |step: Element<'p>| {
        matches!(step.tag(), "s" | "del") || step.is_called(&["was", "old", "compare", "strikethrough", "rrp"])
    };
    let is_date = types::infer("", &reading.values, false, None).is_some_and(|typed| typed.name.starts_with("date"));
    let is_long = reading.values.iter().map(String::len).sum::<usize>() > reading.values.len() * 60;
    let is_telling = |word: &&String| {
        word.len() > 2 && word.chars().all(char::is_alphabetic) && !EMPTY_WORDS.contains(&word.as_str())
    };
    let guesses = [
        column_heading(element, record),
        named("title", is_title),
        labels
            .find(|label| {
                reading.selector.css.contains(label) || record.subtree().filter(|term| term.tag() == "dt").count() > 1
            })
            .map(str::to_owned),
        named("old_price", is_money && around().any(is_struck)),
        element.attr("itemprop").filter(|name| name != "url" && name != "name"),
        named("date", is_date && !element.is_called(&["joined", "updated"]) || element.tag() == "time"),
        COMMON
            .iter()
            .find(|common| class_words.iter().flatten().any(|word| word == *common))
            .map(|word| (*word).to_owned()),
        named("price", is_money),
        named(
            "author",
            !is_long && around().any(|step| step.is_called(&PEOPLE)) && around().any(|step| step.tag() == "a"),
        ),
        named("text", is_long && element.subtree().len() > 1),
        class_words.iter().find_map(|words| words.last().filter(is_telling).cloned()),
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
    let cell = element.path_in(row).last().filter(|cell| cell.is_cell())?;
    header_row(row)?.children().nth(cell.position()).map(|heading| heading.text().to_owned())
}
