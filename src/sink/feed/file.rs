//! One regular file of a feed, which is a valid document between any two writes: new items go over its closing
//! bytes, followed by those again.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::claim::Claim;
use super::encoder::{Chunk, Encoder};
use super::exporter::{Layout, TextFormat, Unfit};
use super::gzip::{self, Gzip};
use super::sample::{Sample, read_at, text_of};
use crate::model::Fields;

pub struct FeedFile {
    claim: Claim,
    format: TextFormat,
    layout: Layout,
    /// Whether it is the file of `-o`, which later runs and other programs may extend, and not the partial file of `-O`.
    is_appended: bool,
    end: End,
    altered_items: u64,
}

/// Where the next items go, and how they are written.
struct End {
    encoder: Encoder,
    offset: u64,
    /// The bytes from `offset` on.
    tail: Vec<u8>,
}

/// A write that is ready to be made.
pub struct Patch {
    pub offset: u64,
    /// The bytes that it goes over, which are the last of the file.
    pub old_tail: Vec<u8>,
    pub chunk: Chunk,
}

impl FeedFile {
    /// Takes up the document in the file. An empty file is given an empty document.
    pub fn open(mut claim: Claim, format: TextFormat, layout: Layout, is_appended: bool) -> anyhow::Result<Self> {
        let end = End::find(&mut claim, format, &layout, is_appended)?;
        let mut file = Self { claim, format, layout, is_appended, end, altered_items: 0 };
        if file.claim.len()? == 0 {
            let patch = file.prepare(&[])?;
            file.apply(patch)?;
        }
        Ok(file)
    }

    /// Encodes `items`. The patch must be applied before the next is made.
    pub fn prepare(&mut self, items: &[&Fields]) -> anyhow::Result<Patch> {
        if self.is_appended { self.follow_changes() } else { self.undo_changes() }?;
        self.add_columns_for(items)?;
        Ok(Patch { offset: self.end.offset, old_tail: self.end.tail.clone(), chunk: self.end.encoder.encode(items)? })
    }

    /// Makes the write, or leaves the file as it was.
    pub fn apply(&mut self, Patch { mut offset, old_tail, chunk }: Patch) -> anyhow::Result<()> {
        if old_tail.is_empty() {
            offset = self.claim.len()?;
        }
        if let Err(error) = put_end(&self.claim.file, offset, &chunk.bytes, old_tail.len()) {
            // The old tail goes back into room that the file already has, so this works on a full disk.
            put_end(&self.claim.file, offset, &old_tail, usize::MAX).ok();
            return Err(error).with_context(|| format!("cannot write {}", self.claim.path.display()));
        }
        self.claim.is_provisional &= chunk.item_ends.is_empty();
        self.altered_items += chunk.altered_items;
        self.end.offset = offset + chunk.body_length as u64;
        self.end.tail = chunk.bytes[chunk.body_length..].to_vec();
        Ok(())
    }

    pub fn sync(&self) -> anyhow::Result<()> {
        self.claim.file.sync_data().with_context(|| format!("cannot write {}", self.claim.path.display()))
    }

    pub fn finish(mut self) -> anyhow::Result<(Claim, Option<Unfit>)> {
        if !self.is_appended {
            self.undo_changes()?;
        }
        Ok((self.claim, Unfit::altered(self.altered_items)))
    }

    fn is_as_left(&self) -> io::Result<bool> {
        Ok(self.claim.len()? == self.end.offset + self.end.tail.len() as u64)
    }

    /// Another program may have added to the file, or saved a new one in its place.
    fn follow_changes(&mut self) -> anyhow::Result<()> {
        let is_replaced = !self.claim.is_current();
        if is_replaced {
            self.claim = Claim::new(&self.claim.path)?;
        }
        if is_replaced || !self.is_as_left()? {
            self.end = End::find(&mut self.claim, self.format, &self.layout, self.is_appended)?;
        }
        Ok(())
    }

    /// A partial file will stand for all of the crawl's items, so it must hold just those.
    fn undo_changes(&mut self) -> anyhow::Result<()> {
        ensure!(self.is_as_left()?, "{} was changed by another program during the crawl", self.claim.path.display());
        if self.claim.is_current() { Ok(()) } else { self.claim.restore() }
    }

    /// Only a program's items can have fields that were not declared.
    fn add_columns_for(&mut self, items: &[&Fields]) -> anyhow::Result<()> {
        let Some(header) = self.end.encoder.header() else { return Ok(()) };
        let added = header.lacking(items);
        if added.is_empty() {
            return Ok(());
        }
        rewrite(&mut self.claim, self.layout.gzip, b"", |old, new| header.widen(&added, old, new))
            .with_context(|| format!("cannot add the column `{}` to {}", added[0], self.claim.path.display()))?;
        self.layout.columns.extend(added);
        self.end = End::find(&mut self.claim, self.format, &self.layout, self.is_appended)?;
        Ok(())
    }
}

impl End {
    fn find(claim: &mut Claim, format: TextFormat, layout: &Layout, is_appended: bool) -> anyhow::Result<Self> {
        let mut find = || -> anyhow::Result<Self> {
            let sample = Sample::read(&claim.file, layout.gzip)?;
            let resumed = format.resume(&sample, layout)?;
            let closing = &sample.end[sample.end.len() - resumed.cut..];
            let tail = if !layout.gzip {
                closing.to_vec()
            } else if sample.closing_member.as_deref() == Some(closing) {
                gzip::closing_member(closing)
            } else if closing.is_empty() {
                Vec::new()
            } else {
                set_closing_apart(claim, closing)?;
                gzip::closing_member(closing)
            };
            let encoder = Encoder::new(resumed, layout.gzip.then(|| Gzip::new(is_appended)));
            Ok(Self { encoder, offset: claim.len()?.saturating_sub(tail.len() as u64), tail })
        };
        find().with_context(|| format!("cannot append to {}", claim.path.display()))
    }
}

/// Says why the document in `file` could not be extended, changing nothing.
pub fn check(file: &File, format: TextFormat, layout: &Layout) -> anyhow::Result<()> {
    format.resume(&Sample::read(file, layout.gzip)?, layout).map(drop)
}

/// Writes `bytes` at `offset` as the end of `file`, over the `replaced` bytes that are there.
pub fn put_end(file: &File, offset: u64, bytes: &[u8], replaced: usize) -> io::Result<()> {
    file.write_all_at(bytes, offset)?;
    if bytes.len() < replaced { file.set_len(offset + bytes.len() as u64) } else { Ok(()) }
}

/// Compresses a document again, with its `closing` text in a gzip member of its own.
fn set_closing_apart(claim: &mut Claim, closing: &[u8]) -> io::Result<()> {
    rewrite(claim, true, closing, |old, new| {
        let mut held = Vec::new();
        while old.take(1 << 20).read_to_end(&mut held)? > 0 {
            let passed = held.len().saturating_sub(closing.len());
            new.write_all(held.drain(..passed).as_slice())?;
        }
        Ok(())
    })
}

/// Replaces the file's text by what `copy` makes of it. A gzip file also gets a member for `closing`.
fn rewrite(
    claim: &mut Claim,
    is_gzip: bool,
    closing: &[u8],
    copy: impl FnOnce(&mut dyn BufRead, &mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    claim.rewrite(|old, new| {
        let mut old = text_of(old, is_gzip && !read_at(old, 0, 1)?.is_empty())?;
        let mut new = BufWriter::new(new);
        if is_gzip {
            let mut compressed = GzEncoder::new(&mut new, Compression::default());
            copy(&mut old, &mut compressed)?;
            compressed.finish()?.write_all(&gzip::closing_member(closing))?;
        } else {
            copy(&mut old, &mut new)?;
        }
        new.flush()
    })
}
