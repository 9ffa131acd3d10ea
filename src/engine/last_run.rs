//! The last good run of a spider, which `expect.max_drop` compares with.
//!
//! It is a JSON file for each spider and set of arguments, under the project's `.crawl/runs`. This is a stored format:
//! `fixtures/runs` holds a file of every version.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::report::Report;
use crate::model::Fingerprint;
use crate::spider::Spider;
use crate::stats::Fill;

const FORMAT: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastRun {
    format: u64,
    /// When it ended, for whoever reads the file.
    finished: String,
    pub items: u64,
    /// The share of the items in which each field had a value.
    pub filled: BTreeMap<String, f64>,
}

#[derive(Debug, thiserror::Error)]
pub enum LastRunError {
    #[error("cannot use {}, where expect.max_drop keeps the last good run", .0.display())]
    Io(PathBuf, #[source] io::Error),
    #[error("{} is damaged; --accept-drop replaces it with this run", .0.display())]
    Damaged(PathBuf, #[source] serde_json::Error),
    #[error("{} has format {}, and this crawl reads format {FORMAT}; use a newer crawl", .0.display(), .1)]
    TooNew(PathBuf, u64),
}

pub struct LastRunFile(PathBuf);

impl LastRunFile {
    /// Makes the folder now, so that a project that cannot be written to fails before the crawl.
    pub fn open(spider: &Spider, arguments: &[(String, String)]) -> Result<Self, LastRunError> {
        let folder = spider.root.join(".crawl/runs");
        fs::create_dir_all(&folder).map_err(|error| LastRunError::Io(folder.clone(), error))?;
        if arguments.is_empty() {
            return Ok(Self(folder.join(format!("{}.json", file_name(&spider.name)))));
        }
        // Only those that were given, as a default may be today's date. A digest, as they can be secrets.
        let given: BTreeMap<_, _> = arguments.iter().map(|(name, _)| (name, spider.args.get(name))).collect();
        let arguments = serde_json::json!(given).to_string();
        let digest = Fingerprint::of(arguments.as_bytes()).0.into_iter().fold(0, |n, byte| n << 8 | u128::from(byte));
        Ok(Self(folder.join(format!("{}.{digest:024x}.json", file_name(&spider.name)))))
    }

    pub fn read(&self) -> Result<Option<LastRun>, LastRunError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        let json = match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| LastRunError::Io(self.0.clone(), error))?,
        };
        let damaged = |error| LastRunError::Damaged(self.0.clone(), error);
        match serde_json::from_slice(&json).map_err(damaged)? {
            Versioned { format: ..=FORMAT } => serde_json::from_slice(&json).map(Some).map_err(damaged),
            Versioned { format } => Err(LastRunError::TooNew(self.0.clone(), format)),
        }
    }

    pub fn write(&self, report: &Report) -> Result<(), LastRunError> {
        let run = LastRun {
            format: FORMAT,
            finished: format!("{:.0}", Timestamp::now()),
            items: report.judged_items(),
            filled: Fill::shares(&report.fills),
        };
        let replace = || -> io::Result<()> {
            let temporary = self.0.with_extension(format!("{:x}.tmp", fastrand::u64(..)));
            let file = fs::File::create(&temporary)?;
            serde_json::to_writer_pretty(&file, &run)?;
            file.sync_all()?;
            fs::rename(temporary, &self.0)
        };
        replace().map_err(|error| LastRunError::Io(self.0.clone(), error))
    }
}

/// A spider's name as one component of a path. No two names give the same.
pub(crate) fn file_name(spider: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(spider, ESCAPED)
}
