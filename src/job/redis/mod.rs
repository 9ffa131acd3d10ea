//! The parts of a Redis job that its scheduler's script does not handle: its info, its item log, checkpoints and stats.
//!
//! `scheduler/redis/exchange.lua` lists the keys.

mod connection;
mod follower;
mod reader;
mod shared_state;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use async_trait::async_trait;
use redis::{InfoDict, cmd};

pub use self::connection::{RedisConnection, Retries};
use super::witness::Witness;
use super::{JobInfo, JobOptions, JobTable, Tally, WrongJob, add_stats};
use crate::model::{Checkpoints, Fingerprint, Secret};

/// Stores the job unless it exists, and returns the stored one's info. Returns nothing if only parts of one are left.
const CREATE: &str = "
    if redis.call('EXISTS', KEYS[1]) == 0 then
      if redis.call('EXISTS', KEYS[2], KEYS[3]) > 0 then return false end
      redis.call('HSET', KEYS[1], 'id', ARGV[1], 'info', ARGV[2])
    end
    return redis.call('HGET', KEYS[1], 'info')";

/// Replaces the info if it still is ARGV[1], and tells whether it now is the new one.
const UPDATE: &str = "
    if redis.call('HGET', KEYS[1], 'info') == ARGV[1] then redis.call('HSET', KEYS[1], 'info', ARGV[2]) end
    return redis.call('HGET', KEYS[1], 'info') == ARGV[2]";

/// `SMISMEMBER`, which servers before 6.2 lack.
const ARE_MEMBERS: &str = "
    local found = {}
    for i, member in ipairs(ARGV) do found[i] = redis.call('SISMEMBER', KEYS[1], member) end
    return found";

/// How many workers' leases have not lapsed.
const LIVE_WORKERS: &str = "return redis.call('ZCOUNT', KEYS[1], redis.call('TIME')[1] * 1000, '+inf')";

pub struct Store {
    pub connection: Arc<RedisConnection>,
    /// The job's own key, which all its others start with.
    pub key: String,
    pub info: JobInfo,
    pub tables: Vec<JobTable>,
    pub(super) witness: OnceLock<Arc<Witness>>,
}

/// The braces put all of a job's keys in one hash slot of a cluster.
fn job_key(spider: &str) -> String {
    format!("crawl:{{{spider}}}")
}

impl Store {
    /// Opens the job for crawling, and creates it if need be.
    pub async fn open(url: &Secret, options: &JobOptions) -> Result<Arc<Self>> {
        let (run, connection) = (&options.info, Arc::new(RedisConnection::open(url).await?));
        let key = job_key(&run.spider);
        let mut store = Self { connection, key, info: run.clone(), tables: Vec::new(), witness: OnceLock::new() };
        // Asking for a key first leads to the node of a cluster that has the job.
        store.connection.run::<()>(cmd("EXISTS").arg(&store.key)).await?;
        store.refuse_eviction().await?;
        // Another worker may be opening it too, and only one's update can rest on what both read.
        loop {
            let keys = (3, &store.key, store.key_of("seen"), store.key_of("items"));
            let mut create = cmd("EVAL");
            create.arg(CREATE).arg(keys).arg(&run.id).arg(serde_json::to_string(run)?);
            let Some(stored) = store.connection.run::<Option<String>>(&create).await? else {
                bail!(
                    "{} holds only a part of a job, whose key {1} was deleted or evicted; \
                     delete the keys {1}:* too, to start afresh",
                    store.connection.shown,
                    store.key
                );
            };
            let mut info = JobInfo::parse(&stored)?;
            if info.is_format_1() {
                store.migrate(&mut info, options).await?;
            }
            store.tables = info.resume(options)?;
            for names in store.connection.run::<Vec<String>>(cmd("HKEYS").arg(store.key_of("callbacks"))).await? {
                let names: Vec<String> = serde_json::from_str(&names)?;
                names.iter().try_for_each(|name| options.check_callback(name))?;
            }
            let update = (UPDATE, 1, &store.key, stored, serde_json::to_string(&info)?);
            if store.connection.run::<bool>(cmd("EVAL").arg(update)).await? {
                return Ok(Arc::new(Self { info, ..store }));
            }
        }
    }

    async fn migrate(&self, info: &mut JobInfo, options: &JobOptions) -> Result<()> {
        let tally = self.tally().await?;
        let has_workers = self.live_workers().await? > 0;
        // Looked at again, as the workers may be of this release and have migrated it a moment ago.
        let current: String = self.connection.run(cmd("HGET").arg(&self.key).arg("info")).await?;
        if has_workers && JobInfo::parse(&current)?.is_format_1() {
            bail!(WrongJob(
                "workers of an earlier release are on the job, and could not read what this one adds; \
                 stop them, or wait for job_lease if they were killed"
                    .into()
            ));
        }
        info.migrate(self.history().await?, &tally, options).await
    }

    /// An evicted key would take a part of the job with it.
    async fn refuse_eviction(&self) -> Result<()> {
        // An account that may not ask is let through. The script still notices a key that has gone.
        let Ok(memory) = self.connection.try_once::<InfoDict>(cmd("INFO").arg("memory")).await else { return Ok(()) };
        let policy: String = memory.get("maxmemory_policy").unwrap_or_default();
        if policy.starts_with("allkeys") && memory.get::<u64>("maxmemory").is_some_and(|limit| limit > 0) {
            bail!(
                "Redis at {} may evict the job's keys, as its maxmemory-policy is {policy}; \
                 set that to noeviction, or use a server that is not a cache",
                self.connection.shown
            );
        }
        Ok(())
    }

    pub fn key_of(&self, part: &str) -> String {
        format!("{}:{part}", self.key)
    }

    pub(super) async fn chunk(&self, number: u64) -> Result<Option<Vec<u8>>> {
        self.connection.run(cmd("LINDEX").arg(self.key_of("items")).arg(number - 1)).await
    }

    pub(super) async fn field(&self, name: &str) -> Result<Option<String>> {
        self.connection.run(cmd("HGET").arg(&self.key).arg(name)).await
    }

    pub(super) async fn set_field(&self, name: &str, value: u64) -> Result<()> {
        self.connection.run(cmd("HSET").arg(&self.key).arg(name).arg(value)).await
    }

    async fn tally(&self) -> Result<Tally> {
        let fields: HashMap<String, String> = self.connection.run(cmd("HGETALL").arg(&self.key)).await?;
        let counts = fields.into_iter().filter_map(|(name, value)| Some((name, value.parse().ok()?)));
        Ok(Tally::from_counts(&counts.collect())?)
    }

    async fn live_workers(&self) -> Result<u64> {
        self.connection.run(cmd("EVAL").arg((LIVE_WORKERS, 1, self.key_of("workers")))).await
    }

    /// Which of these requests the job has seen.
    pub async fn has_seen(&self, fingerprints: &[Fingerprint]) -> Result<Vec<bool>> {
        self.are_members("seen", fingerprints).await
    }

    async fn are_members(&self, set: &str, fingerprints: &[Fingerprint]) -> Result<Vec<bool>> {
        let members: Vec<_> = fingerprints.iter().map(|fingerprint| &fingerprint.0[..]).collect();
        self.connection.run(cmd("EVAL").arg((ARE_MEMBERS, 1, self.key_of(set))).arg(members)).await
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
