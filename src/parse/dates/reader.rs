//! The `date` and `datetime` conversions, with their options.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};

use super::Moment;
use super::calendar::{self, ORDINALS};
use super::clock::{self, Zone};
use super::cursor::Cursor;
use super::months::{self, Months};
use crate::parse::number::ascii_digits;

/// Reads dates from text. The default one knows the common languages and assumes no zone.
#[derive(Clone, Debug, Default)]
pub(crate) struct DateReader {
    months: Months,
    formats: Vec<String>,
    timezone: Option<TimeZone>,
}

impl DateReader {
    pub fn new(locale: Option<&str>, formats: Vec<String>, timezone: Option<&str>) -> Result<Self, String> {
        for format in formats.iter().filter(|format| !matches!(format.as_str(), "unix" | "unix_ms")) {
            check_format(format)?;
        }
        Ok(Self {
            months: locale.map(Months::of).transpose()?.unwrap_or_default(),
            formats,
            timezone: timezone.map(time_zone).transpose()?,
        })
    }

    /// The error completes a sentence whose subject is the text.
    pub fn read(&self, text: &str) -> Result<Moment, &'static str> {
        let text = ascii_digits(text);
        if !self.formats.is_empty() {
            let mut readings = self.formats.iter().filter_map(|format| self.read_format(&text, format));
            return readings.next().ok_or("does not fit `date_format`");
        }
        Ok(match calendar::find(&text, self.months)? {
            (date, None) => self.place(date, None, None),
            (date, Some(clock)) => {
                let clock = clock?;
                let date = if clock.is_end_of_day { date.tomorrow().or(Err("is out of range"))? } else { date };
                self.place(date, Some(clock.time), clock.zone)
            }
        })
    }

    /// The day alone, to which it makes no difference if the `45:30` beside it is no time.
    pub fn read_day(&self, text: &str) -> Result<Date, &'static str> {
        match self.formats.is_empty() {
            true => calendar::find(&ascii_digits(text), self.months).map(|(date, _)| date),
            false => self.read(text).map(|moment| moment.civil.date()),
        }
    }

    /// Gives a time the zone that its text states, or else `timezone`.
    fn place(&self, date: Date, time: Option<Time>, stated: Option<Zone>) -> Moment {
        let civil = date.to_datetime(time.unwrap_or(Time::midnight()));
        let assumed = self.timezone.as_ref().and_then(|zone| {
            let instant = zone.to_timestamp(civil).ok()?;
            // `CST` is Chicago's, unless `timezone` goes by that name too.
            let applies = stated.is_none_or(|stated| stated.name == Some(zone.to_offset_info(instant).abbreviation()));
            // Not the zone's offset at that instant, which differs for a time that the clocks skipped.
            let seconds = Offset::UTC.to_timestamp(civil).ok()?.as_second() - instant.as_second();
            Offset::from_seconds(seconds.try_into().ok()?).ok().filter(|_| applies)
        });
        Moment { civil, has_time: time.is_some(), offset: assumed.or(stated.map(|zone| zone.offset)) }
    }

    fn at_instant(&self, instant: Timestamp) -> Moment {
        Moment::at(instant, self.timezone.as_ref().map_or(Offset::UTC, |zone| zone.to_offset(instant)))
    }

    fn read_format(&self, text: &str, format: &str) -> Option<Moment> {
        let per_second = match format {
            "unix" => 1.0,
            "unix_ms" => 1000.0,
            _ => return self.strptime(text, format).or_else(|| self.strptime(&self.in_english(text, format), format)),
        };
        let count = text.parse::<f64>().ok().filter(|count| count.is_finite())?;
        Timestamp::from_second((count / per_second).floor() as i64).ok().map(|instant| self.at_instant(instant))
    }

    fn strptime(&self, text: &str, format: &str) -> Option<Moment> {
        // Like Python, take a closing zone in any of its spellings.
        let before_zone = format.strip_suffix("%z").or_else(|| format.strip_suffix("%Z"));
        let (mut fields, length) = BrokenDownTime::parse_prefix(before_zone.unwrap_or(format), text).ok()?;
        let mut rest = Cursor(text.get(length..)?);
        let zone = match before_zone {
            Some(_) => Some(clock::zone(&mut rest, true)?),
            None => fields.offset().map(|offset| Zone { offset, name: None }),
        };
        if !rest.0.is_empty() {
            return None;
        }
        if let Some(instant) = fields.timestamp() {
            return Some(self.at_instant(instant));
        }
        let date = fields.to_date().ok().or_else(|| {
            fields.set_weekday(None);
            fields.set_month(fields.month().or(Some(1))).ok()?;
            fields.set_day(fields.day().or(Some(1))).ok()?;
            fields.to_date().ok()
        })?;
        // `%Y` is four digits, though the parser would take the `24` that is meant for `%y`.
        if date.year() < 1000 && (date.year() < 0 || !text.contains(&format!("{:04}", date.year()))) {
            return None;
        }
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
            english.push_str(match self.months.number(word).map(months::english) {
                Some(name) if format.contains("%B") => name,
                Some(name) => &name[..3],
                None => word,
            });
        }
        english
    }
}

fn check_format(format: &str) -> Result<(), String> {
    let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
    strtime::format(format, &sample).map_err(|error| format!("`date_format` {format:?} is not valid: {error}"))?;
    let mut directives = format.split('%').skip(1).map(|rest| rest.trim_start_matches(['-', '_', '0']));
    if !directives.any(|directive| directive.starts_with(['Y', 'y', 'G', 'g', 'F', 'D', 's'])) {
        return Err(format!(
            "`date_format` {format:?} has no year; write it like \"%d/%m/%Y\", \"unix\" or \"unix_ms\""
        ));
    }
    Ok(())
}

fn time_zone(name: &str) -> Result<TimeZone, String> {
    let mut cursor = Cursor(name);
    match clock::zone(&mut cursor, true) {
        Some(Zone { offset, name: None }) if cursor.0.is_empty() => Ok(offset.to_time_zone()),
        _ => TimeZone::get(name)
            .map_err(|_| format!("unknown timezone `{name}`; write it like \"Europe/Paris\", \"UTC\" or \"+02:00\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::testing::soup;
    use super::DateReader;

    fn read(text: &str) -> Result<String, &'static str> {
        DateReader::default().read(text).map(|moment| moment.datetime_text())
    }

    fn read_with(locale: Option<&str>, format: Option<&str>, zone: Option<&str>, text: &str) -> Option<String> {
        let reader = DateReader::new(locale, format.iter().map(|f| f.to_string()).collect(), zone).unwrap();
        reader.read(text).ok().map(|moment| moment.datetime_text())
    }

    #[test]
    fn reads_the_day_in_every_common_spelling() {
        let texts = "2024-03-05|2024-W10-2|2024-065|\
            2024/3/5|20240305|2024. 3. 5.|2024年3月5日|２０２４年３月５日|2024년 3월 5일|2024 Mar 5|March 5th, 2024|\
            Mar. 5 2024|Posted on Tuesday, 5th of March, 2024 in 3 groups|05-MAR-2024|5. März 2024|mar., 5 de marzo de 2024|\
            mardi 5 mars 2024|5 marzo 2024|5 mrt. 2024|5 de março de 2024|5 марта 2024 г.|ngày 5 tháng 3 năm 2024|\
            Issue 12 - 5 March 2024|Issue 12, March 5, 2024|Fair 2023 March 5, 2024|2024-03-05+01:00|March 5, 2024 - 4.50 stars";
        for text in texts.split('|') {
            assert_eq!(read(text).as_deref(), Ok("2024-03-05T00:00:00"), "{text}");
        }
        for text in ["25/12/2024", "12/25/2024", "25.12.2024"] {
            assert_eq!(read(text).as_deref(), Ok("2024-12-25T00:00:00"), "{text}");
        }
    }

    #[test]
    fn reads_times_and_zones() {
        let cases = "2024-03-05T10:20:30.123Z=10:20:30+00:00|2024-03-05T10:20-05:00=10:20:00-05:00|2024-03-05T10=10:00:00|\
            20240305T102030+0530=10:20:30+05:30|Tue, 05 Mar 2024 10:20:30 -0800=10:20:30-08:00|\
            Tue, 05 Mar 24 10:20 EST=10:20:00-05:00|Tue Mar 05 10:20:30 +0000 2024=10:20:30+00:00|\
            Tue Mar 05 2024 10:20:30 GMT+0100 (CET)=10:20:30+01:00|March 5, 2024 at 3 p.m.=15:00:00|\
            12:05 AM · Mar 5, 2024=00:05:00|5 mars 2024 à 10h20=10:20:00|5. März 2024, 10.20 Uhr MEZ=10:20:00+01:00|\
            2024年3月5日 下午3点20分=15:20:00|2024-03-05 10:00-12:00=10:00:00|2024-03-04T24:00:00=00:00:00|\
            5 March 2024 10:20 IST=10:20:00|05/Mar/2024:10:20:30 +0100=10:20:30+01:00|10:20 5 March 2024=10:20:00|\
            10:20 March 5, 2024=10:20:00|2024-03-05 10:20 -05:00=10:20:00-05:00|5 maart 2024 om 10.20=10:20:00|\
            March 5, 2024 at noon=12:00:00|2024-03-05T10:20:30.123456789012Z=10:20:30+00:00";
        for (text, time) in cases.split('|').filter_map(|case| case.split_once('=')) {
            assert_eq!(read(text), Ok(format!("2024-03-05T{time}")), "{text}");
        }
    }

    #[test]
    fn never_guesses() {
        let texts = "03/04/2024|03.04.2024|5/3/24|March 2024|March 5|5 Mar 24|3 days ago|2024-02-30|2024-03-05 25:00|\
            5-7 March 2024|March 5-7, 2024|5 - 7 March 2024|5th to 7th March 2024|5.–7. März 2024|\
            28 February – 3 March 2024|March 5 - March 7, 2024|1709634000|order 20240305|Vol. 12, March 2024";
        for text in texts.split('|') {
            assert!(read(text).is_err(), "{text} gave {:?}", read(text));
        }
    }

    #[test]
    fn follows_its_options() {
        for (locale, format, zone, text, expected) in [
            (Some("de-AT"), None, None, "03.04.2024", Some("2024-04-03T00:00:00")),
            (Some("fr"), None, None, "03/04/2024", None),
            (Some("pl"), None, None, "5 października 2024", Some("2024-10-05T00:00:00")),
            (None, Some("%d/%m/%Y"), None, "3/4/2024", Some("2024-04-03T00:00:00")),
            (None, Some("%d/%m/%Y"), None, "31/02/2024", None),
            (None, Some("%m/%d/%y %I:%M %p"), None, "03/04/24 1:05 PM", Some("2024-03-04T13:05:00")),
            (Some("fr"), Some("%d %B %y"), None, "1er août 24", Some("2024-08-01T00:00:00")),
            (None, Some("%b %Y"), None, "March 2024", Some("2024-03-01T00:00:00")),
            (None, Some("%Y%m%d %H%M%z"), None, "20240305 1020+01:00", Some("2024-03-05T10:20:00+01:00")),
            (None, Some("unix"), None, "1709634000.5", Some("2024-03-05T10:20:00+00:00")),
            (None, Some("unix"), None, "1709634000000", None),
            (None, Some("unix_ms"), Some("Asia/Tokyo"), "1709634000000", Some("2024-03-05T19:20:00+09:00")),
            (None, None, Some("Europe/Paris"), "2024-07-05 10:20", Some("2024-07-05T10:20:00+02:00")),
            (None, None, Some("Europe/Paris"), "2024-03-31 02:30", Some("2024-03-31T02:30:00+01:00")),
            (None, None, Some("-03:00"), "2024-07-05 10:20Z", Some("2024-07-05T10:20:00+00:00")),
            (None, None, Some("Asia/Shanghai"), "2024-07-05 10:20 CST", Some("2024-07-05T10:20:00+08:00")),
        ] {
            assert_eq!(read_with(locale, format, zone, text).as_deref(), expected, "{text}");
        }
        let either = DateReader::new(None, vec!["%d.%m.%Y".into(), "%d.%m.%y".into()], None).unwrap();
        assert_eq!(["03.04.24", "03.04.0024"].map(|text| either.read_day(text).unwrap().year()), [2024, 24]);
        assert!(DateReader::new(None, vec!["DD/MM/YYYY".into()], None).unwrap_err().contains("%d/%m/%Y"));
        assert!(DateReader::new(None, vec![], Some("Paris")).unwrap_err().contains("unknown timezone"));
    }

    #[test]
    fn any_instant_survives_any_spelling() {
        let mut rng = fastrand::Rng::with_seed(5);
        let formats = ["%FT%T%:z", "%a, %d %b %Y %T %z", "%B %-d, %Y at %-I:%M:%S %p GMT%z", "%a %b %e %T %z %Y"];
        for _ in 0..2000 {
            let zone = jiff::tz::Offset::from_seconds(rng.i32(-48..=56) * 900).unwrap().to_time_zone();
            let moment = jiff::Timestamp::from_second(rng.i64(0..4_000_000_000)).unwrap().to_zoned_datetime(zone);
            let write = |format| jiff::fmt::strtime::format(format, &moment).unwrap();
            let text = write(rng.choice(formats).unwrap());
            assert_eq!(read(&text), Ok(write(formats[0])), "{text}");
        }
    }

    #[test]
    fn whatever_is_read_reads_back_the_same() {
        let mut rng = fastrand::Rng::with_seed(6);
        let pieces =
            ["2024-03-05", "9999-12-31", "0000", "5", "24", "00", " ", ":", "-", "+", ".", "T", "März", "pm", "時"];
        for _ in 0..10_000 {
            if let Ok(text) = read(&soup(&mut rng, &pieces, 9)) {
                assert_eq!(read(&text).as_ref(), Ok(&text));
            }
        }
    }
}
