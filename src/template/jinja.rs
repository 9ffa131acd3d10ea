//! The filters and tests that minijinja supplies, kept away from the nulls that they would turn into wrong values.

use std::sync::LazyLock;

use minijinja::value::Kwargs;
use minijinja::{Environment, Error, State, Value};

use super::args::Args;
use super::operators::Comparison;
use crate::extract::ValueError;
use crate::extract::data::{self, null};

/// The tests that Jinja's own versions get right.
const TESTS: &[&str] = &[
    "boolean",
    "divisibleby",
    "endingwith",
    "even",
    "false",
    "float",
    "int",
    "integer",
    "iterable",
    "lower",
    "mapping",
    "number",
    "odd",
    "sameas",
    "sequence",
    "startingwith",
    "string",
    "true",
    "upper",
];

const COMPARISONS: &[(&[&str], Comparison)] = &[
    (&["eq", "equalto", "=="], Comparison::Equal),
    (&["ne", "!="], Comparison::Unequal),
    (&["lt", "lessthan", "<"], Comparison::Less),
    (&["le", "<="], Comparison::AtMost),
    (&["gt", "greaterthan", ">"], Comparison::Greater),
    (&["ge", ">="], Comparison::AtLeast),
    (&["in"], Comparison::In),
];

const NULL_TESTS: &[&str] = &["none", "null", "undefined"];

pub fn test_names() -> impl Iterator<Item = &'static str> + Clone {
    let comparisons = COMPARISONS.iter().flat_map(|(names, _)| *names);
    TESTS.iter().chain(comparisons).chain(NULL_TESTS).copied().chain(["defined"])
}

/// Enough for a few passes over the longest list that a template may build.
const FUEL: u64 = 200_000_000;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_fuel(Some(FUEL));
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_filter("filesizeformat", minijinja_contrib::filters::filesizeformat);
    jinja.add_filter("striptags", minijinja_contrib::filters::striptags);
    jinja.add_filter("truncate", minijinja_contrib::filters::truncate);
    jinja.add_filter("wordwrap", minijinja_contrib::filters::wordwrap);
    jinja.add_test("startingwith", |text: &Value, start: &str| {
        text.as_str().is_some_and(|text| text.starts_with(start))
    });
    jinja.add_test("endingwith", |text: &Value, end: &str| text.as_str().is_some_and(|text| text.ends_with(end)));
    jinja
});

pub fn state() -> State<'static, 'static> {
    JINJA.empty_state()
}

/// An error of minijinja's in a few words.
pub fn describe(error: &Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

/// The arguments as minijinja takes them.
pub fn flatten(first: Option<Value>, args: &Args<Value>) -> Vec<Value> {
    let plain = |arg: &Value| if arg.is_undefined() { Value::UNDEFINED } else { data::plain(arg.clone()) };
    let named = (!args.named.is_empty())
        .then(|| args.named.iter().map(|(name, value)| (&**name, plain(value))).collect::<Kwargs>().into());
    first.into_iter().chain(args.positional.iter().map(plain)).chain(named).collect()
}

pub fn filter(name: &str, input: Value, args: &Args<Value>) -> Result<Value, ValueError> {
    let all = flatten(Some(input), args);
    state().apply_filter(name, &all).map(data::defined).map_err(|error| {
        ValueError::invalid(format!("`{name}` failed on {}: {}", data::describe(&all[0]), describe(&error)))
    })
}

/// `pattern % args`.
pub fn format(pattern: Value, args: &Args<Value>) -> Result<Value, ValueError> {
    if args.all().any(data::holds_null) { Ok(null()) } else { filter("format", pattern, args) }
}

/// `input is name(args)`.
pub fn test(name: &str, input: Value, args: &Args<Value>) -> Result<bool, ValueError> {
    let input = data::plain(input);
    if let Some((_, comparison)) = COMPARISONS.iter().find(|(names, _)| names.contains(&name)) {
        return match &args.positional[..] {
            [other] => comparison.holds(&input, &data::plain(other.clone())),
            _ => Err(ValueError::invalid(format!("`is {name}` takes one argument"))),
        };
    }
    if name == "defined" || NULL_TESTS.contains(&name) {
        return Ok(input.is_none() != (name == "defined"));
    }
    if input.is_none() {
        return Ok(false);
    }
    let holds = state().perform_test(name, &flatten(Some(input), args));
    holds.map_err(|error| ValueError::invalid(format!("`is {name}`: {}", describe(&error))))
}
