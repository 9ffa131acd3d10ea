//! Logs in as a spider does, so that `fetch`, `shell`, `parse` and the like see the pages that it sees.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use regex::bytes::Regex;
use tokio::sync::OnceCell;

use crate::document::{Document, Syntax, decode};
use crate::engine::Fetcher;
use crate::extract::Extractor;
use crate::extract::request::{RequestSpec, Target};
use crate::model::{Name, Request, Response};
use crate::spider::Spider;
use crate::stats::Stats;

/// How many start requests are looked through for a login. A generator may make them without end.
const MAX_STARTS: usize = 100;

/// A form that was submitted.
#[derive(Clone)]
pub struct Submitted {
    /// The start URL from which it was reached.
    pub start: String,
    /// The callback that submitted it; `None` if the start request was the submission.
    pub callback: Option<Name>,
    answer: Response,
}

pub struct Login {
    extractor: Arc<Extractor>,
    stats: Arc<Stats>,
    /// Whether a form with no password field counts too.
    takes_any_form: bool,
    submitted: OnceCell<Vec<Submitted>>,
}

impl Login {
    pub fn of(spider: &Spider, takes_any_form: bool) -> Login {
        Login {
            extractor: spider.extractor.clone(),
            stats: spider.stats.clone(),
            takes_any_form,
            submitted: OnceCell::new(),
        }
    }

    pub fn submitted(&self) -> &[Submitted] {
        self.submitted.get().map_or(&[], Vec::as_slice)
    }

    /// Logs in, unless that has been done, and gives `request` the login's cookie jar and proxy.
    pub async fn precede(&self, request: &mut Request, fetcher: &Fetcher) -> Result<()> {
        // The callback that logs in is tried on the page as it is before the login.
        let is_same = |start: &Request| start.url == request.url && start.details.callback == request.details.callback;
        if request.details.callback.is_some() && self.starts().iter().any(is_same) {
            return Ok(());
        }
        let submitted = self.submitted.get_or_try_init(|| self.log_in(fetcher)).await?;
        let on_this_host = submitted.iter().rfind(|login| login.answer.request.host() == request.host());
        if let Some(Submitted { answer, .. }) = on_this_host.or(submitted.last()) {
            fetcher.continue_from(answer, request);
            let details = Arc::make_mut(&mut request.details);
            details.cookiejar = details.cookiejar.take().or_else(|| answer.request.details.cookiejar.clone());
            details.proxy = details.proxy.take().or_else(|| answer.request.details.proxy.clone());
        }
        Ok(())
    }

    /// The start requests that may lead to a login: one for each site and callback, however many accounts there are.
    fn starts(&self) -> Vec<Request> {
        let mut starts: Vec<Request> = Vec::new();
        for start in self.extractor.clone().start_requests(self.stats.clone(), None).take(MAX_STARTS) {
            let is_like = |other: &Request| {
                other.url.origin() == start.url.origin() && other.details.callback == start.details.callback
            };
            let may_log_in =
                if start.is_submission() { self.is_login(&start, None) } else { self.submits_forms(&start) };
            if may_log_in && !starts.iter().any(is_like) {
                starts.push(start);
            }
        }
        starts
    }

    async fn log_in(&self, fetcher: &Fetcher) -> Result<Vec<Submitted>> {
        let fetch = async |request| {
            let page = fetcher.fetch_named(request).await;
            page.map_err(|failed| {
                anyhow!("cannot log in: {}: {}; --no-login does without", failed.request.shown_url(), failed.failure)
            })
        };
        let mut all = Vec::new();
        for request in self.starts() {
            let (start, is_form) = (request.shown_url().into_owned(), request.is_submission());
            let mut page = fetch(request).await?;
            let mut submitted = Vec::from_iter(is_form.then(|| Submitted {
                start: start.clone(),
                callback: None,
                answer: page.clone(),
            }));
            // A login may ask for the name on one page, and for the password on the next. A refusal is not tried again.
            while submitted.iter().all(|earlier| earlier.callback != page.request.details.callback)
                && let Some(mut form) = self.form_on(&page, submitted.is_empty())
            {
                fetcher.continue_from(&page, &mut form);
                let callback = page.request.details.callback.clone();
                page = fetch(form).await?;
                submitted.push(Submitted { start: start.clone(), callback, answer: page.clone() });
            }
            if !submitted.is_empty() {
                log::info!(
                    "logged in as the spider does, by submitting the form of {start}; it led to {}",
                    page.url().path()
                );
            }
            all.extend(submitted);
        }
        if all.is_empty() && self.takes_any_form {
            log::warn!("--login found no form that the spider submits from its start pages");
        }
        Ok(all)
    }

    /// The login that the page's callback submits.
    fn form_on(&self, page: &Response, is_start: bool) -> Option<Request> {
        let extracted = self.submits_forms(&page.request).then(|| self.extractor.run(page, &self.stats).ok())??;
        let document = Document::html(decode(&page.body, page.content_type(), Syntax::Html).0).ok()?;
        let mut requests = extracted.output.requests;
        let with_password = requests.iter().position(|request| sends_password(request, Some(&document)));
        let any = || requests.iter().position(|request| is_start && self.is_login(request, Some(&document)));
        Some(requests.swap_remove(with_password.or_else(any)?))
    }

    fn is_login(&self, request: &Request, page: Option<&Document>) -> bool {
        let is_form = request.is_submission() || sends_input(request, page, |_| true);
        self.takes_any_form && is_form || sends_password(request, page)
    }

    /// Whether the callback of `request`, or one that runs with it, has a `follow` that submits something.
    fn submits_forms(&self, request: &Request) -> bool {
        let named = |name: &Name| self.extractor.callbacks.iter().find(|callback| callback.name == *name);
        let Some(first) = request.details.callback.as_ref().and_then(named) else { return false };
        let submits = |RequestSpec { target, options, .. }: &RequestSpec| {
            matches!(target, Target::Form { .. })
                || ["formdata", "body"].iter().any(|key| options.computes(key))
                || options.fixed.clone().finish(None, false).request(request.url.clone(), None).is_submission()
        };
        std::iter::once(first)
            .chain(first.also.iter().filter_map(named))
            .flat_map(|callback| &callback.follow)
            .any(submits)
    }
}

/// Whether a request fills a password field of the `page`, or posts something that is called a password.
fn sends_password(request: &Request, page: Option<&Document>) -> bool {
    static PASSWORD: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r#"(?i-u)(?:^|[&"\[_]|%5B)(?:pass(?:word|wd)?|pwd)(?:=|"|\]|%5D)"#));
    sends_input(request, page, |kind| kind.eq_ignore_ascii_case("password"))
        || PASSWORD.as_ref().is_ok_and(|password| password.is_match(&request.details.body))
}

/// Whether a request has a value for one of the page's inputs whose `type` is wanted.
fn sends_input(request: &Request, page: Option<&Document>, is_wanted: impl Fn(&str) -> bool) -> bool {
    let body = &request.details.body;
    let is_sent = |name: &str| {
        url::form_urlencoded::parse(body).chain(request.url.query_pairs()).any(|(sent, _)| sent == name)
            || memchr::memmem::find(body, format!("name=\"{name}\"").as_bytes()).is_some()
    };
    let mut inputs = page.iter().flat_map(|page| page.root().descendants()).filter(|node| node.name() == "input");
    inputs.any(|input| {
        is_wanted(&input.attr("type").unwrap_or_default()) && input.attr("name").is_some_and(|name| is_sent(&name))
    })
}
