//! The words that place an hour of the twelve-hour clock in the day.

use super::cursor::{Cursor, starts};
use crate::parse::digits::ends_with_digit;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DayPart {
    Am,
    Pm,
    Midday,
    Evening,
    Night,
}

const WORDS: [(DayPart, &str); 5] = [
    (
        DayPart::Am,
        "morning|morgens|vormittags|vormittag|früh|matin|mañana|madrugada|manhã|mattina|mattino|ochtends|утра|rano|pagi|\
         sáng|öö|π.μ|صباحا|صباحاً|पूर्वाह्न|सुबह|上午|早上|早晨|凌晨|午前|오전|새벽|아침",
    ),
    (
        DayPart::Pm,
        "afternoon|nachmittags|nachmittag|après-midi|tarde|pomeriggio|middags|południu|sore|chiều|ös|μ.μ|مساء|مساءً|nm|e.m|ip|अपराह्न|下午|午後|오후",
    ),
    (DayPart::Midday, "noon|midday|mittags|midi|mediodía|meio-dia|mezzogiorno|дня|полдень|siang|trưa|दोपहर|中午|正午"),
    (DayPart::Evening, "evening|abends|abend|soir|sera|avonds|вечера|wieczorem|tối|शाम|בערב|傍晚|晚上|晚间|저녁"),
    (
        DayPart::Night,
        "night|tonight|midnight|nachts|mitternacht|minuit|noche|medianoche|noite|notte|mezzanotte|ночи|полночь|malam|रात|深夜|夜|밤",
    ),
];

/// What may stand between an hour and its part of the day.
const LINKS: &str = "in the|at|this|de la|de l'|del|du|da|di|della|am|'s|po";

/// After these, the German `am` means "on".
const GERMAN_DAYS: &str = "montag|dienstag|mittwoch|donnerstag|freitag|samstag|sonnabend|sonntag";

impl DayPart {
    /// The hour of the 24-hour clock; `None` for `17:00 am`.
    pub fn apply(self, hour: i32) -> Option<i32> {
        Some(match (self, hour) {
            (Self::Am, 13..) | (Self::Evening, 0 | 12) => return None,
            (Self::Am | Self::Night, 12) => 0,
            (Self::Am, _) | (Self::Night, 0..=5) | (Self::Midday, 10 | 11) | (_, 12..) => hour,
            _ => hour + 12,
        })
    }

    /// The one that follows an hour: `pm`, `a. m.`, `in the evening`.
    pub fn after(cursor: &mut Cursor) -> Option<Self> {
        if !cursor.0.trim_start().starts_with(|c: char| c.is_alphabetic() || c == '\'') {
            return None;
        }
        let in_words = |c: &mut Cursor| {
            Self::word(c.skip("")).or_else(|| c.phrase_among(LINKS).then(|| Self::word(c.skip("")))?)
        };
        let by_letter = |c: &mut Cursor| {
            let letter = if c.0.starts_with(['a', 'p']) {
                c.word()?
            } else {
                c.skip("").word().filter(|w| !w.is_ascii() || w.len() == 2)?
            };
            [("a", Self::Am), ("p", Self::Pm), ("SA", Self::Am), ("CH", Self::Pm), ("ص", Self::Am), ("م", Self::Pm)]
                .into_iter()
                .find_map(|(known, part)| (known == letter).then_some(part))
        };
        cursor.attempt(in_words).or_else(|| cursor.attempt(Self::latin)).or_else(|| cursor.attempt(by_letter))
    }

    /// The one that `lead` ends with, since East Asian languages put it before the hour.
    pub fn before(lead: &str) -> Option<Self> {
        let lead = lead.trim_end();
        let capitals = [("AM", Self::Am), ("PM", Self::Pm), ("ÖÖ", Self::Am), ("ÖS", Self::Pm)];
        let is_last_word = |word: &str| {
            lead.strip_suffix(word).is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphabetic() && c < '\u{3000}'))
        };
        if lead.ends_with(|c: char| c < '\u{3000}') {
            return capitals.into_iter().find_map(|(word, part)| is_last_word(word).then_some(part));
        }
        WORDS.iter().find(|(_, words)| words.split('|').any(|word| lead.ends_with(word))).map(|(part, _)| *part)
    }

    /// Each one anywhere in `text`, with the text from there on.
    pub fn all_in(text: &str) -> impl Iterator<Item = (Self, &str)> {
        let asian = text.char_indices().filter(|(_, c)| *c >= '\u{3000}').map(|(at, _)| at);
        starts(text).chain(asian).filter_map(|at| {
            let cursor = Cursor(&text[at..]);
            let latin = || {
                Self::latin(&mut { cursor }).filter(|part| *part == Self::Pm || ends_with_digit(text[..at].trim_end()))
            };
            Some((Self::word(&mut { cursor }).or_else(latin)?, cursor.0))
        })
    }

    fn word(cursor: &mut Cursor) -> Option<Self> {
        WORDS.iter().find(|(_, words)| cursor.phrase_among(words)).map(|(part, _)| *part)
    }

    fn latin(cursor: &mut Cursor) -> Option<Self> {
        let may_be_german = cursor.0.starts_with(" am ");
        let letter = cursor.skip("").one_of("apAP")?;
        cursor.skip(".").word_among(&["m"])?;
        let mut next = *cursor;
        let is_german = may_be_german
            && (next.skip("").phrase_among(GERMAN_DAYS)
                || (next.number(1..=2).is_some() && next.one_of(".").is_some()));
        cursor.one_of(".");
        (!is_german).then_some(if letter.eq_ignore_ascii_case(&'p') { Self::Pm } else { Self::Am })
    }
}
