//! How much a block's words have in common with the rest of the page. Teasers and notices are about something else.

use std::ops::Range;

use super::outline::Outline;

/// Words are hashed into this many buckets; a collision only blurs the measure.
const BUCKETS: usize = 8192;
/// Shorter words are mostly grammar. Longer ones are cut to this length, which drops most endings.
const STEM: usize = 6;
/// The start of a block tells what it is about.
const BYTES_READ: usize = 320;

pub struct Vocabulary {
    stems: Vec<u16>,
    /// Where each block's stems are.
    blocks: Vec<Range<usize>>,
}

impl Vocabulary {
    pub fn of(outline: &Outline<'_>) -> Self {
        let mut stems = Vec::new();
        let blocks = outline.blocks.iter().map(|block| {
            let start = stems.len();
            stems.extend(stems_of(outline.text_of(block)));
            start..stems.len()
        });
        Self { blocks: blocks.collect(), stems }
    }

    /// For each block, the part of its words that `text` has too.
    pub fn shared_with(&self, text: &str) -> Vec<Option<f32>> {
        let mut is_known = vec![false; BUCKETS];
        stems_of(text).for_each(|stem| is_known[usize::from(stem)] = true);
        (0..self.blocks.len()).map(|at| self.mean(at, |stem| is_known[stem].into())).collect()
    }

    /// For each block, the part of its words that other blocks have, each counted by its `weights`.
    pub fn shared_with_others(&self, weights: &[f32]) -> Vec<Option<f32>> {
        let mut uses = vec![0.0; BUCKETS];
        for (stems, weight) in self.blocks.iter().zip(weights) {
            self.stems[stems.clone()].iter().for_each(|stem| uses[usize::from(*stem)] += weight);
        }
        weights.iter().enumerate().map(|(at, own)| self.mean(at, |stem| (uses[stem] - own).min(1.0))).collect()
    }

    fn mean(&self, block: usize, value: impl Fn(usize) -> f32) -> Option<f32> {
        let stems = &self.stems[self.blocks[block].clone()];
        (!stems.is_empty())
            .then(|| stems.iter().map(|stem| value(usize::from(*stem))).sum::<f32>() / stems.len() as f32)
    }
}

fn stems_of(text: &str) -> impl Iterator<Item = u16> {
    let words = text.as_bytes()[..text.len().min(BYTES_READ)].split(|byte| *byte < b'A');
    words.filter_map(|word| word.first_chunk::<STEM>()).map(|stem| {
        // Setting this bit puts an ASCII letter in lower case.
        let packed = stem.iter().fold(0_u64, |packed, byte| packed << 8 | u64::from(byte | 0x20));
        (packed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - BUCKETS.ilog2())) as u16
    })
}
