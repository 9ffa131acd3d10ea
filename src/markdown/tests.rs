//! Each test renders the Markdown back with a real CommonMark parser.

use encoding_rs::UTF_8;
use pulldown_cmark::{Options, Parser, html};

use super::{Role, markdown};
use crate::document::{Document, Node};
use crate::parse::LinkBase;

fn write(html: &str) -> String {
    let base = LinkBase::new(&"http://user:secret@site.test/a/page".parse().unwrap(), None, UTF_8);
    markdown(Document::html(html.into()).unwrap().root(), Some(&base))
}

fn render(markdown: &str) -> String {
    let mut out = String::new();
    html::push_html(&mut out, Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH));
    out
}

#[track_caller]
fn assert_writes(html: &str, expected: &str) {
    assert_eq!(write(html), expected);
}

#[test]
fn structure_renders_back_as_it_was() {
    for html in [
        "<h2>Steps #</h2><p>One <strong>two <em>three</em></strong> <code>a`b</code> <code>c d</code></p><hr /><p>x</p>",
        "<ul><li>a<ol><li>b</li><li>c<ul><li>d</li></ul></li></ol></li><li>e</li></ul><ul><li>apart</li></ul>",
        "<ol start=\"9\"><li><p>a</p><p>b</p></li><li><p>c</p><ol start=\"3\"><li>d</li></ol></li></ol>",
        "<ol><li>a</li></ol><ol><li>b</li></ol><p>after</p>",
        "<blockquote><p>a</p><blockquote><p>b</p></blockquote><ul><li>c</li></ul></blockquote><blockquote><p>d</p></blockquote>",
        "<p>a<strong>(b)</strong>c, H<sub>2</sub>O, <del>9</del> <em>a</em><strong>b</strong><br />- next</p>",
        "<p>Look!<a href=\"http://site.test/(1)?a&amp;copy;\"><img src=\"http://site.test/i.png\" alt=\"[x]\" /></a></p>",
        "<table><thead><tr><th>A</th></tr></thead><tbody><tr><td>1|2<br><code>a|b</code></td></tr></tbody></table>",
    ] {
        assert_eq!(render(&write(html)).replace('\n', ""), html, "{}", write(html));
    }
}

#[test]
fn ordinary_text_gets_no_backslashes() {
    let text = "In 2024. A snake_case name, AT&T, 1 < 2, C# and a-b (really!) | 5% + 3 = 8";
    assert_writes(&text.replace('<', "&lt;"), text);
}

#[test]
fn marks_hug_their_text() {
    assert_writes("a<b> b </b>c<i></i><b>d</b><b>e</b> <b><b>f</b></b>", "a **b** c**de f**");
    assert_writes(
        "<a href=x><h3>Tea</h3><p>Hot</p></a>",
        "### [Tea](http://site.test/a/x)\n\n[Hot](http://site.test/a/x)",
    );
    assert_writes("<code>Vec&lt;<a href=/t>T</a>&gt;</code>", "`Vec<`[`T`](http://site.test/t)`>`");
    assert_writes("<br>a<br>b<br> <br>c<br>", "a  \nb\n\nc");
}

#[test]
fn headings_lose_their_anchor_signs() {
    assert_writes("<h1>Tea<a class=headerlink href=#tea>¶</a></h1>", "# Tea");
    assert_writes("<h2><a href=#pot>The<br>pot</a></h2><h3><a href=#x>§</a></h3>", "## The pot");
}

#[test]
fn code_keeps_its_white_space_and_language() {
    let html = "<ul><li><div class=highlight-python3><div><pre><span class=linenos>1</span>if x:\n\n\ty = '```'\n</pre>\
                <button>Copy</button></div></div></ul>";
    assert_writes(html, "- ````python3\n  if x:\n\n  \ty = '```'\n  ````");
    assert!(render(&write(html)).contains(">if x:\n\n\ty = '```'\n</code>"));
    assert_writes("<pre class='rust x'><div>a</div>\n<div> b<br></div></pre>", "```rust\na\n b\n```");
    assert_writes("<table><tr><td class=gutter><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```");
}

#[test]
fn definitions_nest_under_their_terms() {
    let html = "<dl><dt>Pot <em>x</em><dd>Holds tea<dl><dt>Lid<dd>On top</dl><dt>Cup<dd>Small</dl>";
    assert_writes(html, "- **Pot x**\n\n  Holds tea\n\n  - **Lid**\n\n    On top\n\n- **Cup**\n\n  Small");
}

#[test]
fn spans_fill_the_cells_that_they_cover() {
    let html = "<table><caption>Prices</caption><tr><th rowspan=2>Shop<th colspan=2>Price<tr><th>old<th>new\
                <tr><td rowspan=2>A<td>1<td>2<tr><td colspan=2>3<tr><td colspan=3>Sale</table>";
    let rows = "| A | 1 | 2 |\n| A | 3 | 3 |\n| Sale |  |  |";
    assert_writes(html, &format!("Prices\n\n| Shop | Price old | Price new |\n| --- | --- | --- |\n{rows}"));
    assert_writes("<table><tr><td>a<td>b</table>", "|  |  |\n| --- | --- |\n| a | b |");
    assert_writes("<table><tr><td><h1>Old</h1><td>page</table>", "# Old\n\npage");
}

#[test]
fn what_no_reader_sees_is_left_out() {
    let html = "<title>t</title><p hidden>a<p style='DISPLAY: none'>b</p><script>c</script><i aria-hidden=true>d</i>\
                <div role=tabpanel hidden>tab</div><img src=p.gif width=1 height=1><a href=' javascript:x()'>run</a>\
                <img src='data:image/gif;base64,AA' data-src=/real.png alt=Real>";
    assert_writes(html, "tab\n\nrun![Real](http://site.test/real.png)");
}

#[test]
fn a_small_page_cannot_make_a_huge_text() {
    let lists = format!("{}{}", "<ul><li>".repeat(250), "<p>x".repeat(1000));
    let spans = format!("<table><tr>{}{}", "<td colspan=1000 rowspan=0>x".repeat(20), "<tr>".repeat(2000));
    for html in [lists, spans] {
        assert!(write(&html).len() < html.len() * 20);
    }
    let text = write(&format!("<a href={}>{}</a>", "u".repeat(8000), "<p>x</p>".repeat(2000)));
    assert!(text.len() < 5 << 20 && text.matches('x').count() == 2000);
}

/// Each visible character, with the names of the elements around it that Markdown can express.
fn styled_characters(node: Node, around: &mut Vec<String>, out: &mut Vec<(char, Vec<String>)>) {
    if let Some(text) = node.as_text() {
        let mut styles = around.clone();
        styles.sort();
        styles.dedup();
        return out.extend(text.chars().filter(|c| !c.is_whitespace()).map(|c| (c, styles.clone())));
    }
    let (role, depth) = (Role::of(node), around.len());
    around.extend((!matches!(role, Role::Inline | Role::Block)).then(|| format!("{role:?}")));
    node.children().for_each(|child| styled_characters(child, around, out));
    around.truncate(depth);
}

fn random_inline(rng: &mut fastrand::Rng, depth: usize) -> String {
    const TEXTS: [&str; 38] = [
        "a",
        "b",
        "é",
        "茶",
        "€",
        "“",
        " ",
        " ",
        "*",
        "**",
        "_",
        "`",
        "```",
        "\\",
        "[",
        "]",
        "(",
        ")",
        "!",
        "&lt;",
        "&gt;",
        "&amp;",
        "amp;",
        "#",
        "-",
        "---",
        "+",
        "=",
        "1",
        ".",
        "|",
        ":",
        "~",
        "\"",
        "&nbsp;",
        "&lt;b&gt;",
        "\n",
        "<br>",
    ];
    let piece = |rng: &mut fastrand::Rng| match rng.usize(..if depth > 0 { 12 } else { 6 }) {
        0..6 => TEXTS[rng.usize(..TEXTS.len())].to_owned(),
        6 => format!("<code>{}</code>", random_inline(rng, 0).replace('\\', "")),
        kind => {
            let name = ["b", "i", "b", "i", ["sup", "a href=/x"][rng.usize(..2)]][kind - 7];
            format!("<{name}>{}</{}>", random_inline(rng, depth - 1), name.split(' ').next().unwrap())
        }
    };
    (0..rng.usize(1..5)).map(|_| piece(rng)).collect()
}

#[test]
fn any_text_in_any_marks_renders_back_the_same() {
    let mut rng = fastrand::Rng::with_seed(16);
    let frames =
        ["<p>@", "<h2>@</h2>", "<ul><li>@<li>x</ul>", "<blockquote>@</blockquote>", "<table><tr><th>h<tr><td>@"];
    let read = |html: &str| {
        let mut characters = Vec::new();
        styled_characters(Document::html(html.into()).unwrap().root(), &mut Vec::new(), &mut characters);
        characters
    };
    for _ in 0..3000 {
        let html = frames[rng.usize(..frames.len())].replace('@', &random_inline(&mut rng, 3));
        let text = write(&html);
        assert!(read(&render(&text)) == read(&html), "{html:?}\n{text:?}\n{:?}", render(&text));
    }
}
