//! A feed with `%(url_path)s`, in which each item is a file of its own.
//!
//! It needs no record in a job. Every run goes through the job's items from the first, and the same items in the same
//! order get the same names.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::Value;
use url::{Position, Url};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::claim::{self, Claim};
use super::exporter::url_in_front_matter;
use super::plan::Plan;
use super::publish::{Finished, Replacement, Stamp};
use super::sample::read_at;
use super::url_path::url_path;
use super::writer::{Files, cannot_write, report_unfit};
use crate::model::{Item, SinkReport};

const MAX_FRONT_MATTER: usize = 16 << 10;

pub struct Pages {
    /// Keeps other crawls off the feed.
    _lock: Claim,
    /// The digests of the names given out, in lower case, as some file systems do not tell `a` from `A`.
    taken: HashSet<u128>,
    /// How many names each URL has used up beyond its plain one, by its digest.
    variants: HashMap<u64, u32>,
    items_by_lane: HashMap<String, u64>,
    finished: Vec<Finished>,
    /// The files that `-o` has added.
    added: u64,
    report: SinkReport,
}

impl Pages {
    pub fn open(plan: &Plan) -> Result<Self> {
        let pattern = plan.storage.local_path(&plan.names.path("%(kind)s", 0));
        let folder = plan.storage.local_path(&plan.names.fixed_folder().join("lock"));
        let digest = xxh3_64(pattern.as_os_str().as_encoded_bytes());
        let mut lock = Claim::new(&folder.with_file_name(format!(".crawl-{digest:016x}.lock")))?;
        lock.is_provisional = true;
        Ok(Self {
            _lock: lock,
            taken: HashSet::default(),
            variants: HashMap::default(),
            items_by_lane: HashMap::default(),
            finished: Vec::new(),
            added: 0,
            report: SinkReport::default(),
        })
    }

    fn write_item(&mut self, plan: &Plan, item: &Item) -> Result<()> {
        let lane = plan.names.lane(&item.kind);
        let before = self.items_by_lane.entry(lane.clone()).or_default();
        let batch_id = plan.batch_id(std::mem::replace(before, *before + 1));
        let url = item.fields.get("url").and_then(Value::as_str).unwrap_or_default();
        let (plain, digest) = (url_path(url, plan.names.extension()), xxh3_64(url.as_bytes()));
        let mut stem = plain.clone();
        loop {
            let name = plan.names.page_path(&lane, batch_id, &stem);
            let key = xxh3_128(name.to_string_lossy().to_lowercase().as_bytes());
            let is_free = !self.taken.contains(&key) && !belongs_elsewhere(&name, url);
            if is_free && self.store(plan, &lane, item, &name).map_err(|error| cannot_write(&name, error))? {
                self.taken.insert(key);
                return Ok(());
            }
            let variant = self.variants.entry(digest).or_default();
            *variant += 1;
            stem = match *variant {
                1 => format!("{plain}-{:08x}", digest as u32),
                later => format!("{plain}-{:08x}-{later}", digest as u32),
            };
        }
    }

    /// Writes the item's file, unless `-o` finds that name holding something else.
    fn store(&mut self, plan: &Plan, lane: &str, item: &Item, name: &Path) -> Result<bool> {
        let partial = plan.partial_path(name);
        partial.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::create(&partial)?;
        claim::copy_access(name, &file)?;
        let mut exporter = plan.spec.format.start(Box::new(file), plan.layout(lane))?;
        exporter.write(&[&plan.select(item)])?;
        report_unfit(&mut self.report, name, exporter.finish()?);
        if !plan.spec.append {
            let stamp = Stamp::of(partial.metadata())?;
            self.finished.push(Finished { name: name.to_owned(), items: 1, partial: Some(stamp) });
            return Ok(true);
        }
        if name.exists() {
            let is_same = fs::read(name)? == fs::read(&partial)?;
            fs::remove_file(partial)?;
            return Ok(is_same);
        }
        fs::rename(partial, plan.storage.local_path(name))?;
        self.added += 1;
        Ok(true)
    }
}

impl Files for Pages {
    fn position(&self) -> u64 {
        0
    }

    fn begin(&mut self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, plan: &Plan, items: &[Item]) -> Result<()> {
        items.iter().try_for_each(|item| self.write_item(plan, item))
    }

    fn finish(&mut self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    fn take_results(&mut self, plan: &Plan) -> (Vec<Replacement>, SinkReport) {
        let mut files = std::mem::take(&mut self.finished);
        if files.is_empty() {
            files.push(Finished { name: PathBuf::from(&plan.spec.name), items: self.added, partial: None });
        }
        let replacements = files.into_iter().map(|file| Replacement { files: vec![file], batched_lane: None });
        (replacements.collect(), std::mem::take(&mut self.report))
    }
}

/// Whether `name` is a folder, or holds another page of an earlier crawl. Pages come in another order each night, and
/// this keeps two that share a name from changing places.
fn belongs_elsewhere(name: &Path, url: &str) -> bool {
    let Ok(file) = File::open(name) else { return false };
    let Ok(head) = read_at(&file, 0, MAX_FRONT_MATTER) else { return true };
    // A site that moves to HTTPS or to `www.` keeps its files.
    let page = |url: &str| {
        let url = Url::parse(url).ok()?;
        Some([url.host_str()?.trim_start_matches("www."), &url[Position::BeforePath..]].concat())
    };
    url_in_front_matter(&String::from_utf8_lossy(&head)).is_some_and(|owner| page(&owner) != page(url))
}
