//! The `exec` stage.

use anyhow::anyhow;
use async_trait::async_trait;

use super::{Process, Stage, Verdict};
use crate::job::json;
use crate::model::Item;
use crate::model::excerpt;

pub struct Exec(pub Process);

#[async_trait]
impl Stage for Exec {
    async fn process(&self, item: &mut Item) -> anyhow::Result<Verdict> {
        let answer = self.0.call(serde_json::to_string(&item.fields)?).await?;
        let fields = json::read_foreign(answer.as_bytes()).map_err(|error| {
            anyhow!(
                "`{}` wrote {} where an item or `null` belongs ({error}); other output goes to standard error",
                self.0.name(),
                excerpt(&answer)
            )
        })?;
        let Some(fields) = fields else { return Ok(Verdict::Drop("exec".into())) };
        let before = std::mem::replace(&mut item.fields, fields);
        item.fields.copy_unknown_from(&before);
        Ok(Verdict::Keep)
    }

    async fn close(&self) -> anyhow::Result<()> {
        self.0.close().await
    }
}
