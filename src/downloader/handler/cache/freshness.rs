//! The `rfc9111` policy: what a private cache may store, reuse and revalidate.

use std::time::SystemTime;

use http::header::{
    AGE, CACHE_CONTROL, CONTENT_LENGTH, DATE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, PRAGMA, VARY,
};
use http::{HeaderMap, HeaderValue, Method};
use http_cache_semantics::{CacheOptions, CachePolicy};

use super::store::Entry;
use crate::model::{Fingerprint, Outgoing};

/// Tells apart the requests that a response with these headers says it answers differently.
pub fn variant(response: &HeaderMap, request: &HeaderMap) -> Fingerprint {
    let names =
        response.get_all(VARY).iter().filter_map(|value| value.to_str().ok()).flat_map(|names| names.split(','));
    let values: Vec<_> = names.map(|name| request.get(name.trim()).map_or(&[][..], |value| value.as_bytes())).collect();
    Fingerprint::of(&values.join(&b'\n'))
}

/// An entry keeps nothing of its request, so the present one stands in. The key and the variant say that it may.
fn policy(entry: &Entry, outgoing: &Outgoing) -> (CachePolicy, http::Request<()>) {
    let mut request = http::Request::new(());
    *request.method_mut() = outgoing.request.method().parse().unwrap_or(Method::POST);
    *request.headers_mut() = outgoing.headers.clone();
    let mut response = http::Response::new(());
    *response.status_mut() = entry.status;
    *response.headers_mut() = entry.headers.clone();
    lower_directives(request.headers_mut());
    lower_directives(response.headers_mut());
    response.headers_mut().insert(AGE, age_on_arrival(entry).into());
    let options = CacheOptions { shared: false, ..CacheOptions::default() };
    (CachePolicy::new_options(&request, &response, entry.stored_at, options), request)
}

/// Directives are case-insensitive, but the library knows them only in lower case.
fn lower_directives(headers: &mut HeaderMap) {
    for (_, value) in headers.iter_mut().filter(|(name, _)| *name == CACHE_CONTROL || *name == PRAGMA) {
        if let Ok(lower) = HeaderValue::from_bytes(&value.as_bytes().to_ascii_lowercase()) {
            *value = lower;
        }
    }
}

/// In seconds: the stated `Age`, or the time since `Date` if that is more (RFC 9111, section 4.2.3).
fn age_on_arrival(entry: &Entry) -> u32 {
    let text = |name| entry.headers.get(name)?.to_str().ok().map(str::trim);
    let stated = text(AGE).and_then(|age| age.split(',').next()?.parse::<u128>().ok());
    let date = text(DATE).and_then(|date| httpdate::parse_http_date(date).ok());
    let apparent = date.and_then(|date| entry.stored_at.duration_since(date).ok()).map(|age| age.as_secs().into());
    // The library's arithmetic would overflow on more.
    stated.max(apparent).map_or(0, |age| age.try_into().unwrap_or(u32::MAX))
}

pub fn is_storable(entry: &Entry, outgoing: &Outgoing) -> bool {
    policy(entry, outgoing).0.is_storable()
}

pub fn is_fresh(entry: &Entry, outgoing: &Outgoing) -> bool {
    let (policy, request) = policy(entry, outgoing);
    policy.before_request(&request, SystemTime::now()).satisfies_without_revalidation()
}

/// Whether the entry may stand in when the site fails.
pub fn may_be_stale(entry: &Entry) -> bool {
    let directives = entry.headers.get_all(CACHE_CONTROL).iter().filter_map(|value| value.to_str().ok());
    !directives.map(str::to_ascii_lowercase).any(|text| text.contains("must-revalidate") || text.contains("no-cache"))
}

/// Makes the request conditional on the entry having changed.
pub fn add_validators(entry: &Entry, request: &mut HeaderMap) {
    for (validator, condition) in [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)] {
        if let Some(value) = entry.headers.get(validator) {
            request.insert(condition, value.clone());
        }
    }
}

/// Brings the entry up to date with the headers of a 304.
pub fn refresh(entry: &mut Entry, mut headers: HeaderMap) {
    headers.remove(CONTENT_LENGTH);
    headers.remove(http::header::CONTENT_TYPE);
    entry.headers.remove(AGE);
    entry.headers.remove(DATE);
    entry.headers.extend(headers);
    entry.stored_at = SystemTime::now();
}
