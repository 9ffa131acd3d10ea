//! The prompt of `crawl shell`, with its lines piped in, and `crawl view`.

use crate::support::{Project, Run, Running};

const SHOP: &str = "http://demo.crawl.test/";
const FIRST_TITLE: &str = "Who Took the Second Teapot?";

fn shell(project: &Project, place: &str, lines: &[&str]) -> Run {
    project.write("lines.txt", lines.join("\n"));
    let mut command = project.command(&["shell", place]);
    command.stdin(std::fs::File::open(project.path("lines.txt")).unwrap());
    Running::spawn(command).wait()
}

/// A project whose browser copies the file that it is given to standard output.
fn with_browser() -> Project {
    let project = Project::new();
    let folder = project.path("").display().to_string();
    project.with_env("BROWSER", "cat").with_env("TMPDIR", &folder)
}

#[test]
fn answers_css_xpath_and_templates_with_counts() {
    let run =
        shell(&Project::new(), SHOP, &["h1", "", "(count(//article))", "{{ response.status }}", "h3 a::attr(title)"]);
    let run = run.ok().says("1 result\n").says("20 results\n");
    assert_eq!(run.out.lines().take(4).collect::<Vec<_>>(), ["All products", "20", "200", FIRST_TITLE]);
    assert_eq!(run.out.lines().count(), 23);
}

#[test]
fn looks_into_a_record_and_back_out() {
    let run = shell(&Project::new(), SHOP, &[":each article", ".price_color", "h1", ":each", "h1", ":quit", "h1"]);
    assert_eq!(run.ok().says("20 records").says("1 result outside this record").out, "£48.86\nAll products\n");
}

#[test]
fn fetches_relative_links_and_reads_json_with_jmespath() {
    let lines =
        [":fetch catalogue/page-2.html", "li.current", ":fetch /api/books", "total", ":each books", "title", "name"];
    let run = shell(&Project::new(), SHOP, &lines).ok().says("the keys here are id, title");
    assert_eq!(run.out, format!("Page 2 of 10\n200\n{FIRST_TITLE}\n"));
}

#[test]
fn hints_at_why_nothing_matches() {
    for (query, hint) in [
        ("article .price-color", "no class `price-color`; did you mean .price_color?"),
        ("product_pod", "no tag `product_pod`; did you mean .product_pod?"),
        ("article > h3 > img", "`article > h3` has 20 results, but `> img` leaves none"),
        ("//article/a", "`//article` has 20 results, but `/a` leaves none"),
        ("h3 a::attr(src)", "the first has href, title"),
        ("img", "::attr(NAME) reads alt, class, src"),
    ] {
        shell(&Project::new(), SHOP, &[query]).ok().says(hint);
    }
}

#[test]
fn goes_on_after_an_error_but_a_script_then_fails() {
    let run = shell(&Project::new(), SHOP, &["a[", ":fetch ftp://demo.crawl.test/", ":each blink", "h1"]);
    assert_eq!(run.err.matches("error:").count(), 3, "{}", run.err);
    assert_eq!(run.exits(1).out, "All products\n");
}

#[test]
fn a_pages_control_codes_are_shown_and_not_sent() {
    let project = Project::new();
    project.write("page.html", "<p>a\u{1b}]0;b\u{7}</p>").write("page.json", r#"{"\u001b[2J": 1}"#);
    let run = shell(&project, "page.html", &["p", ":all", ":fetch page.json", "missing"]).ok().says(r"\u001b[2J");
    assert_eq!(run.out, "a\\u001b]0;b\\u0007\n".repeat(2));
    assert!(!run.err.contains('\u{1b}'));
}

#[test]
fn view_opens_the_page_without_scripts_and_with_its_base() {
    let project = with_browser();
    let viewed = project.run(&["view", "http://user:secret@demo.crawl.test/app"]).ok().out;
    assert!(viewed.starts_with(
        "\u{feff}<!DOCTYPE html><meta http-equiv=\"Content-Security-Policy\" content=\"script-src 'none'"
    ));
    assert!(viewed.contains("<base href=\"http://demo.crawl.test/app\">") && viewed.contains("<h1>Browse</h1>"));
    assert_eq!(shell(&project, SHOP, &[":fetch app", ":view"]).ok().out, viewed);
}

#[test]
fn view_names_the_file_when_there_is_no_browser() {
    with_browser()
        .with_env("BROWSER", "no-such-browser")
        .run(&["view", SHOP])
        .exits(1)
        .says(".html")
        .says("set BROWSER");
}
