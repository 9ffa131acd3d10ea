//! Noticing that Redis has gone back in time, as after a restart from a snapshot or a failover to a replica.
//!
//! The feeds' checkpoints go back with the job, while their files keep the later items. Only a record outside Redis
//! can tell: a small file that holds how many chunks of the log were written out, and a hash of the last one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use redis::cmd;
use xxhash_rust::xxh3::xxh3_64;

use super::Store;

/// The file is this, the count and the hash, each as a little-endian `u64`.
const FORMAT: u64 = 1;

pub struct Witness(Mutex<File>);

impl Store {
    pub async fn watch_for_rollback(&self, project: &Path) -> Result<()> {
        let path = project.join(".crawl/jobs").join(self.info.id.replace(['/', '.'], ""));
        let (witness, seen) = match Witness::open(&path) {
            Ok(opened) => opened,
            Err(error) => {
                log::warn!("cannot write {} ({error}), which would show if Redis lost items", path.display());
                return Ok(());
            }
        };
        if let Some((count, hash)) = seen {
            let index = (self.key_of("items"), count.saturating_sub(1));
            let chunk: Option<Vec<u8>> = self.connection.run(cmd("LINDEX").arg(index)).await?;
            if chunk.is_none_or(|chunk| xxh3_64(&chunk) != hash) {
                bail!(
                    "the job in Redis has gone back to an earlier state, and lacks items that were already written \
                     out, so going on would write them twice. Move the files of -o away and drop the tables, which \
                     the job then fills again, and delete {}. `appendonly yes` on the server prevents this",
                    path.display()
                );
            }
        }
        self.witness.get_or_init(|| Arc::new(witness));
        Ok(())
    }
}

impl Witness {
    fn open(path: &Path) -> io::Result<(Self, Option<(u64, u64)>)> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let seen = read(&file);
        Ok((Self(Mutex::new(file)), seen))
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
