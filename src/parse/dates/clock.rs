//! Reads a time of day, or the start of a range of times.

use jiff::civil::Time;

use super::DateError;
use super::cursor::Cursor;
use super::day_part::DayPart;
use super::zone::{self, Zone};
use crate::parse::digits::{split_digits, starts_with_digit};

const UNITS: &str = "uhr|uur|h|hrs|hr|hs|horas|heures|heure|ч|o'clock|o’clock";
const RANGE_WORDS: &str = "to|until|till|til|through|and|or|bis|und|à|a|et|y|e|tot|до";
/// After these, what looked like a time is a length of time.
const DURATION_WORDS: &str = "ago|read|long|left|atrás|de lecture|de lectura";
/// Minutes in words, which are not read.
const SPOKEN_MINUTES: &str = "y media|y cuarto|menos|et demie|et demi|et quart|moins|e meia|e mezza|e mezzo|一刻|三刻";

#[derive(Clone, Copy)]
pub(super) struct Clock<'t> {
    pub time: Time,
    /// `24:00`, which is midnight of the next day.
    pub is_end_of_day: bool,
    pub zone: Option<Zone<'t>>,
    /// Whether a word marks it as a time of day, so that it is no score or length of a video.
    pub is_marked: bool,
    /// Whether it would be another time if it were in the afternoon.
    pub may_be_pm: bool,
    pub has_minutes: bool,
}

impl Clock<'_> {
    pub fn at(time: Time) -> Self {
        Self { time, is_end_of_day: false, zone: None, is_marked: true, may_be_pm: false, has_minutes: true }
    }
}

/// A time, or the reason why something shaped like one is none.
pub(super) type Reading<'t> = Option<Result<Clock<'t>, DateError>>;

/// What the text before a time says about it.
#[derive(Clone, Copy, Default)]
pub(super) struct Lead {
    /// ISO 8601's `T`, after which an hour is enough.
    pub is_iso: bool,
    /// A word such as `um`, after which `10.20` is a time and no price.
    pub is_announced: bool,
    /// A word such as `Room`, after which a bare number starts no range of times.
    pub is_label: bool,
    pub part: Option<DayPart>,
}

/// One time as it is written.
#[derive(Clone, Copy, Default)]
struct Written {
    hour: i32,
    minute: Option<i32>,
    second: Option<i32>,
    part: Option<DayPart>,
    has_unit: bool,
    /// A bare `6` is a time only at the start of a range.
    stands_alone: bool,
}

/// `10:20`, `10:20:30.5+01:00`, `3 pm`, `10h20`, `10.20 Uhr`, `10時20分`, `noon`, `6 - 8 p.m.`.
pub(super) fn read<'t>(cursor: &mut Cursor<'t>, lead: Lead) -> Reading<'t> {
    let has_leading_zero = cursor.0.starts_with('0');
    let start = Written::read(cursor, lead)?;
    let is_precise = lead.is_iso || start.second.is_some() || cursor.0.starts_with(" -0");
    // `-08:00` is an offset, but `-08:00 PM` ends a range.
    let marked_end = cursor.attempt(|c| start.range_end(c).filter(|end| end.is_marked() || end.second.is_some()));
    let zone = if marked_end.is_none() { zone::read(cursor, is_precise) } else { None };
    let end = marked_end.or_else(|| cursor.attempt(|c| start.range_end(c).filter(|_| zone.is_none())));
    if !start.stands_alone && (end.is_none() || lead.is_label || start.hour > 24) {
        return None;
    }
    let zone = zone.or_else(|| cursor.attempt(|c| zone::read(c.skip(".,"), false)));
    if { *cursor }.skip("").phrase_among(SPOKEN_MINUTES) {
        return Some(Err(DateError::UnclearTime));
    }
    let shares_part = start.part.is_none() && (1..=12).contains(&start.hour);
    let hour = match end.filter(|end| shares_part && end.part.is_some()) {
        Some(end) => start.hour_before(end),
        None => start.hour_of_day(),
    };
    let (minute, second) = (start.minute.unwrap_or(0) as i8, start.second.unwrap_or(0) as i8);
    let is_end_of_day = (hour, minute, second) == (Some(24), 0, 0);
    let time = hour.and_then(|hour| {
        Time::new(if is_end_of_day { 0 } else { hour as i8 }, minute, second - i8::from(second == 60), 0).ok()
    });
    Some(time.ok_or(DateError::NoSuchTime).map(|time| Clock {
        time,
        is_end_of_day,
        zone,
        is_marked: start.is_marked() || end.is_some_and(Written::is_marked),
        may_be_pm: shares_part && !lead.is_iso && !has_leading_zero && end.is_none_or(|end| end.part.is_none()),
        has_minutes: start.minute.is_some(),
    }))
}

impl Written {
    fn read(cursor: &mut Cursor, lead: Lead) -> Option<Self> {
        let mut time = Self { part: lead.part, ..Self::default() };
        if !starts_with_digit(cursor.0) {
            let word = cursor.word_among(&["noon", "midday", "midnight"])?;
            let part = if word.eq_ignore_ascii_case("midnight") { DayPart::Am } else { DayPart::Pm };
            return Some(Self { hour: 12, part: Some(part), stands_alone: true, ..time });
        }
        if let Some(digits) = cursor.attempt(|c| military(c, lead)) {
            return Some(Self {
                hour: digits / 100,
                minute: Some(digits % 100),
                has_unit: true,
                stands_alone: true,
                ..time
            });
        }
        time.hour = cursor.number(1..=2)?;
        let marked = |c: &mut Cursor| {
            let mark = c.phrase(" : ").then_some(':').or_else(|| c.one_of(":：.u"))?;
            Some((mark, c.number(2..=2)?))
        };
        let mark = cursor.attempt(marked).map(|(mark, minute)| {
            time.minute = Some(minute);
            mark
        });
        if mark.is_none() && cursor.attempt(hour_sign).is_some() {
            time.has_unit = true;
            time.minute = cursor.attempt(|c| c.skip("").number(1..=2)).or_else(|| cursor.one_of("半반").map(|_| 30));
        }
        if time.minute.is_some() {
            time.second = cursor.attempt(|c| match c.one_of(":：.分분")? {
                '分' | '분' => c.skip("").number(1..=2).filter(|_| c.0.starts_with(['秒', '초'])),
                _ => c.number(1..=2),
            });
            cursor.one_of("分분秒초");
        }
        if time.second.is_some() {
            // Four numbers with points between them are a version or an address.
            if mark == Some('.') && cursor.0.starts_with('.') {
                return None;
            }
            skip_fraction(cursor);
        }
        let own_part = cursor.attempt(DayPart::after);
        if cursor.attempt(|c| c.skip("").phrase_among(UNITS).then_some(())).is_some() {
            time.has_unit = true;
            // `18 Uhr 30`.
            time.minute =
                time.minute.or_else(|| cursor.attempt(|c| c.skip("").number(2..=2).filter(|_| c.0.is_empty())));
        }
        time.part = own_part.or_else(|| cursor.attempt(DayPart::after)).or(time.part);
        time.stands_alone = time.is_marked()
            || (lead.is_iso && (mark.is_some() || !cursor.0.starts_with('-')))
            || match mark {
                Some('.') => {
                    time.second.is_some() || lead.is_announced || zone::read(&mut { *cursor }, false).is_some()
                }
                mark => mark.is_some(),
            };
        // `Open 24h`.
        let is_all_day =
            time.hour == 24 && time.minute.is_none() && lead.part.is_none() && !lead.is_announced && !lead.is_iso;
        let is_duration = time.has_unit && { *cursor }.skip(".").phrase_among(DURATION_WORDS);
        (!is_all_day && !is_duration).then_some(time)
    }

    fn is_marked(self) -> bool {
        self.has_unit || self.part.is_some()
    }

    /// The last time of the range or list that this one starts.
    fn range_end(self, cursor: &mut Cursor) -> Option<Self> {
        let mut next = || {
            cursor.attempt(|c| {
                let is_joined = c.skip("").one_of("-–—‑−~〜～&/至到").is_some()
                    || c.phrase_among(RANGE_WORDS)
                    || (self.stands_alone && !self.is_marked() && c.one_of(",").is_some());
                c.skip("").phrase_among("las|les");
                Self::read(c.skip(""), Lead::default()).filter(|_| is_joined)
            })
        };
        let mut end = next()?;
        for _ in 0..3 {
            let further = if end.part.is_none() { next() } else { None };
            end = further.unwrap_or(end);
        }
        (end.stands_alone || (self.stands_alone && end.minute.is_some())).then_some(end)
    }

    fn hour_of_day(self) -> Option<i32> {
        self.part.map_or(Some(self.hour), |part| part.apply(self.hour))
    }

    /// The start of a range shares the `pm` of its end, unless that puts it after the end.
    fn hour_before(self, end: Self) -> Option<i32> {
        let (shared, end_hour) = (end.part?.apply(self.hour)?, end.hour_of_day()?);
        let is_later = (shared, self.minute.unwrap_or(0)) > (end_hour, end.minute.unwrap_or(0));
        Some(if is_later { (shared + 12) % 24 } else { shared })
    }
}

/// `1830 hrs`, `1830Z` and ISO 8601's `T1830`.
fn military(cursor: &mut Cursor, lead: Lead) -> Option<i32> {
    let digits = cursor.number(4..=4)?;
    let has_zone = { *cursor }.skip("").word_among(&["Z", "UTC", "GMT"]).is_some();
    (lead.is_iso || has_zone || cursor.skip("").phrase_among("hrs|h")).then_some(digits)
}

/// The `h` of `10h20`, or its like in East Asia.
fn hour_sign(cursor: &mut Cursor) -> Option<()> {
    // `3時間` and `3시간` are lengths of time.
    let is_asian = cursor.skip("").one_of("時时点點시").is_some() && !cursor.0.starts_with(['間', '间', '간']);
    (is_asian || cursor.word_among(&["h"]).is_some()).then_some(())
}

pub(super) fn skip_fraction(cursor: &mut Cursor) {
    if let Some((digits, rest)) = cursor.0.strip_prefix(['.', ',']).map(split_digits)
        && !digits.is_empty()
    {
        cursor.0 = rest;
    }
}
