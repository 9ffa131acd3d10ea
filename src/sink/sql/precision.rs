//! Foreseeing which values a column will round, since no database reports it as an error.

use serde_json::Value;

/// How much of a value a column keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Exact,
    /// So many places after the point. PostgreSQL allows a negative number.
    Places(i64),
    /// A 32-bit floating-point number.
    Single,
    /// A 64-bit floating-point number. Whoever fills the column sees to integers of up to 64 bits.
    Double,
    /// JSON whose numbers become [`Precision::Double`], as MySQL's does.
    DoublesInJson,
    /// A time with so many places after its seconds.
    Seconds(i64),
}

impl Precision {
    pub fn rounds(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Exact, _) | (_, Value::Null | Value::Bool(_)) | (Self::DoublesInJson, Value::String(_)) => false,
            (_, Value::Array(values)) => values.iter().any(|value| self.rounds(value)),
            (_, Value::Object(members)) => members.values().any(|value| self.rounds(value)),
            (Self::Double | Self::DoublesInJson, Value::Number(number)) if number.is_i64() || number.is_u64() => false,
            (_, Value::Number(number)) => self.rounds_text(number.as_str()),
            (_, Value::String(text)) => self.rounds_text(text.trim()),
        }
    }

    fn rounds_text(self, text: &str) -> bool {
        let is_same = |kept: String| Digits::of(&kept) == Digits::of(text);
        match (self, Digits::of(text)) {
            (Self::Seconds(places), _) => {
                let fraction = text.split_once(':').and_then(|(_, time)| time.split_once('.'));
                let digits = fraction.into_iter().flat_map(|(_, digits)| digits.bytes()).take_while(u8::is_ascii_digit);
                digits.skip(places as usize).any(|digit| digit != b'0')
            }
            (Self::Exact, _) | (_, None) => false,
            (Self::Places(places), Some(digits)) => digits.count() > 0 && digits.exponent < -places,
            (Self::Single, _) => text.parse::<f32>().is_ok_and(|kept| !is_same(format!("{kept:e}"))),
            (Self::Double | Self::DoublesInJson, Some(digits)) => {
                // APIs print a double with 17 digits as well as in its shortest form, and neither loses anything.
                let is_kept =
                    |kept: f64| is_same(format!("{kept:e}")) || digits.count() <= 17 && is_same(format!("{kept:.16e}"));
                let is_short = digits.count() <= f64::DIGITS as usize && digits.exponent.abs() < 290;
                !is_short && text.parse().is_ok_and(|kept| !is_kept(kept))
            }
        }
    }
}

/// A number's size as its significant digits and the power of ten of the last one.
#[derive(Debug)]
struct Digits<'a> {
    /// The point may stand among them.
    digits: &'a str,
    exponent: i64,
}

impl<'a> Digits<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let mantissa = mantissa.trim_start_matches(['-', '+']);
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = whole.bytes().chain(fraction.bytes()).rev().take_while(|digit| *digit == b'0').count();
        let exponent = i64::from(exponent.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
        let digits = mantissa.trim_matches(['0', '.']);
        Some(Self { digits, exponent: if digits.is_empty() { 0 } else { exponent } })
    }

    fn iter(&self) -> impl Iterator<Item = u8> {
        self.digits.bytes().filter(u8::is_ascii_digit)
    }

    fn count(&self) -> usize {
        self.iter().count()
    }
}

impl PartialEq for Digits<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.exponent == other.exponent && self.iter().eq(other.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::Precision::{Double, DoublesInJson, Places, Seconds, Single};

    #[test]
    fn only_lost_digits_are_rounding() {
        for (precision, kept, rounded) in [
            (Places(2), r#"[1.5, 1.500, 0.000, 1200, "0.25", 125e-2, "n/a"]"#, r#"[0.0042, "1.005", 1e-3]"#),
            (Places(-2), "[1200, 0]", "[1250]"),
            (Single, "[0.1, 19.90, 16777216]", "[51.5073509, 16777217, 1e-60]"),
            (Double, "[19.90, 0.30000000000000004, 0.10000000000000001, 1e300]", "[1234567890123456789.10, 1e-400]"),
            (DoublesInJson, r#"[{"a": ["0.12345678901234567890"]}]"#, r#"[{"a": [0.12345678901234567890]}]"#),
            (Seconds(0), r#"["2024-03-05T10:00:00.000Z", "5.3.2024 10:00"]"#, r#"["2024-03-05T10:00:00.5+02:00"]"#),
        ] {
            for (values, rounds) in [(kept, false), (rounded, true)] {
                for value in serde_json::from_str::<Vec<serde_json::Value>>(values).unwrap() {
                    assert_eq!(precision.rounds(&value), rounds, "{value} in {precision:?}");
                }
            }
        }
    }
}
