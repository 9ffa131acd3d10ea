//! Keeping error pages from callbacks that did not ask for them.

use std::sync::Arc;

use http::StatusCode;

use super::retry::status_text;
use crate::model::{Action, Failure, FailureKind, Request, Response, ResponseMiddleware};
use crate::settings::Settings;
use crate::stats::{Counter, Family, Stats};

pub fn reaches_callback(settings: &Settings, request: &Request, status: StatusCode) -> bool {
    let (details, code) = (&request.details, status.as_u16());
    if status.is_success() || status.is_redirection() && details.dont_redirect {
        return true;
    }
    if !details.handle_httpstatus_list.is_empty() {
        return details.handle_httpstatus_list.contains(&code);
    }
    settings.httperror_allow_all || settings.httperror_allowed_codes.contains(&code)
}

pub struct HttpErrors {
    settings: Arc<Settings>,
    stats: Arc<Stats>,
}

impl HttpErrors {
    pub fn new(settings: Arc<Settings>, stats: Arc<Stats>) -> Self {
        Self { settings, stats }
    }
}

impl ResponseMiddleware for HttpErrors {
    fn name(&self) -> &str {
        "HTTP errors"
    }

    fn on_response(&self, response: &mut Response) -> Action {
        let status = response.status;
        if reaches_callback(&self.settings, &response.request, status) {
            return Action::Continue;
        }
        self.stats.add(Counter::IgnoredResponses, 1);
        self.stats.add(Family::IgnoredStatus.of(status.as_str()), 1);
        // The engine knows `expect.absent`, and takes the gap back for those statuses.
        Action::Fail(Failure::new(FailureKind::Http, format!("HTTP {}", status_text(status))).as_gap())
    }
}
