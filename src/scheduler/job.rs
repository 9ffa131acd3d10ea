//! What the two kinds of job share: naming one, opening it, and telling whether it is this spider's.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::item_log::replay;
use super::{Batches, Channel, Local, Scheduler, local, redis};
use crate::model::{Checkpoints, Fingerprint, FingerprintSet, ItemSchema, Name, Secret, Session, redact};
use crate::settings::Settings;
use crate::stats::Stats;

/// The version of everything that a job stores, in a folder or in Redis.
const FORMAT: u32 = 1;

/// Where a job lives.
#[derive(Clone, Debug)]
pub enum JobSpec {
    /// A folder, for one process at a time.
    Folder(PathBuf),
    /// A Redis URL, for any number of workers.
    Redis(Secret),
}

impl JobSpec {
    /// Reads the value of `--job`.
    pub fn parse(text: &str) -> Result<Self, WrongJob> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return if text.is_empty() {
                Err(WrongJob("--job is empty".into()))
            } else {
                Ok(Self::Folder(text.into()))
            };
        };
        match scheme.to_ascii_lowercase().as_str() {
            "redis" | "valkey" => Ok(Self::Redis(Secret::new(format!("redis://{rest}")))),
            "rediss" | "valkeys" => Ok(Self::Redis(Secret::new(format!("rediss://{rest}")))),
            _ => Err(WrongJob(format!("{} is no job: give a folder, or a redis:// or rediss:// URL", redact(text)))),
        }
    }

    /// Opens the job for crawling, and creates it if need be.
    pub async fn open(&self, options: JobOptions) -> Result<(Arc<dyn Scheduler>, Job)> {
        Ok(match self {
            Self::Folder(folder) => {
                let (scheduler, job) = Local::in_folder(folder, options).await?;
                (scheduler, job)
            }
            Self::Redis(url) => {
                let (scheduler, job) = redis::Shared::join(url, options).await?;
                (scheduler, job)
            }
        })
    }

    /// Reads the items that the job holds now. `spider` chooses among those that share a Redis.
    pub async fn export(&self, spider: Option<&str>) -> Result<(JobInfo, Batches)> {
        let (info, chunks) = match self {
            Self::Folder(folder) => local::export(folder).await?,
            Self::Redis(url) => redis::export(url, spider).await?,
        };
        if let Some(spider) = spider {
            info.check_spider(spider)?;
        }
        let items = replay(chunks, &Channel::Feeds, 0, info.item_limit);
        Ok((info, items))
    }
}

/// What a crawl brings to its job.
pub struct JobOptions {
    /// The job as this run would create it.
    pub info: JobInfo,
    /// The callbacks that the spider has now.
    pub callbacks: Vec<Name>,
    /// Queue the requests that failed again.
    pub retry_failed: bool,
    /// The crawl's settings.
    pub settings: Arc<Settings>,
    /// The crawl's stats, which the job saves.
    pub stats: Arc<Stats>,
    /// The cookies and origins, which the job restores and saves.
    pub session: Arc<dyn Session>,
    /// Whether the spider has a `dedupe` stage.
    pub dedupes: bool,
    /// The `dedupe` keys that this process knows.
    pub keys: Arc<Mutex<FingerprintSet>>,
}

impl JobOptions {
    pub(super) fn check_callback(&self, name: &str) -> Result<(), WrongJob> {
        if self.callbacks.iter().any(|known| **known == *name) {
            return Ok(());
        }
        Err(WrongJob(format!(
            "the job has requests waiting for the callback `{name}`, which the spider no longer has; \
             put it back, or start a new job"
        )))
    }
}

/// An open job.
pub struct Job {
    /// What it is.
    pub info: JobInfo,
    /// Where feeds and tables keep their place.
    pub checkpoints: Arc<dyn Checkpoints>,
    /// Whether other workers may be on it too.
    pub is_shared: bool,
}

/// The error of a job that does not go with this command.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongJob(pub String);

/// What a job says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobInfo {
    format: u32,
    /// Unique to the job.
    pub id: String,
    /// The spider's name.
    pub spider: Name,
    /// A hash, since arguments can be secrets.
    arguments: [u8; Fingerprint::SIZE],
    /// When it was created, in seconds since 1970.
    pub started: i64,
    /// Every field that its items have had, through all edits of the spider.
    #[serde(rename = "shapes")]
    pub schemas: Vec<ItemSchema>,
    /// The `closespider_itemcount` of its latest run.
    item_limit: u64,
}

impl JobInfo {
    /// A new job for a spider that was given `arguments` with `-a`.
    pub fn new(spider: Name, arguments: &[(String, String)], schemas: Vec<ItemSchema>, settings: &Settings) -> Self {
        let arguments: std::collections::BTreeMap<_, _> = arguments.iter().cloned().collect();
        Self {
            format: FORMAT,
            id: format!("{:032x}", fastrand::u128(..)),
            spider,
            arguments: Fingerprint::of(serde_json::json!(arguments).to_string().as_bytes()).0,
            started: jiff::Timestamp::now().as_second(),
            schemas,
            item_limit: settings.closespider_itemcount,
        }
    }

    pub(super) fn parse(json: &str) -> Result<Self> {
        let format = serde_json::from_str::<serde_json::Value>(json)?["format"].as_u64().unwrap_or(0);
        if format != u64::from(FORMAT) {
            bail!("the job has format {format}, and this crawl reads format {FORMAT}; use a newer crawl");
        }
        Ok(serde_json::from_str(json)?)
    }

    /// The stored job, brought up to date with this run's spider.
    pub(super) fn resumed_by(self, run: &Self) -> Result<Self, WrongJob> {
        self.check_spider(&run.spider)?;
        if self.arguments != run.arguments {
            let advice = "give the same ones, or start a new job";
            return Err(WrongJob(format!("the job was started with other -a arguments; {advice}")));
        }
        let mut schemas = run.schemas.clone();
        for old in self.schemas {
            let Some(schema) = schemas.iter_mut().find(|schema| schema.kind == old.kind) else {
                schemas.push(old);
                continue;
            };
            schema.is_open |= old.is_open;
            for field in old.fields {
                if !schema.fields.iter().any(|known| known.name == field.name) {
                    schema.fields.push(field);
                }
            }
        }
        Ok(Self { schemas, item_limit: run.item_limit, ..self })
    }

    fn check_spider(&self, spider: &str) -> Result<(), WrongJob> {
        if *self.spider == *spider {
            return Ok(());
        }
        Err(WrongJob(format!("the job belongs to a different spider, `{}`; give `{spider}` its own", self.spider)))
    }
}

/// Reads a request or an item that this program wrote. Its nesting was bounded when it was scraped, but with what
/// surrounds it here it can exceed the library's limit.
pub(super) fn from_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
}
