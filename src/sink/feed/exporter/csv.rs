//! A header and a row an item, in the dialect of the file that is extended.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

use anyhow::{Context, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::decimal_mark::comma_columns;
use super::{Layout, Resumed, Sample, Syntax, TextFormat};
use crate::model::{Fields, Name};
use crate::sink::feed::sample::BOM;

/// The last is preferred where they read alike.
const DELIMITERS: [u8; 4] = *b"|\t;,";
/// How many rows, such as a title, may stand above the header.
const MAX_PREAMBLE: usize = 20;

pub const FORMAT: TextFormat = TextFormat { start, resume };

/// A header, and the way its file writes rows.
pub struct Header {
    names: Vec<Name>,
    positions: HashMap<Name, usize>,
    /// How many rows stand above the header.
    preamble: usize,
    dialect: Dialect,
    /// Whether each column writes 2,75 for 2.75. Empty if none does.
    decimal_commas: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    newline: &'static str,
    escapes_formulas: bool,
}

fn start(layout: &Layout) -> Resumed {
    let dialect = Dialect { delimiter: b',', newline: "\r\n", escapes_formulas: layout.escapes_formulas };
    let fields = layout.fields();
    let mut lead = if layout.wants_bom { BOM.to_vec() } else { Vec::new() };
    if !fields.is_empty() {
        dialect.push_row(fields.iter().map(|name| dialect.text(Cow::Borrowed(name))), &mut lead);
    }
    Resumed { syntax: Box::new(Header::new(fields, 0, dialect)), cut: 0, lead }
}

fn resume(sample: &Sample, layout: &Layout) -> anyhow::Result<Resumed> {
    let fields = &layout.fields();
    let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
        let rows = reader(sample.head(), delimiter).into_byte_records().take(MAX_PREAMBLE + 1).flatten();
        rows.enumerate().map(move |(preamble, row)| (delimiter, preamble, name_columns(&row, fields)))
    });
    let (delimiter, preamble, names) = candidates
        .max_by_key(|(_, preamble, names)| {
            let known = fields.iter().filter(|field| names.contains(field)).count();
            (known, std::cmp::Reverse(*preamble), names.len())
        })
        .context("it has no header")?;
    let missing: Vec<_> = fields.iter().filter(|field| !names.contains(field)).map(|field| &**field).collect();
    ensure!(
        missing.is_empty(),
        "its header has no column for `{}`; add what is missing, or choose fields with feed_export_fields",
        missing.join("`, `")
    );
    ensure!(!sample.is_whole || !ends_inside_quotes(sample.head(), delimiter), "it ends inside a quoted cell");

    let newline = sample.newline().unwrap_or("\r\n");
    let lead = if sample.lacks_last_newline() { newline.into() } else { Vec::new() };
    let dialect = Dialect { delimiter, newline, escapes_formulas: layout.escapes_formulas };
    let rows = reader(sample.head(), delimiter).into_byte_records().skip(preamble + 1).flatten();
    let decimal_commas = comma_columns(rows, &names, &layout.columns, delimiter);
    Ok(Resumed { syntax: Box::new(Header { decimal_commas, ..Header::new(names, preamble, dialect) }), cut: 0, lead })
}

fn reader<R: Read>(text: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

/// The field that each cell of a header stands for: `In Stock` is `in_stock`, unless a cell says just that.
fn name_columns(header: &ByteRecord, fields: &[Name]) -> Vec<Name> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| c.is_whitespace() || "_-'".contains(c), "");
    let mut names: Vec<Name> = header.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect();
    for field in fields {
        if !names.contains(field) {
            let wanted = letters(field);
            if let Some(name) = names.iter_mut().find(|name| letters(name) == wanted && !fields.contains(name)) {
                *name = field.clone();
            }
        }
    }
    names
}

fn ends_inside_quotes(text: &[u8], delimiter: u8) -> bool {
    let last = reader(text.chain(&b"\nend"[..]), delimiter).into_byte_records().flatten().last();
    last.is_none_or(|row| row.as_slice() != b"end")
}

impl Header {
    fn new(names: Vec<Name>, preamble: usize, dialect: Dialect) -> Self {
        let positions = names.iter().cloned().enumerate().map(|(at, name)| (name, at)).rev().collect();
        Self { names, positions, preamble, dialect, decimal_commas: Vec::new() }
    }

    /// Items nearly always have their fields in the header's order, so `guess` is tried first.
    fn position(&self, name: &Name, guess: usize) -> Option<usize> {
        if self.names.get(guess) == Some(name) { Some(guess) } else { self.positions.get(name).copied() }
    }

    fn cell<'a>(&self, at: usize, value: &'a Value) -> Cow<'a, str> {
        match value {
            Value::Number(number) if self.decimal_commas.get(at) == Some(&true) => {
                number.as_str().replace('.', ",").into()
            }
            Value::String(_) | Value::Array(_) => self.dialect.text(flat_text(value)),
            other => plain_text(other),
        }
    }

    /// The fields of `items` that have no column, in the order that they come.
    pub fn lacking(&self, items: &[&Fields]) -> Vec<Name> {
        let mut seen = HashSet::default();
        let names = items.iter().flat_map(|fields| fields.iter().map(|(name, _)| name).enumerate());
        let lacking = names.filter(|&(at, name)| self.position(name, at).is_none() && seen.insert(name));
        lacking.map(|(_, name)| name.clone()).collect()
    }

    /// Copies a document with this header, and gives it the `added` columns too.
    pub fn widen(&self, added: &[Name], old: &mut dyn BufRead, new: &mut dyn Write) -> io::Result<()> {
        let dialect = self.dialect;
        let mut line = if old.fill_buf()?.starts_with(BOM) { BOM.to_vec() } else { Vec::new() };
        let added: Vec<_> = added.iter().map(|name| dialect.text(Cow::Borrowed(name))).collect();
        let mut rows = reader(old, dialect.delimiter).into_records().enumerate().peekable();
        if rows.peek().is_none() {
            dialect.push_row(added.iter().cloned(), &mut line);
        }
        for (at, row) in rows {
            let row = row?;
            let mut cells: Vec<_> = row.iter().map(Cow::Borrowed).collect();
            if at == self.preamble {
                cells.extend_from_slice(&added);
            } else if at > self.preamble {
                cells.resize(cells.len().max(self.names.len() + added.len()), Cow::Borrowed(""));
            }
            dialect.push_row(cells.into_iter(), &mut line);
            new.write_all(&line)?;
            line.clear();
        }
        new.write_all(&line)
    }
}

impl Syntax for Header {
    fn push_item(&mut self, fields: &Fields, out: &mut Vec<u8>) -> io::Result<()> {
        let mut values = vec![&Value::Null; self.names.len()];
        for (guess, (name, value)) in fields.iter().enumerate() {
            if let Some(at) = self.position(name, guess) {
                values[at] = value;
            }
        }
        if !values.is_empty() {
            self.dialect.push_row(values.into_iter().enumerate().map(|(at, value)| self.cell(at, value)), out);
        }
        Ok(())
    }

    fn header(&self) -> Option<&Header> {
        Some(self)
    }
}

impl Dialect {
    fn text(self, text: Cow<'_, str>) -> Cow<'_, str> {
        if self.escapes_formulas && is_formula(&text) { format!("'{text}").into() } else { text }
    }

    fn push_row<'a>(self, cells: impl Iterator<Item = Cow<'a, str>>, out: &mut Vec<u8>) {
        let start = out.len();
        for (at, cell) in cells.enumerate() {
            if at > 0 {
                out.push(self.delimiter);
            }
            let bytes = cell.as_bytes();
            if memchr::memchr3(b'"', b'\n', b'\r', bytes).is_none() && !bytes.contains(&self.delimiter) {
                out.extend(bytes);
                continue;
            }
            out.push(b'"');
            for piece in cell.split_inclusive('"') {
                out.extend(piece.as_bytes());
                out.extend(piece.ends_with('"').then_some(b'"'));
            }
            out.push(b'"');
        }
        // Readers skip an empty line.
        if out.len() == start {
            out.extend(b"\"\"");
        }
        out.extend(self.newline.as_bytes());
    }
}

/// A value as one cell: a list of scalars is joined with commas, and anything deeper is JSON.
pub fn flat_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Array(values) if values.iter().all(|value| !value.is_array() && !value.is_object()) => {
            values.iter().map(plain_text).collect::<Vec<_>>().join(",").into()
        }
        other => plain_text(other),
    }
}

fn plain_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::Bool(flag) => if *flag { "true" } else { "false" }.into(),
        Value::Number(number) => number.as_str().into(),
        Value::String(text) => text.into(),
        nested => nested.to_string().into(),
    }
}

/// Whether a spreadsheet would run `text`. A signed number, an amount or a phone number can do nothing.
fn is_formula(text: &str) -> bool {
    let trimmed = text.trim_start();
    let Some(unsigned) = trimmed.strip_prefix(['+', '-']) else {
        return trimmed.starts_with(['=', '@']) || text.starts_with(['\t', '\r']);
    };
    let is_figures = |text: &str| text.chars().all(|c| c.is_ascii_digit() || " \u{a0}().,-/%$€£¥".contains(c));
    let (number, extension) =
        unsigned.split_once("ext").or_else(|| unsigned.split_once(" x")).unwrap_or((unsigned, ""));
    !(is_figures(number) && is_figures(extension) || unsigned.parse::<f64>().is_ok_and(f64::is_finite))
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    fn formulas_are_told_from_numbers_and_phones() {
        for text in ["=1+1", " =A1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "-A1", "\tx"] {
            assert!(is_formula(text), "{text}");
        }
        for text in ["", "-", "a=b", "-5", "-1e-5", "-$1,200.50", "-15%", "+84 24 1234", "+1 (555) 010-0199 ext. 4"] {
            assert!(!is_formula(text), "{text}");
        }
    }
}
