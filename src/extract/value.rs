//! A value of a spider file: its steps in their order, and fallbacks.

use std::cell::Cell;
use std::ops::ControlFlow;

use minijinja::Value;

use super::data::{self, null};
use super::literal::Literal;
use super::record::Record;
use super::scope::{Scope, Site};
use super::steps::{self, OnResult};
use super::surroundings::{Origin, Place};
use crate::document::Query;
use crate::extract::ValueError;
use crate::parse::{Conversion, JsonQuery, JsonStep, Pattern};
use crate::stats::Counter;
use crate::template::{Rendered, Template};

/// A value, or the key of the step that left none.
type Outcome = Result<Value, &'static str>;

pub struct ValueSpec {
    pub site: Site,
    /// One, or the fallbacks of an array.
    pub choices: Vec<Steps>,
    pub is_array: bool,
    /// The base file's definition, if this one reads it as `base`.
    pub base: Option<Box<ValueSpec>>,
}

/// One table of steps, or the string or number that stands for one.
pub struct Steps {
    pub site: Site,
    pub select: Select,
    pub split: Option<Query>,
    pub json: Option<JsonQuery>,
    /// The regex as written, and compiled.
    pub after: Option<(String, Pattern)>,
    pub re: Option<Pattern>,
    /// Whether `re`, where it has a whole page to read, reads its source and not its text.
    pub re_reads_source: bool,
    /// Whether the results are links, so that `re` reads where an element leads.
    pub are_links: bool,
    pub gather: Gather,
    /// Makes a nested object of each result.
    pub nested: Option<Box<Record>>,
    /// A table.
    pub map: Option<Value>,
    pub conversion: Option<Conversion>,
    pub year: Option<Literal>,
    pub then: Option<Template>,
    pub default: Option<Literal>,
    pub required: bool,
}

pub enum Select {
    This,
    /// `key` is `css` or `xpath`.
    Query {
        key: &'static str,
        query: Query,
        trim: bool,
        gives_text: bool,
        reads_attribute: bool,
    },
    Literal(Literal),
    Each(Box<ValueSpec>),
}

#[derive(PartialEq)]
pub enum Gather {
    First,
    All,
    Join(String),
}

impl ValueSpec {
    pub fn eval(&self, scope: &Scope) -> Value {
        self.render(scope).value
    }

    /// The value, and whether a null was inserted into its text.
    pub fn render(&self, scope: &Scope) -> Rendered {
        let Some(base) = &self.base else { return self.first_choice(scope) };
        let Rendered { value, has_null } = base.render(scope);
        let mut scope = scope.with("base", value);
        scope.partial.extend(has_null.then(|| "base".into()));
        self.first_choice(&scope)
    }

    fn first_choice(&self, scope: &Scope) -> Rendered {
        let mut step = "value";
        for choice in &self.choices {
            let has_null = Cell::new(false);
            match choice.run(scope, &has_null) {
                Ok(value) if !self.is_array || !data::is_blank(&value) => {
                    return Rendered { value, has_null: has_null.get() };
                }
                Ok(_) => step = choice.select.key(),
                Err(emptied_at) => step = emptied_at,
            }
        }
        scope.context.note_empty(&self.site, step);
        Rendered { value: null(), has_null: false }
    }

    pub fn is_required(&self) -> bool {
        self.choices.iter().any(|choice| choice.required)
    }
}

impl From<Steps> for ValueSpec {
    fn from(steps: Steps) -> Self {
        Self { site: steps.site.clone(), choices: vec![steps], is_array: false, base: None }
    }
}

impl Select {
    fn key(&self) -> &'static str {
        match self {
            Self::This => "this",
            Self::Query { key, .. } => key,
            Self::Literal(_) => "value",
            Self::Each(_) => "each",
        }
    }
}

impl Steps {
    /// Only a selection.
    pub fn new(site: Site, select: Select, gather: Gather) -> Self {
        let (split, json, after, re, nested, map, conversion, year, then, default, required) = Default::default();
        Self {
            site,
            select,
            split,
            json,
            after,
            re,
            re_reads_source: false,
            are_links: false,
            gather,
            nested,
            map,
            conversion,
            year,
            then,
            default,
            required,
        }
    }

    /// Whether it reads the whole record as JSON.
    pub fn queries_record(&self) -> bool {
        matches!(self.select, Select::This) && self.json.is_some() && self.after.is_none() && self.split.is_none()
    }

    fn run(&self, scope: &Scope, has_null: &Cell<bool>) -> Outcome {
        let makes_url = || self.conversion.as_ref().is_some_and(Conversion::makes_url);
        let converted = self.gathered(scope, has_null).and_then(|value| match has_null.get() && makes_url() {
            true => Err("value"),
            false => self.converted(value, scope),
        });
        let outcome = converted.and_then(|value| {
            let Some(then) = &self.then else { return Ok(value) };
            self.outcome("then", then.render(&scope.with("value", value)).map(noting(has_null)), scope)
        });
        match &self.default {
            Some(default) if outcome.is_err() => {
                has_null.set(false);
                self.outcome("default", default.render(scope).map(noting(has_null)), scope)
            }
            _ => outcome,
        }
    }

    /// Reports an error; then null, either way, is the doing of `step`.
    fn outcome(&self, step: &'static str, result: Result<Value, ValueError>, scope: &Scope) -> Outcome {
        self.site.check(scope.context, result).filter(|value| !value.is_none()).ok_or(step)
    }

    /// The steps up to `all` and `join`.
    fn gathered(&self, scope: &Scope, has_null: &Cell<bool>) -> Outcome {
        let is_many = self.gather != Gather::First;
        let reached = Cell::new(self.select.key());
        let gathered = match &self.select {
            // Left as it is, a generator stays lazy.
            Select::Literal(literal) if self.json.is_none() && self.re.is_none() && self.split.is_none() => {
                literal.render(scope).map(noting(has_null)).map(|value| if is_many { as_list(value) } else { value })
            }
            _ => match self.lazy_results(scope) {
                Some(results) => Ok(results),
                None => steps::gather(is_many, |take| self.results(scope, &reached, take)),
            },
        };
        let joined = gathered.and_then(|gathered| match &self.gather {
            Gather::Join(separator) => {
                let mut present = data::elements(&gathered)?.filter(|result| !result.is_none()).peekable();
                Ok(if present.peek().is_some() { data::join(present, separator)?.into() } else { null() })
            }
            _ => Ok(gathered),
        });
        self.outcome(reached.get(), joined, scope)
    }

    /// All the results, if they are the elements of a JSON array that is too large to parse at once.
    fn lazy_results(&self, scope: &Scope) -> Option<Value> {
        let applies = self.queries_record() && self.gather == Gather::All && self.re.is_none();
        data::lazy_results(self.json.as_ref().filter(|_| applies)?, &scope.this_as_data())
    }

    /// Selects, queries and matches, until `take` has had enough.
    fn results(&self, scope: &Scope, reached: &Cell<&'static str>, take: OnResult) -> Result<(), ValueError> {
        if let (Select::Query { query, trim, .. }, None, None, None) = (&self.select, &self.split, &self.json, &self.re)
        {
            return scope.subject().map_or(Ok(()), |this| steps::select(query, this, *trim, scope.context, take));
        }
        let is_many = self.gather != Gather::First;
        let (mut errors, mut is_done) = (Vec::new(), false);
        self.selected(scope, &mut |selected| {
            let pieces = match &self.split {
                Some(query) => {
                    steps::split(query, &selected, scope.context).map_err(|why| errors.push(why)).unwrap_or_default()
                }
                None => vec![selected],
            };
            pieces.into_iter().try_for_each(|piece| {
                let refined =
                    self.refine(piece, scope, reached, &mut |result| take(result).map_break(|()| is_done = true));
                errors.extend(refined.err());
                if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        })?;
        // When one result is wanted from, say, a page's scripts, those that hold no JSON are simply not the one.
        let reported = if is_many { errors.len() } else { usize::from(!is_done) };
        errors.iter().take(reported).for_each(|error| self.site.report(scope.context, error));
        Ok(())
    }

    fn selected(&self, scope: &Scope, take: OnResult) -> Result<(), ValueError> {
        let selected = match &self.select {
            Select::Query { query, trim, .. } => {
                return steps::select(query, &scope.this(), *trim, scope.context, take);
            }
            Select::This if self.split.is_some() => scope.this(),
            Select::This if self.json.is_some() => scope.this_as_data(),
            Select::This => self.re.as_ref().map_or_else(|| Ok(scope.this()), |re| self.to_match(re, scope))?,
            Select::Literal(literal) => literal.value(scope)?,
            Select::Each(each) => each.eval(scope),
        };
        // Several elements are several texts to read JSON from, but a list of anything else is the JSON.
        let holds_elements =
            || data::is_list(&selected) && data::Element::of(&data::get(&selected, &0.into())).is_some();
        if (self.json.is_some() || self.split.is_some()) && holds_elements() {
            _ = data::elements(&selected)?.try_for_each(take);
        } else if !selected.is_none() {
            _ = take(selected);
        }
        Ok(())
    }

    /// What a bare `re` reads: the record. Of a whole page that is its text or its source, the same on every page.
    fn to_match(&self, pattern: &Pattern, scope: &Scope) -> Result<Value, ValueError> {
        let (this, context) = (scope.this(), scope.context);
        let Some(page) = context.page.filter(|_| scope.is_page()) else { return Ok(this) };
        let Some(root) = data::Element::of(&this) else {
            return Ok(if data::is_json(&this) { page.text().into() } else { this });
        };
        let read = |source: bool| if source { Value::from(page.text()) } else { root.text().into() };
        let subject = read(self.re_reads_source);
        if !pattern.is_match(&data::text(&subject)?)? && pattern.is_match(&data::text(&read(!self.re_reads_source))?)? {
            let (part, key) = match self.re_reads_source {
                true => ("text", r#"css = "html""#),
                false => ("source", r#"value = "{{ response.text }}""#),
            };
            let reason = format!(
                "pages where the `re` at {} matches only the {part}; add {key} to read that",
                self.site.shown()
            );
            context.stats.skip(Counter::MatchedElsewhere, &reason, context.shown_url());
        }
        Ok(subject)
    }

    fn refine(
        &self,
        selected: Value,
        scope: &Scope,
        reached: &Cell<&'static str>,
        take: OnResult,
    ) -> Result<(), ValueError> {
        let queried = match &self.json {
            Some(query) if !self.is_own_text(query, &selected, scope) => {
                if reached.get() != "re" {
                    reached.set("json");
                }
                steps::query_json(query, self.after.as_ref(), &selected, scope.context)?
            }
            _ => selected,
        };
        let mut is_done = false;
        let results: data::Elements = match self.gather {
            _ if queried.is_none() => return Ok(()),
            Gather::First => Box::new(std::iter::once(queried)),
            _ => data::one_or_many(queried)?,
        };
        for result in results {
            if let Some(pattern) = &self.re {
                reached.set("re");
                if data::is_list(&result) {
                    return Err(ValueError::invalid("`re` needs text, but this is a list; add `all = true` or `join`"));
                }
                let is_link = self.are_links && data::Element::of(&result).is_some();
                let result = if is_link { steps::link_text(&result)?.into() } else { result };
                let (element, mut checked) = (data::Element::of(&result).zip(self.conversion.as_ref()), Ok(()));
                steps::find(pattern, &result, &mut |found| {
                    if let (Some((element, conversion)), Some(text)) = (element, found.as_str()) {
                        checked = conversion.check_part(element.subtree(), text);
                    }
                    if checked.is_err() { ControlFlow::Break(()) } else { take(found).map_break(|()| is_done = true) }
                })?;
                if let Err(error) = checked {
                    // The result is null, and not the next element's number.
                    self.site.report(scope.context, error);
                    is_done = take(null()).is_break();
                }
            } else {
                is_done = take(result).is_break();
            }
            if is_done {
                break;
            }
        }
        Ok(())
    }

    /// `{ json = "@" }` on a record that is a string means that string.
    fn is_own_text(&self, query: &JsonQuery, selected: &Value, scope: &Scope) -> bool {
        let is_record = matches!(self.select, Select::This) && !scope.is_page() && self.after.is_none();
        let is_plain = |text: &str| !text.starts_with(['{', '[']) || crate::parse::json::parse(text).is_err();
        is_record && query.plain_path().is_some_and(<[_]>::is_empty) && selected.as_str().is_some_and(is_plain)
    }

    /// Nested objects, `map` and `type`, on each result.
    fn converted(&self, gathered: Value, scope: &Scope) -> Outcome {
        if self.nested.is_none() && self.map.is_none() && self.conversion.is_none() {
            return Ok(gathered);
        }
        if self.gather != Gather::All {
            return self.convert_one(gathered, 0, scope);
        }
        let results = self.site.check(scope.context, data::elements(&gathered)).ok_or("all")?;
        let scope = &scope.among(&gathered);
        let converted =
            results.enumerate().filter_map(|(index, result)| match self.convert_one(result, index, scope) {
                Err("fields") => None,
                outcome => Some(outcome.unwrap_or_else(|_| null())),
            });
        Ok(converted.collect())
    }

    fn convert_one(&self, mut value: Value, index: usize, scope: &Scope) -> Outcome {
        if let Some(nested) = &self.nested {
            let is_own_record = !matches!(self.select, Select::This)
                || self.split.is_some()
                || self.json.is_some()
                || self.re.is_some();
            let is_whole_array =
                self.gather == Gather::First && self.json.is_some() && data::is_list(&value) && value.is_true();
            value = nested
                .object(scope, (is_own_record || self.gather == Gather::All).then_some((value, index)))
                .ok_or("fields")?;
            if is_whole_array && data::entries(&value).is_ok_and(|fields| fields.iter().all(|(_, one)| one.is_none())) {
                let hint = "this is an array; for a list of objects write { each = { json = ... }, fields = ... }";
                self.site.report(scope.context, hint);
            }
        }
        if let Some(map) = self.map.as_ref().filter(|_| !value.is_none()) {
            value = self.outcome("map", data::scalar_text(&value).map(|key| data::get(map, &key.into())), scope)?;
        }
        match self.conversion.as_ref().filter(|_| !value.is_none()) {
            Some(conversion) => {
                let year = self.year.as_ref().map_or(Ok(None), |year| steps::year(&year.value(scope)?));
                let converted =
                    year.and_then(|year| steps::convert(conversion, &value, Place::new(scope, self.origin(), year)));
                self.outcome("type", converted, scope)
            }
            None => Ok(value),
        }
    }

    fn origin(&self) -> Origin<'_> {
        match (&self.json, &self.select) {
            (Some(query), _) => Origin::Data(match query.plain_path() {
                Some([.., JsonStep::Key(name)]) => Some(name),
                _ => None,
            }),
            (None, Select::Query { reads_attribute: true, .. }) => Origin::Data(None),
            (None, Select::Query { .. }) => Origin::Text,
            (None, Select::This | Select::Literal(_) | Select::Each(_)) => Origin::Unknown,
        }
    }
}

/// Takes the value, and notes whether a null was inserted into it.
fn noting(has_null: &Cell<bool>) -> impl Fn(Rendered) -> Value {
    |rendered| {
        has_null.set(has_null.get() || rendered.has_null);
        rendered.value
    }
}

fn as_list(value: Value) -> Value {
    if data::is_list(&value) { value } else { data::stream(value).collect() }
}
