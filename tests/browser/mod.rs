//! Pages rendered in a real Chromium.

mod reports;
mod steps;

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Hit, Project, Reply, Site, links, wait_until};

fn spider(keys: &str) -> String {
    format!("start = [{{ url = 'SITE/', {keys} }}]\nparse.fields = {{ text = 'p', url = '{{{{ response.url }}}}' }}\n")
}

/// A page that shows what the JavaScript expression comes to.
fn showing(expression: &str) -> String {
    format!(
        "<body><script type=module>const text = {expression}; document.body.innerHTML += `<p>${{text}}</p>`</script>"
    )
}

const WAITING: &str = "render.wait_for = 'p'";

/// A project whose browser keeps its profile in the project's own folder, by which its processes can be told.
fn traceable_project() -> Project {
    let project = Project::new();
    let folder = project.write("tmp/keep", "").path("tmp");
    project.with_env("TMPDIR", folder.to_str().unwrap())
}

fn browser_processes(project: &Project) -> Vec<(Pid, String)> {
    let listing = Command::new("ps").args(["-A", "-ww", "-o", "pid=,args="]).output().unwrap().stdout;
    let lines = String::from_utf8_lossy(&listing).into_owned();
    let ours = lines.lines().filter(|line| line.contains(project.path("tmp").to_str().unwrap()));
    let processes = ours.map(|line| line.trim().split_once(' ').unwrap());
    processes.map(|(id, command)| (Pid::from_raw(id.parse().unwrap()).unwrap(), command.to_owned())).collect()
}

#[test]
fn a_missing_or_broken_browser_is_explained() {
    let site = Site::serving("<p>ok");
    Project::new().with_env("PATH", "").crawl(&spider("render = true"), &site, &[]).exits(1).says("browser_path");
    Project::new().crawl(&spider("render = true"), &site, &["-s", "browser_path=false"]).exits(1).says("did not start");
}

#[test]
fn an_old_browser_is_named_with_the_version_that_is_needed() {
    let project = Project::new();
    let answer = r#"head -c 1 <&3; printf '{"id":1,"result":{"product":"HeadlessChrome/90.0.1"}}\0' >&4"#;
    project.write("old", format!("#!/bin/sh\n{answer}\n"));
    std::fs::set_permissions(project.path("old"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let run = project.crawl(&spider("render = true"), &Site::serving("<p>ok"), &["-s", "browser_path=old"]);
    run.exits(1).says("HeadlessChrome/90").says("112 or later");
}

#[test]
fn what_is_not_a_page_needs_no_browser() {
    let site = Site::serving(Reply::json(json!({ "a": 1 })));
    let spider = "start = [{ url = 'SITE/', render = true }]\nparse.fields.a = { json = 'a' }";
    assert_eq!(Project::new().crawl(spider, &site, &["-s", "browser_path=false"]).column("a"), [1]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_callback_sees_the_built_document_once_the_network_is_quiet() {
    let script = showing("(alert('hi'), await (await fetch('/api', { method: 'POST', body: 'é' })).text())");
    let script = script.replace('é', "\\xe9");
    let page = [b"<meta charset=windows-1252><img src=/i.png onerror=this.remove()><h1>\xa3</h1>", script.as_bytes()];
    let site = Site::serving(Reply::redirect("/page"));
    site.page("/page", Reply::typed("text/html", page.concat()).header("X-Real", "yes")).route("/api", Hit::text);
    let spider = r#"
        start = [{ url = "SITE/", render = true }]
        parse.fields = { text = "p", title = "h1", image = "img::attr(src)", real = "{{ response.headers['x-real'] }}" }
    "#;
    let run = Project::new().crawl(spider, &site, &["-s", "user_agent=shop-bot"]);
    assert_eq!(run.items(), [json!({ "text": "é", "title": "£", "image": "/i.png", "real": "yes" })]);
    assert_eq!(site.targets(), ["/", "/page", "/api"]);
    assert_eq!(site.last("/api").header("user-agent"), Some("shop-bot"));
    Project::new().crawl(spider, &site, &["-s", "browser_load_media=true"]).ok();
    assert!(site.targets().contains(&"/i.png".to_owned()));
}

#[test]
#[ignore = "needs Chromium"]
fn clicks_and_scrolls_bring_more() {
    let site = Site::serving(
        "<body><button onclick=\"add('click')\">more</button><div style=height:3000px></div><script>
         const add = text => document.body.insertAdjacentHTML('beforeend', `<p style=height:3000px>${text}</p>`);
         onscroll = () => scrollY + innerHeight > document.body.scrollHeight - 99 && add('scroll')</script>",
    );
    let spider = r#"
        start = [{ url = "SITE/", render = { click = "button", scroll = 2, wait_for = "p:nth-of-type(3)" } }]
        parse.fields.texts = { css = "p", join = " " }
    "#;
    assert_eq!(Project::new().crawl(spider, &site, &[]).column("texts"), ["click scroll scroll"]);
}

#[test]
#[ignore = "needs Chromium"]
fn cookies_flow_both_ways_and_stay_in_their_jar() {
    let script =
        "(await fetch('/api'), document.cookie = 'js=' + location.search[1], document.cookie = 'old=; max-age=0',
                   localStorage.seen = (localStorage.seen ?? '') + 'x')";
    let site = Site::new();
    site.route("/", move |hit: &Hit| format!("{}{}", links([format!("/plain{}", &hit.target[1..])]), showing(script)));
    site.page("/api", Reply::from("").header("Set-Cookie", "api=1; HttpOnly")).page("/plain", "");
    let spider = r#"
        parse = { follow = { css = "a", callback = "parse_plain" }, fields.seen = "p" }
        parse_plain.follow = "a"
        settings.browser_tabs = 1
        [[start]]
        each = ["a", "b"]
        url = "SITE/?{{ this }}"
        cookiejar = "{{ this }}"
        cookies = { own = "{{ this }}", old = "1" }
        render.wait_for = "p"
    "#;
    assert_eq!(Project::new().crawl(spider, &site, &[]).column("seen"), ["x", "x"]);
    assert!(site.last("/api").header("cookie").unwrap().contains("own="));
    for jar in ["a", "b"] {
        let hit = site.pages().into_iter().find(|hit| hit.target == format!("/plain?{jar}")).unwrap();
        assert_eq!(hit.header("cookie").unwrap(), format!("own={jar}; api=1; js={jar}"));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_reused_tab_remembers_only_the_local_storage_of_its_jar() {
    let site = Site::new();
    site.page("*", showing("[localStorage, sessionStorage].map(store => store.seen = (store.seen ?? '') + 'x')"));
    for (keys, texts) in [("cookiejar = 'a'", ["x,x", "xx,x", "xxx,x"]), ("dont_merge_cookies = true", ["x,x"; 3])] {
        let spider = spider(&format!("each = [1, 2, 3], query.n = '{{{{ this }}}}', {keys}, {WAITING}"));
        let mut seen = Project::new().crawl(&spider, &site, &["-s", "browser_tabs=1"]).column("text");
        seen.sort_by_key(|text| text.to_string());
        assert_eq!(seen, texts);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_last_page_of_a_tab_does_nothing_once_it_is_read() {
    let site = Site::new();
    let haunt = "() => (document.cookie = 'late=1', sessionStorage.late = 1, fetch('/late', { keepalive: true }))";
    let script =
        format!("(onpagehide = onbeforeunload = {haunt}, [location.hash, document.cookie, sessionStorage.late])");
    site.page("*", showing(&script));
    let spider = spider("each = ['#/a', '#/b', '?c#/c'], dont_merge_cookies = true, render = true");
    let run = Project::new().crawl(&spider.replace("SITE/", "SITE/{{ this }}"), &site, &["-s", "browser_tabs=1"]);
    let mut seen = run.column("text");
    seen.sort_by_key(|text| text.to_string());
    assert_eq!(seen, ["#/a,,", "#/b,,", "#/c,,"]);
    assert!(!site.targets().contains(&"/late".to_owned()));
}

#[test]
#[ignore = "needs Chromium"]
fn a_login_in_local_storage_outlasts_a_stopped_job() {
    let site =
        Site::serving("<script>localStorage.token = 'é\\'</'; localStorage.old = 1</script><a href=/second></a>");
    site.page("/second", "<script>delete localStorage.old</script><a href=/third></a>");
    site.page("/third", showing("encodeURI(Object.entries(localStorage))"));
    let spider = "start = [{ url = 'SITE/', render = true }]
        parse = { each = 'p', fields.text = '.', follow = { css = 'a', render = true } }";
    let project = Project::new();
    project.spider(spider, &site).run(&["s", "--job", "job", "-s", "closespider_pagecount=2"]);
    assert_eq!(project.run(&["s", "--job", "job"]).column("text"), ["token,%C3%A9'%3C/"]);
}

#[test]
#[ignore = "needs Chromium"]
fn scripts_see_the_language_of_the_request() {
    let site = Site::serving(showing("navigator.language + ' ' + navigator.languages"));
    let spider = spider("headers.Accept-Language = 'de-CH, de;q=0.9, *;q=0.1', render = true");
    assert_eq!(Project::new().crawl(&spider, &site, &[]).column("text"), ["de-CH de-CH,de"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_request_that_the_page_aborted_is_not_waited_for() {
    let site =
        Site::serving(showing("await fetch('/never', { signal: AbortSignal.timeout(200) }).catch(() => 'gave up')"));
    site.route("/never", |_: &Hit| {
        std::thread::sleep(std::time::Duration::from_secs(100));
        ""
    });
    let run = Project::new().crawl(&spider("render = true"), &site, &[]).ok();
    assert_eq!((run.column("text"), &run.stats["browser/never_quiet"]), (vec![json!("gave up")], &json!(null)));
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_that_goes_on_meets_the_rules_for_pages() {
    let site = Site::new();
    site.route("/", |hit: &Hit| format!("<script>location = '/{}'</script>", hit.query("to").unwrap()));
    site.page("/robots.txt", "User-agent: *\nDisallow: /closed").page("/hop", Reply::redirect("/end"));
    site.page("/end", showing("'arrived'")).page("/loop", "<script>location.reload()</script>");
    let spider = spider(
        "each = ['hop', 'closed', 'gone', 'loop'], query.to = '{{ this }}', errback = 'parse_error', render.wait_for = 'p'",
    ) + "parse_error.fields.text = '{{ error.kind }}'";
    let run = Project::new().crawl(&spider, &site, &["-s", "redirect_max_times=3"]);
    assert_eq!(run.column("text"), ["arrived", "http", "redirect", "robots"]);
    assert_eq!(run.column("url")[0], format!("{}/end", site.url));
}

#[test]
#[ignore = "needs Chromium"]
fn nothing_in_a_page_reaches_a_private_host_that_the_spider_does_not_name() {
    let connections = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let counter = connections.clone();
    let inner = Site::with_connections("127.0.0.2", "http", move |_, _| {
        counter.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        Ok(())
    });
    let page = "<link rel=preconnect href=INNER><iframe src=INNER></iframe><iframe sandbox=allow-scripts src=/frame></iframe>
        <script>window.open('INNER'); navigator.sendBeacon('INNER'); new Worker('/worker.js'); new SharedWorker('/worker.js');
        navigator.serviceWorker.register('/worker.js')</script>";
    let attempts = "Promise.allSettled([fetch('INNER'), new Promise(done => new WebSocket('INNER').onclose = done)])";
    let site = Site::serving(
        format!("{page}{}", showing(&format!("(await {attempts}, 'done')"))).replace("INNER", &inner.url),
    );
    let attempts = attempts.replace("INNER", &inner.url);
    site.page("/frame", format!("<script>{attempts}</script>"))
        .page("/worker.js", Reply::typed("text/javascript", attempts));
    let run =
        Project::new().crawl(&spider("render = true"), &site, &[]).says("allow_private_addresses").says("WebSockets");
    assert_eq!(run.column("text"), ["done"]);
    assert_eq!(connections.load(std::sync::atomic::Ordering::SeqCst), 0);
}

#[test]
#[ignore = "needs Chromium"]
fn frames_and_workers_load_through_the_proxy_and_secrets_stay_with_the_origin() {
    let proxy = Site::new();
    let wait = "await Promise.all([new Promise(done => onmessage = done), new Promise(done => new Worker('/worker.js').onmessage = done)])";
    proxy.page(
        "http://shop.test/",
        format!("<iframe src=http://other.test/frame></iframe>{}", showing(&format!("({wait}, 'done')"))),
    );
    proxy.page(
        "http://shop.test/worker.js",
        Reply::typed("text/javascript", "fetch('/data').then(() => postMessage(1))"),
    );
    proxy.page("http://other.test/frame", "<script>fetch('/data').then(() => parent.postMessage(1, '*'))</script>");
    let spider =
        spider(&format!("proxy = 'SITE', headers.X-Key = 'hunter2', {WAITING}")).replace("SITE/", "http://shop.test/");
    assert_eq!(Project::new().crawl(&spider, &proxy, &["-s", "httpauth_user=u"]).column("text"), ["done"]);
    let secrets = |url| ["x-key", "authorization"].map(|name| proxy.last(url).header(name).is_some());
    assert_eq!([secrets("http://shop.test/data"), secrets("http://other.test/data")], [[true; 2], [false; 2]]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_that_never_gets_there_times_out_and_says_what_was_awaited() {
    let site = Site::serving("<h1>no paragraph");
    let args = ["-s", "retry_times=0", "-s", "download_timeout=5"];
    Project::new().crawl(&spider(WAITING), &site, &args).exits(1).says("nothing matched wait_for");
    site.page("/", "<script>for (;;);</script>");
    Project::new().crawl(&spider("render = true"), &site, &args).exits(1).says("download_timeout");
}

#[test]
#[ignore = "needs Chromium"]
fn a_crashed_browser_is_started_again() {
    let (project, site) = (traceable_project(), Site::serving("<script>fetch('/loaded')</script>"));
    let running = project.spider(&spider(WAITING), &site).start(&["s"]);
    wait_until(|| site.pages().len() == 2);
    site.page("/", showing("'ok'"));
    let is_main = |command: &str| {
        command.contains("--remote-debugging-pipe") && !command.contains("--type=") && !command.contains("rm -rf")
    };
    let (browser, _) = browser_processes(&project).into_iter().find(|(_, command)| is_main(command)).unwrap();
    kill_process(browser, Signal::KILL).unwrap();
    assert_eq!(running.wait().says("started again").column("text"), ["ok"]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_browser_and_its_profile_never_outlive_the_crawl() {
    for signal in [Signal::INT, Signal::KILL] {
        let (project, site) = (traceable_project(), Site::new());
        site.page("*", showing("(await fetch('/loaded')).status"));
        let spider = spider(&format!("each = '{{{{ range(9999) }}}}', query.n = '{{{{ this }}}}', {WAITING}"));
        let mut running = project.spider(&spider, &site).start(&["s"]);
        wait_until(|| site.targets().contains(&"/loaded".to_owned()));
        assert!(!browser_processes(&project).is_empty());
        running.signal(signal);
        running.wait();
        wait_until(|| browser_processes(&project).is_empty());
        assert_eq!(std::fs::read_dir(project.path("tmp")).unwrap().count(), 1);
    }
}
