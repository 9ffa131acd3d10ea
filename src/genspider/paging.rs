//! How an API goes on to its next page: by a link, a cursor, a page number or an offset.

use serde_json::Value;
use url::Url;

use super::Source;
use super::data::{jmespath, leaves, scalar_text};
use super::text::{is_plain, snake_case, words};
use super::urls::{CURSOR_KEYS, OFFSET_KEYS, PAGE_KEYS, is_in};

const LINK_KEYS: &str = "next next_url next_page next_page_url next_link";
/// The keys under which APIs give a cursor, and the parameter in which they usually take it.
const CURSORS: [(&str, &str); 7] = [
    ("next_cursor", "cursor"),
    ("cursor", "cursor"),
    ("next", "cursor"),
    ("end_cursor", "after"),
    ("after", "after"),
    ("next_page_token", "pageToken"),
    ("next_token", "nextToken"),
];

pub struct Paging {
    pub follow: Source,
    /// The next page, if the way to it is a guess that is to be tried.
    pub guess: Option<Url>,
}

/// `count` is the number of records in `json`, which came from `url`.
pub fn find(json: &Value, url: &Url, count: usize) -> Option<Paging> {
    let mut outer = Vec::new();
    leaves(json, &mut Vec::new(), &mut outer);
    let key_of = |path: &[&str]| {
        path.iter().rev().find(|key| !matches!(**key, "href" | "url")).map(|key| snake_case(key)).unwrap_or_default()
    };
    let is_link =
        |value: &Value| value.as_str().is_some_and(|link| link.starts_with(['/', '?']) || link.starts_with("http"));
    if let Some((path, _)) = outer.iter().find(|(path, value)| is_in(LINK_KEYS, &key_of(path)) && is_link(value)) {
        return Some(Paging { follow: Source::Json(jmespath(path)), guess: None });
    }
    let parameter =
        |names: &str| url.query_pairs().find(|(key, _)| is_plain(key) && is_in(names, &words(key).concat()));
    let number =
        |names: &str| parameter(names).and_then(|(key, value)| Some((key, value.parse::<u32>().ok()? as usize)));
    // Some APIs answer a page past the end with the last one again, so a short page ends the crawl.
    let is_full = format!("(records | length) >= {count}");
    let counting = |key: &str, now: usize, step: usize| {
        let next = format!("{{{{ (meta.position or {now}) + {step} }}}}");
        by_parameter(
            url,
            key,
            &(now + step).to_string(),
            [("when", is_full.clone()), ("meta.position", next.clone())].into(),
            next,
        )
    };
    if let Some((key, page)) = number(PAGE_KEYS) {
        return Some(counting(&key, page, 1));
    } else if let Some((key, offset)) = number(OFFSET_KEYS) {
        return Some(counting(&key, offset, count));
    }
    let cursor = CURSORS.iter().find_map(|(name, usual)| {
        let is_cursor = |value: &Value| value.is_number() || value.as_str().is_some_and(|text| !text.is_empty());
        let (path, value) = outer.iter().find(|(path, value)| key_of(path) == *name && is_cursor(value))?;
        let read = format!("json('{}')", Some(jmespath(path)).filter(|path| !path.contains(['\'', '\\', '}']))?);
        let key = parameter(CURSOR_KEYS).map_or((*usual).into(), |(key, _)| key);
        Some(by_parameter(url, &key, &scalar_text(value), vec![("when", read.clone())], format!("{{{{ {read} }}}}")))
    });
    // The first page often has no number in its URL, and says in its body that there are more.
    let counts_pages = || {
        outer.iter().any(|(path, value)| {
            is_in("page current_page pages total_pages page_count last_page next_page", &key_of(path))
                && value.is_number()
        })
    };
    cursor.or_else(|| counts_pages().then(|| counting("page", 1, 1)))
}

/// Paging that sets the parameter `key` to a `template`, which gives `value` on this page.
fn by_parameter(url: &Url, key: &str, value: &str, more: Vec<(&str, String)>, template: String) -> Paging {
    let mut next = url.clone();
    next.query_pairs_mut()
        .clear()
        .extend_pairs(url.query_pairs().filter(|(other, _)| other != key))
        .append_pair(key, value);
    let mut keys = vec![("url".to_owned(), "{{ response.url }}".to_owned()), (format!("query.{key}"), template)];
    keys.extend(more.into_iter().map(|(key, value)| (key.to_owned(), value)));
    Paging { follow: Source::Keys(keys), guess: Some(next) }
}
