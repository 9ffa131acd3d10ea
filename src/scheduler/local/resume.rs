//! Opening a job folder, and replaying its journal into an empty scheduler.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use sqlx::SqliteConnection;

use super::batch::Changes;
use super::journal::{self, Journal};
use super::queue;
use super::state::State;
use crate::model::{Fingerprint, Request};
use crate::scheduler::job::from_json;
use crate::scheduler::{Candidate, JobInfo, JobOptions, Tally, WrongJob};

pub async fn open(folder: &Path, options: &JobOptions, state: &mut State) -> Result<Arc<Journal>> {
    let lock = claim(folder)?;
    let mut database = journal::connect(folder).await?;
    sqlx::raw_sql(journal::SCHEMA).execute(&mut database).await?;
    let info = match journal::fact(&mut database, "info").await? {
        Some(stored) => JobInfo::parse(&stored)?.resumed_by(&options.info)?,
        None => options.info.clone(),
    };
    state.tally = Tally { waiting: 0, leased: 0, ..stored(&mut database, "tally").await? };
    state.batch.changes = Some(Changes::default());
    let done = replay_sets(&mut database, options, state).await?;
    replay_queue(&mut database, &done, options, state).await?;
    replay_session(&mut database, options).await?;
    if options.retry_failed {
        requeue_failed(&mut database, options, state).await?;
    }
    journal::set_fact(&mut database, "info", &serde_json::to_string(&info)?).await?;
    Ok(Arc::new(Journal {
        info,
        earlier_stats: stored(&mut database, "stats").await?,
        history_end: journal::last_chunk(&mut database).await?,
        database: Arc::new(database.into()),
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
    private(journal::FILE)?;
    Ok(lock)
}

async fn stored<T: DeserializeOwned + Default>(database: &mut SqliteConnection, name: &str) -> Result<T> {
    Ok(journal::fact(database, name).await?.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
}

/// Restores the seen set and the `dedupe` keys, and returns for each request id whether it is done.
async fn replay_sets(database: &mut SqliteConnection, options: &JobOptions, state: &mut State) -> Result<Vec<bool>> {
    let mut is_done = Vec::new();
    let mut rows = sqlx::query_as("SELECT done, seen, keys FROM batches ORDER BY number").fetch(database);
    while let Some((done, seen, keys)) = rows.try_next().await? as Option<(Vec<u8>, Vec<u8>, Vec<u8>)> {
        for id in done.as_chunks().0 {
            // Ids are dense, so one this large can only be damage.
            let id = u32::try_from(u64::from_le_bytes(*id))? as usize;
            is_done.resize(is_done.len().max(id + 1), false);
            is_done[id] = true;
        }
        for (set, fingerprints) in [(&mut state.seen, seen), (&mut options.keys.lock(), keys)] {
            for fingerprint in fingerprints.as_chunks().0 {
                set.insert(Fingerprint(*fingerprint));
            }
        }
    }
    Ok(is_done)
}

async fn replay_queue(
    database: &mut SqliteConnection,
    done: &[bool],
    options: &JobOptions,
    state: &mut State,
) -> Result<()> {
    let now = Instant::now();
    let mut rows = sqlx::query_scalar::<_, Vec<u8>>("SELECT queued FROM batches ORDER BY number").fetch(database);
    while let Some(entries) = rows.try_next().await? {
        let mut entries = &entries[..];
        while !entries.is_empty() {
            let entry = queue::read(&mut entries)?;
            let id = queue::id(&entry)?;
            state.next_id = id.saturating_add(1);
            if done.get(id as usize) != Some(&true) {
                let request = queue::request(&entry)?;
                check_callbacks(&request, options)?;
                state.hosts.push(request.host(), request.priority.into(), &entry, now);
                state.tally.waiting += 1;
            }
        }
        state.hosts.spill_if_large()?;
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

async fn requeue_failed(database: &mut SqliteConnection, options: &JobOptions, state: &mut State) -> Result<()> {
    let mut rows = sqlx::query_scalar::<_, String>("SELECT request FROM failed ORDER BY rowid").fetch(database);
    while let Some(json) = rows.try_next().await? {
        let request = from_json(json.as_bytes())?;
        check_callbacks(&request, options)?;
        state.admit(&[Candidate::again(request, Duration::ZERO)], &options.stats)?;
        state.hosts.spill_if_large()?;
    }
    (state.tally.failed, state.tally.gaps, state.tally.refused, state.tally.absent) = (0, 0, 0, 0);
    state.batch.changes.get_or_insert_default().forgets_failed = true;
    Ok(())
}

fn check_callbacks(request: &Request, options: &JobOptions) -> Result<(), WrongJob> {
    let details = &request.details;
    details.callback.iter().chain(&details.errback).try_for_each(|name| options.check_callback(name))
}
