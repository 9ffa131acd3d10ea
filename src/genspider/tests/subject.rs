//! Pages about one thing that have something repeated in them, and lists that look like such pages.

use super::*;

const ARTICLE: &str = "<meta property=og:type content=article><h1>On brewing</h1>";

fn prose(paragraphs: usize) -> String {
    numbered(0..paragraphs, |n| {
        format!(
            "<p><span>In step {n}, warm the pot, measure the leaves, and pour the water just before it boils, since water that has \
             boiled for long tastes flat, and a cold pot takes the heat that the leaves need.</span></p>"
        )
    })
}

fn post(n: usize, body: &str) -> String {
    format!(
        "<li class=comment><a class=author href=/u/{n}>Member {n}</a><time>May {n}, 2024</time><div class=message>{body}</div></li>"
    )
}

#[test]
fn the_sections_and_listings_of_a_text_are_no_list() {
    let section = |n| {
        format!(
            "<h2>Part {n}</h2>{}<ul><li>See <a href=/r/{n}>recipe {n}</a> for more on the way to do this</ul>",
            prose(2)
        )
    };
    let listing = |n| {
        format!(
            "<div class=highlight><pre><b>brew</b> <i>--minutes {n}</i> <u>pot{n}</u></pre></div><p>This brews pot {n}.</p>"
        )
    };
    for text in [numbered(1..8, section), numbered(1..12, listing)] {
        assert_eq!(record_count(&format!("<main><h1>On brewing</h1>{}{text}</main>", prose(1)), &[]), None, "{text}");
    }
}

#[test]
fn comments_under_an_article_are_no_list_but_replies_to_a_first_post_are() {
    let replies = numbered(1..25, |n| {
        post(n, &format!("<p>I tried it {n} times, and each time it came out a little better than before.</p>"))
    });
    let page = |class: &str| {
        format!("{ARTICLE}<article><div class={class}>{}</div></article><ol class=comments>{replies}</ol>", prose(8))
    };
    assert_eq!(record_count(&page("entry-content"), &[]), None);
    assert_eq!(record_count(&page("message"), &[]), Some(24));
}

#[test]
fn the_selling_points_of_a_product_are_no_list() {
    let points = numbered(1..9, |n| {
        format!("<div class=point><h3>Virtue {n}</h3><p>It keeps tea warm for {n} hours.</p></div>")
    });
    assert_eq!(record_count(&format!("<main><h1>Teapot</h1><b>$9</b><div>{points}</div></main>"), &[]), None);
    assert_eq!(record_count(&format!("<main><h1>Teapots</h1><div>{points}</div></main>"), &[]), Some(8));
}

#[test]
fn long_posts_with_no_dates_are_a_list() {
    let posts = numbered(1..6, |n| {
        format!("<article><h3>Member {n}</h3><div class=body><p>Try {n}.</p>{}</div></article>", prose(6))
    });
    assert_eq!(record_count(&format!("<main><h1>On brewing</h1>{posts}</main>"), &[]), Some(5));
}

#[test]
fn a_short_thread_beats_the_similar_ones_below_it() {
    let similar = numbered(1..25, |n| {
        format!(
            "<li class=thread><a href=/t/{n}>A long question about the brewing of tea number {n}</a><i>Board {n}</i><time>May {n}, 2023</time>"
        )
    });
    let posts = numbered(1..5, |n| post(n, &format!("<p>Try {n}.</p>{}", prose(1))));
    let page = format!("<h1>On brewing</h1><ol>{posts}</ol><div><h3>Similar threads</h3><ul>{similar}</ul></div>");
    assert_eq!(record_count(&page, &[]), Some(4));
}
