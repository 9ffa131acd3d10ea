//! Deals a feed's items out to its files, by kind and by batch.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use serde_json::Value;

use super::claim::{self, Claim};
use super::exporter::Layout;
use super::file::{self, FeedFile};
use super::journal::{Journal, Landmark, Pending, Progress};
use super::name::FileNames;
use super::stream::{self, Stream, is_stream};
use super::{FeedContext, FeedSpec, PipeClosed};
use crate::model::{Checkpoints, Fields, Item, Name, SinkReport};

pub struct Writer {
    spec: FeedSpec,
    names: FileNames,
    context: FeedContext,
    journal: Option<Journal>,
    progress: Progress,
    /// Locks on files that are not being written. Those on each lane's first file keep other crawls off the feed.
    claims: HashMap<PathBuf, Claim>,
    /// The document that each lane is writing.
    current: BTreeMap<String, Document>,
    finished: Vec<Finished>,
    sink_report: SinkReport,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Working,
    Failed,
    PipeClosed,
}

struct Document {
    batch_id: u64,
    items: u64,
    target: Target,
}

enum Target {
    File(FeedFile),
    Stream(Stream),
}

struct Finished {
    /// As the user knows it.
    path: PathBuf,
    items: u64,
    /// The file that is still to be renamed to it.
    partial: Option<PathBuf>,
}

impl Writer {
    pub fn open(
        spec: FeedSpec,
        names: FileNames,
        context: FeedContext,
        checkpoints: Option<Arc<dyn Checkpoints>>,
    ) -> anyhow::Result<Self> {
        let pattern = names.path("%(kind)s", 0);
        let pattern = if is_stream(&pattern) { pattern } else { claim::resolve(&pattern) };
        let lanes = names.declared_lanes(&context.schemas);
        let mut writer = Self {
            // A feed that replaces its files starts over in each run.
            journal: checkpoints
                .filter(|_| spec.append)
                .map(|checkpoints| Journal::new(checkpoints, &spec.name, &pattern)),
            spec,
            names,
            context,
            progress: Progress::default(),
            claims: HashMap::new(),
            current: BTreeMap::new(),
            finished: Vec::new(),
            sink_report: SinkReport::default(),
            state: State::Working,
        };
        lanes.iter().try_for_each(|lane| writer.lock(lane))?;
        writer.recover()?;
        for lane in &lanes {
            let stored = writer.progress.lanes.get(lane).map_or(0, |tally| tally.stored);
            let batch_id = writer.batch_id(stored.saturating_sub(1));
            writer.check_batches_after(lane, batch_id)?;
            // A batch that was filled and then moved away stays away.
            if stored == 0 || is_stream(&pattern) || has_bytes(&writer.names.path(lane, batch_id)) {
                writer.begin(lane, batch_id)?;
            }
        }
        Ok(writer)
    }

    pub fn position(&self) -> u64 {
        self.progress.position
    }

    pub fn write(&mut self, items: &[Item]) -> anyhow::Result<()> {
        let written = if self.state == State::Working { self.deal(items) } else { Ok(()) };
        if let Err(error) = &written {
            self.state = if error.is::<PipeClosed>() { State::PipeClosed } else { State::Failed };
        }
        if self.state == State::Failed {
            self.sink_report.rejected += items.len() as u64;
        }
        written
    }

    pub fn close(mut self, complete: bool) -> anyhow::Result<SinkReport> {
        let lanes: Vec<_> = self.current.keys().cloned().collect();
        for lane in &lanes {
            match self.finish(lane) {
                Err(error) if self.state == State::Working && !error.is::<PipeClosed>() => return Err(error),
                _ => {}
            }
        }
        let replaces = complete && self.state == State::Working;
        for Finished { path, items, partial } in std::mem::take(&mut self.finished) {
            let mut shown = stream::shown(&path);
            match partial {
                Some(partial) if replaces => fs::rename(&partial, claim::resolve(&path))
                    .with_context(|| format!("cannot rename {} to {shown}", partial.display()))?,
                Some(partial) => {
                    if path.exists() {
                        self.sink_report
                            .notes
                            .push(format!("{shown} was left as it was, as the crawl is not complete"));
                    }
                    shown = if path.is_symlink() { partial } else { claim::partial(&path) }.display().to_string();
                }
                None => {}
            }
            self.sink_report.written.push((shown, items));
        }
        if replaces && !self.spec.append && self.names.is_batched() {
            lanes.iter().for_each(|lane| self.note_stale_batch(lane));
        }
        Ok(self.sink_report)
    }

    fn batch_size(&self) -> u64 {
        let size = self.context.settings.feed_export_batch_item_count;
        if size > 0 && self.names.is_batched() { size } else { u64::MAX }
    }

    /// The batch of a lane's item that has `before` items before it.
    fn batch_id(&self, before: u64) -> u64 {
        before / self.batch_size() + 1
    }

    /// The file that takes the bytes meant for `path`.
    fn working_path(&self, path: &Path) -> PathBuf {
        let path = claim::resolve(path);
        if self.spec.append { path } else { claim::partial(&path) }
    }

    fn claim(&mut self, path: &Path) -> anyhow::Result<Claim> {
        self.claims.remove(path).map_or_else(|| Claim::new(path), Ok)
    }

    fn hold(&mut self, claim: Claim) {
        self.claims.insert(claim.path.clone(), claim);
    }

    fn lock(&mut self, lane: &str) -> anyhow::Result<()> {
        let path = self.names.path(lane, 1);
        if !is_stream(&path) {
            if !self.spec.append && path.exists() {
                self.hold(Claim::new(&claim::resolve(&path))?);
            }
            self.hold(Claim::new(&self.working_path(&path))?);
        }
        Ok(())
    }

    /// Brings the job's record and the files into agreement.
    fn recover(&mut self) -> anyhow::Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        self.progress = journal.load(|mark| mark.is_in(&self.names.path(&mark.lane, mark.batch_id)))?;
        if let Some(pending) = self.progress.pending.take() {
            let claim = self.claim(&self.working_path(&self.names.path(&pending.lane, pending.batch_id)))?;
            let kept = pending.settle(&claim.file).with_context(|| format!("cannot mend {}", claim.path.display()))?;
            self.progress.lanes.entry(pending.lane).or_default().stored += kept;
            self.hold(claim);
        }
        // A lane whose files have all been deleted is written again.
        let size = self.batch_size();
        for (lane, tally) in &mut self.progress.lanes {
            let mut paths = (1..=tally.stored.div_ceil(size)).map(|batch_id| self.names.path(lane, batch_id));
            if tally.stored > 0 && !paths.any(|path| is_stream(&path) || has_bytes(&path)) {
                (tally.stored, self.progress.position) = (0, 0);
            }
        }
        if self.progress.position == 0 {
            self.progress.lanes.values_mut().for_each(|tally| tally.seen = 0);
        }
        self.save()
    }

    fn save(&self) -> anyhow::Result<()> {
        self.journal.as_ref().map_or(Ok(()), |journal| journal.save(&self.progress))
    }

    /// A batch that cannot be extended is better refused now than when the crawl gets to it.
    fn check_batches_after(&self, lane: &str, batch_id: u64) -> anyhow::Result<()> {
        if !self.spec.append || self.batch_size() == u64::MAX {
            return Ok(());
        }
        let layout = self.layout(lane);
        (batch_id + 1..).map(|id| self.names.path(lane, id)).take_while(|path| path.is_file()).try_for_each(|path| {
            let checked = File::open(&path).map_err(Into::into).and_then(|file| file::check(&file, &layout));
            checked.with_context(|| format!("cannot append to {}", path.display()))
        })
    }

    fn layout(&self, lane: &str) -> Layout {
        let settings = &self.context.settings;
        let schemas = self.context.schemas.iter().filter(|schema| self.names.lane(&schema.kind) == lane);
        let declared = schemas.flat_map(|schema| &schema.fields).map(|field| &field.name);
        let chosen = &settings.feed_export_fields;
        let mut fields: Vec<Name> = Vec::new();
        for name in chosen.iter().chain(declared.filter(|_| chosen.is_empty())) {
            if !fields.contains(name) {
                fields.push(name.clone());
            }
        }
        Layout {
            format: self.spec.format,
            gzip: self.spec.gzip,
            fields,
            escapes_formulas: settings.feed_escape_formulas,
        }
    }

    fn begin(&mut self, lane: &str, batch_id: u64) -> anyhow::Result<()> {
        let (path, layout) = (self.names.path(lane, batch_id), self.layout(lane));
        let target = if is_stream(&path) {
            Target::Stream(Stream::open(&path, layout)?)
        } else {
            let mut claim = self.claim(&self.working_path(&path))?;
            if !self.spec.append {
                let emptied = claim.file.set_len(0).and_then(|()| claim::copy_access(&path, &claim.file));
                emptied.with_context(|| format!("cannot write {}", claim.path.display()))?;
                claim.is_provisional = true;
            }
            Target::File(FeedFile::open(claim, layout, self.spec.append)?)
        };
        self.current.insert(lane.to_owned(), Document { batch_id, items: 0, target });
        Ok(())
    }

    fn deal(&mut self, items: &[Item]) -> anyhow::Result<()> {
        let chosen = &self.context.settings.feed_export_fields;
        let selections: Vec<Fields> = if chosen.is_empty() {
            Vec::new()
        } else {
            items.iter().map(|item| select(&item.fields, chosen)).collect()
        };
        let mut lanes: BTreeMap<String, Vec<&Fields>> = BTreeMap::new();
        let mut all_fields = items.iter().enumerate().map(|(at, item)| selections.get(at).unwrap_or(&item.fields));
        for run in items.chunk_by(|a, b| a.kind == b.kind) {
            lanes.entry(self.names.lane(&run[0].kind)).or_default().extend(all_fields.by_ref().take(run.len()));
        }
        for (lane, items) in &lanes {
            self.write_lane(lane, items)?;
        }
        for (lane, items) in lanes {
            self.progress.lanes.entry(lane).or_default().seen += items.len() as u64;
        }
        self.progress.position += items.len() as u64;
        self.save()
    }

    fn write_lane(&mut self, lane: &str, items: &[&Fields]) -> anyhow::Result<()> {
        let mut tally = self.progress.lanes.get(lane).copied().unwrap_or_default();
        let mut rest = items.get(tally.stored.saturating_sub(tally.seen) as usize..).unwrap_or_default();
        while !rest.is_empty() {
            let room = self.batch_size() - tally.stored % self.batch_size();
            let (batch, later) = rest.split_at(room.min(rest.len() as u64) as usize);
            self.write_batch(lane, self.batch_id(tally.stored), batch)?;
            tally.stored += batch.len() as u64;
            self.progress.lanes.insert(lane.to_owned(), tally);
            rest = later;
        }
        Ok(())
    }

    fn write_batch(&mut self, lane: &str, batch_id: u64, items: &[&Fields]) -> anyhow::Result<()> {
        if self.current.get(lane).is_none_or(|document| document.batch_id != batch_id) {
            self.finish(lane)?;
            self.begin(lane, batch_id)?;
        }
        let document = self.current.get_mut(lane).context("the feed has no open file")?;
        match &mut document.target {
            Target::Stream(stream) => stream.write(items)?,
            Target::File(file) => {
                let patch = file.prepare(items)?;
                if let Some(journal) = &self.journal {
                    self.progress.pending = Some(Pending::new(lane, batch_id, &patch));
                    journal.save(&self.progress)?;
                    self.progress.pending = None;
                    self.progress.landmark = Some(Landmark::new(lane, batch_id, &patch));
                }
                file.apply(patch)?;
            }
        }
        document.items += items.len() as u64;
        Ok(())
    }

    /// Ends the lane's current document, if it has one.
    fn finish(&mut self, lane: &str) -> anyhow::Result<()> {
        let Some(Document { batch_id, items, target }) = self.current.remove(lane) else { return Ok(()) };
        let path = self.names.path(lane, batch_id);
        let is_wanted = items > 0 || self.context.settings.feed_store_empty;
        match target {
            Target::Stream(mut stream) => {
                if stream.incomplete_items > 0 {
                    self.sink_report.rejected += stream.incomplete_items;
                    self.sink_report.notes.push(format!(
                        "{} lacks `{}`, which came after its header: write to a file, or set feed_export_fields",
                        stream::shown(&path),
                        stream.lost_fields.join("`, `").escape_debug()
                    ));
                }
                self.finished.push(Finished { path, items, partial: None });
                if is_wanted && self.state == State::Working { stream.finish() } else { Ok(()) }
            }
            Target::File(_) if !is_wanted => {
                if !self.spec.append && path.exists() {
                    self.sink_report.notes.push(format!("{} was left as it was, as it got no items", path.display()));
                }
                Ok(())
            }
            Target::File(file) => {
                let mut claim = file.into_claim();
                claim.is_provisional = false;
                let partial = (!self.spec.append).then(|| claim.path.clone());
                // Else a power cut after the rename could leave neither the old items nor the new.
                if partial.is_some() && path.exists() {
                    claim.file.sync_data().with_context(|| format!("cannot write {}", claim.path.display()))?;
                }
                self.finished.push(Finished { path, items, partial });
                if batch_id == 1 {
                    self.hold(claim);
                }
                Ok(())
            }
        }
    }

    fn note_stale_batch(&mut self, lane: &str) {
        let stored = self.progress.lanes.get(lane).map_or(0, |tally| tally.stored);
        let next = self.names.path(lane, self.batch_id(stored.saturating_sub(1)) + 1);
        if next.exists() {
            self.sink_report.notes.push(format!("{} and any later batches are from an earlier crawl", next.display()));
        }
    }
}

fn has_bytes(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0)
}

fn select(fields: &Fields, names: &[Name]) -> Fields {
    let mut selection = Fields::with_capacity(names.len());
    names.iter().for_each(|name| selection.set(name.clone(), fields.get(name).cloned().unwrap_or(Value::Null)));
    selection
}
