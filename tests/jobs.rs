//! Jobs. What both kinds promise is one suite, run against a folder and against Redis.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, Redis, Reply, Server, Site, TREE, links, numbers, tree, wait_until};

macro_rules! for_both_kinds {
    ($($test:ident),* $(,)?) => {
        mod in_a_folder {
            $(#[test]
            fn $test() {
                super::$test("job");
            })*
        }

        mod in_redis {
            $(#[test]
            #[ignore = "needs redis-server"]
            fn $test() {
                super::$test(&super::Redis::start().url);
            })*
        }
    };
}

for_both_kinds! {
    random_kills_lose_and_repeat_nothing,
    a_finished_job_requests_nothing_and_fills_new_feeds,
    cookies_and_dedupe_keys_survive,
    failed_requests_can_be_retried,
    a_partly_read_response_stays_a_gap_and_is_not_retried,
    limits_cover_the_whole_job_and_lose_nothing,
    start_requests_are_made_once,
    redirects_and_deep_values_pass_through,
    an_edited_spider_resumes_while_its_callbacks_exist,
}

fn all(count: u64) -> Vec<u64> {
    (0..count).collect()
}

fn run_args<'a>(job: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["s", "--job", job, "-s", "job_lease=0.5", "-s", "retry_backoff=0.001"], more].concat()
}

fn stop_after(project: &Project, site: &Site, requests: usize, signal: Signal, args: &[&str]) {
    let (target, mut running) = (site.hit_count() + requests, project.start(args));
    wait_until(|| site.hit_count() >= target || running.has_ended());
    running.signal(signal);
    running.wait();
}

fn table_numbers(project: &Project) -> Vec<u64> {
    use sqlx::Connection;
    let url = format!("sqlite:{}", project.path("t.db").display());
    let read = async {
        sqlx::query_scalar("SELECT n FROM t ORDER BY n")
            .fetch_all(&mut sqlx::SqliteConnection::connect(&url).await?)
            .await
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(read).unwrap()
}

/// `KILLS=100 cargo test random_kills -- --include-ignored` is the long version.
fn random_kills_lose_and_repeat_nothing(job: &str) {
    let kills: u64 = std::env::var("KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (project, pages) = (Project::new(), 150 * kills);
    let site = tree(pages, Duration::from_millis(10));
    project.spider(&format!("{TREE}pipelines = {{ type = 'sql', url = 'sqlite:t.db', table = 't' }}"), &site);
    let feeds = ["-O", "new.json", "-o", "old.jsonl", "-o", "old.jsonl.gz", "-o", "old.csv"];
    let args = run_args(job, &feeds);
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..kills {
        // Some kills come while the job is still being opened, and the rest at any moment of the crawl.
        let (target, mut running) = (site.hit_count() + rng.usize(..2) * rng.usize(..350), project.start(&args));
        wait_until(|| site.hit_count() >= target || running.has_ended());
        std::thread::sleep(Duration::from_micros(rng.u64(..60_000)));
        running.signal(if rng.u8(..8) == 0 { Signal::INT } else { Signal::KILL });
        let run = running.wait();
        assert!(matches!(run.code, None | Some(0 | 130)), "{}", run.err);
    }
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
    project.run(&run_args(job, &[])).ok().says("1  redirect to pages that were already seen");
    assert_eq!(project.run(&["export", "--job", job]).ok().out, format!("{{\"v\":{deep}}}\n"));
}

fn an_edited_spider_resumes_while_its_callbacks_exist(job: &str) {
    let (project, site) = (Project::new(), tree(4, Duration::ZERO));
    let spider = "start_urls = 'SITE/0'\nargs.x = 0\nparse.follow = { css = 'a', callback = 'parse_a' }\nparse_a.fields.old = 'h1'";
    project.spider(spider, &site).run(&run_args(job, &["-s", "closespider_pagecount=2"])).ok();
    project.run(&run_args(job, &["-a", "x=1"])).exits(2).says("other -a arguments");
    project.spider(&spider.replace("parse_a", "parse_b"), &site).run(&run_args(job, &[])).exits(2).says("`parse_a`");
    project.spider(&spider.replace("old", "new"), &site).run(&run_args(job, &["-O", "f.csv"])).ok();
    let mut rows: Vec<_> = project.read("f.csv").lines().map(str::to_owned).collect();
    rows[1..].sort();
    assert_eq!(rows, ["new,old", ",1", "2,", "3,"]);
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

#[test]
fn a_folder_of_each_released_format_resumes() {
    let project = Project::new();
    let stored = flate2::read::GzDecoder::new(&include_bytes!("../fixtures/formats/job-1.sqlite.gz")[..]);
    project.write(
        "job/job.sqlite",
        std::io::Read::bytes(std::io::BufReader::new(stored)).map(Result::unwrap).collect::<Vec<_>>(),
    );
    let run = project.run(&["books", "--job", "job"]).says("10 pages, 9 of them fetched by this run");
    assert_eq!(run.items(), Project::new().run(&["books"]).items());
}

#[test]
#[ignore = "needs redis-server"]
fn workers_share_a_job_a_table_and_a_file_and_outlive_one_another() {
    let (project, site, redis) = (Project::new(), tree(1500, Duration::from_millis(10)), Redis::start());
    let stages = "pipelines = [{ type = 'sql', url = 'sqlite:t.db', table = 't' }, { type = 'set', fields.k = '{{ item.n % 50 }}' }, { type = 'dedupe', key = 'k' }]";
    project.spider(&format!("{TREE}{stages}"), &site);
    let start =
        |agent| project.start(&run_args(&redis.url, &["-O", "f.jsonl", "-s", "concurrent_requests=2", "-s", agent]));
    let (mut killed, mut frozen) = (start("user_agent=a"), start("user_agent=b"));
    wait_until(|| site.hit_count() > 100);
    let late = start("user_agent=c");
    wait_until(|| {
        ["a", "b", "c"].iter().all(|agent| site.pages().iter().any(|hit| hit.header("user-agent") == Some(agent)))
    });
    killed.signal(Signal::KILL);
    frozen.signal(Signal::STOP);
    let frozen_at = site.hit_count();
    wait_until(|| site.hit_count() > frozen_at + 300);
    frozen.signal(Signal::CONT);
    frozen.wait().ok().says("job_lease");
    late.wait().ok();
    assert_eq!(table_numbers(&project), all(1500));
    let mut keys: Vec<_> = project.read_jsonl("f.jsonl").iter().map(|item| item["k"].as_u64().unwrap()).collect();
    keys.sort_unstable();
    assert_eq!(keys, all(50));
    assert!(site.pages().len() < 1600);
}

#[test]
#[ignore = "needs redis-server"]
fn politeness_and_limits_hold_across_workers() {
    let (project, site, redis) = (Project::new(), tree(1000, Duration::ZERO), Redis::start());
    let settings = "settings = { download_delay = 0.1, randomize_download_delay = false, closespider_pagecount = 12 }";
    project.spider(&format!("{TREE}{settings}"), &site);
    let started = std::time::Instant::now();
    for worker in [(); 3].map(|()| project.start(&["s", "--job", &redis.url])) {
        assert_eq!(worker.wait().items().len(), 12);
    }
    assert_eq!(site.pages().len(), 12);
    // However slow the machine, a request cannot arrive before its turn.
    assert!(site.hits().iter().zip(0..).all(|(hit, turn)| hit.at >= started + Duration::from_millis(99) * turn));
}

#[test]
#[ignore = "needs redis-server"]
fn a_stop_ends_the_workers_that_are_there_and_no_later_one() {
    let (project, site, redis) = (Project::new(), tree(400, Duration::from_millis(20)), Redis::start());
    project.spider(&format!("{TREE}settings.concurrent_requests = 2"), &site);
    let (mut dead, living) = (
        project.start(&["s", "--job", &redis.url, "-s", "job_lease=5"]),
        project.start(&["s", "--job", &redis.url, "-s", "user_agent=b"]),
    );
    wait_until(|| site.pages().iter().any(|hit| hit.header("user-agent") == Some("b")));
    dead.signal(Signal::KILL);
    project.run(&["s", "--job", &redis.url, "-s", "closespider_timeout=0.01"]).ok();
    living.wait().ok().says("closespider_timeout");
    assert_eq!(numbers(&project.run(&["s", "--job", &redis.url, "-s", "concurrent_requests=8"]).items()), all(400));
}

#[test]
#[ignore = "needs redis-server"]
fn a_feed_is_known_by_its_contents_when_its_machine_has_a_new_name() {
    let (project, site, redis) = (Project::new(), tree(40, Duration::ZERO), Redis::start());
    let mut server = redis::Client::open(&*redis.url).unwrap();
    let mut rename_machine = |name: &str| {
        let script = "for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
            local value = redis.call('HGET', KEYS[1], field)
            redis.call('HDEL', KEYS[1], field)
            redis.call('HSET', KEYS[1], ARGV[1] .. field, value)
        end";
        redis::cmd("EVAL").arg((script, 1, "crawl:{s}:bookmarks", name)).exec(&mut server).unwrap();
    };
    let args = run_args(&redis.url, &["-o", "f.jsonl"]);
    project.spider(TREE, &site).run(&[&args[..], &["-s", "closespider_pagecount=10"]].concat()).ok();
    let first_ten = project.read("f.jsonl");
    rename_machine("a");
    // Another machine has the same path, and finishes the job.
    project.write("f.jsonl", "").run(&args).ok();
    assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(40));
    rename_machine("b");
    project.write("f.jsonl", first_ten).run(&args).ok();
    assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(40));
}

#[test]
#[ignore = "needs redis-server"]
fn a_worker_rides_out_a_restart_and_notices_a_lost_job() {
    let (project, site, mut redis) = (Project::new(), tree(900, Duration::from_millis(10)), Redis::start());
    let url = redis.url.clone();
    let worker = project.spider(TREE, &site).start(&["s", "--job", &url]);
    wait_until(|| site.hit_count() > 200);
    redis.restart();
    assert_eq!(numbers(&worker.wait().says("trying again").items()), all(900));

    let other = project.write("spiders/t.toml", project.read("spiders/s.toml")).start(&["t", "--job", &url]);
    wait_until(|| site.hit_count() > 1100);
    project.run(&["export", "--job", &url]).exits(2).says("--spider");
    let exported: Vec<Value> = project.run(&["export", "--job", &url, "--spider", "s"]).items();
    assert_eq!(exported.len(), 900);
    redis::cmd("FLUSHALL").exec(&mut redis::Client::open(url).unwrap()).unwrap();
    other.wait().exits(1).says("no longer in Redis");
}

#[test]
#[ignore = "needs redis-server"]
fn redis_over_tls_is_verified() {
    let (keys, site) = (Project::new(), tree(5, Duration::ZERO));
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    keys.write("cert.pem", identity.cert.pem()).write("key.pem", identity.signing_key.serialize_pem());
    // The server may run as another user.
    for name in ["", "cert.pem", "key.pem"] {
        std::fs::set_permissions(keys.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| keys.path(name).display().to_string());
    let listen = "redis-server --bind 127.0.0.1 --port 0 --tls-port PORT --tls-auth-clients no".split(' ');
    let server =
        Server::new(&[], &listen.chain(["--tls-cert-file", &cert, "--tls-key-file", &key]).collect::<Vec<_>>());
    let job = ["--job", &format!("rediss://127.0.0.1:{}", server.port)];
    Project::new().crawl(TREE, &site, &job).exits(1).says("certificate");
    assert_eq!(Project::new().with_env("SSL_CERT_FILE", &cert).crawl(TREE, &site, &job).items().len(), 5);
}

#[test]
fn a_redis_that_is_not_there_is_named_without_its_password() {
    let (project, site) = (Project::new(), Site::serving(Reply::raw("")));
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let run =
        project.crawl(TREE, &site, &["--job", &format!("redis://:hunter2@{closed}")]).exits(1).says("cannot connect");
    assert!(!run.err.contains("hunter2") && site.hit_count() == 0);
}
