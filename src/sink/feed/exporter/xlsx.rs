//! An Excel workbook: a frozen header, and a row an item.

use std::borrow::Cow;
use std::fs::File;
use std::io::BufReader;

use anyhow::{Result, ensure};
use calamine::Reader;
use rust_xlsxwriter::{Format, FormatAlign, Workbook, Worksheet};
use serde_json::Value;

use super::csv::flat_text;
use super::{Exporter, Layout, Output, TypedFormat, Unfit};
use crate::model::{Fields, Name};
use crate::sink::feed::columns::{Column, Columns, ValueType};
use crate::sink::feed::scalar::{self, FLOAT_DIGITS, Numeral};

/// Excel's limits. It counts characters in UTF-16.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CELL: usize = 32_767;
/// Excel's numbers for 1970-01-01, and for 1900-03-01, before which its calendar is wrong or missing.
const EPOCH: f64 = 25_569.0;
const FIRST_DAY: f64 = 61.0;
const DAY_MICROS: f64 = 86_400e6;
const MAX_WIDTH: usize = 60;

pub const FORMAT: TypedFormat = TypedFormat { start, count_items };

struct Xlsx {
    output: Output,
    workbook: Workbook,
    columns: Columns,
    formats: Formats,
    sheets: usize,
    /// How many rows the last sheet has, with its header.
    rows: u32,
    /// The fields that were too long for a cell, and in how many items.
    long_fields: Vec<Name>,
    long_items: u64,
}

struct Formats {
    /// Without one, some versions of LibreOffice show 1 and 0.
    boolean: Format,
    date: Format,
    time: Format,
    local: Format,
    utc: Format,
    /// By the number of decimal places.
    fixed: Vec<Format>,
}

enum Cell<'a> {
    Empty,
    Bool(bool),
    Number(f64, Option<&'a Format>),
    Text(Cow<'a, str>),
}

fn start(output: Output, layout: &Layout) -> Result<Box<dyn Exporter>> {
    let count = layout.columns.iter().len();
    ensure!(count <= MAX_COLUMNS, "the items have {count} fields, and a sheet has {MAX_COLUMNS} columns");
    let mut workbook = Workbook::new();
    workbook.set_tempdir(&layout.scratch)?;
    let showing = |pattern: &str| Format::new().set_num_format(pattern);
    let places = |count: usize| showing(format!("0.{}", "0".repeat(count)).trim_end_matches('.'));
    let formats = Formats {
        boolean: showing(r#""TRUE";"TRUE";"FALSE""#),
        date: showing("yyyy-mm-dd"),
        time: showing("hh:mm:ss"),
        local: showing("yyyy-mm-dd hh:mm:ss"),
        utc: showing("yyyy-mm-dd hh:mm:ss \"UTC\""),
        fixed: (0..=FLOAT_DIGITS).map(places).collect(),
    };
    let columns = layout.columns.clone();
    let mut xlsx =
        Xlsx { output, workbook, columns, formats, sheets: 0, rows: 0, long_fields: Vec::new(), long_items: 0 };
    xlsx.add_sheet()?;
    Ok(Box::new(xlsx))
}

fn count_items(file: File) -> Result<u64> {
    let mut workbook = calamine::Xlsx::new(BufReader::new(file))?;
    let names = workbook.sheet_names();
    names.iter().map(|name| Ok(u64::from(workbook.worksheet_cells_reader(name)?.dimensions().end.0))).sum()
}

impl Xlsx {
    fn add_sheet(&mut self) -> Result<()> {
        self.sheets += 1;
        let sheet = self.workbook.add_worksheet_with_constant_memory()?;
        sheet.set_name(if self.sheets == 1 { "Items".to_owned() } else { format!("Items {}", self.sheets) })?;
        sheet.set_freeze_panes(1, 0)?;
        for (at, (name, column)) in (0..).zip(self.columns.iter()) {
            sheet.set_column_width(at, (name.chars().count().max(width(column)).min(MAX_WIDTH) + 2) as f64)?;
            // A heading stands over its values, and only text is set to the left.
            let side = match column.value_type {
                ValueType::Text
                | ValueType::Unknown
                | ValueType::Nested
                | ValueType::List(_)
                | ValueType::Object(_) => FormatAlign::Left,
                ValueType::Bool
                | ValueType::Number(_)
                | ValueType::Date
                | ValueType::Time
                | ValueType::Datetime { .. } => FormatAlign::Right,
            };
            sheet.write_string_with_format(0, at, &**name, &Format::new().set_bold().set_align(side))?;
        }
        self.rows = 1;
        // Only a workbook this large can pass the 4 GiB of a plain zip, and some readers refuse the other kind.
        self.workbook.use_zip_large_file(self.sheets > 1);
        Ok(())
    }

    fn write_row(&mut self, values: &[&Value]) -> Result<()> {
        let (sheet, row) = (self.workbook.worksheet_from_index(self.sheets - 1)?, self.rows);
        let mut spare = values.len() as u16;
        for (at, ((name, column), value)) in (0..).zip(self.columns.iter().zip(values)) {
            match self.formats.cell(value, &column.value_type) {
                Cell::Empty => {}
                Cell::Bool(flag) => _ = sheet.write_boolean_with_format(row, at, flag, &self.formats.boolean)?,
                Cell::Number(number, None) => _ = sheet.write_number(row, at, number)?,
                Cell::Number(number, Some(format)) => _ = sheet.write_number_with_format(row, at, number, format)?,
                Cell::Text(text) => {
                    let first_spare = spare;
                    write_text(sheet, row, at, &text, &mut spare)?;
                    if spare > first_spare && !self.long_fields.contains(name) {
                        self.long_fields.push(name.clone());
                    }
                }
            }
        }
        // Readers would not see a last row that has no cell.
        if values.iter().all(|value| value.is_null() || value.as_str() == Some("")) {
            sheet.write_blank(row, 0, &self.formats.fixed[0])?;
        }
        self.long_items += u64::from(usize::from(spare) > values.len());
        self.rows += 1;
        Ok(())
    }
}

impl Exporter for Xlsx {
    fn write(&mut self, items: &[&Fields]) -> Result<()> {
        let mut values = Vec::new();
        for fields in items {
            if self.rows == MAX_ROWS {
                self.add_sheet()?;
            }
            self.columns.arrange(fields, &mut values);
            self.write_row(&values)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Option<Unfit>> {
        self.workbook.save_to_writer(&mut self.output)?;
        Ok((self.long_items > 0).then(|| Unfit {
            rejected: self.long_items,
            reason: format!(
                "cannot hold `{}` in a cell, as Excel's limit is 32,767 characters; the rest is in the cells after the \
                 last column. Use another format, or leave it out with feed_export_fields",
                self.long_fields.join("`, `").escape_debug()
            ),
        }))
    }
}

/// Writes as much as the cell holds, and the rest in `spare` cells of its row.
fn write_text(sheet: &mut Worksheet, row: u32, mut column: u16, mut text: &str, spare: &mut u16) -> Result<()> {
    loop {
        let mut length = 0;
        let is_past_limit = |c: char| {
            length += c.len_utf16();
            length > MAX_CELL
        };
        let end = if text.len() > MAX_CELL { text.find(is_past_limit) } else { None };
        let (piece, rest) = text.split_at(end.unwrap_or(text.len()));
        sheet.write_string(row, column, piece)?;
        if rest.is_empty() {
            return Ok(());
        }
        (text, column) = (rest, *spare);
        *spare += 1;
    }
}

impl Formats {
    /// Whatever Excel would round or misplace is written as text.
    fn cell<'a>(&'a self, value: &'a Value, value_type: &ValueType) -> Cell<'a> {
        let typed = match value {
            Value::Null => Some(Cell::Empty),
            Value::Bool(flag) => Some(Cell::Bool(*flag)),
            Value::Number(number) => self.number(Numeral::new(number), value_type),
            Value::String(text) => self.time(text, value_type),
            Value::Array(_) | Value::Object(_) => None,
        };
        typed.unwrap_or_else(|| Cell::Text(flat_text(value)))
    }

    fn number(&self, number: Numeral, value_type: &ValueType) -> Option<Cell<'_>> {
        let places = match value_type {
            ValueType::Number(all) if all.is_decimal => Some(all.scale),
            _ => None,
        };
        if places.is_none() && !number.is_integer() {
            return number.fits_f64().then(|| Cell::Number(number.to_f64(), None));
        }
        // The general format would drop the zero of 19.90, and show a barcode as 9.78E+12.
        let format = self.fixed.get(places.unwrap_or(0) as usize).or(self.fixed.get(number.scale() as usize))?;
        let fits = (number.whole_digits() + number.scale()) as usize <= FLOAT_DIGITS;
        fits.then(|| Cell::Number(number.to_f64(), Some(format)))
    }

    fn time(&self, text: &str, value_type: &ValueType) -> Option<Cell<'_>> {
        let (days, format) = match value_type {
            ValueType::Time => {
                return Some(Cell::Number(scalar::time_of_day(text)? as f64 / DAY_MICROS, Some(&self.time)));
            }
            ValueType::Date => (scalar::days(text)?.into(), &self.date),
            ValueType::Datetime { .. } => {
                let moment = scalar::moment(text)?;
                (moment.micros as f64 / DAY_MICROS, if moment.is_zoned { &self.utc } else { &self.local })
            }
            _ => return None,
        };
        (EPOCH + days >= FIRST_DAY).then_some(Cell::Number(EPOCH + days, Some(format)))
    }
}

fn width(column: &Column) -> usize {
    match column.value_type {
        ValueType::Datetime { has_zoned: true, .. } => "YYYY-MM-DD HH:MM:SS UTC".len(),
        ValueType::Number(all) if all.is_decimal => (all.whole_digits + all.scale) as usize + "-.".len(),
        _ => column.width,
    }
}
