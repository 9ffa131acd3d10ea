//! Which proxy a request goes through: its own, the next in rotation, or the environment's.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use hyper_util::client::proxy::matcher::Matcher;
use parking_lot::Mutex;
use url::Url;

use super::origins::origin;
use crate::downloader::handler::http::{InvalidProxy, Proxy};
use crate::downloader::handler::{Error, Reply};
use crate::model::{FailureKind, Outgoing};
use crate::settings::Settings;

/// The first rest of a proxy that failed. It doubles with each further failure in a row.
const FIRST_REST: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(300);

pub struct Proxies {
    rotated: Vec<Proxy>,
    rotation: Mutex<Rotation>,
    environment: Option<Environment>,
}

/// The proxy of one attempt. The default is none.
#[derive(Default)]
pub struct Choice<'a> {
    proxy: Option<Cow<'a, Proxy>>,
    /// The proxy's place in the rotation.
    index: Option<usize>,
}

impl Choice<'_> {
    pub fn proxy(&self) -> Option<&Proxy> {
        self.proxy.as_deref()
    }
}

impl Proxies {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let rotated = settings.proxies.iter().map(|url| Proxy::parse(url.expose()));
        let rotated = rotated.collect::<Result<Vec<_>, _>>()?;
        let environment = (rotated.is_empty() && settings.httpproxy_enabled).then(Environment::read).flatten();
        let rotation = Rotation { health: vec![Health::default(); rotated.len()], next: 0 };
        Ok(Self { rotated, rotation: Mutex::new(rotation), environment })
    }

    pub fn is_enabled(&self) -> bool {
        !self.rotated.is_empty() || self.environment.is_some()
    }

    /// How many are in rotation.
    pub fn count(&self) -> usize {
        self.rotated.len()
    }

    /// A proxy that cannot be used is an error, never a direct connection.
    pub fn choose(&self, outgoing: &Outgoing) -> Result<Choice<'_>, Error> {
        let request = &outgoing.request;
        let unusable = |error: InvalidProxy| Error::lasting(FailureKind::Connect, error.to_string());
        let own = outgoing.proxy.as_ref().or(request.details.proxy.as_ref());
        let (proxy, index) = match (own, &self.environment) {
            (Some(url), _) => (Some(Cow::Owned(Proxy::parse(url.expose()).map_err(unusable)?)), None),
            (None, Some(environment)) => (environment.choose(&request.url)?.map(Cow::Borrowed), None),
            (None, None) if self.rotated.is_empty() => (None, None),
            (None, None) => {
                let index = self.rotation.lock().choose(Instant::now());
                (Some(Cow::Borrowed(&self.rotated[index])), Some(index))
            }
        };
        Ok(Choice { proxy, index })
    }

    /// Notes how the chosen proxy did, and tells whether the request should go through another at once.
    pub fn should_try_another(&self, choice: &Choice<'_>, outcome: &Result<Reply, Error>) -> bool {
        let Some(index) = choice.index else { return false };
        // A gateway's error or a silence may be the site's fault, so those cost the request a retry.
        let is_proxys_fault = match outcome {
            Err(Error::Proxy(_)) => true,
            Ok(reply) if reply.status == 407 => true,
            Err(Error::Transient(_)) => false,
            Ok(reply) if matches!(reply.status.as_u16(), 502..=504) => false,
            Ok(_) => {
                self.rotation.lock().health[index] = Health::default();
                return false;
            }
            Err(_) => return false,
        };
        let (mut rotation, now) = (self.rotation.lock(), Instant::now());
        if rotation.health[index].fail(now) && self.rotated.len() > 1 {
            let level = if is_proxys_fault { log::Level::Warn } else { log::Level::Debug };
            log::log!(level, "the proxy {} failed, and rests while others work", self.rotated[index].name());
        }
        is_proxys_fault && rotation.health.iter().any(|other| other.rank(now) < rotation.health[index].rank(now))
    }
}

#[derive(Clone, Default)]
struct Health {
    /// In a row.
    failures: u32,
    rests_until: Option<Instant>,
}

impl Health {
    /// 0 for a proxy at work; the higher, the less is to be hoped of it.
    fn rank(&self, now: Instant) -> u32 {
        if self.rests_until.is_some_and(|until| now < until) { self.failures } else { 0 }
    }

    /// Tells whether a rest begins.
    fn fail(&mut self, now: Instant) -> bool {
        let was_working = self.rank(now) == 0;
        if was_working {
            self.rests_until = Some(now + LONGEST_REST.min(FIRST_REST * (1 << self.failures.min(8))));
        }
        self.failures = self.failures.saturating_add(1);
        was_working
    }
}

struct Rotation {
    health: Vec<Health>,
    next: usize,
}

impl Rotation {
    /// The next one at work, or if all are resting, the one that has failed least.
    fn choose(&mut self, now: Instant) -> usize {
        let mut in_order = (self.next..self.health.len()).chain(0..self.next);
        let least_failed = in_order.clone();
        let rank = |&index: &usize| self.health[index].rank(now);
        let index = in_order.find(|index| rank(index) == 0).or_else(|| least_failed.min_by_key(rank)).unwrap_or(0);
        self.next = index + 1;
        index
    }
}

/// `http_proxy` and its kin. A malformed one fails only the requests that would use it.
struct Environment {
    http: Option<Result<Proxy, InvalidProxy>>,
    https: Option<Result<Proxy, InvalidProxy>>,
    /// Intercepts whatever `no_proxy` does not list.
    not_exempt: Matcher,
}

impl Environment {
    fn read() -> Option<Self> {
        let variable = |name: &str| {
            let mut values = [name, &name.to_ascii_uppercase()].map(std::env::var).into_iter().flatten();
            values.find(|value| !value.trim().is_empty())
        };
        let proxy = |name| {
            let url = variable(name).or_else(|| variable("all_proxy"))?;
            Some(Proxy::parse(&url))
        };
        let (http, https) = (proxy("http_proxy"), proxy("https_proxy"));
        (http.is_some() || https.is_some()).then(|| {
            let exempt = variable("no_proxy").unwrap_or_default().replace("*.", ".");
            Self { http, https, not_exempt: Matcher::builder().all("http://proxy.invalid").no(exempt).build_lossy() }
        })
    }

    fn choose(&self, url: &Url) -> Result<Option<&Proxy>, Error> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        let is_exempt = || origin(url).parse().is_ok_and(|uri| self.not_exempt.intercept(&uri).is_none());
        let unusable = |error| Error::lasting(FailureKind::Connect, format!("{error} (it comes from the environment)"));
        proxy.as_ref().filter(|_| !is_exempt()).map(|proxy| proxy.as_ref().map_err(unusable)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_proxy_rests_and_comes_back() {
        let mut rotation = Rotation { health: vec![Health::default(); 3], next: 0 };
        let now = Instant::now();
        rotation.health[1].fail(now);
        assert_eq!([now; 4].map(|now| rotation.choose(now)), [0, 2, 0, 2]);
        assert_eq!([now + FIRST_REST; 3].map(|later| rotation.choose(later)), [0, 1, 2]);
        for index in [0, 0, 1, 2] {
            rotation.health[index].fail(now);
        }
        assert_eq!(rotation.choose(now), 2);
    }
}
