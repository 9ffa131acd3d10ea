//! What values and templates are computed in: the [`Context`] of one page, and a [`Scope`] for each record.

mod context;
mod site;

use minijinja::Value;

pub use self::context::{Context, RequestPart, ResponsePart};
pub use self::site::{EmptyField, Site};
use super::data::{self, null};
use super::record::Binding;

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
}

impl<'a> Scope<'a> {
    /// The page as a whole.
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, parent: None, record: None, given: Vec::new(), bindings: &[], values: Vec::new() }
    }

    /// A scope inside this one, for the values of `bindings`.
    pub fn enter(&'a self, record: Option<(Value, usize)>, bindings: &'a [Binding]) -> Self {
        let values = Vec::with_capacity(bindings.len());
        Self { parent: Some(self), record, bindings, values, ..Self::new(self.context) }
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

    fn chain(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.parent)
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
