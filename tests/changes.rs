//! The `changes` stage: what it reports, and that nothing makes it miss a change or invent a removal.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::jobs::{all, fixture, kill_at_random, query, run_args};
use crate::support::{Project, Reply, Run, Site, links};

const LIST: &str = "start_urls = 'SITE/'
parse = { each = 'li', follow = 'a', fields = { sku = 'b', price = { css = 'i', type = 'decimal' }, note = 'u' } }
";

fn spider(options: &str) -> String {
    format!("{LIST}[[pipelines]]\ntype = 'changes'\nkey = 'sku'\n{options}\n")
}

/// A page of products, each written as `SKU=PRICE` or `SKU=PRICE=NOTE`.
fn listing(products: &str) -> String {
    let product = |text: &str| -> String {
        text.split('=').zip(["b", "i", "u"]).map(|(part, tag)| format!("<{tag}>{part}</{tag}>")).collect()
    };
    products.split_whitespace().map(|text| format!("<li>{}</li>", product(text))).collect()
}

/// `SKU:CHANGE` for each item, sorted.
fn described(items: &[Value]) -> String {
    let mut found: Vec<_> =
        items.iter().map(|item| format!("{}:{}", item["sku"], item["change"]).replace('"', "")).collect();
    found.sort();
    found.join(" ")
}

fn changes(run: &Run) -> String {
    described(&Vec::from_iter(run.out.lines().map(|line| serde_json::from_str(line).unwrap())))
}

struct Shop {
    project: Project,
    site: Site,
    spider: String,
}

impl Shop {
    fn new(spider: String) -> Self {
        Self { project: Project::new(), site: Site::new(), spider }
    }

    #[track_caller]
    fn night(&self, page: impl Into<Reply>, args: &[&str]) -> Run {
        self.site.page("/", page);
        self.project.crawl(&self.spider, &self.site, &[&["-s", "retry_times=0"], args].concat())
    }
}

#[test]
fn new_changed_and_removed_items_come_with_their_old_values() {
    let shop = Shop::new(spider("watch = 'price'"));
    assert_eq!(changes(&shop.night(listing("a=1 b=2 c=3=old e=19.90"), &[]).ok()), "a:new b:new c:new e:new");
    assert_eq!(changes(&shop.night(listing("a=1=unwatched b=2 c=3=last e=19.9"), &[]).ok()), "");
    let run = shop.night(listing("a=1 b=5 d=4 e=19.9"), &[]).says("1 new, 1 changed, 1 removed");
    let expected = [
        json!({ "sku": "b", "price": 5, "note": null, "change": "changed", "before": { "price": 2 } }),
        json!({ "sku": "d", "price": 4, "note": null, "change": "new", "before": null }),
        json!({ "sku": "c", "price": 3, "note": "last", "change": "removed", "before": null }),
    ];
    assert_eq!(run.items(), expected);
    assert_eq!(changes(&shop.night(listing("a=1 b=5 c=3 d=4 e=19.9"), &[]).ok()), "c:new");
}

#[test]
fn every_field_is_watched_by_default_and_emit_chooses() {
    let mut shop = Shop::new(spider("emit = ['same', 'changed']"));
    assert_eq!(changes(&shop.night(listing("a=1=x b=2 c=3"), &[]).ok()), "");
    let run = shop.night(listing("a=1 b=2"), &[]);
    assert_eq!((changes(&run), &run.items()[0]["before"]), ("a:changed b:same".into(), &json!({ "note": "x" })));
    assert!(run.stats.get("changes/removed").is_none());
    // An edit of `watch` changes no item.
    shop.spider = spider("watch = 'note'");
    assert_eq!(changes(&shop.night(listing("a=7 b=2=y"), &[]).ok()), "b:changed");
}

#[test]
fn a_value_that_could_not_be_read_is_no_change() {
    let shop = Shop::new(spider(""));
    shop.night(listing("a=1 b=2"), &[]).ok();
    assert_eq!(changes(&shop.night(listing("a=ask b=2"), &[]).ok()), "");
    assert_eq!(shop.night(listing("a=3 b=2"), &[]).items()[0]["before"], json!({ "price": 1 }));
}

#[test]
fn repeated_keys_are_dropped_and_missing_ones_pass() {
    let shop = Shop::new(spider(""));
    let run = shop.night(listing("a=1 a=2 b=1") + "<li><i>9</i>", &[]).ok().says("duplicate").says("key is null");
    assert_eq!(changes(&run), "a:new b:new null:null");
    let run = shop.night("<li><i>1</i><li><i>1</i>", &[]).ok().says("most items have no key");
    assert_eq!(changes(&run), "null:null null:null");
}

#[test]
fn only_a_whole_crawl_calls_an_item_removed() {
    let mut shop = Shop::new(spider(""));
    let front = listing("a=1") + &links(["/2"]);
    shop.site.page("/2", listing("b=2"));
    shop.night(front.clone(), &[]).ok();
    assert_eq!(changes(&shop.night(front.clone(), &["-s", "closespider_pagecount=1"]).ok().says("run to its end")), "");
    assert_eq!(changes(&shop.night("<p>A new design", &[]).exits(3)), "");
    shop.site.page("/2", Reply::status(503));
    assert_eq!(changes(&shop.night(front.clone(), &[]).exits(4).says("no item is called removed")), "");
    shop.spider = format!("expect.max_failed = 5\n{}", spider(""));
    assert_eq!(changes(&shop.night(front.clone(), &[]).ok()), "");
    shop.spider =
        spider("").replace("follow = 'a'", "follow = { css = 'a', errback = 'parse_lost' }") + "[parse_lost]\n";
    assert_eq!(changes(&shop.night(front.clone(), &[]).ok()), "");
    shop.site.page("/2", Reply::status(404));
    shop.spider = spider("");
    assert_eq!(changes(&shop.night(front, &[]).ok()), "b:removed");
}

#[test]
fn expect_judges_the_items_before_the_stage() {
    let shop = Shop::new(format!("expect = {{ min_items = 3, filled.price = 1 }}\n{}", spider("")));
    for expected in ["a:new b:new c:new", ""] {
        assert_eq!(changes(&shop.night(listing("a=1 b=2 c=3"), &[]).ok()), expected);
    }
    assert_eq!(changes(&shop.night(listing("a=1 b=2"), &[]).exits(3).says("min_items")), "");
}

#[test]
fn a_change_comes_again_until_it_has_been_delivered() {
    let shop = Shop::new(spider(""));
    shop.night(listing("a=1 b=1 c=1 d=1"), &["-O", "f.jsonl"]).ok();
    shop.night(listing("a=2 b=2 c=1"), &["-o", "/dev/full:jsonl"]).exits(1).says("does not remember");
    // The gap leaves the small new feed as a partial file.
    shop.site.page("/2", Reply::status(503));
    shop.night(listing("a=2 b=1 c=1 d=1") + &links(["/2"]), &["-O", "f.jsonl"]).exits(4).says("does not remember");
    assert_eq!(changes(&shop.night(listing("a=2 b=2 c=1"), &["-s", "closespider_itemcount=1"]).ok()), "a:changed");
    assert_eq!(changes(&shop.night(listing("a=2 b=2 c=1"), &[]).ok()), "b:changed d:removed");
    shop.night(listing("a=2 b=2 c=1"), &["-O", "f.jsonl"]).ok();
    assert_eq!(shop.project.read("f.jsonl"), "");
}

#[test]
fn removed_items_pass_the_later_stages_only() {
    let table = |name| format!("[[pipelines]]\ntype = 'sql'\nurl = 'sqlite:t.db'\ntable = '{name}'\n");
    let shop = Shop::new(spider("").replace("[[pipelines]]", &(table("earlier") + "[[pipelines]]")) + &table("later"));
    shop.night(listing("a=1 b=1"), &[]).ok();
    shop.night(listing("a=1"), &[]).ok();
    let counts = "SELECT count(*) FROM earlier UNION ALL SELECT count(*) FROM later WHERE change = 'removed'";
    assert_eq!(query(&shop.project, "t.db", counts), [3, 1]);
}

#[test]
fn other_arguments_have_another_past_also_in_one_file() {
    let shop = Shop::new(format!("args.x = 0\n{}", spider("state = 'kept/past.db'")));
    for expected in ["a:new", ""] {
        assert_eq!(changes(&shop.night(listing("a=1"), &[]).ok()), expected);
        assert_eq!(changes(&shop.night(listing("b=1"), &["-a", "x=1"]).ok()), expected.replace('a', "b"));
    }
    assert!(!shop.project.path(".crawl/changes").exists());
    shop.project.write("kept/past.db", "This is no database, and it is to stay as it is.");
    shop.site.forget_hits();
    shop.night("", &[]).exits(1).says("kept/past.db");
    assert_eq!(shop.site.hit_count(), 0);
}

#[test]
fn mistakes_in_the_stage_are_named() {
    for (text, message) in [
        (spider("emit = 'gone'"), "gone"),
        (spider("watch = 'prize'"), "price"),
        (spider("").replace("note =", "change ="), "already have a field `change`"),
    ] {
        Shop::new(text).night("", &[]).exits(2).says(message);
    }
}

#[test]
fn the_state_of_each_released_format_is_read() {
    let (project, fresh) = (Project::new().with_env("DAY", "2"), Project::new().with_env("DAY", "1"));
    let bytes = fixture("changes-1.sqlite");
    fresh.run(&["prices"]).ok();
    let expected = fresh.with_env("DAY", "2").run(&["prices"]).items();
    assert_eq!(project.write(".crawl/changes/prices.sqlite", bytes).run(&["prices"]).items(), expected);
    query(
        &project,
        ".crawl/changes/prices.sqlite",
        "UPDATE crawl_changes SET header = json_set(header, '$.format', 99)",
    );
    project.run(&["prices"]).exits(1).says("use a newer crawl");
}

const PAGES: u64 = 900;

/// Pages that link like a tree, with one product each. On the second night a third have gone, a third cost more, and
/// as many are new.
fn large_shop(site: &Site, night: u64) {
    site.route("*", move |hit| {
        std::thread::sleep(Duration::from_millis(5 * night));
        let number: u64 = hit.target[1..].parse().unwrap_or(0);
        let product = match number % 3 * night {
            0 => format!("{number}=1"),
            1 => format!("{number}=2"),
            _ => format!("{}=1", PAGES + number),
        };
        listing(&product) + &links((3 * number + 1..=3 * number + 3).filter(|&child| child < PAGES))
    });
}

#[track_caller]
fn assert_second_night(items: &[Value]) {
    let mut found = BTreeMap::<&str, Vec<u64>>::new();
    for item in items {
        found.entry(item["change"].as_str().unwrap()).or_default().push(item["sku"].as_str().unwrap().parse().unwrap());
    }
    found.values_mut().for_each(|numbers| numbers.sort_unstable());
    let third = |rest, plus| Vec::from_iter(all(PAGES).into_iter().filter(|n| n % 3 == rest).map(|n| n + plus));
    assert_eq!(found, BTreeMap::from([("changed", third(1, 0)), ("new", third(2, PAGES)), ("removed", third(2, 0))]));
}

fn kills_lose_and_repeat_no_change(job: &str) {
    let (project, site) = (Project::new(), Site::new());
    large_shop(&site, 0);
    assert_eq!(project.spider(&spider(""), &site).run(&["s"]).items().len() as u64, PAGES);
    large_shop(&site, 1);
    let args = run_args(job, &["-o", "old.jsonl", "-O", "new.jsonl"]);
    // The later kills come while it reports what was removed, or saves the state.
    kill_at_random(&project, &site, &args, 24);
    project.run(&args).ok();
    assert_second_night(&project.read_jsonl("old.jsonl"));
    assert_eq!(project.run(&["s"]).items().len(), 0);

    // Running the old job again neither reports a later crawl's items as removed nor takes the state back.
    site.page("/3", listing("3=1 late=1") + &links([10, 11, 12]));
    assert_eq!(changes(&project.run(&["s"]).ok()), "late:new");
    project.run(&args).ok();
    assert_second_night(&project.read_jsonl("old.jsonl"));
    assert_second_night(&project.read_jsonl("new.jsonl"));
    assert_eq!(project.run(&["s"]).items().len(), 0);
}

#[test]
fn kills_lose_and_repeat_no_change_in_a_folder() {
    kills_lose_and_repeat_no_change("job");
}

#[test]
fn a_job_calls_items_removed_once_its_failures_are_made_good() {
    let shop = Shop::new(spider(""));
    shop.site.page("/2", listing("b=1 c=1"));
    shop.night(listing("a=1") + &links(["/2"]), &[]).ok();
    shop.site.page("/2", Reply::status(503));
    shop.night(listing("a=2") + &links(["/2"]), &["--job", "job", "-o", "f.jsonl"]).exits(4);
    shop.site.page("/2", listing("b=1"));
    shop.night("", &["--job", "job", "-o", "f.jsonl", "--retry-failed"]).ok();
    assert_eq!(described(&shop.project.read_jsonl("f.jsonl")), "a:changed c:removed");
}

#[test]
fn the_stage_cannot_join_a_job_that_has_items() {
    let mut shop = Shop::new(LIST.into());
    shop.night(listing("a=1"), &["--job", "job"]).ok();
    shop.spider = spider("");
    shop.night("", &["--job", "job"]).exits(2).says("start a new job");
}

#[cfg(feature = "redis")]
mod in_redis {
    use super::*;
    use crate::support::Redis;

    #[test]
    #[ignore = "needs redis-server"]
    fn kills_lose_and_repeat_no_change() {
        super::kills_lose_and_repeat_no_change(&Redis::start().url);
    }

    #[test]
    #[ignore = "needs redis-server"]
    fn workers_on_several_machines_have_one_past() {
        let (machines, site, redis) = ([(); 4].map(|()| Project::new()), Site::new(), Redis::start());
        let night = |machines: &[Project]| -> Vec<Run> {
            let start = |machine: &Project| machine.spider(&spider(""), &site).start(&["s", "--job", &redis.url]);
            let runs = Vec::from_iter(machines.iter().map(start)).into_iter().map(|worker| worker.wait()).collect();
            for key in redis.ask(&["KEYS", "crawl:{s}:*"]).lines().chain(["crawl:{s}"]) {
                redis.ask(&["DEL", key]);
            }
            runs
        };
        large_shop(&site, 0);
        assert_eq!(night(&machines[..1])[0].items().len() as u64, PAGES);
        // These have no state file, and find the past in Redis.
        large_shop(&site, 1);
        night(&machines[1..3]).iter().for_each(|run| assert_second_night(&run.items()));
        // The first machine's file is now out of date.
        assert_eq!(night(&machines[..1])[0].items().len(), 0);
        // Redis has lost it, and a file brings it back.
        redis.ask(&["FLUSHALL"]);
        assert_eq!(night(&machines[1..2])[0].items().len(), 0);
        assert_eq!(night(&machines[3..])[0].items().len(), 0);

        redis.ask(&["FLUSHALL"]);
        let stranger = Project::new();
        stranger.spider(&spider(""), &site).run(&["s", "--job", &redis.url, "-s", "closespider_pagecount=1"]).ok();
        machines[3].run(&["s", "--job", &redis.url]).exits(2).says("with this worker as the first");
    }
}
