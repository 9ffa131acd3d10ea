//! Evaluating expressions.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::args::Args;
use super::filters::{Call, Compiled, Filter, Role, Run};
use super::operators::{self, Comparison};
use super::tree::{ELEMENT, Expr, FilterArgs};
use super::{jinja, methods};
use crate::extract::ValueError;
use crate::extract::data::{self, Dict, Element, null};
use crate::extract::scope::Scope;
use crate::model::Name;

/// How many times one use of a template may loop.
const FUEL: usize = 10_000_000;

/// Where a URL's text has got to.
#[derive(Clone, Copy, PartialEq)]
pub enum UrlPart {
    /// The text is no URL.
    None,
    Path,
    Query,
}

/// One use of a template.
pub struct Evaluation<'a> {
    scope: &'a Scope<'a>,
    pub locals: Vec<(Name, Value)>,
    pub url_part: UrlPart,
    /// Where a value with a `#` or `?` starts in the path, until the text after it shows whether the path goes on.
    pub delimiter_at: Option<usize>,
    pub has_null: bool,
    fuel: usize,
}

impl<'a> Evaluation<'a> {
    pub fn new(scope: &'a Scope<'a>) -> Self {
        Self { scope, locals: Vec::new(), url_part: UrlPart::None, delimiter_at: None, has_null: false, fuel: FUEL }
    }

    pub fn for_url(scope: &'a Scope<'a>) -> Self {
        Self { url_part: UrlPart::Path, ..Self::new(scope) }
    }

    pub fn spend_fuel(&mut self) -> Result<(), ValueError> {
        self.fuel = self.fuel.checked_sub(1).ok_or(ValueError::TooManyLoops(FUEL))?;
        Ok(())
    }

    pub fn eval(&mut self, expr: &Expr) -> Result<Value, ValueError> {
        let scope = self.scope;
        if matches!(expr, Expr::Filter(..)) && expr.is_page_wide() && !scope.is_page() {
            return scope.context.once_a_page(std::ptr::from_ref(expr).addr(), || self.compute(expr));
        }
        self.compute(expr)
    }

    fn compute(&mut self, expr: &Expr) -> Result<Value, ValueError> {
        let scope = self.scope;
        Ok(match expr {
            Expr::Const(value) => value.clone(),
            Expr::Local(name) => match self.locals.iter().rfind(|(local, _)| local == name) {
                Some((_, value)) => value.clone(),
                None => scope.named(name),
            },
            Expr::Omitted => null(),
            Expr::Named(name) | Expr::Field(name) => {
                scope.note_read(name);
                self.has_null |= scope.has_null(name);
                if matches!(expr, Expr::Named(_)) { scope.named(name) } else { scope.field(name) }
            }
            Expr::This => scope.this(),
            Expr::Index => scope.index().into(),
            Expr::Item => scope.item(),
            Expr::Meta => scope.context.meta(),
            Expr::Request(part) => scope.context.request_part(*part),
            Expr::Response(part) => scope.context.response_part(*part),
            Expr::List(items) => items.iter().map(|item| self.eval(item)).collect::<Result<_, _>>()?,
            Expr::Map(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| Ok((self.eval(key)?, self.eval(value)?)));
                Dict::value(pairs.collect::<Result<Vec<_>, ValueError>>()?)
            }
            Expr::Get(parts) => {
                let (container, key) = (self.eval(&parts[0])?, self.plain(&parts[1])?);
                methods::date_part(&container, &key).unwrap_or_else(|| data::get(&container, &key))
            }
            Expr::Slice(parts) => self.slice(parts)?,
            Expr::Not(operand) => (!self.truth(operand)?).into(),
            Expr::And(sides) => match self.eval(&sides[0])? {
                left if holds(&sides[0], &left) => self.eval(&sides[1])?,
                left => left,
            },
            Expr::Or(sides) => match self.eval(&sides[0])? {
                left if data::is_true(&left) => left,
                _ => self.eval(&sides[1])?,
            },
            Expr::If(parts) => {
                let outcome = if self.truth(&parts[0])? { &parts[1] } else { &parts[2] };
                self.eval(outcome)?
            }
            Expr::Concat(sides) => {
                let (left, right) = (self.eval(&sides[0])?, self.eval(&sides[1])?);
                self.has_null |= left.is_none() || right.is_none();
                data::bounded(data::text(&left)?.into_owned() + &data::text(&right)?)?.into()
            }
            Expr::Arithmetic(operator, sides) => operator.apply(self.eval(&sides[0])?, self.eval(&sides[1])?)?,
            Expr::Compare(first, rest) => self.compare(first, rest)?.into(),
            Expr::Default(input, args) => self.default(input, args)?,
            Expr::Each(parts) => self.each(&parts[0], &parts[1])?,
            Expr::Filter(filter, input, args) => self.filter(filter, input, args)?,
            Expr::Test(name, input, args) => jinja::test(name, self.eval(input)?, &self.args(args)?)?.into(),
            Expr::Method(name, receiver, args) => match self.eval(receiver)? {
                receiver if receiver.is_none() => null(),
                // A table's `get`, `items` and `values` hand out its elements as they are.
                table if table.kind() == ValueKind::Map => methods::call(&table, name, self.args(args)?)?,
                receiver => methods::call(&data::plain(receiver), name, self.args(args)?)?,
            },
            Expr::Function(function, args, files) => function.call(&self.args(args)?, scope, files)?,
            Expr::NamedFilter(parts) => self.named_filter(&parts[0], &parts[1])?,
            Expr::Tracked(name, value) => {
                scope.note_read(name);
                self.has_null |= scope.has_null(name);
                self.eval(value)?
            }
            Expr::Capture(statements) => {
                let url_part = std::mem::replace(&mut self.url_part, UrlPart::None);
                let text = self.capture(statements)?;
                self.url_part = url_part;
                text.into()
            }
        })
    }

    /// The expression as a condition.
    pub fn truth(&mut self, expr: &Expr) -> Result<bool, ValueError> {
        match expr {
            Expr::And(sides) => Ok(self.truth(&sides[0])? && self.truth(&sides[1])?),
            Expr::Or(sides) => Ok(self.truth(&sides[0])? || self.truth(&sides[1])?),
            _ => {
                // What is only tested is not inserted.
                let had_null = self.has_null;
                let value = self.eval(expr)?;
                self.has_null = had_null;
                Ok(holds(expr, &value))
            }
        }
    }

    fn plain(&mut self, expr: &Expr) -> Result<Value, ValueError> {
        self.eval(expr).map(data::plain)
    }

    fn args(&mut self, args: &Args) -> Result<Args<Value>, ValueError> {
        args.try_map(|arg| self.eval(arg))
    }

    fn slice(&mut self, [value, bounds @ ..]: &[Expr; 4]) -> Result<Value, ValueError> {
        let mut numbers = [None; 3];
        for (number, bound) in numbers.iter_mut().zip(bounds) {
            *number = match self.plain(bound)? {
                omitted if omitted.is_none() && bound.constant().is_some() => None,
                missing if missing.is_none() => return Ok(null()),
                given => Some(data::integer(&given)?),
            };
        }
        operators::slice(self.eval(value)?, numbers)
    }

    fn compare(&mut self, first: &Expr, rest: &[(Comparison, Expr)]) -> Result<bool, ValueError> {
        let mut left = self.plain(first)?;
        for (comparison, right) in rest {
            let right = self.plain(right)?;
            if !comparison.holds(&left, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    fn default(&mut self, input: &Expr, args: &Args) -> Result<Value, ValueError> {
        let value = self.scope.context.null_on_error(self.eval(input));
        let replaces_falsy = args.named("boolean").map_or(Ok(false), |flag| self.truth(flag))?;
        if value.is_none() || (replaces_falsy && !data::is_true(&value)) {
            return args.named("default_value").map_or(Ok("".into()), |default| self.eval(default));
        }
        Ok(value)
    }

    fn each(&mut self, input: &Expr, mapping: &Expr) -> Result<Value, ValueError> {
        let input = self.eval(input)?;
        if input.is_none() {
            return Ok(null());
        }
        let name = Name::from(ELEMENT);
        let mapped = data::elements(&input)?.map(|element| {
            self.spend_fuel()?;
            self.locals.push((name.clone(), element));
            let value = self.scope.context.null_on_error(self.eval(mapping));
            self.locals.pop();
            Ok(value)
        });
        mapped.collect()
    }

    fn filter(&mut self, filter: &Filter, input: &Expr, args: &FilterArgs) -> Result<Value, ValueError> {
        let computed;
        let args = match args {
            FilterArgs::Compiled(compiled) => return self.compiled_filter(compiled, input),
            FilterArgs::Constant(args) => args,
            FilterArgs::Computed(args) => {
                computed = self.args(args)?;
                &computed
            }
        };
        match filter.run {
            _ if !filter.accepts(args) => self.eval(input).map(|_| null()),
            Run::Compiled(compile) => self.compiled_filter(&compile(args)?, input),
            Run::Direct(run) => match self.eval(input)? {
                input if input.is_none() && !filter.runs_on_null => Ok(null()),
                input => run(&Call { signature: filter.signature, input, args, context: self.scope.context }),
            },
            Run::Special(_) => unreachable!("lowering makes another node of it"),
        }
    }

    /// Like any filter it makes no text of a null, but it may have a `default` for one.
    fn named_filter(&mut self, input: &Expr, body: &Expr) -> Result<Value, ValueError> {
        let input = self.eval(input)?;
        let (is_null, had_null) = (input.is_none(), std::mem::take(&mut self.has_null));
        self.locals.push(("value".into(), input));
        let result = self.eval(body);
        self.locals.pop();
        let is_made_of_null = is_null && self.has_null;
        self.has_null = had_null || (self.has_null && !is_null);
        result.map(|value| if is_made_of_null { null() } else { value })
    }

    fn compiled_filter(&mut self, filter: &Compiled, input: &Expr) -> Result<Value, ValueError> {
        let input = match filter.role {
            Role::ReadsJson if matches!(input, Expr::This) => self.scope.this_as_data(),
            Role::MakesUrl => {
                let had_null = std::mem::take(&mut self.has_null);
                let link = self.eval(input);
                let is_partial = std::mem::replace(&mut self.has_null, had_null);
                link.map(|link| if is_partial { null() } else { link })?
            }
            Role::Plain | Role::Selects | Role::ReadsJson => self.eval(input)?,
        };
        if input.is_none() { Ok(null()) } else { (filter.apply)(&input, self.scope) }
    }
}

/// An element reads as its text, but a query in a condition asks whether there is a match at all.
fn holds(expr: &Expr, value: &Value) -> bool {
    (expr.selects() && Element::of(value).is_some()) || data::is_true(value)
}
