//! The commands around a crawl, and the options that they share.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Site};

const LIST: &str = "start_urls = 'SITE/'\n[parse]\neach = 'li'\nfollow = 'a'\nfields = { name = 'b', price = { css = 'i', re = '\\d+', type = 'int' } }\n";
const PAGE: &str = "<ul><li><b>Tea</b><i>£3</i><li><b>Café</b><i>free</i></ul><a href=/2>next</a>";

#[test]
fn a_spider_is_run_by_name_or_path_with_options_anywhere() {
    let (project, site) = (Project::new(), Site::serving(PAGE));
    project.spider(LIST, &site).write("spiders/list.toml", project.read("spiders/s.toml"));
    let ways: [&[&str]; 5] = [
        &["s"],
        &["run", "list"],
        &["runspider", "spiders/s.toml"],
        &["-o", "-:jsonl", "-L", "ERROR", "s"],
        &["--nolog", "run", "s"],
    ];
    for args in ways {
        assert_eq!(project.run(args).items().len(), 2, "{args:?}");
    }
    project.run(&["lsit"]).exits(2).says("crawl list");
    project.run(&["s", "-s", "download_delay"]).exits(2).says("NAME=VALUE");
    project.run(&["s", "--retry-failed"]).exits(2).says("--job");
    project.run(&["s", "--stats", "spiders"]).exits(2).says("--stats");
    project.run(&["s", "--stats", "./f.json", "-o", "f.json"]).exits(2).says("both a feed");
}

#[test]
fn list_reports_a_broken_spider_and_lists_the_others() {
    let project = Project::new();
    assert!(project.run(&["list"]).ok().out.lines().any(|name| name == "books"));
    let spider = LIST.replace("SITE", "http://a.test");
    project
        .write("spiders/b.toml", &spider)
        .write("spiders/deep/a.toml", &spider)
        .write("spiders/c.toml", "start_urls = [");
    assert_eq!(project.run(&["list"]).exits(2).says("c.toml:1:").out, "a\nb\n");
}

#[test]
fn the_log_has_a_level_and_can_go_to_a_file() {
    let (project, site) = (Project::new(), Site::serving(PAGE));
    assert_eq!(project.crawl(LIST, &site, &["--nolog"]).ok().err, "");
    assert_eq!(project.crawl(LIST, &site, &["-L", "debug", "--logfile", "log"]).ok().err, "");
    let log = project.read("log");
    assert!(
        log.contains("DEBUG: Crawled (200)") && log.contains("Middlewares, in order") && log.contains("2 items"),
        "{log}"
    );
    project.crawl(LIST, &site, &["-L", "loud"]).exits(2).says("debug, info");
}

#[test]
fn fetch_prints_the_body_or_the_headers() {
    let (project, site) = (Project::new(), Site::serving(Reply::typed("image/png", *b"\x00\xff\x1b")));
    site.page("/moved", Reply::redirect("/")).page("/gone", Reply::from("sorry").with_status(410));
    let at = |path: &str| format!("{}{path}", site.url);
    assert_eq!(project.run(&["fetch", &at("/moved")]).ok().bytes, b"\x00\xff\x1b");
    let headers = project.run(&["fetch", "--headers", "--no-redirect", &at("/moved")]).ok().out;
    assert!(
        headers.contains("> user-agent: crawl/") && headers.contains("\n>\n") && headers.contains("< location: /\n")
    );
    assert_eq!(project.run(&["fetch", &at("/gone")]).exits(1).says("410").out, "sorry");
    project.run(&["fetch", "ftp://a.test/"]).exits(2).says("http");

    project
        .spider(&format!("{LIST}[settings]\nuser_agent = 'own'"), &site)
        .run(&["fetch", "--spider", "s", &at("/")])
        .ok();
    assert_eq!(site.last("/").header("user-agent"), Some("own"));
}

#[test]
fn shell_answers_queries_on_a_page_or_a_file() {
    let (project, site) = (Project::new(), Site::serving(PAGE));
    assert_eq!(
        project.run(&["shell", &site.url, "-c", "b", "-c", "{{ response.status }}"]).ok().out,
        "Tea\nCafé\n200\n"
    );
    project.write("page.html", PAGE);
    assert_eq!(
        project.run(&["shell", "page.html", "--json", "-c", "(count(//li))", "-c", "h1"]).exits(1).out,
        "[2]\n[]\n"
    );
    project.run(&["shell", "page.html", "-c", "li >>"]).exits(2);
    project.run(&["shell", "absent.html", "-c", "li"]).exits(2).says("cannot read absent.html");
}

#[test]
fn parse_shows_items_requests_and_where_a_field_became_empty() {
    let (project, site) = (Project::new(), Site::serving(PAGE));
    let out = project.spider(LIST, &site).run(&["parse", "s", &site.url]).ok().out;
    assert!(out.contains("name  price\nTea   3\nCafé  null\n"), "{out}");
    assert!(out.contains("`price` is empty in 1 record") && out.contains("s.toml:5:"), "{out}");
    assert_eq!(site.targets(), ["/"]);

    let out = project.write("page.html", PAGE).run(&["parse", "s", "page.html", "--json"]).ok().out;
    let request = json!({ "url": format!("{}/2", site.url), "method": "GET", "callback": "parse" });
    assert_eq!(serde_json::from_str::<Value>(&out).unwrap()["requests"], json!([request]));
    project.run(&["parse", "s", "page.html", "-c", "prase"]).exits(2).says("parse");
}

#[test]
fn a_saved_test_passes_until_the_spider_changes() {
    // Only the header tells this charset, and the saved page has no header.
    let page = encoding_rs::KOI8_R.encode("<li><b>Чай</b><i>3</i>").0.into_owned();
    let (project, site) = (Project::new(), Site::serving(Reply::typed("text/html; charset=koi8-r", page)));
    project.spider(LIST, &site).run(&["parse", "s", &site.url, "--save-test"]).ok();
    drop(site);
    assert!(project.read("spiders/s.toml").contains("first.name = \"Чай\""));
    assert!(project.run(&["check"]).ok().out.contains("1 test passed"));

    project.write("spiders/s.toml", project.read("spiders/s.toml").replace("name = 'b'", "name = 'i'"));
    assert!(project.run(&["check", "s"]).exits(1).out.contains("first.name: expected \"Чай\", found \"3\""));
    project.write("spiders/t.toml", "parse = 1").run(&["check"]).exits(2);
}

#[test]
fn a_new_project_runs_and_keeps_existing_files() {
    let project = Project::new();
    project.write(".gitignore", "mine").run(&["startproject", "."]).ok();
    assert_eq!(project.read(".gitignore"), "mine");
    assert_eq!(project.read("spider.schema.json"), project.run(&["schema"]).ok().out);
    assert_eq!(project.run(&["settings", "--get", "DOWNLOAD_DELAY"]).ok().out, "1\n");
    assert!(project.run(&["example", "-s", "autothrottle_enabled=false"]).items().len() >= 100);
}

#[test]
fn settings_never_shows_a_secret() {
    let project = Project::new();
    let secrets = [
        "httpauth_pass=hunter2",
        "proxies=http://u:hunter2@p.test",
        r#"default_request_headers={"X-Api-Key": "hunter2"}"#,
        r#"cookie_pool=[{"s": "hunter2"}]"#,
    ];
    let args: Vec<_> = secrets.iter().flat_map(|secret| ["-s", secret]).chain(["settings"]).collect();
    let out = project.run(&args).ok().out;
    assert!(out.contains("p.test") && !out.contains("hunter2"), "{out}");
    project.run(&["settings", "--get", "retry_time"]).exits(2).says("retry_times");
}

#[test]
fn bench_version_and_completions_answer() {
    let project = Project::new();
    project.run(&["bench", "-s", "closespider_pagecount=50"]).ok().says("50 pages");
    assert_eq!(project.run(&["version"]).ok().out, concat!("crawl ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(project.run(&["completions", "zsh"]).ok().out.contains("startproject"));
}
