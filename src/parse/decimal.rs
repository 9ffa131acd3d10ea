//! Exact decimal numbers: the one arithmetic of conversions, templates and JMESPath.

use std::cmp::Ordering;

use serde_json::{Number, Value};

/// Far beyond what a float holds, yet a number written out in full stays small.
const MAX_EXPONENT: i64 = 400;

/// The number `digits` times ten to the power `exponent`. Trailing zeros are kept.
#[derive(Clone, Debug, Default)]
pub struct Decimal {
    pub is_negative: bool,
    /// ASCII digits, perhaps with leading zeros.
    pub digits: String,
    pub exponent: i64,
}

/// Where a number goes when digits are dropped.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Up,
    Down,
    TowardZero,
}

impl Decimal {
    /// Reads a number as programs write it: `-12`, `+.5`, `1.5e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole.strip_prefix(['+', '-']).unwrap_or(whole), fraction].concat();
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(&digits) || !is_digits(power.strip_prefix(['+', '-']).unwrap_or(power)) {
            return None;
        }
        let power = power.parse().unwrap_or(if power.starts_with('-') { i32::MIN } else { i32::MAX });
        Some(Self { is_negative: whole.starts_with('-'), digits, exponent: i64::from(power) - fraction.len() as i64 })
    }

    pub fn from_json(number: &Number) -> Self {
        Self::parse(number.as_str()).unwrap_or_default()
    }

    fn new(coefficient: i128, exponent: i64) -> Self {
        Self { is_negative: coefficient < 0, digits: coefficient.unsigned_abs().to_string(), exponent }
    }

    /// The signed digits that this number has with an `exponent` no greater than its own.
    fn coefficient(&self, exponent: i64) -> Option<i128> {
        let digits: i128 = if self.digits.is_empty() { 0 } else { self.digits.parse().ok()? };
        let size = digits.checked_mul(10_i128.checked_pow((self.exponent - exponent).try_into().ok()?)?)?;
        Some(if self.is_negative { -size } else { size })
    }

    /// `None` past 128 bits, as for [`Decimal::checked_mul`].
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        Some(Self::new(self.coefficient(exponent)?.checked_add(other.coefficient(exponent)?)?, exponent))
    }

    pub fn checked_mul(&self, other: &Self) -> Option<Self> {
        let product = self.coefficient(self.exponent)?.checked_mul(other.coefficient(other.exponent)?)?;
        Some(Self::new(product, self.exponent + other.exponent))
    }

    pub fn negated(self) -> Self {
        Self { is_negative: !self.is_negative, ..self }
    }

    /// How many digits lie between the first and the last that are not zero.
    pub fn precision(&self) -> usize {
        self.digits.trim_matches('0').len()
    }

    /// Keeps at most `places` decimal places.
    pub fn round(mut self, places: i64, rounding: Rounding) -> Self {
        let Ok(excess @ 1..) = usize::try_from(-places - self.exponent) else { return self };
        let dropped = self.digits.split_off(self.digits.len().saturating_sub(excess));
        self.exponent = -places;
        let grows = rounding == if self.is_negative { Rounding::Down } else { Rounding::Up };
        if grows && dropped.bytes().any(|digit| digit != b'0') {
            let kept = self.digits.trim_end_matches('9').len();
            let zeros = "0".repeat(self.digits.len() - kept);
            self.digits.truncate(kept);
            let raised = self.digits.pop().map_or('1', |digit| char::from(digit as u8 + 1));
            self.digits = format!("{}{raised}{zeros}", self.digits);
        }
        self
    }

    /// Drops the zeros that end the fraction, but for `keep` decimal places.
    pub fn trim(mut self, keep: i64) -> Self {
        while self.exponent < -keep && self.digits.ends_with('0') {
            self.digits.pop();
            self.exponent += 1;
        }
        if self.digits.is_empty() {
            self.exponent = self.exponent.max(-keep);
        }
        self
    }

    /// The JSON number with these digits and no exponent; `None` if that would be absurdly long.
    pub fn to_json(&self) -> Option<Value> {
        let digits = self.digits.trim_start_matches('0');
        let whole = digits.len() as i64 + self.exponent;
        if self.exponent > MAX_EXPONENT || whole < -MAX_EXPONENT {
            return None;
        }
        let zeros = |count: i64| (0..count).map(|_| '0');
        let (before, after) = digits.split_at(whole.clamp(0, digits.len() as i64) as usize);
        let mut text = String::with_capacity(digits.len() + 4);
        if self.is_negative && !digits.is_empty() {
            text.push('-');
        }
        if before.is_empty() {
            text.push('0');
        } else {
            text.extend(before.chars().chain(zeros(self.exponent)));
        }
        if self.exponent < 0 {
            text.extend(['.'].into_iter().chain(zeros(-whole)).chain(after.chars()));
        }
        text.parse().ok().map(Value::Number)
    }

    /// Orders by value, so that `1.0` equals `1`.
    pub fn compare(&self, other: &Self) -> Ordering {
        let ((sign, size), (other_sign, other_size)) = (self.sign_and_size(), other.sign_and_size());
        match (sign.cmp(&other_sign), sign) {
            (Ordering::Equal, 1) => size.cmp(&other_size),
            (Ordering::Equal, -1) => other_size.cmp(&size),
            (order, _) => order,
        }
    }

    fn sign_and_size(&self) -> (i8, (i64, &str)) {
        let digits = self.digits.trim_start_matches('0');
        let sign = i8::from(!digits.is_empty()) * if self.is_negative { -1 } else { 1 };
        (sign, (digits.len() as i64 + self.exponent, digits.trim_end_matches('0')))
    }
}

#[cfg(test)]
mod tests {
    use super::{Decimal, Rounding};

    #[test]
    fn agrees_with_floats_where_they_are_exact_enough() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut random = || {
            let text = format!("{}.{}e{}", rng.i32(-20..20), rng.u8(..20), rng.i8(-3..4));
            (Decimal::from_json(&text.parse().unwrap()), text.parse::<f64>().unwrap())
        };
        for _ in 0..5000 {
            let ((a, float_a), (b, float_b)) = (random(), random());
            assert_eq!(Some(a.compare(&b)), float_a.partial_cmp(&float_b), "{a:?} {b:?}");
            let float = |number: Decimal| number.to_json().unwrap().as_f64().unwrap();
            assert!((float(a.checked_add(&b).unwrap()) - (float_a + float_b)).abs() < 1e-9);
            assert!((float(a.checked_mul(&b).unwrap()) - float_a * float_b).abs() < 1e-6);
            let rounded =
                [Rounding::Up, Rounding::Down, Rounding::TowardZero].map(|way| float(a.clone().round(0, way)));
            assert_eq!(rounded, [float_a.ceil(), float_a.floor(), float_a.trunc()], "{a:?}");
            assert_eq!(a.trim(0).to_json().unwrap().as_f64(), Some(float_a));
        }
    }
}
