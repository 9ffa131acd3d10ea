//! Which host may go next. The clock is an argument, so that this can be tested without waiting.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::queue::{Popped, Queue, Usage};
use super::spill::{Loaded, Spill};
use crate::model::{HostFeedback, Name};
use crate::scheduler::HostPermit;
use crate::scheduler::pace::{Pace, Politeness};

/// The queues spill to disk when together they pass this many bytes.
const QUEUE_MEMORY: usize = 16 << 20;
/// Together, the hosts hold about this many bytes that were read back from disk.
const READ_AHEAD: usize = 4 << 20;
const MOST_READ_AHEAD: usize = 64 << 10;
/// A host with nothing to do is forgotten after this long, so that broad crawls stay small.
const IDLE_LIFE: Duration = Duration::from_secs(60);

pub struct Hosts {
    politeness: Politeness,
    usage: Usage,
    hosts: HashMap<Name, Host>,
    /// Hosts that may go now. The least busy is first, so that slow ones cannot take every worker.
    ready: BTreeMap<(u32, u64), Name>,
    /// Hosts that wait for their delay to pass, or to be forgotten.
    resting: BTreeSet<(Instant, Name)>,
    /// Retries that wait out their back-off.
    held: BTreeMap<(Instant, u64), (Name, i64, Vec<u8>)>,
    /// Breaks ties by age.
    stamp: u64,
}

struct Host {
    name: Name,
    queue: Queue,
    /// Downloads outside the queue. They go first, since a page is waiting for each.
    callers: VecDeque<oneshot::Sender<HostPermit>>,
    pace: Pace,
    delay: Duration,
    crawl_delay: Duration,
    is_probed: bool,
    /// Whether a worker is reading its next entries from disk.
    is_loading: bool,
    active: u32,
    permits: u64,
    last_start: Instant,
    due: Instant,
    paused_until: Instant,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Its next change comes when a permit is released, or its entries are loaded.
    Busy,
    Ready(u32, u64),
    Resting(Instant),
}

impl Host {
    fn has_room(&self) -> bool {
        self.active < if self.is_probed { self.pace.concurrency } else { 1 }
    }

    fn free_at(&self) -> Instant {
        self.due.max(self.paused_until)
    }

    fn is_idle(&self) -> bool {
        self.active == 0 && self.queue.is_empty() && self.callers.is_empty()
    }

    fn grant_permit(&mut self, now: Instant) -> HostPermit {
        self.active += 1;
        self.permits += 1;
        self.last_start = now;
        self.due = now + self.pace.gap(self.delay, self.crawl_delay);
        HostPermit { host: self.name.clone(), number: self.permits, delay: self.delay, term: 0 }
    }
}

impl Hosts {
    pub fn new(politeness: Politeness) -> Self {
        let (usage, hosts, ready, resting, held) = Default::default();
        Self { politeness, usage, hosts, ready, resting, held, stamp: 0 }
    }

    pub fn push(&mut self, host: &str, priority: i64, entry: &[u8], now: Instant) {
        self.add_host(host, now);
        let Some(queue) = self.hosts.get_mut(host).map(|host| &mut host.queue) else { return };
        let was_empty = queue.is_empty();
        queue.push(priority, entry, &mut self.usage);
        if was_empty {
            self.reschedule(host, now);
        }
    }

    pub fn push_at(&mut self, host: &str, priority: i64, entry: &[u8], at: Instant) {
        self.stamp += 1;
        self.held.insert((at, self.stamp), (host.into(), priority, entry.to_owned()));
    }

    /// Takes the entries out of memory if they have grown too many. They must be written before any is loaded.
    pub fn spill_if_large(&mut self) -> Option<Spill> {
        let is_large = self.usage.in_memory >= QUEUE_MEMORY;
        is_large.then(|| self.usage.spill(self.hosts.values_mut().map(|host| &mut host.queue)))
    }

    /// The next entry, with a permit for its host. If it is on disk, the host waits for [`Hosts::loaded`].
    pub fn pop(&mut self, now: Instant) -> io::Result<Option<(Popped, HostPermit)>> {
        let read_ahead = MOST_READ_AHEAD.min(READ_AHEAD / self.hosts.len().max(1));
        let Some(host) = self.ready.first_key_value().and_then(|(_, name)| self.hosts.get_mut(name)) else {
            return Ok(None);
        };
        let Some(popped) = host.queue.pop(&mut self.usage, read_ahead)? else { return Ok(None) };
        host.is_loading = matches!(popped, Popped::OnDisk(_));
        let permit = host.grant_permit(now);
        self.reschedule(&permit.host, now);
        Ok(Some((popped, permit)))
    }

    pub fn loaded(&mut self, name: &str, loaded: Loaded, now: Instant) {
        let Some(host) = self.hosts.get_mut(name) else { return };
        host.queue.loaded(loaded, &mut self.usage);
        host.is_loading = false;
        self.reschedule(name, now);
    }

    pub fn call(&mut self, host: &str, now: Instant) -> oneshot::Receiver<HostPermit> {
        let (sender, receiver) = oneshot::channel();
        self.add_host(host, now);
        if let Some(host) = self.hosts.get_mut(host) {
            host.callers.push_back(sender);
        }
        self.reschedule(host, now);
        receiver
    }

    pub fn release(&mut self, permit: &HostPermit, feedback: &HostFeedback, now: Instant) {
        let Some(host) = self.hosts.get_mut(&permit.host) else { return };
        host.active -= 1;
        host.is_probed |= feedback.used_network;
        let before = (host.delay, host.crawl_delay);
        host.delay = self.politeness.throttle(permit, feedback).unwrap_or(host.delay);
        host.crawl_delay = feedback.crawl_delay.unwrap_or(host.crawl_delay);
        if !feedback.used_network && permit.number == host.permits {
            host.due = now;
            // With no delay to learn, cached pages need not go one by one.
            host.is_probed |= host.crawl_delay.is_zero();
        } else if before != (host.delay, host.crawl_delay) {
            host.due = host.last_start + host.pace.gap(host.delay, host.crawl_delay);
        }
        host.paused_until = host.paused_until.max(now + feedback.pause.unwrap_or_default());
        self.reschedule(&permit.host, now);
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// When [`Hosts::advance`] next has something to do.
    pub fn next_alarm(&self) -> Option<Instant> {
        let resting = self.resting.first().map(|&(at, _)| at);
        resting.into_iter().chain(self.held.first_key_value().map(|(&(at, _), _)| at)).min()
    }

    pub fn advance(&mut self, now: Instant) {
        while let Some(held) = self.held.first_entry().filter(|held| held.key().0 <= now) {
            let (host, priority, entry) = held.remove();
            self.push(&host, priority, &entry, now);
        }
        while let Some((at, name)) = self.resting.first().filter(|(at, _)| *at <= now).cloned() {
            if self.hosts.get(&name).is_none_or(Host::is_idle) {
                self.hosts.remove(&name);
                self.resting.remove(&(at, name));
            } else {
                self.reschedule(&name, now);
            }
        }
    }

    fn add_host(&mut self, name: &str, now: Instant) {
        if self.hosts.contains_key(name) {
            return;
        }
        let (name, pace) = (Name::from(name), self.politeness.pace(Some(name)));
        let host = Host {
            name: name.clone(),
            queue: Queue::default(),
            callers: VecDeque::new(),
            pace,
            delay: pace.delay.0,
            crawl_delay: Duration::ZERO,
            is_probed: !self.politeness.probes(),
            is_loading: false,
            active: 0,
            permits: 0,
            last_start: now,
            due: now,
            paused_until: now,
            place: Place::Busy,
        };
        self.hosts.insert(name, host);
    }

    /// Serves the host's callers as far as it can, then files it where it now belongs.
    fn reschedule(&mut self, name: &str, now: Instant) {
        let Some(host) = self.hosts.get_mut(name) else { return };
        while host.has_room()
            && host.free_at() <= now
            && let Some(caller) = host.callers.pop_front()
        {
            let is_gone = caller.send(host.grant_permit(now)).is_err();
            host.active -= u32::from(is_gone);
        }
        match host.place {
            Place::Busy => {}
            Place::Ready(active, stamp) => drop(self.ready.remove(&(active, stamp))),
            Place::Resting(at) => drop(self.resting.remove(&(at, host.name.clone()))),
        }
        self.stamp += 1;
        host.place = if host.is_idle() {
            Place::Resting(host.free_at().max(now) + IDLE_LIFE)
        } else if host.is_loading || !host.has_room() || (host.queue.is_empty() && host.callers.is_empty()) {
            Place::Busy
        } else if host.free_at() > now {
            Place::Resting(host.free_at())
        } else {
            Place::Ready(host.active, self.stamp)
        };
        match host.place {
            Place::Busy => {}
            Place::Ready(active, stamp) => drop(self.ready.insert((active, stamp), host.name.clone())),
            Place::Resting(at) => drop(self.resting.insert((at, host.name.clone()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::settings::Settings;

    const SECOND: Duration = Duration::from_secs(1);
    const SENT: HostFeedback = HostFeedback { used_network: true, answer: None, crawl_delay: None, pause: None };

    /// Hosts with 20 requests each.
    fn hosts(names: &[&str], overrides: serde_json::Value, now: Instant) -> Hosts {
        let mut settings = Settings { robotstxt_obey: false, randomize_download_delay: false, ..Settings::default() };
        for (name, value) in overrides.as_object().unwrap() {
            settings.set(name, value.clone()).unwrap();
        }
        let mut hosts = Hosts::new(Politeness(Arc::new(settings)));
        for name in names {
            (0..20).for_each(|_| hosts.push(name, 0, &4u32.to_le_bytes(), now));
        }
        hosts
    }

    fn drain(hosts: &mut Hosts, now: Instant) -> Vec<HostPermit> {
        hosts.advance(now);
        std::iter::from_fn(|| hosts.pop(now).unwrap().map(|(_, permit)| permit)).collect()
    }

    #[test]
    fn each_host_has_its_own_concurrency_and_the_least_busy_goes_first() {
        let now = Instant::now();
        let mut hosts = hosts(&["a", "b"], json!({ "download_slots": { "B": { "concurrency": 2 } } }), now);
        let order: String = drain(&mut hosts, now).iter().map(|permit| &*permit.host).collect();
        assert_eq!(order, "ababaaaaaa");
    }

    #[test]
    fn a_delay_spaces_starts_unless_the_permit_used_no_network() {
        let now = Instant::now();
        let mut hosts = hosts(&["a"], json!({ "download_delay": 1 }), now);
        assert_eq!(drain(&mut hosts, now).len(), 1);
        assert_eq!(hosts.next_alarm(), Some(now + SECOND));
        let [cached] = &drain(&mut hosts, now + SECOND)[..] else { panic!("one permit a second") };
        hosts.release(cached, &HostFeedback::default(), now + SECOND);
        assert_eq!(drain(&mut hosts, now + SECOND).len(), 1);
    }

    #[test]
    fn the_first_request_goes_alone_and_its_crawl_delay_holds() {
        let now = Instant::now();
        let mut hosts = hosts(&["a"], json!({ "robotstxt_obey": true }), now);
        let [probe] = &drain(&mut hosts, now)[..] else { panic!("one permit before robots.txt is known") };
        hosts.release(probe, &HostFeedback { crawl_delay: Some(2 * SECOND), ..SENT }, now);
        assert!(drain(&mut hosts, now + SECOND).is_empty());
        assert_eq!(drain(&mut hosts, now + 2 * SECOND).len(), 1);
    }

    #[test]
    fn a_pause_holds_one_host_and_its_callers() {
        let now = Instant::now();
        let mut hosts = hosts(&["a", "b"], json!({ "concurrent_requests_per_domain": 1 }), now);
        let [a, b] = &drain(&mut hosts, now)[..] else { panic!("one permit each") };
        let mut caller = hosts.call("a", now);
        hosts.release(a, &HostFeedback { pause: Some(SECOND), ..SENT }, now);
        hosts.release(b, &SENT, now);
        assert_eq!(&*drain(&mut hosts, now)[0].host, "b");
        assert!(caller.try_recv().is_err());
        assert!(drain(&mut hosts, now + SECOND).is_empty());
        assert!(caller.try_recv().is_ok());
    }

    #[test]
    fn idle_hosts_are_forgotten() {
        let now = Instant::now();
        let mut hosts = hosts(&["a"], json!({ "concurrent_requests_per_domain": 0 }), now);
        drain(&mut hosts, now).iter().for_each(|permit| hosts.release(permit, &SENT, now));
        hosts.advance(now + IDLE_LIFE);
        assert!(hosts.hosts.is_empty() && hosts.next_alarm().is_none());
    }
}
