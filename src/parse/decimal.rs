//! Exact decimal numbers of any length.

use std::cmp::Ordering;

use serde_json::{Number, Value};

/// Far beyond what a float holds, yet a number written out in full stays small.
const MAX_EXPONENT: i64 = 400;

/// The number `digits` times ten to the power `exponent`. Trailing zeros are kept.
#[derive(Clone, Debug, Default)]
pub(super) struct Decimal {
    pub is_negative: bool,
    /// ASCII digits, perhaps with leading zeros.
    pub digits: String,
    pub exponent: i64,
}

impl Decimal {
    pub fn from_json(number: &Number) -> Self {
        let text = number.as_str();
        let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let power = power.parse().unwrap_or(if power.starts_with('-') { i32::MIN } else { i32::MAX });
        Self {
            is_negative: whole.starts_with('-'),
            digits: [whole.trim_start_matches('-'), fraction].concat(),
            exponent: i64::from(power) - fraction.len() as i64,
        }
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
    use super::Decimal;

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
            assert_eq!(a.trim(0).to_json().unwrap().as_f64(), Some(float_a));
        }
    }
}
