//! What is seen, what waits, and which host may go next: in this process, or in Redis.
//!
//! A page's [`Outcome`] is committed whole or not at all, and feeds and tables read only what was committed. That is
//! why a job yields each item exactly once, however it is stopped.

#[cfg(test)]
mod contract;
mod local;
mod pace;
#[cfg(feature = "redis")]
mod redis;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

pub use local::Local;
pub(crate) use pace::Politeness;

use crate::job::{Batches, GivenUp, Job, JobOptions, JobSpec, Subscription, Tally};
use crate::model::{Fingerprint, HostFeedback, Loss, Name, PendingItem, Request};

/// Opens a job for crawling, and creates it if need be.
pub async fn open(spec: &JobSpec, options: JobOptions) -> Result<(Arc<dyn Scheduler>, Job)> {
    Ok(match spec {
        JobSpec::Folder(folder) => {
            let (scheduler, job) = Local::in_folder(folder, options).await?;
            (scheduler, job)
        }
        #[cfg(feature = "redis")]
        JobSpec::Redis(url) => {
            let (scheduler, job) = redis::Shared::join(url, options).await?;
            (scheduler, job)
        }
    })
}

/// The queue of a crawl, and the record of what is done. `contract.rs` holds both kinds to what is said here.
#[async_trait]
pub trait Scheduler: Send + Sync {
    /// Queues the start requests that are new. Every run offers them all, and cannot finish before it has.
    async fn seed(&self, seeds: Seeds) -> Result<()>;

    /// Which of these requests have been queued before.
    async fn has_seen(&self, fingerprints: &[Fingerprint]) -> Result<Vec<bool>>;

    /// Waits for a request whose host is free. `None` once the crawl is finished or stopped.
    async fn next(&self) -> Result<Option<Lease>>;

    /// Waits until `host` is free, for a download that is not queued.
    async fn permit(&self, host: &str) -> Result<HostPermit>;

    /// Frees a host. Its requests go one at a time until one has learnt of its `Crawl-delay` from robots.txt.
    fn release(&self, permit: HostPermit, feedback: HostFeedback);

    /// Returns a request that was neither sent nor changed to the front of its host's queue.
    fn put_back(&self, ticket: Ticket, request: Request);

    /// Records what a request came to.
    ///
    /// Items never pile up in this process: where they have nowhere else to wait, as they have in Redis, this waits
    /// for the feeds and tables.
    async fn commit(&self, ticket: Ticket, outcome: Outcome) -> Result<()>;

    /// Commits items that no page gave. It works after [`Scheduler::stop`] too.
    async fn add_items(&self, items: Vec<PendingItem>) -> Result<()>;

    /// The counts of the whole job, as far as this process knows them.
    fn tally(&self) -> Tally;

    /// The stats of the job's earlier runs and other workers.
    async fn other_stats(&self) -> Result<BTreeMap<String, u64>>;

    /// The committed items that `subscription` asks for, in batches. Subscribe before the first commit.
    fn subscribe(&self, subscription: Subscription) -> Batches;

    /// Hands out no more requests. With a `reason`, neither do the job's other workers.
    fn stop(&self, reason: Option<&str>);

    /// Gives up on a server that does not answer after seconds, and not minutes.
    fn hurry(&self) {}

    /// Why the whole job is stopping, which another worker may have decided.
    fn stop_reason(&self) -> Option<String> {
        None
    }

    /// Makes everything that was committed durable, and lets the subscriptions end.
    async fn close(&self) -> Result<Closed>;
}

/// A request that one worker holds until it commits it or puts it back.
#[derive(Debug)]
pub struct Lease {
    pub request: Request,
    /// The right to commit it.
    pub ticket: Ticket,
    pub permit: HostPermit,
}

/// Names a leased request.
#[derive(Debug)]
pub struct Ticket {
    id: u64,
    /// A Redis worker starts a new term whenever it loses its leases.
    #[cfg_attr(not(feature = "redis"), expect(dead_code))]
    term: u32,
}

/// One of a host's concurrent slots.
#[derive(Debug)]
pub struct HostPermit {
    host: Name,
    /// How many permits the host has given, this one included.
    number: u64,
    /// The host's delay when it was given.
    delay: Duration,
    #[cfg_attr(not(feature = "redis"), expect(dead_code))]
    term: u32,
}

impl HostPermit {
    pub(crate) fn delay(&self) -> Duration {
        self.delay
    }
}

/// A request on its way into the queue.
#[derive(Debug)]
pub struct Candidate {
    pub request: Request,
    /// What to record as seen.
    pub fingerprint: Option<Fingerprint>,
    /// Queue it even if it was seen before.
    pub is_forced: bool,
    /// How long to hold it back.
    pub wait: Duration,
    /// What to queue instead, if this is refused.
    pub if_seen: Option<Box<Candidate>>,
}

impl Candidate {
    /// A request that has been in the queue before, and so is not filtered.
    pub fn again(request: Request, wait: Duration) -> Self {
        Self { request, fingerprint: None, is_forced: true, wait, if_seen: None }
    }

    /// Whether values are lost with it if it is a duplicate.
    fn carries_fields(&self) -> bool {
        !self.request.details.fields.is_empty()
    }
}

/// Consecutive start requests.
#[derive(Debug)]
pub struct Seeds {
    /// Where they stand among all the start requests.
    pub range: std::ops::Range<u64>,
    /// Those of them that are to be queued. None is forced, so that offering them twice does no harm.
    pub requests: Vec<Candidate>,
    /// Whether no more follow.
    pub is_last: bool,
}

/// Everything that one request came to.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Its links, or its own next hop or attempt.
    pub requests: Vec<Candidate>,
    pub pending_items: Vec<PendingItem>,
    /// Whether a final response came, whatever its status.
    pub is_page: bool,
    /// Whether a callback or an errback ran.
    pub is_handled: bool,
    /// The conversions and expressions that failed.
    pub errors: u64,
    /// Whether it could be read only in part. Some items were already emitted, so a retry would duplicate them.
    pub is_partial: bool,
    /// The request, if it was given up with no errback, and the files of its items that could not be stored.
    pub failed: Vec<GivenUp>,
}

impl Outcome {
    /// What it adds to each count, but for those of items, which are known only once it is committed.
    fn counts(&self) -> Tally {
        let lost = |loss| self.failed.iter().filter(|failed| failed.loss == loss).count() as u64;
        Tally {
            pages: self.is_page.into(),
            pages_without_item: self.is_page.into(),
            handled: self.is_handled.into(),
            failed: self.failed.len() as u64,
            gaps: lost(Loss::Gap),
            refused: lost(Loss::Refused),
            absent: lost(Loss::Absent),
            partial: self.is_partial.into(),
            errors: self.errors,
            ..Tally::default()
        }
    }
}

/// How a scheduler was left.
#[derive(Debug, Default)]
pub struct Closed {
    pub tally: Tally,
    /// See [`Scheduler::other_stats`].
    pub other_stats: BTreeMap<String, u64>,
}
