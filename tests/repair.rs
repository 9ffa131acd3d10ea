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
fn a_pictures_description_does_not_stand_in_for_a_name_that_has_gone() {
    let spider = "start_urls = [\"SITE/\"]\nparse.each = \"li\"\nparse.fields = { name = \"h2\" }";
    let mug = |n, name: &str, alt: &str| format!("<li><a href=/m/{n}><img alt='{alt}'>See mug {n}</a>{name}");
    let new = mugs(1..9, |n| mug(n, "", &format!("Blue mug {n}")));
    let (project, _site) = after_change(
        spider,
        mugs(1..9, |n| mug(n, &format!("<h2>Blue mug {n}</h2>"), &format!("Blue mug {n}"))),
        new.clone(),
    );
    assert_eq!(project.run(&["repair", "s"]).exits(1).says("`name` is broken").out, "");
    let (project, _site) = after_change(spider, mugs(1..9, |n| mug(n, &format!("<h2>Blue mug {n}</h2>"), "")), new);
    assert!(project.run(&["repair", "s"]).ok().out.contains("img::attr(alt)"));
}

#[test]
fn a_text_that_only_repeated_the_field_is_refused_if_new_records_show_it_to_be_another() {
    let spider = "start_urls = [\"SITE/\"]\nparse.each = \"li\"\nparse.fields = { name = \"h2\" }";
    let about = |n| if n < 9 { format!("Blue mug {n}") } else { "Thrown by hand, and glazed twice. ".repeat(5) };
    let mug = |n, name: &str| format!("<li><a href=/m/{n}>See mug {n}</a>{name}<p class=about>{}</p>", about(n));
    let old = mugs(1..9, |n| mug(n, &format!("<h2>Blue mug {n}</h2>")));
    let (project, site) = after_change(spider, old, mugs(1..11, |n| mug(n, "")));
    assert_eq!(project.run(&["repair", "s"]).exits(1).says("`name` is broken").out, "");
    site.page("/", mugs(1..9, |n| mug(n, "")));
    assert!(project.run(&["repair", "s"]).ok().out.contains(".about"));
}

#[test]
fn the_wrapper_of_a_copy_does_not_stand_in_for_the_field() {
    let spider = "start_urls = [\"SITE/\"]\nparse.each = \"li\"\nparse.fields = { name = \"h2\" }";
    let caption = |n| if n < 9 { format!("<address>Blue mug {n}</address>") } else { "<b>New today</b>".to_owned() };
    let mug = |n, name: &str| format!("<li><a href=/m/{n}>See mug {n}</a>{name}<div class=photo>{}</div>", caption(n));
    let old = mugs(1..9, |n| mug(n, &format!("<h2>Blue mug {n}</h2>")));
    let (project, _site) = after_change(spider, old, mugs(1..12, |n| mug(n, "")));
    assert_eq!(project.run(&["repair", "s"]).exits(1).says("`name` is broken").out, "");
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

const NAMES: &str = "start_urls = [\"SITE/\"]\nparse.each = \".row\"\nparse.fields = { name = \"a\" }";

fn items(project: &Project, site: &Site) -> usize {
    parsed(project, site)["items"].as_array().unwrap().len()
}

#[test]
fn records_that_now_come_in_several_designs_are_all_found() {
    let lead = |n| {
        format!("<section class=lead><h1><a href=/m/{n}>Mug {n}</a></h1><em>${n}.50</em><small>K{n}</small></section>")
    };
    let new = mugs(0..2, lead) + "<div>" + &mugs(2..9, |n| new_mug(n, &format!("<b>${n}.50</b>"), ""));
    let (project, site) = after_change(NAMES, mugs(0..8, old_mug), new);
    project.run(&["repair", "s", "--write"]).ok().says("in 8 records");
    assert_eq!(items(&project, &site), 9);
}

#[test]
fn an_each_that_would_give_too_few_records_or_too_many_is_not_proposed() {
    let spider = "start_urls = [\"SITE/\"]\nparse.each = \".row\"\nparse.fields = { name = \"b\" }";
    let old = mugs(0..12, |n| format!("<p class=row><b>Mug {n}</b><p class=note><b>Offer {n}</b>"));
    let tags = ["h2", "h3", "h4", "h5", "h6", "pre", "address", "blockquote"];
    let unalike = mugs(0..12, |n| format!("<{0}>Mug {n}</{0}>", tags[n.saturating_sub(4) as usize]));
    let mixed = mugs(0..12, |n| format!("<p><b>Mug {n}</b><p><b>Offer {n}</b>"));
    for new in [unalike, mixed] {
        let (project, _site) = after_change(spider, old.clone(), new);
        assert_eq!(project.run(&["repair", "s"]).exits(1).says("`each` is broken").out, "");
    }
}

#[test]
fn an_each_that_now_selects_the_menu_too_is_narrowed() {
    let menu = |class: &str| {
        format!("<nav>{}</nav>", mugs(0..4, |n| format!("<li class={class}><a href=/s/{n}>Shelf {n}</a></li>")))
    };
    let page = |class| format!("{}<ul class=mugs>{}</ul>", menu(class), mugs(0..6, old_mug));
    let (project, site) = after_change(NAMES, page("entry"), page("row"));
    assert_eq!(changed_keys(&project.run(&["repair", "s", "--write"]).ok()), ["parse.each"]);
    assert_eq!(items(&project, &site), 6);
}

#[test]
fn a_copy_of_the_list_that_lies_inside_its_own_first_record_is_not_taken_for_it() {
    let card = |n| format!("<h2><a href=/m/{n}>Mug {n}</a></h2><b>${n}.50</b><i>Fired twice, number {n}</i>");
    let copy = format!(
        "<div class=tile>{}<div class=more>{}</div></div>",
        card(8),
        mugs(0..8, |n| format!("<div class=tile>{}</div>", card(n)))
    );
    let list = mugs(0..9, |n| format!("<article class=entry><h3><a href=/m/{n}>Mug {n}</a></h3></article>"));
    let (project, _site) = after_change(NAMES, mugs(0..8, old_mug), format!("<main>{list}</main>{copy}"));
    project.run(&["repair", "s"]).exits(1).says("`each` is broken");
}
