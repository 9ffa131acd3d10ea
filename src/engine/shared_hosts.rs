//! Politeness across spiders. Each has its own scheduler, so without this a host would get the sum of their rates.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::{HostFeedback, Name};
use crate::scheduler::{HostPermit, Politeness};

/// Idle hosts are forgotten whenever the table has grown by this many, so that broad crawls stay small.
const SWEEP_EVERY: usize = 4096;

#[derive(Default)]
pub struct SharedHosts(Mutex<HashMap<Name, Arc<Host>>>);

struct Host {
    /// Requests wait in order, which gives each spider its turn.
    queue: tokio::sync::Mutex<()>,
    released: Notify,
    state: Mutex<State>,
}

struct State {
    /// The one spider that has used the host, whose own scheduler is then enough.
    only_spider: Option<Name>,
    active: u32,
    last_start: Instant,
    due: Instant,
    paused_until: Instant,
    crawl_delay: Duration,
}

/// One spider's way to the shared hosts.
#[derive(Clone)]
pub struct HostSharing {
    pub hosts: Arc<SharedHosts>,
    pub spider: Name,
    pub politeness: Politeness,
}

/// One request under way at a shared host.
pub struct Slot {
    host: Arc<Host>,
    started: Instant,
}

/// Waits until the other spiders' requests, if there are any, leave room for one at this spider's pace.
pub async fn acquire(sharing: Option<&HostSharing>, host: &str, permit: &HostPermit) -> Option<Slot> {
    Some(Box::pin(sharing?.acquire(host, permit)).await)
}

impl HostSharing {
    async fn acquire(&self, name: &str, permit: &HostPermit) -> Slot {
        let (host, pace) = (self.host(name), self.politeness.pace(Some(name)));
        let _first_in_line = host.queue.lock().await;
        loop {
            let (now, free_at) = {
                let (now, mut state) = (Instant::now(), host.state.lock());
                state.only_spider.take_if(|only| *only != self.spider);
                let free_at = state.due.max(state.paused_until);
                if state.only_spider.is_some() || (state.active < pace.concurrency && free_at <= now) {
                    state.active += 1;
                    (state.last_start, state.due) = (now, now + pace.gap(permit.delay(), state.crawl_delay));
                    return Slot { host: host.clone(), started: now };
                }
                (now, free_at)
            };
            if free_at > now {
                _ = tokio::time::timeout_at(free_at.into(), host.released.notified()).await;
            } else {
                host.released.notified().await;
            }
        }
    }

    fn host(&self, name: &str) -> Arc<Host> {
        let mut hosts = self.hosts.0.lock();
        if let Some(host) = hosts.get(name) {
            return host.clone();
        }
        let now = Instant::now();
        if hosts.len().is_multiple_of(SWEEP_EVERY) {
            hosts.retain(|_, host| {
                let state = host.state.lock();
                Arc::strong_count(host) > 1 || state.due.max(state.paused_until) > now
            });
        }
        let state = State {
            only_spider: Some(self.spider.clone()),
            active: 0,
            last_start: now,
            due: now,
            paused_until: now,
            crawl_delay: Duration::ZERO,
        };
        let host =
            Arc::new(Host { queue: tokio::sync::Mutex::default(), released: Notify::new(), state: state.into() });
        hosts.insert(name.into(), host.clone());
        host
    }
}

impl Slot {
    /// Passes on what the host asked for, which holds for every spider.
    pub fn release(self, feedback: &HostFeedback) {
        let (now, mut state) = (Instant::now(), self.host.state.lock());
        state.crawl_delay = feedback.crawl_delay.unwrap_or(state.crawl_delay);
        state.paused_until = state.paused_until.max(now + feedback.pause.unwrap_or_default());
        if feedback.used_network {
            state.due = state.due.max(state.last_start + state.crawl_delay);
        } else if state.last_start == self.started {
            state.due = now;
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.host.state.lock().active -= 1;
        self.host.released.notify_one();
    }
}
