//! crawl
fn main() {}
