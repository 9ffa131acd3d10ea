//! Looks on the live page for the repeated elements that are the saved records.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::saved::{Places, Saved, without_misfits};
use crate::genspider::page::{Element, Page};
use crate::genspider::records::Records;

/// How many saved records are looked for at a time, and how far above their texts a record may be.
const MAX_SEEDS: usize = 3;
const MAX_CLIMB: usize = 14;
/// How many designs of record one list may have.
const MAX_DESIGNS: usize = 6;
/// How many elements around the likeliest record lend their names to other sets of records.
const MAX_LEVELS: usize = 8;

/// Some live records, and one of them that is a saved one.
type Found<'p> = (Records<'p>, Element<'p>);

/// The sets of elements that may be the records.
pub fn candidates<'p>(saved: &Saved<'p>, places: &Places<'p>, live: &'p [Page]) -> Vec<Found<'p>> {
    let Some((alike, model)) = best_alike(saved, &saved.traces(&[], places), live, None) else { return Vec::new() };
    let all = Some(with_other_designs(saved, &alike, places, live)).filter(|all| all.len() > alike.len());
    let named = best_named(saved, model, live).filter(|(named, _)| named.members != alike.members);
    std::iter::once((alike, model)).chain(named).chain(all.map(|all| (all, model))).collect()
}

/// The elements that are built alike and pair with the most saved records, among those that are clear of `taken`.
fn best_alike<'p>(
    saved: &Saved<'p>,
    traces: &[&[Element<'p>]],
    live: &'p [Page],
    taken: Option<&Records<'p>>,
) -> Option<Found<'p>> {
    let around: HashSet<_> =
        taken.iter().flat_map(|taken| &taken.members).flat_map(|record| record.lineage()).collect();
    let is_clear = |element: &Element<'p>| {
        taken.is_none_or(|taken| !around.contains(element) && !element.lineage().any(|above| taken.has(above)))
    };
    let seeds = traces.iter().step_by(traces.len().div_ceil(MAX_SEEDS).max(1)).copied().flatten();
    let models = seeds.flat_map(|place| place.lineage().take(MAX_CLIMB)).filter(is_clear);
    let mut best: Option<((usize, usize), Records<'p>, Element<'p>)> = None;
    let mut seen = HashSet::default();
    for model in models.filter(|model| !matches!(model.tag(), "body" | "html") && seen.insert(*model)) {
        let records = Records::new(Records::like(model, live).members.into_iter().filter(is_clear).collect());
        if best.as_ref().is_some_and(|(merit, best, _)| records.len() < merit.0 || records.members == best.members) {
            continue;
        }
        let (pairs, shared) = saved.pair_with(&records);
        if pairs.iter().any(|(_, live)| *live == model)
            && best.as_ref().is_none_or(|(merit, ..)| (pairs.len(), shared) > *merit)
        {
            best = Some(((pairs.len(), shared), records, model));
        }
    }
    best.map(|(_, records, model)| (records, model))
}

/// Adds, one design after another, the elements around the saved records that `first` lacks.
fn with_other_designs<'p>(
    saved: &Saved<'p>,
    first: &Records<'p>,
    places: &Places<'p>,
    live: &'p [Page],
) -> Records<'p> {
    let mut all = first.clone();
    for _ in 1..MAX_DESIGNS {
        let pairs = saved.pair_with(&all).0;
        let Some((more, _)) = best_alike(saved, &saved.traces(&pairs, places), live, Some(&all)) else { break };
        let elements = live.iter().flat_map(|page| page.root().subtree());
        let wider = Records::new(elements.filter(|element| all.has(*element) || more.has(*element)).collect());
        if saved.pair_with(&wider).0.len() <= pairs.len() {
            break;
        }
        all = wider;
    }
    all
}

/// The elements that share a name with `model`, or with one near it, and pair with the most saved records.
fn best_named<'p>(saved: &Saved<'p>, model: Element<'p>, live: &'p [Page]) -> Option<Found<'p>> {
    let inside = model.subtree().skip(1).filter(|inner| inner.text_length() * 2 > model.text_length());
    let levels = model.lineage().take(MAX_LEVELS / 2).chain(inside).take(MAX_LEVELS);
    let mut seen = HashSet::default();
    let ways = levels.flat_map(|level| level.marks().iter().map(move |mark| (level, mark)));
    let sets = ways.filter(|(level, mark)| !mark.is_tag() || !matches!(level.tag(), "div" | "span")).filter_map(
        |(level, mark)| {
            let elements = live.iter().flat_map(|page| page.root().subtree());
            let named: Vec<_> = elements.filter(|other| other.tag() == level.tag() && mark.matches(*other)).collect();
            // A name that far more elements have is the layout's.
            let is_new = named.len() <= saved.records.len() * 5 && seen.insert(named.clone());
            let records = is_new.then(|| saved.without_strangers(&Records::new(named)))?;
            let (pairs, shared) = saved.pair_with(&records);
            let likely = without_misfits(&records, &pairs);
            let merit = Reverse((saved.worth(&records), shared));
            pairs.iter().any(|(_, live)| *live == level).then_some((merit, (likely, level)))
        },
    );
    sets.min_by_key(|(merit, _)| *merit).map(|(_, found)| found)
}
