//! The API behind a rendered page: the request, among those that its scripts made, whose answer has the examples.

use std::sync::Arc;

use url::Url;

use super::Example;
use super::data::{Columns, JsonList};
use crate::extract::is_template;
use crate::model::{Fetched, Request, RequestOptions, Response, holds_secret};
use crate::parse::json;

/// A header with one of these in its name may be a credential, or good for one session only. It is not copied.
const PRIVATE_HEADERS: [&str; 8] = ["auth", "token", "key", "secret", "session", "csrf", "xsrf", "cookie"];

/// That request as a spider with no browser would make it.
pub fn api_request(page: &Response, examples: &[Example]) -> Option<Request> {
    let answered =
        page.rendering.iter().flat_map(|rendering| &rendering.fetched).filter(|fetched| fetched.status == Some(200));
    let holding = answered.filter_map(|fetched| Some((records_with(fetched.json.as_deref()?, examples)?, fetched)));
    // Of a list's pages, the first is the one to start from.
    let (_, fetched) = holding.reduce(|best, other| if other.0 > best.0 { other } else { best })?;
    plain_request(fetched)
}

/// How many records JSON has of the kind that has all the examples.
pub fn records_with(text: &str, examples: &[Example]) -> Option<usize> {
    let json = json::parse(text).ok().filter(|_| !examples.is_empty())?;
    let in_list = JsonList::holding(&json, examples).map(|list| list.records.len());
    in_list.or_else(|| Columns::of_json(&[&json]).holds(examples).then_some(1))
}

fn plain_request(Fetched { url, method, request_headers, request_body, .. }: &Fetched) -> Option<Request> {
    let can_be_written = |text: &str| !is_template(text) && !holds_secret(text.as_bytes());
    let is_public = |(name, value): &&(String, String)| {
        can_be_written(value) && !PRIVATE_HEADERS.iter().any(|word| name.contains(word))
    };
    let details = RequestOptions {
        method: (method != "GET").then(|| method.as_str().into()),
        headers: request_headers
            .iter()
            .filter(is_public)
            .map(|(name, value)| (name.clone(), Some(value.clone())))
            .collect(),
        body: request_body.clone(),
        ..RequestOptions::default()
    };
    let is_query = matches!(method.as_str(), "GET" | "POST")
        && str::from_utf8(request_body).is_ok_and(can_be_written)
        && can_be_written(url);
    Some(Request::new(Url::parse(url).ok().filter(|_| is_query)?, Arc::new(details)))
}
