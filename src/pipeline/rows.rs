//! The stages that keep items as they are at their place in the pipelines, `sql` and `changes`.
//!
//! Their rows travel with the page's commit, and reach a sink only after it.

use std::sync::Arc;

use anyhow::Result;

use super::changes::{Changes, Subject};
use super::{ITEMS_AT_ONCE, Pipeline, StageKind, StageSpec, Step};
use crate::job::{Channel, JobTable, Subscription, TableStage};
use crate::model::{Checkpoints, Item, ItemSink, PendingItem};
use crate::sink::sql::TableSink;
use crate::stats::Stats;

/// A sink, and the rows that it wants.
type RowSink = (Subscription, Box<dyn ItemSink>);

/// The stages among `specs` whose rows a job logs.
pub fn table_stages(specs: &[StageSpec]) -> Vec<TableStage> {
    let describe = |(at, spec): (usize, &StageSpec)| {
        let choice = format!("{}\n{}", spec.kinds.join(","), spec.when.as_ref().map_or("", |when| &when.text));
        match &spec.kind {
            StageKind::Sql(sql) => Some(TableStage {
                table: sql.table.clone(),
                database: sql.url.to_string(),
                choice,
                shown: format!("table {} of {}", sql.table, sql.url),
                may_predate_format_2: !sees_final_items(spec, &specs[at..]),
            }),
            StageKind::Changes(changes) => Some(TableStage {
                table: changes.name(&spec.kinds),
                choice,
                shown: "this `changes` stage".into(),
                ..TableStage::default()
            }),
            _ => None,
        }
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
    /// Gives each table the name that the job knows it by, reads the past of each `changes` stage, and checks each store.
    pub(crate) async fn open(&mut self, subject: &Subject<'_>) -> Result<()> {
        let mut in_job = subject.job.map_or(&[][..], |job| &job.tables).iter().cloned();
        for (stage, step) in &mut self.steps {
            match (step, &stage.kind) {
                (Step::Sql { table, .. }, _) => *table = in_job.next().unwrap_or_else(|| table.clone()),
                (Step::Changes(opened), StageKind::Changes(spec)) => {
                    let name = spec.name(&stage.kinds);
                    let table =
                        in_job.next().unwrap_or_else(|| JobTable { name: name.as_str().into(), ..JobTable::default() });
                    *opened = Some(Arc::new(Changes::open(spec, &name, table, subject, self.context.clone()).await?));
                }
                (Step::Media(media), _) => media.open().await?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Connects to the database of each `sql` stage.
    pub async fn open_tables(&self, checkpoints: Option<Arc<dyn Checkpoints>>) -> Result<Vec<RowSink>> {
        let job_id = checkpoints.as_ref().map(|checkpoints| checkpoints.job_id());
        let mut tables = Vec::new();
        for (at, (stage, step)) in self.steps.iter().enumerate() {
            let Step::Sql { table, spec, schemas } = step else { continue };
            let sink =
                TableSink::open(&table.name, spec, schemas, job_id, &self.context.settings, self.context.stats.clone())
                    .await?;
            let backfill = sees_final_items(stage, self.steps[at..].iter().map(|(later, _)| later)).then(|| {
                // Every run tests the same old items again, so its errors are not counted.
                let (stage, stats) = (stage.clone(), Stats::default());
                Arc::new(move |item: &Item| stage.takes(item, &stats)) as _
            });
            let rows = Subscription { channel: Channel::Table(table.clone()), position: sink.position(), backfill };
            tables.push((rows, Box::new(sink) as Box<dyn ItemSink>));
        }
        Ok(tables)
    }

    /// The sinks in which the `changes` stages collect their next past.
    pub(crate) fn recorders(&self) -> Vec<RowSink> {
        let open = |(_, stage): (usize, &Arc<Changes>)| {
            let (channel, sink) = (Channel::Table(stage.table.clone()), stage.recorder());
            (Subscription { channel, position: sink.position(), backfill: None }, sink)
        };
        self.changes().into_iter().map(open).collect()
    }

    /// Whether it has a `changes` stage.
    pub(crate) fn compares(&self) -> bool {
        self.steps.iter().any(|(_, step)| matches!(step, Step::Changes(_)))
    }

    /// Passes the items that the `changes` stages have missed through the later stages, and then to `commit`.
    pub(crate) async fn remove_missing<F>(&self, commit: impl Fn(Vec<PendingItem>) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        for (at, stage) in self.changes() {
            for places in stage.missing().await?.chunks(ITEMS_AT_ONCE) {
                let mut removed = stage.removed(places)?;
                for (spec, step) in &self.steps[at + 1..] {
                    self.run_step(spec, step, &mut removed, None).await?;
                }
                commit(removed).await?;
            }
            stage.settle();
        }
        Ok(())
    }

    /// Has the summary say why the `changes` stages call no item removed.
    pub(crate) fn remove_nothing(&self, reason: &str) {
        self.changes().into_iter().for_each(|(_, stage)| stage.leave_unsettled(reason));
    }

    /// The `changes` stages, each with its place among all the stages.
    fn changes(&self) -> Vec<(usize, &Arc<Changes>)> {
        let stages = self.steps.iter().enumerate().filter_map(|(at, (_, step))| match step {
            Step::Changes(Some(stage)) => Some((at, stage)),
            _ => None,
        });
        stages.collect()
    }
}
