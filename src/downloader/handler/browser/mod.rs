//! Pages that need JavaScript, rendered in headless Chromium.
//!
//! The browser has no route to the network. Whatever a page loads is intercepted and fetched by our own transport, so
//! proxies, certificates, the user agent and the private-address rule hold without being configured twice.

mod chromium;
mod cookies;
mod devtools;
mod page;
mod resources;
mod tab;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::chromium::Chromium;
use self::cookies::Lent;
use self::page::Page;
use self::resources::Resources;
use self::tab::Tab;
use super::http::{time_limit, too_large};
use super::{Download, DownloadHandler, Error, Handler, Reply};
use crate::downloader::middleware::auth::Auth;
use crate::downloader::middleware::cookies::Cookies;
use crate::downloader::middleware::gate::Gate;
use crate::downloader::middleware::http_error::reaches_callback;
use crate::downloader::middleware::meta_refresh::is_html;
use crate::downloader::middleware::origins::Origins;
use crate::downloader::middleware::retry::Retries;
use crate::model::{FailureKind, Outgoing, Request};
use crate::settings::Settings;
use crate::stats::Stats;

/// How long the browser may take over its own housekeeping before it counts as stuck.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a finished page may take to let go of its tab.
const LEAVING_TIME: Duration = Duration::from_secs(3);

/// Whether `reply` is a web page that the callback of `request` will read. Anything else needs no browser.
fn is_renderable(settings: &Settings, request: &Request, reply: &Reply) -> bool {
    let content_type = reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    reply.damage.is_none()
        && !reply.body.is_empty()
        && !reply.status.is_redirection()
        && reaches_callback(settings, request, reply.status)
        && is_html(content_type, &reply.body)
}

/// The parts of the crawl that a rendered page's own requests go through.
pub struct Context {
    /// Fetches the page, and everything that it loads.
    pub inner: Handler,
    pub gate: Arc<Gate>,
    pub origins: Arc<Origins>,
    pub auth: Arc<Auth>,
    pub cookies: Arc<Cookies>,
    pub retries: Arc<Retries>,
    pub stats: Arc<Stats>,
}

/// The browser, which starts at the first page that needs it.
pub struct Browser {
    settings: Arc<Settings>,
    context: Context,
    running: tokio::sync::Mutex<Option<Chromium>>,
    tabs: Semaphore,
    idle: Mutex<Vec<Tab>>,
}

impl Browser {
    pub fn new(settings: Arc<Settings>, context: Context) -> Self {
        let tabs = Semaphore::new(settings.browser_tabs.max(1) as usize);
        Self { settings, context, running: tokio::sync::Mutex::default(), tabs, idle: Mutex::default() }
    }

    /// Runs the page that `reply` holds, and gives the document that it builds.
    async fn render(&self, outgoing: &Outgoing, reply: Reply) -> Result<Reply, Error> {
        let _permit = self.tabs.acquire().await;
        let mut tab = self.tab(&self.context.cookies.jar_name(&outgoing.request)).await?;
        let rendered = self.render_in(&mut tab, outgoing, reply).await?;
        self.context.stats.add_named("browser/page_count", 1);
        let url = &outgoing.request.url;
        let has_stayed = rendered.moved_to.as_ref().is_none_or(|last| last.origin() == url.origin());
        if has_stayed && let Ok(Ok(true)) = timeout(LEAVING_TIME, tab.reset(url)).await {
            self.idle.lock().push(tab);
        }
        Ok(rendered)
    }

    async fn render_in(&self, tab: &mut Tab, outgoing: &Outgoing, reply: Reply) -> Result<Reply, Error> {
        let limit = time_limit(&self.settings, &outgoing.request).unwrap_or(Duration::MAX);
        let Tab { session, events, .. } = tab;
        let lent = Lent::new(&self.context.cookies, outgoing);
        let resources = Resources::new(&self.context, &self.settings, outgoing, &lent, session, reply);
        let page = Page::new(session, &resources, outgoing, &self.context.stats, limit);
        let rendering = async {
            lent.put_in(session).await?;
            let document = tokio::select! {
                document = page.load() => Some(document?),
                stopped = resources.serve(events) => stopped.map(|()| None)?,
            };
            lent.take_back(session).await?;
            Ok(document)
        };
        let document = timeout(limit, rendering).await.unwrap_or_else(|_| Err(page.timeout_error()))?;

        let mut reply = resources.into_last_document();
        // Otherwise the page went on to an error or a file, which is the answer as it came.
        if let Some(page::Document { url, html }) = document {
            let max_size = self.settings.download_maxsize;
            if max_size > 0 && html.len() as u64 > max_size {
                return Err(Error::Lasting(too_large(max_size)));
            }
            reply.headers.remove(CONTENT_LENGTH);
            reply.headers.insert(CONTENT_TYPE, http::HeaderValue::from_static("text/html; charset=utf-8"));
            reply.body = html.into();
            reply.moved_to = url.map(Box::new).or(reply.moved_to);
        }
        Ok(reply)
    }

    /// One of another jar is taken too, and closed to make room.
    fn take_idle(&self, jar: &str) -> Option<Tab> {
        let mut idle = self.idle.lock();
        let best = idle.iter().rposition(|tab| tab.jar == jar).unwrap_or(0);
        (!idle.is_empty()).then(|| idle.remove(best))
    }

    /// An idle tab that has served only `jar`, or a new one in a browser that is started again if it has died.
    async fn tab(&self, jar: &str) -> Result<Tab, Error> {
        if let Some(tab) = self.take_idle(jar).filter(|tab| tab.jar == jar && tab.session.is_open()) {
            return Ok(tab);
        }
        let mut running = self.running.lock().await;
        if let Some(dead) = running.take_if(|chromium| !chromium.devtools.is_open()) {
            log::warn!("the browser stopped, and is started again");
            dead.quit().await;
        }
        let chromium = match &mut *running {
            Some(chromium) => chromium,
            empty => empty.insert(Chromium::start(&self.settings).await.map_err(Error::Fatal)?),
        };
        match timeout(PATIENCE, Tab::open(&chromium.devtools, jar)).await {
            Ok(tab) => Ok(tab?),
            Err(_) => {
                chromium.kill();
                Err(Error::transient(FailureKind::Timeout, "the browser did not open a tab"))
            }
        }
    }
}

impl DownloadHandler for Browser {
    fn download<'a>(&'a self, mut download: Download<'a>) -> BoxFuture<'a, Result<Reply, Error>> {
        if download.outgoing.request.details.render.is_none() {
            return self.context.inner.download(download);
        }
        Box::pin(async move {
            let reply = self.context.inner.download(download.reborrow()).await?;
            if !is_renderable(&self.settings, &download.outgoing.request, &reply) {
                return Ok(reply);
            }
            self.render(download.outgoing, reply).await
        })
    }

    fn inner(&self) -> Option<&Handler> {
        Some(&self.context.inner)
    }

    /// Ends the browser, if it ever started.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.idle.lock().clear();
            if let Some(chromium) = self.running.lock().await.take() {
                chromium.quit().await;
            }
        })
    }
}
