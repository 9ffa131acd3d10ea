//! The places that take finished files: a feed's, and those of the `files` and `images` stages.

mod disk;
#[cfg(feature = "s3")]
mod s3;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use async_trait::async_trait;

pub use disk::resolve;

use crate::settings::Settings;

pub const S3_SCHEME: &str = "s3://";

/// A place in which a file appears whole or not at all. A `name` is a path or an `s3://` address, as users write it.
#[async_trait]
pub trait Storage: Send + Sync {
    /// The local path beside which the file is built. On a disk, that is the file itself.
    fn local_path(&self, name: &Path) -> PathBuf;

    /// Fails now if [`Storage::put`] would be refused later.
    async fn check(&self, name: &Path) -> Result<()>;

    async fn stat(&self, name: &Path) -> Result<Option<Stat>>;

    /// The file that is named `stem` with any extension or none, if there is one.
    async fn find(&self, stem: &Path) -> Result<Option<PathBuf>>;

    /// The stored bytes, to be read from the start.
    async fn read(&self, name: &Path) -> Result<File>;

    /// Moves a `finished` local file into its place. After an error it is still where it was.
    async fn put(&self, finished: &Path, name: &Path, md5: Option<&str>) -> Result<()>;
}

pub struct Stat {
    pub size: u64,
    pub modified: SystemTime,
    /// What [`Storage::put`] was given, where reading the file again would be dear.
    pub md5: Option<String>,
}

/// Why a name leads to no storage.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unsupported {
    #[error("files go to the disk or to s3://, not to {0}://")]
    Scheme(String),
    #[error("s3:// needs the cargo feature `s3`, which this build of crawl lacks")]
    Feature,
}

/// Whether `name` is an object in a bucket, as opposed to a local path.
pub fn is_remote(name: &str) -> Result<bool, Unsupported> {
    match name.split_once("://") {
        None => Ok(false),
        Some(("s3", _)) if cfg!(feature = "s3") => Ok(true),
        Some(("s3", _)) => Err(Unsupported::Feature),
        Some((scheme, _)) => Err(Unsupported::Scheme(scheme.to_owned())),
    }
}

/// The storage that holds `name`. Nothing is requested or written yet.
#[cfg_attr(not(feature = "s3"), expect(unused_variables))]
pub fn open(name: &Path, settings: &Settings) -> Result<Arc<dyn Storage>> {
    match is_remote(&name.to_string_lossy())? {
        #[cfg(feature = "s3")]
        true => Ok(Arc::new(s3::Bucket::new(name, settings)?)),
        _ => Ok(Arc::new(disk::Disk::default())),
    }
}
