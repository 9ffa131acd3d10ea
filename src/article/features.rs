//! What the first forest sees of each block: its text, its markup, its surroundings and the page.
//!
//! The forests name features by position. After any change here, fit them again with `benches/article/fit.py`.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::forest::Features;
use super::head::Head;
use super::lexicon::{Lexicon, Meaning, TOPICS};
use super::measures::{Totals, offset, share, signed, size};
use super::outline::{Kinds, Outline};
use super::vocabulary::Vocabulary;

/// How many ever larger surroundings of a block are described.
const LEVELS: usize = 4;
/// Unlinked text counts as prose from this length on.
const SHORTEST_PROSE: f32 = 70.0;
/// Parts of the schema.org types that tell what kind of page this is.
const PAGE_TYPES: [&str; 7] = ["Article\"", "BlogPosting", "\"Product\"", "Forum", "Collection", "ItemList", "FAQPage"];

/// A page's blocks, with the sums and groupings that both forests' features are made of.
pub struct Survey<'a> {
    pub outline: &'a Outline<'a>,
    pub headline: Option<usize>,
    pub vocabulary: Vocabulary,
    pub length: Totals,
    linked: Totals,
    prose: Totals,
    /// For each level and block, the holder around it that is the next to hold more blocks.
    pub surroundings: [Vec<usize>; LEVELS],
    /// Blocks under the same path of tags and classes, and blocks under the same path of tags.
    pub groups: [Groups; 2],
}

/// A partition of a list.
pub struct Groups {
    pub of: Vec<usize>,
    count: usize,
}

impl Groups {
    fn by<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>) -> Self {
        let mut numbers = HashMap::with_capacity_and_hasher(keys.len(), Default::default());
        let of = keys.map(|key| {
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        });
        Self { of: of.collect(), count: numbers.len() }
    }

    /// For each member, the sum of `value` over its group.
    pub fn sums(&self, value: impl Fn(usize) -> f32) -> Vec<f32> {
        let mut sums = vec![0.0; self.count];
        self.of.iter().enumerate().for_each(|(at, group)| sums[*group] += value(at));
        self.of.iter().map(|group| sums[*group]).collect()
    }
}

impl<'a> Survey<'a> {
    pub fn new(outline: &'a Outline<'a>, headline: Option<usize>) -> Self {
        let (blocks, holders) = (&outline.blocks, &outline.holders);
        let larger = outline.inherit(0, |outer, _, holder| {
            if holders[holder.parent].blocks.len() > holder.blocks.len() { holder.parent } else { outer }
        });
        let mut level: Vec<_> = blocks.iter().map(|block| block.holder).collect();
        let mut is_first = true;
        let surroundings = std::array::from_fn(|_| {
            level.iter_mut().filter(|at| !is_first || holders[**at].blocks.len() == 1).for_each(|at| *at = larger[*at]);
            is_first = false;
            level.clone()
        });
        let paths = outline.inherit([0; 2], |[classes, tags], _, holder| {
            let (name, hasher) = (holder.node.name(), FixedState::default());
            [hasher.hash_one((classes, name, first_class(holder.class))), hasher.hash_one((tags, name))]
        });
        let unlinked = |at: usize| (blocks[at].counts.length - blocks[at].counts.linked) as f32;
        Self {
            outline,
            headline,
            vocabulary: Vocabulary::of(outline),
            length: Totals::of(blocks.len(), |at| blocks[at].counts.length as f32),
            linked: Totals::of(blocks.len(), |at| blocks[at].counts.linked as f32),
            prose: Totals::of(blocks.len(), |at| if unlinked(at) < SHORTEST_PROSE { 0.0 } else { unlinked(at) }),
            surroundings,
            groups: [0, 1].map(|kind| Groups::by(blocks.iter().map(|block| paths[block.holder][kind]))),
        }
    }

    pub fn count(&self) -> usize {
        self.outline.blocks.len()
    }

    /// Up to `reach` blocks before `at`, and as many after it.
    pub fn sides(&self, at: usize, reach: usize) -> [Range<usize>; 2] {
        [at.saturating_sub(reach)..at, at + 1..(at + 1).saturating_add(reach).min(self.count())]
    }

    /// How much an element's words count: one that holds the whole page cannot tell its parts apart.
    pub fn distinction(&self, holder: usize) -> f32 {
        1.0 - (self.length.over(&self.outline.holders[holder].blocks) / self.length.all().max(1.0)).powi(2)
    }

    /// For each block, the topics of the elements around it.
    pub fn topics(&self, meanings: &[Meaning]) -> Vec<u16> {
        // A wrapper of the headline and much else, such as `has-sidebar comments-open`, is not about what it names.
        let inherited = self.outline.inherit(0, |outer, at, holder| {
            let is_wrapper = holder.blocks.len() > 8 && self.headline.is_some_and(|at| holder.blocks.contains(&at));
            if is_wrapper { outer } else { outer | meanings[at].topics }
        });
        self.outline.blocks.iter().map(|block| inherited[block.holder]).collect()
    }

    pub fn features(&self, head: &Head<'_>, meanings: &[Meaning], topics: &[u16], text_words: &Lexicon) -> Features {
        let mut features = Features::new(self.count());
        let prices = self.add_text(&mut features, head);
        self.add_markup(&mut features);
        self.add_words(&mut features, meanings, text_words);
        self.add_topics(&mut features, topics);
        self.add_surroundings(&mut features, &prices);
        self.add_position(&mut features);
        self.add_page(&mut features, head, &prices);
        features
    }

    /// Returns which blocks name a price.
    fn add_text(&self, features: &mut Features, head: &Head<'_>) -> Totals {
        let blocks = &self.outline.blocks;
        let text = |at: usize| self.outline.text_of(&blocks[at]);
        let length = |at: usize| blocks[at].counts.length as f32;
        let bytes =
            |at: usize, is: fn(u8) -> bool| text(at).bytes().map(|byte| u32::from(is(byte))).sum::<u32>() as f32;
        features.add(|at| size(length(at)));
        features.add(|at| share(bytes(at, |byte| byte.is_ascii_digit()) * 2.0, length(at)));
        features.add(|at| share(bytes(at, |byte| byte.is_ascii_uppercase()) * 2.0, length(at)));
        features.add(|at| size(bytes(at, |byte| (byte == b',') | (byte == b'.'))));
        features.add(|at| size(bytes(at, |byte| (byte == b'|') | (byte == b'/') | (byte == b'\n') | (byte == b'\t'))));
        features.add(|at| ending(text(at)));
        let copies = Groups::by((0..self.count()).map(text));
        let copy_counts = copies.sums(|_| 1.0);
        features.add(|at| size(copy_counts[at]));
        let mut groups_seen = 0;
        features.add(|at| {
            let is_repeat = copies.of[at] < groups_seen;
            groups_seen += usize::from(!is_repeat);
            is_repeat.into()
        });
        let description = head.description().unwrap_or_default();
        let opening = &description[..description.floor_char_boundary(30)];
        let is_described = |at: usize| opening.len() > 20 && text(at).starts_with(opening);
        let described = (0..self.count()).find(|at| is_described(*at));
        features.add(|at| described.map_or(0, |described| offset(at as f32, described as f32)));
        let in_title =
            self.vocabulary.shared_with(&format!("{} {description}", head.title.as_deref().unwrap_or_default()));
        features.add(|at| in_title[at].map_or(0, |part| share(part, 1.0)));
        let has_price = |at: usize| length(at) < SHORTEST_PROSE && text(at).contains(['$', '€', '£', '¥', '₹']);
        let prices = Totals::of(self.count(), |at| f32::from(has_price(at)));
        features.add(|at| size(prices.over(&(at..at + 1))));
        prices
    }

    fn add_markup(&self, features: &mut Features) {
        let (blocks, holders) = (&self.outline.blocks, &self.outline.holders);
        let counts = |at: usize| &blocks[at].counts;
        features.add(|at| share(counts(at).linked as f32, counts(at).length as f32));
        features.add(|at| share(counts(at).bold as f32, counts(at).length as f32));
        features.add(|at| share(counts(at).italic as f32, counts(at).length as f32));
        features.add(|at| share(counts(at).code as f32, counts(at).length as f32));
        features.add(|at| size((counts(at).length - counts(at).linked) as f32));
        features.add(|at| size(counts(at).links as f32));
        features.add(|at| size(counts(at).fragment_links as f32));
        features.add(|at| size(counts(at).images as f32));
        features.add(|at| size(counts(at).controls as f32));
        features.add(|at| blocks[at].heading);
        features.add(|at| size(holders[blocks[at].holder].depth as f32));
        for kind in Kinds::ALL {
            features.add(|at| blocks[at].within.has(*kind).into());
        }
        // Cards, comments and menu entries are siblings that look alike.
        let likes =
            Groups::by(holders.iter().map(|holder| (holder.parent, holder.node.name(), first_class(holder.class))));
        let likes = likes.sums(|_| 1.0);
        let cards = self
            .outline
            .inherit(0, |outer, at, holder| if holder.blocks.len() > 1 && likes[at] > 2.0 { at } else { outer });
        let card = |at: usize| Some(cards[blocks[at].holder]).filter(|card| *card > 0);
        features.add(|at| card(at).map_or(0, |card| size(likes[card])));
        features.add(|at| card(at).map_or(0, |card| size(self.length.over(&holders[card].blocks))));
        features.add(|at| card(at).map_or(0, |card| self.link_share(&holders[card].blocks)));
        features.add(|at| {
            card(at).map_or(0, |card| share(self.prose.over(&holders[holders[card].parent].blocks), self.prose.all()))
        });
        for groups in &self.groups {
            let (members, lengths) = (groups.sums(|_| 1.0), groups.sums(|at| counts(at).length as f32));
            let (linked, prose) =
                (groups.sums(|at| counts(at).linked as f32), groups.sums(|at| self.prose.over(&(at..at + 1))));
            features.add(|at| size(members[at]));
            features.add(|at| size(lengths[at] / members[at]));
            features.add(|at| share(linked[at], lengths[at]));
            features.add(|at| share(prose[at], self.prose.all()));
        }
    }

    fn add_words(&self, features: &mut Features, meanings: &[Meaning], text_words: &Lexicon) {
        let blocks = &self.outline.blocks;
        let paths = self.outline.inherit([0.0_f32; 3], |[sum, least, most], at, _| {
            let score = meanings[at].weight * self.distinction(at);
            [sum + score, least.min(score), most.max(score)]
        });
        let markup = |at: usize| paths[blocks[at].holder];
        let text: Vec<_> = blocks.iter().map(|block| text_words.weigh_text(self.outline.text_of(block))).collect();
        let both = |at: usize| markup(at)[0] + text[at];
        (0..3).for_each(|measure| features.add(|at| signed(markup(at)[measure])));
        features.add(|at| signed(meanings[blocks[at].holder].weight));
        features.add(|at| signed(text[at]));
        features.add(|at| signed(both(at)));
        let of_prose = Totals::of(self.count(), |at| both(at) * self.prose.over(&(at..at + 1))).all();
        features.add(|at| signed(both(at) - of_prose / self.prose.all().max(1.0)));

        let sums = Totals::of(self.count(), |at| text[at]);
        let mean = |run: &Range<usize>| signed(sums.over(run) / run.len().max(1) as f32);
        for side in 0..2 {
            features.add(|at| mean(&self.sides(at, 1)[side]));
            features.add(|at| mean(&self.sides(at, 4)[side]));
        }
        for level in &self.surroundings[..2] {
            features.add(|at| mean(&self.outline.holders[level[at]].blocks));
            features.add(|at| signed(text[self.outline.holders[level[at]].blocks.start]));
            features.add(|at| signed(meanings[level[at]].weight));
        }
        // "Related articles" and "Comments" speak for the blocks under them.
        let mut heading = 0.0;
        features.add(|at| {
            heading = if blocks[at].heading > 0 { text[at] } else { heading };
            signed(heading)
        });
    }

    fn add_topics(&self, features: &mut Features, topics: &[u16]) {
        let blocks = &self.outline.blocks;
        let lengths: Vec<_> = blocks.iter().map(|block| block.counts.length - block.counts.linked).collect();
        let whole: u32 = lengths.iter().sum();
        for number in 0..TOPICS.len() {
            features.add(|at| (topics[at] >> number & 1) as u8);
            let length: u32 =
                topics.iter().zip(&lengths).map(|(own, length)| u32::from(own >> number & 1) * length).sum();
            let part = share(length as f32, whole as f32);
            features.add(|_| part);
        }
    }

    fn add_surroundings(&self, features: &mut Features, prices: &Totals) {
        let (blocks, holders) = (&self.outline.blocks, &self.outline.holders);
        let images = Totals::of(self.count(), |at| blocks[at].counts.images as f32);
        let controls = Totals::of(self.count(), |at| blocks[at].counts.controls as f32);
        for level in &self.surroundings {
            let around = |at: usize| &holders[level[at]].blocks;
            features.add(|at| size(self.length.over(around(at))));
            features.add(|at| size(around(at).len() as f32));
            features.add(|at| self.link_share(around(at)));
            features.add(|at| share(self.prose.over(around(at)), self.prose.all()));
            features.add(|at| share(self.prose.over(around(at)), self.length.over(around(at))));
            features.add(|at| share(images.over(around(at)), around(at).len() as f32));
        }
        let around = |at: usize| &holders[self.surroundings[1][at]].blocks;
        features.add(|at| share(controls.over(around(at)), around(at).len() as f32));
        features.add(|at| share(prices.over(around(at)), around(at).len() as f32));
        for side in 0..2 {
            for reach in [1, 5] {
                features.add(|at| size(self.length.over(&self.sides(at, reach)[side])));
                features.add(|at| self.link_share(&self.sides(at, reach)[side]));
            }
            features.add(|at| self.sides(at, 1)[side].clone().next().map_or(0, |next| blocks[next].heading));
        }
    }

    fn add_position(&self, features: &mut Features) {
        let (blocks, holders) = (&self.outline.blocks, &self.outline.holders);
        features.add(|at| share(at as f32, self.count() as f32));
        features.add(|at| share(self.prose.over(&(0..at)), self.prose.all()));
        features.add(|at| size(self.prose.over(&(at + 1..self.count()))));
        features.add(|at| self.headline.map_or(0, |headline| offset(at as f32, headline as f32)));
        features.add(|at| {
            self.headline.map_or(0, |headline| offset(self.prose.over(&(0..at)), self.prose.over(&(0..headline))))
        });
        let headline = self.headline.unwrap_or(0);
        let shared =
            self.outline.inherit(0, |outer, at, holder| if holder.blocks.contains(&headline) { at } else { outer });
        let with_headline = |at: usize| &holders[shared[blocks[at].holder]];
        features.add(|at| share(self.prose.over(&with_headline(at).blocks), self.prose.all()));
        features.add(|at| share(with_headline(at).blocks.len() as f32, self.count() as f32));
        features.add(|at| size((holders[blocks[at].holder].depth - with_headline(at).depth) as f32));
        let articles =
            self.outline.inherit(0, |outer, at, holder| if holder.kind.has(Kinds::ARTICLE) { at } else { outer });
        let article = |at: usize| Some(articles[blocks[at].holder]).filter(|at| *at > 0).map(|at| &holders[at].blocks);
        features.add(|at| article(at).map_or(0, |run| 1 + u8::from(run.contains(&headline))));
        features.add(|at| article(at).map_or(0, |run| share(self.prose.over(run), self.prose.all())));

        // The element with the most prose directly in it is usually the body of the text.
        let mut direct = vec![0.0; holders.len()];
        (0..self.count()).for_each(|at| direct[self.surroundings[0][at]] += self.prose.over(&(at..at + 1)));
        let richest = (0..holders.len()).max_by(|a, b| direct[*a].total_cmp(&direct[*b])).unwrap_or(0);
        features.add(|at| distance(at, &holders[richest].blocks));
        features.add(|at| share(direct[self.surroundings[0][at]], direct[richest]));
        features.add(|_| share(direct[richest], self.prose.all()));
    }

    fn add_page(&self, features: &mut Features, head: &Head<'_>, prices: &Totals) {
        let (blocks, whole) = (&self.outline.blocks, 0..self.count());
        let length_within =
            |kind| blocks.iter().filter(|block| block.within.has(kind)).map(|block| block.counts.length as f32).sum();
        let shared_type = head.meta(&["og:type"]).unwrap_or_default();
        let scripts: Vec<_> = head.jsonld.iter().filter_map(|script| script.children().next()?.as_text()).collect();
        let mut values = vec![
            size(self.prose.all()),
            size(self.count() as f32),
            size(prices.all()),
            self.link_share(&whole),
            share(self.prose.all(), self.length.all()),
            share(length_within(Kinds::MAIN), self.length.all()),
            share(length_within(Kinds::ARTICLE), self.length.all()),
            share(length_within(Kinds::PRE), self.length.all()),
            share(length_within(Kinds::HIDDEN.or(Kinds::NOSCRIPT)), self.length.all()),
            shared_type.contains("article").into(),
            shared_type.contains("product").into(),
            head.meta(&["article:published_time"]).is_some().into(),
            head.has_feed.into(),
            head.is_discussion().into(),
        ];
        values.extend(PAGE_TYPES.map(|name| u8::from(scripts.iter().any(|script| script.contains(name)))));
        values.into_iter().for_each(|value| features.add(|_| value));
    }

    fn link_share(&self, run: &Range<usize>) -> u8 {
        share(self.linked.over(run), self.length.over(run))
    }
}

/// How many blocks `at` is before or after a run, around 128.
pub fn distance(at: usize, run: &Range<usize>) -> u8 {
    offset(at as f32, at.min(run.end.saturating_sub(1)).max(run.start) as f32)
}

/// The first class without its number, since later ones and numbers tend to differ between like elements.
fn first_class(class: &str) -> &str {
    let class = class.trim_ascii_start();
    &class[..class.bytes().position(|byte| byte == b' ' || byte.is_ascii_digit()).unwrap_or(class.len())]
}

/// How a text ends, from least like a sentence to most.
fn ending(text: &str) -> u8 {
    match text.trim_end_matches(['"', '”', '’', ')', ']']).chars().next_back() {
        _ if text.ends_with("...") => 0,
        Some('…' | '»' | '›' | '>' | '→') => 0,
        Some(':' | '：') => 2,
        Some('?' | '？') => 3,
        Some('!' | '！') => 4,
        Some('.' | '。' | '।') => 5,
        _ => 1,
    }
}
