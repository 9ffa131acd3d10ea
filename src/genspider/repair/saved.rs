//! Recognises the saved records on the live page, by the texts and links that only one record has.

use foldhash::{HashMap, HashSet};

use super::pairing::Pairing;
use crate::genspider::page::{Element, Page};
use crate::genspider::records::Records;
use crate::genspider::regions::Region;

/// A key longer than this is no more telling.
const ENOUGH_KEY: usize = 30;
/// In how many places a key is looked for.
const MAX_PLACES: usize = 4;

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

/// Leaves out the elements that are in none of the `pairs`, and are not built like those that are.
pub fn without_misfits<'p>(live: &Records<'p>, pairs: &[(Element<'p>, Element<'p>)]) -> Records<'p> {
    let paired = Records::new(pairs.iter().map(|(_, live)| *live).collect());
    let is_like = |record: Element<'p>, known: Element<'p>| {
        known.shape().likeness(record.shape()) >= 0.5 && !record.contains(known) && !known.contains(record)
    };
    let fits = |record: &Element<'p>| paired.has(*record) || paired.spread(24).any(|known| is_like(*record, known));
    Records::new(live.members.iter().copied().filter(fits).collect())
}

/// The elements of the live pages that have each key.
pub struct Places<'p>(HashMap<String, Vec<Element<'p>>>);

impl<'p> Places<'p> {
    pub fn of(pages: &'p [Page]) -> Places<'p> {
        let mut places: HashMap<_, Vec<_>> = HashMap::default();
        for element in pages.iter().flat_map(|page| page.root().subtree()) {
            keys_of(element).for_each(|key| places.entry(key).or_default().push(element));
        }
        Places(places)
    }

    fn with(&self, key: &str) -> &[Element<'p>] {
        self.0.get(key).map_or(&[], |places| &places[..places.len().min(MAX_PLACES)])
    }
}

/// The records of the saved pages.
pub struct Saved<'p> {
    pub records: Records<'p>,
    keys: Vec<HashSet<String>>,
    /// All the keys of the records, and those of everything else on their pages.
    record_keys: HashSet<String>,
    other_keys: HashSet<String>,
}

impl<'p> Saved<'p> {
    pub fn new(records: Records<'p>, pages: &'p [Page]) -> Saved<'p> {
        let inside: HashSet<_> = records.members.iter().flat_map(|record| records.contents(*record)).collect();
        let outside = pages.iter().flat_map(|page| page.root().subtree()).filter(|element| !inside.contains(element));
        let record_keys = inside.iter().copied().flat_map(keys_of).collect();
        Saved { keys: own_keys(&records), record_keys, other_keys: outside.flat_map(keys_of).collect(), records }
    }

    fn is_enough(keys: &HashSet<String>, found: usize) -> bool {
        found >= 3 && found * 3 >= keys.iter().map(|key| weight(key)).sum()
    }

    /// The pairs, and the weight of all the keys that they share.
    pub fn pair_with(&self, live: &Records<'p>) -> (Vec<(Element<'p>, Element<'p>)>, usize) {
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

    pub fn pairing(&self, live: Records<'p>) -> Pairing<'p> {
        Pairing { pairs: self.pair_with(&live).0, saved: self.records.clone(), live }
    }

    /// The keys of the records that are in none of the `pairs`.
    fn unpaired(&self, pairs: &[(Element<'p>, Element<'p>)]) -> impl Iterator<Item = &HashSet<String>> {
        let paired: HashSet<_> = pairs.iter().map(|(saved, _)| *saved).collect();
        self.records
            .members
            .iter()
            .zip(&self.keys)
            .filter(move |(record, _)| !paired.contains(record))
            .map(|(_, keys)| keys)
    }

    /// For each record that is on the live page but in none of the `pairs`, the places of its most telling key.
    pub fn traces<'a>(&self, pairs: &[(Element<'p>, Element<'p>)], places: &'a Places<'p>) -> Vec<&'a [Element<'p>]> {
        let trace = |keys: &HashSet<String>| {
            let known = keys.iter().map(|key| (places.with(key), key)).filter(|(found, _)| !found.is_empty());
            let best = known.clone().max_by_key(|(found, key)| (weight(key), std::cmp::Reverse(found.len()), *key))?;
            Saved::is_enough(keys, known.map(|(_, key)| weight(key)).sum()).then_some(best.0)
        };
        self.unpaired(pairs).filter_map(trace).collect()
    }

    /// How many records the live page still has outside those of a pairing. A mention in a sidebar does not count.
    fn left_out(&self, pairing: &Pairing<'p>, places: &Places<'p>) -> usize {
        let region = pairing.live.sample().map(Element::region).max().unwrap_or(Region::Content);
        let is_free =
            |place: &Element<'p>| place.region() <= region && !place.lineage().any(|above| pairing.live.has(above));
        // The redesign may have dropped a field from all the records.
        let weight_of = |keys: &HashSet<String>| keys.iter().map(|key| weight(key)).sum::<usize>();
        let paired = self.keys.iter().map(weight_of).sum::<usize>()
            - self.unpaired(&pairing.pairs).map(weight_of).sum::<usize>();
        let kept = if paired == 0 { 1.0 } else { self.pair_with(&pairing.live).1 as f64 / paired as f64 };
        let is_there = |keys: &&HashSet<String>| {
            // What the saved page had elsewhere too may be all that is left.
            let own = || keys.iter().filter(|key| !self.other_keys.contains(*key));
            let found: usize = own().filter(|key| places.with(key).iter().any(is_free)).map(|key| weight(key)).sum();
            found >= 3 && found as f64 > 0.66 * kept * own().map(|key| weight(key)).sum::<usize>() as f64
        };
        self.unpaired(&pairing.pairs).filter(is_there).count()
    }

    pub fn leaves_out_too_much(&self, pairing: &Pairing<'p>, places: &Places<'p>) -> bool {
        self.left_out(pairing, places) * 12 > pairing.pairs.len()
    }

    /// Leaves out the elements that were on the saved page too, and that the spider did not take for records there.
    pub fn without_strangers(&self, live: &Records<'p>) -> Records<'p> {
        let paired: HashSet<_> = self.pair_with(live).0.into_iter().map(|(_, live)| live).collect();
        let is_stranger = |record: &Element<'p>| {
            let mut keys = live.contents(*record).into_iter().flat_map(keys_of);
            !paired.contains(record) && keys.all(|key| self.other_keys.contains(&key))
        };
        Records::new(live.members.iter().copied().filter(|record| !is_stranger(record)).collect())
    }

    /// How many of the live records are known not to be records, or are empty.
    fn strangers_in(&self, pairing: &Pairing<'p>) -> usize {
        pairing.live.len() - self.without_strangers(&pairing.live).len()
    }

    /// How many live records are in no pair, although all that they say was on the saved page: copies, or pieces.
    fn echoes_in(&self, live: &Records<'p>, pairs: &[(Element<'p>, Element<'p>)]) -> usize {
        let paired: HashSet<_> = pairs.iter().map(|(_, live)| *live).collect();
        let is_known = |key: String| self.record_keys.contains(&key) || self.other_keys.contains(&key);
        let is_echo = |record: &&Element<'p>| live.contents(**record).into_iter().flat_map(keys_of).all(is_known);
        live.members.iter().filter(|record| !paired.contains(record)).filter(is_echo).count()
    }

    /// How well some live elements do as the records. Saved records count most, and new ones that look like them next.
    pub fn worth(&self, live: &Records<'p>) -> isize {
        let pairs = self.pair_with(live).0;
        let likely = without_misfits(live, &pairs);
        let sound = likely.len() - self.echoes_in(&likely, &pairs);
        (3 * pairs.len() + 2 * sound) as isize - live.len() as isize
    }

    /// Whether the live records include many that are none, or have most of the saved ones twice.
    pub fn takes_too_much(&self, pairing: &Pairing<'p>) -> bool {
        // Records that say too little to be recognised were in no pair on the saved page either.
        let unknowable = self.records.len() - self.pair_with(&self.records).0.len();
        let echoes = self.echoes_in(&pairing.live, &pairing.pairs).saturating_sub(unknowable);
        self.strangers_in(pairing).saturating_sub(unknowable) * 12 > pairing.live.len()
            || echoes > 1 && echoes * 10 > pairing.pairs.len() * 6
    }
}
