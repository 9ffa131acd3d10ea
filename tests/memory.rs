//! `memory_budget` slows a crawl down, and changes nothing else.

use std::io::Write;

use crate::support::{Project, Reply, Site};

const PAGES: &str = "start = { each = '{{ range(12) }}', url = 'SITE/{{ this }}' }\nsettings.memory_budget = 1000\n";

fn large_page() -> String {
    format!("<title>first</title>{}<h1>last</h1>", "<p>lorem ipsum".repeat(30_000))
}

#[test]
fn pages_larger_than_the_budget_come_through_whole() {
    let (site, page) = (Site::new(), large_page());
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(page.as_bytes()).unwrap();
    site.page("*", page.as_str())
        .page("/1", Reply::raw(format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{page}")))
        .page("/2", Reply::typed("text/html", gzip.finish().unwrap()).header("Content-Encoding", "gzip"));
    let spider = format!("{PAGES}parse.fields.size = '{{{{ response.text | length }}}}'");
    let no_folder = Project::new().with_env("TMPDIR", "/nonexistent");
    for project in [Project::new(), no_folder] {
        for _from_the_cache in [false, true] {
            assert_eq!(
                project.crawl(&spider, &site, &["-s", "httpcache_enabled=true"]).column("size"),
                [page.len(); 12]
            );
        }
    }
}

#[test]
fn a_page_that_waits_for_its_files_does_not_block_them() {
    let site = Site::new();
    site.route("*", |hit| format!("<a href=/file.bin?{}>x</a>", hit.target));
    site.page("/file.bin", Reply::typed("application/octet-stream", vec![7; 500_000]));
    let files = "parse.fields.link = { css = 'a', type = 'url' }\npipelines = [{ type = 'files', field = 'link', store = 'out' }]";
    assert_eq!(Project::new().crawl(&format!("{PAGES}{files}"), &site, &[]).ok().stats["file_count"], 12);
}
