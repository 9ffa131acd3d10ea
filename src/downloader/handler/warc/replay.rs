//! The handler that answers from archives, and never from the network.

use std::io::{self, BufRead, Read};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, TRANSFER_ENCODING};
use http::{HeaderMap, StatusCode};
use tokio::sync::OnceCell;
use url::Url;

use super::archive::{Archive, Record};
use super::index::{Index, Location};
use super::message::dechunk;
use super::redaction::Redaction;
use crate::downloader::handler::http::{SizeLimit, decode_page, too_large};
use crate::downloader::handler::{Download, DownloadHandler, Error, Reply, count_attempt};
use crate::downloader::middleware::headers::header_value;
use crate::model::{BodySink, Failure, FailureKind, Fingerprint, FingerprintSet, Outgoing, Request, RequestOptions};
use crate::parse::is_html;
use crate::stats::{Counter, Stats};

/// The most memory reserved on the word of a record's length alone.
const MAX_RESERVED: u64 = 64 << 20;

pub struct Replay {
    archives: Arc<[Archive]>,
    /// Built at the first look-up. A spider that only takes every page needs none.
    index: OnceCell<Index>,
    redaction: Redaction,
    /// If the spider has no start, the options with which every HTML page goes to `parse`.
    every_page: Option<RequestOptions>,
    stats: Arc<Stats>,
}

impl Replay {
    pub fn open(paths: &[PathBuf], every_page: Option<RequestOptions>, stats: Arc<Stats>) -> anyhow::Result<Self> {
        let open =
            |path: &PathBuf| Archive::open(path).with_context(|| format!("cannot read the archive {}", path.display()));
        let archives = paths.iter().map(open).collect::<anyhow::Result<_>>()?;
        Ok(Self { archives, index: OnceCell::new(), redaction: Redaction::default(), every_page, stats })
    }

    /// For a spider with no start, a request for each HTML page, in the archives' order. Identical captures of one
    /// URL count once. A place that cannot be read gets a request too, which fails, so that the damage is a gap.
    pub fn pages(&self) -> Option<impl Iterator<Item = Request> + Send + use<>> {
        let options = self.every_page.clone()?;
        let (archives, stats, mut seen) = (self.archives.clone(), self.stats.clone(), FingerprintSet::default());
        let listed = self.archives.clone();
        let records = (0..listed.len()).flat_map(move |number| {
            let (records, error) = listed[number]
                .reader()
                .map_or_else(|error| (None, Some(error)), |reader| (Some(reader.records()), None));
            let unopened = error.map(|error| (0, Err(error)));
            records.into_iter().flatten().chain(unopened).map(move |(offset, record)| (number, offset, record))
        });
        Some(records.filter_map(move |(number, offset, record)| {
            let url = match record.and_then(html_page) {
                Ok(page) => {
                    let (url, capture) = page?;
                    if capture.is_some_and(|capture| !seen.insert(capture)) {
                        stats.add(Counter::WarcRepeated, 1);
                        return None;
                    }
                    url
                }
                Err(_) => Url::from_file_path(std::path::absolute(&archives[number].path).ok()?).ok()?,
            };
            let archived_at = Some((number as u32, offset));
            let options = RequestOptions {
                archived_at,
                dont_filter: true,
                dont_redirect: true,
                dont_retry: true,
                ..options.clone()
            };
            Some(Request::new(url, Arc::new(options)))
        }))
    }

    async fn index(&self) -> &Index {
        let build = || {
            let archives = self.archives.clone();
            async { tokio::task::spawn_blocking(move || Index::build(&archives)).await.unwrap_or_default() }
        };
        self.index.get_or_init(build).await
    }

    async fn locate(&self, outgoing: &Outgoing) -> Result<Location, Error> {
        let request = &outgoing.request;
        if let Some(location) = request.details.archived_at {
            return Ok(location);
        }
        if self.every_page.is_some()
            && request.method() == "GET"
            && request.details.callback.as_deref() == Some("parse")
        {
            self.stats.add(Counter::Duplicates, 1);
            return Err(Error::Skipped);
        }
        match self.index().await.find(&self.redaction.request(outgoing)) {
            Some(location) => Ok(location),
            None if request.url.path() == "/robots.txt" => Err(Error::Skipped),
            None if self.every_page.is_some() => {
                self.stats.skip(
                    Counter::WarcMissing,
                    "links to pages that are not in the archives",
                    request.shown_url(),
                );
                Err(Error::Skipped)
            }
            None => Err(Error::lasting(FailureKind::Connect, "it is not in the archives (--from-warc)")),
        }
    }

    async fn answer(&self, Download { outgoing, limit, sink, .. }: &mut Download<'_>) -> Result<Reply, Error> {
        let mut location = self.locate(outgoing).await?;
        // The archive would give the same answer again. Only a file's retry differs, by its `Range`.
        if !outgoing.request.details.dont_retry && sink.is_none() {
            Arc::make_mut(&mut outgoing.request.details).dont_retry = true;
        }
        let mut record = self.record(location)?;
        let Request { url, details, .. } = &outgoing.request;
        if details.archived_at.is_some() && url.has_host() && record.url().as_ref() != Some(url) {
            return Err(other_archives());
        }
        let mut revisit = None;
        if record.is("revisit") {
            revisit = record
                .http_head()
                .ok()
                .and_then(|head| Some((head.status().filter(|&status| status != 304)?, head.headers())));
            let original = self.index().await.payload(record.head.get("warc-payload-digest").unwrap_or_default());
            let missing = || Error::lasting(FailureKind::Body, "its record repeats one that is not in the archives");
            location = original.ok_or_else(missing)?;
            record = self.record(location)?;
        }
        let mut reply = read(record, &outgoing.request, *limit, sink.as_deref_mut()).map_err(|error| match error {
            ReadError::Archive(error) => self.damage(location, &error),
            ReadError::Sink(error) => Error::of_sink(error),
        })?;
        if let Some((status, mut headers)) = revisit {
            reply.status = status;
            reply.headers.extend(headers.remove(LOCATION).map(|target| (LOCATION, target)));
        }
        Ok(reply)
    }

    fn record(&self, location @ (number, offset): Location) -> Result<Record, Error> {
        let archive = self.archives.get(number as usize);
        let archive = archive.ok_or_else(other_archives)?;
        archive.reader().and_then(|reader| reader.whole_record(offset)).map_err(|error| self.damage(location, &error))
    }

    fn damage(&self, (number, offset): Location, error: &io::Error) -> Error {
        let cause = if error.kind() == io::ErrorKind::UnexpectedEof {
            "a record is cut short".into()
        } else {
            error.to_string()
        };
        let path = self.archives[number as usize].path.display();
        Error::lasting(FailureKind::Body, format!("the archive {path} is damaged at byte {offset}: {cause}"))
    }
}

impl DownloadHandler for Replay {
    fn download<'a>(&'a self, mut download: Download<'a>) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let outcome = self.answer(&mut download).await;
            if !matches!(outcome, Err(Error::Skipped)) {
                count_attempt(&self.stats, download.outgoing, outcome.as_ref());
            }
            outcome
        })
    }

    fn names(&self) -> Vec<&str> {
        vec!["WARC replay"]
    }
}

fn other_archives() -> Error {
    Error::lasting(FailureKind::Body, "the job began with other archives, or with these in another order")
}

/// If the record is a web page: its URL, and a fingerprint of that and its content.
fn html_page(mut record: Record) -> io::Result<Option<(Url, Option<Fingerprint>)>> {
    let is_http = record.is("response") || record.is("revisit");
    let Some(url) = (is_http || record.is("resource")).then(|| record.url()).flatten() else { return Ok(None) };
    let http = is_http.then(|| record.http_head()).transpose()?;
    if http.as_ref().is_some_and(|head| head.status().is_none_or(|status| status != 200 && status != 203)) {
        return Ok(None);
    }
    let content_type = http.as_ref().unwrap_or(&record.head).get("content-type");
    let is_page = is_html(content_type, record.block.fill_buf()?) && url.path() != "/robots.txt";
    let digest = record.head.get("warc-payload-digest");
    let capture = digest.map(|digest| Fingerprint::of(format!("{url} {digest}").as_bytes()));
    Ok(is_page.then_some((url, capture)))
}

enum ReadError {
    Archive(io::Error),
    Sink(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Archive(error)
    }
}

/// The response in a record. Other archivers keep the bytes as they were sent, in chunks and compressed.
fn read(
    mut record: Record,
    request: &Request,
    limit: SizeLimit,
    sink: Option<&mut (dyn BodySink + '_)>,
) -> Result<Reply, ReadError> {
    let mut reply = Reply::new(StatusCode::OK, HeaderMap::new(), Bytes::new());
    if record.is("resource") {
        reply.headers.extend(record.head.get("content-type").map(|kind| (CONTENT_TYPE, header_value(kind))));
    } else {
        let head = record.http_head()?;
        reply.status = head.status().ok_or_else(|| io::Error::other("the record holds no HTTP response"))?;
        reply.headers = head.headers();
    }
    let is_chunked = reply.headers.contains_key(TRANSFER_ENCODING);
    let is_encoded = is_chunked || reply.headers.contains_key(CONTENT_ENCODING);
    let stated = reply.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    let mut is_cut = record.head.get("warc-truncated").is_some()
        || !is_encoded && request.method() != "HEAD" && stated.is_some_and(|stated| stated > record.block.limit());

    let mut sink = sink.filter(|_| reply.status.is_success());
    sink.iter_mut().for_each(|sink| sink.begin(reply.status, &reply.headers));
    if let Some(sink) = sink.as_mut().filter(|_| !is_encoded) {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = record.block.read(&mut buffer)? {
            sink.write(&buffer[..length]).map_err(ReadError::Sink)?;
        }
    } else if record.block.limit() > limit.bytes() {
        reply.damage = Some(too_large(limit.bytes()));
        return Ok(reply);
    } else {
        let mut raw = vec![0; record.block.limit().min(MAX_RESERVED) as usize];
        record.block.read_exact(&mut raw)?;
        record.block.read_to_end(&mut raw)?;
        if let Some((data, is_whole)) = is_chunked.then(|| dechunk(&raw)).flatten() {
            (raw, is_cut) = (data, is_cut || !is_whole);
        }
        (reply.body, reply.damage) = decode_page(raw.into(), &mut reply.headers, &request.url, limit);
        sink.iter_mut().try_for_each(|sink| sink.write(&std::mem::take(&mut reply.body))).map_err(ReadError::Sink)?;
    }
    record.finish()?;
    if is_cut {
        let message = "the archive holds only the start of the body (download_fail_on_dataloss = false reads that)";
        reply.damage = Some(Failure::new(FailureKind::Body, message));
    }
    Ok(reply)
}
