//! Arithmetic, comparison and slicing, as in Python but for null.

use std::cmp::Ordering;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::args::Args;
use super::jinja;
use crate::extract::ValueError;
use crate::extract::data::{self, Generator, describe, null};

/// A float holds any number of this many digits. One that has more was rounded already, as by a division.
const FLOAT_DIGITS: usize = 15;

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

impl Arithmetic {
    /// Null if either side is.
    pub fn apply(self, left: Value, right: Value) -> Result<Value, ValueError> {
        if let Some(exact) = self.on_decimals(&left, &right) {
            return Ok(exact);
        }
        let (left, right) = (&data::plain(left), &data::plain(right));
        if left.is_none() || right.is_none() {
            return Ok(null());
        }
        let refusal =
            |why: &str| ValueError::invalid(format!("{} {} {} {why}", describe(left), self.symbol(), describe(right)));
        if let (Some(a), Some(b)) = (float(left), float(right)) {
            if b == 0.0 && matches!(self, Self::Divide | Self::FloorDivide | Self::Remainder) {
                return Err(refusal("divides by zero"));
            }
            let stays_whole = self != Self::Divide && (self != Self::Power || b >= 0.0);
            let result = match (whole(left), whole(right)) {
                (Some(a), Some(b)) if stays_whole => self.on_integers(a, b).map(data::from_integer),
                _ => Some(self.on_floats(a, b)).filter(|result| result.is_finite()).map(Value::from),
            };
            return result.ok_or_else(|| refusal("is out of range"));
        }
        match (self, left.as_str(), right.as_str()) {
            (Self::Add, Some(a), Some(b)) => Ok(data::bounded([a, b].concat())?.into()),
            (Self::Add, ..) if data::is_list(left) && data::is_list(right) => {
                Ok(data::elements(left)?.chain(data::elements(right)?).collect())
            }
            (Self::Remainder, Some(_), _) => {
                let positional = data::one_or_many(right.clone())?.collect();
                jinja::format(left.clone(), &Args::positional(positional))
            }
            _ => Err(refusal("cannot be computed; convert text with `| to('number')`, or join it with `~`")),
        }
    }

    fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "//", "%", "**"][self as usize]
    }

    /// Exact, so that 0.1 + 0.2 is 0.3. `None` for other operators and operands, for two whole numbers, and on overflow.
    fn on_decimals(self, left: &Value, right: &Value) -> Option<Value> {
        if left.is_integer() && right.is_integer() {
            return None;
        }
        let exact = |value: &Value| {
            let is_float = value.kind() == ValueKind::Number && !value.is_integer();
            data::decimal(value).filter(|number| !is_float || number.precision() <= FLOAT_DIGITS)
        };
        let result = match self {
            Self::Add => exact(left)?.checked_add(&exact(right)?)?,
            Self::Subtract => exact(left)?.checked_add(&exact(right)?.negated())?,
            Self::Multiply => exact(left)?.checked_mul(&exact(right)?)?,
            Self::Divide | Self::FloorDivide | Self::Remainder | Self::Power => return None,
        };
        let fits_float = result.precision() <= FLOAT_DIGITS;
        let number = result.trim(1).to_json()?;
        if fits_float { number.as_f64().map(Value::from) } else { Some(data::from_json(number)) }
    }

    fn on_integers(self, a: i128, b: i128) -> Option<i128> {
        let remainder =
            || a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest });
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide | Self::FloorDivide => a.checked_sub(remainder()?)?.checked_div(b),
            Self::Remainder => remainder(),
            Self::Power => a.checked_pow(b.try_into().ok()?),
        }
    }

    fn on_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::FloorDivide => (a / b).floor(),
            Self::Remainder => a - b * (a / b).floor(),
            Self::Power => a.powf(b),
        }
    }
}

fn whole(value: &Value) -> Option<i128> {
    (value.is_integer() || value.kind() == ValueKind::Bool).then(|| i128::try_from(value.clone()).ok())?
}

/// A number or a boolean as a float.
pub fn float(value: &Value) -> Option<f64> {
    whole(value).map(|whole| whole as f64).or_else(|| f64::try_from(value.clone()).ok())
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
}

impl Comparison {
    pub fn holds(self, left: &Value, right: &Value) -> Result<bool, ValueError> {
        Ok(match self {
            Self::Equal => left == right,
            Self::Unequal => left != right,
            Self::Less => order(left, right)?.is_some_and(Ordering::is_lt),
            Self::AtMost => order(left, right)?.is_some_and(Ordering::is_le),
            Self::Greater => order(left, right)?.is_some_and(Ordering::is_gt),
            Self::AtLeast => order(left, right)?.is_some_and(Ordering::is_ge),
            Self::In => contains(right, left)?,
            Self::NotIn => !contains(right, left)?,
        })
    }
}

/// `None` if either side is null.
pub fn order(left: &Value, right: &Value) -> Result<Option<Ordering>, ValueError> {
    use ValueKind::{Bool, Iterable, Number, Seq};
    match (left.kind(), right.kind()) {
        (ValueKind::None | ValueKind::Undefined, _) | (_, ValueKind::None | ValueKind::Undefined) => Ok(None),
        (Number | Bool, Number | Bool) | (ValueKind::String, ValueKind::String) => Ok(Some(left.cmp(right))),
        (Seq | Iterable, Seq | Iterable) => {
            for (a, b) in data::elements(left)?.zip(data::elements(right)?) {
                match order(&data::plain(a), &data::plain(b))? {
                    Some(Ordering::Equal) => {}
                    decided => return Ok(decided),
                }
            }
            Ok(Some(left.len().cmp(&right.len())))
        }
        _ => Err(ValueError::invalid(format!(
            "cannot compare {} with {}; convert text with `| to('number')`",
            describe(left),
            describe(right)
        ))),
    }
}

fn contains(container: &Value, wanted: &Value) -> Result<bool, ValueError> {
    match container.kind() {
        ValueKind::None | ValueKind::Undefined => Ok(false),
        ValueKind::String if wanted.is_none() => Ok(false),
        ValueKind::String => Ok(data::text(container)?.contains(&*data::text(wanted)?)),
        ValueKind::Map => Ok(container.get_item(wanted).is_ok_and(|found| !found.is_undefined())),
        _ => Ok(data::elements(container)?.any(|element| data::plain(element) == *wanted)),
    }
}

/// `value[start:stop:step]`. A slice of a list is a view, so a generator stays lazy.
pub fn slice(value: Value, [start, stop, step]: [Option<i64>; 3]) -> Result<Value, ValueError> {
    let step = i128::from(step.unwrap_or(1));
    if step == 0 {
        return Err(ValueError::invalid("a slice cannot have a step of 0"));
    }
    let positions = |length: usize| {
        let length = length as i128;
        let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
        let place = |bound: i64| (i128::from(bound) + if bound < 0 { length } else { 0 }).clamp(lowest, highest);
        let (from, to) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
        let first = start.map_or(from, place);
        (steps_between(first, stop.map_or(to, place), step), move |at: usize| (first + at as i128 * step) as usize)
    };
    if data::is_list(&value) {
        let list = data::indexable(value)?;
        let (count, position) = positions(list.len().unwrap_or(0));
        return Ok(Generator::value(count, move |at| data::get(&list, &position(at).into())));
    }
    match data::plain(value) {
        missing if missing.is_none() => Ok(null()),
        value => {
            let chars: Vec<_> =
                value.as_str().ok_or_else(|| format!("cannot slice {}", describe(&value)))?.chars().collect();
            let (count, position) = positions(chars.len());
            Ok((0..count).map(|at| chars[position(at)]).collect::<String>().into())
        }
    }
}

/// The length of Python's `range(start, stop, step)`.
pub fn steps_between(start: i128, stop: i128, step: i128) -> usize {
    ((stop - start + step - step.signum()) / step).clamp(0, i128::from(i64::MAX)) as usize
}
