//! What a page asks of crawlers in `<meta name="robots">`, in `X-Robots-Tag` and with `rel="nofollow"`.

use foldhash::HashMap;
use url::Position;

use super::data::Element;
use super::page::Page;
use crate::model::Output;
use crate::parse::Format;
use crate::stats::{Counter, Stats};

/// The names by which a page addresses this crawler.
const NAMES: [&str; 2] = ["robots", "crawl"];
/// Directives that take a value after a colon, where any other word before a colon names a crawler.
const WITH_VALUES: [&str; 4] = ["max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"];

/// The page's directives in lower case. `none` is given as the two that it stands for.
pub fn directives(page: &Page) -> Vec<String> {
    let headers = page.response.headers.get_all("x-robots-tag").into_iter().filter_map(|value| value.to_str().ok());
    let mut lists: Vec<_> = headers.filter_map(|header| for_this_crawler(header.to_ascii_lowercase())).collect();
    if let Some(root) = html_tree(page) {
        let metas = root.node().descendants().filter(|node| node.name() == "meta");
        let is_for_us = |name: &str| NAMES.iter().any(|own| own.eq_ignore_ascii_case(name.trim()));
        let metas = metas.filter(|meta| meta.attr("name").is_some_and(|name| is_for_us(&name)));
        lists.extend(metas.filter_map(|meta| Some(meta.attr("content")?.to_ascii_lowercase())));
    }
    let entries = lists.iter().flat_map(|list| list.split([',', ';'])).map(str::trim);
    let words =
        entries.flat_map(|entry| if entry.contains(':') { vec![entry] } else { entry.split_whitespace().collect() });
    words
        .flat_map(|word| if word == "none" { vec!["noindex", "nofollow"] } else { vec![word] })
        .map(str::to_owned)
        .collect()
}

fn for_this_crawler(header: String) -> Option<String> {
    match header.split_once(':').map(|(name, rest)| (name.trim(), rest)) {
        Some((name, rest)) if !name.contains(',') && !WITH_VALUES.contains(&name) => {
            NAMES.contains(&name).then(|| rest.to_owned())
        }
        _ => Some(header),
    }
}

fn html_tree<'p>(page: &'p Page) -> Option<&'p Element> {
    (page.format == Format::Html).then(|| Element::of(page.root())).flatten()
}

/// Takes out of `output` the items and links that `page` asks crawlers to leave alone, and counts them.
pub fn obey(page: &Page, output: &mut Output, stats: &Stats) {
    let directives = directives(page);
    let says = |wanted: &str| directives.iter().any(|directive| directive == wanted);
    if says("noindex") && !output.items.is_empty() {
        output.items.clear();
        stats.skip(Counter::Noindex, "pages marked noindex (robots_meta_obey)", page.response.request.shown_url());
    }
    let Some(root) = html_tree(page).filter(|_| !output.requests.is_empty()) else { return };
    let (mut links, is_all_nofollow) = (Vec::new(), says("nofollow"));
    root.node().links(&["a".to_owned(), "area".to_owned()], &["href".to_owned()], |_, link| links.push(link));
    if !is_all_nofollow && !links.iter().any(|link| link.nofollow) {
        return;
    }
    // A URL may be followed if any one link to it allows that.
    let mut is_allowed = HashMap::default();
    for link in links {
        if let Some(url) = page.base().resolve(&link.value) {
            *is_allowed.entry(url[..Position::AfterQuery].to_owned()).or_insert(false) |=
                !(is_all_nofollow || link.nofollow);
        }
    }
    output.requests.retain(|request| {
        let is_refused =
            !request.details.dont_filter && is_allowed.get(&request.url[..Position::AfterQuery]) == Some(&false);
        if is_refused {
            stats.skip(Counter::Nofollow, "links marked nofollow (robots_meta_obey)", request.shown_url());
        }
        !is_refused
    });
}
