use super::{Custom, Evidence, NumberError, NumberReader};
use crate::parse::testing::soup;

/// Text that a page in this language shows.
struct Shown(&'static str);

impl Evidence for Shown {
    fn language(&self) -> Option<Custom> {
        Custom::of_language(self.0)
    }

    fn is_shown(&self, _: &str) -> Option<bool> {
        Some(true)
    }
}

fn read_with(reader: NumberReader, language: &'static str, text: &str) -> Result<String, NumberError> {
    Ok(reader.read(text, &Shown(language))?.to_json().ok_or(NumberError::OutOfRange)?.to_string())
}

fn read(text: &str, decimal_mark: Option<char>) -> Option<String> {
    read_with(NumberReader { decimal_mark, is_whole: false }, "", text).ok()
}

/// `cases` are `TEXT=NUMBER`, apart by `|`. `?` is a failure.
#[track_caller]
fn assert_reads(reader: NumberReader, language: &'static str, cases: &str) {
    let wrong = |(text, expected): (&str, &str)| {
        let read = read_with(reader, language, text);
        (read.as_deref().unwrap_or("?") != expected).then(|| format!("{text} gave {read:?}"))
    };
    let wrong: Vec<_> = cases.split('|').filter_map(|case| wrong(case.rsplit_once('=').unwrap())).collect();
    assert!(wrong.is_empty(), "in {language:?}: {wrong:#?}");
}

#[test]
fn reads_numbers_as_sites_write_them() {
    let cases = "£51.77=51.77|£1,051.70 each=1051.70|1.234,56 €=1234.56|12,5 kg=12.5|1 234 views=1234|1,234=1234|\
        1.234=1.234|0,125=0.125|1234,567=1234.567|1.234.567=1234567|₹12,34,567.50=1234567.50|CHF 1'299.90=1299.90|\
        1\u{202f}234,567=1234.567|4.5 120 reviews=4.5|2024 100=2024|12.=12|5,- €=5|007=7|$.99=0.99|,89 €=0.89|Rs.500=500|\
        €1.299,–=1299|19€99=19.99|19 € 99=19.99|19 € 25 €=19|$3 T-shirt=3|$25 L=25|₹1.5 L=150000|5 stars 10 min ago=5|19€25€=19|€19€25=19|$19$25=19|$ 12 .99=12.99|$119. 95=119.95|118, 99 TL=118.99|\
        $19⁹⁹=19.99|1.299⁰⁰ €=1299.00|&#163;1&nbsp;200=1200|1\u{200b},299=1299|１，２００円=1200|1，200円=1200|١٢٫٥=12.5|\
        1.5e3=1500|2E-2=0.02|1.5×10³=1500|5em=5|1½ cups=1.5|½ cup, 120 g=0.5|31 1/2\"=31.5|80 m²=80|80m2=80|\
        4/5=4|4.5/5=4.5|10-20=10|2x3=2|$20 10% off=20|$19.99, 20% off=19.99|$20 25.00=20|18446744073709551617=18446744073709551617";
    assert_reads(NumberReader::default(), "", cases);
}

#[test]
fn reads_signs_and_scales() {
    let cases = "-$5=-5|$-5=-5|−3,5 °C=-3.5|-R$ 5,00=-5.00|-kr 5=-5|EUR-5=-5|-CA$5=-5|- 20%=-20|Total: - £2=-2|Mug - $5=5|\
        SKU-12=12|-0=0|(12)=12|(1,234)=1234|(4.5)=4.5|($1,234.50)=-1234.50|$(20)=-20|(5,00 €)=-5.00|($0.50/oz)=0.50|\
        (+$5.00)=5.00|Large ($5)=5|1.2k views=1200|3M=3000000|1,5 Mio. €=1500000|2.5 million=2500000|£5m=5000000|5m=5|5kg=5|\
        1.2m followers=1200000|$1.2b=1200000000|₹1.2 Cr=12000000|R$ 1,5 mi=1500000|5 mi=5|2 millones=2000000|5 millimetres=5|\
        120 TEUR=120000|2700K=2700|$1500K=1500000|5 Kč=5|3MB=3|£30-35k=30000|500-2k=500|1〜2万円=10000|\
        2万=20000|1.5万人=15000|1億2000万円=120000000|3千万=30000000|5千克=5|1만 2천=12000";
    assert_reads(NumberReader::default(), "", cases);
}

#[test]
fn what_may_change_the_number_is_never_ignored() {
    let texts = "free|19 99|12..5|19 kr 90|12 руб. 50 коп.|1 hour 30 minutes|5 ft 11 in|5 and 1/2|5.00 USD-|#DIV/0!|1.2.3|05.03.2024|1,2,3|192.168.1.1|1,234.567,8|2万5|2千5百万|1e999|10³|19.99¹|10^3|1:30|\
        5'11\"|1m80|19$99|19:90 kr|$19 99|3, 5 kg|1/2 cup|1 1/3|⅓|3.141 592|1\n  299|19¦9|2 mil|1 thousand million|\
        2 lakh 50 thousand|$5 - $20k|1,234.50-|120.00 DR|(1,234.50)|Net: ($20)|(3.2)%|▼2.5%|33.86° S|-,89 €";
    for text in texts.split('|') {
        assert_eq!(read(text, None), None, "{text}");
    }
}

#[test]
fn evidence_settles_a_mark_before_three_digits() {
    let (number, int) = (NumberReader::default(), NumberReader { is_whole: true, ..NumberReader::default() });
    for (reader, language, cases) in [
        (
            number,
            "",
            "1.299 €=?|1,799 €=?|$1.299=?|€1,299=1299|£1.299=1.299|Rp 150.000=150000|R$ 1.299=1299|KD 1.250=1.250",
        ),
        (number, "en-GB", "$3.459=3.459|1,299 €=1299|11.499 €=?|51.507=51.507|25.000 ₫=25000"),
        (number, "de_DE", "1.299 €=1299|1,799 €=1.799|12.50=12.50|1.299=1299|$1,299=?|1,234 Mio. €=1234000"),
        (number, "de-CH", "1.299=1.299"),
        (number, "fr", "1.299 €=1299|1,799=1.799|48.856=?"),
        (number, "es", "1.299 €=1299|$1,299=1299|$1.299=?|1.299=?"),
        (number, "es-CL", "$1.299=1299"),
        (int, "", "1.234 reviews=1234|1,234=1234|1.000=1000|1.234k=1234"),
        (int, "en", "1.234=?"),
        (int, "de", "1,234=?|1.234=1234"),
    ] {
        assert_reads(reader, language, cases);
    }
    assert_eq!(int.read("5.000", &()).err(), Some(NumberError::TwoReadings));
}

#[test]
fn a_column_shows_its_custom() {
    let custom = |cells: &str| Custom::of_column(cells.split(' '));
    assert_eq!(["1.299 12,50", "1.200 950", "1.234.567"].map(custom), [Some(Custom::Comma); 3]);
    assert_eq!(["1,299 0.5", "1.5 2,5", "1.234 2 n/a"].map(custom), [Some(Custom::Point), Some(Custom::Mixed), None]);
}

#[test]
fn a_given_decimal_mark_decides() {
    let cases =
        "1,2345=12345|12,34,567=1234567|1,250,000=1250000|1.459 €=1.459|1234,567.5=1234567.5|1,2345,6789=123456789";
    for (text, expected) in cases.split('|').filter_map(|case| case.split_once('=')) {
        let swapped = text.replace(',', ";").replace('.', ",").replace(';', ".");
        assert_eq!([read(text, Some('.')).unwrap(), read(&swapped, Some(',')).unwrap()], [expected; 2]);
    }
    for (text, mark) in
        [("12.50", ','), ("0.125", ','), (".5", ','), ("1,234.56", ','), ("12,5", '.'), ("1.234.567", '.')]
    {
        assert_eq!(read(text, Some(mark)), None, "{text}");
    }
}

/// A language, its group mark, its decimal mark, and how it writes a price.
const LOCALES: [(&str, &str, char, &str); 18] = [
    ("en-US", ",", '.', "$#"),
    ("en-IE", ",", '.', "€#"),
    ("en-GB", ",", '.', "Now £# each"),
    ("de", ".", ',', "# €"),
    ("de-CH", "’", '.', "CHF #"),
    ("nl", ".", ',', "€\u{a0}#"),
    ("fr", "\u{202f}", ',', "#\u{a0}€"),
    ("es-ES", ".", ',', "# €"),
    ("es-MX", ",", '.', "$# MXN"),
    ("es-AR", ".", ',', "$ #"),
    ("pt-BR", ".", ',', "R$ #"),
    ("tr", ".", ',', "# TL"),
    ("pl", " ", ',', "# zł"),
    ("sv", "\u{a0}", ',', "# kr"),
    ("ru", " ", ',', "# руб."),
    ("id", ".", ',', "Rp#"),
    ("vi", ".", ',', "#₫"),
    ("ja", ",", '.', "#円（税込）"),
];

#[test]
fn a_price_in_any_locale_is_right_or_reported() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        let (language, group, mark, pattern) = rng.choice(LOCALES).unwrap();
        let whole = ((rng.u64(..) >> rng.u8(..64)) + 1).to_string();
        let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(|run| str::from_utf8(run).unwrap()).collect();
        let (cents, sign) = (format!("{:02}", rng.u8(..100)), rng.choice(["", "", "-", "−"]).unwrap());
        let raised: String = cents.bytes().map(|digit| super::RAISED_DIGITS[usize::from(digit - b'0')]).collect();
        let (style, ends) = (rng.usize(..4), ["".into(), format!("{mark}{cents}"), raised, format!("{mark} {cents}")]);
        let text = pattern.replace('#', &format!("{sign}{}{}", groups.join(group), ends[style]));
        let fraction = if style == 0 { String::new() } else { format!(".{cents}") };
        let right = format!("{}{whole}{fraction}", if sign.is_empty() { "" } else { "-" });

        // With its language or its mark known, a price in the ordinary style is always read.
        for (language, decimal_mark) in [(language, None), ("", Some(mark)), ("", None)] {
            match read_with(NumberReader { decimal_mark, is_whole: false }, language, &text) {
                Ok(number) => assert_eq!(number, right, "{text} in {language:?}"),
                Err(why) => assert!(style > 1 || (language.is_empty() && decimal_mark.is_none()), "{text} {why}"),
            }
        }
    }
}

#[test]
fn any_text_gives_digits_or_an_error() {
    let mut rng = fastrand::Rng::with_seed(4);
    let pieces: Vec<_> = "0|1|999|.|,| |-|−|e|k|万|억|千|½|⅓|$|€|٣|’|(|)|²|/|4|¦|×10|°|R".split('|').collect();
    for _ in 0..40_000 {
        if let Ok(number) = NumberReader::default().read(&soup(&mut rng, &pieces, 12), &()) {
            assert!(!number.digits.is_empty() && number.digits.bytes().all(|b| b.is_ascii_digit()));
            number.to_json();
        }
    }
}
