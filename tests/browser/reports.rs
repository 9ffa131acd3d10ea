//! What the browser tells of a page besides its document.

use serde_json::json;

use crate::support::{Project, Reply, Site};

fn shop() -> Site {
    let site = Site::serving(
        "<h1>Shop</h1><script type=module>await fetch('/banner'); await fetch('/moved');
         await fetch('/search', { method: 'POST', body: 'q=mug' }); undefinedFunction()</script>",
    );
    site.page("/banner", "Sale").page("/moved", Reply::redirect("/list")).page("/list", Reply::json(json!([1])));
    site.page("/search", Reply::typed("text/plain", ")]}'\n{\"hits\": 2}"));
    site
}

#[test]
#[ignore = "needs Chromium"]
fn what_a_page_fetched_is_listed_with_the_json_first_and_also_from_the_cache() {
    let (project, site) = (Project::new(), shop());
    let spider = "start = [{ url = 'SITE/', render = true }]\nparse.fields.fetched = '{{ response.fetched }}'";
    let url = |path| format!("{}/{path}", site.url);
    let fetched = json!([
        { "url": url("list"), "method": "GET", "status": 200, "json": [1] },
        { "url": url("search"), "method": "POST", "status": 200, "json": { "hits": 2 } },
        { "url": url("banner"), "method": "GET", "status": 200, "json": null },
    ]);
    for browser in ["browser_tabs=1", "browser_path=false"] {
        let run = project.crawl(spider, &site, &["-s", "httpcache_enabled=true", "-s", browser]);
        assert_eq!(run.column("fetched"), std::slice::from_ref(&fetched));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn fetch_prints_the_requests_and_the_errors_of_a_page() {
    let site = shop();
    let out = Project::new().run(&["fetch", "--render", "--network", &site.url]).ok().out;
    assert!(out.starts_with(&format!("200 GET {}/list\n    JSON", site.url)), "{out}");
    assert!(out.contains("sent: q=mug") && out.contains("undefinedFunction is not defined"), "{out}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_screenshot_shows_the_whole_page() {
    let (project, site) = (Project::new(), Site::serving("<body style='margin:0;height:2000px'>"));
    let spider =
        "start = [{ url = 'SITE/', render.screenshot = 'shots' }]\nparse.fields.path = '{{ response.screenshot }}'";
    let path = project.crawl(spider, &site, &[]).ok().column("path").remove(0);
    let png = std::fs::read(project.path(path.as_str().unwrap())).unwrap();
    assert_eq!((&png[1..4], &png[20..24]), (&b"PNG"[..], &2000_u32.to_be_bytes()[..]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_frame_of_another_origin_is_named_when_nothing_matches() {
    let widget = Site::serving("<p class=row>x");
    let site = Site::serving(format!("<iframe src='{}/?widget'></iframe>", widget.url));
    let spider = "start = [{ url = 'SITE/', render = true }]\nparse = { each = '.row', fields.text = '.' }";
    Project::new().crawl(spider, &site, &[]).exits(3).says(&format!("{}/?widget", widget.url));
}
