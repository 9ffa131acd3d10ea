//! Works out a spider from one page and, optionally, examples of the values wanted. No I/O.

mod data;
mod examples;
mod field;
mod names;
mod next_page;
mod proposal;
mod records;
mod selector_candidates;
mod template;
mod types;

use url::Url;

pub use self::template::{Site, Template};
use self::types::Typed;
use crate::document::{Document, Node, Syntax, decode};
use crate::parse::{self, Format, LinkBase};

/// A value that the user can see on the page, and the name of the field that should hold it.
#[derive(Clone, Debug)]
pub struct Example {
    /// The field's name.
    pub field: String,
    /// The value, or a part of it.
    pub text: String,
}

/// The page to learn from.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// Where it came from, after any redirects.
    pub url: &'a Url,
    /// Its `Content-Type` header.
    pub content_type: Option<&'a str>,
    /// Its bytes.
    pub body: &'a [u8],
}

impl Sample<'_> {
    fn format(self) -> Format {
        Format::detect(self.content_type, self.url, self.body)
    }
}

/// What one callback should do.
#[derive(Debug, Default)]
pub struct Plan {
    each: Option<Source>,
    fields: Vec<Field>,
    /// The link to the next page.
    follow: Option<Source>,
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
enum Source {
    Css(String),
    Xpath(String),
    Json(String),
    Template(&'static str),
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

/// Plans the callback of `template` for a page. The error says why the page does not suit.
pub fn plan(template: Template, sample: Sample<'_>, examples: &[Example]) -> Result<Plan, String> {
    let text = |syntax| decode(sample.body, sample.content_type, syntax);
    match (template, sample.format()) {
        (Template::Crawl | Template::Sitemap, _) if examples.is_empty() => Ok(template.starter()),
        (Template::Basic | Template::Crawl | Template::Sitemap, Format::Html) => {
            let (source, encoding) = text(Syntax::Html);
            let document = Document::html(source).map_err(|error| error.to_string())?;
            let links = LinkBase::new(sample.url, document.base_href().as_deref(), encoding);
            let mut plan = match examples {
                [] => proposal::plan(&document, &links),
                _ => examples::plan(&document, &links, examples)?,
            };
            if template == Template::Basic && plan.each.is_some() {
                plan.follow = next_page::selector(&document, sample.url, &links).map(Source::Css);
            }
            Ok(plan)
        }
        (Template::Xmlfeed, Format::Xml) => {
            data::xml_plan(&Document::xml(text(Syntax::Xml).0).map_err(|error| error.to_string())?, examples)
        }
        (Template::Csvfeed, Format::Csv | Format::Text) => {
            data::json_plan(&parse::csv_rows(&text(Syntax::Text).0)?.into(), examples)
        }
        (Template::Api, Format::Json) => data::json_plan(&parse::json::parse(&text(Syntax::Text).0)?, examples),
        (Template::Api, Format::Jsonl) => {
            let (text, _) = text(Syntax::Text);
            data::json_plan(&parse::json::read_lines(&text, |line| parse::json::parse(&text[line]))?.0.into(), examples)
        }
        _ => Err(format!("it is not {}", template.reads())),
    }
}

fn not_found(example: &Example) -> String {
    format!("{:?}, the example for `{}`, is not in it", example.text, example.field)
}

fn child_elements(node: Node<'_>) -> impl Iterator<Item = Node<'_>> + Clone {
    node.children().filter(|child| child.is_element())
}

/// A node and the elements inside it.
fn subtree(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::once(node).chain(node.descendants()).filter(|node| node.is_element())
}

fn later_elements(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.next_sibling(), |node| node.next_sibling()).filter(|node| node.is_element())
}

fn earlier_elements(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.previous_sibling(), |node| node.previous_sibling()).filter(|node| node.is_element())
}

/// An element and those around it, innermost first.
fn lineage(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::once(node).chain(node.ancestors()).filter(|node| node.is_element())
}

#[cfg(test)]
mod tests;
