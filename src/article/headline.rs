//! The block that is the page's own heading.

use super::head::Head;
use super::outline::{Block, Kinds, Outline};

/// Longer text is neither a title nor a headline.
const LONGEST: usize = 400;

/// What stands between the parts of a title.
pub const SEPARATORS: [&str; 8] = [" | ", " - ", " – ", " — ", " · ", " • ", " :: ", " » "];

/// The likeliest block: high in rank, and much like the title that the page declares.
pub fn find(outline: &Outline<'_>, head: &Head<'_>) -> Option<usize> {
    let titles = [head.title.clone(), head.shared_title()].into_iter().flatten().filter(|title| title.len() <= LONGEST);
    let titles: Vec<_> = titles.map(|title| (words(&title), title)).collect();
    let site = head.meta(&["og:site_name", "application-name"]).map(|name| words(&name));
    let score = |block: &Block| {
        let text = outline.text_of(block);
        let is_quoted = || titles.iter().any(|(_, title)| text.len() * 3 > title.len() && title.contains(text));
        if text.len() > LONGEST || !(matches!(block.heading, 1..=3) || is_quoted()) {
            return 0.0;
        }
        let own = words(text);
        let likeness = titles.iter().map(|(title, _)| likeness(&own, title)).fold(0.0, f32::max);
        let rank = [0.0, 0.9, 0.3, 0.2, 0.15, 0.15, 0.15][usize::from(block.heading)];
        let is_aside = block.within.has(Kinds::NAV.or(Kinds::FOOTER).or(Kinds::DIALOG).or(Kinds::HIDDEN));
        let is_inside = block.within.has(Kinds::MAIN.or(Kinds::ARTICLE));
        let flag = |is: bool, weight: f32| if is { weight } else { 0.0 };
        let is_logo = site.as_ref().is_some_and(|site| *site == own);
        let is_linked = block.counts.linked > 0;
        // In "Data Types - The Book", the start is the page and the end is the site, whatever their ranks.
        let starts_title = !is_linked && titles.iter().any(|(_, title)| is_cut(title.strip_prefix(text)));
        let ends_title = !is_inside && titles.iter().any(|(_, title)| is_cut(title.strip_suffix(text)));
        let place = flag(is_inside, 0.2) - flag(is_aside, 0.5) - flag(is_linked, 0.25);
        let in_title = flag(starts_title && block.heading > 0, 0.3) - flag(ends_title, 0.45) - flag(is_logo, 0.8);
        rank + likeness + place + in_title
    };
    let best = outline.blocks.iter().map(score).enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1));
    best.filter(|(_, score)| *score >= 0.8).map(|(at, _)| at)
}

/// Once the content is known: its opening heading, if the likeliest block stands outside it and ends the title, as a
/// site's name does.
pub fn review(likeliest: Option<usize>, outline: &Outline<'_>, head: &Head<'_>, kept: &[bool]) -> Option<usize> {
    let (at, blocks) = (likeliest?, &outline.blocks);
    let ends_title = head.title.as_ref().is_some_and(|title| is_cut(title.strip_suffix(outline.text_of(&blocks[at]))));
    let is_site_name = ends_title && !kept[at] && !blocks[at].within.has(Kinds::MAIN.or(Kinds::ARTICLE));
    let opening = kept
        .iter()
        .position(|is_kept| *is_kept)
        .filter(|first| blocks[*first].heading > 0 && blocks[*first].within.has(Kinds::MAIN));
    opening.filter(|_| is_site_name).or(likeliest)
}

/// Whether the rest of a title was cut from it at a separator.
fn is_cut(rest: Option<&str>) -> bool {
    rest.is_some_and(|rest| SEPARATORS.iter().any(|separator| rest.starts_with(separator) || rest.ends_with(separator)))
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// From 0 to 1. A title usually starts with the headline, and adds the site's name.
fn likeness(own: &[String], title: &[String]) -> f32 {
    let shared = own.iter().filter(|word| title.contains(word)).count().min(title.len()) as f32;
    let starts_alike = if own.first() == title.first() { 0.15 } else { 0.0 };
    0.45 * shared / own.len().max(1) as f32 + 0.4 * shared / title.len().max(1) as f32 + starts_alike
}
