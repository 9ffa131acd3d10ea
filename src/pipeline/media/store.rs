//! Stored files, which appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use md5::{Digest, Md5};
use tempfile::NamedTempFile;

use crate::model::BodySink;

/// Small, since each file under way has one; larger pieces go straight to the disk.
const BUFFER: usize = 16 << 10;

/// An MD5 digest.
pub type Checksum = [u8; 16];

/// A file under way. It takes no descriptor until its first bytes come, as many may be waiting for their host.
pub struct NewFile {
    path: PathBuf,
    temporary: Option<BufWriter<NamedTempFile>>,
    digest: Md5,
    error: Option<io::Error>,
}

impl NewFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, temporary: None, digest: Md5::new(), error: None }
    }

    /// Returns the error of an earlier write, which a downloader reports as just another failure.
    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Puts the file in its place, unless it is empty.
    pub fn finish(self) -> io::Result<Option<Checksum>> {
        let Some(temporary) = self.temporary else { return Ok(None) };
        temporary.into_inner()?.persist(&self.path)?;
        Ok(Some(self.digest.finalize().into()))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let temporary = match &mut self.temporary {
            Some(temporary) => temporary,
            None if bytes.is_empty() => return Ok(()),
            None => {
                let folder = self.path.parent().unwrap_or(Path::new("."));
                fs::create_dir_all(folder)?;
                let file = tempfile::Builder::new()
                    .prefix(".partial-")
                    .permissions(Permissions::from_mode(0o666))
                    .tempfile_in(folder)?;
                self.temporary.insert(BufWriter::with_capacity(BUFFER, file))
            }
        };
        self.digest.update(bytes);
        temporary.write_all(bytes)
    }
}

impl BodySink for NewFile {
    fn restart(&mut self) -> io::Result<()> {
        (self.temporary, self.digest) = (None, Md5::new());
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.append(bytes).inspect_err(|error| self.error = Some(io::Error::new(error.kind(), error.to_string())))
    }
}

pub fn save(path: PathBuf, bytes: &[u8]) -> io::Result<Checksum> {
    let mut file = NewFile::new(path);
    file.append(bytes)?;
    Ok(file.finish()?.unwrap_or_default())
}

/// The checksum of the file at `path`, if there is one that has not expired.
pub fn fresh_checksum(path: &Path, expires: Duration) -> Option<Checksum> {
    let file = File::open(path).ok()?;
    let metadata = file.metadata().ok()?;
    if metadata.len() == 0 || metadata.modified().ok()?.elapsed().unwrap_or_default() >= expires {
        return None;
    }
    let (mut reader, mut digest) = (BufReader::with_capacity(BUFFER, file), Md5::new());
    while let bytes @ [_, ..] = reader.fill_buf().ok()? {
        digest.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Some(digest.finalize().into())
}

pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}
