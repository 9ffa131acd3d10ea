//! `crawl URL`, `--urls`, `--show`, `robots_meta_obey` and `fetch --markdown`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Project, Reply, Run, Running, Site, links};

const QUICK: [&str; 6] = ["-s", "download_delay=0", "-s", "autothrottle_enabled=false", "-s", "retry_times=0"];

fn page(title: &str, head: &str, hrefs: &[&str]) -> String {
    let text = format!("This page is about {title}, and has just enough to say about it to make one whole paragraph.");
    format!("<title>{title}</title>{head}<nav>{}</nav><main><h1>{title}</h1><p>{text}</main>", links(hrefs))
}

fn canonical(href: &str) -> String {
    format!("<link rel=canonical href='{href}'>")
}

fn run(project: &Project, args: &[&str]) -> Run {
    project.run(&[args, &QUICK].concat())
}

/// Each item's path and title, sorted.
fn pages(run: &Run, site: &Site) -> Vec<String> {
    let line = |item: &Value| {
        format!("{} {}", item["url"].as_str().unwrap().replace(&site.url, ""), item["title"].as_str().unwrap())
    };
    let mut lines: Vec<_> = run.items().iter().map(line).collect();
    lines.sort();
    lines
}

fn crawl_site(site: &Site, path: &str) -> Vec<String> {
    pages(&run(&Project::new(), &[&format!("{}{path}", site.url)]), site)
}

#[test]
fn a_url_gives_the_html_pages_of_its_folder_by_links_and_sitemaps() {
    let (site, other) = (Site::new(), Site::new());
    let elsewhere = format!("{}/guide/", other.url);
    site.page(
        "/guide/",
        page("Guide", "", &["tea#top", "data", "out", "away", "gone", "/shop", "/guidebook/", &elsewhere]),
    );
    site.page("/guide/tea", page("Tea", "", &[])).page("/guide/data", Reply::json(json!([])));
    site.page("/guide/out", Reply::redirect("/login")).page("/login", page("Login", "", &[]));
    site.page("/guide/away", Reply::redirect(elsewhere.as_str()));
    site.page("/robots.txt", Reply::typed("text/plain", format!("Sitemap: {}/map.txt", site.url)));
    site.page("/map.txt", Reply::typed("text/plain", format!("{0}/guide/lone\n{0}/shop", site.url)));
    site.page("/guide/lone", page("Lone", "", &["deep/pot"])).page("/guide/deep/pot", page("Pot", "", &[]));
    site.page("/sitemap.xml", "<h1>Not a sitemap</h1>").page("/guide/sitemap.xml", Reply::status(500));

    let run = run(&Project::new(), &[&format!("{}/guide/", site.url)]);
    assert_eq!(pages(&run, &site), ["/guide/ Guide", "/guide/deep/pot Pot", "/guide/lone Lone", "/guide/tea Tea"]);
    let names: Vec<_> = run.items()[0].as_object().unwrap().keys().cloned().collect();
    assert_eq!(names, ["url", "title", "description", "author", "published", "language", "markdown"]);
    assert!(
        other.pages().is_empty() && !site.targets().iter().any(|target| target == "/shop" || target == "/guidebook/")
    );
}

#[test]
fn a_sitemap_that_is_unavailable_is_a_gap_and_one_that_is_missing_is_not() {
    for (status, code) in [(503, 4), (429, 4), (404, 0), (403, 0), (500, 0)] {
        let site = Site::new();
        site.page("/", page("Home", "", &[])).page("/sitemap.xml", Reply::status(status));
        let run = run(&Project::new(), &[&format!("{}/", site.url)]).exits(code);
        assert_eq!(run.err.contains("/sitemap.xml"), code == 4 || status == 500, "{status}: {}", run.err);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_url_and_a_list_can_be_rendered() {
    let (project, site) = (Project::new(), Site::new());
    site.page("/", format!("<body><script>document.write({:?})</script>", page("Built", "", &[])));
    let url = format!("{}/", site.url);
    project.write("list.txt", &url);
    for start in [&[url.as_str()][..], &["--urls", "list.txt", "-a", "content=true"]] {
        let items = run(&project, &[start, &["--render"]].concat()).items();
        assert!(items[0]["markdown"].as_str().unwrap().contains("This page is about Built"), "{items:?}");
    }
}

#[test]
fn the_start_url_may_redirect_to_another_origin() {
    let (old, new) = (Site::new(), Site::new());
    old.page("/docs", Reply::redirect(format!("{}/docs/start", new.url)));
    new.page("/docs/start", page("Start", "", &["next", "/blog"])).page("/docs/next", page("Next", "", &[]));
    let run = run(&Project::new(), &[&format!("{}/docs", old.url)]);
    assert_eq!(pages(&run, &new), ["/docs/next Next", "/docs/start Start"]);
}

#[test]
fn a_canonical_url_merges_only_pages_with_the_same_content() {
    let site = Site::new();
    let hrefs = ["index.html", "tea?a=1", "tea?a=2", "list?page=2", "list", "moved", "print", "foreign"];
    site.page("/", page("Home", "", &hrefs)).page("/index.html", page("Home", "", &hrefs));
    site.page("/tea", page("Tea", &canonical("/tea"), &[]));
    site.route("/list", |hit| page(if hit.query("page").is_some() { "Two" } else { "One" }, &canonical("/list"), &[]));
    site.page("/moved", page("Moved", &canonical("/missing"), &[]));
    site.page("/print", page("Print", &(canonical("/tea") + "<meta name=robots content=noindex>"), &[]));
    site.page("/foreign", page("Foreign", &canonical("http://other.test/"), &[]));
    assert_eq!(
        crawl_site(&site, "/"),
        ["/ Home", "/foreign Foreign", "/list One", "/list?page=2 Two", "/moved Moved", "/tea Tea"]
    );
}

#[test]
fn noindex_and_nofollow_are_obeyed_only_when_asked() {
    let site = Site::new();
    let ads = "<a rel='ugc nofollow' href=ad>ad</a><a rel=nofollow href=both>b</a><meta name=googlebot content=none>";
    site.page("/", page("Home", "", &["unlisted", "closed", "both", "header"]) + ads);
    site.page("/unlisted", page("Unlisted", "<META NAME=Robots CONTENT='NOINDEX, follow'>", &["open"]));
    site.page("/closed", page("Closed", "<meta name=robots content=nofollow>", &["inner"]));
    site.page("/header", Reply::from(page("Header", "", &["inner"])).header("X-Robots-Tag", "none"));
    ["ad", "both", "open", "inner"].iter().for_each(|name| _ = site.page(&format!("/{name}"), page(name, "", &[])));
    let obeyed = ["/ Home", "/both both", "/closed Closed", "/open open"];
    assert_eq!(crawl_site(&site, "/"), obeyed);

    let spider = "start_urls = 'SITE/'\n[parse]\nfollow = 'a'\nfields = { url = '{{ response.url }}', title = 'h1' }";
    assert_eq!(Project::new().crawl(spider, &site, &[]).items().len(), 8);
    let run = Project::new().crawl(spider, &site, &["-s", "robots_meta_obey=true"]);
    assert_eq!(pages(&run, &site), obeyed);
    assert_eq!([&run.stats["robots_meta/noindex"], &run.stats["robots_meta/nofollow"]], [2, 3]);
}

#[test]
fn a_start_page_with_no_text_suggests_rendering() {
    let site = Site::serving("<title>App</title><div id=app></div>");
    run(&Project::new(), &[&site.url]).ok().says("add --render");
    site.page("/", page("Home", "", &[]));
    assert!(!run(&Project::new(), &[&site.url]).ok().err.contains("--render"));
}

#[test]
fn credentials_in_the_url_are_sent_and_never_shown() {
    let site = Site::new();
    site.page("/", page("Home", "", &["a"])).page("/a", page("A", "", &[]));
    let url = site.url.replace("://", "://me:hunter22@");
    let (crawled, shown) = (run(&Project::new(), &[&url]), Project::new().run(&[&url, "--show"]));
    assert_eq!(pages(&crawled, &site), ["/ Home", "/a A"]);
    assert!(site.last("/a").header("authorization").is_some());
    assert!(![crawled.out, crawled.err, shown.out].concat().contains("hunter22"));
}

#[test]
fn the_shown_spiders_run_as_they_are() {
    let (project, site) = (Project::new(), Site::new());
    site.page("/", page("Home", "", &["a"])).page("/a", page("A", "", &[]));
    project.write("list.txt", format!("{}/a", site.url));
    project.write("spiders/whole.toml", project.run(&[&site.url, "--show"]).ok().out);
    project.write("spiders/listed.toml", project.run(&["--urls", "list.txt", "--show"]).ok().out);
    assert!(site.hits().is_empty());
    assert_eq!(pages(&run(&project, &["whole"]), &site), ["/ Home", "/a A"]);
    assert_eq!(pages(&run(&project, &["listed"]), &site), ["/a A"]);
    project.run(&["whole", "--show"]).exits(2).says("--show prints a built-in spider");
}

#[test]
fn every_line_of_a_list_gives_one_row() {
    let (project, site) = (Project::new(), Site::new());
    site.page("/", page("Home", "<meta name=description content=Teas>", &[])).page("/old", Reply::redirect("/"));
    site.page("/data", Reply::json(json!(1))).page("/down", Reply::status(503));
    let host = site.url.trim_start_matches("http://");
    project.write("list.txt", format!("{host}/\n{host}/\n{host}/old\n{host}/data\n{host}/down\nno such thing\n"));
    let row = |item: &Value| {
        json!(["input", "url", "status", "title"].map(|name| &item[name])).to_string().replace(host, "H")
    };
    let items = run(&project, &["--urls", "list.txt"]).items();
    let mut rows: Vec<_> = items.iter().map(row).collect();
    rows.sort();
    let expected = [
        r#"["H/","http://H/",200,"Home"]"#,
        r#"["H/","http://H/",200,"Home"]"#,
        r#"["H/data","http://H/data",200,null]"#,
        r#"["H/down","http://H/down",503,null]"#,
        r#"["H/old","http://H/",200,"Home"]"#,
        r#"["no such thing",null,null,null]"#,
    ];
    assert_eq!(rows, expected);
    assert!(
        items.iter().all(|item| item["error"].is_null() == (item["status"] == 200) && item.get("markdown").is_none())
    );

    let table = run(&project, &["--urls", "list.txt", "-O", "-:csv"]).ok().out;
    assert_eq!(table.lines().next(), Some("input,url,status,content_type,title,description,error"));

    let mut command = project.command(&["--urls", "-", "-a", "content=true"]);
    command.stdin(Stdio::piped());
    let mut running = Running::spawn(command);
    running.child.stdin.take().unwrap().write_all(site.url.as_bytes()).unwrap();
    let item = &running.wait().items()[0];
    assert!(
        item["markdown"].as_str().unwrap().starts_with("# Home\n\nThis page") && item["description"] == "Teas",
        "{item}"
    );
}

#[test]
fn a_list_of_nothing_but_failures_is_still_a_report() {
    let (project, site) = (Project::new(), Site::new());
    project.write("list.txt", format!("{}/gone\nhttp://[", site.url));
    assert_eq!(run(&project, &["--urls", "list.txt"]).column("status"), [json!(404), Value::Null]);
    project.write("names.csv", "Name\nTea").run(&["--urls", "names.csv"]).exits(2).says("names.csv: it holds no URL");
}

#[test]
fn a_workbook_is_a_list_too() {
    let (project, site) = (Project::new(), Site::serving(page("Home", "", &[])));
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().write_row_matrix(1, 1, [["Shop", "Link"], ["Tea, Ltd", &site.url]]).unwrap();
    project.write("list.xlsx", workbook.save_to_buffer().unwrap());
    assert_eq!(run(&project, &["--urls", "list.xlsx"]).column("title"), ["Home"]);
}

#[test]
fn a_list_takes_the_place_of_a_spiders_start_and_is_part_of_its_job() {
    let (project, site) = (Project::new(), Site::new());
    site.route("*", |hit| format!("<p>{}", hit.header("x-key").unwrap_or_default()));
    let spider = "start = { url = 'SITE/own', callback = 'parse_item', headers.X-Key = 'k' }
        parse_item.fields = { key = 'p', line = '{{ meta.input }}' }";
    project.write("a.txt", format!("{}/a", site.url)).write("b.txt", format!("{}/b\nhttp://[", site.url));
    let items = project.crawl(spider, &site, &["--urls", "a.txt", "--job", "job"]).items();
    assert_eq!(
        (items, site.targets()),
        (vec![json!({"key": "k", "line": format!("{}/a", site.url)})], vec!["/a".to_owned()])
    );
    project.crawl(spider, &site, &["--urls", "b.txt", "--job", "job"]).exits(2);
    project.crawl(spider, &site, &["--urls", "b.txt"]).exits(4).says("not a valid http or https URL");
}

#[test]
fn a_spider_needs_no_start_of_its_own_and_is_compared_with_runs_of_the_same_list() {
    let (project, site) = (Project::new(), Site::new());
    site.page("*", "<h1>Tea</h1>");
    let spider = "parse.fields.url = '{{ response.url }}'\npipelines = [{ type = 'changes', key = 'url' }]";
    let changes = |paths: &[&str]| {
        project.write("list.txt", paths.iter().map(|path| format!("{}/{path}\n", site.url)).collect::<String>());
        project.crawl(spider, &site, &["--urls", "list.txt"]).column("change")
    };
    assert_eq!(changes(&["a", "b"]), ["new", "new"]);
    assert_eq!(changes(&["c"]), ["new"]);
    assert!(changes(&["b", "a"]).is_empty());
    project.crawl("parse = { each = 'li', fields.text = '.' }", &site, &["--urls", "list.txt"]).exits(3);
}

#[test]
fn fetch_prints_a_pages_markdown() {
    let (project, site) = (Project::new(), Site::serving(page("Home", "", &["a"])));
    site.page("/data", Reply::json(json!(1)));
    assert!(project.run(&["fetch", &site.url, "--markdown"]).ok().out.starts_with("# Home\n\nThis page"));
    project.run(&["fetch", &format!("{}/data", site.url), "--markdown"]).exits(1).says("not an HTML page");
}
