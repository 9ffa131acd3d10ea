//! The nameless file in which a run's records wait until they become the past. Any thread can add to it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Spool {
    file: File,
    length: AtomicU64,
}

impl Spool {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, length: AtomicU64::new(0) })
    }

    /// Moves `records` to the file, and tells where they are.
    pub fn append(&self, records: &mut Vec<u8>) -> io::Result<Range<u64>> {
        let length = records.len() as u64;
        let start = self.length.fetch_add(length, Relaxed);
        self.file.write_all_at(records, start)?;
        records.clear();
        Ok(start..start + length)
    }

    pub fn read_onto(&self, range: Range<u64>, records: &mut Vec<u8>) -> io::Result<()> {
        let start = records.len();
        records.resize(start + (range.end - range.start) as usize, 0);
        self.file.read_exact_at(&mut records[start..], range.start)
    }
}
