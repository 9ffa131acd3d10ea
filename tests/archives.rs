//! Responses that are zip files or workbooks.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::support::{Project, Reply, Run, Site};

fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn crawl(body: &[u8], keys: &str, args: &[&str]) -> Run {
    let spider = format!("start_urls = 'SITE/'\n[parse]\neach.json = '@'\nfields.row.json = '@'\n{keys}");
    Project::new().crawl(&spider, &Site::serving(Reply::typed("application/octet-stream", body)), args)
}

#[test]
fn each_matching_member_is_read_in_its_own_format_and_encoding() {
    let zip = zipped(&[
        ("data/A.CSV", b"town;id\r\nK\xf6ln am Rhein;1\r\n"),
        ("__MACOSX/data/._A.CSV", b"\0\x05"),
        ("data/b.json", br#"[{"id": 2}]"#),
        ("readme.txt", b"hello"),
    ]);
    let run = crawl(&zip, "unpack = 'data/*'\nfields.from = '{{ response.member }}'", &[]).ok();
    let first = json!({"row": {"town": "Köln am Rhein", "id": "1"}, "from": "data/A.CSV"});
    assert_eq!(run.items(), [first, json!({"row": {"id": 2}, "from": "data/b.json"})]);
}

#[test]
fn a_bad_member_is_a_gap_that_costs_no_other() {
    let zip = zipped(&[("a.json", b"[{"), ("b.json", b"[1]")]);
    assert_eq!(crawl(&zip, "unpack = '*.json'", &[]).exits(4).says("a.json").out, "{\"row\":1}\n");
    let zip = zipped(&[("a.json", b"[{"), ("b.json", b"[1]"), ("c.json", b"[2")]);
    crawl(&zip, "unpack = '*.json'", &[]).exits(4).says("2 members cannot be read");
}

#[test]
fn a_zip_that_cannot_be_used_fails_with_its_cause() {
    let zip = zipped(&[("a.csv", "id\n".repeat(10_000).as_bytes())]);
    let mut corrupt = zip.clone();
    corrupt[45] ^= 0xff;
    for (body, pattern, limit, cause) in [
        (&zip[..], "*.csv", 20_000, "download_maxsize"),
        (&zip[..], "*.xml", 0, "it holds \"a.csv\""),
        (&zip[..zip.len() / 2], "*.csv", 0, "the zip file cannot be read"),
        (&corrupt[..], "*.csv", 0, "the zip file cannot be read"),
        (b"<p>Sign in", "*.csv", 0, "not a zip file"),
    ] {
        let run = crawl(body, &format!("unpack = '{pattern}'"), &["-s", &format!("download_maxsize={limit}")]);
        assert!(run.code != Some(0) && run.says(cause).out.is_empty(), "{cause}");
    }
}

#[cfg(feature = "xlsx")]
#[test]
fn a_sheet_is_read_like_csv() {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write(1, 1, "Prices for March").unwrap();
    sheet.write_row(3, 1, ["name", "price", "note", "day"]).unwrap();
    sheet.write(4, 1, "Mug, \"large\"").unwrap().write(4, 2, 0.1 + 0.2).unwrap();
    let day = ExcelDateTime::from_ymd(2024, 3, 5).unwrap();
    sheet.write_with_format(4, 4, &day, &Format::new().set_num_format("dd.mm.yy")).unwrap();
    book.add_worksheet().set_name("Stock").unwrap().write_column(0, 0, ["sku", "007"]).unwrap();
    let book = book.save_to_buffer().unwrap();

    let prices = [json!({"name": "Mug, \"large\"", "price": "0.3", "note": "", "day": "2024-03-05"})];
    assert_eq!(crawl(&book, "format = 'xlsx'", &[]).ok().column("row"), prices);
    assert_eq!(crawl(&book, "format = 'xlsx'\nskip_rows = 3", &[]).ok().column("row"), prices);
    assert_eq!(crawl(&zipped(&[("a.xlsx", &book)]), "unpack = '*'", &[]).ok().column("row"), prices);
    assert_eq!(crawl(&book, "format = 'xlsx'\nsheet = 'stock'", &[]).ok().column("row"), [json!({"sku": "007"})]);
    crawl(&book, "format = 'xlsx'\nsheet = 'Sales'", &[]).says("only \"Sheet1\", \"Stock\"");
    crawl(&book, "format = 'xlsx'", &["-s", "download_maxsize=9000"]).says("unpacks to more than download_maxsize");
    crawl(&book[..2000], "format = 'xlsx'", &[]).says("cannot be read as a workbook");
}

#[cfg(feature = "xlsx")]
#[test]
fn a_formula_with_no_result_does_not_pass_for_a_blank_cell() {
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet();
    let mut empty = zip::ZipArchive::new(Cursor::new(book.save_to_buffer().unwrap())).unwrap();
    let sheet = r#"<worksheet><sheetData>
        <row><c t="str"><v>sum</v></c><c t="str"><v>blank</v></c><c t="str"><v>unknown</v></c></row>
        <row><c><f>1+1</f><v>2</v></c><c t="str"><f>""</f><v></v></c><c><f>A2*2</f><v/></c></row>
        </sheetData></worksheet>"#;
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..empty.len() {
        let member = empty.by_index(index).unwrap();
        if member.name().unwrap().ends_with("sheet1.xml") {
            zip.start_file(member.name().unwrap(), SimpleFileOptions::default()).unwrap();
            zip.write_all(sheet.as_bytes()).unwrap();
        } else {
            zip.raw_copy_file(member).unwrap();
        }
    }
    let run = crawl(&zip.finish().unwrap().into_inner(), "format = 'xlsx'", &[]).ok();
    assert_eq!(run.column("row"), [json!({"sum": "2", "blank": "", "unknown": "#N/A"})]);
}
