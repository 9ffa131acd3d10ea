use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::builder;
use super::differential::assert_routes_agree;
use crate::document::tree::MAX_DEPTH;
use crate::document::{Document, LazyDocument, Match, NodeId, Query, scan_links};

const THEMES: [&str; 8] = [
    "div p span a b i ul li h1 h2 br img dl dd dt section button X-Card pre",
    "table tbody thead tfoot tr td th td tr caption colgroup col form input script template b p",
    "a b i em font nobr p div li object td table b b",
    "html head body title meta link script style noscript template base p noframes",
    "select option optgroup hr input textarea ruby rb rt rp rtc form button p div",
    "svg g path title desc foreignObject math mi mrow a style script p annotation-xml linearGradient",
    "form div p span b li template table tr td",
    "iframe xmp noembed noscript textarea title pre listing image frameset frame plaintext marquee dialog search keygen",
];
const ATTRIBUTES: [&str; 14] = [
    "",
    "",
    "",
    "",
    "",
    " href=/a?x&copy=1&amp;y",
    " CLASS='a b' class=c",
    " type=hidden",
    "/",
    " a = \"1>\"b",
    " x=",
    " =é /y/",
    " title=\"\r\n&lt\" ",
    " xlink:href=u viewBox='0 1'",
];
const FILLERS: [&str; 30] = [
    "x",
    "x",
    "text ",
    " ",
    " ",
    "\n",
    "\n",
    "\r\n",
    "\r",
    " é\n",
    "&amp;",
    "&am",
    "p;",
    "&#10;",
    "&#x20;",
    "&notit;",
    "<",
    "a < b",
    "</>",
    "<!--c-->",
    "<!-->",
    "<!--a--!>",
    "<!--",
    "<?pi?>",
    "</ x>",
    "<![CDATA[<b>]]>",
    "<!DOCTYPE html>",
    "<!doctype html public \"-//W3C//DTD HTML 4.01 Transitional//EN\">",
    "\u{feff}",
    "\0",
];

/// Markup with a taste for one part of the standard, and mostly nested properly so that it gets somewhere.
fn tag_soup(random: &mut fastrand::Rng) -> String {
    let mut names: Vec<&str> = random.choice(THEMES).unwrap().split(' ').collect();
    if random.bool() {
        names.extend(random.choice(THEMES).unwrap().split(' '));
    }
    let openings = ["", "", "<!doctype html>", "<table><tr><td>", "<table>", "<p><svg>", "<html><head>"];
    let (mut soup, mut open) = (random.choice(openings).unwrap().to_owned(), Vec::new());
    let fillers = if random.bool() { &FILLERS[..10] } else { &FILLERS[..] };
    for _ in 0..random.usize(1..24) {
        let name = *random.choice(&names).unwrap();
        match random.u8(..10) {
            0..5 => {
                write!(soup, "<{name}{}>", random.choice(ATTRIBUTES).unwrap()).unwrap();
                open.push(name);
            }
            5..7 => write!(soup, "</{}>", open.pop().unwrap_or(name)).unwrap(),
            7 => write!(soup, "</{name}>").unwrap(),
            _ => soup += random.choice(fillers).unwrap(),
        }
    }
    if random.u8(..10) == 0 {
        soup.truncate(soup.floor_char_boundary(random.usize(..=soup.len())));
    }
    soup
}

const SOUPS: u64 = 12_000;

#[test]
fn both_routes_build_the_same_tree_from_tag_soup() {
    let taken = (0..SOUPS).filter(|seed| assert_routes_agree(&tag_soup(&mut fastrand::Rng::with_seed(*seed)))).count();
    assert!(taken as u64 > SOUPS / 3, "the fast route took only {taken} pages");
}

#[test]
fn the_link_scan_finds_the_links_of_the_tree() {
    let (tags, attrs) = (["a".to_owned()], ["href".to_owned()]);
    for seed in 0..SOUPS / 2 {
        let mut random = fastrand::Rng::with_seed(seed);
        let page = format!("{}<a href=last>", tag_soup(&mut random));
        let Ok((tree, _)) = builder::parse(&page, None) else { continue };
        // Sets, because the tree repeats an `a` that a block cuts short.
        let (mut scanned, mut in_tree) = (BTreeSet::new(), BTreeSet::new());
        scan_links(&page, &tags, &attrs, |link| _ = scanned.insert(link.value.into_owned()));
        let document = Document::new(page.as_str().into(), tree, false);
        document.root().links(&tags, &attrs, |_, link| _ = in_tree.insert(link.value.into_owned()));
        assert_eq!(scanned, in_tree, "{page:?}");
    }
}

#[rustfmt::skip]
const QUERIES: [&str; 24] = [
    "h1", "h2::text", "section p", "section ::text", "p + p", "h1 ~ *", "h1 + ul li", "b", "b p", "td", "table",
    "li:nth-child(2)", "li:last-child", "p:empty", ".a", "body[href] *", "[href]::attr(href)", "h1, h2", "h2, span",
    "pre::html", "option:not(.a)", "template *", "form > *", "+ *",
];

/// The first few results, as text that shows all that is in them.
fn selected(document: &LazyDocument, query: &Query, context: NodeId, most: usize) -> Vec<(Option<NodeId>, String)> {
    let mut results = Vec::new();
    let ran = document.select(query, context, |found| {
        results.push(match found {
            Match::Node(node) => (Some(node.id()), node.html()),
            other => (None, format!("{other:?}")),
        });
        if results.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    ran.map(|()| results).unwrap()
}

#[test]
fn a_tree_that_stops_early_gives_the_answers_of_the_whole_one() {
    let queries = QUERIES.map(|css| Query::css(css).unwrap());
    let mut stopped_early = 0;
    for seed in 0..SOUPS / 8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (outer, inner) = (random.usize(..queries.len()), random.usize(..queries.len()));
        let (most, reach) = (random.choice([1, 2, usize::MAX]).unwrap(), Arc::default());
        for _ in 0..4 {
            let start = random.choice(["", "<section><h1>a</h1><p>b<p>c</section><h2>d</h2><hr>"]).unwrap();
            let page = format!("{start}{}{}", tag_soup(&mut random), tag_soup(&mut random));
            let lazy = LazyDocument::html(page.as_str().into(), &reach).unwrap();
            let whole = LazyDocument::from(Document::html(page.as_str().into()).unwrap());
            let answers = |document: &LazyDocument| {
                let records = selected(document, &queries[outer], document.so_far().root().id(), most);
                let elements = records.iter().filter_map(|(id, _)| *id);
                let fields: Vec<_> = elements.map(|id| selected(document, &queries[inner], id, most)).collect();
                (records, fields)
            };
            let answers = (answers(&lazy), answers(&whole));
            assert_eq!(answers.0, answers.1, "{:?} then {:?} in {page:?}", QUERIES[outer], QUERIES[inner]);
            stopped_early += usize::from(!lazy.is_whole() && !answers.0.0.is_empty());
        }
    }
    assert!(stopped_early > 100, "only {stopped_early} pages were answered from their beginning");
}

#[test]
fn links_are_found_on_both_sides_of_where_the_tree_stops() {
    let page = "<a href=1></a><base href=/b/><hr><script>'<a href=no>'</script><a href=2>";
    let document = LazyDocument::html(page.into(), &Arc::default()).unwrap();
    let mut links = Vec::new();
    document.links(&["a".to_owned()], &["href".to_owned()], |link| links.push(link.value));
    assert_eq!(
        (links, document.base_href(), document.is_whole()),
        (vec!["1".into(), "2".into()], Some("/b/".into()), false)
    );
}

#[test]
fn common_sloppiness_stays_on_the_fast_route() {
    for page in [
        "<!doctype html><html><head><title>a</title></head>\n<script>x</script>\n<body><p>a<p>b</body></html><!--c-->\n",
        "<html lang=en><img src=pixel><body class=a><html lang=de dir=ltr><body id=b>",
        "<ul><li><b>a<li>b</ul></span></div>",
        "<table><form><tr><td>a<td><font>b<tr><th>c</form></table>",
        "<a href=1><i><span><div><p>a<a href=2>b</div><b><h2>c</b>d</h2>",
        "<noscript><iframe src=a /></noscript><noscript><noscript><img></noscript>",
        "<div><form><div>a</form>b</div>c</div>",
        "<a href=1><svg viewBox='0 0 1 1'><title>t</title><path d='m0'/></svg></a><template><p>a</template>",
        "<head><noscript><img src=pixel></noscript><meta name=a></head><select><option>a<option>b</select>",
    ] {
        assert!(assert_routes_agree(page), "{page}");
    }
}

fn body(page: &str) -> String {
    let document = Document::html(page.into()).unwrap();
    document.root().descendants().find(|node| node.name() == "body").unwrap().inner_html()
}

#[test]
fn misnested_markup_is_repaired_as_in_a_browser() {
    assert_eq!(body("<b>1<p>2</b>3</p>"), "<b>1</b><p><b>2</b>3</p>");
    assert_eq!(body("<table>x<tr><td>y</table>"), "x<table><tbody><tr><td>y</td></tr></tbody></table>");
    assert_eq!(body("<p>a\0b<i"), "<p>ab</p>");
}

#[test]
fn a_noscript_in_the_head_keeps_its_content_and_does_not_end_the_head() {
    let document = Document::html("<head><noscript><img src=a></noscript><title>t</title></head>x".into()).unwrap();
    let expected = r#"<html><head><noscript><img src="a"></noscript><title>t</title></head><body>x</body></html>"#;
    assert_eq!(document.root().html(), expected);
}

#[test]
fn deep_nesting_is_flattened_and_loses_nothing() {
    let page = format!("<main>{}{}<p>after</main>", "<div>x".repeat(1500), "</div>".repeat(1500));
    for document in [Document::html(page.as_str().into()).unwrap(), Document::xml(page.as_str().into()).unwrap()] {
        let root = document.root();
        assert_eq!(root.descendants().filter(|node| node.name() == "div").count(), 1500);
        assert_eq!(
            root.descendants().filter(|node| node.is_element()).map(|node| node.ancestors().count()).max(),
            Some(MAX_DEPTH)
        );
        assert_eq!(root.raw_text(), "x".repeat(1500) + "after");
        assert_eq!(root.descendants().find(|node| node.name() == "p").unwrap().parent().unwrap().name(), "main");
    }
}

#[test]
fn a_page_that_multiplies_its_own_markup_is_refused() {
    let many_nodes: String = (0..60).map(|number| format!("<b id={number}>")).collect();
    let long_attribute = format!("<table>x</table><p><b title='{}'>", "x".repeat(100_000));
    for opening in [format!("<p>{many_nodes}"), long_attribute] {
        let error = Document::html((opening + &"<p>x".repeat(5000)).into()).unwrap_err();
        assert!(error.to_string().contains("far larger than the page"));
    }
}

#[test]
fn a_sloppy_page_with_an_absurd_tag_is_refused() {
    let attributes: String = (0..20_000).map(|number| format!(" a{number}")).collect();
    for page in [format!("<table>x<p{attributes}>"), format!("<p{attributes}")] {
        let error = Document::html(page.into()).unwrap_err();
        assert!(error.to_string().contains("10,000 attributes"));
    }
}
