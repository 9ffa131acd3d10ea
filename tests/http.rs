//! The transport and its policies against servers that misbehave.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::json;

use crate::support::{Hit, Project, Reply, Running, Site, in_turn, links};

pub const TEXT: &str = r#"
    start_urls = ["SITE/"]
    parse = { follow = "a", fields.text = "p" }
"#;

/// Names the kind of each link's failure.
const WHY: &str = r#"
    start_urls = ["SITE/"]
    parse.follow = { css = "a", errback = "parse_error" }
    parse_error.fields.why = "{{ error.kind }}"
"#;

const OK: &[u8] = b"<p>ok</p>";

fn compressed(mut encoder: impl Write, data: &[u8]) {
    encoder.write_all(data).unwrap();
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    compressed(GzEncoder::new(&mut bytes, Compression::fast()), data);
    bytes
}

fn flushed_gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data).and_then(|()| encoder.flush()).unwrap();
    encoder.get_ref().clone()
}

fn coded(coding: &str, body: impl Into<Vec<u8>>) -> Reply {
    Reply::typed("text/html", body).header("Content-Encoding", coding)
}

/// A site whose front page links to one page for each reply.
fn site_of(replies: impl IntoIterator<Item = Reply>) -> Site {
    let site = Site::new();
    let paths: Vec<_> = (replies.into_iter().enumerate())
        .map(|(number, reply)| (format!("/{number}"), reply))
        .inspect(|(path, reply)| _ = site.page(path, reply.clone()))
        .map(|(path, _)| path)
        .collect();
    site.page("/", format!("<p>ok</p>{}", links(paths)));
    site
}

#[track_caller]
fn assert_all_load(replies: Vec<Reply>) {
    let count = replies.len();
    let run = Project::new().crawl(TEXT, &site_of(replies), &["-s", "retry_times=0"]);
    assert_eq!(run.column("text"), vec!["ok"; count + 1], "{}", run.err);
}

#[test]
fn sloppy_heads_load_as_in_a_browser() {
    let many: String = (0..1500).map(|number| format!("X-{number}: 1\r\n")).collect();
    let heads = [
        "HTTP/1.1 200".to_owned(),
        "HTTP/1.0 200 OK".to_owned(),
        "http/1.1  200  Fine".to_owned(),
        "\r\nHTTP/1.1 200 OK\nServer: bare line feeds".to_owned(),
        "HTTP/1.1 200 OK\r\nBad Name: x\r\nX-A : 1\r\nno colon\r\nX-Folded: a\r\n b".to_owned(),
        "HTTP/1.1 200 OK\r\nContent-Length: unknown".to_owned(),
        "HTTP/1.1 200 OK\r\nContent-Length: 9\r\nContent-Length: 9".to_owned(),
        "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK".to_owned(),
        "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1  200 OK\r\nContent-Length: abc".to_owned(),
        "HTTP/1.1 200 OK\r\nX-A: a\rb".to_owned(),
        format!("HTTP/1.1 200 OK\r\n{many}X-Long: {}", "x".repeat(70_000)),
    ];
    let mut replies: Vec<_> = heads.iter().map(|head| Reply::raw(format!("{head}\r\n\r\n<p>ok</p>"))).collect();
    replies.push(Reply::raw("HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n<p>o\r\n1\r\nk\r\n0\r\n\r\n"));
    replies.push(Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n<p>ok</p>and more than it announced"));
    assert_all_load(replies);
}

#[test]
fn sloppy_chunks_load_as_in_a_browser() {
    for body in ["9\n<p>ok</p>\n0\n\n", "9\r\n<p>ok</p>\r\n0\r\n", "9\r\n<p>ok</p>\r\n0\r\nbad trailer\r\n\r\n"] {
        let site = Site::with_connections("127.0.0.1", "http", move |_, stream| {
            let mut stream = std::io::BufReader::new(stream);
            loop {
                let answer = match Hit::read(&mut stream)?.path() {
                    "/robots.txt" => "HTTP/1.1 404\r\nContent-Length: 0\r\n\r\n".to_owned(),
                    _ => format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{body}"),
                };
                stream.get_mut().write_all(answer.as_bytes())?;
            }
        });
        let spider = "start_urls = ['SITE/1', 'SITE/2', 'SITE/3']\nparse.fields.text = 'p'";
        let run = Project::new().crawl(spider, &site, &["-s", "retry_times=0", "-s", "concurrent_requests=1"]);
        assert_eq!(run.column("text"), ["ok"; 3]);
    }
}

#[test]
fn every_compression_is_undone() {
    let (mut raw, mut zlib) = (Vec::new(), Vec::new());
    compressed(DeflateEncoder::new(&mut raw, Compression::fast()), OK);
    compressed(ZlibEncoder::new(&mut zlib, Compression::fast()), OK);
    assert_all_load(vec![
        coded("gzip", gzip(OK)),
        coded("gzip, gzip", gzip(&gzip(OK))),
        coded("deflate", raw.clone()),
        coded("deflate", zlib.clone()),
        coded("gzip", raw),
        coded("compress", zlib),
        coded("gzip", gzip(&gzip(OK))),
        coded("gzip", [b"\n", &gzip(OK)[..]].concat()),
        coded("gzip", flushed_gzip(OK)),
        coded("deflate", b"<p>ok</p>caf\xe9"),
        Reply::typed("text/html", gzip(OK)),
        Reply::raw([b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n", &gzip(OK)[..]].concat()),
        coded("br", [b"\x0b\x04\x80", OK, b"\x03"].concat()),
        coded("zstd", zstd::encode_all(OK, 1).unwrap()),
        coded("gzip", OK),
        coded("deflate", OK),
        coded("br", OK),
        coded("UTF-8", OK),
    ]);
}

#[test]
fn a_body_that_cannot_be_decoded_fails() {
    let mut zlib = Vec::new();
    compressed(ZlibEncoder::new(&mut zlib, Compression::none()), OK);
    zlib[10] ^= 1;
    let mut random = fastrand::Rng::with_seed(3);
    let labels = ["gzip", "deflate", "zstd", "compress"].repeat(10);
    let mut replies: Vec<_> =
        labels.iter().map(|label| coded(label, (0..300).map(|_| random.u8(..)).collect::<Vec<_>>())).collect();
    replies.push(coded("deflate", zlib));
    // Nothing tells that this one was not cut at a flush.
    replies.push(Reply::raw([b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n", &flushed_gzip(OK)[..]].concat()));
    assert_eq!(Project::new().crawl(WHY, &site_of(replies), &["-s", "retry_times=0"]).column("why"), ["body"; 42]);
}

#[test]
fn a_gzip_file_stays_compressed() {
    let site = Site::new();
    site.page("/a.gz", Reply::typed("text/plain", gzip(OK))).page("/b", Reply::typed("application/gzip", gzip(OK)));
    for path in ["/a.gz", "/b"] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_crawl"));
        command.args(["fetch", &format!("{}{path}", site.url), "-s", "httpproxy_enabled=false"]);
        assert_eq!(command.output().unwrap().stdout, gzip(OK));
    }
}

#[test]
fn a_damaged_body_is_a_gap_unless_the_user_wants_what_came() {
    let whole = gzip(format!("<p>ok</p>{}", links((0..200).map(|number| format!("#{number}")))).as_bytes());
    let site = site_of([
        Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n<p>ok</p>"),
        Reply::raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n<p>ok</p>\r\n"),
        coded("gzip", &whole[..whole.len() / 2]),
    ]);
    let project = Project::new();
    let run = project.crawl(TEXT, &site, &[]).exits(4).says("download_fail_on_dataloss");
    assert_eq!((run.out.lines().count(), &run.stats["retry/count"]), (1, &json!(6)));
    let run = project.crawl(TEXT, &site, &["-s", "download_fail_on_dataloss=false"]).says("only in part");
    assert_eq!(run.column("text"), ["ok"; 4]);
}

#[test]
fn limits_end_what_would_not_end() {
    let endless = |pause: u64, size: usize| {
        Reply::Raw(Arc::new(move |out| {
            out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            loop {
                out.write_all(&vec![b'x'; size])?;
                std::thread::sleep(std::time::Duration::from_millis(pause));
            }
        }))
    };
    let site = site_of([
        Reply::redirect("/0"),
        Reply::redirect("file:///no/such/file"),
        Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n"),
        coded("gzip", gzip(&[0; 1 << 20])),
        endless(0, 1 << 16),
    ]);
    let run = Project::new().crawl(WHY, &site, &["-s", "download_maxsize=100000"]);
    assert_eq!(run.column("why"), ["redirect", "redirect", "too_large", "too_large", "too_large"]);
    assert_eq!(site.targets().iter().filter(|target| *target == "/0").count(), 21);

    let spider = WHY.replace("errback", "download_timeout = 0.1, errback");
    assert_eq!(Project::new().crawl(&spider, &site_of([endless(10, 1)]), &[]).column("why"), ["timeout"]);
}

#[test]
fn connections_are_reused_and_a_stale_one_costs_no_retry() {
    let opened = Arc::new(AtomicUsize::new(0));
    let counter = opened.clone();
    let site = Site::with_connections("127.0.0.1", "http", move |routes, stream| {
        counter.fetch_add(1, SeqCst);
        routes.serve(stream)
    });
    site.page("/", links(1..=20)).page("*", "<p>ok").route("/10", in_turn([Reply::raw(""), "<p>ok".into()]));
    let run = Project::new().crawl(TEXT, &site, &["-s", "concurrent_requests=1", "-s", "retry_enabled=false"]);
    assert_eq!((run.items().len(), opened.load(SeqCst)), (21, 2));
}

#[test]
fn connections_stay_within_the_descriptor_limit() {
    let sites: Vec<_> = (0..60).map(|_| Site::serving("<p>ok")).collect();
    let project = Project::new();
    let starts: Vec<_> = sites.iter().map(|site| &site.url).collect();
    project.write("spiders/s.toml", format!("start_urls = {starts:?}\nparse.fields.text = 'p'"));
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"ulimit -n 48 && exec "$0" s -s retry_times=0 -s httpproxy_enabled=false"#]);
    command.arg(env!("CARGO_BIN_EXE_crawl")).current_dir(project.path(""));
    assert_eq!(Running::spawn(command).wait().items().len(), 60);
}

#[test]
fn a_post_is_not_repeated_behind_the_users_back() {
    let site = Site::serving(Reply::raw(""));
    let spider = "start = [{ url = 'SITE/', body = 'order', dont_retry = true }]\nparse.fields.text = 'p'";
    Project::new().crawl(spider, &site, &[]).exits(1).says("closed before any answer");
    assert_eq!(site.pages().len(), 1);
}

#[test]
fn refreshes_are_followed_unless_slow_or_to_the_same_page() {
    let refresh = |content: &str| Reply::from(format!("<meta http-equiv=refresh content='{content}'><p>stays"));
    let site = site_of([refresh("0; url=/next"), refresh("600; url=/never"), refresh("5"), refresh("1; url=/3#top")]);
    site.page("/next", "<p>moved");
    assert_eq!(Project::new().crawl(TEXT, &site, &[]).column("text"), ["moved", "ok", "stays", "stays", "stays"]);
}

#[test]
fn a_redirect_is_followed_without_waiting_for_its_body() {
    let site = site_of([Reply::Raw(Arc::new(|out| {
        out.write_all(b"HTTP/1.1 302 Found\r\nLocation: /next\r\nContent-Encoding: gzip\r\n\r\n")?;
        loop {
            out.write_all(b"x")?;
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }))]);
    site.page("/next", "<p>moved");
    assert_eq!(Project::new().crawl(TEXT, &site, &["-s", "retry_times=0"]).column("text"), ["moved", "ok"]);
}

#[test]
fn a_busy_host_is_left_alone_for_as_long_as_it_asks() {
    let site = Site::new();
    site.route("/", in_turn([Reply::status(429).header("Retry-After", "3600"), "<p>ok".into()]));
    let run = Project::new().crawl(TEXT, &site, &["-s", "retry_after_max=0.3"]).ok();
    assert!((site.pages()[1].at - site.pages()[0].at).as_millis() >= 300);
    assert_eq!(run.stats["retry/reason_count/429 Too Many Requests"], 1);
}

#[test]
fn robots_txt_is_fetched_once_through_redirects_and_retries() {
    let site = Site::serving(links(["/open", "/closed", "/closed/open"]));
    let rules = format!("User-agent: shop-bot\nDisallow: /closed\nAllow: /*/open$\n{}", "# padding\n".repeat(200_000));
    site.route("/robots.txt", in_turn([Reply::status(503), Reply::redirect("/moved/robots.txt")]));
    site.page("/moved/robots.txt", rules).page("*", "");
    Project::new().crawl(TEXT, &site, &["-s", "user_agent=Mozilla/5.0 (compatible; Shop-Bot/2)"]).ok();
    assert_eq!(site.sorted_targets(), ["/", "/closed/open", "/open"]);
    assert_eq!(site.hit_count(), 6);
}

#[test]
fn an_unreachable_robots_txt_closes_the_host_and_names_the_cause() {
    let closed = Site::new();
    closed.page("/robots.txt", Reply::raw("")).page("*", "");
    let site = Site::serving(links([format!("{}/a", closed.url), format!("{}/b", closed.url)]));
    assert_eq!(Project::new().crawl(WHY, &site, &[]).column("why"), ["connect", "connect"]);
    Project::new().crawl(TEXT, &site, &[]).exits(4).says("robots.txt could not be read: the connection was closed");
    assert!(closed.pages().is_empty());
}

#[test]
fn a_name_that_leads_to_a_private_address_is_refused_unless_the_spider_has_it() {
    let inner = Site::serving("<p>private");
    let url = format!("http://localhost:{}/", inner.address.port());
    let site = site_of([Reply::redirect(&*url)]);
    let project = Project::new();
    assert_eq!(project.crawl(WHY, &site, &[]).column("why"), ["private_address"]);
    assert_eq!(inner.hit_count(), 0);
    let named = format!("allowed_domains = ['127.0.0.1', 'localhost']\n{TEXT}");
    assert_eq!(project.crawl(&named, &site, &[]).column("text"), ["ok", "private"]);
    assert_eq!(project.crawl(TEXT, &site, &["-s", "allow_private_addresses=true"]).column("text"), ["ok", "private"]);
}
