//! The crawl loop: back-pressure, limits and shutdown.
//!
//! `concurrent_requests` workers each take a request from the scheduler, download it, run its callback and the
//! pipelines, and commit the outcome. Feeds and tables follow the commits on tasks of their own.

mod admission;
mod control;
mod duplicates;
mod error;
mod exec_callbacks;
mod fetcher;
mod items;
mod last_run;
mod limits;
mod redirect_tracker;
mod removals;
mod report;
mod seeder;
mod shared;
mod shared_hosts;
mod sinks;
mod stored_files;
mod threads;
mod verdict;
mod worker;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;
use tokio::task::JoinSet;

pub use control::{Control, Ending, Progress};
pub use error::{Misuse, OpenError};
pub(crate) use exec_callbacks::try_callback;
pub(crate) use fetcher::Fetcher;
pub use items::Items;
pub(crate) use last_run::file_name;
pub use report::Report;
pub use shared::{Shared, current_spider};
pub(crate) use sinks::export;
pub(crate) use threads::STACK_SIZE;
pub use verdict::{Conclusion, Unmet};

use self::exec_callbacks::ExecCallbacks;
use self::last_run::LastRunFile;
use self::limits::Limits;
use self::redirect_tracker::RedirectTracker;
use self::shared::SPIDER;
use self::shared_hosts::HostSharing;
use self::sinks::Sinks;
use self::verdict::Criteria;
use self::worker::Crawl;
use crate::downloader::{self, Downloader};
pub use crate::job::Tally;
use crate::job::{Job, JobInfo, JobOptions, JobSpec};
use crate::model::{ItemSchema, ItemSink};
use crate::pipeline::{self, Pipeline, StageSpec, Subject};
use crate::scheduler::{self, Local, Politeness, Scheduler};
use crate::sink::feed::{self, FeedContext, FeedSpec};
use crate::spider::Spider;

/// What `concurrent_requests = 0` comes to.
const MAX_WORKERS: u32 = 10_000;
/// How long a stopped crawl waits for the requests that are under way.
const GRACE: Duration = Duration::from_secs(2);
/// How long it then waits for workers to notice that they are cancelled. One that is busy with a page does not.
const CANCELLING: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(50);

/// What a crawl needs beside its spider.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where the items go. With no feed, `sql` stage or sink, that is standard output.
    pub feeds: Vec<FeedSpec>,
    /// The `-a` arguments, by which a job tells its own command from another.
    pub arguments: Vec<(String, String)>,
    /// Queue the job's failed requests again.
    pub retry_failed: bool,
    /// Do not compare with the last good run, so that this one can take its place under `expect.max_drop`.
    pub accept_drop: bool,
    /// What the crawl shares with others in this process.
    pub shared: Option<Shared>,
}

/// A crawl whose job, tables and feeds are open, and which has not yet made a request.
pub struct Engine {
    crawl: Arc<Crawl>,
    sinks: Sinks,
    criteria: Criteria,
    last_run_file: Option<LastRunFile>,
    schemas: Vec<ItemSchema>,
    job: Option<JobInfo>,
}

impl Engine {
    /// Opens everything that could fail, so that it fails before the first request.
    pub async fn open(spider: Spider, options: Options) -> Result<Self, OpenError> {
        Self::open_with_sinks(spider, options, Vec::new()).await
    }

    /// Like [`Engine::open`], with sinks of the caller's own, which get the same items as the feeds.
    pub async fn open_with_sinks(
        spider: Spider,
        options: Options,
        sinks: Vec<Box<dyn ItemSink>>,
    ) -> Result<Self, OpenError> {
        Box::pin(Self::assemble(spider, options, sinks)).await.map_err(OpenError::of)
    }

    async fn assemble(spider: Spider, options: Options, own_sinks: Vec<Box<dyn ItemSink>>) -> Result<Self> {
        let (settings, stats) = (spider.settings.clone(), spider.stats.clone());
        let job_spec = settings.jobdir.as_ref().map(|job| JobSpec::parse(job.expose())).transpose()?;
        if options.retry_failed && job_spec.is_none() {
            bail!(Misuse("--retry-failed needs the --job that holds the failed requests".into()));
        }
        let mut context = FeedContext {
            spider_name: spider.name.clone(),
            args: spider.args.clone(),
            started: Timestamp::now(),
            schemas: pipeline::final_schemas(&spider.pipelines, spider.extractor.schemas()),
            settings: settings.clone(),
        };
        feed::check(&options.feeds, &context).map_err(|error| Misuse(error.to_string()))?;
        let downloader = downloader_of(&spider, job_spec.is_some(), options.shared.as_ref())?;

        let open_last_run = |_| LastRunFile::open(&spider, &options.arguments);
        let last_run_file = spider.expect.max_drop.map(open_last_run).transpose()?;
        let last_run = last_run_file.as_ref().filter(|_| !options.accept_drop).map_or(Ok(None), LastRunFile::read)?;
        let shared = options.shared.clone().map_or_else(|| Shared::for_one(&settings), Ok)?;
        let host_sharing = shared.hosts.clone().map(|hosts| HostSharing {
            hosts,
            spider: spider.name.clone(),
            politeness: Politeness(settings.clone()),
        });
        let keys = Arc::default();
        let (scheduler, job): (Arc<dyn Scheduler>, Option<Job>) = match job_spec {
            None => (Local::in_memory(settings.clone(), stats.clone()), None),
            Some(spec) => {
                let job_options = JobOptions {
                    info: JobInfo::new(spider.name.clone(), &options.arguments, context.schemas.clone(), &settings),
                    callbacks: spider.extractor.callback_names().map(Into::into).collect(),
                    tables: pipeline::table_stages(&spider.pipelines),
                    retry_failed: options.retry_failed,
                    settings: settings.clone(),
                    stats: stats.clone(),
                    session: downloader.clone(),
                    dedupes: spider.pipelines.iter().any(StageSpec::claims_keys),
                    keys: Arc::clone(&keys),
                };
                let (scheduler, job) = scheduler::open(&spec, job_options).await?;
                (context.started, context.schemas) =
                    (Timestamp::from_second(job.info.started)?, job.info.schemas.clone());
                (scheduler, Some(job))
            }
        };

        let control = Control::new(scheduler.clone(), stats.clone());
        let opened = async {
            let absent = spider.expect.absent.clone();
            let mut fetcher =
                Fetcher::within(downloader.clone(), scheduler.clone(), &settings, absent, control.clone());
            fetcher.host_sharing = host_sharing.clone();
            let fetch = Arc::new(fetcher);
            let folder = spider.folder.clone();
            let stage_context =
                pipeline::Context { settings: settings.clone(), stats: stats.clone(), fetch, keys, folder };
            let mut pipeline = Pipeline::new(&spider.pipelines, spider.extractor.schemas(), stage_context)?;
            pipeline
                .open(&Subject { spider: &spider.name, args: &spider.args, root: &spider.root, job: job.as_ref() })
                .await?;
            let exec_callbacks = ExecCallbacks::start(&spider)?;
            let sinks = Sinks::open(
                &pipeline,
                (options.feeds, own_sinks),
                &context,
                job.as_ref(),
                &spider.root,
                &control,
                &shared,
            )
            .await?;
            anyhow::Ok((pipeline, exec_callbacks, sinks))
        };
        let (pipeline, exec_callbacks, sinks) = match opened.await {
            Ok(opened) => opened,
            Err(error) => {
                let _the_first_error_matters = scheduler.close().await;
                return Err(error);
            }
        };
        let criteria =
            Criteria { declares_fields: spider.extractor.declares_fields(), expect: spider.expect, last_run };
        let crawl = Crawl {
            absent: criteria.expect.absent.clone(),
            is_abandoned: AtomicBool::new(false),
            name: spider.name,
            replays: AtomicBool::new(false),
            shared,
            host_sharing,
            limits: Limits::new(settings.clone()),
            extractor: spider.extractor,
            output_middlewares: spider.middlewares.output,
            redirects: RedirectTracker::new(
                job.as_ref().is_some_and(|job| job.is_shared) || scheduler.tally().seeded > 0,
            ),
            first_page: OnceLock::new(),
            settings,
            stats,
            scheduler,
            downloader,
            pipeline,
            exec_callbacks,
            control,
        };
        Ok(Self {
            crawl: Arc::new(crawl),
            sinks,
            criteria,
            last_run_file,
            schemas: context.schemas,
            job: job.map(|job| job.info),
        })
    }

    /// A handle by which to watch and interrupt the crawl.
    pub fn control(&self) -> Control {
        self.crawl.control.clone()
    }

    /// Crawls to the end, or until something stops it, and closes every feed and table.
    pub async fn run(self) -> Report {
        let Self { crawl, mut sinks, criteria, last_run_file, schemas, job } = self;
        let in_job = job.is_some();
        let (control, started, clock) = (&crawl.control, Timestamp::now(), Instant::now());
        log::debug!("Middlewares, in order: {}", crawl.middleware_names().join(", "));
        work(&crawl, job).await;

        control.note(crawl.exec_callbacks.close().await);
        let so_far = |counts| {
            let mut report = Report::new(&crawl, Some(counts), &schemas, in_job);
            criteria.judge(&mut report, control.alarm());
            report
        };
        control.note(removals::commit(&crawl, so_far).await);
        control.note(crawl.pipeline.close().await);
        crawl.downloader.close().await;
        let closed = control.note(crawl.scheduler.close().await);
        let sink_reports = sinks.close_tables().await;
        let mut report = Report { sink_reports, ..Report::new(&crawl, closed, &schemas, in_job) };
        let judge = |report: &mut Report| {
            report.ending = control.ending().unwrap_or(Ending::Finished);
            report.errors.extend(control.take_errors());
            criteria.judge(report, control.alarm());
        };
        judge(&mut report);
        report.sink_reports.extend(sinks.close_feeds(report.completeness).await);
        // A feed can still fail as it closes.
        judge(&mut report);
        if let Some(file) = last_run_file.filter(|_| report.conclusion == Conclusion::Success && report.is_comparable())
        {
            control.note(file.write(&report).map_err(Into::into));
            judge(&mut report);
        }
        report.finish(started, clock.elapsed());
        report
    }
}

/// Runs the workers until the scheduler has nothing more for them.
async fn work(crawl: &Arc<Crawl>, job: Option<JobInfo>) {
    let control = &crawl.control;
    crawl.check_endings();
    let mut workers = JoinSet::new();
    let threads = crawl.shared.threads.handle();
    workers.spawn_on(SPIDER.scope(crawl.name.clone(), seeder::seed(crawl.clone(), job)), threads);
    let wanted = crawl.settings.concurrent_requests;
    for _ in 0..if wanted == 0 { MAX_WORKERS } else { wanted.min(MAX_WORKERS) } {
        let worker = crawl.shared.budget.clone().scope(crawl.clone().work());
        workers.spawn_on(SPIDER.scope(crawl.name.clone(), worker), threads);
    }
    let mut clock = limits::Clock::start(&crawl.settings);
    let mut ticks = tokio::time::interval(TICK);
    loop {
        tokio::select! {
            worker = workers.join_next() => match worker {
                Some(Err(error)) if error.is_panic() => control.fail(error.into()),
                Some(_) => {}
                None => break,
            },
            _ = ticks.tick() => {
                crawl.check_endings();
                if let Some(limit) = clock.check(&crawl.scheduler.tally()) {
                    control.stop(Ending::Limit(limit.into()));
                }
                if control.has_waited(GRACE) {
                    crawl.is_abandoned.store(true, SeqCst);
                    let _some_are_still_busy = tokio::time::timeout(CANCELLING, workers.shutdown()).await;
                    break;
                }
            }
        }
    }
    // The last page can be the one that reaches a limit.
    crawl.check_endings();
    control.stop(Ending::Finished);
}

fn downloader_of(spider: &Spider, in_job: bool, shared: Option<&Shared>) -> Result<Arc<Downloader>> {
    fetcher::downloader(downloader::Config {
        settings: spider.settings.clone(),
        stats: spider.stats.clone(),
        spider_name: spider.name.clone(),
        root: spider.root.clone(),
        allowed_domains: spider.allowed_domains.clone(),
        middlewares: spider.middlewares.clone(),
        form_callbacks: spider.extractor.form_callbacks(),
        every_page: spider.extractor.every_page(),
        in_job,
        shared_pool: shared.and_then(|shared| shared.pool.clone()),
    })
}
