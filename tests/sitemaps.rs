//! The `sitemap_*` keys.

use serde_json::json;

use crate::support::{Project, Reply, Site};

fn xml(body: &str) -> Reply {
    Reply::typed("application/xml", body)
}

fn shop() -> Site {
    let site = Site::new();
    site.page("/robots.txt", Reply::typed("text/plain", "User-agent: *\nSitemap: /index.xml\n")).page("*", "");
    let index =
        "<sitemapindex><sitemap><loc>/shop.xml</loc></sitemap><sitemap><loc>/blog.xml</loc></sitemap></sitemapindex>";
    let pages = r#"<urlset xmlns:x="http://www.w3.org/1999/xhtml">
        <url><loc>/book/new</loc><lastmod>2024-03-05T01:00:00+02:00</lastmod><x:link rel="alternate" href="/de/book/new"/></url>
        <url><loc>/book/old</loc><lastmod>2001-01-01</lastmod></url><url><loc>/book/undated</loc></url>
        <url><loc>/about</loc><lastmod>2024-01-01</lastmod></url><url><loc>file:///etc/hosts</loc></url></urlset>"#;
    site.page("/index.xml", xml(index)).page("/shop.xml", xml(pages));
    site.page("/blog.xml", Reply::typed("text/plain", format!("{}/post\n", site.url)));
    site
}

#[test]
fn every_page_goes_to_parse_by_default() {
    let site = shop();
    let spider =
        "sitemap_urls = 'SITE/robots.txt'\nparse.fields.path = { value = '{{ response.url }}', re = '\\d(/.*)' }";
    let run = Project::new().crawl(spider, &site, &[]);
    assert_eq!(run.column("path"), ["/about", "/book/new", "/book/old", "/book/undated", "/post"]);
}

#[test]
fn follow_filter_and_rules_choose_the_pages_which_see_their_entry() {
    let site = shop();
    let spider = r#"
        sitemap_urls = "SITE/robots.txt"
        sitemap_follow = "shop"
        sitemap_filter = "entry.lastmod >= '2020'"
        sitemap_alternate_links = true
        sitemap_rules = { allow = "/book/", callback = "parse_book" }
        parse_book.fields.changed = "{{ meta.sitemap.lastmod[:13] }}"
    "#;
    let run = Project::new().crawl(spider, &site, &[]);
    assert_eq!(run.column("changed"), ["2024-03-04T23"; 2]);
    assert_eq!(site.sorted_targets(), ["/book/new", "/de/book/new", "/index.xml", "/shop.xml"]);
    assert_eq!((&run.stats["sitemap/filtered"], &run.stats["sitemap/unmatched"]), (&json!(3), &json!(2)));
}

#[test]
fn an_invalid_or_cut_sitemap_is_a_gap_that_costs_no_other_page() {
    let site = shop();
    site.page("/blog.xml", "<html><p>Not found").page("/shop.xml", xml("<urlset><url><loc>/a</loc></url><url><loc>/b"));
    let run = Project::new().crawl("sitemap_urls = 'SITE/index.xml'\nparse.fields.n = 1", &site, &[]);
    assert_eq!(run.exits(4).says("invalid sitemap").says("/blog.xml").says("/shop.xml").out, "{\"n\":1}\n");
    assert_eq!(site.sorted_targets(), ["/a", "/blog.xml", "/index.xml", "/shop.xml"]);
}

#[test]
fn a_filter_that_rejects_every_entry_shows_in_the_summary() {
    let spider = "sitemap_urls = 'SITE/shop.xml'\nsitemap_filter = 'entry.news.title'\nparse.fields.n = 1";
    let run = Project::new().crawl(spider, &shop(), &[]).says("sitemap entries left out by sitemap_filter");
    assert_eq!(run.stats["sitemap/filtered"], 5);
}
