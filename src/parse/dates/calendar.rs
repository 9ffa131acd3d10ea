//! Finds a date in free text.

use jiff::civil::{Date, Time};

use super::clock::{self, Clock, Reading};
use super::cursor::{Cursor, starts};
use super::months::Months;

pub(super) const ORDINALS: &[&str] = &["st", "nd", "rd", "th", "er", "e", "o", "º", "ª", "ste", "го"];
const JOINING_WORDS: &[&str] = &["of", "de", "del", "di"];
const RANGE: &str = "is a range of days; pick out one with `re`";
const RANGE_WORDS: &[&str] = &["to", "and", "until", "till", "through", "bis", "und", "au", "et", "al", "a", "tot"];

/// A year, a month and a day that are yet to be checked; or why they cannot be told.
type Parts = Result<(i32, i32, i32), &'static str>;

/// The first date in `text`, and the time of day that stands next to it.
pub(super) fn find(text: &str, months: Months) -> Result<(Date, Reading<'_>), &'static str> {
    if let Some(found) = compact(text).or_else(|| Some((counted(text)?, None))) {
        return Ok(found);
    }
    for at in starts(text) {
        let (before, mut cursor) = (&text[..at], Cursor(&text[at..]));
        let mut inner_clock = None;
        let parts = cursor
            .attempt(|c| year_first(c, months))
            .or_else(|| cursor.attempt(|c| all_digits(c, months)))
            .or_else(|| cursor.attempt(|c| day_first(c, months, before)))
            .or_else(|| cursor.attempt(|c| month_first(c, months, &mut inner_clock)));
        if let Some(parts) = parts {
            let date = date(parts?).ok_or("names a day that does not exist")?;
            if opens_range(before, date, months) {
                return Err(RANGE);
            }
            let clock = inner_clock.or_else(|| clock::after(cursor)).or_else(|| clock::before(before));
            return Ok((date, clock));
        }
    }
    Err(if text.len() >= 9 && text.bytes().all(|b| b.is_ascii_digit()) {
        "is no date; for a timestamp, set date_format to \"unix\" or \"unix_ms\""
    } else {
        "holds no date with a day, a month and a four-digit year; `date_format` reads other forms"
    })
}

/// Whether the text before `last` ends in the first half of a range: `5 - `, `5th to `, `28 February – `.
fn opens_range(before: &str, last: Date, months: Months) -> bool {
    let opens = |at: usize| {
        let mut cursor = Cursor(&before[at..]);
        let leading_month = month_name(&mut cursor, months);
        let day = day_number(cursor.skip("."))?;
        cursor.attempt(|c| c.skip(".").word_among(JOINING_WORDS));
        let month = leading_month.or_else(|| month_name(cursor.skip("."), months));
        let is_joined = cursor.skip(".").one_of("-–—&").is_some() || cursor.word_among(RANGE_WORDS).is_some();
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
fn compact(text: &str) -> Option<(Date, Reading<'_>)> {
    let mut cursor = Cursor(text);
    let digits = cursor.number(8..=8)?;
    let date = date((digits / 10_000, digits / 100 % 100, digits % 100))?;
    if cursor.0.is_empty() {
        return Some((date, None));
    }
    cursor.one_of("T")?;
    let digits = cursor.number(6..=6).or_else(|| Some(cursor.number(4..=4)? * 100))?;
    let time = Time::new((digits / 10_000) as i8, (digits / 100 % 100) as i8, (digits % 100) as i8, 0).ok()?;
    clock::skip_fraction(&mut cursor);
    Some((date, Some(Ok(Clock { time, is_end_of_day: false, zone: clock::zone(&mut cursor, true) }))))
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
    Some(if first > 12 || first == second || (mark == '.' && months.puts_day_first()) {
        Ok((year, second, first))
    } else if second > 12 {
        Ok((year, first, second))
    } else {
        Err("may have the day or the month first; say which with `date_format`, such as \"%d/%m/%Y\"")
    })
}

/// `5 March 2024`, `5th of March, 2024`, `05-Mar-2024`, `5 de março de 2024`, `5 tháng 3 năm 2024`.
fn day_first(cursor: &mut Cursor, months: Months, before: &str) -> Option<Parts> {
    let ends_in_digit = |text: &str| text.ends_with(|c: char| c.is_ascii_digit());
    if before.strip_suffix([':', '.']).is_some_and(ends_in_digit) {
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

    if before.strip_suffix(['-', '–']).is_some_and(ends_in_digit) {
        return Some(Err(RANGE));
    }
    Some(Ok((year, month, day)))
}

/// The two-digit year of `Tue, 05 Mar 24 10:20 GMT`, to which RFC 2822 gives a century.
fn short_year(cursor: &mut Cursor, before: &str) -> Option<i32> {
    let weekday = before.trim_end().strip_suffix(',')?.get(..3)?;
    let year = cursor.number(2..=2)?;
    let has_time = cursor.0.starts_with(' ') && clock::read(&mut Cursor(cursor.0.trim_start()), false).is_some();
    let is_mail_date = has_time && ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"].contains(&weekday);
    is_mail_date.then_some(year + if year < 50 { 2000 } else { 1900 })
}

/// `March 5th, 2024`, and `Mar 5 10:20:30 +0000 2024` with its time in the middle.
fn month_first<'t>(cursor: &mut Cursor<'t>, months: Months, inner_clock: &mut Reading<'t>) -> Option<Parts> {
    let name = cursor.word()?;
    let day = day_number(cursor.skip(".,-/"))?;
    let month = months.number(name)?;
    let clock = gap(cursor).attempt(|c| clock::read(c, false));
    let year = cursor.skip("").number(4..=4)?;
    *inner_clock = clock;
    Some(Ok((year, month.into(), day)))
}
