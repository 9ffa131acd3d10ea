//! One request, from its lease to its commit.

use std::sync::atomic::{
    AtomicBool,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::control::{Control, Ending};
use super::exec_callbacks::ExecCallbacks;
use super::limits::Limits;
use super::redirect_tracker::{self, RedirectTracker};
use super::shared::Shared;
use super::shared_hosts::{self, HostSharing};
use super::threads::LARGE_BODY;
use super::{duplicates, verdict};
use crate::budget;
use crate::downloader::{Attempt, Downloader};
use crate::extract::Extractor;
use crate::job::GivenUp;
use crate::model::{
    Action, Failed, Failure, FailureKind, HostFeedback, Loss, Name, Output, OutputMiddleware, Request, Response,
};
use crate::pipeline::Pipeline;
use crate::scheduler::{Candidate, Lease, Outcome, Scheduler};
use crate::settings::Settings;
use crate::stats::{Counter, Family, Stats};

/// How many failures of each cause are logged. The summary counts them all.
const LOGGED_FAILURES: u64 = 3;

/// What the workers share.
pub struct Crawl {
    pub settings: Arc<Settings>,
    pub stats: Arc<Stats>,
    pub scheduler: Arc<dyn Scheduler>,
    pub downloader: Arc<Downloader>,
    pub extractor: Arc<Extractor>,
    pub exec_callbacks: ExecCallbacks,
    pub output_middlewares: Vec<Arc<dyn OutputMiddleware>>,
    pub pipeline: Pipeline,
    pub redirects: RedirectTracker,
    pub limits: Limits,
    pub control: Control,
    pub name: Name,
    pub shared: Shared,
    pub host_sharing: Option<HostSharing>,
    /// Whether the last page came from the cache or an archive, which hand over a whole body at once.
    pub replays: AtomicBool,
    /// `expect.absent`.
    pub absent: Vec<u16>,
    /// Set once the crawl has stopped waiting for its workers, after which they must commit nothing.
    pub is_abandoned: AtomicBool,
    /// Kept to explain a crawl that finds nothing.
    pub first_page: OnceLock<Response>,
}

impl Crawl {
    pub async fn work(self: Arc<Self>) {
        let work = async {
            while let Some(lease) = self.scheduler.next().await? {
                self.process(lease).await?;
                budget::hold(0);
                self.check_limits();
            }
            Ok(())
        };
        self.control.note(work.await);
    }

    fn check_limits(&self) {
        if self.limits.are_set()
            && let Some(limit) = self.limits.reached(&self.scheduler.tally())
        {
            self.control.stop(Ending::Limit(limit.into()));
        }
    }

    /// Checks the limits, and whether another worker has stopped the job.
    pub fn check_endings(&self) {
        self.check_limits();
        if let Some(reason) = self.scheduler.stop_reason() {
            self.control.stop(Ending::announced(reason));
        }
    }

    pub fn middleware_names(&self) -> Vec<String> {
        let output = self.output_middlewares.iter().map(|middleware| middleware.name().to_owned());
        self.downloader.middleware_names().into_iter().chain(output).collect()
    }

    async fn process(&self, Lease { request, ticket, permit }: Lease) -> Result<()> {
        if request.details.stored_by.is_some() {
            // The stage waits for the host by itself.
            self.scheduler.release(permit, Default::default());
            return self.scheduler.commit(ticket, Box::pin(self.retry_file(request)).await?).await;
        }
        let (was_get, is_from_rule) = (request.details.method.is_none(), request.details.from_rule);
        let host_slot = shared_hosts::acquire(self.host_sharing.as_ref(), request.host(), &permit).await;
        let (attempt, feedback) = self.attempt_within_budget(request).await;
        host_slot.into_iter().for_each(|slot| slot.release(&feedback));
        if let Attempt::Postponed(request) = attempt {
            // Before the permit goes back, or a later request would overtake it.
            self.scheduler.put_back(ticket, request);
            self.scheduler.release(permit, feedback);
            return Ok(());
        }
        self.scheduler.release(permit, feedback);

        let mut outcome = Outcome::default();
        let attempt = match attempt {
            Attempt::Response(response) => self.read(response, &mut outcome).await?,
            other => Some(other),
        };
        match attempt {
            None | Some(Attempt::Dropped | Attempt::Response(_) | Attempt::Postponed(_)) => {}
            Some(Attempt::Redirect(request)) => outcome.requests.push(redirect_tracker::candidate(request, was_get)),
            Some(Attempt::Retry(request, wait)) => outcome.requests.push(Candidate::again(request, wait)),
            Some(Attempt::Failed(failed)) => Box::pin(self.give_up(*failed, &mut outcome)).await?,
            Some(Attempt::Fatal(error)) => return Err(error),
            Some(Attempt::Stop(reason)) => {
                // Left uncommitted, so that a job takes it up again.
                self.control.stop(Ending::Stopped(reason));
                return Ok(());
            }
        }
        if self.is_abandoned.load(SeqCst) {
            return Ok(());
        }
        self.stats.add(Counter::Pages, outcome.is_page.into());
        if is_from_rule && (outcome.is_page || !outcome.failed.is_empty()) {
            self.stats.add(Counter::RuleLinks, 1);
        }
        outcome.errors = self.limits.take_new_errors(&self.stats);
        self.scheduler.commit(ticket, outcome).await
    }

    async fn attempt_within_budget(&self, request: Request) -> (Attempt, HostFeedback) {
        // A rendered page is many downloads at once, and `browser_tabs` bounds those.
        if request.details.render.is_none() {
            budget::begin_download();
        }
        let replays = self.replays.load(Relaxed);
        if replays {
            budget::wait_for_room(0).await;
        }
        let (attempt, feedback) = self.attempt(request).await;
        let response = if let Attempt::Response(response) = &attempt { Some(response) } else { None };
        budget::hold(response.map_or(0, |response| budget::cost_of_body(response.body.len())));
        if response.is_some() && replays == feedback.used_network {
            self.replays.store(!replays, Relaxed);
        }
        (attempt, feedback)
    }

    /// Runs the callback into `outcome`, or returns what is to happen instead.
    async fn read(&self, mut response: Response, outcome: &mut Outcome) -> Result<Option<Attempt>> {
        let extracted =
            self.shared.threads.extract(response.body.len(), || self.extractor.run(&response, &self.stats)).await;
        let mut extracted = match extracted {
            Ok(extracted) => extracted,
            Err(failure) => return Ok(Some(self.downloader.overrule(Action::Fail(failure), response))),
        };
        if response.request.depth == 0 && response.body.len() < LARGE_BODY {
            self.first_page.get_or_init(|| response.clone());
        }
        let gap = extracted.gap.take().or_else(|| response.rendering.as_ref()?.gap());
        let mut output = self.exec_callbacks.complete(&self.extractor, &self.stats, extracted, Some(&response)).await?;
        self.stats.add(Counter::ItemsFound, output.items.len() as u64);
        for middleware in &self.output_middlewares {
            match middleware.on_output(&response, &mut output) {
                Action::Continue => {}
                Action::Stop(reason) => self.control.stop(Ending::Stopped(reason)),
                action => {
                    let was_dropped = matches!(action, Action::Drop(_));
                    (outcome.is_page, outcome.is_handled) = (was_dropped, was_dropped);
                    return Ok(Some(self.downloader.overrule(action, response)));
                }
            }
        }
        outcome.is_page = true;
        let given_up = gap.map(|failure| self.record_failure(response.request.clone(), &failure, Loss::Gap));
        outcome.is_partial = given_up.is_some() && !output.items.is_empty();
        outcome.failed.extend(given_up.filter(|_| !outcome.is_partial));
        self.downloader.set_referrers(&response, &mut output.requests);
        response.body = Default::default();
        self.deliver(output, &response, outcome).await.map(|()| None)
    }

    async fn deliver(&self, output: Output, page: &Response, outcome: &mut Outcome) -> Result<()> {
        let cost = budget::cost_of_output(&output);
        budget::hold(cost);
        outcome.is_handled = true;
        outcome.requests = output.requests.into_iter().filter_map(|request| self.admit_link(request)).collect();
        duplicates::drop_repeats(&mut outcome.requests, &page.request, &self.stats);
        if !output.items.is_empty() {
            let failed_files;
            (outcome.pending_items, failed_files) = self.pipeline.process(output.items, page).await?;
            self.give_up_files(failed_files, outcome);
            // A stage that downloads files has given the share back.
            budget::hold(cost);
        }
        Ok(())
    }

    async fn give_up(&self, failed: Failed, outcome: &mut Outcome) -> Result<()> {
        if failed.request.details.is_optional && !verdict::is_out_of_reach(&failed, &self.settings) {
            log::debug!("No sitemap at {}: {}", failed.request.shown_url(), failed.failure);
            if verdict::is_failure_of_site(&failed) {
                let reason = format!("sitemaps taken to be missing: {}", failed.failure.message);
                self.stats.skip(Counter::SitemapMissing, &reason, failed.request.shown_url());
            } else {
                self.stats.add(Counter::SitemapMissing, 1);
            }
            return Ok(());
        }
        outcome.is_page = failed.response.is_some();
        let loss = verdict::loss(&failed, &self.absent, &self.settings);
        if failed.request.details.errback.is_none() {
            let given_up = self.record_failure(failed.request, &failed.failure, loss);
            // Another attempt could only be refused in the same way.
            outcome.failed.extend((failed.failure.kind != FailureKind::Offsite).then_some(given_up));
            return Ok(());
        }
        let reason = format!("requests handed to an errback: {}", failed.failure.message);
        self.stats.skip(Family::Errback.of(failed.failure.kind.name()), &reason, failed.request.shown_url());
        self.stats.add(Counter::ErrbackLosses, (loss != Loss::Absent).into());
        let extracted = self.extractor.run_errback(&failed, &self.stats);
        let mut output =
            self.exec_callbacks.complete(&self.extractor, &self.stats, extracted, failed.response.as_ref()).await?;
        self.stats.add(Counter::ItemsFound, output.items.len() as u64);
        if let Some(response) = &failed.response {
            self.downloader.set_referrers(response, &mut output.requests);
        }
        self.deliver(output, &failed.response.unwrap_or_else(|| Response::saved(failed.request, "")), outcome).await
    }

    pub(super) fn record_failure(&self, mut request: Request, failure: &Failure, loss: Loss) -> GivenUp {
        let what = match loss {
            Loss::Gap if request.details.stored_by.is_some() => "files failed",
            _ if request.details.stored_by.is_some() => "files skipped",
            Loss::Gap => "requests failed",
            Loss::Refused => "links refused",
            Loss::Absent | Loss::Skipped => "requests skipped",
        };
        let reason = format!("{what}: {}", failure.message);
        let count = self.stats.skip(Family::Failed.of(failure.kind.name()), &reason, request.shown_url());
        let level = if loss == Loss::Gap && count <= LOGGED_FAILURES { log::Level::Warn } else { log::Level::Debug };
        log::log!(level, "Gave up {} {}: {failure}", request.method(), request.shown_url());
        // A later retry must not be answered with the same unreadable page.
        Arc::make_mut(&mut request.details).dont_cache |= failure.kind == FailureKind::Parse;
        GivenUp {
            request: Request { retries: 0, ..request },
            loss,
            kind: failure.kind,
            message: failure.message.clone(),
        }
    }
}
