//! Rows that a database rejected are not offered again, so the job's later runs must not call the table whole.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::{Job, Storage};
use crate::model::{Completeness, Item, ItemSink, SinkReport};

/// A table whose report also counts the rows that it rejected in other runs and workers.
pub struct RemembersRejects {
    table: Box<dyn ItemSink>,
    storage: Storage,
    counter: String,
    /// How many of this run's the job has counted.
    counted: u64,
}

impl RemembersRejects {
    pub async fn around(table: Box<dyn ItemSink>, name: &str, job: &Job) -> Result<Box<dyn ItemSink>> {
        let (storage, counter) = (job.storage.clone(), format!("rejected {name}"));
        // A table that was dropped gets every row again.
        if table.position() == 0 {
            storage.set_count(&counter, 0).await?;
        }
        Ok(Box::new(Self { table, storage, counter, counted: 0 }))
    }
}

#[async_trait]
impl ItemSink for RemembersRejects {
    fn position(&self) -> u64 {
        self.table.position()
    }

    async fn write(&mut self, items: Arc<[Item]>) -> Result<()> {
        let written = self.table.write(items).await;
        let rejected = self.table.rejected();
        if rejected > self.counted {
            let known = self.storage.count(&self.counter).await?;
            self.storage.set_count(&self.counter, known + rejected - self.counted).await?;
            self.counted = rejected;
        }
        written
    }

    async fn close(self: Box<Self>, completeness: Completeness) -> Result<SinkReport> {
        let mut report = self.table.close(completeness).await?;
        let others = self.storage.count(&self.counter).await?.saturating_sub(self.counted);
        if others > 0 {
            let table = report.written.first().map_or("a table", |(shown, _)| shown);
            report.notes.push(format!(
                "{table} lacks rows that it rejected in other runs ({others}); if you drop it, the job fills it again"
            ));
            report.rejected += others;
        }
        Ok(report)
    }
}
