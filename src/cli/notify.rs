//! `notify_url`: a POST to a webhook when a crawl has failed or found changes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use log::Level;
use serde_json::json;
use url::Url;

use super::exit::Exit;
use super::logger;
use super::supervisor::Outcome;
use super::terminal::one_line;
use crate::engine::{Fetcher, Misuse};
use crate::model::{Request, RequestOptions, hide_secrets};
use crate::settings::{Seconds, Settings};
use crate::stats::Counter;

pub const CHANGES: [Counter; 3] = [Counter::ChangesNew, Counter::ChangesChanged, Counter::ChangesRemoved];
/// Chat services refuse long messages.
const LONGEST_TEXT: usize = 1000;

/// The webhook, if there is one. The error does not quote it.
pub fn url(settings: &Settings) -> Result<Option<Url>, Misuse> {
    let text = settings.notify_url.as_ref().map(|url| url.expose().trim()).filter(|text| !text.is_empty());
    let parse = |text| Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let refusal = || Misuse("the setting `notify_url` takes a URL that starts with http:// or https://".into());
    text.map(|text| parse(text).ok_or_else(refusal)).transpose()
}

/// Tells the webhook, if there is something to tell. A failure is logged, and changes nothing.
pub async fn send(outcome: &Outcome, settings: &Settings) {
    let is_news = outcome.exit != Exit::Success || CHANGES.into_iter().any(|counter| outcome.count(counter) > 0);
    let (Ok(Some(url)), true) = (url(settings), is_news) else { return };
    // The downloader's debug lines would show the URL.
    if let Err(error) = logger::muted(Box::pin(post(url, outcome, settings))).await {
        logger::log_for(Some(&outcome.spider), Level::Error, &format!("cannot reach notify_url: {error:#}"));
    }
}

async fn post(url: Url, outcome: &Outcome, settings: &Settings) -> Result<()> {
    let message = json!({
        "text": inert(&outcome.text),
        "spider": outcome.spider,
        "exit_code": outcome.exit as u8,
        "stats": outcome.stats,
    });
    let details = RequestOptions {
        method: Some("POST".into()),
        headers: vec![("Content-Type".into(), Some("application/json".into()))],
        body: message.to_string().into_bytes(),
        ..RequestOptions::default()
    };
    // The spider's headers, credentials and proxies are for its site.
    let own_settings = Settings {
        robotstxt_obey: false,
        // A redirect would turn the POST into a GET, and lose the message.
        redirect_enabled: false,
        metarefresh_enabled: false,
        retry_times: 3,
        retry_backoff: Seconds(settings.retry_backoff.0.min(Seconds::of(2.0).0)),
        retry_after_max: Seconds::of(10.0),
        download_timeout: Seconds::of(10.0),
        download_maxsize: 1 << 20,
        download_ca_file: settings.download_ca_file.clone(),
        httpproxy_enabled: settings.httpproxy_enabled,
        ..Settings::default()
    };
    let fetcher = Fetcher::for_settings(own_settings, Path::new("."))?;
    let answer = fetcher.fetch_named(Request::new(url, Arc::new(details))).await;
    fetcher.close().await;
    answer.map(drop).map_err(|failed| anyhow!(failed.failure))
}

/// Text that may quote a page, such that no chat service takes any of it for a mention or a disguised link.
fn inert(text: &str) -> String {
    let line = one_line(&hide_secrets(text)).replace('<', "‹").replace('>', "›");
    let line = line.replace('@', "@\u{200b}").replace("](", "]\u{200b}(");
    console::truncate_str(&line, LONGEST_TEXT, "…").into_owned()
}
