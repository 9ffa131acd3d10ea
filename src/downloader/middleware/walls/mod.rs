//! Walls: answers that stand in for the page, either a bot challenge or a sign-in page that a redirect leads to.
//!
//! Forums have a password field on every page, so one alone proves nothing. The address must also carry the page that
//! was asked for, or several different pages must lead to it.

mod evidence;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use url::{Position, Url};

use self::evidence::{carries_asked_page, challenge_header, is_named_sign_in, password_page};
use crate::model::{Action, Failure, FailureKind, Fingerprint, Name, Request, Response, ResponseMiddleware, Session};
use crate::stats::{Counter, Stats};

/// How many different pages must lead to one with a password field.
const TELLING_SOURCES: usize = 3;
/// Past this, the addresses that are not walls are forgotten.
const MAX_TARGETS: usize = 50_000;
/// A longer list of starts names items, and no site sends its visitors to those.
const MAX_START_PAGES: usize = 1000;
const WALL_PREFIX: &str = "wall ";
const START_PREFIX: &str = "start page ";

pub struct Walls {
    /// The callbacks that submit a form, and so may be after the sign-in page.
    form_callbacks: Vec<Name>,
    state: Mutex<State>,
    in_job: bool,
    stats: Arc<Stats>,
}

#[derive(Default)]
struct State {
    /// Where redirects lead, by address, and also by path and text for addresses whose query varies.
    targets: HashMap<Fingerprint, Target>,
    start_pages: HashSet<Fingerprint>,
    /// The session entries that a job has not saved yet.
    unsaved: Vec<(String, String)>,
}

#[derive(Default)]
struct Target {
    /// The first few pages that led here.
    sources: Vec<Fingerprint>,
    /// Those of them that passed as ordinary redirects.
    passed: Vec<String>,
    /// `None` until the page has been seen.
    has_password: Option<bool>,
    is_wall: bool,
}

/// What is known of a redirect to a page that the crawl has seen before.
pub enum Suspicion {
    Harmless,
    /// Only the page itself can tell.
    Open,
    Wall(Failure),
}

impl Walls {
    pub fn new(form_callbacks: Vec<Name>, in_job: bool, stats: Arc<Stats>) -> Self {
        Self { form_callbacks, state: Mutex::default(), in_job, stats }
    }

    /// Sites send visitors of deleted pages to their front page, so a start page is no wall by numbers.
    pub fn note_start(&self, url: &Url) {
        let state = &mut *self.state.lock();
        if state.start_pages.len() < MAX_START_PAGES && state.start_pages.insert(address(url)) && self.in_job {
            state.unsaved.push(session_entry(START_PREFIX, address(url)));
        }
    }

    /// Counts the page behind `hop` as one that leads to its URL.
    pub fn note_redirect(&self, hop: &Request) {
        if self.is_watched(hop) {
            self.state.lock().target(address(&hop.url), hop);
        }
    }

    /// Judges a hop that the duplicate filter would drop, and whose page would then be lost in silence.
    pub fn suspicion(&self, hop: &Request) -> Suspicion {
        if !self.is_watched(hop) {
            return Suspicion::Harmless;
        }
        let (key, mut state) = (address(&hop.url), self.state.lock());
        let is_telling = carries_asked_page(hop) || state.has_many_sources(key, hop);
        match state.target(key, hop).has_password {
            None if is_telling => Suspicion::Open,
            Some(true) if is_telling => Suspicion::Wall(self.convict(&mut state, key, hop)),
            Some(false) => Suspicion::Harmless,
            _ => {
                state.target(key, hop).note_passed(hop);
                Suspicion::Harmless
            }
        }
    }

    /// A sign-in page is often offsite or closed by robots.txt. Then its name has to stand for its password field.
    pub fn explain_refusal(&self, hop: &Request, refusal: Failure) -> Failure {
        let is_closed = matches!(refusal.kind, FailureKind::Offsite | FailureKind::Robots) && !refusal.is_gap;
        if !is_closed || !self.is_watched(hop) || !is_named_sign_in(&hop.url) {
            return refusal;
        }
        let (key, mut state) = (path_and_text(&hop.url, Fingerprint::of(b"")), self.state.lock());
        if carries_asked_page(hop) || state.has_many_sources(key, hop) {
            return self.convict(&mut state, key, hop);
        }
        state.target(key, hop).note_passed(hop);
        refusal
    }

    /// Whether `hop` is a redirect whose request has no business on a sign-in page.
    fn is_watched(&self, hop: &Request) -> bool {
        !hop.redirected_from.is_empty() && hop.depth > 0 && !hop.is_submission() && !self.submits_form(hop)
    }

    fn submits_form(&self, request: &Request) -> bool {
        request.details.callback.as_ref().is_some_and(|callback| self.form_callbacks.contains(callback))
    }

    fn sign_in_page(&self, response: &Response) -> Option<Failure> {
        let hop = &response.request;
        if hop.depth == 0 && !hop.redirected_from.is_empty() && !self.submits_form(hop) {
            self.note_start(&hop.url);
        }
        if !self.is_watched(hop) {
            return None;
        }
        let text = if matches!(response.status.as_u16(), 404 | 410) { None } else { password_page(response) };
        let (key, mut state) = (address(&hop.url), self.state.lock());
        state.target(key, hop).has_password = Some(text.is_some());
        // With a fresh `state` or `nonce` in each redirect, no two addresses are alike, but the pages are.
        let key = if hop.url.query().is_some() && !state.has_many_sources(key, hop) {
            path_and_text(&hop.url, text?)
        } else {
            text.map(|_| key)?
        };
        if carries_asked_page(hop) || state.has_many_sources(key, hop) {
            return Some(self.convict(&mut state, key, hop));
        }
        state.target(key, hop).note_passed(hop);
        None
    }

    /// Records that the target `key` is a wall, and names the pages that passed before that was known.
    fn convict(&self, state: &mut State, key: Fingerprint, hop: &Request) -> Failure {
        let page = format!("{}://{}", hop.url.scheme(), host_and_path(&hop.url));
        let is_by_numbers = state.has_many_sources(key, hop);
        let target = state.target(key, hop);
        for passed in std::mem::take(&mut target.passed) {
            let reason = format!(
                "pages that led to the sign-in page {page} before it was known as one (an item made from it stays)"
            );
            self.stats.skip(Counter::BlockedPassed, &reason, passed);
        }
        if is_by_numbers && !std::mem::replace(&mut target.is_wall, true) && self.in_job {
            state.unsaved.push(session_entry(WALL_PREFIX, key));
        }
        Failure::new(FailureKind::Blocked, format!("it redirects to the sign-in page {page}")).as_gap()
    }
}

impl State {
    /// The target `key`, with the page behind `hop` counted among its sources.
    fn target(&mut self, key: Fingerprint, hop: &Request) -> &mut Target {
        if self.targets.len() >= MAX_TARGETS {
            self.targets.retain(|_, target| target.is_wall);
            // Keeps the next sweep far away, even on a web of walls.
            if self.targets.len() >= MAX_TARGETS / 2 {
                self.targets.clear();
            }
        }
        let (target, asked) = (self.targets.entry(key).or_default(), &hop.redirected_from[0]);
        // Another spelling of the page, or a permalink to a post on it, is not a different page.
        let has_own_query = hop.url.query().is_some() && asked.query().is_some();
        let is_respelling =
            asked.path().trim_end_matches('/') == hop.url.path().trim_end_matches('/') && !has_own_query;
        let is_permalink =
            asked.fragment().is_none() && hop.url.fragment().is_some_and(|part| !part.starts_with(['/', '!']));
        if !is_respelling
            && !is_permalink
            && target.sources.len() < TELLING_SOURCES
            && !target.sources.contains(&address(asked))
        {
            target.sources.push(address(asked));
        }
        target
    }

    fn has_many_sources(&mut self, key: Fingerprint, hop: &Request) -> bool {
        let is_front = &hop.url[Position::BeforePath..Position::AfterQuery] == "/";
        let is_exempt = is_front || self.start_pages.contains(&address(&hop.url));
        let target = self.target(key, hop);
        !is_exempt && (target.is_wall || target.sources.len() >= TELLING_SOURCES)
    }
}

impl Target {
    fn note_passed(&mut self, hop: &Request) {
        if self.passed.len() < TELLING_SOURCES {
            self.passed.push(asked_for(hop.clone()).shown_url().into_owned());
        }
    }
}

/// The request as it was before its redirects, which is the one to name, and to make again after a wall.
pub fn asked_for(mut hop: Request) -> Request {
    if !hop.is_submission()
        && let Some(first) = std::mem::take(&mut hop.redirected_from).into_iter().next()
    {
        (hop.url, hop.is_repeat) = (first, false);
    }
    hop
}

fn address(url: &Url) -> Fingerprint {
    Fingerprint::of(&[host_and_path(url), "?", url.query().unwrap_or_default()].concat().into_bytes())
}

/// Leaves out any `;jsessionid=`, which a sign-in page has more often than others.
fn host_and_path(url: &Url) -> &str {
    url[Position::BeforeHost..Position::AfterPath].split(';').next().unwrap_or_default()
}

fn path_and_text(url: &Url, text: Fingerprint) -> Fingerprint {
    Fingerprint::of(&[host_and_path(url).as_bytes(), &text.0].concat())
}

fn session_entry(prefix: &str, key: Fingerprint) -> (String, String) {
    (format!("{prefix}{}", serde_json::json!(key.0)), String::new())
}

impl ResponseMiddleware for Walls {
    fn name(&self) -> &str {
        "walls"
    }

    fn on_response(&self, response: &mut Response) -> Action {
        let challenge = challenge_header(&response.headers).map(|header| {
            Failure::new(FailureKind::Blocked, format!("the site answered with a bot challenge ({header})")).as_gap()
        });
        challenge.or_else(|| self.sign_in_page(response)).map_or(Action::Continue, Action::Fail)
    }
}

impl Session for Walls {
    fn take_changes(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.state.lock().unsaved)
    }

    fn restore(&self, key: &str, _: &str) {
        let read = |prefix| serde_json::from_str(key.strip_prefix(prefix)?).ok().map(Fingerprint);
        if let Some(wall) = read(WALL_PREFIX) {
            self.state.lock().targets.entry(wall).or_default().is_wall = true;
        } else if let Some(start) = read(START_PREFIX) {
            self.state.lock().start_pages.insert(start);
        }
    }
}
