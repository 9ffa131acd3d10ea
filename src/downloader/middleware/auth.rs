//! Credentials: those of the settings go only where the user pointed, and those in a URL only to its origin.

use std::sync::{Arc, Once, OnceLock};

use foldhash::HashMap;
use http::header::{AUTHORIZATION, REFERER};
use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;
use url::Url;

use super::headers::{self, OwnHeaders, is_for_trusted_origins};
use super::origins::{Origins, origin};
use crate::downloader::handler::http::basic_credentials;
use crate::model::{Action, Outgoing, Request, RequestMiddleware, Secret};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

pub struct Auth {
    secrets: Vec<(HeaderName, HeaderValue)>,
    /// The `user:password@` of start URLs, by origin. A stored file needs it, since its URL comes from an item.
    logins: OnceLock<RwLock<HashMap<String, HeaderValue>>>,
    origins: Arc<Origins>,
    withheld_warning: Once,
}

impl Auth {
    pub fn new(settings: &Settings, origins: Arc<Origins>) -> anyhow::Result<Self> {
        let mut secrets = Vec::new();
        let user = settings.httpauth_user.as_deref().unwrap_or_default();
        let password = settings.httpauth_pass.as_ref().map_or("", Secret::expose);
        if !user.is_empty() || !password.is_empty() {
            secrets.push((AUTHORIZATION, basic_credentials(user.as_bytes(), password.as_bytes())));
        }
        secrets.extend(
            headers::configured(settings)?.into_iter().filter(|(name, value)| is_for_trusted_origins(name, value)),
        );
        secrets.iter_mut().for_each(|(_, value)| value.set_sensitive(true));
        Ok(Self { secrets, logins: OnceLock::new(), origins, withheld_warning: Once::new() })
    }

    /// Remembers any login in `url`, which the user gave, for the rest of its origin.
    pub fn note_login(&self, url: &Url) {
        if let Some(login) = login(url) {
            self.logins.get_or_init(RwLock::default).write().entry(origin(url).into_owned()).or_insert(login);
        }
    }

    fn add_login(&self, request: &Request, headers: &mut HeaderMap) {
        if let Some(login) = login(&request.url) {
            headers.insert(AUTHORIZATION, login);
        } else if request.depth > 0 || request.details.callback.is_none() {
            let known = self.logins.get().and_then(|logins| logins.read().get(&*origin(&request.url)).cloned());
            if let Some(login) = known {
                headers.entry(AUTHORIZATION).or_insert(login);
            }
        }
    }

    /// A start URL that moves to `https` or `www` loses its credentials, which would otherwise be a puzzle.
    fn explain_withholding(&self, request: &Request) {
        if request.depth == 0 && request.details.callback.is_some() && has_left_its_origin(request) {
            self.withheld_warning.call_once(|| {
                let origin = origin(&request.url);
                log::warn!(
                    "a start request redirects to {origin}, which gets no credentials unless httpauth_domain names it"
                );
            });
        }
    }
}

impl RequestMiddleware for Auth {
    fn name(&self) -> &str {
        "credentials"
    }

    fn on_request(&self, Outgoing { request, headers, .. }: &mut Outgoing) -> Action {
        match self.secrets.as_slice() {
            [] => {}
            secrets if self.origins.is_trusted(request) => {
                for (name, value) in secrets {
                    headers.insert(name, value.clone());
                }
            }
            _ => self.explain_withholding(request),
        }
        self.add_login(request, headers);
        Action::Continue
    }
}

/// Runs after the spider's middlewares, whose secrets would otherwise go wherever a link or a redirect leads.
pub struct MiddlewareSecrets {
    auth: Arc<Auth>,
    stats: Arc<Stats>,
}

impl MiddlewareSecrets {
    pub fn new(auth: Arc<Auth>, stats: Arc<Stats>) -> Self {
        Self { auth, stats }
    }

    /// Takes back what the middlewares added, and tells whether there was any.
    fn withhold(&self, outgoing: &mut Outgoing) -> bool {
        if self.auth.origins.is_spiders_own(&outgoing.request) {
            return false;
        }
        let is_withheld = |(name, value): &(&HeaderName, &HeaderValue)| {
            is_for_trusted_origins(name, value) && (*name != REFERER || !is_own_referrer(&outgoing.request, value))
        };
        let secrets: Vec<_> = outgoing.headers.iter().filter(is_withheld).map(|(name, _)| name.clone()).collect();
        let mut has_withheld = !std::mem::take(&mut outgoing.cookies).is_empty();
        if !secrets.is_empty() {
            let mut own = Outgoing::new(outgoing.request.clone());
            self.auth.add_login(&own.request, &mut own.headers);
            OwnHeaders.on_request(&mut own);
            for name in secrets {
                has_withheld |= outgoing.headers.remove(&name).as_ref() != own.headers.get(&name);
                outgoing.headers.extend(own.headers.remove(&name).map(|value| (name, value)));
            }
        }
        has_withheld
    }
}

impl RequestMiddleware for MiddlewareSecrets {
    fn name(&self) -> &str {
        "middleware secrets"
    }

    fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        if self.withhold(outgoing) {
            let reason = "requests sent without a middleware's secret headers and cookies \
                          (allowed_domains or httpauth_domain names further hosts that get them)";
            self.stats.skip(Counter::MiddlewareSecretsWithheld, reason, outgoing.request.shown_url());
        }
        Action::Continue
    }

    fn on_robots_request(&self, outgoing: &mut Outgoing) {
        self.withhold(outgoing);
    }
}

/// The referrer policy has already judged this one.
fn is_own_referrer(request: &Request, value: &HeaderValue) -> bool {
    request.referrer.as_deref().is_some_and(|referrer| value == referrer)
}

fn has_left_its_origin(request: &Request) -> bool {
    request.redirected_from.first().is_some_and(|first| origin(first) != origin(&request.url))
}

/// Gives `to` the `user:password@` of `from`, if it has none and they share an origin.
pub fn pass_on_login(from: &Url, to: &mut Url) {
    if has_login(from) && !has_login(to) && origin(from) == origin(to) {
        // These fail only for URLs without a host.
        to.set_username(from.username()).and_then(|()| to.set_password(from.password())).ok();
    }
}

fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

fn login(url: &Url) -> Option<HeaderValue> {
    let decode = |text| percent_decode_str(text).collect::<Vec<u8>>();
    has_login(url).then(|| basic_credentials(&decode(url.username()), &decode(url.password().unwrap_or_default())))
}
