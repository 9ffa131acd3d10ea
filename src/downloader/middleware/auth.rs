//! Credentials: those of the settings go only where the user pointed, and those in a URL only to that URL.

use std::sync::{Arc, Once};

use http::header::{AUTHORIZATION, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;

use super::headers;
use super::origins::{Origins, origin};
use crate::downloader::handler::http::basic_credentials;
use crate::model::{Action, Outgoing, Request, RequestMiddleware, Secret};
use crate::settings::Settings;

pub struct Auth {
    secrets: Vec<(HeaderName, HeaderValue)>,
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
        secrets.extend(headers::configured(settings)?.into_iter().filter(|(name, _)| headers::is_secret(name)));
        secrets.iter_mut().for_each(|(_, value)| value.set_sensitive(true));
        Ok(Self { secrets, origins, withheld_warning: Once::new() })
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
        add_url_credentials(request, headers);
        Action::Continue
    }
}

/// Runs after the spider's middlewares, which cannot know where a site will redirect their secrets.
pub struct RedirectedSecrets(pub Arc<Origins>);

impl RequestMiddleware for RedirectedSecrets {
    fn name(&self) -> &str {
        "redirected secrets"
    }

    fn on_request(&self, Outgoing { request, headers, cookies, .. }: &mut Outgoing) -> Action {
        if has_left_its_origin(request) && !self.0.is_trusted(request) {
            let secrets: Vec<_> = headers
                .keys()
                .filter(|name| headers::is_secret(name) && *name != PROXY_AUTHORIZATION)
                .cloned()
                .collect();
            secrets.iter().for_each(|name| _ = headers.remove(name));
            cookies.clear();
            add_url_credentials(request, headers);
        }
        Action::Continue
    }
}

fn has_left_its_origin(request: &Request) -> bool {
    request.redirected_from.first().is_some_and(|first| origin(first) != origin(&request.url))
}

fn add_url_credentials(request: &Request, headers: &mut HeaderMap) {
    let (user, password) = (request.url.username(), request.url.password());
    if !user.is_empty() || password.is_some() {
        let decode = |text| percent_decode_str(text).collect::<Vec<u8>>();
        headers.insert(AUTHORIZATION, basic_credentials(&decode(user), &decode(password.unwrap_or_default())));
    }
}
