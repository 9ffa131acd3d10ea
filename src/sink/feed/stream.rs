//! Standard output, pipes and devices, which are written in place and cannot take anything back.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

pub const STDOUT: &str = "/dev/stdout";

pub struct Stream(File);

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
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = if path.as_os_str() == STDOUT {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else {
            OpenOptions::new().append(true).open(path)
        };
        file.map(Self)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                // Some parents, Node.js among them, hand over a pipe that does not block.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(2)),
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
