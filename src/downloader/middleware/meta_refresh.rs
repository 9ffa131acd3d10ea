//! `<meta http-equiv="refresh">` and the `Refresh` header, followed as a redirect.

use std::sync::Arc;

use http::header::REFRESH;
use url::Url;

use super::redirect::Redirects;
use crate::document::{self, Syntax};
use crate::model::{Action, Fingerprint, Response, ResponseMiddleware};
use crate::parse::is_html;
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
        if self.max_delay == 0.0 || response.request.details.dont_redirect {
            return None;
        }
        let target = self.in_header(response).or_else(|| self.in_page(response))?;
        // A page that only reloads itself already has its content.
        let is_reload = Fingerprint::of_request("GET", &target, b"") == response.request.fingerprint();
        (matches!(target.scheme(), "http" | "https") && !is_reload).then_some(target)
    }

    fn in_header(&self, response: &Response) -> Option<Url> {
        let refresh = document::read_refresh(str::from_utf8(response.headers.get(REFRESH)?.as_bytes()).ok()?);
        let (_, target) = refresh.filter(|&(delay, _)| delay < self.max_delay)?;
        response.url().join(&target?).ok()
    }

    fn in_page(&self, response: &Response) -> Option<Url> {
        if !document::may_refresh(&response.body) || !is_html(response.content_type(), &response.body) {
            return None;
        }
        let (html, _) = document::decode(&response.body, response.content_type(), Syntax::Html);
        let (_, target) = document::meta_refresh(&html).filter(|&(delay, _)| delay < self.max_delay)?;
        let base = document::scan_links(&html, &[], &[], |_| {}).and_then(|base| response.url().join(&base).ok());
        base.as_ref().unwrap_or(response.url()).join(&target?).ok()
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
