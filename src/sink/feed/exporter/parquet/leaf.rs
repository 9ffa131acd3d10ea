//! The values of one primitive column, gathered for a row group.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::file::writer::SerializedColumnWriter;
use serde_json::Value;

use super::schema::SHORT_DECIMAL;
use crate::sink::feed::scalar::{self, Numeral};

#[derive(Clone, Copy)]
pub enum Scalar {
    Bool,
    Int,
    Double,
    Decimal { precision: u32, scale: u32 },
    Date,
    Time,
    Timestamp { is_utc: bool },
    Text,
}

/// Where a value stands in its row, as Parquet records it.
#[derive(Clone, Copy, Default)]
pub struct Levels {
    /// How many of the steps on its path are present.
    pub definition: i16,
    /// Which list it continues, counted from the outermost. 0 starts a row.
    pub repetition: i16,
}

pub struct Leaf {
    scalar: Scalar,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    /// Values of up to 8 bytes; or for longer ones, where each ends in `bytes`.
    words: Vec<i64>,
    bytes: Vec<u8>,
}

impl Leaf {
    pub fn new(scalar: Scalar) -> Self {
        Self { scalar, definitions: Vec::new(), repetitions: Vec::new(), words: Vec::new(), bytes: Vec::new() }
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        2 * size_of_val(&*self.definitions) + size_of_val(&*self.words) + self.bytes.len()
    }

    pub fn push_levels(&mut self, levels: Levels) {
        self.definitions.push(levels.definition);
        self.repetitions.push(levels.repetition);
    }

    pub fn push(&mut self, value: &Value, levels: Levels) -> Result<()> {
        let word = self.encode(value).with_context(|| format!("{value} does not fit the type of its column"))?;
        self.words.push(word);
        self.push_levels(levels);
        Ok(())
    }

    fn encode(&mut self, value: &Value) -> Option<i64> {
        let numeral = || value.as_number().map(Numeral::new);
        match self.scalar {
            Scalar::Bool => value.as_bool().map(i64::from),
            Scalar::Int => value.as_i64(),
            Scalar::Double => Some(value.as_f64()?.to_bits().cast_signed()),
            Scalar::Decimal { precision: SHORT_DECIMAL, scale } => numeral()?.unscaled(scale)?.try_into().ok(),
            Scalar::Decimal { scale, .. } => Some(self.push_bytes(&numeral()?.unscaled(scale)?.to_be_bytes())),
            Scalar::Date => scalar::days(value.as_str()?).map(i64::from),
            Scalar::Time => scalar::time_of_day(value.as_str()?),
            Scalar::Timestamp { .. } => Some(scalar::moment(value.as_str()?)?.micros),
            Scalar::Text => Some(match value {
                Value::String(text) => self.push_bytes(text.as_bytes()),
                other => self.push_bytes(other.to_string().as_bytes()),
            }),
        }
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> i64 {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() as i64
    }

    pub fn drain_into(&mut self, column: &mut SerializedColumnWriter<'_>) -> Result<()> {
        let mut full = std::mem::replace(self, Self::new(self.scalar));
        let (bytes, mut start) = (Bytes::from(std::mem::take(&mut full.bytes)), 0);
        let mut slice =
            |end: i64| ByteArray::from(bytes.slice(std::mem::replace(&mut start, end as usize)..end as usize));
        match column.untyped() {
            ColumnWriter::BoolColumnWriter(writer) => full.write(writer, |word| word != 0),
            ColumnWriter::Int32ColumnWriter(writer) => full.write(writer, |word| word as i32),
            ColumnWriter::Int64ColumnWriter(writer) => full.write(writer, |word| word),
            ColumnWriter::DoubleColumnWriter(writer) => full.write(writer, |word| f64::from_bits(word.cast_unsigned())),
            ColumnWriter::ByteArrayColumnWriter(writer) => full.write(writer, slice),
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => full.write(writer, |end| slice(end).into()),
            _ => bail!("a column has a type that is never chosen"),
        }
    }

    fn write<T: DataType>(&self, writer: &mut ColumnWriterImpl<'_, T>, value: impl FnMut(i64) -> T::T) -> Result<()> {
        let values: Vec<_> = self.words.iter().copied().map(value).collect();
        writer.write_batch(&values, Some(&self.definitions), Some(&self.repetitions))?;
        Ok(())
    }
}
