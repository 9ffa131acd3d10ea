//! The threads that download and read pages.
//!
//! Extraction does not yield, and one page can take minutes. So the workers have a runtime of their own, and signals,
//! time limits, Redis leases and the sinks stay on the caller's, where no page can hold them off.

use std::io;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;

/// Deeply nested pages and queries are bounded, but need more than the default stack in a debug build.
pub const STACK_SIZE: usize = 8 << 20;
/// A body this large takes long enough to parse that other downloads should not wait behind it.
pub const LARGE_BODY: usize = 2 << 20;
const SLOW_PAGE: Duration = Duration::from_millis(100);

pub struct Threads {
    runtime: Option<Runtime>,
    handle: Handle,
    /// Whether the last page was slow, in which case the next probably is.
    is_slow: AtomicBool,
    /// Slow pages get further threads, but no more than can run at once.
    spare: Semaphore,
}

impl Threads {
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .thread_name("crawl-worker")
            .thread_stack_size(STACK_SIZE)
            .enable_all()
            .build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            is_slow: AtomicBool::new(false),
            spare: Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)),
        })
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Runs `extract` on a body of `size` bytes. If it is likely to take long, this thread's downloads first move to
    /// another, so that they do not time out meanwhile. That costs too much to do for every page.
    pub async fn extract<T>(&self, size: usize, extract: impl FnOnce() -> T) -> T {
        let was_slow = self.is_slow.load(Relaxed);
        let timed = || {
            let started = Instant::now();
            let extracted = extract();
            if (started.elapsed() >= SLOW_PAGE) != was_slow {
                self.is_slow.store(!was_slow, Relaxed);
            }
            extracted
        };
        if size < LARGE_BODY && !was_slow {
            return timed();
        }
        let _permit = self.spare.acquire().await;
        tokio::task::block_in_place(timed)
    }
}

impl Drop for Threads {
    /// Neither an abandoned page nor a name look-up can be cancelled, and neither is worth waiting for.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
