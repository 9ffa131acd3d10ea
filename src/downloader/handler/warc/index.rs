//! Where in the archives each request's answer lies. Of several captures, the last one wins.

use std::io::{self, Read};

use foldhash::HashMap;
use url::Url;

use super::REQUEST_KEY;
use super::archive::{Archive, Record};
use super::redaction;
use crate::model::{Fingerprint, Request};

/// The number of an archive, and an offset in it.
pub type Location = (u32, u64);

const MAX_REQUEST_BODY: u64 = 16 << 20;

#[derive(Default)]
pub struct Index {
    /// By our own key.
    exact: HashMap<Fingerprint, Location>,
    /// By method, URL and body, with whether the record also has a key.
    plain: HashMap<Fingerprint, (Location, bool)>,
    /// By payload digest, for `revisit` records.
    payloads: HashMap<Fingerprint, Location>,
}

/// One record of an exchange.
struct Half {
    url: Url,
    id: String,
    concurrent_to: Option<String>,
    part: Part,
}

enum Part {
    Request(Fingerprint),
    Response(Location, bool),
}

impl Index {
    /// Lists the archives, as many at once as there are cores.
    pub fn build(archives: &[Archive]) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let numbered: Vec<_> = (0..).zip(archives).collect();
        let parts = std::thread::scope(|scope| {
            let shares = numbered.chunks(numbered.len().div_ceil(cores).max(1));
            let threads: Vec<_> = shares.map(|share| scope.spawn(move || Self::of(share))).collect();
            threads.into_iter().map(|thread| thread.join().expect("listing does not panic")).collect::<Vec<_>>()
        });
        let merged = parts.into_iter().reduce(|mut all, later| {
            all.exact.extend(later.exact);
            all.plain.extend(later.plain);
            all.payloads.extend(later.payloads);
            all
        });
        merged.unwrap_or_default()
    }

    /// `request` is a redacted one. If it has headers, cookies or a jar of its own, it may get another page than the
    /// plain URL does, so a record that is known to be for a different request does not answer it.
    pub fn find(&self, request: &Request) -> Option<Location> {
        let details = &request.details;
        let is_plain = details.headers.is_empty()
            && details.cookies.is_empty()
            && details.cookiejar.is_none()
            && details.hop_of.is_none();
        let by_url = || self.plain.get(&request.fingerprint()).filter(|(_, has_key)| is_plain || !has_key);
        self.exact
            .get(&Fingerprint::of(redaction::key(request).as_bytes()))
            .or_else(|| by_url().map(|(at, _)| at))
            .copied()
    }

    pub fn payload(&self, digest: &str) -> Option<Location> {
        self.payloads.get(&Fingerprint::of(digest.as_bytes())).copied()
    }

    fn of(archives: &[(u32, &Archive)]) -> Self {
        let mut index = Self::default();
        for &(number, archive) in archives {
            // The requests that this leaves unanswered are gaps.
            let warn = |offset, error| log::warn!("cannot read {} at byte {offset}: {error}", archive.path.display());
            let Ok(reader) = archive.reader().map_err(|error| warn(0, error)) else { continue };
            let mut waiting = None;
            for (offset, record) in reader.records() {
                match record.and_then(|record| index.read((number, offset), record)) {
                    Ok(Some(half)) => waiting = index.pair(waiting, half),
                    Ok(None) => {}
                    Err(error) => warn(offset, error),
                }
            }
            index.add_alone(waiting);
        }
        index
    }

    fn read(&mut self, location: Location, mut record: Record) -> io::Result<Option<Half>> {
        let Some(url) = record.url() else { return Ok(None) };
        let part = if record.is("request") {
            let (head, mut body) = (record.http_head()?, Vec::new());
            record.block.by_ref().take(MAX_REQUEST_BODY).read_to_end(&mut body)?;
            let method = head.word(0).unwrap_or("GET");
            Part::Request(Fingerprint::of_request(method, &url, if method == "GET" { &[] } else { &body }))
        } else if record.is("resource") || record.is("revisit") || record.is("response") {
            // A 304 says only that the crawler had the page already.
            if record.is("response") && record.http_head()?.status().is_some_and(|status| status == 304) {
                return Ok(None);
            }
            let fingerprint = |name| record.head.get(name).map(|value| (Fingerprint::of(value.as_bytes()), location));
            self.payloads.extend(fingerprint("warc-payload-digest").filter(|_| !record.is("revisit")));
            self.exact.extend(fingerprint(REQUEST_KEY));
            Part::Response(location, record.head.get(REQUEST_KEY).is_some())
        } else {
            return Ok(None);
        };
        let field = |name| record.head.get(name).map(str::to_owned);
        Ok(Some(Half {
            url,
            id: field("warc-record-id").unwrap_or_default(),
            concurrent_to: field("warc-concurrent-to"),
            part,
        }))
    }

    /// Archivers write a request next to its response, some before and some after. Returns the half that is left over.
    fn pair(&mut self, earlier: Option<Half>, later: Half) -> Option<Half> {
        let names = |a: &Half, b: &Half| a.concurrent_to.as_ref() == Some(&b.id);
        if let Some(earlier) = &earlier
            && let (&Part::Request(request), &Part::Response(location, has_key))
            | (&Part::Response(location, has_key), &Part::Request(request)) = (&earlier.part, &later.part)
            && earlier.url == later.url
            && (names(earlier, &later)
                || names(&later, earlier)
                || earlier.concurrent_to.is_none() && later.concurrent_to.is_none())
        {
            self.plain.insert(request, (location, has_key));
            return None;
        }
        self.add_alone(earlier);
        Some(later)
    }

    fn add_alone(&mut self, half: Option<Half>) {
        if let Some(Half { url, part: Part::Response(location, has_key), .. }) = half {
            self.plain.insert(Fingerprint::of_request("GET", &url, b""), (location, has_key));
        }
    }
}
