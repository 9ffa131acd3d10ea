//! CSV as template values.

use std::collections::HashSet;
use std::sync::OnceLock;

use minijinja::Value;
use serde_json::Value as Json;

use super::json::Shared;
use crate::extract::ValueError;
use crate::parse::{self, CsvOptions, Custom, Header};
use crate::stats::{Counter, Stats};

/// The rows as a list of tables, and the rows that were left out.
pub fn from_csv(text: &str, options: &CsvOptions) -> Result<(Value, Vec<String>), ValueError> {
    let table = parse::csv_table(text, options)?;
    Ok((Value::from_object(Shared::Rows(table.rows.into(), OnceLock::new())), table.left_out))
}

pub fn count_left_out_rows(rows: &[String], source: &str, stats: &Stats) {
    for row in rows {
        let reason = "CSV rows left out as titles, by skip_rows, or as repeats of the header";
        stats.skip(Counter::CsvRowsLeftOut, reason, format_args!("{row} in {source}"));
    }
}

/// Reads `delimiter`, `header` and `skip_rows` from `option`, which gives the value under a name.
pub fn csv_options<'v>(option: impl Fn(&str) -> Option<&'v Value>) -> Result<CsvOptions, ValueError> {
    let delimiter = |value: &Value| match value.as_str().map(str::as_bytes) {
        Some(br"\t") => Ok(b'\t'),
        Some([byte]) if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err(ValueError::expected("one ASCII character for `delimiter`", value)),
    };
    let header = |value: &Value| match bool::try_from(value.clone()) {
        Ok(true) => Ok(Header::FirstRow),
        Ok(false) => Ok(Header::Names(Vec::new())),
        Err(_) if super::is_list(value) => super::texts(value).map(Header::Names),
        Err(_) => Err(ValueError::expected("true, false or a list of names for `header`", value)),
    };
    let skip_rows = |value: &Value| {
        let count = super::integer(value).ok().and_then(|count| count.try_into().ok());
        count.ok_or_else(|| ValueError::expected("a whole number, 0 or more, for `skip_rows`", value))
    };
    Ok(CsvOptions {
        delimiter: option("delimiter").map(delimiter).transpose()?,
        header: option("header").map(header).transpose()?,
        skip_rows: option("skip_rows").map(skip_rows).transpose()?,
        ..CsvOptions::default()
    })
}

/// A column that has numbers which read two ways, and whose other cells show how to read them.
#[derive(Debug)]
pub(super) struct Column {
    name: String,
    custom: Option<Custom>,
    numbers: HashSet<String>,
}

/// The custom of the column that has `number`, if `value` is a CSV file or one of its rows.
pub fn column_custom(value: &Value, name: Option<&str>, number: &str) -> Option<Custom> {
    let shared = value.downcast_object_ref::<Shared>()?;
    let file = if let Shared::Child(parent, _) = shared { &**parent } else { shared };
    let Shared::Rows(Json::Array(rows), columns) = file else { return None };
    let columns = columns.get_or_init(|| read_columns(rows)).iter().filter(|column| column.numbers.contains(number));
    if let Some(named) = columns.clone().find(|column| name.is_some_and(|name| column.name.eq_ignore_ascii_case(name)))
    {
        return named.custom;
    }
    columns.filter_map(|column| column.custom).reduce(|a, b| if a == b { a } else { Custom::Mixed })
}

fn read_columns(rows: &[Json]) -> Vec<Column> {
    let column = |name: &String| {
        let cells = rows.iter().filter_map(|row| row[name].as_str());
        let numbers: HashSet<_> = cells.clone().flat_map(parse::two_way_numbers).map(str::to_owned).collect();
        (!numbers.is_empty()).then(|| Column { name: name.clone(), custom: Custom::of_column(cells), numbers })
    };
    rows.first().and_then(Json::as_object).into_iter().flat_map(|row| row.keys()).filter_map(column).collect()
}
