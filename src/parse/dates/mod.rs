//! Dates, which travel as ISO 8601 text: reading them, and the arithmetic that templates do on them.

mod calendar;
mod clock;
mod cursor;
mod day_part;
mod months;
mod reader;
#[cfg(test)]
mod tests;
mod time_of_day;
mod zone;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};

use super::ConversionError;
use super::digits::split_digits;
pub(super) use reader::DateReader;

/// Each message completes a sentence whose subject is the text.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum DateError {
    #[error("holds no date with a day, a month and a four-digit year; `date_format` reads other forms")]
    NoDate,
    #[error("has a date with no four-digit year; give it one with `year`, or read it with `date_format`")]
    NoYear,
    #[error("is no date; for a timestamp, set date_format to \"unix\" or \"unix_ms\"")]
    Timestamp,
    #[error("may have the day or the month first; say which with `date_format`, such as \"%d/%m/%Y\"")]
    DayOrMonth,
    #[error("is a range of days; pick out one with `re`")]
    Range,
    #[error("names a day that does not exist")]
    NoSuchDay,
    #[error("names another year than `year`, or a weekday that does not fit it")]
    OtherYear,
    #[error("seems to have a year of another calendar; a `locale` vouches for early years, and \"th\" reads Thai ones")]
    OtherCalendar,
    #[error("holds no time of day")]
    NoTime,
    #[error("names a time that does not exist")]
    NoSuchTime,
    #[error("has a time that cannot be read for certain; use `date_format`, or pick out the part you want with `re`")]
    UnclearTime,
    #[error("names another zone than `timezone`")]
    OtherZone,
    #[error("does not fit `date_format`")]
    Format,
    #[error("is no valid strftime pattern")]
    Pattern,
    #[error("is no step; write it like 1d, 2w, 1m, 1y, 6h or -1d, or as 'week', 'month' or 'year'")]
    Step,
    #[error("gives a date that is out of range")]
    OutOfRange,
}

/// A date, perhaps with a time, perhaps with an offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    civil: DateTime,
    has_time: bool,
    offset: Option<Offset>,
}

impl Moment {
    fn at(instant: Timestamp, offset: Offset) -> Self {
        Self { civil: offset.to_datetime(instant), has_time: true, offset: Some(offset) }
    }

    fn read(text: &str) -> Result<Self, ConversionError> {
        DateReader::gregorian().read(text.trim()).map_err(|problem| ConversionError::new(text, problem))
    }

    pub fn datetime_text(&self) -> String {
        let Some(offset) = self.offset else { return format!("{:.0}", self.civil) };
        let (sign, minutes) = (if offset.seconds() < 0 { '-' } else { '+' }, offset.seconds().abs() / 60);
        format!("{:.0}{sign}{:02}:{:02}", self.civil, minutes / 60, minutes % 60)
    }

    /// As precise as the text that it was read from.
    fn text(&self) -> String {
        if self.has_time { self.datetime_text() } else { self.civil.date().to_string() }
    }

    /// A time without an offset counts as UTC.
    fn instant(&self) -> Option<Timestamp> {
        self.offset.unwrap_or(Offset::UTC).to_timestamp(self.civil).ok()
    }

    fn plus(self, span: Span) -> Option<Self> {
        Some(Self { civil: self.civil.checked_add(span).ok()?, ..self })
    }
}

/// An instant as `YYYY-MM-DDTHH:MM:SS+00:00`.
pub fn now_text(now: Timestamp) -> String {
    Moment::at(now, Offset::UTC).datetime_text()
}

/// The date in a text, with its time if it has one.
pub fn iso_text(text: &str) -> Option<String> {
    DateReader::default().read(text.trim()).ok().map(|moment| moment.text())
}

/// A sitemap's or a feed's date in UTC. These may also be a bare year or month.
pub(super) fn utc_text(text: &str) -> Option<String> {
    let partial = || {
        let (year, month) = text.split_once('-').unwrap_or((text, "1"));
        let date = Date::new(year.parse().ok().filter(|_| year.len() == 4)?, month.parse().ok()?, 1).ok()?;
        Some(Moment { civil: date.to_datetime(Time::midnight()), has_time: false, offset: None })
    };
    Some(now_text(DateReader::default().read(text).ok().or_else(partial)?.instant()?))
}

/// How far to move a date.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shift {
    pub years: i64,
    pub months: i64,
    pub days: i64,
    /// With either of these, even 0, a date gains a time.
    pub hours: Option<i64>,
    pub minutes: Option<i64>,
}

/// Moves a date by years and months, stopping at the end of a shorter month, and then by the smaller units.
pub fn add(text: &str, shift: Shift) -> Result<String, ConversionError> {
    let mut moment = Moment::read(text)?;
    moment.has_time |= shift.hours.or(shift.minutes).is_some();
    let moved = || {
        let months = Span::new().try_months(shift.years.checked_mul(12)?.checked_add(shift.months)?).ok()?;
        let minutes = shift.hours.unwrap_or(0).checked_mul(60)?.checked_add(shift.minutes.unwrap_or(0))?;
        moment.plus(months)?.plus(Span::new().try_days(shift.days).ok()?)?.plus(Span::new().try_minutes(minutes).ok()?)
    };
    moved().map(|moment| moment.text()).ok_or_else(|| ConversionError::new(text, DateError::OutOfRange))
}

/// Writes a date by a strftime pattern. A time without an offset counts as UTC.
pub fn strftime(text: &str, format: &str) -> Result<String, ConversionError> {
    let moment = Moment::read(text)?;
    let zoned = moment.civil.to_zoned_datetime(moment.offset.unwrap_or(Offset::UTC).to_time_zone());
    // Python's `%f` always has six digits.
    let format = format.split("%%").map(|part| part.replace("%f", "%6f")).collect::<Vec<_>>().join("%%");
    zoned
        .and_then(|zoned| strtime::format(&format, &zoned))
        .map_err(|_| ConversionError::new(&format, DateError::Pattern))
}

/// The dates from `first` to `last`, both included, by a step such as `1d`, `2w`, `1m`, `1y`, `6h` or `-1d`.
/// With `week`, `month` or `year` for a step, the first day of each such period that the range touches.
pub fn range(first: &str, last: &str, step: &str) -> Result<DateRange, ConversionError> {
    let (mut first, last) = (Moment::read(first)?, Moment::read(last)?);
    let step = match period_start(first.civil.date(), step) {
        // A range that ends before it starts touches no period.
        Some(_) if last.civil.date() < first.civil.date() => return Ok(DateRange { first, step: Span::new(), len: 0 }),
        Some((start, period)) => {
            first = Moment { civil: start.to_datetime(Time::midnight()), has_time: false, offset: None };
            period
        }
        None => parse_step(step).ok_or_else(|| ConversionError::new(step, DateError::Step))?,
    };
    first.has_time |= step.get_hours() != 0;
    let is_within = |moment: Moment| {
        let order = match first.has_time && last.has_time {
            true => moment.instant().cmp(&last.instant()),
            false => moment.civil.date().cmp(&last.civil.date()),
        };
        if step.is_negative() { order.is_ge() } else { order.is_le() }
    };
    // Months differ in length, so the count is found by bisection and not by division.
    let mut range = DateRange { first, step, len: 0 };
    let mut beyond = 1 << 28;
    while range.len < beyond {
        let middle = range.len.midpoint(beyond);
        if range.moment(middle).is_some_and(is_within) { range.len = middle + 1 } else { beyond = middle }
    }
    Ok(range)
}

/// The first day of the calendar period that holds `date`, and the period's length.
fn period_start(date: Date, period: &str) -> Option<(Date, Span)> {
    let monday = || date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())).ok();
    Some(match period {
        "day" => (date, Span::new().days(1)),
        "week" => (monday()?, Span::new().weeks(1)),
        "month" => (date.first_of_month(), Span::new().months(1)),
        "year" => (date.first_of_year(), Span::new().years(1)),
        _ => return None,
    })
}

fn parse_step(step: &str) -> Option<Span> {
    let (digits, unit) = split_digits(step.strip_prefix('-').unwrap_or(step));
    let count = digits.parse::<i64>().ok().filter(|count| *count > 0)? * if step.starts_with('-') { -1 } else { 1 };
    match unit.trim() {
        "h" => Span::new().try_hours(count).ok(),
        "d" | "" => Span::new().try_days(count).ok(),
        "w" => Span::new().try_weeks(count).ok(),
        "m" | "mo" => Span::new().try_months(count).ok(),
        "y" => Span::new().try_years(count).ok(),
        _ => None,
    }
}

/// Evenly spaced dates, each made when it is asked for.
#[derive(Clone, Copy, Debug)]
pub struct DateRange {
    first: Moment,
    step: Span,
    len: usize,
}

impl DateRange {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The date at that position.
    pub fn get(&self, index: usize) -> Option<String> {
        self.moment(index).filter(|_| index < self.len).map(|moment| moment.text())
    }

    fn moment(&self, index: usize) -> Option<Moment> {
        self.first.plus(self.step.checked_mul(index.try_into().ok()?).ok()?)
    }
}
