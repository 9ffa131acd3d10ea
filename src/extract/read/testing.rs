//! Helpers for the readers' tests.

/// Up to `most` of the pieces, in random order.
pub fn soup(rng: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}
