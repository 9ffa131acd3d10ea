//! Telling a null that says "the page has no such value" from one that says "we could not find out".
//!
//! A table overwrites a stored value with the first kind only. A null is unknown if its conversion or expression
//! failed, if it was computed from an unknown, or if nothing that its item reads from the page was found.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::data;
use super::literal::Literal;
use super::scope::{Context, Scope};
use super::value::{Select, Steps, ValueSpec};
use crate::model::Fields;

impl Context<'_> {
    /// Notes that the value being computed met an error or an unknown.
    pub fn note_doubt(&self) {
        self.doubts.set(self.doubts.get().wrapping_add(1));
    }

    /// The result of `compute`, and whether it met an error or an unknown.
    pub fn doubting<T>(&self, compute: impl FnOnce() -> T) -> (T, bool) {
        let before = self.doubts.get();
        (compute(), self.doubts.get() != before)
    }
}

impl Scope<'_> {
    /// Called when a template reads `name`, so that a null computed from an unknown is unknown too.
    pub fn note_read(&self, name: &str) {
        let is_bound = self.chain().flat_map(|scope| &scope.unknown).any(|unknown| **unknown == *name);
        if is_bound || self.context.carried().is_some_and(|fields| fields.is_unknown(name)) {
            self.context.note_doubt();
        }
    }

    /// Marks every null of an item unknown if the item looked at its page and found nothing, as on a "please wait" page.
    pub fn mark_if_nothing_found(&self, fields: &mut Fields) {
        if fields.iter().all(|(_, value)| !value.is_null()) {
            return;
        }
        let mut lookups = self.bound().filter(|(binding, _)| binding.spec.reads_page()).peekable();
        if lookups.peek().is_some() && !lookups.any(|(binding, value)| self.was_found(&binding.spec, value)) {
            fields.mark_nulls_unknown();
        }
    }

    /// Whether `value` can only have come from the page.
    fn was_found(&self, spec: &ValueSpec, value: &Value) -> bool {
        // A template or an XPath gives `false` or 0 for a test or a count of nothing.
        let is_data = |steps: &Steps| steps.json.is_some() || steps.conversion.is_some();
        let is_stand_in = |steps: &Steps| {
            let fallback = match &steps.select {
                Select::Literal(literal) if !steps.reads_page() => Some(literal),
                _ => None,
            };
            steps.default.iter().chain(fallback).any(|literal| literal.value(self).is_ok_and(|given| given == *value))
        };
        !is_empty(value)
            && (value.is_true() || spec.choices.iter().any(is_data))
            && !spec.choices.iter().any(is_stand_in)
            && !self.has_null(&spec.site.name)
    }
}

/// Whether it is blank, or an object whose members all are.
fn is_empty(value: &Value) -> bool {
    let is_object = value.kind() == ValueKind::Map && data::Element::of(value).is_none();
    data::is_blank(value)
        || is_object && data::elements(value).is_ok_and(|mut keys| keys.all(|key| is_empty(&data::get(value, &key))))
}

impl ValueSpec {
    fn reads_page(&self) -> bool {
        self.choices.iter().any(Steps::reads_page)
    }
}

impl Steps {
    fn reads_page(&self) -> bool {
        match &self.select {
            Select::This | Select::Query { .. } => true,
            Select::Literal(literal) => literal.reads_page(),
            Select::Each(each) => each.reads_page(),
        }
    }
}

impl Literal {
    fn reads_page(&self) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Template(template) => template.reads_page(),
            Self::List(list) => list.iter().any(Self::reads_page),
            Self::Table(table) => table.iter().any(|(_, literal)| literal.reads_page()),
        }
    }
}
