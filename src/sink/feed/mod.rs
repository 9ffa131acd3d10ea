//! Items to files and standard output.
//!
//! A feed's file is a valid document after every write: new items go over its closing bytes, followed by those again.

mod claim;
mod encoder;
mod exporter;
mod file;
mod gzip;
mod journal;
mod name;
mod sample;
mod spec;
mod stream;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::task::spawn_blocking;

pub use spec::FeedSpec;

use crate::model::{Checkpoints, Item, ItemSchema, ItemSink, Name, SinkReport, nearest};
use crate::settings::Settings;
use name::FileNames;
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

/// The error of a feed whose reader has gone, as with `crawl books | head`.
#[derive(Debug, thiserror::Error)]
#[error("the reader of the output has gone")]
pub(crate) struct PipeClosed;

/// Finds the mistakes in a command line's feeds, touching nothing.
pub(crate) fn check(specs: &[FeedSpec], context: &FeedContext) -> Result<(), String> {
    let mut taken = HashSet::new();
    for spec in specs {
        let names = FileNames::new(spec, context)?;
        for lane in names.declared_lanes(&context.schemas) {
            let path = names.path(&lane, 1);
            if !taken.insert(claim::resolve(&path)) && path.as_os_str() != "/dev/null" {
                return Err(format!("two feeds would write to {}", stream::shown(&path)));
            }
        }
    }
    if context.schemas.is_empty() || context.schemas.iter().any(|schema| schema.is_open) {
        return Ok(());
    }
    let declared = || context.schemas.iter().flat_map(|schema| &schema.fields).map(|field| &*field.name);
    match context.settings.feed_export_fields.iter().find(|name| !declared().any(|known| known == &***name)) {
        Some(name) => Err(format!("feed_export_fields names `{name}`, which no item has{}", hint(name, declared()))),
        None => Ok(()),
    }
}

fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

/// Opens a feed, or says why its file cannot be written or extended.
///
/// With `checkpoints`, a feed that appends goes on from where the job's last run left it.
pub(crate) async fn open(
    spec: &FeedSpec,
    context: &FeedContext,
    checkpoints: Option<Arc<dyn Checkpoints>>,
) -> anyhow::Result<Box<dyn ItemSink>> {
    let names = FileNames::new(spec, context).map_err(|message| anyhow!(message))?;
    let (spec, context) = (spec.clone(), context.clone());
    let writer = spawn_blocking(move || Writer::open(spec, names, context, checkpoints)).await??;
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

    async fn close(self: Box<Self>, complete: bool) -> anyhow::Result<SinkReport> {
        let writer = self.writer.context(INTERRUPTED)?;
        spawn_blocking(move || writer.close(complete)).await?
    }
}
