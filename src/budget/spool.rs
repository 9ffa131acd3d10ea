//! A body as it arrives: in memory while the budget allows, and in a temporary file after that.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use bytes::Bytes;

/// The most memory reserved on the word of a `Content-Length` alone.
const MAX_RESERVED: usize = 64 << 20;
/// A smaller body is not worth a file, nor counting.
const SMALL_BODY: usize = 256 << 10;
/// How much a compressed page usually grows.
const EXPANSION: usize = 5;

pub struct Spool {
    announced: usize,
    length: usize,
    place: Place,
}

enum Place {
    /// A body that comes in one piece is not copied.
    Piece(Bytes),
    Memory(Vec<u8>),
    Disk(File),
}

impl Spool {
    /// For a body that is said to have `announced` bytes, or 0.
    pub fn new(announced: u64) -> Self {
        Self { announced: announced.min(MAX_RESERVED as u64) as usize, length: 0, place: Place::Piece(Bytes::new()) }
    }

    pub fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.length += piece.len();
        let expected = self.length.max(self.announced);
        if expected > SMALL_BODY && !matches!(self.place, Place::Disk(_)) && !super::try_keep_arriving(expected) {
            // With nowhere to put a file, exceeding the budget is better than losing the page.
            self.place =
                self.move_to_disk().unwrap_or_else(|_| std::mem::replace(&mut self.place, Place::Memory(Vec::new())));
        }
        match &mut self.place {
            Place::Piece(first) if first.is_empty() => *first = piece,
            Place::Piece(first) => {
                let mut joined = Vec::with_capacity(expected);
                joined.extend_from_slice(first);
                joined.extend_from_slice(&piece);
                self.place = Place::Memory(joined);
            }
            Place::Memory(joined) => joined.extend_from_slice(&piece),
            Place::Disk(file) => file.write_all(&piece)?,
        }
        Ok(())
    }

    fn move_to_disk(&self) -> io::Result<Place> {
        let mut file = tempfile::tempfile()?;
        match &self.place {
            Place::Piece(bytes) => file.write_all(bytes)?,
            Place::Memory(bytes) => file.write_all(bytes)?,
            Place::Disk(_) => {}
        }
        Ok(Place::Disk(file))
    }

    /// The whole body, once there is room to read it.
    pub async fn finish(self, is_compressed: bool) -> io::Result<Bytes> {
        let decoded = self.length.saturating_mul(if is_compressed { EXPANSION } else { 1 });
        super::wait_for_room(super::cost_of_body(decoded)).await;
        Ok(match self.place {
            Place::Piece(bytes) => bytes,
            Place::Memory(bytes) => bytes.into(),
            Place::Disk(mut file) => {
                let mut bytes = Vec::with_capacity(self.length);
                file.rewind()?;
                file.read_to_end(&mut bytes)?;
                bytes.into()
            }
        })
    }
}
