//! `User-Agent`, in rotation if there are several.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use http::HeaderValue;
use http::header::USER_AGENT;

use super::headers::header_value;
use crate::model::{Action, Outgoing, RequestMiddleware};
use crate::settings::Settings;

/// The user agents that the settings ask for. One among the default headers wins, as in Scrapy.
pub fn configured(settings: &Settings) -> Vec<&str> {
    match settings.default_request_headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("user-agent")) {
        Some((_, agent)) => vec![agent.expose()],
        None => settings.user_agent.iter().map(String::as_str).collect(),
    }
}

pub struct UserAgents {
    agents: Vec<HeaderValue>,
    next: AtomicUsize,
}

impl UserAgents {
    pub fn new(settings: &Settings) -> Self {
        let agents = configured(settings).into_iter().map(header_value).filter(|agent| !agent.is_empty());
        Self { agents: agents.collect(), next: AtomicUsize::new(0) }
    }
}

impl RequestMiddleware for UserAgents {
    fn name(&self) -> &str {
        "user agent"
    }

    fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        let agent = match self.agents.as_slice() {
            [] => return Action::Continue,
            [only] => only,
            agents => &agents[self.next.fetch_add(1, Relaxed) % agents.len()],
        };
        outgoing.headers.insert(USER_AGENT, agent.clone());
        Action::Continue
    }
}
