//! An item's numbers and times, which are text, as the binary values that typed formats store.

#![cfg_attr(
    not(all(feature = "parquet", feature = "xlsx")),
    allow(dead_code, reason = "each typed format reads a part")
)]

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Timestamp};
use serde_json::Number;

const EPOCH: Date = Date::constant(1970, 1, 1);
/// A float keeps any number of this many digits.
pub const FLOAT_DIGITS: usize = 15;

/// A JSON number, in its written parts.
#[derive(Clone, Copy)]
pub struct Numeral<'a> {
    text: &'a str,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

impl<'a> Numeral<'a> {
    pub fn new(number: &'a Number) -> Self {
        Self::read(number.as_str())
    }

    fn read(text: &'a str) -> Self {
        let (digits, exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
            Some(at) => (&text[..at], text[at + 1..].parse().unwrap_or(i32::MAX)),
            None => (text, 0),
        };
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        Self { text, whole: whole.trim_start_matches(['-', '0']), fraction, exponent: exponent.into() }
    }

    pub fn is_integer(self) -> bool {
        self.fraction.is_empty() && self.exponent == 0
    }

    pub fn whole_digits(self) -> u32 {
        (self.whole.len() as i64 + self.exponent).clamp(0, u16::MAX.into()) as u32
    }

    pub fn scale(self) -> u32 {
        (self.fraction.len() as i64 - self.exponent).clamp(0, u16::MAX.into()) as u32
    }

    /// The digits from the first to the last that is not 0.
    pub fn significant_digits(self) -> String {
        [self.whole, self.fraction].concat().trim_matches('0').to_owned()
    }

    /// Whether the nearest float prints as the same number.
    pub fn fits_f64(self) -> bool {
        if self.exponent == 0 && self.whole.len() + self.fraction.len() <= FLOAT_DIGITS {
            return true;
        }
        let float = self.to_f64();
        float.is_finite() && Numeral::read(&format!("{float:e}")).significant_digits() == self.significant_digits()
    }

    pub fn to_f64(self) -> f64 {
        self.text.parse().unwrap_or(f64::NAN)
    }

    pub fn to_i64(self) -> Option<i64> {
        self.text.parse().ok()
    }

    /// The number times ten to the power of `scale`, if that is whole.
    pub fn unscaled(self, scale: u32) -> Option<i128> {
        let mut digits = self.whole.bytes().chain(self.fraction.bytes());
        let written = digits.try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        let shift = u32::try_from(i64::from(scale) + self.exponent - self.fraction.len() as i64).ok()?;
        let size = written.checked_mul(10_i128.checked_pow(shift)?)?;
        Some(if self.text.starts_with('-') { -size } else { size })
    }
}

/// A date with a time.
#[derive(Clone, Copy)]
pub struct Moment {
    /// Since 1970: in UTC if it `is_zoned`, or else on its own clock.
    pub micros: i64,
    pub is_zoned: bool,
}

/// The days since 1970 of `YYYY-MM-DD`.
pub fn days(text: &str) -> Option<i32> {
    let date: Date = text.parse().ok().filter(|_| text.len() == "YYYY-MM-DD".len())?;
    (date.duration_since(EPOCH).as_hours() / 24).try_into().ok()
}

/// The microseconds since midnight of `HH:MM:SS`.
pub fn time_of_day(text: &str) -> Option<i64> {
    let time: Time = text.parse().ok().filter(|_| text.len() == "HH:MM:SS".len())?;
    micros(time.duration_since(Time::midnight()))
}

pub fn moment(text: &str) -> Option<Moment> {
    let is_zoned = text.get("YYYY-MM-DD".len()..)?.contains(['Z', 'z', '+', '-']);
    let since_epoch = if is_zoned {
        text.parse::<Timestamp>().ok()?.as_duration()
    } else {
        text.parse::<DateTime>().ok()?.duration_since(EPOCH.into())
    };
    Some(Moment { micros: micros(since_epoch)?, is_zoned })
}

/// `None` if that would drop nanoseconds.
fn micros(duration: SignedDuration) -> Option<i64> {
    duration.as_micros().try_into().ok().filter(|_| duration.subsec_nanos() % 1000 == 0)
}
