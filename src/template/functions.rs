//! Functions: structured data, the clock, and the generators.

use std::collections::HashMap;
use std::sync::Arc;

use minijinja::Value;
use parking_lot::Mutex;

use super::operators::steps_between;
use super::render::Namespace;
use super::tree::Args;
use crate::extract::data::{self, Generator, null};
use crate::extract::scope::{Scope, Structured};
use crate::parse;

pub const NAMES: [&str; 11] =
    ["jsonld", "jsonld_all", "microdata", "now", "date_range", "range", "product", "lines", "csv", "dict", "namespace"];

pub enum Function {
    Jsonld { all: bool },
    Microdata,
    Now,
    DateRange,
    Range,
    Product,
    File(ListFormat, Arc<Files>),
    Dict,
    Namespace,
}

impl Function {
    /// `None` if there is no function of that name.
    pub fn new(name: &str, args: &Args, files: &Arc<Files>) -> Option<Result<Self, String>> {
        let fixed = |function, parameters, required| args.check(name, parameters, required).map(|()| function);
        let unnamed = |function| match args.named.is_empty() {
            true => Ok(function),
            false => Err(format!("`{name}()` takes no named arguments")),
        };
        Some(match name {
            "jsonld" | "jsonld_all" => unnamed(Self::Jsonld { all: name == "jsonld_all" }),
            "microdata" => fixed(Self::Microdata, &["type"], 1),
            "now" => fixed(Self::Now, &[], 0),
            "date_range" => fixed(Self::DateRange, &["first", "last", "step"], 2),
            "range" => fixed(Self::Range, &["start", "stop", "step"], 1),
            "product" => unnamed(Self::Product),
            "lines" => fixed(Self::File(ListFormat::Lines, files.clone()), &["path"], 1),
            "csv" => fixed(Self::File(ListFormat::Csv, files.clone()), &["path"], 1),
            "dict" => Ok(Self::Dict),
            "namespace" => Ok(Self::Namespace),
            _ => return None,
        })
    }

    pub fn reads_page(&self) -> bool {
        matches!(self, Self::Jsonld { .. } | Self::Microdata)
    }

    /// Whether its result follows from its arguments alone.
    pub fn is_pure(&self) -> bool {
        !self.reads_page() && !matches!(self, Self::Now | Self::File(..))
    }

    pub fn call(&self, args: &Args<Value>, scope: &Scope) -> Result<Value, String> {
        let takes_null = matches!(self, Self::Dict | Self::Namespace);
        if !takes_null && args.all().any(Value::is_none) {
            return Ok(null());
        }
        let text = |at, name| args.get(at, name).map(data::scalar_text).transpose();
        let required = |at, name| text(at, name).map(Option::unwrap_or_default);
        Ok(match self {
            Self::Jsonld { all } => {
                let types = args.positional.iter().map(data::texts).collect::<Result<Vec<_>, _>>()?;
                let found = Structured::Jsonld(types.concat()).find(scope)?;
                if *all { found } else { data::get(&found, &0.into()) }
            }
            Self::Microdata => data::get(&Structured::Microdata(required(0, "type")?.into()).find(scope)?, &0.into()),
            Self::Now => parse::dates::now_text(scope.context.now()).into(),
            Self::DateRange => {
                let step = text(2, "step")?.unwrap_or("1d".into());
                let dates = parse::dates::range(&required(0, "first")?, &required(1, "last")?, &step)?;
                Generator::value(dates.len(), move |at| dates.get(at).into())
            }
            Self::Range => range(args)?,
            Self::Product => product(&args.positional)?,
            Self::File(format, files) => files.read(&required(0, "path")?, *format)?,
            Self::Dict => dict(args)?,
            Self::Namespace => Value::from_object(Namespace(Mutex::new(args.named.iter().cloned().collect()))),
        })
    }
}

fn range(args: &Args<Value>) -> Result<Value, String> {
    let number = |at, name| args.get(at, name).map(data::integer).transpose().map(|number| number.map(i128::from));
    let (start, stop) = match (number(0, "start")?.unwrap_or(0), number(1, "stop")?) {
        (start, Some(stop)) => (start, stop),
        (stop, None) => (0, stop),
    };
    match number(2, "step")?.unwrap_or(1) {
        0 => Err("`range` cannot have a step of 0".into()),
        step => Ok(Generator::value(steps_between(start, stop, step), move |at| {
            data::from_integer(start + at as i128 * step)
        })),
    }
}

/// Every combination, with the last list changing fastest.
fn product(lists: &[Value]) -> Result<Value, String> {
    let sized = |list: &Value| {
        let list = if data::is_list(list) { data::indexable(list.clone())? } else { Value::from_iter([list.clone()]) };
        Ok((list.len().unwrap_or(0), list))
    };
    let lists = lists.iter().map(sized).collect::<Result<Vec<_>, String>>()?;
    let count = lists.iter().try_fold(1_i64, |count, (length, _)| count.checked_mul(*length as i64));
    Ok(Generator::value(count.ok_or("`product` has too many combinations to count")? as usize, move |mut at| {
        let mut combination = vec![null(); lists.len()];
        for (place, (length, list)) in combination.iter_mut().zip(&lists).rev() {
            *place = data::get(list, &(at % length).into());
            at /= length;
        }
        combination.into()
    }))
}

/// A table from other tables or lists of pairs, then from named arguments.
fn dict(args: &Args<Value>) -> Result<Value, String> {
    let mut pairs = Vec::new();
    for source in &args.positional {
        for element in data::elements(source)? {
            pairs.push(match data::is_list(source) {
                true => (data::get(&element, &0.into()), data::get(&element, &1.into())),
                false => (element.clone(), data::get(source, &element)),
            });
        }
    }
    pairs.extend(args.named.iter().map(|(name, value)| (name.clone().into(), value.clone())));
    let known = pairs.into_iter().filter(|(key, _)| !key.is_none());
    Ok(Value::from_pairs(known.map(|(key, value)| (data::plain(key), data::plain(value)))))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ListFormat {
    Lines,
    Csv,
}

type ReadText = dyn Fn(&str) -> Result<String, String> + Send + Sync;

/// The files that `lines()` and `csv()` read, each read once.
pub struct Files {
    read_text: Box<ReadText>,
    lists: Mutex<HashMap<(String, ListFormat), Value>>,
}

impl Files {
    /// `read_text` decides what a path means and which paths are allowed.
    pub fn new(read_text: impl Fn(&str) -> Result<String, String> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { read_text: Box::new(read_text), lists: Mutex::default() })
    }

    /// For templates that belong to no project.
    pub fn none() -> Arc<Self> {
        Self::new(|_| Err("only a spider can read files".into()))
    }

    pub(super) fn read(&self, path: &str, format: ListFormat) -> Result<Value, String> {
        let mut lists = self.lists.lock();
        let key = (path.to_owned(), format);
        if let Some(list) = lists.get(&key) {
            return Ok(list.clone());
        }
        let text = (self.read_text)(path)?;
        let list = match format {
            ListFormat::Lines => {
                let span = |line: &str| (line.as_ptr().addr() - text.as_ptr().addr(), line.len());
                let spans: Vec<_> = parse::list_lines(&text).map(span).collect();
                Generator::value(spans.len(), move |at| text[spans[at].0..][..spans[at].1].into())
            }
            ListFormat::Csv => data::from_csv(&text).map_err(|why| format!("{path}: {why}"))?,
        };
        Ok(lists.entry(key).or_insert(list).clone())
    }
}
