//! A position in a text, with the small steps that dates are read in.

use std::ops::RangeInclusive;

use crate::parse::digits::split_digits;

/// The text that is still to be read. A step that fails leaves it as it was.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t>(pub &'t str);

impl<'t> Cursor<'t> {
    /// Runs several steps as one.
    pub fn attempt<T>(&mut self, steps: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let result = steps(&mut ahead)?;
        *self = ahead;
        Some(result)
    }

    /// A whole run of digits, if it has one of these lengths.
    #[inline]
    pub fn number(&mut self, lengths: RangeInclusive<usize>) -> Option<i32> {
        let (digits, rest) = split_digits(self.0);
        let number = digits.parse().ok().filter(|_| lengths.contains(&digits.len()))?;
        self.0 = rest;
        Some(number)
    }

    /// One of these characters.
    #[inline]
    pub fn one_of(&mut self, chars: &str) -> Option<char> {
        let c = self.0.chars().next().filter(|c| chars.contains(*c))?;
        self.0 = &self.0[c.len_utf8()..];
        Some(c)
    }

    /// Passes white space and any of these characters.
    #[inline]
    pub fn skip(&mut self, chars: &str) -> &mut Self {
        self.0 = self.0.trim_start_matches(|c: char| c.is_whitespace() || chars.contains(c));
        self
    }

    /// A whole run of letters.
    #[inline]
    pub fn word(&mut self) -> Option<&'t str> {
        let (word, rest) = self.0.split_at(self.0.find(|c: char| !c.is_alphabetic()).unwrap_or(self.0.len()));
        self.0 = rest;
        (!word.is_empty()).then_some(word)
    }

    /// One of these words, in either letter case.
    pub fn word_among(&mut self, words: &[&str]) -> Option<&'t str> {
        self.attempt(|c| c.word().filter(|word| words.iter().any(|known| known.eq_ignore_ascii_case(word))))
    }

    /// Passes `phrase`, which is in lower case, if it is next in any letter case and does not end inside a word.
    pub fn phrase(&mut self, phrase: &str) -> bool {
        let mut chars = self.0.chars();
        let lower = |c: char| if c.is_ascii() { Some(c.to_ascii_lowercase()) } else { c.to_lowercase().next() };
        let fits = phrase.chars().all(|wanted| chars.next().and_then(lower) == Some(wanted));
        let is_spelled = |c: char| c.is_alphabetic() && c < '\u{3000}';
        let is_whole = fits && !(phrase.ends_with(is_spelled) && chars.as_str().starts_with(is_spelled));
        if is_whole {
            self.0 = chars.as_str();
        }
        is_whole
    }

    /// Passes the first of `phrases`, which are apart by `|`, that is next.
    pub fn phrase_among(&mut self, phrases: &str) -> bool {
        self.0.starts_with(|c: char| c.is_alphabetic() || c == '\'') && phrases.split('|').any(|one| self.phrase(one))
    }
}

/// The offsets in `text` at which a run of digits or of letters starts.
pub(super) fn starts(text: &str) -> impl Iterator<Item = usize> {
    let mut previous = (false, false);
    text.char_indices().filter_map(move |(at, c)| {
        let class = (c.is_ascii_digit(), c.is_alphabetic());
        (std::mem::replace(&mut previous, class) != class && class != (false, false)).then_some(at)
    })
}
