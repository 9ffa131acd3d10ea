//! `<meta http-equiv="refresh">`, followed as a redirect.

use std::sync::Arc;

use url::Url;

use super::redirect::Redirects;
use crate::document::{self, Syntax};
use crate::model::{Action, Fingerprint, Response, ResponseMiddleware};
use crate::settings::Settings;

pub struct MetaRefresh {
    /// In seconds. With 0, nothing is followed.
    max_delay: f64,
    redirects: Arc<Redirects>,
}

impl MetaRefresh {
    pub fn new(settings: &Settings, redirects: Arc<Redirects>) -> Self {
        let max_delay = if settings.metarefresh_enabled { settings.metarefresh_maxdelay.0.as_secs_f64() } else { 0.0 };
        Self { max_delay, redirects }
    }

    fn target(&self, response: &Response) -> Option<Url> {
        let details = &response.request.details;
        let is_wanted = self.max_delay > 0.0 && !details.dont_redirect;
        if !is_wanted || !document::may_refresh(&response.body) || !is_html(response.content_type(), &response.body) {
            return None;
        }
        let (html, _) = document::decode(&response.body, response.content_type(), Syntax::Html);
        let (_, target) = document::meta_refresh(&html).filter(|&(delay, _)| delay < self.max_delay)?;
        let base = document::scan_links(&html, &[], &[], |_| {}).and_then(|base| response.url().join(&base).ok());
        let target = base.as_ref().unwrap_or(response.url()).join(&target?).ok()?;
        // A page that only reloads itself already has its content.
        let is_reload = Fingerprint::of_request("GET", &target, b"") == response.request.fingerprint();
        (matches!(target.scheme(), "http" | "https") && !is_reload).then_some(target)
    }
}

/// Whether a browser would read the body as a web page.
pub fn is_html(content_type: Option<&str>, body: &[u8]) -> bool {
    match content_type {
        Some(content_type) => content_type.to_ascii_lowercase().contains("html"),
        None => body.trim_ascii_start().starts_with(b"<"),
    }
}

impl ResponseMiddleware for MetaRefresh {
    fn name(&self) -> &str {
        "meta refresh"
    }

    fn on_response(&self, response: &mut Response) -> Action {
        self.target(response).map_or(Action::Continue, |target| self.redirects.follow(response, target, true))
    }
}
