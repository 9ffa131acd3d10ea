//! Deals a feed's items out to its files, by kind and by batch.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::claim::{self, Claim};
use super::exporter::{Exporter, Style};
use super::file::{self, FeedFile};
use super::journal::{Journal, Landmark, Pending, Progress};
use super::plan::Plan;
use super::publish::{Finished, Replacement, Stamp};
use super::stream::{Stream, is_stream};
use super::writer::{Files, cannot_write, report_unfit};
use crate::model::{Checkpoints, Fields, Item, SinkReport};
use crate::sink::storage::resolve;

#[derive(Default)]
pub struct Series {
    journal: Option<Journal>,
    progress: Progress,
    /// Locks on files that are not being written. Those on each lane's first file keep other crawls off the feed.
    claims: HashMap<PathBuf, Claim>,
    /// The document that each lane is writing.
    current: BTreeMap<String, Document>,
    finished: BTreeMap<String, Vec<Finished>>,
    report: SinkReport,
}

struct Document {
    name: PathBuf,
    batch_id: u64,
    items: u64,
    target: Target,
}

enum Target {
    /// Text in a regular file, which is valid after every write.
    File(Box<FeedFile>),
    /// A stream, or the claimed file of a typed format, which is valid once it is finished.
    OnePass(Box<dyn Exporter>, Option<Claim>),
}

impl Series {
    pub fn open(plan: &Plan, checkpoints: Option<Arc<dyn Checkpoints>>) -> Result<Self> {
        let pattern = plan.names.path("%(kind)s", 0);
        let pattern = if is_stream(&pattern) { pattern } else { resolve(&pattern) };
        // A feed that replaces its files starts over in each run.
        let checkpoints = checkpoints.filter(|_| plan.spec.append);
        let journal = checkpoints.map(|checkpoints| Journal::new(checkpoints, &plan.spec.name, &pattern));
        let mut series = Self { journal, ..Self::default() };
        plan.names.declared_lanes(&plan.context.schemas).iter().try_for_each(|lane| series.lock(plan, lane))?;
        series.recover(plan)?;
        Ok(series)
    }

    fn claim(&mut self, path: &Path) -> Result<Claim> {
        self.claims.remove(path).filter(Claim::is_current).map_or_else(|| Claim::new(path), Ok)
    }

    fn hold(&mut self, claim: Claim) {
        self.claims.insert(claim.path.clone(), claim);
    }

    fn lock(&mut self, plan: &Plan, lane: &str) -> Result<()> {
        let name = plan.names.path(lane, 1);
        if !is_stream(&name) {
            if !plan.spec.append && name.exists() {
                self.hold(Claim::new(&resolve(&name))?);
            }
            self.hold(Claim::new(&working_path(plan, &name))?);
        }
        Ok(())
    }

    /// Brings the job's record and the files into agreement.
    fn recover(&mut self, plan: &Plan) -> Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        self.progress = journal.load(|mark| mark.is_in(&plan.names.path(&mark.lane, mark.batch_id)))?;
        if let Some(pending) = self.progress.pending.take() {
            let claim = self.claim(&working_path(plan, &plan.names.path(&pending.lane, pending.batch_id)))?;
            let kept = pending.settle(&claim.file).with_context(|| format!("cannot mend {}", claim.path.display()))?;
            self.progress.lanes.entry(pending.lane).or_default().stored += kept;
            self.hold(claim);
        }
        // A lane whose files have all been deleted is written again.
        for (lane, tally) in &mut self.progress.lanes {
            let mut paths = (1..=tally.stored.div_ceil(plan.batch_size())).map(|id| plan.names.path(lane, id));
            if tally.stored > 0 && !paths.any(|path| is_stream(&path) || has_bytes(&path)) {
                (tally.stored, self.progress.position) = (0, 0);
            }
        }
        if self.progress.position == 0 {
            self.progress.lanes.values_mut().for_each(|tally| tally.seen = 0);
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.journal.as_ref().map_or(Ok(()), |journal| journal.save(&self.progress))
    }

    fn begin_batch(&mut self, plan: &Plan, lane: &str, batch_id: u64) -> Result<()> {
        let (name, layout, format) = (plan.names.path(lane, batch_id), plan.layout(lane), plan.spec.format);
        let target = if is_stream(&name) {
            let stream = Stream::open(&name).map_err(|error| cannot_write(&name, error))?;
            Target::OnePass(format.start(Box::new(stream), layout).map_err(|error| cannot_write(&name, error))?, None)
        } else {
            let mut claim = self.claim(&working_path(plan, &name))?;
            if !plan.spec.append {
                let emptied = claim.file.set_len(0).and_then(|()| claim::copy_access(&name, &claim.file));
                emptied.map_err(|error| cannot_write(&claim.path, error))?;
                claim.is_provisional = true;
            }
            match format.style {
                Style::Text(text) => Target::File(Box::new(FeedFile::open(claim, text, layout, plan.spec.append)?)),
                Style::Typed(_) => {
                    let exporter = format.start(Box::new(claim.file.try_clone()?), layout);
                    Target::OnePass(exporter.map_err(|error| cannot_write(&name, error))?, Some(claim))
                }
            }
        };
        self.current.insert(lane.to_owned(), Document { name, batch_id, items: 0, target });
        Ok(())
    }

    fn write_lane(&mut self, plan: &Plan, lane: &str, items: &[&Fields]) -> Result<()> {
        let mut tally = self.progress.lanes.get(lane).copied().unwrap_or_default();
        let mut rest = items.get(tally.stored.saturating_sub(tally.seen) as usize..).unwrap_or_default();
        while !rest.is_empty() {
            let room = plan.batch_size() - tally.stored % plan.batch_size();
            let (batch, later) = rest.split_at(room.min(rest.len() as u64) as usize);
            self.write_batch(plan, lane, plan.batch_id(tally.stored), batch)?;
            tally.stored += batch.len() as u64;
            self.progress.lanes.insert(lane.to_owned(), tally);
            rest = later;
        }
        Ok(())
    }

    fn write_batch(&mut self, plan: &Plan, lane: &str, batch_id: u64, items: &[&Fields]) -> Result<()> {
        if self.current.get(lane).is_none_or(|document| document.batch_id != batch_id) {
            self.finish_batch(plan, lane)?;
            self.begin_batch(plan, lane, batch_id)?;
        }
        let document = self.current.get_mut(lane).context("the feed has no open file")?;
        match &mut document.target {
            Target::OnePass(exporter, _) => {
                exporter.write(items).map_err(|error| cannot_write(&document.name, error))?
            }
            Target::File(file) => {
                let patch = file.prepare(items)?;
                if let Some(journal) = &self.journal {
                    self.progress.pending = Some(Pending::new(lane, batch_id, &patch));
                    journal.save(&self.progress)?;
                    self.progress.pending = None;
                    self.progress.landmark = Some(Landmark::new(lane, batch_id, &patch));
                }
                file.apply(patch)?;
                // The job's next record counts these items as written, and a power cut must not make that untrue.
                if self.journal.is_some() {
                    file.sync()?;
                }
            }
        }
        document.items += items.len() as u64;
        Ok(())
    }

    /// Ends the lane's current document, if it has one.
    fn finish_batch(&mut self, plan: &Plan, lane: &str) -> Result<()> {
        let Some(Document { name, batch_id, items, target }) = self.current.remove(lane) else { return Ok(()) };
        if items == 0 && !plan.context.settings.feed_store_empty {
            if !plan.spec.append && name.is_file() {
                self.report.notes.push(format!("{} was left as it was, as it got no items", name.display()));
            }
            return Ok(());
        }
        let (claim, ended) = match target {
            Target::File(file) => file.finish().map(|(claim, unfit)| (Some(claim), Ok(unfit)))?,
            Target::OnePass(exporter, claim) => (claim, exporter.finish().map_err(|error| cannot_write(&name, error))),
        };
        let mut partial = None;
        match claim {
            // What a stream got is reported even if its reader has gone since.
            None => {}
            Some(_) if ended.is_err() => return ended.map(drop),
            Some(mut claim) => {
                claim.is_provisional = false;
                if !plan.spec.append {
                    // Else a power cut after the rename could leave neither the old items nor the new.
                    let synced = if name.exists() { claim.file.sync_data() } else { Ok(()) };
                    let stamp = synced.and_then(|()| Stamp::of(claim.file.metadata()));
                    partial = Some(stamp.map_err(|error| cannot_write(&claim.path, error))?);
                }
                if batch_id == 1 {
                    self.hold(claim);
                }
            }
        }
        self.finished.entry(lane.to_owned()).or_default().push(Finished { name: name.clone(), items, partial });
        report_unfit(&mut self.report, &name, ended?);
        Ok(())
    }
}

impl Files for Series {
    fn position(&self) -> u64 {
        self.progress.position
    }

    fn begin(&mut self, plan: &Plan) -> Result<()> {
        for lane in &plan.names.declared_lanes(&plan.context.schemas) {
            let stored = self.progress.lanes.get(lane).map_or(0, |tally| tally.stored);
            let batch_id = plan.batch_id(stored.saturating_sub(1));
            check_batches_after(plan, lane, batch_id)?;
            // A batch that was filled and then moved away stays away.
            let name = plan.names.path(lane, batch_id);
            if stored == 0 || is_stream(&name) || has_bytes(&name) {
                self.begin_batch(plan, lane, batch_id)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, plan: &Plan, items: &[Item]) -> Result<()> {
        let selections: Vec<_> = items.iter().map(|item| plan.select(item)).collect();
        let mut all_fields = selections.iter().map(|fields| &**fields);
        let mut lanes: BTreeMap<String, Vec<&Fields>> = BTreeMap::new();
        for run in items.chunk_by(|a, b| a.kind == b.kind) {
            lanes.entry(plan.names.lane(&run[0].kind)).or_default().extend(all_fields.by_ref().take(run.len()));
        }
        for (lane, items) in &lanes {
            self.write_lane(plan, lane, items)?;
        }
        for (lane, items) in lanes {
            self.progress.lanes.entry(lane).or_default().seen += items.len() as u64;
        }
        self.progress.position += items.len() as u64;
        self.save()
    }

    fn finish(&mut self, plan: &Plan) -> Result<()> {
        let lanes: Vec<_> = self.current.keys().cloned().collect();
        // One lane's failure is no reason to leave the others unfinished.
        let outcomes: Vec<_> = lanes.iter().map(|lane| self.finish_batch(plan, lane)).collect();
        outcomes.into_iter().collect()
    }

    fn take_results(&mut self, plan: &Plan) -> (Vec<Replacement>, SinkReport) {
        let is_batched = !plan.spec.append && plan.names.is_batched();
        let lanes = std::mem::take(&mut self.finished).into_iter();
        let replacements = lanes.map(|(lane, files)| Replacement { files, batched_lane: is_batched.then_some(lane) });
        (replacements.collect(), std::mem::take(&mut self.report))
    }
}

/// The file that takes the bytes meant for `name`.
fn working_path(plan: &Plan, name: &Path) -> PathBuf {
    if plan.spec.append { resolve(name) } else { plan.partial_path(name) }
}

/// A batch that cannot be extended is better refused now than when the crawl gets to it.
fn check_batches_after(plan: &Plan, lane: &str, batch_id: u64) -> Result<()> {
    let Style::Text(format) = plan.spec.format.style else { return Ok(()) };
    if !plan.spec.append || plan.batch_size() == u64::MAX {
        return Ok(());
    }
    let layout = plan.layout(lane);
    (batch_id + 1..).map(|id| plan.names.path(lane, id)).take_while(|path| path.is_file()).try_for_each(|path| {
        let checked = File::open(&path).map_err(Into::into).and_then(|file| file::check(&file, format, &layout));
        checked.with_context(|| format!("cannot append to {}", path.display()))
    })
}

fn has_bytes(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0)
}
