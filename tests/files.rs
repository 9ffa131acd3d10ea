//! The `files` and `images` stages.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::support::{Hit, Project, Reply, Run, Site, in_turn, links, wait_until};

fn spider(stage: &str) -> String {
    format!(
        "start_urls = ['SITE/']
        [parse]
        each = 'p'
        fields.links = {{ css = 'a::attr(href)', type = 'url', all = true }}
        [[pipelines]]
        field = 'links'
        store = 'store'
        {stage}"
    )
}

fn sha1(url: &str) -> String {
    Sha1::digest(url).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The `files` of the first item, whatever the exit code.
fn results(run: &Run, field: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(run.out.lines().next().unwrap()).unwrap()[field].as_array().unwrap().clone()
}

/// The contents of the store's files, sorted.
fn stored(project: &Project) -> Vec<String> {
    let files = fs::read_dir(project.path("store/full")).into_iter().flatten();
    let mut texts: Vec<_> = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect();
    texts.sort();
    texts
}

fn linking<'a>(targets: impl IntoIterator<Item = &'a str>) -> Site {
    Site::serving(format!("<p>{}", links(targets)))
}

#[cfg(feature = "images")]
fn png(width: u32, height: u32) -> Vec<u8> {
    use image::{ImageFormat, Rgba, RgbaImage};

    let mut bytes = std::io::Cursor::new(Vec::new());
    RgbaImage::from_pixel(width, height, Rgba([0, 0, 0, 0])).write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[test]
fn files_are_fetched_once_and_stored_under_their_urls_digest() {
    let site = Site::serving(format!("<p>{}<p>{}<p>", links(["a.pdf", "gone.pdf"]), links(["a.pdf"])));
    site.page("/a.pdf", Reply::redirect("/moved")).page("/moved", "abc");
    let (project, url) = (Project::new(), format!("{}/a.pdf", site.url));
    let path = format!("full/{}.pdf", sha1(&url));
    for (args, status, fetches) in
        [(&[][..], "downloaded", 1), (&[], "uptodate", 1), (&["-s", "files_expires=0"], "downloaded", 2)]
    {
        let run = project.crawl(&spider("type = 'files'"), &site, args).says("gone.pdf");
        let result =
            json!([{ "url": url, "path": path, "checksum": "900150983cd24fb0d6963f7d28e17f72", "status": status }]);
        let results: Vec<Value> = run.items().iter().map(|item| item["files"].clone()).collect();
        assert_eq!(results, [result.clone(), result, json!([])]);
        assert_eq!(site.targets().iter().filter(|target| *target == "/a.pdf").count(), fetches);
    }
    assert_eq!(project.read(&format!("store/{path}")), "abc");
    assert_eq!(fs::read_dir(project.path("store/full")).unwrap().count(), 1);
}

#[test]
fn only_whole_files_are_stored_whatever_their_size() {
    let site = Site::serving(format!("<p>{}", links(["flaky.bin", "cut.bin", "private/a.bin"])));
    let cut = Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\nstart");
    site.route("/flaky.bin", in_turn([cut.clone(), "x".repeat(5000).into()])).page("/cut.bin", cut);
    site.page("/robots.txt", Reply::typed("text/plain", "User-agent: *\nDisallow: /private"))
        .page("/private/a.bin", "a");
    let project = Project::new();
    let run =
        project.crawl(&spider("type = 'files'\ninto = 'saved'"), &site, &["-s", "download_maxsize=1000"]).exits(4);
    assert_eq!(
        project.read(&format!("store/{}", results(&run, "saved")[0]["path"].as_str().unwrap())),
        "x".repeat(5000)
    );
    assert_eq!(fs::read_dir(project.path("store/full")).unwrap().count(), 1);
    assert_eq!(run.stats["file_status_count/failed"], 2);
}

#[test]
fn a_store_that_cannot_be_written_ends_the_crawl() {
    let site = Site::serving(format!("<p>{}", links(["a.pdf"])));
    site.page("/a.pdf", "abc");
    Project::new().write("store/full", "a file").crawl(&spider("type = 'files'"), &site, &[]).exits(1).says("a.pdf");
}

#[test]
#[cfg(feature = "images")]
fn images_become_jpegs_with_thumbnails() {
    let site = Site::serving(format!("<p>{}", links(["wide.png", "tiny.png", "page.png", "bomb.gif"])));
    let bomb = b"GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    site.page("/wide.png", Reply::typed("image/png", png(80, 40)))
        .page("/tiny.png", Reply::typed("image/png", png(9, 40)));
    site.page("/page.png", "<p>not found").page("/bomb.gif", Reply::typed("image/gif", *bomb));
    let project = Project::new();
    let stage = "type = 'images'\nmin_width = 10\nthumbs = { small = [20, 20], large = [500, 500] }";
    let run = project
        .crawl(&spider(stage), &site, &[])
        .exits(4)
        .says("min_width")
        .says("an HTML page")
        .says("million pixels");
    let name = sha1(&format!("{}/wide.png", site.url)) + ".jpg";
    let images = results(&run, "images");
    assert_eq!((images.len(), &images[0]["path"]), (1, &json!(format!("full/{name}"))));
    for (folder, size) in [("full", (80, 40)), ("thumbs/small", (20, 10)), ("thumbs/large", (80, 40))] {
        let image = image::open(project.path(&format!("store/{folder}/{name}"))).unwrap().into_rgb8();
        assert_eq!((image.dimensions(), image.get_pixel(0, 0).0), (size, [255; 3]));
    }
}

#[test]
#[cfg(feature = "images")]
fn an_image_that_is_not_wanted_is_no_gap() {
    let site = linking(["tiny.png", "logo.svg"]);
    site.page("/tiny.png", Reply::typed("image/png", png(1, 1)))
        .page("/logo.svg", Reply::typed("image/svg+xml", "<svg/>"));
    let spider = spider("type = 'images'\nmin_width = 10");
    Project::new().crawl(&spider, &site, &[]).ok().says("min_width").says("SVG");
    site.page("/tiny.png", Reply::typed("image/png", vec![0; 2000]));
    Project::new().crawl(&spider, &site, &["-s", "download_maxsize=1000"]).exits(4).says("download_maxsize");
}

#[test]
fn a_file_that_fails_is_a_gap_unless_it_is_absent() {
    let live = Reply::typed("multipart/x-mixed-replace; boundary=f", "--f");
    for (reply, expect, code) in [
        (Reply::status(404), "", 0),
        (Reply::status(503), "", 4),
        (Reply::status(403), "", 4),
        (Reply::status(403), "[expect]\nabsent = [403]", 0),
        (Reply::status(403), "[settings]\nhttperror_allow_all = true", 4),
        (Reply::status(404), "[settings]\nhttperror_allow_all = true", 0),
        (Reply::status(200), "", 4),
        (live, "", 4),
    ] {
        let (project, site) = (Project::new(), linking(["a.pdf"]));
        site.page("/a.pdf", reply);
        let run = project.crawl(&spider(&format!("type = 'files'\n{expect}")), &site, &[]).exits(code).says("a.pdf");
        assert!(results(&run, "files").is_empty() && stored(&project).is_empty());
    }
}

#[test]
fn retry_failed_stores_the_files_and_emits_no_item_again() {
    let (project, site) = (Project::new(), linking(["a.pdf", "b.pdf"]));
    site.page("/a.pdf", Reply::status(503)).page("/b.pdf", Reply::status(503));
    let crawl = |more: &[&str]| {
        project.crawl(&spider("type = 'files'"), &site, &[&["--job", "job", "-o", "f.jsonl"], more].concat())
    };
    crawl(&[]).exits(4);
    site.page("/a.pdf", "a");
    crawl(&[]).exits(4);
    crawl(&["--retry-failed"]).exits(4);
    assert_eq!(stored(&project), ["a"]);
    site.page("/b.pdf", "b");
    crawl(&["--retry-failed"]).ok();
    assert_eq!((stored(&project), project.read_jsonl("f.jsonl").len()), (vec!["a".to_owned(), "b".to_owned()], 1));
    assert_eq!(site.last("/b.pdf").header("referer"), Some(&*format!("{}/", site.url)));
}

#[test]
fn a_web_page_is_not_stored_in_place_of_a_file() {
    let page = "\u{feff}<!-- x -->\n<!DOCTYPE html><h1>Sign in</h1><input type=\"password\">";
    for (target, reply, is_stored) in [
        ("/a.pdf", Reply::typed("application/pdf", page), false),
        ("/a.csv", "<br />\n<b>Warning</b>".into(), false),
        ("/get", Reply::typed("application/zip", page), false),
        ("/get", Reply::redirect("/login"), false),
        ("/get", page.into(), true),
        ("/a.html", page.into(), true),
        ("/a.pdf", "%PDF, labelled as HTML".into(), true),
        ("/a.md", Reply::typed("text/plain", "<p align=center>A README</p>"), true),
        ("/a.xml", "<?xml version='1.0'?><rows></rows>".into(), true),
    ] {
        let (project, site) = (Project::new(), linking([target]));
        site.page(target, reply).page("/login", page);
        project.crawl(&spider("type = 'files'"), &site, &[]).exits(if is_stored { 0 } else { 4 });
        assert_eq!(stored(&project).len(), usize::from(is_stored), "{target}");
    }
}

#[test]
fn a_file_is_asked_for_as_its_page_was() {
    let (site, proxy) = (Site::new(), Site::new());
    proxy.route("*", |hit| match hit.target.rsplit('/').next() {
        Some("") => Reply::from(format!("<p>{}", links(["a.pdf"]))).header("Set-Cookie", "who=me"),
        _ => "abc".into(),
    });
    let start = format!("start = {{ url = 'SITE/', proxy = '{}', cookiejar = 'own' }}", proxy.url);
    Project::new().crawl(&spider("type = 'files'").replace("start_urls = ['SITE/']", &start), &site, &[]).ok();
    let asked = proxy.hits().pop().unwrap();
    assert!(site.hits().is_empty() && asked.target.ends_with("a.pdf"));
    assert_eq!((asked.header("cookie"), asked.header("referer")), (Some("who=me"), Some(&*format!("{}/", site.url))));
}

#[test]
fn a_name_with_no_extension_takes_the_responses_and_is_found_again() {
    let site = linking(["get?1", "get?2", "get?3", "get?4"]);
    let named =
        |name: &str| Reply::typed("application/zip", "x").header("Content-Disposition", format!("attachment; {name}"));
    site.page("/get?1", named("filename*=UTF-8''caf%C3%A9.docx")).page("/get?2", named("filename=\"a.b/../c\""));
    site.page("/get?3", Reply::typed("text/plain; charset=utf-8", "x"));
    site.page("/get?4", Reply::typed("application/octet-stream", "x"));
    let project = Project::new();
    for status in ["downloaded", "uptodate"] {
        let files = results(&project.crawl(&spider("type = 'files'"), &site, &[]).ok(), "files");
        let endings: Vec<_> = files.iter().map(|file| &file["path"].as_str().unwrap()["full/".len() + 40..]).collect();
        assert_eq!(endings, [".docx", ".zip", ".txt", ""]);
        assert!(files.iter().all(|file| file["status"] == status));
    }
}

/// `text` from where the request's `Range` says, cut off after `most` bytes.
fn part(hit: &Hit, text: &str, etag: &str, most: usize) -> Reply {
    let start = hit.header("range").map_or(0, |range| range["bytes=".len()..range.len() - 1].parse().unwrap());
    let status = match start {
        0 => "200 OK".to_owned(),
        _ => format!("206 Partial\r\nContent-Range: bytes {start}-{}/{}", text.len() - 1, text.len()),
    };
    let sent = &text[start..text.len().min(start + most)];
    Reply::raw(format!("HTTP/1.1 {status}\r\n{etag}Content-Length: {}\r\n\r\n{sent}", text.len() - start))
}

#[test]
fn a_download_that_breaks_off_goes_on_with_the_same_version_only() {
    const OLD: &str = "abcdefghijklmnopqrst";
    const NEW: &str = "ABCDEFGHIJKLMNOPQRST";
    const TAG: &str = "ETag: \"1\"\r\n";
    type Answer = fn(&Hit, bool) -> Reply;
    let cases: [(Answer, &str, usize); 4] = [
        (|hit, _| part(hit, OLD, TAG, 4), OLD, 4),
        (|hit, is_first| if is_first { part(hit, OLD, "", 4) } else { part(hit, NEW, "", 99) }, NEW, 0),
        (|hit, is_first| if is_first { part(hit, OLD, TAG, 4) } else { part(hit, NEW, "ETag: \"2\"\r\n", 99) }, NEW, 1),
        (
            |hit, is_first| {
                if hit.header("range").is_some() {
                    Reply::status(416)
                } else {
                    part(hit, OLD, TAG, if is_first { 4 } else { 99 })
                }
            },
            OLD,
            1,
        ),
    ];
    for (answer, expected, ranges) in cases {
        let (project, site, first) = (Project::new(), linking(["a.bin"]), std::sync::Mutex::new(true));
        site.route("/a.bin", move |hit| answer(hit, std::mem::take(&mut first.lock().unwrap())));
        project.crawl(&spider("type = 'files'"), &site, &[]).ok();
        assert_eq!(stored(&project), [expected]);
        assert_eq!(site.hits().iter().filter(|hit| hit.header("if-range") == Some("\"1\"")).count(), ranges);
    }
}

/// A file of `count` pieces, each followed by a `pause`.
fn trickle(count: usize, piece_size: usize, pause: Duration) -> Reply {
    Reply::Raw(Arc::new(move |out| {
        write!(out, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", count * piece_size)?;
        (0..count).try_for_each(|_| out.write_all(&vec![b'x'; piece_size]).map(|()| std::thread::sleep(pause)))
    }))
}

#[test]
fn download_timeout_bounds_a_files_silence_and_not_its_length() {
    let (project, site) = (Project::new(), linking(["slow.bin", "silent.bin"]));
    site.page("/slow.bin", trickle(100, 1, Duration::from_millis(50)));
    site.page("/silent.bin", trickle(2, 1, Duration::from_secs(600)));
    let args = ["-s", "download_timeout=4", "-s", "retry_times=0"];
    project.crawl(&spider("type = 'files'"), &site, &args).exits(4).says("download_timeout");
    assert_eq!(stored(&project), ["x".repeat(100)]);
}

#[test]
fn what_a_kill_leaves_is_removed_and_what_a_live_crawl_writes_is_not() {
    let (project, site) = (Project::new(), linking(["big.bin"]));
    site.page("/big.bin", trickle(2, 1 << 20, Duration::from_secs(600)));
    let mut first = project.spider(&spider("type = 'files'"), &site).start(&["s"]);
    wait_until(|| stored(&project).iter().any(|text| !text.is_empty()));
    let other = linking([]);
    project.crawl(&spider("type = 'files'"), &other, &[]).ok();
    assert_eq!(stored(&project).len(), 1);
    first.signal(Signal::KILL);
    first.wait();
    project.crawl(&spider("type = 'files'"), &other, &[]).ok();
    assert!(stored(&project).is_empty());
}

#[test]
fn a_failed_file_is_one_gap_however_many_items_and_pages_name_it() {
    let page = format!("<p>{0}<p>{0}</p><a class=next href=/2></a>", links(["a.pdf"]));
    let (project, site) = (Project::new(), Site::serving(page.clone()));
    site.page("/2", page).page("/a.pdf", Reply::status(403));
    let spider = spider("type = 'files'").replace("each =", "follow = '.next'\neach =");
    project.crawl(&spider, &site, &[]).exits(4);
    project.crawl(&format!("{spider}\n[expect]\nmax_failed = 1"), &site, &[]).ok();
}
