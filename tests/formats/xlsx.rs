//! A workbook's cells.

use std::io::Cursor;

use calamine::{Data, DataType, Reader, Xlsx};
use serde_json::{Value, json};

use super::Place;
use crate::support::{Project, Reply, Site};

/// The rows below the header.
fn rows(bytes: Vec<u8>) -> Vec<Vec<Data>> {
    let sheet = Xlsx::new(Cursor::new(bytes)).unwrap().worksheet_range("Items").unwrap();
    sheet.rows().skip(1).map(<[Data]>::to_vec).collect()
}

pub fn numbered_items(bytes: Vec<u8>) -> Vec<Value> {
    rows(bytes).iter().map(|row| json!({ "n": row[0].as_i64().unwrap() })).collect()
}

#[test]
fn what_excel_would_change_stays_text() {
    let spider = "start_urls = 'SITE/'
        [parse.fields]
        formula.value = '=1+1'
        code.value = '007'
        barcode.value = 9780306406157
        id.value = 1234567890123456789
        price = { css = 'b', type = 'decimal' }
        flag.value = true
        tags.value = ['a', 'b']
        old = { value = '1850-01-02', type = 'date' }
        day = { value = '2024-03-05', type = 'date' }
        at = { value = '2024-03-05T14:00:00+02:00', type = 'datetime' }";
    let project = Project::new();
    project.crawl(spider, &Site::serving("<b>19.90</b>"), &["-O", "f.xlsx"]).ok();
    let row = rows(project.bytes("f.xlsx").unwrap()).remove(0);
    let text = |text: &str| Data::String(text.to_owned());
    assert_eq!(row[..4], [text("=1+1"), text("007"), Data::Float(9780306406157.0), text("1234567890123456789")]);
    assert_eq!(row[4..8], [Data::Float(19.9), Data::Bool(true), text("a,b"), text("1850-01-02")]);
    assert_eq!([8, 9].map(|at| row[at].get_datetime().unwrap().as_f64()), [45356.0, 45356.5]);
}

#[test]
fn text_that_no_cell_holds_fails_by_name_and_is_not_cut() {
    let (project, spider) = (Project::new(), "start_urls = 'SITE/'\nparse.fields.story.json = 'story'");
    let serving = |story: &str| Site::serving(Reply::json(json!({ "story": story })));
    project.crawl(spider, &serving(&"é".repeat(32_767)), &["-O", "f.xlsx"]).ok();
    let long = "😀".repeat(20_000);
    project.crawl(spider, &serving(&long), &["-O", "g.xlsx"]).exits(1).says("`story`").says("32,767");
    assert!(rows(project.bytes("g.xlsx.partial").unwrap())[0].iter().map(Data::to_string).collect::<String>() == long);
    assert!(project.bytes("g.xlsx").is_none());
}
