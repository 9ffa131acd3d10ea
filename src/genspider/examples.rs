//! From examples of values to the record that holds them and a selector for each.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::field::{self, Reading, Spot};
use super::records::{Records, elements, is_furniture, is_property_row};
use super::selector_candidates::is_plain;
use super::{Example, Field, Plan, Source, child_elements, lineage, not_found, subtree, types};
use crate::document::{Document, Node, collapse_whitespace};
use crate::parse::{LinkBase, Pattern};

/// How many of an example's occurrences suggest records, and how far above each a record is looked for.
const MAX_OCCURRENCES: usize = 6;
const MAX_CLIMB: usize = 10;

/// How well a spot's value agrees with an example, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Text,
    Attribute,
    /// An image's description, which often only repeats the title.
    Alt,
    PartOfText,
    PartOfAttribute,
}

struct Sighting<'d> {
    spot: Spot<'d>,
    fit: Fit,
}

/// An example, and everywhere that the page has it, best first.
struct Sought<'e, 'd> {
    example: &'e Example,
    sightings: Vec<Sighting<'d>>,
}

pub fn plan(document: &Document, links: &LinkBase, examples: &[Example]) -> Result<Plan, String> {
    let root = document.root();
    let sought = examples.iter().map(|example| seek(root, links, example)).collect::<Result<Vec<_>, _>>()?;
    let headings = elements("h1", root);
    let is_page_title = |sighting: &Sighting<'_>| {
        sighting.fit == Fit::Text && matches!(headings[..], [only] if only.contains(sighting.spot.element))
    };
    if !sought.iter().flat_map(|each| &each.sightings).any(is_page_title)
        && let Some(plan) = best_list(&sought)
    {
        return Ok(plan);
    }
    let (fields, _) = read_fields(&Records::whole(root), root, &sought).ok_or("no selector finds the examples")?;
    Ok(Plan { fields, ..Plan::default() })
}

fn seek<'e, 'd>(root: Node<'d>, links: &LinkBase, example: &'e Example) -> Result<Sought<'e, 'd>, String> {
    let wanted = comparable(&example.text);
    let mut sightings = Vec::new();
    let mut pending = vec![root];
    while let Some(element) = pending.pop() {
        let holds = |child: &Node<'_>| {
            !matches!(child.name(), "script" | "style") && comparable(&child.text()).contains(&wanted)
        };
        let before = pending.len();
        pending.extend(child_elements(element).filter(holds));
        let text = if pending.len() == before && element != root { comparable(&element.text()) } else { continue };
        if has_words(&text, &wanted) {
            let fit = if text == wanted { Fit::Text } else { Fit::PartOfText };
            sightings.push(Sighting { spot: Spot { element, attribute: None }, fit });
        }
    }
    for element in subtree(root) {
        for (name, value) in element.attrs().filter(|(name, _)| is_plain(name) && name != "style") {
            let spot = Spot { element, attribute: Some(name.to_string()) };
            let is_same_link =
                || spot.holds_link() && links.resolve(&value).is_some_and(|url| url.as_str() == example.text.trim());
            let fit = match comparable(&value) {
                value if value == wanted && name == "alt" => Fit::Alt,
                value if value == wanted || is_same_link() => Fit::Attribute,
                value if has_words(&value, &wanted) => Fit::PartOfAttribute,
                _ => continue,
            };
            sightings.push(Sighting { spot, fit });
        }
    }
    if sightings.is_empty() {
        let is_in_script =
            elements("script", root).iter().any(|script| comparable(&script.raw_text()).contains(&wanted));
        return Err(not_found(example) + if is_in_script { ", except inside a script; try --render" } else { "" });
    }
    sightings.sort_by_cached_key(|Sighting { spot, fit }| {
        (*fit >= Fit::PartOfText, is_furniture(spot.element), *fit, spot.element.id())
    });
    Ok(Sought { example, sightings })
}

/// Text as a person would compare it: a style sheet may have changed its case, and they type plain quotes.
pub fn comparable(text: &str) -> String {
    collapse_whitespace(text).to_lowercase().replace(['‘', '’'], "'").replace(['“', '”'], "\"")
}

/// Whether `wanted` is in `text`, and not as a piece of a longer word or number.
fn has_words(text: &str, wanted: &str) -> bool {
    let joins = |a: Option<char>, b: Option<char>| {
        a.zip(b).is_some_and(|(a, b)| {
            a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
        })
    };
    text.match_indices(wanted).any(|(at, _)| {
        !joins(text[..at].chars().next_back(), wanted.chars().next())
            && !joins(wanted.chars().next_back(), text[at + wanted.len()..].chars().next())
    })
}

/// The repeated record that holds every example and gives the most items.
fn best_list(sought: &[Sought<'_, '_>]) -> Option<Plan> {
    let mut seen = HashSet::default();
    let mut best = None;
    for each in sought {
        let standing = |sighting: &Sighting<'_>| (sighting.fit >= Fit::PartOfText, is_furniture(sighting.spot.element));
        let likeliest =
            each.sightings.iter().take(MAX_OCCURRENCES).filter(|other| standing(other) == standing(&each.sightings[0]));
        for model in likeliest.flat_map(|sighting| lineage(sighting.spot.element).take(MAX_CLIMB)) {
            if seen.insert(model.id()) {
                best = try_record(model, sought).into_iter().chain(best).max_by_key(|(merit, _)| *merit);
            }
        }
    }
    best.map(|(_, plan)| plan)
}

/// What makes one record better than another, most important first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// A list of a cell's own siblings, or of a card's lines, has many members but is no list of records.
    is_substantial: bool,
    items: usize,
    text_length: usize,
    selector_cost: Reverse<usize>,
}

fn try_record(model: Node<'_>, sought: &[Sought<'_, '_>]) -> Option<(Merit, Plan)> {
    if sought.len() == 1 && lineage(model).take(3).any(is_property_row) && model.name() != "th" {
        return None;
    }
    let peers = Records::like(model);
    let parts = peers.parts(model);
    let holds = |each: &Sought<'_, '_>| {
        each.sightings.iter().any(|sighting| parts.iter().any(|part| part.contains(sighting.spot.element)))
    };
    if peers.members.len() < 2 || !sought.iter().all(holds) {
        return None;
    }
    let (hook, records) = peers.selector(model)?;
    let (fields, filled) = read_fields(&records, model, sought)?;
    let sampled = records.sample().count();
    if filled < 2 || filled * 2 < sampled {
        return None;
    }
    let is_line = |sibling: Node<'_>| records.members.contains(&sibling);
    let is_one_of_several_lines = model.parent().is_some_and(|parent| {
        let lines = child_elements(parent).take(50).filter(|sibling| is_line(*sibling)).count();
        lines > 1
            && lines < records.members.len().min(50)
            && (model.name() == "td" || child_elements(model).next().is_none())
    });
    let merit = Merit {
        is_substantial: !is_one_of_several_lines,
        items: records.members.len() * filled / sampled,
        text_length: model.text().len(),
        selector_cost: Reverse(hook.cost),
    };
    Some((merit, Plan { each: Some(Source::Css(hook.css)), fields, follow: None }))
}

/// A field for each example, and in how many of the sampled records the best filled of them has a value.
fn read_fields<'d>(records: &Records<'d>, model: Node<'d>, sought: &[Sought<'_, 'd>]) -> Option<(Vec<Field>, usize)> {
    let parts = if records.have_trailers() { records.parts(model) } else { vec![model] };
    let mut fields = Vec::new();
    let mut filled = 0;
    for Sought { example, sightings } in sought {
        let inside = sightings.iter().filter(|sighting| parts.iter().any(|part| part.contains(sighting.spot.element)));
        let readings = inside
            .take(MAX_OCCURRENCES)
            .filter_map(|sighting| Some((sighting, field::read(records, model, &sighting.spot, false)?)));
        let (sighting, reading) = readings.min_by_key(|(sighting, reading)| {
            let is_heading = lineage(sighting.spot.element).any(|node| node.name() == "h1");
            (sighting.fit >= Fit::PartOfText, Reverse(reading.whole_values()), !is_heading)
        })?;
        filled = filled.max(reading.values.len());
        fields.push(to_field(example, sighting, reading));
    }
    Some((fields, filled))
}

fn to_field(
    example: &Example,
    Sighting { spot, fit }: &Sighting<'_>,
    Reading { source, mut values, .. }: Reading,
) -> Field {
    let mut field = Field::new(&example.field, source);
    let whole = spot.read(spot.element).unwrap_or_default();
    if *fit >= Fit::PartOfText
        && !types::is_its_only_number(&example.text, &whole)
        && let Some((pattern, parts)) = cutting_pattern(&collapse_whitespace(&example.text), &whole, &values)
    {
        (field.pattern, values) = (Some(pattern), parts);
    }
    let is_number_wanted = types::is_amount(&example.text);
    field.typed = match spot.holds_link() && field.pattern.is_none() {
        true => Some(types::URL),
        false => types::infer(&field.name, &values, is_number_wanted, types::language(spot.element.document())),
    };
    field
}

/// A regex that cuts `part` out of `whole` by the words next to it, if it also suits most `values`; and its results.
fn cutting_pattern(part: &str, whole: &str, values: &[String]) -> Option<(String, Vec<String>)> {
    let found = regex::Regex::new(&format!("(?i){}", regex::escape(part))).ok()?.find(whole)?;
    let (before, after) = (&whole[..found.start()], &whole[found.end()..]);
    let is_number = part.bytes().all(|byte| byte.is_ascii_digit());
    let capture = if is_number {
        r"(\d+)"
    } else if after.is_empty() {
        "(.+)"
    } else {
        "(.+?)"
    };
    let lefts = landmarks(before.split_whitespace().next_back(), |word| word.chars().next_back());
    let rights = landmarks(after.split_whitespace().next(), |word| word.chars().next());
    let gap = |is_spaced: bool, landmark: &str| if is_spaced && !landmark.is_empty() { " " } else { "" };
    let patterns = lefts.iter().flat_map(|left| {
        rights.iter().map(move |right| {
            format!("{left}{}{capture}{}{right}", gap(before.ends_with(' '), left), gap(after.starts_with(' '), right))
        })
    });
    let results = patterns.filter_map(|text| {
        let pattern = Pattern::new(&text).ok()?;
        let cut = |value: &str| pattern.extract(value).next()?.ok().map(str::to_owned);
        cut(whole).filter(|result| result == found.as_str())?;
        Some((text, values.iter().filter_map(|value| cut(value)).collect::<Vec<_>>()))
    });
    results.min_by_key(|(_, parts)| Reverse(parts.len())).filter(|(_, parts)| parts.len() * 2 > values.len())
}

/// What may mark one end of a value: the next word, only its nearest punctuation, or nothing.
fn landmarks(word: Option<&str>, nearest: fn(&str) -> Option<char>) -> Vec<String> {
    let escape = |text: &str| regex::escape(text).replace(r"\-", "-");
    let mark = word.and_then(nearest).filter(|mark| !mark.is_alphanumeric()).map(|mark| escape(&mark.to_string()));
    word.map(escape).into_iter().chain(mark).chain([String::new()]).collect()
}
