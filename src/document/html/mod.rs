//! HTML to the flat tree, by two routes that give the same result.
//!
//! The fast one appends a node for each of lol_html's tokens, following the standard's tree construction for as long
//! as that only appends. When a page needs more, such as moving nodes, it gives up, and html5ever parses the page.

mod body;
mod builder;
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
