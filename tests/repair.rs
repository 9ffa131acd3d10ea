//! `crawl repair`: new selectors that the saved values prove, and no others.

use std::ops::Range;

use serde_json::json;

use crate::support::{Project, Reply, Run, Site};

const SPIDER: &str = r#"# Ours.
start_urls = ["SITE/"]

[parse]
each = ".row"   # one mug
follow = "a.next"

[parse.fields]
name = "{{ css('.name') | upper }}"
price = { xpath = ".//i[@class='price']", type = "number" }
url = { css = ".name", type = "url" }
code = ".code"
"#;

fn mugs(numbers: Range<u32>, mug: impl Fn(u32) -> String) -> String {
    numbers.map(mug).collect()
}

fn old_mug(n: u32) -> String {
    format!(
        "<li class=row><a class=name href=/m/{n}>Mug {n}</a><i class=price>${n}.50</i><s>${}.99</s><u class=code>K{n}</u>",
        n + 10
    )
}

fn new_mug(n: u32, price: &str, code: &str) -> String {
    format!("<div class=card><h2><a href=/m/{n}>Mug {n}</a></h2><p><del>${}.99</del>{price}</p>{code}</div>", n + 10)
}

/// A spider with a test of `old`, on a site that now serves `new`.
fn after_change(spider: &str, old: String, new: String) -> (Project, Site) {
    let (project, site) = (Project::new(), Site::new());
    site.page("/", old);
    project.spider(spider, &site).run(&["parse", "s", &site.url, "--save-test"]).ok();
    site.page("/", new);
    (project, site)
}

fn parsed(project: &Project, site: &Site) -> serde_json::Value {
    serde_json::from_str(&project.run(&["parse", "s", &site.url, "--json"]).ok().out).unwrap()
}

fn changed_keys(run: &Run) -> Vec<&str> {
    run.out.lines().skip(2).filter_map(|line| line.strip_prefix('+')?.split(' ').next()).collect()
}

#[test]
fn a_redesign_is_shown_and_then_written() {
    let mug = |n| new_mug(n, &format!("<b class=cost>{n}.50 USD</b>"), &format!("<small>K{n}</small>"));
    let pager = "<nav class=pages><a href=?page=2>2</a><a rel=next href=?page=2>Next</a></nav>";
    for line_end in ["\n", "\r\n"] {
        let old = mugs(0..6, old_mug) + "</li><a class=next href=?page=2>Next</a>";
        let (project, site) = after_change(&SPIDER.replace('\n', line_end), old, mugs(2..9, mug) + pager);
        let before = project.read("spiders/s.toml");
        let run = project.run(&["repair", "s"]).ok().says("in 4 records");
        assert_eq!(changed_keys(&run), ["each", "follow", "name", "price", "url", "code"], "{}", run.out);
        assert_eq!(project.read("spiders/s.toml"), before);

        project.run(&["repair", "s", "--write"]).ok();
        let after = project.read("spiders/s.toml");
        assert!(after.contains(&format!("each = \".card\"   # one mug{line_end}follow = \"a[rel=next]\"")), "{after}");
        let last = json!({ "name": "MUG 8", "price": 8.5, "url": format!("{}/m/8", site.url), "code": "K8" });
        assert_eq!(parsed(&project, &site)["items"][6], last);
        project.run(&["check"]).ok();
        project.run(&["repair", "s"]).ok().says("still works");
    }
}

#[test]
fn a_field_that_has_gone_is_named_and_its_test_goes_on_failing() {
    let (project, site) =
        after_change(SPIDER, mugs(0..6, old_mug), mugs(0..6, |n| new_mug(n, "", &format!("<small>K{n}</small>"))));
    let run = project.run(&["repair", "s", "--write"]).exits(1).says("`price` is broken");
    assert_eq!(changed_keys(&run), ["each", "name", "url", "code"]);
    assert_eq!(parsed(&project, &site)["items"][0]["price"], json!(null));
    assert!(project.run(&["check"]).exits(1).out.contains("first.price"));
    assert_eq!(project.read("spiders/pages/s-1.html.old"), mugs(0..6, old_mug));
}

#[test]
fn a_value_that_was_also_elsewhere_proves_nothing_unless_it_always_was() {
    let spider = "start_urls = [\"SITE/\"]\nparse.each = \"li\"\nparse.fields = { name = \"h2\", price = \".price\" }";
    let usual = |n: u32| format!("<span class=list>${}</span>", if n == 3 { 99 } else { n });
    let old = mugs(1..9, |n| format!("<li><h2>Mug {n}</h2><b class=price>${n}</b>{}", usual(n)));
    let (project, _site) = after_change(spider, old, mugs(1..9, |n| format!("<li><h2>Mug {n}</h2>{}", usual(n))));
    assert_eq!(project.run(&["repair", "s"]).exits(1).says("`price` is broken").out, "");
}

#[test]
fn columns_that_move_or_go_are_noticed_although_their_selectors_still_match() {
    let spider = "start_urls = [\"SITE/\"]\nparse.each = \"tr\"\n[parse.fields]\ntown = \"td:nth-child(2)\"\ncode = \"td:nth-child(3)\"";
    let old = format!("<table>{}", mugs(0..5, |n| format!("<tr><td>Office {n}<td>Town {n}<td>K{n}<td>Street {n}")));
    let new = format!("<table>{}", mugs(0..5, |n| format!("<tr><td>Office {n}<td>Street {n}<td>Town {n}")));
    let (project, _site) = after_change(spider, old, new);
    let run = project.run(&["repair", "s"]).exits(1).says("`code` is broken");
    assert!(changed_keys(&run) == ["town"] && run.out.contains("+town = \"td:nth-child(3)\""), "{}", run.out);
}

#[test]
fn new_values_under_the_same_markup_need_no_repair() {
    let reduced = |n| old_mug(n).replace(&format!("${n}.50</i>"), &format!("$0.10</i><del>${n}.50</del>"));
    for new in [mugs(1..7, reduced), mugs(20..26, old_mug)] {
        let (project, _site) = after_change(SPIDER, mugs(1..7, old_mug), new.clone());
        assert_eq!(project.run(&["repair", "s", "--write"]).ok().says("still works").out, "");
        assert_eq!(project.read("spiders/pages/s-1.html"), new);
        project.run(&["check"]).ok();
    }
}

#[test]
fn a_page_about_one_thing_is_repaired_by_place_too() {
    let spider = "start_urls = [\"SITE/\"]\n[parse.fields]\nname = \".name\"\nweight = \".weight\"\nstock = \".stock\"\ntags = { css = \".tag\", all = true }";
    let old = "<h1 class=name>Blue mug</h1><dl><dt>Weight<dd class=weight>250</dl><p>Left: <b class=stock>4</b><p><a class=tag>Kitchen</a> <a class=tag>Ceramic</a>";
    let new = "<h1>Blue mug</h1><table><tr><th>Weight<td>250</table><p>Stars: <b>4</b><ul class=topics><li>Kitchen<li>Ceramic</ul>";
    let (project, site) = after_change(spider, old.to_owned(), new.to_owned());
    project.run(&["repair", "s", "--write"]).exits(1).says("`stock` is broken");
    assert_eq!(
        parsed(&project, &site)["items"][0],
        json!({ "name": "Blue mug", "weight": "250", "stock": null, "tags": ["Kitchen", "Ceramic"] })
    );
}

#[test]
fn with_no_evidence_nothing_is_written() {
    let (project, site) = after_change(SPIDER, mugs(0..6, old_mug), mugs(20..26, |n| new_mug(n, "", "")));
    let before = project.read("spiders/s.toml");
    project.run(&["repair", "s", "--write"]).exits(1).says("`each` is broken");
    site.page("/", Reply::status(404));
    project.run(&["repair", "s", "--write"]).exits(1).says("404");
    assert_eq!((project.read("spiders/s.toml"), project.read("spiders/pages/s-1.html")), (before, mugs(0..6, old_mug)));
    project.spider(SPIDER, &site).run(&["repair", "s"]).exits(2).says("--save-test");
}
