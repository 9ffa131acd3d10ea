//! The crawl loop: order, filters, limits, politeness, endings and the summary.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Project, Reply, Site, TREE, in_turn, links, numbers, tree, wait_until};

const EVERY_PAGE: &str = "start_urls = 'SITE/'\nparse = { follow = 'a', fields.text = 'p' }\n";

#[test]
fn one_host_is_crawled_in_order_and_each_page_once() {
    let site = tree(30, Duration::ZERO);
    let run = Project::new().crawl(TREE, &site, &["-s", "concurrent_requests=1"]).ok();
    assert_eq!(site.targets(), (0..30).map(|n| format!("/{n}")).collect::<Vec<_>>());
    assert_eq!((&run.stats["dupefilter/filtered"], &run.stats["finish_reason"]), (&json!(30), &json!("finished")));
}

#[test]
fn priority_and_depth_priority_order_a_hosts_requests() {
    let site = Site::serving("<a href=/low></a><b><a href=/high></a></b>");
    site.page("*", "");
    let spider = "start_urls = 'SITE/'\nparse.follow = [{ css = 'body > a' }, { css = 'b a', priority = 1 }]";
    Project::new().crawl(spider, &site, &["-s", "concurrent_requests=1"]).ok();
    assert_eq!(site.targets(), ["/", "/high", "/low"]);

    let site = tree(7, Duration::ZERO);
    Project::new().crawl(TREE, &site, &["-s", "concurrent_requests=1", "-s", "depth_priority=-1"]).ok();
    assert_eq!(site.targets(), ["/0", "/1", "/4", "/5", "/6", "/2", "/3"]);
}

#[test]
fn what_is_skipped_is_counted_and_named() {
    let site = Site::serving(links(["/next", "/gone", &format!("/{}", "x".repeat(9000)), "http://elsewhere.test/"]));
    site.page("/next", links(["/deep"]));
    let run =
        Project::new().crawl(&format!("allowed_domains = '127.0.0.1'\n{EVERY_PAGE}"), &site, &["-s", "depth_limit=1"]);
    for key in ["depth/request_ignored_count", "urllength/request_ignored_count", "offsite/filtered", "failed/http"] {
        assert_eq!(run.stats[key], 1, "{key}");
    }
    run.ok()
        .says("depth_limit")
        .says("/deep")
        .says("urllength_limit")
        .says("elsewhere.test")
        .says("/gone")
        .says("text 0%");
}

#[test]
fn limits_on_items_and_pages_are_exact() {
    let (project, site) = (Project::new(), tree(2000, Duration::ZERO));
    let run = project.crawl(TREE, &site, &["-s", "closespider_itemcount=123"]);
    assert_eq!((run.items().len(), &run.stats["item_scraped_count"]), (123, &json!(123)));
    assert_eq!(run.stats["finish_reason"], "closespider_itemcount");
    site.forget_hits();
    assert_eq!(project.crawl(TREE, &site, &["-s", "closespider_pagecount=77"]).items().len(), 77);
    assert_eq!(site.pages().len(), 77);
}

#[test]
fn the_other_limits_end_an_endless_crawl() {
    let site = Site::new();
    site.route("*", |hit| {
        format!("<p>none</p>{}", links([format!("/{}", hit.target[1..].parse::<u64>().unwrap_or(0) + 1)]))
    });
    let no_items = "start_urls = 'SITE/'\nparse.follow = 'a'\n";
    let bad_numbers = format!("{no_items}parse.fields.n = {{ css = 'p', type = 'int' }}");
    for (spider, limit, value) in [
        (no_items, "closespider_timeout", "0.2"),
        (no_items, "closespider_timeout_no_item", "0.2"),
        (no_items, "closespider_pagecount_no_item", "5"),
        (&bad_numbers, "closespider_errorcount", "5"),
    ] {
        let run = Project::new().crawl(spider, &site, &["-s", &format!("{limit}={value}")]).ok();
        assert_eq!(run.stats["finish_reason"], limit);
    }
}

#[test]
fn start_requests_are_made_only_as_they_are_needed() {
    let site = Site::new();
    site.page("*", "<p>x");
    let spider = "start = { each = '{{ range(1000000000000) }}', url = 'SITE/{{ this }}' }\nparse.fields.text = 'p'";
    let run = Project::new().crawl(spider, &site, &["-s", "closespider_pagecount=20"]);
    assert_eq!(run.items().len(), 20);
    assert!(run.stats["scheduler/enqueued"].as_u64().unwrap() < 60_000);
}

#[test]
fn a_host_never_has_more_than_its_concurrency() {
    let (site, now, most) =
        (Site::serving(links(1..=30)), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = (now, most.clone());
    site.route("*", move |_| {
        counts.1.fetch_max(counts.0.fetch_add(1, SeqCst) + 1, SeqCst);
        // The first ones wait for each other, which shows that all three slots are used.
        wait_until(|| counts.1.load(SeqCst) >= 3);
        std::thread::sleep(Duration::from_millis(5));
        counts.0.fetch_sub(1, SeqCst);
        ""
    });
    Project::new().crawl(EVERY_PAGE, &site, &["-s", "concurrent_requests_per_domain=3"]).ok();
    assert_eq!(most.load(SeqCst), 3);
}

#[test]
fn a_stuck_host_does_not_hold_up_another() {
    let (stuck, other) = (Site::new(), Arc::new(Site::on("127.0.0.2")));
    other.page("*", "<p>x");
    let watched = other.clone();
    stuck.route("*", move |_| {
        wait_until(|| watched.pages().len() == 100);
        "<p>x"
    });
    let start = |origin: &str| format!("[[start]]\neach = '{{{{ range(100) }}}}'\nurl = '{origin}/{{{{ this }}}}'\n");
    let spider = format!("parse.fields.text = 'p'\n{}{}", start("SITE"), start(&other.url));
    assert_eq!(Project::new().crawl(&spider, &stuck, &[]).items().len(), 200);
}

#[test]
fn a_redirect_to_a_seen_page_is_skipped_unless_a_form_led_there() {
    let site = Site::serving("<a href=/again></a><form method=post action=/in></form>");
    site.page("/again", Reply::redirect("/")).page("/in", Reply::redirect("/"));
    let spider = "start_urls = 'SITE/'
        parse.follow = [{ css = 'a', callback = 'parse_home' }, { from_form = 'form', callback = 'parse_home' }]
        parse_home.fields.by = '{{ request.depth }}'";
    assert_eq!(Project::new().crawl(spider, &site, &[]).items().len(), 1);
    assert_eq!(site.sorted_targets(), ["/", "/", "/again", "/in"]);
}

#[test]
fn every_chain_passes_a_shared_gate_and_a_shared_page_is_fetched_once() {
    let site = Site::serving(links(["/a", "/b", "/c", "/old", "/older"]));
    site.page("/old", Reply::redirect("/new")).page("/older", Reply::redirect("/new")).page("/new", "<p>/new");
    site.route("/gate", |hit| Reply::redirect(hit.header("referer").unwrap()));
    for page in ["/a", "/b", "/c"] {
        site.route(page, in_turn([Reply::redirect("/gate"), format!("<p>{page}").into()]));
    }
    let run = Project::new().crawl(EVERY_PAGE, &site, &[]).says("1  redirect to a page that was already seen");
    assert_eq!(run.column("text"), [json!("/a"), json!("/b"), json!("/c"), json!("/new"), json!(null)]);
    assert_eq!(site.targets().iter().filter(|target| *target == "/new").count(), 1);
}

#[test]
fn each_cookie_jar_sees_a_page_for_itself() {
    let site = Site::serving("<p>x");
    let spider = "start = { each = ['a', 'b', 'a'], url = 'SITE/', cookiejar = '{{ this }}' }\nparse.fields.text = 'p'";
    assert_eq!(Project::new().crawl(spider, &site, &[]).items().len(), 2);
}

#[test]
fn the_exit_code_says_how_far_the_crawl_can_be_trusted() {
    let (project, site) = (Project::new(), Site::serving(Reply::status(404)));
    project.crawl(EVERY_PAGE, &site, &["--nolog"]).exits(1).says("404").says("nothing could be crawled");

    site.page("/", format!("<p>x{}", links(["/flaky", "/broken"]))).page("/broken", Reply::status(500));
    site.route("/flaky", in_turn([Reply::status(503), "<p>y".into()]));
    let run = project.crawl(EVERY_PAGE, &site, &["-O", "f.jsonl"]).exits(4).says("/broken");
    assert_eq!((project.read_jsonl("f.jsonl").len(), &run.stats["retry/max_reached"]), (2, &json!(1)));
    project.crawl(&format!("{EVERY_PAGE}expect.max_failed = 1"), &site, &[]).ok();
}

#[test]
fn an_unmet_expectation_keeps_the_old_feed() {
    let (project, site) = (Project::new(), Site::serving("<li><b>1</b><li><b>none</b>"));
    let spider = "start_urls = 'SITE/'\nparse = { each = 'li', fields.n = { css = 'b', type = 'int' } }\n";
    project.write("f.json", "[0]");
    for (expect, message) in
        [("min_items = 3", "min_items"), ("max_errors = 0", "max_errors"), ("filled.n = 0.6", "1 of 2")]
    {
        project.crawl(&format!("{spider}expect.{expect}"), &site, &["-O", "f.json"]).exits(3).says(message);
        assert_eq!(project.read("f.json"), "[0]");
    }
    let met = format!("{spider}expect = {{ min_items = 2, max_errors = 1, filled.n = 0.5 }}");
    project.crawl(&met, &site, &["-O", "f.json"]).ok().says("n 50%");
}

#[test]
fn a_signal_closes_the_feeds_and_writes_the_stats() {
    for signal in [Signal::INT, Signal::TERM] {
        let (project, site) = (Project::new(), tree(100_000, Duration::from_millis(5)));
        let mut running = project.spider(TREE, &site).start(&["s", "-o", "f.json", "--stats", "stats.json"]);
        wait_until(|| site.hit_count() > 30);
        running.signal(signal);
        running.wait().exits(130).says("left in the queue");
        let (items, stats) = (project.read_json("f.json"), project.read_json("stats.json"));
        assert_eq!(numbers(items.as_array().unwrap()).len(), site.pages().len());
        assert_eq!(stats["finish_reason"], "shutdown");
    }
}

#[test]
fn a_closed_pipe_ends_the_crawl_quietly() {
    let (project, site) = (Project::new(), tree(100_000, Duration::from_millis(1)));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = project.spider(TREE, &site).command(&["s"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
}

#[test]
fn an_application_shell_gets_a_hint() {
    let data = json!({ "books": ["x".repeat(200)] });
    let site = Site::serving(format!("<div id=app></div><script id=data type=application/json>{data}</script>"));
    Project::new().crawl(EVERY_PAGE, &site, &[]).ok().says("render = true").says("script#data");
}

#[test]
fn a_page_cannot_command_the_terminal_through_the_log() {
    let site = Site::serving("<p>\u{1b}]x;title\u{7}");
    let run = Project::new().crawl("start_urls = 'SITE/'\nparse.fields.n = { css = 'p', type = 'int' }", &site, &[]);
    assert!(!run.ok().says("title").err.contains(['\u{1b}', '\u{7}']));
}
