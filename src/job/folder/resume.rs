//! Opening a job folder, and replaying its journal into an empty scheduler.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;

use super::compaction::Compaction;
use super::reader::History;
use super::{FILE, Journal, SCHEMA, connect, entry, fact, json_fact, last_chunk, set_fact};
use crate::job::{JobInfo, JobOptions, Tally, WrongJob, item_log, json, stored_request};
use crate::model::{Fingerprint, Request, RequestOptions};

/// Format 1 kept the queue and the seen set in one table, and no reason for a failure.
const FROM_FORMAT_1: &str = "
    INSERT INTO queue SELECT number, coalesce(done, x''), coalesce(queued, x'') FROM batches;
    INSERT INTO seen SELECT coalesce(seen, x''), coalesce(keys, x'') FROM batches;
    DROP TABLE batches;
    ALTER TABLE failed ADD COLUMN reason TEXT;
";

/// What a journal is replayed into, in the order of these methods.
pub trait Restore: Send {
    /// Gives the counts, and the lowest id that new entries may have.
    fn counts(&mut self, tally: Tally, next_id: u64);
    fn seen(&mut self, fingerprints: &[[u8; Fingerprint::SIZE]]);
    /// A request to queue. Those that had failed have no id yet.
    fn waiting(&mut self, id: Option<u64>, request: Request) -> Result<()>;
}

pub async fn open(folder: &Path, options: &JobOptions, scheduler: &mut dyn Restore) -> Result<Arc<Journal>> {
    let lock = claim(folder)?;
    let database = Arc::new(Mutex::new(connect(folder).await?));
    let (stored, tally, history_end) = {
        let database = &mut *database.lock().await;
        sqlx::raw_sql(SCHEMA).execute(&mut *database).await?;
        (fact(database, "info").await?, json_fact::<Tally>(database, "tally").await?, last_chunk(database).await?)
    };
    let mut info = stored.map_or_else(|| Ok(options.info.clone()), |stored| JobInfo::parse(&stored))?;
    let is_format_1 = info.is_format_1();
    if is_format_1 {
        let log = History { database: database.clone(), read: 0, end: history_end };
        info.migrate(Box::new(log), &tally, options).await?;
    }
    let tables = info.resume(options)?;

    // One transaction, so that a job which is refused stays as it was.
    let mut connection = database.lock().await;
    let mut transaction = connection.begin().await?;
    if is_format_1 {
        sqlx::raw_sql(FROM_FORMAT_1).execute(&mut *transaction).await?;
    }
    let (compaction, next_id) = read_done(&mut transaction).await?;
    scheduler.counts(tally, next_id);
    replay_seen(&mut transaction, options, scheduler).await?;
    replay_queue(&mut transaction, &compaction, options, scheduler).await?;
    replay_session(&mut transaction, options).await?;
    if options.retry_failed {
        replay_failed(&mut transaction, options, scheduler).await?;
    }
    let earlier_stats = json_fact(&mut transaction, "stats").await?;
    set_fact(&mut transaction, "info", &serde_json::to_string(&info)?).await?;
    transaction.commit().await?;
    drop(connection);
    Ok(Arc::new(Journal {
        header: item_log::header(&format!("{:016x}", fastrand::u64(..)), &tables),
        folder: fs::canonicalize(folder)?,
        witness: OnceLock::new(),
        info,
        tables,
        earlier_stats,
        database,
        compaction: compaction.into(),
        history_end,
        session: options.session.clone(),
        stats: options.stats.clone(),
        _lock: lock,
    }))
}

/// Creates the folder for its owner alone, since it will hold cookies, and locks it.
fn claim(folder: &Path) -> Result<File> {
    fs::create_dir_all(folder)?;
    // A folder that holds other things is the user's, and keeps its mode; the job's own files are private anyway.
    if fs::read_dir(folder)?.next().is_none() {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    }
    let private = |name| OpenOptions::new().create(true).append(true).mode(0o600).open(folder.join(name));
    let lock = private("lock")?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("it is in use by another crawl; a Redis job can be shared, a folder cannot")
        }
        locked => locked?,
    }
    private(FILE)?;
    Ok(lock)
}

/// Returns which entries are done, and the id after the highest of them.
async fn read_done(database: &mut SqliteConnection) -> Result<(Compaction, u64)> {
    let (mut compaction, mut highest) = (Compaction::default(), None);
    let mut rows = sqlx::query_scalar::<_, Vec<u8>>("SELECT done FROM queue").fetch(database);
    while let Some(ids) = rows.try_next().await? {
        highest = highest.max(compaction.mark_done(&ids)?);
    }
    Ok((compaction, highest.map_or(0, |id| id + 1)))
}

async fn replay_seen(database: &mut SqliteConnection, options: &JobOptions, scheduler: &mut dyn Restore) -> Result<()> {
    let mut rows = sqlx::query_as::<_, (Vec<u8>, Vec<u8>)>("SELECT requests, keys FROM seen").fetch(database);
    while let Some((requests, keys)) = rows.try_next().await? {
        scheduler.seen(requests.as_chunks().0);
        let mut claimed = options.keys.lock();
        for key in keys.as_chunks().0 {
            claimed.insert(Fingerprint(*key));
        }
    }
    Ok(())
}

async fn replay_queue(
    database: &mut SqliteConnection,
    compaction: &Compaction,
    options: &JobOptions,
    scheduler: &mut dyn Restore,
) -> Result<()> {
    let select = "SELECT number, entries FROM queue WHERE number > ? AND length(entries) > 0 ORDER BY number LIMIT 1";
    let mut after = 0;
    let mut last_options: Option<(Fingerprint, Arc<RequestOptions>)> = None;
    while let Some((number, entries)) =
        sqlx::query_as::<_, (i64, Vec<u8>)>(select).bind(after).fetch_optional(&mut *database).await?
    {
        after = number;
        let mut rest = &entries[..];
        while !rest.is_empty() {
            let entry = entry::read(&mut rest)?;
            let (id, stored) = (entry::id(&entry)?, entry::stored_request(&entry));
            if compaction.is_done(id) {
                continue;
            }
            let key = stored_request::large_options_of(stored);
            if let Some(key) = key.filter(|&key| last_options.as_ref().is_none_or(|(last, _)| *last != key)) {
                let select = sqlx::query_scalar::<_, Vec<u8>>("SELECT json FROM options WHERE key = ?");
                let json = select.bind(&key.0[..]).fetch_one(&mut *database).await.context("its queue is damaged")?;
                last_options = Some((key, stored_request::read_options(&json)?));
            }
            let request = stored_request::read(stored, key.and(last_options.clone()).map(|(_, options)| options))?;
            check_callbacks(&request, options)?;
            scheduler.waiting(Some(id), request)?;
        }
    }
    Ok(())
}

async fn replay_session(database: &mut SqliteConnection, options: &JobOptions) -> Result<()> {
    let mut rows =
        sqlx::query_as::<_, (Vec<u8>, Vec<u8>)>("SELECT key, value FROM session ORDER BY rowid").fetch(database);
    while let Some((key, value)) = rows.try_next().await? {
        options.session.restore(str::from_utf8(&key)?, str::from_utf8(&value)?);
    }
    Ok(())
}

async fn replay_failed(
    database: &mut SqliteConnection,
    options: &JobOptions,
    scheduler: &mut dyn Restore,
) -> Result<()> {
    let mut rows = sqlx::query_scalar::<_, String>("SELECT request FROM failed ORDER BY rowid").fetch(database);
    while let Some(text) = rows.try_next().await? {
        let request = json::read(text.as_bytes())?;
        check_callbacks(&request, options)?;
        scheduler.waiting(None, request)?;
    }
    Ok(())
}

fn check_callbacks(request: &Request, options: &JobOptions) -> Result<(), WrongJob> {
    let details = &request.details;
    details.callback.iter().chain(&details.errback).try_for_each(|name| options.check_callback(name))
}
