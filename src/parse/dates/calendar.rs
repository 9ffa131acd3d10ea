//! Finds a date in free text.

use jiff::civil::{Date, Time};

use super::DateError;
use super::clock::{self, Clock, Lead, Reading};
use super::cursor::{Cursor, starts};
use super::months::Months;
use super::zone;
use crate::parse::digits::{ends_with_digit, split_digits, starts_with_digit};

pub(super) const ORDINALS: &[&str] = &["st", "nd", "rd", "th", "er", "e", "o", "º", "ª", "ste", "го"];
const JOINING_WORDS: &[&str] = &["of", "de", "del", "di"];
const RANGE_WORDS: &[&str] = &["to", "and", "until", "till", "through", "bis", "und", "au", "et", "al", "a", "tot"];

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// The eras of other calendars, as they follow a date.
const ERAS: [&str; 12] = ["BC", "B.C", "BCE", "v. Chr", "a.C", "AH", "A.H", "هـ", "ه.ش", "BS", "B.S", "E.C"];
/// Thailand counts from 543 BC.
const THAI_OFFSET: i32 = 543;

/// A year, a month and a day that are yet to be checked; or why they cannot be told.
type Parts = Result<(i32, i32, i32), DateError>;

/// What is known of the dates in a text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Calendar {
    pub months: Months,
    /// The year of a date that states none.
    pub year: Option<i32>,
    /// Whether every year is known to be of our calendar, as in a date that crawl wrote.
    pub is_gregorian: bool,
}

/// A date, and the text around it.
pub(super) struct Found<'t> {
    pub date: Date,
    pub before: &'t str,
    pub after: &'t str,
    /// A time that is part of the date's own form.
    pub clock: Reading<'t>,
}

impl Calendar {
    /// The first date in `text`.
    pub fn find<'t>(self, text: &'t str) -> Result<Found<'t>, DateError> {
        let months = self.months;
        if let Some((parts, clock)) = compact(text) {
            return Ok(Found { date: self.date(parts, text, true)?, before: "", after: "", clock });
        }
        if let Some(date) = counted(text) {
            return Ok(Found { date, before: "", after: "", clock: None });
        }
        for at in starts(text) {
            let (before, mut cursor) = (&text[..at], Cursor(&text[at..]));
            let mut clock = None;
            let (parts, has_year) = match (dated(&mut cursor, months, before, &mut clock), self.year) {
                (Some(parts), _) => (parts?, true),
                (None, Some(year)) => match cursor.attempt(|c| yearless(c, months, before, true)) {
                    Some(parts) => (parts.map(|(month, day)| (year, month, day))?, false),
                    None => continue,
                },
                (None, None) => continue,
            };
            let is_in_digits = !text[at..text.len() - cursor.0.len()].contains(char::is_alphabetic);
            let date = if has_year { self.date(parts, text, is_in_digits)? } else { in_year(parts, before, text)? };
            if opens_range(before, date, months) || (!has_year && closes_range(cursor, months)) {
                return Err(DateError::Range);
            }
            if names_era(cursor.0) {
                return Err(DateError::OtherCalendar);
            }
            // In `12:30 am 5. März`, the `am` is German for "on".
            let before =
                before.strip_suffix(" am ").filter(|_| split_digits(&text[at..]).1.starts_with('.')).unwrap_or(before);
            return Ok(Found { date, before, after: cursor.0, clock });
        }
        Err(match self.locate(text) {
            Some(_) if self.year.is_none() => DateError::NoYear,
            _ if text.len() >= 9 && split_digits(text).1.is_empty() => DateError::Timestamp,
            _ => DateError::NoDate,
        })
    }

    /// The text before and after the first thing that is shaped like a date, valid or not, with a year or without.
    pub fn locate(self, text: &str) -> Option<(&str, &str)> {
        starts(text).find_map(|at| {
            let (before, mut cursor, mut clock) = (&text[..at], Cursor(&text[at..]), None);
            // A time in the middle of the date is left for the caller to read.
            let is_dated =
                cursor.attempt(|c| dated(c, self.months, before, &mut clock).filter(|_| clock.is_none())).is_some();
            let is_date = is_dated || cursor.attempt(|c| yearless(c, self.months, before, false)).is_some();
            is_date.then_some((before, cursor.0))
        })
    }

    /// The year of our calendar that `year`, as `text` states it, stands for.
    pub fn gregorian_year(self, year: i32, text: &str, is_in_digits: bool) -> Result<i32, DateError> {
        let is_in_script = |first, last| text.contains(|c| (first..=last).contains(&c));
        match year {
            _ if self.is_gregorian => Ok(year),
            2400..2700
                if self.months.is_thai() || is_in_script('ก', '๛') || text.contains("B.E") || text.ends_with(" BE") =>
            {
                Ok(year - THAI_OFFSET)
            }
            // Thai and Hebrew years.
            2400..2700 | 5700..5900 => Err(DateError::OtherCalendar),
            // Persian and Islamic years. A `locale` vouches for the Middle Ages.
            1300..1500 if is_in_script('\u{600}', '\u{6ff}') => Err(DateError::OtherCalendar),
            1340..1470 if is_in_digits && !self.months.has_locale() => Err(DateError::OtherCalendar),
            // Nepali years.
            2060..2120 if is_in_script('\u{900}', '\u{97f}') => Err(DateError::OtherCalendar),
            _ => Ok(year),
        }
    }

    fn date(self, (year, month, day): (i32, i32, i32), text: &str, is_in_digits: bool) -> Result<Date, DateError> {
        date((self.gregorian_year(year, text, is_in_digits)?, month, day)).ok_or(DateError::NoSuchDay)
    }
}

fn dated<'t>(cursor: &mut Cursor<'t>, months: Months, before: &str, clock: &mut Reading<'t>) -> Option<Parts> {
    if !starts_with_digit(cursor.0) {
        return cursor.attempt(|c| month_first(c, months, clock));
    }
    cursor
        .attempt(|c| year_first(c, months))
        .or_else(|| cursor.attempt(|c| all_digits(c, months)))
        .or_else(|| cursor.attempt(|c| day_first(c, months, before)))
}

fn names_era(after: &str) -> bool {
    let after = after.trim_start();
    !after.is_empty()
        && ERAS.iter().any(|era| after.strip_prefix(era).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)))
}

/// A date in the year that the spider gave, unless the text speaks against that year.
fn in_year(parts: (i32, i32, i32), before: &str, text: &str) -> Result<Date, DateError> {
    let date = date(parts).ok_or(DateError::NoSuchDay)?;
    let years =
        starts(text).filter_map(|at| Cursor(&text[at..]).number(4..=4)).filter(|year| (1990..2100).contains(year));
    let word = before.trim_end_matches([' ', ',', '.']).rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let word = word.to_lowercase();
    let weekday = WEEKDAYS.iter().position(|name| word.len() >= 3 && name.starts_with(&word));
    let fits_weekday = weekday.is_none_or(|weekday| weekday as i8 == date.weekday().to_monday_zero_offset());
    if fits_weekday && { years }.all(|year| year == parts.0) { Ok(date) } else { Err(DateError::OtherYear) }
}

/// The month and the day of `March 5`, `5 March` or `3月5日`; and, if digits alone count, of `25/12` or `25.12.`.
fn yearless(
    cursor: &mut Cursor,
    months: Months,
    before: &str,
    takes_digits: bool,
) -> Option<Result<(i32, i32), DateError>> {
    if before.strip_suffix([':', '.', '/']).is_some_and(ends_with_digit) {
        return None;
    }
    // With no year to go by, `3 out of 5` and `5 ago` must not pass for October and August.
    let name = |c: &mut Cursor| {
        let is_word = !months.has_locale() && { *c }.word_among(&["out", "ago", "set", "gen", "mag"]).is_some();
        month_name(c, months).filter(|_| !is_word)
    };
    let month_first = |c: &mut Cursor| Some((name(c)?, day_number(c.skip(".-"))?));
    let day_first = |c: &mut Cursor| {
        let day = day_number(c).filter(|_| !c.0.starts_with(',') && !c.0.starts_with(" - "))?;
        Some((name(gap(c))?, day))
    };
    let asian = |c: &mut Cursor| {
        let month = c.number(1..=2)?;
        c.skip("").one_of("月월")?;
        Some((month, c.skip("").number(1..=2)?)).filter(|_| !before.trim_end().ends_with(['年', '년']))
    };
    let in_digits = |c: &mut Cursor| {
        let (first, mark, second) = (c.number(1..=2)?, c.one_of("/.")?, c.number(1..=2)?);
        (mark == '/' || c.one_of(".").is_some()).then(|| month_and_day(first, mark, second, months))
    };
    let named = cursor.attempt(month_first).or_else(|| cursor.attempt(day_first)).or_else(|| cursor.attempt(asian));
    let parts = named.map(Ok).or_else(|| cursor.attempt(in_digits).filter(|_| takes_digits))?;
    // `5 Mar 24` states a year, though not one that can be read.
    let mut next = *cursor;
    let is_glued = starts_with_digit(next.0.trim_start_matches(['/', '.', ':']));
    let has_short_year =
        { *next.skip(",.'’") }.number(2..=2).is_some() && clock::read(&mut next, Lead::default()).is_none();
    Some(if is_glued || has_short_year { Err(DateError::NoDate) } else { parts })
}

/// Whether the `-7` of `March 5-7` or the `to April 2` of `March 5 to April 2` follows.
fn closes_range(mut cursor: Cursor, months: Months) -> bool {
    let is_joined = cursor.skip(".日일").one_of("-–—&~〜").is_some() || cursor.word_among(RANGE_WORDS).is_some();
    cursor.skip("");
    let is_day = starts_with_digit(cursor.0) && clock::read(&mut { cursor }, Lead::default()).is_none();
    is_joined && (is_day || yearless(&mut cursor, months, "", false).is_some())
}

/// Whether the text before `last` ends in the first half of a range: `5 - `, `5th to `, `28 February – `.
fn opens_range(before: &str, last: Date, months: Months) -> bool {
    let opens = |at: usize| {
        let mut cursor = Cursor(&before[at..]);
        let leading_month = month_name(&mut cursor, months);
        let day = day_number(cursor.skip("."))?;
        cursor.attempt(|c| c.skip(".").word_among(JOINING_WORDS));
        let month = leading_month.or_else(|| month_name(cursor.skip("."), months));
        let is_joined = cursor.skip(".").one_of("-–—&/").is_some() || cursor.word_among(RANGE_WORDS).is_some();
        // Not `Issue 12 - 5 March 2024`, nor the minutes of `10:20 - 25 March 2024`.
        let is_day = month.is_some() || (day < last.day().into() && !before[..at].ends_with([':', '.']));
        Some(is_joined && is_day && cursor.skip("").0.is_empty())
    };
    starts(before).any(|at| opens(at) == Some(true))
}

fn date((year, month, day): (i32, i32, i32)) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// `20240305` and `20240305T102030Z`, as the whole text only: elsewhere eight digits are more likely an identifier.
fn compact(text: &str) -> Option<((i32, i32, i32), Reading<'_>)> {
    let mut cursor = Cursor(text);
    let digits = cursor.number(8..=8)?;
    let parts = Some((digits / 10_000, digits / 100 % 100, digits % 100)).filter(|parts| date(*parts).is_some())?;
    if cursor.0.is_empty() {
        return Some((parts, None));
    }
    cursor.one_of("T")?;
    let digits = cursor.number(6..=6).or_else(|| Some(cursor.number(4..=4)? * 100))?;
    let time = Time::new((digits / 10_000) as i8, (digits / 100 % 100) as i8, (digits % 100) as i8, 0).ok()?;
    clock::skip_fraction(&mut cursor);
    Some((parts, Some(Ok(Clock { zone: zone::read(&mut cursor, true), ..Clock::at(time) }))))
}

/// ISO 8601's `2024-W10-2` and `2024-065`, as the whole text only.
fn counted(text: &str) -> Option<Date> {
    let format = match text.as_bytes() {
        [_, _, _, _, b'-', b'W', ..] => "%G-W%V-%u",
        [_, _, _, _, b'-', b'0'..=b'3', b'0'..=b'9', b'0'..=b'9'] => "%Y-%j",
        _ => return None,
    };
    jiff::fmt::strtime::parse(format, text).and_then(|fields| fields.to_date()).ok()
}

fn month_name(cursor: &mut Cursor, months: Months) -> Option<i32> {
    cursor.attempt(|c| months.number(c.word()?)).map(i32::from)
}

fn day_number(cursor: &mut Cursor) -> Option<i32> {
    let day = cursor.number(1..=2)?;
    cursor.attempt(|c| c.skip("-.°").word_among(ORDINALS));
    Some(day)
}

/// Passes what may stand between the parts of a date that spells out its month.
fn gap<'c, 't>(cursor: &'c mut Cursor<'t>) -> &'c mut Cursor<'t> {
    cursor.skip(".,-/°").word_among(JOINING_WORDS);
    cursor.skip("")
}

/// `2024-03-05`, `2024/3/5`, `2024. 3. 5.`, `2024年3月5日`, `2024 Mar 5`.
fn year_first(cursor: &mut Cursor, months: Months) -> Option<Parts> {
    let year = cursor.number(4..=4)?;
    let in_digits = |c: &mut Cursor| {
        let mark = c.skip("").one_of("-/.年년")?;
        let month = c.skip("").number(1..=2)?;
        c.skip("").one_of("-/.月월").filter(|second| *second == mark || !second.is_ascii())?;
        Some((month, c.skip("").number(1..=2)?))
    };
    let by_name = |c: &mut Cursor| {
        let (month, day) = (month_name(c.skip(".-/"), months)?, day_number(c.skip(".-/"))?);
        // In `Fair 2023 March 5, 2024` the year is the later one.
        gap(&mut { *c }).number(4..=4).is_none().then_some((month, day))
    };
    let (month, day) = cursor.attempt(in_digits).or_else(|| cursor.attempt(by_name))?;
    Some(Ok((year, month, day)))
}

/// `25/12/2024` and `12/25/2024`, which have one reading, and `03/04/2024`, which has two.
fn all_digits(cursor: &mut Cursor, months: Months) -> Option<Parts> {
    let first = cursor.number(1..=2)?;
    let mark = cursor.one_of("/.-")?;
    let second = cursor.skip("").number(1..=2)?;
    cursor.one_of("/.-").filter(|other| *other == mark)?;
    let year = cursor.skip("").number(4..=4)?;
    Some(month_and_day(first, mark, second, months).map(|(month, day)| (year, month, day)))
}

fn month_and_day(first: i32, mark: char, second: i32, months: Months) -> Result<(i32, i32), DateError> {
    if first > 12 || first == second || (mark == '.' && months.puts_day_first()) {
        Ok((second, first))
    } else if second > 12 {
        Ok((first, second))
    } else {
        Err(DateError::DayOrMonth)
    }
}

/// `5 March 2024`, `5th of March, 2024`, `05-Mar-2024`, `5 de março de 2024`, `5 tháng 3 năm 2024`.
fn day_first(cursor: &mut Cursor, months: Months, before: &str) -> Option<Parts> {
    if before.strip_suffix([':', '.']).is_some_and(ends_with_digit) {
        return None;
    }
    let day = day_number(cursor)?;
    // `Vol. 12, March 2024` and `Issue 3 - March 2024` name no day.
    if cursor.0.starts_with(',') || cursor.0.starts_with(" - ") {
        return None;
    }
    let month = month_name(gap(cursor), months).or_else(|| {
        cursor.word_among(&["tháng", "thg"])?;
        let month = cursor.skip("").number(1..=2)?;
        cursor.skip(",").word_among(&["năm"]);
        Some(month)
    })?;
    let year = gap(cursor).number(4..=4).or_else(|| short_year(cursor, before))?;

    if before.strip_suffix(['-', '–']).is_some_and(ends_with_digit) {
        return Some(Err(DateError::Range));
    }
    Some(Ok((year, month, day)))
}

/// The two-digit year of `Tue, 05 Mar 24 10:20 GMT`, to which RFC 2822 gives a century.
fn short_year(cursor: &mut Cursor, before: &str) -> Option<i32> {
    let weekday = before.trim_end().strip_suffix(',')?.get(..3)?;
    let year = cursor.number(2..=2)?;
    let has_time =
        cursor.0.starts_with(' ') && clock::read(&mut Cursor(cursor.0.trim_start()), Lead::default()).is_some();
    let is_mail_date = has_time && ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"].contains(&weekday);
    is_mail_date.then_some(year + if year < 50 { 2000 } else { 1900 })
}

/// `March 5th, 2024`, and `Mar 5 10:20:30 +0000 2024` with its time in the middle.
fn month_first<'t>(cursor: &mut Cursor<'t>, months: Months, inner_clock: &mut Reading<'t>) -> Option<Parts> {
    let name = cursor.word()?;
    let day = day_number(cursor.skip(".,-/"))?;
    let month = months.number(name)?;
    let clock = gap(cursor)
        .attempt(|c| clock::read(c, Lead::default()).filter(|_| split_digits(c.0.trim_start()).0.len() == 4));
    let year = cursor.skip("").number(4..=4)?;
    *inner_clock = clock;
    Some(Ok((year, month.into(), day)))
}
