//! The places that the user named, which alone get credentials and may have private addresses.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Context;
use foldhash::HashSet;
use parking_lot::{Mutex, RwLock};
use url::{Position, Url};

use super::offsite::{Domains, Offsite};
use crate::model::{Fingerprint, Request, Session};
use crate::settings::Settings;

const KEY_PREFIX: &str = "origin ";

/// `scheme://host:port`, without any credentials.
pub fn origin(url: &Url) -> Cow<'_, str> {
    if url[Position::BeforeUsername..Position::BeforeHost].is_empty() {
        return Cow::Borrowed(&url[..Position::AfterPort]);
    }
    Cow::Owned(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]))
}

pub struct Origins {
    /// Origins and bare hosts, which cannot be spelt alike.
    named: RwLock<HashSet<Fingerprint>>,
    /// The origins that a job has not saved yet.
    unsaved: Option<Mutex<Vec<String>>>,
    offsite: Arc<Offsite>,
    credentials_domain: Option<Domains>,
    allows_private: bool,
}

impl Origins {
    pub fn new(settings: &Settings, offsite: Arc<Offsite>, in_job: bool) -> anyhow::Result<Self> {
        let domain = settings.httpauth_domain.as_ref().filter(|domain| !domain.is_empty());
        let domain = domain.map(|domain| Domains::new(std::slice::from_ref(domain))).transpose();
        Ok(Self {
            named: RwLock::default(),
            unsaved: in_job.then(Mutex::default),
            offsite,
            credentials_domain: domain.context("cannot use httpauth_domain")?,
            allows_private: settings.allow_private_addresses,
        })
    }

    pub fn name(&self, url: &Url) {
        let origin = origin(url);
        if self.is_named(&origin) {
            return;
        }
        self.insert(url);
        if let Some(unsaved) = &self.unsaved {
            unsaved.lock().push(origin.into_owned());
        }
    }

    pub fn may_be_private(&self, url: &Url) -> bool {
        self.allows_private || self.is_named(url.host_str().unwrap_or_default()) || self.offsite.names(url)
    }

    /// Whether the credentials in the settings may go with `request`.
    pub fn is_trusted(&self, request: &Request) -> bool {
        match &self.credentials_domain {
            Some(domain) => domain.covers(&request.url) && !self.is_downgrade(request),
            None => self.is_named(&origin(&request.url)),
        }
    }

    /// Whether `request` stays within a start request's origin, `httpauth_domain` or `allowed_domains`.
    pub fn is_spiders_own(&self, request: &Request) -> bool {
        self.is_named(&origin(&request.url))
            || self.is_trusted(request)
            || self.offsite.names(&request.url) && !self.is_downgrade(request)
    }

    /// Whether `request` is in plain HTTP, though the user or its own redirects began with HTTPS.
    fn is_downgrade(&self, request: &Request) -> bool {
        let began_secure = || {
            request.redirected_from.iter().any(|hop| hop.scheme() == "https")
                || self.is_named(&format!("https://{}", request.host()))
        };
        request.url.scheme() == "http" && began_secure() && !self.is_named(&origin(&request.url))
    }

    fn is_named(&self, origin_or_host: &str) -> bool {
        self.named.read().contains(&Fingerprint::of(origin_or_host.as_bytes()))
    }

    fn insert(&self, url: &Url) {
        let names = [&origin(url), url.host_str().unwrap_or_default()].map(|name| Fingerprint::of(name.as_bytes()));
        self.named.write().extend(names);
    }
}

impl Session for Origins {
    fn take_changes(&self) -> Vec<(String, String)> {
        let unsaved = self.unsaved.iter().flat_map(|unsaved| std::mem::take(&mut *unsaved.lock()));
        unsaved.map(|origin| (format!("{KEY_PREFIX}{origin}"), String::new())).collect()
    }

    fn restore(&self, key: &str, _: &str) {
        if let Some(url) = key.strip_prefix(KEY_PREFIX).and_then(|origin| Url::parse(origin).ok()) {
            self.insert(&url);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origins(httpauth_domain: Option<&str>) -> Origins {
        let settings = Settings { httpauth_domain: httpauth_domain.map(str::to_owned), ..Settings::default() };
        let offsite = Offsite::new(&["shop.test".to_owned()], Arc::default()).unwrap();
        Origins::new(&settings, Arc::new(offsite), true).unwrap()
    }

    fn trusts(origins: &Origins, url: &str) -> bool {
        origins.is_trusted(&Request::get(url.parse().unwrap()))
    }

    #[test]
    fn only_the_exact_origin_is_trusted_even_after_a_resume() {
        let (first, resumed) = (origins(None), origins(None));
        first.name(&"https://u:hunter2@shop.test/start".parse().unwrap());
        for (key, value) in first.take_changes() {
            assert!(!key.contains("hunter2"));
            resumed.restore(&key, &value);
        }
        assert!(trusts(&resumed, "https://shop.test:443/other"));
        for url in ["http://shop.test/", "https://shop.test:444/", "https://www.shop.test/"] {
            assert!(!trusts(&resumed, url), "{url}");
        }
    }

    #[test]
    fn httpauth_domain_widens_but_never_downgrades() {
        let origins = origins(Some("shop.test"));
        origins.name(&"https://shop.test/".parse().unwrap());
        assert!(trusts(&origins, "https://api.shop.test/"));
        assert!(!trusts(&origins, "http://shop.test/") && !trusts(&origins, "https://other.test/"));
    }
}
