//! Lists whose records are not all built alike, or are there twice.

use super::*;

fn headline(n: usize) -> String {
    format!("The harvest of garden number {n}")
}

fn teaser(n: usize) -> String {
    format!(
        "<div class='story wide'><img src=/{n}.png><div class=words><h2 class=headline><a href=/s/{n}>{}</a></h2>\
         <p class=summary>What the pickers found on day {n}</p><time>May {n}, 2024</time></div></div>",
        headline(n)
    )
}

fn warns_of_other_designs(body: &str) -> bool {
    planned(body, &[]).1.doubts.iter().any(|doubt| matches!(doubt, Doubt::OtherDesigns { .. }))
}

#[test]
fn stories_of_several_designs_are_one_list() {
    let brief =
        |n| format!("<li><div class='story brief'><a href=/s/{n}><h3 class=headline>{}</h3></a></div>", headline(n));
    let notice = "<div class=story><h3 class=headline>Subscribe to our letter</h3></div>";
    let page = format!(
        "<main><section>{}</section><ul>{}</ul>{notice}</main><aside><ul>{}</ul></aside>",
        numbered(1..7, teaser),
        numbered(7..11, brief),
        numbered(11..14, brief)
    );
    let all = (1..11).map(headline).collect::<Vec<_>>().join("|");
    assert_eq!(columns(&page, &[])[0], all);
    assert_eq!(columns(&page, &[("title", &headline(2)), ("summary", "What the pickers found on day 2")])[0], all);
    assert!(!warns_of_other_designs(&page));
}

#[test]
fn designs_that_take_turns_are_one_list() {
    let brief = |n| {
        format!(
            "<section><div class='story brief'><a href=/s/{n}><h3 class=headline>{}</h3></a></div></section>",
            headline(n)
        )
    };
    let page = numbered(0..12, |n| if n % 3 == 0 { brief(n) } else { teaser(n) });
    for examples in [&[][..], &[("title", &*headline(3))], &[("title", &*headline(4))]] {
        assert_eq!(record_count(&page, examples), Some(12), "{examples:?}");
    }
}

#[test]
fn headlines_that_no_selector_shares_are_warned_of() {
    let others = numbered(7..11, |n| format!("<h4 class=line><a href=/s/{n}>{}</a></h4>", headline(n)));
    let page = |others: &str| format!("<main><section>{}</section>{others}</main>", numbered(1..7, teaser));
    assert_eq!(record_count(&page(&others), &[]), Some(6));
    assert!(warns_of_other_designs(&page(&others)));
    assert!(!warns_of_other_designs(&page(&format!("<aside>{others}</aside>"))));
}

#[test]
fn a_record_that_is_there_for_two_screens_counts_once() {
    let record = |n| {
        let card = |screen: &str, day: &str| {
            format!(
                "<div class='card {screen}'><h3 class=name><a href=/e/{n}>Tasting {n}</a></h3><p class=when>{day} May {n}</p></div>"
            )
        };
        format!("<li>{}{}</li>", card("narrow", "Mon"), card("broad", "Monday"))
    };
    assert_eq!(record_count(&format!("<ul>{}</ul>", numbered(1..9, record)), &[]), Some(8));
}

#[test]
fn categories_that_are_styled_like_goods_are_not_goods() {
    let tile = |n, price: &str| {
        format!("<li class=tile><h3 class=name><a href=/p/{n}>Pot {n}</a></h3><img src=/{n}.png>{price}</li>")
    };
    let goods = numbered(1..6, |n| tile(n, &format!("<b class=price>${n}</b>")));
    let page =
        format!("<ul class=goods>{goods}</ul><div><ul class=shelves>{}</ul></div>", numbered(6..12, |n| tile(n, "")));
    assert_eq!(record_count(&page, &[("name", "Pot 2"), ("price", "$2")]), Some(5));
}

#[test]
fn records_that_react_sends_late_are_not_hidden() {
    let page = format!(
        "<main><div>{}</div></main><div hidden id=S:1>{}</div>",
        numbered(1..4, teaser),
        numbered(4..9, teaser)
    );
    assert_eq!(record_count(&page, &[("title", &headline(2))]), Some(8));
    assert_eq!(record_count(&page.replace("id=S:1", ""), &[("title", &headline(2))]), Some(3));
}

#[test]
fn a_block_with_none_of_the_fields_is_no_record() {
    let book = |n| format!("<div class=block><h4><a href=/b/{n}>Book {n}</a></h4><p><b>By author {n}</b></p></div>");
    let page = format!("<main>{}<div class=block><p>More to come.</p></div></main>", numbered(1..7, book));
    assert_eq!(record_count(&page, &[]), Some(6));
}
