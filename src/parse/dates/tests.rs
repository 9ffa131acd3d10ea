use super::{DateError, DateReader, Shift, add, range, strftime, utc_text};
use crate::parse::ConversionOptions;
use crate::parse::convert::OptionError;
use crate::parse::testing::soup;

fn read(text: &str) -> Result<String, DateError> {
    DateReader::default().read(text).map(|moment| moment.datetime_text())
}

fn reader(locale: Option<&str>, formats: &[&str], zone: Option<&str>) -> Result<DateReader, OptionError> {
    let (locale, timezone) = (locale.map(Into::into), zone.map(Into::into));
    let date_format = formats.iter().map(|format| format.to_string()).collect();
    DateReader::new(&ConversionOptions { locale, timezone, date_format, ..Default::default() }, true)
}

fn read_with(locale: Option<&str>, format: Option<&str>, zone: Option<&str>, text: &str) -> Option<String> {
    reader(locale, format.as_slice(), zone).unwrap().read(text).ok().map(|moment| moment.datetime_text())
}

/// `cases` are `TEXT=RESULT`, apart by `¦`. `?` is a failure.
#[track_caller]
fn assert_reads(read: impl Fn(&str) -> Result<String, DateError>, cases: &str) {
    let wrong = |(text, expected): (&str, &str)| {
        let read = read(text);
        (read.as_deref().unwrap_or("?") != expected).then(|| format!("{text} gave {read:?}"))
    };
    let wrong: Vec<_> = cases.split('¦').filter_map(|case| wrong(case.rsplit_once('=').unwrap())).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// What follows `2024-03-05T` in the result.
fn time_on_the_fifth(text: &str) -> Result<String, DateError> {
    read(&text.replace('#', "March 5, 2024")).map(|moment| moment.replace("2024-03-05T", ""))
}

#[test]
fn a_range_of_times_gives_its_start() {
    let cases = "# 6:00 - 8:00 PM=18:00:00¦# 6 - 8 p.m.=18:00:00¦# 11:30 to 1:00 pm=11:30:00¦# 10-12pm=10:00:00¦\
        # 10 - 2 am=22:00:00¦# from 9 until noon=09:00:00¦6:30–8 PM, #=18:30:00¦# 10–19 Uhr=10:00:00¦\
        # 2:00 p.m. - 3:00 p.m. ET=14:00:00-05:00¦# 10:00:00-12:00:00=10:00:00¦# 6:00-08:00 PM=18:00:00¦\
        # 10:00-12:00 CET=10:00:00+01:00¦# Room 3 - 6 pm=18:00:00¦# 6.30 - 8.30pm=18:30:00";
    assert_reads(time_on_the_fifth, cases);
}

#[test]
fn words_that_change_a_time_are_read() {
    let cases = "# 12 noon=12:00:00¦# 7:00 ＰＭ=19:00:00¦# open 24h=00:00:00¦# 19:30 Europe/Paris=19:30:00+01:00¦# 19:30 GMT - 5=19:30:00-05:00¦Noon, #=12:00:00¦# at midnight=00:00:00¦# 2:00\u{200b}pm=14:00:00¦# 6:30p=18:30:00¦\
        # 7 o'clock in the evening=19:00:00¦5 de marzo de 2024, 7:30 de la tarde=19:30:00¦5 mars 2024, 8h du soir=20:00:00¦\
        5 марта 2024, 7:00 вечера=19:00:00¦2024年3月5日 晚上7点半=19:30:00¦2024-03-05 PM 3:20=15:20:00¦# 1830 hrs=18:30:00¦\
        12:30 am 5. März 2024=12:30:00¦# 18.56 GMT=18:56:00+00:00¦#, Room 12, 6:00 PM=18:00:00¦# 10:20 GMT+5.5=10:20:00+05:30¦\
        10:00am, 5 Mar, 2024 Updated: 10:09am, 6 Mar, 2024=10:00:00¦# Updated March 6, 2024 3 pm=00:00:00¦\
        # · 2h read=00:00:00¦Evening Standard, #=00:00:00¦# at 10 Downing Street=00:00:00¦# 8 min read=00:00:00";
    assert_reads(time_on_the_fifth, cases);
}

#[test]
fn what_looks_like_a_time_is_never_ignored() {
    let texts = "# in the evening¦# at seven¦# 19-30¦2024-03-05T19-30-00¦# six pm¦# 630pm¦# 6 15 pm¦# at 7¦# 14.00¦# 10:5¦# half past 6 pm¦# 17:00 am¦\
        # doors 6:00, show at 8 PM¦# Episode 12 · 15:30¦5. März 2024 abends um 7 Uhr¦2024-03-05 1830¦\
        # in the great hall of the old town's public library, 6 pm";
    texts.split('¦').for_each(|text| assert_reads(time_on_the_fifth, &format!("{text}=?")));
    assert_eq!(read_with(None, None, Some("Europe/Paris"), "2024-07-05 10:20 IST"), None);
    assert_eq!(
        read_with(None, None, Some("Asia/Kolkata"), "2024-07-05 10:20 IST").unwrap(),
        "2024-07-05T10:20:00+05:30"
    );
}

#[test]
fn reads_a_time_with_no_date() {
    let cases = "6 - 8 p.m.=18:00:00¦Mon-Fri 9-5pm=09:00:00¦18.30=18:30:00¦Mo-Fr 9.00 - 17.00=09:00:00¦0930=09:30:00¦noon=12:00:00¦24:00=00:00:00¦\
        March 5 - 6:00 PM=18:00:00¦03/04/2024 10:20:30=10:20:30¦2024-03-05T10:20Z=10:20:00¦Tue Mar 5 10:20:30 2024=10:20:30¦\
        7=?¦closed=?¦March 5, 2024=?¦25:00=?";
    assert_reads(|text| DateReader::default().read_time(text).map(|time| time.to_string()), cases);
}

#[test]
fn a_given_year_serves_only_a_date_that_states_none() {
    let cases = "March 5=2027-03-05¦Fri, 5th of March=2027-03-05¦25/12=2027-12-25¦3月5日=2027-03-05¦Mar 5, 10:20=2027-03-05¦\
        March 5 - 6 pm=2027-03-05¦March 5, 2024=2024-03-05¦3 out of 5, June 1=2027-06-01¦Monday, March 5=?¦5 Mar 24=?¦\
        March 5-7=?¦March 5 to April 2=?¦03/04=?¦25/12/24=?¦February 29=?¦2026 season: March 5=?¦March 2024=?";
    assert_reads(|text| DateReader::default().read_day(text, Some(2027)).map(|date| date.to_string()), cases);
}

#[test]
fn a_year_of_another_calendar_is_not_passed_off_as_ours() {
    let cases = "วันที่ 25/12/2567=2024-12-25¦25/12/2567=?¦25 December 2567=?¦1402/12/15=?¦۱۴۰۲/۱۲/۱۵=?¦1445-09-15=?¦\
        15 March 0044 BC=?¦25 October 1415=1415-10-25¦1492-10-12=1492-10-12¦9999-12-31=9999-12-31";
    assert_reads(|text| DateReader::default().read_day(text, None).map(|date| date.to_string()), cases);
    assert_eq!(read_with(Some("th"), Some("%d/%m/%Y"), None, "29/02/2567").unwrap(), "2024-02-29T00:00:00");
    assert_eq!(read_with(Some("en"), None, None, "1415-10-25").unwrap(), "1415-10-25T00:00:00");
}

#[test]
fn a_time_in_any_locale_is_right() {
    let styles = [
        "March 5, 2024 at {h}:{m} {AM|PM}",
        "{h}:{m}\u{202f}{a.m.|p.m.} on Tuesday, 5 March 2024",
        "5 Mar 2024, {h}.{m}{am|pm}",
        "March 5, 2024, {h}:{m} - 11:59 {AM|PM}",
        "5 March 2024, {h}:{m} in the {morning|afternoon}",
        "5. März 2024, {H}.{m} Uhr",
        "5 mars 2024 à {H} h {m}",
        "5 de marzo de 2024, {h}:{m} {a. m.|p. m.}",
        "5 de março de 2024 às {H}h{m}",
        "5 maart 2024 om {H}u{m}",
        "5 марта 2024 г., {H}:{m}",
        "2024年3月5日 {上午|下午}{h}:{m}",
        "2024年3月5日 {午前|午後}{h}時{m}分",
        "2024. 3. 5. {오전|오후} {h}:{m}",
        "\u{200f}2024/3/5 {h}:{m} {ص|م}",
    ];
    let (mut rng, halves) = (fastrand::Rng::with_seed(7), regex::Regex::new(r"\{(.*?)\|(.*?)\}").unwrap());
    for _ in 0..3000 {
        let (hour, minute) = (rng.u8(..24), format!("{:02}", rng.u8(..60)));
        let text = rng.choice(styles).unwrap().replace("{m}", &minute).replace("{H}", &hour.to_string());
        let text = text.replace("{h}", &((hour + 11) % 12 + 1).to_string());
        let text = halves.replace(&text, if hour < 12 { "$1" } else { "$2" });
        assert_eq!(time_on_the_fifth(&text), Ok(format!("{hour:02}:{minute}:00")), "{text}");
    }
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
    let either = reader(None, &["%d.%m.%Y", "%d.%m.%y"], None).unwrap();
    assert_eq!(["03.04.24", "03.04.0024"].map(|text| either.read_day(text, None).unwrap().year()), [2024, 24]);
    assert!(matches!(reader(None, &["DD/MM/YYYY"], None), Err(OptionError::NoYear(_))));
    assert!(matches!(reader(None, &[], Some("Paris")), Err(OptionError::Timezone(_))));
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
    let pieces = [
        "2024-03-05",
        "9999-12-31",
        "0000",
        "5",
        "24",
        "00",
        " ",
        ":",
        "-",
        "+",
        ".",
        "T",
        "März",
        "pm",
        "時",
        "晚上",
        "noon",
        "h",
        "ET",
        "/",
    ];
    for _ in 0..10_000 {
        if let Ok(text) = read(&soup(&mut rng, &pieces, 9)) {
            assert_eq!(read(&text).as_ref(), Ok(&text));
        }
    }
}

#[test]
fn arithmetic_keeps_the_form_of_the_date() {
    assert_eq!(add("2024-01-31", Shift { months: 1, ..Shift::default() }).unwrap(), "2024-02-29");
    assert_eq!(
        add("2024-03-05T10:20:00+07:00", Shift { days: -5, years: 1, ..Shift::default() }).unwrap(),
        "2025-02-28T10:20:00+07:00"
    );
    assert!(add("2024-03-05", Shift { days: i64::MAX, ..Shift::default() }).is_err());
    let late = Shift { hours: Some(25), minutes: Some(-30), ..Shift::default() };
    assert_eq!(add("2024-03-05", late).unwrap(), "2024-03-06T00:30:00");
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
    assert_eq!(all("2024-01-31", "2024-02-01T10:00", "month"), ["2024-01-01", "2024-02-01"]);
    assert_eq!(all("2024-03-03", "2024-03-04", "week"), ["2024-02-26", "2024-03-04"]);
    assert_eq!(all("2023-12-31", "2024-01-01", "year"), ["2023-01-01", "2024-01-01"]);
    assert!(["1d", "month"].iter().all(|step| all("2024-03-02", "2024-03-01", step).is_empty()));
    assert_eq!(range("0001-01-01", "9999-12-31", "1d").unwrap().len(), 3_652_059);
    assert!(range("2024-03-01", "2024-03-02", "0d").is_err());
}

#[test]
fn sitemap_dates_become_utc() {
    assert_eq!(utc_text("2005-06-01T10:20+01:00").unwrap(), "2005-06-01T09:20:00+00:00");
    assert_eq!(utc_text("2005-06").unwrap(), "2005-06-01T00:00:00+00:00");
    assert_eq!(utc_text("0000-00-00"), None);
}
