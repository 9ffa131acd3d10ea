//! A spider's compiled starts, callbacks, rules and sitemaps.

use std::cell::RefCell;
use std::sync::Arc;

use jiff::Timestamp;
use minijinja::Value;
use serde_json::Map;
use url::Url;

use super::callback::Callback;
use super::listed::ListedStarts;
use super::page::Page;
use super::request::{self, Options, RequestSpec};
use super::robots_meta;
use super::rules::{self, Rule};
use super::scope::{Context, EmptyField, Scope};
use super::sitemap::Sitemaps;
use crate::model::{Failed, Failure, FailureKind, Name, Output, Request, RequestOptions, Response};
use crate::parse::Format;
use crate::stats::Stats;
use crate::template::Diagnostic;

/// What a spider does with each page. It counts and logs its own problems through the [`Stats`] that it is given.
pub struct Extractor {
    pub(crate) starts: Vec<Arc<RequestSpec>>,
    pub(crate) listed: Option<ListedStarts>,
    pub(crate) obeys_robots_meta: bool,
    pub(crate) callbacks: Vec<Callback>,
    pub(crate) callback_names: Arc<[Name]>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) sitemaps: Option<Sitemaps>,
}

/// What came of one response.
#[derive(Debug, Default)]
pub struct Extracted {
    /// The items and requests.
    pub output: Output,
    /// The `exec` callbacks that are still to be called on it.
    pub exec: Vec<Name>,
    /// Why a sitemap or JSON Lines could be read only in part. What came of that part is good.
    pub gap: Option<Failure>,
}

impl Extractor {
    /// The start requests, made one at a time, in the same order every run. `now` fixes what `now()` gives them.
    pub fn start_requests(
        self: Arc<Self>,
        stats: Arc<Stats>,
        now: Option<Timestamp>,
    ) -> Box<dyn Iterator<Item = Request> + Send> {
        if let Some(listed) = &self.listed {
            return Box::new(listed.requests());
        }
        Box::new(self.starts.clone().into_iter().flat_map(move |start| start.start(stats.clone(), now)))
    }

    /// If the spider has no start, the options with which it takes every page of an archive.
    pub fn every_page(&self) -> Option<RequestOptions> {
        let (callback, follow_rules) = (self.has_callback("parse").then(|| "parse".into()), !self.rules.is_empty());
        (self.starts.is_empty() && self.listed.is_none()).then(|| RequestOptions {
            callback,
            follow_rules,
            ..RequestOptions::default()
        })
    }

    /// The first start request's URL, which a saved page stands for.
    pub fn first_start_url(&self) -> Option<Url> {
        let stats = Arc::new(Stats::default());
        self.starts.iter().find_map(|start| start.clone().start(stats.clone(), None).next()).map(|request| request.url)
    }

    /// Runs the callback with its `also` and then the rules, or reads the sitemap, as the request says.
    pub fn run(&self, response: &Response, stats: &Stats) -> Result<Extracted, Failure> {
        self.run_in(response, &Context::of_request(stats, &response.request, None))
    }

    /// Like [`Extractor::run`], with `now()` fixed if `now` is given, and telling where each null field became empty.
    pub fn explain(
        &self,
        response: &Response,
        stats: &Stats,
        now: Option<Timestamp>,
    ) -> Result<(Extracted, Vec<EmptyField>), Failure> {
        let explanation = RefCell::default();
        let mut context = Context::of_request(stats, &response.request, None);
        (context.fixed_now, context.explanation) = (now, Some(&explanation));
        Ok((self.run_in(response, &context)?, explanation.take()))
    }

    /// A request that leads to `callback`; without one, a request like that for a start page.
    pub fn trial_request(
        &self,
        url: Url,
        callback: Option<&str>,
        meta: Map<String, serde_json::Value>,
    ) -> Result<Request, Diagnostic> {
        let mut details =
            RequestOptions { meta: (!meta.is_empty()).then(|| Arc::new(meta)), ..RequestOptions::default() };
        let name = callback.unwrap_or("parse");
        let leads_here = |options: &Options| options.fixed.details.callback.as_deref() == Some(name);
        details.follow_rules = !self.rules.is_empty()
            && (name == "parse"
                || self.rules.iter().any(|rule| leads_here(&rule.options) && rule.options.fixed.details.follow_rules));
        if name != "parse" || !details.follow_rules || self.has_callback(name) {
            details.callback = Some(request::callback(&self.callback_names, name)?);
        }
        Ok(Request::new(url, Arc::new(details)))
    }

    fn run_in(&self, response: &Response, outer: &Context) -> Result<Extracted, Failure> {
        let details = &response.request.details;
        if let Some(sitemaps) = self.sitemaps.as_ref().filter(|_| details.sitemap) {
            return sitemaps.run(response, &Scope::new(outer));
        }
        let callback = details.callback.as_deref().map(|name| self.callback(name)).transpose()?;
        let page = callback.map_or_else(|| Page::new(response, None), |callback| callback.read(response));
        let context = outer.reading(&page);
        let mut extracted = Extracted::default();
        if let Some(callback) = callback {
            // A page that the rules search is of use without any JSON.
            if !details.follow_rules && callback.unpack.is_none() {
                callback.check_body(&Scope::new(&context))?;
            }
            self.call(callback, &context, None, &mut extracted)?;
        }
        if details.follow_rules && page.format == Format::Html {
            rules::follow(&self.rules, &page, &Scope::new(&context), &mut extracted.output.requests);
        }
        if self.obeys_robots_meta {
            robots_meta::obey(&page, &mut extracted.output, context.stats);
        }
        page.count_losses(outer.stats);
        extracted.gap = extracted.gap.or_else(|| page.gap());
        page.failure().map_or(Ok(extracted), Err)
    }

    /// Runs the errback of a request that was given up, if it has one.
    pub fn run_errback(&self, failed: &Failed, stats: &Stats) -> Extracted {
        let mut extracted = Extracted::default();
        let Some(Ok(errback)) = failed.request.details.errback.as_deref().map(|name| self.callback(name)) else {
            return extracted;
        };
        let page = failed.response.as_ref().map(|response| errback.read(response));
        let context = Context::of_request(stats, &failed.request, None);
        let reading = page.as_ref().map(|page| context.reading(page));
        let error = Value::from_pairs([("kind", failed.failure.kind.name()), ("message", &failed.failure.message)]);
        // The body of a failed request is often unreadable, and then simply null.
        _ = self.call(errback, reading.as_ref().unwrap_or(&context), Some(&error), &mut extracted);
        extracted
    }

    /// Runs `first` and its `also` callbacks.
    fn call(
        &self,
        first: &Callback,
        context: &Context,
        error: Option<&Value>,
        out: &mut Extracted,
    ) -> Result<(), Failure> {
        for callback in std::iter::once(Ok(first)).chain(first.also.iter().map(|name| self.callback(name))) {
            let callback = callback?;
            if callback.exec.is_some() {
                out.exec.push(callback.name.clone());
                continue;
            }
            if let (Some(unpack), Some(page)) = (&callback.unpack, context.page) {
                let gap = unpack.run(callback, page.response, context, &mut out.output)?;
                out.gap = out.gap.take().or(gap);
                continue;
            }
            let other_format = context
                .page
                .filter(|page| callback.format.is_some_and(|format| !page.is_read_as(format, &callback.csv)));
            let reread = other_format.map(|page| callback.read(page.response));
            let rereading = reread.as_ref().map(|page| context.reading(page));
            let mut scope = Scope::new(rereading.as_ref().unwrap_or(context));
            if let Some(error) = error {
                scope.give("error", error.clone());
            }
            callback.run(&scope, &mut out.output);
            reread.iter().for_each(|page| page.count_losses(context.stats));
            out.gap = out.gap.take().or_else(|| reread.as_ref()?.gap());
            reread.as_ref().and_then(Page::failure).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    pub(super) fn callback(&self, name: &str) -> Result<&Callback, Failure> {
        let missing = || Failure::new(FailureKind::Parse, format!("the spider has no callback `{name}`"));
        self.callbacks.iter().find(|callback| *callback.name == *name).ok_or_else(missing)
    }

    /// Whether there is a callback of that name.
    pub fn has_callback(&self, name: &str) -> bool {
        self.callback(name).is_ok()
    }

    /// The callbacks, in file order.
    pub fn callback_names(&self) -> impl Iterator<Item = &str> {
        self.callback_names.iter().map(|name| &**name)
    }

    /// Whether the spider file has a request that may need a browser.
    pub fn renders(&self) -> bool {
        let follows = self.callbacks.iter().flat_map(|callback| &callback.follow);
        let requests = self.starts.iter().map(|start| &**start).chain(follows).map(|request| &request.options);
        requests.chain(self.rules.iter().map(|rule| &rule.options)).any(Options::may_render)
            || self.listed.as_ref().is_some_and(|listed| listed.prepared.renders())
    }
}
