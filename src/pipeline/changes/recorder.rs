//! Collects a run's committed items, and merges them into the past once they have been delivered.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::records::{self, BLOCK_SIZE};
use super::state::{self, AppliedJob, StateFile};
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

/// Packs a record into the one field of an item. Outside a job no row is stored, and this costs far less than a copy.
pub struct Packer {
    kind: Name,
    field: Name,
}

impl Packer {
    const HEAD: usize = Fingerprint::SIZE + size_of::<u64>();

    pub fn new() -> Self {
        Self { kind: Name::default(), field: "record".into() }
    }

    pub fn pack(&self, key: Fingerprint, digest: u64, json: &[u8]) -> Result<Item> {
        let mut text = Vec::with_capacity(2 * Self::HEAD + json.len());
        text.resize(2 * Self::HEAD, 0);
        let (key_digits, digest_digits) = text.split_at_mut(2 * Fingerprint::SIZE);
        hex::encode_to_slice(key.0, key_digits)?;
        hex::encode_to_slice(digest.to_le_bytes(), digest_digits)?;
        text.extend_from_slice(json);
        let fields = [(self.field.clone(), String::from_utf8(text)?.into())];
        Ok(Item { kind: self.kind.clone(), fields: fields.into_iter().collect() })
    }

    fn unpack<'i>(&self, item: &'i Item) -> Option<(Fingerprint, u64, &'i [u8])> {
        let text = Some(item).filter(|item| item.kind.is_empty())?.fields.get(&self.field)?.as_str()?;
        let (digits, json) = text.as_bytes().split_at_checked(2 * Self::HEAD)?;
        let mut head = [0; Self::HEAD];
        hex::decode_to_slice(digits, &mut head).ok()?;
        Some((Fingerprint(*head.first_chunk()?), u64::from_le_bytes(*head.last_chunk()?), json))
    }
}

pub struct Recorder {
    stage: Arc<Changes>,
    /// Full blocks, end to end.
    file: File,
    block_lengths: Vec<usize>,
    block: Vec<u8>,
    removed: Vec<Fingerprint>,
    rows: u64,
}

impl Recorder {
    pub fn new(stage: Arc<Changes>) -> io::Result<Self> {
        let file = tempfile::tempfile_in(state::folder_of(&stage.path))?;
        Ok(Self { stage, file, block_lengths: Vec::new(), block: Vec::new(), removed: Vec::new(), rows: 0 })
    }

    fn add(&mut self, items: &[Item]) -> Result<()> {
        let (comparer, mut buffer) = (&self.stage.comparer, Vec::new());
        for item in items {
            if let Some((key, digest, json)) = self.stage.packer.unpack(item) {
                records::write(&mut self.block, key, digest, json)?;
            } else if let Some(key) = key_of_tombstone(item) {
                self.removed.push(key);
            } else if let Some(key) = comparer.key(item, &mut buffer) {
                let digest = comparer.digest(item, &mut buffer);
                records::write(&mut self.block, key, digest, compare::json(item, &mut buffer)?)?;
            }
            if self.block.len() >= BLOCK_SIZE {
                self.file.write_all(&self.block)?;
                self.block_lengths.push(self.block.len());
                self.block.clear();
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
            self.file.write_all(&self.block)?;
            self.file.rewind()?;
            for length in self.block_lengths.into_iter().chain([self.block.len()]) {
                let mut block = vec![0; length];
                self.file.read_exact(&mut block)?;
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
        added.with_context(|| format!("cannot write beside {}", self.stage.path.display()))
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
