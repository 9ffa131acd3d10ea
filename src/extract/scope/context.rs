//! Everything about one page, request or item that all of its records share.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};

use http::HeaderMap;
use jiff::Timestamp;
use minijinja::Value;
use minijinja::value::ValueKind;
use url::Url;

use super::{EmptyField, Site};
use crate::document::Document;
use crate::extract::ValueError;
use crate::extract::data::{self, Element, null};
use crate::extract::environment::hide_secrets;
use crate::extract::page::Page;
use crate::model::{Fields, Request, without_login};
use crate::stats::Stats;

/// How many parsed texts are kept, so that the fields of a record, or all the records of a page, parse theirs once.
const REMEMBERED: usize = 8;

#[derive(Clone, Copy)]
pub enum RequestPart {
    Url,
    Method,
    Headers,
    Cookies,
    Depth,
    Retries,
    RedirectedFrom,
}

impl RequestPart {
    pub const ALL: [(&str, Self); 7] = [
        ("url", Self::Url),
        ("method", Self::Method),
        ("headers", Self::Headers),
        ("cookies", Self::Cookies),
        ("depth", Self::Depth),
        ("retries", Self::Retries),
        ("redirected_from", Self::RedirectedFrom),
    ];
}

#[derive(Clone, Copy)]
pub enum ResponsePart {
    Url,
    Status,
    Headers,
    Latency,
    Text,
    Doc,
    Fetched,
    Screenshot,
    Member,
    /// `response` itself: a table of all but the body.
    Whole,
}

impl ResponsePart {
    pub const ALL: [(&str, Self); 9] = [
        ("url", Self::Url),
        ("status", Self::Status),
        ("headers", Self::Headers),
        ("latency", Self::Latency),
        ("text", Self::Text),
        ("doc", Self::Doc),
        ("fetched", Self::Fetched),
        ("screenshot", Self::Screenshot),
        ("member", Self::Member),
    ];
}

struct Parsed {
    purpose: String,
    source: Value,
    result: Result<Value, ValueError>,
}

pub struct Context<'a> {
    pub stats: &'a Stats,
    pub request: Option<&'a Request>,
    pub page: Option<&'a Page<'a>>,
    /// The headers that went out, or are about to.
    pub sent_headers: Option<&'a HeaderMap>,
    /// The item in a pipeline, which stands where carried fields would.
    pub item: Option<&'a Fields>,
    pub fixed_now: Option<Timestamp>,
    /// Where empty fields are noted, if someone asked why they are.
    pub explanation: Option<&'a RefCell<Vec<EmptyField>>>,
    /// Counts errors and reads of unknown values, for [`Context::doubting`].
    pub doubts: Cell<u32>,
    meta: OnceCell<Value>,
    fetched: OnceCell<Value>,
    parsed: RefCell<Vec<Parsed>>,
    page_wide: RefCell<Vec<(usize, Result<Value, ValueError>)>>,
    /// Errors that a template got over, which are still to be reported.
    deferred: RefCell<Vec<ValueError>>,
}

impl<'a> Context<'a> {
    /// No request and no page.
    pub fn new(stats: &'a Stats) -> Self {
        let (request, page, sent_headers, item, fixed_now, explanation, meta, parsed, deferred) = Default::default();
        let (page_wide, doubts, fetched) = Default::default();
        Self {
            stats,
            request,
            page,
            sent_headers,
            item,
            fixed_now,
            explanation,
            doubts,
            fetched,
            meta,
            parsed,
            page_wide,
            deferred,
        }
    }

    pub fn of_request(stats: &'a Stats, request: &'a Request, sent_headers: Option<&'a HeaderMap>) -> Self {
        Self { request: Some(request), sent_headers, ..Self::new(stats) }
    }

    pub fn of_page(stats: &'a Stats, page: &'a Page<'a>) -> Self {
        Self::of_request(stats, &page.response.request, None).reading(page)
    }

    pub fn of_item(stats: &'a Stats, item: &'a Fields) -> Self {
        Self { item: Some(item), ..Self::new(stats) }
    }

    /// The same request with that reading of its response.
    pub fn reading(&self, page: &'a Page<'a>) -> Self {
        let sent_headers = Some(&page.response.sent_headers);
        let (doubts, fetched, meta, parsed, page_wide, deferred) = Default::default();
        Self { page: Some(page), sent_headers, doubts, fetched, meta, parsed, page_wide, deferred, ..*self }
    }

    /// The URL for messages; empty if there is no request.
    pub fn shown_url(&self) -> Cow<'a, str> {
        self.request.map(Request::shown_url).unwrap_or_default()
    }

    /// The value, or null in place of an error, which is kept for whoever runs the template to report.
    pub fn null_on_error(&self, result: Result<Value, ValueError>) -> Value {
        result.map_err(|error| self.deferred.borrow_mut().push(error)).unwrap_or_else(|()| null())
    }

    pub fn take_deferred_errors(&self) -> Vec<ValueError> {
        self.deferred.take()
    }

    /// Logs the deferred errors, where there is no crawl to count them in.
    pub fn warn_of_deferred_errors(&self) {
        self.take_deferred_errors().iter().for_each(|error| log::warn!("{}", hide_secrets(&error.to_string())));
    }

    pub fn now(&self) -> Timestamp {
        self.fixed_now.unwrap_or_else(Timestamp::now)
    }

    pub fn carried(&self) -> Option<&'a Fields> {
        self.item.or_else(|| Some(&self.request?.details.fields))
    }

    pub fn meta(&self) -> Value {
        let meta = || self.request.and_then(|request| request.details.meta.as_deref().cloned()).unwrap_or_default();
        self.meta.get_or_init(|| data::from_json(meta().into())).clone()
    }

    pub fn request_part(&self, part: RequestPart) -> Value {
        self.request.map_or_else(null, |request| part.of(request, self.sent_headers))
    }

    pub fn response_part(&self, part: ResponsePart) -> Value {
        let Some(page) = self.page else { return null() };
        match part {
            ResponsePart::Url => page.response.request.shown_url().into(),
            ResponsePart::Status => page.response.status.as_u16().into(),
            ResponsePart::Headers => data::headers(page.response.headers.clone()),
            ResponsePart::Latency => page.response.latency.as_secs_f64().into(),
            ResponsePart::Text => page.text().into(),
            ResponsePart::Doc => page.root().clone(),
            ResponsePart::Fetched => self.fetched.get_or_init(|| fetched(page.response)).clone(),
            ResponsePart::Screenshot => {
                page.response.rendering.as_ref().and_then(|seen| seen.screenshot.clone()).into()
            }
            ResponsePart::Member => page.member.into(),
            ResponsePart::Whole => {
                let parts = ResponsePart::ALL.into_iter().take_while(|(_, part)| !matches!(part, ResponsePart::Text));
                Value::from_pairs(parts.map(|(name, part)| (name, self.response_part(part))))
            }
        }
    }

    /// A link of any scheme, made absolute.
    pub fn resolve(&self, link: &str) -> Option<Url> {
        match (self.page, self.request) {
            (Some(page), _) => page.base().resolve(link),
            (None, request) => {
                Url::options().base_url(request.map(|request| without_login(&request.url)).as_ref()).parse(link).ok()
            }
        }
    }

    /// The result of `parse`, which runs only if `source` was not lately parsed for the same purpose.
    pub fn parse_once(
        &self,
        purpose: &str,
        source: &Value,
        parse: impl FnOnce() -> Result<Value, ValueError>,
    ) -> Result<Value, ValueError> {
        let is_source = |known: &Value| match (Element::of(known), Element::of(source)) {
            (Some(known), Some(source)) => known.is_same(source),
            (None, None) => known.as_str().zip(source.as_str()).is_some_and(|(a, b)| std::ptr::eq(a, b) || a == b),
            _ => false,
        };
        let at = self.parsed.borrow().iter().position(|known| known.purpose == purpose && is_source(&known.source));
        let entry = match at {
            Some(at) => self.parsed.borrow_mut().remove(at),
            None => Parsed { purpose: purpose.to_owned(), source: source.clone(), result: parse() },
        };
        let result = entry.result.clone();
        let mut parsed = self.parsed.borrow_mut();
        parsed.truncate(REMEMBERED - 1);
        parsed.insert(0, entry);
        result
    }

    /// The element itself, or the tree of a text.
    pub fn markup(&self, value: &Value) -> Result<Element, ValueError> {
        let tree = match (Element::of(value), value.kind()) {
            (Some(element), _) => return Ok(element.clone()),
            (_, ValueKind::String | ValueKind::Bytes) => {
                self.parse_once("tree", value, || parse_markup(&data::text(value)?))?
            }
            _ => null(),
        };
        Element::of(&tree).cloned().ok_or_else(|| {
            let found = data::describe(value);
            ValueError::invalid(format!(
                "a selector needs HTML or XML, but this is JSON ({found}); query it with `json`"
            ))
        })
    }

    /// The HTML that an element holds as text, as a feed's `description`, a template script or a `textarea` does.
    pub fn embedded_markup(&self, element: &Element) -> Result<Option<Element>, ValueError> {
        let may_hold = element.is_xml || matches!(element.start_tag().name(), "script" | "textarea");
        if !may_hold || element.subtree().children().any(|child| child.is_element()) {
            return Ok(None);
        }
        let node = element.subtree();
        let text = node.raw_text();
        // In a program, `<` compares, or stands in a string.
        let is_markup = if node.name() == "script" { text.trim_start().starts_with('<') } else { text.contains('<') };
        is_markup.then(|| self.markup(&text.into())).transpose()
    }

    /// The result of `compute`, which is the same for every record, so it runs once a page for each `key`.
    pub fn once_a_page(
        &self,
        key: usize,
        compute: impl FnOnce() -> Result<Value, ValueError>,
    ) -> Result<Value, ValueError> {
        if let Some((_, result)) = self.page_wide.borrow().iter().find(|(known, _)| *known == key) {
            return result.clone();
        }
        let result = compute();
        self.page_wide.borrow_mut().push((key, result.clone()));
        result
    }

    /// Notes that the value at `site` became null at `step`, if anyone asked.
    pub fn note_empty(&self, site: &Site, step: &'static str) {
        let Some(explanation) = self.explanation else { return };
        let mut notes = explanation.borrow_mut();
        match notes.iter_mut().find(|note| note.location.span == site.location.span && note.step == step) {
            Some(note) => note.count += 1,
            None => {
                notes.push(EmptyField { field: site.name.clone(), step, location: site.location.clone(), count: 1 })
            }
        }
    }
}

impl RequestPart {
    /// This part of `request`. Before it is sent, its headers and cookies are only its own.
    pub fn of(self, request: &Request, sent: Option<&HeaderMap>) -> Value {
        let details = &request.details;
        match self {
            Self::Url => request.shown_url().into(),
            Self::Method => request.method().into(),
            Self::Depth => request.depth.into(),
            Self::Retries => request.retries.into(),
            Self::RedirectedFrom => {
                request.redirected_from.iter().map(|url| String::from(without_login(url))).collect()
            }
            Self::Headers => {
                let own = details.headers.iter();
                let own = own.filter_map(|(name, value)| Some((name.parse().ok()?, value.as_ref()?.parse().ok()?)));
                data::headers(sent.cloned().unwrap_or_else(|| own.collect()))
            }
            Self::Cookies => {
                let lines = sent.into_iter().flat_map(|sent| sent.get_all(http::header::COOKIE));
                let pairs =
                    lines.filter_map(|line| str::from_utf8(line.as_bytes()).ok()).flat_map(|line| line.split(';'));
                let own = details.cookies.iter().map(|(name, value)| (name.as_str(), value.as_str()));
                Value::from_pairs(own.chain(pairs.filter_map(|pair| pair.trim().split_once('='))))
            }
        }
    }
}

/// `response.fetched`, which is empty for a page that was not rendered.
fn fetched(response: &crate::model::Response) -> Value {
    let list = response.rendering.iter().flat_map(|rendering| &rendering.fetched).map(|one| {
        let json = one.json.as_deref().and_then(|text| crate::parse::json::parse(text).ok());
        serde_json::json!({ "url": one.url, "method": one.method, "status": one.status, "json": json })
    });
    data::from_json(list.collect())
}

fn parse_markup(text: &str) -> Result<Value, ValueError> {
    let start = text.trim_start();
    let opens = |tag: &str| {
        let name = start.strip_prefix('<').and_then(|rest| rest.split(['>', ' ', '\t', '\r', '\n']).next());
        name.is_some_and(|name| name.eq_ignore_ascii_case(tag))
    };
    let is_xml = opens("?xml") && !text.contains("<html");
    // Outside a table, HTML ignores these tags, and rows are just what an API sends to fill one.
    let parsed = match ["tr", "td", "th", "tbody", "thead", "tfoot"].into_iter().any(opens) {
        true => Document::html(format!("<table>{text}").into()),
        false if is_xml => Document::xml(text.into()),
        false => Document::html(text.into()),
    };
    Ok(Value::from_object(Element::root(parsed.map_err(|limit| limit.to_string())?, is_xml)))
}
