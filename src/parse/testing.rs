//! Helpers for the readers' tests.

use encoding_rs::Encoding;

use super::LinkBase;
use crate::document::{Document, Node};

/// Up to `most` of the pieces, in random order.
pub fn soup(rng: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

pub fn page(html: &str) -> Document {
    Document::html(html.into()).unwrap()
}

/// The first element with that tag name.
pub fn first<'d>(page: &'d Document, name: &str) -> Node<'d> {
    page.root().descendants().find(|node| node.name() == name).unwrap()
}

/// The base of `page`, as if it came from `http://shop.test/a/page?old=1`.
pub fn base(page: &Document, encoding: &'static Encoding) -> LinkBase {
    LinkBase::new(&"http://shop.test/a/page?old=1".parse().unwrap(), page.base_href().as_deref(), encoding)
}
