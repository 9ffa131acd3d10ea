//! The `set` stage.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{Stage, Verdict};
use crate::model::{FieldType, Item, Name};
use crate::stats::Stats;

type Compute = dyn Fn(&Item, &Stats) -> Option<Value> + Send + Sync;

/// A field that is computed from an item.
#[derive(Clone)]
pub struct Assignment {
    /// The field.
    pub name: Name,
    /// The type of its new values.
    pub field_type: FieldType,
    /// Computes one, or `None` for a null that is unknown. It counts its own failures in the stats.
    pub value: Arc<Compute>,
}

pub struct Set {
    pub fields: Vec<Assignment>,
    pub remove: Vec<Name>,
    pub stats: Arc<Stats>,
}

#[async_trait]
impl Stage for Set {
    async fn process(&self, item: &mut Item) -> anyhow::Result<Verdict> {
        for field in &self.fields {
            let value = (field.value)(item, &self.stats);
            let is_unknown = value.is_none();
            item.fields.set(field.name.clone(), value.unwrap_or_default());
            if is_unknown {
                item.fields.mark_unknown(&field.name);
            }
        }
        for name in &self.remove {
            item.fields.remove(name);
        }
        Ok(Verdict::Keep)
    }
}
