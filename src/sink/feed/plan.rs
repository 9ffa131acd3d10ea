//! What is settled about a feed before its files are written: their names, their place and their layout.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::columns::Columns;
use super::exporter::Layout;
use super::name::FileNames;
use super::stream::is_stream;
use super::{FeedContext, FeedSpec};
use crate::model::{Fields, Item};
use crate::settings::FeedEncoding;
use crate::sink::storage::{self, Storage};

pub struct Plan {
    pub spec: FeedSpec,
    pub names: FileNames,
    pub context: FeedContext,
    pub storage: Arc<dyn Storage>,
    /// The columns of each lane, once [`Plan::observe`] has seen its items.
    observed: HashMap<String, Columns>,
    /// A folder for temporary files.
    pub scratch: PathBuf,
}

impl Plan {
    pub async fn new(spec: &FeedSpec, context: &FeedContext) -> anyhow::Result<Self> {
        let names = FileNames::new(spec, context)?;
        let example = names.path("kind", 1);
        let storage = storage::open(&example, &context.settings)?;
        storage.check(&example).await?;
        let (spec, context) = (spec.clone(), context.clone());
        Ok(Self { spec, names, context, storage, observed: HashMap::new(), scratch: std::env::temp_dir() })
    }

    /// Moves [`Plan::scratch`] to the feed's own disk, once its folders are made.
    pub fn find_scratch(&mut self) {
        let example = self.names.path("kind", 1);
        let local = (!is_stream(&example)).then(|| self.storage.local_path(&example));
        if let Some(folder) = local.iter().flat_map(|path| path.ancestors().skip(1)).find(|path| path.is_dir()) {
            self.scratch = folder.to_owned();
        }
    }

    pub fn batch_size(&self) -> u64 {
        let size = self.context.settings.feed_export_batch_item_count;
        if size > 0 && self.names.is_batched() { size } else { u64::MAX }
    }

    /// The batch of a lane's item that has `before` items before it.
    pub fn batch_id(&self, before: u64) -> u64 {
        before / self.batch_size() + 1
    }

    /// Where a file is built that must not appear under its `name` until it is whole.
    pub fn partial_path(&self, name: &Path) -> PathBuf {
        self.storage.local_path(name).with_added_extension("partial")
    }

    pub fn layout(&self, lane: &str) -> Layout {
        let settings = &self.context.settings;
        Layout {
            columns: self.observed.get(lane).cloned().unwrap_or_else(|| self.declared_columns(lane)),
            gzip: self.spec.gzip,
            escapes_formulas: settings.feed_escape_formulas,
            wants_bom: settings.feed_export_encoding == FeedEncoding::Utf8Sig,
            scratch: self.scratch.clone(),
        }
    }

    /// The fields of `item` that the feed gets.
    pub fn select<'a>(&self, item: &'a Item) -> Cow<'a, Fields> {
        let chosen = &self.context.settings.feed_export_fields;
        if chosen.is_empty() {
            return Cow::Borrowed(&item.fields);
        }
        let mut selection = Fields::with_capacity(chosen.len());
        for name in chosen {
            selection.set(name.clone(), item.fields.get(name).cloned().unwrap_or(Value::Null));
        }
        Cow::Owned(selection)
    }

    /// Widens the columns to hold `items`. All the files of a lane get the same, so that they read as one table.
    pub fn observe(&mut self, items: &[Item]) {
        for run in items.chunk_by(|a, b| a.kind == b.kind) {
            let lane = self.names.lane(&run[0].kind);
            let mut columns = self.observed.remove(&lane).unwrap_or_else(|| self.declared_columns(&lane));
            run.iter().for_each(|item| columns.observe(&self.select(item)));
            self.observed.insert(lane, columns);
        }
    }

    fn declared_columns(&self, lane: &str) -> Columns {
        let schemas = self.context.schemas.iter().filter(|schema| self.names.lane(&schema.kind) == lane);
        Columns::declare(schemas, &self.context.settings.feed_export_fields)
    }
}
