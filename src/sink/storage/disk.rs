//! Local files, which a rename puts in place.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::{Stat, Storage};

const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Disk {
    /// The extensions in each folder that was searched. Trying them costs less than holding a large store's names.
    extensions: Arc<Mutex<HashMap<PathBuf, BTreeSet<OsString>>>>,
}

#[async_trait]
impl Storage for Disk {
    fn local_path(&self, name: &Path) -> PathBuf {
        resolve(name)
    }

    /// The file is built in its own folder, which shows soon enough whether that can be written.
    async fn check(&self, _name: &Path) -> Result<()> {
        Ok(())
    }

    async fn stat(&self, name: &Path) -> Result<Option<Stat>> {
        match tokio::fs::metadata(name).await {
            Ok(metadata) => Ok(Some(Stat { size: metadata.len(), modified: metadata.modified()?, md5: None })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", name.display())),
        }
    }

    async fn find(&self, stem: &Path) -> Result<Option<PathBuf>> {
        let (stem, known) = (stem.to_owned(), self.extensions.clone());
        let search = move || {
            let folder = stem.parent()?;
            let extensions = known.lock().entry(folder.to_owned()).or_insert_with(|| extensions_in(folder)).clone();
            let names = extensions.into_iter().map(|extension| stem.with_added_extension(extension));
            let dated = names.filter_map(|name| Some((name.metadata().ok()?.modified().ok()?, name)));
            dated.max().map(|(_, newest)| newest)
        };
        Ok(spawn_blocking(search).await?)
    }

    async fn read(&self, name: &Path) -> Result<File> {
        File::open(name).with_context(|| format!("cannot read {}", name.display()))
    }

    async fn put(&self, finished: &Path, name: &Path, _md5: Option<&str>) -> Result<()> {
        let (finished, name, known) = (finished.to_owned(), name.to_owned(), self.extensions.clone());
        let rename = move || {
            fs::rename(&finished, resolve(&name))
                .with_context(|| format!("cannot rename {} to {}", finished.display(), name.display()))?;
            if let Some(folder) = name.parent()
                && let Some(extensions) = known.lock().get_mut(folder)
            {
                extensions.insert(extension(&name));
            }
            Ok(())
        };
        spawn_blocking(rename).await?
    }
}

fn extension(path: &Path) -> OsString {
    path.extension().unwrap_or_default().to_owned()
}

fn extensions_in(folder: &Path) -> BTreeSet<OsString> {
    let mut extensions = BTreeSet::new();
    // `collect` would first gather every entry.
    extensions.extend(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| extension(&entry.path())));
    extensions
}

/// The absolute path that writing to `path` reaches, through any links, whether or not it exists yet.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    let existing = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    path.ancestors().skip(1).find_map(existing).unwrap_or_else(|| path.clone())
}
