//! Finding and loading spider files, and the wording of their mistakes.

use serde_json::json;

use crate::support::{Project, Site};

#[test]
fn a_mistake_is_shown_as_a_compiler_shows_it() {
    let project = Project::new();
    project
        .write("spiders/s.toml", "start_urls = 'http://shop.test/'\n[parse.fields]\nurl = \"é {{ respnse.url }}\"\n");
    let expected = r#"error: unknown name `respnse`
 --> spiders/s.toml:3:13
  |
3 | url = "é {{ respnse.url }}"
  |             ^^^^^^^
  |
  = help: did you mean `response`?
"#;
    assert_eq!(project.run(&["s"]).exits(2).err, expected);
}

#[test]
fn every_slip_is_refused_with_its_fix() {
    let cases = [
        ("[parse]\nfeilds.a = 'p'", "did you mean `fields`?"),
        ("[parse]\ntitle = 'h1'", "fields.title"),
        ("[parse]\nallowed_domains = 'shop.test'", "above the first [header]"),
        ("[parse.fields]\nfollow = 'a'", "follow = { css = ... }"),
        ("[parse.fields]\nfollow = { css = 'a', callback = 'parse' }", "above the [*.fields] header"),
        ("[args]\nallowed_domains = 'shop.test'", "here it is an argument"),
        ("[parse.fields]\nbrand = 'Burger King'", r#"{ value = "Burger King" }"#),
        ("[parse.fields]\ncity = 'addres.city'", r#"{ json = "addres.city" }"#),
        ("[parse.fields]\nplace = { city = 'b' }", "{ fields = { city = ... } }"),
        ("[parse.fields]\na = { css = 'p', xpath = '//p' }", "`xpath` cannot go with `css`"),
        ("[parse.fields]\na = { css = 'p', type = 'flaot' }", "expected one of: int"),
        ("[parse.fields]\na = { css = 'p', locale = 'de' }", "`locale` needs a `type`"),
        ("[parse.fields]\na = { css = '#{{ index }}' }", "not a template"),
        ("[parse.fields]\na = { xpath = '//p[' }", "invalid XPath"),
        ("[parse.fields]\na = { json = 'a[' }", "invalid JMESPath"),
        ("[parse.fields]\na = { css = 'p', re = \"\\d\" }", "single quotes"),
        ("[parse.fields]\na = '{{ later }}'\nlater = 'p'", "above it"),
        ("[parse]\nfollow = { css = 'a', callback = 'prase' }", "did you mean `parse`?"),
        ("[parse]\nfollow = { css = 'a', meta.dont_redirect = true }", "the request key `dont_redirect`"),
        ("[parse]\nfollow = { css = 'a', meta.playwright = true }", "`render`"),
        ("[parse]\nfollow = { css = 'a', dont_filter = 'yes' }", "expected true or false"),
        ("[parse]\nfollow = { method = 'POST' }", "does not say where it goes"),
        ("[parse]\nfollow = { url = '/', render = { wait = 'p' } }", "wait_for"),
        ("[parse]\neach =\u{a0}'p'", "no-break space"),
        ("[parse]\neach = “p”", "curly quotes"),
        ("[parse]\nfollow = { url = '/', prox = 'http://ann:p/w@d@proxy.test' }", "http://ann:*****@proxy.test"),
        ("[parse]\n[detail]", "[parse_detail]"),
        ("[[start]]\nurl = 'shop.test/'\n[parse]", "must start with http://"),
        ("[[start]]\nurl = '{{ response.url }}'\n[parse]", "there is no `response` here"),
        ("[settings]\ndownload_dealy = 1", "did you mean `download_delay`?"),
        ("[settings]\nITEM_PIPELINES = {}", "[[pipelines]]"),
        ("\ndownload_delay = 1", "under [settings]"),
        ("\nsitemap_follow = 'a'\n[parse]", "needs `sitemap_urls`"),
        ("[[middlewares]]\non = 'respons'", "did you mean `response`?"),
        ("[expect]\nfilled.prise = 0.9\n[parse.fields]\nprice = 'p'", "did you mean `price`?"),
    ];
    let site = Site::new();
    for (rest, fix) in cases {
        Project::new().crawl(&format!("start_urls = 'SITE/'\n{rest}"), &site, &[]).exits(2).says("s.toml:3:").says(fix);
    }
    Project::new().crawl("[parse.fields]\na = 'p'", &site, &[]).exits(2).says("nowhere to start");
    Project::new().crawl("start_urls = 'SITE/'", &site, &[]).exits(2).says("`parse`, but there is none");
    assert_eq!(site.hit_count(), 0);
}

#[test]
fn files_are_read_as_editors_save_them() {
    let site = Site::serving("<p>é");
    let project = Project::new();
    project.write("crawl.toml", "\u{feff}[settings]\r\nUSER_AGENT = 'mine'\r\n");
    let spider =
        "\u{feff}start_urls = 'SITE/'\r\nparse.fields = {\r\n  a = 'p',\r\n  b = \"\"\"\r\n{{ 1 }}\r\n\"\"\",\r\n}\r\n";
    assert_eq!(project.crawl(spider, &site, &[]).items(), [json!({ "a": "é", "b": 1 })]);
    assert_eq!(site.last("/").header("user-agent"), Some("mine"));
    project.write("spiders/s.toml", b"# caf\xe9").run(&["s"]).exits(2).says("save it as UTF-8");
}

#[test]
fn extends_merges_tables_and_replaces_fields() {
    let site = Site::serving("<h1>1</h1><h2>2</h2>");
    let project = Project::new();
    project.write(
        "spiders/lib/_root.toml",
        "name = 'root'\nargs = { a = 1, b = 1 }\nparse.fields.x = { css = 'h1', type = 'int' }",
    );
    project.write(
        "spiders/lib/_shop.toml",
        "extends = '_root.toml'\nargs.b = 2\nparse.fields.sum = '{{ args.a + args.b }}'",
    );
    let spider = "extends = 'lib/_shop.toml'\nstart_urls = 'SITE/'\nparse.fields.x = { css = 'h2' }";
    assert_eq!(project.crawl(spider, &site, &[]).out, "{\"x\":\"2\",\"sum\":3}\n");
    assert_eq!(project.run(&["list"]).ok().out, "s\n");
    project.write("spiders/lib/_root.toml", "\nparse.each = 'p >'").run(&["s"]).exits(2).says("_root.toml:2:");
    project.write("spiders/lib/_root.toml", "extends = '../s.toml'").run(&["s"]).exits(2).says("extends itself");
}

#[test]
fn arguments_are_typed_computed_and_checked() {
    let site = Site::serving("");
    let spider = r#"
        required_args = "city"
        start_urls = "SITE/"
        parse.fields.all = "{{ [args.code, args.ids, args.deep] }}"
        [args]
        code = "{{ args.codes[args.city] }}"
        codes = { rome = 6, oslo = 47 }
        ids = [1]
        deep = false
    "#;
    let crawl = |args: &[&str]| Project::new().crawl(spider, &site, args);
    assert_eq!(
        crawl(&["-a", "city=oslo", "-a", "ids=2,3", "-a", "deep=yes"]).column("all"),
        [json!([47, [2, 3], true])]
    );
    assert_eq!(crawl(&["-a", "city=oslo", "-a", "code=1"]).column("all"), [json!([1, [1], false])]);
    crawl(&[]).exits(2).says("-a city=VALUE");
    crawl(&["-a", "cty=oslo"]).exits(2).says("did you mean `city`?");
    crawl(&["-a", "city=oslo", "-a", "deep=maybe"]).exits(2).says("takes true or false");
    Project::new().spider(spider, &site).run(&["check"]).ok();
}

#[test]
fn settings_may_read_the_environment_whose_values_are_never_shown() {
    let site = Site::serving("");
    let spider = "start_urls = 'SITE/'\nsettings.user_agent = 'bot {{ env.CRAWL_TEST_KEY }}'\n[parse]";
    let project = Project::new().with_env("CRAWL_TEST_KEY", "hunter\"2");
    project.crawl(spider, &site, &[]).ok();
    assert_eq!(site.last("/").header("user-agent"), Some("bot hunter\"2"));
    Project::new().crawl(spider, &site, &[]).exits(2).says("s.toml:2:").says("is null");
    Project::new().crawl(spider, &site, &["-s", "user_agent=other"]).ok();
    for spider in [
        "start_urls = '{{ env.CRAWL_TEST_KEY }}'\n[parse]",
        "start_urls = 'SITE/'\nparse.fields.a = '{{ env.CRAWL_TEST_KEY | to(\"date\") }}'",
    ] {
        let run = project.crawl(spider, &site, &[]).says("***");
        assert!(!run.err.contains("hunter"), "{}", run.err);
    }
}

#[test]
fn spiders_are_found_by_name_from_anywhere_in_the_project() {
    let site = Site::serving("");
    let project = Project::new();
    let spider = format!("name = 'shop'\nstart_urls = '{}/'\nparse.fields.n = 1", site.url);
    project.write("spiders/deep/a.toml", &spider).write("notes/empty.txt", "");
    let mut command = project.command(&["shop"]);
    assert_eq!(command.current_dir(project.path("notes")).output().unwrap().stdout, b"{\"n\":1}\n");
    project.run(&["shpo"]).exits(2).says("did you mean `shop`?");
    project.write("spiders/b.toml", &spider).run(&["shop"]).exits(2).says("two spiders are named `shop`");
}

#[test]
fn a_spider_may_be_called_crawl_toml() {
    let site = Site::serving("");
    let project = Project::new();
    project.write("crawl.toml", format!("start_urls = '{}/'\nparse.fields.n = 1", site.url));
    assert_eq!(project.run(&["crawl.toml"]).items(), [json!({ "n": 1 })]);
    project.write("spiders/crawl.toml", project.read("crawl.toml")).write("crawl.toml", "settings.user_agent = 'p'");
    assert_eq!(project.run(&["crawl"]).items(), [json!({ "n": 1 })]);
    assert_eq!(site.last("/").header("user-agent"), Some("p"));
}

#[test]
fn a_test_fixes_the_clock_and_the_meta() {
    let project = Project::new();
    project.write("spiders/pages/a.html", "<h1>T</h1>").write(
        "spiders/s.toml",
        r#"start_urls = "http://shop.test/"
        parse.follow = { css = "a", callback = "parse_book" }
        parse_book.fields = { day = "{{ now() | date_add(days=-1) | strftime('%d %b') }}", by = "{{ meta.by }}" }
        tests = { file = "pages/a.html", callback = "parse_book", now = 2024-03-01, meta.by = "me", first = { day = "29 Feb", by = "me" } }"#,
    );
    project.run(&["check"]).ok();
}

#[test]
fn an_heir_displaces_what_cannot_stand_beside_its_own_keys() {
    let (project, site) = (Project::new(), Site::serving("<h2>a</h2><p>b</p>"));
    let base = "required_args = ['q']\n[parse]\neach.css = 'h2'\nfollow.css = 'a'\nfields = { t = '.', u = 1 }";
    project.write("spiders/_base.toml", base);
    let heir = r#"extends = "_base.toml"
        start_urls = "SITE/"
        args.q = "x"
        [parse]
        each.xpath = "//p"
        follow.url = "/"
        fields = { new = ".", t = "{{ new }}{{ args.q }}" }"#;
    assert_eq!(project.crawl(heir, &site, &[]).ok().out.trim(), r#"{"t":"bx","u":1,"new":"b"}"#);
}
