//! Exit 0 means that the result is whole: each rule that decides the verdict, from both sides.

use std::io::Read;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Project, Redis, Reply, Running, Site, TREE, in_turn, links, tree, wait_until};

const SHOP: &str =
    "start_urls = 'SITE/'\nparse.follow = { css = 'a', callback = 'parse_item' }\nparse_item.fields.name = 'h1'\n";
const RULES: &str = "start_urls = 'SITE/'\nrules = [{ callback = 'parse_item' }]\nparse_item.fields.name = 'h1'\n";
const ROWS: &str = "start_urls = 'SITE/'\nparse.each = 'li'\nparse.fields.name = 'b'\n";
const EVERY_PAGE: &str = "start_urls = 'SITE/'\nparse = { follow = 'a', fields.text = 'p' }\n";

/// A page that links to `good` products, and to `bad` more that answer with `status`.
fn shop(good: usize, bad: usize, status: u16) -> Site {
    let site = Site::serving(links(0..good + bad));
    site.route("*", move |hit| match hit.target[1..].parse::<usize>().unwrap() < good {
        true => "<h1>Mug</h1>".into(),
        false => Reply::status(status),
    });
    site
}

#[test]
fn a_status_is_a_gap_unless_it_means_that_the_page_is_absent() {
    for (status, expect, code) in [
        (404, "", 0),
        (410, "", 0),
        (403, "", 4),
        (400, "", 4),
        (501, "", 4),
        (403, "expect.absent = [403]", 0),
        (404, "expect.absent = []", 4),
        (403, "expect.max_failed = 1", 0),
    ] {
        let run = Project::new().crawl(&format!("{SHOP}{expect}"), &shop(2, 1, status), &[]).exits(code);
        assert_eq!(run.stats["exit_code"], code);
    }
    Project::new().crawl(&format!("{SHOP}expect.absent = [4040]"), &shop(1, 0, 0), &[]).exits(2).says("an HTTP status");
}

#[test]
fn the_errors_of_a_cdn_are_retried() {
    let site = Site::new();
    site.route("/", in_turn([Reply::status(520), Reply::status(527), "<p>x".into()]));
    Project::new().crawl(EVERY_PAGE, &site, &[]).ok();
}

#[test]
fn refused_links_of_rules_are_gaps_only_when_they_are_many() {
    for (good, bad, status, code) in
        [(1, 3, 403, 0), (1, 4, 403, 4), (76, 4, 401, 0), (75, 4, 401, 4), (99, 1, 429, 4), (99, 1, 501, 4)]
    {
        Project::new().crawl(RULES, &shop(good, bad, status), &[]).exits(code).says(&format!("HTTP {status}"));
    }
}

#[test]
fn a_redirect_loop_loses_a_page_and_a_redirect_to_another_scheme_does_not() {
    let site = shop(2, 0, 0);
    site.page("/1", Reply::redirect("/1"));
    Project::new().crawl(SHOP, &site, &[]).exits(4).says("redirect_max_times");
    Project::new().crawl(RULES, &site, &[]).ok().says("link refused");
    site.page("/1", Reply::redirect("mailto:shop@example.test"));
    Project::new().crawl(SHOP, &site, &[]).ok();
}

#[test]
fn a_job_remembers_refusals_until_they_are_retried() {
    let (project, site) = (Project::new(), shop(1, 4, 403));
    for _ in 0..2 {
        project.crawl(RULES, &site, &["--job", "job"]).exits(4).says("4  links refused: HTTP 403").says(&site.url);
    }
    site.page("*", "<h1>Mug</h1>");
    project.crawl(RULES, &site, &["--job", "job", "--retry-failed"]).ok().says("4  of the failures above");
}

#[test]
fn a_start_that_is_dropped_with_its_fields_is_named() {
    let spider = "parse.fields.title = 'h1'
        start = [{ each = \"{{ ['N#4', 'N#10'] }}\", url = 'SITE/{{ this }}', fields.code = '{{ this }}' }]";
    let site = Site::new();
    site.page("*", "<h1>Mug</h1>");
    Project::new().crawl(spider, &site, &[]).ok().says("1  link with fields dropped").says("/N#10");
}

#[test]
fn a_spider_with_fields_must_find_an_item() {
    let (project, site) = (Project::new(), Site::serving("<p>Back soon"));
    project.write("f.json", "[0]");
    project.crawl(ROWS, &site, &["-O", "f.json"]).exits(3).says("min_items = 0").says("`each` matched nothing");
    project.crawl(SHOP, &site, &["-O", "f.json"]).exits(3).says("no link led to a callback");
    project.crawl(SHOP, &shop(0, 2, 404), &["-O", "f.json"]).exits(3).says("do not exist");
    project.crawl(SHOP, &shop(0, 2, 404), &["-O", "f.json", "-s", "closespider_pagecount=1"]).ok();
    assert_eq!(project.read("f.json"), "[0]");
    project.crawl(SHOP, &shop(0, 2, 403), &[]).exits(4);
    let required = "start_urls = 'SITE/'\nparse.fields.name = { css = 'h1', required = true }";
    project.crawl(required, &site, &[]).exits(3).says("lacked a required field");
    project.crawl(&format!("{ROWS}expect.min_items = 0"), &site, &[]).ok();
}

#[test]
fn items_that_are_turned_down_on_purpose_count_as_found() {
    let site = Site::serving("<li><b>old</b><a href=/old>x</a>");
    site.page("/old", "").page("/map.xml", Reply::typed("text/xml", "<urlset><url><loc>/old</loc></url></urlset>"));
    let follow = "start_urls = 'SITE/'\nparse_item = { each = 'li', fields.name = 'b' }\n[[parse.follow]]\n\
                  each = 'li'\ncss = 'a'\ncallback = 'parse_item'\nwhen = 'false'\n";
    for spider in [
        &format!("{ROWS}parse.when = \"name == 'new'\""),
        &format!("{ROWS}pipelines = [{{ type = 'drop', when = 'true' }}]"),
        "sitemap_urls = 'SITE/map.xml'\nsitemap_filter = 'false'\nparse.fields.name = 'h1'",
        "start_urls = 'SITE/'\nparse.follow = { css = 'a', errback = 'parse_error' }\nparse_error.fields.why = '{{ error.kind }}'",
        follow,
    ] {
        assert!(Project::new().crawl(spider, &site, &[]).items().is_empty(), "{spider}");
    }
    Project::new().crawl(&format!("{follow}[[parse.follow]]\ncss = 'a'\ncallback = 'parse_item'"), &site, &[]).exits(3);
}

#[test]
fn a_finished_job_still_has_its_items() {
    let (project, site) = (Project::new(), Site::serving("<li><b>a</b><li>"));
    for _ in 0..2 {
        assert_eq!(project.crawl(ROWS, &site, &["--job", "job"]).ok().stats["filled/name"], 0.5);
    }
}

#[test]
fn a_middleware_fails_the_crawl_from_any_place() {
    let (project, site) = (Project::new(), Site::serving("<li><b>a</b>"));
    project.write("f.json", "[0]");
    for on in ["request", "response", "output"] {
        let spider = |when| {
            format!("{ROWS}middlewares = [{{ on = '{on}', when = '{when}', action = 'fail', reason = 'it moved' }}]")
        };
        project.crawl(&spider(true), &site, &["-O", "f.json"]).exits(3).says("it moved, at http");
        project.crawl(&spider(false), &site, &[]).ok();
    }
    assert_eq!(project.read("f.json"), "[0]");
}

#[test]
fn a_duplicate_that_loses_something_is_named() {
    let site = Site::serving("<li><b>One</b><a href=/author></a><a href=/author></a></li><i><a href=/next></a></i>");
    site.page("/author", "<h1>A</h1>").page("/next", "<li><b>Two</b><a href=/author></a>");
    let spider = |more: &str| {
        format!(
            "start_urls = 'SITE/'\nparse_author.fields.author = 'h1'\nparse_other.fields.x = 'h1'\n\
             parse.follow = [{{ each = 'li', css = 'a', callback = 'parse_author', fields.book = 'b' }}, {more}]"
        )
    };
    assert!(!Project::new().crawl(&spider(""), &site, &[]).ok().err.contains("dont_filter"));
    Project::new().crawl(&spider("'i a'"), &site, &[]).ok().says("1  link with fields dropped").says("dont_filter");
    for link in ["css = 'li a'", "url = '{{ response.url }}'"] {
        let other = spider(&format!("{{ {link}, callback = 'parse_other' }}"));
        Project::new().crawl(&other, &site, &[]).ok().says("to another callback").says("dont_filter");
    }
}

#[test]
fn links_left_out_by_extension_or_scheme_are_named_if_the_spider_chose_them() {
    let site = Site::serving(links(["/a.pdf", "ftp://files.test/b.txt", "/page"]));
    site.page("*", "<h1>x</h1>");
    let run = Project::new().crawl(RULES, &site, &[]).ok();
    assert_eq!((&run.stats["links/denied_extension"], &run.stats["links/other_scheme"]), (&json!(1), &json!(1)));
    assert!(!run.err.contains("a.pdf") && !run.err.contains("b.txt"), "{}", run.err);
    let chosen = RULES.replace("[{", "[{ allow = 'pdf|txt|page',");
    Project::new().crawl(&chosen, &site, &[]).ok().says("deny_extensions").says("a.pdf").says("b.txt");
    let taken_later = chosen.replace("}]", "}, { allow = 'pdf', deny_extensions = [] }]");
    assert!(!Project::new().crawl(&taken_later, &site, &[]).ok().err.contains("deny_extensions"));
    Project::new().crawl(SHOP, &site, &[]).ok().says("scheme").says("ftp://files.test/b.txt");
}

#[test]
fn session_ids_and_repeating_paths_do_not_trap_a_crawl() {
    let (site, ids) = (Site::new(), AtomicUsize::new(0));
    site.page("/", Reply::redirect("/;jsessionid=first"));
    site.route("*", move |_| links(["a", "b"].map(|page| format!("/{page};jsessionid={}", ids.fetch_add(1, SeqCst)))));
    assert_eq!(Project::new().crawl(EVERY_PAGE, &site, &[]).items().len(), 3);

    let site = Site::new();
    site.page("*", links(["shop/all/"]));
    assert_eq!(Project::new().crawl(EVERY_PAGE, &site, &[]).says("repeats itself").items().len(), 6);
}

#[test]
fn a_refresh_is_followed_only_if_it_is_quick() {
    let site = Site::new();
    site.page("/new", "<p>new");
    for (delay, text) in [(0, "new"), (9, "new"), (30, "old")] {
        let in_header = Reply::from("<p>old").header("Refresh", format!("{delay}; url=/new"));
        for page in [in_header, format!("<meta http-equiv=refresh content='{delay};url=/new'><p>old").into()] {
            site.page("/", page);
            assert_eq!(Project::new().crawl(EVERY_PAGE, &site, &[]).column("text"), [text]);
        }
    }
}

#[test]
fn an_inserted_delimiter_does_not_cut_a_path_short() {
    for (url, value, target) in [
        ("SITE/tags/{{ this }}/top", "C#", "/tags/C%23/top"),
        ("SITE/{{ this }}.html?x=1", "why?", "/why%3F.html?x=1"),
        ("SITE/{{ this }}", "list?page=2", "/list?page=2"),
        ("SITE/{{ this }}&n={{ 3 }}", "list?page=2", "/list?page=2&n=3"),
        ("SITE/list{{ this }}page=2", "?", "/list?page=2"),
    ] {
        let site = Site::new();
        site.page("*", "<p>x");
        let spider = format!("start = {{ each = ['{value}'], url = '{url}' }}\nparse.fields.text = 'p'");
        Project::new().crawl(&spider, &site, &[]).ok();
        assert_eq!(site.targets(), [target]);
    }
}

#[test]
fn xml_that_stops_inside_an_element_is_a_gap_and_gives_no_half_item() {
    let spider = "start_urls = 'SITE/'\nparse = { format = 'xml', each = 'item', fields.title = 'title' }";
    for (end, code, items) in
        [("<item><title>Cut sho", 4, 1), ("", 4, 1), ("<item><title>a<br>b</title></item></channel></rss>", 0, 2)]
    {
        let feed = format!("<rss><channel><item><title>One</title></item>{end}");
        let run =
            Project::new().crawl(spider, &Site::serving(Reply::typed("application/rss+xml", feed)), &[]).exits(code);
        assert_eq!(run.out.lines().count(), items, "{end}");
    }
}

#[test]
fn busy_pages_hold_off_neither_a_signal_nor_a_time_limit() {
    let site = Site::new();
    site.page("*", "<p>x".repeat(30_000));
    let endless = "{% for a in range(900) %}{% for b in range(900) %}{% endfor %}{% endfor %}{{ index }}";
    let spider = format!(
        "start = {{ each = '{{{{ range(64) }}}}', url = 'SITE/{{{{ this }}}}' }}\nparse = {{ each = 'p', fields.x = '{endless}' }}"
    );
    let project = Project::new();
    let mut running = project.spider(&spider, &site).start(&["s"]);
    wait_until(|| !site.pages().is_empty());
    std::thread::sleep(Duration::from_millis(300));
    running.signal(Signal::TERM);
    running.wait().exits(130);
    assert_eq!(
        project.crawl(&spider, &site, &["-s", "closespider_timeout=0.5"]).stats["finish_reason"],
        "closespider_timeout"
    );
}

#[test]
fn a_reader_that_stalls_does_not_hold_off_a_signal() {
    let (project, site) = (Project::new(), tree(100_000, Duration::ZERO));
    project.spider(&TREE.replace("follow =", "fields.filler = \"{{ range(20000) | join }}\", follow ="), &site);
    let mut command = project.command(&["s", "-o", "-", "-o", "f.json"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| site.pages().len() > 5);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    wait_until(|| child.try_wait().unwrap().is_some());
    let mut summary = String::new();
    child.stderr.take().unwrap().read_to_string(&mut summary).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(summary.contains("nobody was reading") && project.read_json("f.json").is_array(), "{summary}");
}

#[test]
#[ignore = "needs Redis"]
fn a_middleware_fails_every_worker_of_a_job() {
    let (project, redis, site) = (Project::new(), Redis::start(), tree(100_000, Duration::from_millis(5)));
    let alarm = "middlewares = [{ on = 'request', when = 'env.FAILS', action = 'fail', reason = 'it moved' }]";
    let args = ["s", "--job", &redis.url, "-s", "concurrent_requests=1"];
    let healthy = project.spider(&format!("{TREE}{alarm}"), &site).start(&args);
    wait_until(|| site.pages().len() > 5);
    let mut failing = project.command(&args);
    failing.env("FAILS", "1");
    Running::spawn(failing).wait().exits(3);
    healthy.wait().exits(3).says("it moved");
}

#[test]
#[ignore = "needs Chromium"]
fn the_option_that_the_hint_names_renders_every_page() {
    let site = Site::serving("<body><script>document.write('<a href=/mug>x</a>')</script>");
    site.page("/mug", "<body><script>document.write('<h1>Mug</h1>')</script>");
    Project::new().crawl(SHOP, &site, &[]).exits(3).says("--render");
    assert_eq!(Project::new().crawl(SHOP, &site, &["--render"]).column("name"), ["Mug"]);
}
