//! What makes two requests the same to the duplicate filter.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashMapExt};
use regex::Regex;
use url::Url;

use crate::model::{Fingerprint, Request, RequestOptions};
use crate::scheduler::Candidate;
use crate::stats::{Counter, Stats};

/// The request's fingerprint, but for session ids. One URL is a different page to another cookie jar, and to a browser.
pub fn identity(request: &Request) -> Fingerprint {
    let details = &request.details;
    let fingerprint = Fingerprint::of_request(request.method(), &without_session_id(&request.url), &details.body);
    if details.cookiejar.is_none() && details.render.is_none() {
        return fingerprint;
    }
    let jar = details.cookiejar.as_deref().unwrap_or_default();
    let in_context =
        Fingerprint::of(&[&fingerprint.0[..], &[details.render.is_some().into()], jar.as_bytes()].concat());
    let in_context = details.render.as_ref().map_or(in_context, |render| render.distinguish(in_context));
    match route(&request.url).filter(|_| details.render.is_some()) {
        Some(route) => Fingerprint::of(&[&in_context.0[..], route.as_bytes()].concat()),
        None => in_context,
    }
}

/// The `#/path` or `#!path` by which a single-page application chooses its view.
fn route(url: &Url) -> Option<&str> {
    url.fragment().filter(|fragment| fragment.starts_with(['/', '!']) && !matches!(*fragment, "/" | "!" | "!/"))
}

/// Servers that see no cookie put a fresh session id into every link, as Java's `;jsessionid=ID` or ASP.NET's `/(S(ID))/`.
pub fn without_session_id(url: &Url) -> Cow<'_, Url> {
    static SESSION_ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u:;(?:jsessionid|phpsessid|sessionid)=)[^/;]*|/\(S\([a-z0-9]{24}\)\)").expect("it is valid")
    });
    if memchr::memchr2(b';', b'(', url.path().as_bytes()).is_none() {
        return Cow::Borrowed(url);
    }
    let Cow::Owned(path) = SESSION_ID.replace_all(url.path(), "") else { return Cow::Borrowed(url) };
    let mut url = url.clone();
    url.set_path(&path);
    Cow::Owned(url)
}

/// Takes out the links that repeat an earlier one on `page`, where only this page can tell what is lost with them.
///
/// The same link twice, as on a picture and on its caption, loses nothing. One with another callback does.
pub fn drop_repeats(links: &mut Vec<Candidate>, page: &Request, stats: &Stats) {
    let is_telling = |link: &Candidate| {
        let details = &link.request.details;
        !details.fields.is_empty() || (!details.from_rule && details.callback != page.details.callback)
    };
    if !links.iter().any(is_telling) {
        return;
    }
    let mut first = HashMap::<Fingerprint, Arc<RequestOptions>>::with_capacity(links.len() + 1);
    if !page.details.dont_filter {
        first.insert(identity(page), page.details.clone());
    }
    links.retain(|link| {
        let (Some(fingerprint), details) = (link.fingerprint, &link.request.details) else { return true };
        let earlier = match first.entry(fingerprint) {
            Entry::Occupied(first) => first.into_mut(),
            Entry::Vacant(place) => {
                place.insert(details.clone());
                return true;
            }
        };
        stats.add(Counter::Duplicates, 1);
        if !details.from_rule && earlier.callback != details.callback {
            let reason = "links to another callback dropped as duplicates (dont_filter = true follows each)";
            stats.skip(Counter::DuplicatesWithCallback, reason, link.request.shown_url());
        } else if !details.fields.is_empty() && details.fields != earlier.fields {
            stats.skip_duplicate_with_fields(link.request.shown_url());
        }
        false
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn session_ids_are_left_out_and_other_parameters_are_not() {
        for (path, plain) in [
            ("/a;jsessionid=0A1B.node1?x=1", "/a?x=1"),
            ("/a;JSESSIONID=1/b;v=2", "/a/b;v=2"),
            ("/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "/a.aspx"),
            ("/a;sid=7", "/a;sid=7"),
            ("/Mercury_(planet)", "/Mercury_(planet)"),
        ] {
            let url = Url::parse(&format!("http://e.test{path}")).unwrap();
            assert_eq!(without_session_id(&url).as_str(), format!("http://e.test{plain}"));
        }
    }
}
