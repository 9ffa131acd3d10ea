//! The words and letters that multiply a number: `1.2k`, `3 Mio.`, `1億2000万`.

use super::currency::Currency;
use super::{NumberError, read_numeral};
use crate::parse::decimal::Decimal;
use crate::parse::digits::starts_with_digit;

/// Powers of ten, each with its words in lower case, apart by spaces. A `*` stands for an ending of a few letters.
const WORDS: [(i64, &str); 8] = [
    (12, "trillion* trn tn billionen billon* billón bio bilj* biljoen trilh* trilyon trilion* triliun трлн триллион*"),
    (
        9,
        "billion* bn bln milliard* miliard* miljard* milyar* miliar bilh* mrd mld md mds mdr mia млрд миллиард* мільярд* tỷ tỉ مليار",
    ),
    (7, "crore* करोड़ করোড় কোটি"),
    (
        6,
        "million* millon* millón milhão milhõ* milion* miljo* milyon* millió* mio mln mn mill mnkr mkr juta jt triệu млн миллион* мільйон* مليون ล้าน",
    ),
    (5, "lakh* lac lacs लाख লাখ"),
    (
        3,
        "k thousand* tsd tausend mille mila duizend tusen tusind tys tysi* tis tisíc* tkr ribu rb nghìn ngàn тыс тысяч* тис тисяч* ألف الف آلاف هزار हजार",
    ),
    (2, "hundred hundreds"),
    (0, "millionaire millionaires billionaire billionaires"),
];

/// These may or may not be scales: `mil` is a thousand in Spanish, a million in English and a distance in Swedish.
const DOUBTFUL: &str = "mil bil tril dozen dozens dz bin ezer พัน หมื่น แสน";

/// Only after an amount of money are these scales, and not metres, bytes or tonnes.
const AFTER_MONEY: [(i64, &str); 5] = [(3, "K"), (6, "m mm MM mi tr"), (7, "Cr cr"), (9, "b B bi"), (12, "t T")];

/// What is counted in millions, and never measured in metres.
const AUDIENCES: &str = "views followers subscribers likes downloads users plays visitors people listeners streams";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| match known.strip_suffix('*') {
        Some(stem) => word.strip_prefix(stem).is_some_and(|ending| ending.chars().count() <= 2),
        None => known == word,
    })
}

/// The letters that open `text`, after any space, and what follows them.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let is_letter = |c: char| c.is_alphanumeric() || matches!(c, '\u{900}'..='\u{9ff}' | '\u{e00}'..='\u{e4e}');
    text.split_at(text.find(|c| !is_letter(c)).unwrap_or(text.len()))
}

/// The power of ten that opens `rest`, and what follows it. `digits` is the length of the number's whole part.
pub(super) fn power<'t>(
    rest: &'t str,
    digits: i64,
    is_money: &dyn Fn() -> bool,
) -> Result<Option<(i64, &'t str)>, NumberError> {
    let (word, after) = split_word(rest);
    if word.is_empty() {
        return Ok(None);
    }
    let is_attached = rest.starts_with(word);
    let lower = word.to_lowercase();
    let of_money = AFTER_MONEY.iter().find(|(_, words)| is_among(words, word)).filter(|_| {
        // Not `$3 T-shirt`, `£40 B&B` or `€500 t`.
        (is_attached || !(after.starts_with(['-', '&', '/']) || word == "t")) && is_money()
    });
    let power = match word {
        _ if of_money.is_some() => of_money.map(|(power, _)| *power),
        "M" => Some(6),
        // Kelvin, as in a lamp of 2700K.
        "K" if digits > 3 => None,
        "B" if is_attached => Some(9),
        "m" | "b" if is_among(AUDIENCES, &split_word(after).0.to_lowercase()) => Some(if word == "m" { 6 } else { 9 }),
        _ if is_among(DOUBTFUL, &lower) || word == "Cr" => return Err(NumberError::UnknownScale),
        _ => {
            WORDS.iter().find(|(_, words)| is_among(words, &lower)).map(|(power, _)| *power).or_else(|| prefixed(word))
        }
    };
    Ok(power.filter(|power| *power > 0).map(|power| (power, after)))
}

/// The scale in `TEUR`, `kUSD` or `MSEK`.
fn prefixed(word: &str) -> Option<i64> {
    let (prefix, code) = word.split_at_checked(1).filter(|_| word.len() == 4)?;
    Currency::starting(code).filter(|(_, after)| after.is_empty())?;
    [("k", 3), ("K", 3), ("T", 3), ("M", 6)].into_iter().find_map(|(known, power)| (known == prefix).then_some(power))
}

/// The power of ten of the Chinese, Japanese or Korean units that open `text`, and what follows them.
pub(super) fn myriad_power(text: &str) -> (i64, &str) {
    let (mut power, mut chars) = (0, text.chars());
    loop {
        let rest = chars.as_str();
        power += match chars.next() {
            Some('百' | '백') => 2,
            // Before a unit of measure it means "kilo".
            Some('千' | '천') if !chars.as_str().starts_with(['克', '米', '瓦', '卡']) => 3,
            Some('万' | '萬' | '만') => 4,
            Some('亿' | '億' | '억') => 8,
            Some('兆' | '조') if chars.as_str().starts_with(|c: char| "円元원 ".contains(c) || c.is_ascii_digit()) => {
                12
            }
            _ => return (power, rest),
        };
    }
}

/// Reads `2万`, and sums such as `1億2000万`, each of whose terms is less than the unit before it.
pub(super) fn add_myriads(mut term: Decimal, mut rest: &str) -> Option<Decimal> {
    let (mut total, mut limit) = (0_u128, u128::MAX);
    loop {
        let (power, after) = myriad_power(rest);
        term.exponent += power;
        let after = if power > 0 && rest.starts_with(['만', '억', '조']) { after.trim_start() } else { after };
        let is_last = power == 0 || !starts_with_digit(after);
        if is_last && limit == u128::MAX {
            return Some(term);
        }
        let value =
            term.digits.parse::<u128>().ok()?.checked_mul(10_u128.checked_pow(term.exponent.try_into().ok()?)?)?;
        // In speech `2万5` is 25,000.
        if value >= limit || (power == 0 && value < 10) {
            return None;
        }
        total = total.checked_add(value)?;
        if is_last {
            return Some(Decimal { is_negative: false, digits: total.to_string(), exponent: 0 });
        }
        limit = 10_u128.checked_pow(power.try_into().ok()?)?;
        let numeral = read_numeral(after, None, &mut |number| Ok(number.mark == '.')).ok()?;
        (term, rest) = (numeral.number, numeral.rest);
    }
}
