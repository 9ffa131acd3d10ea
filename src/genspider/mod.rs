//! Works out a spider from pages and, optionally, examples of the values wanted; and new selectors for a spider whose
//! site has changed. No I/O.
//!
//! `sightings` finds the examples, and `records` the elements that repeat around them; with no examples, `main_list`
//! chooses the records, unless the page has another `subject`, and `proposal` their fields. `designs` adds the records
//! that look different. Every selector is then chosen by running candidates: that of the records in `record_selector`,
//! and that of a field in `field`, against the `counterparts` of its element.

#![allow(clippy::mutable_key_type, reason = "an element is hashed by its place, which never changes")]

mod class_names;
mod counterparts;
mod data;
mod designs;
mod embedded;
mod examples;
mod fetched;
mod field;
mod html;
mod list;
mod main_list;
mod names;
mod next_page;
mod page;
mod paging;
mod pattern;
mod proposal;
mod record_selector;
mod records;
mod regions;
pub mod repair;
mod selector_candidates;
mod sightings;
mod signs;
mod spots;
mod subject;
mod template;
mod text;
mod types;
mod urls;

use std::fmt::Display;

use url::Url;

pub use self::fetched::{api_request, records_with};
pub use self::html::{are_of_one_kind, was_requested_as};
use self::selector_candidates::{Candidate, GENERATED};
pub use self::template::{Site, Template};
use self::types::Typed;
pub use self::urls::saved_from;
use crate::document::{Document, Syntax, decode};
use crate::model::Response;
use crate::parse::{self, Format};

/// A value that the user can see on the page, and the name of the field that should hold it.
#[derive(Clone, Debug)]
pub struct Example {
    pub field: String,
    /// The value, or a part of it.
    pub text: String,
}

/// The pages to learn from.
#[derive(Default)]
pub struct Evidence {
    /// Pages of one kind, and at least one. The examples describe the first.
    pub pages: Vec<Response>,
    /// The pages at the `record_links` of an [`Unsuited::NotFound`].
    pub record_pages: Vec<Response>,
    /// Whether the next page that a plan thought worth a look could not be had.
    pub lacks_next_page: bool,
}

/// Why no spider can be learnt from a page.
#[derive(Debug, thiserror::Error)]
pub enum Unsuited {
    #[error("{:?}, the example for `{}`, is not in it", example.text, example.field)]
    NotFound {
        example: Example,
        /// The own page of the record that has the other examples, which may have this one; then those of others.
        record_links: Vec<Url>,
    },
    #[error("no selector finds the examples")]
    NoSelector,
    #[error("it holds no records")]
    NoRecords,
    #[error("it is not {0}")]
    OtherFormat(&'static str),
    #[error("{0}")]
    Unreadable(String),
}

impl Unsuited {
    fn not_found(example: &Example) -> Unsuited {
        Unsuited::NotFound { example: example.clone(), record_links: Vec::new() }
    }

    fn unreadable(why: impl Display) -> Unsuited {
        Unsuited::Unreadable(why.to_string())
    }
}

/// Why a plan may be wrong for pages that it has not seen.
#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("only {0} records show what they have in common; give a page with more")]
    FewRecords(usize),
    #[error("one page is all the evidence; give another of the same kind, so that the selectors are tried on it")]
    OnePage,
    #[error("the page has no main list, so it is taken as one item; --example FIELD=TEXT says what to take from it")]
    NoList,
    #[error(
        "`each` may miss records of another design: {count} linked headlines are in none, such as {first:?}; \
         if you want those too, add a selector for them to `each`, after a comma"
    )]
    OtherDesigns { count: usize, first: String },
    #[error("`{0}` has no stable name to go by, so a small change to the site may break its selector")]
    Frail(String),
    #[error("`{0}` gets the whole text around its example, since no pattern cuts that part out of every record")]
    Uncut(String),
    #[error("the link to {0} is not followed: it looks like the next page, but has no further records")]
    NotNextPage(Url),
    #[error("no way to the API's next page was found; if it has one, add a `follow`")]
    NoPaging,
}

impl Doubt {
    fn about(name: &str, selector: &Candidate) -> Option<Doubt> {
        (selector.cost >= GENERATED).then(|| Doubt::Frail(name.to_owned()))
    }
}

/// What a spider should do with a page.
#[derive(Debug, Default)]
pub struct Plan {
    each: Option<Source>,
    fields: Vec<Field>,
    /// The link to the next page.
    follow: Option<Source>,
    record_page: Option<RecordPage>,
    /// Pages that would put it to the test: a list's next page, or a few like the one that it was learnt from.
    pub worth_a_look: Vec<Url>,
    pub doubts: Vec<Doubt>,
}

impl Plan {
    pub fn is_for_a_list(&self) -> bool {
        self.each.is_some()
    }
}

/// What is read on each record's own page.
#[derive(Debug)]
struct RecordPage {
    link: Source,
    fields: Vec<Field>,
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
enum Source {
    Css(String),
    Xpath(String),
    Json(String),
    Template(&'static str),
    /// Several keys of a table, with their values.
    Keys(Vec<(String, String)>),
}

#[derive(Debug)]
struct Field {
    name: String,
    source: Source,
    /// The regex that picks the value out of the text around it.
    pattern: Option<String>,
    is_list: bool,
    typed: Option<Typed>,
}

impl Field {
    fn new(name: &str, source: Source) -> Field {
        Field { name: name.to_owned(), source, pattern: None, is_list: false, typed: None }
    }
}

fn format_of(page: &Response) -> Format {
    Format::detect(page.content_type(), page.url(), &page.body)
}

/// Plans the spider of `template`.
pub fn plan(template: Template, evidence: &Evidence, examples: &[Example]) -> Result<Plan, Unsuited> {
    let page = evidence.pages.first().ok_or(Unsuited::NoRecords)?;
    let text = |syntax| decode(&page.body, page.content_type(), syntax).0;
    match (template, format_of(page)) {
        (Template::Crawl | Template::Sitemap, _) if examples.is_empty() => Ok(template.starter()),
        (Template::Basic | Template::Crawl | Template::Sitemap, Format::Html) => {
            html::plan(evidence, examples, template == Template::Basic)
        }
        (Template::Xmlfeed, Format::Xml) => {
            data::xml_plan(&Document::xml(text(Syntax::Xml)).map_err(Unsuited::unreadable)?, examples)
        }
        (Template::Csvfeed, Format::Csv | Format::Text) => {
            data::json_plan(&parse::csv_rows(&text(Syntax::Text)).map_err(Unsuited::unreadable)?.into(), examples)
        }
        (Template::Api, Format::Json) => data::api_plan(evidence, examples),
        (Template::Api, Format::Jsonl) => {
            let text = text(Syntax::Text);
            let lines = parse::json::read_lines(&text, |line| parse::json::parse(&text[line]));
            data::json_plan(&lines.map_err(Unsuited::unreadable)?.0.into(), examples)
        }
        _ => Err(Unsuited::OtherFormat(template.reads())),
    }
}

#[cfg(test)]
mod tests;
