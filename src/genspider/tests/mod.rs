use super::class_names::{ClassKind, classify};
use super::counterparts::Part;
use super::*;
use crate::model::Request;

mod designs;
mod fields;
mod subject;

fn given(page: &str, examples: &[(&str, &str)]) -> (Evidence, Vec<Example>) {
    let request = Request::get(Url::parse("http://shop.test/list").unwrap());
    let example = |(field, text): &(&str, &str)| Example { field: field.to_string(), text: text.to_string() };
    let evidence = Evidence { pages: vec![Response::saved(request, page.to_owned())], ..Evidence::default() };
    (evidence, examples.iter().map(example).collect())
}

fn planned(body: &str, examples: &[(&str, &str)]) -> (page::Page, Plan) {
    let (evidence, examples) = given(&format!("<!doctype html><html><title>Shop</title>{MENU}{body}"), examples);
    (page::Page::new(&evidence.pages[0]).unwrap(), plan(Template::Basic, &evidence, &examples).unwrap())
}

/// How many records `each` selects; `None` if the page is taken as one item.
fn record_count(body: &str, examples: &[(&str, &str)]) -> Option<usize> {
    let (page, plan) = planned(body, examples);
    let Source::Css(each) = plan.each? else { panic!("the records are not in the markup") };
    Some(page.root().select(&each).len())
}

/// What each field reads in the records, joined with `|`.
fn columns(body: &str, examples: &[(&str, &str)]) -> Vec<String> {
    let (page, plan) = planned(body, examples);
    let Some(Source::Css(each)) = &plan.each else { panic!("no list was found") };
    let column = |field: &Field| {
        let Source::Css(css) = &field.source else { return String::new() };
        let (css, part) = match css.split_once("::") {
            Some((css, "text")) => (css, Part::OwnText(0)),
            Some((css, attribute)) => (css, Part::Attribute(attribute["attr(".len()..attribute.len() - 1].to_owned())),
            None => (css.as_str(), Part::Text),
        };
        let read = |record: &page::Element<'_>| record.select(css).first().and_then(|first| part.read(*first));
        page.root().select(each).iter().map(|record| read(record).unwrap_or_default()).collect::<Vec<_>>().join("|")
    };
    plan.fields.iter().map(column).collect()
}

fn numbered(numbers: std::ops::Range<usize>, record: impl Fn(usize) -> String) -> String {
    numbers.map(record).collect()
}

/// The spider written for a page, without its start and its headers.
fn inferred(page: &str, examples: &[(&str, &str)]) -> Result<String, String> {
    let (evidence, examples) = given(page, examples);
    let url = evidence.pages[0].url().clone();
    let template = Template::for_page(&evidence.pages[0]);
    let site = Site {
        url: &url,
        further_urls: &[],
        final_url: &url,
        render: false,
        request: None,
        schema: None,
        base: None,
        after_login: None,
    };
    let text = template.write(&site, &plan(template, &evidence, &examples).map_err(|why| why.to_string())?);
    assert!(text.parse::<toml::Table>().is_ok(), "{text}");
    Ok(text
        .lines()
        .skip(1)
        .filter(|line| !line.is_empty() && !line.starts_with(['[', '#']))
        .collect::<Vec<_>>()
        .join("\n"))
}

#[track_caller]
fn assert_inferred(body: &str, examples: &[(&str, &str)], expected: &[&str]) {
    let found = inferred(&format!("<!doctype html><html><title>Shop</title>{MENU}{body}"), examples).unwrap();
    assert!(found == expected.join("\n"), "found:\n{found}");
}

const MENU: &str = "<nav><ul><li><a href=/>Home</a><li><a href=/tea>Tea</a><li><a href=/about>About us</a></ul></nav>";
const GOODS: [&str; 4] = ["Tea", "Coffee beans", "Cocoa", "Green mate"];

fn each(record: impl Fn(usize, &str) -> String) -> String {
    GOODS.iter().enumerate().map(|(number, name)| record(number + 1, name)).collect()
}

#[test]
fn cards_in_rows_with_optional_parts() {
    let card = |n: usize, name: &str| {
        let badge = if n == 2 { "<span class=badge>Sale</span>" } else { "" };
        format!(
            "{}<div class='col-md-6 card item-{n}'>{badge}<a href=/p/{n}><img src=/{n}.png></a><h3><a href=/p/{n}>{name}</a></h3>\
             <span class='text-lg price'>{n},50 €</span><ul class=tags><li>t{n}<li>u</ul><button>Add</button></div>",
            if n == 3 { "</div><div class=row>" } else { "" }
        )
    };
    let page = format!("<main><div class=row>{}</div></main><a class=pager-next href=?p=2>›</a>", each(card));
    let (start, price) = (
        ["each = \".card\"", "follow = \"a.pager-next\"", "title = \"h3 a\""],
        "price = { css = \".price\", type = \"number\", decimal_mark = \",\" }",
    );
    assert_inferred(&page, &[("title", "TEA"), ("price", "1,50")], &[&start[..], &[price]].concat());
    let rest = [
        "badge = \".badge\"",
        price,
        "tags = { css = \".tags li\", all = true }",
        "url = { css = \"h3 a::attr(href)\", type = \"url\" }",
        "image = { css = \"img::attr(src)\", type = \"url\" }",
    ];
    assert_inferred(&page, &[], &[&start[..], &rest].concat());
}

#[test]
fn a_table_with_a_header_row_and_numbered_pages() {
    let rows =
        each(|n, name| format!("<tr class={}><td>00{n}<td>{name}<td>{n},200<td>{n} May 2024", ["odd", "even"][n % 2]));
    let page = format!(
        "<table><tr><td>Layout</table><table id=stock><tr><th>Code<th>Product name<th>In stock<th>Added{rows}</table>\
         <div class=pages><b>1</b> <a href=?p=2>2</a> <a href=?p=3>3</a></div>"
    );
    let start = ["each = \"#stock tr:has(td)\"", "follow = \".pages b + a\""];
    let fields = [
        "code = \"td:nth-child(1)\"",
        "product_name = \"td:nth-child(2)\"",
        "in_stock = { css = \"td:nth-child(3)\", type = \"int\" }",
        "added = { css = \"td:nth-child(4)\", type = \"date\" }",
    ];
    assert_inferred(&page, &[], &[&start[..], &fields].concat());
    assert_inferred(&page, &[("product_name", "Cocoa")], &[&start[..], &fields[1..2]].concat());
}

#[test]
fn a_definition_list_has_no_element_around_a_record() {
    let page = format!("<dl class=terms>{}</dl>", each(|n, name| format!("<dt>{name}<dd>Drink number {n}")));
    let expected = ["each = \".terms dt\"", "title = \".\"", "description = \"+ dd\""];
    assert_inferred(&page, &[("title", "Cocoa"), ("description", "Drink number 3")], &expected);
    assert_inferred(&page, &[], &expected);
}

#[test]
fn generated_class_names_are_avoided() {
    let card = |n, name: &str| {
        format!(
            "<div class='Tile_root__x7Yz1 css-1q2w3e'><div class=sc-bdfBwQ>{name}</div><div class=jsx-41 data-testid=cost>${n}</div></div>"
        )
    };
    let expected = [
        "each = \"[class*=Tile_root]\"",
        "name = \"> div:nth-of-type(1)\"",
        "cost = { css = \"[data-testid=cost]\", type = \"number\" }",
    ];
    assert_inferred(&each(card), &[("name", "Cocoa"), ("cost", "$3")], &expected);
}

#[test]
fn values_are_found_in_attributes_and_inside_longer_text() {
    let record = |n: usize, name: &str| {
        let shown = if name.len() > 6 { format!("{}...", &name[..6]) } else { name.to_owned() };
        format!(
            "<article><a href=/p/{n} title='{name}'>{shown}</a><p class='stars {}'></p><p class=by>Sold by Shop {name} (since 200{n})</p></article>",
            ["One", "Two"][n % 2]
        )
    };
    let examples = [
        ("name", "Cocoa"),
        ("stars", "Two"),
        ("seller", "Shop Cocoa"),
        ("since", "2003"),
        ("link", "http://shop.test/p/3"),
    ];
    assert_inferred(
        &each(record),
        &examples,
        &[
            "each = \"article\"",
            "name = \"a::attr(title)\"",
            "stars = { css = \".stars::attr(class)\", re = \"stars (.+)\" }",
            r#"seller = { css = ".by", re = 'by (.+?)(?: \(|$)' }"#,
            "since = { css = \".by\", type = \"int\" }",
            "link = { css = \"a::attr(href)\", type = \"url\" }",
        ],
    );
}

#[test]
fn a_page_about_one_thing_is_one_record() {
    let page = "<h1>Tea</h1><table><tr><th>Origin<td>Assam<tr><th>Weight<td>250<tr><th>Grade<td>A</table>";
    let expected = ["name = \"h1\"", "page = { css = 'th:contains(\"Weight\") + td', type = \"int\" }"];
    assert_inferred(page, &[("name", "Tea"), ("page", "250")], &expected);
    assert_inferred(page, &[("page", "250")], &expected[1..]);
    assert_inferred(page, &[], &["url = \"{{ response.url }}\"", "title = \"title\"", "heading = \"h1\""]);
}

#[test]
fn labels_tell_values_apart_when_a_record_lacks_one() {
    let card = |n: usize, name: &str| {
        let origin = if n == 2 { "" } else { "<dt>Origin<dd>Peru" };
        format!("<section><h2>{name}</h2><dl>{origin}<dt>Weight<dd>{n}00</dl></section>")
    };
    let expected = ["each = \"section\"", "name = \"h2\"", "origin = 'dt:contains(\"Origin\") + dd'"];
    assert_inferred(&each(card), &[("name", "Tea"), ("origin", "Peru")], &expected);
}

#[test]
fn feeds_and_json_give_their_columns() {
    let entry = "<entry><title>a</title><link rel='alternate' href='/a'/><updated>2024-05-01T10:00:00Z</updated><author><name>n</name></author></entry>";
    let atom = inferred(&format!("<?xml version='1.0'?><feed><title>t</title>{entry}</feed>"), &[]).unwrap();
    let expected = "format = \"xml\"\neach = \"entry\"\ntitle = \"title\"\nlink = { css = \"link::attr(href)\", type = \"url\" }\n\
        updated = { css = \"updated\", type = \"datetime\" }\nauthor_name = \"author > name\"";
    assert_eq!(atom, expected);
    let json = r#"{"tags": [1, 2, 3], "data": {"hits": [{"id": 1, "unit price": {"netAmount": "1.50"}}]}, "links": {"next": "/2"}}"#;
    let expected = "each = { json = \"data.hits\" }\nfollow = { json = \"links.next\" }\nid = { json = \"id\" }\n\
        unit_price_net_amount = { json = '\"unit price\".netAmount', type = \"number\" }";
    assert_eq!(inferred(json, &[]).unwrap(), expected);
    assert!(inferred(json, &[("cost", "1.50")]).unwrap().contains("\ncost = { json = '\"unit price\".netAmount'"));
}

#[test]
fn classes_are_told_apart() {
    for (classes, kind) in [
        ("price product_pod card__title productTitle titleLine h2-heading", ClassKind::Meaningful),
        ("col-sm-6 mt-2 text-lg odd flex", ClassKind::Styling),
        ("css-1q2w3e sc-bdfBwQ _3xk2f post-1234 kXbYzq a8Pemb", ClassKind::Generated),
        ("Card_title__x7Yz1 Card_title-3fKq9", ClassKind::Hashed("Card_title".to_owned())),
    ] {
        classes.split(' ').for_each(|class| assert!(classify(class) == kind, "{class}"));
    }
}

#[test]
fn any_page_gives_a_spider_or_a_reason() {
    let pieces = [
        "<div>",
        "<div class='a {{b}}'>",
        "</div>",
        "<li>",
        "<table><tr><th>x\"'<td>",
        "<tr><td>",
        "<dt>",
        "<dd>",
        "<odd:tag>",
        "<a href=/2 class=next>",
        "</a>",
        "<h1>",
        "<img src=é>",
        "x",
        "é 1",
        "İx ",
        "2",
        "<b>n:</b>",
    ];
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let record: String = (0..random.usize(..10)).map(|_| random.choice(pieces).unwrap()).collect();
        let page = format!("<html>{}", record.repeat(random.usize(1..4)));
        assert!(inferred(&page, &[]).unwrap().contains(" = "), "{page}");
        match inferred(&page, &[("a b", "é")]) {
            Ok(spider) => assert!(spider.contains("\"a b\" = ") && !spider.contains("{{"), "{page}"),
            Err(reason) => assert!(reason.contains("is not in it"), "{page}: {reason}"),
        }
    }
}

/// Links that no tag or class marks as a menu.
fn bare_menu() -> String {
    format!(
        "<ul>{}</ul><h1>Meetings</h1>",
        (0..25).map(|n| format!("<li><a href=/s{n}>Section number {n}</a>")).collect::<String>()
    )
}

#[test]
fn a_plain_table_beats_a_longer_menu_and_the_links_in_its_rows() {
    let rows = each(|n, name| {
        format!("<tr><td>May {n}, 2024<td>{name} board<td><a href=/a{n}>Agenda</a> <a href=/m{n}>Minutes</a>")
    });
    let spider =
        inferred(&format!("<html>{}<table><tr><td>Date<td>Meeting<td>Files{rows}</table>", bare_menu()), &[]).unwrap();
    assert!(
        spider.starts_with("each = \"tr + tr\"\ndate = { css = \"td:nth-child(1)\", type = \"date\" }\nmeeting ="),
        "{spider}"
    );
    assert!(!inferred(&format!("<html>{}<p>None are planned.", bare_menu()), &[]).unwrap().contains("each"));
}

#[test]
fn a_row_heading_is_a_label_only_where_rows_are_properties() {
    let page = format!(
        "<table id=stock><thead><tr><th>Drink<th>Tins<tbody>{}</table>",
        each(|n, name| format!("<tr><th>{name}<td>{n}00"))
    );
    let spider = inferred(&format!("<html>{page}"), &[("name", "Cocoa"), ("tins", "300")]).unwrap();
    assert!(spider.ends_with("name = \"th\"\ntins = { css = \"td\", type = \"int\" }"), "{spider}");
}

#[test]
fn the_lines_of_a_paragraph_are_fields() {
    let page = format!(
        "<div class=content>{}</div>",
        each(|n, name| format!("<p><b>May {n}, 2024</b><br>{name} board<br>Room {n}</p>"))
    );
    let expected = ["each = \".content p\"", "board = \":scope::text\"", "room = \"./text()[normalize-space()][2]\""];
    assert_inferred(&page, &[("board", "Cocoa board"), ("room", "Room 3")], &expected);
}

#[test]
fn a_post_is_read_whole_although_the_example_has_one_paragraph() {
    let page = each(|n, name| {
        format!(
            "<article><b class=who>{name}</b><div class=body>{}</div></article>",
            format!("<p>On {name}.</p>").repeat(n)
        )
    });
    assert_inferred(&page, &[("text", "On Tea.")], &["each = \"article\"", "text = \".body\""]);
    assert!(inferred(&format!("<html>{page}"), &[]).unwrap().contains("\".body\""));
}

#[test]
fn related_products_are_not_what_a_products_page_lists() {
    let cards = each(|n, name| format!("<li class=card><a href=/p/{n}>{name}</a><span class=price>${n}</span></li>"));
    let about = "<p>A strong black tea from the hills, picked in spring and rolled by hand, that goes well with milk and sugar.</p>";
    assert!(!inferred(&format!("<html><h1>Assam</h1><b>$9</b>{about}<ul>{cards}</ul>"), &[]).unwrap().contains("each"));
    assert!(inferred(&format!("<html><h1>Drinks</h1>{about}<ul>{cards}</ul>"), &[]).unwrap().contains("each"));
}

#[test]
fn a_pattern_goes_by_what_all_the_records_have() {
    let cut = |part: &str, values: &[&str]| {
        let values: Vec<_> = values.iter().map(|value| (*value).to_owned()).collect();
        pattern::cutting(part, &values[0], &values).map(|(_, parts)| parts.join("|"))
    };
    assert_eq!(cut("Dune", &["Dune (Hardcover)", "Emma (Paperback)", "Ulysses"]).unwrap(), "Dune|Emma|Ulysses");
    assert_eq!(
        cut("May 3, 2024", &["May 3, 2024 WebEx", "June 14, 2024 Room 4"]).unwrap(),
        "May 3, 2024|June 14, 2024"
    );
    assert_eq!(cut("WebEx", &["May 3 at 1:00 PM WebEx", "June 14 at 9:30 AM Room 4"]).unwrap(), "WebEx|Room 4");
    assert_eq!(cut("2", &["3 beds 2 baths", "Studio 1 bath"]).unwrap(), "2|1");
    assert_eq!(cut("Audit", &["Audit Committee", "Zoning Committee"]).unwrap(), "Audit|Zoning");
    assert_eq!(cut("Audit", &["Audit WebEx", "Zoning WebEx", "Budget Library"]), None);
}

#[test]
fn the_next_page_continues_this_ones_url() {
    let is_next = |pair: &str| {
        let urls: Vec<_> =
            pair.split(' ').map(|path| Url::parse("http://shop.test").unwrap().join(path).unwrap()).collect();
        urls::is_next_page(&urls[0], &urls[1])
    };
    let next = "/ /catalogue/page-2.html, /list /list/2, /a?page=2 /a?page=3, /t/x.17/ /t/x.17/page-2, /v?t=9 /v?t=9&start=25, \
        /new /new?after=ab3, /2024/05/ /2024/05/page/2/, /a/2.html /a/3.html, /s?q=tea /s?q=tea&n=2";
    let other = "/t/dog.17/ /t/cat.18/, /v?t=9 /v?t=10, /v?t=9 /v?t=9&view=next, /thread/17 /thread/18, /cal /cal?date=2024-03-06, \
        /2024/05/03 /2024/05/04, /guide/install /guide/usage, /a?page=2 /a?page=9, /a?page=2 /a?page=1, /a //other.test/a?page=2";
    next.split(", ").for_each(|pair| assert!(is_next(pair), "{pair}"));
    other.split(", ").for_each(|pair| assert!(!is_next(pair), "{pair}"));
}
