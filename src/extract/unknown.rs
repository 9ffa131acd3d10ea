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
use crate::model::{Fields, Name};
use crate::template::Template;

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
        let in_meta = self.context.request.iter().flat_map(|request| &request.details.unknown_meta);
        let is_bound = self.chain().flat_map(|scope| &scope.unknown).chain(in_meta).any(|unknown| **unknown == *name);
        if is_bound || self.context.carried().is_some_and(|fields| fields.is_unknown(name)) {
            self.context.note_doubt();
        }
    }

    /// If an item looked at its page and found nothing, as on a "please wait" page, marks its nulls unknown. So are the
    /// defaults and empty lists beside them. An item with no such null is left alone: `default = false` may be its news.
    pub fn mark_if_nothing_found(&self, fields: &mut Fields) {
        if fields.iter().all(|(_, value)| !value.is_null()) {
            return;
        }
        let mut lookups = self.bound().filter(|(binding, _)| binding.spec.reads_page()).peekable();
        if lookups.peek().is_some() && !lookups.any(|(binding, value)| self.was_found(&binding.spec, value)) {
            let mut stand_ins: Vec<&Name> = Vec::new();
            for (binding, _) in self.bound() {
                let is_derived = |template: &Template| template.names().iter().any(|name| stand_ins.contains(&name));
                if binding.spec.reads_page() || binding.spec.reads(&is_derived) {
                    stand_ins.push(&binding.name);
                }
            }
            let has_null = self.bound().any(|(binding, value)| value.is_none() && binding.spec.reads_page());
            fields.mark_all_unknown(|name| has_null && stand_ins.contains(&name));
        }
    }

    /// Whether `value` can only have come from the page.
    fn was_found(&self, spec: &ValueSpec, value: &Value) -> bool {
        // A template or an XPath gives `false` or 0 for a test or a count of nothing.
        let is_data = |steps: &Steps| steps.json.is_some() || steps.conversion.is_some();
        let is_stand_in = |steps: &Steps| {
            let fallback = match &steps.select {
                Select::Literal(literal) if !literal.reads(&Template::reads_page) => Some(literal),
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

type TemplateTest<'t> = &'t dyn Fn(&Template) -> bool;

impl ValueSpec {
    fn reads_page(&self) -> bool {
        self.reads(&Template::reads_page)
    }

    /// Whether it selects from the record, or starts from a template that passes `test`.
    fn reads(&self, test: TemplateTest) -> bool {
        self.choices.iter().any(|steps| steps.reads(test))
    }
}

impl Steps {
    fn reads(&self, test: TemplateTest) -> bool {
        match &self.select {
            Select::This | Select::Query { .. } => true,
            Select::Literal(literal) => literal.reads(test),
            Select::Each(each) => each.reads(test),
        }
    }
}

impl Literal {
    fn reads(&self, test: TemplateTest) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Template(template) => test(template),
            Self::List(list) => list.iter().any(|literal| literal.reads(test)),
            Self::Table(table) => table.iter().any(|(_, literal)| literal.reads(test)),
        }
    }
}
