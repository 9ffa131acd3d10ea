//! The arguments of a call, and the signatures that they are checked against.

use std::borrow::Cow;

use minijinja::Value;

use super::Diagnostic;
use super::tree::Expr;
use crate::extract::{ValueError, data};

/// The arguments of a call: expressions, or the values that they gave.
pub struct Args<T = Expr> {
    pub positional: Vec<T>,
    pub named: Vec<(Cow<'static, str>, T)>,
}

impl<T> Args<T> {
    pub fn positional(positional: Vec<T>) -> Self {
        Self { positional, named: Vec::new() }
    }

    pub fn try_map<U, E>(&self, mut change: impl FnMut(&T) -> Result<U, E>) -> Result<Args<U>, E> {
        let positional = self.positional.iter().map(&mut change).collect::<Result<_, _>>()?;
        let named = self.named.iter().map(|(name, arg)| Ok((name.clone(), change(arg)?))).collect::<Result<_, _>>()?;
        Ok(Args { positional, named })
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.positional.iter().chain(self.named.iter().map(|(_, arg)| arg))
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.named.iter().find(|(known, _)| known == name).map(|(_, arg)| arg)
    }

    pub fn take(&mut self, name: &str) -> Option<T> {
        Some(self.named.remove(self.named.iter().position(|(known, _)| known == name)?).1)
    }
}

impl Args {
    /// The values, if they are all known at load.
    pub fn constant(&self) -> Option<Args<Value>> {
        self.try_map(|arg| arg.constant().cloned().ok_or(())).ok()
    }
}

/// Each of these treats a null like an argument that was left out.
impl Args<Value> {
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.named(name).filter(|value| !value.is_none())
    }

    pub fn text(&self, name: &str) -> Result<Cow<'_, str>, ValueError> {
        self.value(name).map_or(Ok("".into()), data::scalar_text)
    }

    pub fn optional_text(&self, name: &str) -> Result<Option<String>, ValueError> {
        self.value(name).map_or(Ok(None), data::optional_text)
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>, ValueError> {
        self.value(name).map(data::integer).transpose()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.value(name).map(data::is_true)
    }
}

/// A name and its parameters, as the manual writes them: `to(type, locale=)`.
///
/// A parameter that ends in `=` is optional. `*name` takes any further positional arguments, and `**name` any further
/// named ones.
#[derive(Clone, Copy)]
pub struct Signature(pub &'static str);

impl Signature {
    pub fn name(self) -> &'static str {
        self.0.split('(').next().unwrap_or_default()
    }

    fn parameters(self) -> impl Iterator<Item = &'static str> {
        self.0.split(['(', ',', ' ', ')']).skip(1).filter(|parameter| !parameter.is_empty())
    }

    /// The names of the parameters that take one argument each.
    pub fn parameter_names(self) -> impl Iterator<Item = &'static str> {
        self.parameters().filter(|name| !name.starts_with('*')).map(|name| name.trim_end_matches('='))
    }

    pub fn takes_any_name(self) -> bool {
        self.0.contains("**")
    }

    /// Gives each positional argument its parameter's name, so that only those of a `*name` stay positional.
    pub fn bind(self, given: Args) -> Result<Args, Diagnostic> {
        let mut rest = given.positional.into_iter();
        let mut named: Vec<_> = self.parameter_names().map(Cow::Borrowed).zip(&mut rest).collect();
        let takes_rest = self.parameters().any(|name| name.starts_with('*') && !name.starts_with("**"));
        let mut fits = rest.len() == 0 || takes_rest;
        for (name, arg) in given.named {
            let known = self.parameter_names().find(|known| *known == name);
            fits &= (known.is_some() || self.takes_any_name()) && named.iter().all(|(other, _)| *other != name);
            named.push((known.map_or(name, Cow::Borrowed), arg));
        }
        let args = Args { positional: rest.collect(), named };
        if fits && self.parameters().all(|name| name.contains(['*', '=']) || args.named(name).is_some()) {
            return Ok(args);
        }
        Err(Diagnostic::new(format!("wrong arguments: write `{}`", self.0)).at(self.name()))
    }
}
