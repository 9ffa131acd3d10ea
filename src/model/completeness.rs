//! What feeds and other sinks are told of a crawl's verdict.

/// How much of a crawl's result a sink holds, which decides whether it may replace an earlier crawl's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completeness {
    /// The crawl succeeded (exit code 0).
    Whole,
    /// It finished with gaps (exit code 4). Its result may replace an older one only if it is nearly as large.
    Gaps,
    /// `closespider_pagecount` ended it before it found an item. That is no failure, but it replaces nothing.
    Empty,
    /// It failed, was interrupted, or did not meet `[expect]`.
    Incomplete,
}
