//! What only a job in Redis does: several workers, and a server that misbehaves.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use super::{all, query, run_args, table_numbers};
use crate::support::{Project, Redis, Reply, Server, Site, TREE, numbers, tree, wait_until};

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
    let rename_machine = |name: &str| {
        let script = "for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
            local value = redis.call('HGET', KEYS[1], field)
            redis.call('HDEL', KEYS[1], field)
            redis.call('HSET', KEYS[1], ARGV[1] .. field, value)
        end";
        redis.ask(&["EVAL", script, "1", "crawl:{s}:bookmarks", name]);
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
    redis.ask(&["FLUSHALL"]);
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

#[test]
#[ignore = "needs redis-server"]
fn a_job_that_went_back_to_a_snapshot_is_refused_until_its_outputs_start_over() {
    let (project, site) = (Project::new(), tree(300, Duration::ZERO));
    let redis = Redis::with(&["--enable-debug-command", "yes", "--appendonly", "no"]);
    let spider = format!("{TREE}pipelines = {{ type = 'sql', url = 'sqlite:t.db', table = 't' }}");
    let run = |more: &[&str]| project.run(&run_args(&redis.url, &[&["-o", "f.jsonl"], more].concat()));
    project.spider(&spider, &site);
    run(&["-s", "closespider_pagecount=50"]).ok();
    redis.ask(&["SAVE"]);
    run(&["-s", "closespider_pagecount=200"]).ok();
    redis.ask(&["DEBUG", "RELOAD", "NOSAVE"]);

    // A machine that has never seen the job can tell by the table.
    let elsewhere = Project::new();
    elsewhere.spider(&spider.replace("t.db", &project.path("t.db").display().to_string()), &site);
    elsewhere.run(&run_args(&redis.url, &[])).exits(1).says("has had 200 rows");
    // One with a file can tell even after another worker has taken the job further than it ever was.
    elsewhere.spider(TREE, &site).run(&run_args(&redis.url, &[])).ok();
    run(&[]).exits(1).says("gone back").says(".crawl/jobs");
    assert_eq!((project.read_jsonl("f.jsonl").len(), table_numbers(&project).len()), (200, 200));

    std::fs::remove_dir_all(project.path(".crawl/jobs")).unwrap();
    std::fs::remove_file(project.path("f.jsonl")).unwrap();
    query(&project, "t.db", "DROP TABLE t");
    run(&[]).ok();
    assert_eq!((numbers(&project.read_jsonl("f.jsonl")), table_numbers(&project)), (all(300), all(300)));
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_can_evict_keys_is_refused() {
    let (project, site) = (Project::new(), tree(4, Duration::ZERO));
    let redis = Redis::with(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
    project.spider(TREE, &site).run(&run_args(&redis.url, &[])).exits(1).says("allkeys-lru");
    for [limit, policy] in [["0", "allkeys-lru"], ["100mb", "volatile-lru"]] {
        redis.ask(&["CONFIG", "SET", "maxmemory", limit, "maxmemory-policy", policy]);
        project.run(&run_args(&redis.url, &[])).ok();
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_job_that_has_lost_a_key_says_so() {
    let (project, site, redis) = (Project::new(), tree(40, Duration::ZERO), Redis::start());
    project.spider(TREE, &site);
    for part in [":queue:127.0.0.1", ":hosts", ":seen", ":items", ""] {
        redis.ask(&["FLUSHALL"]);
        project.run(&run_args(&redis.url, &["-s", "closespider_pagecount=5"])).ok();
        assert_eq!(redis.ask(&["DEL", &format!("crawl:{{s}}{part}")]), "1");
        project.run(&run_args(&redis.url, &[])).exits(1).says("deleted or evicted");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_frozen_server_does_not_hold_off_a_signal() {
    let (project, site, redis) = (Project::new(), tree(100_000, Duration::from_millis(10)), Redis::start());
    let mut worker = project.spider(TREE, &site).start(&["s", "--job", &redis.url, "-o", "f.jsonl"]);
    wait_until(|| site.hit_count() > 50);
    let _frozen = redis.freeze();
    worker.signal(Signal::TERM);
    worker.wait().exits(1).says("does not answer");
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_lacks_its_replicas_is_waited_for() {
    let (project, site, redis) = (Project::new(), tree(400, Duration::from_millis(10)), Redis::start());
    let worker = project.spider(TREE, &site).start(&["s", "--job", &redis.url]);
    wait_until(|| site.hit_count() > 20);
    redis.ask(&["CONFIG", "SET", "min-replicas-to-write", "1"]);
    wait_until(|| redis.ask(&["INFO", "errorstats"]).contains("NOREPLICAS"));
    redis.ask(&["CONFIG", "SET", "min-replicas-to-write", "0"]);
    assert_eq!(numbers(&worker.wait().says("trying again").items()), all(400));
}

#[test]
#[ignore = "needs redis-server"]
fn an_account_needs_only_the_spiders_own_keys() {
    let (project, site, redis) = (Project::new(), tree(5, Duration::ZERO), Redis::start());
    project
        .spider(TREE, &site)
        .write("spiders/t.toml", project.read("spiders/s.toml"))
        .run(&["t", "--job", &redis.url])
        .ok();
    redis.ask(&["ACL", "SETUSER", "me", "on", ">pw", "~crawl:{s}*", "+@all", "-@dangerous"]);
    let job = redis.url.replace("//", "//me:pw@");
    project.run(&run_args(&job, &["-o", "f.jsonl"])).ok();
    assert_eq!(numbers(&project.run(&["export", "--job", &job]).items()), all(5));
    assert_eq!(project.run(&["status", "--job", &job, "--json"]).items()[0]["items"], 5);
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_is_reached_through_any_node_and_may_move_the_job() {
    let (project, site, nodes) = (Project::new(), tree(1500, Duration::from_millis(10)), Redis::cluster());
    project.spider(&format!("{TREE}settings.concurrent_requests = 2"), &site);
    let workers = nodes.each_ref().map(|node| project.start(&["s", "--job", &node.url]));
    wait_until(|| site.hit_count() > 100);

    let slot = nodes[0].ask(&["CLUSTER", "KEYSLOT", "crawl:{s}"]);
    let from = nodes.iter().position(|node| node.ask(&["EXISTS", "crawl:{s}"]) == "1").unwrap();
    let (from, to) = (&nodes[from], &nodes[(from + 1) % 3]);
    let [from_id, to_id] = [from, to].map(|node| node.ask(&["CLUSTER", "MYID"]));
    to.ask(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &from_id]);
    from.ask(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &to_id]);
    // One key at a time, so that the workers meet a job that is on two nodes.
    while let Some(key) = from.ask(&["CLUSTER", "GETKEYSINSLOT", &slot, "1"]).lines().next() {
        from.ask(&["MIGRATE", "127.0.0.1", &to.server.port.to_string(), key, "0", "5000"]);
    }
    for node in [to, from] {
        node.ask(&["CLUSTER", "SETSLOT", &slot, "NODE", &to_id]);
    }

    for worker in workers {
        assert_eq!(numbers(&worker.wait().items()), all(1500));
    }
    for node in &nodes {
        assert_eq!(project.run(&["export", "--job", &node.url]).items().len(), 1500);
    }
}
