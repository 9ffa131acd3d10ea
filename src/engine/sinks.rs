//! The tasks that carry committed items to the feeds and tables.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use jiff::Timestamp;
use tokio::task::JoinHandle;

use super::control::{Control, Ending};
use super::{Misuse, Shared};
use crate::job::{Batches, Job, JobSpec, RemembersRejects, Subscription};
use crate::model::{Busy, Checkpoints, Completeness, ItemSink, SinkReport};
use crate::pipeline::Pipeline;
use crate::settings::Settings;
use crate::sink::feed::{self, FeedContext, FeedSpec, PipeClosed};
use crate::stats::Counter;

/// Gives its sink back when the items end, unless the sink never opened.
type Pump = JoinHandle<Option<OpenSink>>;

struct OpenSink {
    sink: Box<dyn ItemSink>,
    /// Whether a reader can block it for ever.
    is_stream: bool,
    /// Whether it has taken every item so far.
    is_whole: bool,
}

impl OpenSink {
    fn new(sink: Box<dyn ItemSink>, is_stream: bool) -> Self {
        Self { sink, is_stream, is_whole: true }
    }
}

pub struct Sinks {
    tables: Vec<Pump>,
    feeds: Vec<Pump>,
    /// Those of the `changes` stages.
    recorders: Vec<Pump>,
    drained_feeds: Vec<OpenSink>,
    /// Whether every feed and table has had all the items, as far as is known yet.
    is_delivered: bool,
    control: Control,
}

/// What every pump of a crawl knows.
#[derive(Clone)]
struct Pumping {
    control: Control,
    in_job: bool,
    /// How many sinks are still wanted by their readers.
    wanted: Arc<AtomicUsize>,
    stream_lock: Arc<tokio::sync::Mutex<()>>,
}

impl Sinks {
    /// Opens every table and then every feed, or none. `project` is the folder that holds `.crawl`.
    pub async fn open(
        pipeline: &Pipeline,
        (mut specs, own_sinks): (Vec<FeedSpec>, Vec<Box<dyn ItemSink>>),
        context: &FeedContext,
        job: Option<&Job>,
        project: &Path,
        control: &Control,
        shared: &Shared,
    ) -> Result<Self> {
        let checkpoints = job.map(|job| job.checkpoints.clone());
        let mut tables = pipeline.open_tables(checkpoints.clone()).await?;
        let mut recorders = pipeline.recorders();
        if let Some(job) = job {
            // A sink is not `Sync`, so only a unique borrow lets this future move between threads.
            for (subscription, _) in &mut recorders {
                job.check_table(subscription).await?;
            }
            // Only what is added to can get an item twice.
            if !tables.is_empty() || specs.iter().any(|spec| spec.append && !spec.is_stream()) {
                job.watch_for_rollback(project).await?;
            }
            for (subscription, table) in std::mem::take(&mut tables) {
                job.check_table(&subscription).await?;
                let table = RemembersRejects::around(table, subscription.channel.name(), job).await?;
                tables.push((subscription, table));
            }
        }
        if specs.is_empty() && tables.is_empty() && own_sinks.is_empty() {
            specs.push(FeedSpec::stdout());
        }
        let wanted = Arc::new(AtomicUsize::new(specs.len() + tables.len() + own_sinks.len()));
        let mut feeds: Vec<_> = own_sinks.into_iter().map(|sink| OpenSink::new(sink, false)).collect();
        let mut busy = Vec::new();
        for spec in specs {
            // Each worker has a standard output of its own, which no earlier one has printed to.
            let is_own = spec.is_stdout() && job.is_some_and(|job| job.is_shared);
            match feed::open(&spec, context, checkpoints.clone().filter(|_| !is_own)).await {
                Ok(sink) => feeds.push(OpenSink::new(sink, spec.is_stream())),
                Err(error) if error.is::<Busy>() && job.is_some_and(|job| job.is_shared) => busy.push(spec),
                Err(error) => {
                    for sink in
                        tables.into_iter().map(|(_, table)| table).chain(feeds.into_iter().map(|feed| feed.sink))
                    {
                        let _the_first_error_matters = sink.close(Completeness::Incomplete).await;
                    }
                    return Err(error);
                }
            }
        }

        let pumping = Pumping {
            control: control.clone(),
            in_job: job.is_some(),
            wanted,
            stream_lock: shared.stream_lock.clone(),
        };
        let start =
            |subscription, open| tokio::spawn(pumping.clone().pump(control.scheduler.subscribe(subscription), open));
        let [tables, recorders] = [tables, recorders]
            .map(|sinks| sinks.into_iter().map(|(rows, sink)| start(rows, OpenSink::new(sink, false))).collect());
        let feeds = feeds.into_iter().map(|feed| start(Subscription::feeds(feed.sink.position()), feed));
        let wait = |spec| tokio::spawn(pumping.clone().take_over(spec, context.clone(), checkpoints.clone()));
        let feeds = feeds.chain(busy.into_iter().map(wait)).collect();
        Ok(Self { tables, feeds, recorders, drained_feeds: Vec::new(), is_delivered: true, control: control.clone() })
    }

    /// Waits until every item is written, and closes the tables. How they fared decides whether the feeds are complete.
    pub async fn close_tables(&mut self) -> Vec<SinkReport> {
        let [tables, feeds] = [&mut self.tables, &mut self.feeds].map(std::mem::take);
        let tables = self.drain(tables).await;
        self.drained_feeds = self.drain(feeds).await;
        self.close(tables, Completeness::Whole).await
    }

    /// Closes the feeds. If they and the tables have the items, the `changes` stages then remember them.
    pub async fn close_feeds(mut self, completeness: Completeness) -> Vec<SinkReport> {
        let (feeds, recorders) = (std::mem::take(&mut self.drained_feeds), std::mem::take(&mut self.recorders));
        let mut sink_reports = self.close(feeds, completeness).await;
        let recorders = self.drain(recorders).await;
        let completeness = if self.is_delivered { completeness } else { Completeness::Incomplete };
        sink_reports.extend(self.close(recorders, completeness).await);
        sink_reports
    }

    async fn drain(&mut self, pumps: Vec<Pump>) -> Vec<OpenSink> {
        let mut sinks = Vec::new();
        for pump in pumps {
            let open = self.control.note(pump.await.map_err(Into::into)).flatten();
            self.is_delivered &= open.as_ref().is_some_and(|open| open.is_whole);
            sinks.extend(open);
        }
        sinks
    }

    async fn close(&mut self, sinks: Vec<OpenSink>, completeness: Completeness) -> Vec<SinkReport> {
        let mut sink_reports = Vec::new();
        for OpenSink { sink, is_stream, .. } in sinks {
            let report = match unless_stalled(sink.close(completeness), is_stream, &self.control).await {
                None => None,
                Some(Err(error)) if error.is::<PipeClosed>() => None,
                Some(closed) => self.control.note(closed),
            };
            self.is_delivered &= report.as_ref().is_some_and(|report| report.rejected == 0 && !report.is_withheld);
            sink_reports.extend(report);
        }
        sink_reports
    }
}

/// Finishes `write`, unless it goes to a stream whose reader holds up an interrupted crawl.
async fn unless_stalled<T>(write: impl Future<Output = T>, is_stream: bool, control: &Control) -> Option<T> {
    tokio::select! {
        biased;
        written = write => Some(written),
        () = control.give_up_on_reader(), if is_stream => {
            control.stats.skip(Counter::StalledReaders, "feeds cut short, as nobody was reading", "");
            None
        }
    }
}

impl Pumping {
    async fn pump(self, mut items: Batches, mut open: OpenSink) -> Option<OpenSink> {
        while let Some(batch) = items.next().await {
            let Some(batch) = self.control.note(batch) else { return Some(OpenSink { is_whole: false, ..open }) };
            let is_stream = open.is_stream;
            let write = async {
                let _alone = if is_stream { Some(self.stream_lock.lock().await) } else { None };
                open.sink.write(batch).await
            };
            let written = unless_stalled(write, is_stream, &self.control).await?;
            let Err(error) = written else { continue };
            open.is_whole = false;
            if error.is::<PipeClosed>() {
                if self.wanted.fetch_sub(1, Relaxed) == 1 {
                    self.control.stop(Ending::PipeClosed);
                }
                break;
            }
            self.control.fail(error);
            // A job keeps the items. Without one, the sink is their last chance of being saved.
            if self.in_job {
                break;
            }
        }
        Some(open)
    }

    /// Waits for a file that another worker of the job is writing, in case that worker dies before it has them all.
    async fn take_over(
        self,
        spec: FeedSpec,
        context: FeedContext,
        checkpoints: Option<Arc<dyn Checkpoints>>,
    ) -> Option<OpenSink> {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            match feed::open(&spec, &context, checkpoints.clone()).await {
                Err(error) if error.is::<Busy>() => {
                    if matches!(self.control.ending(), Some(Ending::Interrupted | Ending::Failed)) {
                        return None;
                    }
                }
                opened => {
                    let sink = self.control.note(opened)?;
                    let items = self.control.scheduler.subscribe(Subscription::feeds(sink.position()));
                    return self.pump(items, OpenSink::new(sink, false)).await;
                }
            }
        }
    }
}

/// Writes the items that a job holds now. `spider` chooses among the jobs that share a Redis.
pub async fn export(
    job: &JobSpec,
    spider: Option<&str>,
    specs: &[FeedSpec],
    settings: Settings,
) -> Result<Vec<SinkReport>> {
    let (info, mut items) = job.export(spider).await?;
    let context = FeedContext {
        spider_name: info.spider,
        args: serde_json::Map::new(),
        started: Timestamp::from_second(info.started)?,
        schemas: info.schemas,
        settings: Arc::new(settings),
    };
    feed::check(specs, &context).map_err(|error| Misuse(error.to_string()))?;
    let mut feeds = Vec::new();
    let written = async {
        for spec in specs {
            feeds.push(feed::open(spec, &context, None).await?);
        }
        while let Some(batch) = items.next().await.transpose()? {
            for feed in &mut feeds {
                feed.write(batch.clone()).await?;
            }
        }
        anyhow::Ok(())
    };
    let written = written.await;
    let mut sink_reports = Vec::new();
    for feed in feeds {
        sink_reports
            .push(feed.close(if written.is_ok() { Completeness::Whole } else { Completeness::Incomplete }).await);
    }
    written.and(sink_reports.into_iter().collect())
}
