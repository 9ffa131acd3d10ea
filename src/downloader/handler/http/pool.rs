//! Connections kept for reuse, and the bound on how many are open.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use http::header::PROXY_AUTHORIZATION;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use url::Position;

use super::Exchange;
use super::connection::Connection;
use crate::model::Fingerprint;
use crate::settings::Settings;

/// Routers forget a quiet connection without a word, and a request on it would wait for its whole timeout.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);
/// Idle connections kept beyond the number of requests that can be under way.
const SPARE_IDLE: usize = 256;
/// The most descriptors to count on, whatever the limit is.
const MOST_DESCRIPTORS: u64 = 1 << 20;

/// Where a connection leads, and as whom: an origin, by way of any proxy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    origin: Fingerprint,
    proxy: Option<Fingerprint>,
    pub has_client_certificate: bool,
    /// In a pool that several crawls share, the rules under which the connection was opened.
    pub rules: Option<(Fingerprint, bool)>,
}

impl Route {
    pub fn of(exchange: &Exchange<'_>, has_client_certificate: bool) -> Self {
        // A tunnel belongs to the login that opened it.
        let proxy = exchange.proxy.map(|proxy| match exchange.headers.get(PROXY_AUTHORIZATION) {
            Some(login) => Fingerprint::of(&[&proxy.identity.0, login.as_bytes()].concat()),
            None => proxy.identity,
        });
        Self {
            origin: Fingerprint::of(exchange.url[..Position::AfterPort].as_bytes()),
            proxy,
            has_client_certificate,
            rules: None,
        }
    }
}

/// What the pool has for a route.
pub enum Found<'p> {
    Connection(Connection),
    /// The caller opens one. With a [`Reopening`], other requests wait for it.
    Nothing(Option<Reopening<'p>>),
}

/// Marks a route whose HTTP/2 connection one request is replacing for all, for as long as it lives.
pub struct Reopening<'p> {
    pool: &'p Pool,
    route: Route,
}

impl Drop for Reopening<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().reopening.remove(&self.route);
    }
}

struct Kept {
    connection: Connection,
    last_used: Instant,
}

#[derive(Default)]
struct Idle {
    /// The most recently used comes last.
    routes: HashMap<Route, Vec<Kept>>,
    count: usize,
    reopening: HashMap<Route, watch::Sender<()>>,
}

pub struct Pool {
    idle: Mutex<Idle>,
    max_idle: usize,
    /// One for each connection that may still be opened.
    permits: Arc<Semaphore>,
    /// How many requests wait for a permit. While any does, nothing is kept.
    waiting: AtomicUsize,
}

impl Pool {
    pub fn new(settings: &Settings) -> Self {
        let max_open = max_open_connections();
        let concurrency =
            if settings.concurrent_requests == 0 { max_open } else { settings.concurrent_requests as usize };
        Self {
            idle: Mutex::default(),
            max_idle: concurrency + SPARE_IDLE,
            permits: Arc::new(Semaphore::new(max_open)),
            waiting: AtomicUsize::new(0),
        }
    }

    pub async fn take(&self, route: Route, now: Instant) -> Found<'_> {
        loop {
            match self.try_take(route, now) {
                Ok(found) => return found,
                // Nothing is ever sent, so this ends when the sender is dropped.
                Err(mut reopening) => _ = reopening.changed().await,
            }
        }
    }

    fn try_take(&self, route: Route, now: Instant) -> Result<Found<'_>, watch::Receiver<()>> {
        let idle = &mut *self.idle.lock();
        let mut was_shared = false;
        if let Some(connections) = idle.routes.get_mut(&route) {
            while let Some(kept) = connections.pop() {
                let is_fresh = now.duration_since(kept.last_used) < MAX_IDLE_TIME;
                if let Some(shared) = kept.connection.share().filter(|_| is_fresh) {
                    connections.push(Kept { last_used: now, ..kept });
                    return Ok(Found::Connection(shared));
                }
                idle.count -= 1;
                was_shared |= kept.connection.is_http2();
                if is_fresh && !kept.connection.is_http2() {
                    return Ok(Found::Connection(kept.connection));
                }
            }
        }
        if let Some(reopening) = idle.reopening.get(&route) {
            return Err(reopening.subscribe());
        }
        if was_shared {
            idle.reopening.insert(route, watch::Sender::new(()));
        }
        Ok(Found::Nothing(was_shared.then(|| Reopening { pool: self, route })))
    }

    /// Takes back a connection whose exchange ended well.
    pub fn give_back(&self, route: Route, mut connection: Connection, last_used: Instant) {
        if connection.release() {
            self.keep(route, Kept { connection, last_used });
        }
    }

    /// Offers a new HTTP/2 connection to other requests, in place of any that the route had.
    pub fn share(&self, route: Route, connection: Connection) {
        self.forget(route);
        self.keep(route, Kept { connection, last_used: Instant::now() });
    }

    pub fn forget(&self, route: Route) {
        let mut idle = self.idle.lock();
        idle.count -= idle.routes.remove(&route).map_or(0, |kept| kept.len());
    }

    pub fn clear(&self) {
        let idle = &mut *self.idle.lock();
        idle.routes.clear();
        idle.count = 0;
    }

    /// Waits until one more connection may be open.
    pub async fn make_room(&self) -> Option<OwnedSemaphorePermit> {
        let try_acquire = || self.permits.clone().try_acquire_owned().ok();
        let permit = try_acquire().or_else(|| {
            self.idle.lock().close_older_half();
            try_acquire()
        });
        if permit.is_some() {
            return permit;
        }
        let _waiting = Waiting::among(&self.waiting);
        self.clear();
        self.permits.clone().acquire_owned().await.ok()
    }

    fn keep(&self, route: Route, kept: Kept) {
        let mut idle = self.idle.lock();
        if self.waiting.load(SeqCst) > 0 {
            return;
        }
        if idle.count >= self.max_idle {
            idle.close_older_half();
        } else if idle.routes.len() >= 2 * self.max_idle {
            idle.routes.retain(|_, kept| !kept.is_empty());
        }
        idle.routes.entry(route).or_default().push(kept);
        idle.count += 1;
    }
}

impl Idle {
    /// Closing many at once keeps the cost for each constant, with no order to maintain.
    fn close_older_half(&mut self) {
        let mut times: Vec<_> = self.routes.values().flatten().map(|kept| kept.last_used).collect();
        if times.is_empty() {
            return;
        }
        let middle = times.len() / 2;
        let (_, &mut median, _) = times.select_nth_unstable(middle);
        self.routes.retain(|_, connections| {
            connections.retain(|kept| kept.last_used > median);
            !connections.is_empty()
        });
        self.count = self.routes.values().map(Vec::len).sum();
    }
}

/// Counts a waiter for as long as it lives, since its request can time out at any moment.
struct Waiting<'a>(&'a AtomicUsize);

impl<'a> Waiting<'a> {
    fn among(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// Leaves a share of the descriptor limit to feeds, databases and the resolver.
fn max_open_connections() -> usize {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(MOST_DESCRIPTORS) as usize;
    (descriptors - (descriptors / 2).min(200)).max(1)
}
