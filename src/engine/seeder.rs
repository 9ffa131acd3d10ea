//! Makes the start requests, only as fast as the crawl uses them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::worker::Crawl;
use crate::scheduler::Seeds;

/// Jobs remember their place by runs of this length, so it is part of their format.
const RUN: usize = 256;
/// Far enough ahead that a long list for a slow host does not hide the hosts after it.
const READ_AHEAD: u64 = 50_000;

pub async fn seed(crawl: Arc<Crawl>) {
    crawl.control.note(seed_all(&crawl).await);
}

async fn seed_all(crawl: &Crawl) -> Result<()> {
    let mut requests = crawl.extractor.clone().start_requests(crawl.stats.clone());
    let mut position = 0;
    loop {
        let tally = crawl.scheduler.tally();
        if tally.is_seeded || crawl.control.ending().is_some() {
            return Ok(());
        }
        // Only a Redis that has lost writes forgets start requests.
        if tally.seeded < position {
            (requests, position) = (crawl.extractor.clone().start_requests(crawl.stats.clone()), 0);
        }
        if tally.waiting >= READ_AHEAD && position >= tally.seeded {
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        }
        let run: Vec<_> = requests.by_ref().take(RUN).collect();
        let (range, is_last) = (position..position + run.len() as u64, run.len() < RUN);
        position = range.end;
        let named = run.into_iter().inspect(|request| crawl.downloader.name_origin(&request.url));
        let requests = named.filter_map(|request| crawl.admit(request)).collect();
        crawl.scheduler.seed(Seeds { range, requests, is_last }).await?;
        if is_last {
            return Ok(());
        }
        tokio::task::yield_now().await;
    }
}
