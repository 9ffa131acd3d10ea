//! The `md` format, and a file for each page.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, Reply, Site, tree, wait_until};

const SPIDER: &str = "start_urls = 'SITE/'
    parse = { each.json = '@', fields = { url.json = 'url', markdown.json = 'markdown' } }\n";
const FEED: &str = "out/%(url_path)s.md";

/// An item for each URL, whose text is the `edition` and its position.
fn site(urls: &[&str], edition: &str) -> Site {
    let items = urls.iter().enumerate().map(|(at, url)| json!({ "url": url, "markdown": format!("{edition} {at}") }));
    Site::serving(Reply::json(items.collect()))
}

/// The last line of each file below `folder`, by its relative path.
fn pages(folder: &Path) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            found.extend(pages(&entry.path()).into_iter().map(|(below, text)| (format!("{name}/{below}"), text)));
        } else {
            found.insert(name, fs::read_to_string(entry.path()).unwrap().lines().last().unwrap().to_owned());
        }
    }
    found
}

#[test]
fn front_matter_holds_the_other_fields() {
    let item = json!({ "title": "a: \"b\"\n---\u{85}", "markdown": "# Tea", "no": [1, Value::Null] });
    let spider =
        "start_urls = 'SITE/'\nparse.fields = { title.json = 'title', markdown.json = 'markdown', no.json = 'no' }";
    let (project, site) = (Project::new(), Site::serving(Reply::json(item)));
    project.crawl(spider, &site, &["-o", "f.md"]).ok();
    project.crawl(spider, &site, &["-o", "f.md"]).ok();
    let page = "---\ntitle: \"a: \\\"b\\\"\\n---\\u0085\"\n\"no\": [1,null]\n---\n\n# Tea\n";
    assert_eq!(project.read("f.md"), [page, page].join("\n"));
}

#[test]
fn no_url_leaves_the_folder_or_shares_a_file() {
    let long = format!("http://e.test/{}", format!("{}/", "é".repeat(300)).repeat(30));
    let urls = [
        "http://e.test/a.html",
        "http://e.test/a.php",
        "http://e.test/A",
        "http://e.test/a.html",
        "http://other.test/a.html",
        "http://e.test/a?page=2",
        "http://e.test/a.md/b",
        "http://e.test/a.md.partial/b",
        "http://e.test/..%2f..%2fescaped",
        "../../escaped",
        "",
        &long,
    ];
    let project = Project::new();
    project.crawl(SPIDER, &site(&urls, "page"), &["-O", FEED]).ok();
    let found = pages(&project.path("out"));
    assert_eq!((found.len(), &*found["a.md"], &*found["a-page=2.md"]), (urls.len(), "page 0", "page 5"));
    assert!(found.keys().all(|name| name.ends_with(".md")), "{found:?}");
}

#[test]
fn pages_keep_their_files_in_whatever_order_they_come() {
    let (project, [first, second]) = (Project::new(), ["http://e.test/a.html", "http://e.test/a.php"]);
    project.crawl(SPIDER, &site(&[first, second], "old"), &["-O", FEED]).ok();
    project.crawl(SPIDER, &site(&[second, first], "new"), &["-O", FEED]).ok();
    assert_eq!(pages(&project.path("out")).into_values().collect::<Vec<_>>(), ["new 0", "new 1"]);
    assert!(project.read("out/a.md").contains(first));
}

#[test]
fn appending_or_failing_replaces_no_page() {
    let (project, urls) = (Project::new(), ["http://e.test/a"]);
    for edition in ["old", "old", "new"] {
        project.crawl(SPIDER, &site(&urls, edition), &["-o", FEED]).ok();
    }
    assert_eq!(pages(&project.path("out")).into_values().collect::<Vec<_>>(), ["new 0", "old 0"]);
    project.crawl(&format!("{SPIDER}expect.min_items = 2"), &site(&urls, "bad"), &["-O", FEED]).exits(3);
    assert_eq!(pages(&project.path("out"))["a.md"], "old 0");
}

#[test]
fn a_killed_job_leaves_each_page_once() {
    let spider =
        "start_urls = 'SITE/0'\nparse = { follow = 'a', fields = { url = '{{ response.url }}', markdown = 'h1' } }";
    for flag in ["-o", "-O"] {
        let (project, site) = (Project::new(), tree(300, Duration::from_millis(10)));
        let args = ["s", "--job", "job", flag, FEED];
        for hits in [100, 200] {
            let mut running = project.spider(spider, &site).start(&args);
            wait_until(|| site.hit_count() >= hits || running.has_ended());
            running.signal(Signal::KILL);
            running.wait();
        }
        project.run(&args).ok();
        assert_eq!(pages(&project.path("out")), (0..300).map(|n| (format!("{n}.md"), n.to_string())).collect());
    }
}
