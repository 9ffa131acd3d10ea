//! Every bundled spider, run from an empty folder and checked against the practice shop's own data.

use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::Connection;

use crate::support::Project;

const SITE: &str = "http://demo.crawl.test";
const FIRST_URL: &str = "http://demo.crawl.test/catalogue/who-took-the-second-teapot_1/index.html";

#[derive(Deserialize)]
struct Book {
    title: String,
    category: String,
    pence: u32,
    rating: u32,
    stock: u32,
    pages: u32,
    published: String,
}

impl Book {
    fn price(&self) -> f64 {
        f64::from(self.pence) / 100.0
    }
}

fn shop() -> Vec<Book> {
    let data = include_bytes!("../fixtures/shop/books.csv");
    csv::Reader::from_reader(&data[..]).deserialize().map(Result::unwrap).collect()
}

fn items(spider: &str) -> Vec<Value> {
    Project::new().run(&[spider]).ok().items()
}

/// Checks that the items' `fields` are the expected rows, in any order. Numbers compare by value.
#[track_caller]
fn assert_rows(items: &[Value], fields: &[&str], expected: impl Iterator<Item = Value>) {
    let by_value = |cell: &Value| cell.as_f64().map_or_else(|| cell.to_string(), |number| number.to_string());
    let mut found: Vec<Vec<_>> =
        items.iter().map(|item| fields.iter().map(|name| by_value(&item[name])).collect()).collect();
    let mut expected: Vec<Vec<_>> =
        expected.map(|row| row.as_array().unwrap().iter().map(by_value).collect()).collect();
    found.sort();
    expected.sort();
    assert!(!expected.is_empty());
    assert_eq!(found, expected);
}

#[test]
fn every_example_is_listed_and_tested() {
    let listed = Project::new().run(&["list"]).ok().out;
    assert_eq!(
        listed.lines().count(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/spiders"))
            .unwrap()
            .flatten()
            .filter(|file| !file.file_name().to_string_lossy().starts_with('_'))
            .count()
    );
    for name in listed.lines() {
        assert!(include_str!("examples.rs").contains(&format!("fn {name}_")), "{name} has no test");
        assert!(
            include_str!("../docs/practice-site.md").contains(&format!("| `{name}` |")),
            "{name} is not in the manual"
        );
    }
}

#[test]
fn books_reads_the_list_pages() {
    let items = items("books");
    let expected = shop().into_iter().map(|book| json!([book.title, book.price(), book.rating, book.stock > 0]));
    assert_rows(&items, &["title", "price", "rating", "in_stock"], expected);
    assert_eq!(items[0]["url"], FIRST_URL);
}

#[test]
fn prices_reports_what_changed_since_the_day_before() {
    let project = Project::new().with_env("DAY", "1");
    assert_eq!(project.run(&["prices"]).column("change"), ["new"; 10]);
    let (items, books) = (project.with_env("DAY", "2").run(&["prices"]).items(), shop());
    let expected = [(1, "removed"), (5, "changed"), (6, "changed"), (11, "new")];
    assert_rows(
        &items,
        &["title", "change"],
        expected.into_iter().map(|(at, change)| json!([books[at].title, change])),
    );
}

#[test]
fn details_carries_a_field_to_each_books_page() {
    let expected = shop().into_iter().zip(0..).map(|(book, index)| {
        let list =
            if index < 20 { format!("{SITE}/") } else { format!("{SITE}/catalogue/page-{}.html", index / 20 + 1) };
        let text = format!("{} fills {} pages and stands on our {} shelf.", book.title, book.pages, book.category);
        json!([list, book.title, book.stock, book.published, text])
    });
    assert_rows(&items("details"), &["listed_on", "title", "stock", "published", "description"], expected);
}

#[test]
fn rules_reach_every_book_once() {
    let expected = shop().into_iter().map(|book| json!([book.title, book.category, book.price()]));
    assert_rows(&items("rules"), &["title", "category", "price"], expected);
}

#[test]
fn sitemap_takes_the_recent_pages() {
    let recent = shop().into_iter().filter(|book| book.published.as_str() >= "2026");
    assert_rows(&items("sitemap"), &["title", "changed"], recent.map(|book| json!([book.title, book.published])));
}

#[test]
fn api_follows_the_cursor_to_its_end() {
    let items = items("api");
    let expected = shop().into_iter().zip(1..).map(|(book, id)| json!([id, book.title, book.price()]));
    assert_rows(&items, &["id", "title", "price"], expected);
    assert_eq!(items[0]["url"], FIRST_URL);
}

#[test]
fn login_reads_the_orders_only_with_the_right_password() {
    let orders =
        shop().into_iter().step_by(40).zip(1001..).map(|(book, order)| json!([order, book.title, book.price()]));
    assert_rows(&items("login"), &["order", "title", "price"], orders);
    Project::new().run(&["login", "-a", "password=wrong"]).exits(3).says("403");
}

#[test]
fn jsonld_reads_structured_data() {
    let expected = shop().into_iter().take(20).map(|book| json!([book.title, book.pages, book.price(), "GBP"]));
    assert_rows(&items("jsonld"), &["title", "pages", "price", "currency"], expected);
}

#[test]
fn rss_reads_the_feed() {
    let items = items("rss");
    let expected = shop().into_iter().take(20).map(|book| json!([book.title, book.published + "T09:00:00+00:00"]));
    assert_rows(&items, &["title", "published"], expected);
    assert_eq!(items[0]["url"], FIRST_URL);
}

#[test]
fn csv_keeps_one_category() {
    let poetry = shop().into_iter().filter(|book| book.category == "Poetry");
    assert_rows(&items("csv"), &["title", "price"], poetry.map(|book| json!([book.title, book.price()])));
}

#[test]
fn script_reads_a_javascript_literal() {
    let best = shop().into_iter().filter(|book| book.rating == 5).zip(1..=10);
    assert_rows(&items("script"), &["rank", "title"], best.map(|(book, rank)| json!([rank, book.title])));
}

#[test]
fn xpath_selects_by_rating_and_price() {
    let bargains = shop().into_iter().zip(0..).filter(|(book, _)| book.rating == 5 && book.pence < 2000);
    let expected = bargains.map(|(book, index)| json!([book.title, book.price(), index % 20 + 1]));
    assert_rows(&items("xpath"), &["title", "price", "position"], expected);
}

#[test]
#[cfg(feature = "images")]
fn images_stores_the_covers() {
    let project = Project::new();
    let items = project.run(&["images"]).ok().items();
    assert_eq!(items.len(), 20);
    for item in items {
        let stored = std::fs::read(project.path("covers").join(item["images"][0]["path"].as_str().unwrap())).unwrap();
        assert_eq!(image::load_from_memory(&stored).unwrap().to_rgb8().dimensions(), (80, 120));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn render_sees_what_the_script_built() {
    let expected = shop().into_iter().take(20).map(|book| json!([book.title, book.price()]));
    assert_rows(&items("render"), &["title", "price"], expected);
}

#[tokio::test]
async fn tutorial_stores_each_book_once_however_often_it_runs() {
    let project = Project::new();
    for _ in 0..2 {
        let stats = project.run(&["tutorial", "--stats", "stats.json"]).ok();
        assert_eq!(project.read_json("stats.json")["item_dropped_count"], 60, "{}", stats.err);
    }
    let mut database =
        sqlx::SqliteConnection::connect(&format!("sqlite:{}", project.path("books.db").display())).await.unwrap();
    let titles: Vec<String> = sqlx::query_scalar("SELECT title FROM books").fetch_all(&mut database).await.unwrap();
    let rows: Vec<_> = titles.iter().map(|title| json!({"title": title})).collect();
    assert_rows(&rows, &["title"], shop().into_iter().take(60).map(|book| json!([book.title])));
}
