//! A table as an [`ItemSink`], which accounts for every row that it does not store.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use foldhash::HashSet;

use super::SqlSpec;
use super::connection::{Fault, Timeouts};
use super::insert::RowIssue;
use super::plan::Plan;
use super::unsaved::Unsaved;
use super::writer::{Stored, TableWriter};
use crate::model::{Fields, Item, ItemSchema, ItemSink, SinkReport, excerpt};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// How many rejected rows the log names. The file of unsaved rows has them all.
const LOGGED: u64 = 100;

pub struct TableSink {
    writer: TableWriter,
    /// The table and its database, for messages.
    shown: String,
    stats: Arc<Stats>,
    first_position: u64,
    is_in_job: bool,
    has_failed: bool,
    written: u64,
    not_stored: u64,
    unsaved: Unsaved,
}

impl TableSink {
    pub async fn open(
        name: &str,
        spec: &SqlSpec,
        schemas: &[ItemSchema],
        job_id: Option<&str>,
        settings: &Settings,
        stats: Arc<Stats>,
    ) -> anyhow::Result<Self> {
        let shown = format!("table {} of {}", spec.table, spec.url);
        let job_stage = job_id.map(|job_id| format!("{job_id}\n{name}"));
        let writer = TableWriter::open(
            spec.url.clone(),
            Plan::new(spec, schemas),
            job_stage,
            Timeouts(settings.database_timeout.0),
        )
        .await
        .with_context(|| format!("cannot open {shown}"))?;
        for column in writer.decimals_as_text() {
            log::warn!(
                "{shown} keeps `{column}` as text, so SQL will not compare it as a number; make the column REAL"
            );
        }
        Ok(Self {
            first_position: writer.position,
            writer,
            shown,
            stats,
            is_in_job: job_id.is_some(),
            has_failed: false,
            written: 0,
            not_stored: 0,
            unsaved: Unsaved::new(&spec.table),
        })
    }

    async fn report(&mut self, items: &[Item], stored: Stored) -> anyhow::Result<()> {
        let mut rejected = Vec::new();
        let is_rejection = |issue: &&RowIssue| matches!(issue, RowIssue::Rejected(..));
        let not_stored: HashSet<_> = stored.issues.iter().filter(is_rejection).map(RowIssue::index).collect();
        for issue in stored.issues {
            let item = &items[issue.index()];
            let key = self.writer.plan.key().map(|target| (target.column.clone(), target.value(item).clone()));
            let key: Fields = key.collect();
            let row = excerpt(if key.is_empty() { &item.fields } else { &key });
            match issue {
                RowIssue::NulReplaced(index) | RowIssue::Rounded(index, _) if not_stored.contains(&index) => {}
                RowIssue::Rounded(_, at) => {
                    let target = &self.writer.plan.targets[at];
                    let reason = format!("values that the column `{}` of {} rounds", target.column, self.shown);
                    self.stats.skip(
                        Counter::SqlRounded,
                        &reason,
                        format_args!("{} in {row}", excerpt(target.value(item))),
                    );
                }
                RowIssue::NulReplaced(_) => {
                    self.stats.skip(
                        Counter::SqlNulReplaced,
                        "rows stored with U+FFFD for NUL, which PostgreSQL cannot hold",
                        row,
                    );
                }
                RowIssue::Rejected(_, why) => {
                    if self.stats.skip(Counter::SqlRejected, &format!("rows rejected by {}", self.shown), &row)
                        <= LOGGED
                    {
                        log::error!("{} rejected the row {row}: {why}", self.shown);
                    }
                    rejected.push(item);
                }
            }
        }
        self.written += (items.len() - stored.skipped - rejected.len()) as u64;
        self.keep(&rejected).await
    }

    async fn keep(&mut self, items: &[&Item]) -> anyhow::Result<()> {
        self.not_stored += items.len() as u64;
        self.unsaved.keep(items).await.with_context(|| format!("cannot save rows to {} either", self.unsaved.path))
    }

    /// A job has them already, and stores them in its next run.
    async fn set_aside(&mut self, items: &[Item]) -> anyhow::Result<()> {
        if self.is_in_job { Ok(()) } else { self.keep(&Vec::from_iter(items)).await }
    }

    async fn give_up(&mut self, items: &[Item], fault: Fault) -> anyhow::Error {
        self.has_failed = true;
        let path = self.unsaved.path.clone();
        let fate = match self.set_aside(items).await {
            Err(error) => format!("{error:#}"),
            Ok(()) if self.is_in_job => "the job keeps the rows, so run it again".to_owned(),
            Ok(()) if self.writer.unconfirmed.is_some() => {
                format!("the rows not yet stored are in {path}, after {} that may have been", items.len())
            }
            Ok(()) => format!("the rows not yet stored are in {path}"),
        };
        let waited = if matches!(fault, Fault::Transient(_)) { " within database_timeout" } else { "" };
        anyhow!("cannot write {}{waited}: {fault}; {fate}", self.shown)
    }
}

#[async_trait]
impl ItemSink for TableSink {
    fn position(&self) -> u64 {
        self.first_position
    }

    fn rejected(&self) -> u64 {
        self.not_stored
    }

    async fn write(&mut self, items: Arc<[Item]>) -> anyhow::Result<()> {
        if self.has_failed || items.is_empty() {
            return self.set_aside(&items).await;
        }
        match self.writer.store(&items).await {
            Ok(stored) => self.report(&items, stored).await,
            Err(fault) => Err(self.give_up(&items, fault).await),
        }
    }

    async fn close(self: Box<Self>, _: crate::model::Completeness) -> anyhow::Result<SinkReport> {
        self.writer.close().await;
        let Unsaved { path, count } = self.unsaved;
        let note = (count > 0).then(|| format!("{path} holds what {} did not take ({count} in all)", self.shown));
        Ok(SinkReport {
            is_withheld: false,
            written: vec![(self.shown, self.written)],
            notes: Vec::from_iter(note),
            rejected: self.not_stored,
        })
    }
}
