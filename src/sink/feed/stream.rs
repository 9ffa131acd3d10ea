//! Standard output, pipes and devices, which are written in place and cannot take anything back.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;

use super::PipeClosed;
use super::encoder::Encoder;
use super::exporter::Layout;
use super::gzip::Gzip;
use crate::model::{Fields, Name};

pub const STDOUT: &str = "/dev/stdout";

pub struct Stream {
    file: File,
    shown: String,
    layout: Layout,
    /// Made at the first write, so that a header can take in the fields of the first items.
    encoder: Option<Encoder>,
    /// The fields that came after the header, and how many items had a value in one.
    pub lost_fields: Vec<Name>,
    pub incomplete_items: u64,
}

/// Whether `path` must be written in place. A descriptor must, even if it leads to a regular file.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = |path: &Path| {
        [STDOUT, "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|descriptor| path.starts_with(descriptor))
    };
    is_descriptor(path)
        || fs::read_link(path).is_ok_and(|target| is_descriptor(&target))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

pub fn shown(path: &Path) -> String {
    if path.as_os_str() == STDOUT { "standard output".to_owned() } else { path.display().to_string() }
}

impl Stream {
    pub fn open(path: &Path, layout: Layout) -> anyhow::Result<Self> {
        let file = if path.as_os_str() == STDOUT {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else {
            OpenOptions::new().append(true).open(path)
        };
        let shown = shown(path);
        let file = file.with_context(|| format!("cannot write {shown}"))?;
        Ok(Self { file, shown, layout, encoder: None, lost_fields: Vec::new(), incomplete_items: 0 })
    }

    pub fn write(&mut self, items: &[&Fields]) -> anyhow::Result<()> {
        let encoder = self.encoder(items);
        let lacking = encoder.columns().map(|columns| columns.lacking(items)).unwrap_or_default();
        let chunk = encoder.encode(items)?;
        let loses = |fields: &Fields| lacking.iter().any(|name| fields.get(name).is_some_and(|value| !value.is_null()));
        self.incomplete_items += items.iter().filter(|fields| loses(fields)).count() as u64;
        for name in lacking {
            if !self.lost_fields.contains(&name) {
                self.lost_fields.push(name);
            }
        }
        self.send(&chunk.bytes[..chunk.body_length])
    }

    /// Ends the document.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        let chunk = self.encoder(&[]).encode(&[])?;
        self.send(&chunk.bytes)
    }

    fn encoder(&mut self, first_items: &[&Fields]) -> &mut Encoder {
        self.encoder.get_or_insert_with(|| {
            if let Some(columns) = self.layout.start().syntax.columns() {
                self.layout.fields.extend(columns.lacking(first_items));
            }
            Encoder::new(self.layout.start(), self.layout.gzip.then(|| Gzip::new(false)))
        })
    }

    fn send(&mut self, mut bytes: &[u8]) -> anyhow::Result<()> {
        while !bytes.is_empty() {
            match self.file.write(bytes) {
                Ok(sent) => bytes = &bytes[sent..],
                Err(error) => match error.kind() {
                    io::ErrorKind::Interrupted => {}
                    // Some parents, Node.js among them, hand over a pipe that does not block.
                    io::ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(2)),
                    io::ErrorKind::BrokenPipe if self.shown == shown(STDOUT.as_ref()) => return Err(PipeClosed.into()),
                    _ => return Err(error).with_context(|| format!("cannot write {}", self.shown)),
                },
            }
        }
        Ok(())
    }
}
