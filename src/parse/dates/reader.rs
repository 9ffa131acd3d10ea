//! The `date`, `datetime` and `time` conversions, with their options.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};

use super::calendar::{Calendar, Found, ORDINALS};
use super::cursor::Cursor;
use super::months::{self, Months};
use super::time_of_day::{self, WINDOW};
use super::zone::{self, Zone};
use super::{DateError, Moment};
use crate::parse::convert::{ConversionOptions, OptionError};
use crate::parse::digits::normalize;

/// Stands in where only the time of day is wanted.
const ANY_LEAP_YEAR: i32 = 2000;

/// Reads dates from text. The default one knows the common languages and assumes no zone.
#[derive(Clone, Debug, Default)]
pub(crate) struct DateReader {
    calendar: Calendar,
    formats: Vec<String>,
    timezone: Option<TimeZone>,
}

impl DateReader {
    pub fn new(options: &ConversionOptions, needs_year: bool) -> Result<Self, OptionError> {
        for format in options.date_format.iter().filter(|format| !matches!(format.as_str(), "unix" | "unix_ms")) {
            check_format(format, needs_year)?;
        }
        let months = options.locale.as_deref().map(Months::of).transpose()?.unwrap_or_default();
        Ok(Self {
            calendar: Calendar { months, ..Calendar::default() },
            formats: options.date_format.clone(),
            timezone: options.timezone.as_deref().map(time_zone).transpose()?,
        })
    }

    /// For dates that have been converted already.
    pub fn gregorian() -> Self {
        Self { calendar: Calendar { is_gregorian: true, ..Calendar::default() }, ..Self::default() }
    }

    pub fn read(&self, text: &str) -> Result<Moment, DateError> {
        self.read_in_year(text, None)
    }

    /// `year` is that of a date that states none.
    pub fn read_in_year(&self, text: &str, year: Option<i32>) -> Result<Moment, DateError> {
        let (text, calendar) = (normalize(text), Calendar { year, ..self.calendar });
        if !self.formats.is_empty() {
            let mut readings = self.formats.iter().filter_map(|format| self.read_format(&text, format, calendar));
            return readings.next().unwrap_or(Err(DateError::Format));
        }
        let Found { date, before, after, clock } = calendar.find(&text)?;
        let clock = match clock {
            Some(clock) => Some(clock?),
            None if before.is_empty() && after.is_empty() => None,
            None => time_of_day::beside(before, self.until_next_date(after))?,
        };
        let Some(clock) = clock else { return self.place(date, None, None) };
        let date = if clock.is_end_of_day { date.tomorrow().or(Err(DateError::OutOfRange))? } else { date };
        self.place(date, Some(clock.time), clock.zone)
    }

    /// The day alone, to which it makes no difference if the `45:30` beside it is no time.
    pub fn read_day(&self, text: &str, year: Option<i32>) -> Result<Date, DateError> {
        match self.formats.is_empty() {
            true => Calendar { year, ..self.calendar }.find(&normalize(text)).map(|found| found.date),
            false => self.read_in_year(text, year).map(|moment| moment.civil.date()),
        }
    }

    /// The time of day as it is written, whatever its zone.
    pub fn read_time(&self, text: &str) -> Result<Time, DateError> {
        if !self.formats.is_empty() {
            let moment = self.read_in_year(text, Some(ANY_LEAP_YEAR))?;
            return moment.has_time.then_some(moment.civil.time()).ok_or(DateError::NoTime);
        }
        let text = normalize(text);
        if let Ok(Found { clock: Some(clock), .. }) = self.calendar.find(&text) {
            return clock.map(|clock| clock.time);
        }
        // The digits of a date are no hours.
        let clock = match self.calendar.locate(&text) {
            Some((before, after)) => time_of_day::beside(before, self.until_next_date(after))?.ok_or(DateError::NoTime),
            None => time_of_day::alone(&text),
        };
        clock.map(|clock| clock.time)
    }

    /// A time that follows a second date is that date's.
    fn until_next_date<'t>(&self, after: &'t str) -> &'t str {
        let near = &after[..after.floor_char_boundary(WINDOW)];
        self.calendar.locate(near).map_or(near, |(between, _)| between)
    }

    /// Gives a time the zone that its text states, or else `timezone`.
    fn place(&self, date: Date, time: Option<Time>, stated: Option<Zone>) -> Result<Moment, DateError> {
        let civil = date.to_datetime(time.unwrap_or(Time::midnight()));
        // Not the zone's offset at that instant, which differs for a time that the clocks skipped.
        let offset_in = |zone: &TimeZone| {
            let seconds =
                Offset::UTC.to_timestamp(civil).ok()?.as_second() - zone.to_timestamp(civil).ok()?.as_second();
            Offset::from_seconds(seconds.try_into().ok()?).ok()
        };
        let goes_by = |zone: &&TimeZone, name: &str| {
            zone.to_timestamp(civil).is_ok_and(|instant| zone.to_offset_info(instant).abbreviation() == name)
        };
        let given = self.timezone.as_ref();
        let offset = match stated {
            None => given.and_then(offset_in),
            // `CST` is Chicago's, unless `timezone` goes by that name too.
            Some(Zone::Fixed(offset, name)) => {
                name.and_then(|name| given.filter(|zone| goes_by(zone, name))).and_then(offset_in).or(Some(offset))
            }
            Some(Zone::Region(name)) => TimeZone::get(name).ok().as_ref().and_then(offset_in),
            Some(Zone::Unknown(name)) => match given {
                Some(zone) if zone.iana_name().is_some() && !goes_by(&zone, name) => return Err(DateError::OtherZone),
                given => given.and_then(offset_in),
            },
        };
        Ok(Moment { civil, has_time: time.is_some(), offset })
    }

    fn at_instant(&self, instant: Timestamp) -> Moment {
        Moment::at(instant, self.timezone.as_ref().map_or(Offset::UTC, |zone| zone.to_offset(instant)))
    }

    /// `None` if the text does not fit.
    fn read_format(&self, text: &str, format: &str, calendar: Calendar) -> Option<Result<Moment, DateError>> {
        let strptime = |text: &str| self.strptime(text, format, calendar);
        let per_second = match format {
            "unix" => 1.0,
            "unix_ms" => 1000.0,
            _ => return strptime(text).or_else(|| strptime(&self.in_english(text, format))),
        };
        let count = text.parse::<f64>().ok().filter(|count| count.is_finite())?;
        Timestamp::from_second((count / per_second).floor() as i64).ok().map(|instant| Ok(self.at_instant(instant)))
    }

    fn strptime(&self, text: &str, format: &str, calendar: Calendar) -> Option<Result<Moment, DateError>> {
        // Like Python, take a closing zone in any of its spellings.
        let before_zone = format.strip_suffix("%z").or_else(|| format.strip_suffix("%Z"));
        let (mut fields, length) = BrokenDownTime::parse_prefix(before_zone.unwrap_or(format), text).ok()?;
        let mut rest = Cursor(text.get(length..)?);
        let zone = match before_zone {
            Some(_) => Some(zone::read(&mut rest, true)?),
            None => fields.offset().map(|offset| Zone::Fixed(offset, None)),
        };
        if !rest.0.is_empty() {
            return None;
        }
        if let Some(instant) = fields.timestamp() {
            return Some(Ok(self.at_instant(instant)));
        }
        let year = match fields.year().map(i32::from) {
            // `%Y` is four digits, though the parser would take the `24` that is meant for `%y`.
            Some(year) if year < 0 || (year < 1000 && !text.contains(&format!("{year:04}"))) => return None,
            Some(year) => match calendar.gregorian_year(year, text, true) {
                Ok(year) => Some(year),
                Err(error) => return Some(Err(error)),
            },
            None if fields.iso_week_year().is_some() => None,
            None => Some(calendar.year?),
        };
        fields.set_year(year.map(i16::try_from).transpose().ok()?).ok()?;
        let date = fields.to_date().ok().or_else(|| {
            fields.set_weekday(None);
            fields.set_month(fields.month().or(Some(1))).ok()?;
            fields.set_day(fields.day().or(Some(1))).ok()?;
            fields.to_date().ok()
        })?;
        let time = fields.hour().map(|_| fields.to_time()).transpose().ok()?;
        Some(self.place(date, time, zone))
    }

    /// The text without ordinal endings, and with its months as `format` expects them.
    fn in_english(&self, text: &str, format: &str) -> String {
        let mut english = String::with_capacity(text.len());
        let mut cursor = Cursor(text);
        while let Some(c) = cursor.0.chars().next() {
            if english.ends_with(|c: char| c.is_ascii_digit()) && cursor.word_among(ORDINALS).is_some() {
                continue;
            }
            let Some(word) = cursor.word() else {
                english.push(if c.is_whitespace() { ' ' } else { c });
                cursor.0 = &cursor.0[c.len_utf8()..];
                continue;
            };
            english.push_str(match self.calendar.months.number(word).map(months::english) {
                Some(name) if format.contains("%B") => name,
                Some(name) => &name[..3],
                None => word,
            });
        }
        english
    }
}

fn check_format(format: &str, needs_year: bool) -> Result<(), OptionError> {
    let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
    strtime::format(format, &sample)
        .map_err(|why| OptionError::Format { format: format.into(), why: why.to_string() })?;
    let mut directives = format.split('%').skip(1).map(|rest| rest.trim_start_matches(['-', '_', '0']));
    let has_year = directives.any(|directive| directive.starts_with(['Y', 'y', 'G', 'g', 'F', 'D', 's']));
    if has_year || (!needs_year && format.contains('%')) { Ok(()) } else { Err(OptionError::NoYear(format.into())) }
}

fn time_zone(name: &str) -> Result<TimeZone, OptionError> {
    let mut cursor = Cursor(name);
    match zone::read(&mut cursor, true) {
        Some(Zone::Fixed(offset, None)) if cursor.0.is_empty() => Ok(offset.to_time_zone()),
        _ => TimeZone::get(name).map_err(|_| OptionError::Timezone(name.into())),
    }
}
