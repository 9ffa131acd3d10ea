//! `let`, `when` and `fields`: what callbacks, nested objects, requests and rules all do with a record.

use minijinja::Value;

use super::data;
use super::literal::Condition;
use super::scope::{Context, Scope};
use super::value::ValueSpec;
use crate::model::{Fields, Name};
use crate::stats::Counter;

/// A `let` or a field.
pub struct Binding {
    pub name: Name,
    pub spec: ValueSpec,
    pub is_field: bool,
}

#[derive(Default)]
pub struct Record {
    /// The `let`s and fields, each after those that it reads.
    pub bindings: Vec<Binding>,
    /// Where the fields are among the bindings, in the order of the item's keys.
    pub keys: Vec<usize>,
    /// The `when`, and how many bindings must be computed before it.
    pub when: Option<(usize, Condition)>,
    /// Whether it makes whole items, so that failing `required` drops one.
    pub is_item: bool,
    /// Where to count what `when` rejects, which shows that a crawl without items has not broken.
    pub rejections: Option<Counter>,
}

impl Record {
    pub fn fields(&self) -> impl Iterator<Item = &Binding> {
        self.keys.iter().map(|at| &self.bindings[*at])
    }

    /// The record's scope, and whether it passed `when` and `required`.
    pub fn bind<'a>(&'a self, outer: &'a Scope<'a>, record: Option<(Value, usize)>) -> (Scope<'a>, bool) {
        // Half a record would pass for a whole one. Its page counts as a gap.
        let element = record.as_ref().and_then(|(this, _)| data::Element::of(this));
        let is_cut_short =
            element.is_some_and(|element| element.is_xml && element.document.whole().stops_inside(element.node()));
        let rejections = self.rejections.filter(|&counter| record.is_some() || counter == Counter::RecordsRejected);
        let mut scope = outer.enter(record, &self.bindings);
        if is_cut_short {
            return (scope, false);
        }
        for done in 0..=self.bindings.len() {
            if self.when.as_ref().is_some_and(|(due, when)| *due == done && !when.holds(&scope)) {
                rejections.inspect(|&counter| outer.context.stats.add(counter, 1));
                return (scope, false);
            }
            if let Some(binding) = self.bindings.get(done) {
                let (rendered, is_doubtful) = scope.context.doubting(|| binding.spec.render(&scope));
                scope.unknown.extend((is_doubtful && rendered.value.is_none()).then(|| binding.name.clone()));
                scope.partial.retain(|name| *name != binding.name);
                scope.partial.extend(rendered.has_null.then(|| binding.name.clone()));
                scope.values.push(rendered.value);
            }
        }
        let missing = scope.bound().find(|(binding, value)| value.is_none() && binding.spec.is_required());
        let is_complete = missing.map(|(binding, _)| self.count_drop(binding, scope.context)).is_none();
        (scope, is_complete)
    }

    fn count_drop(&self, missing: &Binding, context: &Context) {
        if context.page.is_some_and(|page| page.failure().is_some()) {
            return;
        }
        let (key, what) = if self.is_item {
            context.stats.add(Counter::ItemsDropped, 1);
            (Counter::DroppedAsIncomplete, "items")
        } else {
            (Counter::NestedDropped, "nested objects")
        };
        let reason = format!("{what} dropped because the required `{}` was null", missing.name);
        context.stats.skip(key, &reason, context.shown_url());
    }

    /// The fields of a scope that [`Record::bind`] made, after the `carried` ones.
    pub fn export(&self, scope: &Scope, carried: Option<&Fields>) -> Fields {
        let own = self.keys.iter().map(|at| (&self.bindings[*at], &scope.values[*at])).map(|(binding, value)| {
            (binding.name.clone(), binding.spec.site.check(scope.context, data::to_json(value)).unwrap_or_default())
        });
        let mut fields = match carried.filter(|carried| !carried.is_empty()) {
            Some(carried) => {
                let mut fields = carried.clone();
                own.for_each(|(name, value)| fields.set(name, value));
                fields
            }
            None => own.collect(),
        };
        scope.unknown.iter().for_each(|name| fields.mark_unknown(name));
        fields
    }

    /// The record as a nested object, if it passes.
    pub fn object(&self, outer: &Scope, record: Option<(Value, usize)>) -> Option<Value> {
        let (scope, passes) = self.bind(outer, record);
        passes.then(|| data::from_json(self.export(&scope, None).into()))
    }
}

/// The results of an `each`, as a list.
pub fn records(each: &ValueSpec, scope: &Scope) -> Value {
    let records = each.eval(scope);
    if data::is_list(&records) && !records.is_true() {
        scope.context.note_empty(&each.site, "each");
    }
    each.site.check(scope.context, data::check_count(&records)).map_or(data::null(), |()| records)
}
