//! Adding, subtracting and multiplying decimals exactly, so that 0.1 + 0.2 is 0.3.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::operators::Arithmetic;
use crate::extract::data::{self, Element};

/// A float holds any number with smaller digits. One that has more was rounded already, as by a division.
const FLOAT_DIGITS: u128 = 10_u128.pow(15);

/// `None` for other operators and operands, for two whole numbers, and on overflow.
pub fn apply(operator: Arithmetic, left: &Value, right: &Value) -> Option<Value> {
    if left.is_integer() && right.is_integer() {
        return None;
    }
    let ((a, places_a), (b, places_b)) = (scaled(left)?, scaled(right)?);
    let places = places_a.max(places_b);
    let aligned = |digits: i128, own| digits.checked_mul(10_i128.checked_pow(places - own)?);
    let (digits, places) = match operator {
        Arithmetic::Add => (aligned(a, places_a)?.checked_add(aligned(b, places_b)?)?, places),
        Arithmetic::Subtract => (aligned(a, places_a)?.checked_sub(aligned(b, places_b)?)?, places),
        Arithmetic::Multiply => (a.checked_mul(b)?, places_a + places_b),
        _ => return None,
    };
    let (size, unit) = (digits.unsigned_abs(), 10_u128.checked_pow(places)?);
    let sign = if digits < 0 { "-" } else { "" };
    let text = format!("{sign}{}.{:0width$}", size / unit, size % unit, width = places as usize);
    if size < FLOAT_DIGITS { text.parse::<f64>().ok().map(Value::from) } else { text.parse().ok().map(data::from_json) }
}

/// A number's digits, and how many of them follow the point.
fn scaled(value: &Value) -> Option<(i128, u32)> {
    if !matches!(value.kind(), ValueKind::Number | ValueKind::Plain) || Element::of(value).is_some() {
        return None;
    }
    let text = value.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    let is_rounded = value.kind() == ValueKind::Number && !value.is_integer() && digits.unsigned_abs() >= FLOAT_DIGITS;
    (!is_rounded).then_some((digits, fraction.len().try_into().ok()?))
}
