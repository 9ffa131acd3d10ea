//! Who we say we are, and who gets to hear our secrets.

use std::collections::BTreeSet;

use crate::http::TEXT;
use crate::support::{Hit, Project, Reply, Site, links};

fn distinct(site: &Site, header: &str) -> Vec<String> {
    let values: BTreeSet<_> = site.pages().iter().map(|hit| hit.header(header).unwrap_or("-").to_owned()).collect();
    values.into_iter().collect()
}

#[test]
fn a_requests_headers_replace_and_remove_the_defaults() {
    let site = Site::serving("");
    let spider = r#"
        start = [{ url = "SITE/", method = "POST", headers = { accept = "x", Accept-Language = "{{ none }}", Content-Length = "7" } }]
        parse.fields.text = "p"
    "#;
    Project::new().crawl(spider, &site, &["-s", "compression_enabled=false"]).ok();
    let hit = site.last("/");
    assert!(hit.head.lines().nth(1).unwrap().starts_with("Host: ") && hit.head.contains("User-Agent: crawl/"));
    let names = ["accept", "accept-language", "accept-encoding", "content-length"];
    assert_eq!(names.map(|name| hit.header(name)), [Some("x"), None, None, Some("0")]);
}

#[test]
fn no_secret_reaches_another_origin_or_the_log() {
    let other = Site::new();
    other.page("*", "");
    let site = Site::serving(Reply::redirect(format!("{}/redirected", other.url)));
    site.page("/page", links([format!("{}/linked", other.url)]));
    let spider = r#"
        start = [{ url = "SITE/", headers = { X-Own = "hunter2" } }, { url = "SITE/page?key=private" }]
        parse.follow = "a"
        [settings]
        httpauth_user = "u"
        httpauth_pass = "hunter2"
        cookie_pool = [{ pooled = "hunter2" }]
        cookies_debug = true
        default_request_headers = { Cookie = "fixed=hunter2", X-Api-Key = "hunter2", X-Plain = "1", Proxy-Authorization = "x" }
    "#;
    let run = Project::new()
        .crawl(spider, &site, &["-L", "DEBUG"])
        .ok()
        .says("Sending the cookies pooled, fixed")
        .says("httpauth_domain");
    assert!(!run.err.contains("hunter2"));
    let sent = ["authorization", "x-api-key", "proxy-authorization"].map(|name| distinct(&site, name).concat());
    assert_eq!(sent, ["Basic dTpodW50ZXIy", "hunter2", "-"]);
    assert_eq!(other.sorted_targets(), ["/linked", "/redirected"]);
    assert!(
        other.hits().iter().all(|hit| ["hunter2", "private", "Basic"].iter().all(|secret| !hit.head.contains(secret)))
    );
    assert_eq!(
        (distinct(&other, "x-plain"), distinct(&other, "referer")),
        (vec!["1".into()], vec![format!("{}/", site.url)])
    );
}

#[test]
fn a_middlewares_secrets_do_not_follow_a_redirect_to_another_origin() {
    let other = Site::serving("");
    let site = Site::serving(Reply::redirect(&*other.url));
    let middleware = "{ on = 'request', headers = { X-Token = 'hunter2', X-Plain = '1' } }";
    Project::new().crawl(&format!("{TEXT}\nmiddlewares = [{middleware}]"), &site, &[]).ok();
    assert_eq!(distinct(&site, "x-token"), ["hunter2"]);
    assert!(other.hits().iter().all(|hit| !hit.head.contains("hunter2")));
    assert_eq!(distinct(&other, "x-plain"), ["1"]);
}

#[test]
fn credentials_in_a_url_become_basic_authentication() {
    let site = Site::new();
    site.page("/", Reply::redirect(format!("{}/in", site.url))).page("/in", links(["/gone"]));
    let spider = TEXT.replace("SITE", &site.url.replace("//", "//u:hunter%32@"));
    let run = Project::new().crawl(&spider, &site, &["-L", "DEBUG"]).ok();
    assert_eq!(distinct(&site, "authorization"), ["Basic dTpodW50ZXIy"]);
    assert!(!run.err.contains("hunter") && site.hits().iter().all(|hit| !hit.head.contains("hunter")), "{}", run.err);
}

#[test]
fn cookies_come_back_byte_for_byte_and_the_sites_word_is_the_last() {
    let site = Site::new();
    let setting = Reply::redirect("/").header("Set-Cookie", "id=new").header("Set-Cookie", "q=\"é x\"; Max-Age=60");
    site.page("/set", setting.header("Set-Cookie", "gone=; Expires=Thu, 01-Jan-70 00:00:01 GMT")).page("/", "");
    let spider = r#"
        start = [{ url = "SITE/set", cookies = { gone = "1" }, headers = { Cookie = "id=old; own=1" } }]
        parse.fields.text = "p"
    "#;
    Project::new().crawl(spider, &site, &[]).ok();
    assert_eq!(site.last("/set").header("cookie"), Some("id=old; own=1; gone=1"));
    assert_eq!(site.last("/").header("cookie"), Some("id=new; q=\"é x\"; own=1"));
}

#[test]
fn user_agents_rotate_and_each_pool_entry_keeps_its_own_jar() {
    let site = Site::serving(links((0..10).map(|number| format!("/set?{number}"))));
    site.page("/seen", "").route("/set", |hit: &Hit| {
        let user = hit.header("cookie").unwrap().chars().last().unwrap();
        Reply::redirect(format!("/seen?user={user}&from={}", hit.target))
            .header("Set-Cookie", format!("session={user}"))
    });
    let spider =
        format!("{TEXT}\nsettings = {{ user_agent = ['A', 'B'], cookie_pool = [{{ user = 'a' }}, {{ user = 'b' }}] }}");
    Project::new().crawl(&spider, &site, &[]).ok();
    assert_eq!(distinct(&site, "user-agent"), ["A", "B"]);
    let mut users = BTreeSet::new();
    for hit in site.pages().iter().filter(|hit| hit.path() == "/seen") {
        let user = hit.query("user").unwrap();
        assert_eq!(hit.header("cookie").unwrap(), format!("session={user}; user={user}"));
        users.insert(user);
    }
    assert_eq!(users.len(), 2);
}

#[test]
fn the_referrer_follows_its_settings() {
    let site = Site::serving(links(["/page?q"]));
    site.page("/page", links(["/next"])).page("/next", "");
    let referrer = |setting| {
        Project::new().crawl(TEXT, &site, &["-s", setting]).ok();
        site.last("/next").header("referer").map(|referrer| referrer.replace(&site.url, ""))
    };
    assert_eq!(referrer("referer_enabled=true").unwrap(), "/page?q");
    assert_eq!(referrer("referrer_policy=origin").unwrap(), "/");
    assert_eq!(referrer("referer_enabled=false"), None);
}

#[test]
fn a_middlewares_secrets_go_only_to_the_spiders_own_places() {
    let other = Site::new();
    other.page("*", "");
    let site = Site::serving(links([format!("{}/linked", other.url)]));
    let middleware = "middlewares = [{ on = 'request', cookies.id = 'hunter2', headers = \
                      { Authorization = 'hunter2', X-Shop = '{{ env.KEY }}', X-Plain = '1' } }]";
    let project = Project::new().with_env("KEY", "hunter2");
    project.crawl(&format!("{TEXT}\n{middleware}"), &site, &[]).ok().says("without a middleware's secret");
    assert_eq!(site.last("/").head.matches("hunter2").count(), 3);
    assert!(other.hits().iter().all(|hit| !hit.head.contains("hunter2") && hit.header("x-plain").is_some()));

    for widening in ["allowed_domains = ['127.0.0.1']", "settings.httpauth_domain = '127.0.0.1'"] {
        project.crawl(&format!("{TEXT}\n{middleware}\n{widening}"), &site, &[]).ok();
        assert_eq!(other.last("/linked").head.matches("hunter2").count(), 3);
    }

    let own = TEXT.replace(r#"follow = "a""#, "follow = { css = 'a', headers.Authorization = 'own' }");
    project.crawl(&format!("{own}\n{middleware}"), &site, &[]).ok();
    assert_eq!(other.last("/linked").header("authorization"), Some("own"));
}

#[test]
fn a_value_from_the_environment_reaches_no_message_file_or_other_origin() {
    let other = Site::new();
    other.page("*", "");
    let site = Site::new();
    site.route("/", |hit: &Hit| Reply::redirect(hit.target.replace("/?", "/list?")));
    site.route("/list", |hit: &Hit| {
        let page = Reply::from(links([format!("{}/linked", hit.query("other").unwrap())]));
        page.header("Referrer-Policy", "unsafe-url").header("X-Echo", hit.target.clone())
    });
    site.page("/refused", Reply::status(403));
    let spider = format!(
        "start = [{{ each = ['', 'refused'], url = 'SITE/{{{{ this }}}}?key={{{{ env.KEY }}}}&other={}' }}]
         parse = {{ follow = 'a', fields.text = 'p' }}
         settings.default_request_headers = {{ X-Shop = '{{{{ env.KEY }}}}' }}",
        other.url
    );
    let project = Project::new().with_env("KEY", "hunter2 /é+");
    let run = project.crawl(&spider, &site, &["-L", "DEBUG", "-s", "httpcache_enabled=true"]).exits(4).says("key=***");
    assert!(!run.err.contains("hunter2") && !run.stats.to_string().contains("hunter2"), "{}", run.err);
    assert!(site.last("/list").header("x-shop").is_some());
    assert!(other.pages().len() == 1 && other.hits().iter().all(|hit| !hit.head.contains("hunter2")));
    assert!(
        crate::cache::entries(&project)
            .iter()
            .all(|entry| !std::fs::read_to_string(entry).unwrap().contains("hunter2"))
    );
}

#[test]
fn a_urls_login_goes_with_its_links_and_files_but_never_into_items() {
    let site = Site::serving(Reply::redirect("/in"));
    site.page("/in", links(["/next"]))
        .page("/next", links(["/a.pdf"]))
        .page("/a.pdf", Reply::typed("application/pdf", "%PDF-1"));
    let spider = format!(
        "start_urls = ['{}/']
         parse.follow = {{ css = 'a', callback = 'parse_item', fields.way = '{{{{ request.redirected_from }}}}' }}
         parse_item.fields = {{ link = {{ css = 'a', type = 'url' }}, url = '{{{{ response.url }}}}' }}
         pipelines = [{{ type = 'files', field = 'link', store = 'out' }}]",
        site.url.replace("//", "//u:hunter2@")
    );
    let run = Project::new().crawl(&spider, &site, &[]);
    assert_eq!(run.column("link"), [format!("{}/a.pdf", site.url)]);
    assert!(!run.out.contains('@'), "{}", run.out);
    assert_eq!((site.pages().len(), distinct(&site, "authorization")), (4, vec!["Basic dTpodW50ZXIy".into()]));
}

#[test]
fn the_commands_that_show_headers_and_settings_hide_their_secrets() {
    let (project, site) = (Project::new().with_env("KEY", "hunter2"), Site::serving(""));
    let settings = "{ httpauth_pass = '{{ env.KEY }}', default_request_headers.X-Shop = '{{ env.KEY }}' }";
    project.spider(&format!("{TEXT}\nsettings = {settings}"), &site);
    let headers = project.run(&["fetch", "--spider", "s", "--headers", &site.url]).ok().out;
    assert!(headers.contains("> x-shop: ***") && headers.contains("> authorization: ***"), "{headers}");
    assert!(!project.run(&["settings", "--spider", "s"]).ok().out.contains("hunter2"));
}
