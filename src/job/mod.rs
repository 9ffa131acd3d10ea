//! What a crawl keeps so that it can be resumed or shared: in a folder, or in Redis.
//!
//! This folder knows what is stored, and how to read it back. `scheduler` decides what is crawled next, and writes here.

// Some of what is shared has no user but Redis.
#![cfg_attr(not(feature = "redis"), allow(dead_code, unused_variables))]

pub mod folder;
mod info;
pub mod item_log;
pub mod json;
#[cfg(feature = "redis")]
pub mod redis;
mod rejects;
mod spec;
mod status;
pub mod stored_request;
mod tables;
mod tally;
mod witness;

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;

pub use info::JobInfo;
pub use item_log::{Batches, Channel, Subscription};
pub use rejects::RemembersRejects;
pub use spec::JobSpec;
pub use status::{FailedRequest, GivenUp, Status};
pub use tables::{JobTable, TableStage};
pub use tally::{Tally, add_stats};

use crate::model::{Checkpoints, Fingerprint, FingerprintSet, Name, Session};
use crate::settings::Settings;
use crate::stats::Stats;

/// What a crawl brings to its job.
pub struct JobOptions {
    /// The job as this run would create it.
    pub info: JobInfo,
    /// The callbacks that the spider has now.
    pub callbacks: Vec<Name>,
    /// The stages whose rows the job logs, in the spider's order.
    pub tables: Vec<TableStage>,
    pub retry_failed: bool,
    pub settings: Arc<Settings>,
    /// Saved with each commit.
    pub stats: Arc<Stats>,
    /// Restored when the job opens, and saved with each commit.
    pub session: Arc<dyn Session>,
    /// Whether any stage claims `keys`.
    pub dedupes: bool,
    /// The keys of `dedupe` and `changes` stages that this process knows to be taken.
    pub keys: Arc<Mutex<FingerprintSet>>,
}

impl JobOptions {
    fn check_callback(&self, name: &str) -> Result<(), WrongJob> {
        if self.callbacks.iter().any(|known| **known == *name) {
            return Ok(());
        }
        Err(WrongJob(format!(
            "the job has requests waiting for the callback `{name}`, which the spider no longer has; \
             put it back, or start a new job"
        )))
    }
}

/// The error of a job that does not go with this command.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongJob(pub String);

/// The driver's errors say the same thing twice, around a code. This keeps SQLite's own words.
pub fn plainly(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<sqlx::Error>().and_then(sqlx::Error::as_database_error) {
        Some(error) => anyhow::anyhow!("{}", error.message()),
        None => error,
    }
}

/// What the workers of a job share beside it: named values in numbered parts, which outlast the job.
#[async_trait]
pub trait SharedState: Send + Sync {
    /// Which of these keys the job's items have claimed.
    async fn has_keys(&self, keys: &[Fingerprint]) -> Result<Vec<bool>>;

    /// The first number that any of this job's workers proposed under `name`.
    async fn agree(&self, name: &str, proposal: u64) -> Result<u64>;

    async fn read(&self, name: &str, part: u64) -> Result<Option<Vec<u8>>>;

    async fn write(&self, draft: &str, part: u64, bytes: &[u8]) -> Result<()>;

    /// Makes a draft of so many `parts` the value of `name`, in one step.
    async fn publish(&self, draft: &str, parts: u64, name: &str) -> Result<()>;
}

/// An open job.
pub struct Job {
    pub info: JobInfo,
    /// One for each of [`JobOptions::tables`].
    pub tables: Vec<JobTable>,
    /// Where feeds keep their place.
    pub checkpoints: Arc<dyn Checkpoints>,
    /// Whether other workers may be on it too.
    pub is_shared: bool,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    Folder(Arc<folder::Journal>),
    #[cfg(feature = "redis")]
    Redis(Arc<redis::Store>),
}

impl Storage {
    /// The chunk of the item log with this number, counted from 1.
    async fn chunk(&self, number: u64) -> Result<Option<Vec<u8>>> {
        match self {
            _ if number == 0 => Ok(None),
            Self::Folder(journal) => journal.chunk(number).await,
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.chunk(number).await,
        }
    }

    /// A number that all the job's runs and workers share. It starts at 0.
    async fn count(&self, name: &str) -> Result<u64> {
        let stored = match self {
            Self::Folder(journal) => journal.load(name).await?,
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.field(name).await?,
        };
        Ok(stored.map_or(Ok(0), |count| count.parse())?)
    }

    async fn set_count(&self, name: &str, count: u64) -> Result<()> {
        match self {
            Self::Folder(journal) => journal.save(name, &count.to_string()).await,
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.set_field(name, count).await,
        }
    }
}

impl Job {
    pub fn in_folder(journal: Arc<folder::Journal>) -> Self {
        let (info, tables) = (journal.info.clone(), journal.tables.clone());
        Self { info, tables, checkpoints: journal.clone(), is_shared: false, storage: Storage::Folder(journal) }
    }

    #[cfg(feature = "redis")]
    pub fn in_redis(store: Arc<redis::Store>) -> Self {
        let (info, tables) = (store.info.clone(), store.tables.clone());
        Self { info, tables, checkpoints: store.clone(), is_shared: true, storage: Storage::Redis(store) }
    }

    /// `None` if the job has no other workers.
    pub fn shared_state(&self) -> Option<Arc<dyn SharedState>> {
        match &self.storage {
            Storage::Folder(_) => None,
            #[cfg(feature = "redis")]
            Storage::Redis(store) => Some(store.clone()),
        }
    }

    /// Refuses a table that the job cannot bring to hold each row exactly once.
    pub async fn check_table(&self, subscription: &Subscription) -> Result<()> {
        let Channel::Table(table) = &subscription.channel else { return Ok(()) };
        let chunks = match &self.storage {
            Storage::Folder(journal) => journal.history(),
            #[cfg(feature = "redis")]
            Storage::Redis(store) => store.history().await?,
        };
        let (count, held) = (item_log::count(chunks, subscription.clone()).await?, subscription.position);
        if held > 0 && count.backfilled > 0 && table.has_new_choice {
            bail!(WrongJob(format!(
                "{} was filled from the job's earlier items, and its `kind` or `when` has changed since; \
                 change that back, or drop the table to have it filled again",
                table.shown
            )));
        }
        if count.rows < held {
            bail!(
                "the job has gone back to an earlier state: {} has had {held} rows from it, and it now holds {}; \
                 drop the table to have it filled again, or start a new job",
                table.shown,
                count.rows
            );
        }
        Ok(())
    }
}
