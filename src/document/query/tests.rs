use super::*;
use crate::document::Document;

fn any_query(text: &str) -> Result<Query, super::QueryError> {
    if super::is_xpath(text) { Query::xpath(text) } else { Query::css(text) }
}

/// The results joined by `|`, with an element shown as its id, or else its name.
fn show(query: Result<Query, QueryError>, context: Node<'_>) -> String {
    let shown = query.unwrap().all(context).unwrap().into_iter().map(|found| match found {
        Match::Node(node) | Match::Markdown(node) => node.attr("id").map_or(node.name().to_owned(), Cow::into_owned),
        Match::Text(text) | Match::Value(text) => text.into_owned(),
        Match::Number(number) => number.to_string(),
        Match::Bool(truth) => truth.to_string(),
    });
    shown.collect::<Vec<_>>().join("|")
}

fn html(page: &str) -> Document {
    Document::html(page.into()).unwrap()
}

fn by_id<'d>(document: &'d Document, id: &str) -> Node<'d> {
    document.root().descendants().find(|node| node.attr("id").is_some_and(|own| own == id)).unwrap()
}

fn assert_results(compile: fn(&str) -> Result<Query, QueryError>, context: Node<'_>, cases: &[(&str, &str)]) {
    for (query, expected) in cases {
        assert_eq!(show(compile(query), context), *expected, "{query}");
    }
}

const NESTED: &str =
    "<div class=q id=o><a id=l href=/x>one <b id=b>two</b> three</a><div class=q id=i></div></div><p id=p>";

#[test]
fn pseudo_elements_and_scope_are_parsels() {
    let document = html(NESTED);
    assert_results(
        Query::css,
        document.root(),
        &[
            ("a::text", "one | three"),
            ("a ::text", "one |two| three"),
            ("a *::text", "one |two| three"),
            ("a > *::text", "two"),
            ("a ::attr(id)", "l|b"),
            ("b::text, a::attr(href)", "/x|two"),
            ("b::html", "<b id=\"b\">two</b>"),
            ("a::inner-html", "one <b id=\"b\">two</b> three"),
            (":root, > body", "html|body"),
        ],
    );
    assert_results(
        Query::css,
        by_id(&document, "l"),
        &[
            ("::text", "one |two| three"),
            (":scope::text", "one | three"),
            (":scope ::text", "one |two| three"),
            ("::attr(id)", "l|b"),
            (":scope::attr(id)", "l"),
            ("::inner-html", "one <b id=\"b\">two</b> three"),
            ("div a, :is(div a), a + div", ""),
            ("+ div", "i"),
            (":scope ~ .q", "i"),
        ],
    );
    assert_results(
        Query::css,
        by_id(&document, "o"),
        &[(".q", "o|i"), ("> *", "l|i"), ("a + div", "i"), (".q:not(:scope)", "i")],
    );
}

#[test]
fn level_4_selectors_match() {
    let document = html(
        "<ul lang=en-GB><li id=a class='x\ny' data-n=1><li id=b class=xy title='Big Cat'>cat<li id=c class=x><i></i>\
         <li id=d dir=rtl></ul><input id=e type=CHECKBOX checked><fieldset disabled><input id=f required></fieldset>\
         <My-Tag id=g fb:id=1></my-tag><svg><linearGradient id=h viewBox=1 /></svg>",
    );
    assert_results(
        Query::css,
        document.root(),
        &[
            ("LI.x.y", "a"),
            ("[data-n=1], [title$='cat' i]", "a|b"),
            ("li[class^=x][class*=y][class!=xy]", "a"),
            ("[lang|=en] > :first-child, li:last-child", "a|d"),
            ("[class^=''], [class~='x y'], [title='big cat'], li:hover", ""),
            ("li:nth-child(2n)", "b|d"),
            ("li:nth-last-child(-n+2)", "c|d"),
            ("li:nth-child(2 of .x)", "c"),
            ("ul > :nth-last-of-type(4), i:only-child", "a|i"),
            ("li:not(.x, :contains(cat))", "d"),
            ("li:is(.x + *):where(:empty)", "d"),
            ("li:has(> i), li:has(+ .xy)", "a|c"),
            ("li:not(:has(~ .x))", "c|d"),
            ("li:lang(fr, en):dir(rtl)", "d"),
            (":checked, input:disabled:required", "e|f"),
            ("input[type=checkbox]:enabled", "e"),
            ("my-tag[fb:id], linearGradient[viewBox]", "g|h"),
        ],
    );
}

#[test]
fn rows_are_children_of_a_table_whose_tbody_was_not_written() {
    let document = html("<table><tr id=a><td><tr id=b><td></table><table><tbody><tr id=c><td></table>");
    assert_results(
        any_query,
        document.root(),
        &[
            ("table > tr", "a|b"),
            ("tr:is(table > *)", "a|b"),
            ("table > tbody > tr", "a|b|c"),
            ("//table/tr[2]", "b"),
            ("//tr[1]", "a|c"),
        ],
    );
}

#[test]
fn noscript_and_template_content_can_be_selected() {
    let document = html("<noscript><img id=a></noscript><template><tr id=b><td>x</template>");
    assert_results(Query::css, document.root(), &[("noscript > img, template tr", "a|b")]);
}

const LISTS: &str = "<div id=a n='1'><p id=b n='2.5' class='x y'>one<i id=c>two</i></p><div id=d><p id=e n='x'> 3  4 </p></div>\
    <!--note--><p id=f n='4' lang='en-US'>five</p></div>";

#[test]
fn xpath_axes_keep_document_order_and_count_in_their_own() {
    assert_results(
        Query::xpath,
        html(LISTS).root(),
        &[
            ("body/div", "a"),
            ("//div/p", "b|e|f"),
            ("//div//p", "b|e|f"),
            ("//p[1]", "b|e"),
            ("(//p)[last()]", "f"),
            ("//p[@n > 2][2]", "f"),
            ("//p[2][@n > 2]", "f"),
            ("//div/*[position() > 1 and position() <= 2]", "d"),
            ("//p/..", "a|d"),
            ("//i/ancestor::*[2]", "a"),
            ("(//i/ancestor-or-self::*)[2]", "body"),
            ("//p/preceding::*[@id]", "b|c|d|e"),
            ("//*[@id='f']/preceding::*[1]", "e"),
            ("//*[@id='f']/preceding-sibling::node()[1]", "note"),
            ("//i/following::text()", " 3  4 |five"),
            ("//p/following-sibling::*", "d|f"),
            ("//p[1]/@*[. != 'x']", "b|2.5|x y|e"),
            ("//@class/following::*[1] | //@class/..", "b|c"),
            ("id('f b')/text()", "one|five"),
            ("//p[lang('EN')] | //*[has-class('y', 'x')]", "b|f"),
            (r"//p[re:test(., '(?<=ONE)t\w+', 'i')]", "b"),
        ],
    );
}

#[test]
fn xpath_values_convert_as_the_standard_says() {
    assert_results(
        Query::xpath,
        html(LISTS).root(),
        &[
            ("count(//p) * 2 - -1", "7"),
            ("count(//div[* * * or div div div])", "0"),
            ("sum(//p[@n > 0]/@n)", "6.5"),
            ("sum(//@n)", "NaN"),
            (
                "concat(1 div 0, ' ', -0, ' ', 0.5, ' ', 5 mod -2, ' ', number('1e3'), ' ', 1 = 1)",
                "Infinity 0 0.5 1 NaN true",
            ),
            ("concat(round(2.5), round(-2.5), floor(-1.5), ceiling(1.2))", "3-2-22"),
            ("//@n = 4 and //@n != 4 and //@n < //@n", "true"),
            ("//none = false() and not(//none = '') and not(//none != '')", "true"),
            ("'1.0' = 1 and '1.0' != '1' and 'a' = true() and 3 > 2 > 0", "true"),
            ("string(//p)", "onetwo"),
            ("normalize-space(//*[@id='e'])", "3 4"),
            ("concat(substring('12345', 1.5, 2.6), substring('12345', 0, 3), substring('12345', 0 div 0))", "23412"),
            ("concat(substring-before('a=b=c', '='), substring-after('a=b=c', '='))", "ab=c"),
            ("translate('café-au', 'éa-', 'eA')", "cAfeAu"),
            ("string-length('café')", "4"),
            ("concat(name(//@n), local-name(//i), name(//none))", "ni"),
            (r"re:replace('a1b2', '(\d)', 'g', '<\1>')", "a<1>b<2>"),
        ],
    );
}

#[test]
fn xml_names_ignore_namespaces_unless_they_have_a_prefix() {
    let feed = "<feed xmlns='urn:a' xmlns:m='urn:m'><?go now?><title id='a'/><m:title id='b' m:url='u'/><Title id='c'/></feed>";
    assert_results(
        Query::xpath,
        Document::xml(feed.into()).unwrap().root(),
        &[
            ("/feed/title", "a"),
            ("m:title/@m:url | m:*/@url", "u"),
            (
                "concat(name(*[2]), ' ', local-name(*[2]), ' ', namespace-uri(*[2]), ' ', namespace-uri())",
                "m:title title urn:m urn:a",
            ),
            ("count(@*)", "0"),
            ("Title/namespace::m", "urn:m"),
            ("processing-instruction('go')", "now"),
        ],
    );
    assert_results(
        Query::css,
        Document::xml(feed.into()).unwrap().root(),
        &[("m|title::attr(m|url)", "u"), (r"m\:title, Title", "b|c")],
    );
    for padding in [0, 200] {
        let others = "<x/>".repeat(padding);
        let feed = format!("<r><i><m:link id='a'/>{others}<link id='b'/></i><i><m:link id='c'/>{others}</i></r>");
        assert_results(
            Query::css,
            Document::xml(feed.into()).unwrap().root(),
            &[("link", "b|c"), ("|link", "b"), ("m|link", "a|c")],
        );
    }
}

#[test]
fn a_large_page_gives_the_same_answers_once_searches_are_remembered() {
    let rows: String = (0..5000)
        .map(|row| if row % 1000 == 0 { format!("<h2 id={row}></h2>") } else { format!("<p id={row}>x</p>") })
        .collect();
    let document = html(&rows);
    let compile = |query| any_query(query).unwrap();
    let (before, after, third) =
        (compile("./preceding-sibling::h2[1]"), compile("./following::h2"), compile(":scope:nth-child(3n)"));
    let mut random = fastrand::Rng::with_seed(1);
    let paragraphs: Vec<_> = document.root().descendants().filter(|node| node.name() == "p").collect();
    for _ in 0..1000 {
        let node = *random.choice(&paragraphs).unwrap();
        let row: usize = node.attr("id").unwrap().parse().unwrap();
        let later: Vec<_> = (row / 1000 + 1..5).map(|heading| (heading * 1000).to_string()).collect();
        assert_eq!(show(Ok(before.clone()), node), (row / 1000 * 1000).to_string());
        assert_eq!(show(Ok(after.clone()), node), later.join("|"));
        assert_eq!(!third.all(node).unwrap().is_empty(), row % 3 == 2);
    }
}

#[test]
fn positions_and_counts_on_long_axes_agree_with_the_plain_list() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut page = String::new();
    for id in 0..1500 {
        page += &match random.u8(..100) {
            0 => format!("<div id={id}>"),
            1 => "</div>".to_owned(),
            2..40 => format!("<div id={id}>x</div>"),
            _ => format!("<hr id={id}>"),
        };
    }
    let document = html(&page);
    let elements: Vec<_> = document.root().descendants().filter(|node| node.is_element()).collect();
    let steps = ["../div", "../descendant::div", "following::div", "following-sibling::div"].map(|step| (step, false));
    for (step, is_backward) in steps.into_iter().chain([("preceding::div", true), ("preceding-sibling::div", true)]) {
        let queries = [
            step.to_owned(),
            format!("count({step})"),
            format!("({step})[last()]"),
            format!("{step}[last() - 1]"),
            format!("{step}[20]"),
            format!("{step}[position() > last() - 3][2]"),
        ]
        .map(|query| Query::xpath(&query));
        for _ in 0..40 {
            let context = *random.choice(&elements).unwrap();
            let [all, count, last, second_last, twentieth, of_last_three] =
                queries.clone().map(|query| show(query, context));
            let mut all: Vec<_> = all.split_terminator('|').collect();
            assert_eq!((count, &*last), (all.len().to_string(), *all.last().unwrap_or(&"")), "{step}");
            if is_backward {
                all.reverse();
            }
            let at = |index: usize| all.get(index).copied().unwrap_or_default();
            let expected = [at(all.len().wrapping_sub(2)), at(19), at(all.len().saturating_sub(3) + 1)];
            assert_eq!([second_last, twentieth, of_last_three], expected, "{step}");
        }
    }
    let root = document.root();
    assert_eq!(show(Query::xpath("//div[2]"), root), show(Query::xpath("//*/div[2]"), root));
    assert_eq!(show(Query::xpath("//hr[last()]"), root), show(Query::xpath("//*/hr[last()]"), root));
}

#[test]
fn a_bad_query_says_what_is_wrong_and_where() {
    for (query, offset, message) in [
        ("", 0, "expected a tag"),
        ("a >", 3, "expected a tag"),
        ("a[href", 1, "never closed"),
        ("a[href=/x]", 7, "a text in quotes"),
        ("a.1b", 1, "found `.1b`"),
        ("a:text", 1, "two colons"),
        ("a::text b", 8, "the end of the selector"),
        ("a:not(b::text)", 7, "only end the whole selector"),
        ("//a[@b='c]", 7, "never closed"),
        ("//a[1", 5, "expected `]`"),
        ("//a::text", 2, "are CSS"),
        ("//a[contain(., 'x')]", 4, "did you mean contains()"),
        ("//a[count(1)]", 4, "takes nodes"),
        ("//a[re:test(., '(')]", 4, "not valid"),
        ("//a/string()", 4, "cannot be a step"),
    ] {
        let error = any_query(query).unwrap_err();
        assert!(error.offset == offset && error.message.contains(message), "{query}: {error:?}");
    }
    assert_eq!(Query::css("div Burger King").unwrap().unknown_tag(), Some("Burger"));
    assert_eq!(Query::css("SAMP > x-y clipPath").unwrap().unknown_tag(), None);
}

#[test]
fn nesting_is_bounded() {
    for query in [
        ":not(".repeat(50_000),
        "(".repeat(50_000),
        "//a[".repeat(50_000),
        "/a".repeat(50_000),
        format!("(1{})", "=1".repeat(50_000)),
    ] {
        assert!(any_query(&query).unwrap_err().message.contains("more than"));
    }
}

#[test]
fn a_regex_that_gives_up_fails_the_query() {
    let document = html(&format!("<p>{}</p>", "a".repeat(40)));
    let query = Query::xpath(r"//p[not(re:test(., '^(a|a)*\1(?=b|c)'))]").unwrap();
    assert!(query.all(document.root()).unwrap_err().message.contains("failed"));
}

#[test]
fn no_query_panics() {
    let pieces = [
        "p",
        "div",
        "*",
        "/",
        "//",
        ".",
        "..",
        "@",
        "n",
        "[",
        "]",
        "(",
        ")",
        "1",
        "'é'",
        "|",
        ",",
        " ",
        ">",
        "+",
        "~",
        "-",
        "=",
        ":",
        "::",
        "text",
        "::html",
        "not(",
        "has(",
        "last()",
        "following::",
        "namespace::",
        "scope",
        "#",
        "é",
        "\\",
    ];
    let document = html(LISTS);
    let mut compiled = 0;
    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text: String = (0..random.usize(1..8)).map(|_| random.choice(pieces).unwrap()).collect();
        for query in [Query::css(&text), Query::xpath(&text)] {
            match query {
                Ok(query) => compiled += usize::from(query.all(document.root()).is_ok()),
                Err(error) => assert!(text.is_char_boundary(error.offset), "{text}"),
            }
        }
    }
    assert!(compiled > 1000);
}
