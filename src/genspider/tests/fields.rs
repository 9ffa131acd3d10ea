//! Fields that are not marked up in the same way in every record.

use super::*;

#[track_caller]
fn assert_proposed(record: impl Fn(usize) -> String, column: &str) {
    let found = columns(&format!("<main>{}</main>", numbered(1..5, record)), &[]);
    assert!(found.iter().any(|values| values == column), "{found:#?}");
}

fn card(n: usize, rest: &str) -> String {
    format!("<div class=card><h3><a href=/p/{n}>Pot {n}</a></h3>{rest}</div>")
}

#[test]
fn a_short_value_beside_its_label_is_a_field() {
    assert_proposed(|n| card(n, &format!("<p class=cost><i class=note>Now only</i>${n}</p>")), "$1|$2|$3|$4");
}

#[test]
fn a_links_text_is_not_replaced_by_its_microdata() {
    let record =
        |n| format!("<div class=card><h3><a itemprop=url content=/p/{n} href=/p/{n}>Pot {n}</a></h3><b>${n}</b></div>");
    assert_proposed(record, "Pot 1|Pot 2|Pot 3|Pot 4");
}

#[test]
fn a_term_that_differs_in_each_record_is_no_label() {
    let post = |n| {
        format!(
            "<div class=post><dl><dt>Member{n}<dd>Posts: {n}0</dl><time>May {n}, 2024</time><p class=words>Steep it for {n} minutes.</p></div>"
        )
    };
    assert_proposed(post, "Member1|Member2|Member3|Member4");
}

#[test]
fn a_name_is_read_whether_or_not_it_is_a_link() {
    let post = |n: usize| {
        let name = if n < 3 { format!("<a href=/u/{n}>Member{n}</a>") } else { format!("<span>Member{n}</span>") };
        format!(
            "<div class=post><div class=who>{name}</div><time>May {n}, 2024</time><p class=words>Steep it for {n} minutes.</p></div>"
        )
    };
    assert_proposed(post, "Member1|Member2|Member3|Member4");
}

#[test]
fn what_a_record_shows_beats_an_attribute_with_the_same_words() {
    let film = |n: usize| {
        let year = if n > 2 { String::new() } else { format!("<span>202{n}</span>") };
        card(n, &format!("<img src=/{n}.png alt='Pot {n} (202{n})'>{year}"))
    };
    assert_eq!(columns(&numbered(1..5, film), &[("name", "Pot 1"), ("year", "2021")])[1], "2021|2022||");
}

#[test]
fn a_record_that_lacks_a_field_does_not_lend_it_the_next_one() {
    let job = |n: usize| {
        let hours = if n == 3 { String::new() } else { format!("<li class='fact hours'>Shift {}", GOODS[n - 1]) };
        card(n, &format!("<ul>{hours}<li class='fact place'>Near the mill</ul>"))
    };
    let found = columns(&numbered(1..5, job), &[("name", "Pot 1"), ("hours", "Shift Tea")]);
    assert_eq!(found[1], "Shift Tea|Shift Coffee beans||Shift Green mate");
}

#[test]
fn an_id_with_a_serial_number_is_selected_by_its_start() {
    let post =
        |n| format!("<div class=post><div>Member{n}</div><div id=message_{n}00>Steep it for {n} minutes.</div></div>");
    let found = inferred(
        &format!("<html>{}", numbered(1..5, post)),
        &[("who", "Member2"), ("text", "Steep it for 2 minutes.")],
    )
    .unwrap();
    assert!(found.starts_with("each = \".post\"") && found.ends_with("text = \"[id^=message_]\""), "{found}");
}

#[test]
fn a_pages_title_is_not_read_by_what_only_this_page_has() {
    assert_inferred("<h1><span class=title-main>Green tea</span></h1>", &[("title", "Green tea")], &["title = \"h1\""]);
    let page = "<h1>Manual</h1><main><h2 id=green-tea>Green tea</h2></main>";
    assert_inferred(page, &[("title", "Green tea")], &["title = \"h2\""]);
}
