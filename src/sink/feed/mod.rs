//! Items to files, streams and buckets.
//!
//! A `Plan` names the files. `Series` or `Pages` deals the items out to them, an exporter gives them their format, and
//! `publish` hands them to their storage under the rules of `-O`.

mod claim;
mod columns;
mod encoder;
mod error;
mod exporter;
mod file;
mod gzip;
mod journal;
mod name;
mod pages;
mod plan;
mod publish;
mod sample;
mod scalar;
mod series;
mod spec;
mod spool;
mod stream;
#[cfg(test)]
mod tests;
mod url_path;
mod writer;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::task::spawn_blocking;

pub use error::FeedError;
pub(crate) use error::PipeClosed;
pub use spec::FeedSpec;

use crate::model::{Checkpoints, Completeness, Item, ItemSchema, ItemSink, Name, SinkReport};
use crate::settings::Settings;
use crate::sink::storage::resolve;
use error::{Mistake, hint};
use name::FileNames;
use plan::Plan;
use writer::Writer;

/// What a crawl's feeds need to know about it.
#[derive(Clone, Debug)]
pub(crate) struct FeedContext {
    /// For `%(name)s`.
    pub spider_name: Name,
    /// The spider's arguments, each of which is a placeholder.
    pub args: Map<String, Value>,
    /// For `%(time)s`. In a job, its first start.
    pub started: jiff::Timestamp,
    /// The items as they leave the pipelines.
    pub schemas: Vec<ItemSchema>,
    /// For the `feed_*` settings.
    pub settings: Arc<Settings>,
}

/// Finds the mistakes in a command line's feeds, touching nothing.
pub(crate) fn check(specs: &[FeedSpec], context: &FeedContext) -> Result<(), FeedError> {
    let mut taken = HashSet::new();
    for spec in specs {
        let names = FileNames::new(spec, context)?;
        for lane in names.declared_lanes(&context.schemas) {
            let path = names.path(&lane, 1);
            if !taken.insert(resolve(&path)) && path.as_os_str() != "/dev/null" {
                return Err(Mistake::SharedFile(stream::shown(&path)).in_feed(&spec.name));
            }
        }
    }
    if context.schemas.is_empty() || context.schemas.iter().any(|schema| schema.is_open) {
        return Ok(());
    }
    let declared = || context.schemas.iter().flat_map(|schema| &schema.fields).map(|field| &*field.name);
    let unknown = context.settings.feed_export_fields.iter().find(|name| !declared().any(|known| known == &***name));
    unknown.map_or(Ok(()), |name| {
        let mistake = Mistake::UnknownField { name: name.to_string(), hint: hint(name, declared()) };
        Err(mistake.in_feed(specs.first().map_or("-", |spec| &spec.name)))
    })
}

/// Opens a feed, or says why its file cannot be written or extended.
///
/// With `checkpoints`, a feed that appends goes on from where the job's last run left it.
pub(crate) async fn open(
    spec: &FeedSpec,
    context: &FeedContext,
    checkpoints: Option<Arc<dyn Checkpoints>>,
) -> anyhow::Result<Box<dyn ItemSink>> {
    let plan = Plan::new(spec, context).await?;
    let writer = spawn_blocking(move || Writer::open(plan, checkpoints)).await??;
    Ok(Box::new(Feed { position: writer.position(), writer: Some(writer) }))
}

/// Runs a [`Writer`] off the async workers.
struct Feed {
    position: u64,
    writer: Option<Writer>,
}

const INTERRUPTED: &str = "an earlier write to the feed was interrupted";

#[async_trait]
impl ItemSink for Feed {
    fn position(&self) -> u64 {
        self.position
    }

    async fn write(&mut self, items: Arc<[Item]>) -> anyhow::Result<()> {
        let mut writer = self.writer.take().context(INTERRUPTED)?;
        let (written, writer) = spawn_blocking(move || (writer.write(&items), writer)).await?;
        self.writer = Some(writer);
        written
    }

    async fn close(self: Box<Self>, completeness: Completeness) -> anyhow::Result<SinkReport> {
        let writer = self.writer.context(INTERRUPTED)?;
        spawn_blocking(move || writer.close(completeness)).await?
    }
}
