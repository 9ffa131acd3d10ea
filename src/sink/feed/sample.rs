//! The two ends of an existing file, which are all that extending it takes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, bail, ensure};
use flate2::bufread::MultiGzDecoder;

use super::gzip;

pub const BOM: &[u8] = "\u{feff}".as_bytes();
/// A file up to this size is checked from end to end.
const HEAD: u64 = 1 << 20;
const END: usize = 32 << 10;

/// The start and the end of a file's text. They overlap in a small file.
pub struct Sample {
    head: Vec<u8>,
    pub end: Vec<u8>,
    /// Whether the head is all of the text.
    pub is_whole: bool,
    /// The text of the last gzip member, if it was written to be cut off.
    pub closing_member: Option<Vec<u8>>,
}

impl Sample {
    pub fn read(file: &File, is_gzip: bool) -> anyhow::Result<Self> {
        let length = file.metadata()?.len();
        let stored_end = read_at(file, length.saturating_sub(END as u64), END)?;
        let is_compressed = read_at(file, 0, gzip::MAGIC.len())? == gzip::MAGIC;
        match (is_gzip, is_compressed) {
            (true, false) if length > 0 => bail!("it is not compressed with gzip"),
            (false, true) => bail!("it is compressed with gzip, and the feed's name does not end in .gz"),
            _ => {}
        }
        let closing_member = gzip::closing_text(&stored_end).filter(|_| is_compressed).map(<[u8]>::to_vec);

        let damaged = "it is damaged or cut short";
        let mut text = text_of(file, is_compressed)?;
        let mut head = Vec::new();
        text.by_ref().take(HEAD).read_to_end(&mut head).context(damaged)?;
        let is_whole = text.fill_buf().context(damaged)?.is_empty();
        let end = match &closing_member {
            _ if !is_compressed => stored_end,
            Some(closing) if !is_whole => closing.clone(),
            _ => last_bytes(head.as_slice().chain(text)).context(damaged)?,
        };
        let is_utf8 = str::from_utf8(&head).err().is_none_or(|error| error.error_len().is_none() && !is_whole);
        // UTF-16 with no byte order mark is valid UTF-8 too, but has a NUL in its first character.
        ensure!(is_utf8 && !head.iter().take(2).any(|&byte| byte == 0), "it is not UTF-8 text; save it as UTF-8");
        Ok(Self { head, end, is_whole, closing_member })
    }

    /// The start of the text, after any byte order mark.
    pub fn head(&self) -> &[u8] {
        self.head.strip_prefix(BOM).unwrap_or(&self.head)
    }

    /// The line ending that the file uses, if it has any.
    pub fn newline(&self) -> Option<&'static str> {
        Some(match self.head[memchr::memchr2(b'\r', b'\n', &self.head)?..] {
            [b'\r', b'\n', ..] => "\r\n",
            [b'\r', ..] => "\r",
            _ => "\n",
        })
    }

    /// Whether the text stops in the middle of a line.
    pub fn lacks_last_newline(&self) -> bool {
        !matches!(self.end.last(), None | Some(b'\n' | b'\r'))
    }
}

/// The text of `file` from its start.
pub fn text_of(mut file: &File, is_gzip: bool) -> io::Result<Box<dyn BufRead + '_>> {
    file.rewind()?;
    let stored = BufReader::with_capacity(END, file);
    Ok(if is_gzip { Box::new(BufReader::with_capacity(END, MultiGzDecoder::new(stored))) } else { Box::new(stored) })
}

/// Up to `length` bytes from `offset`.
pub fn read_at(mut file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn last_bytes(mut text: impl Read) -> io::Result<Vec<u8>> {
    let mut last = Vec::new();
    while text.by_ref().take(HEAD).read_to_end(&mut last)? > 0 {
        last.drain(..last.len().saturating_sub(END));
    }
    Ok(last)
}
