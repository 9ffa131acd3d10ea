//! JMESPath's comparisons and arithmetic, made exact. The library's own go through floats, which confuse long
//! identifiers, turn whole numbers into `3.0` and cannot hold every JSON number.

use std::cmp::Ordering;
use std::sync::LazyLock;

use jpx_core::ast::Comparator;
use jpx_core::functions::{Function, custom_error, number_value};
use jpx_core::interpreter::interpret;
use jpx_core::{Context, JmespathError, Runtime, SearchResult, ValueExt, get_expref_id};
use serde_json::{Number, Value};

use crate::parse::decimal::{Decimal, Rounding};

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    use Comparator::{Equal, GreaterThan, GreaterThanEqual, LessThan, LessThanEqual, NotEqual};
    let mut runtime = Runtime::new();
    runtime.register_builtin_functions();
    for comparator in [Equal, NotEqual, LessThan, LessThanEqual, GreaterThan, GreaterThanEqual] {
        runtime.register_function(comparison_name(&comparator), Box::new(Comparison(comparator)));
    }
    for name in ["sort", "sort_by", "min", "min_by", "max", "max_by"] {
        runtime.register_function(name, Box::new(Ranking(name)));
    }
    for (name, takes, compute) in ARITHMETIC {
        runtime.register_function(name, Box::new(Arithmetic { name, takes, compute }));
    }
    runtime
});

/// The name, which no query can spell, of the function that stands in for an operator.
pub(super) fn comparison_name(comparator: &Comparator) -> &'static str {
    match comparator {
        Comparator::Equal => "==",
        Comparator::NotEqual => "!=",
        Comparator::LessThan => "<",
        Comparator::LessThanEqual => "<=",
        Comparator::GreaterThan => ">",
        Comparator::GreaterThanEqual => ">=",
    }
}

fn compare(a: &Number, b: &Number) -> Ordering {
    match (a.as_i64(), b.as_i64()) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => Decimal::from_json(a).compare(&Decimal::from_json(b)),
    }
}

struct Comparison(Comparator);

impl Function for Comparison {
    fn evaluate(&self, args: &[Value], _: &mut Context<'_>) -> SearchResult {
        let holds = match args {
            [Value::Number(a), Value::Number(b)] => Value::from(compare(a, b) as i8).compare(&self.0, &0.into()),
            [a, b] => a.compare(&self.0, b),
            _ => None,
        };
        Ok(holds.into())
    }
}

struct Ranking(&'static str);

impl Ranking {
    /// The array, and what each of its values is ranked by.
    fn keys<'a>(
        &self,
        args: &'a [Value],
        context: &mut Context<'_>,
    ) -> Result<(&'a [Value], Vec<Value>), JmespathError> {
        let key = |value| get_expref_id(value).and_then(|id| context.get_expref(id)).cloned();
        match (args, args.get(1).and_then(key), self.0.ends_with("_by")) {
            ([Value::Array(values)], _, false) => Ok((values, values.clone())),
            ([Value::Array(values), _], Some(key), true) => {
                Ok((values, values.iter().map(|value| interpret(value, &key, context)).collect::<Result<_, _>>()?))
            }
            (_, _, false) => Err(custom_error(context, &format!("{}() takes an array", self.0))),
            (_, _, true) => Err(custom_error(context, &format!("{}() takes an array and an &expression", self.0))),
        }
    }
}

impl Function for Ranking {
    fn evaluate(&self, args: &[Value], context: &mut Context<'_>) -> SearchResult {
        let (values, keys) = self.keys(args, context)?;
        if !(keys.iter().all(Value::is_number) || keys.iter().all(Value::is_string)) {
            return Err(custom_error(context, &format!("{}() needs all numbers or all strings", self.0)));
        }
        let order = |a: &usize, b: &usize| match (&keys[*a], &keys[*b]) {
            (Value::Number(a), Value::Number(b)) => compare(a, b),
            (a, b) => a.as_str().cmp(&b.as_str()),
        };
        let (positions, value_at) = (0..values.len(), |at: usize| values[at].clone());
        Ok(match self.0 {
            "min" | "min_by" => positions.min_by(order).map(value_at).into(),
            "max" | "max_by" => positions.rev().max_by(order).map(value_at).into(),
            _ => {
                let mut positions: Vec<_> = positions.collect();
                positions.sort_by(order);
                positions.into_iter().map(value_at).collect()
            }
        })
    }
}

type Compute = fn(&Value) -> Option<Value>;

/// Each function's name, what it takes, and its code.
const ARITHMETIC: [(&str, &str, Compute); 5] = [
    ("abs", "a number", |value| value.as_number()?.as_str().trim_start_matches('-').parse().ok().map(Value::Number)),
    ("ceil", "a number", |value| Decimal::from_json(value.as_number()?).round(0, Rounding::Up).to_json()),
    ("floor", "a number", |value| Decimal::from_json(value.as_number()?).round(0, Rounding::Down).to_json()),
    ("sum", "an array of numbers", sum),
    ("avg", "an array of numbers", average),
];

struct Arithmetic {
    name: &'static str,
    takes: &'static str,
    compute: Compute,
}

impl Function for Arithmetic {
    fn evaluate(&self, args: &[Value], context: &mut Context<'_>) -> SearchResult {
        let result = if let [value] = args { (self.compute)(value) } else { None };
        result.ok_or_else(|| custom_error(context, &format!("{}() takes {}", self.name, self.takes)))
    }
}

/// Leaves nulls out, as the `sum` of templates does.
fn sum(array: &Value) -> Option<Value> {
    let all = array.as_array()?;
    let values = all.iter().filter(|value| !value.is_null());
    if !all.is_empty() && values.clone().next().is_none() {
        return Some(Value::Null);
    }
    let add = |sum: Decimal, value: &Value| sum.checked_add(&Decimal::from_json(value.as_number()?));
    let exact = values.clone().try_fold(Decimal::default(), add).and_then(|sum| sum.trim(1).to_json());
    exact.or_else(|| values.map(Value::as_f64).sum::<Option<f64>>().map(number_value))
}

fn average(array: &Value) -> Option<Value> {
    match array.as_array()?.iter().filter(|value| !value.is_null()).count() {
        0 => Some(Value::Null),
        count => Some(number_value(sum(array)?.as_f64()? / count as f64)),
    }
}
