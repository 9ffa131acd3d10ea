//! The quick way through the usual compressed page: one whole gzip member, which ends by stating its size.

use std::cell::RefCell;

use bytes::Bytes;
use libdeflater::Decompressor;

use super::sniff::GZIP_SIGNATURE;

/// Deflate cannot do better than this, so a trailer that claims more is not worth the memory.
const MAX_RATIO: usize = 1032;

thread_local! {
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

/// `None` leaves anything else, or more than `limit` bytes, to the streaming decoder, which also knows what is wrong.
pub fn gunzip_at_once(raw: &[u8], limit: u64) -> Option<Bytes> {
    let &trailer = raw.last_chunk::<4>().filter(|_| raw.starts_with(&GZIP_SIGNATURE))?;
    let size = u32::from_le_bytes(trailer) as usize;
    // libdeflate stops after the first member. One that fills the buffer exactly must end in the same four bytes.
    let has_more_members = || memchr::memmem::find(raw, &[&trailer[..], &GZIP_SIGNATURE].concat()).is_some();
    if size as u64 > limit || size / MAX_RATIO > raw.len() || has_more_members() {
        return None;
    }
    let mut decoded = vec![0; size];
    let length = DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.gzip_decompress(raw, &mut decoded)).ok()?;
    (length == size).then(|| decoded.into())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(data: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(data).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn only_one_whole_member_within_the_limit_is_taken() {
        let whole = gzip(b"page");
        assert_eq!(gunzip_at_once(&whole, 4).unwrap(), "page");
        assert_eq!(gunzip_at_once(&whole, 3), None);
        for second in [&b"more"[..], b"page", b"longer", b"x"] {
            assert_eq!(gunzip_at_once(&[whole.clone(), gzip(second)].concat(), 100), None);
        }
        assert!((0..whole.len()).all(|length| gunzip_at_once(&whole[..length], 100).is_none()));
    }
}
