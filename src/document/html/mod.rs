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

use super::tree::{TooLarge, Tree};

/// The fast route has met something that it does not implement.
#[derive(Debug)]
struct Flagged;

type Built<T = ()> = Result<T, Flagged>;

pub(super) fn parse(source: &str) -> Result<Tree, TooLarge> {
    builder::parse(source).or_else(|Flagged| fallback::parse(source))
}

#[cfg(test)]
mod tests;
