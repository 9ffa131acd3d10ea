//! The `sql` stage: one suite, run against every database.

#![cfg(all(feature = "mysql", feature = "postgres"))]

mod harness;
mod hosted;
mod nulls;

use std::sync::Arc;

use async_trait::async_trait;
use crawl::model::{BodySink, Checkpoints, Failed, Fetch, Item, ItemSchema, Request, Response};
use crawl::pipeline::{Context, Pipeline, SqlSpec, StageKind, StageSpec};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, Reply, Run, Site, wait_until};
use harness::{Cut, Database, Engine};
use nulls::*;

macro_rules! suite {
    ($($everywhere:ident,)* @servers $($on_servers:ident,)*) => {
        mod sqlite {
            $(#[test] fn $everywhere() { super::$everywhere(&super::Database::sqlite()) })*
        }
        suite!(mariadb => "needs MariaDB", $($everywhere)* $($on_servers)*);
        suite!(mysql => "needs Oracle's MySQL, in CRAWL_TEST_MYSQLD", $($everywhere)* $($on_servers)*);
        suite!(postgres => "needs PostgreSQL", $($everywhere)* $($on_servers)*);
        suite!(pgbouncer => "needs PostgreSQL and PgBouncer", $($everywhere)* $($on_servers)*);
    };
    ($module:ident => $needs:literal, $($case:ident)*) => {
        mod $module {
            $(#[test] #[ignore = $needs] fn $case() { super::$case(&super::Database::$module()) })*
        }
    };
}

suite! {
    a_second_crawl_overwrites_only_the_updated_columns,
    keys_compare_exactly_at_any_length,
    declared_types_keep_their_values,
    undeclared_types_follow_their_values,
    large_integers_stay_exact_among_fractions,
    odd_names_and_text_stay_text,
    a_rejected_row_costs_only_itself,
    a_table_with_no_unique_key_is_still_upserted,
    a_table_whose_key_ignores_case_loses_no_row_in_silence,
    a_killed_job_stores_each_row_once,
    workers_that_replay_one_log_store_each_row_once,
    only_a_null_that_the_page_shows_overwrites,
    an_empty_page_overwrites_nothing_with_defaults_or_empty_lists,
    a_null_in_a_field_that_must_be_filled_never_overwrites,
    a_failure_is_remembered_through_requests_stages_and_a_job,
    a_kept_value_satisfies_a_column_that_is_not_null,
    decimals_compare_as_numbers,
    a_value_that_a_column_rounds_is_named,
    a_column_that_widens_during_a_crawl_takes_any_text,
    a_locked_table_is_waited_for_aloud_and_not_for_ever,
    @servers
    a_users_column_types_are_filled,
    a_lost_commit_is_neither_lost_nor_doubled,
    a_database_that_stays_away_leaves_the_rows_in_a_file,
    a_refused_login_stops_before_the_crawl_and_hides_the_password,
}

const FIELDS: &str = r#"k = { json = "k" }, text = { json = "text" }, n = { json = "n", type = "int" }"#;

fn stage(url: &str, keys: &str) -> String {
    format!("[[pipelines]]\ntype = 'sql'\nurl = '{url}'\ntable = 't'\n{keys}")
}

fn load_into(project: &Project, fields: &str, stage: &str, rows: Value) -> Run {
    let spider = format!("start_urls = ['SITE/']\n[parse]\neach = {{ json = '@' }}\nfields = {{ {fields} }}\n{stage}");
    project.crawl(&spider, &Site::serving(Reply::json(rows)), &[])
}

fn load(database: &Database, fields: &str, keys: &str, rows: Value) -> Run {
    load_into(&Project::new(), fields, &stage(&database.url, keys), rows)
}

/// A chain of pages with `per_page` numbers each, and a spider for it.
fn chain(pages: u64, per_page: u64) -> (Site, &'static str) {
    let site = Site::new();
    site.route("*", move |hit| {
        let page: u64 = hit.path()[1..].parse().unwrap();
        let numbers: String = (page * per_page..(page + 1) * per_page).map(|n| format!("<p>{n}</p>")).collect();
        std::thread::sleep(std::time::Duration::from_millis(10));
        format!("{numbers}<a href=/{}></a>", (page + 1).min(pages - 1))
    });
    (site, "start_urls = ['SITE/0']\n[parse]\neach = 'p'\nfollow = 'a'\nfields.n = { type = 'int' }\n")
}

fn unsaved_rows(project: &Project) -> Vec<Value> {
    let names =
        std::fs::read_dir(project.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("t.unsaved-")).flat_map(|name| project.read_jsonl(&name)).collect()
}

fn a_second_crawl_overwrites_only_the_updated_columns(database: &Database) {
    let rows = |text, n| json!([{ "k": "a", "text": text, "n": n }, { "k": text, "text": text, "n": n }]);
    for (keys, text, n, first_row) in [
        ("", "one", 1, "a|one|1"),
        ("update = 'n'", "two", 2, "a|one|2"),
        ("update = []", "three", 3, "a|one|2"),
        ("", "four", 4, "a|four|4"),
    ] {
        load(database, FIELDS, &format!("key = 'k'\n{keys}"), rows(text, n)).ok();
        assert_eq!(database.rows("SELECT * FROM t WHERE k = 'a'"), [first_row]);
    }
    load(database, &format!("{FIELDS}, added = {{ value = 5 }}"), "key = 'k'", rows("five", 5)).ok();
    assert_eq!(database.rows("SELECT count(*), sum(added) FROM t"), ["6|10"]);
    assert!(database.try_rows("SELECT * FROM crawl_positions").is_err());
}

fn keys_compare_exactly_at_any_length(database: &Database) {
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..20_000).map(|_| random.alphanumeric()).collect();
    let short = ["a", "A", "a ", "á", "😀", "😁", "a\\b", "a\0b", "ab"].map(str::to_owned);
    let all = [&short[..], &[format!("{long}1"), format!("{long}2")]].concat();
    // Each key comes twice in a crawl, and the long ones come only when the table is in use.
    for (keys, n) in [(&short[..], 1), (&all, 3), (&all, 5)] {
        let rows = keys.iter().flat_map(|k| [n, n + 1].map(|n| json!({ "k": k, "text": "x", "n": n })));
        load(database, FIELDS, "key = ['k', 'text']", rows.collect()).ok();
        assert_eq!(database.rows("SELECT count(*), min(n) FROM t"), [format!("{}|{}", keys.len(), n + 1)]);
    }
    load(database, FIELDS, "key = ['k', 'text']", json!([{ "n": 9 }, { "n": 9 }])).ok();
    assert_eq!(database.rows("SELECT count(*) FROM t WHERE k IS NULL"), ["2"]);
}

fn declared_types_keep_their_values(database: &Database) {
    let types = ["int", "number", "decimal", "bool", "date", "datetime"];
    let fields = types.map(|name| format!("a_{name} = {{ json = 'v.{name}', type = '{name}' }}")).join(", ");
    let decimal = if database.engine == Engine::Sqlite { "1234567890.15" } else { "1234567890123456789.10" };
    let values = json!({
        "int": "123456789012345678901234", "number": "0.25", "decimal": format!("£{decimal}"), "bool": "yes",
        "date": "5 March 2024", "datetime": "2024-03-05T10:00:00+02:00",
    });
    load(
        database,
        &format!("{fields}, tags = {{ json = 'tags', all = true }}"),
        "",
        json!([{}, { "v": values, "tags": ["é"] }]),
    )
    .ok();
    let time = match database.engine {
        Engine::Sqlite => "2024-03-05T10:00:00+02:00",
        Engine::MariaDb | Engine::MySql => "2024-03-05 08:00:00",
        Engine::Postgres => "2024-03-05 08:00:00+00",
    };
    assert_eq!(
        database.rows("SELECT a_int, a_number, a_decimal, a_date, a_datetime, tags FROM t WHERE a_bool"),
        [format!("123456789012345678901234|0.25|{decimal}|2024-03-05|{time}|[\"é\"]")]
    );
}

fn undeclared_types_follow_their_values(database: &Database) {
    let store = |k: Value, text: Value| load(database, FIELDS, "key = 'k'", json!([{ "k": k, "text": text }])).ok();
    store(json!(10), Value::Null);
    store(json!(9), json!(2));
    store(json!(9), json!(3));
    assert_eq!(database.rows("SELECT k, text + 1 FROM t ORDER BY k"), ["9|4", "10|NULL"]);
    store(json!(11), json!(0.5));
    assert_eq!(database.rows("SELECT sum(text) FROM t"), ["3.5"]);
    store(json!("x"), json!("007"));
    store(json!("y"), json!({ "a": 1 }));
    assert_eq!(database.rows("SELECT text FROM t WHERE text IS NOT NULL"), ["3", "0.5", "007", "{\"a\":1}"]);
}

fn large_integers_stay_exact_among_fractions(database: &Database) {
    let fields = "typed = { json = 'v', type = 'number' }, untyped = { json = 'v' }";
    for value in [json!(9_007_199_254_740_993_u64), json!(0.5)] {
        load(database, fields, "", json!([{ "v": value }])).ok();
    }
    let rows = database.rows("SELECT * FROM t");
    let digits: Vec<_> =
        rows.iter().flat_map(|row| row.split('|')).map(|text| text.trim_end_matches(['0', '.'])).collect();
    assert_eq!(digits, ["9007199254740993", "9007199254740993", "0.5", "0.5"]);
}

fn odd_names_and_text_stay_text(database: &Database) {
    let fields = r#"select = { json = "k" }, 'a "b" `c` ?$1' = { json = "text" }"#;
    let text = "'); DROP TABLE t; -- \\ 😀";
    load(database, fields, "key = 'select'", json!([{ "k": "a", "text": text }])).ok();
    assert_eq!(database.rows("SELECT * FROM t"), [format!("a|{text}")]);
}

fn a_rejected_row_costs_only_itself(database: &Database) {
    database.rows("CREATE TABLE t (K varchar(20) PRIMARY KEY, likes int NOT NULL CHECK (likes >= 0), note text)");
    let likes = |n| match n {
        7 => json!(-1),
        500 => Value::Null,
        n => json!(n),
    };
    let rows = (0..600).map(|n| json!({ "k": format!("/{n}"), "n": likes(n) })).collect();
    let project = Project::new();
    let run = load_into(&project, FIELDS, &stage(&database.url, "key = 'k'\ncolumns = { k = 'k', likes = 'n' }"), rows);
    run.exits(1).says("\"/7\"").says("\"/500\"");
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["598"]);
    assert_eq!(database.rows("SELECT * FROM t WHERE likes = 3"), ["/3|3|NULL"]);
    assert_eq!(unsaved_rows(&project).len(), 2);
}

fn a_table_with_no_unique_key_is_still_upserted(database: &Database) {
    database.rows("CREATE TABLE t (k text, n int); INSERT INTO t VALUES ('a', 0), ('old', 0), ('old', 0)");
    let rows = json!([{ "k": "a", "n": 1 }, { "k": "A", "n": 2 }, { "k": "A", "n": 3 }]);
    for keys in ["key = 'k'", "key = 'k'", "key = 'k'\nupdate = []"] {
        load(database, FIELDS, keys, rows.clone()).ok();
        assert_eq!(database.rows("SELECT k, n FROM t ORDER BY n"), ["old|0", "old|0", "a|1", "A|3"]);
    }
}

fn a_table_whose_key_ignores_case_loses_no_row_in_silence(database: &Database) {
    database.rows("CREATE TABLE t (k varchar(9) PRIMARY KEY, n int UNIQUE); INSERT INTO t VALUES ('a', 1), ('b', 2)");
    let run =
        load(database, FIELDS, "key = 'k'", json!([{ "k": "A", "n": 3 }, { "k": "c", "n": 2 }, { "k": "d", "n": 4 }]));
    let run = run.exits(1).says("\"c\"");
    assert_eq!(database.rows("SELECT k, n FROM t WHERE n <> 3 ORDER BY n"), ["a|1", "b|2", "d|4"]);
    assert_ne!(run.err.contains("\"A\""), database.rows("SELECT k FROM t WHERE n = 3") == ["A"]);
}

fn decimals_compare_as_numbers(database: &Database) {
    let rows = json!([{ "v": "19.90" }, { "v": "5.00" }, { "v": "120" }]);
    let run = load(database, "price = { json = 'v', type = 'decimal' }", "", rows).ok();
    assert_eq!(database.rows("SELECT count(*) FROM t WHERE price > 100"), ["1"]);
    assert_eq!(database.rows("SELECT count(*) FROM t WHERE price / 2 = 2.5"), ["1"]);
    assert_eq!(run.stats["sql/rounded"], Value::Null);
}

#[test]
fn a_sqlite_column_that_keeps_decimals_as_text_is_pointed_out() {
    let database = Database::sqlite();
    database.rows("CREATE TABLE t (price TEXT)");
    load(&database, "price = { json = 'v', type = 'decimal' }", "", json!([{ "v": "19.90" }])).ok().says("as text");
    assert_eq!(database.rows("SELECT * FROM t"), ["19.90"]);
}

fn a_value_that_a_column_rounds_is_named(database: &Database) {
    database.rows("CREATE TABLE t (k varchar(9) PRIMARY KEY, price decimal(30, 2), size double precision)");
    let fields =
        "k.json = 'k', price = { json = 'price', type = 'decimal' }, size = { json = 'size', type = 'decimal' }";
    let run = load(database, fields, "key = 'k'", json!([{ "k": "fits", "price": "1.500", "size": "0.1" }])).ok();
    assert_eq!(run.stats["sql/rounded"], Value::Null);
    // SQLite ignores a column's places, and has only floating point.
    let price = if database.engine == Engine::Sqlite { "1234567890123456789.25" } else { "0.0042" };
    let rows = json!([{ "k": "screw", "price": price, "size": "0.12345678901234567891" }]);
    let run = load(database, fields, "key = 'k'", rows).ok().says("`price`").says("`size`").says(price).says("screw");
    assert_eq!(run.stats["sql/rounded"], 2);
}

fn a_column_that_widens_during_a_crawl_takes_any_text(database: &Database) {
    let site = Site::new();
    let (url, values) = (database.url.clone(), [json!(1), json!(2), json!("日本"), json!("007")]);
    site.route("*", move |hit| {
        let page: usize = hit.path()[1..].parse().unwrap();
        // Each value comes in a batch of its own, so that one statement is used before and after the change.
        std::thread::sleep(std::time::Duration::from_millis(400));
        Reply::json(json!({ "page": page, "v": values[page], "next": (page < 3).then(|| format!("/{}", page + 1)) }))
    });
    let spider = "start_urls = ['SITE/0']\n[parse]\nfields = { page.json = 'page', v.json = 'v' }\nfollow.url = '{{ this.next }}'\n";
    Project::new().crawl(&format!("{spider}{}", stage(&url, "key = 'page'")), &site, &[]).ok();
    assert_eq!(database.rows("SELECT v FROM t ORDER BY page"), ["1", "2", "日本", "007"]);
}

fn a_locked_table_is_waited_for_aloud_and_not_for_ever(database: &Database) {
    let (site, spider) = chain(3, 1);
    let project = Project::new();
    project.crawl(&format!("{spider}{}", stage(&database.url, "")), &site, &[]).ok();
    let run = database.while_locked(|| project.run(&["s", "-s", "database_timeout=0.5"]));
    assert!(run.exits(1).says("trying again").err.to_lowercase().contains("lock"));

    let running = database.while_locked(|| {
        let running = project.start(&["s", "-s", "database_timeout=100", "--logfile", "log"]);
        wait_until(|| project.path("log").exists() && project.read("log").contains("trying again"));
        running
    });
    running.wait().ok();
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["6"]);
}

fn a_users_column_types_are_filled(database: &Database) {
    let (setup, tags, stored_tags) = match database.engine {
        Engine::Postgres => {
            ("CREATE TYPE size AS ENUM ('s', 'm'); CREATE TABLE t (size size", "text[]", r#"{a,"b \"c\""}"#)
        }
        Engine::MySql => ("CREATE TABLE t (size enum('s', 'm')", "json", r#"["a", "b \"c\""]"#),
        _ => ("CREATE TABLE t (size enum('s', 'm')", "json", r#"["a","b \"c\""]"#),
    };
    database.rows(&format!(
        "{setup}, code char(3), count smallint, price decimal(6, 2), day date, seen timestamp, tags {tags})"
    ));
    let fields =
        ["size", "code", "count", "price", "day", "seen", "tags"].map(|name| format!("{name} = {{ json = '{name}' }}"));
    let good = json!({ "size": "m", "code": 123, "count": "4", "price": 1.5, "day": "2024-03-05T01:00:00+02:00", "seen": "2024-03-05T10:00:00+02:00", "tags": ["a", "b \"c\""] });
    let rows = json!([good, { "code": "long" }, { "count": 1.5 }, { "size": "xl" }, { "seen": "soon" }]);
    let project = Project::new();
    load_into(&project, &fields.join(", "), &stage(&database.url, ""), rows).exits(1).says("1.5 is not a whole number");
    assert_eq!(unsaved_rows(&project).len(), 4);
    assert_eq!(
        database.rows("SELECT * FROM t"),
        [format!("m|123|4|1.50|2024-03-05|2024-03-05 08:00:00|{stored_tags}")]
    );
}

fn a_lost_commit_is_neither_lost_nor_doubled(database: &Database) {
    let (site, spider) = chain(60, 5);
    for keys in ["", "key = 'n'"] {
        let url = database
            .relayed(|commit| [Cut::Nothing, Cut::Answer, Cut::Nothing, Cut::Request, Cut::Nothing][commit % 5]);
        Project::new().crawl(&format!("{spider}{}", stage(&url, keys)), &site, &[]).ok().says("trying again");
        assert_eq!(database.rows("SELECT count(*), count(DISTINCT n) FROM t"), ["300|300"]);
        assert!(database.try_rows("SELECT * FROM crawl_positions").is_err());
        database.rows("DROP TABLE t");
    }
}

fn a_database_that_stays_away_leaves_the_rows_in_a_file(database: &Database) {
    let (site, spider) = chain(100, 5);
    let url = database.relayed(|commit| if commit < 2 { Cut::Nothing } else { Cut::Request });
    let project = Project::new();
    let args = ["-s", "database_timeout=0.2", "-o", "all.jsonl"];
    project.crawl(&format!("{spider}{}", stage(&url, "")), &site, &args).exits(1).says("t.unsaved-");
    let stored = database.rows("SELECT n FROM t").into_iter().map(|n| json!({ "n": n.parse::<u64>().unwrap() }));
    assert_eq!(Vec::from_iter(stored.chain(unsaved_rows(&project))), project.read_jsonl("all.jsonl"));
}

fn a_refused_login_stops_before_the_crawl_and_hides_the_password(database: &Database) {
    let (site, spider) = chain(1, 1);
    let url = database.url.replace("root@", "stranger:hunter2@").replace("postgres@", "stranger:hunter2@");
    let run = Project::new()
        .crawl(&format!("{spider}{}", stage(&url, "")), &site, &["-L", "debug"])
        .exits(1)
        .says("cannot open table t");
    assert!(!run.err.contains("hunter2") && site.hits().is_empty());
}

fn a_killed_job_stores_each_row_once(database: &Database) {
    let (site, spider) = chain(100, 5);
    let project = Project::new();
    project.spider(&format!("{spider}{}", stage(&database.url, "")), &site);
    let args = ["s", "--job", "job"];
    for requests in [2, 25, 14, 31] {
        let (mut running, goal) = (project.start(&args), site.hit_count() + requests);
        wait_until(|| site.hit_count() >= goal || running.has_ended());
        running.signal(Signal::KILL);
        running.wait();
    }
    for before in ["SELECT 1", "SELECT 1", "DROP TABLE t"] {
        database.rows(before);
        project.run(&args).ok();
        assert_eq!(database.rows("SELECT count(*), count(DISTINCT n) FROM t"), ["500|500"]);
    }
}

/// Stands for a job, and for a downloader that the `sql` stage never uses.
struct Worker;

#[async_trait]
impl Checkpoints for Worker {
    fn job_id(&self) -> &str {
        "shared"
    }

    async fn load(&self, _: &str) -> anyhow::Result<Option<String>> {
        unreachable!("a table keeps its own position")
    }

    async fn save(&self, _: &str, _: &str) -> anyhow::Result<()> {
        unreachable!("a table keeps its own position")
    }
}

#[async_trait]
impl Fetch for Worker {
    async fn fetch(&self, _: Request, _: Option<&mut dyn BodySink>) -> Result<Response, Box<Failed>> {
        unreachable!("nothing is downloaded")
    }
}

fn workers_that_replay_one_log_store_each_row_once(database: &Database) {
    let item = |n| Item { kind: "row".into(), fields: serde_json::from_value(json!({ "n": n })).unwrap() };
    let log: Vec<_> = (0..1000).map(item).collect();
    let sql = SqlSpec {
        url: database.url.parse().unwrap(),
        table: "t".into(),
        key: vec![],
        update: None,
        columns: None,
        never_blanked: vec![],
    };
    let specs = [StageSpec { kind: StageKind::Sql(sql), kinds: vec![], when: None }];
    let work = async |step: usize| {
        let (settings, stats, keys) = Default::default();
        let context = Context { settings, stats, keys, fetch: Arc::new(Worker), folder: ".".into() };
        let schemas = vec![ItemSchema { kind: "row".into(), fields: vec![], is_open: true, nested: vec![] }];
        let tables = Pipeline::new(&specs, schemas, context).unwrap().open_tables(Some(Arc::new(Worker))).await;
        let (_, mut table) = tables.unwrap().remove(0);
        for items in log[table.position() as usize..].chunks(step) {
            table.write(items.into()).await.unwrap();
        }
        table.close(crawl::model::Completeness::Whole).await.unwrap().written[0].1
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let written = runtime.block_on(futures_util::future::join_all([7, 33, 50, 64].map(&work)));
    assert_eq!(written.iter().sum::<u64>(), 1000);
    assert_eq!(database.rows("SELECT count(*), count(DISTINCT n) FROM t"), ["1000|1000"]);
}

#[test]
fn an_error_page_displaces_neither_a_stored_file_nor_its_row() {
    let (project, database, site) = (Project::new(), Database::sqlite(), Site::serving("<a href=doc.ashx?id=1>"));
    let files = "start_urls = ['SITE/']\nparse.fields.k = { css = 'a', type = 'url' }
        [[pipelines]]\ntype = 'files'\nfield = 'k'\nstore = 'store'\n";
    let spider = format!("{files}{}", stage(&database.url, "key = 'k'"));
    site.page("/doc.ashx?id=1", Reply::typed("application/pdf", "%PDF-1.7"));
    project.crawl(&spider, &site, &[]).ok();
    site.page("/doc.ashx?id=1", "<!DOCTYPE html><h1>Temporarily unavailable</h1>");
    project.crawl(&spider, &site, &["-s", "files_expires=0"]).exits(4).says("in place of a .pdf file");
    assert_eq!(database.rows("SELECT count(*) FROM t WHERE files LIKE '%.pdf%'"), ["1"]);
}
