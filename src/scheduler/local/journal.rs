//! A job folder's SQLite file. Each batch of commits is one transaction, and a few rows however many pages it holds.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;

use super::batch::Batch;
use crate::model::{Checkpoints, Session};
use crate::scheduler::item_log::{self, Chunks};
use crate::scheduler::{JobInfo, Tally, WrongJob, add_stats};
use crate::stats::Stats;

pub const FILE: &str = "job.sqlite";

pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS batches (number INTEGER PRIMARY KEY, done BLOB, seen BLOB, keys BLOB, queued BLOB);
    CREATE TABLE IF NOT EXISTS items (number INTEGER PRIMARY KEY, chunk BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS failed (request TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS session (key BLOB PRIMARY KEY, value BLOB NOT NULL);
";

pub async fn connect(folder: &Path) -> Result<SqliteConnection> {
    // A full sync, because a table must never hold a row that a power cut takes from the job.
    let options = (SqliteConnectOptions::new().filename(folder.join(FILE)).page_size(16 << 10))
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    Ok(SqliteConnection::connect_with(&options).await?)
}

pub async fn fact(database: &mut SqliteConnection, name: &str) -> Result<Option<String>> {
    Ok(sqlx::query_scalar("SELECT value FROM facts WHERE name = ?").bind(name).fetch_optional(database).await?)
}

pub async fn set_fact(database: &mut SqliteConnection, name: &str, value: &str) -> Result<()> {
    sqlx::query("REPLACE INTO facts VALUES (?, ?)").bind(name).bind(value).execute(database).await?;
    Ok(())
}

pub async fn last_chunk(database: &mut SqliteConnection) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT coalesce(max(number), 0) FROM items").fetch_one(database).await?)
}

pub struct Journal {
    pub info: JobInfo,
    pub earlier_stats: BTreeMap<String, u64>,
    pub(super) database: Arc<Mutex<SqliteConnection>>,
    /// The last chunk of items from before this run.
    pub(super) history_end: i64,
    pub(super) session: Arc<dyn Session>,
    pub(super) stats: Arc<Stats>,
    pub(super) _lock: File,
}

impl Journal {
    pub fn history(&self) -> Box<dyn Chunks> {
        Box::new(History { database: self.database.clone(), read: 0, end: self.history_end })
    }

    pub async fn append(&self, batch: &Batch, tally: Tally, is_last: bool) -> Result<()> {
        let Some(changes) = &batch.changes else { return Ok(()) };
        if changes.done.is_empty() && changes.queued.is_empty() && !is_last {
            return Ok(());
        }
        let keys: Vec<u8> =
            batch.pending_items.iter().flat_map(|pending| &pending.keys).flat_map(|key| key.0).collect();
        let mut chunk = Vec::with_capacity(batch.pending_weight);
        for (table, item, _) in batch.pending_items.iter().flat_map(item_log::entries) {
            item_log::write_line(&mut chunk, table, item)?;
        }
        let mut stats = self.stats.snapshot();
        add_stats(&mut stats, self.earlier_stats.clone());

        let mut database = self.database.lock().await;
        let mut transaction = database.begin().await?;
        let insert = sqlx::query("INSERT INTO batches (done, seen, keys, queued) VALUES (?, ?, ?, ?)");
        insert
            .bind(&changes.done)
            .bind(&changes.seen)
            .bind(keys)
            .bind(&changes.queued)
            .execute(&mut *transaction)
            .await?;
        if !chunk.is_empty() {
            sqlx::query("INSERT INTO items (chunk) VALUES (?)").bind(chunk).execute(&mut *transaction).await?;
        }
        if changes.forgets_failed {
            sqlx::query("DELETE FROM failed").execute(&mut *transaction).await?;
        }
        for failed in &changes.failed {
            let request = serde_json::to_string(&failed.request)?;
            sqlx::query("INSERT INTO failed VALUES (?)").bind(request).execute(&mut *transaction).await?;
        }
        // Taken after the batch was, so that it has every cookie that the batch's pages set.
        for (key, value) in self.session.take_changes().into_iter().collect::<BTreeMap<_, _>>() {
            let replace = sqlx::query("REPLACE INTO session VALUES (?, ?)");
            replace.bind(key.into_bytes()).bind(value.into_bytes()).execute(&mut *transaction).await?;
        }
        set_fact(&mut transaction, "tally", &serde_json::to_string(&tally)?).await?;
        set_fact(&mut transaction, "stats", &serde_json::to_string(&stats)?).await?;
        Ok(transaction.commit().await?)
    }
}

#[async_trait]
impl Checkpoints for Journal {
    fn job_id(&self) -> &str {
        &self.info.id
    }

    async fn load(&self, name: &str) -> Result<Option<String>> {
        fact(&mut *self.database.lock().await, &format!("bookmark {name}")).await
    }

    async fn save(&self, name: &str, value: &str) -> Result<()> {
        set_fact(&mut *self.database.lock().await, &format!("bookmark {name}"), value).await
    }
}

struct History {
    database: Arc<Mutex<SqliteConnection>>,
    read: i64,
    end: i64,
}

#[async_trait]
impl Chunks for History {
    async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        if self.read == self.end {
            return Ok(None);
        }
        self.read += 1;
        let select = sqlx::query_scalar("SELECT chunk FROM items WHERE number = ?").bind(self.read);
        Ok(Some(select.fetch_one(&mut *self.database.lock().await).await?))
    }
}

/// Reads a job without locking it, so that it works while the crawl runs.
pub async fn export(folder: &Path) -> Result<(JobInfo, Box<dyn Chunks>)> {
    let no_job = || WrongJob(format!("there is no job in {}", folder.display()));
    if !folder.join(FILE).exists() {
        return Err(no_job().into());
    }
    let read = async {
        let mut database = connect(folder).await?;
        let info = JobInfo::parse(&fact(&mut database, "info").await?.ok_or_else(no_job)?)?;
        let end = last_chunk(&mut database).await?;
        anyhow::Ok((info, Box::new(History { database: Arc::new(Mutex::new(database)), read: 0, end }) as _))
    };
    read.await.with_context(|| format!("cannot read the job in {}", folder.display()))
}
