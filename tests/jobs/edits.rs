//! Spiders that are edited between the runs of a job.

use std::time::Duration;

use super::{all, query, run_args};
use crate::support::{Project, Site, TREE, numbers, tree};

for_both_kinds! {
    an_edited_spider_resumes_while_its_callbacks_exist,
    a_table_that_is_added_or_put_back_gets_every_item_once,
    a_table_that_the_job_cannot_fill_is_refused,
    two_tables_of_one_name_keep_their_own_rows,
    added_starts_are_made_and_no_others,
    a_start_with_the_time_in_it_is_made_once,
}

const ROWS: &str = "SELECT n FROM t ORDER BY n";

fn table(file: &str, more: &str) -> String {
    format!("[[pipelines]]\ntype = 'sql'\nurl = 'sqlite:{file}'\ntable = 't'\n{more}\n")
}

fn run_to(project: &Project, site: &Site, job: &str, stages: &str, pages: u64) -> crate::support::Run {
    let limit = format!("closespider_pagecount={pages}");
    project.spider(&format!("{TREE}{stages}"), site).run(&run_args(job, &["-s", &limit]))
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

fn a_table_that_is_added_or_put_back_gets_every_item_once(job: &str) {
    let (project, site) = (Project::new(), tree(60, Duration::ZERO));
    let tables = table("all.db", "") + &table("even.db", "when = 'item.n is even'");
    for (stages, pages) in [("", 10), (&tables, 20), ("", 30), (&tables, 0), (&tables, 0)] {
        run_to(&project, &site, job, stages, pages).ok();
    }
    assert_eq!(query(&project, "all.db", ROWS), all(60));
    assert_eq!(query(&project, "even.db", ROWS), Vec::from_iter((0..60).step_by(2)));
    run_to(&project, &site, job, &tables.replace("is even", "> 5"), 0).exits(2).says("`when` has changed");
}

fn a_table_that_the_job_cannot_fill_is_refused(job: &str) {
    let (project, site) = (Project::new(), tree(20, Duration::ZERO));
    let drop = "[[pipelines]]\ntype = 'drop'\nwhen = 'item.n > 4'\n";
    run_to(&project, &site, job, drop, 10).ok();
    site.forget_hits();
    run_to(&project, &site, job, &(table("t.db", "") + drop), 0).exits(2).says("put its stage last");
    assert_eq!(site.hit_count(), 0);
    run_to(&project, &site, job, &(drop.to_owned() + &table("t.db", "")), 0).ok();
    assert_eq!(query(&project, "t.db", ROWS), all(5));
}

fn two_tables_of_one_name_keep_their_own_rows(job: &str) {
    let (project, site) = (Project::new(), tree(40, Duration::ZERO));
    let (a, b) = (table("a.db", "when = 'item.n > 0'"), table("b.db", ""));
    run_to(&project, &site, job, &(a.clone() + &b), 10).ok();
    run_to(&project, &site, job, &b, 20).ok();
    // The same database under another address.
    run_to(&project, &site, job, &(b.replace("b.db", "./b.db") + &a), 0).ok();
    assert_eq!((query(&project, "a.db", ROWS), query(&project, "b.db", ROWS)), (all(40).split_off(1), all(40)));
}

fn added_starts_are_made_and_no_others(job: &str) {
    let (project, site) = (Project::new(), Site::new());
    site.route("*", |hit| format!("<p>{} {}", hit.target, hit.header("x-language").unwrap_or("-")));
    let run = |starts: &[&str], more: &[&str]| {
        project.spider(&format!("start = [{}]\nparse.fields.text = 'p'", starts.join(", ")), &site);
        project.run(&run_args(job, more)).ok()
    };
    let languages = |path, token| {
        format!(
            "{{ each = ['de', 'fr', 'de'], url = 'SITE/{path}', headers = {{ X-Language = '{{{{ this }}}}', X-Token = '{token}' }} }}"
        )
    };
    let (plain, twice) = ("{ url = 'SITE/plain' }", "{ each = [1, 2], url = 'SITE/twice', dont_filter = true }");
    run(&[plain, twice, &languages("a", 1)], &["-s", "closespider_pagecount=2"]);
    let edited = ["{ url = 'SITE/new', dont_filter = true }", &languages("b", 2), &languages("a", 2), twice, plain];
    for _ in 0..2 {
        run(&edited, &[]);
    }
    let made = ["/a de", "/a fr", "/b de", "/b fr", "/new -", "/plain -", "/twice -", "/twice -"];
    assert_eq!(project.run(&["export", "--job", job]).column("text"), made);
}

fn a_start_with_the_time_in_it_is_made_once(job: &str) {
    let (project, site) = (Project::new(), Site::serving("<h1>0</h1>"));
    project.spider(&TREE.replace("SITE/0", "SITE/?at={{ now() }}"), &site);
    for pause in [Duration::ZERO, Duration::from_secs(1)] {
        std::thread::sleep(pause);
        project.run(&run_args(job, &["-O", "f.jsonl"])).ok();
    }
    assert_eq!(numbers(&project.read_jsonl("f.jsonl")), all(1));
}
