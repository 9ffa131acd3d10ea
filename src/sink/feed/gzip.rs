//! A gzip stream that can be ended after any write, and then taken up again.

use std::io::{self, Write};
use std::mem;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

pub const MAGIC: [u8; 2] = [0x1f, 0x8b];
const HEADER: [u8; 10] = [MAGIC[0], MAGIC[1], 8, 0, 0, 0, 0, 0, 0, 0xff];
/// What a member made by [`closing_member`] holds before and after its text.
const BEFORE_TEXT: usize = HEADER.len() + 5;
const AFTER_TEXT: usize = 8;

/// One member, however many writes it takes, so that a slow crawl compresses as well as a quick one.
pub struct Gzip {
    deflate: DeflateEncoder<Vec<u8>>,
    crc: Crc,
    /// Whether the document's closing text gets a member of its own, which a later run can simply cut off.
    closes_apart: bool,
}

impl Gzip {
    pub fn new(closes_apart: bool) -> Self {
        Self { deflate: DeflateEncoder::new(HEADER.to_vec(), Compression::default()), crc: Crc::new(), closes_apart }
    }

    /// The next bytes of the stream, which end on a block boundary.
    pub fn compress(&mut self, text: &[u8]) -> io::Result<Vec<u8>> {
        self.crc.update(text);
        self.deflate.write_all(text)?;
        self.deflate.flush()?;
        Ok(mem::take(self.deflate.get_mut()))
    }

    /// The bytes that would end the stream here, with `closing` as its last text.
    pub fn tail(&self, closing: &[u8]) -> Vec<u8> {
        if self.closes_apart {
            [last_block(&self.crc, b""), closing_member(closing)].concat()
        } else {
            last_block(&self.crc, closing)
        }
    }
}

/// An uncompressed final block and the member's trailer. Closing texts are far shorter than the 64 KiB it can hold.
fn last_block(before: &Crc, text: &[u8]) -> Vec<u8> {
    let mut crc = Crc::new();
    crc.combine(before);
    crc.update(text);
    let length = text.len() as u16;
    [
        &[1][..],
        &length.to_le_bytes(),
        &(!length).to_le_bytes(),
        text,
        &crc.sum().to_le_bytes(),
        &crc.amount().to_le_bytes(),
    ]
    .concat()
}

pub fn closing_member(text: &[u8]) -> Vec<u8> {
    [&HEADER[..], &last_block(&Crc::new(), text)].concat()
}

/// The text of the [`closing_member`] that `bytes` end in, if they do.
pub fn closing_text(bytes: &[u8]) -> Option<&[u8]> {
    let member = &bytes[memchr::memmem::rfind(bytes, &HEADER)?..];
    let text = member.get(BEFORE_TEXT..member.len().checked_sub(AFTER_TEXT)?)?;
    (closing_member(text) == member).then_some(text)
}
