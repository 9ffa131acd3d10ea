//! A waiting request as bytes: its length (`u32`), its id (`u64`) and the stored request.
//!
//! Entries take a third of the memory of structs, and go to the spill file and the journal as they are.

use std::io::{self, Read};

use crate::job::stored_request::Encoder;
use crate::model::Request;

const LENGTH: usize = size_of::<u32>();
const HEAD: usize = LENGTH + size_of::<u64>();

/// Appends the entry of `request` to `out`, with the id 0.
pub fn write(encoder: &mut Encoder, request: &mut Request, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    out.extend([0; HEAD]);
    encoder.write(request, out)?;
    let length = u32::try_from(out.len() - start).map_err(|_| io::Error::other("a request is larger than 4 GiB"))?;
    out[start..][..LENGTH].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

pub fn set_id(entry: &mut [u8], id: u64) {
    entry[LENGTH..HEAD].copy_from_slice(&id.to_le_bytes());
}

pub fn id(entry: &[u8]) -> io::Result<u64> {
    let id = entry.get(LENGTH..).and_then(|rest| rest.first_chunk()).ok_or(io::ErrorKind::InvalidData)?;
    Ok(u64::from_le_bytes(*id))
}

pub fn stored_request(entry: &[u8]) -> &[u8] {
    entry.get(HEAD..).unwrap_or_default()
}

/// The length of the entry that `bytes` start with.
pub fn length(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|length| LENGTH.max(u32::from_le_bytes(*length) as usize))
}

/// The whole entries at the start of `bytes`.
pub fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (entry, rest) = bytes.split_at_checked(length(bytes)?)?;
        bytes = rest;
        Some(entry)
    })
}

/// Reads the first entry of `entries`.
pub fn read(entries: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = [0; LENGTH];
    entries.read_exact(&mut start)?;
    let mut entry = vec![0; length(&start).unwrap_or(LENGTH)];
    entry[..LENGTH].copy_from_slice(&start);
    entries.read_exact(&mut entry[LENGTH..])?;
    Ok(entry)
}
