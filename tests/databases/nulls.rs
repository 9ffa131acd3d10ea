//! Which nulls overwrite a stored value.

use serde_json::json;

use super::{Database, FIELDS, load, stage};
use crate::support::{Project, Site};

const PRODUCTS: &str = r#"
start_urls = ['SITE/']
[parse]
each = 'li'
let.cents = { css = 'b', type = 'int' }
fields.k = '{{ index }}'
fields.name = 'h2'
fields.price = '{{ cents * 2 }}'
fields.sale = { css = 'i', type = 'int' }
fields.badge = { css = 'u', default = 'plain' }
fields.tags = { css = 'em', all = true }
fields.is_new = "{{ css('.new') is not none }}"
"#;

fn crawl(database: &Database, spider: &str, page: &str) {
    let site = Site::serving(page.to_owned());
    Project::new().crawl(&format!("{spider}{}", stage(&database.url, "key = 'k'")), &site, &[]);
}

pub fn only_a_null_that_the_page_shows_overwrites(database: &Database) {
    for table in [None, Some("CREATE TABLE t (k int, name text, price int, sale int)")] {
        database.rows("DROP TABLE IF EXISTS t");
        table.map(|create| database.rows(create));
        crawl(database, PRODUCTS, &"<li><h2>old</h2><b>1</b><i>1</i>".repeat(5));
        let page = [
            "<li><h2>ended</h2><b>2</b>",
            "<li><h2>garbled</h2><b>2</b><i>soon</i>",
            "<li><h2>derived</h2><b>call us</b>",
            "<li>One moment, please",
            "<li><i>3</i>",
            "<li><h2>new</h2><b>call us</b>",
        ];
        crawl(database, PRODUCTS, &page.concat());
        assert_eq!(
            database.rows("SELECT name, price, sale FROM t ORDER BY k"),
            ["ended|4|NULL", "garbled|4|1", "derived|2|NULL", "old|2|1", "NULL|NULL|3", "new|NULL|NULL"]
        );
    }
}

pub fn an_empty_page_overwrites_nothing_with_defaults_or_empty_lists(database: &Database) {
    let spider = format!("{PRODUCTS}fields.label = '{{{{ badge }}}}!'\n");
    crawl(database, &spider, &"<li><h2>old</h2><u>top</u><em>a</em>".repeat(3));
    crawl(database, &spider, "<li><h2>new</h2><li>One moment<li><h2>new</h2><li>One moment");
    assert_eq!(
        database.rows("SELECT badge, label, tags FROM t ORDER BY k"),
        ["plain|plain!|[]", "top|top!|[\"a\"]", "plain|plain!|[]", "plain|plain!|[]"]
    );

    // Here the default is all that the page can say.
    database.rows("DROP TABLE t");
    let spider = "start_urls = ['SITE/']\nparse.fields = { k = '{{ 1 }}', stock = { css = 'b', default = 'none' } }\n";
    crawl(database, spider, "<b>some</b>");
    crawl(database, spider, "<p>Sold out");
    assert_eq!(database.rows("SELECT stock FROM t"), ["none"]);
}

pub fn a_null_in_a_field_that_must_be_filled_never_overwrites(database: &Database) {
    crawl(database, PRODUCTS, "<li><h2>old</h2><b>1</b><i>1</i>");
    crawl(database, &format!("expect.filled.price = 0.9{PRODUCTS}"), "<li><h2>new</h2>");
    assert_eq!(database.rows("SELECT name, price, sale FROM t"), ["new|2|NULL"]);
}

pub fn a_failure_is_remembered_through_requests_stages_and_a_job(database: &Database) {
    let spider = r#"
start_urls = ['SITE/']
[parse]
page.rate = { css = 's', type = 'int' }
follow = { css = 'a', meta.rate = '{{ page.rate }}', callback = 'parse_item', fields = { price = { css = 'b', type = 'int' }, sale = 'i', rate = '{{ page.rate }}' } }
[parse_item]
fields = { k = '{{ 1 }}', name = 'h1', in_meta = '{{ meta.rate }}' }
[[pipelines]]
type = 'set'
fields = { twice = '{{ item.price * 2 }}', length = '{{ item.name | int }}' }
"#;
    for (list, name) in [("<b>2</b><i>x</i><s>3</s>", "7"), ("<b>ask</b><s>ask</s>", "Mug")] {
        let (project, site) = (Project::new(), Site::new());
        site.page("/", format!("{list}<a href=/item></a>")).page("/item", format!("<h1>{name}</h1>"));
        project.spider(&format!("{spider}{}", stage(&database.url, "key = 'k'")), &site);
        // The request, with the fields that it carries, waits in the job between the runs.
        project.run(&["s", "--job", "job", "-s", "closespider_pagecount=1"]);
        project.run(&["s", "--job", "job"]).ok();
    }
    assert_eq!(database.rows("SELECT name, price, sale, rate, twice, length, in_meta FROM t"), ["Mug|2|NULL|3|4|7|3"]);
}

pub fn a_kept_value_satisfies_a_column_that_is_not_null(database: &Database) {
    database.rows(
        "CREATE TABLE t (k varchar(9) PRIMARY KEY, text text, n int NOT NULL); INSERT INTO t VALUES ('a', '', 1)",
    );
    load(database, FIELDS, "key = 'k'", json!([{ "k": "a", "text": "new", "n": "many" }])).ok();
    assert_eq!(database.rows("SELECT * FROM t"), ["a|new|1"]);
}
