//! The first number in a text, as people around the world write numbers.
//!
//! Whatever stands next to the digits and could change their value is either read or makes the number fail.

mod currency;
mod evidence;
mod scale;
mod sign;
#[cfg(test)]
mod tests;

use self::currency::Currency;
use self::evidence::{Clues, TwoWay};
pub use self::evidence::{Custom, Evidence, two_way_numbers};
use self::sign::MINUS_SIGNS;
use super::decimal::Decimal;
use super::digits::{self, RAISED_DIGITS, split_digits, starts_with_digit};

/// Stands where one element's digits run into the next one's.
pub(super) const SEAM: char = '¦';
const GROUP_MARKS: [char; 13] =
    [' ', '\u{a0}', '\u{2007}', '\u{2009}', '\u{202f}', '\'', '’', '‘', '´', '`', '_', '٬', '，'];
/// Between digits, these start another number: a range, a size, a rating, a list.
const SEPARATORS: &str = "xX×/|;+=~〜～%*()[]<>&#@、，•…→";
/// Each sign with the decimal places that it stands for.
const FRACTION_SIGNS: [(char, &str); 9] = [
    ('½', "5"),
    ('¼', "25"),
    ('¾', "75"),
    ('⅛', "125"),
    ('⅜', "375"),
    ('⅝', "625"),
    ('⅞', "875"),
    ('⅕', "2"),
    ('⅒', "1"),
];

/// Each message completes a sentence whose subject is the text.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum NumberError {
    #[error("holds no number")]
    Missing,
    #[error("is a spreadsheet's error")]
    Spreadsheet,
    #[error("reads two ways; say which mark is the decimal one, with decimal_mark = \",\" or \".\"")]
    TwoReadings,
    #[error("does not fit the given decimal_mark")]
    AgainstMark,
    #[error("has digits grouped as in no number; pick out the number with `re`")]
    Grouping,
    #[error("has more digits next to the number, which may belong to it; pick out the number with `re`")]
    UnreadDigits,
    #[error("has a scale that cannot be read for certain; pick out the digits with `re`, and multiply in `then`")]
    UnknownScale,
    #[error("may be negative; pick out the digits with `re`, and set the sign in `then`")]
    Sign,
    #[error("has digits that the page's markup hides or sets apart; convert the element itself, not its text")]
    Joined,
    #[error("is not a whole number")]
    NotWhole,
    #[error("is out of range")]
    OutOfRange,
}

/// What the spider says about a number.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NumberReader {
    /// `.` or `,`.
    pub decimal_mark: Option<char>,
    /// Whether its type is `int`.
    pub is_whole: bool,
}

impl NumberReader {
    pub fn read(self, text: &str, evidence: &dyn Evidence) -> Result<Decimal, NumberError> {
        if text.starts_with("#DIV/0") {
            return Err(NumberError::Spreadsheet);
        }
        // Text from JSON may still hold `&#163;`, whose digits are not the number.
        let text = if text.contains('&') { htmlize::unescape(text) } else { text.into() };
        let text = digits::normalize(&text);
        let start = text.find(|c: char| c.is_ascii_digit() || is_fraction_sign(c)).ok_or(NumberError::Missing)?;
        let (before, rest) = text.split_at(start);
        let (before, Numeral { mut number, mut rest, .. }) = match without_leading_mark(before) {
            Some(lead) => (lead, self.read_fraction(before, rest)?),
            None => {
                let mut settle = |number: &TwoWay| self.settle(before, number, evidence);
                (before, read_numeral(rest, self.decimal_mark, &mut settle)?)
            }
        };
        let places = -number.exponent;
        if !rest.is_empty() {
            (number, rest) = read_suffix(number, before, rest)?;
        }
        number.is_negative = sign::is_negative(before, rest, places)?;
        Ok(number)
    }

    /// `.5` and `,89`, where `before` ends with the mark.
    fn read_fraction<'t>(self, before: &str, text: &'t str) -> Result<Numeral<'t>, NumberError> {
        if self.decimal_mark.is_some_and(|given| !before.ends_with(given)) {
            return Err(NumberError::AgainstMark);
        }
        // In German prices, the dash of `-,89` stands for a zero.
        if before.strip_suffix(',').is_some_and(|lead| lead.ends_with(MINUS_SIGNS)) {
            return Err(NumberError::Sign);
        }
        let (digits, rest) = split_digits(text);
        let number = Decimal { is_negative: false, digits: format!("0{digits}"), exponent: -(digits.len() as i64) };
        Ok(Numeral { number, rest, decimal_mark: before.chars().next_back() })
    }

    fn settle(self, before: &str, number: &TwoWay, evidence: &dyn Evidence) -> Result<bool, NumberError> {
        // Cents follow, or a dash in their place as in `1.299,-`.
        let has_dash = number.rest.strip_prefix([',', '.', ':']).is_some_and(|cents| cents.starts_with(MINUS_SIGNS));
        if has_dash || detached_cents(number.rest).is_some() {
            return Ok(false);
        }
        let (leading, trailing) = currencies(before, number.rest);
        let is_scaled = || {
            scale::myriad_power(number.rest.trim_start()).0 > 0
                || scale::power(number.rest, 1, &|| leading.or(trailing).is_some()) != Ok(None)
        };
        let is_scaled = !number.rest.is_empty() && is_scaled();
        // Even a currency with no cents has fractions of a million.
        let currency =
            leading.or(trailing).map(|one| if is_scaled && one == Currency::Whole { Currency::Euro } else { one });
        let clues = Clues { currency, currency_follows: leading.is_none(), is_whole: self.is_whole && !is_scaled };
        number.settle(&clues, evidence)
    }
}

fn is_fraction_sign(c: char) -> bool {
    matches!(c, '¼'..='¾' | '⅐'..='⅞')
}

fn other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// The text before the mark of `.5`, `$.99` or `,89`; but `No.5` and `₹.500` have none.
fn without_leading_mark(before: &str) -> Option<&str> {
    let lead = before.strip_suffix(['.', ','])?;
    let opens = |c: char| c.is_whitespace() || "$£€+(<>~=".contains(c) || MINUS_SIGNS.contains(&c);
    lead.chars().next_back().is_none_or(opens).then_some(lead)
}

/// The currency before a number, and the one after it and its cents or scale.
fn currencies(before: &str, rest: &str) -> (Option<Currency>, Option<Currency>) {
    let lead = before.trim_end().trim_end_matches(MINUS_SIGNS).trim_end_matches('(');
    let rest = rest.trim_start_matches(|c: char| c.is_numeric() || c.is_whitespace() || ".,-–)".contains(c));
    let trailing = Currency::starting(rest).or_else(|| {
        let (word, after) = scale::split_word(rest);
        // The `$` of `5 for $20` is the next number's.
        let found = Currency::starting(after.trim_start_matches('.')).filter(|_| !word.is_empty());
        found.filter(|(_, after)| !starts_with_digit(after.trim_start()))
    });
    (Currency::ending(lead).map(|(currency, _)| currency), trailing.map(|(currency, _)| currency))
}

/// Runs of digits with the marks between them.
struct Numeral<'t> {
    number: Decimal,
    rest: &'t str,
    /// The decimal mark that it has, or that its grouping rules out the other of.
    decimal_mark: Option<char>,
}

/// `settle` says whether the mark of a number that reads two ways is its decimal mark.
fn read_numeral<'t>(
    text: &'t str,
    given_mark: Option<char>,
    settle: &mut dyn FnMut(&TwoWay) -> Result<bool, NumberError>,
) -> Result<Numeral<'t>, NumberError> {
    let (first, mut rest) = split_digits(text);
    let may_group = first.len() <= 3 && !first.starts_with('0');
    let mut digits = String::from(if first.is_empty() { "0" } else { first });
    let mut groups = Groups { is_mark_given: given_mark.is_some(), ..Groups::default() };
    let mut last: Option<(char, usize)> = None;
    while let Some(mark) = rest.chars().next() {
        let (run, after) = split_digits(&rest[mark.len_utf8()..]);
        let continues = match mark {
            '.' | ',' => !run.is_empty(),
            _ => run.len() == 3 && GROUP_MARKS.contains(&mark) && may_group && last.is_none_or(|(c, _)| c == mark),
        };
        if !continues {
            break;
        }
        if let Some(previous) = last.replace((mark, run.len())) {
            groups.add(previous);
        }
        digits.push_str(run);
        rest = after;
    }

    let (mut places, mut decimal_mark) = (0, None);
    if let Some((mark, length)) = last {
        let is_decimal = match (given_mark, groups.mark) {
            _ if !matches!(mark, '.' | ',') => false,
            (Some(given), _) => mark == given,
            (None, Some(group_mark)) => mark != group_mark,
            (None, None) if may_group && length == 3 => {
                settle(&TwoWay { text: &text[..text.len() - rest.len()], mark, rest })?
            }
            (None, None) => true,
        };
        if is_decimal { (places, decimal_mark) = (length, Some(mark)) } else { groups.add((mark, length)) }
    }
    let may_group = may_group || (groups.is_mark_given && !first.starts_with('0'));
    if groups.mark.is_some() && !(may_group && groups.are_regular() && groups.mark != given_mark) {
        return Err(if given_mark.is_some() { NumberError::AgainstMark } else { NumberError::Grouping });
    }
    let decimal_mark = decimal_mark.or(groups.mark.filter(|mark| matches!(mark, '.' | ',')).map(other_mark));
    Ok(Numeral { number: Decimal { is_negative: false, digits, exponent: -(places as i64) }, rest, decimal_mark })
}

/// The groups of a number's whole part, after the first.
#[derive(Default)]
struct Groups {
    mark: Option<char>,
    last_length: usize,
    is_irregular: bool,
    /// Then the other mark can only group, so groups of any custom will do: `1,2345` as in China.
    is_mark_given: bool,
}

impl Groups {
    fn add(&mut self, (mark, length): (char, usize)) {
        // India groups by twos above the thousands: 12,34,567.
        let fits = match length {
            2 => (mark == ',' || self.is_mark_given) && self.last_length < 3,
            3 => true,
            _ => length > 3 && self.is_mark_given && self.last_length != 2,
        };
        self.is_irregular |= !fits || *self.mark.get_or_insert(mark) != mark;
        self.mark = Some(mark);
        self.last_length = length;
    }

    fn are_regular(&self) -> bool {
        !self.is_irregular && self.last_length >= 3
    }
}

/// Applies what follows the digits: an exponent, a fraction, cents or a scale. Gives back the text after that.
fn read_suffix<'t>(mut number: Decimal, before: &str, mut rest: &'t str) -> Result<(Decimal, &'t str), NumberError> {
    if let Some((power, after)) = exponent(rest) {
        number.exponent += i64::from(power);
        return Ok((number, after));
    }
    let suffix = rest;
    let is_money = || currencies(before, suffix) != (None, None);
    if number.exponent == 0
        && let Some((places, after)) = fraction(rest).or_else(|| cents(before, rest, &is_money))
    {
        number.digits.push_str(&places);
        (number.exponent, rest) = (-(places.len() as i64), after);
    }
    if scale::myriad_power(rest.trim_start()).0 > 0 {
        return Ok((scale::add_myriads(number, rest.trim_start()).ok_or(NumberError::UnknownScale)?, rest));
    }
    // Lakhs, where other currencies would have litres or a size.
    if let ("L", after) = scale::split_word(rest)
        && ["₹", "Rs", "INR"].iter().any(|rupee| before.contains(rupee))
    {
        number.exponent += 5;
        return Ok((number, after));
    }
    let whole_digits = number.digits.len() as i64 + number.exponent;
    if let Some((power, after)) = scale::power(rest, whole_digits, &is_money)? {
        // `1 thousand million`, `2 lakh 50 thousand`.
        let next = split_digits(after.trim_start()).1;
        if scale::power(next, 1, &|| false) != Ok(None) {
            return Err(NumberError::UnknownScale);
        }
        number.exponent += power;
        return Ok((number, after));
    }
    if has_unread_digits(&number, before, rest, &is_money) || (number.exponent == 0 && has_smaller_unit(before, rest)) {
        return Err(NumberError::UnreadDigits);
    }
    number.exponent += shared_power(&number, rest, &is_money)?;
    Ok((number, rest))
}

/// `e3`, `×10³` or `x 10^-3`.
fn exponent(rest: &str) -> Option<(i16, &str)> {
    let of_ten = || rest.trim_start().strip_prefix(['×', 'x', '*', '·'])?.trim_start().strip_prefix("10");
    if let Some(raised) = of_ten().filter(|power| power.starts_with(RAISED_DIGITS) || power.starts_with('⁻')) {
        let (digits, after) = split_raised(raised.trim_start_matches('⁻'));
        return Some((digits.parse::<i16>().ok()? * if raised.starts_with('⁻') { -1 } else { 1 }, after));
    }
    let signed = rest.strip_prefix(['e', 'E']).or_else(|| of_ten()?.strip_prefix('^'))?;
    let unsigned = signed.strip_prefix(['+', '-', '−']).unwrap_or(signed);
    let (digits, after) = split_digits(unsigned);
    let sign = if signed.starts_with(['-', '−']) { -1 } else { 1 };
    Some((digits.parse::<i16>().ok()? * sign, after)).filter(|_| !after.starts_with(char::is_alphabetic))
}

/// The superscript digits that open `text`, in ASCII.
fn split_raised(text: &str) -> (String, &str) {
    let after = text.trim_start_matches(RAISED_DIGITS);
    let digit = |c| char::from_digit(RAISED_DIGITS.iter().position(|raised| *raised == c)? as u32, 10);
    (text[..text.len() - after.len()].chars().filter_map(digit).collect(), after)
}

/// The decimal places in `1½` and `31 1/2`.
fn fraction(rest: &str) -> Option<(String, &str)> {
    let by_sign = FRACTION_SIGNS
        .iter()
        .find_map(|(sign, places)| Some(((*places).into(), rest.trim_start().strip_prefix(*sign)?)));
    by_sign.or_else(|| {
        let (numerator, after) = split_digits(rest.strip_prefix([' ', '\u{a0}', '-'])?);
        let (numerator, (denominator, after)) = (numerator.parse::<u32>().ok()?, denominator(after)?);
        let places = (numerator < denominator && denominator != 3).then(|| numerator * 1_000_000 / denominator)?;
        Some((format!("{places:06}").trim_end_matches('0').to_owned(), after))
    })
}

/// The `/4` of a fraction in a measure. Ratings and page counts have other denominators, mostly.
fn denominator(text: &str) -> Option<(u32, &str)> {
    let (digits, after) = split_digits(text.strip_prefix(['/', '⁄'])?);
    let denominator = digits.parse().ok().filter(|number| [2, 3, 4, 8, 16, 32, 64].contains(number))?;
    (!after.starts_with('/')).then_some((denominator, after))
}

/// Two digits that are set apart from the number as only cents are: `19⁹⁹`, `19€⁹⁹`, `12 .99`.
fn detached_cents(rest: &str) -> Option<(String, &str)> {
    let (cents, after) = match rest.strip_prefix(' ').and_then(|rest| rest.strip_prefix(['.', ','])) {
        Some(marked) if starts_with_digit(marked) => {
            let (cents, after) = split_digits(marked);
            (cents.to_owned(), after)
        }
        _ => split_raised(rest.trim_start_matches(|c: char| " .,".contains(c) || currency::is_sign(c))),
    };
    (cents.len() == 2).then_some((cents, after))
}

/// The cents of [`detached_cents`], of the French `19€99`, and of `$119. 95`.
fn cents<'t>(before: &str, rest: &'t str, is_money: &dyn Fn() -> bool) -> Option<(String, &'t str)> {
    // Without a currency, `10¹²` is a power or has a footnote.
    if let Some(found) = detached_cents(rest).filter(|_| rest.starts_with(" .") || rest.starts_with(" ,") || is_money())
    {
        return Some(found);
    }
    let (cents, after) =
        split_digits(["€ ", " € ", "€", ". ", ", ", " . ", " , "].iter().find_map(|mark| rest.strip_prefix(mark))?);
    let fits = match rest.trim_start().starts_with('€') {
        true if rest.trim_start().starts_with("€ ") => after.is_empty() && Currency::ending(before).is_none(),
        // `19€25€` and `€19€25` are two prices.
        true => !after.starts_with(['€', ',', '.', '%']) && Currency::ending(before).is_none(),
        false => {
            let end = Currency::starting(after).map_or(after, |(_, end)| end).trim();
            (end.is_empty() || end.starts_with(['/', '*']) || ["each", "ea"].contains(&end)) && is_money()
        }
    };
    (cents.len() == 2 && fits).then(|| (cents.to_owned(), after))
}

/// Whether digits follow so closely that they may be part of the number.
fn has_unread_digits(number: &Decimal, before: &str, rest: &str, is_money: &dyn Fn() -> bool) -> bool {
    let Some((gap, next)) = rest.char_indices().take(4).find(|(_, c)| c.is_numeric()).map(|(at, _)| rest.split_at(at))
    else {
        return false;
    };
    let (digits, after) = split_digits(next);
    let places = -number.exponent;
    if after.trim_start().starts_with('%') && !gap.contains(['.', ',']) {
        return false;
    }
    let mut glue = gap.chars().filter(|c| !c.is_whitespace());
    match (glue.next(), glue.next(), gap.contains(char::is_whitespace)) {
        // A raised digit or a fraction sign, unless it belongs to a unit, as in `80 m²`.
        (first, ..) if digits.is_empty() => first.is_none_or(|c| !c.is_alphabetic() && !"([/".contains(c)),
        (Some(SEAM), None, is_spaced) => {
            if is_spaced {
                places == 0
            } else {
                places != 2
            }
        }
        (Some('.' | ','), None, true) => places == 0 && digits.len() <= 3 && !after.starts_with(['.', ',', '%']),
        (None, ..) if digits.len() == 3 => places == 3 || (places == 0 && gap.chars().count() > 1),
        (None, ..) => {
            let may_be_cents =
                digits.len() == 2 && (after.is_empty() || (!after.starts_with(['.', ',']) && is_money()));
            places == 0 && (may_be_cents || denominator(after).is_some())
        }
        (Some('.' | ','), Some('.' | ','), false) => true,
        (Some(_), None, false) if places == 0 && denominator(rest).is_some() => {
            denominator(rest).zip(number.digits.parse::<u32>().ok()).is_some_and(|((below, _), above)| above < below)
        }
        // Square and cubic metres.
        (Some('m'), None, false) if matches!(digits, "2" | "3") => false,
        // Two prices, unless the sign stands for the decimal mark, as in `19$99`.
        (Some(sign), None, false) if currency::is_sign(sign) => {
            places == 0 && digits.len() == 2 && after.is_empty() && Currency::ending(before).is_none()
        }
        (Some(glue), None, false) => !SEPARATORS.contains(glue) && !MINUS_SIGNS.contains(&glue),
        _ => false,
    }
}

/// Whether the amount goes on in a smaller unit: `1 hour 30 min`, `12 руб. 50 коп.`, `19 kr 90`, `5 and a half`.
fn has_smaller_unit(before: &str, rest: &str) -> bool {
    const LARGER: &str = "h hr hrs hour hours std min mins minutes ft feet foot lb lbs st stone dollar dollars pounds";
    const SMALLER: &str =
        "m min mins minutes minuten s sec seconds in inch inches oz lb lbs cent cents ct pence gr коп øre öre";
    let is_among = |words: &str, word: &str| words.split(' ').any(|known| known == word.to_lowercase());
    if !rest.contains(|c: char| c.is_ascii_digit()) {
        return rest.starts_with(" and a half");
    }
    let currency = Currency::starting(rest).filter(|_| Currency::ending(before).is_none()).map(|(_, after)| after);
    let after_unit = currency
        .or_else(|| Some(scale::split_word(rest)).filter(|(unit, _)| is_among(LARGER, unit)).map(|(_, after)| after));
    let Some(next) = after_unit.map(|after| after.trim_start_matches(['.', ',', ' ']).trim_start_matches("and "))
    else {
        return rest.strip_prefix(" and ").is_some_and(|next| denominator(split_digits(next).1).is_some());
    };
    let (digits, after) = split_digits(next);
    (1..=2).contains(&digits.len())
        && ((currency.is_some() && after.is_empty()) || is_among(SMALLER, scale::split_word(after).0))
}

/// The scale that the start of a range shares with its end, as in `£30-35k`; but not in `500-2k`.
fn shared_power(start: &Decimal, rest: &str, is_money: &dyn Fn() -> bool) -> Result<i64, NumberError> {
    let joined = rest.trim_start();
    let joined =
        joined.strip_prefix(MINUS_SIGNS).or(joined.strip_prefix(['~', '〜', '～'])).or(joined.strip_prefix("to "));
    let Some(joined) = joined.map(str::trim_start) else { return Ok(0) };
    let end = joined.trim_start_matches(currency::is_sign);
    if !starts_with_digit(end) {
        return Ok(0);
    }
    let Ok(Numeral { number, rest, .. }) = read_numeral(end, None, &mut |number| Ok(number.mark == '.')) else {
        return Ok(0);
    };
    let power = match scale::myriad_power(rest.trim_start()).0 {
        0 => scale::power(rest, number.digits.len() as i64 + number.exponent, is_money)?.map_or(0, |(power, _)| power),
        power => power,
    };
    match start.compare(&number).is_le() {
        // In `$5 - $20k`, each end may well be written in full.
        true if power > 0 && end.len() < joined.len() && start.precision() > 0 => Err(NumberError::UnknownScale),
        true => Ok(power),
        false => Ok(0),
    }
}
