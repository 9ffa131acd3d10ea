//! What is seen, what waits, and which host may go next: in memory, in a job folder or in Redis.
//!
//! A page's [`Outcome`] is committed whole or not at all, and feeds and tables read only what was committed. That one
//! seam is why a job yields each item exactly once, however it is stopped.

mod item_log;
mod job;
mod local;
mod pace;
mod redis;
mod tally;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::stream::BoxStream;

pub use job::{Job, JobInfo, JobOptions, JobSpec, WrongJob};
pub use local::Local;
pub use tally::{Tally, add_stats};

use crate::model::{Fingerprint, HostFeedback, Item, Loss, Name, PendingItem, Request};

/// The queue of a crawl, and the record of what is done.
#[async_trait]
pub trait Scheduler: Send + Sync {
    /// Adds start requests, unless the job already has them.
    async fn seed(&self, seeds: Seeds) -> Result<()>;

    /// Waits for a request whose host may be visited. `None` once the crawl is finished or stopped.
    async fn next(&self) -> Result<Option<Lease>>;

    /// Waits for a turn at `host`, for a download that is not queued.
    async fn permit(&self, host: &str) -> Result<HostPermit>;

    /// Ends a turn.
    fn release(&self, permit: HostPermit, feedback: HostFeedback);

    /// Returns a request that was not sent to the front of its host's queue.
    fn put_back(&self, ticket: Ticket, request: Request);

    /// Records what a request came to. It waits while the feeds and tables are behind.
    async fn commit(&self, ticket: Ticket, outcome: Outcome) -> Result<()>;

    /// The counts of the whole job, as far as this process knows them.
    fn tally(&self) -> Tally;

    /// The committed items of `channel` from `position` on, in batches. Subscribe before the first commit.
    fn subscribe(&self, channel: Channel, position: u64) -> Batches;

    /// Hands out no more requests. With a `reason`, neither do the job's other workers.
    fn stop(&self, reason: Option<&str>);

    /// Why the whole job is stopping, which may be another worker's word.
    fn stop_reason(&self) -> Option<String> {
        None
    }

    /// Makes everything that was committed durable, and lets the subscriptions end.
    async fn close(&self) -> Result<Closed>;
}

/// Items in the order of their commits.
pub type Batches = BoxStream<'static, Result<Arc<[Item]>>>;

/// One numbered sequence of items.
#[derive(Clone, Debug, PartialEq)]
pub enum Channel {
    /// What passed every pipeline stage.
    Feeds,
    /// What one `sql` stage saw.
    Table(Name),
}

/// A request that one worker holds until it commits it or puts it back.
#[derive(Debug)]
pub struct Lease {
    /// The request.
    pub request: Request,
    /// The right to commit it.
    pub ticket: Ticket,
    /// The right to visit its host.
    pub permit: HostPermit,
}

/// Names a leased request.
#[derive(Debug)]
pub struct Ticket {
    id: u64,
    /// A Redis worker starts a new term whenever it loses its leases.
    term: u32,
}

/// One of a host's concurrent slots.
#[derive(Debug)]
pub struct HostPermit {
    host: Name,
    /// How many turns the host has had, this one included.
    number: u64,
    /// The host's delay when the turn began.
    delay: Duration,
    term: u32,
}

/// A request on its way into the queue.
#[derive(Debug)]
pub struct Candidate {
    /// The request.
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
}

/// A run of start requests.
#[derive(Debug)]
pub struct Seeds {
    /// Where they stand among all the start requests.
    pub range: std::ops::Range<u64>,
    /// Those of them that are to be queued.
    pub requests: Vec<Candidate>,
    /// Whether no more follow.
    pub is_last: bool,
}

/// Everything that one request came to.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Its links, or its own next hop or attempt.
    pub requests: Vec<Candidate>,
    /// Its items.
    pub pending_items: Vec<PendingItem>,
    /// Whether a final response came, whatever its status.
    pub is_page: bool,
    /// Whether a callback or an errback ran.
    pub is_handled: bool,
    /// The conversions and expressions that failed.
    pub errors: u64,
    /// Whether it gave items but could be read only in part: a gap that no retry may fill, lest they come twice.
    pub is_partial: bool,
    /// The request, if it was given up with no errback.
    pub failed: Option<GivenUp>,
}

/// A request that `--retry-failed` can queue again.
#[derive(Debug)]
pub struct GivenUp {
    /// The request, ready for a fresh attempt.
    pub request: Request,
    /// What giving it up costs the crawl.
    pub loss: Loss,
}

/// How a scheduler was left.
#[derive(Debug, Default)]
pub struct Closed {
    /// The final counts.
    pub tally: Tally,
    /// The stats of the job's earlier runs and other workers.
    pub other_stats: BTreeMap<String, u64>,
}
