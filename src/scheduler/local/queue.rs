//! One host's waiting requests, by priority and then in order, in memory or spilled to a file.
//!
//! Requests wait as bytes, not as structs: they take a third of the memory, and go to the file and the journal as
//! they are. An entry is its length (`u32`), its id (`u64`) and the request's JSON.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::model::Request;
use crate::scheduler::job::from_json;

const LENGTH: usize = size_of::<u32>();

/// Replaces `entry` with that of `request`.
pub fn encode(entry: &mut Vec<u8>, id: u64, request: &Request) -> io::Result<()> {
    entry.clear();
    entry.extend([0; LENGTH]);
    entry.extend(id.to_le_bytes());
    serde_json::to_writer(&mut *entry, request)?;
    let length = u32::try_from(entry.len()).map_err(|_| io::Error::other("a request is larger than 4 GiB"))?;
    entry[..LENGTH].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

pub fn id(entry: &[u8]) -> io::Result<u64> {
    let id = entry.get(LENGTH..).and_then(|rest| rest.first_chunk()).ok_or(io::ErrorKind::InvalidData)?;
    Ok(u64::from_le_bytes(*id))
}

pub fn request(entry: &[u8]) -> io::Result<Request> {
    Ok(from_json(entry.get(LENGTH + size_of::<u64>()..).unwrap_or_default())?)
}

/// Reads the first entry of `entries`.
pub fn read(entries: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; LENGTH];
    entries.read_exact(&mut length)?;
    let mut entry = vec![0; LENGTH.max(u32::from_le_bytes(length) as usize)];
    entry[..LENGTH].copy_from_slice(&length);
    entries.read_exact(&mut entry[LENGTH..])?;
    Ok(entry)
}

/// Where all the queues keep their entries.
pub struct Storage {
    folder: PathBuf,
    file: Option<File>,
    /// Bytes in the file that are still to be read.
    on_disk: u64,
    pub in_memory: usize,
}

impl Storage {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, on_disk: 0, in_memory: 0 }
    }

    /// Moves every entry of `queues` to the file, which has no name and so goes when the process does.
    pub fn spill<'q>(&mut self, queues: impl Iterator<Item = &'q mut Queue>) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let mut end = file.seek(io::SeekFrom::End(0))?;
        let mut out = BufWriter::with_capacity(1 << 16, file);
        for lane in queues.flat_map(|queue| &mut queue.lanes).filter(|lane| !lane.memory.is_empty()) {
            let length = io::copy(&mut std::mem::take(&mut lane.memory), &mut out)?;
            lane.spilled.push_back(end..end + length);
            end += length;
            self.on_disk += length;
        }
        self.in_memory = 0;
        out.flush()
    }

    fn read_spilled(&mut self, range: &mut Range<u64>) -> io::Result<Vec<u8>> {
        let entry = read(&mut Extent(self.file.as_ref().ok_or(io::ErrorKind::NotFound)?, range))?;
        self.on_disk -= entry.len() as u64;
        if self.on_disk == 0 {
            self.file = None;
        }
        Ok(entry)
    }
}

/// Reads a file from the start of a range, and moves the start along.
struct Extent<'a>(&'a File, &'a mut Range<u64>);

impl Read for Extent<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_at(buffer, self.1.start)?;
        self.1.start += count as u64;
        Ok(count)
    }
}

#[derive(Default)]
pub struct Queue {
    /// None is empty, and the highest priority is last.
    lanes: Vec<Lane>,
}

struct Lane {
    priority: i64,
    spilled: VecDeque<Range<u64>>,
    /// These are newer than the spilled ones.
    memory: VecDeque<u8>,
}

impl Queue {
    /// Above the priority of any request.
    pub const FRONT: i64 = i64::MAX;

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn push(&mut self, priority: i64, entry: &[u8], storage: &mut Storage) {
        let at = self.lanes.binary_search_by_key(&priority, |lane| lane.priority).unwrap_or_else(|at| {
            // Most hosts of a broad crawl have one lane, and the default would make room for four.
            self.lanes.reserve_exact(usize::from(self.lanes.is_empty()));
            self.lanes.insert(at, Lane { priority, spilled: VecDeque::new(), memory: VecDeque::new() });
            at
        });
        self.lanes[at].memory.extend(entry);
        storage.in_memory += entry.len();
    }

    pub fn pop(&mut self, storage: &mut Storage) -> io::Result<Option<Vec<u8>>> {
        let Some(lane) = self.lanes.last_mut() else { return Ok(None) };
        let entry = match lane.spilled.front_mut() {
            Some(range) => storage.read_spilled(range)?,
            None => read(&mut lane.memory).inspect(|entry| storage.in_memory -= entry.len())?,
        };
        lane.spilled.pop_front_if(|range| range.is_empty());
        self.lanes.pop_if(|lane| lane.spilled.is_empty() && lane.memory.is_empty());
        Ok(Some(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_is_by_priority_then_age_whatever_is_spilled() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut storage = Storage::new(std::env::temp_dir());
        let (mut queue, mut model, mut entry) = (Queue::default(), Vec::new(), Vec::new());
        for number in 0..3000 {
            if rng.u8(..40) == 0 {
                storage.spill(std::iter::once(&mut queue)).unwrap();
            }
            if rng.bool() {
                let priority = rng.i64(-1..2);
                encode(&mut entry, number, &Request::get(format!("http://a.test/{number}").parse().unwrap())).unwrap();
                queue.push(priority, &entry, &mut storage);
                model.push((priority, std::cmp::Reverse(number)));
                model.sort();
            } else {
                let popped = queue.pop(&mut storage).unwrap();
                let found = popped.map(|entry| (id(&entry).unwrap(), request(&entry).unwrap().url.path().to_owned()));
                assert_eq!(found, model.pop().map(|(_, number)| (number.0, format!("/{}", number.0))));
            }
        }
    }
}
