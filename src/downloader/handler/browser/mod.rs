//! Pages that need JavaScript, rendered in headless Chromium.
//!
//! The browser has no route to the network. Whatever a page loads is intercepted and fetched by our own transport, so
//! proxies, certificates, the user agent and the private-address rule hold without being configured twice.

mod chromium;
mod cookies;
mod devtools;
mod growth;
mod input;
mod page;
mod quiet;
mod resources;
mod screenshot;
mod steps;
mod storage;
mod tab;
mod traffic;
mod world;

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
use self::resources::{MAX_REQUESTS, Resources};
use self::storage::Entries;
pub use self::storage::LocalStorage;
use self::tab::Tab;
use self::traffic::MAX_JSON_BYTES;
use super::http::{time_limit, too_large};
use super::{Download, DownloadHandler, Error, Handler, Reply};
use crate::downloader::middleware::auth::Auth;
use crate::downloader::middleware::cookies::Cookies;
use crate::downloader::middleware::gate::Gate;
use crate::downloader::middleware::http_error::reaches_callback;
use crate::downloader::middleware::origins::{Origins, origin};
use crate::downloader::middleware::retry::Retries;
use crate::model::{FailureKind, Outgoing, Render, Rendering, Request};
use crate::parse::is_html;
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// How long the browser may take over its own housekeeping before it counts as stuck.
const HOUSEKEEPING_TIME: Duration = Duration::from_secs(60);
/// How long a finished page may take to let go of its tab.
const LEAVING_TIME: Duration = Duration::from_secs(3);
/// Stands in for a `download_timeout` of 0.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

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
    pub local_storage: Arc<LocalStorage>,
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
    async fn render(&self, outgoing: &Outgoing, render: &Render, reply: Reply) -> Result<Reply, Error> {
        let _permit = self.tabs.acquire().await;
        let mut tab = self.tab(&self.context.cookies.jar_name(&outgoing.request), &outgoing.request.url).await?;
        let rendered = self.render_in(&mut tab, outgoing, render, reply).await?;
        self.context.stats.add(Counter::RenderedPages, 1);
        let url = &outgoing.request.url;
        let has_stayed = rendered.moved_to.as_ref().is_none_or(|last| last.origin() == url.origin());
        if has_stayed
            && !render.records_errors
            && let Ok(Ok(true)) = timeout(LEAVING_TIME, tab.reset(url)).await
        {
            self.idle.lock().push(tab);
        }
        Ok(rendered)
    }

    async fn render_in(
        &self,
        tab: &mut Tab,
        outgoing: &Outgoing,
        render: &Render,
        reply: Reply,
    ) -> Result<Reply, Error> {
        let (Context { cookies, stats, .. }, request) = (&self.context, &outgoing.request);
        let limit = time_limit(&self.settings, request).map_or(NO_LIMIT, |limit| limit.min(NO_LIMIT));
        let Tab { channel, events, .. } = tab;
        let (lent, stored) = (Lent::new(cookies, outgoing), self.stored_for(request));
        let seeding = (!stored.is_empty()).then(|| storage::seeding_script(&origin(&request.url), &stored));
        let resources = Resources::new(&self.context, &self.settings, outgoing, &lent, channel, reply);
        let page = Page::new(channel, &resources, outgoing, render, stats, limit);
        let mut rendering = Rendering::default();
        let load = async {
            let document = page.load(seeding).await?;
            if let Some(folder) = &render.screenshot {
                rendering.screenshot = Some(screenshot::take(channel, request, render, folder).await?);
            }
            Ok::<_, Error>(document)
        };
        let work = async {
            lent.put_in(channel).await?;
            let document = tokio::select! {
                // Events come first, so that a wait for quiet knows of every request made before its last look.
                biased;
                stopped = resources.serve(events) => stopped.map(|()| None)?,
                document = load => Some(document?),
            };
            lent.take_back(channel).await?;
            Ok(document)
        };
        let document = timeout(limit, work).await.unwrap_or_else(|_| Err(page.timeout_error()))?;

        let too_many = resources.is_exhausted().then(|| format!("the page makes more than {MAX_REQUESTS} requests"));
        rendering.unfinished = page.unfinished.into_inner().or(too_many);
        let is_cut;
        (rendering.fetched, is_cut) = resources.traffic.take_fetched();
        if is_cut {
            let reason = format!("pages whose response.fetched lacks the JSON past {} MiB", MAX_JSON_BYTES >> 20);
            stats.skip(Counter::BrowserJsonLeftOut, &reason, request.shown_url());
        }
        let mut reply;
        (reply, rendering.errors) = resources.finish();
        // Otherwise the page went on to an error or a file, which is the answer as it came.
        if let Some(mut document) = document {
            let max_size = self.settings.download_maxsize;
            if max_size > 0 && document.html.len() as u64 > max_size {
                return Err(Error::Lasting(too_large(max_size)));
            }
            if let Some((url, held)) = document.url().zip(document.take_storage()) {
                self.keep_storage(request, &stored, &url, &held);
            }
            reply.headers.remove(CONTENT_LENGTH);
            reply.headers.insert(CONTENT_TYPE, http::HeaderValue::from_static("text/html; charset=utf-8"));
            reply.moved_to = document.url().map(Box::new).or(reply.moved_to);
            (reply.body, rendering.unread_frames) = (document.html.into(), document.unread_frames);
        }
        Ok(Reply { rendering: Some(Arc::new(rendering)), ..reply })
    }

    /// The `localStorage` that the page of `request` starts with.
    fn stored_for(&self, request: &Request) -> Entries {
        let Context { cookies, local_storage, .. } = &self.context;
        if cookies.applies_to(request) {
            local_storage.of(&cookies.jar_name(request), &origin(&request.url))
        } else {
            Entries::new()
        }
    }

    /// Keeps what the page `held` when it ended at `url`.
    fn keep_storage(&self, request: &Request, lent: &Entries, url: &url::Url, held: &Entries) {
        let Context { cookies, local_storage, stats, .. } = &self.context;
        let lent = if url.origin() == request.url.origin() { lent } else { &Entries::new() };
        if cookies.applies_to(request) && !local_storage.update(&cookies.jar_name(request), &origin(url), lent, held) {
            stats.skip(
                Counter::BrowserStorageFull,
                "pages whose localStorage was too much to keep",
                request.shown_url(),
            );
        }
    }

    /// One of another jar is taken too, and closed to make room.
    fn take_idle(&self, jar: &str) -> Option<Tab> {
        let mut idle = self.idle.lock();
        let best = idle.iter().rposition(|tab| tab.jar == jar).unwrap_or(0);
        (!idle.is_empty()).then(|| idle.remove(best))
    }

    /// An idle tab that has served only `jar`, or a new one in a browser that is started again if it has died.
    async fn tab(&self, jar: &str, url: &url::Url) -> Result<Tab, Error> {
        if let Some(mut tab) = self.take_idle(jar).filter(|tab| tab.jar == jar && tab.channel.is_open())
            && let Ok(Ok(())) = timeout(LEAVING_TIME, tab.ready_for(url)).await
        {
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
        match timeout(HOUSEKEEPING_TIME, Tab::open(&chromium.devtools, jar)).await {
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
            let outgoing = &*download.outgoing;
            match &outgoing.request.details.render {
                Some(render) if is_renderable(&self.settings, &outgoing.request, &reply) => {
                    self.render(outgoing, render, reply).await
                }
                _ => Ok(reply),
            }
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
