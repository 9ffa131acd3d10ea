//! Parquet's types.

use bytes::Bytes;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Row, RowAccessor};
use serde_json::{Value, json};

use super::Place;
use crate::support::{Project, Reply, Site};

fn rows(bytes: Vec<u8>) -> Vec<Row> {
    let reader = SerializedFileReader::new(Bytes::from(bytes)).unwrap();
    reader.get_row_iter(None).unwrap().map(Result::unwrap).collect()
}

pub fn numbered_items(bytes: Vec<u8>) -> Vec<Value> {
    rows(bytes).iter().map(|row| json!({ "n": row.get_long(0).unwrap() })).collect()
}

fn schema(bytes: Vec<u8>) -> String {
    let (reader, mut text) = (SerializedFileReader::new(Bytes::from(bytes)).unwrap(), Vec::new());
    parquet::schema::printer::print_schema(&mut text, reader.metadata().file_metadata().schema());
    String::from_utf8(text).unwrap()
}

/// Crawls JSON `values` into the column `v`, which has these `options`.
fn crawl(options: &str, values: &str, args: &[&str]) -> Project {
    let values: Vec<Value> = serde_json::from_str(values).unwrap();
    let site = Site::serving(Reply::json(values.into_iter().map(|value| json!({ "v": value })).collect()));
    let spider = format!("start_urls = 'SITE/'\nparse = {{ each.json = '@', fields.v = {{ json = 'v'{options} }} }}");
    let project = Project::new();
    project.crawl(&spider, &site, args).ok();
    project
}

#[test]
fn a_column_has_the_type_that_holds_all_its_values() {
    let (decimal, datetime) = (", type = 'decimal'", ", type = 'datetime'");
    for (options, values, declaration, expected) in [
        ("", "[1, null, -2]", "INT64 v;", "1 null -2"),
        ("", "[1, 2.5]", "DOUBLE v;", "1.0 2.5"),
        ("", "[true, false]", "BOOLEAN v;", "true false"),
        ("", "[9007199254740993, 0.5]", "DECIMAL(18,1)", "9007199254740993.0 0.5"),
        ("", "[1, -12345678901234567890123]", "DECIMAL(38", "1 -12345678901234567890123"),
        ("", "[1, true, \"a\", [2]]", "(STRING)", r#""1" "true" "a" "[2]""#),
        ("", "[{}]", "(STRING)", r#""{}""#),
        ("", "[[[1], [], null, [2, 3]], [], null]", "(LIST)", "[[1], [], null, [2, 3]] [] null"),
        ("", r#"[{"a": 1}, null, {"b": [{"c": 2}]}]"#, "INT64 c;", "{a: 1, b: null} null {a: null, b: [{c: 2}]}"),
        (decimal, r#"["19.90", "-7.0042"]"#, "DECIMAL(18,4)", "19.9000 -7.0042"),
        (", type = 'int'", "[null]", "INT64 v;", "null"),
        (", type = 'date'", r#"["1969-12-31"]"#, "(DATE)", "1969-12-31"),
        (datetime, r#"["2024-03-05T10:00:00+02:00"]"#, "MICROS,true", "2024-03-05 08:00:00"),
        (datetime, r#"["2024-03-05T10:00:00"]"#, "MICROS,false", "2024-03-05 10:00:00"),
        (datetime, r#"["2024-03-05T10:00:00", "2024-03-05T10:00:00+02:00"]"#, "(STRING)", "\"2024-03-05T10:00:00\" "),
    ] {
        let bytes = crawl(options, values, &["-O", "f.parquet"]).bytes("f.parquet").unwrap();
        assert!(schema(bytes.clone()).contains(declaration), "{values}: {}", schema(bytes));
        let cells: Vec<_> = rows(bytes).into_iter().map(|row| row.into_columns()[0].1.to_string()).collect();
        // The reader prints a decimal of scale 0 with a point at its end, and one below 1 without its zero.
        let found =
            cells.iter().map(|cell| cell.trim_end_matches('.')).collect::<Vec<_>>().join(" ").replace(" .", " 0.");
        assert!(found.starts_with(expected), "{values}: {found}");
    }
}

#[test]
fn batches_share_one_schema() {
    let project = crawl("", "[null, 1, 2.5]", &["-O", "%(batch_id)d.parquet", "-s", "feed_export_batch_item_count=1"]);
    for batch in 1..=3 {
        assert!(schema(project.bytes(&format!("{batch}.parquet")).unwrap()).contains("DOUBLE v;"));
    }
}

#[test]
fn a_field_that_a_program_adds_late_gets_a_column() {
    let stage = r#"pipelines = { type = 'exec', command = ['sed', '-u', 's/2}/2,"late":true}/'] }"#;
    let project = Project::new();
    project
        .crawl(&format!("{}{stage}", super::ROWS), &super::rows(1..3, false), &["-O", "f.parquet", "--allow-exec"])
        .ok();
    let found: Vec<_> = rows(project.bytes("f.parquet").unwrap()).iter().map(Row::to_string).collect();
    assert_eq!(found, ["{n: 1, late: null}", "{n: 2, late: true}"]);
}

#[test]
fn declared_types_hold_inside_lists_and_objects() {
    let spider = "start_urls = 'SITE/'
        [parse.fields]
        none = { css = 'u', type = 'int', all = true }
        opens = { value = '9:30 pm', type = 'time' }
        offers = { css = 'li', all = true, fields = { price = { css = 'b', type = 'decimal' }, day = { css = 'i', type = 'date' } } }";
    let project = Project::new();
    project.crawl(spider, &Site::serving("<li><b>19.90</b><i>2024-03-05</i>"), &["-O", "f.parquet"]).ok();
    let found = schema(project.bytes("f.parquet").unwrap());
    for declaration in ["INT64 element;", "opens (TIME(", "price (DECIMAL(18,2))", "day (DATE)"] {
        assert!(found.contains(declaration), "{found}");
    }
}
