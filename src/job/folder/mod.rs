//! A job folder's SQLite file. Each batch of commits is one transaction, and a few rows however many pages it holds.

mod compaction;
pub mod entry;
mod reader;
mod resume;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;

use self::compaction::Compaction;
use self::reader::History;
pub(super) use self::reader::{export, status};
pub use self::resume::{Restore, open};
use super::item_log::Chunks;
use super::stored_request::LargeOptions;
use super::witness::Witness;
use super::{GivenUp, JobInfo, JobTable, Tally, add_stats};
use crate::model::{Checkpoints, Session};
use crate::stats::Stats;

const FILE: &str = "job.sqlite";
/// Items and entries are cut into rows of about this size. SQLite refuses a value of a gigabyte.
const ROW_SIZE: usize = 4 << 20;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS queue (number INTEGER PRIMARY KEY, done BLOB NOT NULL, entries BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS options (key BLOB PRIMARY KEY, json BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS seen (requests BLOB NOT NULL, keys BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS items (number INTEGER PRIMARY KEY, chunk BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS failed (request TEXT NOT NULL, reason TEXT);
    CREATE TABLE IF NOT EXISTS session (key BLOB PRIMARY KEY, value BLOB NOT NULL);
";

/// What a batch of commits changed.
#[derive(Default)]
pub struct Changes {
    /// New entries, end to end.
    pub queued: Vec<u8>,
    pub large_options: LargeOptions,
    /// The ids (`u64`) of finished entries, end to end.
    pub done: Vec<u8>,
    /// The fingerprints of requests, end to end.
    pub seen: Vec<u8>,
    /// Those of claimed keys.
    pub keys: Vec<u8>,
    /// Lines for the item log.
    pub lines: Vec<u8>,
    pub failed: Vec<GivenUp>,
    /// Whether the requests that failed before are among the queued ones again.
    pub forgets_failed: bool,
}

pub struct Journal {
    pub info: JobInfo,
    pub tables: Vec<JobTable>,
    pub earlier_stats: BTreeMap<String, u64>,
    database: Arc<Mutex<SqliteConnection>>,
    compaction: Mutex<Compaction>,
    /// The last chunk of items from before this run.
    pub(super) history_end: i64,
    /// Its absolute path.
    pub(super) folder: PathBuf,
    pub(super) witness: OnceLock<Arc<Witness>>,
    /// Starts each chunk of this run, and tells it from what another run would have put in its place.
    header: String,
    session: Arc<dyn Session>,
    stats: Arc<Stats>,
    _lock: File,
}

impl Journal {
    /// The items of earlier runs.
    pub fn history(&self) -> Box<dyn Chunks> {
        Box::new(History { database: self.database.clone(), read: 0, end: self.history_end })
    }

    pub(super) async fn chunk(&self, number: u64) -> Result<Option<Vec<u8>>> {
        let select = sqlx::query_scalar("SELECT chunk FROM items WHERE number = ?").bind(i64::try_from(number)?);
        Ok(select.fetch_optional(&mut *self.database.lock().await).await?)
    }

    pub async fn append(&self, changes: &Changes, tally: Tally, is_last: bool) -> Result<()> {
        if [&changes.done, &changes.queued, &changes.lines].iter().all(|bytes| bytes.is_empty()) && !is_last {
            return Ok(());
        }
        let mut stats = self.stats.snapshot();
        add_stats(&mut stats, self.earlier_stats.clone());

        let mut database = self.database.lock().await;
        let mut transaction = database.begin().await?;
        append_queue(&mut transaction, changes).await?;
        self.compaction.lock().await.step(&mut transaction, changes, &tally).await?;
        let mut last_chunk = None;
        for lines in rows_of(&changes.lines, |rest| memchr::memchr(b'\n', rest).map(|at| at + 1)) {
            let chunk = [self.header.as_bytes(), lines].concat();
            let insert = sqlx::query("INSERT INTO items (chunk) VALUES (?)").bind(&chunk);
            let number = insert.execute(&mut *transaction).await?.last_insert_rowid();
            last_chunk = Some((number.unsigned_abs(), chunk));
        }
        if changes.forgets_failed {
            sqlx::query("DELETE FROM failed").execute(&mut *transaction).await?;
        }
        for failed in &changes.failed {
            let insert = sqlx::query("INSERT INTO failed VALUES (?, ?)").bind(serde_json::to_string(&failed.request)?);
            insert.bind(failed.reason()).execute(&mut *transaction).await?;
        }
        // Taken after the batch was, so that it has every cookie that the batch's pages set.
        for (key, value) in self.session.take_changes().into_iter().collect::<BTreeMap<_, _>>() {
            let replace = sqlx::query("REPLACE INTO session VALUES (?, ?)");
            replace.bind(key.into_bytes()).bind(value.into_bytes()).execute(&mut *transaction).await?;
        }
        set_fact(&mut transaction, "tally", &serde_json::to_string(&tally)?).await?;
        set_fact(&mut transaction, "stats", &serde_json::to_string(&stats)?).await?;
        transaction.commit().await?;
        if let Some((witness, (number, chunk))) = self.witness.get().zip(last_chunk) {
            witness.record(number, &chunk);
        }
        Ok(())
    }
}

async fn append_queue(database: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    let mut rows = rows_of(&changes.queued, entry::length);
    // Compaction relies on an id being marked as done no earlier than in the row that holds its entry.
    let last = (&changes.done[..], rows.pop().unwrap_or_default());
    let rows: Vec<_> = rows.into_iter().map(|entries| (&[][..], entries)).chain([last]).collect();
    for (done, entries) in rows {
        let insert = sqlx::query("INSERT INTO queue (done, entries) VALUES (?, ?)");
        insert.bind(done).bind(entries).execute(&mut *database).await?;
    }
    for (key, json) in &changes.large_options {
        let insert = sqlx::query("INSERT OR IGNORE INTO options VALUES (?, ?)");
        insert.bind(&key.0[..]).bind(&json[..]).execute(&mut *database).await?;
    }
    if !changes.seen.is_empty() || !changes.keys.is_empty() {
        sqlx::query("INSERT INTO seen VALUES (?, ?)").bind(&changes.seen).bind(&changes.keys).execute(database).await?;
    }
    Ok(())
}

/// Cuts `records` between records, given the length of the first one of any rest.
fn rows_of(mut records: &[u8], first_length: fn(&[u8]) -> Option<usize>) -> Vec<&[u8]> {
    let (mut rows, mut end) = (Vec::new(), 0);
    while records.len() > ROW_SIZE
        && let Some(length) = first_length(&records[end..])
    {
        end += length;
        if end >= ROW_SIZE {
            rows.push(&records[..end]);
            (records, end) = (&records[end..], 0);
        }
    }
    rows.extend((!records.is_empty()).then_some(records));
    rows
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

async fn connect(folder: &Path) -> Result<SqliteConnection> {
    // A full sync, because a table must never hold a row that a power cut takes from the job.
    let options = (SqliteConnectOptions::new().filename(folder.join(FILE)).page_size(16 << 10))
        // Rows are megabytes each, and by default the driver would read fifty ahead.
        .row_buffer_size(1)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    Ok(SqliteConnection::connect_with(&options).await?)
}

async fn fact(database: &mut SqliteConnection, name: &str) -> Result<Option<String>> {
    Ok(sqlx::query_scalar("SELECT value FROM facts WHERE name = ?").bind(name).fetch_optional(database).await?)
}

async fn json_fact<T: DeserializeOwned + Default>(database: &mut SqliteConnection, name: &str) -> Result<T> {
    Ok(fact(database, name).await?.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
}

async fn set_fact(database: &mut SqliteConnection, name: &str, value: &str) -> Result<()> {
    sqlx::query("REPLACE INTO facts VALUES (?, ?)").bind(name).bind(value).execute(database).await?;
    Ok(())
}

async fn last_chunk(database: &mut SqliteConnection) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT coalesce(max(number), 0) FROM items").fetch_one(database).await?)
}
