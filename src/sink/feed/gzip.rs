//! A gzip stream that can be ended after any write, and then taken up again.

use std::sync::LazyLock;
use std::{io, mem, thread};

use flate2::{Compress, Compression, Crc, FlushCompress};

pub const MAGIC: [u8; 2] = [0x1f, 0x8b];
const HEADER: [u8; 10] = [MAGIC[0], MAGIC[1], 8, 0, 0, 0, 0, 0, 0, 0xff];
/// What a member made by [`closing_member`] holds before and after its text.
const BEFORE_TEXT: usize = HEADER.len() + 5;
const AFTER_TEXT: usize = 8;
/// How far back deflate can refer.
const WINDOW: usize = 32 << 10;
/// A shorter piece is not worth a thread.
const MIN_PIECE: usize = 32 << 10;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// One member, however many writes it takes, so that a slow crawl compresses as well as a quick one.
///
/// A large write is cut into pieces for all cores. Each is given the text before it, and so compresses as it would
/// have in one stream.
pub struct Gzip {
    /// The header, until it is written.
    lead: &'static [u8],
    /// The last [`WINDOW`] bytes of the text.
    window: Vec<u8>,
    crc: Crc,
    /// Whether the document's closing text gets a member of its own, which a later run can simply cut off.
    closes_apart: bool,
}

impl Gzip {
    pub fn new(closes_apart: bool) -> Self {
        Self { lead: &HEADER, window: Vec::new(), crc: Crc::new(), closes_apart }
    }

    /// The next bytes of the stream, which end on a block boundary.
    pub fn compress(&mut self, text: &[u8]) -> io::Result<Vec<u8>> {
        let count = (text.len() / MIN_PIECE).clamp(1, *CORES);
        let (first, rest) = text.split_at(text.len().div_ceil(count));
        let mut bytes = mem::take(&mut self.lead).to_vec();
        thread::scope(|scope| {
            let (mut before, mut threads) = (first, Vec::new());
            for piece in rest.chunks(first.len().max(1)) {
                let before = mem::replace(&mut before, piece);
                threads.push(thread::Builder::new().spawn_scoped(scope, move || deflate(before, piece))?);
            }
            self.crc.update(text);
            bytes.extend(deflate(&self.window, first)?);
            for thread in threads {
                bytes.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            io::Result::Ok(())
        })?;
        self.window.extend(last_window(text));
        self.window.drain(..self.window.len().saturating_sub(WINDOW));
        Ok(bytes)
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

/// The blocks of `text`, which may refer to the text `before` it.
fn deflate(before: &[u8], text: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if text.is_empty() {
        return Ok(bytes);
    }
    let mut compress = Compress::new(Compression::default(), false);
    compress.set_dictionary(last_window(before))?;
    // The dictionary may count as input.
    let start = compress.total_in();
    // A flush is complete when it leaves room in the output.
    while bytes.len() == bytes.capacity() {
        bytes.reserve(text.len() / 2 + 64);
        compress.compress_vec(&text[(compress.total_in() - start) as usize..], &mut bytes, FlushCompress::Sync)?;
    }
    Ok(bytes)
}

fn last_window(text: &[u8]) -> &[u8] {
    &text[text.len().saturating_sub(WINDOW)..]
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
