//! What is done on a page before its document is read: waiting, clicking, scrolling.

use std::time::{Duration, Instant};

use http::header::{REFERER, USER_AGENT};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;
use url::Url;

use super::devtools::Fault;
use super::resources::Resources;
use super::tab::TabChannel;
use crate::downloader::handler::Error;
use crate::model::{FailureKind, Outgoing};
use crate::stats::Stats;

/// How long nothing must load for the network to count as quiet.
const QUIET: Duration = Duration::from_millis(500);
/// Some pages poll for ever.
const LONGEST_SETTLING: Duration = Duration::from_secs(15);
/// How long an element to click may be late, once the network is quiet.
const CLICK_GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

const IS_LOADED: &str = "() => document.readyState == 'complete'";
const MATCHES: &str = "css => document.querySelector(css) != null && document.readyState != 'loading'";
const SCROLL: &str = "() => scrollTo({ top: document.scrollingElement.scrollHeight, behavior: 'instant' }) ?? true";
const CLICK: &str = "css => {
    const element = document.querySelector(css);
    const options = { bubbles: true, cancelable: true, composed: true, view: window };
    element?.scrollIntoView({ block: 'center', behavior: 'instant' });
    for (const type of ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click'])
        element?.dispatchEvent(new PointerEvent(type, options));
    return element != null;
}";
const READ: &str = "() => {
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : '';
    return [location.href, (doctype + (document.documentElement?.outerHTML ?? '')).toWellFormed()];
}";

/// A page as the browser has built it.
pub struct Document {
    /// What the address bar shows.
    pub url: Option<Url>,
    pub html: String,
}

pub struct Page<'a> {
    session: &'a TabChannel,
    resources: &'a Resources<'a>,
    outgoing: &'a Outgoing,
    stats: &'a Stats,
    time_limit: Duration,
    /// The selector that is being waited for.
    awaited: Mutex<Option<&'a str>>,
}

impl<'a> Page<'a> {
    pub fn new(
        session: &'a TabChannel,
        resources: &'a Resources<'a>,
        outgoing: &'a Outgoing,
        stats: &'a Stats,
        time_limit: Duration,
    ) -> Self {
        Self { session, resources, outgoing, stats, time_limit, awaited: Mutex::default() }
    }

    /// `wait_for` comes last, since it may name what the click or the scrolling brings.
    pub async fn load(&self) -> Result<Document, Error> {
        let Some(render) = &self.outgoing.request.details.render else { unreachable!("only such requests come here") };
        self.navigate().await?;
        if render.wait_for.is_none() || render.click.is_some() || render.scroll > 0 {
            self.settle().await?;
        }
        let mut unclicked = render.click.as_deref();
        self.click(&mut unclicked, Duration::ZERO).await?;
        for _ in 0..render.scroll {
            self.run(SCROLL, "").await?;
            self.settle().await?;
        }
        self.click(&mut unclicked, CLICK_GRACE).await?;
        if unclicked.is_some() {
            self.note("browser/click_missed", "rendered without the click, since nothing matched `click`");
        }
        *self.awaited.lock() = render.wait_for.as_deref();
        loop {
            let is_ready = match &render.wait_for {
                Some(selector) => self.run(MATCHES, selector).await? == true,
                None => true,
            };
            if is_ready && let Some(document) = self.read().await? {
                return Ok(document);
            }
            sleep(POLL).await;
        }
    }

    pub fn timeout_error(&self) -> Error {
        let what = match *self.awaited.lock() {
            Some(selector) => format!("nothing matched wait_for = {selector:?}"),
            None => "the page did not finish rendering".to_owned(),
        };
        Error::transient(
            FailureKind::Timeout,
            format!("{what} within {} s (download_timeout)", self.time_limit.as_secs_f64()),
        )
    }

    async fn navigate(&self) -> Result<(), Error> {
        let header = |name| self.outgoing.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let identity = json!({ "userAgent": header(USER_AGENT) });
        self.session.call("Emulation.setUserAgentOverride", identity).await?;
        // Without credentials, which scripts could read and which the page's own headers already carry.
        let target = json!({ "url": self.outgoing.request.shown_url(), "referrer": header(REFERER) });
        match self.session.call("Page.navigate", target).await?["errorText"].as_str() {
            Some(error) => Err(Fault::Refused(error.to_owned()).into()),
            None => Ok(()),
        }
    }

    /// Waits until the page has loaded and then asked for nothing for a while.
    async fn settle(&self) -> Result<(), Error> {
        let started = Instant::now();
        while started.elapsed() < LONGEST_SETTLING.min(self.time_limit / 2) {
            let is_quiet = || self.resources.idle_time().min(started.elapsed()) >= QUIET;
            // A page that is busy computing answers late, and may have asked for more by then.
            if is_quiet() && self.run(IS_LOADED, "").await? == true && is_quiet() {
                return Ok(());
            }
            sleep(POLL).await;
        }
        if self.outgoing.request.details.render.as_ref().is_some_and(|render| render.wait_for.is_none()) {
            self.note("browser/never_quiet", "read while still loading (wait_for says what to wait for)");
        }
        Ok(())
    }

    /// Clicks the first match of `selector`, and empties that, if there is one within `patience`.
    async fn click(&self, selector: &mut Option<&str>, patience: Duration) -> Result<(), Error> {
        let started = Instant::now();
        while let Some(css) = *selector {
            if self.run(CLICK, css).await? == true {
                *selector = None;
                return self.settle().await;
            }
            if started.elapsed() >= patience {
                break;
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// `None` while the page is on its way to another.
    async fn read(&self) -> Result<Option<Document>, Error> {
        let mut parts = self.run(READ, "").await?;
        let url = parts[0].as_str().and_then(|url| Url::parse(url).ok());
        match parts.get_mut(1).map(Value::take) {
            _ if url.as_ref().is_some_and(|url| url.scheme() == "chrome-error") => {
                Err(Fault::Refused("it could not show the page".to_owned()).into())
            }
            Some(Value::String(html)) if !self.resources.is_navigating() => {
                Ok(Some(Document { url: url.filter(|url| matches!(url.scheme(), "http" | "https")), html }))
            }
            _ => Ok(None),
        }
    }

    /// Calls a JavaScript function. The result is null if a navigation cut it short.
    async fn run(&self, function: &str, argument: &str) -> Result<Value, Error> {
        let call = json!({ "expression": format!("({function})({})", json!(argument)), "returnByValue": true });
        let mut outcome = match self.session.call("Runtime.evaluate", call).await {
            Err(Fault::Refused(_)) => return Ok(Value::Null),
            outcome => outcome?,
        };
        match outcome["exceptionDetails"]["exception"]["description"].as_str() {
            Some(thrown) if thrown.contains("not a valid selector") => {
                Err(Error::lasting(FailureKind::Parse, format!("the browser does not know the selector {argument:?}")))
            }
            _ => Ok(outcome["result"]["value"].take()),
        }
    }

    fn note(&self, key: &str, reason: &str) {
        self.stats.skip(key, reason, self.outgoing.request.shown_url());
    }
}
