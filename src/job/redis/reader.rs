//! Finding and reading a Redis job without joining it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use redis::cmd;

use super::{RedisConnection, Store, job_key};
use crate::job::{FailedRequest, JobInfo, Status, WrongJob, stored_request};
use crate::model::Secret;

const PAGE: u64 = 1000;

impl Store {
    /// The job of `spider`, or else the only one in the database.
    pub async fn find(url: &Secret, spider: Option<&str>) -> Result<Self> {
        let connection = Arc::new(RedisConnection::open(url).await?);
        let no_job = || WrongJob(format!("there is no such job in {}", connection.shown));
        let key = job_key(&match spider {
            Some(spider) => spider.to_owned(),
            None => {
                let listed = spiders(&connection).await;
                let mut names = listed.context("cannot list the jobs; choose one with --spider")?;
                if names.len() > 1 {
                    let (shown, names) = (&connection.shown, Vec::from_iter(names).join(", "));
                    bail!(WrongJob(format!(
                        "{shown} holds the jobs of several spiders ({names}); choose one with --spider"
                    )));
                }
                names.pop_first().ok_or_else(no_job)?
            }
        });
        let info: Option<String> = connection.run(cmd("HGET").arg(&key).arg("info")).await?;
        let info = JobInfo::parse(&info.ok_or_else(no_job)?)?;
        Ok(Self { connection, key, info, tables: Vec::new(), witness: OnceLock::new() })
    }

    pub async fn status(&self) -> Result<Status> {
        let tally = self.tally().await?;
        let reasons = self.list("reasons", u64::MAX).await?;
        // Requests that failed in format 1 come first, and have no reasons.
        let mut failed = Vec::new();
        for body in self.list("failed", tally.failed.saturating_sub(reasons.len() as u64)).await? {
            let stored = body.splitn(4, |&byte| byte == b'\t').last().unwrap_or_default();
            failed.push(FailedRequest::without_reason(&stored_request::read(stored, None)?));
        }
        for reason in reasons {
            failed.push(serde_json::from_slice(&reason)?);
        }
        Ok(Status { info: self.info.clone(), tally, workers: Some(self.live_workers().await?), failed })
    }

    /// The first `most` elements of a list, in pages so that the server is not held up.
    async fn list(&self, part: &str, most: u64) -> Result<Vec<Vec<u8>>> {
        let mut elements = Vec::new();
        while (elements.len() as u64) < most {
            let range = (elements.len(), most.min(elements.len() as u64 + PAGE) - 1);
            let page: Vec<Vec<u8>> = self.connection.run(cmd("LRANGE").arg(self.key_of(part)).arg(range)).await?;
            if page.is_empty() {
                break;
            }
            elements.extend(page);
        }
        Ok(elements)
    }
}

/// The spiders whose jobs this account can read.
async fn spiders(connection: &RedisConnection) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for mut node in connection.primaries().await? {
        let mut cursor = 0;
        loop {
            let scan = (cursor, "MATCH", job_key("*"), "COUNT", PAGE);
            let (next, keys): (u64, Vec<String>) = cmd("SCAN").arg(scan).query_async(&mut node).await?;
            for key in keys {
                if cmd("HEXISTS").arg(&key).arg("info").query_async::<bool>(&mut node).await.unwrap_or(false) {
                    names
                        .extend(key.strip_prefix("crawl:{").and_then(|rest| rest.strip_suffix('}')).map(str::to_owned));
                }
            }
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
    }
    Ok(names)
}
