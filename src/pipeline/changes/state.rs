//! The SQLite file that holds the past. One file can hold several, each under its scope.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, Sqlite, SqliteConnection, Transaction};

use super::records::Snapshot;

/// The version of the tables, the header and the records.
const FORMAT: u32 = 1;
/// How many jobs a past remembers, so that running an old one again does not take it back.
const JOBS_KEPT: usize = 1000;
/// Another worker may be saving a large past to the same file.
const LOCK_PATIENCE: Duration = Duration::from_secs(300);

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS crawl_changes (scope TEXT PRIMARY KEY, header TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS crawl_changes_blocks (number INTEGER PRIMARY KEY, scope TEXT NOT NULL, records BLOB NOT NULL);
";

/// What a past says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    format: u32,
    /// How many times it has been saved.
    pub generation: u64,
    /// How many items it holds.
    pub count: usize,
    /// In seconds since 1970.
    pub saved_at: i64,
    /// The job that saved it last, if it was one.
    pub last_job: Option<String>,
    jobs: Vec<AppliedJob>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppliedJob {
    pub id: String,
    /// How many of its rows the past has.
    pub position: u64,
    /// Whether it is to call no further item removed.
    pub is_settled: bool,
}

impl Header {
    pub fn parse(json: Option<&[u8]>) -> Result<Self> {
        let Some(json) = json else { return Ok(Self { format: FORMAT, ..Self::default() }) };
        let format = serde_json::from_slice::<serde_json::Value>(json)?["format"].as_u64().unwrap_or(0);
        ensure!(
            format == u64::from(FORMAT),
            "it has format {format}, and this crawl reads format {FORMAT}; use a newer crawl"
        );
        Ok(serde_json::from_slice(json)?)
    }

    pub fn job(&self, id: &str) -> Option<&AppliedJob> {
        self.jobs.iter().find(|job| job.id == id)
    }

    /// Whether two copies hold the same items, as those do that a job's workers each saved.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.generation, &self.last_job, self.jobs.last()) == (other.generation, &other.last_job, other.jobs.last())
    }

    /// The header of the next generation.
    pub fn next(mut self, count: usize, job: Option<AppliedJob>) -> Self {
        self.last_job = job.as_ref().map(|job| job.id.clone());
        self.jobs.retain(|known| Some(&known.id) != self.last_job.as_ref());
        self.jobs.extend(job);
        self.jobs.drain(..self.jobs.len().saturating_sub(JOBS_KEPT));
        Self { generation: self.generation + 1, count, saved_at: jiff::Timestamp::now().as_second(), ..self }
    }
}

pub struct StateFile {
    database: SqliteConnection,
    folder: PathBuf,
    pub scope: String,
}

/// The folder of the state file at `path`. Temporary files go there too, since `/tmp` may be memory.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl StateFile {
    pub async fn open(path: &Path, scope: &str) -> Result<Self> {
        std::fs::create_dir_all(folder_of(path))?;
        let options = SqliteConnectOptions::new().filename(path).create_if_missing(true).page_size(16 << 10);
        let mut database = SqliteConnection::connect_with(&options.busy_timeout(LOCK_PATIENCE)).await?;
        sqlx::raw_sql(SCHEMA).execute(&mut database).await?;
        Ok(Self { database, folder: folder_of(path).to_owned(), scope: scope.to_owned() })
    }

    /// Reads the past as it is at one moment.
    pub async fn read(&mut self) -> Result<Past<'_>> {
        Past::new(self.database.begin().await?, &self.scope).await
    }

    /// Reads the past in order to replace it. Others wait, and nothing changes unless [`Past::replace`] is called.
    pub async fn lock(&mut self) -> Result<Past<'_>> {
        Past::new(self.database.begin_with("BEGIN IMMEDIATE").await?, &self.scope).await
    }

    pub async fn snapshot(&mut self) -> Result<(Header, Snapshot)> {
        let folder = self.folder.clone();
        let mut past = self.read().await?;
        let mut snapshot = Snapshot::new(&folder, past.header.count)?;
        while let Some(block) = past.next_block().await? {
            snapshot.add(&block)?;
        }
        ensure!(snapshot.entries().len() == past.header.count, "some of its records are missing");
        snapshot.sort();
        Ok((past.finish().await?, snapshot))
    }
}

/// One past, in a transaction.
pub struct Past<'f> {
    transaction: Transaction<'f, Sqlite>,
    scope: &'f str,
    pub header: Header,
    /// The number of the last block that was read, and of the last that was there at the start.
    read: i64,
    end: i64,
}

impl<'f> Past<'f> {
    async fn new(mut transaction: Transaction<'f, Sqlite>, scope: &'f str) -> Result<Self> {
        let select = sqlx::query_scalar::<_, String>("SELECT header FROM crawl_changes WHERE scope = ?").bind(scope);
        let header = Header::parse(select.fetch_optional(&mut *transaction).await?.as_deref().map(str::as_bytes))?;
        let select = sqlx::query_scalar("SELECT coalesce(max(number), 0) FROM crawl_changes_blocks");
        let end = select.fetch_one(&mut *transaction).await?;
        Ok(Self { transaction, scope, header, read: 0, end })
    }

    pub async fn next_block(&mut self) -> Result<Option<Vec<u8>>> {
        let select = "SELECT number, records FROM crawl_changes_blocks
                      WHERE number > ? AND number <= ? AND scope = ? ORDER BY number LIMIT 1";
        let select = sqlx::query_as::<_, (i64, Vec<u8>)>(select).bind(self.read).bind(self.end).bind(self.scope);
        let Some((number, block)) = select.fetch_optional(&mut *self.transaction).await? else { return Ok(None) };
        self.read = number;
        Ok(Some(block))
    }

    /// Adds a block to the past that is to replace this one.
    pub async fn add_block(&mut self, block: Vec<u8>) -> Result<()> {
        if !block.is_empty() {
            let insert = sqlx::query("INSERT INTO crawl_changes_blocks (scope, records) VALUES (?, ?)");
            insert.bind(self.scope).bind(block).execute(&mut *self.transaction).await?;
        }
        Ok(())
    }

    /// Makes the added blocks the past.
    pub async fn replace(mut self, header: &Header) -> Result<()> {
        let delete = sqlx::query("DELETE FROM crawl_changes_blocks WHERE number <= ? AND scope = ?");
        delete.bind(self.end).bind(self.scope).execute(&mut *self.transaction).await?;
        let replace = sqlx::query("REPLACE INTO crawl_changes VALUES (?, ?)").bind(self.scope);
        replace.bind(serde_json::to_string(header)?).execute(&mut *self.transaction).await?;
        Ok(self.transaction.commit().await?)
    }

    /// Ends the transaction with nothing changed.
    pub async fn finish(self) -> Result<Header> {
        self.transaction.rollback().await?;
        Ok(self.header)
    }
}
