//! Cookie dates, which sites write in many ways (RFC 6265, section 5.1.1).

use jiff::civil::DateTime;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Seconds since 1970.
pub fn parse(text: &str) -> Option<i64> {
    let (mut time, mut day, mut month, mut year) = (None, None, None, None);
    for token in text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != ':') {
        let _ = fill(&mut time, || clock(token))
            || fill(&mut day, || leading_number(token, 1..=2))
            || fill(&mut month, || {
                MONTHS.iter().position(|name| token.get(..3).is_some_and(|t| t.eq_ignore_ascii_case(name)))
            })
            || fill(&mut year, || leading_number(token, 2..=4));
    }
    let year = match year? {
        year @ 0..70 => year + 2000,
        year @ 70..100 => year + 1900,
        year => year,
    };
    let [hour, minute, second] = time?;
    let moment = DateTime::new(year, month? as i8 + 1, day? as i8, hour, minute, second, 0).ok()?;
    Some(moment.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_secs())
}

/// Tells whether `slot` was empty and `read` filled it.
fn fill<T>(slot: &mut Option<T>, read: impl FnOnce() -> Option<T>) -> bool {
    slot.is_none() && {
        *slot = read();
        slot.is_some()
    }
}

fn clock(token: &str) -> Option<[i8; 3]> {
    let mut parts = token.split(':').map(|part| leading_number(part, 1..=2).map(|number| number as i8));
    Some([parts.next()??, parts.next()??, parts.next()??])
}

fn leading_number(token: &str, digits: std::ops::RangeInclusive<usize>) -> Option<i16> {
    let count = token.bytes().take_while(u8::is_ascii_digit).count();
    token[..count].parse().ok().filter(|_| digits.contains(&count))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn the_usual_spellings_agree() {
        for text in ["Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 8:49:37 1994"] {
            assert_eq!(parse(text), Some(784_111_777), "{text}");
        }
        assert!(parse("Fri, 31 Dec 9999 23:59:59 GMT").is_some());
        assert_eq!([parse("31 Feb 2030 00:00:00"), parse("0"), parse("éé")], [None; 3]);
    }
}
