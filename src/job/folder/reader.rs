//! Reading a job folder without locking or migrating it, which works while its crawl runs.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;

use super::{FILE, connect, fact, json_fact, last_chunk};
use crate::job::item_log::Chunks;
use crate::job::{FailedRequest, JobInfo, Status, WrongJob, json, plainly};

pub struct History {
    pub database: Arc<Mutex<SqliteConnection>>,
    pub read: i64,
    pub end: i64,
}

#[async_trait]
impl Chunks for History {
    async fn next(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        if self.read == self.end {
            return Ok(None);
        }
        self.read += 1;
        let select = sqlx::query_scalar("SELECT chunk FROM items WHERE number = ?").bind(self.read);
        Ok(Some(vec![select.fetch_one(&mut *self.database.lock().await).await?]))
    }
}

pub async fn export(folder: &Path) -> Result<(JobInfo, Box<dyn Chunks>)> {
    let (info, mut database) = open(folder).await?;
    let end = last_chunk(&mut database).await?;
    Ok((info, Box::new(History { database: Arc::new(Mutex::new(database)), read: 0, end })))
}

pub async fn status(folder: &Path) -> Result<Status> {
    let (info, mut database) = open(folder).await?;
    // One transaction, so that the counts and the list are of the same moment.
    let mut transaction = database.begin().await?;
    let tally = json_fact(&mut transaction, "tally").await?;
    let select = match info.is_format_1() {
        true => "SELECT request, NULL FROM failed ORDER BY rowid",
        false => "SELECT request, reason FROM failed ORDER BY rowid",
    };
    let (mut rows, mut failed) =
        (sqlx::query_as::<_, (String, Option<String>)>(select).fetch(&mut *transaction), vec![]);
    while let Some((request, reason)) = rows.try_next().await? {
        failed.push(match reason {
            Some(reason) => serde_json::from_str(&reason)?,
            None => FailedRequest::without_reason(&json::read(request.as_bytes())?),
        });
    }
    Ok(Status { info, tally, workers: None, failed })
}

async fn open(folder: &Path) -> Result<(JobInfo, SqliteConnection)> {
    let no_job = || WrongJob(format!("there is no job in {}", folder.display()));
    if !folder.join(FILE).exists() {
        return Err(no_job().into());
    }
    let read = async {
        let mut database = connect(folder).await?;
        // Its crawl may have only just made the file.
        let tables = sqlx::query("SELECT 1 FROM sqlite_master WHERE name = 'facts'");
        tables.fetch_optional(&mut database).await?.ok_or_else(no_job)?;
        anyhow::Ok((JobInfo::parse(&fact(&mut database, "info").await?.ok_or_else(no_job)?)?, database))
    };
    read.await.map_err(plainly).with_context(|| format!("cannot read the job in {}", folder.display()))
}
