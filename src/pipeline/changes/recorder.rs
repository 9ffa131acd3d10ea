//! Collects a run's committed items, and merges them into the past once they have been delivered.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::records::{self, BLOCK_SIZE};
use super::state::{AppliedJob, StateFile};
use super::{Changes, compare, shared};
use crate::job::plainly;
use crate::model::{Completeness, Fingerprint, FingerprintSet, Item, ItemSink, Name, SinkReport};

/// The row that takes `key` out of the past: an item of no kind.
pub fn tombstone(key: Fingerprint) -> Item {
    let fields = [("removed".into(), BASE64_STANDARD.encode(key.0).into())];
    Item { kind: Name::default(), fields: fields.into_iter().collect() }
}

fn key_of_tombstone(item: &Item) -> Option<Fingerprint> {
    let key = Some(item).filter(|item| item.kind.is_empty())?.fields.get("removed")?.as_str()?;
    Some(Fingerprint(BASE64_STANDARD.decode(key).ok()?.try_into().ok()?))
}

/// The row that stands for records which the stage has put in its spool already.
pub fn spooled(range: Range<u64>) -> Item {
    let fields = [("spooled".into(), json!([range.start, range.end]))];
    Item { kind: Name::default(), fields: fields.into_iter().collect() }
}

fn range_of_spooled(item: &Item) -> Option<Range<u64>> {
    let range = Some(item).filter(|item| item.kind.is_empty())?.fields.get("spooled")?;
    Some(range[0].as_u64()?..range[1].as_u64()?)
}

pub struct Recorder {
    stage: Arc<Changes>,
    /// Where the committed records are in the stage's spool.
    ranges: Vec<Range<u64>>,
    /// Records that are not in the spool yet.
    block: Vec<u8>,
    removed: Vec<Fingerprint>,
    rows: u64,
}

impl Recorder {
    pub fn new(stage: Arc<Changes>) -> Self {
        Self { stage, ranges: Vec::new(), block: Vec::new(), removed: Vec::new(), rows: 0 }
    }

    fn add(&mut self, items: &[Item]) -> Result<()> {
        let (comparer, mut buffer) = (&self.stage.comparer, Vec::new());
        for item in items {
            if let Some(range) = range_of_spooled(item) {
                match self.ranges.last_mut() {
                    Some(last) if last.end == range.start && last.end - last.start < BLOCK_SIZE as u64 => {
                        last.end = range.end
                    }
                    _ => self.ranges.push(range),
                }
            } else if let Some(key) = key_of_tombstone(item) {
                self.removed.push(key);
            } else if let Some(key) = comparer.key(item, &mut buffer) {
                let digest = comparer.digest(item, &mut buffer);
                records::write(&mut self.block, key, digest, compare::json(item, &mut buffer)?)?;
            }
            if self.block.len() >= BLOCK_SIZE {
                self.ranges.push(self.stage.spool.append(&mut self.block)?);
            }
        }
        self.rows += items.len() as u64;
        Ok(())
    }

    /// Merges with the file as it is now, since another crawl or worker may have saved to it meanwhile.
    async fn save(mut self) -> Result<()> {
        let stage = self.stage.clone();
        let job = stage.job.as_ref().map(|job| AppliedJob {
            id: job.id.clone(),
            position: job.position + self.rows,
            is_settled: stage.is_settled.load(Relaxed),
        });
        let mut file = StateFile::open(&stage.path, &stage.scope).await?;
        let mut past = file.lock().await?;
        let progress = |job: &AppliedJob| (job.position, job.is_settled);
        if job.as_ref().is_some_and(|job| past.header.job(&job.id).map(progress) >= Some(progress(job))) {
            past.finish().await?;
        } else {
            let (mut replaced, mut count) = (FingerprintSet::default(), 0);
            let mut ranges = self.ranges.into_iter().chain([stage.spool.append(&mut self.block)?]).peekable();
            while ranges.peek().is_some() {
                let mut block = Vec::with_capacity(2 * BLOCK_SIZE);
                while let Some(range) = ranges.next_if(|_| block.len() < BLOCK_SIZE) {
                    stage.spool.read_onto(range, &mut block)?;
                }
                for record in records::split(&block) {
                    let (key, _) = record?;
                    // A first run replaces nothing, and the set would double its memory.
                    if past.header.count > 0 {
                        replaced.insert(key);
                    }
                    count += 1;
                }
                past.add_block(block).await?;
            }
            for key in self.removed {
                replaced.insert(key);
            }
            let mut kept = Vec::new();
            while let Some(block) = past.next_block().await? {
                for record in records::split(&block) {
                    let (key, record) = record?;
                    if !replaced.contains(key) {
                        kept.extend_from_slice(record);
                        count += 1;
                    }
                }
                if kept.len() >= BLOCK_SIZE {
                    past.add_block(std::mem::take(&mut kept)).await?;
                }
            }
            past.add_block(kept).await?;
            let header = past.header.clone().next(count, job);
            past.replace(&header).await?;
        }
        match &stage.shared {
            Some(shared) => shared::upload_if_newer(&mut file, &**shared).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl ItemSink for Recorder {
    fn position(&self) -> u64 {
        self.stage.job.as_ref().map_or(0, |job| job.position)
    }

    async fn write(&mut self, items: Arc<[Item]>) -> Result<()> {
        let added = self.add(&items);
        added.with_context(|| super::cannot_write_beside(&self.stage.path))
    }

    async fn close(self: Box<Self>, completeness: Completeness) -> Result<SinkReport> {
        let stage = self.stage.clone();
        stage.past.lock().take();
        let mut notes = std::mem::take(&mut *stage.notes.lock());
        if matches!(completeness, Completeness::Whole | Completeness::Gaps) {
            self.save()
                .await
                .map_err(plainly)
                .with_context(|| format!("cannot save the state of `changes` to {}", stage.path.display()))?;
        } else if stage.job.is_none() {
            notes.push("`changes` does not remember this run, so the next reports its changes again".into());
        }
        Ok(SinkReport { notes, ..SinkReport::default() })
    }
}
