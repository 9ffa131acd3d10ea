//! One archive file: reading the record at an offset, and finding the offsets.
//!
//! In a `.warc.gz` each record is a gzip member, which ends by stating its uncompressed size. A record's head tells
//! that size too, so a search for gzip's signature finds the next record, and that size confirms it.
//! Listing an archive thus inflates only heads, and leaves the bodies to all the cores.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use flate2::bufread::{GzDecoder, MultiGzDecoder};
use memchr::memmem;
use url::Url;

use super::message::Head;
use crate::parse::compression::gunzip_at_once;

const GZIP_START: &[u8] = b"\x1f\x8b\x08";
const RECORD_START: &[u8] = b"WARC/";
/// The two line ends that follow a record's block.
const RECORD_END: u64 = 4;
const SEARCH_WINDOW: u64 = 32 << 10;
/// A larger record is inflated as it is read.
const MAX_AT_ONCE: u64 = 4 << 20;

pub struct Archive {
    pub path: PathBuf,
    /// A plain copy, for an archive that was compressed in one piece and so cannot be read from the middle.
    unpacked: Option<Arc<File>>,
    is_gzip: bool,
}

/// An open archive. Each reader opens its own, so that a list of thousands does not use up the descriptors.
pub struct Reader {
    file: Arc<File>,
    is_gzip: bool,
    length: u64,
}

/// A record whose head has been read.
pub struct Record {
    pub head: Head,
    pub block: Take<BufReader<Source>>,
    block_length: u64,
}

pub enum Source {
    Plain(At),
    Gzip(Box<GzDecoder<BufReader<At>>>),
    /// A whole member, and where in the file it ends.
    Inflated(io::Cursor<Bytes>, u64),
}

/// Reads a file from an offset, without moving the position that its handles share.
pub struct At {
    file: Arc<File>,
    offset: u64,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let mut start = Vec::new();
        File::open(path)?.take(GZIP_START.len() as u64).read_to_end(&mut start)?;
        let archive = Self { path: path.to_owned(), unpacked: None, is_gzip: start == GZIP_START };
        let first = archive.reader()?.record(0);
        ensure!(first.is_ok(), "it is not a WARC file, plain or with gzip");
        if !archive.is_gzip || first?.has_member_to_itself() {
            return Ok(archive);
        }
        let mut unpacked = tempfile::tempfile()?;
        let mut members = MultiGzDecoder::new(BufReader::new(File::open(path)?));
        match io::copy(&mut members, &mut unpacked) {
            // What is not a record is reported as damage, when a reader gets there.
            Err(error) if error.raw_os_error().is_none() => unpacked.write_all(b"?")?,
            copied => _ = copied?,
        }
        Ok(Self { unpacked: Some(Arc::new(unpacked)), is_gzip: false, ..archive })
    }

    pub fn reader(&self) -> io::Result<Reader> {
        let file = self.unpacked.clone().map_or_else(|| File::open(&self.path).map(Arc::new), Ok)?;
        Ok(Reader { length: file.metadata()?.len(), file, is_gzip: self.is_gzip })
    }

    pub fn starts_with_record(path: &Path, is_gzip: bool) -> bool {
        Self { path: path.to_owned(), unpacked: None, is_gzip }.reader().is_ok_and(|reader| reader.record(0).is_ok())
    }

    /// The length of an archive of ours without a last record that was cut short. A record starts at `offset`.
    pub fn whole_length(path: &Path, is_gzip: bool, mut offset: u64) -> io::Result<u64> {
        let reader = Self { path: path.to_owned(), unpacked: None, is_gzip }.reader()?;
        while offset < reader.length {
            match reader.record(offset).and_then(Record::finish) {
                Ok(end) if end <= reader.length => offset = end,
                Err(error) if error.raw_os_error().is_some() => return Err(error),
                // With a good record after it, this is other damage, and no reason to drop what follows.
                _ => match reader.next_readable(offset)? {
                    next if next < reader.length && is_gzip => offset = next,
                    _ => return Ok(offset),
                },
            }
        }
        Ok(reader.length)
    }
}

impl Reader {
    pub fn record(&self, offset: u64) -> io::Result<Record> {
        let at = At { file: self.file.clone(), offset };
        let source = match self.is_gzip {
            true => Source::Gzip(Box::new(GzDecoder::new(BufReader::with_capacity(8 << 10, at)))),
            false => Source::Plain(at),
        };
        Record::start(source)
    }

    /// Like [`Reader::record`], for a record that will be read to its end, which is quicker in one go.
    pub fn whole_record(&self, offset: u64) -> io::Result<Record> {
        if self.is_gzip
            && let Some(end) = self.search(GZIP_START, offset + 1, offset.saturating_add(MAX_AT_ONCE))?
        {
            let mut member = vec![0; (end - offset) as usize];
            self.file.read_exact_at(&mut member, offset)?;
            if let Some(inflated) = gunzip_at_once(&member, MAX_AT_ONCE) {
                return Record::start(Source::Inflated(io::Cursor::new(inflated), end));
            }
        }
        self.record(offset)
    }

    /// Each record with its offset, or the damage at an offset, after which reading goes on at the next good record.
    pub fn records(self) -> impl Iterator<Item = (u64, io::Result<Record>)> + Send {
        let mut next = 0;
        std::iter::from_fn(move || {
            let offset = Some(next).filter(|&offset| offset < self.length)?;
            let found = self.record(offset).and_then(|record| Ok((self.end_of(offset, &record)?, record)));
            next = found.as_ref().map_or_else(|_| self.next_readable(offset).unwrap_or(self.length), |(end, _)| *end);
            Some((offset, found.map(|(_, record)| record)))
        })
    }

    /// Where the record after the one at `offset` starts.
    fn end_of(&self, offset: u64, record: &Record) -> io::Result<u64> {
        let size = record.head.len() + record.block_length;
        if !self.is_gzip {
            if offset + size > self.length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let after = BufReader::with_capacity(16, At { file: self.file.clone(), offset: offset + size });
            let line_ends = after.bytes().take_while(|byte| matches!(byte, Ok(b'\r' | b'\n'))).count();
            return Ok(offset + size + line_ends as u64);
        }
        let mut trailer = [0; 4];
        if let Some(next) = self.search(GZIP_START, offset + 1, offset + size + size / 8 + 1024)?
            && self.file.read_exact_at(&mut trailer, next.saturating_sub(4)).is_ok()
            && u64::from(u32::from_le_bytes(trailer)) == size + RECORD_END
        {
            return Ok(next);
        }
        // It is the last record, or sloppy, or damaged, or has gzip's signature inside it.
        self.record(offset)?.finish()
    }

    fn next_readable(&self, mut offset: u64) -> io::Result<u64> {
        while let Some(at) =
            self.search(if self.is_gzip { GZIP_START } else { RECORD_START }, offset + 1, self.length)?
        {
            if self.record(at).is_ok() {
                return Ok(at);
            }
            offset = at;
        }
        Ok(self.length)
    }

    fn search(&self, needle: &[u8], mut from: u64, to: u64) -> io::Result<Option<u64>> {
        let (to, overlap) = (to.min(self.length), needle.len() as u64 - 1);
        let mut window = vec![0; to.saturating_sub(from).min(SEARCH_WINDOW) as usize];
        while from + overlap < to {
            let window = &mut window[..(to - from).min(SEARCH_WINDOW) as usize];
            self.file.read_exact_at(window, from)?;
            if let Some(at) = memmem::find(window, needle) {
                return Ok(Some(from + at as u64));
            }
            from += window.len() as u64 - overlap;
        }
        Ok(None)
    }
}

impl Record {
    fn start(source: Source) -> io::Result<Self> {
        // Small, so that reading a head inflates little else. Reads of a body pass it by.
        let mut source = BufReader::with_capacity(1024, source);
        if !source.fill_buf()?.starts_with(RECORD_START) {
            return Err(io::Error::other("no record starts there"));
        }
        let head = Head::read(&mut source)?;
        let length =
            head.get("content-length").and_then(|length| length.parse().ok()).filter(|&length| length < 1 << 60);
        let block_length = length.ok_or_else(|| io::Error::other("a record has no length"))?;
        Ok(Self { head, block: source.take(block_length), block_length })
    }

    pub fn is(&self, kind: &str) -> bool {
        self.head.get("warc-type").is_some_and(|own| own.eq_ignore_ascii_case(kind))
    }

    /// WARC 1.0's examples put it in angle brackets, and wget follows them.
    pub fn url(&self) -> Option<Url> {
        let url = Url::parse(self.head.get("warc-target-uri")?.trim_matches(['<', '>'])).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    /// The head of the HTTP message that the block starts with. Interim responses are passed over.
    pub fn http_head(&mut self) -> io::Result<Head> {
        loop {
            let head = Head::read(&mut self.block)?;
            if !head.status().is_some_and(|status| status.is_informational()) {
                return Ok(head);
            }
        }
    }

    /// Reads to the record's end, which verifies gzip's checksum, and tells where in the file that is.
    pub fn finish(mut self) -> io::Result<u64> {
        io::copy(&mut self.block, &mut io::sink())?;
        if self.block.limit() > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut source = self.block.into_inner();
        if let Source::Plain(at) = source.get_ref() {
            return Ok(at.offset - source.buffer().len() as u64 + RECORD_END);
        }
        let mut rest = Vec::new();
        source.by_ref().take(1024).read_to_end(&mut rest)?;
        let is_alone = rest.trim_ascii().is_empty() && rest.len() < 1024;
        match source.into_inner() {
            Source::Inflated(_, end) if is_alone => Ok(end),
            Source::Gzip(decoder) if is_alone => {
                let compressed = decoder.into_inner();
                Ok(compressed.get_ref().offset - compressed.buffer().len() as u64)
            }
            _ => {
                Err(io::Error::new(io::ErrorKind::Unsupported, "several records share a gzip member (gunzip the file)"))
            }
        }
    }

    fn has_member_to_itself(self) -> bool {
        !self.finish().is_err_and(|error| error.kind() == io::ErrorKind::Unsupported)
    }
}

impl Read for At {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&length| self.offset += length as u64)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(at) => at.read(buffer),
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Inflated(member, _) => member.read(buffer),
        }
    }
}
