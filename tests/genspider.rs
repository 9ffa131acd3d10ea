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
