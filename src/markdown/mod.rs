//! An element as CommonMark, with GitHub's tables.
//!
//! `writer` walks the tree. It gathers each paragraph in `inline`, which escapes it, and hands it to `lines`, which
//! adds the marks of the lists and quotes around it.

mod code;
mod elements;
mod escape;
mod inline;
mod lines;
mod table;
mod writer;

pub use self::code::{code_text, is_line_number};
pub use self::elements::{Role, are_separate_labels, is_anchor_sign, is_invisible, tex_source};
pub use self::table::is_for_layout;
use crate::document::Node;
use crate::parse::LinkBase;

/// All that a reader sees of `node`. Without a base, links stay as they are written.
pub fn markdown(node: Node<'_>, base: Option<&LinkBase>) -> String {
    markdown_without(node, base, &is_invisible)
}

/// `node` without the nodes inside it for which `is_left_out` holds.
pub fn markdown_without(node: Node<'_>, base: Option<&LinkBase>, is_left_out: &dyn Fn(Node<'_>) -> bool) -> String {
    writer::Writer::new(base, is_left_out).document(node)
}

#[cfg(test)]
mod tests;
