//! The HTTP cache, under both policies.

use std::fs;
use std::path::PathBuf;

use crate::http::TEXT;
use crate::support::{Hit, Project, Reply, Site, in_turn, links};

const REPLAY: &[&str] = &["-s", "httpcache_enabled=true"];
const RFC: &[&str] = &["-s", "httpcache_enabled=true", "-s", "httpcache_policy=rfc9111"];

pub fn entries(project: &Project) -> Vec<PathBuf> {
    let children = |folder| fs::read_dir(folder).unwrap().map(|child| child.unwrap().path());
    children(project.path(".crawl/httpcache/s")).flat_map(children).collect()
}

#[test]
fn a_replay_needs_no_site_and_stores_no_secret() {
    let site = Site::serving(links(["/moved?key=hunter2", "/gate", "/gone"]));
    site.page("/moved", Reply::redirect("/page")).page("/page", "<p>page");
    site.route("/gate", |hit: &Hit| match hit.header("cookie").filter(|cookie| cookie.contains("pass")) {
        Some(_) => "<p>inside".into(),
        None => Reply::redirect("/gate").header("Set-Cookie", "pass=hunter2"),
    });
    let spider =
        format!("{TEXT}\nsettings.default_request_headers = {{ Authorization = 'hunter2', Cookie = 'a=hunter2' }}");
    let project = Project::new();
    let first = project.crawl(&spider, &site, REPLAY);
    site.forget_hits();
    let second = project.crawl(&spider, &site, REPLAY);
    assert_eq!((first.column("text"), first.items().len(), site.hit_count()), (second.column("text"), 3, 0));
    assert_eq!(second.stats["httpcache/hit"], 7);

    let texts: Vec<_> = entries(&project).iter().map(|entry| fs::read_to_string(entry).unwrap()).collect();
    // The front page's own link holds it once.
    assert_eq!(texts.concat().matches("hunter2").count(), 1);
}

#[test]
fn what_was_worth_a_retry_is_not_replayed() {
    let site = Site::serving(links(["/busy", "/guarded"]));
    site.route("/busy", in_turn([Reply::status(503), "<p>a".into()]));
    site.route("/guarded", in_turn(["<p>captcha".into(), "<p>b".into()]));
    let spider = format!(
        "{TEXT}\nsettings.retry_times = 0
         middlewares = [{{ on = 'response', when = \"'captcha' in response.text\", action = 'retry' }}]"
    );
    let project = Project::new();
    project.crawl(&spider, &site, REPLAY).exits(4);
    assert_eq!(project.crawl(&spider, &site, REPLAY).items().len(), 3);
    assert_eq!(site.sorted_targets(), ["/", "/busy", "/busy", "/guarded", "/guarded"]);
}

#[test]
fn entries_that_are_old_damaged_or_of_another_version_are_misses() {
    let (project, site) = (Project::new(), Site::serving("<p>ok"));
    project.crawl(TEXT, &site, REPLAY).ok();
    project.crawl(TEXT, &site, &[REPLAY, &["-s", "httpcache_expiration_secs=0.000001"]].concat()).ok();
    let damages: [fn(String) -> String; 2] =
        [|text| text.replace("cache 1", "cache 2"), |text| text.replace("<p>ok", "<p>")];
    for damage in damages {
        for entry in entries(&project) {
            fs::write(&entry, damage(fs::read_to_string(&entry).unwrap())).unwrap();
        }
        assert_eq!(project.crawl(TEXT, &site, REPLAY).says("HTTP cache").column("text"), ["ok"]);
    }
    assert_eq!(site.pages().len(), 4);
}

#[test]
fn offline_mode_skips_and_counts_what_is_missing() {
    let (project, site) = (Project::new(), Site::serving(links(["/kept", "/new"])));
    site.page("/kept", "<p>kept");
    project.crawl(TEXT, &site, &[REPLAY, &["-s", "httpcache_ignore_http_codes=404"]].concat()).ok();
    site.forget_hits();
    let run = project.crawl(TEXT, &site, &[REPLAY, &["-s", "httpcache_ignore_missing=true"]].concat()).says("/new");
    assert_eq!((run.items().len(), site.hit_count()), (2, 0));
}

#[test]
fn rfc9111_reuses_revalidates_and_refetches_as_the_headers_say() {
    let page = |text: &str, control: &str| Reply::from(format!("<p>{text}")).header("Cache-Control", control);
    let site = Site::serving(links(["/fresh", "/same", "/changed", "/private", "/varies"]));
    site.page("/fresh", page("fresh", "max-age=3600")).page("/private", page("private", "no-store"));
    site.page("/varies", page("varies", "max-age=3600").header("Vary", "User-Agent"));
    site.route("/same", in_turn([page("same", "no-cache").header("ETag", "\"1\""), Reply::status(304)]));
    site.route("/changed", in_turn([page("old", "max-age=0").header("ETag", "\"1\""), page("new", "max-age=0")]));
    let project = Project::new();
    project.crawl(TEXT, &site, RFC).ok();
    site.forget_hits();
    let run = project.crawl(TEXT, &site, &[RFC, &["-s", "user_agent=other"]].concat());
    assert_eq!(run.column("text")[..5], ["fresh", "new", "private", "same", "varies"]);
    assert_eq!(site.sorted_targets(), ["/", "/changed", "/private", "/same", "/varies"]);
    assert_eq!(site.last("/same").header("if-none-match"), Some("\"1\""));
}

#[test]
fn a_page_fetched_without_a_replayed_logins_cookies_is_not_stored() {
    let site = Site::serving(Reply::from(links(["/account"])).header("Set-Cookie", "session=1"));
    site.page("/account", "<p>account");
    let login = "start = [{ url = 'SITE/', formdata.user = 'u' }]\nparse.fields.text = 'p'\n";
    let project = Project::new();
    project.crawl(login, &site, REPLAY).ok();
    project.crawl(&format!("{login}parse.follow = 'a'"), &site, REPLAY).ok().says("dont_cache");
    assert_eq!(entries(&project).len(), 2);
}

/// A page that only a visitor with a cookie sees.
fn members_only(otherwise: Reply) -> impl Fn(&Hit) -> Reply + Send + Sync {
    move |hit| if hit.header("cookie").is_some() { "<p>member</p><a href=/>home</a>".into() } else { otherwise.clone() }
}

#[test]
fn a_page_from_before_a_login_does_not_stand_in_after_it() {
    let form = Reply::from("<p>guest</p><form method=post action=/login></form>");
    let spider = "start_urls = ['SITE/']
        parse.follow = { from_form = 'form', callback = 'parse_in' }
        parse_in = { fields.text = 'p', follow = { css = 'a', dont_filter = true, callback = 'parse_home' } }
        parse_home.fields.text = 'p'";
    for front in [form.clone(), Reply::redirect("/wall")] {
        let (project, site) = (Project::new(), Site::new());
        site.route("/", members_only(front)).page("/wall", form.clone());
        site.page("/login", Reply::redirect("/").header("Set-Cookie", "session=1"));
        assert_eq!(project.crawl(spider, &site, REPLAY).column("text"), ["member"; 2]);
        site.forget_hits();
        assert_eq!(project.crawl(spider, &site, REPLAY).column("text"), ["member"; 2]);
        assert_eq!(site.hit_count(), 0);
    }
}

#[test]
fn a_replayed_page_is_fetched_again_for_its_cookies_before_a_live_request() {
    for policy in [REPLAY, RFC] {
        let front = Reply::from(format!("<p>front</p>{}", links(["/a", "/b"]))).header("Cache-Control", "max-age=600");
        let (project, site) = (Project::new(), Site::serving(front.header("Set-Cookie", "session=1")));
        site.route("*", members_only("<p>guest".into()));
        project.crawl("start_urls = ['SITE/']\nparse.fields.text = 'p'", &site, policy).ok();
        assert_eq!(project.crawl(TEXT, &site, policy).column("text"), ["front", "member", "member"]);
        assert_eq!(site.sorted_targets(), ["/", "/", "/a", "/b"]);
    }
}

#[test]
fn a_replayed_form_gets_its_cookie_and_a_stale_token_is_reported() {
    let form = |token: &str| {
        Reply::from(format!("<form method=post action=/in><input name=t value={token}>")).header("Set-Cookie", "csrf=1")
    };
    let (project, site) = (Project::new(), Site::new());
    site.route("/", in_turn([form("a"), form("a"), form("b")])).route("/in", members_only(Reply::status(403)));
    let spider = "start_urls = ['SITE/']
        parse.follow = { from_form = 'form', callback = 'parse_in', dont_cache = true }
        parse_in.fields.text = 'p'";
    for is_stale in [false, false, true] {
        let run = project.crawl(spider, &site, REPLAY);
        assert_eq!(run.column("text"), ["member"]);
        assert_eq!(run.err.contains("without the session"), is_stale, "{}", run.err);
    }
}

/// A project with the spider and the cache that version 0.1 made for it.
fn with_old_cache() -> Project {
    let (project, fixture) =
        (Project::new(), PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures/formats/cache-1"));
    project.write("spiders/s.toml", fs::read(fixture.join("s.toml")).unwrap());
    let children = |folder| fs::read_dir(folder).unwrap().map(|child| child.unwrap().path());
    for entry in children(fixture.join("s")).flat_map(children) {
        let name = entry.strip_prefix(&fixture).unwrap().display();
        project.write(&format!(".crawl/httpcache/{name}"), fs::read(&entry).unwrap());
    }
    project
}

const OFFLINE: &[&str] = &["s", "-s", "httpcache_enabled=true", "-s", "httpcache_ignore_missing=true"];

#[test]
fn a_cache_of_format_1_opens_whole() {
    let project = with_old_cache();
    for _before_and_after_its_migration in 0..2 {
        let run = project.run(OFFLINE);
        assert_eq!(run.column("text"), ["Grüße", "found", "front", "member", "moved", "page 1", "rendered"]);
        assert!(!run.err.contains("HTTP cache"), "{}", run.err);
    }
}

#[test]
fn an_old_entry_answers_for_one_set_of_headers_only() {
    let project = with_old_cache();
    let start =
        "start = [{ each = [1, 2], url = 'http://shop.test/api', headers.X-Page = '{{ this }}', dont_filter = true }]";
    let run = project.write("spiders/s.toml", format!("{start}\nparse.fields.text = 'p'")).run(OFFLINE);
    assert_eq!(run.says("not in the HTTP cache").out.lines().count(), 1);
}

#[test]
fn pages_chosen_by_a_header_or_a_cookie_are_told_apart() {
    let site = Site::new();
    site.route("/", |hit: &Hit| format!("<p>{}", hit.header("x-page").or(hit.header("cookie")).unwrap_or("none")));
    let spider = "parse.fields.text = 'p'
        start = [
            { url = 'SITE/' },
            { each = [1, 2], url = 'SITE/', headers.X-Page = '{{ this }}', dont_filter = true },
            { each = [3, 4], url = 'SITE/', cookies.c = '{{ this }}', dont_filter = true },
        ]";
    let project = Project::new();
    for _ in 0..2 {
        let run = project.crawl(spider, &site, &[REPLAY, &["-s", "concurrent_requests=1"]].concat());
        assert_eq!(
            (run.column("text"), site.pages().len()),
            (["1", "2", "c=3", "c=4", "none"].map(Into::into).into(), 5)
        );
    }
}

#[test]
fn rfc9111_reads_any_letter_case_counts_an_old_date_and_answers_no_post() {
    let now = httpdate::fmt_http_date(std::time::SystemTime::now());
    for (control, date, start, requests) in [
        ("Max-Age=3600", &*now, "", 1),
        ("No-Cache, max-age=3600", &now, "", 2),
        ("max-age=3600, NO-STORE", &now, "", 2),
        ("max-age=3600", "Tue, 05 Mar 2019 10:00:00 GMT", "", 2),
        ("max-age=3600", &now, ", body = 'order'", 2),
    ] {
        let site = Site::serving(Reply::from("<p>ok").header("Cache-Control", control).header("Date", date));
        let (project, spider) =
            (Project::new(), format!("start = [{{ url = 'SITE/'{start} }}]\nparse.fields.text = 'p'"));
        (0..2).for_each(|_| _ = project.crawl(&spider, &site, RFC).ok());
        assert_eq!(site.pages().len(), requests, "{control} {date} {start}");
    }
}
