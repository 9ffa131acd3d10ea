//! `--stats FILE`, which a monitor may read at any moment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::prometheus;
use crate::engine::{Misuse, file_name};
use crate::model::Name;

pub type StatsMap = BTreeMap<String, Value>;

pub const NAME_PLACEHOLDER: &str = "%(name)s";

/// A file that spiders share is rewritten whole, so not for each of hundreds that end within this time.
const REWRITE_INTERVAL: Duration = Duration::from_secs(1);

pub struct StatsFile {
    path: PathBuf,
    shared: Option<Mutex<SharedStats>>,
}

/// The latest stats of the spiders that share a file.
#[derive(Default)]
struct SharedStats {
    by_spider: BTreeMap<Name, StatsMap>,
    written: Option<Instant>,
}

impl StatsFile {
    /// Refuses what would only fail after the crawl, without writing anything yet.
    pub fn new(path: &Path, is_for_several: bool) -> Result<Self, Misuse> {
        if path.is_dir() || path.ancestors().skip(1).any(Path::is_file) {
            return Err(Misuse(format!("--stats needs the name of a file, and {} cannot be one", path.display())));
        }
        let is_shared = is_for_several && !path.to_string_lossy().contains(NAME_PLACEHOLDER);
        Ok(Self { path: path.to_owned(), shared: is_shared.then(Mutex::default) })
    }

    /// Writes the stats of a crawl that is still running, unless they would go to a pipe, which cannot be rewritten.
    pub fn update(&self, spider: &Name, stats: &StatsMap) -> Result<()> {
        if is_stream(&self.path) { Ok(()) } else { self.write(spider, stats, Duration::ZERO) }
    }

    /// Writes the stats of a crawl that has ended. In a shared file they may wait for the next write.
    pub fn finish(&self, spider: &Name, stats: &StatsMap) -> Result<()> {
        self.write(spider, stats, REWRITE_INTERVAL)
    }

    /// Writes a shared file for the last time.
    pub fn close(&self) -> Result<()> {
        self.shared.as_ref().map_or(Ok(()), |shared| self.write_shared(&mut shared.lock()))
    }

    fn write(&self, spider: &Name, stats: &StatsMap, may_wait: Duration) -> Result<()> {
        if let Some(shared) = &self.shared {
            let mut shared = shared.lock();
            shared.by_spider.insert(spider.clone(), stats.clone());
            let waits = shared.written.is_some_and(|at| at.elapsed() < may_wait) || is_stream(&self.path);
            return if waits { Ok(()) } else { self.write_shared(&mut shared) };
        }
        let path = match self.path.to_str() {
            Some(text) => text.replace(NAME_PLACEHOLDER, &file_name(spider).to_string()).into(),
            None => self.path.clone(),
        };
        save(&path, [(spider, stats)], stats)
    }

    fn write_shared(&self, shared: &mut SharedStats) -> Result<()> {
        save(&self.path, &shared.by_spider, &shared.by_spider)?;
        shared.written = Some(Instant::now());
        Ok(())
    }
}

fn save<'a>(
    path: &Path,
    spiders: impl IntoIterator<Item = (&'a Name, &'a StatsMap)>,
    as_json: &impl Serialize,
) -> Result<()> {
    let is_prometheus = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("prom"));
    let text = if is_prometheus { prometheus::render(spiders) } else { serde_json::to_string_pretty(as_json)? + "\n" };
    replace(path, &text).with_context(|| format!("cannot write the stats to {}", path.display()))
}

fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|descriptor| path.starts_with(descriptor))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    if is_stream(path) {
        return std::io::Write::write_all(&mut fs::OpenOptions::new().append(true).open(path)?, text.as_bytes());
    }
    // A link stays a link.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    // Not the tempfile crate's, whose mode would keep a monitor's user out.
    let temporary = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = fs::write(&temporary, text).and_then(|()| fs::rename(&temporary, &path));
    written.inspect_err(|_| _ = fs::remove_file(&temporary))
}
