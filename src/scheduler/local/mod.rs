//! The scheduler of one process. It works in memory; with a job folder, it also journals each batch of commits.

mod batch;
mod entries;
mod flush;
mod hosts;
mod large_options;
mod offers;
mod queue;
mod resume;
mod spill;
mod state;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, MutexGuard, RwLock};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;

use self::batch::Batch;
use self::hosts::Hosts;
use self::large_options::OptionsFile;
use self::queue::Queue;
use self::resume::Resume;
use self::spill::SpillFile;
use self::state::State;
use super::pace::Politeness;
use super::{Candidate, Closed, HostPermit, Lease, Outcome, Scheduler, Seeds, Ticket};
use crate::job::folder::{self, Changes, Journal};
use crate::job::item_log::replay;
use crate::job::stored_request::Encoder;
use crate::job::{Batches, Job, JobOptions, Subscription, Tally, plainly};
use crate::model::{Fingerprint, FingerprintSet, HostFeedback, Item, Name, PendingItem, Request};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// The name of a channel, and where its items go.
type Subscriber = (Name, mpsc::Sender<Arc<[Item]>>);

/// A scheduler that one process has to itself.
pub struct Local {
    settings: Arc<Settings>,
    stats: Arc<Stats>,
    state: Mutex<State>,
    /// Written only under the lock of `state`. Most links are duplicates, and reading it first spares them that lock.
    seen: RwLock<FingerprintSet>,
    spill_file: RwLock<SpillFile>,
    options_file: Mutex<OptionsFile>,
    journal: Option<Arc<Journal>>,
    subscribers: Mutex<Vec<Subscriber>>,
    flusher: Mutex<Option<JoinHandle<()>>>,
    /// What stopped the scheduler, if a file failed it.
    fault: OnceLock<String>,
    work: Notify,
    alarm_moved: Notify,
    batch_full: Notify,
    batch_taken: Notify,
}

impl Local {
    /// A scheduler that keeps nothing. Close it, or its background tasks last as long as the runtime.
    pub fn in_memory(settings: Arc<Settings>, stats: Arc<Stats>) -> Arc<Self> {
        Self::new(settings, stats, std::env::temp_dir()).start()
    }

    pub(super) async fn in_folder(path: &Path, options: JobOptions) -> Result<(Arc<Self>, Job)> {
        let mut local = Self::new(options.settings.clone(), options.stats.clone(), path.to_owned());
        local.state.get_mut().batch.changes =
            Some(Changes { forgets_failed: options.retry_failed, ..Changes::default() });
        let opened = folder::open(path, &options, &mut Resume::new(&local, options.retry_failed)).await;
        let journal = opened.map_err(plainly).with_context(|| format!("cannot open the job in {}", path.display()))?;
        local.journal = Some(journal.clone());
        Ok((local.start(), Job::in_folder(journal)))
    }

    fn new(settings: Arc<Settings>, stats: Arc<Stats>, spill_folder: PathBuf) -> Self {
        let (seen, journal, subscribers, flusher, fault) = Default::default();
        let [work, alarm_moved, batch_full, batch_taken] = Default::default();
        Self {
            state: Mutex::new(State::new(Hosts::new(Politeness(settings.clone())))),
            spill_file: RwLock::new(SpillFile::new(spill_folder.clone())),
            options_file: Mutex::new(OptionsFile::new(spill_folder)),
            settings,
            stats,
            seen,
            journal,
            subscribers,
            flusher,
            fault,
            work,
            alarm_moved,
            batch_full,
            batch_taken,
        }
    }

    fn start(self) -> Arc<Self> {
        let limit = self.settings.closespider_itemcount;
        let room = if limit == 0 { u64::MAX } else { limit.saturating_sub(self.tally().items) };
        let local = Arc::new(self);
        tokio::spawn(local.clone().keep_time());
        *local.flusher.lock() = Some(tokio::spawn(local.clone().keep_flushing(room)));
        local
    }

    /// Whether a worker may take a request. Leases count against the page limit, which makes it exact.
    fn has_work(&self, state: &State) -> bool {
        let limit = self.settings.closespider_pagecount;
        state.hosts.has_ready() && (limit == 0 || state.tally.pages + state.tally.leased < limit)
    }

    /// Unlocks the state, and wakes whoever its last change concerns.
    fn announce(&self, mut state: MutexGuard<'_, State>) {
        let (has_work, is_over) = (self.has_work(&state), state.is_over());
        let alarm = state.hosts.next_alarm().filter(|&alarm| state.alarm.is_none_or(|set| alarm < set));
        state.alarm = alarm.or(state.alarm);
        drop(state);
        if is_over {
            self.work.notify_waiters();
        } else if has_work {
            // One is enough, as it wakes the next.
            self.work.notify_one();
        }
        if alarm.is_some() {
            self.alarm_moved.notify_one();
        }
    }

    async fn keep_time(self: Arc<Self>) {
        loop {
            let alarm = {
                let mut state = self.state.lock();
                if state.is_closed {
                    return;
                }
                state.hosts.advance(Instant::now());
                state.alarm = state.hosts.next_alarm();
                let alarm = state.alarm;
                self.announce(state);
                alarm
            };
            match alarm {
                Some(alarm) => drop(tokio::time::timeout_at(alarm.into(), self.alarm_moved.notified()).await),
                None => self.alarm_moved.notified().await,
            }
        }
    }

    fn fail(&self, error: anyhow::Error) {
        self.fault.get_or_init(|| format!("{error:#}"));
        self.stop(None);
        self.batch_taken.notify_waiters();
    }

    fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(anyhow!("{fault}")))
    }
}

#[async_trait]
impl Scheduler for Local {
    async fn seed(&self, Seeds { range, requests, is_last }: Seeds) -> Result<()> {
        let weight = self.admit(requests, |state| {
            let is_repeat = state.tally.is_seeded || range.start < state.tally.seeded;
            state.tally.seeded = state.tally.seeded.max(range.end);
            state.tally.is_seeded |= is_last;
            state.has_seeded = is_last;
            !is_repeat
        })?;
        self.wait_for_room(weight).await
    }

    async fn has_seen(&self, fingerprints: &[Fingerprint]) -> Result<Vec<bool>> {
        let seen = self.seen.read();
        Ok(fingerprints.iter().map(|&fingerprint| seen.contains(fingerprint)).collect())
    }

    async fn next(&self) -> Result<Option<Lease>> {
        let (popped, permit) = loop {
            let work = pin!(self.work.notified());
            {
                let mut state = self.state.lock();
                if state.is_over() {
                    return self.check().map(|()| None);
                }
                if self.has_work(&state)
                    && let Some(next) = state.hosts.pop(Instant::now())?
                {
                    state.tally.waiting -= 1;
                    state.tally.leased += 1;
                    self.announce(state);
                    break next;
                }
            }
            work.await;
        };
        self.stats.add(Counter::Dequeued, 1);
        Ok(Some(self.lease(popped, permit).context("cannot read the queue's file")?))
    }

    async fn permit(&self, host: &str) -> Result<HostPermit> {
        let permit = {
            let mut state = self.state.lock();
            let permit = state.hosts.call(host, Instant::now());
            self.announce(state);
            permit
        };
        Ok(permit.await?)
    }

    fn release(&self, permit: HostPermit, feedback: HostFeedback) {
        let mut state = self.state.lock();
        state.hosts.release(&permit, &feedback, Instant::now());
        self.announce(state);
    }

    fn put_back(&self, ticket: Ticket, request: Request) {
        match self.prepare(vec![Candidate::again(request, Duration::ZERO)], &mut Encoder::default()) {
            Ok((mut offers, _)) => {
                let mut state = self.state.lock();
                state.requeue(&mut offers, ticket.id, Queue::FRONT);
                state.tally.leased -= 1;
                self.announce(state);
            }
            Err(error) => self.fail(error),
        }
    }

    async fn commit(&self, ticket: Ticket, outcome: Outcome) -> Result<()> {
        let (counts, Outcome { requests, pending_items, mut failed, .. }) = (outcome.counts(), outcome);
        let mut items = Batch::of(pending_items, self.journal.is_some())?;
        let weight = self.admit(requests, |state| {
            state.tally.leased -= 1;
            state.count(counts);
            state.add_items(&mut items);
            if let Some(changes) = &mut state.batch.changes {
                changes.done.extend(ticket.id.to_le_bytes());
                changes.failed.append(&mut failed);
            }
            true
        })?;
        self.wait_for_room(weight).await
    }

    async fn add_items(&self, items: Vec<PendingItem>) -> Result<()> {
        let mut items = Batch::of(items, self.journal.is_some())?;
        let weight = {
            let mut state = self.state.lock();
            state.add_items(&mut items);
            state.batch.weight()
        };
        self.wait_for_room(weight).await
    }

    fn tally(&self) -> Tally {
        self.state.lock().tally
    }

    async fn other_stats(&self) -> Result<BTreeMap<String, u64>> {
        Ok(self.journal.as_ref().map(|journal| journal.earlier_stats.clone()).unwrap_or_default())
    }

    fn subscribe(&self, subscription: Subscription) -> Batches {
        let (sender, mut receiver) = mpsc::channel(1);
        self.subscribers.lock().push((subscription.channel.name().into(), sender));
        let limit = self.settings.closespider_itemcount;
        let history = self.journal.as_ref().map(|journal| replay(journal.history(), subscription, limit));
        stream::iter(history).flatten().chain(stream::poll_fn(move |cx| receiver.poll_recv(cx)).map(Ok)).boxed()
    }

    fn stop(&self, _reason: Option<&str>) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        self.announce(state);
    }

    async fn close(&self) -> Result<Closed> {
        self.state.lock().is_closed = true;
        self.alarm_moved.notify_one();
        self.batch_full.notify_one();
        let flusher = self.flusher.lock().take();
        if let Some(flusher) = flusher {
            flusher.await?;
        }
        self.check()?;
        Ok(Closed { tally: self.tally(), other_stats: self.other_stats().await? })
    }
}
