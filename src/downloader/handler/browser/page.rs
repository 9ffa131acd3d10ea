//! One page in a tab, from its first request to the reading of its document.

use std::time::{Duration, Instant};

use http::header::{ACCEPT_LANGUAGE, REFERER, USER_AGENT};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;
use url::Url;

use super::devtools::Fault;
use super::quiet::{POLL, Patience, Settled};
use super::resources::Resources;
use super::steps::Found;
use super::storage::Entries;
use super::tab::TabChannel;
use super::world::World;
use crate::downloader::handler::Error;
use crate::model::{FailureKind, Outgoing, Render};
use crate::stats::{Counter, Stats};

/// How long the element of `render.click` may be late, once the page is quiet.
const CLICK_LATENESS: Duration = Duration::from_secs(2);
/// The part of the time limit that is kept for reading the page.
const READING_TIME: Duration = Duration::from_secs(15);

/// A page as the browser has built it: what `read` in tree.js gives.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    url: String,
    pub html: String,
    pub unread_frames: Vec<String>,
    storage: Option<Vec<(String, String)>>,
}

impl Document {
    /// What the address bar shows.
    pub fn url(&self) -> Option<Url> {
        Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    /// Its `localStorage`, unless it may have none.
    pub fn take_storage(&mut self) -> Option<Entries> {
        self.storage.take().map(Entries::from_iter)
    }
}

pub struct Page<'a> {
    pub(super) tab: &'a TabChannel,
    pub(super) world: World<'a>,
    pub(super) resources: &'a Resources<'a>,
    outgoing: &'a Outgoing,
    render: &'a Render,
    stats: &'a Stats,
    pub(super) time_limit: Duration,
    /// When steps must stop, so that what the page has by then can still be read.
    pub(super) deadline: Instant,
    /// What to say if the time runs out now.
    pub(super) awaited: Mutex<Option<String>>,
    /// Why the document may lack some of what the page had to give.
    pub unfinished: Mutex<Option<String>>,
}

impl<'a> Page<'a> {
    pub fn new(
        tab: &'a TabChannel,
        resources: &'a Resources<'a>,
        outgoing: &'a Outgoing,
        render: &'a Render,
        stats: &'a Stats,
        time_limit: Duration,
    ) -> Self {
        let deadline = Instant::now() + (time_limit - READING_TIME.min(time_limit / 4));
        let (world, awaited, unfinished) = (World::new(tab), Mutex::default(), Mutex::default());
        Self { tab, world, resources, outgoing, render, stats, time_limit, deadline, awaited, unfinished }
    }

    /// `seeding` is a script to run in the first document. `wait_for` comes last, as it may name what the rest brings.
    pub async fn load(&self, seeding: Option<String>) -> Result<Document, Error> {
        let Render { wait_for, click, scroll, steps, .. } = self.render;
        let began = Instant::now();
        self.navigate(seeding).await?;
        if wait_for.is_none() || click.is_some() || *scroll > 0 || !steps.is_empty() {
            self.settle_fully(began, Patience::LOAD).await?;
        }
        for step in steps {
            self.take_step(step).await?;
        }
        self.click_and_scroll().await?;
        loop {
            if let Some(selector) = wait_for {
                self.wait_for(selector, "").await?;
            }
            if let Some(document) = self.read().await? {
                return Ok(document);
            }
            sleep(POLL).await;
        }
    }

    pub fn timeout_error(&self) -> Error {
        let what = self.awaited.lock().take().unwrap_or_else(|| "the page did not finish rendering".to_owned());
        Error::transient(
            FailureKind::Timeout,
            format!("{what} within {} s (download_timeout)", self.time_limit.as_secs_f64()),
        )
    }

    async fn navigate(&self, seeding: Option<String>) -> Result<(), Error> {
        let header = |name| self.outgoing.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let languages = header(ACCEPT_LANGUAGE).split(',').filter_map(|language| language.split(';').next());
        let languages: Vec<_> = languages.map(str::trim).filter(|language| !matches!(*language, "" | "*")).collect();
        let identity = json!({ "userAgent": header(USER_AGENT), "acceptLanguage": languages.join(",") });
        self.tab.call("Emulation.setUserAgentOverride", identity).await?;
        if self.render.records_errors {
            self.tab.call("Runtime.enable", json!({})).await?;
        }
        let seeding = match seeding {
            Some(source) => {
                Some(self.tab.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": source })).await?)
            }
            None => None,
        };
        // Without credentials, which scripts could read and which the page's own headers already carry.
        let target = json!({ "url": self.outgoing.request.shown_url(), "referrer": header(REFERER) });
        if let Some(error) = self.tab.call("Page.navigate", target).await?["errorText"].as_str() {
            return Err(Fault::Refused(error.to_owned()).into());
        }
        if let Some(identifier) = seeding {
            self.tab.call("Page.removeScriptToEvaluateOnNewDocument", identifier).await?;
        }
        Ok(())
    }

    /// Waits for quiet, and accounts for a page that never gets there.
    pub(super) async fn settle_fully(&self, acted: Instant, patience: Patience) -> Result<(), Error> {
        let settled = self.settle(acted, patience).await?;
        if settled != Settled::Quiet {
            self.resources.traffic.give_up_on_polling(acted);
        }
        match settled {
            Settled::Quiet => {}
            _ if self.render.wait_for.is_some() => {}
            Settled::Busy => {
                self.note(Counter::BrowserNeverQuiet, "read while still loading (wait_for says what to wait for)")
            }
            Settled::Growing => self.leave_unfinished(
                "the rendered page was still growing when the wait for quiet ran out (wait_for says what to wait for)"
                    .to_owned(),
            ),
        }
        Ok(())
    }

    /// The click comes before the scrolling if its element is there, and otherwise after.
    async fn click_and_scroll(&self) -> Result<(), Error> {
        let mut unclicked = self.render.click.as_deref();
        for (lateness, scrolls) in [(Duration::ZERO, self.render.scroll), (CLICK_LATENESS, 0)] {
            let acted = Instant::now();
            if let Some(selector) = unclicked
                && self.click(selector, lateness).await? == Found::Done
            {
                unclicked = None;
                self.finish_step(acted).await?;
            }
            if scrolls > 0 {
                self.scroll(scrolls).await?;
            }
        }
        if unclicked.is_some() {
            self.note(Counter::BrowserClickMissed, "rendered without the click, since nothing matched `click`");
        }
        Ok(())
    }

    /// `None` while the page is on its way to another.
    async fn read(&self) -> Result<Option<Document>, Error> {
        match self.world.call::<Document>("read", json!([])).await? {
            Some(document) if document.url.starts_with("chrome-error:") => {
                Err(Fault::Refused("it could not show the page".to_owned()).into())
            }
            document => Ok(document.filter(|_| !self.resources.is_navigating())),
        }
    }

    pub(super) fn leave_unfinished(&self, why: String) {
        self.unfinished.lock().get_or_insert(why);
    }

    pub(super) fn note(&self, key: Counter, reason: &str) {
        self.stats.skip(key, reason, self.outgoing.request.shown_url());
    }
}
