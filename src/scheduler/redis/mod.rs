//! A scheduler in Redis, shared by any number of workers.
//!
//! Calls only leave their wishes in a mailbox. One task, the sync loop, carries all of them to `exchange.lua` in one
//! round trip, so the batches grow by themselves when the worker is busy or the server far away.

mod connection;
mod operations;
mod reply;
mod store;
mod sync;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinHandle;

use self::operations::Operation;
use self::store::Store;
pub(super) use self::store::export;
use self::sync::SyncLoop;
use super::item_log::replay;
use super::pace::Politeness;
use super::{Batches, Channel, Closed, HostPermit, Job, JobOptions, Lease, Outcome, Scheduler, Seeds, Tally, Ticket};
use crate::model::{HostFeedback, Name, Request, Secret};

#[derive(Default)]
struct Mailbox {
    /// These belong to the current term, and are void once it ends.
    operations: Vec<Operation>,
    /// Workers that wait for a request.
    idle: Vec<oneshot::Sender<Lease>>,
    /// Downloads that wait for a turn.
    callers: VecDeque<(Name, oneshot::Sender<HostPermit>)>,
    /// Told when the next round trip is over, whatever came of it.
    watchers: Vec<oneshot::Sender<()>>,
    term: u32,
    /// Leases handed out in this term, and in earlier ones, that have not come back.
    leased: u64,
    lapsed: u64,
    tally: Tally,
    /// Why the whole job stops, by this worker's word or another's.
    stop_reason: Option<String>,
    is_stopped: bool,
    is_closed: bool,
    fault: Option<String>,
}

impl Mailbox {
    fn check(&self) -> Result<()> {
        self.fault.as_ref().map_or(Ok(()), |fault| Err(anyhow!("{fault}")))
    }

    fn is_over(&self) -> bool {
        self.is_stopped || self.stop_reason.is_some() || self.tally.is_finished()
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
    politeness: Politeness,
    chunks: watch::Receiver<u64>,
    sync_loop: Mutex<Option<JoinHandle<Result<Closed>>>>,
}

impl Shared {
    pub async fn join(url: &Secret, options: JobOptions) -> Result<(Arc<Self>, Job)> {
        let store = Arc::new(Store::open(url, &options).await?);
        let (pending_ops, politeness) = (Arc::new(PendingOps::default()), Politeness(options.settings.clone()));
        let (chunk_sender, chunks) = watch::channel(0);
        let mut sync_loop = SyncLoop::new(pending_ops.clone(), store.clone(), options, chunk_sender);
        sync_loop.exchange().await?;
        let job = Job { info: store.info.clone(), checkpoints: store.clone(), is_shared: true };
        let sync_loop = Mutex::new(Some(tokio::spawn(sync_loop.run())));
        Ok((Arc::new(Self { pending_ops, store, politeness, chunks, sync_loop }), job))
    }
}

#[async_trait]
impl Scheduler for Shared {
    async fn seed(&self, seeds: Seeds) -> Result<()> {
        // Every worker makes the start requests, and the script takes each run from whoever brings it first.
        loop {
            let tally = self.tally();
            if tally.is_seeded || tally.seeded != seeds.range.start {
                return Ok(());
            }
            let (operation, (watcher, exchanged)) = (Operation::seed(&seeds)?, oneshot::channel());
            self.pending_ops.leave(|mailbox| {
                mailbox.operations.push(operation);
                mailbox.check().map(|()| mailbox.watchers.push(watcher))
            })?;
            let _failed_or_not = exchanged.await;
        }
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
        let operation = Operation::commit(&ticket, &outcome)?;
        self.pending_ops.leave(|mailbox| mailbox.hand_in(&ticket, operation));
        Ok(())
    }

    fn tally(&self) -> Tally {
        self.pending_ops.mailbox.lock().tally
    }

    fn subscribe(&self, channel: Channel, position: u64) -> Batches {
        let chunks = self.store.clone().follow(self.chunks.clone());
        replay(chunks, &channel, position, self.politeness.0.closespider_itemcount)
    }

    fn stop(&self, reason: Option<&str>) {
        self.store.connection.is_hurried.store(!self.tally().is_finished(), Relaxed);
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
