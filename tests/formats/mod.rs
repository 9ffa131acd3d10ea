//! One suite for every format in every place, and then what is particular to each.

mod pages;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::io::Read;
use std::ops::Range;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Project, Reply, Site, TREE, numbers, tree, wait_until};

const FORMATS: &[&str] = &[
    "json",
    "jsonl",
    "csv",
    "xml",
    "md",
    "json.gz",
    "csv.gz",
    #[cfg(feature = "parquet")]
    "parquet",
    #[cfg(feature = "xlsx")]
    "xlsx",
];

const ROWS: &str = "start_urls = 'SITE/'
    settings.retry_times = 0
    parse = { each = 'li', follow = 'a', fields.n = { css = 'b', type = 'int' } }\n";

/// Where feeds go.
trait Place {
    fn project(&self) -> &Project;

    /// What `-O` is given for `name`.
    fn address(&self, name: &str) -> String;

    fn bytes(&self, name: &str) -> Option<Vec<u8>>;

    /// `-O` for `stem` in every format, and then `more`.
    fn feeds(&self, stem: &str, more: &[&str]) -> Vec<String> {
        let feeds = FORMATS.iter().flat_map(|format| ["-O".to_owned(), self.address(&format!("{stem}.{format}"))]);
        feeds.chain(more.iter().map(|&arg| arg.to_owned())).collect()
    }

    /// Asserts that `stem` holds just the items with these numbers, in every format.
    #[track_caller]
    fn assert_holds(&self, stem: &str, expected: Range<u64>) {
        for format in FORMATS {
            let bytes = self.bytes(&format!("{stem}.{format}")).unwrap_or_else(|| panic!("no {stem}.{format}"));
            assert_eq!(read_numbers(format, bytes), Vec::from_iter(expected.clone()), "{stem}.{format}");
        }
    }

    #[track_caller]
    fn crawl(&self, spider: &str, site: &Site, stem: &str, more: &[&str]) -> crate::support::Run {
        self.project().crawl(spider, site, &words(&self.feeds(stem, more)))
    }
}

impl Place for Project {
    fn project(&self) -> &Project {
        self
    }

    fn address(&self, name: &str) -> String {
        name.to_owned()
    }

    fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(name)).ok()
    }
}

fn words(args: &[String]) -> Vec<&str> {
    args.iter().map(String::as_str).collect()
}

/// The sorted `n` of the items in a document, which must be valid.
fn read_numbers(format: &str, bytes: Vec<u8>) -> Vec<u64> {
    let text = || str::from_utf8(&bytes).unwrap();
    let after = |start: &str, end: char| -> Vec<Value> {
        let numbers = text().split(start).skip(1).map(|rest| rest.split_once(end).unwrap().0.parse::<u64>().unwrap());
        numbers.map(|n| serde_json::json!({ "n": n })).collect()
    };
    let items = match format {
        "json" => serde_json::from_slice(&bytes).unwrap(),
        "jsonl" => text().lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
        "csv" => {
            let rows = csv::Reader::from_reader(&bytes[..]).into_records();
            rows.map(|row| serde_json::json!({ "n": row.unwrap()[0].parse::<u64>().unwrap() })).collect()
        }
        "xml" if text().ends_with("</items>\n") => after("<item><n>", '<'),
        "md" => after("---\n\"n\": ", '\n'),
        #[cfg(feature = "parquet")]
        "parquet" => parquet::numbered_items(bytes),
        #[cfg(feature = "xlsx")]
        "xlsx" => xlsx::numbered_items(bytes),
        _ => {
            let mut plain = Vec::new();
            flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut plain).unwrap();
            return read_numbers(format.strip_suffix(".gz").unwrap(), plain);
        }
    };
    numbers(&items)
}

/// A page of items, with a link that fails if it `has_gap`.
fn rows(numbers: Range<u64>, has_gap: bool) -> Site {
    let page: String = numbers.map(|n| format!("<li><b>{n}</b>")).collect();
    let site = Site::serving(page + if has_gap { "<a href=/broken></a>" } else { "" });
    site.page("/broken", Reply::status(503));
    site
}

fn kinds_and_batches_get_their_own_files(place: &dyn Place) {
    let spider = format!(
        "{}parse_page = {{ kind = 'page', fields.n.value = 7 }}",
        ROWS.replace("each", "also = 'parse_page', each")
    );
    let batches = ["-s", "feed_export_batch_item_count=2"];
    place.crawl(&spider, &rows(0..3, false), "%(kind)s/%(batch_id)02d", &batches).ok();
    place.assert_holds("s/01", 0..2);
    place.assert_holds("s/02", 2..3);
    place.assert_holds("page/01", 7..8);
    place.crawl(&spider, &rows(5..6, false), "%(kind)s/%(batch_id)02d", &batches).ok().says("an earlier crawl");
    place.assert_holds("s/01", 5..6);
}

fn each_page_can_have_a_file(place: &dyn Place) {
    let spider = "start_urls = 'SITE/0'
        parse = { follow = 'a', fields = { n = { css = 'h1', type = 'int' }, url = '{{ response.url }}' } }";
    place.crawl(spider, &tree(3, Duration::ZERO), "pages/%(url_path)s", &[]).ok();
    (0..3).for_each(|n| place.assert_holds(&format!("pages/{n}"), n..n + 1));
}

fn a_feed_with_no_items_is_a_valid_document(place: &dyn Place) {
    place.crawl(&format!("{ROWS}expect.min_items = 0"), &rows(0..0, false), "empty", &[]).ok();
    place.assert_holds("empty", 0..0);
}

fn only_a_good_crawl_replaces_a_feed(place: &dyn Place) {
    place.crawl(ROWS, &rows(100..140, true), "f", &[]).exits(4);
    place.assert_holds("f", 100..140);
    place.crawl(ROWS, &rows(200..220, true), "f", &[]).exits(4).says("nine tenths").says(".partial");
    place.crawl(&format!("{ROWS}expect.min_items = 99"), &rows(300..350, false), "f", &[]).exits(3);
    place.crawl(ROWS, &rows(0..0, true), "f", &["-s", "closespider_pagecount=1"]).ok().says("closespider_pagecount");
    place.assert_holds("f", 100..140);
    place.crawl(ROWS, &rows(400..437, true), "f", &[]).exits(4);
    place.assert_holds("f", 400..437);
    place.crawl(ROWS, &rows(0..1, false), "f", &[]).ok();
    place.assert_holds("f", 0..1);
}

fn batches_are_judged_together(place: &dyn Place) {
    let batches = ["-s", "feed_export_batch_item_count=20"];
    place.crawl(ROWS, &rows(100..140, false), "b%(batch_id)d", &batches).ok();
    place.crawl(ROWS, &rows(200..220, true), "b%(batch_id)d", &batches).exits(4).says("nine tenths");
    place.assert_holds("b1", 100..120);
}

fn a_killed_job_writes_each_item_once_and_exports_them(place: &dyn Place) {
    let site = tree(200, Duration::from_millis(10));
    let feeds = place.feeds("job", &["--job", "job"]);
    let args = [&["s"], &words(&feeds)[..]].concat();
    let mut running = place.project().spider(TREE, &site).start(&args);
    wait_until(|| site.hit_count() >= 120 || running.has_ended());
    running.signal(Signal::KILL);
    running.wait();
    place.project().run(&args).ok();
    place.assert_holds("job", 0..200);
    place.project().run(&[&["export"], &words(&place.feeds("export", &["--job", "job"]))[..]].concat()).ok();
    place.assert_holds("export", 0..200);
}

macro_rules! suite {
    ($($case:ident),*) => {
        #[cfg(feature = "s3")]
        const SUITE: &[fn(&dyn Place)] = &[$($case),*];

        mod on_disk {
            $(#[test]
            fn $case() {
                super::$case(&crate::support::Project::new());
            })*
        }
    };
}

suite!(
    kinds_and_batches_get_their_own_files,
    each_page_can_have_a_file,
    a_feed_with_no_items_is_a_valid_document,
    only_a_good_crawl_replaces_a_feed,
    batches_are_judged_together,
    a_killed_job_writes_each_item_once_and_exports_them
);

#[test]
fn every_format_can_go_to_standard_output() {
    for format in FORMATS {
        let run = Project::new().crawl(ROWS, &rows(0..3, false), &["-O", &format!("-:{format}")]).ok();
        assert_eq!(read_numbers(format, run.bytes), [0, 1, 2], "{format}");
    }
}
