//! How far a feed has got in a job, kept so that a kill at any moment can be put right.
//!
//! Each write is recorded, bytes and all, before it is made. The next run can then tell its own unfinished
//! write, which it takes back, from what another program added, which it leaves.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use xxhash_rust::xxh3::xxh3_64;

use super::file::{Patch, put_end};
use super::sample::read_at;
use crate::model::Checkpoints;

const VERSION: u32 = 1;
const LANDMARK_LENGTH: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// How many items of the job's log have been dealt with.
    pub position: u64,
    pub lanes: BTreeMap<String, Tally>,
    /// A write that may have been made in full, in part or not at all.
    pub pending: Option<Pending>,
    pub landmark: Option<Landmark>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    /// The lane's items before the position.
    pub seen: u64,
    /// The lane's items in its files. Those beyond `seen` are skipped when they come again.
    pub stored: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub lane: String,
    pub batch_id: u64,
    pub offset: u64,
    /// In Base64, as `bytes` is.
    pub old_tail: String,
    pub bytes: String,
    item_ends: Vec<usize>,
}

impl Pending {
    pub fn new(lane: &str, batch_id: u64, patch: &Patch) -> Self {
        Self {
            lane: lane.to_owned(),
            batch_id,
            offset: patch.offset,
            old_tail: BASE64_STANDARD.encode(&patch.old_tail),
            bytes: BASE64_STANDARD.encode(&patch.chunk.bytes),
            item_ends: patch.chunk.item_ends.clone(),
        }
    }

    /// Takes the write back, unless other bytes follow it. Returns how many of its items stay in the file.
    pub fn settle(&self, file: &File) -> io::Result<u64> {
        let decode = |text| BASE64_STANDARD.decode(text).map_err(io::Error::other);
        let (old_tail, bytes) = (decode(&self.old_tail)?, decode(&self.bytes)?);
        if file.metadata()?.len() < self.offset {
            return Ok(0);
        }
        let found = read_at(file, self.offset, bytes.len().max(old_tail.len()) + 1)?;
        let written = found.iter().zip(&bytes).take_while(|(found, meant)| found == meant).count();
        let is_untouched_since = found[written..] == *old_tail.get(written..).unwrap_or_default();
        if found != bytes && is_untouched_since {
            put_end(file, self.offset, &old_tail, found.len())?;
            return Ok(0);
        }
        Ok(self.item_ends.partition_point(|&end| end <= written) as u64)
    }
}

/// The last bytes that a job wrote to a feed, by which it knows the file again in another place.
#[derive(Serialize, Deserialize)]
pub struct Landmark {
    pub lane: String,
    pub batch_id: u64,
    offset: u64,
    length: usize,
    hash: u64,
}

impl Landmark {
    pub fn new(lane: &str, batch_id: u64, Patch { offset, chunk, .. }: &Patch) -> Self {
        let start = chunk.body_length.saturating_sub(LANDMARK_LENGTH);
        let bytes = &chunk.bytes[start..chunk.body_length];
        Self {
            lane: lane.to_owned(),
            batch_id,
            offset: offset + start as u64,
            length: bytes.len(),
            hash: xxh3_64(bytes),
        }
    }

    pub fn is_in(&self, path: &Path) -> bool {
        let found = File::open(path).and_then(|file| read_at(&file, self.offset, self.length));
        found.is_ok_and(|bytes| xxh3_64(&bytes) == self.hash)
    }
}

/// A feed's place among a job's checkpoints. Its methods block.
pub struct Journal {
    checkpoints: Arc<dyn Checkpoints>,
    name: String,
    /// The checkpoint that holds the `name` which this feed had in the last run.
    alias: String,
}

impl Journal {
    /// The journal of the feed that was `typed` so, and whose files have this absolute `pattern`.
    pub fn new(checkpoints: Arc<dyn Checkpoints>, typed: &str, pattern: &Path) -> Self {
        Self { checkpoints, name: format!("feed:{}", pattern.display()), alias: format!("feed-alias:{typed}") }
    }

    /// How far the feed has got. Its folder may have moved, or its machine have a new name, as a container's does;
    /// a record from elsewhere counts if `is_here` finds its landmark.
    pub fn load(&self, is_here: impl Fn(&Landmark) -> bool) -> anyhow::Result<Progress> {
        let block = Handle::current();
        let read = |name: &str| block.block_on(self.checkpoints.load(name))?.map(|text| self.parse(&text)).transpose();
        let mut progress = read(&self.name)?;
        if progress.is_none() {
            let moved =
                block.block_on(self.checkpoints.load(&self.alias))?.map(|name| read(&name)).transpose()?.flatten();
            let mut records = Vec::from_iter(moved.filter(|moved| moved.landmark.as_ref().is_none_or(&is_here)));
            for text in block.block_on(self.checkpoints.load_from_elsewhere(&self.name))? {
                records.extend(Some(self.parse(&text)?).filter(|other| other.landmark.as_ref().is_some_and(&is_here)));
            }
            progress = records.into_iter().max_by_key(|record| record.position);
            progress.iter().try_for_each(|found| self.save(found))?;
        }
        block.block_on(self.checkpoints.save(&self.alias, &self.name))?;
        Ok(progress.unwrap_or_default())
    }

    pub fn save(&self, progress: &Progress) -> anyhow::Result<()> {
        Handle::current().block_on(self.checkpoints.save(&self.name, &serde_json::to_string(&(VERSION, progress))?))
    }

    fn parse(&self, text: &str) -> anyhow::Result<Progress> {
        let unreadable = || format!("the job's record of {} is from another version of crawl", self.name);
        let (version, progress): (u32, Progress) = serde_json::from_str(text).with_context(unreadable)?;
        ensure!(version == VERSION, unreadable());
        Ok(progress)
    }
}
