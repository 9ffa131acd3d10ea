//! When a page was first published.

use super::Sources;
use crate::document::Node;
use crate::parse::dates::iso_text;

const META_NAMES: [&str; 15] = [
    "article:published_time",
    "og:article:published_time",
    "og:published_time",
    "datepublished",
    "article:published",
    "citation_publication_date",
    "citation_date",
    "dcterms.issued",
    "dc.date.issued",
    "dcterms.created",
    "dc.date",
    "publish-date",
    "publish_date",
    "pubdate",
    "date",
];
/// Words by which a date is that of a later change, in lower case.
const OF_A_CHANGE: [&str; 5] = ["updated", "modified", "edited", "aktualisiert", "mis à jour"];

pub fn find(page: &Sources<'_>) -> Option<String> {
    let in_jsonld = |property| page.declared(property).find_map(|value| date(value.as_str()?));
    in_jsonld("datePublished")
        .or_else(|| page.head.metas(&META_NAMES).find_map(|text| date(&text)))
        .or_else(|| in_jsonld("dateCreated"))
        .or_else(|| page.with_itemprop("datePublished").find_map(date_of))
        .or_else(|| shown(page))
        .or_else(|| {
            page.signatures().flat_map(|block| page.elements_of(block)).filter(is_publication_time).find_map(date_of)
        })
}

fn shown(page: &Sources<'_>) -> Option<String> {
    page.bylines().find_map(|block| {
        let text = page.article.text_of(block).to_lowercase();
        let end = OF_A_CHANGE.iter().filter_map(|word| text.find(word)).min().unwrap_or(text.len());
        if end < text.len() && !text[..end].contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let in_markup = page.elements_of(block).filter(|node| node.name() == "time").find_map(date_of);
        // A date in a sentence of the text is about something else.
        let is_sentence = text.ends_with('.') && text.split(' ').count() > 8;
        in_markup.or_else(|| date(&text[..end]).filter(|_| !is_sentence))
    })
}

fn is_publication_time(node: &Node<'_>) -> bool {
    node.name() == "time" && node.attr("class").is_some_and(|class| class.contains("publish"))
}

fn date_of(node: Node<'_>) -> Option<String> {
    ["datetime", "content"].iter().find_map(|name| date(&node.attr(name)?)).or_else(|| date(&node.text()))
}

/// A system that has no date writes the year 1, or the start of Unix time.
fn date(text: &str) -> Option<String> {
    iso_text(text).filter(|date| !date.starts_with("000") && !date.starts_with("1970-01-01"))
}
