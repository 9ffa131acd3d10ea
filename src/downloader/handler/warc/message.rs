//! Reading the heads of records and of the HTTP messages in them, which have the same form, and chunked bodies.

use std::io::{self, BufRead, Read};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

const MAX_HEAD: u64 = 256 << 10;

/// A start line and its fields, as text. Most are read for two or three fields, so none is parsed ahead.
#[derive(Default)]
pub struct Head(Vec<u8>);

impl Head {
    /// Reads through the blank line, or to the end if there is none.
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let (mut text, mut reader) = (Vec::with_capacity(1024), reader.take(MAX_HEAD));
        loop {
            let start = text.len();
            if reader.read_until(b'\n', &mut text)? == 0 || matches!(text[start..], [b'\n'] | [b'\r', b'\n']) {
                break;
            }
            // A line that starts with a space continues the one before it.
            if start > 0 && matches!(text[start], b' ' | b'\t') {
                text[..start].iter_mut().rev().take_while(|byte| b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
            }
        }
        if reader.limit() == 0 { Err(io::Error::other("its head is too large")) } else { Ok(Self(text)) }
    }

    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    /// A word of the start line.
    pub fn word(&self, index: usize) -> Option<&str> {
        let line = self.0.split(|&byte| byte == b'\n').next()?;
        str::from_utf8(line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).nth(index)?).ok()
    }

    /// The status, if this is the head of an HTTP response.
    pub fn status(&self) -> Option<StatusCode> {
        self.word(0).filter(|version| version.starts_with("HTTP/")).and_then(|_| self.word(1)?.parse().ok())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.fields().find(|(known, _)| known.eq_ignore_ascii_case(name.as_bytes()))?;
        value.utf8_chunks().next().map(|chunk| chunk.valid())
    }

    /// The fields that are valid in HTTP.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(16);
        for (name, value) in self.fields() {
            if let (Ok(name), Ok(value)) = (HeaderName::from_bytes(name), HeaderValue::from_bytes(value)) {
                let _the_map_is_full = headers.try_append(name, value);
            }
        }
        headers
    }

    fn fields(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let ends = memchr::memchr_iter(b'\n', &self.0);
        let lines = ends.clone().zip(ends.skip(1)).map(|(start, end)| &self.0[start + 1..end]);
        lines.filter_map(|line| {
            memchr::memchr(b':', line).map(|at| (line[..at].trim_ascii(), line[at + 1..].trim_ascii()))
        })
    }
}

/// The data of a chunked body, and whether that is all of it. `None` is a body that is not in chunks, as when an
/// archiver has joined them and kept the header.
pub fn dechunk(mut rest: &[u8]) -> Option<(Vec<u8>, bool)> {
    let size = |text: &[u8]| {
        let digits = text.split(|byte| b";\r\n".contains(byte)).next()?;
        usize::from_str_radix(str::from_utf8(digits).ok()?.trim(), 16).ok()
    };
    let mut data = Vec::with_capacity(rest.len());
    while let Some((length, line_end)) = size(rest).zip(memchr::memchr(b'\n', rest)) {
        if length == 0 {
            return Some((data, true));
        }
        let (chunk, after) = rest[line_end + 1..].split_at(length.min(rest.len() - line_end - 1));
        if data.is_empty() && !matches!(after, [] | [b'\r' | b'\n', ..]) {
            return None;
        }
        data.extend_from_slice(chunk);
        rest = after.trim_ascii_start();
    }
    (!data.is_empty()).then(|| (data, size(rest) == Some(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sloppy_heads_are_read() {
        let head = Head::read(&mut &b"HTTP/1.0  200\nX-A : a\r\n\tb\nbad line\nx-b:\xe9\n\nbody"[..]).unwrap();
        assert_eq!((head.status(), head.get("x-a"), head.headers().len()), (Some(StatusCode::OK), Some("a  \tb"), 2));
    }

    #[test]
    fn chunks_are_whole_only_with_their_last() {
        let body = b"2;x\r\nab\r\nA\r\n0123456789\r\n0\r\n\r\n";
        assert_eq!(dechunk(body), Some((b"ab0123456789".to_vec(), true)));
        assert!((0..24).all(|length| dechunk(&body[..length]).is_none_or(|(_, is_whole)| !is_whole)));
        assert_eq!([dechunk(b"<p>joined\n"), dechunk(b"2\nlines of text")], [None, None]);
    }

    #[test]
    fn no_input_panics() {
        let pieces = ["HTTP/1.1", " ", "200", ":", "\r\n", "\n", "f", "0", "ffffffffffffffff", ";", "é"];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let head = Head::read(&mut text.as_bytes()).unwrap();
            assert!(head.len() <= text.len() as u64 && head.headers().len() <= text.matches(':').count());
            assert!(dechunk(text.as_bytes()).is_none_or(|(data, _)| data.len() < text.len()));
        }
    }
}
