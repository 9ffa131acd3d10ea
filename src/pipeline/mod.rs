//! The stages that items pass on their way to the feeds.

mod dedupe;
mod drop;
mod exec;
mod media;
mod process;
mod set;
mod stage;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

#[doc(hidden)]
pub use crate::sink::sql::SqlSpec;
pub(crate) use media::{ImageOptions, MediaSpec};
pub(crate) use process::Process;
pub(crate) use set::Assignment;
pub(crate) use stage::Condition;
#[doc(hidden)]
pub use stage::StageKind;
pub use stage::{Stage, StageSpec, Verdict};

use crate::job::{Channel, Job, JobTable, Subscription, TableStage};
use crate::model::{Checkpoints, Fetch, FingerprintSet, Item, ItemSchema, ItemSink, PendingItem, Row};
use crate::settings::Settings;
use crate::sink::sql::TableSink;
use crate::stats::{Counter, Stats};
use dedupe::Dedupe;

/// How many of one page's items a stage may work on at once.
const ITEMS_AT_ONCE: usize = 256;

/// What stages need from the crawl.
#[derive(Clone)]
#[doc(hidden)]
pub struct Context {
    /// The crawl's settings.
    pub settings: Arc<Settings>,
    /// Where drops and failed downloads are counted.
    pub stats: Arc<Stats>,
    /// Downloads files and images.
    pub fetch: Arc<dyn Fetch>,
    /// The `dedupe` keys seen so far. A job preloads them.
    pub keys: Arc<Mutex<FingerprintSet>>,
    /// The spider's folder, in which `exec` programs run.
    pub folder: PathBuf,
}

/// A spider's stages, started.
#[doc(hidden)]
pub struct Pipeline {
    steps: Vec<(StageSpec, Step)>,
    context: Context,
}

/// `dedupe` and `sql` are no [`Stage`]s because their effects wait in the [`PendingItem`] until its page is committed.
enum Step {
    Stage(Arc<dyn Stage>),
    Dedupe(Dedupe),
    Sql { table: JobTable, spec: SqlSpec, schemas: Vec<ItemSchema> },
}

/// The items' schemas after `specs`, as the feeds see them.
pub(crate) fn final_schemas(specs: &[StageSpec], mut schemas: Vec<ItemSchema>) -> Vec<ItemSchema> {
    specs.iter().for_each(|spec| spec.reshape(&mut schemas));
    schemas
}

/// The stages among `specs` whose rows a job logs.
pub(crate) fn table_stages(specs: &[StageSpec]) -> Vec<TableStage> {
    let describe = |(at, spec): (usize, &StageSpec)| {
        let StageKind::Sql(sql) = &spec.kind else { return None };
        Some(TableStage {
            table: sql.table.clone(),
            database: sql.url.to_string(),
            choice: format!("{}\n{}", spec.kinds.join(","), spec.when.as_ref().map_or("", |when| &when.text)),
            shown: format!("table {} of {}", sql.table, sql.url),
            may_predate_format_2: !sees_final_items(spec, &specs[at..]),
        })
    };
    specs.iter().enumerate().filter_map(describe).collect()
}

/// Whether the items that `stage` takes reach the feeds unchanged, past the stages from it on.
fn sees_final_items<'s>(stage: &StageSpec, later: impl IntoIterator<Item = &'s StageSpec>) -> bool {
    let shares_items =
        |other: &StageSpec| stage.kinds.is_empty() || stage.kinds.iter().any(|kind| other.takes_kind(kind));
    later.into_iter().all(|other| other.is_sql() || !shares_items(other))
}

impl Pipeline {
    /// Starts the stages, `exec` programs included, for items of these `schemas`.
    pub fn new(specs: &[StageSpec], mut schemas: Vec<ItemSchema>, context: Context) -> anyhow::Result<Self> {
        let mut steps = Vec::new();
        // Jobs know a stage by its name, which must therefore outlast edits to the other stages.
        let mut names: Vec<String> = Vec::new();
        let mut unique = |name: String| {
            let earlier = names.iter().filter(|known| **known == name).count();
            names.push(name.clone());
            if earlier == 0 { name } else { format!("{name}#{}", earlier + 1) }
        };
        for spec in specs {
            let step = match &spec.kind {
                StageKind::Set { fields, remove } => Step::Stage(Arc::new(set::Set {
                    fields: fields.clone(),
                    remove: remove.clone(),
                    stats: context.stats.clone(),
                })),
                StageKind::Drop { reason } => Step::Stage(Arc::new(drop::DropAll { reason: reason.clone() })),
                StageKind::Dedupe { key } => {
                    let name = unique(format!("dedupe {} of {}", key.join(","), spec.kinds.join(",")));
                    Step::Dedupe(Dedupe::new(name, key.clone(), context.keys.clone()))
                }
                StageKind::Sql(sql) => Step::Sql {
                    table: JobTable { name: unique(sql.table.clone()).into(), ..JobTable::default() },
                    spec: sql.clone(),
                    schemas: schemas.iter().filter(|schema| spec.takes_kind(&schema.kind)).cloned().collect(),
                },
                StageKind::Media(media) => Step::Stage(Arc::new(media::Media::new(media.clone(), &context)?)),
                StageKind::Exec { command } => {
                    Step::Stage(Arc::new(exec::Exec(Process::spawn(command, &context.folder, &context.settings)?)))
                }
                StageKind::Custom(stage) => Step::Stage(stage.clone()),
            };
            spec.reshape(&mut schemas);
            steps.push((spec.clone(), step));
        }
        Ok(Self { steps, context })
    }

    /// Gives each table the name that `job` knows it by.
    pub(crate) fn join(&mut self, job: &Job) {
        let tables = self.steps.iter_mut().filter_map(|(_, step)| match step {
            Step::Sql { table, .. } => Some(table),
            Step::Stage(_) | Step::Dedupe(_) => None,
        });
        tables.zip(&job.tables).for_each(|(table, known)| table.clone_from(known));
    }

    /// Passes one page's items through every stage. An error ends the crawl.
    pub async fn process(&self, items: Vec<Item>) -> anyhow::Result<Vec<PendingItem>> {
        let mut pending_items: Vec<_> = items.into_iter().map(PendingItem::from).collect();
        for (spec, step) in &self.steps {
            let is_taken = |item: &Item| spec.takes(item, &self.context.stats);
            let taken = pending_items.iter_mut().filter(|pending| pending.item.as_ref().is_some_and(is_taken));
            match step {
                Step::Stage(stage) => {
                    let passes: Vec<_> = taken.map(|pending| self.pass(&**stage, pending)).collect();
                    stream::iter(passes).buffer_unordered(ITEMS_AT_ONCE).try_collect::<()>().await?;
                }
                Step::Dedupe(dedupe) => taken.for_each(|pending| {
                    let verdict = dedupe.claim(pending);
                    self.carry_out(verdict, pending);
                }),
                Step::Sql { table, .. } => taken.for_each(|pending| {
                    let keys_before = pending.keys.len();
                    pending.rows.extend(pending.item.clone().map(|item| Row {
                        table: table.name.clone(),
                        item,
                        keys_before,
                    }));
                }),
            }
        }
        Ok(pending_items)
    }

    /// Connects to the database of each `sql` stage, and gives a sink with the rows that it wants.
    pub async fn open_tables(
        &self,
        checkpoints: Option<Arc<dyn Checkpoints>>,
    ) -> anyhow::Result<Vec<(Subscription, Box<dyn ItemSink>)>> {
        let job_id = checkpoints.as_ref().map(|checkpoints| checkpoints.job_id());
        let mut tables = Vec::new();
        for (at, (stage, step)) in self.steps.iter().enumerate() {
            let Step::Sql { table, spec, schemas } = step else { continue };
            let sink = TableSink::open(&table.name, spec, schemas, job_id, &self.context).await?;
            let backfill = sees_final_items(stage, self.steps[at..].iter().map(|(later, _)| later)).then(|| {
                // Every run tests the same old items again, so its errors are not counted.
                let (stage, stats) = (stage.clone(), Stats::default());
                Arc::new(move |item: &Item| stage.takes(item, &stats)) as _
            });
            let subscription =
                Subscription { channel: Channel::Table(table.clone()), position: sink.position(), backfill };
            tables.push((subscription, Box::new(sink) as Box<dyn ItemSink>));
        }
        Ok(tables)
    }

    /// Ends every stage, and returns the first error.
    pub async fn close(&self) -> anyhow::Result<()> {
        let mut closed = Ok(());
        for (_, step) in &self.steps {
            if let Step::Stage(stage) = step {
                closed = closed.and(stage.close().await);
            }
        }
        closed
    }

    async fn pass(&self, stage: &dyn Stage, pending: &mut PendingItem) -> anyhow::Result<()> {
        if let Some(item) = &mut pending.item {
            let verdict = stage.process(item).await?;
            self.carry_out(verdict, pending);
        }
        Ok(())
    }

    fn carry_out(&self, verdict: Verdict, pending: &mut PendingItem) {
        let Verdict::Drop(reason) = verdict else { return };
        let Some(item) = pending.item.take() else { return };
        let stats = &self.context.stats;
        stats.add(Counter::ItemsDropped, 1);
        stats.skip(
            &format!("item_dropped_reasons_count/{reason}"),
            &format!("items dropped: {reason}"),
            excerpt(&item.fields),
        );
    }
}

/// The start of a value's JSON, for a message. It costs nothing until it is shown.
pub(crate) fn excerpt(value: &impl serde::Serialize) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| {
        let text = serde_json::to_string(value).unwrap_or_default();
        let end = text.floor_char_boundary(160);
        write!(f, "{}{}", &text[..end], if end < text.len() { "..." } else { "" })
    })
}
