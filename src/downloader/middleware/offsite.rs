//! `allowed_domains`.

use std::sync::Arc;

use anyhow::Context;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use url::Url;

use crate::model::{Failure, FailureKind, Fingerprint, Request, redact};
use crate::stats::{Counter, Stats};

const REASON: &str = "outside allowed_domains";

/// Hosts with their subdomains, each on one port or on all.
#[derive(Default)]
pub struct Domains(HashMap<String, Vec<Option<u16>>>);

impl Domains {
    /// Takes entries as people write them: with capitals, a scheme, a path, a leading dot or `*.`.
    pub fn new(entries: &[String]) -> anyhow::Result<Self> {
        let mut domains = Self::default();
        for entry in entries {
            let (host, port) = parse_entry(entry).with_context(|| format!("`{}` is not a domain", redact(entry)))?;
            domains.0.entry(host).or_default().push(port);
        }
        Ok(domains)
    }

    pub fn covers(&self, url: &Url) -> bool {
        let is_on =
            |ports: &Vec<Option<u16>>| ports.iter().any(|&port| port.is_none() || port == url.port_or_known_default());
        !self.0.is_empty() && host_and_parents(url).any(|domain| self.0.get(domain).is_some_and(is_on))
    }
}

fn parse_entry(entry: &str) -> Option<(String, Option<u16>)> {
    let entry = entry.trim();
    let address = entry.split_once("://").map_or(entry, |(_, rest)| rest).trim_start_matches(['*', '.']);
    if let Ok(bare) = address.parse::<std::net::Ipv6Addr>() {
        return Some((url::Host::<String>::Ipv6(bare).to_string(), None));
    }
    // A URL forgets its scheme's default port, so one of the two remembers any port.
    let [http, https] = ["http", "https"].map(|scheme| Url::parse(&format!("{scheme}://{address}")).ok());
    let (http, https) = http.zip(https)?;
    Some((http.host_str()?.trim_end_matches('.').to_owned(), http.port().or(https.port())))
}

/// `a.b.test`, `b.test`, `test`. An IP address has no parents.
pub fn host_and_parents(url: &Url) -> impl Iterator<Item = &str> {
    let has_parents = url.domain().is_some();
    let host = url.host_str().map(|host| host.trim_end_matches('.'));
    std::iter::successors(host, move |host| host.split_once('.').filter(|_| has_parents).map(|(_, parent)| parent))
}

pub struct Offsite {
    allowed: Domains,
    refused_hosts: Mutex<HashSet<Fingerprint>>,
    stats: Arc<Stats>,
}

impl Offsite {
    pub fn new(allowed_domains: &[String], stats: Arc<Stats>) -> anyhow::Result<Self> {
        let allowed = Domains::new(allowed_domains).context("cannot use allowed_domains")?;
        Ok(Self { allowed, refused_hosts: Mutex::default(), stats })
    }

    pub fn is_enabled(&self) -> bool {
        !self.allowed.0.is_empty()
    }

    /// Whether `allowed_domains` names the host of `url`.
    pub fn names(&self, url: &Url) -> bool {
        self.allowed.covers(url)
    }

    /// For a request that is not yet queued, which is skipped without an errback.
    pub fn admits(&self, request: &Request) -> bool {
        let is_refused = self.refuses(request);
        if is_refused {
            self.stats.skip(Counter::OffsiteFiltered, REASON, request.shown_url());
        }
        !is_refused
    }

    /// For a request that is about to be sent, which fails, so that its errback runs.
    pub fn check(&self, request: &Request) -> Result<(), Failure> {
        if !self.refuses(request) {
            return Ok(());
        }
        self.stats.add(Counter::OffsiteFiltered, 1);
        Err(Failure::new(FailureKind::Offsite, REASON))
    }

    fn refuses(&self, request: &Request) -> bool {
        let is_refused = self.is_enabled() && !self.names(&request.url);
        if is_refused && self.refused_hosts.lock().insert(Fingerprint::of(request.host().as_bytes())) {
            self.stats.add(Counter::OffsiteDomains, 1);
            log::debug!("Skipping requests to {}, which is {REASON}", request.host());
        }
        is_refused
    }
}

#[cfg(test)]
mod tests {
    use super::Domains;

    fn covers(entry: &str, url: &str) -> bool {
        Domains::new(&[entry.to_owned()]).unwrap().covers(&url.parse().unwrap())
    }

    #[test]
    fn entries_are_read_as_people_write_them() {
        for entry in ["shop.test", "Shop.Test", "https://shop.test/books", "*.shop.test", "shop.test:443", "shop.test."]
        {
            assert!(covers(entry, "https://www.shop.test./a"), "{entry}");
        }
        assert!(covers("bücher.test", "http://xn--bcher-kva.test/"));
        assert!(covers("::1", "http://[::1]:8000/"));
    }

    #[test]
    fn lookalikes_and_other_ports_are_outside() {
        assert!(!covers("shop.test", "http://myshop.test/"));
        assert!(!covers("shop.test", "http://shop.test.other.test/"));
        assert!(!covers("shop.test", "http://shop.test@other.test/"));
        assert!(!covers("shop.test:80", "http://shop.test:8080/"));
    }
}
