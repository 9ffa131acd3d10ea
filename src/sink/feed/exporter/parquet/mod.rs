//! Parquet, with typed columns and zstd.

mod leaf;
mod schema;

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde_json::Value;

use self::leaf::{Leaf, Levels};
use self::schema::Node;
use super::{Exporter, Layout, Output, TypedFormat, Unfit};
use crate::model::Fields;
use crate::sink::feed::columns::Columns;

/// A row group is built in memory, and written when it reaches either of these.
const GROUP_BYTES: usize = 48 << 20;
const GROUP_ROWS: usize = 1 << 18;
/// Past this, a column's values are taken not to repeat, and hashing them stops.
const DICTIONARY_BYTES: usize = 128 << 10;

pub const FORMAT: TypedFormat = TypedFormat { start, count_items };

struct Parquet {
    writer: SerializedFileWriter<Output>,
    columns: Columns,
    /// One for each column.
    nodes: Vec<Node>,
    leaves: Vec<Leaf>,
    rows: usize,
}

fn start(output: Output, layout: &Layout) -> Result<Box<dyn Exporter>> {
    let mut leaves = Vec::new();
    let (nodes, fields) = schema::members(&layout.columns, &mut leaves)?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    let writer = SerializedFileWriter::new(output, Arc::new(schema), Arc::new(properties.build()))?;
    Ok(Box::new(Parquet { writer, columns: layout.columns.clone(), nodes, leaves, rows: 0 }))
}

fn count_items(file: File) -> Result<u64> {
    Ok(ParquetMetaDataReader::new().parse_and_finish(&file)?.file_metadata().num_rows().try_into()?)
}

impl Exporter for Parquet {
    fn write(&mut self, items: &[&Fields]) -> Result<()> {
        let mut row = Vec::new();
        for fields in items {
            self.columns.arrange(fields, &mut row);
            for (node, value) in self.nodes.iter().zip(&row) {
                shred(node, value, Levels::default(), 0, &mut self.leaves)?;
            }
        }
        self.rows += items.len();
        if self.rows >= GROUP_ROWS || self.leaves.iter().map(Leaf::size).sum::<usize>() >= GROUP_BYTES {
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Option<Unfit>> {
        if self.rows > 0 {
            self.write_group()?;
        }
        self.writer.close()?;
        Ok(None)
    }
}

impl Parquet {
    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for leaf in &mut self.leaves {
            if let Some(mut column) = group.next_column()? {
                leaf.drain_into(&mut column)?;
                column.close()?;
            }
        }
        group.close()?;
        self.rows = 0;
        Ok(())
    }
}

/// Deals a value out to its leaves. `levels` are those of its parent, which lies within so many `lists`.
fn shred(node: &Node, value: &Value, levels: Levels, lists: i16, leaves: &mut [Leaf]) -> Result<()> {
    let present = Levels { definition: levels.definition + 1, ..levels };
    match (node, value) {
        (_, Value::Null) => push_absent(node, levels, leaves),
        (Node::Leaf(at), _) => leaves[*at].push(value, present)?,
        (Node::List(element), _) => {
            let values = value.as_array().map(Vec::as_slice).unwrap_or_default();
            if values.is_empty() {
                push_absent(element, present, leaves);
            }
            for (at, value) in values.iter().enumerate() {
                let repetition = if at == 0 { levels.repetition } else { lists + 1 };
                shred(element, value, Levels { definition: present.definition + 1, repetition }, lists + 1, leaves)?;
            }
        }
        (Node::Struct(members), _) => {
            for (name, member) in members {
                shred(member, &value[&**name], present, lists, leaves)?;
            }
        }
    }
    Ok(())
}

fn push_absent(node: &Node, levels: Levels, leaves: &mut [Leaf]) {
    match node {
        Node::Leaf(at) => leaves[*at].push_levels(levels),
        Node::List(element) => push_absent(element, levels, leaves),
        Node::Struct(members) => members.iter().for_each(|(_, member)| push_absent(member, levels, leaves)),
    }
}
