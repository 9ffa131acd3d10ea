//! Rows that a database rejected are not offered again, so the job's later runs must not call the table whole.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::model::{Checkpoints, Completeness, Item, ItemSink, SinkReport};

/// A table whose report also counts the rows that it rejected in earlier runs.
pub struct RemembersRejects {
    table: Box<dyn ItemSink>,
    checkpoints: Arc<dyn Checkpoints>,
    checkpoint: String,
    earlier: u64,
}

impl RemembersRejects {
    pub async fn around(
        table: Box<dyn ItemSink>,
        name: &str,
        checkpoints: Arc<dyn Checkpoints>,
    ) -> Result<Box<dyn ItemSink>> {
        let checkpoint = format!("rejected:{name}");
        let mut earlier = checkpoints.load(&checkpoint).await?.map_or(Ok(0), |count| count.parse())?;
        // A table that was dropped gets every row again.
        if earlier > 0 && table.position() == 0 {
            earlier = 0;
            checkpoints.save(&checkpoint, "0").await?;
        }
        Ok(Box::new(Self { table, checkpoints, checkpoint, earlier }))
    }
}

#[async_trait]
impl ItemSink for RemembersRejects {
    fn position(&self) -> u64 {
        self.table.position()
    }

    async fn write(&mut self, items: Arc<[Item]>) -> Result<()> {
        self.table.write(items).await
    }

    async fn close(self: Box<Self>, completeness: Completeness) -> Result<SinkReport> {
        let mut report = self.table.close(completeness).await?;
        if report.rejected > 0 {
            self.checkpoints.save(&self.checkpoint, &(self.earlier + report.rejected).to_string()).await?;
        }
        if self.earlier > 0 {
            let table = report.written.first().map_or("a table", |(shown, _)| shown);
            report.notes.push(format!(
                "{table} lacks rows that it rejected in earlier runs ({}); if you drop it, the job fills it again",
                self.earlier
            ));
            report.rejected += self.earlier;
        }
        Ok(report)
    }
}
