//! What has become of a selector of records, and which live record each saved one is.

use std::cmp::Reverse;

use super::saved::{Places, Saved};
use super::{Finding, Reader, Selector, search};
use crate::genspider::list::List;
use crate::genspider::page::{Element, Page};
use crate::genspider::record_selector;
use crate::genspider::records::Records;

pub struct Pairing<'p> {
    pub saved: Records<'p>,
    pub live: Records<'p>,
    /// Each saved record that is still there, with the live one.
    pub pairs: Vec<(Element<'p>, Element<'p>)>,
}

fn find_all<'p>(reader: &Reader, pages: &'p [Page]) -> Records<'p> {
    Records::new(pages.iter().flat_map(|page| page.root().find(&reader.query, usize::MAX)).collect())
}

/// What has become of an `each`, and the records in which the other selectors are to be examined.
pub fn of_list<'p>(each: &Selector, saved: &'p [Page], live: &'p [Page]) -> (Finding, Option<Pairing<'p>>) {
    let Some(reader) = Reader::of(each, saved[0].root()) else { return (Finding::Unused, None) };
    relocate(&reader, saved, live, |records, model| {
        let list = List::widest(records, model, live)?;
        Some((list.each.css, list.records))
    })
}

/// What has become of a selector of many values, such as the links to a list's records.
pub fn of_values(reader: &Reader, saved: &[Page], live: &[Page]) -> Finding {
    let (finding, pairing) = relocate(reader, saved, live, |records, model| {
        let selection = record_selector::learn(records, model, live)?;
        Some((selection.selector.css + &reader.ending, selection.records))
    });
    let pairs = pairing.map(|pairing| pairing.pairs).unwrap_or_default();
    let agreeing = pairs.iter().filter(|(saved, live)| reader.part.read(*saved) == reader.part.read(*live)).count();
    match finding {
        Finding::Replaced { .. } if agreeing * 10 < pairs.len() * 9 => Finding::NoEvidence,
        finding => finding,
    }
}

fn relocate<'p>(
    reader: &Reader,
    saved_pages: &'p [Page],
    live_pages: &'p [Page],
    learn: impl Fn(&Records<'p>, Element<'p>) -> Option<(String, Records<'p>)>,
) -> (Finding, Option<Pairing<'p>>) {
    let records = find_all(reader, saved_pages);
    if records.members.is_empty() {
        return (Finding::Unused, None);
    }
    let saved = Saved::new(records, saved_pages);
    let as_it_is = saved.pairing(find_all(reader, live_pages));
    let is_empty = as_it_is.live.members.is_empty();
    let is_swollen = as_it_is.live.len() * 4 > saved.records.len() * 5
        && as_it_is.pairs.len() * 2 >= saved.records.len()
        && saved.takes_too_much(&as_it_is);
    if as_it_is.pairs.len() * 10 >= saved.records.len() * 9 && !is_swollen {
        return (Finding::Works, Some(as_it_is));
    }
    let places = Places::of(live_pages);
    // Records that have moved to an archive further down the page are no reason to leave a list that still has most.
    let has_lost_records =
        saved.leaves_out_too_much(&as_it_is, &places) && !is_same_list(&saved.records, &as_it_is.live);
    if !is_empty && !has_lost_records && !is_swollen {
        return (Finding::Works, Some(as_it_is));
    }
    let is_proved = |(_, pairing): &(String, Pairing<'p>)| {
        pairing.pairs.len() >= saved.records.len().min(2).max(as_it_is.pairs.len())
            && !saved.leaves_out_too_much(pairing, &places)
            && !saved.takes_too_much(pairing)
            && (!lie_in_one_left_out(&pairing.live) || lie_in_one_left_out(&saved.records))
    };
    let learnt = search::candidates(&saved, &places, live_pages).into_iter().filter_map(|(records, model)| {
        let (css, records) = learn(&saved.without_strangers(&records), model)?;
        Some((css, saved.pairing(records)))
    });
    match learnt.filter(is_proved).min_by_key(|(_, pairing)| Reverse(saved.worth(&pairing.live))) {
        Some((css, pairing)) => (Finding::Replaced { css, proofs: pairing.pairs.len() }, Some(pairing)),
        None => (Finding::NoEvidence, None),
    }
}

/// Whether the records lie inside an element of their own kind that is not among them, as where a tag is never closed.
fn lie_in_one_left_out(records: &Records<'_>) -> bool {
    records.spread(5).any(|record| {
        let class = record.attr("class");
        let is_of_its_kind = |outer: &Element<'_>| outer.tag() == record.tag() && outer.attr("class") == class;
        class.is_some() && record.lineage().skip(1).filter(is_of_its_kind).any(|outer| !records.has(outer))
    })
}

/// Whether the live records are built like the saved ones, and about as many.
fn is_same_list(saved: &Records<'_>, live: &Records<'_>) -> bool {
    let is_alike = |record: Element<'_>| saved.spread(5).any(|old| old.shape().likeness(record.shape()) > 0.7);
    live.len() * 2 >= saved.len() && live.spread(5).all(is_alike)
}
