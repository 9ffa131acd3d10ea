//! Whether a selector still reads its field, and which other one does. Only equal values count as proof.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::pairing::Pairing;
use super::{Finding, Reader, Selector};
use crate::document::Query;
use crate::genspider::counterparts::{Part, Spot};
use crate::genspider::field::{self, Wanted};
use crate::genspider::page::Element;
use crate::genspider::records::Records;
use crate::genspider::selector_candidates::label;
use crate::genspider::text::{is_plain, squeezed};
use crate::genspider::{next_page, types};
use crate::parse::Pattern;

/// How many pairs of records are compared, and in how many of them candidates are drawn up.
const MAX_PAIRS: usize = 60;
const MAX_MODELS: usize = 3;
/// How many of a value's places in one record are tried.
const MAX_PLACES: usize = 6;
/// This many different values do not all agree by chance.
const CONVINCING: usize = 3;

/// A record as it was and as it is.
struct Case<'p> {
    saved: Element<'p>,
    live: Element<'p>,
    /// The field's results in the saved record; none if it had no value.
    values: Vec<String>,
    /// Where the saved record had the first of them, and where the live one has it.
    old_places: Vec<Spot<'p>>,
    new_places: Vec<Spot<'p>>,
}

/// How a selector's results in the live records compare with the saved values.
#[derive(Default)]
struct Tally {
    agreeing: usize,
    distinct: usize,
    /// Records that had a value, and now give none.
    missing: usize,
    /// Records that give something else, although they still have the value.
    moved: usize,
    /// Records that give what another part of the saved record said.
    strayed: usize,
    /// Records that had no value, and now give one.
    extra: usize,
}

struct Field<'f, 'p> {
    selector: &'f Selector,
    pattern: Option<Pattern>,
    pairing: &'f Pairing<'p>,
}

pub fn examine(selector: &Selector, pairing: &Pairing<'_>) -> Finding {
    let has_match = |record: &Element<'_>| {
        Reader::of(selector, *record).is_some_and(|reader| !record.find(&reader.query, 1).is_empty())
    };
    let Some(reader) = pairing.saved.sample().find(has_match).and_then(|record| Reader::of(selector, record)) else {
        return Finding::Unused;
    };
    let field =
        Field { selector, pattern: selector.pattern.as_deref().and_then(|text| Pattern::new(text).ok()), pairing };
    let old_share = field.share_filled(&pairing.saved, &reader.query, &reader.part);
    if old_share == 0.0 {
        return Finding::Unused;
    }
    let cases = field.cases(&reader);
    let valued = cases.iter().filter(|case| !case.values.is_empty()).count();
    let Tally { missing, moved, strayed, .. } = field.tally(&cases, &reader.query, &reader.part);
    // A price that is read by its name may go down, with the old one struck out beside it, and up again.
    let is_by_position =
        selector.text.contains("nth-") || selector.is_xpath && selector.text.contains(|c: char| c.is_ascii_digit());
    let is_amount = |case: &Case<'_>| case.old_places.first().is_none_or(|place| types::is_amount(&place.value()));
    let may_change = !is_by_position && (selector.is_number || cases.iter().all(is_amount));
    let wrong = missing + if may_change { 0 } else { moved + strayed };
    let new_share = field.share_filled(&pairing.live, &reader.query, &reader.part);
    // A badge that a few records had may be on others today.
    let is_emptied = new_share == 0.0 || old_share > 0.8 && new_share < old_share / 2.0;
    if wrong * 5 <= valued && !is_emptied {
        return Finding::Works;
    }
    match field.replacement(&cases, &reader, old_share) {
        Some((css, proofs)) if proofs + wrong > valued => Finding::Replaced { css, proofs },
        _ if is_emptied || wrong * 2 > valued && (old_share > 0.8 || wrong > missing) => Finding::NoEvidence,
        _ => Finding::Works,
    }
}

impl<'p> Field<'_, 'p> {
    /// What the spider keeps of a result, in a form that can be compared.
    fn value(&self, element: Element<'p>, part: &Part) -> Option<String> {
        if *part == Part::Text && self.pattern.is_none() && !self.selector.is_number {
            return Some(element.squeezed_text().to_owned()).filter(|text| !text.is_empty());
        }
        let whole = part.read(element)?;
        let text = match &self.pattern {
            Some(pattern) => pattern.extract(&whole).next()?.ok()?,
            None if part.is_link() => return Some(element.page.link(&whole).map_or(whole.clone(), String::from)),
            None => &whole,
        };
        match self.selector.is_number {
            true => types::numbers(text)
                .first()
                .map(|number| number.trim_end_matches(".00").trim_end_matches(",00").to_owned()),
            false => Some(squeezed(text)),
        }
    }

    fn read(&self, record: Element<'p>, query: &Query, part: &Part) -> Vec<String> {
        if self.selector.is_list {
            return record
                .find(query, usize::MAX)
                .into_iter()
                .filter_map(|element| self.value(element, part))
                .collect();
        }
        // With a pattern, the first result is the first match in any of the elements.
        let found = record.find(query, MAX_PLACES);
        match self.pattern {
            Some(_) => found.into_iter().find_map(|element| self.value(element, part)).into_iter().collect(),
            None => field::first_read(&found, part).and_then(|first| self.value(first, part)).into_iter().collect(),
        }
    }

    fn share_filled(&self, records: &Records<'p>, query: &Query, part: &Part) -> f64 {
        let filled = records.sample().filter(|record| !self.read(*record, query, part).is_empty()).count();
        filled as f64 / records.sample().count().max(1) as f64
    }

    fn cases(&self, reader: &Reader) -> Vec<Case<'p>> {
        let Pairing { pairs, saved: saved_records, live: live_records } = self.pairing;
        let case = |&(saved, live): &(Element<'p>, Element<'p>)| {
            let values = self.read(saved, &reader.query, &reader.part);
            let places = |records, record| {
                values.first().map(|value| self.places(records, record, value, &reader.part)).unwrap_or_default()
            };
            Case {
                saved,
                live,
                old_places: places(saved_records, saved),
                new_places: places(live_records, live),
                values,
            }
        };
        pairs.iter().step_by(pairs.len().div_ceil(MAX_PAIRS).max(1)).map(case).collect()
    }

    /// The innermost elements of a record that have `value`: in the part where the field was, or else in another.
    fn places(&self, records: &Records<'p>, record: Element<'p>, value: &str, part: &Part) -> Vec<Spot<'p>> {
        let is_short = |element: Element<'p>| {
            element.text_length() <= value.len() * 2 + if self.pattern.is_some() { 300 } else { 30 }
        };
        let has = |spot: &Spot<'p>| {
            (spot.part != Part::Text || is_short(spot.element))
                && self.value(spot.element, &spot.part).is_some_and(|own| own == value)
        };
        let contents = records.contents(record);
        let mut places: Vec<_> =
            contents.iter().map(|element| Spot { element: *element, part: part.clone() }).filter(has).collect();
        // An attribute's number or short code is too easily something else's.
        if places.is_empty() && (value.len() > 5 || *part != Part::Text) {
            let parts = |element: Element<'p>| {
                let names = element.node().attrs().map(|(name, _)| name.into_owned()).filter(|name| is_plain(name));
                let parts = names.map(Part::Attribute).chain([Part::Text, Part::OwnText(0)]);
                parts.map(move |part| Spot { element, part })
            };
            places = contents.into_iter().flat_map(parts).filter(has).collect();
        }
        let wraps = |outer: &Spot<'p>, inner: &Spot<'p>| {
            outer.part == Part::Text && inner.part == Part::Text && outer.element.contains(inner.element)
        };
        let is_innermost = |at: &usize| places.get(at + 1).is_none_or(|next| !wraps(&places[*at], next));
        (0..places.len()).filter(is_innermost).map(|at| places[at].clone()).collect()
    }

    fn tally(&self, cases: &[Case<'p>], query: &Query, part: &Part) -> Tally {
        let (mut tally, mut distinct) = (Tally::default(), HashSet::default());
        for case in cases {
            let found = self.read(case.live, query, part);
            let was_elsewhere = |value: &String| !self.places(&self.pairing.saved, case.saved, value, part).is_empty();
            match (case.values.first(), found.first()) {
                (None, None) => {}
                (Some(_), None) => tally.missing += 1,
                _ if found == case.values => {
                    tally.agreeing += 1;
                    distinct.insert(&case.values);
                }
                // A list may have gained or lost an entry.
                (Some(old), Some(new)) if old == new && found.len().abs_diff(case.values.len()) < 2 => {}
                (_, Some(new)) if was_elsewhere(new) => tally.strayed += 1,
                (None, Some(_)) => tally.extra += 1,
                _ => tally.moved += usize::from(!case.new_places.is_empty()),
            }
        }
        Tally { distinct: distinct.len(), ..tally }
    }

    /// The CSS that the values prove, and in how many records.
    fn replacement(&self, cases: &[Case<'p>], old: &Reader, old_share: f64) -> Option<(String, usize)> {
        let valued = cases.iter().filter(|case| !case.values.is_empty()).count();
        let findable: Vec<_> = cases.iter().filter(|case| !case.new_places.is_empty()).collect();
        // If a value was in two places and is in one, the field may be the one that has gone.
        let may_be_twins = findable
            .iter()
            .filter(|case| case.new_places.len() < case.old_places.len() || case.new_places[0].part != old.part)
            .count()
            * 2
            > findable.len();
        let is_proved = |tally: &Tally, is_in_place: bool| {
            let is_flawless = tally.agreeing == valued && tally.strayed + tally.extra == 0;
            let is_sound = tally.agreeing * 10 >= findable.len() * 9
                && tally.strayed * 20 <= valued
                && tally.missing * 5 <= valued;
            match (tally.distinct >= CONVINCING, may_be_twins) {
                (true, false) => is_sound,
                (true, true) => is_flawless,
                (false, _) => is_sound && is_in_place && tally.agreeing * 2 > valued,
            }
        };
        let mut best = None;
        for case in findable.iter().step_by(findable.len().div_ceil(MAX_MODELS).max(1)) {
            for (spot, css) in self.candidates(case, old) {
                // The wrapper of a mere copy holds something else in the records that lack the copy.
                if may_be_twins && !case.new_places.contains(&spot) {
                    continue;
                }
                let Ok(query) = Query::css(&css) else { continue };
                if self.read(case.live, &query, &spot.part) != case.values || self.is_an_old_copy(case, &spot, old) {
                    continue;
                }
                let tally = self.tally(cases, &query, &spot.part);
                if !is_proved(&tally, self.is_in_place(case, &spot, old)) {
                    continue;
                }
                // The records that are new since the page was saved must have the field too.
                let is_general = self.share_filled(&self.pairing.live, &query, &spot.part) > old_share - 0.1;
                if may_be_twins && (!is_general || self.reads_longer_texts(cases, &query, &spot.part)) {
                    continue;
                }
                let merit = (tally.agreeing, Reverse(tally.strayed + tally.extra), is_general);
                let ending =
                    if spot.part == old.part { format!("{css}{}", old.ending) } else { spot.part.selector(&css) };
                if merit == (findable.len(), Reverse(0), true) {
                    return Some((ending, tally.agreeing));
                } else if best.as_ref().is_none_or(|(best, _)| merit > *best) {
                    best = Some((merit, ending));
                }
            }
        }
        best.map(|((agreeing, ..), css)| (css, agreeing))
    }

    /// Whether a selector gives, in some live record, a text far longer than any that the field had.
    fn reads_longer_texts(&self, cases: &[Case<'p>], query: &Query, part: &Part) -> bool {
        let longest = cases.iter().flat_map(|case| &case.values).map(String::len).max().unwrap_or(0);
        let mut values = self.pairing.live.sample().flat_map(|record| self.read(record, query, part));
        values.any(|value| value.len() > 4 * longest + 40)
    }

    /// Whether `spot` is an attribute, such as a picture's description, that only repeated the field on the saved page.
    fn is_an_old_copy(&self, case: &Case<'p>, spot: &Spot<'p>, old: &Reader) -> bool {
        let had_it = |element: Element<'p>| self.value(element, &spot.part).as_ref() == case.values.first();
        matches!((&old.part, &spot.part), (Part::Text | Part::OwnText(_), Part::Attribute(_)))
            && self.pairing.saved.contents(case.saved).into_iter().any(had_it)
    }

    /// Selectors for the places where a live record has the saved value, likeliest first.
    fn candidates(&self, case: &Case<'p>, old: &Reader) -> Vec<(Spot<'p>, String)> {
        let (records, model, name) = (&self.pairing.live, case.live, self.selector.name.as_str());
        let mut spots = Vec::new();
        for place in case.new_places.iter().take(MAX_PLACES) {
            // In this record the field is one paragraph, but in others it is all that the wrapper holds.
            let same_text =
                place.element.path_in(model).take_while(|outer| outer.text_length() == place.element.text_length());
            let wrappers = same_text.skip(1).take(if place.part == Part::Text { 4 } else { 0 }).map(Spot::text);
            spots.extend(std::iter::once(place.clone()).chain(wrappers));
        }
        let wanted = |spot| Wanted { records, model, spot, name, may_be_list: self.selector.is_list }.read();
        let mut read: Vec<_> = spots.iter().filter_map(|spot| Some((spot, wanted(spot)?))).collect();
        read.sort_by_key(|(spot, reading)| (!self.is_in_place(case, spot, old), reading.penalty));
        let mut candidates: Vec<_> =
            read.into_iter().map(|(spot, reading)| (spot.clone(), reading.selector.css)).collect();
        for spot in &spots {
            let others = field::candidates(records, model, spot.element, name).into_iter().take(40);
            candidates.extend(others.map(|candidate| (spot.clone(), candidate.css)));
        }
        // The link `2` has the same address as `Next`, on this page alone.
        if let Some(next) =
            next_page::find(std::slice::from_ref(model.page)).filter(|_| model.parent().is_none() && old.part.is_link())
        {
            let link = model.select(&next.css).into_iter().next().map(|link| Spot::attribute(link, "href"));
            candidates.splice(0..0, link.map(|link| (link, next.css)));
        }
        candidates
    }

    /// Whether more than its value says that `spot` is the field, which matters when there are few values.
    fn is_in_place(&self, case: &Case<'p>, spot: &Spot<'p>, old: &Reader) -> bool {
        let found = case.saved.find(&old.query, MAX_PLACES);
        let Some(was) =
            found.into_iter().find(|element| self.value(*element, &old.part).as_ref() == case.values.first())
        else {
            return false;
        };
        let now = spot.element;
        let label_of = |element: Element<'p>| element.lineage().take(3).find_map(label).map(|(_, text)| text);
        let is_title = |element: Element<'p>| element.lineage().take(3).any(|above| above.tag() == "h1");
        let context = |element: Element<'p>| {
            element.lineage().find(|outer| outer.text_length() > element.text_length()).map(Element::squeezed_text)
        };
        let rank =
            |places: &[Spot<'p>], element: Element<'p>| places.iter().position(|place| element.contains(place.element));
        let is_same_occurrence = case.old_places.len() == case.new_places.len()
            && rank(&case.old_places, was) == rank(&case.new_places, now);
        let is_telling = was.text_length() > 3 || old.part != Part::Text || context(was) == context(now);
        is_title(was) && is_title(now)
            || label_of(was).is_some() && label_of(was) == label_of(now)
            || old.part.is_link()
                && spot.part == old.part
                && (was.squeezed_text() == now.squeezed_text()
                    || case.old_places.len() <= case.new_places.len() && self.selector.name == "follow")
            || is_same_occurrence && is_telling && spot.part == old.part
            || case.new_places.len() > case.old_places.len() && case.old_places.len() == 1 && case.values[0].len() > 12
    }
}
