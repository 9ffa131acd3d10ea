//! Credentials: those of the settings go only where the user pointed, and those in a URL only to that URL.

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;

use super::headers;
use super::origins::Origins;
use crate::base::{Action, Outgoing, RequestMiddleware, Secret, Settings};
use crate::download::transport::basic_credentials;

pub struct Auth {
    secrets: Vec<(HeaderName, HeaderValue)>,
    origins: Arc<Origins>,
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
        Ok(Self { secrets, origins })
    }
}

impl RequestMiddleware for Auth {
    fn name(&self) -> &str {
        "credentials"
    }

    fn on_request(&self, Outgoing { request, headers, .. }: &mut Outgoing) -> Action {
        if !self.secrets.is_empty() && self.origins.is_trusted(request) {
            for (name, value) in &self.secrets {
                headers.insert(name, value.clone());
            }
        }
        let (user, password) = (request.url.username(), request.url.password());
        if !user.is_empty() || password.is_some() {
            let decode = |text| percent_decode_str(text).collect::<Vec<u8>>();
            headers.insert(AUTHORIZATION, basic_credentials(&decode(user), &decode(password.unwrap_or_default())));
        }
        Action::Continue
    }
}
