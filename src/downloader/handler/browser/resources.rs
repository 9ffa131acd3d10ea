//! Answering everything that a page asks for, through our own transport.

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use futures_util::future::abortable;
use futures_util::stream::FuturesUnordered;
use http::header::{self, COOKIE};
use http::{HeaderMap, HeaderName, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::Url;

use super::Context;
use super::cookies::Lent;
use super::devtools::{Events, Fault};
use super::tab::TabChannel;
use super::traffic::{Traffic, UnderWay};
use super::world::thrown;
use crate::downloader::handler::http::{SizeLimit, is_redirect};
use crate::downloader::handler::{Download, Error, Reply};
use crate::downloader::middleware::cookies::site;
use crate::downloader::middleware::gate::Permission;
use crate::downloader::middleware::headers::{header_value, is_secret};
use crate::downloader::middleware::origins::origin;
use crate::downloader::middleware::redirect;
use crate::downloader::middleware::retry::{is_retryable, status_text};
use crate::model::{Failure, HostFeedback, Outgoing, Request, RequestMiddleware, RequestOptions};
use crate::settings::Settings;
use crate::stats::Counter;

/// The most requests that one page has under way, and that it may make in all.
const MAX_AT_ONCE: usize = 8;
pub const MAX_REQUESTS: usize = 5000;
const MAX_ERRORS: usize = 50;
/// Stands in for images, since a page that sees one fail often swaps its `src` for a placeholder's.
const BLANK_IMAGE: &[u8] = br#"<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>"#;

struct State {
    /// The latest answer for the top frame.
    document: Reply,
    /// How many documents the top frame has asked for.
    navigations: u32,
    is_navigating: bool,
    /// When the top frame last asked for a document that it then showed.
    last_navigation: Instant,
    documents: u32,
    requests: usize,
    errors: Vec<String>,
}

pub struct Resources<'a> {
    context: &'a Context,
    settings: &'a Settings,
    page: &'a Outgoing,
    cookies: &'a Lent<'a>,
    tab: &'a TabChannel,
    slots: Semaphore,
    pub traffic: Traffic,
    state: Mutex<State>,
}

/// Whether the page goes on after a request.
enum Course {
    Continues,
    /// The top frame went to something that is not to be rendered.
    Ends,
}

impl<'a> Resources<'a> {
    pub fn new(
        context: &'a Context,
        settings: &'a Settings,
        page: &'a Outgoing,
        cookies: &'a Lent<'a>,
        tab: &'a TabChannel,
        document: Reply,
    ) -> Self {
        let state = State {
            document,
            navigations: 0,
            is_navigating: false,
            last_navigation: Instant::now(),
            documents: 0,
            requests: 0,
            errors: Vec::new(),
        };
        Self {
            context,
            settings,
            page,
            cookies,
            tab,
            slots: Semaphore::new(MAX_AT_ONCE),
            traffic: Traffic::default(),
            state: state.into(),
        }
    }

    /// The last answer for the top frame, and the page's errors.
    pub fn finish(self) -> (Reply, Vec<String>) {
        let State { document, errors, .. } = self.state.into_inner();
        (document, errors)
    }

    pub fn last_navigation(&self) -> Instant {
        self.state.lock().last_navigation
    }

    /// How many documents the top frame has shown.
    pub fn document_count(&self) -> u32 {
        self.state.lock().documents
    }

    /// Whether the page has been refused a request for making too many.
    pub fn is_exhausted(&self) -> bool {
        self.state.lock().requests > MAX_REQUESTS
    }

    pub fn is_navigating(&self) -> bool {
        self.state.lock().is_navigating
    }

    /// Returns only if the page fails, or leaves for something that is not to be rendered.
    pub async fn serve(&self, events: &mut Events) -> Result<(), Error> {
        let mut answering = FuturesUnordered::new();
        // By the browser's ids. The news that the page has aborted a request may overtake the request itself.
        let (mut abort_handles, mut aborted) = (HashMap::default(), HashSet::default());
        loop {
            let event = tokio::select! {
                event = events.recv() => event.ok_or(Fault::Gone)?,
                Some(course) = answering.next() => match course {
                    Ok(Ok(Course::Continues)) | Err(_) => continue,
                    Ok(Ok(Course::Ends)) => return Ok(()),
                    Ok(Err(error)) => return Err(error),
                },
            };
            let params = event.params;
            let text_of = |key: &str| params[key].as_str().unwrap_or_default().to_owned();
            match event.method.as_str() {
                "Fetch.requestPaused" if aborted.contains(&text_of("networkId")) => self.refuse(&params["requestId"]),
                "Fetch.requestPaused" => {
                    // A navigation that is cut short would leave `is_navigating` set.
                    let id = Some(text_of("networkId")).filter(|_| params["resourceType"] != "Document");
                    let (answer, handle) = abortable(self.answer(params));
                    abort_handles.extend(id.map(|id| (id, handle)));
                    answering.push(answer);
                }
                "Network.requestWillBeSent" => self.traffic.note_sent(&params),
                "Network.responseReceived" => self.traffic.note_answered(&text_of("requestId")),
                "Page.frameRequestedNavigation" => self.traffic.note_leaving(),
                "Network.loadingFinished" | "Network.loadingFailed" => {
                    let id = text_of("requestId");
                    self.traffic.note_delivered(&id);
                    match abort_handles.remove(&id) {
                        Some(handle) if params["canceled"] == true => handle.abort(),
                        None if params["canceled"] == true => _ = aborted.insert(id),
                        _ => {}
                    }
                }
                "Page.javascriptDialogOpening" => {
                    self.tab.tell("Page.handleJavaScriptDialog", json!({ "accept": true }))
                }
                "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => self.note_message(&params),
                "Inspector.targetCrashed" | "Inspector.detached" => return Err(Fault::Gone.into()),
                _ => {}
            }
        }
    }

    /// Takes what the browser would show in its console.
    fn note_message(&self, event: &Value) {
        let (entry, details) = (&event["entry"], &event["exceptionDetails"]);
        if entry["text"].as_str().is_some_and(|text| text.starts_with("WebSocket")) {
            let reason = "WebSockets of rendered pages blocked";
            self.context.stats.skip(Counter::BrowserWebsocketBlocked, reason, self.page.request.shown_url());
        }
        if !self.page.request.details.render.as_ref().is_some_and(|render| render.records_errors) {
            return;
        }
        let error = if let Some(thrown) = thrown(details) {
            let line = details["lineNumber"].as_u64().unwrap_or_default() + 1;
            details["url"].as_str().map_or(thrown.to_owned(), |url| format!("{thrown} ({url}:{line})"))
        } else if event["type"] == "error" {
            let arguments = event["args"].as_array().into_iter().flatten();
            let texts =
                arguments.filter_map(|argument| argument["value"].as_str().or(argument["description"].as_str()));
            texts.collect::<Vec<_>>().join(" ")
        } else if entry["level"] == "error"
            && !entry["text"].as_str().is_some_and(|text| text.contains("BLOCKED_BY_CLIENT"))
        {
            [&entry["text"], &entry["url"]].into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        } else {
            return;
        };
        let errors = &mut self.state.lock().errors;
        if errors.len() < MAX_ERRORS {
            errors.push(error.chars().take(500).collect());
        }
    }

    async fn answer(&self, paused: Value) -> Result<Course, Error> {
        let id = &paused["requestId"];
        let kind = paused["resourceType"].as_str().unwrap_or_default();
        let is_icon = kind == "Other"
            && paused["request"]["headers"]["Accept"].as_str().is_some_and(|accept| accept.starts_with("image/"));
        let is_top_document = kind == "Document" && paused["frameId"] == self.tab.frame;
        // What comes before our document is from the tab's last page.
        let is_leftover = !is_top_document && self.state.lock().navigations == 0;
        match (kind, self.outgoing(&paused["request"])) {
            (_, None) | ("Ping" | "CSPViolationReport" | "Manifest" | "Prefetch", _) => self.refuse(id),
            _ if is_icon || is_leftover => self.refuse(id),
            ("Font" | "Media", _) if !self.settings.browser_load_media => self.refuse(id),
            ("Image", _) if !self.settings.browser_load_media => {
                let headers = [(header::CONTENT_TYPE, "image/svg+xml"), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
                let headers = headers.map(|(name, value)| (name, header_value(value)));
                self.fulfil(id, StatusCode::OK, &HeaderMap::from_iter(headers), BLANK_IMAGE);
            }
            _ if !self.count_request() => self.refuse(id),
            // A stream of events has no end to wait for.
            ("EventSource", Some(outgoing)) => self.load(id, outgoing, None).await?,
            (_, Some(outgoing)) => {
                let (began, request) = (Instant::now(), &outgoing.request);
                let script_headers = matches!(kind, "XHR" | "Fetch").then(|| &paused["request"]["headers"]);
                let is_own = is_same_site(&request.url, &self.page.request.url);
                let under_way = self.traffic.begin(request, is_own, script_headers);
                if is_top_document {
                    return self.navigate(id, outgoing, began).await;
                }
                let _slot = self.slots.acquire().await;
                self.load(id, outgoing, Some(&under_way)).await?;
            }
        }
        Ok(Course::Continues)
    }

    /// Tells whether the page may still make one.
    fn count_request(&self) -> bool {
        self.state.lock().requests += 1;
        !self.is_exhausted()
    }

    /// The first document is the one that we already hold. Any other is a page, and meets the rules for pages.
    async fn navigate(&self, id: &Value, mut outgoing: Outgoing, began: Instant) -> Result<Course, Error> {
        let hops = {
            let mut state = self.state.lock();
            state.navigations += 1;
            state.is_navigating = state.navigations > 1;
            state.navigations - 1
        };
        if hops > 0 {
            redirect::check_hops(self.settings, hops as usize).map_err(Error::Lasting)?;
            self.ask_permission(&outgoing.request).await?;
            let mut reply = self.fetch(&mut outgoing).await?;
            reply.moved_to = Some(Box::new(outgoing.request.url));
            let state = &mut *self.state.lock();
            state.is_navigating = is_redirect(reply.status, &reply.headers);
            // After "no content", a browser stays on the page that it has.
            if state.is_navigating || reply.status == StatusCode::NO_CONTENT {
                self.fulfil(id, reply.status, &reply.headers, b"");
                return Ok(Course::Continues);
            }
            (state.last_navigation, state.documents) = (began, state.documents + 1);
            state.document = Reply { latency: state.document.latency, ..reply };
            if !super::is_renderable(self.settings, &self.page.request, &state.document) {
                return Ok(Course::Ends);
            }
        }
        let Reply { status, headers, body, .. } = &self.state.lock().document;
        let mut headers = headers.clone();
        headers.remove(header::CONTENT_DISPOSITION);
        self.fulfil(id, *status, &headers, body);
        Ok(Course::Continues)
    }

    async fn ask_permission(&self, request: &Request) -> Result<(), Error> {
        loop {
            match self.context.gate.permission(request, &mut HostFeedback::default()).await {
                Permission::Granted => return Ok(()),
                Permission::AskAgain => {}
                Permission::Fatal(error) => return Err(Error::Fatal(error)),
                Permission::Refused(failure) => {
                    return Err(Error::Lasting(Failure {
                        message: format!("the page goes on to another: {failure}"),
                        ..failure
                    }));
                }
            }
        }
    }

    /// A page goes on without a resource that fails, as it would for a person, but the summary says so.
    async fn load(&self, id: &Value, mut outgoing: Outgoing, under_way: Option<&UnderWay<'_>>) -> Result<(), Error> {
        let cause = match self.fetch(&mut outgoing).await {
            Ok(reply) => {
                self.fulfil(id, reply.status, &reply.headers, &reply.body);
                under_way.inspect(|under_way| under_way.note_answer(&reply));
                is_retryable(self.settings, reply.status).then(|| format!("HTTP {}", status_text(reply.status)))
            }
            Err(Error::Transient(failure) | Error::Lasting(failure) | Error::Proxy(failure)) => {
                self.refuse(id);
                Some(failure.message)
            }
            Err(Error::Skipped) => {
                self.refuse(id);
                None
            }
            Err(fatal) => return Err(fatal),
        };
        if let Some(cause) = cause {
            under_way.inspect(|under_way| under_way.note_failure(&cause));
            let reason = format!("resources of rendered pages not loaded: {cause}");
            self.context.stats.skip(Counter::BrowserResourceFailed, &reason, outgoing.request.shown_url());
        }
        Ok(())
    }

    /// Only the page's own site is worth waiting for a retry.
    async fn fetch(&self, outgoing: &mut Outgoing) -> Result<Reply, Error> {
        let Context { inner, retries, stats, .. } = self.context;
        let may_retry =
            is_same_site(&outgoing.request.url, &self.page.request.url) && outgoing.request.method() == "GET";
        let (limit, feedback) = (SizeLimit::refuse_over(self.settings.download_maxsize), &mut HostFeedback::default());
        loop {
            let outcome = inner.download(Download { outgoing, limit, sink: None, feedback }).await;
            let outcome = outcome.and_then(|reply| reply.check_damage(&outgoing.request, false, self.settings, stats));
            match may_retry.then(|| retries.after(outcome.as_ref(), &mut outgoing.request, "resource")).flatten() {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return outcome,
            }
        }
    }

    /// The browser's request, as ours. It takes the page's way to the network, and its secrets only to its origin.
    fn outgoing(&self, asked: &Value) -> Option<Outgoing> {
        let url = Url::parse(asked["url"].as_str()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let page = &self.page.request;
        let is_same_origin = origin(&url) == origin(&page.url);
        let is_sibling = url.host() != page.url.host() && is_same_site(&url, &page.url);
        let pieces = asked["postDataEntries"].as_array().into_iter().flatten();
        let details = RequestOptions {
            method: asked["method"].as_str().map(Into::into),
            body: pieces.filter_map(|piece| BASE64_STANDARD.decode(piece["bytes"].as_str()?).ok()).flatten().collect(),
            proxy: self.page.proxy.clone().or_else(|| page.details.proxy.clone()),
            cookiejar: page.details.cookiejar.clone(),
            pool_entry: page.details.pool_entry,
            dont_merge_cookies: page.details.dont_merge_cookies,
            dont_retry: page.details.dont_retry,
            download_timeout: page.details.download_timeout,
            ..RequestOptions::default()
        };
        let mut outgoing = Outgoing::new(Request::new(url, details.into()));
        if self.context.origins.is_trusted(page) {
            self.context.auth.on_request(&mut outgoing);
        }
        for (name, value) in self.page.headers.iter().filter(|(name, value)| is_inherited(name, value, is_same_origin))
        {
            outgoing.headers.insert(name, value.clone());
        }
        for (name, value) in asked["headers"].as_object().into_iter().flatten() {
            let (Ok(name), Some(value)) = (HeaderName::try_from(name), value.as_str().map(header_value)) else {
                continue;
            };
            match name {
                COOKIE => {
                    outgoing.headers.extend(self.cookies.filter(&value, is_same_origin).map(|value| (COOKIE, value)))
                }
                header::USER_AGENT | header::ACCEPT_ENCODING | header::ACCEPT_LANGUAGE => {}
                header::REFERER if !self.settings.referer_enabled => {}
                name => _ = outgoing.headers.insert(name, value),
            }
        }
        // The tab was lent only the cookies of the page's own host.
        if is_sibling {
            self.context.cookies.on_request(&mut outgoing);
        }
        Some(outgoing)
    }

    fn fulfil(&self, id: &Value, status: StatusCode, headers: &HeaderMap, body: &[u8]) {
        let lines =
            headers.iter().filter(|&(name, _)| name != header::CONTENT_LENGTH && name != header::TRANSFER_ENCODING);
        let lines: Vec<_> =
            lines.map(|(name, value)| [name.as_ref(), b": ".as_slice(), value.as_bytes()].concat()).collect();
        let mut answer = json!({
            "requestId": id,
            "responseCode": status.as_u16(),
            "responsePhrase": status.canonical_reason().unwrap_or("Unknown"),
            "binaryResponseHeaders": BASE64_STANDARD.encode(lines.join(&0)),
        });
        answer["body"] = BASE64_STANDARD.encode(body).into();
        self.tab.tell("Fetch.fulfillRequest", answer);
    }

    fn refuse(&self, id: &Value) {
        self.tab.tell("Fetch.failRequest", json!({ "requestId": id, "errorReason": "BlockedByClient" }));
    }
}

/// Whether a header of the page's request also goes with what the page loads.
fn is_inherited(name: &HeaderName, value: &http::HeaderValue, is_same_origin: bool) -> bool {
    match *name {
        header::USER_AGENT | header::ACCEPT_ENCODING | header::ACCEPT_LANGUAGE | header::PROXY_AUTHORIZATION => true,
        COOKIE => false,
        _ => is_same_origin && (is_secret(name, value) || name.as_str().starts_with("x-")),
    }
}

fn is_same_site(a: &Url, b: &Url) -> bool {
    site(a) == site(b)
}
