//! Every function. To add one, add a row to [`FUNCTIONS`], write it, and list it in docs/templates.md.

use minijinja::Value;
use parking_lot::Mutex;

use super::args::{Args, Signature};
use super::files::{self, Files};
use super::operators::steps_between;
use super::render::Namespace;
use crate::extract::data::{self, Dict, Generator, null};
use crate::extract::scope::{Scope, Structured};
use crate::extract::script_data::ScriptData;
use crate::extract::{ValueError, content, robots_meta, start_folder};
use crate::parse;

/// A function gives null, without running, if an argument is null. Those that build a table are the exception.
pub static FUNCTIONS: &[Function] = &[
    function("css(query)", Run::OnRecord),
    function("css_all(query)", Run::OnRecord),
    function("xpath(query)", Run::OnRecord),
    function("xpath_all(query)", Run::OnRecord),
    function("json(query=)", Run::OnRecord),
    function("jsonld(*types)", Run::Page(jsonld)),
    function("jsonld_all(*types)", Run::Page(jsonld_all)),
    function("microdata(type)", Run::Page(microdata)),
    function("article()", Run::Page(|_, scope| content::article(scope.context))),
    function("robots_meta()", Run::Page(|_, scope| Ok(scope.context.page.map(robots_meta::directives).into()))),
    function("start_folder()", Run::Page(|_, scope| start_folder::start_folder(scope.context))),
    function("app_state()", Run::Page(app_state)),
    function("now()", Run::Clock(now)),
    function("date_range(first, last, step=)", Run::Pure(date_range)),
    function("range(start, stop=, step=)", Run::Pure(range)),
    function("product(*lists)", Run::Pure(product)),
    function("lines(path)", Run::File(files::lines)),
    function("csv(path, delimiter=, header=, skip_rows=)", Run::File(files::csv)),
    function("dict(*tables, **entries)", Run::Pure(dict)),
    function("namespace(**entries)", Run::Pure(namespace)),
];

pub struct Function {
    pub signature: Signature,
    pub run: Run,
}

/// A function's code, by what it reads besides its arguments.
#[derive(Clone, Copy)]
pub enum Run {
    Pure(fn(&Args<Value>) -> Result<Value, ValueError>),
    /// It is refused at load where there is no page.
    Page(fn(&Args<Value>, &Scope) -> Result<Value, ValueError>),
    Clock(fn(&Scope) -> Value),
    /// With constant arguments it runs at load, so that a missing file stops the spider before it starts.
    File(fn(&Args<Value>, &Files) -> Result<Value, ValueError>),
    /// The filter of the same name, applied to `this`.
    OnRecord,
}

const fn function(signature: &'static str, run: Run) -> Function {
    Function { signature: Signature(signature), run }
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.signature.name() == name)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().map(|function| function.signature.name())
    }

    pub fn call(&self, args: &Args<Value>, scope: &Scope, files: &Files) -> Result<Value, ValueError> {
        if args.all().any(Value::is_none) && !self.signature.takes_any_name() {
            return Ok(null());
        }
        match self.run {
            Run::Pure(run) => run(args),
            Run::Page(run) => run(args, scope),
            Run::Clock(run) => Ok(run(scope)),
            Run::File(run) => run(args, files),
            Run::OnRecord => unreachable!("lowering makes a filter of it"),
        }
    }
}

fn jsonld(args: &Args<Value>, scope: &Scope) -> Result<Value, ValueError> {
    Ok(data::get(&jsonld_all(args, scope)?, &0.into()))
}

fn jsonld_all(args: &Args<Value>, scope: &Scope) -> Result<Value, ValueError> {
    let types = args.positional.iter().map(data::texts).collect::<Result<Vec<_>, _>>()?;
    Structured::Jsonld(types.concat()).find(scope)
}

fn microdata(args: &Args<Value>, scope: &Scope) -> Result<Value, ValueError> {
    Ok(data::get(&Structured::Microdata(args.text("type")?.into()).find(scope)?, &0.into()))
}

fn app_state(_: &Args<Value>, scope: &Scope) -> Result<Value, ValueError> {
    let context = scope.context;
    let Some(root) = context.page.map(|page| page.root()).filter(|root| !root.is_none()) else { return Ok(null()) };
    let read = || Ok(ScriptData::new(parse::app_state(context.markup(root)?.document.whole())?));
    let state = ScriptData::parse_once(context, "app_state", root, read)?;
    state.check("", &state.json, context);
    Ok(state.json.clone())
}

fn now(scope: &Scope) -> Value {
    parse::dates::now_text(scope.context.now()).into()
}

fn date_range(args: &Args<Value>) -> Result<Value, ValueError> {
    let step = args.optional_text("step")?;
    let dates = parse::dates::range(&args.text("first")?, &args.text("last")?, step.as_deref().unwrap_or("1d"))?;
    Ok(Generator::value(dates.len(), move |at| dates.get(at).into()))
}

fn range(args: &Args<Value>) -> Result<Value, ValueError> {
    let number = |name| args.integer(name).map(|number| number.map(i128::from));
    let (start, stop) = match (number("start")?.unwrap_or(0), number("stop")?) {
        (start, Some(stop)) => (start, stop),
        (stop, None) => (0, stop),
    };
    match number("step")?.unwrap_or(1) {
        0 => Err(ValueError::invalid("`range` cannot have a step of 0")),
        step => Ok(Generator::value(steps_between(start, stop, step), move |at| {
            data::from_integer(start + at as i128 * step)
        })),
    }
}

/// Every combination, with the last list changing fastest.
fn product(args: &Args<Value>) -> Result<Value, ValueError> {
    let sized = |list: &Value| {
        let list = if data::is_list(list) { data::indexable(list.clone())? } else { Value::from_iter([list.clone()]) };
        Ok((list.len().unwrap_or(0), list))
    };
    let lists = args.positional.iter().map(sized).collect::<Result<Vec<_>, ValueError>>()?;
    let count = lists.iter().try_fold(1_i64, |count, (length, _)| count.checked_mul(*length as i64));
    let count = count.ok_or_else(|| ValueError::invalid("`product` has too many combinations to count"))?;
    Ok(Generator::value(count as usize, move |mut at| {
        let mut combination = vec![null(); lists.len()];
        for (place, (length, list)) in combination.iter_mut().zip(&lists).rev() {
            *place = data::get(list, &(at % length).into());
            at /= length;
        }
        combination.into()
    }))
}

/// A table from other tables or lists of pairs, then from named arguments.
fn dict(args: &Args<Value>) -> Result<Value, ValueError> {
    let mut pairs = Vec::new();
    for source in &args.positional {
        match data::is_list(source) {
            true => {
                let pair = |pair: Value| (data::get(&pair, &0.into()), data::get(&pair, &1.into()));
                pairs.extend(data::elements(source)?.map(pair));
            }
            false => pairs.extend(data::pairs(source)?),
        }
    }
    pairs.extend(args.named.iter().map(|(name, value)| (Value::from(&**name), value.clone())));
    Ok(Dict::value(pairs.into_iter().filter(|(key, _)| !key.is_none())))
}

fn namespace(args: &Args<Value>) -> Result<Value, ValueError> {
    let entries = args.named.iter().map(|(name, value)| ((**name).into(), value.clone()));
    Ok(Value::from_object(Namespace(Mutex::new(entries.collect()))))
}
