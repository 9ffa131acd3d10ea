//! A stage's folder or bucket, laid out as Scrapy's is: `full/NAME` and `thumbs/SIZE/NAME`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use md5::{Digest, Md5};
use tempfile::NamedTempFile;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{blocking, partial};
use crate::settings::Settings;
use crate::sink::storage::{self, Storage};

/// How many files may be under way to a bucket. Else a site that is quicker than it would fill the disk.
const REMOTE_AT_ONCE: usize = 128;

pub struct Store {
    root: PathBuf,
    storage: Arc<dyn Storage>,
    /// Where files are written before they get their names.
    work_folder: Arc<Path>,
    /// An older file is fetched again.
    fresh_since: SystemTime,
    slots: Semaphore,
}

#[derive(Clone)]
pub struct Stored {
    pub file_name: String,
    /// Its MD5.
    pub checksum: String,
    pub status: &'static str,
}

impl Store {
    pub fn new(root: &Path, expires: Duration, settings: &Settings) -> Result<Self> {
        let example = root.join("full/file");
        let storage = storage::open(&example, settings)?;
        let is_remote = storage::is_remote(&root.to_string_lossy())?;
        Ok(Self {
            slots: Semaphore::new(if is_remote { REMOTE_AT_ONCE } else { Semaphore::MAX_PERMITS }),
            work_folder: storage.local_path(&example).with_file_name("").into(),
            fresh_since: SystemTime::now().checked_sub(expires).unwrap_or(SystemTime::UNIX_EPOCH),
            root: root.to_owned(),
            storage,
        })
    }

    pub async fn open(&self) -> Result<()> {
        self.storage.check(&self.root.join("full/file")).await?;
        let (full, thumbs) = (self.work_folder.clone(), self.root.join("thumbs"));
        let sweep = move || {
            partial::sweep(&full);
            fs::read_dir(thumbs).into_iter().flatten().flatten().for_each(|size| partial::sweep(&size.path()));
            full.parent().map_or(Ok(()), fs::create_dir_all)
        };
        blocking(sweep).await?.with_context(|| format!("cannot make the folder {}", self.root.display()))
    }

    /// Waits until a further file may start on its way.
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire().await.ok()
    }

    pub fn work_folder(&self) -> Arc<Path> {
        self.work_folder.clone()
    }

    /// The name of the file that is called `id` with any extension.
    pub async fn find(&self, id: &str) -> Result<Option<String>> {
        let found = self.storage.find(&self.root.join("full").join(id)).await?;
        Ok(found.and_then(|name| Some(name.file_name()?.to_str()?.to_owned())))
    }

    #[cfg(feature = "images")]
    pub async fn has(&self, path: &str) -> Result<bool> {
        Ok(self.storage.stat(&self.root.join(path)).await?.is_some())
    }

    /// The file of that name, unless it is missing or has expired.
    pub async fn fresh(&self, file_name: String) -> Result<Option<Stored>> {
        let name = self.root.join("full").join(&file_name);
        let stat = self.storage.stat(&name).await?.filter(|stat| stat.size > 0 && stat.modified >= self.fresh_since);
        let checksum = match stat.map(|stat| stat.md5) {
            None => return Ok(None),
            Some(Some(known)) => known,
            Some(None) => {
                let file = self.storage.read(&name).await?;
                blocking(move || checksum(file)).await??
            }
        };
        Ok(Some(Stored { file_name, checksum, status: "uptodate" }))
    }

    pub async fn put(&self, file: NamedTempFile, path: &str, checksum: &str) -> Result<()> {
        self.storage.put(file.path(), &self.root.join(path), Some(checksum)).await?;
        file.keep()?;
        Ok(())
    }

    /// Stores `bytes`, and returns their checksum.
    #[cfg(feature = "images")]
    pub async fn put_bytes(&self, bytes: bytes::Bytes, path: &str) -> Result<String> {
        let folder = self.storage.local_path(&self.root.join(path)).with_file_name("");
        let write = move || {
            let mut file = partial::create(&folder)?;
            io::Write::write_all(&mut file, &bytes).map(|()| (file, hex::encode(Md5::digest(&bytes))))
        };
        let (file, checksum) = blocking(write).await??;
        self.put(file, path, &checksum).await.map(|()| checksum)
    }
}

fn checksum(file: File) -> io::Result<String> {
    let (mut reader, mut digest) = (BufReader::with_capacity(64 << 10, file), Md5::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        digest.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(hex::encode(digest.finalize()))
}
