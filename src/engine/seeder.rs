//! Makes the start requests, only as fast as the crawl uses them.
//!
//! Every run of a job makes them all again, since the spider may have gained some. Each start has a fingerprint that is
//! the same from run to run, so the scheduler takes only the new ones.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use jiff::Timestamp;

use super::duplicates::identity;
use super::worker::Crawl;
use crate::job::JobInfo;
use crate::model::{Fingerprint, FingerprintSet, Request};
use crate::scheduler::{Candidate, Seeds};

/// Jobs remember their place by batches of this length, so it is part of their format.
const BATCH: usize = 256;
/// Far enough ahead that a long list for a slow host does not hide the hosts after it.
const READ_AHEAD: u64 = 50_000;

pub async fn seed(crawl: Arc<Crawl>, job: Option<JobInfo>) {
    crawl.control.note(seed_all(&crawl, job.as_ref()).await);
}

async fn seed_all(crawl: &Crawl, job: Option<&JobInfo>) -> Result<()> {
    // A start with the time in its URL would otherwise be a new one to every run and worker.
    let now = job.map(|job| Timestamp::from_second(job.started)).transpose()?;
    // What goes wrong in making them was counted the first time.
    let stats = if crawl.scheduler.tally().is_seeded { Arc::default() } else { crawl.stats.clone() };
    let from_the_first = || {
        let own = crawl.extractor.clone().start_requests(stats.clone(), now);
        (own.chain(crawl.downloader.archived_pages()), Starts::default(), 0)
    };
    let (mut requests, mut starts, mut position) = from_the_first();
    while crawl.control.ending().is_none() {
        let tally = crawl.scheduler.tally();
        // Only a Redis that has lost writes forgets start requests.
        if !tally.is_seeded && tally.seeded < position {
            (requests, starts, position) = from_the_first();
        }
        if tally.waiting >= READ_AHEAD && position >= tally.seeded && !tally.is_seeded {
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        }
        let batch: Vec<_> = requests.by_ref().take(BATCH).collect();
        let (range, is_last) = (position..position + batch.len() as u64, batch.len() < BATCH);
        position = range.end;
        batch.iter().for_each(|request| crawl.downloader.name_origin(&request.url));
        let mut batch: Vec<_> =
            range.clone().zip(batch).map(|(number, request)| (number, starts.next(request))).collect();
        let unmarked = job.map_or(0, |job| job.format_1_starts);
        batch.retain(|(number, start)| *number >= unmarked || !start.request.details.dont_filter);
        let mut batch: Vec<_> = batch.into_iter().map(|(_, start)| start).collect();

        let is_repeat = tally.is_seeded || range.start < tally.seeded;
        if is_repeat {
            starts.keep_unseen(&mut batch, crawl).await?;
        }
        if !is_repeat || !batch.is_empty() || is_last {
            let admit = |Start { request, fingerprint, .. }| {
                Some(Candidate { fingerprint: Some(fingerprint), is_forced: false, ..crawl.admit(request)? })
            };
            crawl
                .scheduler
                .seed(Seeds { range, requests: batch.into_iter().filter_map(admit).collect(), is_last })
                .await?;
        }
        if is_last {
            break;
        }
        tokio::task::yield_now().await;
    }
    Ok(())
}

struct Start {
    request: Request,
    /// What the scheduler knows it by.
    fingerprint: Fingerprint,
    /// That of the first start for its URL.
    first: Fingerprint,
}

/// Tells apart the starts for one URL that differ in their own headers or cookies, such as one for each language, or
/// that have `dont_filter`.
///
/// The first keeps the URL's fingerprint, so that a link back to it is a duplicate. The others are numbered, and not
/// known by their headers, which may hold a token that differs in the next run.
#[derive(Default)]
struct Starts {
    /// Of every start, with its headers and cookies if it has any.
    variants: FingerprintSet,
    /// The URLs of those that have some.
    varied: FingerprintSet,
    /// How many starts each URL has had after its first.
    repeats: HashMap<Fingerprint, u64>,
    /// The URLs that this run added to a job which had its starts already.
    added: FingerprintSet,
}

impl Starts {
    fn next(&mut self, request: Request) -> Start {
        let combine = |first: Fingerprint, more: &[u8]| Fingerprint::of(&[&first.0[..], more].concat());
        let details = &request.details;
        // `dont_filter` marks nothing as seen for links, so these starts have a series of their own.
        let first = if details.dont_filter { combine(identity(&request), b"dont_filter") } else { identity(&request) };
        let is_known_url = self.variants.contains(first) || self.varied.contains(first);
        let is_new_variant = if details.dont_filter || (details.headers.is_empty() && details.cookies.is_empty()) {
            self.variants.insert(first) || details.dont_filter
        } else {
            self.varied.insert(first);
            self.variants
                .insert(combine(first, serde_json::json!([details.headers, details.cookies]).to_string().as_bytes()))
        };
        let mut fingerprint = first;
        if is_known_url && is_new_variant {
            let repeats = self.repeats.entry(first).or_default();
            *repeats += 1;
            fingerprint = combine(first, &repeats.to_le_bytes());
        }
        Start { request, fingerprint, first }
    }

    /// Keeps the starts whose URL the job had not seen before this run.
    async fn keep_unseen(&mut self, batch: &mut Vec<Start>, crawl: &Crawl) -> Result<()> {
        let urls: Vec<_> = batch.iter().map(|start| start.first).collect();
        for (&url, is_seen) in urls.iter().zip(crawl.scheduler.has_seen(&urls).await?) {
            if !is_seen {
                self.added.insert(url);
            }
        }
        batch.retain(|start| self.added.contains(start.first));
        Ok(())
    }
}
