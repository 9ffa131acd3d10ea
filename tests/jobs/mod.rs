//! Jobs. What both kinds promise is one suite, run against a folder and against Redis.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Project, Reply, Site, TREE, in_turn, links, numbers, tree, wait_until};

macro_rules! for_both_kinds {
    ($($test:ident),* $(,)?) => {
        mod in_a_folder {
            $(#[test]
            fn $test() {
                super::$test("job");
            })*
        }

        #[cfg(feature = "redis")]
        mod in_redis {
            $(#[test]
            #[ignore = "needs redis-server"]
            fn $test() {
                super::$test(&crate::support::Redis::start().url);
            })*
        }
    };
}

mod edits;
mod formats;
#[cfg(feature = "redis")]
mod redis;

for_both_kinds! {
    random_kills_lose_and_repeat_nothing,
    a_finished_job_requests_nothing_and_fills_new_feeds,
    cookies_and_dedupe_keys_survive,
    failed_requests_can_be_retried,
    a_partly_read_response_stays_a_gap_and_is_not_retried,
    limits_cover_the_whole_job_and_lose_nothing,
    start_requests_are_made_once,
    redirects_and_deep_values_pass_through,
    a_gate_that_an_earlier_run_passed_is_passed_again,
    objects_that_look_like_the_librarys_numbers_pass_through,
    a_large_field_is_stored_once_for_all_its_links,
    the_status_counts_and_lists_what_failed,
    rows_that_a_table_rejected_fail_every_run_until_it_is_filled_again,
}

pub fn all(count: u64) -> Vec<u64> {
    (0..count).collect()
}

pub fn run_args<'a>(job: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["s", "--job", job, "-s", "job_lease=0.5", "-s", "retry_backoff=0.001"], more].concat()
}

fn stop_after(project: &Project, site: &Site, requests: usize, signal: Signal, args: &[&str]) {
    let (target, mut running) = (site.hit_count() + requests, project.start(args));
    wait_until(|| site.hit_count() >= target || running.has_ended());
    running.signal(signal);
    running.wait();
}

/// A file of `fixtures/formats`, unzipped.
pub fn fixture(name: &str) -> Vec<u8> {
    let file = std::fs::File::open(format!("{}/fixtures/formats/{name}.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

fn table_numbers(project: &Project) -> Vec<u64> {
    query(project, "t.db", "SELECT n FROM t ORDER BY n")
}

/// The first column of a query on a SQLite file.
pub fn query(project: &Project, file: &str, select: &'static str) -> Vec<u64> {
    use sqlx::Connection;
    let url = format!("sqlite:{}", project.path(file).display());
    let read = async { sqlx::query_scalar(select).fetch_all(&mut sqlx::SqliteConnection::connect(&url).await?).await };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(read).unwrap()
}

/// Starts the command and stops it `kills` times, each after up to 350 requests.
pub fn kill_at_random(project: &Project, site: &Site, args: &[&str], kills: u64) {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..kills {
        // Some kills come while the job is still being opened, and the rest at any moment of the crawl.
        let (target, mut running) = (site.hit_count() + rng.usize(..2) * rng.usize(..350), project.start(args));
        wait_until(|| site.hit_count() >= target || running.has_ended());
        std::thread::sleep(Duration::from_micros(rng.u64(..60_000)));
        running.signal(if rng.u8(..8) == 0 { Signal::INT } else { Signal::KILL });
        let run = running.wait();
        assert!(matches!(run.code, None | Some(0 | 130)), "{}", run.err);
    }
}

/// `KILLS=100 cargo test random_kills -- --include-ignored` is the long version.
fn random_kills_lose_and_repeat_nothing(job: &str) {
    let kills: u64 = std::env::var("KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (project, pages) = (Project::new(), 150 * kills);
    let site = tree(pages, Duration::from_millis(10));
    project.spider(&format!("{TREE}pipelines = {{ type = 'sql', url = 'sqlite:t.db', table = 't' }}"), &site);
    let feeds = ["-O", "new.json", "-o", "old.jsonl", "-o", "old.jsonl.gz", "-o", "old.csv"];
    let args = run_args(job, &feeds);
    kill_at_random(&project, &site, &args, kills);
    project.run(&args).ok();

    assert_eq!(numbers(project.read_json("new.json").as_array().unwrap()), all(pages));
    assert_eq!(numbers(&project.read_jsonl("old.jsonl")), all(pages));
    let gzipped = flate2::read::MultiGzDecoder::new(std::fs::File::open(project.path("old.jsonl.gz")).unwrap());
    assert_eq!(std::io::read_to_string(gzipped).unwrap(), project.read("old.jsonl"));
    assert_eq!(project.read("old.csv").lines().count() as u64, pages + 1);
    assert_eq!(table_numbers(&project), all(pages));
}

fn a_finished_job_requests_nothing_and_fills_new_feeds(job: &str) {
    let (project, site) = (Project::new(), tree(40, Duration::ZERO));
    project.spider(TREE, &site).run(&run_args(job, &["-o", "a.jsonl"])).ok();
    site.forget_hits();
    project.run(&run_args(job, &["-o", "a.jsonl", "-o", "b.jsonl", "--stats", "stats.json"])).ok();
    assert_eq!(site.hit_count(), 0);
    assert_eq!(numbers(&project.read_jsonl("a.jsonl")), all(40));
    assert_eq!(project.read("b.jsonl"), project.read("a.jsonl"));
    assert_eq!(project.run(&["export", "--job", job]).ok().out, project.read("a.jsonl"));
    let stats = project.read_json("stats.json");
    assert_eq!((&stats["item_scraped_count"], &stats["downloader/request_count"]), (&json!(40), &json!(41)));
}

fn cookies_and_dedupe_keys_survive(job: &str) {
    let (project, site) = (Project::new(), tree(600, Duration::from_millis(10)));
    site.page("/in", Reply::from(format!("<h1>0</h1>{}", links(["/0"]))).header("Set-Cookie", "sid=1"));
    let stages = "pipelines = [{ type = 'set', fields.n = '{{ item.n % 10 }}' }, { type = 'dedupe', key = 'n' }]";
    project.spider(&(TREE.replace("SITE/0", "SITE/in") + stages), &site);
    let args = run_args(job, &["-O", "f.jsonl"]);
    stop_after(&project, &site, 400, Signal::KILL, &args);
    project.run(&args).ok();
    assert!(site.pages().iter().skip(1).all(|hit| hit.header("cookie") == Some("sid=1")));
    assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(10));
}

fn failed_requests_can_be_retried(job: &str) {
    let (project, site) = (Project::new(), tree(13, Duration::ZERO));
    site.page("/1", Reply::status(500));
    project.spider(TREE, &site).run(&run_args(job, &["-o", "f.jsonl"])).exits(4).says("--retry-failed");
    site.page("/1", format!("<h1>1</h1>{}", links([4, 5, 6])));
    project.run(&run_args(job, &["-o", "f.jsonl"])).exits(4);
    for _ in 0..2 {
        project.run(&run_args(job, &["-o", "f.jsonl", "--retry-failed"])).ok();
        assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(13));
    }
}

fn a_partly_read_response_stays_a_gap_and_is_not_retried(job: &str) {
    let (project, site) = (Project::new(), Site::serving(Reply::typed("application/jsonl", "0\n{\n1\n")));
    project.spider("start_urls = 'SITE/'\nparse = { each.json = '@', fields.n.json = '@' }", &site);
    for _ in 0..2 {
        project.run(&run_args(job, &["-o", "f.jsonl", "--retry-failed"])).exits(4);
        assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(2));
    }
}

fn limits_cover_the_whole_job_and_lose_nothing(job: &str) {
    let (project, site) = (Project::new(), Site::serving((0..10).map(|n| format!("<li>{n}")).collect::<String>()));
    project.spider("start_urls = 'SITE/'\nparse = { each = 'li', fields.n.type = 'int' }", &site);
    for _ in 0..2 {
        project.run(&run_args(job, &["-o", "f.jsonl", "-s", "closespider_itemcount=4"])).ok();
        assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(4));
        assert_eq!(project.run(&["export", "--job", job]).items().len(), 4);
    }
    project.run(&run_args(job, &["-o", "f.jsonl"])).ok();
    assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(10));
}

fn start_requests_are_made_once(job: &str) {
    let (project, site) = (Project::new(), Site::new());
    site.route("*", |hit| format!("<h1>{}</h1>", &hit.target[1..]));
    let start = "start = { each = '{{ range(700) }}', url = 'SITE/{{ this }}', dont_filter = true }";
    project.spider(&format!("{start}\nparse.fields.n = {{ css = 'h1', type = 'int' }}"), &site);
    project.run(&run_args(job, &["-O", "f.jsonl", "-s", "closespider_pagecount=10"])).ok();
    project.run(&run_args(job, &["-O", "f.jsonl"])).ok();
    assert_eq!((numbers(&project.read_jsonl("f.jsonl")), site.pages().len()), (all(700), 700));
}

fn redirects_and_deep_values_pass_through(job: &str) {
    let deep = format!("{}1{}", "[".repeat(126), "]".repeat(126));
    let (project, site) = (Project::new(), Site::serving(Reply::typed("application/json", deep.clone())));
    site.page("/a", Reply::redirect("/c")).page("/b", Reply::redirect("/c")).page("/c", "");
    let follow = "{ each = ['/a', '/b'], url = '{{ this }}', fields.v = '{{ response.doc }}', callback = 'parse_c' }";
    project.spider(&format!("start_urls = 'SITE/'\nparse.follow = {follow}\nparse_c = {{}}"), &site);
    project.run(&run_args(job, &[])).ok().says("1  redirect to a page that was already seen");
    assert_eq!(project.run(&["export", "--job", job]).ok().out, format!("{{\"v\":{deep}}}\n"));
}

fn a_gate_that_an_earlier_run_passed_is_passed_again(job: &str) {
    let (project, site) = (Project::new(), Site::new());
    // Each article first sends its visitor through the gate, which leads on to the one last asked for.
    site.route("*", |hit| match hit.target.split_once("/open") {
        Some((number, _)) => Reply::from(format!("<h1>{}</h1>", &number[1..])),
        None => Reply::redirect("/gate").header("Set-Cookie", format!("to={}", hit.target)),
    });
    site.route("/gate", |hit| Reply::redirect(format!("{}/open", &hit.header("cookie").unwrap()[3..])));
    site.page("/again", Reply::redirect("/0/open"));
    let spider = |starts| format!("start_urls = {starts}\nparse.fields.n = {{ css = 'h1', type = 'int' }}");
    project.spider(&spider("'SITE/0'"), &site).run(&run_args(job, &[])).ok();
    let run = project.spider(&spider("['SITE/1', 'SITE/again']"), &site).run(&run_args(job, &["-O", "f.jsonl"]));
    run.ok().says("already seen");
    assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(2));
}

fn objects_that_look_like_the_librarys_numbers_pass_through(job: &str) {
    let value = r#"[{"$serde_json::private::Number":"1"},{"$serde_json::private::Number":{"$serde_json::private::Number":"x"},"b":"{"}]"#;
    let (project, site) = (Project::new(), Site::serving(Reply::typed("application/json", value)));
    site.page("/next", "");
    let follow =
        "{ url = '/next', fields.v = '{{ response.doc }}', meta.v = '{{ response.doc }}', callback = 'parse_b' }";
    project.spider(
        &format!("start_urls = 'SITE/'\nparse.follow = {follow}\nparse_b.fields.w = '{{{{ meta.v }}}}'"),
        &site,
    );
    project.run(&run_args(job, &[])).ok();
    assert_eq!(project.run(&["export", "--job", job]).ok().out, format!("{{\"v\":{value},\"w\":{value}}}\n"));
}

fn a_large_field_is_stored_once_for_all_its_links(job: &str) {
    let text = "word ".repeat(22_000) + "end";
    let (project, site) = (Project::new(), Site::new());
    site.page("/", format!("<p>{text}</p>{}", links(0..10_000))).route("*", |_| "<h1>x</h1>");
    let follow = "parse.follow = { css = 'a', callback = 'parse_leaf', fields.text = 'p' }";
    project.spider(&format!("start_urls = 'SITE/'\n{follow}\nparse_leaf.fields.name = 'h1'"), &site);
    for limit in ["closespider_pagecount=3", "closespider_pagecount=6"] {
        project.run(&run_args(job, &["-O", "f.jsonl", "-s", limit])).ok();
    }
    assert_eq!(project.read_jsonl("f.jsonl"), vec![json!({ "text": text, "name": "x" }); 5]);
    assert!(project.path("job/job.sqlite").metadata().map_or(true, |file| file.len() < 10 << 20));
}

fn the_status_counts_and_lists_what_failed(job: &str) {
    let (project, site) = (Project::new().with_env("KEY", "k3yk3yk3yk3y"), tree(13, Duration::ZERO));
    site.page("/1", Reply::status(500)).page("/private", Reply::status(404));
    let starts = "[{ url = 'SITE/private?key={{ env.KEY }}', priority = 1 }, { url = 'SITE/0' }]";
    project.spider(&TREE.replace("start_urls = 'SITE/0'", &format!("start = {starts}")), &site);
    let status = || project.run(&["status", "--job", job, "--json"]).items().remove(0);
    project.run(&run_args(job, &["-s", "closespider_pagecount=2"])).ok();
    assert_eq!((&status()["finished"], &status()["waiting"]), (&json!(false), &json!(3)));
    project.run(&run_args(job, &[])).exits(4);
    let status = status();
    assert_eq!([&status["finished"], &status["items"], &status["waiting"]], [&json!(true), &json!(9), &json!(0)]);
    assert_eq!(
        (&status["failed"][1]["url"], &status["failed"][1]["kind"]),
        (&json!(format!("{}/1", site.url)), &json!("http"))
    );
    let shown = project.run(&["status", "--job", job]).ok().out;
    assert!(["9 items", "2 requests", "/private", "HTTP 500"].iter().all(|part| shown.contains(part)), "{shown}");
    assert!(!shown.contains("k3y"), "{shown}");
}

/// Whether the job has noted a rejected row.
fn is_counted(project: &Project, job: &str) -> bool {
    if job.starts_with("redis") {
        let asked =
            std::process::Command::new("redis-cli").args(["-u", job, "HGET", "crawl:{s}", "rejected t"]).output();
        return asked.unwrap().stdout == b"1\n";
    }
    query(project, "job/job.sqlite", "SELECT count(*) FROM facts WHERE name LIKE '%rejected t' AND value = '1'") == [1]
}

fn rows_that_a_table_rejected_fail_every_run_until_it_is_filled_again(job: &str) {
    let (project, site) = (Project::new(), tree(5, Duration::ZERO));
    project.spider(&format!("{TREE}pipelines = {{ type = 'sql', url = 'sqlite:t.db', table = 't' }}"), &site);
    query(project.write("t.db", ""), "t.db", "CREATE TABLE t (n INTEGER CHECK (n != 3))");
    // The first run is killed while it waits for a last page.
    site.route("/4", |_| {
        std::thread::sleep(Duration::from_secs(3));
        "<h1>4</h1>"
    });
    let mut killed = project.start(&run_args(job, &[]));
    wait_until(|| table_numbers(&project).len() >= 3 && is_counted(&project, job) || killed.has_ended());
    killed.signal(Signal::KILL);
    killed.wait().says("rejected");
    project.run(&run_args(job, &[])).exits(1).says("in other runs (1)");
    query(&project, "t.db", "DROP TABLE t");
    for _ in 0..2 {
        project.run(&run_args(job, &[])).ok();
        assert_eq!(table_numbers(&project), all(5));
    }
}

#[test]
fn a_gate_that_is_slow_or_fails_once_is_no_duplicate() {
    for first_answer in [Reply::redirect("/"), Reply::status(503)] {
        let (project, site) = (Project::new(), Site::serving(links(["/gate", "/article"])));
        // The gate is a plain link too, and answers that request only after the article has been sent to it.
        let is_sent = Arc::new(Barrier::new(2));
        let (article, gate) = (is_sent.clone(), Mutex::new(Some((is_sent, first_answer))));
        site.route("/article", move |_| {
            article.wait();
            Reply::redirect("/gate")
        });
        site.route("/gate", move |_| {
            let Some((is_sent, first_answer)) = gate.lock().unwrap().take() else { return Reply::redirect("/open") };
            is_sent.wait();
            std::thread::sleep(Duration::from_millis(100));
            first_answer
        });
        site.page("/open", "<h1>0</h1>");
        let spider = "start_urls = 'SITE/'\nparse.follow = { css = 'a', callback = 'parse_a', dont_retry = true }\nparse_a.fields.n = 'h1'";
        project.crawl(spider, &site, &["-s", "robotstxt_obey=false"]);
        assert!(site.targets().contains(&"/open".to_owned()));
    }
}

#[test]
fn a_gate_that_waits_in_the_queue_as_a_link_is_no_duplicate() {
    let (project, site) = (Project::new(), Site::serving("<a href=/article></a><b><a href=/gate></a></b>"));
    site.page("/article", Reply::redirect("/gate")).page("/open", "<h1>0</h1>");
    site.route("/gate", in_turn([Reply::redirect("/"), Reply::redirect("/open")]));
    site.route("/slow", |_| {
        std::thread::sleep(Duration::from_millis(100));
        ""
    });
    let follow = "[{ css = 'b a', priority = -9 }, { url = '/slow', priority = -5 }, { css = 'a[href*=art]' }]";
    let spider = format!("start_urls = 'SITE/'\nparse = {{ follow = {follow}, fields.n = 'h1' }}");
    assert!(project.crawl(&spider, &site, &["-s", "concurrent_requests=1"]).column("n").contains(&json!("0")));
}

#[test]
fn a_folder_from_a_backup_is_refused_by_a_feed_that_is_ahead_of_it() {
    let (project, site) = (Project::new(), tree(40, Duration::ZERO));
    let run = |job, feed, limit| project.run(&["s", "--job", job, "-o", feed, "-s", limit]);
    let copy = |from, to| {
        let copied = std::process::Command::new("cp").arg("-R").args([project.path(from), project.path(to)]).status();
        assert!(copied.unwrap().success());
    };
    project.spider(TREE, &site);
    run("job", "f.jsonl", "closespider_pagecount=10").ok();
    copy("job", "backup");
    run("job", "f.jsonl", "closespider_pagecount=20").ok();
    std::fs::remove_dir_all(project.path("job")).unwrap();
    copy("backup", "job");
    run("job", "f.jsonl", "closespider_pagecount=0").exits(1).says("gone back");
    run("backup", "g.jsonl", "closespider_pagecount=0").ok();
    assert_eq!((project.read_jsonl("f.jsonl").len(), numbers(&project.read_jsonl("g.jsonl"))), (20, all(40)));
}

#[test]
fn a_folders_journal_forgets_the_requests_that_are_done() {
    let (project, site) = (Project::new(), Site::new());
    // A chain, so that little waits at any time, beside a request that waits all along.
    site.route("*", |hit| match hit.target[1..].split('-').next().unwrap().parse::<u64>().unwrap() {
        number if number % 20 == 0 => {
            format!("<h1>{number}</h1>{}", links((1..=20).map(|n| format!("{}-{:x<200}", number + n, ""))))
        }
        number => format!("<h1>{number}</h1>"),
    });
    site.page("/last", "<h1>99999</h1>");
    let starts =
        &format!("start = [{{ url = 'SITE/0' }}, {{ url = 'SITE/last', priority = -1, headers.X = '{:x<5000}' }}]", "");
    project
        .spider(&format!("settings.concurrent_requests = 1\n{}", TREE.replace("start_urls = 'SITE/0'", starts)), &site);
    project.run(&["s", "--job", "job", "-s", "closespider_pagecount=1300"]).ok();
    assert!(query(&project, "job/job.sqlite", "SELECT sum(length(entries)) FROM queue")[0] < 1300 * 400 / 2);
    site.route("*", |hit| format!("<h1>{}</h1>", hit.target[1..].split('-').next().unwrap()));
    let resumed = project.run(&["s", "--job", "job", "-O", "f.jsonl"]).ok();
    assert_eq!(numbers(&project.read_jsonl("f.jsonl")), [all(1301), vec![99999]].concat(), "{}", resumed.err);
    assert_eq!(site.pages().last().unwrap().header("x").map(str::len), Some(5000));
    assert_eq!(query(&project, "job/job.sqlite", "SELECT count(*) FROM queue"), [0]);
}

#[test]
fn a_folder_is_private_and_serves_one_process_and_one_spider() {
    let (project, site) = (Project::new(), tree(100_000, Duration::from_millis(20)));
    let first = project.spider(TREE, &site).start(&["s", "--job", "job"]);
    wait_until(|| site.hit_count() > 1);
    project.run(&["s", "--job", "job"]).exits(1).says("in use");
    project.run(&["export", "--job", "job"]).ok();
    for entry in
        std::fs::read_dir(project.path("job")).unwrap().map(|entry| entry.unwrap().path()).chain([project.path("job")])
    {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", entry.display());
    }
    drop(first);
    project
        .write("spiders/t.toml", project.read("spiders/s.toml"))
        .run(&["t", "--job", "job"])
        .exits(2)
        .says("different spider");
    project.run(&["export", "--job", "nowhere"]).exits(2).says("no job");
}
