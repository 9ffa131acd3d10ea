//! Holds the fast route to html5ever's result, for the property tests and the fuzzer.

use std::fmt::Write;

use super::{builder, fallback};
use crate::document::Document;
use crate::document::tree::{FOREIGN, Tree};

/// Everything that a query can see of a tree.
fn outline(source: &str, tree: Tree) -> String {
    let document = Document::new(source.into(), tree, false);
    let mut out = String::new();
    for node in document.root().descendants() {
        let (indent, slot) = ("  ".repeat(node.ancestors().count()), node.slot());
        let marks = (node.is_implied(), slot.flags & FOREIGN != 0, slot.end);
        match node.is_element() {
            true => writeln!(out, "{indent}{} {:?} {marks:?}", node.name(), node.attrs().collect::<Vec<_>>()),
            false => writeln!(out, "{indent}{:?} {:?}", slot.kind, node.raw_text()),
        }
        .unwrap();
    }
    out
}

/// Returns whether the fast route took the page.
pub fn assert_routes_agree(source: &str) -> bool {
    let Ok((fast, _)) = builder::parse(source, None) else { return false };
    let (fast, complete) = (outline(source, fast), outline(source, fallback::parse(source).unwrap()));
    assert!(fast == complete, "{source:?}\nfast:\n{fast}\ncomplete:\n{complete}");
    true
}
