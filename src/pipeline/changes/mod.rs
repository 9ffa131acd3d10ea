//! The `changes` stage: which items are new, changed or gone since the earlier runs.
//!
//! The stage compares each item with a snapshot of the past, and gives it to the scheduler as a row too, like a `sql`
//! stage. Those rows come back to the [`Recorder`] once they are committed, and become the past when every feed and
//! table has the run's items. So a kill repeats or loses no change in a job, and loses none without one.

mod compare;
mod recorder;
mod records;
mod shared;
mod spool;
mod state;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context as _, Result};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use self::compare::Comparer;
use self::recorder::{Recorder, spooled, tombstone};
use self::records::{BLOCK_SIZE, Entry, Snapshot};
use self::spool::Spool;
use self::state::{Header, StateFile};
use super::Context;
use crate::job::{Job, JobTable, SharedState, plainly};
use crate::model::{Fingerprint, Item, ItemSink, Name, PendingItem, Row, excerpt};
use crate::stats::Counter;

/// How many keys a shared job is asked about at once.
const KEYS_AT_ONCE: usize = 4096;

/// A `changes` stage.
#[derive(Clone, Debug)]
pub struct ChangesSpec {
    /// The fields that identify an item.
    pub key: Vec<Name>,
    /// The fields to compare. None is all.
    pub watch: Vec<Name>,
    /// The items that go on.
    pub emit: Vec<Change>,
    /// Where the past is kept, if not under the project's `.crawl`.
    pub state: Option<PathBuf>,
}

/// How an item compares with the past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    New,
    Changed,
    Removed,
    Same,
}

impl Change {
    pub const ALL: [Self; 4] = [Self::New, Self::Changed, Self::Removed, Self::Same];
    pub const NAMES: &[&str] = &["new", "changed", "removed", "same"];
    const COUNTERS: [Counter; 4] =
        [Counter::ChangesNew, Counter::ChangesChanged, Counter::ChangesRemoved, Counter::ChangesSame];
}

impl ChangesSpec {
    /// The fields that the stage adds.
    pub const FIELDS: [&str; 2] = ["change", "before"];

    /// Names the stage among the spider's, for items of these `kinds`. Another name has another past.
    pub(super) fn name(&self, kinds: &[Name]) -> String {
        format!("changes {} of {}", self.key.join(","), kinds.join(","))
    }
}

/// Whose past a stage compares with.
pub struct Subject<'a> {
    pub spider: &'a str,
    pub args: &'a Map<String, Value>,
    /// The project's folder.
    pub root: &'a Path,
    pub job: Option<&'a Job>,
}

pub struct Changes {
    spec: ChangesSpec,
    pub table: JobTable,
    comparer: Comparer,
    spool: Spool,
    /// Whether each item needs a row of its own, which a job stores and an item limit can leave out. Otherwise a page's
    /// records go straight to the spool, which costs far less than a copy of each item.
    has_row_for_each: bool,
    fields: [Name; 2],
    context: Context,
    /// Let go before the next past is saved, which needs as much memory again.
    past: Mutex<Option<Arc<Snapshot>>>,
    path: PathBuf,
    /// Names the past within its file.
    scope: String,
    job: Option<JobProgress>,
    shared: Option<Arc<dyn SharedState>>,
    /// Whether this job has had its say on what was removed.
    is_settled: AtomicBool,
    notes: Mutex<Vec<String>>,
}

struct JobProgress {
    id: String,
    /// How many of the job's rows the past had when this run began.
    position: u64,
}

impl Changes {
    pub async fn open(
        spec: &ChangesSpec,
        name: &str,
        table: JobTable,
        subject: &Subject<'_>,
        context: Context,
    ) -> Result<Self> {
        let file_name = format!("{}.sqlite", subject.spider.replace('/', "_"));
        let path = spec.state.clone().unwrap_or_else(|| subject.root.join(".crawl/changes").join(file_name));
        let mut args = subject.args.clone();
        args.sort_keys();
        // A hash, since arguments can be secrets.
        let scope = xxhash_rust::xxh3::xxh3_128(serde_json::json!([subject.spider, args, name]).to_string().as_bytes());
        let (scope, shared) = (format!("{scope:032x}"), subject.job.and_then(Job::shared_state));
        let read = async {
            let mut file = StateFile::open(&path, &scope).await?;
            if let Some((job, shared)) = subject.job.zip(shared.as_deref()) {
                shared::agree(&mut file, shared, &job.info.id).await?;
            }
            file.snapshot().await
        };
        let read: Result<(Header, Snapshot)> = read.await;
        let (header, past) = read
            .map_err(plainly)
            .with_context(|| format!("cannot read the state of `changes` in {}", path.display()))?;

        let (mut is_settled, mut notes) = (false, Vec::new());
        let job = subject.job.map(|job| {
            let applied = header.job(&job.info.id);
            is_settled = applied.is_some_and(|applied| applied.is_settled);
            if !is_settled && header.saved_at > job.info.started && header.last_job.as_ref() != Some(&job.info.id) {
                is_settled = true;
                notes.push("no item is called removed, as another crawl has seen the site since this job began".into());
            }
            JobProgress { id: job.info.id.clone(), position: applied.map_or(0, |applied| applied.position) }
        });
        Ok(Self {
            comparer: Comparer::new(spec),
            spool: Spool::new(state::folder_of(&path)).with_context(|| cannot_write_beside(&path))?,
            has_row_for_each: job.is_some() || context.settings.closespider_itemcount > 0,
            spec: spec.clone(),
            fields: ChangesSpec::FIELDS.map(Name::from),
            past: Mutex::new(Some(Arc::new(past))),
            is_settled: is_settled.into(),
            notes: notes.into(),
            table,
            context,
            path,
            scope,
            job,
            shared,
        })
    }

    /// The sink for the stage's committed rows. Closing it as complete makes them the past.
    pub fn recorder(self: &Arc<Self>) -> Box<dyn ItemSink> {
        Box::new(Recorder::new(self.clone()))
    }

    /// Compares one page's items with the past. Returns those whose key the crawl has had already.
    pub fn compare<'p>(
        &self,
        pending_items: impl Iterator<Item = &'p mut PendingItem>,
    ) -> Result<Vec<&'p mut PendingItem>> {
        let (past, mut buffer) = (self.past()?, Vec::new());
        let keyed: Vec<_> = pending_items
            .filter_map(|pending| Some((self.key(pending.item.as_mut()?, &mut buffer)?, pending)))
            .collect();
        // Each look-up misses the cache, and in loops of their own the misses overlap.
        let are_first: Vec<_> = {
            let mut seen = self.context.keys.lock();
            keyed.iter().map(|(key, _)| seen.insert(*key)).collect()
        };
        let entries: Vec<_> = keyed.iter().map(|(key, _)| past.find(*key)).collect();

        let (mut counts, mut duplicates) = ([0; 4], Vec::new());
        let (mut records, mut last) = (Vec::new(), None);
        for (((key, pending), is_first), entry) in keyed.into_iter().zip(are_first).zip(entries) {
            if !is_first {
                duplicates.push(pending);
                continue;
            }
            let Some(item) = pending.item.take() else { continue };
            let digest = self.comparer.digest(&item, &mut buffer);
            let same = entry.filter(|entry| entry.digest() == digest && !compare::has_unknown(&item));
            let (change, before, filled_in) = match entry {
                None => (Change::New, Map::new(), None),
                Some(_) if same.is_some() => (Change::Same, Map::new(), None),
                Some(entry) => {
                    let old = past.item(entry)?;
                    let filled_in = compare::fill_in(&item, &old);
                    let before = self.comparer.before(&old, filled_in.as_ref().unwrap_or(&item));
                    (if before.is_empty() { Change::Same } else { Change::Changed }, before, filled_in)
                }
            };
            counts[change as usize] += 1;
            pending.keys.extend(self.job.is_some().then_some(key));
            if !self.is_in_past(&item, same, &mut buffer)? {
                if self.has_row_for_each || filled_in.is_some() {
                    self.record(pending, filled_in.unwrap_or_else(|| item.clone()));
                } else {
                    records::write(&mut records, key, digest, compare::json(&item, &mut buffer)?)?;
                }
            }
            pending.item = self.spec.emit.contains(&change).then(|| self.mark(item, change, before));
            if records.len() >= BLOCK_SIZE {
                self.spool_with(pending, &mut records)?;
            }
            last = Some(pending);
        }
        if let Some(last) = last.filter(|_| !records.is_empty()) {
            self.spool_with(last, &mut records)?;
        }
        Change::ALL.into_iter().for_each(|change| self.count(change, counts[change as usize]));
        Ok(duplicates)
    }

    /// An item with no key passes as it is, and is counted.
    fn key(&self, item: &mut Item, buffer: &mut Vec<u8>) -> Option<Fingerprint> {
        let key = self.comparer.key(item, buffer);
        if key.is_none() {
            let reason = "items that `changes` cannot compare, as their key is null";
            self.context.stats.skip(Counter::ChangesKeyless, reason, excerpt(&item.fields));
            self.fields.iter().for_each(|field| item.fields.set(field.clone(), Value::Null));
        }
        key
    }

    /// Whether the past holds `item` as it is, given the entry that is the `same` in the watched fields.
    fn is_in_past(&self, item: &Item, same: Option<&Entry>, buffer: &mut Vec<u8>) -> Result<bool> {
        let Some(entry) = same else { return Ok(false) };
        // Other fields may have changed, and a removed item is to have their last values.
        Ok(self.spec.watch.is_empty() || entry.holds(compare::json(item, buffer)?))
    }

    /// Spools `records`, which count only once `pending` is committed.
    fn spool_with(&self, pending: &mut PendingItem, records: &mut Vec<u8>) -> Result<()> {
        let range = self.spool.append(records).with_context(|| cannot_write_beside(&self.path))?;
        self.record(pending, spooled(range));
        Ok(())
    }

    /// The places in the past, in its order, of the items that this crawl has not seen.
    pub async fn missing(&self) -> Result<Vec<usize>> {
        if self.is_settled.load(Relaxed) {
            return Ok(Vec::new());
        }
        let (past, mut missing) = (self.past()?, Vec::new());
        for (batch, entries) in past.entries().chunks(KEYS_AT_ONCE).enumerate() {
            let keys: Vec<_> = entries.iter().map(|entry| entry.key).collect();
            let are_seen = match &self.shared {
                Some(job) => job.has_keys(&keys).await?,
                None => {
                    let seen = self.context.keys.lock();
                    keys.iter().map(|&key| seen.contains(key)).collect()
                }
            };
            missing.extend((batch * KEYS_AT_ONCE..).zip(are_seen).filter(|&(_, is_seen)| !is_seen).map(|(at, _)| at));
        }
        missing.sort_unstable_by_key(|&at| past.entries()[at].offset());
        Ok(missing)
    }

    /// The removed items at these places. Each claims its key, so that a job takes it once.
    pub fn removed(&self, places: &[usize]) -> Result<Vec<PendingItem>> {
        let past = self.past()?;
        self.count(Change::Removed, places.len() as u64);
        let remove = |&at: &usize| {
            let entry = &past.entries()[at];
            let item = self.spec.emit.contains(&Change::Removed).then(|| past.item(entry)).transpose()?;
            let item = item.map(|item| self.mark(item, Change::Removed, Map::new()));
            let mut pending = PendingItem { item, keys: vec![entry.key], rows: Vec::new() };
            self.record(&mut pending, tombstone(entry.key));
            Ok(pending)
        };
        places.iter().map(remove).collect()
    }

    /// Notes that every removed item is committed.
    pub fn settle(&self) {
        self.is_settled.store(true, Relaxed);
    }

    /// Tells the user why no item is called removed, if there is a past to be removed from.
    pub fn leave_unsettled(&self, reason: &str) {
        if !self.is_settled.load(Relaxed) && self.past().is_ok_and(|past| !past.entries().is_empty()) {
            self.notes.lock().push(format!("no item is called removed, as {reason}"));
        }
    }

    fn past(&self) -> Result<Arc<Snapshot>> {
        self.past.lock().clone().context("the `changes` stage is closed")
    }

    fn mark(&self, mut item: Item, change: Change, before: Map<String, Value>) -> Item {
        let [change_field, before_field] = self.fields.clone();
        item.fields.set(change_field, Change::NAMES[change as usize].into());
        item.fields.set(before_field, if before.is_empty() { Value::Null } else { before.into() });
        item
    }

    fn record(&self, pending: &mut PendingItem, item: Item) {
        pending.rows.reserve_exact(1);
        pending.rows.push(Row { table: self.table.name.clone(), item, keys_before: pending.keys.len() });
    }

    /// Changes that the spider did not ask for are counted apart, so that nobody is notified of them.
    fn count(&self, change: Change, count: u64) {
        let is_wanted = change == Change::Same || self.spec.emit.contains(&change);
        self.context
            .stats
            .add(if is_wanted { Change::COUNTERS[change as usize] } else { Counter::ChangesNotEmitted }, count);
    }
}

fn cannot_write_beside(state: &Path) -> String {
    format!("cannot write beside {}", state.display())
}
