//! The first number in a text, as people around the world write numbers.

use std::borrow::Cow;

use super::decimal::Decimal;

const MINUS_SIGNS: [char; 5] = ['-', '−', '–', '‑', '－'];
const GROUP_MARKS: [char; 7] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’', '٬'];
/// The digit zero of the scripts that have digits of their own: Arabic, Persian, Devanagari, Bengali, Thai, full-width.
const ZEROS: [u32; 6] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];
const SCALE_WORDS: [(i64, &[&str]); 6] = [
    (3, &["k", "thousand", "tsd", "тыс"]),
    (5, &["lakh", "lakhs"]),
    (6, &["million", "millions", "millionen", "millones", "milhões", "milioni", "miljoen", "mio", "mln", "млн"]),
    (7, &["crore", "crores"]),
    (9, &["bn", "billion", "milliard", "milliards", "milliarden", "mrd", "млрд"]),
    (12, &["trillion"]),
];

/// Reads the first number. `decimal_mark` is `.` or `,` if the user has said which.
/// The error completes a sentence whose subject is the text.
pub(super) fn first_number(text: &str, decimal_mark: Option<char>) -> Result<Decimal, &'static str> {
    if text.starts_with("#DIV/0") {
        return Err("is a spreadsheet's error");
    }
    // Text from JSON may still hold `&#163;`, whose digits are not the number.
    let text = if text.contains('&') { htmlize::unescape(text) } else { text.into() };
    let text = ascii_digits(&text);
    let start = text.bytes().position(|b| b.is_ascii_digit()).ok_or("holds no number")?;
    let (before, rest) = text.split_at(start);
    let (before, (mut number, rest)) = match before.strip_suffix(decimal_mark.unwrap_or('.')) {
        // `.5` and `$.99`, but not `No.5`.
        Some(before) if before.chars().next_back().is_none_or(|c| c.is_whitespace() || "$£€+-−(".contains(c)) => {
            let (digits, rest) = split_digits(rest);
            (before, (Decimal { is_negative: false, digits: digits.into(), exponent: -(digits.len() as i64) }, rest))
        }
        _ => (before, read_digits(rest, decimal_mark)?),
    };
    if !rest.is_empty() {
        number = apply_suffix(number, rest, before.trim_end().ends_with(is_currency))?;
    }
    number.is_negative = ends_with_minus(before);
    Ok(number)
}

/// The text with other scripts' digits, and their decimal points, in ASCII.
pub(super) fn ascii_digits(text: &str) -> Cow<'_, str> {
    let digit = |c: char| ZEROS.iter().find_map(|zero| char::from_digit((c as u32).checked_sub(*zero)?, 10));
    if !text.chars().any(|c| c >= '\u{660}' && digit(c).is_some()) {
        return Cow::Borrowed(text);
    }
    let plain = |c| match c {
        '٫' | '．' => '.',
        '，' => ',',
        c => digit(c).unwrap_or(c),
    };
    text.chars().map(plain).collect()
}

pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Reads runs of digits and the marks between them, and returns what follows.
fn read_digits(text: &str, decimal_mark: Option<char>) -> Result<(Decimal, &str), &'static str> {
    let (first, mut rest) = split_digits(text);
    let may_group = first.len() <= 3 && !first.starts_with('0');
    let mut digits = String::from(first);
    let mut groups = Groups { is_mark_given: decimal_mark.is_some(), ..Groups::default() };
    let mut last: Option<(char, usize)> = None;
    while let Some(mark) = rest.chars().next() {
        let (run, after) = split_digits(&rest[mark.len_utf8()..]);
        let continues = match mark {
            '.' | ',' => !run.is_empty(),
            _ => GROUP_MARKS.contains(&mark) && may_group && run.len() == 3 && last.is_none_or(|(c, _)| c == mark),
        };
        if !continues {
            break;
        }
        if let Some(previous) = last.replace((mark, run.len())) {
            groups.add(previous);
        }
        digits.push_str(run);
        rest = after;
    }

    let mut places = 0;
    if let Some((mark, length)) = last {
        let is_decimal = match (decimal_mark, groups.mark) {
            (Some(given), _) => mark == given,
            // `1.299,-` has its decimal comma, with a dash for the cents.
            (None, _) if rest.strip_prefix(',').is_some_and(|cents| cents.starts_with(MINUS_SIGNS)) && length == 3 => {
                false
            }
            (None, Some(group_mark)) => mark != group_mark,
            (None, None) => mark == '.' || (mark == ',' && !(may_group && length == 3)),
        };
        if is_decimal { places = length } else { groups.add((mark, length)) }
    }
    let may_group = may_group || (groups.is_mark_given && !first.starts_with('0'));
    if groups.mark.is_some() && !(may_group && groups.are_regular() && groups.mark != decimal_mark) {
        return Err(match decimal_mark {
            Some(_) => "does not fit the given decimal_mark",
            None => "has digits grouped as in no number; pick out the number with `re`",
        });
    }
    Ok((Decimal { is_negative: false, digits, exponent: -(places as i64) }, rest))
}

/// The groups of a number's whole part, after the first.
#[derive(Default)]
struct Groups {
    mark: Option<char>,
    last_length: usize,
    is_irregular: bool,
    /// Then the other mark can only group, so groups of any custom will do: `1,2345` as in China.
    is_mark_given: bool,
}

impl Groups {
    fn add(&mut self, (mark, length): (char, usize)) {
        // India groups by twos above the thousands: 12,34,567.
        let fits = match length {
            2 => (mark == ',' || self.is_mark_given) && self.last_length < 3,
            3 => true,
            _ => length > 3 && self.is_mark_given && self.last_length != 2,
        };
        self.is_irregular |= !fits || *self.mark.get_or_insert(mark) != mark;
        self.mark = Some(mark);
        self.last_length = length;
    }

    fn are_regular(&self) -> bool {
        !self.is_irregular && self.last_length >= 3
    }
}

/// Applies what follows the digits: an exponent, a fraction sign or a scale.
fn apply_suffix(mut number: Decimal, rest: &str, is_money: bool) -> Result<Decimal, &'static str> {
    if let Some(power) = exponent(rest) {
        number.exponent += i64::from(power);
        return Ok(number);
    }
    let unit = rest.strip_prefix(char::is_whitespace).unwrap_or(rest);
    if let Some(places) =
        detached_fraction(rest).filter(|_| number.exponent == 0 && !(is_money && rest.starts_with('€')))
    {
        number.digits.push_str(places);
        number.exponent = -(places.len() as i64);
        return Ok(number);
    }
    if myriad_scale(unit).0 > 0 {
        return add_myriads(number, unit).ok_or("mixes units in a way that has no single reading");
    }
    let word = unit.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let is_attached = unit.len() == rest.len();
    number.exponent += match word {
        "" => 0,
        "M" => 6,
        // Kelvin, as in a lamp of 2700K.
        "K" if number.digits.len() as i64 + number.exponent > 3 => 0,
        // Otherwise metres and bytes.
        "m" if is_money && is_attached => 6,
        "B" if is_attached => 9,
        _ => {
            let is_word = |known: &&str| word.chars().flat_map(char::to_lowercase).eq(known.chars());
            SCALE_WORDS.iter().find(|(_, words)| words.iter().any(is_word)).map_or(0, |(power, _)| *power)
        }
    };
    Ok(number)
}

/// The decimal places in `1½`, in the French `19€99`, and in `12 .99`, whose cents had an element of their own.
fn detached_fraction(rest: &str) -> Option<&str> {
    let signs = [('½', "5"), ('¼', "25"), ('¾', "75")];
    let by_sign = signs.iter().find(|(sign, _)| rest.trim_start().starts_with(*sign)).map(|(_, places)| *places);
    by_sign.or_else(|| {
        let (cents, after) = split_digits(["€", " .", " ,"].iter().find_map(|mark| rest.strip_prefix(mark))?);
        // `19€25€` is two prices.
        (cents.len() == 2 && !(rest.starts_with('€') && after.starts_with(['€', ',', '.']))).then_some(cents)
    })
}

fn exponent(rest: &str) -> Option<i16> {
    let signed = rest.strip_prefix(['e', 'E'])?;
    let (_, after) = split_digits(signed.strip_prefix(['+', '-']).unwrap_or(signed));
    signed[..signed.len() - after.len()].parse().ok().filter(|_| !after.starts_with(char::is_alphabetic))
}

/// The power of ten of the Chinese, Japanese or Korean units that open `text`, and what follows them.
fn myriad_scale(text: &str) -> (i64, &str) {
    let (mut power, mut chars) = (0, text.chars());
    loop {
        let rest = chars.as_str();
        power += match chars.next() {
            Some('百' | '백') => 2,
            // Before a unit of measure it means "kilo".
            Some('千' | '천') if !chars.as_str().starts_with(['克', '米', '瓦', '卡']) => 3,
            Some('万' | '萬' | '만') => 4,
            Some('亿' | '億' | '억') => 8,
            _ => return (power, rest),
        };
    }
}

/// Reads `2万`, and sums such as `1億2000万`, each of whose terms is less than the unit before it.
fn add_myriads(mut term: Decimal, mut rest: &str) -> Option<Decimal> {
    let (mut total, mut limit) = (0_u128, u128::MAX);
    loop {
        let (power, after) = myriad_scale(rest);
        term.exponent += power;
        let after = if power > 0 && rest.starts_with(['만', '억']) { after.trim_start() } else { after };
        let is_last = power == 0 || !after.starts_with(|c: char| c.is_ascii_digit());
        if is_last && limit == u128::MAX {
            return Some(term);
        }
        let value =
            term.digits.parse::<u128>().ok()?.checked_mul(10_u128.checked_pow(term.exponent.try_into().ok()?)?)?;
        // In speech `2万5` is 25,000.
        if value >= limit || (power == 0 && value < 10) {
            return None;
        }
        total = total.checked_add(value)?;
        if is_last {
            return Some(Decimal { is_negative: false, digits: total.to_string(), exponent: 0 });
        }
        limit = 10_u128.checked_pow(power.try_into().ok()?)?;
        (term, rest) = read_digits(after, None).ok()?;
    }
}

fn is_currency(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20cf}' | '￥')
}

/// Whether the text before a number ends in its minus sign, perhaps with a currency between: `-`, `-$`, `-R$ `.
fn ends_with_minus(before: &str) -> bool {
    let Some((lead, between)) = before.rsplit_once(MINUS_SIGNS) else { return false };
    let currency = between.trim();
    let code = currency.trim_end_matches(is_currency);
    let is_code = code.bytes().all(|b| b.is_ascii_uppercase()) && code.len() <= 3;
    let is_money = is_code && (code.len() < currency.len() || ["USD", "EUR", "GBP", "CHF"].contains(&code));
    // The hyphen of `SKU-12` and the dash of `Mug - $5` are no signs.
    let is_hyphen = lead.ends_with(|c: char| (c.is_alphanumeric() && c < '\u{3000}') || MINUS_SIGNS.contains(&c));
    let is_dash =
        between.starts_with(char::is_whitespace) && !matches!(lead.trim_end().chars().last(), None | Some(':'));
    (currency.is_empty() || is_money) && !is_hyphen && !is_dash
}

#[cfg(test)]
mod tests {
    use super::super::testing::soup;
    use super::first_number;

    fn read(text: &str, mark: Option<char>) -> Option<String> {
        Some(first_number(text, mark).ok()?.to_json()?.to_string())
    }

    #[test]
    fn reads_numbers_as_sites_write_them() {
        let cases = "£51.77=51.77|£1,051.70 each=1051.70|1.234,56 €=1234.56|12,5 kg=12.5|1 234 views=1234|1,234=1234|\
            1.234=1.234|0,125=0.125|1234,567=1234.567|1.234.567=1234567|₹12,34,567.50=1234567.50|CHF 1'299.90=1299.90|\
            1\u{202f}234,567=1234.567|4.5 120 reviews=4.5|2024 100=2024|5, 6=5|12.=12|5,- €=5|007=7|$.99=0.99|Rs.500=500|\
            -$5=-5|$-5=-5|−3,5 °C=-3.5|-R$ 5,00=-5.00|- 20%=-20|Total: - £2=-2|Mug - $5=5|SKU-12=12|10-20=10|-0=0|(12)=12|\
            1.2k views=1200|3M=3000000|1,5 Mio. €=1500000|2.5 million=2500000|£5m=5000000|5m=5|5kg=5|€1.299,–=1299|19€99=19.99|19€25€=19|€19€25=19|$ 12 .99=12.99|&#163;1&nbsp;200=1200|\
            2700K=2700|5 Kč=5|3MB=3|80 M²=80|\
            2万=20000|1.5万人=15000|1億2000万円=120000000|3千万=30000000|5千克=5|1만 2천=12000|１，２００円=1200|١٢٫٥=12.5|\
            1.5e3=1500|2E-2=0.02|5em=5|1½ cups=1.5|18446744073709551617=18446744073709551617";
        for (text, expected) in cases.split('|').filter_map(|case| case.split_once('=')) {
            assert_eq!(read(text, None).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn a_given_decimal_mark_decides() {
        assert_eq!(read("25.000 ₫", Some(',')).unwrap(), "25000");
        assert_eq!(read("1,234", Some(',')).unwrap(), "1.234");
        let cases =
            "1,2345=12345|12,34,567=1234567|1,250,000=1250000|1.459=1.459|1234,567.5=1234567.5|1,2345,6789=123456789";
        for (text, expected) in cases.split('|').filter_map(|case| case.split_once('=')) {
            let swapped = text.replace(',', ";").replace('.', ",").replace(';', ".");
            assert_eq!([read(text, Some('.')).unwrap(), read(&swapped, Some(',')).unwrap()], [expected; 2]);
        }
        for (text, mark) in
            [("12.50", ','), ("0.125", ','), ("15.03.2024", ','), ("1,234.56", ','), ("12,5", '.'), ("1.234.567", '.')]
        {
            assert_eq!(read(text, Some(mark)), None, "{text}");
        }
    }

    #[test]
    fn refuses_what_has_no_single_reading() {
        for text in [
            "free",
            "#DIV/0!",
            "1.2.3",
            "05.03.2024",
            "1,2,3",
            "192.168.1.1",
            "1,234.567,8",
            "2万5",
            "2千5百万",
            "1e999",
        ] {
            assert_eq!(read(text, None), None, "{text}");
        }
    }

    #[test]
    fn any_amount_survives_any_style() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let (whole, cents) = ((rng.u64(..) >> rng.u8(..64)).to_string(), rng.u8(..100));
            let (group, mark) = rng.choice([(",", '.'), (".", ','), (" ", ','), ("'", '.'), ("", ',')]).unwrap();
            let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(|run| str::from_utf8(run).unwrap()).collect();
            let text = format!("Now €{}{mark}{cents:02} each", groups.join(group));
            for given in [None, Some(mark)] {
                assert_eq!(read(&text, given), Some(format!("{whole}.{cents:02}")), "{text}");
            }
        }
    }

    #[test]
    fn any_text_gives_digits_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(4);
        let pieces = ["0", "1", "999", ".", ",", " ", "-", "−", "e", "k", "万", "억", "千", "½", "$", "٣", "’"];
        for _ in 0..20_000 {
            if let Ok(number) = first_number(&soup(&mut rng, &pieces, 12), None) {
                assert!(!number.digits.is_empty() && number.digits.bytes().all(|b| b.is_ascii_digit()));
                number.to_json();
            }
        }
    }
}
