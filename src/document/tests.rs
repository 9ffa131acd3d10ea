use encoding_rs::{SHIFT_JIS, UTF_8, UTF_16LE, WINDOWS_1251, WINDOWS_1252};

use super::*;

fn element<'d>(document: &'d Document, name: &str) -> Node<'d> {
    document.root().descendants().find(|node| node.name() == name).unwrap()
}

#[test]
fn the_encoding_is_the_marks_then_the_headers_then_the_pages_own() {
    let encoding = |body: &[u8], header| decode(body, header, Syntax::Html).1;
    let cyrillic = Some("text/html; Charset = \"windows-1251\"");
    assert_eq!(decode(b"\xEF\xBB\xBFa", cyrillic, Syntax::Html), ("a".into(), UTF_8));
    assert_eq!(decode(b"\xFF\xFEa\0", None, Syntax::Text), ("a".into(), UTF_16LE));
    assert_eq!(encoding(b"<meta charset=shift_jis>", cyrillic), WINDOWS_1251);
    assert_eq!(encoding(b"<meta charset=shift_jis/>", Some("text/html; charset=nonsense")), SHIFT_JIS);
    assert_eq!(encoding(b"<META HTTP-EQUIV=content-type CONTENT='text/html;CHARSET=latin1'>", None), WINDOWS_1252);
    assert_eq!(encoding(b"<meta charset=utf-16>", None), UTF_8);
    assert_eq!(decode(b"<?xml version='1.0' encoding='cp1251'?><a>\xE0", None, Syntax::Xml).1, WINDOWS_1251);
    assert_eq!(decode(b"<meta charset=shift_jis>", None, Syntax::Text).1, UTF_8);
}

#[test]
fn a_late_declaration_counts_but_not_one_in_a_comment_or_script() {
    let decoys = "<!-- <meta charset=gbk> --><script>'<meta charset=big5>'</script><meta name=a content='charset=gbk'>";
    let page = format!("{decoys}{}<meta charset=windows-1251>", "<p>padding".repeat(500));
    assert_eq!(decode(page.as_bytes(), None, Syntax::Html).1, WINDOWS_1251);
}

#[test]
fn an_undeclared_encoding_is_guessed() {
    for (text, encoding) in [
        ("Съешь ещё этих мягких французских булок, да выпей же чаю", WINDOWS_1251),
        ("Un café très animé à côté de l'hôtel", WINDOWS_1252),
        ("これは日本語で書かれた文章です。", SHIFT_JIS),
        ("naïve ✓", UTF_8),
    ] {
        assert_eq!(&*decode(&encoding.encode(text).0, None, Syntax::Html).0, text);
    }
}

#[test]
fn an_elements_text_is_what_a_reader_sees() {
    let page = "<div> a<b>b</b>&nbsp;\n c<p>d</p>e<br>f<script>x  y</script><style>z</style><!--h--><ul><li>g<li>é  h";
    let document = Document::html(page.into()).unwrap();
    assert_eq!(element(&document, "div").text(), "ab c d e f g é h");
    assert_eq!(element(&document, "script").text(), "x  y");
    assert_eq!(element(&document, "div").raw_text(), " ab\u{a0}\n cdefx  yzgé  h");
}

#[test]
fn attributes_are_decoded_and_the_first_of_a_name_wins() {
    let document = Document::html("<a HREF='?a&copy=1&amp;b' href=x checked title=\"&lt;\r\n\">".into()).unwrap();
    let link = element(&document, "a");
    assert_eq!(link.attr("href").unwrap(), "?a&copy=1&b");
    assert_eq!(link.html(), "<a href=\"?a&amp;copy=1&amp;b\" checked=\"\" title=\"&lt;\n\"></a>");
}

#[test]
fn xml_is_read_past_its_errors() {
    let feed = "\n<?xml version='1.0'?><!DOCTYPE rss [<!ENTITY e 'a>b'>]><rss><Item a='1>2'/>\
        <link>/?a&para_id=1&amp;b &e; &eacute;</link><t>1 < 2<![CDATA[<b>&amp;]]></stray><open>x</T><?pi y?><cut";
    let expected = "<rss><Item a=\"1&gt;2\"/><link>/?a&amp;para_id=1&amp;b &amp;e; é</link>\
        <t>1 &lt; 2&lt;b&gt;&amp;amp;<open>x</open></t><?pi y?><cut/></rss>";
    assert_eq!(Document::xml(feed.into()).unwrap().root().html(), expected);
}

#[test]
fn any_text_is_read_as_xml_into_a_sound_tree() {
    let pieces = [
        "<a",
        "<é:b",
        ">",
        "/>",
        "</a>",
        "</",
        " x='",
        "'",
        "\"",
        "<![CDATA[",
        "]]>",
        "<!",
        "<?",
        "&",
        "&lt;",
        "é",
        " ",
    ];
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let source: String = (0..random.usize(..16)).map(|_| random.choice(pieces).unwrap()).collect();
        let document = Document::xml(source.as_str().into()).unwrap();
        for node in document.root().descendants() {
            assert!(node.parent().unwrap().children().any(|child| child == node), "{source:?}");
            assert!(!node.html().is_empty() && node.text().len() <= source.len(), "{source:?}");
        }
    }
}

#[test]
fn links_are_scanned_without_a_tree() {
    let page = "<base target=a><BASE href=/b/><A HREF=1 rel='x NoFollow'><!--<a href=no>--><noscript><a href=2></noscript>\
        <textarea><a href=no></textarea><area href='3&amp;'><a name=x><img src=4><svg/><script>'<a href=no>'</script>";
    let scan = |page, tags: &[&str], attrs: &[&str]| {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
        let mut links = Vec::new();
        let base = scan_links(page, &owned(tags), &owned(attrs), |link| {
            links.push(format!("{} {}", link.value, link.nofollow))
        });
        assert_eq!(base.as_deref(), Some("/b/"));
        links
    };
    for page in [page, page.split("<svg/>").next().unwrap()] {
        assert_eq!(scan(page, &["a", "area"], &["href"]), ["1 true", "2 false", "3& false"]);
        assert_eq!(scan(page, &["*"], &["src", "name"]), ["x false", "4 false"]);
    }
}

#[test]
fn a_meta_refresh_is_read_in_its_many_spellings() {
    for (content, expected) in [
        ("5", Some((5.0, None))),
        ("0;url=/a?b&amp;c", Some((0.0, Some("/a?b&c")))),
        (" 1.5 , URL = 'a b' ", Some((1.5, Some("a b")))),
        ("2; urlish", Some((2.0, Some("urlish")))),
        ("soon; url=/a", None),
    ] {
        let page = format!("<META content=\"{content}\" HTTP-EQUIV = 'Refresh'>");
        assert!(may_refresh(page.as_bytes()));
        assert_eq!(meta_refresh(&page), expected.map(|(delay, url)| (delay, url.map(str::to_owned))));
    }
    assert_eq!(meta_refresh("<noscript><meta http-equiv=refresh content=0;url=/nojs></noscript>"), None);
    assert!(!may_refresh(b"<meta http-equiv=content-type><p>refresh"));
}

#[test]
fn every_kind_of_white_space_is_collapsed_and_nothing_else() {
    for c in '\u{1}'..='\u{3100}' {
        let text = format!("é{c}b");
        assert_eq!(super::collapse_whitespace(&text), if c.is_whitespace() { "é b" } else { &text }, "{c:?}");
    }
}
