//! The currency that stands by a number.

/// A currency, by what it says of a mark before three digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Currency {
    /// Has no smaller unit in use, so any mark groups: `Rp 150.000`.
    Whole,
    /// Has a thousand smaller units: `KD 1.250`.
    Mils,
    /// Its countries write a decimal point.
    Point,
    /// Its countries write a decimal comma.
    Comma,
    /// Mostly with a decimal point, but `$` is also the sign of pesos.
    Dollar,
    /// Mostly with a decimal comma, but not in Ireland, nor on many pages in English.
    Euro,
}

/// Signs and codes apart by spaces. The first to fit wins, so `R$` comes before `$`.
const NAMES: [(Currency, &str); 6] = [
    (Currency::Whole, "Rp RP IDR ₫ đ Đ VND VNĐ vnđ CLP COP PYG Gs ₲ ISK Ft HUF ₩ 원 KRW 円 JPY"),
    (Currency::Mils, "KWD KD BHD BD OMR JOD JD TND DT LYD د.ك د.ب ر.ع د.ت"),
    (Currency::Comma, "R$ BRL ARS kr Kr SEK NOK DKK zł PLN Kč CZK TL ₺ TRY lei Lei RON ₽ руб RUB лв BGN грн ₴ UAH RSD"),
    (
        Currency::Point,
        "£ GBP ₹ Rs INR USD US$ CAD AUD NZD SGD HKD MXN CHF Fr ¥ ￥ 元 CNY RMB ฿ THB บาท ₱ PHP RM MYR ₪ ILS AED SAR ₦ NGN",
    ),
    (Currency::Dollar, "$ ＄"),
    (Currency::Euro, "€ EUR Euro euro euros Euros"),
];

fn names() -> impl Iterator<Item = (Currency, &'static str)> {
    NAMES.into_iter().flat_map(|(currency, names)| names.split(' ').map(move |name| (currency, name)))
}

pub(super) fn is_sign(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20cf}' | '￥' | '＄')
}

/// Whether these two letters belong to one word, so that `Ft` is not found in `SqFt`. Chinese has no spaces to go by.
fn are_joined(a: Option<char>, b: Option<char>) -> bool {
    [a, b].iter().all(|c| c.is_some_and(|c| c.is_alphabetic() && c < '\u{3000}'))
}

impl Currency {
    /// The currency that `text` ends with, and the text before it.
    pub fn ending(text: &str) -> Option<(Self, &str)> {
        let text = text.trim_end_matches(|c: char| c.is_whitespace() || c == '.');
        let named = names().find_map(|(currency, name)| {
            let before = text.strip_suffix(name)?;
            (!are_joined(before.chars().next_back(), name.chars().next())).then_some((currency, before))
        });
        let (currency, before) = named.or_else(|| Some((Self::Dollar, text.strip_suffix(is_sign)?)))?;
        // The country in `CA$` or `JP¥`.
        let country = before.bytes().rev().take_while(u8::is_ascii_uppercase).count();
        Some((currency, &before[..before.len() - if country <= 3 { country } else { 0 }]))
    }

    /// The currency that `text` starts with, and the text after it.
    pub fn starting(text: &str) -> Option<(Self, &str)> {
        let text = text.trim_start();
        let named = names().find_map(|(currency, name)| {
            let after = text.strip_prefix(name)?;
            (!are_joined(name.chars().next_back(), after.chars().next())).then_some((currency, after))
        });
        named.or_else(|| Some((Self::Dollar, text.strip_prefix(is_sign)?)))
    }
}
