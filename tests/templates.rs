//! What templates see of a crawl, and the middlewares that are made of them.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Site, in_turn, links};

#[test]
fn the_fixed_names_are_never_hidden_and_scraped_text_is_never_run() {
    let site = Site::serving(Reply::from("<p>{{ env.HOME }}</p>").header("X-Total", "7"));
    let spider = r#"
        start = { url = "SITE/", method = "put", headers = { X-Key = "k" }, cookies = { c = "1" }, meta = { m = 2 } }
        [parse.fields]
        response = "p"
        echo = "{{ item.response }}"
        seen = "{{ [response.status, response.headers['x-TOTAL'], request.method, request.headers.x_key] }}"
        more = "{{ [request.cookies.c, request.depth, meta.m, meta.gone.too, env.SHOP, response.latency >= 0] }}"
    "#;
    let run = Project::new().with_env("SHOP", "s").crawl(spider, &site, &[]);
    let (seen, more) = (json!([200, "7", "PUT", "k"]), json!(["1", 0, 2, null, "s", true]));
    assert_eq!(
        run.items(),
        [json!({ "response": "{{ env.HOME }}", "echo": "{{ env.HOME }}", "seen": seen, "more": more })]
    );
}

#[test]
fn a_failed_when_is_false_and_reported() {
    let site = Site::serving(Reply::json(json!([{ "p": "3" }, { "p": 10 }, { "p": null }])));
    let spider = "start_urls = 'SITE/'\nparse = { each = { json = '@' }, when = 'p > 9', fields.p = { json = 'p' } }";
    let run = Project::new().crawl(spider, &site, &[]);
    assert_eq!((run.items(), &run.stats["field_errors/when"]), (vec![json!({ "p": 10 })], &json!(1)));
    run.says(r#"cannot compare "3" with 9"#);
}

#[test]
fn lists_are_read_as_people_save_them_and_only_inside_the_project() {
    let site = Site::new();
    site.page("*", "");
    let project = Project::new();
    project.write("urls.txt", format!("\u{feff}{0}/a\r\n\r\n  {0}/b \r\n", site.url));
    project.write("spiders/shops.csv", "\u{feff}Our shops\r\n\r\nID;Name\r\n1;x y\r\n");
    let spider = r#"
        args.list = "urls.txt"
        start_urls = "{{ lines(args.list) }}"
        start = { each = "{{ csv('shops.csv') }}", url = "SITE/{{ this.id }}?n={{ this.name }}" }
        [parse]
    "#;
    project.crawl(spider, &site, &[]).ok();
    assert_eq!(site.sorted_targets(), ["/1?n=x%20y", "/a", "/b"]);

    let elsewhere = Project::new();
    elsewhere.write("secret.txt", "http://shop.test/");
    std::os::unix::fs::symlink(elsewhere.path("secret.txt"), project.path("link.txt")).unwrap();
    for path in [elsewhere.path("secret.txt").to_str().unwrap(), "link.txt"] {
        project.crawl(spider, &site, &["-a", &format!("list={path}")]).exits(2).says("outside the project");
    }
    project.crawl(spider, &site, &["-a", "list=gone.txt"]).exits(2).says("no file gone.txt");
}

#[test]
fn middlewares_change_refuse_retry_log_and_count() {
    let site = Site::new();
    site.page("/", format!("<p>a</p>{}", links(["/1", "/skip", "/empty"]))).page("/empty", "");
    site.route("/1", in_turn(["<p>captcha".into(), "<p>b".into()]));
    let spider = r#"
        start_urls = "SITE/"
        parse = { follow = "a", fields.text = "p" }
        middlewares = [
            { on = "request", when = "'skip' in request.url", action = "drop", reason = "not wanted" },
            { on = "request", headers = { X-Depth = "{{ request.depth }}", Accept = "{{ none }}" }, stats.sent = 1 },
            { on = "request", when = "request.depth", cookies = { c = "1" } },
            { on = "response", when = "css('p') == 'captcha'", action = "retry" },
            { on = "output", when = "items[0].text is none", action = "drop" },
            { on = "output", log = "{{ requests | map(attribute='callback') | join(',') }}!", stats.got = "{{ items | length }}" },
        ]
    "#;
    let run = Project::new().crawl(spider, &site, &[]).says("parse,parse,parse!").says("not wanted");
    assert_eq!(run.column("text"), ["a", "b"]);
    assert_eq!(site.sorted_targets(), ["/", "/1", "/1", "/empty"]);
    assert_eq!((&run.stats["sent"], &run.stats["got"]), (&json!(4), &json!(2)));
    let hit = site.last("/1");
    assert_eq!([hit.header("x-depth"), hit.header("cookie"), hit.header("accept")], [Some("1"), Some("c=1"), None]);
    assert_eq!(site.last("/robots.txt").header("x-depth"), Some("0"));
}

#[test]
fn a_middleware_can_stop_the_crawl() {
    let site = Site::new();
    site.route("*", |hit| links([format!("{}x", hit.path())]));
    let spider = "start_urls = 'SITE/'\nparse.follow = 'a'
        middlewares = { on = 'response', when = 'request.depth == 2', action = 'stop', reason = 'far enough' }";
    let run = Project::new().crawl(spider, &site, &[]).says("far enough");
    assert_eq!((site.targets().len(), &run.stats["spider_exceptions/count"]), (3, &Value::Null));
}
