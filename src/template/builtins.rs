//! Jinja's own filters and tests, kept away from the nulls that they would turn into wrong values.

use std::sync::LazyLock;

use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::operators::{self, Arithmetic, Comparison};
use super::prose;
use super::tree::Args;
use crate::extract::data::{self, null};

/// One of Jinja's filters.
pub struct Builtin {
    pub name: &'static str,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Reads text, which a list or a table is not, and gives null if an argument is or holds null.
    Text,
    /// Reads its input, and gives null if an argument is null.
    Strict,
    /// Reads its input, and takes null as an argument like any other.
    Tolerant,
    /// Only moves the elements of a list, so HTML elements stay elements.
    Rearranges,
    /// Makes one value of a list, leaving out its nulls. The number is the position of its `attribute` argument.
    Aggregates(usize),
}

macro_rules! filters {
    ($($kind:expr => $($name:literal)*;)*) => {
        pub static FILTERS: &[Builtin] = &[$($(Builtin { name: $name, kind: $kind },)*)*];
    };
}

filters! {
    Kind::Text => "capitalize" "center" "e" "escape" "format" "indent" "lines" "lower" "replace" "safe" "split" "striptags" "title"
        "trim" "truncate" "upper" "urlize" "wordcount" "wordwrap";
    Kind::Strict => "abs" "attr" "bool" "chain" "dictsort" "filesizeformat" "groupby" "items" "round" "sort" "string"
        "tojson" "unique" "urlencode" "zip";
    Kind::Tolerant => "float" "int" "reject" "rejectattr" "select" "selectattr";
    Kind::Rearranges => "batch" "count" "first" "last" "length" "list" "random" "reverse" "slice";
    Kind::Aggregates(0) => "sum";
    Kind::Aggregates(1) => "join" "max" "min";
}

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
    jinja.add_filter("wordcount", |text: &str| text.split_whitespace().count());
    jinja.add_filter("center", prose::center);
    jinja.add_filter("urlize", prose::urlize);
    jinja.add_filter("wordwrap", prose::wordwrap);
    // `select` and its kin look tests up here, so these must know the null rules too.
    let is_null = |value: &Value| value.is_none() || value.is_undefined();
    jinja.add_test("defined", move |value: &Value| !is_null(value));
    for name in NULL_TESTS {
        jinja.add_test(*name, is_null);
    }
    for &(names, comparison) in COMPARISONS {
        for name in names {
            jinja.add_test(*name, move |left: Value, right: Value| {
                let holds = comparison.holds(&data::plain(left), &right);
                holds.map_err(|message| Error::new(ErrorKind::InvalidOperation, message))
            });
        }
    }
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
pub fn flatten(first: Option<Value>, args: Args<Value>) -> Vec<Value> {
    let named = (!args.named.is_empty())
        .then(|| args.named.iter().map(|(name, value)| (&**name, value.clone())).collect::<Kwargs>().into());
    first.into_iter().chain(args.positional).chain(named).collect()
}

/// The keys of an `attribute` argument such as `'offers.0.price'`.
pub fn path_keys(path: &Value) -> impl Iterator<Item = Value> + use<> {
    let key = |key: &str| key.parse::<usize>().map_or_else(|_| key.into(), Value::from);
    path.to_string().split('.').map(key).collect::<Vec<_>>().into_iter()
}

pub fn test(name: &str, input: Value, args: Args<Value>) -> Result<bool, String> {
    if input.is_none() && TESTS.contains(&name) {
        return Ok(false);
    }
    state()
        .perform_test(name, &flatten(Some(input), args))
        .map_err(|error| format!("`is {name}`: {}", describe(&error)))
}

/// `pattern % args`.
pub fn format(pattern: Value, args: Args<Value>) -> Result<Value, String> {
    Builtin { name: "format", kind: Kind::Text }.apply(pattern, args)
}

impl Builtin {
    /// Applies it to `input`, which is not null.
    pub fn apply(&self, input: Value, mut args: Args<Value>) -> Result<Value, String> {
        let is_rearranged = self.kind == Kind::Rearranges && data::is_list(&input);
        let input = match self.kind {
            Kind::Text if input.as_str().is_none() => {
                let hint = |why| format!("`{0}`: {why}; for each element of a list, write `map('{0}')`", self.name);
                data::scalar_text(&input).map_err(hint)?.into()
            }
            _ if is_rearranged => input,
            _ => data::plain(input),
        };
        match (self.name, self.kind) {
            // To these, `none` means white space.
            ("split" | "trim", _) if args.positional.first().is_some_and(Value::is_none) => {}
            (_, Kind::Text) if args.all().any(data::holds_null) => return Ok(null()),
            (_, Kind::Strict) if args.all().any(Value::is_none) => return Ok(null()),
            (_, Kind::Aggregates(position)) => return self.aggregate(&input, args, position),
            ("first", _) if is_rearranged => return Ok(data::get(&input, &0.into())),
            ("last", _) if is_rearranged => return Ok(data::get(&data::indexable(input)?, &(-1).into())),
            ("reverse", _) if is_rearranged => return operators::slice(input, [None, None, Some(-1)]),
            ("random", _) => {
                let list = if is_rearranged { data::indexable(input)? } else { data::elements(&input)?.collect() };
                return Ok(data::get(&list, &fastrand::usize(..list.len().unwrap_or(0).max(1)).into()));
            }
            ("urlencode", _) if data::is_list(&input) && data::holds_null(&input) => return Ok(null()),
            ("length" | "count", _) => {}
            ("string", _) => return Ok(data::text(&input)?.into()),
            ("tojson", _) if args.positional.is_empty() && args.named.is_empty() => {
                return Ok(data::to_json(&input)?.to_string().into());
            }
            ("truncate", _) => {
                let names = ["length", "killwords", "end", "leeway"].map(Into::into);
                args.named.extend(names.into_iter().zip(args.positional.drain(..)));
            }
            ("sort", _) if args.named("attribute").is_none() => check_comparable(data::elements(&input)?)?,
            _ => data::check_count(&input)?,
        }
        let result = self.call(input, args)?;
        Ok(match (self.name, result.as_str()) {
            ("urlencode", Some(text)) => Value::from_safe_string(text.to_owned()),
            // Safe means "already percent-encoded" here, which escaped HTML is not.
            ("e" | "escape" | "tojson", Some(text)) => text.into(),
            _ => result,
        })
    }

    fn call(&self, input: Value, args: Args<Value>) -> Result<Value, String> {
        let all = flatten(Some(input), args);
        let failure = |error| format!("`{}` failed on {}: {}", self.name, data::describe(&all[0]), describe(&error));
        state().apply_filter(self.name, &all).map(data::defined).map_err(failure)
    }

    fn aggregate(&self, input: &Value, args: Args<Value>, position: usize) -> Result<Value, String> {
        let keys: Vec<_> = args.get(position, "attribute").into_iter().flat_map(path_keys).collect();
        let pick =
            |element: &Value| data::plain(keys.iter().fold(element.clone(), |value, key| data::get(&value, key)));
        let present: Vec<_> = data::elements(input)?.filter(|element| !pick(element).is_none()).collect();
        if present.is_empty() && input.len() != Some(0) {
            return Ok(null());
        }
        match self.name {
            "join" => {
                let separator = args.get(0, "d").map(data::text).transpose()?.unwrap_or_default();
                return Ok(data::join(present.iter().map(pick), &separator)?.into());
            }
            "sum" if args.all().count() == usize::from(!keys.is_empty()) => {
                return present.iter().map(pick).try_fold(0.into(), |sum, value| Arithmetic::Add.apply(sum, value));
            }
            "min" | "max" => check_comparable(present.iter().map(pick))?,
            _ => {}
        }
        self.call(present.into_iter().map(data::plain).collect(), args)
    }
}

/// Jinja would order text and numbers by their type.
fn check_comparable(values: impl Iterator<Item = Value>) -> Result<(), String> {
    let mut values = values.map(data::plain).filter(|value| !value.is_none());
    let Some(first) = values.next() else { return Ok(()) };
    values.try_for_each(|value| operators::order(&first, &value).map(drop))
}
