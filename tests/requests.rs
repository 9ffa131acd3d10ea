//! `[[start]]` and `follow`.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Site, links};

fn open_site() -> Site {
    let site = Site::new();
    site.page("*", "");
    site
}

#[test]
fn start_generators_of_any_length_are_drawn_on_lazily() {
    let site = open_site();
    let spider = r#"
        start = { each = "{{ product(['a', 'b'], range(10 ** 12)) }}", when = "this[1] is odd", url = "SITE/{{ this | join }}" }
        parse.fields.n = 1
        settings = { concurrent_requests = 1, closespider_itemcount = 3 }
    "#;
    assert_eq!(Project::new().crawl(spider, &site, &[]).items().len(), 3);
    assert_eq!(site.targets()[..3], ["/a1", "/a3", "/a5"]);
}

#[test]
fn a_cursor_ends_at_null_and_an_offset_at_the_last_record() {
    let site = Site::new();
    site.route("/c", |hit| Reply::json(json!({ "next": hit.query("at").is_none().then_some("a&b=%20") })));
    site.route("/o", |hit| Reply::json(if hit.query("from").unwrap() == "0" { json!([1, 2]) } else { json!([]) }));
    let spider = r#"
        start = [{ url = "SITE/c" }, { url = "SITE/o?from=0&k=a+b", callback = "parse_offset" }]
        parse.follow = "?at={{ json('next') }}"
        [parse_offset]
        each = { json = "@" }
        follow = { when = "records", url = "{{ response.url }}", query.from = "{{ response.url | query_param('from') | int + records | length }}" }
    "#;
    let run = Project::new().crawl(spider, &site, &[]).ok();
    assert_eq!(site.sorted_targets(), ["/c", "/c?at=a%26b%3D%2520", "/o?from=0&k=a+b", "/o?from=2&k=a+b"]);
    assert_eq!(
        (&run.stats["request_skipped_count/null"], &run.stats["spider_exceptions/count"]),
        (&json!(1), &Value::Null)
    );
}

#[test]
fn a_sole_null_removes_its_key_and_an_inserted_one_means_no_request() {
    let site = open_site();
    let spider = r#"
        start_urls = "SITE/"
        parse_end = {}
        [parse]
        let.gone = "h1"
        follow = [
            { url = "/query?a=1&b=2", query = { a = "{{ gone }}", c = [1, true] }, headers.Accept = "{{ gone }}", callback = "parse_end" },
            { url = "/form", formdata = { a = "{{ gone }}", b = "x y" }, callback = "parse_end" },
            { url = "/json", body = { a = "{{ gone }}", b = "{{ 1 + 1 }}" }, meta.m = "x{{ gone }}", callback = "parse_end" },
            { url = "/no/{{ gone }}" },
            { url = "{{ '/no/' ~ gone }}" },
            { url = "/no", headers.Authorization = "Bearer {{ gone }}" },
            { url = "/no", formdata.a = "x{{ gone }}" },
            { url = "/no", body = "id={{ gone }}" },
        ]
    "#;
    let run = Project::new().crawl(spider, &site, &[]).ok();
    assert_eq!(site.sorted_targets(), ["/", "/form", "/json", "/query?b=2&c=1&c=true"]);
    assert_eq!(run.stats["request_skipped_count/null"], 5);
    assert_eq!(site.last("/query").header("accept"), None);
    let (form, json) = (site.last("/form"), site.last("/json"));
    assert_eq!(
        (&*form.method, &*form.text(), form.header("content-type")),
        ("POST", "b=x+y", Some("application/x-www-form-urlencoded"))
    );
    assert_eq!(
        (&*json.method, &*json.text(), json.header("content-type")),
        ("POST", r#"{"a":null,"b":2}"#, Some("application/json"))
    );
}

#[test]
fn scraped_text_cannot_add_a_header_or_a_cookie() {
    let site = open_site();
    site.page("/", Reply::json(json!({ "token": "a\r\nX-Evil: 1", "session": "a; admin=1" })));
    let spider = r#"start_urls = "SITE/"
        parse.follow = [{ url = "/h", headers.X-Token = "{{ this.token }}" }, { url = "/c", cookies.s = "{{ this.session }}" }]"#;
    let run = Project::new().crawl(spider, &site, &[]).says("line break").says("has a `;`");
    assert_eq!((site.targets(), &run.stats["spider_exceptions/count"]), (vec!["/".to_owned()], &json!(2)));
}

#[test]
fn carried_fields_and_meta_pass_down_a_chain_and_shape_the_csv() {
    let site = Site::new();
    site.page("/", "<li><b>list</b><a href=/item>x</a>")
        .page("/item", "<h1>item</h1><a href=/stock>s</a>")
        .page("/stock", "");
    let spider = r#"
        start = { url = "SITE/", fields.shop = { value = "s" }, meta = { a = 1, b = 1 } }
        parse.follow = { each = "li", css = "a", callback = "parse_item", fields = { title = "b", rank = "{{ index }}" }, meta.b = 2 }
        parse_item.follow = { css = "a", callback = "parse_stock", fields = { title = "{{ title }}>{{ css('h1') }}", sum = "{{ meta.a + meta.b }}" } }
        [parse_stock]
        [parse_unused.fields]
        never = "p"
    "#;
    let run = Project::new().crawl(spider, &site, &["-o", "-:csv"]).ok();
    assert_eq!(run.out.lines().collect::<Vec<_>>(), ["shop,title,rank,sum", "s,list>item,0,3"]);
}

#[test]
fn links_that_cannot_be_requested_are_counted() {
    let site = open_site();
    site.page("/", format!("{}<a name=top></a>", links(["/a#x", "mailto:a@shop.test", "http://[x]/"])));
    let run = Project::new().crawl("start_urls = 'SITE/'\nparse.follow = 'a'", &site, &[]).ok();
    assert_eq!(site.targets(), ["/", "/a"]);
    assert_eq!(
        ["other_scheme", "invalid", "no_href"].map(|why| run.stats[format!("links/{why}")].as_u64()),
        [Some(1); 3]
    );
}

#[test]
fn callbacks_and_priorities_can_be_computed() {
    let site = open_site();
    site.page("/", Reply::json(json!({ "pages": [{ "url": "/low", "rank": 0 }, { "url": "/high", "rank": 5 }] })));
    let spider = r#"
        start_urls = "SITE/"
        settings.concurrent_requests = 1
        parse.follow = { each = { json = "pages" }, json = "url", priority = "{{ this.rank }}", callback = "parse_{{ this.url[1:] }}" }
        parse_low.fields.n = 1
        parse_high.fields.n = 2
    "#;
    assert_eq!(Project::new().crawl(spider, &site, &[]).items(), [json!({ "n": 2 }), json!({ "n": 1 })]);
}

#[test]
fn forms_are_submitted_with_the_chosen_button() {
    let site = open_site();
    site.page("/", "<form action=/in method=post><input name=t value=k><input name=x value=1><button name=a>A</button><button name=b value=2>B</button></form>");
    let body_with = |keys: &str| {
        let spider = format!(
            "start_urls = 'SITE/'\nparse_end = {{}}\nparse.follow = {{ from_form = 'input', callback = 'parse_end', {keys} }}"
        );
        Project::new().crawl(&spider, &site, &[]).ok();
        let hit = site.last("/in");
        format!("{} {} {}", hit.method, hit.target, hit.text())
    };
    assert_eq!(body_with("click = '[name=b]', formdata = { x = '{{ none }}' }"), "POST /in t=k&b=2");
    assert_eq!(body_with("click = false, method = 'GET'"), "GET /in?t=k&x=1 ");
    let missing = "start_urls = 'SITE/'\nparse.follow = { from_form = '#login' }";
    Project::new().crawl(missing, &site, &[]).says("`from_form` matches no element");
}

#[test]
fn an_errback_keeps_what_its_request_carried() {
    let site = Site::serving(links(["/gone"]));
    let spider = r#"
        start_urls = "SITE/"
        parse.follow = { css = "a", errback = "parse_error", fields.from = { value = "list" } }
        parse_error.fields = { error = "{{ error.kind }}", status = "{{ response.status }}", told = "{{ '404' in error.message }}" }
    "#;
    let item = json!({ "from": "list", "error": "http", "status": 404, "told": true });
    assert_eq!(Project::new().crawl(spider, &site, &[]).items(), [item]);
}

#[test]
fn a_program_can_stand_in_for_a_callback() {
    let site = open_site();
    let project = Project::new();
    let answer = r#"{"items": [{"n": 1.50}], "requests": [{"url": "/next", "body": {"a": 1}, "callback": "parse_next", "fields": {"by": "sh"}}]}"#;
    project.write(
        "spiders/page.sh",
        format!("while read -r line; do echo \"$line\" > ../seen.json; echo '{answer}'; done"),
    );
    let spider = "start = { url = 'SITE/', meta.m = 1, fields.shop = 7 }\nparse.exec = ['sh', 'page.sh']\n[parse_next]";
    project.crawl(spider, &site, &[]).exits(2).says("--allow-exec");
    let run = project.crawl(spider, &site, &["--allow-exec"]).ok();
    assert_eq!(run.out, "{\"shop\":7,\"n\":1.50}\n{\"shop\":7,\"by\":\"sh\"}\n");
    assert_eq!(site.last("/next").text(), r#"{"a":1}"#);
    let seen = project.read_json("seen.json");
    assert_eq!((&seen["status"], &seen["meta"], &seen["text"]), (&json!(200), &json!({ "m": 1 }), &json!("")));
}

/// What is requested after `page`, the start page of a spider with that `parse`.
fn followed(parse: &str, page: &str) -> Vec<String> {
    let site = Site::new();
    site.page("/", page);
    Project::new().crawl(&format!("start_urls = 'SITE/'\n{parse}"), &site, &[]).ok();
    site.sorted_targets().split_off(1)
}

#[test]
fn a_form_is_found_in_the_page_if_the_record_has_none() {
    let page = "<form action=/a></form><form action=/b><select name=s><option>1<option>2</select></form>";
    let follow = |keys| format!("parse.follow = {{ from_form = 'form', formdata.s = '{{{{ this }}}}', {keys} }}");
    assert_eq!(followed(&follow("each = [1, '2']"), page), ["/a?s=1", "/a?s=2"]);
    assert_eq!(followed(&follow("each = 'option'"), page), ["/b?s=1", "/b?s=2"]);
    assert_eq!(followed(&follow("each = [1], url = '/c'"), page), ["/c?s=1"]);
    assert_eq!(followed(&follow("each = 'p, div'"), "<div>x<form action=/a></form></div><p>y"), ["/a?s=x"]);
}

#[test]
fn patterns_read_where_a_link_leads() {
    let page = "<a href=/p/1>one</a><a href=/q>/p/2</a><a href=/é>e</a>";
    assert_eq!(followed(r"parse.follow = { css = 'a', re = '/p/\d+' }", page), ["/p/1"]);
    assert_eq!(followed("rules = [{ allow = 'é' }]", page), ["/%C3%A9"]);
}

#[test]
fn a_null_in_a_url_is_not_forgotten_on_the_way() {
    let parse = r#"[parse]
        let.u = "/api?c={{ css('h1') }}"
        fields.link = { value = "/p/{{ css('h1') }}", type = "url" }
        follow = [{ url = "{{ u }}" }, { url = "{{ link }}" }, { url = "/{{ 'made' if u else 'not' }}" }]"#;
    assert_eq!(followed(parse, "<p>"), ["/made"]);
}
