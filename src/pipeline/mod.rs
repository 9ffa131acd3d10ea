//! The stages that items pass on their way to the feeds.

mod changes;
mod dedupe;
mod drop;
mod exec;
mod media;
mod process;
mod rows;
mod set;
mod stage;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

#[doc(hidden)]
pub use crate::sink::sql::SqlSpec;
pub(crate) use changes::{Change, ChangesSpec, Subject};
pub(crate) use media::{ImageOptions, MediaSpec};
pub(crate) use process::Process;
pub(crate) use rows::table_stages;
pub(crate) use set::Assignment;
pub(crate) use stage::Condition;
#[doc(hidden)]
pub use stage::StageKind;
pub use stage::{Stage, StageSpec, Verdict};

use crate::job::JobTable;
use crate::model::{Failed, Fetch, FingerprintSet, Item, ItemSchema, PendingItem, Request, Response, Row, excerpt};
use crate::settings::Settings;
use crate::stats::{Counter, Family, Stats};
use changes::Changes;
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
    /// The keys that `dedupe` and `changes` have seen so far. A job preloads them.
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

/// The effects of all but a [`Stage`] wait in the [`PendingItem`] until its page is committed.
enum Step {
    Stage(Arc<dyn Stage>),
    Dedupe(Dedupe),
    Media(Box<media::Media>),
    Sql {
        table: JobTable,
        spec: SqlSpec,
        schemas: Vec<ItemSchema>,
    },
    /// `None` until [`Pipeline::open`] has read its past.
    Changes(Option<Arc<Changes>>),
}

/// The items' schemas after `specs`, as the feeds see them.
pub(crate) fn final_schemas(specs: &[StageSpec], mut schemas: Vec<ItemSchema>) -> Vec<ItemSchema> {
    specs.iter().for_each(|spec| spec.reshape(&mut schemas));
    schemas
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
                StageKind::Changes(_) => Step::Changes(None),
                StageKind::Media(media) => {
                    Step::Media(Box::new(media::Media::new(media.clone(), &mut unique, &context)?))
                }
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

    /// Stores a file that failed in an earlier run, and tells if it failed again.
    pub(crate) async fn store_again(&self, request: Request) -> anyhow::Result<Option<Failed>> {
        for (_, step) in &self.steps {
            if let Step::Media(media) = step
                && request.details.stored_by.as_ref() == Some(&media.name)
            {
                return media.store_again(request).await;
            }
        }
        let reason = "failed files not retried, as their stage is gone";
        self.context.stats.skip(Counter::FilesFailed, reason, request.shown_url());
        Ok(None)
    }

    /// Passes the items of `page` through every stage, and also returns the files that failed. An error ends the crawl.
    pub async fn process(&self, items: Vec<Item>, page: &Response) -> anyhow::Result<(Vec<PendingItem>, Vec<Failed>)> {
        let mut failed_files = Vec::new();
        let mut pending_items: Vec<_> = items.into_iter().map(PendingItem::from).collect();
        // `[expect]` judges an item as it reaches the feeds or, before that, a `changes` stage for its kind.
        let mut judged_by = Vec::new();
        for (spec, step) in &self.steps {
            if matches!(step, Step::Changes(_)) {
                self.judge(&pending_items, |item| spec.takes_kind(&item.kind));
                judged_by.push(spec);
            }
            failed_files.extend(self.run_step(spec, step, &mut pending_items, Some(page)).await?);
        }
        self.judge(&pending_items, |item| !judged_by.iter().any(|spec| spec.takes_kind(&item.kind)));
        Ok((pending_items, failed_files))
    }

    fn judge(&self, pending_items: &[PendingItem], is_due: impl Fn(&Item) -> bool) {
        let items = pending_items.iter().filter_map(|pending| pending.item.as_ref()).filter(|item| is_due(item));
        if self.compares() {
            self.context.stats.add(Counter::ChangesJudged, items.clone().count() as u64);
        }
        self.context.stats.field_coverage.count(items);
    }

    async fn run_step(
        &self,
        spec: &StageSpec,
        step: &Step,
        pending_items: &mut [PendingItem],
        page: Option<&Response>,
    ) -> anyhow::Result<Vec<Failed>> {
        let is_taken = |item: &Item| spec.takes(item, &self.context.stats);
        let taken = pending_items.iter_mut().filter(|pending| pending.item.as_ref().is_some_and(is_taken));
        match step {
            Step::Stage(stage) => {
                let passes: Vec<_> = taken.map(|pending| self.pass(&**stage, pending)).collect();
                stream::iter(passes).buffer_unordered(ITEMS_AT_ONCE).try_collect::<()>().await?;
            }
            Step::Media(media) => {
                return media.process(taken.filter_map(|pending| pending.item.as_mut()).collect(), page).await;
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
            Step::Changes(stage) => {
                for duplicate in stage.as_ref().context("the `changes` stage is not open")?.compare(taken)? {
                    self.carry_out(Verdict::Drop("duplicate".into()), duplicate);
                }
            }
        }
        Ok(Vec::new())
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
        stats.skip(Family::DropReason.of(&reason), &format!("items dropped: {reason}"), excerpt(&item.fields));
    }
}
