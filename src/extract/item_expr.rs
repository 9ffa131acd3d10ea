//! Conditions and values over an item, for pipelines.

use serde_json::Value as Json;

use super::data;
use super::literal::Condition;
use super::scope::{Context, Scope};
use super::value::ValueSpec;
use crate::model::{FieldType, Item};
use crate::stats::Stats;

/// A pipeline stage's `when`, or a field that it computes from `item`.
pub struct ItemExpr(Kind);

enum Kind {
    Test(Condition),
    /// `reads_record` if a step works on the item as a whole, which then costs a copy.
    Value {
        spec: ValueSpec,
        reads_record: bool,
    },
}

impl ItemExpr {
    pub(crate) fn of_condition(condition: Condition) -> Self {
        Self(Kind::Test(condition))
    }

    pub(crate) fn of_value(spec: ValueSpec, reads_record: bool) -> Self {
        Self(Kind::Value { spec, reads_record })
    }

    /// Whether it holds for `item`. A failure is counted and logged, and is false.
    pub fn test(&self, item: &Item, stats: &Stats) -> bool {
        self.value(item, stats) == Some(Json::Bool(true))
    }

    /// Its value for `item`. `None` is an unknown null, as after a failure, which is counted and logged.
    pub fn value(&self, item: &Item, stats: &Stats) -> Option<Json> {
        let context = Context::of_item(stats, &item.fields);
        let outer = Scope::new(&context);
        let scope = |reads_record: bool| outer.enter(reads_record.then(|| (outer.item(), 0)), &[]);
        let (value, is_doubtful) = context.doubting(|| match &self.0 {
            Kind::Test(condition) => {
                condition.holds(&scope(condition.expression.names().iter().any(|name| **name == *"this"))).into()
            }
            Kind::Value { spec, reads_record } => {
                spec.site.check(&context, data::to_json(&spec.eval(&scope(*reads_record)))).unwrap_or_default()
            }
        });
        Some(value).filter(|value: &Json| !(is_doubtful && value.is_null()))
    }

    /// The type of its values, as far as the spider file tells.
    pub fn field_type(&self) -> FieldType {
        match &self.0 {
            Kind::Test(_) => FieldType::Bool,
            Kind::Value { spec, .. } => spec.field_type(),
        }
    }
}
