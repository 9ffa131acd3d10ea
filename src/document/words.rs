//! Searches eight bytes at a time. Names and attribute values are too short to repay a call to `memchr`.

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;

/// Eight bytes of text, the first in the lowest bits.
#[derive(Clone, Copy)]
pub(super) struct Word(u64);

impl Word {
    #[inline]
    fn at(bytes: &[u8], start: usize) -> Option<Word> {
        bytes.get(start..)?.first_chunk().map(|chunk| Word(u64::from_le_bytes(*chunk)))
    }

    /// Marks the bytes below an ASCII `bound`. Only the first mark is reliable.
    #[inline]
    pub fn below(self, bound: u8) -> u64 {
        self.0.wrapping_sub(ONES * u64::from(bound)) & !self.0 & HIGH_BITS
    }

    /// Marks the bytes equal to `byte`. Only the first mark is reliable.
    #[inline]
    pub fn equal(self, byte: u8) -> u64 {
        Word(self.0 ^ (ONES * u64::from(byte))).below(1)
    }
}

/// The index of the first marked byte; 8 if there is none.
#[inline]
fn first_mark(marks: u64) -> usize {
    marks.trailing_zeros() as usize / 8
}

/// The index of the first byte from `start` on that `mark` marks, or else the length of `bytes`.
#[inline]
pub(super) fn find(bytes: &[u8], mut start: usize, mark: impl Fn(Word) -> u64) -> usize {
    while let Some(word) = Word::at(bytes, start) {
        match mark(word) {
            0 => start += 8,
            marks => return start + first_mark(marks),
        }
    }
    let left = bytes.len().saturating_sub(start);
    let tail = match bytes.last_chunk() {
        Some(last) => u64::from_le_bytes(*last).unbounded_shr(64 - 8 * left as u32),
        None => bytes[bytes.len() - left..].iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    };
    (start + first_mark(mark(Word(tail)))).min(bytes.len())
}
