//! Undoing `Content-Encoding`, as forgivingly as a browser, but never passing a damaged body off as whole.

use std::io::{self, BufRead, BufReader, Read};

use flate2::{Crc, Decompress, FlushDecompress, Status};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

/// The value of `Accept-Encoding`.
pub const ACCEPTED_CODINGS: &str = "gzip, deflate, br, zstd";

const MAX_LAYERS: usize = 4;
/// A window of 128 MiB, which is the most that the `zstd` program uses unasked.
const MAX_ZSTD_WINDOW_LOG: u32 = 27;
pub const GZIP_SIGNATURE: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

/// The codings of a body, in the order in which they were applied.
pub struct Codings(Vec<Coding>);

impl Codings {
    /// Reads the header, and removes it if there is anything to undo. Labels such as `none` and `UTF-8` mean nothing.
    pub fn take_from(headers: &mut HeaderMap) -> Self {
        let labels = headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.as_bytes().split(|&b| b == b','));
        let known = labels.filter_map(|label| match label.trim_ascii().to_ascii_lowercase().as_slice() {
            b"gzip" | b"x-gzip" => Some(Coding::Gzip),
            b"deflate" | b"x-deflate" => Some(Coding::Deflate),
            b"br" => Some(Coding::Brotli),
            b"zstd" => Some(Coding::Zstd),
            _ => None,
        });
        let codings = Self(known.collect());
        if !codings.is_empty() {
            headers.remove(CONTENT_ENCODING);
        }
        codings
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The decoded body. Every layer ends one byte past `limit`.
    pub fn reader<'a>(&self, raw: impl BufRead + 'a, limit: u64) -> io::Result<Box<dyn Read + 'a>> {
        let (&outermost, inner) = self.0.split_last().expect("there is a coding to undo");
        if inner.len() >= MAX_LAYERS {
            return Err(io::Error::other(format!("it is compressed more than {MAX_LAYERS} times over")));
        }
        let cap = limit.saturating_add(1);
        let mut reader: Box<dyn Read> = Box::new(undo(outermost, raw)?.take(cap));
        for &coding in inner.iter().rev() {
            reader = Box::new(undo(coding, BufReader::new(reader))?.take(cap));
        }
        Ok(reader)
    }
}

/// A signature outranks the label, which servers get wrong.
fn undo<'a>(label: Coding, mut input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match (label, input.fill_buf()?) {
        (_, [0x1f, 0x8b, ..]) => Box::new(Inflater::gzip(input)?),
        (_, [0x28, 0xb5, 0x2f, 0xfd, ..]) | (Coding::Zstd, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        (Coding::Gzip | Coding::Deflate, &[first, second, ..]) if is_zlib_header(first, second) => {
            input.consume(2);
            Box::new(Inflater::raw(input))
        }
        (_, []) | (Coding::Zstd, _) => Box::new(input),
        (Coding::Gzip, start) if start != [0x1f] => Box::new(input),
        (Coding::Gzip | Coding::Deflate, _) => Box::new(Inflater::raw(input)),
        (Coding::Brotli, _) => Box::new(brotli_decompressor::Decompressor::new(input, 8 << 10)),
    })
}

fn is_zlib_header(first: u8, second: u8) -> bool {
    first & 0x8f == 8 && second & 0x20 == 0 && u16::from_be_bytes([first, second]).is_multiple_of(31)
}

/// Reads a deflate stream, or a series of gzip members, and ignores whatever follows.
struct Inflater<R> {
    input: R,
    state: Decompress,
    /// Of the current gzip member so far.
    checksum: Option<Crc>,
    is_done: bool,
}

impl<R: BufRead> Inflater<R> {
    fn raw(input: R) -> Self {
        Self { input, state: Decompress::new(false), checksum: None, is_done: false }
    }

    fn gzip(input: R) -> io::Result<Self> {
        let mut inflater = Self::raw(input);
        inflater.start_member()?;
        Ok(inflater)
    }

    fn next_bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(count).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Skips a gzip header (RFC 1952), or finds that no member follows.
    fn start_member(&mut self) -> io::Result<()> {
        const HEADER_CHECKSUM: u8 = 2;
        const EXTRA: u8 = 4;
        const TEXTS: [u8; 2] = [8, 16];
        let header = self.next_bytes(10)?;
        self.is_done = !header.starts_with(&GZIP_SIGNATURE);
        let Some(&flags) = header.get(3).filter(|_| !self.is_done) else { return Ok(()) };
        if flags & EXTRA != 0
            && let [low, high] = self.next_bytes(2)?[..]
        {
            self.next_bytes(u16::from_le_bytes([low, high]).into())?;
        }
        for _ in TEXTS.iter().filter(|&text| flags & text != 0) {
            self.input.skip_until(0)?;
        }
        if flags & HEADER_CHECKSUM != 0 {
            self.next_bytes(2)?;
        }
        self.checksum = Some(Crc::new());
        Ok(())
    }

    fn end_stream(&mut self) -> io::Result<()> {
        self.is_done = true;
        let Some(checksum) = self.checksum.take() else { return Ok(()) };
        // Some servers leave the trailer out or blank, though the data is whole.
        let stated = self.next_bytes(8)?.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
        if stated != 0 && stated != checksum.sum() {
            return Err(io::Error::other("its checksum is wrong"));
        }
        self.start_member()?;
        if !self.is_done {
            self.state.reset(false);
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Inflater<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while !self.is_done && !output.is_empty() {
            let (read_before, written_before) = (self.state.total_in(), self.state.total_out());
            let status = self.state.decompress(self.input.fill_buf()?, output, FlushDecompress::None);
            let read = (self.state.total_in() - read_before) as usize;
            let written = (self.state.total_out() - written_before) as usize;
            self.input.consume(read);
            if let Some(checksum) = &mut self.checksum {
                checksum.update(&output[..written]);
            }
            // The end is dealt with on the next call, so that a bad trailer does not take the last bytes with it.
            match status {
                _ if written > 0 => return Ok(written),
                Ok(Status::StreamEnd) => self.end_stream()?,
                Ok(_) if read > 0 => {}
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
        Codings::take_from(&mut headers).reader(raw, limit)?.read_to_end(&mut decoded)?;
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
