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

use super::file::{Patch, put_end};
use super::sample::read_at;
use crate::base::Bookmarks;

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// How many items of the job's log have been dealt with.
    pub position: u64,
    pub lanes: BTreeMap<String, Tally>,
    /// A write that may have been made in full, in part or not at all.
    pub pending: Option<Pending>,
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

/// A feed's place among a job's bookmarks. Its methods block.
pub struct Journal {
    bookmarks: Arc<dyn Bookmarks>,
    name: String,
}

impl Journal {
    /// The journal of the feed whose files have this absolute `pattern`.
    pub fn new(bookmarks: Arc<dyn Bookmarks>, pattern: &Path) -> Self {
        Self { bookmarks, name: format!("feed:{}", pattern.display()) }
    }

    pub fn load(&self) -> anyhow::Result<Progress> {
        let Some(text) = Handle::current().block_on(self.bookmarks.load(&self.name))? else {
            return Ok(Progress::default());
        };
        let unreadable = || format!("the job's record of {} is from another version of crawl", self.name);
        let (version, progress): (u32, Progress) = serde_json::from_str(&text).with_context(unreadable)?;
        ensure!(version == VERSION, unreadable());
        Ok(progress)
    }

    pub fn save(&self, progress: &Progress) -> anyhow::Result<()> {
        Handle::current().block_on(self.bookmarks.save(&self.name, &serde_json::to_string(&(VERSION, progress))?))
    }
}
