//! A cache over the system's resolver, which keeps hosts files and VPNs working.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use url::Host;

use super::Error;
use crate::model::FailureKind;

/// The system's resolver does not tell a record's own lifetime.
const LIFETIME: Duration = Duration::from_secs(300);
const MAX_NAMES: usize = 10_000;

/// One look-up, shared by everyone who asks for the name while it lasts.
struct Lookup {
    started: Instant,
    answer: OnceCell<Result<Vec<IpAddr>, String>>,
}

impl Lookup {
    fn is_usable(&self) -> bool {
        self.started.elapsed() < LIFETIME && !matches!(self.answer.get(), Some(Err(_)))
    }
}

pub struct Resolver {
    lookups: Mutex<HashMap<Box<str>, Arc<Lookup>>>,
    timeout: Duration,
}

impl Resolver {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self { lookups: Mutex::default(), timeout: timeout.unwrap_or(Duration::MAX) }
    }

    /// At least one address.
    pub async fn resolve(&self, host: Host<&str>) -> Result<Vec<IpAddr>, Error> {
        let name = match host {
            Host::Ipv4(address) => return Ok(vec![address.into()]),
            Host::Ipv6(address) => return Ok(vec![address.into()]),
            Host::Domain(name) => name,
        };
        let lookup = self.lookup(name);
        let answer = lookup.answer.get_or_init(|| self.ask_system(name)).await;
        answer.clone().map_err(|message| Error::transient(FailureKind::Dns, message))
    }

    fn lookup(&self, name: &str) -> Arc<Lookup> {
        let mut lookups = self.lookups.lock();
        if let Some(lookup) = lookups.get(name).filter(|lookup| lookup.is_usable()) {
            return lookup.clone();
        }
        if lookups.len() >= MAX_NAMES {
            lookups.clear();
        }
        let lookup = Arc::new(Lookup { started: Instant::now(), answer: OnceCell::new() });
        lookups.insert(name.into(), lookup.clone());
        lookup
    }

    async fn ask_system(&self, name: &str) -> Result<Vec<IpAddr>, String> {
        let Ok(found) = tokio::time::timeout(self.timeout, tokio::net::lookup_host((name, 0))).await else {
            return Err(format!("looking up the host name took over {} s (dns_timeout)", self.timeout.as_secs_f64()));
        };
        let found = found.map_err(|error| {
            let words = error.to_string();
            format!("the host name could not be resolved ({})", words.rsplit(": ").next().unwrap_or_default())
        })?;
        let addresses: Vec<_> = found.map(|address| address.ip()).collect();
        if addresses.is_empty() { Err("the host name has no address".to_owned()) } else { Ok(addresses) }
    }
}
