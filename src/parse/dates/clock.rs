//! Reads a time of day and its zone.

use jiff::civil::Time;
use jiff::tz::Offset;

use super::cursor::{Cursor, starts};
use crate::parse::number::split_digits;

/// How far from its date a time may stand, in bytes: room for ` (Tuesday), starting at `.
const REACH: usize = 32;

/// After these, `10.20` is a time and no price.
const TIME_WORDS: [&str; 8] = ["um", "om", "alle", "ore", "às", "las", "kl.", "в"];

/// Hours east of Greenwich: RFC 2822's names, and others that mean one thing only.
const ZONE_NAMES: [(i8, &[&str]); 12] = [
    (-8, &["PST"]),
    (-7, &["PDT", "MST"]),
    (-6, &["MDT", "CST"]),
    (-5, &["CDT", "EST"]),
    (-4, &["EDT"]),
    (1, &["CET", "MEZ"]),
    (2, &["CEST", "MESZ", "EET"]),
    (3, &["EEST", "MSK", "МСК"]),
    (8, &["HKT", "SGT"]),
    (9, &["JST", "KST"]),
    (10, &["AEST"]),
    (11, &["AEDT"]),
];

#[derive(Clone, Copy)]
pub(super) struct Clock<'t> {
    pub time: Time,
    /// `24:00`, which is midnight of the next day.
    pub is_end_of_day: bool,
    pub zone: Option<Zone<'t>>,
}

#[derive(Clone, Copy)]
pub(super) struct Zone<'t> {
    pub offset: Offset,
    /// The abbreviation that gave the offset, if one did.
    pub name: Option<&'t str>,
}

/// A time, or the reason why something shaped like one is none.
pub(super) type Reading<'t> = Option<Result<Clock<'t>, &'static str>>;

/// The time that the first number after a date starts.
pub(super) fn after(mut cursor: Cursor<'_>) -> Reading<'_> {
    if cursor.attempt(|c| c.skip(",").word_among(&["at"]).and_then(|_| c.skip("").word_among(&["noon"]))).is_some() {
        return Some(Ok(Clock {
            time: jiff::civil::time(12, 0, 0, 0),
            is_end_of_day: false,
            zone: zone(&mut cursor, false),
        }));
    }
    let (lead, rest) = cursor.0.split_at(cursor.0.bytes().take(REACH).position(|b| b.is_ascii_digit())?);
    // `2024-03-05+01:00` is a date with a zone.
    if lead == "+" || (lead == "-" && rest.len() == 5 && rest.ends_with(":00")) {
        return None;
    }
    cursor.0 = rest;
    let is_announced = lead.split_whitespace().next_back().is_some_and(|word| TIME_WORDS.contains(&word));
    let is_expected = is_announced && rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
    read_in_half(&mut cursor, lead.eq_ignore_ascii_case("T") || is_expected, asian_half(lead))
}

/// The first time in the text just before a date.
pub(super) fn before(text: &str) -> Reading<'_> {
    let mut near = starts(text).filter(|at| text.len() - at <= REACH && !text[..*at].ends_with(':'));
    near.find_map(|at| read(&mut Cursor(&text[at..]), false))
}

/// `10:20`, `10:20:30.5+01:00`, `3 pm`, `10h20`, `10.20 Uhr`, `10時20分`. After ISO's `T`, an hour is enough.
pub(super) fn read<'t>(cursor: &mut Cursor<'t>, is_iso: bool) -> Reading<'t> {
    read_in_half(cursor, is_iso, None)
}

fn read_in_half<'t>(cursor: &mut Cursor<'t>, is_iso: bool, is_afternoon: Option<bool>) -> Reading<'t> {
    let hour = cursor.number(1..=2)?;
    let (mut minute, mut second) = (None, None);
    let mark = cursor.one_of(":：.").or_else(|| cursor.attempt(hour_sign));
    if mark.is_some() {
        minute = cursor.number(if mark == Some('h') { 1..=2 } else { 2..=2 });
        second = cursor.attempt(|c| c.one_of(":：.分분").and_then(|_| c.skip("").number(1..=2)));
        if second.is_some() {
            skip_fraction(cursor);
        }
    }
    let is_afternoon = cursor.attempt(half_of_day).or(is_afternoon);
    let has_unit = cursor.attempt(|c| c.skip("").word_among(&["Uhr", "uur", "h", "hrs"])).is_some();
    let is_time = match mark {
        Some(':' | '：') => minute.is_some(),
        Some('h') => true,
        Some(_) if second.is_some() => !cursor.0.starts_with('.'),
        _ => is_iso || has_unit || is_afternoon.is_some(),
    };
    if !is_time {
        return None;
    }
    let hour = match is_afternoon {
        Some(is_afternoon) if hour <= 12 => hour % 12 + 12 * i32::from(is_afternoon),
        _ => hour,
    };
    let zone = zone(cursor, is_iso || second.is_some() || cursor.0.starts_with(" -0"));
    let (minute, second) = (minute.unwrap_or(0) as i8, second.unwrap_or(0) as i8);
    let is_end_of_day = (hour, minute, second) == (24, 0, 0);
    let time = Time::new(if is_end_of_day { 0 } else { hour as i8 }, minute, second - i8::from(second == 60), 0);
    Some(time.map(|time| Clock { time, is_end_of_day, zone }).or(Err("names a time that does not exist")))
}

/// The `h` of `10h20`, or its like in East Asia.
fn hour_sign(cursor: &mut Cursor) -> Option<char> {
    cursor.skip("").one_of("時时点點시").map(drop).or_else(|| cursor.word_among(&["h"]).map(drop))?;
    cursor.attempt(|c| c.skip("").0.starts_with(|c: char| c.is_ascii_digit()).then_some(()));
    Some('h')
}

pub(super) fn skip_fraction(cursor: &mut Cursor) {
    if let Some((digits, rest)) = cursor.0.strip_prefix(['.', ',']).map(split_digits)
        && !digits.is_empty()
    {
        cursor.0 = rest;
    }
}

/// Whether `am`, `PM` or `p. m.` is the afternoon.
fn half_of_day(cursor: &mut Cursor) -> Option<bool> {
    let half = cursor.skip("").one_of("apAP")?;
    cursor.skip(".").word_among(&["m"])?;
    cursor.one_of(".");
    Some(half.eq_ignore_ascii_case(&'p'))
}

/// East Asian languages name the half of the day before the hour.
fn asian_half(lead: &str) -> Option<bool> {
    let ends_in = |words: &[&str]| words.iter().any(|word| lead.trim_end().ends_with(word));
    let is_afternoon = ends_in(&["下午", "晚上", "午後", "오후"]);
    (is_afternoon || ends_in(&["上午", "凌晨", "午前", "오전"])).then_some(is_afternoon)
}

/// `Z`, `+01:00`, `-0500`, `GMT+2`, `EST`. Unless `is_precise`, `-12:00` ends a range of times and is no zone.
pub(super) fn zone<'t>(cursor: &mut Cursor<'t>, is_precise: bool) -> Option<Zone<'t>> {
    cursor.attempt(|c| {
        if c.skip("(").word_among(&["Z", "UT", "UTC", "GMT"]).is_some() {
            return Some(Zone { offset: c.attempt(|c| offset(c.skip(""), true)).unwrap_or(Offset::UTC), name: None });
        }
        if let Some(name) = c.word() {
            let (hours, _) = ZONE_NAMES.iter().find(|(_, names)| names.contains(&name))?;
            return Some(Zone { offset: Offset::from_hours(*hours).ok()?, name: Some(name) });
        }
        Some(Zone { offset: offset(c, is_precise)?, name: None })
    })
}

fn offset(cursor: &mut Cursor, is_precise: bool) -> Option<Offset> {
    let sign = if cursor.one_of("+-−")? == '+' { 1 } else { -1 };
    let (hours, minutes) = match cursor.number(4..=4) {
        Some(digits) => (digits / 100, digits % 100),
        None if sign < 0 && !is_precise => return None,
        None => (cursor.number(1..=2)?, cursor.attempt(|c| c.one_of(":").and_then(|_| c.number(2..=2))).unwrap_or(0)),
    };
    Offset::from_seconds(sign * (hours * 60 + minutes) * 60).ok().filter(|_| hours <= 14 && minutes < 60)
}
