//! Servers set up as hosted services set them up.

use std::sync::mpsc;

use parking_lot::Mutex;
use serde_json::json;

use super::harness::{Database, Engine, mysql, pgbouncer};
use super::{FIELDS, load, stage};
use crate::support::{Project, Site, wait_until};

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn pgbouncer_works_with_its_defaults() {
    let pooler = pgbouncer("");
    let database = Database::postgres().through(pooler.port);
    for n in [1, 2] {
        load(&database, FIELDS, "key = 'k'", json!([{ "k": "a", "n": n }])).ok();
    }
    assert_eq!(database.rows("SELECT * FROM t"), ["a|NULL|2"]);
}

#[test]
#[ignore = "needs Oracle's MySQL, in CRAWL_TEST_MYSQLD"]
fn a_mysql_that_wants_primary_keys_closes_idle_connections_and_fails_over_gets_every_row() {
    let server = mysql(&["--sql-require-primary-key=ON", "--wait-timeout=1"]);
    let database = Database::new(Engine::MySql, server.port);
    let (site, project) = (Site::new(), Project::new());
    let (next_page, allowed) = mpsc::channel();
    let allowed = Mutex::new(allowed);
    site.route("*", move |hit| {
        allowed.lock().recv().unwrap();
        let page: u64 = hit.path()[1..].parse().unwrap();
        format!("<p>{page}</p><a href=/{}></a>", (page + 1).min(2))
    });
    let spider = "start_urls = ['SITE/0']\n[parse]\nfollow = 'a'\nfields.n = { css = 'p', type = 'int' }\n";
    project.spider(&format!("{spider}{}", stage(&database.url, "")), &site);
    let running = project.start(&["s", "-s", "database_timeout=100", "--logfile", "log"]);
    let has_rows = |count: usize| database.try_rows("SELECT * FROM t").is_ok_and(|rows| rows.len() == count);

    next_page.send(()).unwrap();
    wait_until(|| has_rows(1));
    database.rows("SET GLOBAL super_read_only = ON");
    next_page.send(()).unwrap();
    wait_until(|| project.read("log").contains("trying again"));
    database.rows("SET GLOBAL read_only = OFF");
    wait_until(|| has_rows(2));

    let clients = "SELECT count(*) FROM information_schema.processlist WHERE user = 'root'";
    wait_until(|| database.rows(clients) == ["1"]);
    next_page.send(()).unwrap();
    running.wait().ok();
    assert_eq!(database.rows("SELECT * FROM t ORDER BY n"), ["0", "1", "2"]);
}
