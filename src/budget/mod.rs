//! `memory_budget`: a bound on the bytes that the pages under way hold.
//!
//! A quarter of it is for bodies that are still arriving. A body that does not fit goes on into a temporary file, so
//! that no download ever waits: a stalled one would time out, or block its HTTP/2 connection for the others.
//!
//! The rest is for pages from the end of their download to their commit: the body, its tree, the items and the new
//! requests. A page waits for its share once, holding none, and one that is larger than the whole goes alone. So
//! nothing can deadlock.
//!
//! Each worker's share is task-local, which spares the downloader's layers from passing it along. Outside
//! [`Budget::scope`], nothing is counted and nothing waits.

mod estimate;
mod spool;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::{Mutex, Notify};

pub use self::estimate::{cost_of_body, cost_of_output};
pub use self::spool::Spool;

pub struct Budget {
    arriving: Pool,
    reading: Pool,
    /// Pages wait in order, or small ones would starve a large one.
    queue: Mutex<()>,
    waiting: AtomicUsize,
    freed: Notify,
}

struct Pool {
    limit: usize,
    used: AtomicUsize,
}

/// What one worker holds of the budget.
struct Share {
    budget: Arc<Budget>,
    arriving: Cell<usize>,
    reading: Cell<usize>,
    phase: Cell<Phase>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Downloading,
    /// Its body has arrived, and waits for room.
    Waiting,
    /// What it downloads now, such as a stored file or a rendered page's script, neither counts nor waits.
    Exempt,
}

tokio::task_local! {
    static SHARE: Share;
}

impl Budget {
    /// 0 is no limit.
    pub fn new(bytes: u64) -> Self {
        let bytes = usize::try_from(bytes).ok().filter(|&bytes| bytes > 0).unwrap_or(usize::MAX);
        let pool = |limit| Pool { limit, used: AtomicUsize::new(0) };
        let (queue, waiting, freed) = Default::default();
        Self { arriving: pool(bytes / 4), reading: pool(bytes - bytes / 4), queue, waiting, freed }
    }

    /// Runs a worker, which holds nothing yet.
    pub fn scope<F: Future>(self: Arc<Self>, worker: F) -> impl Future<Output = F::Output> {
        let share = Share { budget: self, arriving: Cell::new(0), reading: Cell::new(0), phase: Phase::Exempt.into() };
        SHARE.scope(share, worker)
    }

    /// Takes `bytes` of the reading pool if they fit, or if it is empty.
    fn try_take(&self, bytes: usize) -> bool {
        let Pool { limit, used } = &self.reading;
        let fitting = |used: usize| used.checked_add(bytes).filter(|total| total <= limit || used == 0);
        used.try_update(SeqCst, SeqCst, fitting).is_ok()
    }

    async fn take_in_turn(&self, bytes: usize) {
        struct Waiting<'a>(&'a AtomicUsize);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }
        self.waiting.fetch_add(1, SeqCst);
        let _waiting = Waiting(&self.waiting);
        let _first_in_line = self.queue.lock().await;
        while !self.try_take(bytes) {
            self.freed.notified().await;
        }
    }
}

impl Pool {
    /// Changes one worker's part to `bytes`, whatever the limit, and tells whether that freed any.
    fn resize(&self, part: &Cell<usize>, bytes: usize) -> bool {
        let held = part.replace(bytes);
        if bytes != held {
            self.used.fetch_add(bytes.wrapping_sub(held), SeqCst);
        }
        bytes < held
    }
}

impl Share {
    fn hold(&self, bytes: usize) {
        let budget = &self.budget;
        budget.arriving.resize(&self.arriving, 0);
        if budget.reading.resize(&self.reading, bytes) && budget.waiting.load(SeqCst) > 0 {
            budget.freed.notify_one();
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.hold(0);
    }
}

/// Makes this worker's next download count against the budget.
pub fn begin_download() {
    _ = SHARE.try_with(|share| share.phase.set(Phase::Downloading));
}

/// Ends the download, and sets this worker's share to `bytes`. They are in use already, so it does not wait.
pub fn hold(bytes: usize) {
    _ = SHARE.try_with(|share| {
        share.phase.set(Phase::Exempt);
        share.hold(bytes);
    });
}

/// Waits until a page that costs `bytes` may be read, and makes that this worker's share.
pub async fn wait_for_room(bytes: usize) {
    let full_budget = SHARE.try_with(|share| {
        let budget = &share.budget;
        if share.phase.get() != Phase::Downloading {
            return None;
        }
        // A robots.txt may have been read on the way to the page.
        if budget.reading.resize(&share.reading, 0) {
            budget.freed.notify_one();
        }
        if budget.waiting.load(SeqCst) == 0 && budget.try_take(bytes) {
            share.reading.set(bytes);
            return None;
        }
        share.phase.set(Phase::Waiting);
        Some(budget.clone())
    });
    let Ok(Some(budget)) = full_budget else { return };
    Box::pin(budget.take_in_turn(bytes)).await;
    SHARE.with(|share| {
        share.reading.set(bytes);
        share.phase.set(Phase::Downloading);
    });
}

/// Whether this worker's body has arrived and only waits for room, which is no reason to time it out.
pub fn is_waiting() -> bool {
    SHARE.try_with(|share| share.phase.get() == Phase::Waiting).unwrap_or(false)
}

/// Whether this worker may keep `bytes` of an arriving body in memory. If not, it holds none from now on.
fn try_keep_arriving(bytes: usize) -> bool {
    let kept = SHARE.try_with(|share| {
        let pool = &share.budget.arriving;
        if share.phase.get() == Phase::Exempt {
            return true;
        }
        pool.resize(&share.arriving, bytes);
        let fits = pool.used.load(SeqCst) <= pool.limit;
        if !fits {
            pool.resize(&share.arriving, 0);
        }
        fits
    });
    kept.unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pages_of_any_size_all_get_through_and_only_a_lone_one_exceeds_the_budget() {
        let budget = Arc::new(Budget::new(4000));
        let workers = (0..20).map(|seed| {
            let watched = budget.clone();
            tokio::spawn(budget.clone().scope(async move {
                let mut rng = fastrand::Rng::with_seed(seed);
                for _ in 0..50 {
                    let bytes = rng.usize(..5000);
                    begin_download();
                    wait_for_room(bytes).await;
                    assert!(watched.reading.used.load(SeqCst) <= bytes.max(3000));
                    tokio::task::yield_now().await;
                    hold(0);
                }
            }))
        });
        for worker in workers.collect::<Vec<_>>() {
            worker.await.unwrap();
        }
        assert_eq!(budget.reading.used.load(SeqCst), 0);
    }
}
