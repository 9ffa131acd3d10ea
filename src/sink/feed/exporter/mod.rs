//! The formats. To add one, write a [`Syntax`] for text or else an [`Exporter`], and give it a row in [`FORMATS`].

mod csv;
mod decimal_mark;
mod json;
mod json_lines;
mod markdown;
#[cfg(feature = "parquet")]
mod parquet;
mod text;
#[cfg(feature = "xlsx")]
mod xlsx;
mod xml;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use csv::Header;
pub use markdown::url_in_front_matter;
pub use text::{Resumed, Syntax, TextFormat};

use super::columns::Columns;
use super::sample::Sample;
use crate::model::{Fields, Name};

/// Writes one document from its start to its end.
pub trait Exporter: Send {
    fn write(&mut self, items: &[&Fields]) -> Result<()>;

    /// Ends the document, and tells what the format could not hold as it was.
    fn finish(self: Box<Self>) -> Result<Option<Unfit>>;
}

/// Items that a document holds only in part.
pub struct Unfit {
    /// How many of them have lost enough to fail the crawl.
    pub rejected: u64,
    /// Reads on from the file's name.
    pub reason: String,
}

impl Unfit {
    pub fn altered(items: u64) -> Option<Self> {
        let reason = || format!("has U+FFFD in place of characters that its format forbids, in {items} of its items");
        (items > 0).then(|| Self { rejected: 0, reason: reason() })
    }
}

pub type Output = Box<dyn Write + Send>;

#[derive(Debug)]
pub struct Format {
    /// The extensions and suffixes that choose it, the usual one first.
    names: &'static [&'static str],
    pub style: Style,
}

#[derive(Debug)]
pub enum Style {
    /// Written as the items come. It can be extended, and compressed with gzip.
    Text(TextFormat),
    /// Written after the last item, as it must first know each column's type. `None` in a build without its feature.
    Typed(Option<TypedFormat>),
}

#[derive(Debug)]
pub struct TypedFormat {
    start: fn(Output, &Layout) -> Result<Box<dyn Exporter>>,
    pub count_items: fn(File) -> Result<u64>,
}

pub const JSON_LINES: Format =
    Format { names: &["jsonl", "jl", "jsonlines", "ndjson"], style: Style::Text(json_lines::FORMAT) };

pub const FORMATS: [&Format; 7] = [
    &Format { names: &["json"], style: Style::Text(json::FORMAT) },
    &JSON_LINES,
    &Format { names: &["csv"], style: Style::Text(csv::FORMAT) },
    &Format { names: &["xml"], style: Style::Text(xml::FORMAT) },
    &Format { names: &["md", "markdown"], style: Style::Text(markdown::FORMAT) },
    &Format {
        names: &["parquet"],
        style: Style::Typed(cfg_select! { feature = "parquet" => { Some(parquet::FORMAT) } _ => { None } }),
    },
    &Format {
        names: &["xlsx"],
        style: Style::Typed(cfg_select! { feature = "xlsx" => { Some(xlsx::FORMAT) } _ => { None } }),
    },
];

impl Format {
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.into_iter().find(|format| format.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn start(&self, output: Output, layout: Layout) -> Result<Box<dyn Exporter>> {
        match &self.style {
            Style::Text(format) => Ok(Box::new(text::TextExporter::new(*format, output, layout))),
            Style::Typed(format) => (format.as_ref().context("this build lacks the format")?.start)(output, &layout),
        }
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for Format {}

/// What the documents of one lane look like.
#[derive(Clone)]
pub struct Layout {
    /// The fields that a header must have. For a typed format, every field that any item has.
    pub columns: Columns,
    pub gzip: bool,
    pub escapes_formulas: bool,
    pub wants_bom: bool,
    /// A folder on the feed's own disk, for temporary files. The system's may be small, or in memory.
    #[cfg_attr(not(feature = "xlsx"), expect(dead_code))]
    pub scratch: PathBuf,
}

impl Layout {
    fn fields(&self) -> Vec<Name> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }
}
