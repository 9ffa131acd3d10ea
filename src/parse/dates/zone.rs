//! Reads the zone that follows a time.

use jiff::tz::{Offset, TimeZone};

use super::cursor::Cursor;

/// Minutes east of Greenwich, and names apart by spaces: RFC 2822's, and others that mean one thing only.
const OFFSETS: [(i32, &str); 21] = [
    (-600, "HST"),
    (-540, "AKST"),
    (-480, "PST AKDT"),
    (-420, "PDT MST"),
    (-360, "MDT CST"),
    (-300, "CDT EST"),
    (-240, "EDT"),
    (-180, "BRT"),
    (0, "WET"),
    (60, "CET MEZ WAT"),
    (120, "CEST MESZ EET SAST"),
    (180, "EEST MSK МСК"),
    (300, "PKT"),
    (420, "WIB"),
    (480, "HKT SGT AWST WITA"),
    (540, "JST KST"),
    (570, "ACST"),
    (600, "AEST"),
    (660, "AEDT"),
    (720, "NZST"),
    (780, "NZDT"),
];

/// The names that hold all year, so that the date decides the offset.
const REGIONS: [(&str, [&str; 2]); 4] = [
    ("America/New_York", ["ET", "Eastern"]),
    ("America/Chicago", ["CT", "Central"]),
    ("America/Denver", ["MT", "Mountain"]),
    ("America/Los_Angeles", ["PT", "Pacific"]),
];

#[derive(Clone, Copy)]
pub(super) enum Zone<'t> {
    /// With the abbreviation that gave it, if one did.
    Fixed(Offset, Option<&'t str>),
    /// A name in the time zone database.
    Region(&'t str),
    /// An abbreviation with several meanings, such as `IST`.
    Unknown(&'t str),
}

/// `Z`, `+01:00`, `-0500`, `GMT+2`, `EST`. Unless `is_precise`, `-12:00` ends a range of times and is no zone.
pub(super) fn read<'t>(cursor: &mut Cursor<'t>, is_precise: bool) -> Option<Zone<'t>> {
    cursor.attempt(|c| {
        if c.skip("(").word_among(&["Z", "UT", "UTC", "GMT"]).is_some() {
            return Some(Zone::Fixed(c.attempt(spaced_offset).unwrap_or(Offset::UTC), None));
        }
        let path = c.0.trim_start_matches('[');
        let path = &path[..path.find(|c: char| !c.is_ascii_alphabetic() && !"/_".contains(c)).unwrap_or(path.len())];
        if path.contains('/') && TimeZone::get(path).is_ok() {
            c.0 = &c.0.trim_start_matches('[')[path.len()..];
            return Some(Zone::Region(path));
        }
        match c.word() {
            Some(name) => named(name, *c),
            None => Some(Zone::Fixed(offset(c, is_precise)?, None)),
        }
    })
}

fn named<'t>(name: &'t str, mut after: Cursor) -> Option<Zone<'t>> {
    let next = after.skip("").word();
    // In lower case, `est` and `cet` are also words.
    let is_name = |known: &str| known == name || (next.is_none() && known.eq_ignore_ascii_case(name));
    if let Some((minutes, _)) = OFFSETS.iter().find(|(_, names)| names.split(' ').any(is_name)) {
        return Some(Zone::Fixed(Offset::from_seconds(minutes * 60).ok()?, Some(name)));
    }
    // Not `Central Park`, nor `Central European Time`.
    let is_region =
        name.len() == 2 || next.is_none_or(|word| ["time", "standard", "daylight"].contains(&&*word.to_lowercase()));
    if let Some((region, _)) = REGIONS.iter().find(|(_, names)| is_region && names.contains(&name)) {
        return Some(Zone::Region(region));
    }
    matches!(name.as_bytes(), [b'A'..=b'Z', b'S' | b'D', b'T']).then_some(Zone::Unknown(name))
}

/// What follows `GMT`. `GMT + 2` has an offset, but the dash of `GMT - 5 March` only parts two things.
fn spaced_offset(cursor: &mut Cursor) -> Option<Offset> {
    if cursor.skip("").phrase("+ ") {
        return unsigned_offset(cursor, 1, true);
    }
    let spaced_minus =
        |c: &mut Cursor| c.phrase("- ").then(|| unsigned_offset(c, -1, true))?.filter(|_| c.0.is_empty());
    cursor.attempt(spaced_minus).or_else(|| offset(cursor, true))
}

fn offset(cursor: &mut Cursor, is_precise: bool) -> Option<Offset> {
    let sign = if cursor.one_of("+-−")? == '+' { 1 } else { -1 };
    unsigned_offset(cursor, sign, is_precise)
}

fn unsigned_offset(cursor: &mut Cursor, sign: i32, is_precise: bool) -> Option<Offset> {
    let (hours, minutes) = match cursor.number(4..=4) {
        Some(digits) => (digits / 100, digits % 100),
        None if sign < 0 && !is_precise => return None,
        None => {
            let hours = cursor.number(1..=2)?;
            let minutes = cursor.attempt(|c| c.one_of(":.").and_then(|_| c.number(2..=2)));
            (hours, minutes.or_else(|| cursor.phrase(".5").then_some(30)).unwrap_or(0))
        }
    };
    // The `+1` of `10:20 +1 day`.
    if { *cursor }.skip("").word_among(&["d", "day", "days"]).is_some() {
        return None;
    }
    Offset::from_seconds(sign * (hours * 60 + minutes) * 60).ok().filter(|_| hours <= 14 && minutes < 60)
}
