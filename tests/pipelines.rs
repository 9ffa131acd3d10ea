//! The `set`, `drop`, `dedupe` and `exec` stages, and mistakes in `[[pipelines]]`.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Run, Site};

const ROWS: &str = "start_urls = ['SITE/']
[parse]
each = { json = '@' }
fields = { id = { json = 'id' }, likes = { json = 'likes' } }
";

fn run(stages: &str, rows: Value, args: &[&str]) -> Run {
    Project::new().crawl(&format!("{ROWS}{stages}"), &Site::serving(Reply::json(rows)), args)
}

fn through(script: &str, count: u64, args: &[&str]) -> Run {
    let project = Project::new();
    project.write("spiders/stage.sh", script);
    let spider = format!("{ROWS}[[pipelines]]\ntype = 'exec'\ncommand = ['sh', 'stage.sh']");
    let site = Site::serving(Reply::json((0..count).map(|id| json!({ "id": id })).collect()));
    project.crawl(&spider, &site, &[&["--allow-exec"], args].concat())
}

#[test]
fn stages_run_in_order_and_count_what_they_drop() {
    let stages = r#"
        [[pipelines]]
        type = "set"
        fields = { likes = "{{ item.likes * 2 }}", label = "{{ item.id }}: {{ item.likes }}" }
        [[pipelines]]
        type = "drop"
        when = "item.likes < 5"
        reason = "unloved"
        [[pipelines]]
        type = "dedupe"
        key = ["id", "likes"]
        [[pipelines]]
        type = "set"
        remove = ["id", "likes"]
    "#;
    let rows = [("a", 1), ("b", 3), ("b", 3), ("b", 4)].map(|(id, likes)| json!({ "id": id, "likes": likes }));
    let run = run(stages, json!(rows), &["-o", "-:csv"]).ok().says("unloved");
    assert_eq!(run.out, "label\r\nb: 6\r\nb: 8\r\n");
    let counts = ["item_dropped_count", "item_dropped_reasons_count/unloved", "item_dropped_reasons_count/duplicate"];
    assert_eq!(counts.map(|key| run.stats[key].as_u64().unwrap()), [2, 1, 1]);
}

#[test]
fn dedupe_keeps_null_keys_and_each_stage_has_its_own() {
    let stages = "[[pipelines]]\ntype = 'dedupe'\nkey = 'id'\n[[pipelines]]\ntype = 'dedupe'\nkey = 'likes'";
    let rows = json!([{ "id": 1, "likes": 2 }, { "id": 2, "likes": 1 }, {}, {}, { "id": 3, "likes": 1 }]);
    assert_eq!(run(stages, rows, &[]).column("id"), [json!(1), json!(2), Value::Null, Value::Null]);
}

#[test]
fn kind_and_when_choose_the_items() {
    let stages = r#"
        [[pipelines]]
        type = "set"
        when = "item.id == 2"
        fields.likes = { value = "many" }
        [[pipelines]]
        type = "drop"
        kind = "page"
        [parse_page]
        kind = "page"
        fields.id = { value = 0 }
    "#;
    let run = run(&format!("also = 'parse_page'\n{stages}"), json!([{ "id": 1 }, { "id": 2 }]), &[]);
    assert_eq!(run.items(), [json!({ "id": 1, "likes": null }), json!({ "id": 2, "likes": "many" })]);
}

#[test]
fn mistakes_are_shown_at_their_line() {
    let sql = "type = 'sql'\nurl = 'sqlite:a.db'\ntable = 't'";
    for (stage, hint) in [
        ("type = 'dedup'", "`dedupe`"),
        ("type = 'dedupe'\nkey = 'ids'", "`id`"),
        ("type = 'dedupe'\nkeys = 'id'", "`key`"),
        ("type = 'dedupe'\nkey = 'id'\nkind = 'book'", "kind"),
        ("type = 'set'\nremove = 'id'\n[[pipelines]]\ntype = 'dedupe'\nkey = 'id'", "`id`"),
        ("type = 'drop'", "`when`"),
        ("type = 'files'\nfield = 'like'\nstore = 'a'", "`likes`"),
        ("type = 'images'\nfield = 'id'\nstore = 'a'\nthumbs = { '../up' = [1, 1] }", "folder"),
        ("type = 'exec'\ncommand = ['cat']", "--allow-exec"),
        ("type = 'sql'\nurl = 'books.db'\ntable = 't'", "sqlite:"),
        (&format!("{sql}\nkey = 'id'\ncolumns = ['likes']"), "column"),
        (&format!("{sql}\nupdate = 'likes'"), "`key`"),
    ] {
        run(&format!("[[pipelines]]\n{stage}"), json!([]), &[]).exits(2).says("s.toml:").says(hint);
    }
}

#[test]
fn exec_rewrites_and_drops_items_in_order() {
    let script = r#"while read -r line; do case $line in *:1,*) echo null ;; *) echo "{\"was\": $line}" ;; esac; done"#;
    let run = through(script, 2000, &[]);
    let ids: Vec<_> = run.items().iter().map(|item| item["was"]["id"].as_u64().unwrap()).collect();
    assert_eq!(ids, Vec::from_iter((0..2000).filter(|&id| id != 1)));
    assert_eq!(run.stats["item_dropped_reasons_count/exec"], 1);
}

#[test]
fn exec_gets_later_lines_before_it_has_answered() {
    let script = r#"read -r a; read -r b; read -r c; printf '%s\n' "$a" "$b" "$c""#;
    assert_eq!(through(script, 3, &[]).column("id"), [0, 1, 2]);
}

#[test]
fn a_programs_own_fields_reach_a_csv() {
    let run =
        through(r#"while read -r line; do echo '{"id": 7, "extra": [{"a": 1}]}'; done"#, 1, &["-o", "-:csv"]).ok();
    assert_eq!(run.out, "id,likes,extra\r\n7,,\"[{\"\"a\"\":1}]\"\r\n");
}

#[test]
fn a_program_that_misbehaves_is_named_with_its_fault() {
    for (script, timeout, fault) in [
        ("read -r line; echo 'no such key' >&2; exit 3", 60, "exit status: 3); it last said: no such key"),
        ("read -r line", 60, "ended before it had answered"),
        ("while read -r line; do echo checking; done", 60, "\"checking\""),
        ("cat; echo done", 60, "more lines than it was given"),
        ("cat; exit 1", 60, "exit status: 1"),
        ("sort", 1, "flush"),
        ("sleep 600", 1, "gave no answer"),
    ] {
        through(script, 2, &["-s", &format!("exec_timeout={timeout}")]).exits(1).says("`sh stage.sh`").says(fault);
    }
    let missing = "[[pipelines]]\ntype = 'exec'\ncommand = ['./missing']";
    run(missing, json!([]), &["--allow-exec"]).exits(1).says("cannot start `./missing`");
}
