//! The archive that a crawl writes. It is only ever extended, and by whole records.
//!
//! While it is open, `FILE.open` holds a length up to which it is known to be whole. If a run is killed, the next one
//! checks the records after that, and cuts off one that was left unfinished.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::archive::Archive;

/// How much is written between two updates of the marker, which bounds the check after a kill.
const CHECKPOINT_BYTES: u64 = 64 << 20;
/// More than the `warcinfo` that an archive starts with.
const FIRST_RECORD_BYTES: u64 = 512;

pub struct WarcFile {
    file: File,
    path: PathBuf,
    length: u64,
    checkpoint: u64,
    is_closed: bool,
}

pub fn is_gzip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

impl WarcFile {
    pub fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let file = File::options().create(true).append(true).open(path)?;
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another crawl is writing it; give each one a file of its own"),
            // Some network file systems have no locks.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        // A marker may have outlived its archive, and must not cost another file of that name its contents.
        let is_ours =
            file.metadata()?.len() < FIRST_RECORD_BYTES || Archive::starts_with_record(path, is_gzip_name(path));
        let marker = fs::read_to_string(marker(path)).ok().filter(|_| is_ours);
        if let Some(checkpoint) = marker.map(|text| text.trim().parse().unwrap_or(0)) {
            file.set_len(Archive::whole_length(path, is_gzip_name(path), checkpoint)?)?;
        }
        let length = file.metadata()?.len();
        ensure!(
            length == 0 || Archive::starts_with_record(path, is_gzip_name(path)),
            "it exists, and is not an archive that can be extended"
        );
        let mut opened = Self { file, path: path.to_owned(), length, checkpoint: length, is_closed: false };
        opened.mark()?;
        Ok(opened)
    }

    /// Adds all of `records`, or nothing.
    pub fn append(&mut self, mut records: impl Read) -> io::Result<()> {
        if self.is_closed {
            return Err(io::Error::other("it has been closed"));
        }
        if let Err(error) = io::copy(&mut records, &mut self.file) {
            self.file.set_len(self.length)?;
            return Err(error);
        }
        self.length = self.file.stream_position()?;
        if self.length - self.checkpoint >= CHECKPOINT_BYTES {
            self.mark()?;
        }
        Ok(())
    }

    pub fn close(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.is_closed, true) {
            return Ok(());
        }
        self.file.sync_data()?;
        if self.length == 0 {
            fs::remove_file(&self.path)?;
        }
        fs::remove_file(marker(&self.path))
    }

    fn mark(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        self.checkpoint = self.length;
        fs::write(marker(&self.path), format!("{}\n", self.length))
    }
}

impl Drop for WarcFile {
    fn drop(&mut self) {
        let _a_marker_that_stays_costs_only_a_check = self.close();
    }
}

fn marker(path: &Path) -> PathBuf {
    path.with_added_extension("open")
}
