//! JSON that is read a record at a time, and JSON Lines with bad lines.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Site};

/// Enough to make over a megabyte.
const MANY: usize = 1200;

fn records(count: usize) -> Vec<Value> {
    (0..count).map(|id| json!({"id": id, "tags": ["a", "b"], "text": "x".repeat(1000)})).collect()
}

#[test]
fn a_large_document_reads_like_a_small_one() {
    for count in [3, MANY] {
        let by_id: Value = records(count).into_iter().map(|record| (record["id"].to_string(), record)).collect();
        let site = Site::serving(Reply::json(json!({"shop": {"name": "s"}, "rows": records(count), "by_id": by_id})));
        let spider = r#"
            start_urls = "SITE/"
            [parse]
            page = { all = { json = "@" }, odd = { json = "rows[?id == `1`].id" } }
            each = { json = "rows[*]" }
            [parse.fields]
            id = { json = "id" }
            tag = "{{ page.all.by_id[id].tags[-1] }}{{ page.all.shop.name }}{{ page.odd[0] }}"
            last = "{{ [page.all.rows[-1].id + 1, page.all.by_id | length, page.all.rows[9999], page.all | list] }}"
        "#;
        let last = json!([count, count, null, ["shop", "rows", "by_id"]]);
        let expected: Vec<_> = (0..count).map(|id| json!({"id": id, "tag": "bs1", "last": last})).collect();
        assert_eq!(Project::new().crawl(spider, &site, &[]).ok().items(), expected);
    }
}

#[test]
fn bad_lines_are_a_gap_that_costs_no_good_line() {
    for count in [3, MANY] {
        let mut lines: Vec<_> = records(count).iter().map(Value::to_string).collect();
        lines.insert(2, "oops".into());
        let site = Site::serving(Reply::typed("application/json", lines.join("\n") + "\n{\"id\":"));
        let spider = "start_urls = 'SITE/'\nparse.each = { json = '@' }\nparse.fields.id = { json = 'id' }";
        let run = Project::new().crawl(spider, &site, &[]).exits(4);
        let run = run.says(&format!("2 of {} lines left out", count + 2)).says("at line 3");
        assert_eq!(run.out, (0..count).map(|id| format!("{}\n", json!({"id": id}))).collect::<String>());
    }
}
