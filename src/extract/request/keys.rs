//! What each key of a request does, from `method` on.

use std::sync::Arc;

use http::Method;
use minijinja::Value;
use minijinja::value::ValueKind;

use super::draft::{Draft, callback, cookies, headers};
use super::render::render;
use crate::extract::{ValueError, data, query_string};
use crate::model::{Name, Secret};

/// Takes a value that is not null.
type Setter = fn(&mut Draft, &Value) -> Result<(), ValueError>;

pub const KEYS: &[(&str, Setter)] = &[
    ("method", |draft, value| method(value).map(|method| draft.details.method = Some(method))),
    ("query", |draft, value| query_string::params(value).map(|query| draft.query = query)),
    ("headers", |draft, value| headers(value).map(|headers| draft.details.headers = headers)),
    ("cookies", |draft, value| cookies(value).map(|cookies| draft.details.cookies = cookies)),
    ("formdata", |draft, value| query_string::params(value).map(|form| draft.form = Some(form))),
    ("body", Draft::set_body),
    ("callback", |draft, value| known_callback(draft, value).map(|name| draft.details.callback = Some(name))),
    ("errback", |draft, value| known_callback(draft, value).map(|name| draft.details.errback = Some(name))),
    ("meta", set_meta),
    ("priority", |draft, value| within(value, "a priority of 32 bits", |_| true).map(|rank| draft.priority = rank)),
    ("dont_filter", |draft, value| flag(value).map(|on| draft.details.dont_filter = on)),
    ("dont_redirect", |draft, value| flag(value).map(|on| draft.details.dont_redirect = on)),
    ("dont_retry", |draft, value| flag(value).map(|on| draft.details.dont_retry = on)),
    ("dont_cache", |draft, value| flag(value).map(|on| draft.details.dont_cache = on)),
    ("dont_merge_cookies", |draft, value| flag(value).map(|on| draft.details.dont_merge_cookies = on)),
    ("handle_httpstatus_list", |draft, value| statuses(value).map(|list| draft.details.handle_httpstatus_list = list)),
    ("download_timeout", |draft, value| seconds(value).map(|limit| draft.details.download_timeout = Some(limit))),
    ("proxy", |draft, value| data::scalar_text(value).map(|url| draft.details.proxy = Some(Secret::new(url)))),
    ("cookiejar", |draft, value| data::scalar_text(value).map(|jar| draft.details.cookiejar = Some(jar.into()))),
    ("sitemap", set_sitemap),
    ("render", |draft, value| render(value).map(|render| draft.details.render = render)),
];

fn method(value: &Value) -> Result<Name, ValueError> {
    let name = data::scalar_text(value)?;
    let method = Method::from_bytes(name.to_ascii_uppercase().as_bytes());
    Ok(method
        .map_err(|_| ValueError::invalid(format!("{} is not an HTTP method", data::quote(&name))))?
        .as_str()
        .into())
}

fn known_callback(draft: &Draft, value: &Value) -> Result<Name, ValueError> {
    Ok(callback(&draft.callbacks, &data::scalar_text(value)?)?)
}

fn set_meta(draft: &mut Draft, value: &Value) -> Result<(), ValueError> {
    let serde_json::Value::Object(meta) = data::to_json(value)? else {
        return Err(ValueError::expected("a table", value));
    };
    draft.details.meta = Some(Arc::new(meta));
    Ok(())
}

fn set_sitemap(draft: &mut Draft, value: &Value) -> Result<(), ValueError> {
    let details = &mut draft.details;
    details.is_optional = value.as_str() == Some("optional");
    details.sitemap = details.is_optional || flag(value)?;
    details.render.take_if(|_| details.sitemap);
    Ok(())
}

pub(super) fn flag(value: &Value) -> Result<bool, ValueError> {
    (value.kind() == ValueKind::Bool)
        .then(|| value.is_true())
        .ok_or_else(|| ValueError::expected("true or false", value))
}

fn within<T: TryFrom<i64>>(value: &Value, expected: &'static str, fits: fn(&T) -> bool) -> Result<T, ValueError> {
    T::try_from(data::integer(value)?).ok().filter(fits).ok_or_else(|| ValueError::expected(expected, value))
}

fn statuses(list: &Value) -> Result<Vec<u16>, ValueError> {
    let status = |value| within(&value, "an HTTP status", |status| (100..1000).contains(status));
    data::one_or_many(list.clone())?.map(status).collect()
}

fn seconds(value: &Value) -> Result<f64, ValueError> {
    let seconds = data::scalar_text(value)?.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds));
    seconds.ok_or_else(|| ValueError::expected("a number of seconds", value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_schema_has_every_key() {
        let schema = crate::spider::schema();
        let request = &schema["properties"]["start"]["anyOf"][1]["properties"];
        assert!(super::KEYS.iter().all(|(name, _)| request.get(name).is_some()));
    }
}
