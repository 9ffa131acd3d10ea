//! `[[rules]]`.

use serde_json::json;

use crate::support::{Project, Reply, Site, links};

/// What `rules` request from `page`, which must not depend on whether a callback has built the page's tree.
fn requested(rules: &str, page: &str) -> Vec<String> {
    let [scanned, walked] = ["", "parse.fields.title = 'title'"].map(|callback| {
        let site = Site::new();
        site.page("/", page.replace("SITE", &site.url)).page("*", "");
        Project::new().crawl(&format!("start_urls = 'SITE/'\n{callback}\nrules = {rules}"), &site, &[]).ok();
        site.sorted_targets().split_off(1)
    });
    assert_eq!(scanned, walked);
    scanned
}

#[test]
fn links_are_found_as_a_browser_finds_them() {
    let page = "<base href=/d/><a href='a#1'>a</a><A HREF=' a#2'>a</A><map><area href='/m?x=1&amp;y=2'></map><!-- <a href=/no> -->
        <script>'<a href=/no>'</script><noscript><a href=/n>n</a></noscript><link href=/no><a href=/f.PDF>f</a><a href=/f.tar.gz>f</a>";
    assert_eq!(requested("{}", page), ["/d/a", "/m?x=1&y=2", "/n"]);
}

#[test]
fn each_option_narrows_or_widens_the_links() {
    let page = "<nav><a href=/1>Next</a><a href=/2 rel='x NOFOLLOW'>Next</a></nav><a href=/3><img src=/3.png></a><a href=/3>More</a>
        <a href='/q?b=2&a=1'>q</a><a href=/doc.pdf>d</a><b onclick=\"go('/5 5')\">x</b><a href='/6#keep'>6</a>";
    let cases: [(&str, &[&str]); 11] = [
        (r"{ allow = '/\d$', deny = ['/2$', '/6$'] }", &["/1", "/3"]),
        ("{ restrict_css = 'nav', when = 'not link.nofollow' }", &["/1"]),
        ("{ restrict_xpaths = '//a[img]', restrict_css = 'nav a:first-child' }", &["/1", "/3"]),
        ("{ restrict_text = '^More' }", &["/3"]),
        ("{ allow = 'q', canonicalize = true }", &["/q?a=1&b=2"]),
        ("{ allow = 'doc', deny_extensions = [] }", &["/doc.pdf"]),
        ("{ tags = 'img', attrs = 'src', deny_extensions = '.gif' }", &["/3.png"]),
        (r#"{ tags = '*', attrs = 'onclick', process_value = "{{ value | re('/[0-9 ]+') }}" }"#, &["/5%205"]),
        ("{ allow = '#keep' }", &["/6"]),
        ("{ deny_domains = '127.0.0.1' }", &[]),
        ("{ allow = '/3$', allow_domains = '127.0.0.1', unique = false, dont_filter = true }", &["/3", "/3"]),
    ];
    for (rule, targets) in cases {
        assert_eq!(requested(rule, page), targets, "{rule}");
    }
}

#[test]
fn the_first_rule_wins_and_only_followed_pages_are_searched() {
    let site = Site::new();
    site.page("/", links(["/list", "/item/1"])).page("/list", "<a href=/item/2>Two</a><a href=/item/data>d</a>");
    site.page("/item/data", Reply::json(json!("<a href=/item/3>"))).page("*", links(["/item/3"]));
    let spider = r#"
        start = { url = "SITE/", meta.shop = "s" }
        rules = [
            { allow = "data", follow = true },
            { allow = "item/2", callback = "parse_item", fields.label = "{{ link.text }}" },
            { allow = "item", callback = "parse_item" },
            {},
        ]
        parse_item.fields.shop = "{{ meta.shop }}"
    "#;
    let mut items = Project::new().crawl(spider, &site, &[]).items();
    items.sort_by_key(|item| item["label"].is_string());
    assert_eq!(items, [json!({ "shop": "s" }), json!({ "label": "Two", "shop": "s" })]);
    assert_eq!(site.sorted_targets(), ["/", "/item/1", "/item/2", "/item/data", "/list"]);
}
