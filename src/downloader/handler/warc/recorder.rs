//! The handler that writes each exchange to an archive before anyone sees its answer.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_LENGTH, HOST, LINK, LOCATION, REFERER, REFRESH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use url::{Position, Url};

use super::REQUEST_KEY;
use super::file::{WarcFile, is_gzip_name};
use super::record::{NewRecord, Payload, new_id};
use super::redaction::{self, Redaction};
use crate::downloader::handler::storable::{is_credential, repeats_secret};
use crate::downloader::handler::{Download, DownloadHandler, Error, Handler, Reply};
use crate::downloader::middleware::headers::{header_value, is_secret};
use crate::downloader::middleware::origins::origin;
use crate::model::{BodySink, FailureKind, Outgoing, Request, hide_secrets};
use crate::stats::{Counter, Stats};

const INFO: &str = concat!("software: crawl/", env!("CARGO_PKG_VERSION"), "\r\nformat: WARC File Format 1.1\r\n");

/// The archive of one run, which its recorders share.
pub struct Recording {
    path: PathBuf,
    /// With whether this run's `warcinfo` has been written.
    file: Mutex<(WarcFile, bool)>,
    redaction: Redaction,
    stats: Arc<Stats>,
}

/// Records whatever `inner` answers and no other recorder has seen.
pub struct Recorder {
    pub recording: Arc<Recording>,
    pub inner: Handler,
}

impl Recording {
    pub fn open(path: &Path, stats: Arc<Stats>) -> anyhow::Result<Self> {
        let file = WarcFile::open(path).with_context(|| cannot_write(path))?;
        Ok(Self { path: path.to_owned(), file: Mutex::new((file, false)), redaction: Redaction::default(), stats })
    }

    /// Compresses on the caller's thread, so that the lock is held for the copy alone.
    fn add(&self, outgoing: &Outgoing, reply: &Reply, date: Timestamp, spooled: Option<&File>) -> io::Result<()> {
        let Some(spooled) = spooled else {
            let mut records = Vec::with_capacity(reply.body.len() / 4 + 2048);
            self.encode(outgoing, reply, date, Payload::Bytes(&reply.body), &mut records)?;
            return self.append(&records[..], date);
        };
        let mut records = BufWriter::new(tempfile::tempfile()?);
        self.encode(outgoing, reply, date, Payload::Spooled(spooled), &mut records)?;
        let mut records = records.into_inner()?;
        records.rewind()?;
        self.append(records, date)
    }

    fn append(&self, records: impl io::Read, date: Timestamp) -> io::Result<()> {
        let (file, has_info) = &mut *self.file.lock();
        if !std::mem::replace(has_info, true) {
            let (id, content_type, mut info) = (&new_id(), "application/warc-fields", Vec::new());
            NewRecord { kind: "warcinfo", id, date, content_type, fields: &[], head: INFO.as_bytes(), payload: None }
                .write(&mut info, is_gzip_name(&self.path))?;
            file.append(&info[..])?;
        }
        file.append(records)?;
        self.stats.add(Counter::WarcResponses, 1);
        Ok(())
    }

    fn encode(
        &self,
        outgoing: &Outgoing,
        reply: &Reply,
        date: Timestamp,
        body: Payload<'_>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (request, is_gzip) = (self.redaction.request(outgoing), is_gzip_name(&self.path));
        let (id, key, target) = (new_id(), redaction::key(&request), ("WARC-Target-URI", request.url.as_str()));
        let cut = reply
            .damage
            .as_ref()
            .map(|damage| if damage.kind == FailureKind::TooLarge { "length" } else { "disconnect" });
        let fields: Vec<_> =
            [target, (REQUEST_KEY, &*key)].into_iter().chain(cut.map(|cause| ("WARC-Truncated", cause))).collect();
        let response = NewRecord {
            kind: "response",
            id: &id,
            date,
            content_type: "application/http; msgtype=response",
            fields: &fields,
            head: &response_head(reply, &outgoing.request, body.len()?),
            payload: Some(body),
        };
        response.write(out, is_gzip)?;
        let request = NewRecord {
            kind: "request",
            id: &new_id(),
            date,
            content_type: "application/http; msgtype=request",
            fields: &[target, ("WARC-Concurrent-To", &id)],
            head: &request_head(&request, &outgoing.headers),
            payload: Some(Payload::Bytes(&request.details.body)),
        };
        request.write(out, is_gzip)
    }

    fn fatal(&self, error: io::Error) -> Error {
        Error::Fatal(anyhow::Error::new(error).context(cannot_write(&self.path)))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the archive {}", path.display())
}

fn request_head(redacted: &Request, sent: &HeaderMap) -> Vec<u8> {
    let (url, body) = (&redacted.url, &redacted.details.body);
    let mut headers = HeaderMap::from_iter([(HOST, header_value(&url[Position::BeforeHost..Position::AfterPort]))]);
    for (name, value) in sent.iter().filter(|(name, _)| ![CONTENT_LENGTH, TRANSFER_ENCODING].contains(name)) {
        if name == REFERER {
            headers.insert(name, hidden(value, url));
        } else if !is_secret(name, value) {
            headers.insert(name, value.clone());
        }
    }
    headers.extend((!body.is_empty()).then(|| (CONTENT_LENGTH, body.len().into())));
    head(&format!("{} {} HTTP/1.1", redacted.method(), &url[Position::BeforePath..]), &headers)
}

/// The body is stored decoded and in one piece, so the framing is restated to match.
fn response_head(Reply { status, headers: received, .. }: &Reply, request: &Request, length: u64) -> Vec<u8> {
    let mut headers = HeaderMap::with_capacity(received.len());
    for (name, value) in received.iter().filter(|(name, _)| *name != TRANSFER_ENCODING && !is_credential(name)) {
        if !repeats_secret(name, value, &request.url) {
            headers.append(name, value.clone());
        } else if [LOCATION, LINK, REFRESH].contains(name) {
            headers.append(name, hidden(value, &request.url));
        }
    }
    if request.method() != "HEAD" {
        headers.insert(CONTENT_LENGTH, length.into());
    }
    head(&format!("HTTP/1.1 {} {}", status.as_str(), status.canonical_reason().unwrap_or("Unknown")), &headers)
}

/// A header that holds a URL, with `***` for its secrets, as in that URL's own record.
fn hidden(value: &HeaderValue, page: &Url) -> HeaderValue {
    let (text, origin) = (String::from_utf8_lossy(value.as_bytes()), origin(page));
    header_value(&text.split(&*origin).map(hide_secrets).collect::<Vec<_>>().join(&*origin))
}

fn head(start_line: &str, headers: &HeaderMap) -> Vec<u8> {
    let lines = headers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"]);
    [start_line.as_bytes(), b"\r\n"].into_iter().chain(lines).chain([&b"\r\n"[..]]).collect::<Vec<_>>().concat()
}

/// Keeps a copy of a stored file's bytes on their way to its sink.
struct Tee<'a> {
    sink: &'a mut dyn BodySink,
    copy: Option<File>,
}

impl BodySink for Tee<'_> {
    fn ask_for_rest(&self, headers: &mut HeaderMap) {
        self.sink.ask_for_rest(headers);
    }

    fn begin(&mut self, status: StatusCode, headers: &HeaderMap) {
        self.copy = None;
        self.sink.begin(status, headers);
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.sink.write(bytes)?;
        match &mut self.copy {
            Some(copy) => copy.write_all(bytes),
            None => self.copy.insert(tempfile::tempfile()?).write_all(bytes),
        }
    }
}

impl DownloadHandler for Recorder {
    fn download<'a>(&'a self, download: Download<'a>) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let (Download { outgoing, limit, sink, feedback }, date) = (download, Timestamp::now());
            let mut tee = sink.map(|sink| Tee { sink, copy: None });
            let sink = tee.as_mut().map(|tee| tee as _);
            let mut reply = self.inner.download(Download { outgoing, limit, sink, feedback }).await?;
            if !std::mem::replace(&mut reply.is_archived, true) {
                let spooled = tee.and_then(|tee| tee.copy).filter(|_| reply.status.is_success());
                let added = self.recording.add(outgoing, &reply, date, spooled.as_ref());
                added.map_err(|error| self.recording.fatal(error))?;
            }
            Ok(reply)
        })
    }

    fn names(&self) -> Vec<&str> {
        vec!["WARC recorder"]
    }

    fn inner(&self) -> Option<&Handler> {
        Some(&self.inner)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        if let Err(error) = self.recording.file.lock().0.close() {
            log::error!("{}: {error}", cannot_write(&self.recording.path));
        }
        Box::pin(async {})
    }
}
