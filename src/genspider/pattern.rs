//! The regex that cuts a value out of the text around it.
//!
//! The words beside the example are often another field's, so a word is part of a pattern only if it is plainly a
//! label, or if nearly all the records have it there.

use foldhash::HashSet;

use super::text::has_digit;
use crate::parse::Pattern;

const SEPARATORS: &str = "([|-–—:·•/,;@»";
const CLOSERS: &str = ")]";
/// Words that introduce a value, in English, German, French and Spanish.
const INTRODUCTIONS: [&str; 10] = ["by", "from", "on", "at", "in", "for", "since", "von", "par", "por"];
/// An example at the start of a text longer than this is someone's way of not typing it all.
const PROSE: usize = 200;
/// What it adds to a pattern's cost to find nothing in any value.
const COST_OF_ALL_VALUES: usize = 100;

/// One end of a pattern, and its cost.
type End = (String, usize);

/// A regex that cuts `part` out of `whole` and suits nearly all the `values`; and what it makes of them.
pub fn cutting(part: &str, whole: &str, values: &[String]) -> Option<(String, Vec<String>)> {
    let found = regex::Regex::new(&format!("(?i){}", regex::escape(part))).ok()?;
    let stands_alone = |found: &regex::Match<'_>| {
        !whole[..found.start()].ends_with(|c: char| c.is_ascii_digit())
            && !whole[found.end()..].starts_with(|c: char| c.is_ascii_digit())
    };
    let found = found.find_iter(whole).find(stands_alone)?;
    let (before, part, after) = (&whole[..found.start()], found.as_str(), &whole[found.end()..]);
    if before.is_empty() && whole.len() > PROSE {
        return None;
    }
    let is_constant = |word: &str| {
        let distinct: HashSet<_> = values.iter().collect();
        distinct.len() > 1 && distinct.iter().filter(|value| value.contains(word)).count() * 10 >= distinct.len() * 9
    };
    let mut patterns = Vec::new();
    if let Some(shape) = shape(part, values) {
        let lefts = landmark_before(before, &is_constant).into_iter().chain([(String::new(), 4)]);
        let rights: Vec<_> = unit_after(after, &is_constant).into_iter().chain([(String::new(), 4)]).collect();
        for (left, cost) in lefts {
            // One landmark is enough, and a second is one more thing to change.
            let cost = |other: usize| cost.min(other) + usize::from(cost.max(other) < 4);
            patterns.extend(rights.iter().map(|(right, other)| (format!("{left}({shape}){right}"), cost(*other))));
        }
    }
    for (left, cost) in text_starts(before, &is_constant) {
        let rights = text_ends(after, &is_constant).into_iter();
        patterns.extend(rights.map(|(right, other)| (format!("{left}{right}"), 5 + cost + other)));
    }
    let results = patterns.into_iter().filter_map(|(text, cost)| {
        let pattern = Pattern::new(&text).ok()?;
        let cut = |value: &str| pattern.extract(value).next()?.ok().map(str::to_owned);
        cut(whole).filter(|result| result == part)?;
        let parts: Vec<_> = values.iter().filter_map(|value| cut(value)).collect();
        let missed = COST_OF_ALL_VALUES * (values.len() - parts.len()) / values.len().max(1);
        // A number that a record does not state is rightly null, but a text that is cut to nothing is lost.
        (missed <= if text.contains(".+") { 15 } else { 50 }).then_some((cost + missed, text, parts))
    });
    results.min_by_key(|(cost, ..)| *cost).map(|(_, text, parts)| (text, parts))
}

fn escape(text: &str) -> String {
    // A `{{` or `{%` would make the pattern a template.
    regex::escape(text).replace(r"\-", "-").replace(r"\#", "#").replace(r"\{", r"\x7b")
}

/// A pattern for texts that are built like `part`, if it is mostly numbers: a date, a price or `Part 1 of 5`.
fn shape(part: &str, values: &[String]) -> Option<String> {
    let words = part.split_whitespace().filter(|word| !has_digit(word)).count();
    if !has_digit(part) || words * 2 > part.split_whitespace().count() || part.len() > 40 {
        return None;
    }
    if part.chars().all(|c| c.is_ascii_digit() || ".,".contains(c)) {
        let has_marks = |text: &str| {
            text.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b'.' | b',', b'0'..=b'9']))
        };
        let is_plain =
            values.len() > 5 && !values.iter().any(|value| has_marks(value)) || part.len() > 3 && !has_marks(part);
        return Some(if is_plain { r"\d+" } else { r"\d+(?:[.,]\d+)*" }.to_owned());
    }
    let mut shape = String::new();
    let mut rest = part;
    while let Some(first) = rest.chars().next() {
        let (piece, length) = if first.is_ascii_digit() {
            let end = rest.find(|c: char| !c.is_ascii_digit() && !".,".contains(c)).unwrap_or(rest.len());
            let number = rest[..end].trim_end_matches(['.', ',']);
            let is_amount = super::types::is_money(part) || number.contains(['.', ',']);
            (if is_amount { r"\d+(?:[.,]\d+)*" } else { r"\d+" }.to_owned(), number.len())
        } else if first.is_alphabetic() {
            (r"\w+".to_owned(), rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()))
        } else {
            (escape(&first.to_string()), first.len_utf8())
        };
        shape += &piece;
        rest = &rest[length..];
    }
    Some(shape)
}

/// The word or the punctuation that comes just before a value, with any space after it.
fn landmark_before(before: &str, is_constant: &dyn Fn(&str) -> bool) -> Vec<End> {
    let Some(word) = before.split_whitespace().next_back() else { return Vec::new() };
    let gap = if before.ends_with(' ') { " " } else { "" };
    let mut landmarks = Vec::new();
    let bare = word.trim_start_matches(|c: char| !c.is_alphanumeric());
    let is_label = word.ends_with(':') && before.len() <= 30 || INTRODUCTIONS.contains(&bare.to_lowercase().as_str());
    // `PM` may be the same all down one page.
    let is_unit = word.len() <= 4 && before.split_whitespace().nth_back(1).is_some_and(has_digit);
    if !bare.is_empty() && !has_digit(word) && (is_label || is_constant(word) && !is_unit) {
        landmarks.push((format!("{}{gap}", escape(bare)), if is_label { 1 } else { 3 }));
    }
    if let Some(mark) = word.chars().next_back().filter(|mark| !mark.is_alphanumeric()) {
        let lead = if word.chars().count() == 1 && !gap.is_empty() && before.len() > word.len() + 1 { " " } else { "" };
        landmarks.push((format!("{lead}{}{gap}", escape(&mark.to_string())), 2));
    }
    landmarks
}

/// What a number counts, as in `12 reviews`; without the `s`, which one of them lacks.
fn unit_after(after: &str, is_constant: &dyn Fn(&str) -> bool) -> Option<End> {
    let word = after.split_whitespace().next()?.trim_end_matches(['s', ',', '.', ')']);
    let is_unit = word.chars().all(|c| c.is_lowercase() || c == '%');
    let gap = if after.starts_with(' ') { " " } else { "" };
    (!word.is_empty() && !has_digit(word) && (is_unit || is_constant(word)))
        .then(|| (format!("{gap}{}", escape(word)), if is_unit { 1 } else { 3 }))
}

fn text_starts(before: &str, is_constant: &dyn Fn(&str) -> bool) -> Vec<End> {
    if before.is_empty() {
        return vec![("^".to_owned(), 0)];
    }
    let mut starts = Vec::new();
    for (landmark, cost) in landmark_before(before, is_constant) {
        starts.extend([(format!(".*{landmark}"), cost + 2), (landmark.clone(), cost)]);
        // Some records have a prefix, and the others start with the value.
        starts.push((format!("^(?:.*?{landmark})?"), cost + 6));
    }
    // What comes before may be a number or a date, of which no word stays the same.
    let words: Vec<_> = before.split_whitespace().collect();
    let last_number = words.iter().rposition(|word| has_digit(word)).filter(|_| before.ends_with(' '));
    if let Some(shape) = last_number.and_then(|at| shape(&words[at..].join(" "), &[])) {
        starts.extend([(format!("{shape} "), 4), (format!(r".*\b{shape} "), 5)]);
    }
    starts
}

/// The capturing group, and what ends it.
fn text_ends(after: &str, is_constant: &dyn Fn(&str) -> bool) -> Vec<End> {
    let Some(word) = after.split_whitespace().next() else { return vec![("(.+)".to_owned(), 0)] };
    let gap = if after.starts_with(' ') { " " } else { "" };
    let mut stops = Vec::new();
    match word.chars().next() {
        Some(mark) if SEPARATORS.contains(mark) || CLOSERS.contains(mark) || "$€£".contains(mark) => {
            // A dash with a space after it is not the one in `T-shirt`.
            let space = if word.len() == mark.len_utf8() && after.trim() != word { " " } else { "" };
            stops.push((format!("{gap}{}{space}", escape(&mark.to_string())), 1));
        }
        Some(digit) if digit.is_ascii_digit() && !gap.is_empty() => {
            stops.extend(shape(after.trim(), &[]).map(|shape| (format!(" {shape}$"), 3)));
        }
        _ => {}
    }
    if !has_digit(word) && (is_constant(word) || INTRODUCTIONS.contains(&word) || word.ends_with(':')) {
        stops.push((format!("{gap}{}", escape(word)), 2));
    }
    let first = stops.iter().map(|(stop, cost)| (format!("(.+?)(?:{stop}|$)"), *cost));
    // The value may have the separator in it too.
    first.chain(stops.iter().map(|(stop, cost)| (format!("(.+){stop}"), cost + 3))).collect()
}
