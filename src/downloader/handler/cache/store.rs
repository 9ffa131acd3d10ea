//! The cache on disk: a file for each response, holding a version line, a line of JSON and the body.
//!
//! Nothing of the request is written, not even its URL, whose query may hold a key.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::{Fingerprint, Rendering};

const VERSION_LINE: &[u8] = b"crawl http cache 1\n";

/// A stored response.
pub struct Entry {
    pub stored_at: SystemTime,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Where a rendered page ended up, if elsewhere.
    pub moved_to: Option<Box<Url>>,
    pub rendering: Option<Arc<Rendering>>,
    /// A hash of the request headers that `Vary` names.
    pub variant: Fingerprint,
    /// A hash of the names of the cookies that the response set, which are not stored.
    pub cookie_names: Option<Fingerprint>,
    /// False as read from version 0.1, whose keys left out most headers. Whatever is written now has it.
    pub has_whole_key: bool,
}

#[derive(Serialize, Deserialize)]
struct Head {
    stored_at_ms: u64,
    status: u16,
    /// Each character of a value stands for one byte.
    headers: Vec<(String, String)>,
    variant: [u8; Fingerprint::SIZE],
    cookie_names: Option<[u8; Fingerprint::SIZE]>,
    moved_to: Option<Box<Url>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rendering: Option<Arc<Rendering>>,
    body_size: usize,
    #[serde(default)]
    has_whole_key: bool,
}

pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn read(&self, key: Fingerprint) -> io::Result<Option<Entry>> {
        let file = match fs::read(self.path(key)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => Bytes::from(other?),
        };
        if !file.starts_with(VERSION_LINE) {
            return Err(io::Error::other("an entry is damaged or from another version of crawl"));
        }
        parse(file.slice(VERSION_LINE.len()..)).map(Some).ok_or_else(|| io::Error::other("an entry is damaged"))
    }

    /// Readers see the old entry or the new one, never a part.
    pub fn write(&self, key: Fingerprint, entry: &Entry) -> io::Result<()> {
        let text = |value: &HeaderValue| value.as_bytes().iter().copied().map(char::from).collect();
        let head = Head {
            stored_at_ms: entry.stored_at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
            status: entry.status.as_u16(),
            headers: entry.headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect(),
            variant: entry.variant.0,
            cookie_names: entry.cookie_names.map(|names| names.0),
            moved_to: entry.moved_to.clone(),
            rendering: entry.rendering.clone(),
            body_size: entry.body.len(),
            has_whole_key: true,
        };
        let path = self.path(key);
        let folder = path.parent().unwrap_or(&self.folder);
        let mut file = tempfile::NamedTempFile::new_in(folder).or_else(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            tempfile::NamedTempFile::new_in(folder)
        })?;
        file.write_all(&[VERSION_LINE, &serde_json::to_vec(&head)?, b"\n"].concat())?;
        file.write_all(&entry.body)?;
        file.persist(path)?;
        Ok(())
    }

    pub fn remove(&self, key: Fingerprint) -> io::Result<()> {
        fs::remove_file(self.path(key))
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    fn path(&self, key: Fingerprint) -> PathBuf {
        let name = hex::encode(key.0);
        self.folder.join(&name[..2]).join(name)
    }
}

fn parse(file: Bytes) -> Option<Entry> {
    let line_end = memchr::memchr(b'\n', &file)?;
    let head: Head = serde_json::from_slice(&file[..line_end]).ok()?;
    let body = Some(file.slice(line_end + 1..)).filter(|body| body.len() == head.body_size)?;
    let mut headers = HeaderMap::new();
    for (name, value) in head.headers {
        let value: Vec<u8> = value.chars().map(|byte| byte as u8).collect();
        headers.try_append(HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?).ok()?;
    }
    Some(Entry {
        stored_at: SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(head.stored_at_ms))?,
        status: StatusCode::from_u16(head.status).ok()?,
        headers,
        body,
        moved_to: head.moved_to,
        rendering: head.rendering,
        variant: Fingerprint(head.variant),
        cookie_names: head.cookie_names.map(Fingerprint),
        has_whole_key: head.has_whole_key,
    })
}
