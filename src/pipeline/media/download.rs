//! A file as it streams to the disk, over as many attempts as it takes.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use http::header::{CONTENT_ENCODING, CONTENT_RANGE, CONTENT_TYPE, ETAG, IF_RANGE, LAST_MODIFIED, RANGE};
use http::{HeaderMap, HeaderValue, StatusCode};
use md5::{Digest, Md5};
use tempfile::NamedTempFile;

use super::partial;
use crate::model::{BodySink, Failure, FailureKind};

/// Small, since each file under way has one; larger pieces go straight to the disk.
const BUFFER: usize = 16 << 10;
const LIVE_TYPES: [&str; 2] = ["multipart/x-mixed-replace", "text/event-stream"];

pub struct Download {
    folder: Arc<Path>,
    max_size: u64,
    /// Made when the first bytes come, as many downloads may be waiting for their host and descriptors are few.
    file: Option<BufWriter<NamedTempFile>>,
    digest: Md5,
    length: u64,
    /// The whole length, if a partial response has stated it.
    total: Option<u64>,
    /// What tells this version of the file from another. Without it, joining two responses could mix versions.
    validator: Option<HeaderValue>,
    /// Whether the last response was a part that does not go on from what is held.
    is_misaligned: bool,
    /// Whether the last response is a camera's or a radio's, which would go on until the disk is full.
    is_live: bool,
    error: Option<io::Error>,
}

impl Download {
    pub fn new(folder: Arc<Path>, max_size: u64) -> Self {
        let digest = Md5::new();
        Self {
            folder,
            max_size,
            file: None,
            digest,
            length: 0,
            total: None,
            validator: None,
            is_misaligned: false,
            is_live: false,
            error: None,
        }
    }

    pub fn start_over(&mut self) {
        *self = Self::new(self.folder.clone(), self.max_size);
    }

    /// Returns the error of an earlier write, which a downloader reports as just another failure.
    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// How many bytes the next attempt need not fetch.
    pub fn resumable_length(&self) -> u64 {
        if self.validator.is_some() { self.length } else { 0 }
    }

    pub fn is_misaligned(&self) -> bool {
        self.is_misaligned
    }

    /// Whether a response that ended properly has completed the file.
    pub fn is_whole(&self) -> bool {
        !self.is_misaligned && self.total.is_none_or(|total| total == self.length)
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The file, and its MD5.
    pub fn finish(self) -> io::Result<(NamedTempFile, String)> {
        let file = self.file.map_or_else(|| partial::create(&self.folder), |file| Ok(file.into_inner()?))?;
        Ok((file, hex::encode(self.digest.finalize())))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(BufWriter::with_capacity(BUFFER, partial::create(&self.folder)?)),
        };
        self.digest.update(bytes);
        self.length += bytes.len() as u64;
        file.write_all(bytes)
    }
}

impl BodySink for Download {
    fn ask_for_rest(&self, headers: &mut HeaderMap) {
        if let Some(validator) = self.validator.clone().filter(|_| self.length > 0)
            && let Ok(range) = HeaderValue::try_from(format!("bytes={}-", self.length))
        {
            headers.extend([(RANGE, range), (IF_RANGE, validator)]);
        }
    }

    fn begin(&mut self, status: StatusCode, headers: &HeaderMap) {
        // Ranges count the bytes on the wire, and compressed ones cannot be taken up in the middle.
        let is_plain = headers.get(CONTENT_ENCODING).is_none_or(|coding| coding == "identity");
        let strong_etag = headers.get(ETAG).filter(|etag| !etag.as_bytes().starts_with(b"W/"));
        let validator = strong_etag.or(headers.get(LAST_MODIFIED)).filter(|_| is_plain);
        let range = match status {
            StatusCode::PARTIAL_CONTENT => content_range(headers),
            _ => Some((0, None)),
        };
        match range {
            Some((0, total)) => {
                self.start_over();
                (self.validator, self.total) = (validator.cloned(), total.filter(|_| is_plain));
            }
            // Some servers ignore `If-Range`.
            Some((start, total))
                if start == self.resumable_length()
                    && is_plain
                    && validator.is_none_or(|validator| Some(validator) == self.validator.as_ref()) =>
            {
                self.total = total;
            }
            _ => {
                self.start_over();
                self.is_misaligned = true;
            }
        }
        let media_type = headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        self.is_live = LIVE_TYPES.iter().any(|live| media_type.starts_with(live.as_bytes()))
            || headers.keys().any(|name| name.as_str().starts_with("icy-"));
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let refuse = |message: String| Err(io::Error::other(Failure::new(FailureKind::TooLarge, message)));
        if self.is_live {
            return refuse("a live stream, which has no end".to_owned());
        }
        if self.length + bytes.len() as u64 > self.max_size {
            return refuse(format!("the body is larger than {} bytes (download_maxsize)", self.max_size));
        }
        if self.is_misaligned || bytes.is_empty() {
            return Ok(());
        }
        self.append(bytes).inspect_err(|error| self.error = Some(io::Error::new(error.kind(), error.to_string())))
    }
}

/// The first byte and the whole length, of `bytes 100-199/500` or `bytes 100-199/*`.
fn content_range(headers: &HeaderMap) -> Option<(u64, Option<u64>)> {
    let (range, total) = headers.get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes")?.split_once('/')?;
    Some((range.trim_start_matches([' ', '=']).split_once('-')?.0.parse().ok()?, total.trim().parse().ok()))
}
