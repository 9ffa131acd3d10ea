//! An endless section to measure crawls on, where page N links to pages 2N and 2N + 1.

use std::io::Write;
use std::sync::LazyLock;

use bytes::Bytes;
use http::Response;
use minijinja::context;

use super::catalogue::{BOOKS, for_template};
use super::site::PAGE_SIZE;
use super::templates::{HTML, render, reply};

const LINK: &str = "LINK-GOES-HERE";

/// Each list of books, rendered once and cut where the links go, so that serving a page is little more than a copy.
static LISTS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    let list = |books| {
        let values = context! {
            title => "Benchmark", total => PAGE_SIZE, root => "/", books => for_template(books), next => vec![LINK; 2],
        };
        render("list.html", values).split(LINK).map(String::from).collect()
    };
    BOOKS.chunks(PAGE_SIZE).map(list).collect()
});

pub(super) fn page(number: u64) -> Response<Bytes> {
    let parts = &LISTS[(number % LISTS.len() as u64) as usize];
    let mut body = Vec::with_capacity(parts.iter().map(String::len).sum::<usize>() + 64);
    for (part, child) in parts.iter().zip([Some(0), Some(1), None]) {
        body.extend_from_slice(part.as_bytes());
        if let Some(child) = child {
            write!(body, "/bench/{}", number.wrapping_mul(2) | child).ok();
        }
    }
    reply(HTML, body)
}
