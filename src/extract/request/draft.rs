//! A request in the making, whether a spider file or a program describes it.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use minijinja::Value;
use minijinja::value::ValueKind;
use url::Url;

use super::Prepared;
use super::keys::KEYS;
use crate::extract::ValueError;
use crate::extract::data;
use crate::extract::query_string::{self, Params};
use crate::model::{Name, Request, RequestOptions};
use crate::parse::Submission;
use crate::template::{Diagnostic, Rendered};

const FORM_TYPE: &str = "application/x-www-form-urlencoded";

#[derive(Clone)]
pub struct Draft {
    pub details: RequestOptions,
    /// Whether a null was inserted where that means no request.
    pub has_null: bool,
    pub(super) priority: i32,
    pub(super) query: Params,
    pub(super) form: Option<Params>,
    has_body: bool,
    /// Headers that the body calls for, unless the request sets them itself.
    implied_headers: Vec<(&'static str, String)>,
    pub(super) callbacks: Arc<[Name]>,
}

impl Draft {
    /// `callbacks` are the names that `callback` and `errback` may take.
    pub fn new(details: RequestOptions, callbacks: Arc<[Name]>) -> Self {
        let (has_null, priority, query, form, has_body, implied_headers) = Default::default();
        Self { details, has_null, priority, query, form, has_body, implied_headers, callbacks }
    }

    /// Sets one key. A null leaves it as it was.
    pub fn set(&mut self, key: &str, Rendered { value, has_null }: &Rendered) -> Result<(), ValueError> {
        self.has_null |= (*has_null && key != "meta") || (key == "body" && value.is_none());
        if value.is_none() || self.has_null {
            return Ok(());
        }
        let row = KEYS.iter().find(|(name, _)| *name == key);
        let (_, set) = row.ok_or_else(|| ValueError::invalid(format!("unknown request key {}", data::quote(key))))?;
        set(self, value)?;
        if let Some(meta) = self.details.meta.as_ref().filter(|_| *has_null) {
            self.details.partial = meta.keys().map(|name| format!("meta.{name}").into()).collect();
        }
        Ok(())
    }

    pub(super) fn set_body(&mut self, body: &Value) -> Result<(), ValueError> {
        self.has_body = true;
        self.details.body = data::text(body)?.into_owned().into();
        if data::is_list(body) || body.kind() == ValueKind::Map {
            self.implied_headers.push(("Content-Type", "application/json".into()));
            self.implied_headers.push(("Accept", "application/json, text/javascript, */*; q=0.01".into()));
        }
        Ok(())
    }

    /// The `formdata`, to lay over the fields of a page's form.
    pub(super) fn take_form(&mut self) -> Params {
        self.form.take().unwrap_or_default()
    }

    /// Takes on a filled form, and gives its URL. A `method` of the request's own moves the fields where it needs them.
    pub(super) fn submit(&mut self, submission: Submission) -> Result<Url, ValueError> {
        let Submission { mut url, method, content_type, body } = submission;
        let is_get = |method: &str| method == "GET";
        match (is_get(method.as_str()), is_get(self.details.method.get_or_insert_with(|| method.as_str().into()))) {
            (true, true) => {}
            (true, false) => {
                self.details.body = url.query().unwrap_or_default().into();
                self.implied_headers.push(("Content-Type", FORM_TYPE.into()));
                url.set_query(None);
            }
            (false, true) if content_type.as_deref().is_some_and(|given| given.starts_with(FORM_TYPE)) => {
                query_string::replace(&mut url, &String::from_utf8_lossy(&body));
            }
            (false, true) => return Err(ValueError::invalid("this form's encoding cannot be sent by GET")),
            (false, false) => {
                self.details.body = body;
                self.implied_headers.extend(content_type.map(|given| ("Content-Type", given)));
            }
        }
        Ok(url)
    }

    /// Whether a child of a request with these details takes anything from it.
    pub(super) fn inherits_from(parent: &RequestOptions, passes_fields: bool) -> bool {
        let has_fields = passes_fields && !parent.fields.is_empty();
        has_fields || parent.meta.is_some() || parent.proxy.is_some() || parent.cookiejar.is_some()
    }

    /// The request without its `query`, to use for other URLs; `None` if it asks for a sitemap or sends a form.
    pub fn for_any_page(self) -> Option<Prepared> {
        let is_page = !self.details.sitemap && !self.has_body && self.form.is_none();
        is_page.then(|| Self { query: Params::default(), ..self }.finish(None, false))
    }

    pub fn finish(self, parent: Option<&Request>, passes_fields: bool) -> Prepared {
        let Self { mut details, priority, query, form, has_body, mut implied_headers, .. } = self;
        let method = details.method.take().or_else(|| (has_body || form.is_some()).then(|| "POST".into()));
        details.method = method.filter(|method| **method != *"GET");
        let mut form_query = form.map(|form| query_string::form(&form));
        if let Some(form) = form_query.take_if(|_| details.method.as_deref().is_some_and(|method| method != "HEAD")) {
            details.body = form.into();
            implied_headers.push(("Content-Type", FORM_TYPE.into()));
        }
        for (name, value) in implied_headers {
            if !details.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)) {
                details.headers.push((name.into(), Some(value)));
            }
        }
        if let Some(parent) = parent {
            inherit(&mut details, &parent.details, passes_fields);
        }
        Prepared { details: Arc::new(details), priority, form_query, query }
    }
}

fn inherit(details: &mut RequestOptions, parent: &RequestOptions, passes_fields: bool) {
    let is_passed_on = |name: &&Name| match name.strip_prefix("meta.") {
        Some(key) => !details.meta.as_ref().is_some_and(|own| own.contains_key(key)),
        None => passes_fields && details.fields.get(name).is_none(),
    };
    let partial: Vec<_> = parent.partial.iter().filter(is_passed_on).cloned().collect();
    let unknown: Vec<_> = parent.unknown_meta.iter().filter(is_passed_on).cloned().collect();
    details.partial.extend(partial);
    details.unknown_meta.extend(unknown);
    details.proxy = details.proxy.take().or_else(|| parent.proxy.clone());
    details.cookiejar = details.cookiejar.take().or_else(|| parent.cookiejar.clone());
    details.meta = match (details.meta.take(), &parent.meta) {
        (Some(own), Some(inherited)) => {
            let mut meta = (**inherited).clone();
            meta.extend(Arc::unwrap_or_clone(own));
            Some(Arc::new(meta))
        }
        (own, inherited) => own.or_else(|| inherited.clone()),
    };
    if passes_fields && !parent.fields.is_empty() {
        let own = std::mem::replace(&mut details.fields, parent.fields.clone());
        own.iter().for_each(|(name, value)| details.fields.set(name.clone(), value.clone()));
        details.fields.copy_unknown_from(&own);
    }
}

/// The known callback of that name.
pub fn callback(known: &[Name], name: &str) -> Result<Name, Diagnostic> {
    known
        .iter()
        .find(|known| ***known == *name)
        .cloned()
        .ok_or_else(|| Diagnostic::not_among("callback", name, &known.iter().map(|known| &**known).collect::<Vec<_>>()))
}

/// Names and values, where null removes a header. The errors never quote a value, which may be a token.
pub fn headers(table: &Value) -> Result<Vec<(String, Option<String>)>, ValueError> {
    let header = |(name, value): (String, Value)| {
        HeaderName::try_from(&name).map_err(|_| format!("{} is not a valid header name", data::quote(&name)))?;
        let value = (!value.is_none()).then(|| data::texts(&value)).transpose()?.map(|values| values.join(", "));
        match value.as_deref().map(HeaderValue::from_str) {
            Some(Err(_)) => Err(ValueError::invalid(format!(
                "the header {name} would hold a line break or another control character"
            ))),
            _ => Ok((name, value)),
        }
    };
    data::entries(table)?.into_iter().map(header).collect()
}

/// Names and values, without the null ones.
pub fn cookies(table: &Value) -> Result<Vec<(String, String)>, ValueError> {
    let cookie = |(name, value): (String, Value)| {
        let value = data::scalar_text(&value)?.into_owned();
        let breaks_out = |c: char| c == ';' || c.is_control();
        if name.is_empty() || name.contains('=') || name.contains(breaks_out) || value.contains(breaks_out) {
            return Err(ValueError::invalid(format!(
                "the cookie {} has a `;` or a control character, or no proper name",
                data::quote(&name)
            )));
        }
        Ok((name, value))
    };
    data::entries(table)?.into_iter().filter(|(_, value)| !value.is_none()).map(cookie).collect()
}
