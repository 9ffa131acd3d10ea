//! The parts of a Redis job that need no script: its info, its item log, checkpoints and stats.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use redis::cmd;
use tokio::sync::watch;

use super::connection::RedisConnection;
use crate::model::{Checkpoints, Secret};
use crate::scheduler::item_log::Chunks;
use crate::scheduler::{JobInfo, JobOptions, WrongJob, add_stats};

/// The names of the spiders that have a job in this database.
const SPIDERS: &str = "crawl:spiders";
/// Chunks are as small as one page's items, so they are read several at a time.
const CHUNKS_PER_READ: u64 = 64;

/// Stores the job unless it exists, and returns the stored one's info.
const CREATE: &str = "
    if redis.call('HSETNX', KEYS[1], 'id', ARGV[1]) == 1 then redis.call('HSET', KEYS[1], 'info', ARGV[2]) end
    redis.call('SADD', KEYS[2], ARGV[3])
    return redis.call('HGET', KEYS[1], 'info')";

pub struct Store {
    pub connection: RedisConnection,
    /// The job's own key, which all its others start with.
    pub key: String,
    pub info: JobInfo,
}

fn job_key(spider: &str) -> String {
    format!("crawl:{{{spider}}}")
}

impl Store {
    pub async fn open(url: &Secret, options: &JobOptions) -> Result<Self> {
        let (connection, run) = (RedisConnection::open(url).await?, &options.info);
        let key = job_key(&run.spider);
        let create = (&key, SPIDERS, &run.id, serde_json::to_string(run)?, &*run.spider);
        let stored: String = connection.run(cmd("EVAL").arg(CREATE).arg(2).arg(create)).await?;
        let store = Self { connection, key, info: JobInfo::parse(&stored)?.resumed_by(run)? };
        for names in store.connection.run::<Vec<String>>(cmd("HKEYS").arg(store.key_of("callbacks"))).await? {
            serde_json::from_str::<Vec<String>>(&names)?.iter().try_for_each(|name| options.check_callback(name))?;
        }
        store
            .connection
            .run::<()>(cmd("HSET").arg(&store.key).arg("info").arg(serde_json::to_string(&store.info)?))
            .await?;
        Ok(store)
    }

    fn key_of(&self, part: &str) -> String {
        format!("{}:{part}", self.key)
    }

    /// The sum of the stats of every process but `own`.
    pub async fn other_stats(&self, own: &str) -> Result<BTreeMap<String, u64>> {
        let all: BTreeMap<String, String> = self.connection.run(cmd("HGETALL").arg(self.key_of("stats"))).await?;
        let mut total = BTreeMap::new();
        for (_, json) in all.iter().filter(|(process, _)| *process != own) {
            add_stats(&mut total, serde_json::from_str(json)?);
        }
        Ok(total)
    }

    /// Reads the log as far as `length` says, until its sender is dropped.
    pub fn follow(self: Arc<Self>, length: watch::Receiver<u64>) -> Box<dyn Chunks> {
        Box::new(Follower { store: self, length, read: 0, last: None })
    }
}

#[async_trait]
impl Checkpoints for Store {
    fn job_id(&self) -> &str {
        &self.info.id
    }

    async fn load(&self, name: &str) -> Result<Option<String>> {
        self.connection.run(cmd("HGET").arg(self.key_of("bookmarks")).arg(on_this_machine(name))).await
    }

    async fn save(&self, name: &str, value: &str) -> Result<()> {
        self.connection.run(cmd("HSET").arg(self.key_of("bookmarks")).arg(on_this_machine(name)).arg(value)).await
    }

    async fn load_from_elsewhere(&self, name: &str) -> Result<Vec<String>> {
        let all: BTreeMap<String, String> = self.connection.run(cmd("HGETALL").arg(self.key_of("bookmarks"))).await?;
        let is_wanted = |field: &str| field.split_once(' ').is_some_and(|(_, known)| known == name);
        Ok(all.into_iter().filter(|(field, _)| is_wanted(field)).map(|(_, value)| value).collect())
    }
}

/// The same path is another file on another machine.
fn on_this_machine(name: &str) -> String {
    format!("{} {name}", rustix::system::uname().nodename().to_string_lossy().replace(' ', "_"))
}

struct Follower {
    store: Arc<Store>,
    length: watch::Receiver<u64>,
    read: u64,
    /// The chunk before `read`. It is read again each time, to notice a server that has lost writes.
    last: Option<Vec<u8>>,
}

#[async_trait]
impl Chunks for Follower {
    async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let read = self.read;
        let Ok(length) = self.length.wait_for(|&length| length != read).await.map(|length| *length) else {
            return Ok(None);
        };
        let range = (read.saturating_sub(1), length.min(read + CHUNKS_PER_READ).saturating_sub(1));
        let mut chunks: Vec<Vec<u8>> =
            self.store.connection.run(cmd("LRANGE").arg(self.store.key_of("items")).arg(range)).await?;
        if let Some(last) = &self.last {
            if chunks.first() != Some(last) {
                bail!("Redis has lost items that were already written out; set `appendonly yes` on the server");
            }
            chunks.remove(0);
        }
        self.read += chunks.len() as u64;
        let joined = chunks.concat();
        self.last = chunks.pop().or(self.last.take());
        Ok(Some(joined))
    }
}

pub async fn export(url: &Secret, spider: Option<&str>) -> Result<(JobInfo, Box<dyn Chunks>)> {
    let connection = RedisConnection::open(url).await?;
    let mut jobs = BTreeMap::new();
    for name in connection.run::<Vec<String>>(cmd("SMEMBERS").arg(SPIDERS)).await? {
        let info: Option<String> = connection.run(cmd("HGET").arg(job_key(&name)).arg("info")).await?;
        jobs.extend(info.filter(|_| spider.is_none_or(|spider| spider == name)).map(|info| (name, info)));
    }
    if jobs.len() > 1 {
        let names = jobs.into_keys().collect::<Vec<_>>().join(", ");
        bail!(WrongJob(format!(
            "{} holds the jobs of several spiders ({names}); choose one with --spider",
            connection.shown
        )));
    }
    let Some((name, info)) = jobs.pop_first() else {
        bail!(WrongJob(format!("there is no such job in {}", connection.shown)))
    };
    let store = Store { connection, key: job_key(&name), info: JobInfo::parse(&info)? };
    let length = store.connection.run(cmd("LLEN").arg(store.key_of("items"))).await?;
    Ok((store.info.clone(), Arc::new(store).follow(watch::channel(length).1)))
}
