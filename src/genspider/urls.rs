//! What two URLs say of each other: that one is the next page of the other's list, or a page of the same kind.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::page::{Element, Page};
use super::regions::Region;
use super::text::{has_digit, regex, words};
use crate::model::Response;

pub const PAGE_KEYS: &str = "page paged pg pag p pn pagina seite pageno pagenum pagenumber pageindex currentpage";
pub const OFFSET_KEYS: &str = "start offset skip from first st startindex startrow";
pub const CURSOR_KEYS: &str = "cursor after before next token continue continuation marker";
/// A number under one of these names says which thing a page is about.
const SUBJECT_KEYS: &str = "id t tid p topic topics thread threads post posts article articles product products item items \
    chapter view goto date day week month year";
/// A link with one of these words in its address may do something, and is never followed to have a look.
const ACTIONS: &str = "logout logoff signout out delete remove cancel unsubscribe add cart basket checkout buy vote like \
    follow edit reply report download login signin";
/// How many pages of the same kind are looked at.
const LIKE_PAGES: usize = 3;

pub fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether `to` can be the next page of the list at `from`, and not the next thread or a calendar's next day.
pub fn is_next_page(from: &Url, to: &Url) -> bool {
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)\b(?:19|20)\d\d(?:[-/]\d\d?\b){1,2}|\b\d\d?-\d\d?-(?:19|20)\d\d\b"));
    let date = |url: &Url| DATE.find(url.path()).map(|found| found.as_str().to_owned());
    if to.host() != from.host() || to == from || date(to) != date(from) {
        return false;
    }
    if let Some(number) = page_number(to) {
        return page_number(from).map_or(number <= 2, |current| current.checked_add(1) == Some(number)) && number > 0;
    }
    let old = |key: &str| from.query_pairs().find(|(old, _)| old == key).map(|(_, value)| value);
    let changed: Vec<_> = to.query_pairs().filter(|(key, value)| old(key).as_ref() != Some(value)).collect();
    let is_called =
        |key: &str, list: &str| words(key).iter().any(|word| is_in(list, word)) || is_in(list, &words(key).concat());
    let goes_on = |key: &str, value: &str| match value.parse::<u64>() {
        Ok(offset) if is_called(key, OFFSET_KEYS) => offset > old(key).and_then(|old| old.parse().ok()).unwrap_or(0),
        _ => is_called(key, CURSOR_KEYS),
    };
    if changed.iter().any(|(key, value)| goes_on(key, value)) {
        true
    } else if to.path() == from.path() {
        !changed.is_empty() && changed.iter().all(|(key, value)| !is_called(key, SUBJECT_KEYS) && !DATE.is_match(value))
    } else {
        is_next_path(from.path(), to.path())
    }
}

/// The number of a page, where its URL calls it so.
fn page_number(url: &Url) -> Option<u32> {
    static IN_PATH: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i-u)(?:(?:page|pagina|seite|\bpg)[-_/=]?|[-_/]p)(\d+)\b"));
    let is_page_key = |key: &str| {
        words(key).last().is_some_and(|last| is_in(PAGE_KEYS, last)) && !key.contains("per")
            || is_in(PAGE_KEYS, &words(key).concat())
    };
    let in_query = url.query_pairs().filter(|(key, _)| is_page_key(key)).find_map(|(_, value)| value.parse().ok());
    // `p=81724` is a post.
    in_query.or_else(|| IN_PATH.captures(url.path())?[1].parse().ok()).filter(|number| *number < 10_000)
}

/// Whether a path has gained a page's number or an offset, or has the next one.
fn is_next_path(from: &str, to: &str) -> bool {
    let (old, new) = (words(from), words(to));
    let shared = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let number = |word: &String| {
        word.trim_start_matches(char::is_alphabetic).parse::<u32>().ok().filter(|number| *number < 1000)
    };
    let is_of_subject =
        shared.checked_sub(1).is_some_and(|before| is_in(SUBJECT_KEYS, &new[before]) && new[before] != "p");
    let Some(after) = new.get(shared).and_then(number) else { return false };
    match old.get(shared).and_then(number) {
        Some(before) => {
            old[shared + 1..] == new[shared + 1..]
                && !is_of_subject
                && (after == before + 1 || after > before && after % 5 == 0)
        }
        None => new.len() <= old.len() + 2 && old.len() <= shared + 2 && (after == 2 || after % 5 == 0),
    }
}

/// Links from a page about one thing to others of its kind, judged by how their URLs are built.
pub fn like_pages(page: &Page) -> Vec<Url> {
    let is_followable =
        |link: &Element<'_>| link.tag() == "a" && link.attr("rel").is_none_or(|rel| !rel.contains("nofollow"));
    let links = page.root().subtree().filter(is_followable);
    let mut rated: Vec<_> = links
        .filter_map(|link| {
            let url = link.link().filter(is_safe_to_look_at)?;
            Some((link.region() == Region::Boilerplate, differences(page.url(), &url)?, url))
        })
        .collect();
    rated.sort_by_key(|(is_in_menu, differences, _)| (*is_in_menu, *differences));
    let mut urls = Vec::new();
    for (.., url) in rated {
        if urls.len() < LIKE_PAGES && !urls.contains(&url) {
            urls.push(url);
        }
    }
    urls
}

/// Whether no part of a URL is the name of an action, which a logged-in user's request would carry out.
pub fn is_safe_to_look_at(url: &Url) -> bool {
    let parts = url[url::Position::BeforePath..].split(['/', '?', '&', '=', '.']).map(words);
    // A longer part is a title, such as `how-to-add-a-cart`.
    !parts.filter(|part| part.len() <= 3).flatten().any(|word| is_in(ACTIONS, &word))
}

/// In how many places two URLs of the same build differ.
fn differences(ours: &Url, theirs: &Url) -> Option<usize> {
    let keys = |url: &Url| url.query_pairs().map(|(key, _)| key.into_owned()).collect::<Vec<_>>();
    let (our_path, their_path): (Vec<_>, Vec<_>) = (ours.path_segments()?.collect(), theirs.path_segments()?.collect());
    let has_same_keys = keys(ours) == keys(theirs) || theirs.query().is_none() && ours.path() != theirs.path();
    if ours.origin() != theirs.origin() || ours == theirs || our_path.len() != their_path.len() || !has_same_keys {
        return None;
    }
    let extension =
        |segment: &str| segment.rsplit_once('.').map(|(_, end)| end.to_owned()).filter(|end| !has_digit(end));
    let is_deep = our_path.iter().filter(|segment| !segment.is_empty()).count() > 1;
    let mut count = 0;
    for (number, (our, their)) in our_path.iter().zip(&their_path).enumerate().filter(|(_, (our, their))| our != their)
    {
        let is_built_alike = has_digit(our) && has_digit(their) || words(our).len() > 1 && words(their).len() > 1;
        if extension(our) != extension(their)
            || our.is_empty()
            || their.is_empty()
            || !is_built_alike && (number == 0 || !is_deep)
        {
            return None;
        }
        count += if is_built_alike { 1 } else { 2 };
    }
    Some(count)
}

/// The address that a saved page gives as its own.
pub fn saved_from(response: &Response) -> Option<Url> {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| regex(r"<!-- saved from url=\([0-9]+\)([^ ]+) -->"));
    let page = Page::new(response).ok()?;
    let noted = NOTE.captures(page.document.source()).map(|note| note[1].to_owned());
    let places = [("link[rel=canonical]", "href"), ("meta[property='og:url']", "content"), ("base", "href")];
    let declared = places.into_iter().filter_map(|(css, name)| page.root().select(css).first()?.attr(name));
    noted
        .into_iter()
        .chain(declared)
        .filter_map(|text| Url::parse(&text).ok())
        .find(|url| matches!(url.scheme(), "http" | "https"))
}
