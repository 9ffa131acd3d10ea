//! Whether `1,234` or `1.234` is a thousand and more, or one and a fraction.

use super::NumberError;
use super::currency::Currency;

/// How a language or a column writes numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Custom {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
    /// `1 234,5`. A point is foreign here, so it may mean either.
    CommaAndSpace,
    /// Both are in use.
    Mixed,
}

/// Languages and regions apart by spaces. A region's own entry beats its language's.
const CUSTOMS: [(Custom, &str); 4] = [
    (
        Custom::Point,
        "en zh ja ko th he hi bn ta te ml kn mr gu pa ur ms fil tl ga cy mt sw fa de-ch de-li it-ch es-mx es-us es-pr \
         es-do es-gt es-hn es-ni es-pa es-sv es-pe",
    ),
    (
        Custom::Comma,
        "de it nl pt tr id vi el da ro hr sr sl bs mk is ca eu gl az lb fr-be fr-lu es-es es-ar es-cl es-co es-uy es-ve \
         es-ec es-bo es-py",
    ),
    (Custom::CommaAndSpace, "fr ru uk be pl cs sk hu bg sv no nb nn fi et lv lt kk uz ka hy sq af es-cr"),
    (Custom::Mixed, "es ar fr-ch"),
];

impl Custom {
    /// The custom of a language tag such as `pt-BR`.
    pub fn of_language(tag: &str) -> Option<Self> {
        let tag = tag.trim().to_ascii_lowercase().replace('_', "-");
        let find = |tag: &str| CUSTOMS.iter().find(|(_, tags)| tags.split(' ').any(|known| known == tag));
        find(&tag).or_else(|| find(tag.split('-').next()?)).map(|(custom, _)| *custom)
    }

    /// The custom that the cells of a column show.
    pub fn of_column<'c>(cells: impl Iterator<Item = &'c str>) -> Option<Self> {
        let (mut shown, mut has_plain, mut round_mark) = (Vec::new(), false, None);
        for cell in cells {
            let mut two_way = None;
            let numeral = cell.find(|c: char| c.is_ascii_digit()).and_then(|start| {
                let mut note = |number: &TwoWay| {
                    two_way = Some((number.mark, number.text.ends_with('0')));
                    Ok(false)
                };
                super::read_numeral(&cell[start..], None, &mut note).ok()
            });
            match (two_way, numeral.map(|numeral| numeral.decimal_mark)) {
                (Some((mark, is_round)), _) => round_mark = round_mark.or(is_round.then_some(mark)),
                (None, Some(Some(mark))) if !shown.contains(&mark) => shown.push(mark),
                (None, Some(None)) => has_plain |= !matches!(cell, "0"),
                (None, _) => {}
            }
        }
        // Whatever wrote `1.200` as a fraction would have written `950` as `950.000`.
        let implied = round_mark.filter(|_| has_plain).map(super::other_mark);
        match shown.first().copied().or(implied)? {
            _ if shown.len() > 1 => Some(Self::Mixed),
            '.' => Some(Self::Point),
            _ => Some(Self::Comma),
        }
    }
}

/// What surrounds a text. It is asked only about a number that reads two ways.
pub trait Evidence {
    /// The custom of the CSV column that `number` comes from.
    fn column(&self, _number: &str) -> Option<Custom> {
        None
    }

    /// The custom of the page's language.
    fn language(&self) -> Option<Custom> {
        None
    }

    /// Whether `number` comes from the text that the page shows, as opposed to an attribute or JSON. `None` if it may
    /// come from either.
    fn is_shown(&self, _number: &str) -> Option<bool> {
        Some(false)
    }
}

/// For a text that stands alone.
impl Evidence for () {}

/// A number with one mark, which has one to three digits before it and three after it.
pub(super) struct TwoWay<'t> {
    pub text: &'t str,
    pub mark: char,
    /// What follows it.
    pub rest: &'t str,
}

/// What the text itself and the type say about a [`TwoWay`] number.
pub(super) struct Clues {
    pub currency: Option<Currency>,
    pub currency_follows: bool,
    pub is_whole: bool,
}

impl TwoWay<'_> {
    /// Whether the mark is the decimal mark.
    pub fn settle(&self, clues: &Clues, evidence: &dyn Evidence) -> Result<bool, NumberError> {
        let verdict = match evidence.column(self.text) {
            Some(Custom::Mixed) => None,
            Some(custom) => Some((custom == Custom::Point) == (self.mark == '.')),
            None => {
                let by_language = evidence.language().map(|custom| self.by_language(custom, clues));
                let alone = self.alone(clues, evidence);
                // Finding out what the page shows is costly, so it waits until it matters.
                match by_language.filter(|verdict| *verdict != alone) {
                    Some(verdict) => evidence.is_shown(self.text).and_then(|shown| if shown { verdict } else { alone }),
                    None => alone,
                }
            }
        };
        verdict.ok_or(NumberError::TwoReadings)
    }

    /// `None` for doubt, here and in [`TwoWay::by_language`].
    fn alone(&self, clues: &Clues, evidence: &dyn Evidence) -> Option<bool> {
        match (self.mark, clues.currency) {
            (_, Some(Currency::Whole)) => Some(false),
            ('.', Some(Currency::Mils | Currency::Point)) if clues.is_whole => None,
            // Programs write the quantity five as `5.000`.
            ('.', None) if clues.is_whole && self.text.ends_with("000") => {
                (evidence.is_shown(self.text) == Some(true)).then_some(false)
            }
            _ if clues.is_whole => Some(false),
            ('.', Some(Currency::Comma)) => Some(false),
            ('.', Some(Currency::Dollar | Currency::Euro)) => None,
            ('.', _) => Some(true),
            (_, Some(Currency::Comma | Currency::Mils)) => None,
            (_, Some(Currency::Euro)) if clues.currency_follows => None,
            _ => Some(false),
        }
    }

    fn by_language(&self, custom: Custom, clues: &Clues) -> Option<bool> {
        use Currency::{Comma, Dollar, Euro, Mils, Point, Whole};
        let leading = clues.currency.filter(|_| !clues.currency_follows);
        match (custom, self.mark, clues.currency) {
            (_, _, Some(Whole)) | (Custom::Point, ',', _) => Some(false),
            (Custom::Point, _, Some(Comma | Euro)) => None,
            (Custom::Point, _, _) => (!clues.is_whole).then_some(true),
            (Custom::Mixed, '.', Some(Mils)) => Some(true),
            (_, '.', Some(Mils)) => None,
            (Custom::Mixed, _, _) if clues.is_whole => Some(false),
            (Custom::Mixed, mark, Some(Comma | Euro)) => Some(mark == ','),
            (Custom::Mixed, ',', Some(Dollar | Point)) => Some(false),
            (Custom::Mixed, _, _) => None,
            (Custom::CommaAndSpace, '.', None) if !clues.is_whole => None,
            (Custom::Comma | Custom::CommaAndSpace, '.', _) => Some(false),
            (Custom::Comma | Custom::CommaAndSpace, _, _) => {
                (!clues.is_whole && !matches!(leading, Some(Dollar | Point))).then_some(true)
            }
        }
    }
}

/// Each number in `text` that has the shape of a [`TwoWay`].
pub fn two_way_numbers(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !(c.is_ascii_digit() || c == '.' || c == ','));
    runs.map(|run| run.trim_matches(['.', ','])).filter(|run| {
        let parts = run.split_once(['.', ',']);
        parts.is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3 && !rest.contains(['.', ',']))
    })
}
