//! A feed from its first item to its last. Everything here blocks.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::PipeClosed;
use super::exporter::{Style, Unfit};
use super::pages::Pages;
use super::plan::Plan;
use super::publish::{self, MAX_NOTES, Replacement};
use super::series::Series;
use super::spool::Spool;
use super::stream::{self, STDOUT};
use crate::model::{Checkpoints, Completeness, Item, SinkReport};

/// A way to deal a feed's items out to files.
pub trait Files: Send {
    /// How many items of a job earlier runs have dealt with.
    fn position(&self) -> u64;

    /// Opens the files that are due even if no item comes.
    fn begin(&mut self, plan: &Plan) -> Result<()>;

    fn write(&mut self, plan: &Plan, items: &[Item]) -> Result<()>;

    /// Ends every file. The locks hold until this is dropped.
    fn finish(&mut self, plan: &Plan) -> Result<()>;

    /// The files that were ended, and what there is to say about them.
    fn take_results(&mut self, plan: &Plan) -> (Vec<Replacement>, SinkReport);
}

pub struct Writer {
    plan: Plan,
    files: Box<dyn Files>,
    /// Where the items of a typed format wait.
    spool: Option<Spool>,
    state: State,
    rejected: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Working,
    Failed,
    PipeClosed,
}

impl Writer {
    pub fn open(mut plan: Plan, checkpoints: Option<Arc<dyn Checkpoints>>) -> Result<Self> {
        let mut files: Box<dyn Files> = if plan.names.is_by_page() {
            Box::new(Pages::open(&plan)?)
        } else {
            Box::new(Series::open(&plan, checkpoints)?)
        };
        let spool = match plan.spec.format.style {
            Style::Text(_) => files.begin(&plan).map(|()| None)?,
            Style::Typed(_) => {
                plan.find_scratch();
                Some(Spool::new(&plan.scratch).with_context(|| format!("cannot write in {}", plan.scratch.display()))?)
            }
        };
        Ok(Self { plan, files, spool, state: State::Working, rejected: 0 })
    }

    pub fn position(&self) -> u64 {
        self.files.position()
    }

    pub fn write(&mut self, items: &[Item]) -> Result<()> {
        let written = match &mut self.spool {
            _ if self.state != State::Working => Ok(()),
            Some(spool) => {
                self.plan.observe(items);
                spool.push(items).with_context(|| format!("cannot write in {}", self.plan.scratch.display()))
            }
            None => self.files.write(&self.plan, items),
        };
        if let Err(error) = &written {
            self.state = if error.is::<PipeClosed>() { State::PipeClosed } else { State::Failed };
        }
        if self.state == State::Failed {
            self.rejected += items.len() as u64;
        }
        written
    }

    pub fn close(mut self, completeness: Completeness) -> Result<SinkReport> {
        match self.finish() {
            // After a failure, its own error is the one to show.
            Err(error) if self.state == State::Working && !error.is::<PipeClosed>() => return Err(error),
            _ => {}
        }
        let (replacements, mut report) = self.files.take_results(&self.plan);
        report.rejected += self.rejected;
        let is_sound = self.state == State::Working && report.rejected == 0;
        let completeness = if is_sound { completeness } else { Completeness::Incomplete };
        publish::publish(&self.plan, replacements, completeness, &mut report)?;
        Ok(report)
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(spool) = self.spool.take() {
            self.files.begin(&self.plan)?;
            spool.batches().try_for_each(|items| self.files.write(&self.plan, &items?))?;
        }
        self.files.finish(&self.plan)
    }
}

/// Says which file an exporter's error is about. Standard output that has lost its reader is no failure.
pub fn cannot_write(name: &Path, error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    let what = format!("cannot write {}", stream::shown(name));
    match error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if name.as_os_str() == STDOUT && cause.kind() == io::ErrorKind::BrokenPipe => PipeClosed.into(),
        // The libraries that wrap it only say it twice.
        Some(cause) => anyhow::anyhow!("{what}: {cause}"),
        None => error.context(what),
    }
}

pub fn report_unfit(report: &mut SinkReport, name: &Path, unfit: Option<Unfit>) {
    if let Some(Unfit { rejected, reason }) = unfit {
        report.rejected += rejected;
        if report.notes.len() < MAX_NOTES {
            report.notes.push(format!("{} {reason}", stream::shown(name)));
        }
    }
}
