//! Writing one WARC 1.1 record.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use sha1::{Digest, Sha1};

/// Close to the default level's size on web pages, at about half its time.
const GZIP_LEVEL: Compression = Compression::new(3);

/// What follows the head of an HTTP message.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Bytes(&'a [u8]),
    Spooled(&'a File),
}

impl Payload<'_> {
    pub fn len(self) -> io::Result<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
            Self::Spooled(file) => Ok(file.metadata()?.len()),
        }
    }

    fn for_each_piece(self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut file = match self {
            Self::Bytes(bytes) => return take(bytes),
            Self::Spooled(file) => file,
        };
        file.rewind()?;
        let mut buffer = vec![0; 64 << 10];
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(()),
                length => take(&buffer[..length])?,
            }
        }
    }
}

pub struct NewRecord<'a> {
    pub kind: &'a str,
    pub id: &'a str,
    pub date: Timestamp,
    pub content_type: &'a str,
    pub fields: &'a [(&'a str, &'a str)],
    /// The start of the block: the head of an HTTP message, or all of a `warcinfo`.
    pub head: &'a [u8],
    pub payload: Option<Payload<'a>>,
}

impl NewRecord<'_> {
    /// With gzip, the record is a member of its own, which lets readers start at any record.
    pub fn write(&self, out: &mut impl Write, is_gzip: bool) -> io::Result<()> {
        if !is_gzip {
            return self.write_plain(out);
        }
        let mut encoder = GzEncoder::new(out, GZIP_LEVEL);
        self.write_plain(&mut encoder)?;
        encoder.finish().map(drop)
    }

    fn write_plain(&self, out: &mut impl Write) -> io::Result<()> {
        let payload = self.payload.unwrap_or(Payload::Bytes(&[]));
        let (mut block_hash, mut payload_hash) = (Sha1::new_with_prefix(self.head), Sha1::new());
        payload.for_each_piece(|piece| {
            block_hash.update(piece);
            payload_hash.update(piece);
            Ok(())
        })?;
        let (date, length) = (format!("{:.6}", self.date), (self.head.len() as u64 + payload.len()?).to_string());
        let (block_digest, payload_digest) = (digest(block_hash), digest(payload_hash));
        let fields = [("WARC-Type", self.kind), ("WARC-Record-ID", self.id), ("WARC-Date", &date)].into_iter();
        let fields = fields.chain(self.fields.iter().copied());
        let fields = fields.chain(self.payload.map(|_| ("WARC-Payload-Digest", &*payload_digest))).chain([
            ("WARC-Block-Digest", &*block_digest),
            ("Content-Type", self.content_type),
            ("Content-Length", &length),
        ]);
        let lines = fields.flat_map(|(name, value)| [name, ": ", value, "\r\n"]);
        let warc_head: String = ["WARC/1.1\r\n"].into_iter().chain(lines).chain(["\r\n"]).collect();
        out.write_all(&[warc_head.as_bytes(), self.head].concat())?;
        payload.for_each_piece(|piece| out.write_all(piece))?;
        out.write_all(b"\r\n\r\n")
    }
}

/// A random UUID, as a record's ID.
pub fn new_id() -> String {
    let (a, b, c, d) = (fastrand::u32(..), fastrand::u16(..), fastrand::u16(..1 << 12), fastrand::u16(..1 << 14));
    format!("<urn:uuid:{a:08x}-{b:04x}-4{c:03x}-{:04x}-{:012x}>", d | 0x8000, fastrand::u64(..1 << 48))
}

/// In Base32, by which the indexes of web archives know a payload.
fn digest(hash: Sha1) -> String {
    const ALPHABET: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    let hash = hash.finalize();
    let groups = hash.chunks(5).map(|group| group.iter().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte)));
    let letters =
        groups.flat_map(|bits| (0..8).rev().map(move |at| char::from(ALPHABET[(bits >> (5 * at)) as usize & 31])));
    "sha1:".chars().chain(letters).collect()
}
