//! The scheduler of one process. It works in memory; with a job folder, it also journals each batch of commits.

mod batch;
mod hosts;
mod journal;
mod queue;
mod resume;
mod state;

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;

use self::hosts::Hosts;
use self::journal::Journal;
pub(super) use self::journal::export;
use self::queue::Storage;
use self::state::State;
use super::item_log::replay;
use super::pace::Politeness;
use super::{Batches, Channel, Closed, HostPermit, Job, JobOptions, Lease, Outcome, Scheduler, Seeds, Tally, Ticket};
use crate::model::{HostFeedback, Item, Request};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// Commits are flushed this often, which is the most work that a kill can undo.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
/// A batch of this weight is flushed early.
const FULL_BATCH: usize = 1 << 20;
/// At this weight, commits wait for the flush.
const OVERFULL_BATCH: usize = 2 * FULL_BATCH;

type Subscriber = (Channel, mpsc::Sender<Arc<[Item]>>);

/// A scheduler that one process has to itself.
pub struct Local {
    settings: Arc<Settings>,
    stats: Arc<Stats>,
    state: Mutex<State>,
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
        Self::start(Self::empty_state(&settings, std::env::temp_dir()), None, settings, stats)
    }

    pub(super) async fn in_folder(folder: &Path, options: JobOptions) -> Result<(Arc<Self>, Job)> {
        let mut state = Self::empty_state(&options.settings, folder.to_owned());
        let opened = resume::open(folder, &options, &mut state).await;
        let journal = opened.with_context(|| format!("cannot open the job in {}", folder.display()))?;
        let job = Job { info: journal.info.clone(), checkpoints: journal.clone(), is_shared: false };
        Ok((Self::start(state, Some(journal), options.settings, options.stats), job))
    }

    fn empty_state(settings: &Arc<Settings>, spill_folder: PathBuf) -> State {
        State::new(Hosts::new(Politeness(settings.clone()), Storage::new(spill_folder)))
    }

    fn start(state: State, journal: Option<Arc<Journal>>, settings: Arc<Settings>, stats: Arc<Stats>) -> Arc<Self> {
        let room = if settings.closespider_itemcount == 0 { u64::MAX } else { settings.closespider_itemcount };
        let room = room.saturating_sub(state.tally.items);
        let (subscribers, flusher, fault, work, alarm_moved, batch_full, batch_taken) = Default::default();
        let state = Mutex::new(state);
        let local = Arc::new(Self {
            settings,
            stats,
            state,
            journal,
            subscribers,
            flusher,
            fault,
            work,
            alarm_moved,
            batch_full,
            batch_taken,
        });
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
        let (has_work, is_over) = (self.has_work(&state), state.is_stopped || state.tally.is_finished());
        let alarm = state.hosts.next_alarm().filter(|&alarm| state.alarm.is_none_or(|set| alarm < set));
        state.alarm = alarm.or(state.alarm);
        drop(state);
        if is_over {
            self.work.notify_waiters();
        } else if has_work {
            // One is enough: it announces in its turn.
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

    /// Journals each batch, and only then lets the feeds and tables have its items.
    async fn keep_flushing(self: Arc<Self>, mut item_room: u64) {
        loop {
            let _timed_out = tokio::time::timeout(FLUSH_INTERVAL, self.batch_full.notified()).await;
            let (batch, tally, is_last) = {
                let mut state = self.state.lock();
                (state.batch.take(), state.tally, state.is_closed)
            };
            self.batch_taken.notify_waiters();
            if let Some(journal) = &self.journal
                && let Err(error) = journal.append(&batch, tally, is_last).await
            {
                self.fail(error.context("cannot write to the job"));
                break;
            }
            let subscribers = self.subscribers.lock().clone();
            for (channel, items) in batch::sort_out(batch.pending_items, &mut item_room) {
                let items: Arc<[Item]> = items.into();
                for (_, subscriber) in subscribers.iter().filter(|(wanted, _)| *wanted == channel) {
                    let _has_left = subscriber.send(items.clone()).await;
                }
            }
            if is_last {
                break;
            }
        }
        self.subscribers.lock().clear();
    }

    fn fail(&self, error: anyhow::Error) {
        self.fault.get_or_init(|| format!("{error:#}"));
        self.stop(None);
        self.batch_taken.notify_waiters();
    }

    fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(anyhow!("{fault}")))
    }

    /// Applies a change that adds to the batch, then waits for as long as the batch is too heavy.
    async fn change(&self, apply: impl FnOnce(&mut State) -> std::io::Result<()> + Send) -> Result<()> {
        let mut weight = {
            let mut state = self.state.lock();
            apply(&mut state)?;
            state.hosts.spill_if_large().context("cannot move the queue to a temporary file")?;
            let weight = state.batch.weight();
            self.announce(state);
            weight
        };
        if weight >= FULL_BATCH {
            self.batch_full.notify_one();
        }
        while weight >= OVERFULL_BATCH {
            let taken = self.batch_taken.notified();
            self.check()?;
            weight = self.state.lock().batch.weight();
            if weight >= OVERFULL_BATCH {
                taken.await;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Scheduler for Local {
    async fn seed(&self, seeds: Seeds) -> Result<()> {
        self.change(|state| state.seed(seeds, &self.stats)).await
    }

    async fn next(&self) -> Result<Option<Lease>> {
        let (entry, permit) = loop {
            let work = pin!(self.work.notified());
            {
                let mut state = self.state.lock();
                if state.is_stopped || state.tally.is_finished() {
                    return self.check().map(|()| None);
                }
                if self.has_work(&state)
                    && let Some(next) = state.hosts.pop(Instant::now()).context("cannot read the queue's file")?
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
        Ok(Some(Lease { request: queue::request(&entry)?, ticket: Ticket { id: queue::id(&entry)?, term: 0 }, permit }))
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
        let mut state = self.state.lock();
        let put = state.put_back(&ticket, &request);
        self.announce(state);
        put.unwrap_or_else(|error| self.fail(error.into()));
    }

    async fn commit(&self, ticket: Ticket, mut outcome: Outcome) -> Result<()> {
        let weight = batch::weigh(&outcome.pending_items);
        self.change(|state| {
            state.batch.pending_weight += weight;
            state.commit(&ticket, &mut outcome, &self.stats)
        })
        .await
    }

    fn tally(&self) -> Tally {
        self.state.lock().tally
    }

    fn subscribe(&self, channel: Channel, position: u64) -> Batches {
        let limit = self.settings.closespider_itemcount;
        let history = self.journal.as_ref().map(|journal| replay(journal.history(), &channel, position, limit));
        let (sender, mut receiver) = mpsc::channel(1);
        self.subscribers.lock().push((channel, sender));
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
        let other_stats = self.journal.as_ref().map(|journal| journal.earlier_stats.clone()).unwrap_or_default();
        Ok(Closed { tally: self.tally(), other_stats })
    }
}
