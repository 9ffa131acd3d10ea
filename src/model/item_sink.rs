//! Where committed items end up: a feed or a table.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Completeness, Item};

/// Takes a numbered sequence of items, each exactly once.
#[async_trait]
pub trait ItemSink: Send {
    /// How many items of the sequence it held when it was opened. Without a job, 0.
    fn position(&self) -> u64;

    /// Takes the next items. When it returns they have left this process, so a kill does not lose them.
    /// An error stops the crawl, and later calls still bring the items that were already under way.
    async fn write(&mut self, items: Arc<[Item]>) -> anyhow::Result<()>;

    /// How many of the items so far it will never hold, although its position has moved past them.
    fn rejected(&self) -> u64 {
        0
    }

    /// Leaves valid documents behind. `completeness` decides whether they may replace older ones.
    async fn close(self: Box<Self>, completeness: Completeness) -> anyhow::Result<SinkReport>;
}

/// What an [`ItemSink`] did, for the summary.
#[derive(Debug, Default)]
pub struct SinkReport {
    /// Each file or table, as the user knows it, and how many items this run wrote to it.
    pub written: Vec<(String, u64)>,
    /// What the user must know, such as an old file that was kept.
    pub notes: Vec<String>,
    /// Items that it could not take. Any make the exit code 1.
    pub rejected: u64,
    /// Whether this run's items stay in a partial file, and so did not take the place of older ones.
    pub is_withheld: bool,
}

/// Lets an [`ItemSink`] keep its place in a job.
#[async_trait]
pub trait Checkpoints: Send + Sync {
    /// Identifies the job, on every worker and in every run.
    fn job_id(&self) -> &str;

    /// What was last saved under `name`.
    async fn load(&self, name: &str) -> anyhow::Result<Option<String>>;

    /// Saves `value`, which survives a kill once this returns.
    async fn save(&self, name: &str, value: &str) -> anyhow::Result<()>;

    /// What the job's other machines have saved under `name`.
    async fn load_from_elsewhere(&self, _name: &str) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// The error of a sink that another process has open.
#[derive(Debug, thiserror::Error)]
#[error("{0} is being written by another crawl")]
pub struct Busy(pub String);
