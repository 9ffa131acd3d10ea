//! Where a job lives, and reading one without joining it.

use std::path::PathBuf;

use anyhow::Result;

use super::item_log::replay;
use super::{Batches, JobInfo, Status, Subscription, WrongJob, folder};
use crate::model::redact;
#[cfg(feature = "redis")]
use {super::redis::Store, crate::model::Secret};

/// The value of `--job`.
#[derive(Clone, Debug)]
pub enum JobSpec {
    /// A folder, for one process at a time.
    Folder(PathBuf),
    /// A Redis URL, for any number of workers.
    #[cfg(feature = "redis")]
    Redis(Secret),
}

impl JobSpec {
    pub fn parse(text: &str) -> Result<Self, WrongJob> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return if text.is_empty() {
                Err(WrongJob("--job is empty".into()))
            } else {
                Ok(Self::Folder(text.into()))
            };
        };
        match scheme.to_ascii_lowercase().as_str() {
            #[cfg(feature = "redis")]
            "redis" | "valkey" => Ok(Self::Redis(Secret::new(format!("redis://{rest}")))),
            #[cfg(feature = "redis")]
            "rediss" | "valkeys" => Ok(Self::Redis(Secret::new(format!("rediss://{rest}")))),
            #[cfg(not(feature = "redis"))]
            "redis" | "rediss" | "valkey" | "valkeys" => {
                Err(WrongJob("this crawl was built without the cargo feature `redis`".into()))
            }
            _ => Err(WrongJob(format!("{} is no job: give a folder, or a redis:// or rediss:// URL", redact(text)))),
        }
    }

    /// Reads the items that the job holds now. `spider` chooses among those that share a Redis.
    pub async fn export(&self, spider: Option<&str>) -> Result<(JobInfo, Batches)> {
        let (info, chunks) = match self {
            Self::Folder(folder) => folder::export(folder).await?,
            #[cfg(feature = "redis")]
            Self::Redis(url) => {
                let store = Store::find(url, spider).await?;
                (store.info.clone(), store.history().await?)
            }
        };
        spider.map(|spider| info.check_spider(spider)).transpose()?;
        let items = replay(chunks, Subscription::feeds(0), info.item_limit);
        Ok((info, items))
    }

    /// Reads how far the job has got.
    pub async fn status(&self, spider: Option<&str>) -> Result<Status> {
        let mut status = match self {
            Self::Folder(folder) => folder::status(folder).await?,
            #[cfg(feature = "redis")]
            Self::Redis(url) => Store::find(url, spider).await?.status().await?,
        };
        spider.map(|spider| status.info.check_spider(spider)).transpose()?;
        if status.info.item_limit > 0 {
            status.tally.items = status.tally.items.min(status.info.item_limit);
        }
        Ok(status)
    }
}
