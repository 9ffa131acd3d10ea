//! The `drop` stage.

use async_trait::async_trait;

use super::{Stage, Verdict};
use crate::model::{Item, Name};

/// Its `when` and `kind` choose the items, as for every stage.
pub struct DropAll {
    pub reason: Name,
}

#[async_trait]
impl Stage for DropAll {
    async fn process(&self, _: &mut Item) -> anyhow::Result<Verdict> {
        Ok(Verdict::Drop(self.reason.clone()))
    }
}
