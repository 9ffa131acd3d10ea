//! Finds the saved records on the live page, by the texts and links that only one record has.

use foldhash::{HashMap, HashSet};

use super::{Finding, Reader, Selector};
use crate::genspider::list::List;
use crate::genspider::page::{Element, Page};
use crate::genspider::record_selector;
use crate::genspider::records::Records;

/// A key longer than this is no more telling.
const ENOUGH_KEY: usize = 30;
/// How many saved records are looked for, in how many places each, and how far above those a record may be.
const MAX_SEEDS: usize = 3;
const MAX_PLACES: usize = 4;
const MAX_CLIMB: usize = 14;

pub struct Pairing<'p> {
    pub saved: Records<'p>,
    pub live: Records<'p>,
    /// Each saved record that is still there, with the live one.
    pub pairs: Vec<(Element<'p>, Element<'p>)>,
}

/// What an element says that a redesign leaves alone.
fn keys_of(element: Element<'_>) -> impl Iterator<Item = String> {
    let text = (element.own_length() > 0 && element.text_length() < 2000).then(|| element.squeezed_text().to_owned());
    let link = (element.tag() == "a").then(|| element.link()).flatten().map(String::from);
    text.into_iter().chain(link)
}

fn weight(key: &str) -> usize {
    key.len().min(ENOUGH_KEY)
}

/// For each record, the keys that no other has; or if there are none, as for a record that is there twice, all of them.
fn own_keys(records: &Records<'_>) -> Vec<HashSet<String>> {
    let keys_in = |record| records.contents(record).into_iter().flat_map(keys_of).collect::<HashSet<_>>();
    let all: Vec<_> = records.members.iter().copied().map(keys_in).collect();
    let mut counts: HashMap<&str, usize> = HashMap::default();
    all.iter().flatten().for_each(|key| *counts.entry(key).or_default() += 1);
    let rarest = |keys: &HashSet<String>| {
        let least = keys.iter().map(|key| counts[key.as_str()]).min().filter(|least| *least <= 3);
        keys.iter().filter(|key| Some(counts[key.as_str()]) == least).cloned().collect()
    };
    all.iter().map(rarest).collect()
}

/// The records of the saved pages.
struct Saved<'p> {
    records: Records<'p>,
    keys: Vec<HashSet<String>>,
}

impl<'p> Saved<'p> {
    fn is_enough(keys: &HashSet<String>, found: usize) -> bool {
        found >= 3 && found * 3 >= keys.iter().map(|key| weight(key)).sum()
    }

    /// The pairs, and the weight of all the keys that they share.
    fn pair_with(&self, live: &Records<'p>) -> (Vec<(Element<'p>, Element<'p>)>, usize) {
        let mut holders: HashMap<String, Vec<usize>> = HashMap::default();
        for (number, record) in live.members.iter().enumerate() {
            let keys: HashSet<_> = live.contents(*record).into_iter().flat_map(keys_of).collect();
            keys.into_iter().for_each(|key| holders.entry(key).or_default().push(number));
        }
        let mut matches = Vec::new();
        for (saved, keys) in self.keys.iter().enumerate() {
            let mut shared: HashMap<usize, usize> = HashMap::default();
            for key in keys {
                holders
                    .get(key)
                    .into_iter()
                    .flatten()
                    .take(MAX_PLACES)
                    .for_each(|live| *shared.entry(*live).or_default() += weight(key));
            }
            let enough = shared.into_iter().filter(|(_, shared)| Saved::is_enough(keys, *shared));
            matches.extend(enough.map(|(live, shared)| (std::cmp::Reverse(shared), saved, live)));
        }
        matches.sort_unstable();
        let (mut saved_taken, mut live_taken) = (HashSet::default(), HashSet::default());
        matches.retain(|(_, saved, live)| {
            !saved_taken.contains(saved) && live_taken.insert(*live) && saved_taken.insert(*saved)
        });
        matches.sort_unstable_by_key(|(_, saved, _)| *saved);
        let pairs = matches.iter().map(|(_, saved, number)| (self.records.members[*saved], live.members[*number]));
        (pairs.collect(), matches.iter().map(|(shared, ..)| shared.0).sum())
    }

    fn pairing(&self, live: Records<'p>) -> Pairing<'p> {
        Pairing { pairs: self.pair_with(&live).0, saved: self.records.clone(), live }
    }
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
    let saved = Saved { keys: own_keys(&records), records };
    let as_it_is = saved.pairing(find_all(reader, live_pages));
    let is_empty = as_it_is.live.members.is_empty();
    if as_it_is.pairs.len() * 10 >= saved.records.len() * 9 {
        return (Finding::Works, Some(as_it_is));
    }
    let found = search(&saved, live_pages).and_then(|(records, model)| {
        let (css, records) = learn(&without_strangers(&saved, records, saved_pages), model)?;
        Some((css, saved.pairing(records)))
    });
    // Records that have moved to an archive further down the page are no reason to leave a list that still has most.
    let is_proved = |pairing: &Pairing<'p>| {
        let is_sure = pairing.pairs.len() >= saved.records.len().min(2);
        is_sure
            && (is_empty
                || pairing.pairs.len() > as_it_is.pairs.len() * 2 && !is_same_list(&saved.records, &as_it_is.live))
    };
    match found.filter(|(_, pairing)| is_proved(pairing)) {
        Some((css, pairing)) => (Finding::Replaced { css, proofs: pairing.pairs.len() }, Some(pairing)),
        None if is_empty => (Finding::NoEvidence, None),
        None => (Finding::Works, Some(as_it_is)),
    }
}

/// Whether the live records are built like the saved ones, and about as many.
fn is_same_list(saved: &Records<'_>, live: &Records<'_>) -> bool {
    let is_alike = |record: Element<'_>| saved.spread(5).any(|old| old.shape().likeness(record.shape()) > 0.7);
    live.len() * 2 >= saved.len() && live.spread(5).all(is_alike)
}

/// The repeated elements that pair with the most saved records, and one of them that does.
fn search<'p>(saved: &Saved<'p>, live: &'p [Page]) -> Option<(Records<'p>, Element<'p>)> {
    let mut places: HashMap<String, Vec<Element<'p>>> = HashMap::default();
    for element in live.iter().flat_map(|page| page.root().subtree()) {
        keys_of(element).for_each(|key| places.entry(key).or_default().push(element));
    }
    let is_there = |keys: &&HashSet<String>| {
        Saved::is_enough(keys, keys.iter().filter(|key| places.contains_key(*key)).map(|key| weight(key)).sum())
    };
    let present: Vec<_> = saved.keys.iter().filter(is_there).collect();
    let seeds = present.iter().step_by(present.len().div_ceil(MAX_SEEDS).max(1)).filter_map(|keys| {
        let known = keys.iter().filter_map(|key| Some((places.get(key)?, key)));
        known.max_by_key(|(places, key)| (weight(key), std::cmp::Reverse(places.len()), *key)).map(|(places, _)| places)
    });
    let models =
        seeds.flat_map(|places| places.iter().take(MAX_PLACES)).flat_map(|place| place.lineage().take(MAX_CLIMB));
    let mut best: Option<((usize, usize), Records<'p>, Element<'p>)> = None;
    let mut seen = HashSet::default();
    for model in models.filter(|model| !matches!(model.tag(), "body" | "html") && seen.insert(*model)) {
        let records = Records::like(model, live);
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

/// Leaves out the elements that were on the saved page too, and that the spider did not take for records there.
fn without_strangers<'p>(saved: &Saved<'p>, live: Records<'p>, saved_pages: &'p [Page]) -> Records<'p> {
    let inside: HashSet<_> = saved.records.members.iter().flat_map(|record| saved.records.contents(*record)).collect();
    let elements = saved_pages.iter().flat_map(|page| page.root().subtree());
    let outside: HashSet<_> = elements.filter(|element| !inside.contains(element)).flat_map(keys_of).collect();
    let paired: HashSet<_> = saved.pair_with(&live).0.into_iter().map(|(_, live)| live).collect();
    let is_stranger = |(record, keys): &(Element<'p>, HashSet<String>)| {
        !paired.contains(record) && keys.iter().all(|key| outside.contains(key))
    };
    let members = live.members.iter().copied().zip(own_keys(&live));
    Records::new(members.filter(|member| !is_stranger(member)).map(|(record, _)| record).collect())
}
