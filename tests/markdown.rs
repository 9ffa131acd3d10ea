//! `article()` and Markdown. The writer's own tests are in src/markdown.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Site};

const PROSE: &str = "Brewing starts with water that is just off the boil, and with leaves that have room to open.";
const MORE: &str = "Pour it slowly, wait for three minutes, and take the leaves out before the tea turns bitter.";

/// A page with the usual furniture around `body`.
fn page(head: &str, body: &str) -> String {
    format!(
        "<html lang=en-GB><title>Green tea | The Kitchen</title>{head}
        <div class=cookie-banner><p>We use cookies to improve your experience. By going on you accept our privacy policy.</div>
        <header><a href=/>The Kitchen</a><nav><ul><li><a href=/tea>Teas</a><li><a href=/shop>Shop</a></ul></nav></header>
        <main><article><h1>Green tea</h1>{body}</article>
        <aside><h2>Related</h2><ul><li><a href=/black>Ten black teas to try</a><li><a href=/white>White tea</a></ul></aside>
        <section id=comments><h2>2 comments</h2><div class=comment><p>Thanks, I tried this at home and it worked very well for me.</div>
        <div class=comment><p>I always wondered why mine was bitter, and now I finally know the reason.</div></section>
        </main><footer><p>Copyright The Kitchen. All rights reserved.</footer>"
    )
}

fn article(reply: impl Into<Reply>) -> Value {
    let site = Site::new();
    site.page("/a/", reply);
    let items = Project::new()
        .crawl("start_urls = 'SITE/a/'\nparse.fields = { a = '{{ article() }}', n = 1 }", &site, &[])
        .items();
    serde_json::from_str(&items[0]["a"].to_string().replace(&site.url, "")).unwrap()
}

#[test]
fn the_content_is_kept_whole_and_the_furniture_is_not() {
    let body = format!(
        "<p>{PROSE} {PROSE}<h2>Steps</h2><ol><li>Boil<li>Read <a href=pots>on pots</a></ol><pre>brew(80)\n  .wait()</pre>
        <figure><img src=cup.png alt=Cup><figcaption>A cup</figure><p>{MORE}<p hidden>Hidden offer</p>
        <table><tr><th>Tea<th>Heat<tr><td>Sencha<td>70</table><p>{MORE} {PROSE}"
    );
    let article = article(page("", &body));
    let expected = format!(
        "# Green tea\n\n{PROSE} {PROSE}\n\n## Steps\n\n1. Boil\n2. Read [on pots](/a/pots)\n\n```\nbrew(80)\n  .wait()\n```\n\n\
        ![Cup](/a/cup.png)\n\nA cup\n\n{MORE}\n\n| Tea | Heat |\n| --- | --- |\n| Sencha | 70 |\n\n{MORE} {PROSE}"
    );
    assert_eq!(article["markdown"], expected);
    let text = article["text"].as_str().unwrap();
    assert!(
        text.contains(&format!("{PROSE}\nSteps\nBoil\nRead on pots\n")) && text.contains("\nSencha\t70\n"),
        "{text}"
    );
    assert!(
        ["cookies", "Shop", "black teas", "Thanks", "Hidden", "reserved"].iter().all(|word| !text.contains(word)),
        "{text}"
    );
}

#[test]
fn replies_are_content_on_a_forum_and_not_under_a_short_post() {
    let replies: String = (1..9).map(|n| format!("<div class=comment><p>Reply {n}. {MORE} {PROSE}</div>")).collect();
    let body = format!(
        "<h1>Bitter tea</h1><article><p>{PROSE} Why is it bitter?</article><div class=comments>{replies}</div>"
    );
    let has_replies =
        |head: &str| article(format!("<title>Bitter tea</title>{head}{body}"))["text"].to_string().contains("Reply 5");
    assert!(!has_replies(""));
    assert!(has_replies(r#"<script type="application/ld+json">{"@type": "DiscussionForumPosting"}</script>"#));
}

#[test]
fn the_title_is_the_pages_and_not_the_sites() {
    let manual = format!(
        "<title>Pots - The Tea Book</title><h1>The Tea Book</h1><main><h2>Pots<button>Copy</button></h2><p>{PROSE}</main>"
    );
    let found = article(manual);
    assert_eq!([&found["title"], &found["markdown"]], ["Pots", &format!("## Pots\n\n{PROSE}")]);
    let renamed = format!(
        "<title>A - The Tea Book</title><div class=menu-bar><h1>The Tea Book</h1></div><main><h2>Cups</h2><p>{PROSE} {MORE}</main>"
    );
    assert_eq!(article(renamed)["title"], "Cups");
    assert_eq!(article(format!("<title>Pots | The Tea Book</title><p>{PROSE}"))["title"], "Pots");
}

#[test]
fn facts_are_declared_or_shown_or_null() {
    let facts = |head: &str, byline: &str| {
        let article = article(page(head, &format!("{byline}<p>{PROSE} {MORE}")));
        json!(["title", "author", "published", "language", "description"].map(|key| article[key].clone()))
    };
    assert_eq!(facts("", ""), json!(["Green tea", null, null, "en-GB", null]));
    let metas = "<meta name=Author content='Kitchen desk'><meta name=description content='How to  brew'>
        <meta property=article:published_time content=2024-03-05T10:00:00+01:00>";
    assert_eq!(
        facts(metas, ""),
        json!(["Green tea", "Kitchen desk", "2024-03-05T10:00:00+01:00", "en-GB", "How to brew"])
    );
    let jsonld = r##"<script type="application/ld+json">{"@graph": [{"@type": "Person", "@id": "#p", "name": "Tea &amp; Co"},
        {"@type": "NewsArticle", "author": [{"@id": "#p"}, "Kitchen desk"], "datePublished": "2024-03-05"}]}</script>"##;
    assert_eq!(facts(jsonld, ""), json!(["Green tea", "Tea & Co, Kitchen desk", "2024-03-05", "en-GB", null]));
    let station = r#"<script type="application/ld+json">{"@type": "NewsArticle",
        "author": {"@type": "Organization", "name": "Radio 5"}}</script>"#;
    assert_eq!(facts(station, "")[1], "Radio 5");
    let byline = "<p>By Kitchen Desk | 5 March 2024<p>Updated 9 March 2024";
    assert_eq!(facts("", byline), json!(["Green tea", "Kitchen Desk", "2024-03-05", "en-GB", null]));
    assert_eq!(facts("", "<p>Updated 9 March 2024")[2], Value::Null);
}

#[test]
fn a_page_with_little_or_nothing_gives_what_it_has() {
    assert_eq!(article("<p>Closed today.")["text"], "Closed today.");
    let empty = article("<title>Soon</title><div id=app></div>");
    assert_eq!([&empty["title"], &empty["text"], &empty["markdown"]], [&json!("Soon"), &Value::Null, &Value::Null]);
    assert_eq!(article(Reply::json(json!({"a": 1}))), Value::Null);
}

#[test]
fn any_element_or_html_text_becomes_markdown() {
    let site = Site::new();
    site.page("/", "<div><b>Hot</b> <a href=tea>tea</a></div>");
    site.page("/feed", Reply::typed("application/xml", "<item><body>&lt;h2&gt;Tea&lt;/h2&gt;</body></item>"));
    let fields = r#"{ a = "div::markdown", b = "{{ css('b') | markdown }}", c = "{{ '<li>*' | markdown }}", d = "{{ css('p') | markdown }}" }"#;
    let items = Project::new().crawl(&format!("start_urls = 'SITE/'\nparse.fields = {fields}"), &site, &[]).items();
    assert_eq!(
        items,
        [json!({"a": format!("**Hot** [tea]({}/tea)", site.url), "b": "**Hot**", "c": "\\*", "d": null})]
    );
    let run = Project::new().crawl("start_urls = 'SITE/feed'\nparse.fields.a = 'body::markdown'", &site, &[]);
    assert_eq!(run.column("a"), ["## Tea"]);
}
