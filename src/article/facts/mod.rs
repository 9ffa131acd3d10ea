//! A page's title, author and date: what it declares, or else what it shows by its headline.

mod author;
mod published;
mod title;

use std::ops::Range;

use serde_json::Value;

use super::Article;
use super::head::Head;
use super::outline::{Block, Kinds};
use crate::document::{Document, Node, collapse_whitespace};
use crate::parse;

/// How many blocks before the headline, and after it, can be its byline.
const BYLINE_REACH: (usize, usize) = (4, 10);
const SIGNATURE_REACH: usize = 7;
/// A longer block is a paragraph, in which a name or a date means something else.
const LONGEST_BYLINE: usize = 140;

pub struct Facts {
    pub title: Option<String>,
    pub author: Option<String>,
    /// ISO 8601, with a time if the page gives one.
    pub published: Option<String>,
    pub language: Option<String>,
    pub description: Option<String>,
}

impl Facts {
    pub(super) fn of(article: &Article, document: &Document) -> Self {
        let root = document.node(article.root);
        let head = Head::of(root);
        let objects = if head.jsonld.is_empty() { Vec::new() } else { parse::jsonld(document, &[]).0 };
        let page = Sources { article, root, head, objects };
        let language = page.head.language.as_deref().map(collapse_whitespace).filter(|tag| !tag.is_empty());
        Self {
            title: title::find(&page),
            author: author::find(&page),
            published: published::find(&page),
            language: language.or_else(|| Some(page.head.meta(&["content-language", "og:locale"])?.replace('_', "-"))),
            description: page.head.description().or_else(|| page.declared("description").find_map(text_of)),
        }
    }
}

struct Sources<'a> {
    article: &'a Article,
    root: Node<'a>,
    head: Head<'a>,
    /// The outermost objects of its JSON-LD.
    objects: Vec<Value>,
}

impl<'a> Sources<'a> {
    /// The values of a JSON-LD property in the objects that stand for the page: articles and posts first.
    fn declared(&self, property: &str) -> impl Iterator<Item = &Value> {
        let of_types = move |endings: &'static [&'static str]| {
            let objects = self.objects.iter().flat_map(|object| [object, &object["mainEntity"]]);
            objects.filter(move |object| has_type(object, endings)).filter_map(move |object| object.get(property))
        };
        of_types(&["Article", "Posting", "Question", "Recipe", "Report", "HowTo"]).chain(of_types(&["Page"]))
    }

    fn site_name(&self) -> Option<String> {
        let site = || self.objects.iter().find(|object| has_type(object, &["WebSite"]));
        self.head.meta(&["og:site_name", "application-name"]).or_else(|| text_of(&site()?["name"]))
    }

    /// The blocks around the headline and up to the first paragraph.
    fn opening(&self) -> Range<usize> {
        let Article { blocks, kept, headline, .. } = self.article;
        let Some(start) = headline.or_else(|| kept.iter().position(|is_kept| *is_kept)) else { return 0..0 };
        let first_paragraph = (start..blocks.len()).find(|at| kept[*at] && blocks[*at].text.len() > LONGEST_BYLINE);
        let end = first_paragraph.unwrap_or(0).clamp(start + BYLINE_REACH.1, start + 3 * BYLINE_REACH.1);
        start.saturating_sub(BYLINE_REACH.0)..end.min(blocks.len())
    }

    /// The short blocks of the opening: those after the headline, and then those before it.
    fn bylines(&self) -> impl Iterator<Item = &'a Block> {
        let (article, opening) = (self.article, self.opening());
        let (before, after) = match article.headline {
            Some(headline) => (opening.start..headline, headline + 1..opening.end),
            None => (0..0, opening),
        };
        after.chain(before.rev()).map(|at| &article.blocks[at]).filter(|block| is_byline(block))
    }

    /// The short blocks at the end of the content, and just after it.
    fn signatures(&self) -> impl Iterator<Item = &'a Block> {
        let Article { blocks, kept, .. } = self.article;
        let last = kept.iter().rposition(|is_kept| *is_kept).map_or(blocks.len(), |last| last.saturating_sub(2));
        blocks[last..].iter().take(SIGNATURE_REACH).filter(|block| is_byline(block))
    }

    /// The elements that hold a block's text or a part of it, and nothing much else.
    fn elements_of(&self, block: &Block) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let document = self.root.document();
        let (first, last) = (document.node(block.first_node), block.last_node);
        let outer: Vec<_> = first.ancestors().take(4).take_while(|node| node.descendants().len() < 40).collect();
        let inner = outer.last().copied().into_iter().flat_map(Node::descendants);
        let inner = inner.filter(move |node| node.is_element() && (first.id()..last).contains(&node.id()));
        outer.into_iter().chain(inner)
    }

    /// The elements with this microdata property.
    fn with_itemprop(&self, property: &'static str) -> impl Iterator<Item = Node<'a>> {
        let is_used = self.root.document().source().contains("itemprop");
        let has_it =
            move |node: &Node| node.attr("itemprop").is_some_and(|all| all.split(' ').any(|one| one == property));
        self.root.descendants().take_while(move |_| is_used).filter(has_it)
    }
}

fn is_byline(block: &Block) -> bool {
    block.text.len() <= LONGEST_BYLINE && !block.within.has(Kinds::NAV.or(Kinds::PRE).or(Kinds::HIDDEN))
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn has_type(object: &Value, endings: &[&str]) -> bool {
    let mut types = one_or_many(&object["@type"]).iter().filter_map(Value::as_str);
    types.any(|name| endings.iter().any(|ending| name.ends_with(ending)))
}

/// Templates escape the strings of JSON-LD as if they were HTML.
fn text_of(value: &Value) -> Option<String> {
    Some(collapse_whitespace(&htmlize::unescape(value.as_str()?))).filter(|text| !text.is_empty())
}
