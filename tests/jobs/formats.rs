//! The jobs that each release stored, in `fixtures/formats`, open whole.

use serde_json::json;

use super::{fixture, query};
use crate::support::Project;

const FORMATS: [u32; 2] = [1, 2];

/// Reads the stored job of `shop.toml`, finishes it, and compares the result with that of one whole crawl.
fn resumes(project: &Project, job: &str) {
    let (spider, fresh) = (include_str!("../../fixtures/formats/shop.toml"), Project::new());
    let items = fresh.write("shop.toml", spider).run(&["shop.toml", "-o", "-:jsonl"]).items();
    let status = || project.run(&["status", "--job", job, "--json"]).items().remove(0);
    assert_eq!(project.run(&["export", "--job", job]).items(), items[..17]);
    assert_eq!((&status()["pages"], &status()["waiting"]), (&json!(6), &json!(1)));

    // The first table is filled from the rows that the job logged for it, and the added one from the items.
    project.write("shop.toml", format!("{spider}[[pipelines]]\ntype = 'sql'\nurl = 'sqlite:t.db'\ntable = 'added'"));
    project.run(&["shop.toml", "--job", job, "-O", "f.jsonl"]).ok().says("11 pages, 5 of them fetched by this run");
    assert_eq!(status()["failed"][0]["url"], "http://demo.crawl.test/no-such-page");
    project.run(&["shop.toml", "--job", job, "-O", "f.jsonl", "--retry-failed"]).ok().says("1 of them fetched");
    assert_eq!(project.read_jsonl("f.jsonl"), items);
    let counts = "SELECT count(*) FROM t UNION ALL SELECT count(*) FROM added";
    assert_eq!(query(project, "t.db", counts), [200, items.len() as u64]);
    assert_eq!((status()["failed"].as_array().unwrap().len(), &status()["failed"][0]["kind"]), (1, &json!("http")));
}

#[test]
fn a_folder_of_each_format_resumes() {
    for format in FORMATS {
        resumes(Project::new().write("job/job.sqlite", fixture(&format!("shop-{format}.sqlite"))), "job");
    }
    let project = Project::new();
    let run = project.write("job/job.sqlite", fixture("job-1.sqlite")).run(&["books", "--job", "job"]);
    assert_eq!(run.says("10 pages, 9 of them fetched by this run").items(), Project::new().run(&["books"]).items());
}

#[test]
#[cfg(feature = "redis")]
#[ignore = "needs redis-server"]
fn a_redis_job_of_each_format_resumes() {
    for format in FORMATS {
        let redis = crate::support::Redis::start();
        redis.load(&fixture(&format!("shop-{format}.redis")));
        resumes(&Project::new(), &redis.url);
    }
}

#[test]
fn a_job_of_a_later_format_is_refused() {
    let project = Project::new();
    project.run(&["books", "--job", "job"]).ok();
    query(&project, "job/job.sqlite", "UPDATE facts SET value = json_set(value, '$.format', 99) WHERE name = 'info'");
    project.run(&["books", "--job", "job"]).exits(1).says("use a newer crawl");
}
