//! What values and templates are computed in: the [`Context`] of one page, and a [`Scope`] for each record.

mod context;
mod site;
mod structured;

use std::cell::RefCell;

use minijinja::Value;

pub use self::context::{Context, RequestPart, ResponsePart};
pub use self::site::{EmptyField, Site};
pub use self::structured::Structured;
use super::data::{self, null};
use super::record::Binding;
use crate::extract::ValueError;
use crate::model::Name;

/// One record and the names that it sees.
pub struct Scope<'a> {
    pub context: &'a Context<'a>,
    parent: Option<&'a Scope<'a>>,
    /// `this` and `index`. Without one they are the parent's, and in the end the page's.
    record: Option<(Value, usize)>,
    given: Vec<(&'static str, Value)>,
    bindings: &'a [Binding],
    /// The values of the first bindings.
    pub values: Vec<Value>,
    /// The names, or as `page.NAME` the keys, whose values are text into which a null was inserted.
    pub partial: Vec<Name>,
    /// The names whose values are null because they could not be found out.
    pub unknown: Vec<Name>,
    /// The records of the scopes just inside this one.
    peers: Option<Value>,
    /// What has been looked for in the peers, and whether any holds it.
    searches: RefCell<Vec<(String, bool)>>,
}

impl<'a> Scope<'a> {
    /// The page as a whole.
    pub fn new(context: &'a Context<'a>) -> Self {
        let (parent, record, given, bindings, values, partial, unknown, peers, searches) = Default::default();
        Self { context, parent, record, given, bindings, values, partial, unknown, peers, searches }
    }

    /// A scope inside this one, for the values of `bindings`.
    pub fn enter(&'a self, record: Option<(Value, usize)>, bindings: &'a [Binding]) -> Self {
        let values = Vec::with_capacity(bindings.len());
        Self { parent: Some(self), record, bindings, values, ..Self::new(self.context) }
    }

    /// The scope from which to enter each of `records`.
    pub fn among(&'a self, records: &Value) -> Self {
        Self { peers: Some(records.clone()), ..self.enter(None, &[]) }
    }

    /// What `find` sees in the record, or else in those around it; `None` if it is for the page to tell.
    /// If other records of the same list hold their own, one that has none gets null, and never a neighbour's.
    pub fn own(
        &self,
        purpose: &str,
        find: impl Fn(&Value) -> Result<Value, ValueError>,
    ) -> Result<Option<Value>, ValueError> {
        for scope in self.chain() {
            if let Some((record, _)) = &scope.record
                && let found = find(record)?
                && !found.is_none()
            {
                return Ok(Some(found));
            }
            let Some(peers) = &scope.peers else { continue };
            let known = scope.searches.borrow().iter().find(|(known, _)| known == purpose).map(|(_, held)| *held);
            let is_held = known.unwrap_or_else(|| {
                let is_held = data::stream(peers.clone()).any(|peer| find(&peer).is_ok_and(|own| !own.is_none()));
                scope.searches.borrow_mut().push((purpose.to_owned(), is_held));
                is_held
            });
            if is_held {
                return Ok(Some(null()));
            }
        }
        Ok(None)
    }

    /// Adds a name that no field hides.
    pub fn give(&mut self, name: &'static str, value: Value) {
        self.given.push((name, value));
    }

    /// A scope inside this one, with one more given name.
    pub fn with(&'a self, name: &'static str, value: Value) -> Self {
        let mut inner = self.enter(None, &[]);
        inner.give(name, value);
        inner
    }

    pub fn chain(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.parent)
    }

    /// The record of this very scope, if it has one.
    pub fn own_record(&self) -> Option<&Value> {
        self.record.as_ref().map(|(this, _)| this)
    }

    fn record(&self) -> Option<&(Value, usize)> {
        self.chain().find_map(|scope| scope.record.as_ref())
    }

    /// The record, without the cost of a clone.
    pub fn subject(&self) -> Option<&Value> {
        self.record().map(|(this, _)| this).or_else(|| Some(self.context.page?.root()))
    }

    pub fn this(&self) -> Value {
        self.subject().cloned().unwrap_or_else(null)
    }

    /// Like `this`, but an HTML or XML page is its source, in which JSON can be looked for.
    pub fn this_as_data(&self) -> Value {
        match self.context.page {
            Some(page) if self.is_page() && page.is_markup() => page.text().into(),
            _ => self.this(),
        }
    }

    /// Whether the record is the whole page.
    pub fn is_page(&self) -> bool {
        self.record().is_none()
    }

    pub fn index(&self) -> usize {
        self.record().map_or(0, |(_, index)| *index)
    }

    /// A given name, or else a `let` or a field.
    pub fn named(&self, name: &str) -> Value {
        let given = self.chain().flat_map(|scope| &scope.given).find(|(known, _)| *known == name);
        given.map_or_else(|| self.field(name), |(_, value)| value.clone())
    }

    /// The nearest `let` or field of that name, or else a carried field.
    pub fn field(&self, name: &str) -> Value {
        match self.chain().flat_map(|scope| scope.bound().rev()).find(|(binding, _)| *binding.name == *name) {
            Some((_, value)) => value.clone(),
            None => {
                self.context.carried().and_then(|fields| fields.get(name)).cloned().map_or_else(null, data::from_json)
            }
        }
    }

    /// Whether a null was inserted into the text that `name` stands for. It may be a `page.NAME` or a `meta.NAME`.
    pub fn has_null(&self, name: &str) -> bool {
        let carried = self.context.request.map_or(&[][..], |request| &request.details.partial);
        let is_among = |names: &[Name]| names.iter().any(|known| **known == *name);
        if !is_among(carried) && !self.chain().any(|scope| is_among(&scope.partial)) {
            return false;
        }
        // A nearer `let` or field of the same name hides it.
        let defines =
            |scope: &&Scope| is_among(&scope.partial) || scope.bound().any(|(binding, _)| *binding.name == *name);
        self.chain().find(defines).is_none_or(|scope| is_among(&scope.partial))
    }

    /// The bindings that have their values.
    pub fn bound(&self) -> impl DoubleEndedIterator<Item = (&Binding, &Value)> {
        self.bindings.iter().zip(&self.values)
    }

    /// The fields so far, as a table.
    pub fn item(&self) -> Value {
        let carried = self.context.carried().into_iter().flat_map(|fields| fields.iter());
        let mut fields: Vec<_> = carried.map(|(name, value)| (name, value.clone())).collect();
        for scope in self.chain().collect::<Vec<_>>().into_iter().rev() {
            let own = scope.bound().filter(|(binding, _)| binding.is_field);
            fields.extend(own.map(|(binding, value)| (&binding.name, data::to_json(value).unwrap_or_default())));
        }
        data::from_pairs(fields)
    }
}
