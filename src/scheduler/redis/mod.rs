//! A scheduler in Redis, shared by any number of workers.
//!
//! Calls only leave operations in a mailbox. One task, the sync loop, takes all of them to `exchange.lua` in one round
//! trip, so the batches grow by themselves when the worker is busy or the server far away.

mod operations;
mod reply;
mod sync;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinHandle;

use self::operations::Operation;
use self::sync::SyncLoop;
use super::pace::Politeness;
use super::{Closed, HostPermit, Lease, Outcome, Scheduler, Seeds, Ticket};
use crate::job::item_log::replay;
use crate::job::redis::Store;
use crate::job::{Batches, Job, JobOptions, Subscription, Tally};
use crate::model::{Fingerprint, HostFeedback, Name, PendingItem, Request, Secret};

/// How long a worker waits for a server that is silent or away, after a signal and when it stops for another reason.
const PATIENCE_AFTER_SIGNAL: Duration = Duration::from_secs(3);
const PATIENCE_WHEN_STOPPING: Duration = Duration::from_secs(15);

#[derive(Default)]
struct Mailbox {
    /// These belong to the current term, and are void once it ends.
    operations: Vec<Operation>,
    /// Workers that wait for a request.
    idle: Vec<oneshot::Sender<Lease>>,
    /// Downloads that wait for a permit.
    callers: VecDeque<(Name, oneshot::Sender<HostPermit>)>,
    /// Told when `operations` have been applied, and dropped if they may not have been.
    watchers: Vec<oneshot::Sender<()>>,
    term: u32,
    /// Leases handed out in this term, and in earlier ones, that have not come back.
    leased: u64,
    lapsed: u64,
    tally: Tally,
    /// Why the whole job stops, as this worker or another decided.
    stop_reason: Option<String>,
    /// Whether this worker has offered all its start requests. Its spider may have some that the job lacks.
    has_seeded: bool,
    is_stopped: bool,
    is_closed: bool,
    fault: Option<String>,
}

impl Mailbox {
    fn check(&self) -> Result<()> {
        self.fault.as_ref().map_or(Ok(()), |fault| Err(anyhow!("{fault}")))
    }

    fn is_over(&self) -> bool {
        self.is_stopped || self.stop_reason.is_some() || (self.has_seeded && self.tally.is_finished())
    }

    fn hand_in(&mut self, ticket: &Ticket, operation: Operation) {
        if ticket.term == self.term {
            self.leased -= 1;
            self.operations.push(operation);
        } else {
            self.lapsed -= 1;
        }
    }
}

#[derive(Default)]
struct PendingOps {
    mailbox: Mutex<Mailbox>,
    wake: Notify,
}

impl PendingOps {
    fn leave<T>(&self, change: impl FnOnce(&mut Mailbox) -> T) -> T {
        let result = change(&mut self.mailbox.lock());
        self.wake.notify_one();
        result
    }
}

pub struct Shared {
    pending_ops: Arc<PendingOps>,
    store: Arc<Store>,
    /// Names this process among the job's stats.
    process: String,
    politeness: Politeness,
    chunks: watch::Receiver<u64>,
    sync_loop: Mutex<Option<JoinHandle<Result<Closed>>>>,
}

impl Shared {
    pub async fn join(url: &Secret, options: JobOptions) -> Result<(Arc<Self>, Job)> {
        let store = Store::open(url, &options).await?;
        let (pending_ops, politeness) = (Arc::new(PendingOps::default()), Politeness(options.settings.clone()));
        let (chunk_sender, chunks) = watch::channel(0);
        let mut sync_loop = SyncLoop::new(pending_ops.clone(), store.clone(), options, chunk_sender);
        sync_loop.exchange().await?;
        let (job, process) = (Job::in_redis(store.clone()), sync_loop.process.clone());
        let sync_loop = Mutex::new(Some(tokio::spawn(sync_loop.run())));
        Ok((Arc::new(Self { pending_ops, store, process, politeness, chunks, sync_loop }), job))
    }

    /// Sends an operation that is safe to repeat, until it is known to have been applied.
    async fn apply(&self, operation: Operation) -> Result<()> {
        loop {
            let (watcher, applied) = oneshot::channel();
            self.pending_ops.leave(|mailbox| {
                mailbox.operations.push(operation.clone());
                mailbox.check().map(|()| mailbox.watchers.push(watcher))
            })?;
            if applied.await.is_ok() {
                return Ok(());
            }
        }
    }
}

#[async_trait]
impl Scheduler for Shared {
    async fn seed(&self, seeds: Seeds) -> Result<()> {
        let is_last = seeds.is_last;
        self.apply(Operation::seed(seeds)?).await?;
        self.pending_ops.leave(|mailbox| mailbox.has_seeded = is_last);
        Ok(())
    }

    async fn has_seen(&self, fingerprints: &[Fingerprint]) -> Result<Vec<bool>> {
        self.store.has_seen(fingerprints).await
    }

    async fn next(&self) -> Result<Option<Lease>> {
        let (sender, lease) = oneshot::channel();
        self.pending_ops.leave(|mailbox| mailbox.idle.extend((!mailbox.is_over()).then_some(sender)));
        match lease.await {
            Ok(lease) => Ok(Some(lease)),
            Err(_) => self.pending_ops.mailbox.lock().check().map(|()| None),
        }
    }

    async fn permit(&self, host: &str) -> Result<HostPermit> {
        let (sender, permit) = oneshot::channel();
        self.pending_ops.leave(|mailbox| mailbox.check().map(|()| mailbox.callers.push_back((host.into(), sender))))?;
        permit.await.map_err(|_| anyhow!("the job was closed"))
    }

    fn release(&self, permit: HostPermit, feedback: HostFeedback) {
        let operation = Operation::release(&permit, &feedback, self.politeness.throttle(&permit, &feedback));
        self.pending_ops.leave(|mailbox| mailbox.operations.extend((permit.term == mailbox.term).then_some(operation)));
    }

    fn put_back(&self, ticket: Ticket, _request: Request) {
        self.pending_ops.leave(|mailbox| mailbox.hand_in(&ticket, Operation::put_back(&ticket)));
    }

    async fn commit(&self, ticket: Ticket, outcome: Outcome) -> Result<()> {
        let operation = Operation::commit(&ticket, outcome)?;
        self.pending_ops.leave(|mailbox| mailbox.hand_in(&ticket, operation));
        Ok(())
    }

    async fn add_items(&self, items: Vec<PendingItem>) -> Result<()> {
        self.apply(Operation::add_items(&items)?).await
    }

    fn tally(&self) -> Tally {
        self.pending_ops.mailbox.lock().tally
    }

    async fn other_stats(&self) -> Result<BTreeMap<String, u64>> {
        self.store.other_stats(&self.process).await
    }

    fn subscribe(&self, subscription: Subscription) -> Batches {
        replay(self.store.follow(self.chunks.clone()), subscription, self.politeness.0.closespider_itemcount)
    }

    fn hurry(&self) {
        self.store.connection.limit_patience(PATIENCE_AFTER_SIGNAL);
    }

    fn stop(&self, reason: Option<&str>) {
        if !self.tally().is_finished() {
            self.store.connection.limit_patience(PATIENCE_WHEN_STOPPING);
        }
        self.pending_ops.leave(|mailbox| {
            mailbox.is_stopped = true;
            mailbox.stop_reason = mailbox.stop_reason.take().or(reason.map(str::to_owned));
            mailbox.idle.clear();
        });
    }

    fn stop_reason(&self) -> Option<String> {
        self.pending_ops.mailbox.lock().stop_reason.clone()
    }

    async fn close(&self) -> Result<Closed> {
        self.pending_ops.leave(|mailbox| mailbox.is_closed = true);
        let sync_loop = self.sync_loop.lock().take();
        sync_loop.ok_or_else(|| anyhow!("the job was closed twice"))?.await?
    }
}
