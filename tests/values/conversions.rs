//! What a conversion learns from the page around its value.

use serde_json::{Value, json};

use super::crawl;
use crate::support::{Project, Reply, Site};

#[test]
fn the_language_speaks_for_visible_text_only() {
    let page = r#"<html lang=de><p data-kg=1.299>1.299 €</p><i lang=en>1.299</i><u title=2.125></u><b>4.500</b>
        <script>s = {n: "1.299"}</script>"#;
    let run = crawl(
        r#"[parse.fields]
        element = { css = "p", type = "number" }
        text = { css = "p::text", re = '[\d.]+', type = "number" }
        english = { css = "i", type = "number" }
        attribute = { xpath = "//p/@data-kg", type = "number" }
        json = { css = "script", json = "n", type = "number" }
        shown = "{{ css('b::text') | to('number') }}"
        unseen = "{{ css('u').title | to('number') }}"
        either = "{{ css('p::attr(data-kg)') | to('number') }}""#,
        page,
    );
    let expected = json!({
        "element": 1299, "text": 1299, "english": 1.299, "attribute": 1.299, "json": 1.299, "shown": 4500,
        "unseen": 2.125, "either": null,
    });
    assert_eq!(run.items(), [expected]);
    assert_eq!(run.stats["field_errors/either"], 1);
    run.says("decimal_mark");
}

#[test]
fn each_csv_column_shows_its_own_mark() {
    let file = Reply::typed("text/csv", "price;kg\n1.299;1.299\n12,50;0.5\n");
    let fields = "price = { json = 'price', type = 'number' }, kg = { json = 'kg', type = 'number' }";
    let run = crawl(&format!("parse = {{ each.json = '@', fields = {{ {fields} }} }}"), file);
    assert_eq!(run.items()[0], json!({ "price": 1299, "kg": 1.299 }));
}

#[test]
fn markup_parts_digits_that_would_run_together() {
    let page = "<p>$19<sup>99</sup><p>€98<span>9% off</span><p>5000<sup>1</sup><p><b>1</b><b>2</b><time><b>May 5, 2024</b>9:57 am</time>";
    let run = crawl("parse = { each = 'p', fields.n.type = 'number' }", page.replace("<time>", "<h1>"));
    assert_eq!(run.column("n"), [json!(12), json!(19.99), json!(98), Value::Null]);
    assert_eq!(run.stats["field_errors/n"], 1);
    let run = crawl(r"parse.fields.n = { css = 'p', re = '\d+', type = 'number' }", page);
    assert_eq!((run.column("n"), &run.stats["field_errors/n"]), (vec![Value::Null], &json!(1)));
    assert_eq!(
        crawl("parse.fields.t = { css = 'time', type = 'datetime' }", page).column("t"),
        ["2024-05-05T09:57:00"]
    );
}

#[test]
fn raised_cents_are_not_lost_in_a_template() {
    let run = crawl(
        r#"[parse.fields]
        element = "{{ css('p') | to('number') }}"
        text = "{{ css('p') | replace('$', '') | replace(',', '') | float }}"
        cents = "{{ css('b').title | to('int') }}""#,
        "<p>$1,219<sup>99</sup></p><b title=550>$5<sup>50</sup></b>",
    );
    assert_eq!(run.items(), [json!({ "element": 1219.99, "text": null, "cents": 550 })]);
    assert_eq!(run.stats["field_errors/text"], 1);
}

#[test]
fn cents_in_any_inline_element_are_not_run_into_the_price() {
    let run = crawl(
        r#"parse = { each = "p", fields.price = "{{ this | replace('$', '') | replace(',', '') | float }}" }"#,
        "<p>$19<span>99</span><p><b>$24</b>50<p>$1,234<p><b>7</b><b>5</b></p><table><td>12<td>34</table>",
    );
    assert_eq!(run.column("price"), [json!(1234.0), json!(75.0), Value::Null, Value::Null]);
    assert_eq!(run.stats["field_errors/price"], 2);
}

#[test]
fn a_year_may_come_from_the_page() {
    let run = crawl(
        r#"[parse.fields]
        day = { css = "p", type = "date", year = "{{ css('h1') }}" }
        formatted = { css = "b", type = "date", date_format = "%d/%m", year = 2024 }
        unknown = "{{ css('p') | to('date', year=css('h2')) }}"
        opens = { css = "p", type = "time" }"#,
        "<h1>2027</h1><p>March 5, 6 - 8 pm</p><b>29/02</b>",
    );
    let expected = json!({ "day": "2027-03-05", "formatted": "2024-02-29", "unknown": null, "opens": "18:00:00" });
    assert_eq!(run.items(), [expected]);
    assert_eq!(run.stats["field_errors/unknown"], 1);
}

#[test]
fn a_bad_byte_costs_one_character_and_is_counted() {
    let spider = "parse.fields.text = 'p'";
    let run = crawl(spider, Reply::typed("text/html", ["<p>Grüße caf".as_bytes(), b"\xc3</p>"].concat()));
    assert_eq!(run.column("text"), ["Grüße caf\u{fffd}"]);
    assert_eq!(run.stats["response/undecodable_count"], 1);
    let run = crawl(spider, Reply::typed("text/html", b"<p>Gr\xfc\xdfe aus K\xf6ln</p>".to_vec()));
    assert_eq!(run.column("text"), ["Grüße aus Köln"]);
    assert_eq!(run.stats["response/undecodable_count"], Value::Null);
}

#[test]
fn csv_options_overrule_the_reader_and_rows_left_out_are_counted() {
    let text = "Stock\r\nKöln:2\r\nTotal:2\r\n";
    let expected = [json!({ "town": "Köln" }), json!({ "town": "Total" })];
    let options = "format = 'csv', delimiter = ':', header = ['town', 'n'], skip_rows = 1";
    let run = crawl(&format!("parse = {{ {options}, each.json = '@', fields.town.json = 'town' }}"), text);
    assert_eq!((run.items(), &run.stats["csv/rows_left_out"]), (expected.to_vec(), &json!(1)));

    let project = Project::new();
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    project.write("spiders/in.csv", utf16);
    let spider = r#"start_urls = "SITE/"
        parse.each = "{{ csv('in.csv', delimiter=':', header=['town', 'n'], skip_rows=1) }}"
        parse.fields.town = "{{ this.town }}""#;
    let run = project.crawl(spider, &Site::serving("<p>"), &[]);
    assert_eq!((run.items(), &run.stats["csv/rows_left_out"]), (expected.to_vec(), &json!(1)));
}
