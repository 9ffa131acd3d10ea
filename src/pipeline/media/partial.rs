//! Files on their way into a store. Each is locked while it is written, which tells it from one that a kill left.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

const PREFIX: &str = ".partial-";
/// An empty file this young may be another crawl's that is about to be locked.
const LOCKING_TIME: Duration = Duration::from_secs(60);

pub fn create(folder: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let file =
        tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    // Where there are no locks, nothing is swept either.
    file.as_file().lock().ok();
    Ok(file)
}

/// Removes the partial files in `folder` that no crawl is writing.
pub fn sweep(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        if is_abandoned(&entry.path()).unwrap_or(false) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn is_abandoned(path: &Path) -> io::Result<bool> {
    let file = File::options().write(true).open(path)?;
    let metadata = file.metadata()?;
    let is_just_made = metadata.len() == 0 && metadata.modified()?.elapsed().unwrap_or_default() < LOCKING_TIME;
    Ok(!is_just_made && file.try_lock().is_ok())
}
