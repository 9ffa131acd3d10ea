//! Items as the state stores them, and a snapshot in which to look them up.
//!
//! A record is its key, the digest of its watched fields (`u64`), the length of the item's JSON (`u32`), and that JSON.
//! Records are stored end to end in blocks. With a row for each, SQLite would cost more than the crawl.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::xxh3_64;

use crate::job::json;
use crate::model::{Fingerprint, Item};

/// A block is closed once it has this many bytes.
pub const BLOCK_SIZE: usize = 512 << 10;
const LENGTH_AT: usize = Fingerprint::SIZE + size_of::<u64>();
const HEAD: usize = LENGTH_AT + size_of::<u32>();
const DAMAGED: &str = "its records are damaged";

pub fn write(block: &mut Vec<u8>, key: Fingerprint, digest: u64, json: &[u8]) -> Result<()> {
    block.extend_from_slice(&key.0);
    block.extend_from_slice(&digest.to_le_bytes());
    block.extend_from_slice(&u32::try_from(json.len())?.to_le_bytes());
    block.extend_from_slice(json);
    Ok(())
}

/// The records of a block, each with its key.
pub fn split(mut block: &[u8]) -> impl Iterator<Item = Result<(Fingerprint, &[u8])>> {
    std::iter::from_fn(move || {
        let rest = Some(std::mem::take(&mut block)).filter(|rest| !rest.is_empty())?;
        let record = json_length(rest).and_then(|length| {
            let record;
            (record, block) = rest.split_at_checked(HEAD + length)?;
            Some((Fingerprint(*record.first_chunk()?), record))
        });
        Some(record.context(DAMAGED))
    })
}

fn json_length(record: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*record.get(LENGTH_AT..)?.first_chunk()?) as usize)
}

/// Where a record is. Its fields are bytes so that it takes 28, with no padding.
pub struct Entry {
    pub key: Fingerprint,
    digest: [u8; 8],
    offset: [u8; 5],
    /// Of the whole JSON. It can be short, since a false match only leaves unwatched fields as they were.
    checksum: [u8; 3],
}

fn checksum(json: &[u8]) -> [u8; 3] {
    let [a, b, c, ..] = xxh3_64(json).to_le_bytes();
    [a, b, c]
}

impl Entry {
    pub fn digest(&self) -> u64 {
        u64::from_le_bytes(self.digest)
    }

    pub fn offset(&self) -> u64 {
        let [a, b, c, d, e] = self.offset;
        u64::from_le_bytes([a, b, c, d, e, 0, 0, 0])
    }

    pub fn holds(&self, json: &[u8]) -> bool {
        self.checksum == checksum(json)
    }
}

/// The past as it was when the run began: keys and digests in memory, and the items in a file that has no name.
pub struct Snapshot {
    file: File,
    length: u64,
    entries: Vec<Entry>,
    /// Where the entries with each value of a key's first two bytes begin. It spares a search most of its cache misses.
    buckets: Vec<u32>,
}

impl Snapshot {
    pub fn new(folder: &Path, count: usize) -> io::Result<Self> {
        let mut entries = Vec::new();
        entries.try_reserve_exact(count)?;
        Ok(Self { file: tempfile::tempfile_in(folder)?, length: 0, entries, buckets: Vec::new() })
    }

    pub fn add(&mut self, block: &[u8]) -> Result<()> {
        for record in split(block) {
            let (key, record) = record?;
            let digest = record[Fingerprint::SIZE..LENGTH_AT].try_into()?;
            let [offset @ .., 0, 0, 0] = self.length.to_le_bytes() else { bail!("it is larger than 1 TiB") };
            self.entries.push(Entry { key, digest, offset, checksum: checksum(&record[HEAD..]) });
            self.length += record.len() as u64;
        }
        Ok(self.file.write_all(block)?)
    }

    /// Makes it ready for [`Snapshot::find`].
    pub fn sort(&mut self) {
        self.entries.sort_unstable_by_key(|entry| order(entry.key));
        // A few thousand entries stay in the cache anyway.
        if self.entries.len() > 1 << 12 {
            self.buckets = vec![0; (1 << 16) + 1];
            self.entries.iter().for_each(|entry| self.buckets[bucket(entry.key) + 1] += 1);
            (1..self.buckets.len()).for_each(|at| self.buckets[at] += self.buckets[at - 1]);
        }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn find(&self, key: Fingerprint) -> Option<&Entry> {
        let near = match self.buckets.get(bucket(key)..) {
            Some(&[start, end, ..]) => &self.entries[start as usize..end as usize],
            _ => &self.entries,
        };
        let from = near.partition_point(|entry| order(entry.key) < order(key));
        near[from..].iter().take_while(|entry| order(entry.key) == order(key)).find(|entry| entry.key == key)
    }

    pub fn item(&self, entry: &Entry) -> Result<Item> {
        const USUAL_SIZE: u64 = 1024;
        let mut record = vec![0; USUAL_SIZE.min(self.length - entry.offset()) as usize];
        self.file.read_exact_at(&mut record, entry.offset())?;
        let (read, length) = (record.len(), HEAD + json_length(&record).context(DAMAGED)?);
        record.resize(length, 0);
        self.file.read_exact_at(&mut record[read.min(length)..], entry.offset() + read as u64)?;
        json::read(&record[HEAD..]).context("the state of `changes` is damaged")
    }
}

fn order(Fingerprint([head @ .., _, _, _, _]): Fingerprint) -> u64 {
    u64::from_be_bytes(head)
}

fn bucket(key: Fingerprint) -> usize {
    (order(key) >> 48) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_record_is_found_in_a_small_past_and_in_a_large_one() {
        let key = |number: u64| Fingerprint::of(&number.to_le_bytes());
        let item =
            |number: u64| Item { kind: "x".repeat(number as usize % 7 * 300).into(), fields: Default::default() };
        for count in [0, 50, 5000] {
            let (mut snapshot, mut block) = (Snapshot::new(&std::env::temp_dir(), 0).unwrap(), Vec::new());
            (0..count).for_each(|number| {
                write(&mut block, key(number), number, &serde_json::to_vec(&item(number)).unwrap()).unwrap()
            });
            snapshot.add(&block).unwrap();
            snapshot.sort();
            for number in 0..count + 10 {
                let found = snapshot.find(key(number)).map(|entry| (entry.digest(), snapshot.item(entry).unwrap()));
                assert_eq!(found, (number < count).then(|| (number, item(number))));
            }
            assert!(count == 0 || split(&block[..block.len() - 1]).last().unwrap().is_err());
        }
    }
}
