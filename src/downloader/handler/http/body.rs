//! Reading a response's body, into memory or into a sink, within its size limit.

use std::future::poll_fn;
use std::io::{self, BufReader, Read, Seek, Write};
use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use hyper::body::{Body, Incoming};
use url::Url;

use super::connection::Connection;
use super::error::plain_words;
use super::{Error, Exchange, Reply};
use crate::budget::Spool;
use crate::model::{BodySink, Failure, FailureKind};
use crate::parse::compression::{Codings, MAX_LAYERS, gunzip_at_once, gzip_start, is_plain};
use crate::stats::{Counter, Stats};

/// The most memory reserved on the word of gzip's trailer alone.
const MAX_RESERVED: u64 = 64 << 20;
/// A stored file has no size limit, but may not grow more than this much by decompression.
const MAX_EXPANSION: u64 = 100;
/// Past these, a new connection is cheaper than reading on.
const MAX_SKIPPED: u64 = 64 << 10;
const SKIPPING_TIME: Duration = Duration::from_millis(250);

/// How much of a body is read into memory.
#[derive(Clone, Copy)]
pub struct SizeLimit {
    bytes: u64,
    wants_beginning: bool,
}

impl SizeLimit {
    /// A larger body is of no use. 0 is no limit.
    pub fn refuse_over(bytes: u64) -> Self {
        Self { bytes: if bytes == 0 { u64::MAX } else { bytes }, wants_beginning: false }
    }

    pub fn bytes(self) -> u64 {
        self.bytes
    }

    /// Of a larger body, the beginning is still wanted.
    pub fn cut_at(bytes: u64) -> Self {
        Self { bytes, wants_beginning: true }
    }
}

/// The failure of a body over `limit` bytes.
pub fn too_large(limit: u64) -> Failure {
    Failure::new(FailureKind::TooLarge, format!("the body is larger than {limit} bytes (download_maxsize)"))
}

fn damaged(what: &str, error: &(dyn std::error::Error + 'static)) -> Failure {
    let words = plain_words(error);
    let message = format!("the body {what}: {words} (download_fail_on_dataloss = false reads what came)");
    Failure::new(FailureKind::Body, message)
}

/// Fills in the body and any damage of `reply`, and tells whether the connection was read to the body's end.
pub async fn receive(
    connection: &mut Connection,
    incoming: Incoming,
    reply: &mut Reply,
    &Exchange { limit, url, .. }: &Exchange<'_>,
    mut sink: Option<&mut (dyn BodySink + '_)>,
    stats: &Stats,
) -> Result<bool, Error> {
    let mut pieces = Pieces { connection, incoming, received: 0, damage: None };
    if let Some(sink) = &mut sink {
        sink.begin(reply.status, &reply.headers);
    }
    let codings = Codings::take_from(&mut reply.headers, pieces.connection.is_http2());
    let (decoded_size, decoding_damage) = match sink {
        Some(sink) => {
            let stored = Box::pin(store(&mut pieces, &codings, limit, sink)).await;
            stored.map_err(Error::of_sink)?
        }
        None => {
            let raw = gather(&mut pieces, limit, !codings.is_empty()).await;
            let damage;
            (reply.body, damage) = decode_all(raw, &codings, &reply.headers, url, limit);
            (reply.body.len() as u64, damage)
        }
    };
    stats.add(Counter::ResponseBytes, pieces.received);
    if !codings.is_empty() {
        stats.add(Counter::Decompressed, 1);
        stats.add(Counter::DecompressedBytes, decoded_size);
    }
    let is_whole = pieces.damage.is_none();
    // Being too large comes first, since it is the one damage that no setting reads past.
    let (oversize, decoding_damage) = match decoding_damage {
        Some(damage) if damage.kind == FailureKind::TooLarge => (Some(damage), None),
        other => (None, other),
    };
    reply.damage = oversize.or(pieces.damage).or(decoding_damage);
    Ok(is_whole)
}

/// Reads past a body that nobody wants, if that is quick, and tells whether the connection can be kept.
pub async fn skip(connection: &mut Connection, incoming: Incoming) -> bool {
    let mut pieces = Pieces { connection, incoming, received: 0, damage: None };
    let skipping = gather(&mut pieces, SizeLimit::refuse_over(MAX_SKIPPED), false);
    tokio::time::timeout(SKIPPING_TIME, skipping).await.is_ok() && pieces.damage.is_none()
}

/// A body as it arrives.
struct Pieces<'a> {
    connection: &'a mut Connection,
    incoming: Incoming,
    received: u64,
    damage: Option<Failure>,
}

impl Pieces<'_> {
    async fn next(&mut self) -> Option<Bytes> {
        while !self.incoming.is_end_stream() {
            let frame =
                poll_fn(|cx| self.connection.drive(cx, |cx| Pin::new(&mut self.incoming).poll_frame(cx))).await?;
            match frame.map(hyper::body::Frame::into_data) {
                Ok(Ok(piece)) => {
                    self.received += piece.len() as u64;
                    return Some(piece);
                }
                Ok(Err(_trailers)) => {}
                Err(error) => {
                    self.damage = Some(damaged("was cut short", &error));
                    break;
                }
            }
        }
        None
    }
}

async fn gather(pieces: &mut Pieces<'_>, limit: SizeLimit, is_compressed: bool) -> Bytes {
    let announced = pieces.incoming.size_hint().lower();
    if announced > limit.bytes && !limit.wants_beginning {
        pieces.damage = Some(too_large(limit.bytes));
        return Bytes::new();
    }
    let gathered = async {
        let mut spool = Spool::new(announced.min(limit.bytes));
        while let Some(piece) = pieces.next().await {
            spool.push(piece)?;
            if pieces.received > limit.bytes {
                pieces.damage = Some(too_large(limit.bytes));
                break;
            }
        }
        spool.finish(is_compressed).await
    };
    gathered.await.unwrap_or_else(|error| {
        let message = format!("the body cannot wait in a temporary file: {error} (see TMPDIR and memory_budget)");
        pieces.damage = Some(Failure::new(FailureKind::TooLarge, message));
        Bytes::new()
    })
}

/// Decompresses a whole body that did not come from a connection, and takes `Content-Encoding` out of its `headers`.
pub fn decode_page(raw: Bytes, headers: &mut HeaderMap, url: &Url, limit: SizeLimit) -> (Bytes, Option<Failure>) {
    let codings = Codings::take_from(headers, true);
    decode_all(raw, &codings, headers, url, limit)
}

/// Undoes `codings`, and then any gzip around a page that no header mentions.
fn decode_all(
    raw: Bytes,
    codings: &Codings,
    headers: &HeaderMap,
    url: &Url,
    limit: SizeLimit,
) -> (Bytes, Option<Failure>) {
    let (mut body, mut damage) = decode(raw, codings, limit.bytes);
    for _ in 0..MAX_LAYERS {
        if damage.is_none() && gzip_start(&body).is_some() && is_meant_as_text(headers, url) {
            (body, damage) = decode(body, &Codings::unlabelled(), limit.bytes);
        }
    }
    (body, damage)
}

/// As much as can be decompressed, and why that is not all.
fn decode(raw: Bytes, codings: &Codings, limit: u64) -> (Bytes, Option<Failure>) {
    if codings.is_empty() || raw.is_empty() {
        return (raw, None);
    }
    if let Some(decoded) = codings.is_single().then(|| gunzip_at_once(&raw, limit.min(MAX_RESERVED))).flatten() {
        return (decoded, None);
    }
    let mut decoded = Vec::with_capacity(raw.len().saturating_mul(5).min(MAX_RESERVED as usize));
    let outcome = codings.reader(&raw[..], limit).and_then(|mut reader| reader.read_to_end(&mut decoded));
    match outcome {
        _ if decoded.len() as u64 > limit => (decoded.into(), Some(too_large(limit))),
        Ok(_) => (decoded.into(), None),
        // The label was wrong. Deflate and Brotli have no signature that would have told.
        Err(_) if is_plain(&raw) && gzip_start(&raw).is_none() => (raw, None),
        Err(error) => (decoded.into(), Some(damaged("cannot be decompressed", &error))),
    }
}

/// Whether the body is a page, as opposed to a file that is compressed by nature.
fn is_meant_as_text(headers: &HeaderMap, url: &Url) -> bool {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let is_file = headers.contains_key(CONTENT_DISPOSITION) || url.path().to_ascii_lowercase().ends_with("gz");
    !is_file && !kind.contains("gzip") && ["text/", "json", "/xml", "html"].iter().any(|word| kind.contains(word))
}

/// Streams the body into `sink`, and returns its size and any damage. An error is the sink's.
async fn store(
    pieces: &mut Pieces<'_>,
    codings: &Codings,
    limit: SizeLimit,
    sink: &mut dyn BodySink,
) -> io::Result<(u64, Option<Failure>)> {
    if codings.is_empty() {
        while let Some(piece) = pieces.next().await {
            sink.write(&piece)?;
        }
        return Ok((pieces.received, None));
    }
    // Files are asked for uncompressed, so this detour over the disk is rare.
    let mut spool = tempfile::tempfile()?;
    while let Some(piece) = pieces.next().await {
        spool.write_all(&piece)?;
        // Shows that the download is not silent.
        sink.write(&[])?;
    }
    spool.rewind()?;
    let limit = limit.bytes.max(pieces.received.saturating_mul(MAX_EXPANSION));
    let undecodable = |error: io::Error| Some(damaged("cannot be decompressed", &error));
    let mut reader = match codings.reader(BufReader::new(spool), limit) {
        Ok(reader) => reader,
        Err(error) => return Ok((0, undecodable(error))),
    };
    let (mut size, mut buffer) = (0, vec![0; 64 << 10]);
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return Ok((size, (size > limit).then(|| too_large(limit)))),
            Ok(length) => {
                sink.write(&buffer[..length])?;
                size += length as u64;
            }
            Err(error) => return Ok((size, undecodable(error))),
        }
    }
}
