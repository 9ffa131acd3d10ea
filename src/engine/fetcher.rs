//! Downloads outside the queue: a pipeline's files, and the one page of `fetch`, `shell` and `parse`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::control::{Control, Ending};
use super::shared_hosts::{self, HostSharing};
use super::{MAX_WORKERS, Misuse};
use crate::downloader::{Attempt, Config, Downloader, HostOverride};
use crate::model::{BodySink, Failed, Failure, FailureKind, Fetch, Loss, Middlewares, Request, Response};
use crate::practice;
use crate::scheduler::{Local, Scheduler};
use crate::settings::Settings;
use crate::spider::{Expect, Spider};
use crate::stats::Stats;

/// Takes one request through its redirects and retries, with the downloader and the politeness of a crawl.
pub struct Fetcher {
    downloader: Arc<Downloader>,
    scheduler: Arc<dyn Scheduler>,
    control: Control,
    slots: Semaphore,
    settings: Arc<Settings>,
    /// `expect.absent`.
    absent: Vec<u16>,
    pub(super) host_sharing: Option<HostSharing>,
}

impl Fetcher {
    pub(super) fn within(
        downloader: Arc<Downloader>,
        scheduler: Arc<dyn Scheduler>,
        settings: &Arc<Settings>,
        absent: Vec<u16>,
        control: Control,
    ) -> Self {
        let slots = if settings.concurrent_requests == 0 { MAX_WORKERS } else { settings.concurrent_requests };
        let slots = Semaphore::new(slots.min(MAX_WORKERS) as usize);
        Self { downloader, scheduler, control, slots, settings: settings.clone(), absent, host_sharing: None }
    }

    /// Fetches as `spider` would.
    pub fn for_spider(spider: &Spider) -> Result<Self> {
        let downloader = super::downloader_of(spider, false, None)?;
        Ok(Self::alone(downloader, spider.settings.clone(), spider.stats.clone()))
    }

    /// Fetches with no spider. The HTTP cache lies under `root`.
    pub fn for_settings(settings: Settings, root: &Path) -> Result<Self> {
        let (settings, stats) = (Arc::new(settings), Arc::<Stats>::default());
        let downloader = downloader(Config {
            settings: settings.clone(),
            stats: stats.clone(),
            spider_name: "default".into(),
            root: root.to_owned(),
            allowed_domains: Vec::new(),
            middlewares: Middlewares::default(),
            form_callbacks: Vec::new(),
            every_page: None,
            in_job: false,
            shared_pool: None,
        })?;
        Ok(Self::alone(downloader, settings, stats))
    }

    fn alone(downloader: Arc<Downloader>, settings: Arc<Settings>, stats: Arc<Stats>) -> Self {
        let scheduler = Local::in_memory(settings.clone(), stats.clone());
        Self::within(downloader, scheduler.clone(), &settings, Expect::default().absent, Control::new(scheduler, stats))
    }

    /// Fetches a URL that the user gave, which may therefore be private and gets the credentials.
    pub async fn fetch_named(&self, request: Request) -> Result<Response, Box<Failed>> {
        self.downloader.name_origin(&request.url);
        self.fetch(request, None).await
    }

    /// Makes `request` one that a crawl would have made from `parent`, with a `Referer` and the same login.
    pub fn continue_from(&self, parent: &Response, request: &mut Request) {
        self.downloader.set_referrers(parent, std::slice::from_mut(request));
    }

    /// Ends any browser that was started.
    pub async fn close(&self) {
        self.downloader.close().await;
        let _it_holds_nothing = self.scheduler.close().await;
    }

    fn abandon(&self, request: Request, error: anyhow::Error) -> Box<Failed> {
        let failure = Failure::new(FailureKind::Connect, format!("{error:#}"));
        self.control.fail(error);
        Box::new(Failed { request, failure, response: None })
    }
}

#[async_trait]
impl Fetch for Fetcher {
    fn set_referrer(&self, page: &Response, request: &mut Request) {
        self.downloader.set_referrers(page, std::slice::from_mut(request));
    }

    async fn fetch(
        &self,
        mut request: Request,
        mut sink: Option<&mut (dyn BodySink + '_)>,
    ) -> Result<Response, Box<Failed>> {
        // Pages that wait for room hold their hosts' permits, so a page that needs a permit must hold no room.
        crate::budget::hold(0);
        loop {
            let permit =
                self.scheduler.permit(request.host()).await.map_err(|error| self.abandon(request.clone(), error))?;
            let host_slot = shared_hosts::acquire(self.host_sharing.as_ref(), request.host(), &permit).await;
            let slot = self.slots.acquire().await;
            let (attempt, feedback) = self.downloader.attempt(request.clone(), sink.as_deref_mut()).await;
            drop(slot);
            host_slot.into_iter().for_each(|slot| slot.release(&feedback));
            self.scheduler.release(permit, feedback);
            let refusal = match attempt {
                Attempt::Response(response) => return Ok(response),
                Attempt::Failed(mut failed) => {
                    failed.failure.is_gap = super::verdict::loss(&failed, &self.absent, &self.settings) == Loss::Gap;
                    return Err(failed);
                }
                Attempt::Fatal(error) => return Err(self.abandon(request, error)),
                Attempt::Redirect(next) | Attempt::Postponed(next) => {
                    request = next;
                    continue;
                }
                Attempt::Retry(next, wait) => {
                    tokio::time::sleep(wait).await;
                    request = next;
                    continue;
                }
                Attempt::Dropped => "a middleware dropped it, or httpcache_ignore_missing is set".to_owned(),
                Attempt::Stop(reason) => {
                    self.control.stop(Ending::Stopped(reason.clone()));
                    format!("a middleware stopped the crawl: {reason}")
                }
            };
            return Err(Box::new(Failed {
                request,
                failure: Failure::new(FailureKind::Http, refusal),
                response: None,
            }));
        }
    }
}

pub(super) fn downloader(config: Config) -> Result<Arc<Downloader>> {
    let practice_site = HostOverride { host: practice::HOST, address: || Box::pin(practice::address()) };
    Ok(Arc::new(Downloader::new(config, vec![practice_site]).map_err(|error| Misuse(format!("{error:#}")))?))
}
