//! Watching a crawl and ending it, from inside or outside.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::model::Alarm;
use crate::scheduler::Scheduler;
use crate::stats::{Counter, Stats};

const ALARM_PREFIX: &str = "failed by a middleware: ";
/// How long an interrupted crawl waits for a pipe's reader to take one batch of items.
const READER_PATIENCE: Duration = Duration::from_secs(3);

/// Why a crawl ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Ending {
    /// Nothing was left to do.
    Finished,
    /// It reached the `closespider_*` setting of this name.
    Limit(String),
    /// A middleware or another worker stopped it, for this reason.
    Stopped(String),
    /// A middleware failed it, for this reason.
    Alarm(String),
    /// Whoever was reading its only output has gone.
    PipeClosed,
    /// [`Control::interrupt`] was called.
    Interrupted,
    /// A feed, database, job or program failed.
    Failed,
}

impl Ending {
    /// The `finish_reason` of the stats.
    pub fn reason(&self) -> &str {
        match self {
            Self::Finished => "finished",
            Self::Limit(reason) | Self::Stopped(reason) | Self::Alarm(reason) => reason,
            Self::PipeClosed => "pipe_closed",
            Self::Interrupted => "shutdown",
            Self::Failed => "error",
        }
    }

    /// What a job's other workers are told, if this ends their crawls too.
    fn announcement(&self) -> Option<String> {
        match self {
            Self::Limit(reason) | Self::Stopped(reason) => Some(reason.clone()),
            Self::Alarm(reason) => Some(format!("{ALARM_PREFIX}{reason}")),
            Self::Finished | Self::PipeClosed | Self::Interrupted | Self::Failed => None,
        }
    }

    /// The ending that another worker announced.
    pub(super) fn announced(reason: String) -> Self {
        match reason.strip_prefix(ALARM_PREFIX) {
            Some(reason) => Self::Alarm(reason.to_owned()),
            None if reason.starts_with(super::limits::PREFIX) => Self::Limit(reason),
            None => Self::Stopped(reason),
        }
    }
}

/// How far a crawl has got. In a job, the counts are the whole job's.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// Pages fetched.
    pub pages: u64,
    /// Items scraped.
    pub items: u64,
    /// Requests queued or under way.
    pub queued: u64,
    /// Requests given up, and conversions and expressions that failed.
    pub errors: u64,
    /// Whether every start request has been made, so that `queued` can grow only by links.
    pub is_seeded: bool,
}

/// A handle on a running crawl.
#[derive(Clone)]
pub struct Control {
    pub(super) scheduler: Arc<dyn Scheduler>,
    pub(super) stats: Arc<Stats>,
    pub(super) started: Timestamp,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    ending: Option<(Ending, Instant)>,
    /// Whether what is under way is no longer worth waiting for.
    is_urgent: bool,
    interrupts: u32,
    /// Kept apart from the ending, as it counts even if the crawl was ending already.
    alarm: Option<Alarm>,
    errors: Vec<anyhow::Error>,
}

impl Control {
    pub(super) fn new(scheduler: Arc<dyn Scheduler>, stats: Arc<Stats>) -> Self {
        Self { scheduler, stats, started: Timestamp::now(), state: Arc::default() }
    }

    /// The counts so far.
    pub fn progress(&self) -> Progress {
        let tally = self.scheduler.tally();
        let errors = tally.failed + self.stats.get(Counter::SpiderErrors);
        Progress {
            pages: tally.pages,
            items: tally.items,
            queued: tally.waiting + tally.leased,
            errors,
            is_seeded: tally.is_seeded,
        }
    }

    /// Ends the crawl with its feeds valid. A second call stops waiting for the requests that are under way.
    pub fn interrupt(&self) {
        let mut state = self.state.lock();
        state.is_urgent |= state.ending.is_some();
        state.interrupts += 1;
        drop(state);
        self.scheduler.hurry();
        self.stop(Ending::Interrupted);
    }

    /// Ends the crawl, unless it is ending already.
    pub(super) fn stop(&self, ending: Ending) {
        let mut state = self.state.lock();
        if state.ending.is_some() {
            return;
        }
        // Items past the limit would only be thrown away.
        state.is_urgent |= ending == Ending::PipeClosed || ending.reason() == super::limits::ITEM_COUNT;
        self.scheduler.stop(ending.announcement().as_deref());
        state.ending = Some((ending, Instant::now()));
    }

    pub(super) fn fail(&self, error: anyhow::Error) {
        if let Some(alarm) = error.downcast_ref::<Alarm>() {
            self.state.lock().alarm.get_or_insert_with(|| alarm.clone());
            return self.stop(Ending::Alarm(alarm.reason.clone()));
        }
        self.stop(Ending::Failed);
        let mut state = self.state.lock();
        state.is_urgent = true;
        // Every worker meets the same dead database or program.
        if !state.errors.iter().any(|known| format!("{known:#}") == format!("{error:#}")) {
            state.errors.push(error);
        }
    }

    /// The value of `result`, whose error fails the crawl.
    pub(super) fn note<T>(&self, result: anyhow::Result<T>) -> Option<T> {
        result.map_err(|error| self.fail(error)).ok()
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        self.state.lock().ending.as_ref().map(|(ending, _)| ending.clone())
    }

    /// Whether the crawl is ending, and has waited as long as it should.
    pub(super) fn has_waited(&self, grace: Duration) -> bool {
        let state = self.state.lock();
        state.ending.as_ref().is_some_and(|(_, since)| state.is_urgent || since.elapsed() >= grace)
    }

    /// Why a middleware failed the crawl, here or in another worker.
    pub(super) fn alarm(&self) -> Option<String> {
        let state = self.state.lock();
        let announced = if let Some((Ending::Alarm(reason), _)) = &state.ending { Some(reason.clone()) } else { None };
        state.alarm.as_ref().map(Alarm::to_string).or(announced)
    }

    /// Returns once the crawl has been interrupted and has waited long enough for a pipe that nobody reads.
    /// The crawl then counts as interrupted, even if it had fetched its last page.
    pub(super) async fn give_up_on_reader(&self) {
        const POLL: Duration = Duration::from_millis(100);
        let mut waited = Duration::ZERO;
        while waited < READER_PATIENCE {
            tokio::time::sleep(POLL).await;
            let interrupts = self.state.lock().interrupts;
            waited += if interrupts > 1 { READER_PATIENCE / 4 } else { POLL * interrupts };
        }
        self.state.lock().ending = Some((Ending::Interrupted, Instant::now()));
    }

    pub(super) fn take_errors(&self) -> Vec<anyhow::Error> {
        std::mem::take(&mut self.state.lock().errors)
    }
}
