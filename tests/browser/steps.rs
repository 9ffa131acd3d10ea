//! Steps, and reading the whole document.

use std::path::Path;

use serde_json::json;

use crate::support::{Hit, Project, Reply, Run, Site};

const ROWS: &str = "parse.fields = { file = '{{ meta.page }}', rows = { css = '.row', join = ' ' } }\n";

/// Renders every page in that folder of fixtures/browser. Its first two lines give its `render` and the text of its
/// rows, in which `0..3` stands for `0 1 2`.
fn check_pages(folder: &str) {
    let (site, mut spider, mut expected) = (Site::new(), ROWS.to_owned(), Vec::new());
    site.route("/api", |hit: &Hit| {
        let from: u32 = hit.query("from").unwrap().parse().unwrap();
        Reply::json((from..(from + 10).min(45)).collect())
    });
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/browser").join(folder).read_dir().unwrap() {
        let path = file.unwrap().path();
        let (name, html) = (path.file_name().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
        let comments: Vec<_> = html.lines().take(2).map(|line| &line[5..line.len() - 4]).collect();
        let words = comments[1].split(' ').flat_map(|word| match word.split_once("..") {
            Some((from, to)) => (from.parse::<u32>().unwrap()..to.parse().unwrap()).map(|n| n.to_string()).collect(),
            None => vec![word.to_owned()],
        });
        expected.push(json!({ "file": name, "rows": words.collect::<Vec<_>>().join(" ") }));
        spider += &format!("[[start]]\nurl = 'SITE/{name}'\nmeta.page = '{name}'\n{}\n", comments[0]);
        site.page(&format!("/{name}"), html.clone());
    }
    let items = Project::new().crawl(&spider, &site, &["-s", "browser_tabs=2"]).ok().items();
    let wrong: Vec<_> = items.iter().filter(|item| !expected.contains(item)).map(|item| item.to_string()).collect();
    assert!(wrong.is_empty() && items.len() == expected.len(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_is_read_only_when_its_pending_work_is_done() {
    check_pages("quiet");
}

#[test]
#[ignore = "needs Chromium"]
fn shadow_roots_and_frames_are_part_of_the_document() {
    check_pages("document");
}

#[test]
#[ignore = "needs Chromium"]
fn steps_act_as_a_person_would() {
    check_pages("steps");
}

#[test]
#[ignore = "needs Chromium"]
fn scrolling_gives_every_row_once_and_in_order() {
    check_pages("scroll");
}

fn render(render: &str, site: &Site, args: &[&str]) -> Run {
    Project::new().crawl(&format!("{ROWS}[[start]]\nurl = 'SITE/'\nrender = {render}"), site, args)
}

#[test]
fn a_wrong_step_is_refused_before_the_crawl() {
    for (step, message) in [
        ("clik = 'a'", "did you mean `click`"),
        ("with = 'a'", "a step needs one of"),
        ("click = 'a', press = 'Enter'", "cannot go with"),
        ("fill = 'a'", "`fill` needs `with`"),
        ("fill = 'a', with = 'b', repeat = true", "`repeat` cannot go with `fill`"),
        ("press = 'Entr'", "did you mean `Enter`"),
        ("scroll = 'down'", "\"end\" or a number"),
        ("click = 'a['", "invalid CSS"),
    ] {
        render(&format!("{{ steps = [{{ {step} }}] }}"), &Site::new(), &[]).exits(2).says(message).says("s.toml:4");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_step_that_cannot_be_done_fails_with_its_line() {
    let site = Site::serving("<p class=row>x</p><select><option>Oak</select><a href=/?2>Next</a>");
    for (step, message) in [
        ("click = '#nothing', repeat = true", "matched nothing"),
        ("select = 'select', with = 'Elm'", "has no option \"Elm\""),
        ("script = 'missing()'", "missing is not defined"),
        ("click = 'a', repeat = true", "loaded another page"),
    ] {
        let run = render(&format!("{{ steps = [\n{{ press = 'Tab' }},\n{{ {step} }}] }}"), &site, &[]);
        assert!(run.code != Some(0) && run.out.is_empty());
        run.says("s.toml:6").says(message);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn requests_that_differ_only_in_their_steps_are_all_made() {
    let site = Site::serving("<input oninput='out.textContent = value'><p id=out class=row>");
    let spider =
        "[[start]]\nurl = 'SITE/'\neach = ['a', 'b']\nrender.steps = [{ fill = 'input', with = '{{ this }}' }]";
    let project = Project::new();
    for blank_lines in ["", "\n\n"] {
        site.forget_hits();
        let run = project.crawl(&format!("{ROWS}{blank_lines}{spider}"), &site, &["-s", "httpcache_enabled=true"]).ok();
        assert!(run.column("rows").contains(&json!("a")) && run.column("rows").contains(&json!("b")));
        assert_eq!(site.pages().is_empty(), !blank_lines.is_empty(), "moving a step must not empty the cache");
    }
}

const MORE: &str = "<button onclick=more()>More</button><script>let n = 0; async function more() {
    const text = await (await fetch('/api?n=' + n++)).json();
    document.body.insertAdjacentHTML('beforeend', `<p class=row>${text}`) }</script>";

#[test]
#[ignore = "needs Chromium"]
fn a_page_that_outgrows_our_limit_is_a_gap_and_one_that_meets_the_spiders_is_not() {
    let site = Site::serving(MORE);
    site.route("/api", |hit: &Hit| Reply::json(json!([hit.query("n")])));
    let run = render("{ steps = [{ click = 'button', repeat = 3 }] }", &site, &[]).ok();
    assert_eq!(run.column("rows"), ["0 1 2"]);
    let run = render("{ steps = [{ click = 'button', repeat = true }] }", &site, &["-s", "download_timeout=20"]);
    assert!(run.exits(4).says("still growing").out.contains("0 1"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_whose_request_for_more_fails_is_a_gap() {
    let site = Site::serving(MORE);
    site.route(
        "/api",
        |hit: &Hit| if hit.target.ends_with("=0") { Reply::json(json!([0])) } else { Reply::status(503) },
    );
    let run = render("{ steps = [{ click = 'button', repeat = true }] }", &site, &["-s", "retry_times=0"]);
    assert!(run.exits(4).says("request for more failed").out.contains("\"0\""));
}
