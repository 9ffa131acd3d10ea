//! Data that a page holds in scripts, tables and loose markup.

use serde_json::{Value, json};

use super::crawl;
use crate::support::{Project, Site};

#[test]
fn code_in_a_literal_is_reported_only_where_it_is_read() {
    let run = crawl(
        r#"[parse.fields]
        name = { css = "script", json = "item.name" }
        handler = { css = "script", json = "go" }
        price = { css = "script", json = "item.price" }
        item = { css = "script", json = "item" }"#,
        "<script>s = {item: {name: 'Mug', price: p}, go: function () {}}</script>",
    );
    assert_eq!(run.column("item"), [json!({ "name": "Mug", "price": null })]);
    let errors = ["name", "handler", "price", "item"].map(|name| run.stats[format!("field_errors/{name}")].as_u64());
    assert_eq!(errors, [None, None, Some(1), Some(1)]);
}

#[test]
fn app_state_resolves_what_a_literal_cannot() {
    let spider = r#"parse.fields.price = "{{ app_state() | find_key('price') }}""#;
    let run = crawl(spider, "<script>window.__NUXT__=(function(a){return {data:[{price:a}]}}(12.5));</script>");
    assert_eq!((run.column("price"), &run.stats["field_errors/price"]), (vec![json!(12.5)], &Value::Null));
}

#[test]
fn a_bare_pattern_reads_the_same_part_of_every_page() {
    let spider = r"parse.fields = { text = { re = 'n: (\d+)' }, source = { re = 'n = (\d+)' } }";
    let run = crawl(spider, "<script>n = 1; n: 0</script><p>n: <b>2</b>");
    assert_eq!(run.items(), [json!({ "text": "2", "source": "1" })]);
    let run = crawl(spider, "<!-- n: 3 --><script>n = 1</script>");
    assert_eq!((run.column("text"), &run.stats["re/matched_elsewhere"]), (vec![Value::Null], &json!(1)));
}

#[test]
fn the_cells_of_a_table_stay_elements() {
    let run = crawl(
        r#"[parse]
        each = "{{ css('table') | table }}"
        fields.people = { json = "People", type = "int" }
        fields.link = "{{ this.Town | css('a::attr(href)') }}"
        fields.row = "{{ this }}""#,
        "<table><tr><th>Town<th>People<tr><td><a href=/ely>Ely</a><td><i hidden>004</i>250</table>",
    );
    assert_eq!(run.items(), [json!({ "people": 250, "link": "/ely", "row": { "Town": "Ely", "People": "250" } })]);
}

#[test]
fn split_makes_records_and_group_merges_them() {
    let run = crawl(
        r#"[parse]
        each = { css = "div", split = "h3" }
        fields = { header = "h3", links = "a::attr(href)", note = "i" }
        group = { by = "header", collect = "links" }"#,
        "<div>Intro<h3>May</h3><a href=/a>a</a><h3>June</h3><h3>May</h3><i>late</i><a href=/b>b</a></div>",
    );
    let item = |header: Value, links: Value, note: Value| json!({ "header": header, "links": links, "note": note });
    assert_eq!(
        run.items(),
        [
            item(Value::Null, json!([]), Value::Null),
            item(json!("May"), json!(["/a", "/b"]), json!("late")),
            item(json!("June"), json!([]), Value::Null),
        ]
    );
}

#[test]
fn postback_links_turn_pages_until_they_end() {
    let site = Site::new();
    site.route("/", |hit| {
        let page = hit.text().split("Page%24").nth(1).map_or(1, |number| number[..1].parse().unwrap());
        let next = format!(r#"<a id=next href="javascript:__doPostBack('grid','Page${}')">Next</a>"#, page + 1);
        format!(
            "<form method=post><input type=submit name=go><p>{page}</p>{}</form>",
            if page < 3 { &next } else { "" }
        )
    });
    let spider = "start_urls = 'SITE/'\nparse = { fields.n = 'p', follow = { from_form = 'form', click = '#next' } }";
    let run = Project::new().crawl(spider, &site, &[]).ok();
    assert_eq!(run.column("n"), ["1", "2", "3"]);
    assert_eq!(run.stats["spider_exceptions/count"], Value::Null);
    assert_eq!(site.last("/").text(), "__EVENTTARGET=grid&__EVENTARGUMENT=Page%243");
}

#[test]
fn a_null_in_text_stops_a_request_however_far_it_was_carried() {
    let site = Site::new();
    site.route("*", |_| "<p>ok");
    let spider = r#"
        start_urls = "SITE/"
        [parse.follow]
        url = "/next"
        callback = "parse_next"
        fields = { field = "/f/{{ css('h1') }}" }
        meta = { partial = "/m/{{ css('h1') }}", whole = "/m/{{ css('p') }}" }
        [parse_next]
        page.own = "/p/{{ css('h1') }}"
        follow = [
            { url = "{{ field }}", callback = "parse_end" },
            { url = "{{ meta.partial }}", callback = "parse_end" },
            { url = "{{ page.own }}", callback = "parse_end" },
            { url = "{{ meta.whole }}", callback = "parse_end" },
        ]
        [parse_end]"#;
    let run = Project::new().crawl(spider, &site, &[]);
    assert_eq!(site.targets(), ["/", "/next", "/m/ok"]);
    assert_eq!(run.stats["request_skipped_count/null"], 3);
}
