//! A bound on what a reader makes of its input.

use std::cell::Cell;

/// About what a member of an object costs, apart from its key and its text.
pub(super) const VALUE_BYTES: usize = 128;

/// Any input may grow to this size, and by this factor on top: room for a CSV file of one-letter cells.
const FREE_BYTES: usize = 64 << 20;
const GROWTH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the result would take far more memory than its source, over {GROWTH} times as much")]
pub struct OverBudget;

/// The bytes that a reader may still use. Column names, spans and references are all repeated in the result, so
/// without this a small page could fill the memory.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub fn for_input(text: &str) -> Self {
        Self(Cell::new(FREE_BYTES.saturating_add(text.len().saturating_mul(GROWTH))))
    }

    /// For one of any number of parts of a page, which cannot each have the allowance of a whole input.
    pub fn for_nodes(count: usize) -> Self {
        Self(Cell::new(count.saturating_mul(VALUE_BYTES * 32)))
    }

    pub fn spend(&self, bytes: usize) -> Result<(), OverBudget> {
        self.0.set(self.0.get().checked_sub(bytes).ok_or(OverBudget)?);
        Ok(())
    }
}
