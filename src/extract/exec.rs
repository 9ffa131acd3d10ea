//! The lines that go to and come from an `exec` callback's program.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::page::Page;
use super::request::{self, Draft};
use super::scope::Context;
use super::{Extractor, ValueError, data};
use crate::model::{Fields, Item, Name, Output, Request, RequestOptions, Response};
use crate::parse::Format;
use crate::stats::Stats;
use crate::template::Rendered;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Answer {
    items: Option<Vec<Fields>>,
    requests: Option<Vec<Json>>,
}

/// What is wrong with a program's answer.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error(r#"expected {{"items": [...], "requests": [...]}}, but got {line}: {why}"#)]
    Answer { line: String, why: serde_json::Error },
    #[error("the spider has no callback `{0}`")]
    Callback(Name),
    #[error("a request needs a `url`, as text")]
    NoUrl,
    #[error("`fields`: {0}")]
    Fields(serde_json::Error),
    #[error(transparent)]
    Request(#[from] ValueError),
}

impl Extractor {
    /// Each `exec` callback with its command.
    pub fn exec_commands(&self) -> Vec<(Name, Vec<String>)> {
        self.callbacks.iter().filter_map(|callback| Some((callback.name.clone(), callback.exec.clone()?))).collect()
    }

    /// The line that tells a program of a response.
    pub fn exec_input(&self, response: &Response) -> String {
        let page = Page::new(response, None);
        let (key, content) = match page.format {
            Format::Binary | Format::Xlsx => ("body", BASE64_STANDARD.encode(&response.body)),
            _ => ("text", page.text().to_string()),
        };
        let line = json!({
            "url": response.request.shown_url(),
            "status": response.status.as_u16(),
            "headers": data::to_json(&data::headers(response.headers.clone())).unwrap_or_default(),
            key: content,
            "meta": response.request.details.meta.clone().unwrap_or_default(),
        });
        line.to_string()
    }

    /// What the program of `callback` made of `response`, from the line that it answered.
    pub fn exec_output(
        &self,
        callback: &Name,
        response: &Response,
        line: &str,
        stats: &Stats,
    ) -> Result<Output, ExecError> {
        let answer: Option<Answer> =
            serde_json::from_str(line).map_err(|why| ExecError::Answer { line: data::quote(line), why })?;
        let Answer { items, requests } = answer.unwrap_or_default();
        let kind = &self.callback(callback).map_err(|_| ExecError::Callback(callback.clone()))?.kind;
        let item = |own: Fields| {
            let mut fields = response.request.details.fields.clone();
            own.iter().for_each(|(name, value)| fields.set(name.clone(), value.clone()));
            Item { kind: kind.clone(), fields }
        };
        let mut output = Output { items: items.into_iter().flatten().map(item).collect(), requests: Vec::new() };
        let page = Page::new(response, None);
        for described in requests.into_iter().flatten() {
            output.requests.extend(self.exec_request(callback, described, &page, &Context::of_page(stats, &page))?);
        }
        Ok(output)
    }

    /// A request is a URL, or an object with `url` and any of a spider file's keys from `method` on.
    fn exec_request(
        &self,
        callback: &Name,
        described: Json,
        page: &Page,
        context: &Context,
    ) -> Result<Option<Request>, ExecError> {
        let keys = match described {
            Json::Object(keys) => keys,
            url => Map::from_iter([("url".to_owned(), url)]),
        };
        let details = RequestOptions { callback: Some(callback.clone()), ..RequestOptions::default() };
        let (mut draft, mut link) = (Draft::new(details, self.callback_names.clone()), None);
        for (key, value) in keys.into_iter().filter(|(_, value)| !value.is_null()) {
            match (key.as_str(), value) {
                ("url", Json::String(url)) => link = Some(url),
                ("url", _) => {}
                ("fields", fields) => {
                    draft.details.fields = serde_json::from_str(&fields.to_string()).map_err(ExecError::Fields)?;
                }
                (key, value) => draft.set(key, &Rendered { value: data::from_json(value), has_null: false })?,
            }
        }
        let url = request::resolve(page.base(), &link.ok_or(ExecError::NoUrl)?, context);
        Ok(url.map(|url| draft.finish(context.request, true).request(url, context.request)))
    }
}
