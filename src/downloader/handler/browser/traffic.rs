//! A record of a page's requests: for telling when it is quiet, and for `response.fetched`.

use std::time::Instant;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use serde_json::Value;

use crate::downloader::handler::Reply;
use crate::model::{Fetched, Request};

/// The most JSON that is kept of one page's requests.
pub const MAX_JSON_BYTES: usize = 128 << 20;
/// Headers that a browser sends by itself, in lower case. Those that start with `sec-` are too.
const BROWSERS_OWN: [&str; 6] = ["accept-encoding", "accept-language", "cookie", "origin", "referer", "user-agent"];

#[derive(Default)]
pub struct Traffic(Mutex<State>);

#[derive(Default)]
struct State {
    exchanges: Vec<Exchange>,
    /// The endpoints that the page never stops asking, which are not waited for.
    polled: HashSet<String>,
    /// By the browser's ids, the requests that the page has made and whose end it has not seen. A request is here a
    /// little before it reaches us, and until a little after we have answered.
    undelivered: HashMap<String, Instant>,
    /// Those among them that a script made, and to which the page has not even seen an answer begin.
    unanswered: HashSet<String>,
    last_answer: Option<Instant>,
    last_delivery: Option<Instant>,
    /// When the page last began something whose progress we cannot see: compiling a script, or leaving for a page.
    last_unseen: Option<Instant>,
    json_bytes: usize,
}

struct Exchange {
    endpoint: String,
    started: Instant,
    ended: Option<Instant>,
    is_same_site: bool,
    /// For a script's own request.
    fetched: Option<Fetched>,
    /// Why it failed in a way that a later attempt might not.
    failure: Option<String>,
}

/// Marks a request as under way for as long as it lives.
pub struct UnderWay<'a> {
    traffic: &'a Traffic,
    at: usize,
}

impl Traffic {
    /// `script_headers` are those of a request that a script made with `fetch` or `XMLHttpRequest`.
    pub fn begin(&self, request: &Request, is_same_site: bool, script_headers: Option<&Value>) -> UnderWay<'_> {
        let fetched = script_headers.map(|headers| {
            let headers = headers.as_object().into_iter().flatten();
            let headers = headers.filter_map(|(name, value)| Some((name.to_lowercase(), value.as_str()?.to_owned())));
            let is_own = |(name, value): &(String, String)| {
                !BROWSERS_OWN.contains(&name.as_str()) && !name.starts_with("sec-") && value != "*/*"
            };
            Fetched {
                url: request.shown_url().into_owned(),
                method: request.method().to_owned(),
                request_headers: headers.filter(is_own).collect(),
                request_body: request.details.body.iter().copied().take(64 << 10).collect(),
                ..Fetched::default()
            }
        });
        let endpoint = endpoint(request.url.as_str()).to_owned();
        let exchanges = &mut self.0.lock().exchanges;
        exchanges.push(Exchange {
            endpoint,
            started: Instant::now(),
            ended: None,
            is_same_site,
            fetched,
            failure: None,
        });
        UnderWay { traffic: self, at: exchanges.len() - 1 }
    }

    /// Takes the event `Network.requestWillBeSent`.
    pub fn note_sent(&self, event: &Value) {
        let (state, now) = (&mut *self.0.lock(), Instant::now());
        if event["type"] == "Script" && event["initiator"]["type"] != "parser" {
            state.last_unseen = Some(now);
        }
        let is_polled = state.polled.contains(endpoint(event["request"]["url"].as_str().unwrap_or_default()));
        if let Some(id) = event["requestId"].as_str().filter(|_| !is_polled && event["type"] != "EventSource") {
            state.undelivered.insert(id.to_owned(), now);
            state.unanswered.extend(matches!(event["type"].as_str(), Some("XHR" | "Fetch")).then(|| id.to_owned()));
        }
    }

    /// The request for a new document reaches us some time after the page has decided on it.
    pub fn note_leaving(&self) {
        self.0.lock().last_unseen = Some(Instant::now());
    }

    pub fn note_answered(&self, id: &str) {
        let state = &mut *self.0.lock();
        if state.unanswered.remove(id) {
            state.last_answer = Some(Instant::now());
        }
    }

    pub fn note_delivered(&self, id: &str) {
        let state = &mut *self.0.lock();
        state.unanswered.remove(id);
        if state.undelivered.remove(id).is_some() {
            state.last_delivery = Some(Instant::now());
        }
    }

    /// When the last of the requests made after `since` ended. `None` while any is under way.
    pub fn idle_since(&self, since: Instant) -> Option<Instant> {
        let state = self.0.lock();
        let mut awaited =
            state.exchanges.iter().filter(|one| one.started >= since && !state.polled.contains(&one.endpoint));
        // On a busy machine, the page gets an answer long after we gave it.
        awaited.try_fold(state.last_answer.map_or(since, |last| last.max(since)), |latest, one| {
            Some(latest.max(one.ended?))
        })
    }

    /// Whether a script still waits for an answer to what it asked after `since`.
    pub fn is_unanswered(&self, since: Instant) -> bool {
        let state = self.0.lock();
        state.unanswered.iter().filter_map(|id| state.undelivered.get(id)).any(|sent| *sent >= since)
    }

    /// Whether the page had, by `moment`, taken in everything that it asked for after `since`.
    pub fn was_delivered(&self, since: Instant, moment: Instant) -> bool {
        let state = self.0.lock();
        state.undelivered.values().all(|sent| *sent < since)
            && state.last_delivery.is_none_or(|last| last < moment)
            && state.last_unseen.is_none_or(|last| last < since)
    }

    /// Whether a script's request to the page's own site, or to an API that has answered before, is still unanswered.
    pub fn awaits_data(&self, made: std::ops::Range<Instant>) -> bool {
        let state = self.0.lock();
        let is_awaited = |one: &&Exchange| one.ended.is_none() && one.fetched.is_some() && made.contains(&one.started);
        state.exchanges.iter().filter(is_awaited).any(|one| one.is_same_site || state.has_given_json(&one.endpoint))
    }

    /// Why such a request failed, if one made after `since` did.
    pub fn data_failure(&self, since: Instant) -> Option<String> {
        let state = self.0.lock();
        let recent = state.exchanges.iter().filter(|one| one.started >= since && !state.polled.contains(&one.endpoint));
        recent.into_iter().find_map(|one| {
            let (status, is_api) = (one.fetched.as_ref()?.status, || state.has_given_json(&one.endpoint));
            match (&one.failure, status) {
                (Some(failure), _) if one.is_same_site || is_api() => Some(failure.clone()),
                (None, Some(status @ (401 | 403))) if is_api() => Some(format!("HTTP {status}")),
                _ => None,
            }
        })
    }

    /// Stops waiting for the endpoints that have kept the page busy ever since `since`.
    pub fn give_up_on_polling(&self, since: Instant) {
        let state = &mut *self.0.lock();
        let mut counts = HashMap::<&str, u32>::default();
        for one in state.exchanges.iter().filter(|one| one.started >= since) {
            let count = counts.entry(&one.endpoint).or_default();
            *count += 1;
            if *count > 2 || one.ended.is_none() {
                state.polled.insert(one.endpoint.clone());
            }
        }
    }

    /// What the page's scripts fetched, and whether some JSON was left out for its size.
    pub fn take_fetched(&self) -> (Vec<Fetched>, bool) {
        let state = &mut *self.0.lock();
        // A redirect is listed at its target. A request that the page aborted is not listed.
        let is_listed = |fetched: &Fetched, has_failed: bool| {
            fetched.method != "OPTIONS"
                && fetched.status.map_or(has_failed, |status| !matches!(status, 301..=303 | 307 | 308))
        };
        let listed =
            |one: &mut Exchange| one.fetched.take().filter(|fetched| is_listed(fetched, one.failure.is_some()));
        let mut fetched: Vec<_> = state.exchanges.iter_mut().filter_map(listed).collect();
        fetched.sort_by_key(|fetched| fetched.json.is_none());
        (fetched, state.json_bytes > MAX_JSON_BYTES)
    }
}

impl State {
    fn has_given_json(&self, endpoint: &str) -> bool {
        let is_good = |fetched: &Fetched| fetched.status == Some(200) && fetched.json.is_some();
        self.exchanges.iter().any(|one| one.endpoint == endpoint && one.fetched.as_ref().is_some_and(is_good))
    }
}

impl UnderWay<'_> {
    pub fn note_answer(&self, reply: &Reply) {
        let is_fetched = self.traffic.0.lock().exchanges[self.at].fetched.is_some();
        let json = is_fetched.then(|| json_in(&reply.body)).flatten();
        let state = &mut *self.traffic.0.lock();
        if let Some(fetched) = &mut state.exchanges[self.at].fetched {
            state.json_bytes += json.map_or(0, str::len);
            fetched.status = Some(reply.status.as_u16());
            fetched.json = json.filter(|_| state.json_bytes <= MAX_JSON_BYTES).map(str::to_owned);
        }
    }

    pub fn note_failure(&self, why: &str) {
        self.traffic.0.lock().exchanges[self.at].failure = Some(why.to_owned());
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.traffic.0.lock().exchanges[self.at].ended = Some(Instant::now());
    }
}

fn endpoint(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

/// The body, if it is an object or an array. APIs give JSON under any `Content-Type`, and some after a guard line.
fn json_in(body: &[u8]) -> Option<&str> {
    let text = str::from_utf8(body).ok()?.trim_start_matches('\u{feff}').trim_start();
    let text = text.strip_prefix(")]}'").map_or(text, |rest| rest.trim_start_matches(',').trim_start());
    (text.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()).then_some(text)
}
