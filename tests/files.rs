//! The `files` and `images` stages.

use std::fs;
use std::io::Cursor;

use image::{ImageFormat, Rgba, RgbaImage};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::support::{Project, Reply, Site, in_turn, links};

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

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbaImage::from_pixel(width, height, Rgba([0, 0, 0, 0])).write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[test]
fn files_are_fetched_once_and_stored_under_their_urls_digest() {
    let site = Site::serving(format!("<p>{}<p>{}<p>", links(["a.pdf", "gone.pdf", "empty.pdf"]), links(["a.pdf"])));
    site.page("/a.pdf", Reply::redirect("/moved")).page("/moved", "abc").page("/empty.pdf", "");
    let (project, url) = (Project::new(), format!("{}/a.pdf", site.url));
    let path = format!("full/{}.pdf", sha1(&url));
    for (args, status, fetches) in
        [(&[][..], "downloaded", 1), (&[], "uptodate", 1), (&["-s", "files_expires=0"], "downloaded", 2)]
    {
        let run = project.crawl(&spider("type = 'files'"), &site, args).says("gone.pdf").says("an empty body");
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
    let run = project.crawl(&spider("type = 'files'\ninto = 'saved'"), &site, &["-s", "download_maxsize=1000"]);
    assert_eq!(
        project.read(&format!("store/{}", run.items()[0]["saved"][0]["path"].as_str().unwrap())),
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
fn images_become_jpegs_with_thumbnails() {
    let site = Site::serving(format!("<p>{}", links(["wide.png", "tiny.png", "page.png", "bomb.gif"])));
    let bomb = b"GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    site.page("/wide.png", Reply::typed("image/png", png(80, 40)))
        .page("/tiny.png", Reply::typed("image/png", png(9, 40)));
    site.page("/page.png", "<p>not found").page("/bomb.gif", Reply::typed("image/gif", *bomb));
    let project = Project::new();
    let stage = "type = 'images'\nmin_width = 10\nthumbs = { small = [20, 20], large = [500, 500] }";
    let run = project.crawl(&spider(stage), &site, &[]).says("min_width").says("not a JPEG").says("million pixels");
    let name = sha1(&format!("{}/wide.png", site.url)) + ".jpg";
    let images = run.items()[0]["images"].as_array().unwrap().clone();
    assert_eq!((images.len(), &images[0]["path"]), (1, &json!(format!("full/{name}"))));
    for (folder, size) in [("full", (80, 40)), ("thumbs/small", (20, 10)), ("thumbs/large", (80, 40))] {
        let image = image::open(project.path(&format!("store/{folder}/{name}"))).unwrap().into_rgb8();
        assert_eq!((image.dimensions(), image.get_pixel(0, 0).0), (size, [255; 3]));
    }
}
