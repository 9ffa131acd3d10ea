//! The stages that items pass on their way to the feeds.

mod dedupe;
mod drop;
mod exec;
mod media;
mod process;
mod set;
mod sql;
mod stage;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

pub(crate) use media::{ImageOptions, MediaSpec};
pub(crate) use process::Process;
pub(crate) use set::Assignment;
#[doc(hidden)]
pub use sql::SqlSpec;
pub(crate) use stage::Condition;
#[doc(hidden)]
pub use stage::StageKind;
pub use stage::{Stage, StageSpec, Verdict};

use crate::base::{Bookmarks, Counter, Fetch, FingerprintSet, Item, Name, Outlet, Parcel, Row, Settings, Shape, Stats};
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

/// `dedupe` and `sql` are no [`Stage`]s because their effects wait in the [`Parcel`] until its page is committed.
enum Step {
    Stage(Arc<dyn Stage>),
    Dedupe(Dedupe),
    Sql { name: Name, spec: SqlSpec, shapes: Vec<Shape> },
}

/// The items' shapes after `specs`, as the feeds see them.
pub(crate) fn final_shapes(specs: &[StageSpec], mut shapes: Vec<Shape>) -> Vec<Shape> {
    specs.iter().for_each(|spec| spec.reshape(&mut shapes));
    shapes
}

impl Pipeline {
    /// Starts the stages, `exec` programs included, for items of these `shapes`.
    pub fn new(specs: &[StageSpec], mut shapes: Vec<Shape>, context: Context) -> anyhow::Result<Self> {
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
                    name: unique(sql.table.clone()).into(),
                    spec: sql.clone(),
                    shapes: shapes.iter().filter(|shape| spec.takes_kind(&shape.kind)).cloned().collect(),
                },
                StageKind::Media(media) => Step::Stage(Arc::new(media::Media::new(media.clone(), &context)?)),
                StageKind::Exec { command } => {
                    Step::Stage(Arc::new(exec::Exec(Process::spawn(command, &context.folder, &context.settings)?)))
                }
                StageKind::Custom(stage) => Step::Stage(stage.clone()),
            };
            spec.reshape(&mut shapes);
            steps.push((spec.clone(), step));
        }
        Ok(Self { steps, context })
    }

    /// Passes one page's items through every stage. An error ends the crawl.
    pub async fn process(&self, items: Vec<Item>) -> anyhow::Result<Vec<Parcel>> {
        let mut parcels: Vec<_> = items.into_iter().map(Parcel::from).collect();
        for (spec, step) in &self.steps {
            let is_taken = |item: &Item| spec.takes(item, &self.context.stats);
            let taken = parcels.iter_mut().filter(|parcel| parcel.item.as_ref().is_some_and(is_taken));
            match step {
                Step::Stage(stage) => {
                    let passes: Vec<_> = taken.map(|parcel| self.pass(&**stage, parcel)).collect();
                    stream::iter(passes).buffer_unordered(ITEMS_AT_ONCE).try_collect::<()>().await?;
                }
                Step::Dedupe(dedupe) => taken.for_each(|parcel| {
                    let verdict = dedupe.claim(parcel);
                    self.carry_out(verdict, parcel);
                }),
                Step::Sql { name, .. } => taken.for_each(|parcel| {
                    let keys_before = parcel.keys.len();
                    parcel.rows.extend(parcel.item.clone().map(|item| Row { table: name.clone(), item, keys_before }));
                }),
            }
        }
        Ok(parcels)
    }

    /// Connects to the database of each `sql` stage, and gives an outlet for the rows that bear its name.
    pub async fn open_tables(
        &self,
        bookmarks: Option<Arc<dyn Bookmarks>>,
    ) -> anyhow::Result<Vec<(Name, Box<dyn Outlet>)>> {
        let job_id = bookmarks.as_ref().map(|bookmarks| bookmarks.job_id());
        let mut tables = Vec::new();
        for (_, step) in &self.steps {
            if let Step::Sql { name, spec, shapes } = step {
                let outlet = sql::TableOutlet::open(name, spec, shapes, job_id, &self.context).await?;
                tables.push((name.clone(), Box::new(outlet) as Box<dyn Outlet>));
            }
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

    async fn pass(&self, stage: &dyn Stage, parcel: &mut Parcel) -> anyhow::Result<()> {
        if let Some(item) = &mut parcel.item {
            let verdict = stage.process(item).await?;
            self.carry_out(verdict, parcel);
        }
        Ok(())
    }

    fn carry_out(&self, verdict: Verdict, parcel: &mut Parcel) {
        let Verdict::Drop(reason) = verdict else { return };
        let Some(item) = parcel.item.take() else { return };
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
fn excerpt(value: &impl serde::Serialize) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| {
        let text = serde_json::to_string(value).unwrap_or_default();
        let end = text.floor_char_boundary(160);
        write!(f, "{}{}", &text[..end], if end < text.len() { "..." } else { "" })
    })
}
