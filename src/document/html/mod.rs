//! HTML to the flat tree, by two routes that give the same result.
//!
//! The fast one appends a node for each of lol_html's tokens, following the standard's tree construction. It gives up
//! on the rare markup that it does not implement, such as text between a table's rows, and html5ever parses the page.

mod adoption;
mod body;
mod builder;
#[cfg(any(test, fuzzing))]
pub(super) mod differential;
mod dom;
mod fallback;
mod foreign;
mod stack;
mod tables;
pub(super) mod tokens;

use super::tag::TagSet;
use super::tree::{TooLarge, Tree};

/// The fast route has met something that it does not implement.
#[derive(Debug)]
struct Flagged;

type Built<T = ()> = Result<T, Flagged>;

/// What a tree must hold before the fast route may leave the rest of the page unread.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    /// The tag that starts here in the source.
    pub after: usize,
    pub nodes: usize,
    /// The end of every open element that has one of these tags.
    pub finished: TagSet,
}

pub(super) fn parse(source: &str) -> Result<Tree, TooLarge> {
    parse_until(source, None).map(|(tree, _)| tree)
}

/// The tree, and where the rest of the page starts if it was not read. The rest can only add nodes at the end.
pub(super) fn parse_until(source: &str, stop: Option<Stop>) -> Result<(Tree, Option<usize>), TooLarge> {
    builder::parse(source, stop).or_else(|Flagged| Ok((fallback::parse(source)?, None)))
}

#[cfg(test)]
mod tests;
