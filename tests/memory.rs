//! `memory_budget` slows a crawl down, and changes nothing else.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::{Project, Reply, Site, wait_until};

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

#[test]
#[cfg(target_os = "linux")]
fn large_pages_that_arrive_together_stay_near_the_budget() {
    const COUNT: usize = 40;
    const MIB: usize = 1 << 20;
    let (site, begun, body) = (Site::new(), Arc::new(AtomicUsize::new(0)), vec![b'x'; 8 * MIB]);
    let together = move |out: &mut dyn Write| {
        write!(out, "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\r\n", body.len() + 1)?;
        out.write_all(&body)?;
        begun.fetch_add(1, SeqCst);
        wait_until(|| begun.load(SeqCst) >= COUNT);
        out.write_all(b"x")
    };
    site.page("*", Reply::Raw(Arc::new(together)));
    let spider = format!(
        "start = {{ each = '{{{{ range({COUNT}) }}}}', url = 'SITE/{{{{ this }}}}' }}
         settings = {{ memory_budget = {}, concurrent_requests_per_domain = 0, robotstxt_obey = false }}
         parse.fields.status = '{{{{ response.status }}}}'",
        16 * MIB
    );
    let project = Project::new();
    let (mut running, mut peak_kib) = (project.spider(&spider, &site).start(&["s"]), 0);
    wait_until(|| {
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.child.id())).unwrap_or_default();
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        running.has_ended()
    });
    assert_eq!(running.wait().items().len(), COUNT);
    assert!((1..200 << 10).contains(&peak_kib), "{peak_kib} KiB, for 320 MiB of pages");
}
