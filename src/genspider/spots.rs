//! Divides a record into its values: each stretch of text, and each picture and time.

use super::counterparts::Spot;
use super::page::Element;
use super::records::Records;
use super::text::has_digit;
use super::types;

/// How many of a record's elements are looked at.
const MAX_ELEMENTS: usize = 1500;

pub fn of_record<'p>(records: &Records<'p>, record: Element<'p>) -> Vec<Spot<'p>> {
    let mut spots = Vec::new();
    // The last element whose text was taken, and the last that was passed over, with all that is in it.
    let (mut taken, mut skipped): (Option<Element<'p>>, Option<Element<'p>>) = (None, None);
    for element in records.contents(record).into_iter().take(MAX_ELEMENTS) {
        if skipped.is_some_and(|outer| outer.contains(element)) {
            continue;
        }
        let is_control =
            matches!(element.tag(), "script" | "style" | "svg" | "math" | "select" | "template" | "textarea");
        if is_control
            || element.tag() == "button" && element.text_length() < 30
            || element != record && records.has(element)
        {
            skipped = Some(element);
            continue;
        }
        let attribute = |names: &[&str]| {
            let has = |name: &&&str| element.attr(name).is_some_and(|value| !value.starts_with("data:"));
            names.iter().find(has).map(|name| Spot::attribute(element, name))
        };
        if element.tag() == "img" {
            spots.extend(attribute(&["data-src", "src"]));
        } else if let Some(exact) = attribute(&["datetime", "content"]).filter(|_| element.tag() != "a") {
            spots.push(exact);
            skipped = Some(element);
        } else if taken.is_some_and(|outer| outer.contains(element)) {
            continue;
        } else if element == record && is_in_lines(element) {
            spots.extend(Spot::own_texts(element));
        } else if is_one_text(element, element == record) {
            spots.push(Spot::text(element));
            taken = Some(element);
            skipped = Some(element).filter(|element| element.text_length() > 200).or(skipped);
        } else if element != record && element.own_length() > 0 {
            // A value beside its label or its badge, as in `<b class=note>Now</b> $5`.
            spots.extend(Spot::own_texts(element).take(1).filter(|line| is_a_value(&line.value())));
        }
    }
    spots
}

fn is_a_value(text: &str) -> bool {
    has_digit(text) || text.chars().filter(|c| c.is_alphabetic()).count() > 3
}

/// Whether a record has short values directly in it, between `br`s or beside its children.
fn is_in_lines(element: Element<'_>) -> bool {
    let is_divided =
        element.children().any(|child| child.tag() == "br" || child.text_length() > 0 && element.tag() != "dt");
    (4..200).contains(&element.own_length()) && is_divided
}

/// Whether an element's text is one value, and not several fields side by side.
fn is_one_text(element: Element<'_>, is_record: bool) -> bool {
    let parts: Vec<_> = element.children().filter(|child| child.text_length() > 0).collect();
    let own_length = element.own_length();
    let is_block =
        |part: &Element<'_>| matches!(part.tag(), "div" | "p" | "ul" | "time" | "table") || part.is_heading();
    match parts[..] {
        [] => own_length > 0,
        _ if is_one_price(element, &parts) => true,
        _ if !is_record && is_prose(element, &parts) => true,
        _ if !is_record && own_length > 80 && own_length * 2 > element.text_length() => true,
        _ if parts.iter().any(is_block) => false,
        _ if element.tag() == "td"
            && element.parent().is_some_and(|row| row.children().count() > 3)
            && parts.iter().all(|part| part.style() == parts[0].style()) =>
        {
            true
        }
        [only] if matches!(element.tag(), "a" | "dt" | "td" | "th") || element.is_heading() => {
            let is_wrapper = only.tag() != "a" && only.subtree().filter(|inner| inner.own_length() > 0).count() == 1;
            own_length > 0 || is_wrapper
        }
        _ => own_length > 40 || own_length > 3 && !parts.iter().any(|part| part.is_named()),
    }
}

/// Whether an element has a price in pieces, such as `$<b>12</b><sup>.99</sup>`.
fn is_one_price(element: Element<'_>, parts: &[Element<'_>]) -> bool {
    let is_price = |text: &str| types::is_money(text.trim_end_matches([' ', '–', '-', '*']));
    element.text_length() < 16 && is_price(element.text()) && !parts.iter().any(|part| is_price(part.text()))
}

/// Whether an element holds running text, such as the body of a post with its paragraphs and quotations.
fn is_prose(element: Element<'_>, parts: &[Element<'_>]) -> bool {
    let is_paragraph = |part: &Element<'_>| part.tag() == "p" && part.style().is_empty();
    let is_markup = |part: &Element<'_>| match part.tag() {
        "blockquote" | "pre" | "aside" | "figure" | "code" => true,
        "time" => false,
        "div" => part.is_called(&["quote", "code", "codebox", "spoiler", "lightbox", "table"]),
        _ => part.style().is_empty() || element.own_length() > 40,
    };
    let has_title =
        parts[0].subtree().any(Element::is_heading) && parts[0].tag() != "aside" && element.own_length() == 0
            || parts.iter().any(|part| part.is_heading() && part.unlinked_length() == 0);
    let has_text = match parts {
        _ if element.own_length() > 40 => true,
        _ if element.own_length() > 0 => parts.iter().any(|part| matches!(part.tag(), "blockquote" | "pre" | "div")),
        [only] => {
            is_paragraph(only) && only.unlinked_length() > 0 && (!element.style().is_empty() || element.tag() == "dd")
        }
        _ if element.tag() == "dd" => parts.iter().any(is_paragraph),
        _ => parts.iter().filter(|part| is_paragraph(part)).map(|part| part.own_length()).sum::<usize>() > 60,
    };
    has_text && !has_title && parts.iter().all(is_markup)
}
