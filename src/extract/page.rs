//! A response, decoded and parsed no further than something asks for.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use encoding_rs::UTF_8;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use minijinja::Value;

use super::ValueError;
use super::data::{self, Element, null};
use crate::document::{self, Decoded, Document, LazyDocument, Reach, Syntax};
use crate::model::{Failure, FailureKind, Response};
use crate::parse::{self, ArchiveError, CsvOptions, Format, JoinedDigits, LinkBase, SheetOptions, WorkbookError};
use crate::stats::{Counter, Stats};

/// One callback's or middleware's view of a response.
pub struct Page<'r> {
    pub response: &'r Response,
    pub format: Format,
    /// The name of the zip member that stands for the body.
    pub member: Option<&'r str>,
    /// With this, HTML is parsed only as far as it is likely to be read.
    pub reach: Option<&'r Arc<Reach>>,
    parsed: Arc<Parsed>,
    base: OnceCell<LinkBase>,
    /// A body that cannot be parsed fails only the callbacks that need it parsed.
    needed_root: Cell<bool>,
    /// For [`Place`](super::surroundings::Place).
    pub two_way_numbers: OnceCell<HashMap<String, i64>>,
    /// Those of the page's beginning, and of all of it.
    joined_digits: [OnceCell<JoinedDigits>; 2],
}

/// What all the views of one response share.
struct Parsed {
    /// What it was parsed from, since a middleware may replace the body or the content type.
    body: Bytes,
    content_type: Option<HeaderValue>,
    format: Format,
    csv: CsvOptions,
    text: OnceLock<Decoded>,
    root: OnceLock<Result<Value, Failure>>,
    gap: OnceLock<Failure>,
    left_out_rows: OnceLock<Vec<String>>,
}

impl<'r> Page<'r> {
    /// `format` is the callback's, if it names one.
    pub fn new(response: &'r Response, format: Option<Format>) -> Self {
        Self::with_options(response, format, &CsvOptions::default())
    }

    pub fn with_options(response: &'r Response, format: Option<Format>, csv: &CsvOptions) -> Self {
        let format = format.unwrap_or_else(|| Format::detect(response.content_type(), response.url(), &response.body));
        let (body, content_type) = (&response.body, response.headers.get(CONTENT_TYPE));
        let is_current = |kept: &Parsed| {
            kept.format == format
                && kept.csv == *csv
                && std::ptr::eq(&*kept.body, &**body)
                && kept.content_type.as_ref() == content_type
        };
        let parsed = response.parsed.get_or_replace(is_current, || {
            let (text, root, gap, left_out_rows) = Default::default();
            Parsed {
                body: body.clone(),
                content_type: content_type.cloned(),
                format,
                csv: csv.clone(),
                text,
                root,
                gap,
                left_out_rows,
            }
        });
        Self {
            response,
            format,
            member: None,
            reach: None,
            parsed,
            base: OnceCell::new(),
            needed_root: Cell::new(false),
            two_way_numbers: OnceCell::new(),
            joined_digits: Default::default(),
        }
    }

    fn decoded(&self) -> &Decoded {
        self.parsed.text.get_or_init(|| {
            let syntax = match self.format {
                Format::Html => Syntax::Html,
                Format::Xml => Syntax::Xml,
                _ => Syntax::Text,
            };
            document::decode_checked(&self.response.body, self.response.content_type(), syntax)
        })
    }

    pub fn text(&self) -> &Arc<str> {
        &self.decoded().text
    }

    pub fn is_markup(&self) -> bool {
        matches!(self.format, Format::Html | Format::Xml)
    }

    /// The whole document: a root element, JSON or text. Null if it is unreadable, which [`Page::failure`] then tells.
    pub fn root(&self) -> &Value {
        static UNREADABLE: LazyLock<Value> = LazyLock::new(null);
        self.needed_root.set(true);
        self.parsed.root.get_or_init(|| self.parse()).as_ref().unwrap_or_else(|_| &UNREADABLE)
    }

    /// The whole document, if it has been parsed already.
    pub fn parsed_root(&self) -> Option<&Value> {
        self.parsed.root.get()?.as_ref().ok()
    }

    /// The tree, if one has been built already.
    pub fn built_tree(&self) -> Option<&Element> {
        Element::of(self.parsed_root()?)
    }

    /// Refuses to make a number of `text` if it was taken from an element such as `19<sup>99</sup>`.
    pub fn check_digits(&self, text: &str) -> Result<(), ValueError> {
        let Some(Element { document, .. }) = self.built_tree() else { return Ok(()) };
        let joined = &self.joined_digits[usize::from(document.is_whole())];
        Ok(joined.get_or_init(|| JoinedDigits::of(document.so_far().root())).check(text)?)
    }

    pub fn is_read_as(&self, format: Format, csv: &CsvOptions) -> bool {
        self.format == format && self.parsed.csv == *csv
    }

    /// Counts what was lost in reading the body: bytes that are no text, and rows that are no data.
    pub fn count_losses(&self, stats: &Stats) {
        let url = || self.response.request.shown_url();
        if let Some(Decoded { encoding, has_replacements: true, .. }) = self.parsed.text.get() {
            let reason = format!("pages with bytes that are not valid {}, which became U+FFFD", encoding.name());
            stats.skip(Counter::UndecodableResponses, &reason, url());
        }
        if let Some(rows) = self.parsed.left_out_rows.get() {
            data::count_left_out_rows(rows, &url(), stats);
        }
    }

    fn csv(&self, text: &str) -> Result<Value, ValueError> {
        let (rows, left_out) = data::from_csv(text, &self.parsed.csv)?;
        self.parsed.left_out_rows.get_or_init(|| left_out);
        Ok(rows)
    }

    fn sheet(&self) -> Result<String, Failure> {
        let SheetOptions { name, max_size } = &self.parsed.csv.sheet;
        parse::sheet_as_csv(&self.response.body, name.as_deref(), *max_size).map_err(|error| {
            let is_too_large = matches!(error, WorkbookError::Archive(ArchiveError::TooLarge(_)));
            let kind = if is_too_large { FailureKind::TooLarge } else { FailureKind::Parse };
            Failure::new(kind, format!("the body cannot be read as a workbook: {error}"))
        })
    }

    /// Why the body could not be read, if that was tried.
    pub fn failure(&self) -> Option<Failure> {
        match self.parsed.root.get().filter(|_| self.needed_root.get())? {
            Ok(root) => Element::of(root)?.document.failure().map(too_large),
            Err(failure) => Some(failure.clone()),
        }
    }

    /// What had to be left out of a body that was read.
    pub fn gap(&self) -> Option<Failure> {
        let is_cut_short = self.built_tree().is_some_and(|root| root.document.so_far().is_cut_short());
        let cut = || is_cut_short.then(|| Failure::new(FailureKind::Parse, "the XML stops inside an element"));
        self.parsed.gap.get().cloned().or_else(cut).filter(|_| self.needed_root.get())
    }

    fn json_lines(&self) -> Result<Value, ValueError> {
        let (lines, problem) = data::from_json_lines(self.text())?;
        if let Some(problem) = problem {
            self.parsed.gap.get_or_init(|| Failure::new(FailureKind::Parse, problem));
        }
        Ok(lines)
    }

    fn parse(&self) -> Result<Value, Failure> {
        let tree = |parsed: Result<LazyDocument, document::TooLarge>| {
            Ok(Value::from_object(Element::root(parsed.map_err(too_large)?, self.format == Format::Xml)))
        };
        let (name, parsed) = match self.format {
            Format::Html if let Some(reach) = self.reach => {
                return tree(LazyDocument::html(self.text().clone(), reach));
            }
            Format::Html => return tree(Document::html(self.text().clone()).map(Into::into)),
            Format::Xml => return tree(Document::xml(self.text().clone()).map(Into::into)),
            Format::Text => return Ok(self.text().into()),
            Format::Binary => return Ok(Value::from_bytes(Vec::new())),
            _ if self.is_rightly_empty() => return Ok(null()),
            Format::Json => ("JSON", data::from_json_text(self.text())),
            Format::Jsonl => ("JSON Lines", self.json_lines()),
            Format::Csv => ("CSV", self.csv(self.text())),
            Format::Xlsx => ("a table", self.csv(&self.sheet()?)),
        };
        parsed.map_err(|why| Failure::new(FailureKind::Parse, format!("the body is not {name}: {why}")))
    }

    fn is_rightly_empty(&self) -> bool {
        let response = self.response;
        response.body.is_empty() && (response.status != StatusCode::OK || response.request.method() == "HEAD")
    }

    /// What the page's links are resolved against.
    pub fn base(&self) -> &LinkBase {
        self.base.get_or_init(|| {
            let tree = (self.format == Format::Html).then(|| Element::of(self.root())).flatten();
            self.base_from(tree.and_then(|root| root.document.base_href()).as_deref())
        })
    }

    /// The same, from a `<base href>` that was found without a tree.
    pub fn base_from(&self, href: Option<&str>) -> LinkBase {
        LinkBase::new(
            self.response.url(),
            href,
            if self.format == Format::Html { self.decoded().encoding } else { UTF_8 },
        )
    }
}

fn too_large(limit: document::TooLarge) -> Failure {
    Failure::new(FailureKind::TooLarge, limit.to_string())
}

#[cfg(test)]
mod tests {
    use super::{Element, Page};
    use crate::model::{Request, Response};

    #[test]
    fn a_body_is_parsed_once_unless_it_changes() {
        let mut response = Response::saved(Request::get("http://shop.test/".parse().unwrap()), "<p>old");
        let root = |response: &Response| Element::of(Page::new(response, None).root()).unwrap().clone();
        assert!(root(&response).is_same(&root(&response)));
        response.body = "<p>new".into();
        assert_eq!(root(&response).text(), "new");
    }
}
