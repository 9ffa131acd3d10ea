//! What the targets in `tests/fuzz` run: each of our own parsers, on any bytes. A panic is a finding.

use crate::document::{self, Document, Query};
use crate::downloader::{Repairer, RobotsRules};
use crate::parse::{self, Conversion, ConversionOptions};

const PAGE: &str = "<div id=a class='x y' lang=en><p>one<i n=2>two</i></p><!--c--><table><tr><td>3<td><a href=b>4";

/// Both routes to the tree must agree, and whatever reads a tree must cope with this one.
pub fn html(bytes: &[u8]) {
    let source = String::from_utf8_lossy(bytes);
    document::assert_routes_agree(&source);
    document::decode(bytes, None, document::Syntax::Html);
    document::scan_links(&source, &["*".into()], &["*".into()], drop);
    if let Ok(page) = Document::html(source.into()) {
        _ = (page.root().text(), page.root().html(), parse::app_state(&page));
    }
}

/// XML recovers from every error.
pub fn xml(bytes: &[u8]) {
    if let Ok(page) = Document::xml(String::from_utf8_lossy(bytes).into()) {
        _ = (page.root().text(), page.root().html());
        assert!(page.root().descendants().all(|node| node.parent().is_some_and(|parent| parent.contains(node))));
    }
}

/// A CSS selector or an XPath expression.
pub fn query(bytes: &[u8]) {
    let (text, page) = (String::from_utf8_lossy(bytes), Document::html(PAGE.into()).expect("a small page"));
    for query in [Query::css(&text), Query::xpath(&text)].into_iter().flatten() {
        _ = query.all(page.root());
    }
}

/// What is read from a JavaScript literal must be JSON that reads the same again.
pub fn literal(bytes: &[u8]) {
    if let Ok(value) = parse::json::find_literal(&String::from_utf8_lossy(bytes)) {
        assert_eq!(parse::json::parse(&value.to_string()).ok(), Some(value));
    }
}

/// An HTTP/1 response, in pieces whose size the first byte gives.
pub fn http1(bytes: &[u8]) {
    let Some((piece_size, response)) = bytes.split_first() else { return };
    let mut repairer = Repairer::default();
    for piece in response.chunks(usize::from(*piece_size) + 1).chain([&[][..]]) {
        repairer.feed(piece);
    }
    assert!(repairer.is_done());
}

/// A path on the first line, and then a robots.txt.
pub fn robots(bytes: &[u8]) {
    let (path, file) = bytes.split_at(memchr::memchr(b'\n', bytes).unwrap_or(0));
    RobotsRules::parse(file, &["crawl".into()]).allow(&String::from_utf8_lossy(path));
}

/// Numbers and dates.
pub fn values(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for name in parse::TYPE_NAMES {
        _ = Conversion::new(name, ConversionOptions::default()).map(|conversion| conversion.apply_text(&text, &()));
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    /// The seeds include every input that has ever made a target fail.
    #[test]
    fn every_target_passes_its_seeds() {
        let targets = ["html", "xml", "query", "literal", "http1", "robots", "values"];
        let functions =
            [super::html, super::xml, super::query, super::literal, super::http1, super::robots, super::values];
        for (target, run) in targets.into_iter().zip(functions) {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/seeds").join(target);
            folder.read_dir().unwrap().for_each(|seed| run(&std::fs::read(seed.unwrap().path()).unwrap()));
        }
    }
}
