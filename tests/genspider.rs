//! `crawl genspider`: the spiders that it writes load, and scrape what was shown to it.

use serde_json::json;

use crate::support::{Project, Reply, Site};

const SHOP: &str = "http://demo.crawl.test";

fn list(names: [&str; 2], pager: &str) -> String {
    let cards =
        names.map(|name| format!("<li class=drink><h2>{name}</h2><span class=price>£{}.50</span></li>", name.len()));
    format!("<title>Drinks</title><ul>{}</ul>{pager}", cards.concat())
}

#[test]
fn examples_become_a_spider_that_reads_every_page() {
    let (project, site) = (Project::new(), Site::new());
    site.page("/", list(["Tea", "Cocoa"], "<a href=/2>Next »</a>"))
        .page("/2", list(["Mate", "Coffee"], "<a href=/>Back</a>"));
    project.write("spider.schema.json", "{}");
    let run =
        project.run(&["genspider", "drinks", &site.url, "--example", "name=Cocoa", "--example", "price=£5.50"]).ok();
    assert!(run.out.contains("2 items on this page") && run.out.contains("3.5"), "{}", run.out);
    let expected = format!(
        "#:schema ../spider.schema.json\nstart_urls = [\"{}/\"]\n\n[parse]\neach = \"li.drink\"\nfollow = 'a:contains(\"Next\")'\n\n\
         [parse.fields]\nname = \"h2\"\nprice = {{ css = \".price\", type = \"number\" }}\n",
        site.url
    );
    assert_eq!(project.read("spiders/drinks.toml"), expected);
    let items = project.run(&["drinks"]).items();
    assert_eq!((items.len(), &items[3]), (4, &json!({ "name": "Coffee", "price": 6.5 })));
}

#[test]
fn every_template_loads_whatever_the_page_is() {
    let (project, site) = (Project::new(), Site::serving("<title>Home</title><a href=/a>a</a>"));
    site.page("/gone", Reply::status(404));
    for template in ["basic", "crawl", "sitemap", "xmlfeed", "csvfeed", "api"] {
        project.run(&["genspider", "-t", template, &format!("my_{template}"), &site.url]).ok();
        let gone = format!("{}/gone", site.url);
        project.run(&["genspider", "-t", template, &format!("gone_{template}"), &gone]).ok().says("404");
    }
    project.run(&["check"]).ok();
    assert_eq!(project.run(&["my_basic"]).column("title"), ["Home"]);
}

#[test]
fn each_kind_of_page_on_the_practice_site_gives_titles() {
    let project = Project::new();
    let pages =
        [("basic", "/"), ("feed", "/feed.xml"), ("csv", "/books.csv"), ("api", "/api/books"), ("map", "/robots.txt")];
    for (name, path) in pages {
        project.run(&["genspider", name, &format!("{SHOP}{path}")]).ok();
        let titles = project.run(&[name, "-s", "closespider_itemcount=3"]).column("title");
        assert!(titles.len() == 3 && titles.iter().all(|title| title.is_string()), "{name}: {titles:?}");
    }
}

#[test]
fn a_crawl_spider_takes_only_pages_like_the_example() {
    let (project, site) = (Project::new(), Site::new());
    let product = |name, price| format!("<h1>{name}</h1><p class=price>${price}</p><a href=/about>About</a>");
    site.page("/tea", product("Tea", 3)).page("/mate", product("Mate", 4));
    site.page("/about", "<h1>About</h1><a href=/mate>Mate</a>");
    project
        .run(&["genspider", "-t", "crawl", "all", &format!("{}/tea", site.url), "-e", "name=Tea", "-e", "price=3"])
        .ok();
    assert_eq!(project.run(&["all"]).column("name"), ["Mate", "Tea"]);
}

#[test]
fn mistakes_write_nothing() {
    let (project, site) = (Project::new(), Site::serving(list(["Tea", "Cocoa"], "")));
    project.write("spiders/mine.toml", "# mine");
    project.run(&["genspider", "mine", &site.url]).exits(2).says("exists already");
    project.run(&["genspider", "crawl", &site.url]).exits(2).says("settings file");
    project.run(&["genspider", "../new", &site.url]).exits(2).says("a name has");
    project.run(&["genspider", "new", &site.url, "--example", "Tea"]).exits(2).says("FIELD=TEXT");
    project.run(&["genspider", "new", &site.url, "-e", "a=Tea", "-e", "a=Cocoa"]).exits(2).says("two examples");
    assert_eq!(site.hit_count(), 0);
    project
        .run(&["genspider", "new", &site.url, "-e", "name=Juice"])
        .exits(1)
        .says("\"Juice\", the example for `name`");
    assert_eq!(project.read("spiders/mine.toml"), "# mine");
    assert!(!project.path("spiders/new.toml").exists());
}

#[test]
#[ignore = "needs Chromium"]
fn a_rendered_page_gives_a_spider_that_renders() {
    let script = format!("<body><script>document.body.innerHTML = `{}`</script>", list(["Tea", "Cocoa"], ""));
    let (project, site) = (Project::new(), Site::serving(script));
    project.run(&["genspider", "app", &site.url, "-e", "name=Tea"]).exits(1).says("--render");
    project.run(&["genspider", "app", &site.url, "-e", "name=Tea", "--render"]).ok();
    assert_eq!(project.run(&["app"]).column("name"), ["Cocoa", "Tea"]);
}

fn product(name: &str, price: &str, links: &str) -> String {
    format!(
        "<main><h1>{name}</h1><div class=buy>{price}</div><p>Some words about it.</p><div class=more>{links}</div></main>"
    )
}

#[test]
fn a_page_about_one_thing_is_compared_with_its_like() {
    let (project, site) = (Project::new(), Site::new());
    let links =
        "<a href=/p/mate-2>Mate</a><a href=/p/add-3>Add</a><a href=/p/hidden-4>Hidden</a><a href=/about>About</a>";
    site.page("/robots.txt", "User-agent: *\nDisallow: /p/hidden")
        .page("/p/tea-1", product("Tea", "<span class='cheap amount'>$3</span>", links))
        .page("/p/mate-2", product("Mate", "<span class=amount>$40</span>", links));
    let run =
        project.run(&["genspider", "s", &format!("{}/p/tea-1", site.url), "-e", "name=Tea", "-e", "cost=$3"]).ok();
    assert!(project.read("spiders/s.toml").contains("cost = { css = \".amount\""), "{}", run.out);
    assert!(
        run.out.contains("2 items of 2 pages: name 100%, cost 100%") && !run.err.contains("all the evidence"),
        "{run:?}"
    );
    assert_eq!(site.sorted_targets(), ["/p/mate-2", "/p/tea-1"]);
}

#[test]
fn files_are_read_with_no_request_and_one_page_is_thin_evidence() {
    let (project, site) = (Project::new(), Site::serving(""));
    let canonical = format!("<link rel=canonical href={}/p/tea-1>", site.url);
    project.write("tea.html", canonical + &product("Tea (Loose)", "<b>$3</b>", "<a href=/p/mate-2>Mate</a>"));
    project.write("mate.html", product("Green mate", "<b>$4</b>", ""));
    project.run(&["genspider", "one", "tea.html", "-e", "name=Tea"]).ok().says("one page is all the evidence");
    assert!(project.read("spiders/one.toml").contains(&format!("[\"{}/p/tea-1\"]", site.url)));
    assert!(
        project.run(&["genspider", "two", "tea.html", "mate.html", "-e", "name=Tea"]).ok().out.contains("name 100%")
    );
    project.run(&["genspider", "lost", "mate.html"]).ok().says("--url");
    project.run(&["genspider", "none", "absent.html"]).exits(2).says("cannot read absent.html");
    assert_eq!(site.hit_count(), 0);
}

#[test]
fn a_next_link_that_leads_to_no_more_records_is_not_followed() {
    let (project, site) = (Project::new(), Site::new());
    site.page("/", list(["Tea", "Cocoa"], "<a href=/2>Next</a>")).page("/2", "<h1>Our story</h1>");
    project.run(&["genspider", "s", &site.url, "-e", "name=Tea"]).ok().says("is not followed");
    assert!(!project.read("spiders/s.toml").contains("follow"));
}

#[test]
fn an_example_on_the_records_own_page_makes_the_spider_follow_each_link() {
    let (project, site) = (Project::new(), Site::new());
    let names = ["Tea", "Mate", "Cocoa"];
    site.page("/", names.map(|name| format!("<article><h2><a href=/p/{name}>{name}</a></h2></article>")).concat());
    for name in names {
        site.page(&format!("/p/{name}"), format!("<h1>{name}</h1><table><tr><th>Code<td>K-{name}</table>"));
    }
    project.run(&["genspider", "s", &site.url, "-e", "name=Mate", "-e", "code=K-Mate"]).ok().says("record's own page");
    let items = project.run(&["s"]).items();
    assert!(items.len() == 3 && items.contains(&json!({ "name": "Cocoa", "code": "K-Cocoa" })), "{items:?}");
    project.run(&["genspider", "t", &site.url, "-e", "name=Mate", "-e", "code=X9"]).exits(1).says("nor is it on");
}

#[test]
fn embedded_data_is_preferred_only_if_it_has_what_the_page_shows() {
    let names = ["Tea", "Mate", "Cocoa"];
    let cards =
        names.map(|name| format!("<li class=drink><h2>{name}</h2><span class=price>${}.50</span></li>", name.len()));
    for has_prices in [true, false] {
        let entry = |name: &str| json!({ "name": name, "sku": name.to_uppercase() + "1", "price": has_prices.then_some(name.len() as f64 + 0.5) });
        let data = json!({ "@type": "ItemList", "itemListElement": names.map(entry) });
        let (project, site) = (
            Project::new(),
            Site::serving(format!("<script type=application/ld+json>{data}</script><ul>{}</ul>", cards.concat())),
        );
        project.run(&["genspider", "s", &site.url]).ok();
        assert_eq!(project.read("spiders/s.toml").contains("jsonld('ItemList')"), has_prices);
        assert_eq!(project.run(&["s"]).column("price"), [3.5, 4.5, 5.5]);
        project.run(&["genspider", "codes", &site.url, "-e", "code=MATE1"]).ok();
        assert_eq!(project.run(&["codes"]).column("code"), ["COCOA1", "MATE1", "TEA1"]);
    }
}

#[test]
fn an_application_shell_is_read_from_its_state() {
    let drinks = ["Tea", "Mate", "Cocoa"].map(|name| json!({ "name": name, "stock": name.len() }));
    let state = json!({ "props": { "pageProps": { "drinks": drinks } } });
    for script in [
        format!("<script id=__NEXT_DATA__ type=application/json>{state}</script>"),
        format!("<script>window.STATE = {state};</script>"),
    ] {
        let (project, site) = (Project::new(), Site::serving(format!("<div id=app></div>{script}")));
        project.run(&["genspider", "s", &site.url]).ok();
        assert_eq!(project.run(&["s"]).column("name"), ["Cocoa", "Mate", "Tea"]);
    }
}

#[test]
fn an_api_is_paged_only_in_a_way_that_gives_more() {
    let (project, site) = (Project::new(), Site::new());
    let from =
        |first: usize| json!({ "rows": (first..(first + 2).min(5)).map(|n| json!({ "n": n })).collect::<Vec<_>>() });
    let number =
        |hit: &crate::support::Hit, key: &str| hit.query(key).and_then(|text| text.parse::<usize>().ok()).unwrap_or(0);
    site.route("/pages", move |hit| Reply::json(from((number(hit, "page").min(3) - 1) * 2)))
        .route("/offsets", move |hit| Reply::json(from(number(hit, "offset"))))
        .route("/deaf", move |_| Reply::json(from(0)));
    for (name, query, count) in [("pages", "page=1", 5), ("offsets", "offset=0", 5), ("deaf", "page=1", 2)] {
        project.run(&["genspider", name, &format!("{}/{name}?{query}", site.url)]).ok();
        assert_eq!(project.run(&[name]).items().len(), count, "{}", project.read(&format!("spiders/{name}.toml")));
    }
    project.run(&["genspider", "cursor", &format!("{SHOP}/api/books")]).ok();
    assert_eq!(project.run(&["cursor"]).items().len(), 200);
}

#[test]
#[ignore = "needs Chromium"]
fn examples_that_a_page_fetched_give_a_spider_for_its_api() {
    let script = "<body><script>fetch('/api?page=1', { headers: { 'X-Shop': 'eu', Authorization: 'Bearer hush' } })
        .then(answer => answer.json())
        .then(data => document.body.innerHTML = data.rows.map(row => `<li class=drink><h2>${row.name}</h2>$${row.cost}`).join(''))</script>";
    for needs_token in [false, true] {
        let (project, site) = (Project::new(), Site::serving(script));
        site.route("/api", move |hit| {
            let names = if hit.query("page").as_deref() == Some("1") { &["Tea", "Cocoa"][..] } else { &["Mate"] };
            let rows: Vec<_> = names.iter().map(|name| json!({ "name": name, "cost": name.len() })).collect();
            let is_allowed = hit.header("x-shop").is_some() && (!needs_token || hit.header("authorization").is_some());
            if is_allowed { Reply::json(json!({ "rows": rows })) } else { Reply::status(401) }
        });
        project
            .run(&["genspider", "app", &site.url, "-e", "name=Tea", "-e", "price=$3", "--render"])
            .ok()
            .says("/api?page=1");
        let spider = project.read("spiders/app.toml");
        assert!(spider.contains("render = true") == needs_token && !spider.contains("hush"), "{spider}");
        assert_eq!(project.run(&["app"]).items().len(), if needs_token { 2 } else { 3 });
    }
}

#[test]
fn tables_under_headings_are_one_list_without_their_header_rows() {
    let rows = |year| {
        (1..5).map(|day| format!("<tr><td>May {day}, {year}<td>Board {year}-{day}<td>Room {day}")).collect::<String>()
    };
    let tables = [2024, 2023]
        .map(|year| format!("<h2>{year}</h2><table><tr><th>Date<th>Meeting<th>Place{}</table>", rows(year)));
    let (project, site) = (Project::new(), Site::serving(tables.concat()));
    project.run(&["genspider", "s", &site.url]).ok();
    let items = project.run(&["s"]).items();
    assert_eq!(
        (items.len(), &items[4]),
        (8, &json!({ "date": "2023-05-01", "meeting": "Board 2023-1", "place": "Room 1" }))
    );
}
