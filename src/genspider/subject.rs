//! Whether a page is there for its best list, or is about one thing and only mentions the list.

use foldhash::HashSet;

use super::main_list::Rated;
use super::page::{Element, Page};
use super::regions::Region;
use super::types;
use crate::article::Article;
use crate::parse;

/// This much running text is an article's, and more than the introduction to a list.
const MUCH_PROSE: usize = 1000;

/// The one thing that a page is about.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Subject {
    Product,
    Article,
    Unknown,
}

impl Subject {
    fn declared_by(page: &Page) -> Subject {
        let (objects, _unreadable) = parse::jsonld(&page.document, &[]);
        let types: Vec<_> = objects.iter().map(|object| object["@type"].to_string()).collect();
        let count_of =
            |wanted: &[&str]| types.iter().filter(|declared| wanted.iter().any(|name| declared.contains(name))).count();
        let kind = page.root().select("meta[property='og:type']").first().and_then(|meta| meta.attr("content"));
        let kind = kind.unwrap_or_default();
        if count_of(&["CollectionPage", "SearchResultsPage", "DiscussionForumPosting", "QAPage"]) > 0 {
            Subject::Unknown
        } else if (count_of(&["Product"]) == 1 || kind.ends_with("product")) && count_of(&["ItemList"]) == 0 {
            Subject::Product
        } else if count_of(&["Article", "BlogPosting", "Recipe"]) > 0 || kind == "article" {
            Subject::Article
        } else {
            Subject::Unknown
        }
    }
}

pub fn is_beside_the_point<'p>(list: &Rated<'p>, page: &'p Page, article: &Article) -> bool {
    let (signs, region) = (&list.signs, list.model.region());
    let parts: HashSet<_> = list.records.members.iter().flat_map(|record| list.records.parts(*record)).collect();
    let is_outside = |element: &Element<'p>| !element.lineage().any(|above| parts.contains(&above));
    let listed: usize = parts.iter().map(|part| part.text_length()).sum();
    let prose = prose_beside(page, article, is_outside);
    let is_price = |element: Element<'p>| {
        element.text_length() < 16 && element.region() == Region::Content && types::is_money(element.text())
    };
    let after_title = page.root().subtree().skip_while(|element| element.tag() != "h1").take(60);
    let has_own_price = after_title.take_while(is_outside).any(is_price);
    let subject = if has_own_price { Subject::Product } else { Subject::declared_by(page) };
    log::debug!("the page: {subject:?}, {prose} of prose beside {listed} in the list");

    // A shop's category may be marked up as a product, and have an essay for search engines below it.
    let is_a_shelf = signs.prices && list.records.len() >= 12 && region == Region::Content;
    if is_a_shelf && list.share > if subject == Subject::Product { 0.3 } else { 0.1 } {
        return false;
    }
    let is_apart = list.in_article < 0.1;
    let is_outweighed = match subject {
        Subject::Product if signs.prices => list.share < 0.6 || is_apart && region != Region::Content,
        Subject::Product => list.share < 0.6 || !signs.title_links && list.model.tag() != "tr",
        Subject::Article if signs.prices => prose > MUCH_PROSE && prose > listed,
        Subject::Article => prose > MUCH_PROSE && (is_apart || prose * 4 > listed * 3),
        Subject::Unknown if signs.prices || signs.dates => {
            prose > listed * 6 || prose > MUCH_PROSE && is_apart && are_comments(list)
        }
        Subject::Unknown => prose > listed * 2,
    };
    let least_share = match list.variety + usize::from(signs.pictures || signs.dates) {
        _ if signs.prices && list.records.len() < 8 => 0.08,
        _ if signs.prices => 0.0,
        _ if is_apart && region == Region::Boilerplate => return true,
        0 | 1 => 0.5,
        _ if is_apart => 0.3,
        _ => 0.1,
    };
    is_outweighed || list.share < least_share || is_running_text(list, listed / list.records.len(), prose, subject)
}

/// How much of the main content is in paragraphs outside the list.
fn prose_beside<'p>(page: &'p Page, article: &Article, is_outside: impl Fn(&Element<'p>) -> bool) -> usize {
    let paragraphs = page.root().subtree().filter(|element| element.tag() == "p" && element.text_length() > 0);
    let (outside, inside): (Vec<_>, Vec<_>) = paragraphs.partition(&is_outside);
    // The first post of a thread may stand apart from the replies, but its text is wrapped as theirs is.
    let bodies = inside.iter().filter_map(|paragraph| paragraph.parent()).filter(|body| body.is_named());
    let bodies: HashSet<_> = bodies.filter(|body| !is_outside(body)).map(Element::style).collect();
    let is_prose = |paragraph: &Element<'p>| {
        paragraph.unlinked_length() > 80
            && paragraph.region() == Region::Content
            && article.share_of_content(paragraph.node()) > 0.5
            && paragraph.parent().is_none_or(|body| !bodies.contains(body.style()))
    };
    outside.into_iter().filter(is_prose).map(Element::text_length).sum()
}

fn are_comments(list: &Rated<'_>) -> bool {
    list.model.lineage().take(3).any(|step| step.is_called(&["comment", "comments", "commentlist"]))
}

/// Whether records with this much text each are the sections, steps or selling points of one text.
fn is_running_text(list: &Rated<'_>, length: usize, prose: usize, subject: Subject) -> bool {
    let (signs, model) = (&list.signs, list.model);
    let is_in_the_flow = model.is_heading() || list.records.parts(model).len() > 1 && model.tag() != "tr";
    if matches!(model.tag(), "tr" | "dt") || signs.dates || signs.people {
        return false;
    }
    if signs.prices || signs.title_links {
        let is_bullet = matches!(model.tag(), "li" | "p") && !model.is_named() && !signs.pictures && !signs.prices;
        return is_in_the_flow && subject == Subject::Article && length > 250
            || is_bullet && prose > MUCH_PROSE && list.share < 0.6;
    }
    let contents = list.records.contents(model);
    let has_code = contents.iter().any(|inner| inner.tag() == "pre");
    let is_section = is_in_the_flow || contents.iter().any(|inner| inner.is_heading());
    let is_long = is_section && length > if is_in_the_flow || !signs.links { 300 } else { 900 };
    let is_article = model.tag() == "article" && list.share > 0.8;
    let is_minor = list.share < if subject == Subject::Unknown { 0.5 } else { 0.8 } && list.variety < 5;
    !is_article && (has_code || is_long && list.variety < 5 || is_in_the_flow && prose > MUCH_PROSE || is_minor)
}
