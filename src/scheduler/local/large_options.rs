//! The large options of the waiting requests, each once, in a file that has no name.

use std::collections::hash_map::Entry;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use crate::job::stored_request::{self, LargeOptions};
use crate::model::{Fingerprint, RequestOptions};

pub struct OptionsFile {
    folder: PathBuf,
    file: Option<File>,
    end: u64,
    stored: HashMap<Fingerprint, Stored>,
    /// Requests that share options usually leave the queue together.
    last_read: Option<(Fingerprint, Arc<RequestOptions>)>,
}

struct Stored {
    offset: u64,
    length: usize,
    users: u64,
}

impl OptionsFile {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, end: 0, stored: HashMap::default(), last_read: None }
    }

    /// Stores `options` for the entries that name them in `users`. Those that are not queued must [`release`] them.
    ///
    /// [`release`]: OptionsFile::release
    pub fn retain(&mut self, options: &LargeOptions, users: impl Iterator<Item = Fingerprint>) -> io::Result<()> {
        for key in users {
            let stored = match self.stored.entry(key) {
                Entry::Occupied(stored) => stored.into_mut(),
                Entry::Vacant(place) => {
                    let json = options.get(&key).ok_or(io::ErrorKind::NotFound)?;
                    let file = match &mut self.file {
                        Some(file) => file,
                        none => none.insert(tempfile::tempfile_in(&self.folder)?),
                    };
                    file.write_all_at(json, self.end)?;
                    let offset = self.end;
                    self.end += json.len() as u64;
                    place.insert(Stored { offset, length: json.len(), users: 0 })
                }
            };
            stored.users += 1;
        }
        Ok(())
    }

    pub fn release(&mut self, key: Fingerprint) {
        let Entry::Occupied(mut stored) = self.stored.entry(key) else { return };
        stored.get_mut().users -= 1;
        if stored.get().users == 0 {
            stored.remove();
        }
        if self.stored.is_empty() {
            self.end = 0;
        }
    }

    /// Reads the options of an entry that leaves the queue.
    pub fn take(&mut self, key: Fingerprint) -> io::Result<Arc<RequestOptions>> {
        let options = match self.last_read.take() {
            Some((last, options)) if last == key => options,
            _ => {
                let (file, stored) = self.file.as_ref().zip(self.stored.get(&key)).ok_or(io::ErrorKind::NotFound)?;
                let mut json = vec![0; stored.length];
                file.read_exact_at(&mut json, stored.offset)?;
                stored_request::read_options(&json)?
            }
        };
        self.last_read = Some((key, options.clone()));
        self.release(key);
        Ok(options)
    }
}
