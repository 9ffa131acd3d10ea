//! What a page declares about itself outside its text.

use std::borrow::Cow;

use crate::document::{Node, collapse_whitespace};

/// The attributes that may name a `meta` element.
const META_KEYS: [&str; 4] = ["property", "name", "itemprop", "http-equiv"];

#[derive(Default)]
pub struct Head<'d> {
    pub title: Option<String>,
    pub language: Option<Cow<'d, str>>,
    canonical: Option<Cow<'d, str>>,
    /// The microdata type of the whole page.
    item_type: Option<Cow<'d, str>>,
    /// Each `meta` element's name, and the element.
    metas: Vec<(&'d str, Node<'d>)>,
    /// Whether it links to an RSS or Atom feed, as blogs do.
    pub has_feed: bool,
    pub jsonld: Vec<Node<'d>>,
}

impl<'d> Head<'d> {
    /// Reads the whole of the document that `node` is in, since sloppy pages have these elements anywhere.
    pub fn of(node: Node<'d>) -> Self {
        let mut head = Self::default();
        for node in node.document().root().descendants().filter(|node| node.is_element()) {
            match node.name() {
                "html" => {
                    (head.language, head.item_type) =
                        (node.attr("lang").or_else(|| node.attr("xml:lang")), node.attr("itemtype"))
                }
                "title" if head.title.is_none() && !node.ancestors().any(|outer| outer.name() == "svg") => {
                    head.title = Some(node.text()).filter(|title| !title.is_empty());
                }
                "meta" => {
                    let names =
                        node.raw_attrs().filter(|(key, _)| META_KEYS.iter().any(|own| own.eq_ignore_ascii_case(key)));
                    head.metas.extend(names.map(|(_, name)| (name.trim(), node)));
                }
                "link" => match node.attr("rel").as_deref() {
                    Some("canonical") => head.canonical = node.attr("href"),
                    Some("alternate") => head.has_feed |= node.attr("type").is_some_and(|kind| kind.ends_with("+xml")),
                    _ => {}
                },
                "script" if node.attr("type").is_some_and(|kind| kind.contains("ld+json")) => head.jsonld.push(node),
                _ => {}
            }
        }
        head
    }

    /// The contents of the `meta` elements with these names, in the order of the names.
    pub fn metas(&self, names: &[&str]) -> impl Iterator<Item = String> {
        let named =
            names.iter().flat_map(|name| self.metas.iter().filter(move |(own, _)| own.eq_ignore_ascii_case(name)));
        named.filter_map(|(_, node)| Some(collapse_whitespace(&node.attr("content")?))).filter(|text| !text.is_empty())
    }

    pub fn meta(&self, names: &[&str]) -> Option<String> {
        self.metas(names).next()
    }

    /// Whether it says that it is a forum's thread, or a question with answers.
    pub fn is_discussion(&self) -> bool {
        let is_typed = |text: &str| text.contains("DiscussionForumPosting") || text.contains("QAPage");
        let mut scripts = self.jsonld.iter().filter_map(|script| script.children().next()?.as_text());
        let address =
            self.canonical.as_deref().map(str::to_owned).or_else(|| self.meta(&["og:url"])).unwrap_or_default();
        scripts.any(|script| is_typed(&script))
            || self.item_type.as_deref().is_some_and(is_typed)
            || ["forum", "/threads/", "/topic/", "/discussion"].iter().any(|part| address.contains(part))
            || self.title.as_ref().is_some_and(|title| title.contains("Forum"))
    }

    pub fn shared_title(&self) -> Option<String> {
        self.meta(&["og:title", "twitter:title"])
    }

    pub fn description(&self) -> Option<String> {
        self.meta(&["description", "og:description", "twitter:description"])
    }
}
