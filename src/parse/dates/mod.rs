//! Dates, which travel as ISO 8601 text: reading them, and the arithmetic that templates do on them.

mod calendar;
mod clock;
mod cursor;
mod months;
mod reader;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};

use super::number::split_digits;
use super::quote;
pub(super) use reader::DateReader;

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

    fn read(text: &str) -> Result<Self, String> {
        DateReader::default().read(text.trim()).map_err(|problem| format!("{} {problem}", quote(text)))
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

/// Moves a date by years and months, stopping at the end of a shorter month, and then by days.
pub fn add(text: &str, days: i64, months: i64, years: i64) -> Result<String, String> {
    let moment = Moment::read(text)?;
    let moved = || {
        let months = Span::new().try_months(years.checked_mul(12)?.checked_add(months)?).ok()?;
        moment.plus(months)?.plus(Span::new().try_days(days).ok()?)
    };
    moved().map(|moment| moment.text()).ok_or_else(|| "the date would be out of range".to_owned())
}

/// Writes a date by a strftime pattern. A time without an offset counts as UTC.
pub fn strftime(text: &str, format: &str) -> Result<String, String> {
    let moment = Moment::read(text)?;
    let zoned = moment.civil.to_zoned_datetime(moment.offset.unwrap_or(Offset::UTC).to_time_zone());
    // Python's `%f` always has six digits.
    let format = format.split("%%").map(|part| part.replace("%f", "%6f")).collect::<Vec<_>>().join("%%");
    zoned.and_then(|zoned| strtime::format(&format, &zoned)).map_err(|error| error.to_string())
}

/// The dates from `first` to `last`, both included, by a step such as `1d`, `2w`, `1m`, `1y`, `6h` or `-1d`.
pub fn range(first: &str, last: &str, step: &str) -> Result<DateRange, String> {
    let (mut first, last) = (Moment::read(first)?, Moment::read(last)?);
    let step = parse_step(step)
        .ok_or_else(|| format!("{} is no step; write it like 1d, 2w, 1m, 1y, 6h or -1d", quote(step)))?;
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

#[cfg(test)]
mod tests {
    use super::{add, range, strftime, utc_text};

    #[test]
    fn arithmetic_keeps_the_form_of_the_date() {
        assert_eq!(add("2024-01-31", 0, 1, 0).unwrap(), "2024-02-29");
        assert_eq!(add("2024-03-05T10:20:00+07:00", -5, 0, 1).unwrap(), "2025-02-28T10:20:00+07:00");
        assert!(add("2024-03-05", i64::MAX, 0, 0).is_err());
        assert_eq!(strftime("2024-03-05", "%d/%m/%Y %s %f").unwrap(), "05/03/2024 1709596800 000000");
    }

    #[test]
    fn ranges_include_both_ends() {
        let all = |first, last, step| {
            let range = range(first, last, step).unwrap();
            (0..=range.len()).filter_map(|index| range.get(index)).collect::<Vec<_>>()
        };
        assert_eq!(all("2024-01-31", "2024-03-31", "1m"), ["2024-01-31", "2024-02-29", "2024-03-31"]);
        assert_eq!(all("2024-03-01", "2024-02-28T12:00:00Z", "-2d"), ["2024-03-01", "2024-02-28"]);
        assert_eq!(all("2024-03-01", "2024-03-01", "12h"), ["2024-03-01T00:00:00", "2024-03-01T12:00:00"]);
        assert!(all("2024-03-02", "2024-03-01", "1d").is_empty());
        assert_eq!(range("0001-01-01", "9999-12-31", "1d").unwrap().len(), 3_652_059);
        assert!(range("2024-03-01", "2024-03-02", "0d").is_err());
    }

    #[test]
    fn sitemap_dates_become_utc() {
        assert_eq!(utc_text("2005-06-01T10:20+01:00").unwrap(), "2005-06-01T09:20:00+00:00");
        assert_eq!(utc_text("2005-06").unwrap(), "2005-06-01T00:00:00+00:00");
        assert_eq!(utc_text("0000-00-00"), None);
    }
}
