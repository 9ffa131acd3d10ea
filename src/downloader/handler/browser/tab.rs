//! A tab, with cookies and storage of its own.

use std::sync::Arc;

use serde_json::{Value, json};
use url::{Position, Url};

use super::devtools::{DevTools, Events, Fault};
use crate::downloader::middleware::origins::origin;

/// Reuse saves starting a process for each page; renewal keeps a leaky page from piling up memory.
const PAGES_PER_TAB: u32 = 50;

/// The line to one tab, which closes with it.
pub struct TabChannel {
    devtools: Arc<DevTools>,
    context: Value,
    id: String,
    /// Names the top frame in events.
    pub frame: Value,
}

impl TabChannel {
    pub fn is_open(&self) -> bool {
        self.devtools.is_open()
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Fault> {
        self.devtools.call(Some(&self.id), method, params).await
    }

    pub fn tell(&self, method: &str, params: Value) {
        self.devtools.tell(Some(&self.id), method, params);
    }

    /// Runs a command of the browser's that concerns this tab's cookies and storage.
    pub async fn call_on_context(&self, method: &str, mut params: Value) -> Result<Value, Fault> {
        params["browserContextId"] = self.context.clone();
        self.devtools.call(None, method, params).await
    }
}

impl Drop for TabChannel {
    fn drop(&mut self) {
        self.devtools.tell(None, "Target.disposeBrowserContext", json!({ "browserContextId": self.context }));
    }
}

pub struct Tab {
    pub channel: TabChannel,
    pub events: Events,
    /// The cookie jar of its pages. What other sites' frames store outlasts a page, and must not cross jars.
    pub jar: String,
    pages: u32,
    /// The URL of the last page, if the tab still shows its emptied document.
    left_at: Option<Url>,
}

impl Tab {
    pub async fn open(devtools: &Arc<DevTools>, jar: &str) -> Result<Self, Fault> {
        let context = devtools.call(None, "Target.createBrowserContext", json!({})).await?["browserContextId"].take();
        let mut channel = TabChannel { devtools: devtools.clone(), context, id: String::new(), frame: Value::Null };
        channel.call_on_context("Browser.setDownloadBehavior", json!({ "behavior": "deny" })).await?;
        let mut target = channel.call_on_context("Target.createTarget", json!({ "url": "about:blank" })).await?;
        channel.frame = target["targetId"].take();
        let attach = json!({ "targetId": channel.frame, "flatten": true });
        let attached = devtools.call(None, "Target.attachToTarget", attach).await?;
        channel.id = attached["sessionId"].as_str().unwrap_or_default().to_owned();
        let events = devtools.listen(&channel.id);
        for domain in ["Fetch.enable", "Page.enable", "Inspector.enable", "Log.enable"] {
            channel.call(domain, json!({})).await?;
        }
        // Only the events of `Network` are wanted, and not the copies of bodies that it would keep.
        channel.call("Network.enable", json!({ "maxTotalBufferSize": 1, "maxResourceBufferSize": 1 })).await?;
        channel.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await?;
        let timers = json!({ "source": include_str!("scripts/timers.js") });
        channel.call("Page.addScriptToEvaluateOnNewDocument", timers).await?;
        Ok(Self { channel, events, jar: jar.to_owned(), pages: 0, left_at: None })
    }

    /// A browser would only scroll or reload if `url` is that of the last page, so the tab then leaves that first.
    pub async fn ready_for(&mut self, url: &Url) -> Result<(), Fault> {
        let page = |url: &Url| url[Position::BeforeHost..Position::AfterQuery].to_owned();
        if self.left_at.take().is_some_and(|last| page(&last) == page(url)) {
            self.channel.call("Page.navigate", json!({ "url": "about:blank" })).await?;
        }
        Ok(())
    }

    /// Leaves the page at `url` and forgets what it stored. Tells whether the tab may take another.
    pub async fn reset(&mut self, url: &Url) -> Result<bool, Fault> {
        self.pages += 1;
        if self.pages >= PAGES_PER_TAB {
            return Ok(false);
        }
        let channel = &self.channel;
        let leave = "dispatchEvent(new Event('crawl-leave', { cancelable: true })) || location.href";
        let left = channel.call("Runtime.evaluate", json!({ "expression": leave })).await?;
        self.left_at = left["result"]["value"].as_str().and_then(|url| Url::parse(url).ok());
        channel.call("Runtime.evaluate", json!({ "expression": "sessionStorage.clear(); name = ''" })).await?;
        if self.left_at.is_none() {
            channel.call("Page.navigate", json!({ "url": "about:blank" })).await?;
        }
        let storage = json!({ "origin": origin(url), "storageTypes": "local_storage,indexeddb,cache_storage" });
        channel.call("Storage.clearDataForOrigin", storage).await?;
        channel.call_on_context("Storage.clearCookies", json!({})).await?;
        let mut is_sound = true;
        while let Ok(event) = self.events.try_recv() {
            is_sound &= !matches!(event.method.as_str(), "Inspector.targetCrashed" | "Page.javascriptDialogOpening");
        }
        Ok(is_sound)
    }
}
