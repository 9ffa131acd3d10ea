//! The four formats: how each writes an item, and how it takes up a document that exists.

mod csv;
mod json;
mod json_lines;
mod xml;

use std::io;

pub use csv::Columns;

use super::sample::Sample;
use crate::model::{Fields, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    JsonLines,
    Csv,
    Xml,
}

impl Format {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "json" => Self::Json,
            "jsonl" | "jl" | "jsonlines" | "ndjson" => Self::JsonLines,
            "csv" => Self::Csv,
            "xml" => Self::Xml,
            _ => return None,
        })
    }
}

/// One document under way.
pub trait Syntax: Send {
    fn push_item(&mut self, fields: &Fields, out: &mut Vec<u8>) -> io::Result<()>;

    /// The text that ends the document.
    fn closing(&self) -> Vec<u8> {
        Vec::new()
    }

    /// The only fields that it can hold, if it has a header.
    fn columns(&self) -> Option<&Columns> {
        None
    }
}

/// How a document goes on.
pub struct Resumed {
    pub syntax: Box<dyn Syntax>,
    /// How many bytes at the end of the text make way for new items.
    pub cut: usize,
    /// What to write there first.
    pub lead: Vec<u8>,
}

/// What the documents of one lane look like.
#[derive(Clone)]
pub struct Layout {
    pub format: Format,
    pub gzip: bool,
    /// The fields that a header must have.
    pub fields: Vec<Name>,
    pub escapes_formulas: bool,
}

impl Layout {
    /// A new document.
    pub fn start(&self) -> Resumed {
        match self.format {
            Format::Json => json::start(),
            Format::JsonLines => json_lines::start(),
            Format::Csv => csv::start(self),
            Format::Xml => xml::start(),
        }
    }

    /// The document in `sample`, or why it cannot be extended.
    pub fn resume(&self, sample: &Sample) -> anyhow::Result<Resumed> {
        if sample.is_whole && sample.head().trim_ascii().is_empty() {
            return Ok(Resumed { cut: sample.head().len().min(sample.end.len()), ..self.start() });
        }
        match self.format {
            Format::Json => json::resume(sample),
            Format::JsonLines => json_lines::resume(sample),
            Format::Csv => csv::resume(sample, self),
            Format::Xml => xml::resume(sample),
        }
    }
}
