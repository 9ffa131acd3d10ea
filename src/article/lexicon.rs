//! What single words say about a block: `sidebar` in a class around it, or `subscribe` in its text.

use foldhash::HashMap;

use super::outline::{Holder, Outline};

/// Only a block's first words are read; they tell a notice from a paragraph as well as all would.
const WORDS_READ: usize = 12;

/// A word of up to 16 bytes, in lower case. Longer ones keep their last 16.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Word(u128);

impl Word {
    fn of(text: &str) -> Self {
        text.bytes().fold(Self(0), Self::with)
    }

    #[inline]
    fn with(self, byte: u8) -> Self {
        Self(self.0 << 8 | u128::from(byte.to_ascii_lowercase()))
    }

    pub fn spelling(self) -> Option<String> {
        String::from_utf8(self.0.to_be_bytes().into_iter().skip_while(|byte| *byte == 0).collect()).ok()
    }
}

/// Visits the element's name behind a `<`, and the words of its class and labels. `postBody_2` has `post` and `body`.
pub fn markup_words(holder: &Holder<'_>, mut visit: impl FnMut(Word)) {
    if matches!(holder.node.name(), "" | "html" | "body") {
        return;
    }
    visit(holder.node.name().bytes().fold(Word::of("<"), Word::with));
    for text in [holder.class].into_iter().chain(holder.labels) {
        let (mut word, mut follows_lower_case) = (Word::default(), false);
        for byte in text.bytes().chain([b' ']) {
            if !byte.is_ascii_lowercase() && (follows_lower_case || !byte.is_ascii_uppercase()) {
                if word.0 > 0xFF {
                    visit(word);
                }
                word = Word::default();
            }
            if byte.is_ascii_alphabetic() {
                word = word.with(byte);
            }
            follows_lower_case = byte.is_ascii_lowercase();
        }
    }
}

/// Visits the first words of a text. Every digit reads as `0`.
pub fn text_words(text: &str, mut visit: impl FnMut(Word)) {
    let words =
        text.as_bytes().split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"$%@?".contains(byte));
    for word in words.filter(|word| !word.is_empty()).take(WORDS_READ) {
        visit(
            word.iter().fold(Word::default(), |word, byte| word.with(if byte.is_ascii_digit() { b'0' } else { *byte })),
        );
    }
}

/// Words of markup that mean much the same. A weight alone cannot say that replies are content on a forum and not
/// under an article, so the forests are also told which of these stand around a block, and over the whole page.
pub const TOPICS: [&str; 14] = [
    "comment comments commentlist respond disqus kommentar kommentare",
    "forum forums thread topic posts reply replies message answer answers bbcode",
    "related recommended recommendations similar popular trending recent latest teaser upsell more",
    "share sharing social follow newsletter subscribe signup",
    "sidebar aside rail widgets",
    "footer copyright legal disclaimer footnotes",
    "nav navigation navbar menu breadcrumb breadcrumbs pagination toc",
    "modal popup dialog overlay drawer cookie consent tooltip dropdown cart",
    "review reviews rating ratings testimonial testimonials",
    "product products price pdp",
    "filter filters facet facets sort",
    "caption credit author byline bio meta date tags",
    "ad ads advert advertisement promo banner sponsored cta",
    "entry article story prose description rte markdown",
];

/// Sets of topics, by their places in that list.
pub const COMMENTS: u16 = 1;
pub const SHARING: u16 = 1 << 3;
pub const BODY_TEXT: u16 = 1 << (TOPICS.len() - 1);

/// What the words of a text or of an element say.
#[derive(Clone, Copy, Default)]
pub struct Meaning {
    /// In units of log-odds that a block is content.
    pub weight: f32,
    /// A bit for each of [`TOPICS`].
    pub topics: u16,
}

pub struct Lexicon(HashMap<Word, Meaning>);

impl Lexicon {
    /// Reads lines of `WORD WEIGHT`.
    pub fn parse(text: &str) -> Self {
        let mut words = HashMap::<Word, Meaning>::default();
        for (word, weight) in text.lines().filter_map(|line| line.split_once(' ')) {
            words.entry(Word::of(word)).or_default().weight = weight.parse().unwrap_or_default();
        }
        for (number, topic) in TOPICS.iter().enumerate() {
            topic.split(' ').for_each(|word| words.entry(Word::of(word)).or_default().topics |= 1 << number);
        }
        Self(words)
    }

    pub fn weigh_text(&self, text: &str) -> f32 {
        let mut sum = Sum::default();
        text_words(text, |word| sum.add(self.0.get(&word)));
        sum.meaning().weight
    }

    /// The meaning of each holder's own words.
    pub fn read_markup(&self, outline: &Outline<'_>) -> Vec<Meaning> {
        // Pages repeat their elements, and a look-up costs less than splitting a class into words.
        let mut known = HashMap::with_capacity_and_hasher(256, Default::default());
        let meanings = outline.holders.iter().map(|holder| {
            let read = || {
                let mut sum = Sum::default();
                markup_words(holder, |word| sum.add(self.0.get(&word)));
                sum.meaning()
            };
            if holder.blocks.is_empty() {
                Meaning::default()
            } else if holder.labels.iter().any(|label| !label.is_empty()) {
                read()
            } else {
                *known.entry((holder.node.name(), holder.class)).or_insert_with(read)
            }
        });
        meanings.collect()
    }
}

#[derive(Default)]
struct Sum {
    total: Meaning,
    words: f32,
}

impl Sum {
    #[inline]
    fn add(&mut self, word: Option<&Meaning>) {
        self.words += 1.0;
        if let Some(word) = word {
            self.total.weight += word.weight;
            self.total.topics |= word.topics;
        }
    }

    /// The weight is divided by the root of the number of words, so that many words do not drown all else.
    fn meaning(&self) -> Meaning {
        Meaning { weight: self.total.weight / self.words.max(1.0).sqrt(), ..self.total }
    }
}
