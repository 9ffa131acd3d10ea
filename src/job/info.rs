//! What a job says about itself, and whether it is this spider's.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::item_log::{self, Chunks};
use super::tables::{self, KnownTable};
use super::{JobOptions, JobTable, Tally, WrongJob};
use crate::model::{Fingerprint, ItemSchema, Name};
use crate::settings::Settings;

/// The version of everything that a job stores, in a folder or in Redis.
const FORMAT: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobInfo {
    format: u32,
    /// Unique to the job.
    pub id: String,
    pub spider: Name,
    /// A hash, since arguments can be secrets.
    arguments: [u8; Fingerprint::SIZE],
    /// When it was created, in seconds since 1970.
    pub started: i64,
    /// Every field that its items have had, through all edits of the spider.
    #[serde(rename = "shapes")]
    pub schemas: Vec<ItemSchema>,
    /// The `closespider_itemcount` of its latest run.
    pub(super) item_limit: u64,
    /// Every table that it has had.
    #[serde(default)]
    tables: Vec<KnownTable>,
    /// The tables that chunks from format 1 have rows for. Those chunks have no header to say so.
    #[serde(default)]
    format_1_tables: Vec<Name>,
    /// How many start requests format 1 made. It kept no fingerprint of those with `dont_filter`.
    #[serde(default)]
    pub format_1_starts: u64,
}

impl JobInfo {
    /// A new job for a spider that was given `arguments` with `-a`.
    pub fn new(spider: Name, arguments: &[(String, String)], schemas: Vec<ItemSchema>, settings: &Settings) -> Self {
        Self {
            format: FORMAT,
            id: format!("{:032x}", fastrand::u128(..)),
            spider,
            arguments: Self::digest_of(arguments).0,
            started: jiff::Timestamp::now().as_second(),
            schemas,
            item_limit: settings.closespider_itemcount,
            tables: Vec::new(),
            format_1_tables: Vec::new(),
            format_1_starts: 0,
        }
    }

    /// The same for the same `-a` arguments in any order.
    pub fn digest_of(arguments: &[(String, String)]) -> Fingerprint {
        let arguments: BTreeMap<_, _> = arguments.iter().cloned().collect();
        Fingerprint::of(serde_json::json!(arguments).to_string().as_bytes())
    }

    pub(super) fn parse(json: &str) -> Result<Self> {
        let format = serde_json::from_str::<serde_json::Value>(json)?["format"].as_u64().unwrap_or(0);
        if !(1..=FORMAT.into()).contains(&format) {
            bail!("the job has format {format}, and this crawl reads up to format {FORMAT}; use a newer crawl");
        }
        Ok(serde_json::from_str(json)?)
    }

    pub(super) fn is_format_1(&self) -> bool {
        self.format == 1
    }

    /// Notes what format 2 needs to know about the work that was done in format 1.
    pub(super) async fn migrate(&mut self, log: Box<dyn Chunks>, tally: &Tally, run: &JobOptions) -> Result<()> {
        self.format_1_tables = item_log::table_names(log).await?;
        // A table with no rows yet may have been there all along. If it cannot be backfilled, assume that it was.
        let named = tables::identify(&mut Vec::new(), &run.tables, &[])?;
        let assumed = named.into_iter().zip(&run.tables).filter(|(_, stage)| stage.may_predate_format_2);
        self.format_1_tables.extend(assumed.map(|(table, _)| table.name));
        (self.format, self.format_1_starts) = (FORMAT, tally.seeded);
        Ok(())
    }

    /// Brings the stored job up to date with this run's spider, and names the spider's tables.
    pub(super) fn resume(&mut self, options: &JobOptions) -> Result<Vec<JobTable>, WrongJob> {
        let run = &options.info;
        self.check_spider(&run.spider)?;
        if self.arguments != run.arguments {
            let advice = "give the same ones, or start a new job";
            return Err(WrongJob(format!("the job was started with other -a arguments; {advice}")));
        }
        for old in std::mem::replace(&mut self.schemas, run.schemas.clone()) {
            let Some(schema) = self.schemas.iter_mut().find(|schema| schema.kind == old.kind) else {
                self.schemas.push(old);
                continue;
            };
            schema.is_open |= old.is_open;
            for field in old.fields {
                if !schema.fields.iter().any(|known| known.name == field.name) {
                    schema.fields.push(field);
                }
            }
        }
        self.item_limit = run.item_limit;
        tables::identify(&mut self.tables, &options.tables, &self.format_1_tables)
    }

    pub(super) fn check_spider(&self, spider: &str) -> Result<(), WrongJob> {
        if *self.spider == *spider {
            return Ok(());
        }
        Err(WrongJob(format!("the job belongs to a different spider, `{}`; give `{spider}` its own", self.spider)))
    }
}
