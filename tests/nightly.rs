//! Unattended runs: `expect.max_drop`, several spiders at once, `notify_url`, and output for machines.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, Reply, Site, TREE, in_turn, links, tree, wait_until};

const LISTING: &str = "start_urls = 'SITE/'\nparse = { each = 'li', fields = { sku = 'b', price = 'i' } }\n";

/// `items` products, of which `priced` have a price.
fn listing(items: usize, priced: usize) -> String {
    (0..items).map(|n| format!("<li><b>{n}</b>{}</li>", if n < priced { "<i>5</i>" } else { "" })).collect()
}

fn watched_project() -> Project {
    let project = Project::new();
    project.write("crawl.toml", "[expect]\nmax_drop = 0.5");
    project
}

fn add_spider(project: &Project, name: &str, text: &str, site: &Site) {
    project.write(&format!("spiders/{name}.toml"), text.replace("SITE/", &format!("{}/{name}", site.url)));
}

#[test]
fn a_fall_since_the_last_good_run_fails_until_it_is_accepted() {
    let (project, site) = (watched_project(), Site::new());
    let night = |items, priced, args: &[&str]| {
        site.page("/", listing(items, priced));
        project.crawl(LISTING, &site, &[&["-O", "f.jsonl"], args].concat())
    };
    night(20, 20, &[]).ok();
    night(10, 10, &[]).ok();
    for _ in 0..2 {
        night(4, 4, &[]).exits(3).says("4 items, down from 10").says("--accept-drop");
        night(10, 4, &[]).exits(3).says("`price` is filled in 40% of the items, down from 100%");
    }
    assert_eq!(project.read_jsonl("f.jsonl").len(), 10);
    night(4, 4, &["--accept-drop"]).ok();
    night(4, 4, &[]).ok();
}

#[test]
fn only_whole_runs_with_the_same_arguments_are_compared() {
    let (project, site) = (watched_project(), Site::serving(listing(20, 20)));
    project.crawl(LISTING, &site, &[]).ok();
    project.crawl(LISTING, &site, &["-s", "closespider_itemcount=2"]).ok();
    site.page("/", listing(2, 2));
    project.crawl(&format!("{LISTING}args.shop = 'large'"), &site, &["-a", "shop=small"]).ok();
    project.crawl(LISTING, &site, &[]).exits(3).says("down from 20");
    project.crawl(&format!("{LISTING}expect.max_drop = 1"), &site, &[]).ok();
}

#[test]
fn the_last_run_is_read_in_its_released_format_and_refused_in_others() {
    let (project, site) = (watched_project(), Site::serving(listing(4, 1)));
    let with = |state: &str, args| project.write(".crawl/runs/s.json", state).crawl(LISTING, &site, args);
    with(include_str!("../fixtures/runs/format-1.json"), &[]).exits(3).says("down from 10 ").says("down from 80%");
    with(r#"{"format": 2}"#, &[]).exits(1).says("newer crawl");
    with("{", &[]).exits(1).says("damaged");
    with("{", &["--accept-drop"]).ok();
}

#[test]
fn a_spider_overrides_the_projects_expect_key_by_key() {
    let (project, site) = (Project::new(), Site::serving(listing(2, 1)));
    project.write("crawl.toml", "[expect]\nmin_items = 3\nfilled = { price = 0.9, other = 1 }");
    project.crawl(LISTING, &site, &[]).exits(3).says("min_items is 3");
    project.crawl(&format!("{LISTING}expect.min_items = 2"), &site, &[]).exits(3).says("`price`");
    project.crawl(&format!("{LISTING}expect = {{ min_items = 2, filled.price = 0.5 }}"), &site, &[]).ok();
}

#[test]
fn one_spiders_failure_costs_no_other() {
    let (project, site) = (Project::new(), Site::new());
    site.page("*", listing(2, 2)).page("/empty", "<p>redesigned").page("/down", Reply::status(403));
    ["one", "two", "empty", "down"].iter().for_each(|name| add_spider(&project, name, LISTING, &site));
    project.write("spiders/invalid.toml", "start_urls = 3");
    let run = project.run(&["run", "--all", "-j", "2", "-O", "%(name)s.jsonl", "--stats", "all.json"]);
    run.exits(1).says("2 of 5 spiders succeeded").says("spiders/invalid.toml").says("(HTTP 403 Forbidden)");
    assert_eq!((project.read_jsonl("one.jsonl").len(), project.read_jsonl("two.jsonl").len()), (2, 2));
    let stats = project.read_json("all.json");
    for (name, code) in [("one", 0), ("down", 1), ("invalid", 2), ("empty", 3)] {
        assert_eq!(stats[name]["exit_code"], code);
    }
    project.run(&["run", "one", "empty", "--stats", "%(name)s.stats"]).exits(3);
    assert_eq!(project.read_json("one.stats")["item_scraped_count"], 2);
    assert_eq!(project.run(&["one", "two", "one"]).items().len(), 4);
}

#[test]
fn several_spiders_refuse_what_they_cannot_share() {
    let (project, site) = (Project::new(), Site::new());
    project.run(&["run", "--all"]).exits(2).says("needs a project");
    ["one", "two"].iter().for_each(|name| add_spider(&project, name, LISTING, &site));
    project.run(&["run", "--all", "-O", "f.json"]).exits(2).says("%(name)s");
    project.run(&["run", "one", "tow"]).exits(2).says("two");
    assert_eq!(site.hit_count(), 0);
}

#[test]
fn each_of_several_spiders_has_its_own_job() {
    let (project, site) = (Project::new(), Site::new());
    site.page("*", listing(2, 2));
    ["one", "two"].iter().for_each(|name| add_spider(&project, name, LISTING, &site));
    for _ in 0..2 {
        project.run(&["run", "--all", "--job", "jobs", "-o", "%(name)s.jsonl"]).ok();
    }
    assert_eq!((site.pages().len(), project.read_jsonl("one.jsonl").len()), (2, 2));
    assert_eq!(project.run(&["export", "--job", "jobs/two"]).items().len(), 2);
}

#[test]
fn several_spiders_share_a_hosts_concurrency_and_delay() {
    let (project, site, most) = (Project::new(), Site::new(), Arc::new(AtomicUsize::new(0)));
    let (now, seen) = (AtomicUsize::new(0), most.clone());
    site.route("*", move |_| {
        seen.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(5));
        now.fetch_sub(1, SeqCst);
        links(0..5)
    });
    ["a", "b", "c"]
        .iter()
        .for_each(|name| add_spider(&project, name, "start_urls = 'SITE/'\nparse.follow = 'a'", &site));
    project.run(&["run", "--all", "-s", "concurrent_requests_per_domain=2"]).ok();
    assert!(site.pages().len() == 18 && most.load(SeqCst) <= 2);

    let started = std::time::Instant::now();
    project.run(&["run", "--all", "-s", "download_delay=0.05", "-s", "randomize_download_delay=false"]).ok();
    assert!(started.elapsed() >= 17 * Duration::from_millis(50));
}

#[test]
fn a_signal_stops_the_running_spiders_and_starts_no_more() {
    let (project, site) = (Project::new(), tree(100_000, Duration::from_millis(5)));
    for name in ["a", "b", "c"] {
        project.write(&format!("spiders/{name}.toml"), TREE.replace("SITE", &site.url));
    }
    let mut running = project.start(&["run", "--all", "-j", "2", "-o", "%(name)s.json"]);
    wait_until(|| site.hit_count() > 30);
    running.signal(Signal::TERM);
    running.wait().exits(130).says("not started");
    assert!(project.read_json("a.json").is_array() && !project.path("c.json").exists());
}

#[test]
fn a_webhook_hears_of_failures_and_its_address_stays_secret() {
    let (project, hook, site) = (Project::new(), Site::new(), Site::serving(listing(1, 1)));
    hook.route("*", in_turn([Reply::status(503), Reply::status(204)]));
    project.write(
        "crawl.toml",
        format!("[settings]\nnotify_url = '{}/s3cret'\nhttpauth_user = 'me'\nlog_level = 'debug'", hook.url),
    );
    project.crawl(LISTING, &site, &[]).ok();
    assert_eq!(hook.hit_count(), 0);

    let alarm = "middlewares = [{ on = 'response', action = 'fail', reason = \"<!channel>\\n@everyone\" }]";
    let run = project.crawl(&format!("{LISTING}{alarm}"), &site, &[]).exits(3);
    let message: Value = serde_json::from_slice(&hook.last("/s3cret").body).unwrap();
    assert_eq!((hook.hit_count(), &message["spider"], &message["exit_code"]), (2, &json!("s"), &json!(3)));
    let text = message["text"].as_str().unwrap();
    assert!(text.contains("channel") && !["<!", "@e", "\n"].iter().any(|mention| text.contains(mention)), "{text}");
    assert!(!run.err.contains("s3cret") && hook.last("/s3cret").header("authorization").is_none());

    project.crawl("start_urls = 3", &site, &[]).exits(2);
    project.crawl(LISTING, &site, &["-O", "crawl.toml/f.json"]).exits(1);
    project.run(&["mistyped"]).exits(2);
    assert_eq!(hook.hit_count(), 4);

    hook.page("*", Reply::redirect("/elsewhere"));
    let run = project.crawl(&format!("{LISTING}{alarm}"), &site, &[]).exits(3).says("cannot reach notify_url");
    assert!(!run.err.contains("s3cret"));
    project.crawl(LISTING, &site, &["-s", "notify_url=hooks.test/x"]).exits(2).says("notify_url");
}

#[test]
fn the_stats_are_there_while_the_crawl_runs() {
    let (project, site, may_end) =
        (Project::new(), Site::serving(listing(2, 1) + &links(["/last"])), Arc::new(AtomicBool::new(false)));
    let gate = may_end.clone();
    site.route("/last", move |_| {
        wait_until(|| gate.load(SeqCst));
        Reply::status(404)
    });
    project.spider(&LISTING.replace("each =", "follow = 'a', each ="), &site);
    let running = project.start(&["s", "--stats", "out/s.prom", "-s", "logstats_interval=0.02"]);
    let has = |line: &str| {
        std::fs::read_to_string(project.path("out/s.prom")).is_ok_and(|text| text.lines().any(|l| l == line))
    };
    wait_until(|| has(r#"crawl_item_scraped_count{spider="s"} 2"#) && has(r#"crawl_running{spider="s"} 1"#));
    may_end.store(true, SeqCst);
    running.wait().ok();
    for line in [
        r#"crawl_exit_code{spider="s"} 0"#,
        r#"crawl_running{spider="s"} 0"#,
        r#"crawl_filled{spider="s",field="price"} 0.5"#,
        r#"crawl_downloader_response_status_count{spider="s",status="200"} 1"#,
        r#"crawl_finish_reason{spider="s",reason="finished"} 1"#,
    ] {
        assert!(has(line), "{line} in\n{}", project.read("out/s.prom"));
    }
    assert_eq!(std::fs::read_dir(project.path("out")).unwrap().count(), 1);
}

#[test]
fn a_json_log_has_nothing_but_json() {
    let (project, site) = (Project::new(), Site::serving(listing(1, 1)));
    project.spider(LISTING, &site).write("spiders/invalid.toml", "start_urls = 3");
    let lines = |args: &[&str]| -> Vec<Value> {
        let run = project.run(&[args, &["--log-format", "json", "-L", "debug"]].concat());
        run.err.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    };
    let one = lines(&["s"]);
    assert!(one.iter().any(|line| line["level"] == "DEBUG" && line["spider"] == "s"));
    assert_eq!(one.last().unwrap()["stats"]["item_scraped_count"], 1);
    assert_eq!(lines(&["run", "--all"]).last().unwrap()["exit_codes"], json!({ "s": 0, "invalid": 2 }));
    assert_eq!(lines(&["mistyped"]).last().unwrap()["exit_code"], 2);
}

#[test]
fn the_time_left_is_given_only_when_the_total_is_known() {
    let (project, site) = (Project::new(), Site::new());
    site.route("*", |hit| links(hit.target[1..].parse::<u32>().ok().filter(|&n| n < 20).map(|n| n + 1)));
    let args = ["-s", "download_delay=0.03", "-s", "logstats_interval=0.1"];
    project
        .crawl("start = { each = '{{ range(20) }}', url = 'SITE/{{ this }}' }\n[parse]", &site, &args)
        .ok()
        .says(" left");
    let chain = project.crawl("start_urls = 'SITE/0'\nparse.follow = 'a'", &site, &args).ok().says("queued");
    assert!(chain.err.matches(" left").count() <= 1, "{}", chain.err);
}

#[test]
fn spiders_reuse_each_others_connections_only_under_the_same_rules() {
    let (project, connections) = (Project::new(), Arc::new(AtomicUsize::new(0)));
    let counted = connections.clone();
    let site = Site::with_connections("127.0.0.1", "http", move |routes, stream| {
        counted.fetch_add(1, SeqCst);
        routes.serve(stream)
    });
    site.page("*", listing(1, 1));
    ["a", "b", "c"].iter().for_each(|name| add_spider(&project, name, LISTING, &site));
    add_spider(&project, "lax", &format!("{LISTING}settings.download_verify_certificates = false"), &site);
    project.run(&["run", "--all", "-j", "1"]).ok();
    assert_eq!(connections.load(SeqCst), 2);
}
