//! Undoing `Content-Encoding`, as forgivingly as a browser, but never passing a damaged body off as whole.

mod gunzip;
mod sniff;

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;
use flate2::{Crc, Decompress, FlushDecompress, Status};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use simd_adler32::Adler32;

pub use self::gunzip::gunzip_at_once;
pub use self::sniff::{GZIP_SIGNATURE, gzip_start, is_plain};

/// The value of `Accept-Encoding`.
pub const ACCEPTED_CODINGS: &str = "gzip, deflate, br, zstd";

pub const MAX_LAYERS: usize = 4;
/// A window of 128 MiB, which is the most that the `zstd` program uses unasked.
const MAX_ZSTD_WINDOW_LOG: u32 = 27;
/// The empty block with which a compressor flushes.
const FLUSH_MARK: u32 = 0x0000_ffff;

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
    Unknown,
}

/// How a body was compressed.
pub struct Codings {
    /// In the order in which they were applied.
    layers: Vec<Coding>,
    /// Whether HTTP itself tells where the body ends.
    is_framed: bool,
}

impl Codings {
    /// Reads the headers, and removes `Content-Encoding` if there is anything to undo. `is_framed` says that the
    /// end of the body is known whatever the headers are, as in HTTP/2.
    pub fn take_from(headers: &mut HeaderMap, is_framed: bool) -> Self {
        let mut codings = Self { layers: Vec::new(), is_framed };
        let values = headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
        for label in values.flat_map(|value| value.as_bytes().split(|&b| b == b',')).map(<[u8]>::trim_ascii) {
            let is_any = |names: &[&str]| names.iter().any(|name| label.eq_ignore_ascii_case(name.as_bytes()));
            match () {
                () if is_any(&["chunked"]) => codings.is_framed = true,
                () if is_any(&["gzip", "x-gzip"]) => codings.layers.push(Coding::Gzip),
                () if is_any(&["deflate", "x-deflate"]) => codings.layers.push(Coding::Deflate),
                () if is_any(&["br"]) => codings.layers.push(Coding::Brotli),
                () if is_any(&["zstd"]) => codings.layers.push(Coding::Zstd),
                () if is_any(&["", "identity", "none", "binary", "7bit", "8bit", "aws-chunked"]) => {}
                () if encoding_rs::Encoding::for_label(label).is_some() => {}
                () => codings.layers.push(Coding::Unknown),
            }
        }
        if !codings.is_empty() {
            codings.is_framed |= headers.contains_key(CONTENT_LENGTH);
            headers.remove(CONTENT_ENCODING);
        }
        codings
    }

    /// A layer of gzip that no header mentions.
    pub fn unlabelled() -> Self {
        Self { layers: vec![Coding::Gzip], is_framed: false }
    }

    pub fn is_single(&self) -> bool {
        self.layers.len() == 1
    }

    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    /// The decoded body. Every layer ends one byte past `limit`.
    pub fn reader<'a>(&self, raw: impl BufRead + 'a, limit: u64) -> io::Result<Box<dyn Read + 'a>> {
        let (&outermost, inner) = self.layers.split_last().expect("there is a coding to undo");
        if inner.len() >= MAX_LAYERS {
            return Err(io::Error::other(format!("it is compressed more than {MAX_LAYERS} times over")));
        }
        let cap = limit.saturating_add(1);
        let mut reader: Box<dyn Read> = Box::new(undo(outermost, raw, self.is_framed)?.take(cap));
        for &coding in inner.iter().rev() {
            reader = Box::new(undo(coding, BufReader::new(reader), self.is_framed)?.take(cap));
        }
        Ok(reader)
    }
}

/// A signature outranks the label, which servers get wrong.
fn undo<'a>(label: Coding, mut input: impl BufRead + 'a, is_framed: bool) -> io::Result<Box<dyn Read + 'a>> {
    if let Some(start) = gzip_start(input.fill_buf()?) {
        input.consume(start);
        let mut inflater = Inflater::new(input, Check::Nothing, is_framed);
        if !inflater.start_member() {
            return Err(io::Error::other("its gzip header is corrupt"));
        }
        return Ok(Box::new(inflater));
    }
    Ok(match (label, input.fill_buf()?) {
        (_, [0x28, 0xb5, 0x2f, 0xfd, ..]) | (Coding::Zstd, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        (_, []) => Box::new(input),
        (Coding::Brotli, _) => Box::new(brotli_decompressor::Decompressor::new(input, 8 << 10)),
        (Coding::Gzip | Coding::Zstd | Coding::Unknown, start) if is_plain(start) => Box::new(input),
        (_, &[first, second, ..]) if is_zlib_header(first, second) => {
            input.consume(2);
            Box::new(Inflater::new(input, Check::Adler(Adler32::new()), is_framed))
        }
        (Coding::Gzip | Coding::Deflate, _) => Box::new(Inflater::new(input, Check::Nothing, is_framed)),
        (Coding::Zstd, _) => return Err(io::Error::other("it is not zstd data")),
        (Coding::Unknown, _) => return Err(io::Error::other("its coding is unknown")),
    })
}

fn is_zlib_header(first: u8, second: u8) -> bool {
    first & 0x8f == 8 && second & 0x20 == 0 && u16::from_be_bytes([first, second]).is_multiple_of(31)
}

/// The checksum of a stream so far.
enum Check {
    Nothing,
    Crc(Crc),
    Adler(Adler32),
}

impl Check {
    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Nothing => {}
            Self::Crc(crc) => crc.update(bytes),
            Self::Adler(adler) => adler.write(bytes),
        }
    }
}

/// Reads a deflate stream, or a series of gzip members, and ignores whatever follows.
///
/// flate2's own readers cannot tell a missing trailer, which browsers forgive, from missing data.
struct Inflater<R> {
    input: R,
    state: Decompress,
    check: Check,
    /// Whether the input is known to be all that was sent, so that it may end with a flush.
    is_framed: bool,
    /// The last four bytes that were read.
    last_read: u32,
    is_done: bool,
}

impl<R: BufRead> Inflater<R> {
    fn new(input: R, check: Check, is_framed: bool) -> Self {
        Self { input, state: Decompress::new(false), check, is_framed, last_read: u32::MAX, is_done: false }
    }

    fn next_bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(count).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads past a gzip header, and tells whether there was one.
    fn start_member(&mut self) -> bool {
        self.is_done = GzDecoder::new(&mut self.input).header().is_none();
        self.check = Check::Crc(Crc::new());
        !self.is_done
    }

    fn end_stream(&mut self) -> io::Result<()> {
        self.is_done = true;
        let trailer = self.next_bytes(8)?;
        let sum = match &self.check {
            Check::Crc(crc) => crc.sum().to_le_bytes(),
            Check::Adler(adler) => adler.finish().to_be_bytes(),
            // Other data can pass for a short deflate stream, but then much is left over that is not markup.
            Check::Nothing if self.input.fill_buf()?.is_empty() || trailer.trim_ascii().starts_with(b"<") => {
                return Ok(());
            }
            Check::Nothing => return Err(io::Error::other("the compressed data is corrupt")),
        };
        // Some servers leave the trailer out or blank, though the data is whole.
        if trailer.first_chunk().is_some_and(|&stated| stated != [0; 4] && stated != sum) {
            return Err(io::Error::other("its checksum is wrong"));
        }
        // A member that is cut off inside its header is a loss, unlike a tail of other data.
        let has_signature = gzip_start(self.input.fill_buf()?) == Some(0);
        if self.start_member() {
            self.state.reset(false);
        } else if has_signature {
            return Err(io::Error::other("the compressed data ends early"));
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Inflater<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while !self.is_done && !output.is_empty() {
            let (read_before, written_before) = (self.state.total_in(), self.state.total_out());
            let input = self.input.fill_buf()?;
            let status = self.state.decompress(input, output, FlushDecompress::None);
            let read = (self.state.total_in() - read_before) as usize;
            let written = (self.state.total_out() - written_before) as usize;
            for &byte in &input[read.saturating_sub(4)..read] {
                self.last_read = self.last_read << 8 | u32::from(byte);
            }
            self.input.consume(read);
            self.check.update(&output[..written]);
            // The end is dealt with on the next call, so that a bad trailer does not take the last bytes with it.
            match status {
                _ if written > 0 => return Ok(written),
                Ok(Status::StreamEnd) => self.end_stream()?,
                Ok(_) if read > 0 => {}
                Ok(_) if self.is_framed && self.last_read == FLUSH_MARK => self.is_done = true,
                Ok(_) => return Err(io::Error::other("the compressed data ends early")),
                Err(_) => return Err(io::Error::other("the compressed data is corrupt")),
            }
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, GzBuilder};

    use super::*;

    fn gzip(data: &[u8]) -> Vec<u8> {
        let mut encoder = GzBuilder::new().filename("a").extra(*b"xy").write(Vec::new(), Compression::fast());
        encoder.write_all(data).unwrap();
        encoder.finish().unwrap()
    }

    fn decode(label: &'static str, raw: &[u8], limit: u64) -> io::Result<Vec<u8>> {
        let mut headers = HeaderMap::from_iter([(CONTENT_ENCODING, label.parse().unwrap())]);
        let mut decoded = Vec::new();
        Codings::take_from(&mut headers, false).reader(raw, limit)?.read_to_end(&mut decoded)?;
        Ok(decoded)
    }

    #[test]
    fn harmless_sloppiness_is_forgiven() {
        let whole = gzip(b"page");
        let cases = [
            ("GZIP", [gzip(b"pa"), gzip(b""), gzip(b"ge"), b"<!-- 2ms -->".to_vec()].concat()),
            ("gzip", whole[..whole.len() - 8].to_vec()),
            ("gzip", b"page".to_vec()),
            ("gzip, gzip", whole.clone()),
            ("deflate", whole.clone()),
            ("gzip, UTF-8, zstd", zstd::encode_all(&whole[..], 1).unwrap()),
        ];
        for (label, raw) in cases {
            assert_eq!(decode(label, &raw, 1000).unwrap(), b"page", "{label}");
        }
    }

    #[test]
    fn output_and_layers_are_bounded() {
        assert_eq!(decode("gzip", &gzip(&[0; 1 << 20]), 1000).unwrap().len(), 1001);
        assert!(decode("gzip, gzip, gzip, gzip, gzip", &gzip(b"x"), 1000).is_err());
    }

    #[test]
    fn damaged_gzip_is_an_error_or_harmless() {
        let mut random = fastrand::Rng::with_seed(2);
        let page: Vec<u8> = (0..3000).map(|_| random.u8(b'a'..b'f')).collect();
        let whole = gzip(&page);
        for _ in 0..1000 {
            let mut raw = whole.clone();
            // Past the header, and short of the last block, whose end decides where the trailer is looked for.
            let at = random.usize(16..raw.len() - 16);
            if random.bool() {
                raw.truncate(at);
            } else {
                raw[at] ^= 1 << random.u8(..8);
            }
            assert!(decode("gzip", &raw, 1 << 20).ok().is_none_or(|decoded| decoded == page), "at {at}");
        }
    }
}
