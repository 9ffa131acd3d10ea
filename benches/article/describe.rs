//! The half of `fit.py` that reads pages as `article()` does.

use std::io::{self, BufWriter};

fn main() -> io::Result<()> {
    let view = std::env::args().nth(1).unwrap_or_default();
    crawl::describe_pages(&view, io::stdin().lock(), BufWriter::new(io::stdout().lock()))
}
