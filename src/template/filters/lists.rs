//! Filters on lists and tables.
//!
//! minijinja has most of these, but its versions cannot compare HTML elements by their text while keeping them as
//! elements, and they tell a missing key from a null one.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};

use super::Call;
use crate::extract::ValueError;
use crate::extract::data::{self, Dict, Generator, null};
use crate::template::args::Args;
use crate::template::jinja;
use crate::template::operators::{self, Arithmetic};

/// The keys of an `attribute` argument such as `'offers.0.price'`.
pub struct Path(pub Vec<Value>);

impl Path {
    pub fn new(path: &str) -> Self {
        let key = |key: &str| key.parse::<usize>().map_or_else(|_| key.into(), Value::from);
        Self(path.split('.').filter(|_| !path.is_empty()).map(key).collect())
    }

    fn of(call: &Call) -> Result<Self, ValueError> {
        Ok(Self::new(&call.args.text("attribute")?))
    }

    fn pick(&self, element: &Value) -> Value {
        self.0.iter().fold(element.clone(), |value, key| data::get(&value, key))
    }

    /// What an element is compared by.
    fn key(&self, element: &Value, is_case_sensitive: bool) -> Value {
        fold_case(data::plain(self.pick(element)), is_case_sensitive)
    }
}

fn fold_case(value: Value, is_case_sensitive: bool) -> Value {
    value.as_str().filter(|_| !is_case_sensitive).map(|text| text.to_lowercase().into()).unwrap_or(value)
}

/// Jinja would order text and numbers by their type.
fn check_comparable<'v>(keys: impl Iterator<Item = &'v Value>) -> Result<(), ValueError> {
    let mut keys = keys.filter(|key| !key.is_none());
    let Some(first) = keys.next() else { return Ok(()) };
    keys.try_for_each(|key| operators::order(first, key).map(drop))
}

/// The input in a form whose every position is quick to reach. A generator stays lazy.
fn indexable(input: &Value) -> Result<Value, ValueError> {
    if data::is_list(input) { data::indexable(input.clone()) } else { Ok(data::elements(input)?.collect()) }
}

/// For the filters that only move elements about.
pub fn in_jinja(call: &Call) -> Result<Value, ValueError> {
    call.in_jinja(list(call)?)
}

pub fn list(call: &Call) -> Result<Value, ValueError> {
    Ok(data::elements(&call.input)?.collect())
}

pub fn length(call: &Call) -> Result<Value, ValueError> {
    let length = call.input.len().or_else(|| data::plain(call.input.clone()).len());
    length.map(Value::from).ok_or_else(|| ValueError::expected("text, a list or a table", &call.input))
}

pub fn first(call: &Call) -> Result<Value, ValueError> {
    Ok(data::get(&indexable(&call.input)?, &0.into()))
}

pub fn last(call: &Call) -> Result<Value, ValueError> {
    Ok(data::get(&indexable(&call.input)?, &(-1).into()))
}

pub fn random(call: &Call) -> Result<Value, ValueError> {
    let list = indexable(&call.input)?;
    Ok(data::get(&list, &fastrand::usize(..list.len().unwrap_or(0).max(1)).into()))
}

pub fn reverse(call: &Call) -> Result<Value, ValueError> {
    let input = if call.input.kind() == ValueKind::Map { list(call)? } else { call.input.clone() };
    operators::slice(input, [None, None, Some(-1)])
}

pub fn items(call: &Call) -> Result<Value, ValueError> {
    Ok(data::pairs(&call.input)?.map(|(key, value)| Value::from(vec![key, value])).collect())
}

/// Lists end to end, or tables laid over one another.
pub fn chain(call: &Call) -> Result<Value, ValueError> {
    let all = || std::iter::once(&call.input).chain(&call.args.positional);
    if all().all(|one| one.kind() == ValueKind::Map) {
        return Ok(Dict::value(all().map(data::pairs).collect::<Result<Vec<_>, _>>()?.into_iter().flatten()));
    }
    Ok(all().map(data::elements).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

pub fn zip(call: &Call) -> Result<Value, ValueError> {
    let lists = std::iter::once(&call.input).chain(&call.args.positional).map(indexable);
    let lists = lists.collect::<Result<Vec<_>, _>>()?;
    let length = lists.iter().filter_map(Value::len).min().unwrap_or(0);
    Ok(Generator::value(length, move |at| lists.iter().map(|list| data::get(list, &at.into())).collect()))
}

/// `select` and `selectattr`, or with `KEEPS` false, `reject` and `rejectattr`.
pub fn select<const KEEPS: bool>(call: &Call) -> Result<Value, ValueError> {
    let (path, test) = (Path::of(call)?, call.args.optional_text("test")?);
    let args = Args::positional(call.args.positional.iter().cloned().map(data::plain).collect());
    let mut kept = Vec::new();
    for element in data::elements(&call.input)? {
        let tested = path.pick(&element);
        let passes = match &test {
            Some(test) => jinja::test(test, tested, &args)?,
            None => data::is_true(&tested),
        };
        kept.extend((passes == KEEPS).then_some(element));
    }
    Ok(kept.into())
}

/// Unlike in Jinja, letter case counts by default: `aB3` and `Ab3` may well be two identifiers.
pub fn unique(call: &Call) -> Result<Value, ValueError> {
    let (path, is_case_sensitive) = (Path::of(call)?, call.args.flag("case_sensitive").unwrap_or(true));
    let mut seen = HashSet::new();
    Ok(data::elements(&call.input)?.filter(|element| seen.insert(path.key(element, is_case_sensitive))).collect())
}

/// `attribute` may name several, as in `'town,name'`.
pub fn sort(call: &Call) -> Result<Value, ValueError> {
    let paths: Vec<_> = call.args.text("attribute")?.split(',').map(|path| Path::new(path.trim())).collect();
    sorted(call, data::elements(&call.input)?, &paths)
}

pub fn dictsort(call: &Call) -> Result<Value, ValueError> {
    let by = match &*call.args.text("by")? {
        "" | "key" => "0",
        "value" => "1",
        _ => return Err(ValueError::invalid("`dictsort`: `by` is 'key' or 'value'")),
    };
    sorted(call, data::stream(items(call)?), &[Path::new(by)])
}

fn sorted(call: &Call, elements: data::Elements, paths: &[Path]) -> Result<Value, ValueError> {
    let [is_case_sensitive, is_reversed] = ["case_sensitive", "reverse"].map(|name| call.args.flag(name) == Some(true));
    let keys = |element: &Value| paths.iter().map(|path| path.key(element, is_case_sensitive)).collect::<Vec<_>>();
    let mut keyed: Vec<_> = elements.map(|element| (keys(&element), element)).collect();
    (0..paths.len()).try_for_each(|at| check_comparable(keyed.iter().map(|(keys, _)| &keys[at])))?;
    keyed.sort_by(|(a, _), (b, _)| if is_reversed { b.cmp(a) } else { a.cmp(b) });
    Ok(keyed.into_iter().map(|(_, element)| element).collect())
}

/// The groups in the order of their keys. Letter case counts by default, as in [`unique`].
pub fn groupby(call: &Call) -> Result<Value, ValueError> {
    let (path, is_case_sensitive) = (Path::of(call)?, call.args.flag("case_sensitive").unwrap_or(true));
    let default = call.args.value("default").cloned().unwrap_or_else(null);
    let grouper = |element: &Value| Some(path.pick(element)).filter(|own| !own.is_none()).unwrap_or(default.clone());
    let key = |element: &Value| [false, is_case_sensitive].map(|exact| fold_case(data::plain(grouper(element)), exact));
    let mut keyed: Vec<_> = data::elements(&call.input)?.map(|element| (key(&element), element)).collect();
    keyed.sort_by(|(a, _), (b, _)| a.cmp(b));
    let groups = keyed.chunk_by(|(a, _), (b, _)| a == b).map(|group| {
        Value::from_object(Group([grouper(&group[0].1), group.iter().map(|(_, element)| element.clone()).collect()]))
    });
    Ok(groups.collect())
}

/// A pair that also answers to `grouper` and `list`.
#[derive(Debug)]
struct Group([Value; 2]);

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let by_name = || ["grouper", "list"].iter().position(|name| key.as_str() == Some(name));
        self.0.get(key.as_usize().or_else(by_name)?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(2)
    }
}

/// Makes one value of the elements whose `attribute` is not null. A list of nothing but nulls gives null.
fn aggregate(
    call: &Call,
    combine: impl FnOnce(Vec<Value>, &Path) -> Result<Value, ValueError>,
) -> Result<Value, ValueError> {
    let path = Path::of(call)?;
    let present: Vec<_> = data::elements(&call.input)?.filter(|element| !path.pick(element).is_none()).collect();
    if present.is_empty() && call.input.len() != Some(0) { Ok(null()) } else { combine(present, &path) }
}

pub fn join(call: &Call) -> Result<Value, ValueError> {
    aggregate(call, |present, path| {
        Ok(data::join(present.iter().map(|element| path.pick(element)), &call.args.text("d")?)?.into())
    })
}

pub fn sum(call: &Call) -> Result<Value, ValueError> {
    let start = call.args.value("start").cloned().unwrap_or(0.into());
    aggregate(call, |present, path| {
        present.iter().try_fold(start, |sum, element| Arithmetic::Add.apply(sum, path.pick(element)))
    })
}

pub fn min(call: &Call) -> Result<Value, ValueError> {
    extreme(call, Ordering::Less)
}

pub fn max(call: &Call) -> Result<Value, ValueError> {
    extreme(call, Ordering::Greater)
}

/// The first element that no other is `beyond`.
fn extreme(call: &Call, beyond: Ordering) -> Result<Value, ValueError> {
    let is_case_sensitive = call.args.flag("case_sensitive") == Some(true);
    aggregate(call, |present, path| {
        let keyed: Vec<_> = present.into_iter().map(|one| (path.key(&one, is_case_sensitive), one)).collect();
        check_comparable(keyed.iter().map(|(key, _)| key))?;
        let best = keyed.into_iter().reduce(|best, next| if next.0.cmp(&best.0) == beyond { next } else { best });
        Ok(best.map_or_else(null, |(_, element)| element))
    })
}
