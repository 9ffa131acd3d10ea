//! Whole messages, as a user reads them. After changing one, run these with `INSTA_UPDATE=always` and read the diff.

use insta::assert_snapshot;
use regex::Regex;

use crate::support::{Project, Reply, Run, Site, links};

const SHOP: &str = r#"start_urls = "SITE/"
parse.follow = { css = "a", callback = "parse_item" }
parse_item.fields = { name = "h1", price = { css = "b", type = "decimal" } }
"#;
/// Keeps the summary, and fixes the order of its examples.
const QUIET: &[&str] = &["-O", "f.csv", "-s", "concurrent_requests=1"];

/// The exit code and standard error, without what differs from run to run.
fn shown(run: &Run) -> String {
    let varying = [
        (r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "DATE"),
        (r"http://127\.0\.0\.1:\d+", "SITE"),
        (r" +\d+\.\d\d s( \([\d,]+ pages?/s\))?", " TIME"),
        (r" +time\n", " time\n"),
    ];
    let fix = |text: String, (pattern, name): (&str, &str)| {
        Regex::new(pattern).unwrap().replace_all(&text, name).into_owned()
    };
    format!("exit {}\n{}", run.code.unwrap(), varying.into_iter().fold(run.err.clone(), fix))
}

fn shop(hrefs: &[&str]) -> Site {
    let site = Site::serving(links(hrefs));
    site.page("/mug", "<h1>Mug</h1><b>5.00</b>").page("/cup", "<h1>Cup</h1><b>ask us</b>");
    site.page("/private", Reply::status(403)).page("/down", Reply::status(503));
    site
}

#[test]
fn summaries() {
    let summary =
        |hrefs: &[&str], more: &str| shown(&Project::new().crawl(&format!("{SHOP}{more}"), &shop(hrefs), QUIET));
    assert_snapshot!("success", summary(&["/mug", "/mug", "/gone", "mailto:shop@example.test"], ""));
    assert_snapshot!("gaps", summary(&["/mug", "/private", "/down"], ""));
    assert_snapshot!(
        "unmet",
        summary(&["/mug", "/cup"], "expect = { min_items = 3, max_errors = 0, filled.price = 0.9 }")
    );
    assert_snapshot!("no_items", summary(&[], ""));
    let alarm = "middlewares = [{ on = 'response', when = \"'ask us' in response.text\", action = 'fail', reason = 'prices are hidden' }]";
    assert_snapshot!("alarm", summary(&["/mug", "/cup"], alarm));
    assert_snapshot!(
        "nothing_crawled",
        shown(&Project::new().crawl(&SHOP.replace("SITE/", "SITE/private"), &shop(&[]), QUIET))
    );
}

#[test]
fn a_fall_since_the_last_run() {
    let (project, spider) = (Project::new(), format!("{SHOP}expect.max_drop = 0.4"));
    project.crawl(&spider, &shop(&["/mug", "/mug?2"]), QUIET).ok();
    assert_snapshot!("max_drop", shown(&project.crawl(&spider, &shop(&["/cup"]), QUIET)));
}

#[test]
fn the_table_of_verdicts() {
    let (project, good, bad) = (Project::new(), shop(&["/mug"]), shop(&["/mug", "/private"]));
    project.write("spiders/mugs.toml", SHOP.replace("SITE", &good.url));
    project.write("spiders/cups.toml", SHOP.replace("SITE", &bad.url)).write("spiders/typo.toml", "start_url = 'x'");
    assert_snapshot!("several", shown(&project.run(&["run", "--all", "-j", "1", "-O", "%(name)s.csv"])));
}

#[test]
fn mistakes_in_a_spider_file() {
    let mistakes = [
        "parse.fields.name = ",
        "parse.feilds.name = 'h1'",
        "parse.fields.name = 'h1 >'",
        "parse.fields.name = '//h1[@id='",
        "parse.fields.name = { css = 'h1', type = 'integr' }",
        "parse.fields.name = { css = 'h1', re = '(' }",
        "parse.fields.name = '{{ respons.url }}'",
        "parse.fields.name = '{{ response.url | uppper }}'",
        "parse.follow = { css = 'a', callback = 'parse_itme' }\nparse_item.fields.name = 'h1'",
        "parse.fields.name = 'h1'\nsettings.download_dealy = 1",
        "parse.fields.name = 'h1'\nexpect.filled.nmae = 0.5",
        "parse.fields.name = 'h1'\nexpect.max_drop = 50",
        "parse.fields.name = 'h1'\nmiddlewares = [{ on = 'response', action = 'abort' }]",
    ];
    let project = Project::new();
    let message = |mistake| {
        shown(
            &project
                .write("spiders/s.toml", format!("start_urls = 'http://demo.crawl.test/'\n{mistake}\n"))
                .run(&["s"]),
        )
    };
    assert_snapshot!("spider_file", mistakes.map(message).join("\n"));
}

#[test]
fn mistakes_on_the_command_line() {
    let project = Project::new();
    project.spider(SHOP, &Site::new());
    let mistakes: [&[&str]; 6] = [
        &["s", "-O", "items"],
        &["s", "-s", "retry_times=often"],
        &["s", "-a", "shop=1"],
        &["s", "--retry-failed"],
        &["s", "--stats", "spiders"],
        &["run", "--all", "-O", "items.csv"],
    ];
    let message = |args: &[&str]| format!("$ crawl {}\n{}", args.join(" "), shown(&project.run(args)));
    assert_snapshot!("command_line", mistakes.map(message).join("\n"));
}
