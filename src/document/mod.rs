//! Bytes to a tree, and CSS and XPath over it. No I/O.
//!
//! HTML and XML fill the same flat tree, whose strings are ranges of the page, decoded when they are read.

mod attributes;
mod charset;
mod excerpt;
mod form_owner;
mod html;
mod inspect;
mod lazy;
mod links;
mod node;
mod query;
mod reach;
mod refresh;
mod serialize;
mod tag;
mod text;
mod tree;
mod words;
mod writer;
mod xml;

pub use charset::{Decoded, Syntax, decode, decode_checked};
#[cfg(any(test, fuzzing))]
pub use html::differential::assert_routes_agree;
pub use inspect::attribute_hides;
pub use lazy::LazyDocument;
pub use links::{Link, scan_links};
pub use node::{Node, NodeId};
pub use query::{Match, Query, is_xpath};
pub use reach::Reach;
pub use refresh::{may_refresh, meta_refresh, read_refresh};
pub use text::collapse_whitespace;
pub use tree::{Document, TooLarge};

#[cfg(test)]
mod tests;
