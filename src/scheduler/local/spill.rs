//! The file that holds the queues' entries once they outgrow memory. It has no name, and so goes with the process.
//!
//! An extent is one lane's entries from one spill, followed by a link: the start and the end (`u64`) of its next extent.
//! What to write and read is decided under the scheduler's lock, and done outside it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::job::folder::entry;

type Link = [[u8; 8]; 2];

/// Enough for most entries, so that one read is.
const LEAST_READ: usize = 512;

/// Entries that are to be written.
pub struct Spill {
    start: u64,
    pub end: u64,
    extents: Vec<VecDeque<u8>>,
    /// Where to write each link to one of them.
    links: Vec<(u64, Link)>,
}

impl Spill {
    pub fn at(start: u64) -> Self {
        Self { start, end: start, extents: Vec::new(), links: Vec::new() }
    }

    /// Adds an extent that follows the one which ends at `previous_end`, and returns its place.
    pub fn add(&mut self, entries: VecDeque<u8>, previous_end: Option<u64>) -> Range<u64> {
        let extent = self.end..self.end + entries.len() as u64;
        self.links.extend(previous_end.map(|at| (at, [extent.start, extent.end].map(u64::to_le_bytes))));
        self.extents.push(entries);
        self.end = extent.end + size_of::<Link>() as u64;
        extent
    }
}

/// A lane's next entry, which is on disk.
pub struct Load {
    pub priority: i64,
    /// If this is empty, it stands at the link to the next extent.
    pub unread: Range<u64>,
    /// How many bytes to read in all, if the extent has them.
    pub read_ahead: usize,
}

/// How a [`Load`] leaves its lane.
pub struct Loaded {
    pub priority: i64,
    pub unread: Range<u64>,
    pub read_ahead: Vec<u8>,
}

pub struct SpillFile {
    folder: PathBuf,
    file: Option<File>,
}

impl SpillFile {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None }
    }

    pub fn write(&mut self, spill: Spill) -> io::Result<()> {
        // If that fails, a load finds no file, and not one that lacks some entries.
        let reused = self.file.take().filter(|_| spill.start > 0);
        let mut file = reused.map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        file.seek(SeekFrom::Start(spill.start))?;
        let mut out = BufWriter::with_capacity(1 << 16, &file);
        for entries in spill.extents {
            let (front, back) = entries.as_slices();
            [front, back, Link::default().as_flattened()].into_iter().try_for_each(|bytes| out.write_all(bytes))?;
        }
        out.into_inner()?;
        spill.links.iter().try_for_each(|(at, link)| file.write_all_at(link.as_flattened(), *at))?;
        self.file = Some(file);
        Ok(())
    }

    pub fn load(&self, Load { priority, mut unread, read_ahead }: Load) -> io::Result<(Vec<u8>, Loaded)> {
        let file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        if unread.is_empty() {
            let mut link = Link::default();
            file.read_exact_at(link.as_flattened_mut(), unread.end)?;
            let [start, end] = link.map(u64::from_le_bytes);
            unread = start..end;
        }
        let read = |length: usize| {
            let mut bytes = vec![0; unread.end.saturating_sub(unread.start).min(length as u64) as usize];
            file.read_exact_at(&mut bytes, unread.start).map(|()| bytes)
        };
        let mut bytes = read(read_ahead.max(LEAST_READ))?;
        let first = entry::length(&bytes).ok_or(io::ErrorKind::InvalidData)?;
        if first > bytes.len() {
            bytes = read(first)?;
        }
        let window = &bytes[..bytes.len().min(read_ahead.max(first))];
        let whole: usize = entry::split(window).map(<[u8]>::len).sum();
        let read_ahead = bytes.get(first..whole).ok_or(io::ErrorKind::InvalidData)?.to_vec();
        bytes.truncate(first);
        Ok((bytes, Loaded { priority, unread: unread.start + whole as u64..unread.end, read_ahead }))
    }
}
