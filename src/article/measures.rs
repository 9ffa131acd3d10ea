//! Sums over runs of blocks, and the scales on which a number becomes a feature's byte.

use std::ops::Range;

/// Running totals, which give the sum over any run of blocks at once.
pub struct Totals(Vec<f32>);

impl Totals {
    pub fn of(count: usize, value: impl Fn(usize) -> f32) -> Self {
        let running = (0..count).scan(0.0_f64, |sum, at| {
            *sum += f64::from(value(at));
            Some(*sum as f32)
        });
        Self([0.0].into_iter().chain(running).collect())
    }

    #[inline]
    pub fn over(&self, blocks: &Range<usize>) -> f32 {
        self.0[blocks.end] - self.0[blocks.start]
    }

    pub fn all(&self) -> f32 {
        self.0[self.0.len() - 1]
    }
}

/// An amount on a logarithmic scale, with four steps to each doubling.
#[inline]
pub fn size(amount: f32) -> u8 {
    // A float's exponent and the top of its mantissa are such a scale.
    (((amount.max(0.0) + 1.0).to_bits() >> 21) - (127 << 2)).min(255) as u8
}

/// A part of a whole in 60 steps, from 1. With no whole it is 0.
#[inline]
pub fn share(part: f32, whole: f32) -> u8 {
    if whole > 0.0 { (1.5 + (part / whole).clamp(0.0, 1.0) * 60.0) as u8 } else { 0 }
}

/// A sum of words' weights, around 128.
#[inline]
pub fn signed(log_odds: f32) -> u8 {
    (128.5 + log_odds * 12.0) as u8
}

/// How far `at` is from `origin`, around 128.
#[inline]
pub fn offset(at: f32, origin: f32) -> u8 {
    if at < origin { 128 - size(origin - at).min(127) } else { 128 + size(at - origin).min(127) }
}
