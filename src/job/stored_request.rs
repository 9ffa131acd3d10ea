//! A request as a queue stores it.
//!
//! It is the request's JSON without its options, a line break, and then the options' JSON. Large options are stored
//! once, apart, and the request has `#` and their fingerprint instead: a page may carry one long text to 10,000 links.
//! Format 1 had only the whole request's JSON, which still reads.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;

use super::json;
use crate::model::{Fingerprint, Request, RequestOptions};

/// Options of this many bytes are stored apart.
const LARGE: usize = 4096;

/// The JSON of large options, by its fingerprint.
pub type LargeOptions = HashMap<Fingerprint, Arc<[u8]>>;

/// Writes requests. Options that consecutive ones share are encoded once.
#[derive(Default)]
pub struct Encoder {
    blank: Arc<RequestOptions>,
    last_options: Option<Arc<RequestOptions>>,
    last_text: Vec<u8>,
    /// What the requests written so far refer to.
    pub large_options: LargeOptions,
}

impl Encoder {
    /// Whether `request` shares its options with the last one that was written.
    pub fn has_written_options_of(&self, request: &Request) -> bool {
        self.last_options.as_ref().is_some_and(|last| Arc::ptr_eq(last, &request.details))
    }

    /// Appends `request` to `out`, and leaves it as it was.
    pub fn write(&mut self, request: &mut Request, out: &mut Vec<u8>) -> io::Result<()> {
        if !self.has_written_options_of(request) {
            self.last_text.clear();
            serde_json::to_writer(&mut self.last_text, &request.details)?;
            if self.last_text.len() >= LARGE {
                let key = Fingerprint::of(&self.last_text);
                self.large_options.entry(key).or_insert_with(|| self.last_text.as_slice().into());
                self.last_text = [&b"#"[..], &key.0].concat();
            }
            self.last_options = Some(request.details.clone());
        }
        std::mem::swap(&mut request.details, &mut self.blank);
        let written = serde_json::to_writer(&mut *out, request);
        std::mem::swap(&mut request.details, &mut self.blank);
        out.push(b'\n');
        out.extend(&self.last_text);
        Ok(written?)
    }
}

fn split(stored: &[u8]) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(b'\n', stored).map_or((stored, None), |at| (&stored[..at], Some(&stored[at + 1..])))
}

/// The fingerprint of the request's options, if they are stored apart.
pub fn large_options_of(stored: &[u8]) -> Option<Fingerprint> {
    Some(Fingerprint(split(stored).1?.strip_prefix(b"#")?.try_into().ok()?))
}

/// Reads a request. `large_options` are those that [`large_options_of`] names.
pub fn read(stored: &[u8], large_options: Option<Arc<RequestOptions>>) -> io::Result<Request> {
    let (text, options) = split(stored);
    let mut request: Request = json::read(text)?;
    if let Some(options) = large_options {
        request.details = options;
    } else if let Some(options) = options {
        *Arc::make_mut(&mut request.details) = json::read(options)?;
    }
    Ok(request)
}

pub fn read_options(text: &[u8]) -> io::Result<Arc<RequestOptions>> {
    Ok(Arc::new(json::read(text)?))
}
