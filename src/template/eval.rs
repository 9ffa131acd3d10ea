//! Evaluating expressions.

use minijinja::Value;

use super::filters::Filter;
use super::operators::{self, Comparison};
use super::tree::{Args, Call, ELEMENT, Expr};
use super::{builtins, methods};
use crate::extract::data::{self, Element, null};
use crate::extract::scope::Scope;
use crate::model::Name;

/// How many loop turns one use of a template may take.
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
    pub has_null: bool,
    fuel: usize,
}

impl<'a> Evaluation<'a> {
    pub fn new(scope: &'a Scope<'a>) -> Self {
        Self { scope, locals: Vec::new(), url_part: UrlPart::None, has_null: false, fuel: FUEL }
    }

    pub fn for_url(scope: &'a Scope<'a>) -> Self {
        Self { url_part: UrlPart::Path, ..Self::new(scope) }
    }

    pub fn spend_turn(&mut self) -> Result<(), String> {
        self.fuel = self.fuel.checked_sub(1).ok_or_else(|| format!("the template loops more than {FUEL} times"))?;
        Ok(())
    }

    pub fn eval(&mut self, expr: &Expr) -> Result<Value, String> {
        let scope = self.scope;
        if matches!(expr, Expr::Filter(..) | Expr::Builtin(..)) && expr.is_page_wide() && !scope.is_page() {
            return scope.context.once_a_page(std::ptr::from_ref(expr).addr(), || self.compute(expr));
        }
        self.compute(expr)
    }

    fn compute(&mut self, expr: &Expr) -> Result<Value, String> {
        let scope = self.scope;
        Ok(match expr {
            Expr::Const(value) => value.clone(),
            Expr::Local(name) => match self.locals.iter().rfind(|(local, _)| local == name) {
                Some((_, value)) => value.clone(),
                None => scope.named(name),
            },
            Expr::Omitted => null(),
            Expr::Named(name) | Expr::Field(name) => {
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
                let pairs = pairs.iter().map(|(key, value)| Ok((self.plain(key)?, self.plain(value)?)));
                Value::from_pairs(pairs.collect::<Result<Vec<_>, String>>()?)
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
            Expr::Filter(input, call) => self.filter(input, call)?,
            Expr::Builtin(builtin, input, args) => match self.eval(input)? {
                input if input.is_none() => match args.get(0, "default") {
                    Some(default) if matches!(builtin.name, "int" | "float") => self.eval(default)?,
                    _ => null(),
                },
                input => builtin.apply(input, self.args(args)?)?,
            },
            Expr::Test(name, input, args) => builtins::test(name, self.plain(input)?, self.args(args)?)?.into(),
            Expr::Method(name, receiver, args) => match self.plain(receiver)? {
                receiver if receiver.is_none() => null(),
                receiver => methods::call(&receiver, name, self.args(args)?)?,
            },
            Expr::Function(function, args) => function.call(&self.args(args)?, scope)?,
            Expr::Capture(statements) => {
                let url_part = std::mem::replace(&mut self.url_part, UrlPart::None);
                let text = self.capture(statements)?;
                self.url_part = url_part;
                text.into()
            }
        })
    }

    /// The expression as a condition.
    pub fn truth(&mut self, expr: &Expr) -> Result<bool, String> {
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

    fn plain(&mut self, expr: &Expr) -> Result<Value, String> {
        self.eval(expr).map(data::plain)
    }

    fn args(&mut self, args: &Args) -> Result<Args<Value>, String> {
        args.try_map(|arg| self.plain(arg))
    }

    fn slice(&mut self, [value, bounds @ ..]: &[Expr; 4]) -> Result<Value, String> {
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

    fn compare(&mut self, first: &Expr, rest: &[(Comparison, Expr)]) -> Result<bool, String> {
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

    fn default(&mut self, input: &Expr, args: &Args) -> Result<Value, String> {
        let value = self.scope.context.null_on_error(self.eval(input));
        let replaces_falsy = args.get(1, "boolean").map_or(Ok(false), |flag| self.truth(flag))?;
        if value.is_none() || (replaces_falsy && !data::is_true(&value)) {
            return args.get(0, "default_value").map_or(Ok("".into()), |default| self.eval(default));
        }
        Ok(value)
    }

    fn each(&mut self, input: &Expr, mapping: &Expr) -> Result<Value, String> {
        let input = self.eval(input)?;
        if input.is_none() {
            return Ok(null());
        }
        let name = Name::from(ELEMENT);
        let mapped = data::elements(&input)?.map(|element| {
            self.spend_turn()?;
            self.locals.push((name.clone(), element));
            let value = self.scope.context.null_on_error(self.eval(mapping));
            self.locals.pop();
            Ok(value)
        });
        mapped.collect()
    }

    fn filter(&mut self, input: &Expr, call: &Call) -> Result<Value, String> {
        let context = self.scope.context;
        let apply = |filter: &Filter, evaluation: &mut Self| match (input, filter) {
            // The page's source is JSON to `json()`, with no need for a tree.
            (Expr::This, Filter::Json(_)) => filter.apply(&evaluation.scope.this_as_data(), context),
            _ if filter.makes_url() => {
                let had_null = std::mem::take(&mut evaluation.has_null);
                let link = evaluation.eval(input);
                let is_partial = std::mem::replace(&mut evaluation.has_null, had_null);
                if is_partial { link.map(|_| null()) } else { filter.apply(&link?, context) }
            }
            _ => filter.apply(&evaluation.eval(input)?, context),
        };
        match call {
            Call::Ready(filter) => apply(filter, self),
            Call::Late(name, args) => match self.args(args)? {
                args if args.positional.iter().any(Value::is_none) => Ok(null()),
                args => apply(&Filter::new(name, &args)?, self),
            },
        }
    }
}

/// An element reads as its text, but a query in a condition asks whether there is a match at all.
fn holds(expr: &Expr, value: &Value) -> bool {
    (matches!(expr, Expr::Filter(..)) && Element::of(value).is_some()) || data::is_true(value)
}
