//! Writing archives, and reading ours and other archivers'.

use std::fs;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use rustix::process::Signal;

use crate::http::TEXT;
use crate::support::{Hit, Project, Reply, Run, Site, in_turn, links, wait_until};

const RECORDING: &[&str] = &["--warc", "a.warc.gz"];
const REPLAYING: &[&str] = &["--from-warc", "a.warc.gz"];
const NO_START: &str = "parse.fields.text = 'p'\n";

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// Fails unless every member is whole.
fn unpacked(project: &Project) -> String {
    let mut bytes = Vec::new();
    MultiGzDecoder::new(&fs::read(project.path("a.warc.gz")).unwrap()[..]).read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A record in wget's style.
fn record(kind: &str, path: &str, fields: &str, block: &[u8]) -> Vec<u8> {
    let (url, length) = (format!("<http://shop.test{path}>"), block.len());
    let head =
        format!("WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n{fields}Content-Length: {length}\r\n\r\n");
    [head.as_bytes(), block, b"\r\n\r\n"].concat()
}

fn response(path: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    record(
        "response",
        path,
        "",
        &[format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{headers}\r\n").as_bytes(), body].concat(),
    )
}

fn members(records: &[Vec<u8>]) -> Vec<u8> {
    records.iter().flat_map(|record| gzip(record)).collect()
}

fn read(archive: &[u8], spider: &str, args: &[&str]) -> Run {
    Project::new().write("a.warc.gz", archive).write("spiders/s.toml", spider).run(&[&["s"], REPLAYING, args].concat())
}

#[test]
fn a_crawl_replays_as_it_ran() {
    let site = Site::serving(links(["/moved", "/gone", "/busy", "/packed", "/closed"]));
    site.page("/robots.txt", "User-agent: *\nDisallow: /closed")
        .page("/moved", Reply::redirect("/page"))
        .page("/page", "<p>page");
    site.route("/busy", in_turn([Reply::status(503), "<p>later".into()]));
    site.page("/packed", Reply::typed("text/html", gzip(b"<p>packed")).header("Content-Encoding", "gzip"));
    site.route("/api", |hit: &Hit| format!("<p>{}", hit.header("x-page").map_or_else(|| hit.text(), str::to_owned)));
    let spider = format!(
        "{TEXT}\nstart = [
            {{ each = [1, 2], url = 'SITE/api', headers.X-Page = '{{{{ this }}}}', dont_filter = true }},
            {{ each = [3, 4], url = 'SITE/api', body = '{{{{ this }}}}' }},
        ]"
    );
    for name in ["a.warc.gz", "deep/a.warc"] {
        let project = Project::new();
        let first = project.crawl(&spider, &site, &["--warc", name]).column("text");
        site.forget_hits();
        assert_eq!(
            project.crawl(&spider, &site, &["--from-warc", name, "-s", "download_delay=600"]).column("text"),
            first
        );
        assert_eq!(first.len(), 8);
        let unknown = spider.replace("[1, 2]", "[1, 5]");
        project.crawl(&unknown, &site, &["--from-warc", name]).exits(4).says("not in the archives");
        assert!(site.hit_count() == 0 && !project.path(&format!("{name}.open")).exists());
    }
}

#[test]
fn an_archive_holds_no_secret_and_still_replays_a_login() {
    let site =
        Site::serving("<form method=post action=/in><input name=user><input type=password name=password></form>");
    site.page("/in", Reply::redirect("/moved?key=hunter2%2F").header("Set-Cookie", "id=hunter3"));
    site.page("/moved", Reply::from("<p>member").header("X-Echo", "hunter2/"));
    let spider = format!(
        "start_urls = ['{}/?key={{{{ env.KEY }}}}']
         settings.default_request_headers = {{ X-Shop = '{{{{ env.KEY }}}}', X-Api-Key = 'hunter4' }}
         parse.follow = {{ from_form = 'form', formdata.password = 'hunter5', callback = 'parse_in' }}
         parse_in.fields.text = 'p'",
        site.url.replace("//", "//u:hunter6@")
    );
    let project = Project::new().with_env("KEY", "hunter2/");
    project.crawl(&spider, &site, RECORDING).ok();
    let archive = unpacked(&project);
    assert!(!archive.contains("hunter") && !archive.contains("Basic") && archive.contains("password=***"), "{archive}");
    assert_eq!(project.crawl(&spider.replace("hunter5", "changed"), &site, REPLAYING).column("text"), ["member"]);
}

#[test]
fn stored_files_and_cached_pages_are_recorded_too() {
    let site = Site::serving(links(["/a.pdf"]));
    site.page("/a.pdf", Reply::typed("application/pdf", "%PDF-1 minutes"));
    let spider = "start_urls = ['SITE/']
        parse.fields.link = { css = 'a', type = 'url' }
        pipelines = [{ type = 'files', field = 'link', store = 'out' }]";
    let (project, cache) = (Project::new(), ["-s", "httpcache_enabled=true"]);
    project.crawl(spider, &site, &cache).ok();
    for args in [&[RECORDING, &cache].concat(), REPLAYING] {
        fs::remove_dir_all(project.path("out")).unwrap();
        let items = project.crawl(spider, &site, args).items();
        assert_eq!(project.read(&format!("out/{}", items[0]["files"][0]["path"].as_str().unwrap())), "%PDF-1 minutes");
    }
    assert_eq!(site.targets(), ["/", "/a.pdf", "/a.pdf"]);
}

#[test]
fn a_job_that_is_killed_in_a_write_leaves_a_whole_archive() {
    let site = Site::serving(links(0..60));
    site.route("*", |hit: &Hit| format!("<p>{}", hit.target));
    let (project, job) = (Project::new(), ["s", "--job", "job", "-O", "f.jsonl", "--warc", "a.warc.gz"]);
    let mut running = project.spider(TEXT, &site).start(&[&job[..], &["-s", "download_delay=0.3"]].concat());
    wait_until(|| site.hit_count() > 4);
    project.run(&["s", "--warc", "a.warc.gz"]).exits(2).says("another crawl is writing it");
    running.signal(Signal::KILL);
    running.wait();
    let unfinished = gzip(&response("/cut", "", &[b'x'; 500]));
    fs::File::options().append(true).open(project.path("a.warc.gz")).unwrap().write_all(&unfinished[..400]).unwrap();

    project.run(&job).ok();
    assert!(!unpacked(&project).contains("/cut"));
    assert_eq!(project.crawl(TEXT, &site, REPLAYING).items().len(), 61);
    assert_eq!(project.crawl(NO_START, &site, REPLAYING).items().len(), 61);
}

#[test]
fn a_file_that_is_no_archive_is_neither_read_nor_written() {
    let (project, site) = (Project::new(), Site::serving(""));
    project.write("a.warc.gz", gzip(b"notes"));
    project.crawl(TEXT, &site, RECORDING).exits(2).says("not an archive");
    project.crawl(TEXT, &site, REPLAYING).exits(2).says("not a WARC file");
    project.crawl(TEXT, &site, &["--from-warc", "absent.warc"]).exits(2).says("absent.warc");
    project.crawl(NO_START, &site, &[]).exits(2).says("nowhere to start");
    assert_eq!((unpacked(&project), site.hit_count()), ("notes".into(), 0));
}

fn foreign_records() -> Vec<Vec<u8>> {
    let packed = gzip(b"<p>packed");
    let chunked = [format!("{:x}\r\n", packed.len()).as_bytes(), &packed, b"\r\n0\r\n\r\n"].concat();
    let nested = members(&[response("/inner", "", b"<p>inner"), response("/inner2", "", b"<p>inner")]);
    vec![
        record("warcinfo", "", "", b"software: other\r\n"),
        record("request", "/", "", b"GET / HTTP/1.1\r\n\r\n"),
        response(
            "/",
            "",
            format!("<p>front</p>{}", links(["/packed", "/joined", "/same", "/again", "/file"])).as_bytes(),
        ),
        record("request", "/", "", b"POST / HTTP/1.1\r\n\r\nq=1"),
        response("/", "", b"<p>posted"),
        response("/packed", "Transfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n", &chunked),
        response("/joined", "Transfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n", b"<p>joined"),
        record("response", "/same", "WARC-Payload-Digest: sha1:A\r\n", b"HTTP/1.0 200\n\n<p>same"),
        record(
            "revisit",
            "/again",
            "WARC-Payload-Digest: sha1:A\r\n",
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n",
        ),
        record("resource", "/file", "Content-Type: text/html\r\n", b"<p>file"),
        record("response", "/gone", "", b"HTTP/1.1 404 Gone\r\nContent-Type: text/html\r\n\r\n<p>gone"),
        record(
            "response",
            "/b.warc.gz",
            "",
            &[b"HTTP/1.1 200 OK\r\nContent-Type: application/gzip\r\n\r\n", &nested[..]].concat(),
        ),
        record("metadata", "/", "Content-Type: text/html\r\n", b"<p>metadata"),
    ]
}

#[test]
fn other_archivers_files_are_read_however_they_are_packed() {
    let records = foreign_records();
    let sloppy: Vec<_> = records.iter().map(|record| record[..record.len() - 2].to_vec()).collect();
    let texts = ["file", "front", "joined", "packed", "posted", "same", "same"];
    let starts = "start = [{ url = 'http://shop.test/' }, { url = 'http://shop.test/', body = 'q=1' }]\n";
    for archive in [members(&records), records.concat(), gzip(&records.concat()), members(&sloppy)] {
        assert_eq!(read(&archive, NO_START, &[]).column("text"), texts);
        assert_eq!(read(&archive, &format!("{starts}{NO_START}parse.follow = 'a'"), &[]).column("text"), texts);
    }
}

#[test]
fn with_no_start_each_page_comes_once_and_links_to_other_callbacks_are_looked_up() {
    let archive = members(&[response("/", "", links(["/a", "/missing"]).as_bytes()), response("/a", "", b"<p>a")]);
    assert_eq!(read(&archive, &format!("{NO_START}parse.follow = 'a'"), &[]).items().len(), 2);
    let detail = "parse.follow = { css = 'a', callback = 'parse_item' }\nparse_item.fields.text = 'p'";
    assert_eq!(read(&archive, detail, &[]).says("not in the archives").column("text"), ["a"]);
    let elsewhere = format!("allowed_domains = ['other.test']\n{NO_START}");
    assert!(read(&archive, &elsewhere, &[]).says("allowed_domains").out.is_empty());
}

#[test]
fn a_body_that_the_archiver_cut_is_a_gap_unless_the_user_wants_what_there_is() {
    let archive = members(&[
        response("/whole", "", b"<p>ok"),
        record("response", "/long", "WARC-Truncated: length\r\n", b"HTTP/1.1 200 OK\r\n\r\n<p>ok"),
        response("/short", "Content-Length: 99\r\n", b"<p>ok"),
        response("/chunks", "Transfer-Encoding: chunked\r\n", b"9\r\n<p>ok"),
    ]);
    assert_eq!(read(&archive, NO_START, &[]).exits(4).says("only the start").out.lines().count(), 1);
    assert_eq!(read(&archive, NO_START, &["-s", "download_fail_on_dataloss=false"]).column("text"), ["ok"; 4]);
}

#[test]
fn damage_is_a_gap_and_costs_only_its_own_record() {
    let records: Vec<_> =
        (0..5).map(|number| response(&format!("/{number}"), "", format!("<p>ok</p>{:2000}", "").as_bytes())).collect();
    let (packed, plain) = (members(&records), records.concat());
    let flipped = |archive: &[u8], at: usize| [&archive[..at], &[archive[at] ^ 0x20], &archive[at + 1..]].concat();
    let (member, record) = (packed.len() / 5, plain.len() / 5);
    for archive in [
        packed[..packed.len() - 30].to_vec(),
        plain[..plain.len() - 30].to_vec(),
        flipped(&packed, 2 * member + 1500),
        flipped(&packed, 2 * member + 15),
        flipped(&plain, 2 * record),
    ] {
        assert_eq!(read(&archive, NO_START, &[]).exits(4).says("is damaged at byte").out.lines().count(), 4);
    }
}
