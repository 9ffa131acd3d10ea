//! The steps of a value, and what callbacks make of records.

mod conversions;
mod page_data;
mod reuse;

use serde_json::{Value, json};

use crate::support::{Project, Reply, Run, Site};

fn crawl(spider: &str, page: impl Into<Reply>) -> Run {
    Project::new().crawl(&format!("start_urls = 'SITE/'\n{spider}"), &Site::serving(page), &[])
}

#[test]
fn steps_run_in_their_order() {
    let page = r#"<h1> </h1><p class=price><b>12</b><b>.50</b></p><ul><li>One<li>Two<li>Many</ul><pre> a
 b</pre><script>var a = 1</script><script>shops = [{id: 7, at: [1, 2]}, {id: 8}];</script><img src=/i.png>"#;
    let run = crawl(
        r#"[parse.fields]
        first = "li"
        fallback = ["h2", "h1", "//li[2]"]
        constant = 5
        joined = { css = ".price b", join = "", type = "decimal" }
        mapped = { css = "li", all = true, map = { One = 1, Two = 2 } }
        matched = { css = "li", re = '[A-Z](\w)', all = true, then = "value | join" }
        none = { css = "h2", all = true }
        unjoined = { css = "h2", join = "," }
        defaulted = { css = "h2", then = "value | upper", default = "{{ first }}" }
        untrimmed = { css = "pre::text", trim = false }
        count = { xpath = "count(//li)" }
        whole = { css = "script", after = 'shops\s*=', json = "[0].at" }
        ids = { css = "script", after = 'shops\s*=', json = "[].id", join = "+" }
        anywhere = { after = 'shops\s*=', json = "[1].id" }
        picture = { css = "img", type = "url", then = "value.endswith('/i.png')" }
        "#,
        page,
    );
    assert_eq!(
        run.out.trim(),
        r#"{"first":"One","fallback":"Two","constant":5,"joined":12.50,"mapped":[1,2,null],"matched":"nwa","none":[],"#
            .to_owned()
            + r#""unjoined":null,"defaulted":"One","untrimmed":" a\n b","count":3,"whole":[1,2],"ids":"7+8","anywhere":8,"#
            + r#""picture":true}"#
    );
    assert_eq!(run.stats["spider_exceptions/count"], Value::Null);
}

#[test]
fn json_keeps_its_digits_through_steps_and_templates() {
    let run = crawl(
        r#"[parse]
        each = { json = "rows" }
        fields = { a = { json = "p" }, b = "{{ this.p }}", c = "{{ a }}!", d = "{{ a * 2 }}", id = { json = "id" } }
        "#,
        Reply::typed(
            "application/json",
            r#"{"rows": [{"p": 1.10, "id": 1234567890123456789012345678901234567890123}]}"#,
        ),
    );
    assert_eq!(
        run.out.trim(),
        r#"{"a":1.10,"b":1.10,"c":"1.10!","d":2.2,"id":1234567890123456789012345678901234567890123}"#
    );
}

#[test]
fn nested_objects_see_the_records_around_them() {
    let run = crawl(
        r#"[parse]
        page.shop = "h1"
        each = "div"
        let.code = "::attr(id)"
        fields.place = { fields = { shop = "{{ page.shop }}", shelf = "{{ index }}" } }
        fields.sizes = { each = "b", when = "size != 'x'", fields = { size = ".", sku = "{{ code }}-{{ size }}-{{ index }}" } }
        fields.sizes_seen = "{{ item.sizes | length }}"
        "#,
        "<h1>S</h1><div id=a><b>m</b><b>x</b><b>l</b></div><div id=b></div>",
    );
    let sizes = json!([{ "size": "m", "sku": "a-m-0" }, { "size": "l", "sku": "a-l-2" }]);
    assert_eq!(
        run.items(),
        [
            json!({ "place": { "shop": "S", "shelf": 0 }, "sizes": sizes, "sizes_seen": 2 }),
            json!({ "place": { "shop": "S", "shelf": 1 }, "sizes": [], "sizes_seen": 0 }),
        ]
    );
}

#[test]
fn when_spares_the_later_fields_and_required_drops_are_counted() {
    let run = crawl(
        r#"[parse]
        each = "tr"
        when = "name != 'Name'"
        fields.name = "td"
        fields.price = { css = "td + td", type = "int", required = true }
        "#,
        "<table><tr><td>Name<td>Price<tr><td>a<td>1<tr><td>b</table>",
    );
    assert_eq!(run.items(), [json!({ "name": "a", "price": 1 })]);
    assert_eq!(run.stats["field_errors/price"], Value::Null);
    assert_eq!(
        (&run.stats["item_dropped_count"], &run.stats["item_dropped_reasons_count/required"]),
        (&json!(1), &json!(1))
    );
    run.says("the required `price` was null");
}

#[test]
fn every_failure_is_counted_and_the_first_few_are_logged() {
    let run =
        crawl("[parse]\neach = 'li'\nfields.n = { css = 'b', type = 'int' }", "<li><b>call\x1b us</b>".repeat(20));
    assert_eq!(run.items(), vec![json!({ "n": null }); 20]);
    assert_eq!((&run.stats["field_errors/n"], &run.stats["spider_exceptions/count"]), (&json!(20), &json!(20)));
    let warnings: Vec<_> = run.err.lines().filter(|line| line.contains("s.toml:4:12: `n`")).collect();
    assert_eq!(warnings.len(), 3, "{}", run.err);
    assert!(warnings[0].contains("call") && warnings[0].contains("http://127.0.0.1") && !run.err.contains('\x1b'));
}

#[test]
fn a_selector_on_json_is_an_error_but_html_inside_json_can_be_queried() {
    let run = crawl(
        r#"[parse]
        also = "parse_row"
        fields.title = "h1"
        [parse_row]
        each = { json = "rows" }
        fields = { cell = "td", source = { json = "@" } }
        "#,
        Reply::json(json!({ "rows": ["<tr><td>a</td></tr>"] })),
    );
    assert_eq!(run.items(), [json!({ "title": null }), json!({ "cell": "a", "source": "<tr><td>a</td></tr>" })]);
    run.says("this is JSON");
}

#[test]
fn a_body_that_cannot_be_read_goes_to_the_errback() {
    let site = Site::serving(Reply::typed("application/json", r#"{"rows": [1, "#));
    let spider = "start = { url = 'SITE/', errback = 'parse_error' }\nparse.fields.n = { json = 'rows' }
        parse_error.fields = { why = '{{ error.kind }}', status = '{{ response.status }}' }";
    assert_eq!(Project::new().crawl(spider, &site, &[]).items(), [json!({ "why": "parse", "status": 200 })]);
}

#[test]
fn format_overrides_the_content_type_for_each_callback() {
    let run = crawl(
        r#"parse = { format = "jsonl", each = { json = "@" }, also = "parse_text", fields.n = { json = "n" } }
        parse_text = { format = "text", also = "parse", fields.lines = "{{ this.splitlines() | length }}" }"#,
        "{\"n\": 1}\n{\"n\": 2}\n",
    );
    assert_eq!(run.items(), [json!({ "n": 1 }), json!({ "n": 2 }), json!({ "lines": 2 })]);
}

#[test]
fn parse_tells_the_step_at_which_a_field_became_empty() {
    let project = Project::new();
    project.write("page.html", "<p>x</p>").write(
        "spiders/s.toml",
        "start_urls = 'http://shop.test/'\n[parse.fields]\nlost = 'h1'\nunmatched = { css = 'p', re = 'y' }",
    );
    let run = project.run(&["parse", "s", "./page.html"]).ok();
    let shown = format!("{}{}", run.out, run.err);
    let explains = |field: &str, step: &str| shown.lines().any(|line| line.contains(field) && line.contains(step));
    assert!(explains("lost", "at css") && explains("unmatched", "at re"), "{shown}");
}

#[test]
fn html_that_an_element_holds_as_text_can_be_queried() {
    let spider = r#"[parse]
        let.d = { css = "description, textarea, script" }
        fields.a = "{{ d | css('img::attr(src)') }}"
        fields.b = { value = "{{ d }}", then = "value | xpath('//img/@src')" }"#;
    for page in [
        Reply::typed("application/xml", "<item><description><![CDATA[Hi <img src=i>]]></description></item>"),
        "<textarea><img src=i></textarea>".into(),
        "<script type=text/template> <img src=i></script>".into(),
    ] {
        assert_eq!(crawl(spider, page).items(), [json!({ "a": "i", "b": "i" })]);
    }
}

#[test]
fn a_record_has_its_own_structured_data_and_never_a_neighbours() {
    let script =
        |kind, name| format!(r#"<script type=application/ld+json>{{"@type":"{kind}","name":"{name}"}}</script>"#);
    let card = |name| {
        format!("<li itemscope itemtype=//schema.org/Book><b itemprop=name>{name}</b>{}</li>", script("Book", name))
    };
    let page = format!("{}<ul>{}<li>none</li>{}</ul>", script("Shop", "s"), card("a"), card("b"));
    let fields = r#"fields = { m = "{{ microdata('Book').name }}", j = "{{ jsonld('Book').name }}", s = "{{ jsonld(['X', 'Shop']).name }}" }"#;
    let run = crawl(&format!("[parse]\neach = 'li'\n{fields}"), page.clone());
    assert_eq!(run.items(), [Some("a"), None, Some("b")].map(|name| json!({ "m": name, "j": name, "s": "s" })));
    assert_eq!(crawl(&format!("[parse]\neach = 'li b'\n{fields}"), page).column("m"), ["a", "b"]);
}

#[test]
fn a_pattern_on_a_whole_json_page_reads_its_source() {
    let spider = r"parse.fields.n = { re = 'n\W+(\d+)' }";
    assert_eq!(crawl(spider, Reply::json(json!({ "n": 3 }))).column("n"), ["3"]);
}

#[test]
fn a_scalar_just_after_the_match_is_the_result() {
    let run = crawl(
        r#"[parse.fields]
        z = { after = 'var z =' }
        n = { after = 'var n' }
        s = { after = 's =' }
        call = { after = 'init\(', json = "q" }"#,
        r"<script>var z = null; var n = -1.5, s = 'a;\'b'; init('id', {q: 2}); var y={q:1}</script>",
    );
    assert_eq!(run.items(), [json!({ "z": null, "n": -1.5, "s": "a;'b", "call": 2 })]);
}

#[test]
fn a_let_may_use_a_field_above_it() {
    let spider = "[parse]\nfields.a = 1\nfields.t = 'h2'\nlet.x = '{{ t }}!'\nfields.u = '{{ x }}'";
    assert_eq!(crawl(spider, "<h2>T</h2>").out.trim(), r#"{"a":1,"t":"T","u":"T!"}"#);
    crawl("[parse]\nfields.t = '{{ x }}'\nlet.x = '{{ t }}'", "").exits(2).says("each need the other");
}

#[test]
fn a_body_with_no_json_for_each_is_a_failed_request_whatever_its_type() {
    let spider = "[parse]\neach = { json = 'rows' }\nfields.n = '{{ this }}'";
    for content_type in ["text/html", "text/plain"] {
        let site = Site::new();
        site.page("/a", Reply::typed(content_type, r#"{"rows": [1]}"#));
        site.page("/b", Reply::typed(content_type, r#"{"rows": [2, "#));
        let run = Project::new().crawl(&format!("start_urls = ['SITE/a', 'SITE/b']\n{spider}"), &site, &[]);
        assert_eq!(run.exits(4).says("not JSON").out.trim(), r#"{"n":1}"#);
    }
}

#[test]
fn slips_get_a_hint() {
    for (spider, hint) in [
        ("parse = { each = ['li.x', 'li.n'], fields.a = '.' }", "records themselves"),
        ("parse.fields.a = { json = 'rows', fields.n = { json = 'n' } }", "each = { json"),
        ("parse.fields.a = 'h2/text()'", "{ xpath = "),
        ("parse.fields.a = 'normalize-space(.)'", "{ xpath = "),
        ("parse = { format = 'xml', fields.a = 'g:price' }", "`g|price`"),
        ("parse.follow = { css = 'a', fields.t = '.' }", "whole page, not the link"),
        ("parse.follow = { css = 'a', meta.t = '{{ this }}' }", "whole page, not the link"),
        ("rules = [{ restrict_xpaths = '//a[@id]/@href' }]", "must be elements"),
    ] {
        crawl(spider, Reply::json(json!({ "rows": [{ "n": 1 }] }))).says(hint);
    }
}
