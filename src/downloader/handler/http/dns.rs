//! A cache over the system's resolver, which keeps hosts files and VPNs working.
//!
//! A look-up blocks a thread and cannot be cancelled. So each gets a thread of its own, outside the pool that file
//! access needs, and a name is never looked up twice at once, however many requests have given up waiting for it.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore, watch};
use url::Host;

use super::Error;
use crate::model::{Failure, FailureKind};

/// The system's resolver does not tell a record's own lifetime.
const LIFETIME: Duration = Duration::from_secs(300);
const MAX_NAMES: usize = 10_000;
const MAX_THREADS: usize = 1024;

type Answer = Result<Vec<IpAddr>, Failure>;
type Ask = fn(&str) -> io::Result<Vec<IpAddr>>;

/// One look-up, shared by everyone who asks for the name while it lasts.
struct Lookup {
    started: Instant,
    /// Set once it has a thread.
    answer: OnceCell<watch::Receiver<Option<Answer>>>,
}

impl Lookup {
    fn is_running(&self) -> bool {
        self.answer.get().is_some_and(|answer| answer.borrow().is_none())
    }

    fn is_usable(&self) -> bool {
        let has_failed = self.answer.get().is_some_and(|answer| matches!(*answer.borrow(), Some(Err(_))));
        self.is_running() || !has_failed && self.started.elapsed() < LIFETIME
    }
}

pub struct Resolver {
    lookups: Mutex<HashMap<Box<str>, Arc<Lookup>>>,
    threads: Arc<Semaphore>,
    timeout: Duration,
    ask: Ask,
}

impl Resolver {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self {
            lookups: Mutex::default(),
            threads: Arc::new(Semaphore::new(MAX_THREADS)),
            timeout: timeout.unwrap_or(Duration::MAX),
            ask: |name| Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect()),
        }
    }

    /// At least one address. Waiting for a thread does not count towards `dns_timeout`.
    pub async fn resolve(&self, host: &Host<impl AsRef<str>>) -> Result<Vec<IpAddr>, Error> {
        let name = match host {
            &Host::Ipv4(address) => return Ok(vec![address.into()]),
            &Host::Ipv6(address) => return Ok(vec![address.into()]),
            Host::Domain(name) => name.as_ref(),
        };
        let lookup = self.lookup(name);
        let mut answer = lookup.answer.get_or_try_init(|| self.start(name)).await?.clone();
        let answered = tokio::time::timeout(self.timeout, answer.wait_for(Option::is_some)).await;
        let answer = answered.ok().and_then(|answer| answer.ok()?.clone()).unwrap_or_else(|| {
            Err(failure(format!("looking up the host name took over {} s (dns_timeout)", self.timeout.as_secs_f64())))
        });
        answer.map_err(Error::Transient)
    }

    /// Makes the next request ask again, since the host may have moved.
    pub fn forget(&self, name: &str) {
        let mut lookups = self.lookups.lock();
        if lookups.get(name).is_some_and(|lookup| !lookup.is_running()) {
            lookups.remove(name);
        }
    }

    fn lookup(&self, name: &str) -> Arc<Lookup> {
        let mut lookups = self.lookups.lock();
        if let Some(lookup) = lookups.get(name).filter(|lookup| lookup.is_usable()) {
            return lookup.clone();
        }
        if lookups.len() >= MAX_NAMES {
            lookups.retain(|_, lookup| lookup.is_running());
        }
        let lookup = Arc::new(Lookup { started: Instant::now(), answer: OnceCell::new() });
        lookups.insert(name.into(), lookup.clone());
        lookup
    }

    async fn start(&self, name: &str) -> Result<watch::Receiver<Option<Answer>>, Error> {
        let permit = self.threads.clone().acquire_owned().await;
        let ((sender, receiver), name, ask) = (watch::channel(None), name.to_owned(), self.ask);
        let spawned = std::thread::Builder::new().name("dns".into()).stack_size(512 << 10).spawn(move || {
            sender.send_replace(Some(explain(ask(&name))));
            drop(permit);
        });
        spawned
            .map_err(|error| Error::Transient(failure(format!("no thread could look up the host name: {error}"))))?;
        Ok(receiver)
    }
}

fn explain(found: io::Result<Vec<IpAddr>>) -> Answer {
    let addresses = found.map_err(|error| {
        let words = error.to_string();
        failure(format!("the host name could not be resolved ({})", words.rsplit(": ").next().unwrap_or_default()))
    })?;
    if addresses.is_empty() { Err(failure("the host name has no address".into())) } else { Ok(addresses) }
}

fn failure(message: String) -> Failure {
    Failure::new(FailureKind::Dns, message)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

    use super::*;

    #[tokio::test]
    async fn an_address_is_kept_until_it_is_forgotten() {
        static ASKED: AtomicU8 = AtomicU8::new(1);
        let resolver =
            Resolver { ask: |_| Ok(vec![[127, 0, 0, ASKED.fetch_add(1, SeqCst)].into()]), ..Resolver::new(None) };
        let address = async || resolver.resolve(&Host::Domain("a.test")).await.unwrap()[0].to_string();
        assert_eq!([address().await, address().await], ["127.0.0.1"; 2]);
        resolver.forget("a.test");
        assert_eq!(address().await, "127.0.0.2");
    }

    #[tokio::test]
    async fn a_name_that_hangs_holds_one_thread_however_often_it_is_asked_for() {
        let hang: Ask = |_| loop {
            std::thread::park();
        };
        let resolver = Resolver { ask: hang, ..Resolver::new(Some(Duration::from_millis(1))) };
        for _ in 0..5 {
            assert!(resolver.resolve(&Host::Domain("a.test")).await.is_err());
            resolver.forget("a.test");
        }
        assert_eq!(resolver.threads.available_permits(), MAX_THREADS - 1);
    }
}
