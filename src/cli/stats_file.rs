//! `--stats FILE`, which a monitor may read at any moment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;

use super::prometheus;
use crate::engine::{Misuse, file_name};
use crate::model::Name;

pub type StatsMap = BTreeMap<String, Value>;

pub const NAME_PLACEHOLDER: &str = "%(name)s";

pub struct StatsFile {
    path: PathBuf,
    /// The latest stats of each spider, if several share the file.
    shared: Option<Mutex<BTreeMap<Name, StatsMap>>>,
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
        if is_stream(&self.path) { Ok(()) } else { self.finish(spider, stats) }
    }

    pub fn finish(&self, spider: &Name, stats: &StatsMap) -> Result<()> {
        let path = match self.path.to_str() {
            Some(text) => text.replace(NAME_PLACEHOLDER, &file_name(spider).to_string()).into(),
            None => self.path.clone(),
        };
        let is_prometheus = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("prom"));
        let text = match &self.shared {
            None if is_prometheus => prometheus::render([(spider, stats)]),
            None => serde_json::to_string_pretty(stats)? + "\n",
            Some(shared) => {
                let mut all = shared.lock();
                all.insert(spider.clone(), stats.clone());
                if is_prometheus { prometheus::render(all.iter()) } else { serde_json::to_string_pretty(&*all)? + "\n" }
            }
        };
        replace(&path, &text).with_context(|| format!("cannot write the stats to {}", path.display()))
    }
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
