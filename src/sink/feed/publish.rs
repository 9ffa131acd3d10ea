//! The rules of `-O`: when a new file takes the place of the old one, in any format and any storage.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use tokio::runtime::Handle;

use super::exporter::Style;
use super::plan::Plan;
use super::sample::text_of;
use super::stream::shown;
use crate::model::{Completeness, SinkReport};

const FILES_AT_ONCE: usize = 16;
/// A feed with a file for each page could otherwise fill the summary.
pub const MAX_NOTES: usize = 5;

/// Files that stand or fall together: one file, or the batches of a lane.
pub struct Replacement {
    pub files: Vec<Finished>,
    /// The lane, if an earlier crawl may have left more batches of it.
    pub batched_lane: Option<String>,
}

pub struct Finished {
    /// As the user knows it.
    pub name: PathBuf,
    pub items: u64,
    /// The state in which its partial file was left. `None` if it was written in place.
    pub partial: Option<Stamp>,
}

/// Tells a file from another at the same path, and from itself after a change.
#[derive(PartialEq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    modified: SystemTime,
}

impl Stamp {
    pub fn of(metadata: io::Result<fs::Metadata>) -> io::Result<Self> {
        let metadata = metadata?;
        Ok(Self { inode: metadata.ino(), length: metadata.len(), modified: metadata.modified()? })
    }
}

/// Puts in place what may be, and reports every file.
pub fn publish(
    plan: &Plan,
    replacements: Vec<Replacement>,
    completeness: Completeness,
    report: &mut SinkReport,
) -> Result<()> {
    let (mut due, mut notes) = (Vec::new(), Vec::new());
    for replacement in &replacements {
        let new: Vec<_> = replacement.files.iter().filter(|file| file.partial.is_some()).collect();
        new.iter().try_for_each(|file| check_untouched(plan, file))?;
        let stale = stale_batches(plan, replacement);
        let objection = match completeness {
            _ if new.is_empty() => None,
            Completeness::Whole => None,
            Completeness::Gaps => shrinkage(plan, &new, &stale).unwrap_or_else(|error| Some(format!("{error:#}"))),
            Completeness::Empty => {
                let is_first = matches!(Handle::current().block_on(plan.storage.stat(&new[0].name)), Ok(None));
                (!is_first).then(|| "the crawl reached closespider_pagecount before it found an item".to_owned())
            }
            Completeness::Incomplete => Some("the crawl is not complete".to_owned()),
        };
        for file in &replacement.files {
            let is_held = objection.is_some() && file.partial.is_some();
            report_file(plan, file, is_held, report);
        }
        match objection {
            Some(reason) => {
                report.is_withheld = true;
                let name = new[0].name.display();
                if plan.spec.is_remote() || new[0].name.exists() {
                    notes.push(format!("{name} was left as it was, as {reason}"));
                }
            }
            None if new.is_empty() => {}
            None => {
                due.extend(new);
                let note =
                    |name: &PathBuf| format!("{} and any later batches are from an earlier crawl", name.display());
                notes.extend(stale.first().map(note));
            }
        }
    }
    if notes.len() > MAX_NOTES {
        let more = notes.drain(MAX_NOTES - 1..).count();
        notes.push(format!("and so were {more} more files"));
    }
    report.notes.extend(notes);
    Handle::current().block_on(put_all(plan, &due))
}

/// Else a part of the items, or another program's file, would be published as the whole.
fn check_untouched(plan: &Plan, file: &Finished) -> Result<()> {
    let partial = plan.partial_path(&file.name);
    ensure!(
        Stamp::of(partial.metadata()).ok() == file.partial,
        "{} was deleted or changed during the crawl, so {} was left as it was",
        shown_partial(plan, &file.name),
        file.name.display()
    );
    Ok(())
}

/// The batches of an earlier crawl beyond the last of this one.
fn stale_batches(plan: &Plan, replacement: &Replacement) -> Vec<PathBuf> {
    let Some(lane) = &replacement.batched_lane else { return Vec::new() };
    let later = (replacement.files.len() as u64 + 1..).map(|batch_id| plan.names.path(lane, batch_id));
    later.take_while(|name| matches!(Handle::current().block_on(plan.storage.stat(name)), Ok(Some(_)))).collect()
}

/// Why the `new` files are too small to replace the old ones, if they are.
fn shrinkage(plan: &Plan, new: &[&Finished], stale: &[PathBuf]) -> Result<Option<String>> {
    let runtime = Handle::current();
    let mut old_size = 0;
    for name in new.iter().map(|file| &file.name).chain(stale) {
        if let Some(old) = runtime.block_on(plan.storage.stat(name))?.filter(|old| old.size > 0) {
            let measured = size(plan, old.size, || runtime.block_on(plan.storage.read(name)));
            old_size += measured.map_err(|error| error.context("the crawl has gaps, and the old size is unknown"))?;
        }
    }
    if old_size == 0 {
        return Ok(None);
    }
    let mut new_size = 0;
    for partial in new.iter().map(|file| plan.partial_path(&file.name)) {
        new_size += size(plan, partial.metadata()?.len(), || Ok(File::open(&partial)?))?;
    }
    Ok((new_size * 10 < old_size * 9).then(|| {
        let share = new_size * 100 / old_size;
        format!("the crawl has gaps and the new file is only {share}% of its size, where nine tenths are needed")
    }))
}

/// How much a file holds. The bytes of a compressed one say little: a workbook of 3 rows is as large as one of 30.
fn size(plan: &Plan, length: u64, open: impl FnOnce() -> Result<File>) -> Result<u64> {
    match &plan.spec.format.style {
        Style::Typed(Some(format)) => (format.count_items)(open()?),
        Style::Text(_) if plan.spec.gzip => Ok(io::copy(&mut text_of(&open()?, true)?, &mut io::sink())?),
        Style::Text(_) | Style::Typed(None) => Ok(length),
    }
}

/// After a failure no further file is tried, since each would wait out its own retries.
async fn put_all(plan: &Plan, files: &[&Finished]) -> Result<()> {
    let has_failed = &AtomicBool::new(false);
    let puts = stream::iter(files).map(async |file| {
        if has_failed.load(Relaxed) {
            return (file, Ok(false));
        }
        let put = plan.storage.put(&plan.partial_path(&file.name), &file.name, None).await;
        has_failed.fetch_or(put.is_err(), Relaxed);
        (file, put.map(|()| true))
    });
    let mut outcomes: Vec<_> = puts.buffered(FILES_AT_ONCE).collect().await;
    outcomes.retain(|(_, put)| !matches!(put, Ok(true)));
    let more = match outcomes.len() {
        ..=1 => String::new(),
        left => format!(", and in {} more such files", left - 1),
    };
    match outcomes.into_iter().find_map(|(file, put)| Some((file, put.err()?))) {
        Some((file, error)) => anyhow::bail!("{error:#}; the items are in {}{more}", shown_partial(plan, &file.name)),
        None => Ok(()),
    }
}

/// The files of a feed by page are one line, or two if some were held back.
fn report_file(plan: &Plan, file: &Finished, is_held: bool, report: &mut SinkReport) {
    let is_by_page = plan.names.is_by_page();
    let name = if is_by_page { plan.spec.name.as_ref() } else { file.name.as_path() };
    let name = match is_held {
        true if is_by_page && plan.spec.is_remote() => {
            shown_local(&plan.partial_path(name).with_file_name("*.partial"))
        }
        true => shown_partial(plan, name),
        false => shown(name),
    };
    match report.written.iter_mut().take(if is_by_page { 2 } else { 0 }).find(|(known, _)| *known == name) {
        Some((_, items)) => *items += file.items,
        None => report.written.push((name, file.items)),
    }
}

fn shown_partial(plan: &Plan, name: &Path) -> String {
    if name.is_symlink() || plan.spec.is_remote() {
        shown_local(&plan.partial_path(name))
    } else {
        name.with_added_extension("partial").display().to_string()
    }
}

fn shown_local(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
