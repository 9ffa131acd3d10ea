//! A site of numbered pages, for tests that must account for every one.

use std::time::Duration;

use serde_json::Value;

use super::{Site, links};

/// Crawls a [`tree`], with an item for each page.
pub const TREE: &str = "start_urls = 'SITE/0'\nparse = { follow = 'a', fields.n = { css = 'h1', type = 'int' } }\n";

/// The pages `/0` to `/count-1`. Each links to its three children and back to the root.
pub fn tree(count: u64, latency: Duration) -> Site {
    let site = Site::new();
    site.route("*", move |hit| {
        std::thread::sleep(latency);
        let number: u64 = hit.target[1..].parse().unwrap();
        format!(
            "<h1>{number}</h1>{}",
            links((3 * number + 1..=3 * number + 3).filter(|&child| child < count).chain([0]))
        )
    });
    site
}

/// The items' numbers, sorted.
pub fn numbers(items: &[Value]) -> Vec<u64> {
    let mut numbers: Vec<_> = items.iter().map(|item| item["n"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}
