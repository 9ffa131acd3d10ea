//! What the crawls of one process can share.

use std::fmt;
use std::io;
use std::sync::Arc;

use super::shared_hosts::SharedHosts;
use super::threads::Threads;
use crate::budget::Budget;
use crate::downloader::Pool;
use crate::model::Name;
use crate::settings::Settings;

/// Threads, connections, the memory budget and each host's politeness, for crawls that run side by side or one after another.
///
/// Give each of them a clone in [`Options::shared`](super::Options::shared). A host then sees them as one crawl.
#[derive(Clone)]
pub struct Shared {
    pub(super) threads: Arc<Threads>,
    pub(super) budget: Arc<Budget>,
    /// `None` for a crawl that runs alone, whose scheduler is all the politeness that it needs.
    pub(super) hosts: Option<Arc<SharedHosts>>,
    pub(super) pool: Option<Arc<Pool>>,
    /// Held while writing to a pipe, so that two crawls' lines do not mix.
    pub(super) stream_lock: Arc<tokio::sync::Mutex<()>>,
}

impl Shared {
    /// Starts the threads. `settings` give the `memory_budget`.
    pub fn new(settings: &Settings) -> io::Result<Self> {
        Ok(Self { hosts: Some(Arc::default()), pool: Some(Arc::new(Pool::new(settings))), ..Self::for_one(settings)? })
    }

    pub(super) fn for_one(settings: &Settings) -> io::Result<Self> {
        Ok(Self {
            threads: Arc::new(Threads::start()?),
            budget: Arc::new(Budget::new(settings.memory_budget)),
            hosts: None,
            pool: None,
            stream_lock: Arc::default(),
        })
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}

tokio::task_local! {
    pub(super) static SPIDER: Name;
}

/// The spider for which the calling task works, so that a logger can say whose line it is.
pub fn current_spider() -> Option<Name> {
    SPIDER.try_with(Name::clone).ok()
}
