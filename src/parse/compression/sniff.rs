//! Telling from its first bytes whether a body is compressed.

pub const GZIP_SIGNATURE: [u8; 2] = [0x1f, 0x8b];

const SAMPLE: usize = 1024;
/// In fewer bytes than this, compressed data may lack control characters by chance.
const TELLING_SAMPLE: usize = 128;
/// How common files begin, and text in UTF-16.
const FILE_SIGNATURES: [&[u8]; 20] = [
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF8",
    b"RIFF",
    b"II*\0",
    b"MM\0*",
    b"\0\0\x01\0",
    b"%PDF",
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"7z\xbc\xaf",
    b"\xfd7zXZ",
    b"BZh",
    b"Rar!",
    b"ID3",
    b"OggS",
    b"\x1a\x45\xdf\xa3",
    b"wOF",
    b"\xff\xfe",
    b"\xfe\xff",
];

/// Where gzip data starts, after any blank space or byte order mark that a script printed first.
pub fn gzip_start(bytes: &[u8]) -> Option<usize> {
    let rest = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    rest.starts_with(&GZIP_SIGNATURE).then_some(bytes.len() - rest.len())
}

/// Whether `bytes` begin as text in any encoding, or as a known type of file.
pub fn is_plain(bytes: &[u8]) -> bool {
    let sample = &bytes[..bytes.len().min(SAMPLE)];
    let is_control = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace() && **byte != 0x1b;
    let is_mostly_ascii = sample.iter().filter(|byte| !byte.is_ascii()).count() <= sample.len() / 4;
    let is_text = sample.iter().filter(is_control).count() <= sample.len() / TELLING_SAMPLE
        && (sample.len() >= TELLING_SAMPLE || is_mostly_ascii || str::from_utf8(sample).is_ok());
    is_text || FILE_SIGNATURES.iter().any(|start| sample.starts_with(start)) || sample.get(4..8) == Some(b"ftyp")
}
