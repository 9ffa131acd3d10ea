//! Who wrote a page.

use serde_json::Value;

use super::{Sources, one_or_many, text_of};
use crate::article::outline::Block;
use crate::document::Node;

const META_NAMES: [&str; 5] = ["author", "article:author", "dc.creator", "dcterms.creator", "byl"];
/// What stands before a name in a byline, in lower case.
const LEAD_INS: [&str; 18] = [
    "written by",
    "posted by",
    "published by",
    "authored by",
    "text by",
    "words by",
    "story by",
    "started by",
    "author:",
    "authors:",
    "autor:",
    "by:",
    "by",
    "von",
    "par",
    "por",
    "door",
    "di",
];
/// Words that show a text in a byline to be no name, in lower case.
const NOT_NAMES: [&str; 12] = [
    "author",
    "authors",
    "updated",
    "published",
    "posted",
    "posts",
    "sign",
    "login",
    "follow",
    "about",
    "share",
    "written",
];
/// What ends the name in a byline.
const ENDINGS: [&str; 12] = ["|", "•", "·", " - ", " – ", " — ", " on ", " in ", " / ", "(", " Updated", " Published"];
const CLASS_PARTS: [&str; 4] = ["author", "byline", "username", "autor"];
const LONGEST_NAME: usize = 80;

pub fn find(page: &Sources<'_>) -> Option<String> {
    let declared = page.declared("author").find_map(|authors| {
        let names: Vec<_> = one_or_many(authors).iter().filter_map(|author| name_of(page, author)).collect();
        (!names.is_empty()).then(|| names.join(", "))
    });
    let in_microdata = || {
        let author = page.with_itemprop("author").next()?;
        let is_name = |node: &Node| node.attr("itemprop").is_some_and(|property| property == "name");
        let named = author.descendants().find(is_name).unwrap_or(author);
        clean(&named.attr("content").map_or_else(|| named.text(), Into::into))
    };
    let in_meta = || page.head.metas(&META_NAMES).find_map(|name| clean(&name));
    let citation =
        || Some(page.head.metas(&["citation_author"]).collect::<Vec<_>>().join(", ")).filter(|all| !all.is_empty());
    // Many sites name themselves as the author of everything, and the writer only in the byline.
    let site = page.site_name();
    let is_not_site =
        |name: &String| site.as_ref().is_none_or(|site| !name.starts_with(site) && !site.starts_with(name));
    let person = declared.clone().filter(is_not_site).or_else(citation).or_else(|| in_meta().filter(is_not_site));
    person.or_else(|| shown(page)).or_else(in_microdata).or(declared).or_else(in_meta)
}

/// A JSON-LD author is a name, an object with one, or a reference to such an object.
fn name_of(page: &Sources<'_>, author: &Value) -> Option<String> {
    let referred = || page.objects.iter().find(|object| author["@id"].is_string() && object["@id"] == author["@id"]);
    let author = if author.is_string() || !author["name"].is_null() { author } else { referred()? };
    let name = text_of(author).or_else(|| text_of(&author["name"]))?;
    // A name with a number in it would be taken for a date.
    let is_organisation = author["@type"].as_str().is_some_and(|kind| kind.ends_with("Organization"));
    clean(&name).or((is_organisation && name.len() <= LONGEST_NAME && !name.contains('/')).then_some(name))
}

fn shown(page: &Sources<'_>) -> Option<String> {
    let in_block = |block: &Block| {
        let text = page.article.text_of(block);
        let marked = page.elements_of(block).filter(|node| is_marked(*node)).map(Node::text);
        let names = marked.filter_map(|own| clean(if text.contains(&own) { &own } else { text }));
        let innermost = names.filter(|name| !name.contains(' ') || is_capitalised(name)).min_by_key(String::len);
        innermost.or_else(|| clean(after_lead_in(text)?).filter(|name| is_capitalised(name)))
    };
    page.bylines().chain(page.signatures()).find_map(in_block)
}

fn is_marked(node: Node<'_>) -> bool {
    let mut labels = node.raw_attrs().filter(|(name, _)| matches!(*name, "class" | "rel" | "itemprop"));
    let is_named = labels.any(|(_, label)| CLASS_PARTS.iter().any(|part| label.to_ascii_lowercase().contains(part)));
    is_named
        || node
            .attr("href")
            .is_some_and(|href| ["/author/", "/authors/", "/contributor/"].iter().any(|part| href.contains(part)))
}

fn after_lead_in(text: &str) -> Option<&str> {
    LEAD_INS.iter().find_map(|lead_in| {
        let (start, rest) = text.split_at_checked(lead_in.len())?;
        (start.eq_ignore_ascii_case(lead_in) && (rest.is_empty() || rest.starts_with([' ', '\n']))).then_some(rest)
    })
}

/// Whether each word starts with a capital, but for short ones such as `van` and `and`.
fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
        && name.split(' ').all(|word| word.len() <= 3 || !word.starts_with(char::is_lowercase))
}

/// The name in a byline, unless it is an address, a date or a sentence.
fn clean(byline: &str) -> Option<String> {
    let name = after_lead_in(byline).unwrap_or(byline).trim_start().lines().next()?;
    let end = ENDINGS.iter().filter_map(|ending| name.find(ending)).min().unwrap_or(name.len());
    let name = name[..end].trim_matches(|c: char| c.is_whitespace() || matches!(c, ',' | ':' | '-' | '@'));
    let is_name = name.len() <= LONGEST_NAME
        && name.contains(char::is_alphabetic)
        && !name.contains(['/', '{', '<'])
        && !name.split(' ').any(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        && !name.split(' ').any(|word| NOT_NAMES.iter().any(|other| word.eq_ignore_ascii_case(other)));
    is_name.then(|| name.to_owned())
}
