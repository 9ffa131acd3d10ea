//! Items to the bytes that a file or a stream stores.

use std::{io, mem};

use super::exporter::{Header, Resumed, Syntax};
use super::gzip::Gzip;
use crate::model::Fields;

/// The next stretch of a document.
pub struct Chunk {
    /// The items, and then the tail that would end the document there.
    pub bytes: Vec<u8>,
    /// Where the tail starts.
    pub body_length: usize,
    /// How many of the bytes it takes to hold each item whole.
    pub item_ends: Vec<usize>,
    /// How many items have lost a character that the format cannot hold.
    pub altered_items: u64,
}

pub struct Encoder {
    syntax: Box<dyn Syntax>,
    /// Text that is owed before the next item.
    lead: Vec<u8>,
    gzip: Option<Gzip>,
}

impl Encoder {
    pub fn new(Resumed { syntax, lead, .. }: Resumed, gzip: Option<Gzip>) -> Self {
        Self { syntax, lead, gzip }
    }

    pub fn header(&self) -> Option<&Header> {
        self.syntax.header()
    }

    pub fn encode(&mut self, items: &[&Fields]) -> io::Result<Chunk> {
        let mut bytes = mem::take(&mut self.lead);
        let mut item_ends = Vec::with_capacity(items.len());
        for fields in items {
            self.syntax.push_item(fields, &mut bytes)?;
            item_ends.push(bytes.len());
        }
        let mut tail = self.syntax.closing();
        if let Some(gzip) = &mut self.gzip {
            bytes = gzip.compress(&bytes)?;
            tail = gzip.tail(&tail);
            item_ends.fill(bytes.len());
        }
        let body_length = bytes.len();
        bytes.extend(tail);
        Ok(Chunk { bytes, body_length, item_ends, altered_items: self.syntax.take_altered() })
    }
}
