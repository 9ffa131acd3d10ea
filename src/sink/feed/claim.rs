//! Sole use of a file, and the ways to replace one that keep its links and its mode.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::model::Busy;

/// A file that no other crawl writes while this lives.
pub struct Claim {
    pub file: File,
    pub path: PathBuf,
    /// A file that was made for the claim goes with it, until this is cleared.
    pub is_provisional: bool,
}

impl Claim {
    /// Opens and locks `path`, creating it and its folders if need be.
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        let is_provisional = !path.exists();
        let open = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        // Some network file systems have no locks, which is no reason to write nothing.
        let is_held = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        // Its last holder may have renamed it between the two steps.
        if is_held || !is_at(&file, path) {
            return Err(Busy(path.display().to_string()).into());
        }
        Ok(Self { file, path: path.to_owned(), is_provisional })
    }

    /// Whether the path still leads to this file. An editor that saves it puts another there.
    pub fn is_current(&self) -> bool {
        is_at(&self.file, &self.path)
    }

    pub fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Puts the file back at its path, after another program has deleted or replaced it. The open file still has its
    /// bytes.
    pub fn restore(&mut self) -> anyhow::Result<()> {
        let mut new = Self::new(&self.path)?;
        let mut copy = || {
            new.file.set_len(0)?;
            new.file.set_permissions(self.file.metadata()?.permissions())?;
            self.file.rewind()?;
            io::copy(&mut self.file, &mut new.file)
        };
        copy().with_context(|| format!("cannot write {} again, after it was deleted", self.path.display()))?;
        new.is_provisional = self.is_provisional;
        *self = new;
        Ok(())
    }

    /// Replaces the file, all at once, by what `write` makes.
    pub fn rewrite(&mut self, write: impl FnOnce(&File, &File) -> io::Result<()>) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let new = tempfile::Builder::new().prefix(".crawl-").tempfile_in(folder)?;
        copy_access(&self.path, new.as_file())?;
        write(&self.file, new.as_file())?;
        new.as_file().sync_data()?;
        new.as_file().try_lock().ok();
        self.file = new.persist(&self.path)?;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_provisional && self.is_current() {
            fs::remove_file(&self.path).ok();
        }
        // A child that is being started shares the lock until it has replaced its program.
        self.file.unlock().ok();
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    file.metadata().map(identity).ok() == fs::metadata(path).map(identity).ok()
}

/// Gives `new` the mode of the file at `old`, if there is one, and its owner where that is allowed.
pub fn copy_access(old: &Path, new: &File) -> io::Result<()> {
    let Ok(old) = fs::metadata(old) else { return Ok(()) };
    fchown(new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(new, None, Some(old.gid()))).ok();
    if new.metadata()?.permissions() == old.permissions() { Ok(()) } else { new.set_permissions(old.permissions()) }
}
