//! Noticing that a job has gone back in time: Redis restarted from a snapshot, or a folder came from a backup.
//!
//! The feeds' checkpoints go back with the job, while their files keep the later items. Only a record outside the job
//! can tell: a small file that holds how many chunks of the log were written out, and a hash of the last one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Job, Storage};

/// The file is this, the count and the hash, each as a little-endian `u64`.
const FORMAT: u64 = 1;

pub struct Witness(Mutex<File>);

impl Job {
    /// Refuses a job that has lost items which runs in `project` already wrote out, and keeps track from now on.
    pub async fn watch_for_rollback(&self, project: &Path) -> Result<()> {
        let mut name = self.info.id.replace(['/', '.'], "");
        let (slot, known_end) = match &self.storage {
            Storage::Folder(journal) => {
                // A copy in another folder is a job of its own.
                name += &format!("-{:016x}", xxh3_64(journal.folder.as_os_str().as_encoded_bytes()));
                (&journal.witness, journal.history_end.unsigned_abs())
            }
            #[cfg(feature = "redis")]
            Storage::Redis(store) => (&store.witness, 0),
        };
        let path = project.join(".crawl/jobs").join(name);
        let witness = match Witness::open(&path) {
            Ok(witness) => witness,
            Err(error) => {
                log::warn!("cannot write {} ({error}), which would show if the job lost items", path.display());
                return Ok(());
            }
        };
        let seen = read(&witness.0.lock());
        if let Some((count, hash)) = seen
            && self.storage.chunk(count).await?.is_none_or(|chunk| xxh3_64(&chunk) != hash)
        {
            bail!(
                "the job has gone back to an earlier state, such as a snapshot or a backup, and lacks items that were \
                 already written out, so going on would write them twice. Move the files of -o away and drop the \
                 tables, which the job then fills again, and delete {}",
                path.display()
            );
        }
        if let Some(last) = self.storage.chunk(known_end).await? {
            witness.record(known_end, &last);
        }
        slot.get_or_init(|| Arc::new(witness));
        Ok(())
    }
}

impl Witness {
    fn open(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        Ok(Self(Mutex::new(File::options().read(true).write(true).create(true).truncate(false).open(path)?)))
    }

    /// Notes that the log's first `count` chunks, which end with `last`, are about to be written out.
    pub fn record(&self, count: u64, last: &[u8]) {
        let (file, record) = (self.0.lock(), [FORMAT, count, xxh3_64(last)].map(u64::to_le_bytes));
        // Workers on one machine share the file. If one overwrites a higher count, it soon reads that far itself.
        if read(&file).is_none_or(|(known, _)| known < count)
            && let Err(error) = file.write_all_at(record.as_flattened(), 0)
        {
            log::debug!("cannot record how far the job was written out: {error}");
        }
    }
}

fn read(file: &File) -> Option<(u64, u64)> {
    let mut record = [[0; 8]; 3];
    file.read_exact_at(record.as_flattened_mut(), 0).ok()?;
    let [format, count, hash] = record.map(u64::from_le_bytes);
    (format == FORMAT).then_some((count, hash))
}
