//! The members of a zip file. Their names are only ever compared, never used as paths.

use std::io::{self, Cursor, Read};

use regex::{Regex, RegexBuilder};
use zip::ZipArchive;
use zip::result::ZipError;

use super::quote;

/// How many names a message lists.
const NAMES_SHOWN: usize = 5;

/// Why a zip file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("it is not a zip file")]
    NotZip,
    #[error("the zip file cannot be read: {0}")]
    Damaged(#[from] ZipError),
    #[error("it unpacks to more than download_maxsize, {0} bytes")]
    TooLarge(u64),
    #[error("no member of the zip file matches `{pattern}`; it holds {names}")]
    NoMatch { pattern: String, names: String },
}

/// A file in a zip.
#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A pattern such as `*.csv`, for a member's path or its last part, in any letter case.
#[derive(Clone, Debug)]
pub struct MemberPattern {
    written: String,
    regex: Regex,
}

impl MemberPattern {
    pub fn new(pattern: &str) -> Result<Self, regex::Error> {
        let wildcards = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
        let regex = RegexBuilder::new(&format!(r"(^|[/\\]){wildcards}$")).case_insensitive(true).build()?;
        Ok(Self { written: pattern.to_owned(), regex })
    }

    /// The members that match, in the archive's order. `max_size` bounds their sum.
    pub fn unpack(&self, zip: &[u8], max_size: u64) -> Result<Vec<Member>, ArchiveError> {
        let mut archive = Archive::open(zip, max_size)?;
        let files = archive.files()?;
        let mut members = Vec::new();
        for (index, name) in files.iter().filter(|(_, name)| self.regex.is_match(name)) {
            let mut bytes = Vec::new();
            archive.copy(*index, &mut bytes)?;
            members.push(Member { name: name.clone(), bytes });
        }
        if members.is_empty() {
            let names = list_names(files.iter().map(|(_, name)| name.as_str()));
            return Err(ArchiveError::NoMatch { pattern: self.written.clone(), names });
        }
        Ok(members)
    }
}

/// A zip file, and how much may still be unpacked from it.
pub(super) struct Archive<'z> {
    zip: ZipArchive<Cursor<&'z [u8]>>,
    max_size: u64,
    unpacked: u64,
}

impl<'z> Archive<'z> {
    pub fn open(zip: &'z [u8], max_size: u64) -> Result<Self, ArchiveError> {
        match ZipArchive::new(Cursor::new(zip)) {
            Ok(zip) => Ok(Self { zip, max_size, unpacked: 0 }),
            Err(_) if !zip.starts_with(b"PK") => Err(ArchiveError::NotZip),
            Err(error) => Err(error.into()),
        }
    }

    /// The index and name of each file, without the copies of metadata that macOS adds.
    pub fn files(&self) -> Result<Vec<(usize, String)>, ArchiveError> {
        let mut files = Vec::new();
        for (index, name) in (0..).map_while(|index| self.zip.name_for_index(index)).enumerate() {
            let name = name?;
            if !name.ends_with(['/', '\\']) && !name.starts_with("__MACOSX/") {
                files.push((index, name.into_owned()));
            }
        }
        Ok(files)
    }

    pub fn copy(&mut self, index: usize, to: &mut impl io::Write) -> Result<(), ArchiveError> {
        let room = self.max_size - self.unpacked;
        let member = self.zip.by_index(index)?;
        // The stated size gives a quick refusal, but it may be false, so the copy is bounded too.
        let size = match member.size() {
            stated if stated > room => stated,
            _ => io::copy(&mut member.take(room.saturating_add(1)), to).map_err(ZipError::Io)?,
        };
        if size > room {
            return Err(ArchiveError::TooLarge(self.max_size));
        }
        self.unpacked += size;
        Ok(())
    }
}

pub(super) fn list_names<'n>(names: impl ExactSizeIterator<Item = &'n str>) -> String {
    let count = names.len();
    let shown = names.take(NAMES_SHOWN).map(quote).collect::<Vec<_>>().join(", ");
    match count {
        0 => "nothing".to_owned(),
        1..=NAMES_SHOWN => shown,
        _ => format!("{shown} and {} more", count - NAMES_SHOWN),
    }
}
