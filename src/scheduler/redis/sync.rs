//! The one task that talks to `exchange.lua`.
//!
//! When the worker cannot be sure of its leases, because they lapsed or an answer was lost, it ends its term: it
//! gives them all up, voids what was done under them, and joins again under a new name. Whether or not the lost
//! batch was applied, the job is then consistent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use redis::{RedisError, Script};
use tokio::sync::{oneshot, watch};

use super::operations::{Operation, millis};
use super::reply::Reply;
use super::{Mailbox, PendingOps};
use crate::job::redis::{Retries, Store};
use crate::job::{JobOptions, item_log};
use crate::model::FingerprintSet;
use crate::scheduler::Closed;
use crate::scheduler::pace::Politeness;
use crate::stats::Counter;

/// An idle worker asks again after this long at first, and backs off to the longest.
const SHORTEST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// When the whole job stops, the others' last pages belong in this worker's feeds too, so it waits this long for them.
const LAST_COMMITS: Duration = Duration::from_secs(3);

pub struct SyncLoop {
    pending_ops: Arc<PendingOps>,
    store: Arc<Store>,
    options: JobOptions,
    chunks: watch::Sender<u64>,
    script: Script,
    /// The pace of each host that has its own, and under "" of the rest, as JSON.
    paces: String,
    pub process: String,
    /// The names of earlier terms, whose leases the job may still be holding.
    former_names: Vec<String>,
    has_joined: bool,
    has_left: bool,
    /// The `dedupe` keys of void work may be in the local set, where they would hide its repeat.
    has_void_keys: bool,
    unsent_session: BTreeMap<String, String>,
    session_version: u64,
    /// How often the job had been stopped when this worker came.
    stops_known: Option<u64>,
    /// Whether the job knows why this worker stops.
    is_stop_known: bool,
    poll: Duration,
    pause: Duration,
}

impl SyncLoop {
    pub fn new(
        pending_ops: Arc<PendingOps>,
        store: Arc<Store>,
        options: JobOptions,
        chunks: watch::Sender<u64>,
    ) -> Self {
        let politeness = Politeness(options.settings.clone());
        let slots =
            options.settings.download_slots.keys().map(|host| (host.to_lowercase(), politeness.pace(Some(host))));
        let paces: BTreeMap<_, _> = slots.chain([(String::new(), politeness.pace(None))]).collect();
        Self {
            pending_ops,
            store,
            options,
            chunks,
            script: Script::new(include_str!("exchange.lua")),
            paces: serde_json::json!(paces).to_string(),
            process: format!("{:016x}", fastrand::u64(..)),
            former_names: Vec::new(),
            has_joined: false,
            has_left: false,
            has_void_keys: false,
            unsent_session: BTreeMap::new(),
            session_version: 0,
            stops_known: None,
            is_stop_known: false,
            poll: SHORTEST_POLL,
            pause: Duration::ZERO,
        }
    }

    pub async fn run(mut self) -> Result<Closed> {
        let result = self.keep_exchanging().await;
        if let Err(error) = &result {
            let mut mailbox = self.pending_ops.mailbox.lock();
            let (tally, term, leased, lapsed) = (mailbox.tally, mailbox.term, mailbox.leased, mailbox.lapsed);
            let fault = Some(format!("{error:#}"));
            *mailbox = Mailbox { tally, term, leased, lapsed, fault, is_stopped: true, ..Mailbox::default() };
        }
        result
    }

    async fn keep_exchanging(&mut self) -> Result<Closed> {
        let mut left_at = None;
        loop {
            let _timed_out = tokio::time::timeout(self.pause, self.pending_ops.wake.notified()).await;
            self.exchange().await?;
            let tally = self.pending_ops.mailbox.lock().tally;
            let mut has_waited = || left_at.get_or_insert_with(Instant::now).elapsed() >= LAST_COMMITS;
            if self.has_left && (!self.is_stop_known || tally.leased == 0 || has_waited()) {
                return Ok(Closed { tally, other_stats: self.store.other_stats(&self.process).await? });
            }
        }
    }

    /// Makes one round trip, waiting for the server if it is away.
    pub async fn exchange(&mut self) -> Result<()> {
        let mut retries = Retries::default();
        loop {
            let (term, is_leaving, watchers, answer) = self.send().await;
            match answer.map(|answer| Reply::parse(answer, term)) {
                Ok(reply) => match reply? {
                    Some(reply) if self.pending_ops.mailbox.lock().tally.is_seeded && !reply.tally.is_seeded => {
                        bail!("Redis has lost start requests that the job had; set `appendonly yes` on the server")
                    }
                    Some(reply) => {
                        (self.has_joined, self.has_left) = (!is_leaving, is_leaving);
                        self.deliver(reply);
                        watchers.into_iter().for_each(|watcher| watcher.send(()).unwrap_or_default());
                        return Ok(());
                    }
                    None => {
                        log::warn!("this worker was silent for longer than job_lease, so others repeat its requests")
                    }
                },
                Err(error) => self.store.connection.recover(error, &mut retries).await?,
            }
            self.end_term();
        }
    }

    fn name(&self, term: u32) -> String {
        format!("{}-{term}", self.process)
    }

    async fn send(&mut self) -> (u32, bool, Vec<oneshot::Sender<()>>, Result<Vec<redis::Value>, RedisError>) {
        let (term, is_leaving, wanted, watchers, mut operations) = {
            let mut mailbox = self.pending_ops.mailbox.lock();
            if self.has_void_keys && mailbox.lapsed == 0 {
                *self.options.keys.lock() = FingerprintSet::default();
                self.has_void_keys = false;
            }
            let mut operations = std::mem::take(&mut mailbox.operations);
            operations.extend(mailbox.callers.iter().take(256).map(|(host, _)| Operation::call(host)));
            operations.extend(mailbox.stop_reason.as_deref().filter(|_| !self.is_stop_known).map(Operation::stop));
            let wanted = if self.has_void_keys { 0 } else { mailbox.idle.len() };
            (mailbox.term, mailbox.is_closed, wanted, std::mem::take(&mut mailbox.watchers), operations)
        };
        // Taken after the commits were, so that it has every cookie that their pages set.
        self.unsent_session.extend(self.options.session.take_changes());
        operations.extend(self.unsent_session.iter().map(|(key, value)| Operation::remember(key, value)));
        operations.extend(self.former_names.iter().map(|name| Operation::leave(name)));
        operations.extend(self.options.retry_failed.then(Operation::retry_failed));
        // With each commit, so that every worker judges the finished job by the same stats.
        if is_leaving || operations.iter().any(Operation::is_commit) {
            operations
                .push(Operation::stats(&self.process, &serde_json::json!(self.options.stats.snapshot()).to_string()));
        }
        operations.extend(is_leaving.then(|| Operation::leave(&self.name(term))));

        let settings = &self.options.settings;
        let mut script = self.script.key(&self.store.key);
        script.key(self.store.key_of("never_exists")).arg(item_log::header(&self.name(term), &self.store.tables));
        script.arg((&self.store.info.id, self.name(term), !self.has_joined, millis(self.lease())));
        script.arg((settings.closespider_pagecount, settings.robotstxt_obey, &self.paces, self.session_version));
        script.arg((
            wanted,
            self.stops_known.map(|stops| stops.to_string()).unwrap_or_default(),
            fastrand::u32(..1 << 31),
        ));
        operations.iter().for_each(|operation| operation.write_to(&mut script));
        let answer = async { script.invoke_async(&mut self.store.connection.connection().await?).await };
        (term, is_leaving, watchers, self.store.connection.unless_frozen(answer).await)
    }

    /// Long enough that an idle worker's polls renew it.
    fn lease(&self) -> Duration {
        self.options.settings.job_lease.0.max(4 * LONGEST_POLL)
    }

    fn deliver(&mut self, reply: Reply) {
        self.former_names.clear();
        self.unsent_session.clear();
        self.options.retry_failed = false;
        self.session_version = reply.session_version;
        self.stops_known.get_or_insert(reply.stops);
        self.is_stop_known |= reply.stop_reason.is_some();
        for (key, value) in &reply.session {
            self.options.session.restore(key, value);
        }
        self.count(&reply);
        self.chunks.send_if_modified(|chunks| std::mem::replace(chunks, reply.chunks) != reply.chunks);
        let is_quiet = reply.leases.is_empty() && reply.permits.is_empty();
        self.poll = if is_quiet { LONGEST_POLL.min(self.poll * 5 / 4) } else { SHORTEST_POLL };
        self.pause = reply.next_host.filter(|wait| !wait.is_zero()).map_or(self.poll, |wait| wait.min(self.poll));

        let mut mailbox = self.pending_ops.mailbox.lock();
        mailbox.tally = reply.tally;
        mailbox.stop_reason = reply.stop_reason.or(mailbox.stop_reason.take());
        for lease in reply.leases {
            // A lease that nobody takes any more returns to the queue when this worker leaves.
            mailbox.leased += u64::from(mailbox.idle.pop().is_some_and(|worker| worker.send(lease).is_ok()));
        }
        for permit in reply.permits {
            let at = mailbox.callers.iter().position(|(host, _)| *host == permit.host);
            if let Some((_, caller)) = at.and_then(|at| mailbox.callers.remove(at)) {
                let _was_cancelled = caller.send(permit);
            }
        }
        if mailbox.is_over() {
            mailbox.idle.clear();
        }
    }

    fn count(&self, reply: &Reply) {
        let stats = &self.options.stats;
        stats.add(Counter::Enqueued, reply.enqueued);
        stats.add(Counter::Dequeued, reply.leases.len() as u64);
        stats.add(Counter::Duplicates, reply.duplicates);
        reply.duplicates_with_fields.iter().for_each(|url| stats.skip_duplicate_with_fields(url));
        stats.add(Counter::ItemsDropped, reply.dropped);
        for _ in 0..reply.dropped {
            stats.skip(Counter::DroppedAsDuplicate, "items dropped as duplicates of another worker's", "");
        }
    }

    fn end_term(&mut self) {
        let mut mailbox = self.pending_ops.mailbox.lock();
        self.former_names.push(self.name(mailbox.term));
        mailbox.term += 1;
        mailbox.lapsed += std::mem::take(&mut mailbox.leased);
        mailbox.operations.clear();
        mailbox.watchers.clear();
        (self.has_joined, self.has_void_keys, self.session_version) = (false, self.options.dedupes, 0);
    }
}
