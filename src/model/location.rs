//! Positions in spider files, which outlive compilation so that a run-time warning can point at its line.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The text of a file that a user wrote.
#[derive(Debug)]
pub struct Source {
    /// The path as messages show it.
    pub path: String,
    /// The whole file.
    pub text: String,
}

/// A stretch of a [`Source`]. Displays as `FILE:LINE:COLUMN`.
#[derive(Clone, Debug)]
pub struct Location {
    /// The file.
    pub source: Arc<Source>,
    /// Byte offsets into its text.
    pub span: Range<usize>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = &self.source.text[..self.source.text.floor_char_boundary(self.span.start)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        write!(f, "{}:{line}:{column}", self.source.path)
    }
}
