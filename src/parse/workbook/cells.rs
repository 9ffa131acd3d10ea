//! A sheet's cells as text.

use std::fmt::Write;
use std::io::{self, Cursor};

use calamine::{CellErrorType, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::WorkbookError;
use crate::parse::archive::{Archive, ArchiveError, list_names};

/// How the old binary format starts, and also a workbook with a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
/// Excel's own limits, which also bound the padding before a cell.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
/// Excel shows this many digits, which hides the noise of binary fractions.
const DIGITS: usize = 15;
const SECONDS_A_DAY: f64 = 86_400.0;

/// The named sheet, or else the first visible one. Numbers have a decimal point, dates are in ISO 8601, and a formula
/// gives its last result. The text starts with Excel's `sep=,` line. `max_size` bounds what is unpacked and the text.
pub fn sheet_as_csv(xlsx: &[u8], sheet: Option<&str>, max_size: u64) -> Result<String, WorkbookError> {
    if xlsx.starts_with(COMPOUND_FILE) {
        return Err(WorkbookError::OldOrLocked);
    }
    // calamine sets no bound on what it unpacks.
    let mut archive = Archive::open(xlsx, max_size)?;
    for (index, _) in archive.files()? {
        archive.copy(index, &mut io::sink())?;
    }
    let mut workbook = Xlsx::new(Cursor::new(xlsx))?;
    let name = sheet_name(workbook.sheets_metadata(), sheet)?;
    let mut cells = workbook.worksheet_cells_reader(&name)?;
    let mut csv = SheetText::new();
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        // Libraries write formulas without results. Read as blank, such a cell would pass for one that has no value.
        let lacks_result = cell.formula.is_some() && cell.value == DataRef::Empty;
        csv.add(cell.pos, &if lacks_result { DataRef::Error(CellErrorType::NA) } else { cell.value })?;
        if csv.len() > max_size {
            return Err(ArchiveError::TooLarge(max_size).into());
        }
    }
    Ok(csv.finish())
}

fn sheet_name(sheets: &[calamine::Sheet], wanted: Option<&str>) -> Result<String, WorkbookError> {
    let Some(wanted) = wanted else {
        let first =
            sheets.iter().find(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
        return first.map(|sheet| sheet.name.clone()).ok_or(WorkbookError::NoSheet);
    };
    // Excel does not tell sheets apart by letter case.
    let named = sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase());
    named.map(|sheet| sheet.name.clone()).ok_or_else(|| WorkbookError::NoSuchSheet {
        wanted: wanted.to_owned(),
        names: list_names(sheets.iter().map(|sheet| sheet.name.as_str())),
    })
}

/// Rows of filled cells. A sheet leaves out its empty cells, and its table need not start in column A.
struct SheetText {
    rows: Vec<Row>,
    bytes: usize,
    first_column: u32,
    last_column: u32,
}

struct Row {
    number: u32,
    first_column: u32,
    last_column: u32,
    text: String,
}

impl SheetText {
    fn new() -> Self {
        Self { rows: Vec::new(), bytes: 0, first_column: MAX_COLUMNS, last_column: 0 }
    }

    fn add(&mut self, (number, column): (u32, u32), value: &DataRef) -> Result<(), WorkbookError> {
        let Some(text) = cell_text(value).filter(|text| !text.is_empty()) else { return Ok(()) };
        let is_in_order = self.rows.last().is_none_or(|row| (row.number, row.last_column) < (number, column));
        if !is_in_order || number >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(WorkbookError::Misplaced);
        }
        let mut row = self.rows.pop_if(|row| row.number == number).unwrap_or(Row {
            number,
            first_column: column,
            last_column: column,
            text: String::new(),
        });
        row.text.extend((row.last_column..column).map(|_| ','));
        match text.contains([',', '"', '\n', '\r']) {
            true => _ = write!(row.text, "\"{}\"", text.replace('"', "\"\"")),
            false => row.text.push_str(&text),
        }
        row.last_column = column;
        self.rows.push(row);
        self.bytes += text.len();
        (self.first_column, self.last_column) = (self.first_column.min(column), self.last_column.max(column));
        Ok(())
    }

    fn len(&self) -> u64 {
        self.bytes as u64 + self.rows.len() as u64 * u64::from(self.last_column.saturating_sub(self.first_column))
    }

    /// Every row is as wide as the widest, as when Excel saves CSV.
    fn finish(self) -> String {
        let mut csv = "sep=,\n".to_owned();
        let mut next_number = 0;
        for row in &self.rows {
            csv.extend((next_number..row.number).map(|_| '\n'));
            csv.extend((self.first_column..row.first_column).map(|_| ','));
            csv.push_str(&row.text);
            csv.extend((row.last_column..self.last_column).map(|_| ','));
            csv.push('\n');
            next_number = row.number + 1;
        }
        csv
    }
}

fn cell_text(value: &DataRef) -> Option<String> {
    Some(match value {
        DataRef::Empty => return None,
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number_text(*number),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::DateTime(moment) => moment_text(moment),
        DataRef::Error(error) => error.to_string(),
    })
}

fn number_text(number: f64) -> String {
    let shortest = number.to_string();
    if shortest.len() <= DIGITS || number.fract() == 0.0 {
        return shortest;
    }
    format!("{number:.*e}", DIGITS - 1).parse::<f64>().map_or(shortest, |rounded| rounded.to_string())
}

fn moment_text(moment: &ExcelDateTime) -> String {
    /// The day after 31 December 9999, Excel's last.
    const END_OF_CALENDAR: f64 = 2_958_466.0;
    let days = moment.as_f64();
    if !(0.0..END_OF_CALENDAR).contains(&days) {
        return number_text(days);
    }
    if moment.is_duration() || days < 1.0 {
        let seconds = (days * SECONDS_A_DAY).round() as u64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, millisecond) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{millisecond:03}"),
    }
}
