//! What the text formats share: how each writes an item, and how it takes up a document that exists.

use std::io::{self, Write};

use anyhow::Result;

use super::{Exporter, Header, Layout, Output, Sample, Unfit};
use crate::model::{Fields, Name};
use crate::sink::feed::encoder::Encoder;
use crate::sink::feed::gzip::Gzip;
use crate::sink::feed::sample::BOM;

#[derive(Clone, Copy, Debug)]
pub struct TextFormat {
    pub(super) start: fn(&Layout) -> Resumed,
    pub(super) resume: fn(&Sample, &Layout) -> Result<Resumed>,
}

/// One document under way.
pub trait Syntax: Send {
    fn push_item(&mut self, fields: &Fields, out: &mut Vec<u8>) -> io::Result<()>;

    /// The text that ends the document.
    fn closing(&self) -> Vec<u8> {
        Vec::new()
    }

    /// How many items have lost a character that the format cannot hold, since this was last asked.
    fn take_altered(&mut self) -> u64 {
        0
    }

    /// The only fields that it can hold, if it has a header.
    fn header(&self) -> Option<&Header> {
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

impl TextFormat {
    /// The document in `sample`, or why it cannot be extended.
    pub fn resume(self, sample: &Sample, layout: &Layout) -> Result<Resumed> {
        if !sample.is_whole || !sample.head().trim_ascii().is_empty() {
            return (self.resume)(sample, layout);
        }
        let wants_bom = layout.wants_bom && !sample.end.starts_with(BOM);
        let new = (self.start)(&Layout { wants_bom, ..layout.clone() });
        Ok(Resumed { cut: sample.head().len().min(sample.end.len()), ..new })
    }
}

/// Text for an output that cannot take anything back.
pub struct TextExporter {
    format: TextFormat,
    output: Output,
    layout: Layout,
    /// Made at the first write, so that a header can take in the fields of the first items.
    encoder: Option<Encoder>,
    /// The fields that came after the header, and how many items had a value in one.
    lost_fields: Vec<Name>,
    incomplete_items: u64,
    altered_items: u64,
}

impl TextExporter {
    pub fn new(format: TextFormat, output: Output, layout: Layout) -> Self {
        Self { format, output, layout, encoder: None, lost_fields: Vec::new(), incomplete_items: 0, altered_items: 0 }
    }

    fn encoder(&mut self, first_items: &[&Fields]) -> &mut Encoder {
        self.encoder.get_or_insert_with(|| {
            if let Some(header) = (self.format.start)(&self.layout).syntax.header() {
                self.layout.columns.extend(header.lacking(first_items));
            }
            Encoder::new((self.format.start)(&self.layout), self.layout.gzip.then(|| Gzip::new(false)))
        })
    }
}

impl Exporter for TextExporter {
    fn write(&mut self, items: &[&Fields]) -> Result<()> {
        let encoder = self.encoder(items);
        let lacking = encoder.header().map(|header| header.lacking(items)).unwrap_or_default();
        let chunk = encoder.encode(items)?;
        let loses = |fields: &Fields| lacking.iter().any(|name| fields.get(name).is_some_and(|value| !value.is_null()));
        self.incomplete_items += items.iter().filter(|fields| loses(fields)).count() as u64;
        self.altered_items += chunk.altered_items;
        for name in lacking {
            if !self.lost_fields.contains(&name) {
                self.lost_fields.push(name);
            }
        }
        Ok(self.output.write_all(&chunk.bytes[..chunk.body_length])?)
    }

    fn finish(mut self: Box<Self>) -> Result<Option<Unfit>> {
        let chunk = self.encoder(&[]).encode(&[])?;
        self.output.write_all(&chunk.bytes)?;
        let incomplete = (self.incomplete_items > 0).then(|| Unfit {
            rejected: self.incomplete_items,
            reason: format!(
                "lacks `{}`, which came after its header: write to a file, or set feed_export_fields",
                self.lost_fields.join("`, `").escape_debug()
            ),
        });
        Ok(incomplete.or(Unfit::altered(self.altered_items)))
    }
}
