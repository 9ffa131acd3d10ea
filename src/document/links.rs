//! Finds a page's links, with or without a tree.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::attributes::Attributes;
use super::html::tokens::{self, Token};
use super::node::Node;
use super::tag::{Tag, split_name};
use super::tree::Document;

/// A link as the page wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link<'a> {
    /// The attribute's decoded value, neither trimmed nor resolved.
    pub value: Cow<'a, str>,
    /// Whether the element's `rel` holds `nofollow`.
    pub nofollow: bool,
}

/// Visits each of the attributes `attrs` on the elements `tags` without building a tree, and returns the page's
/// `<base href>`. In either list `*` means any.
pub fn scan_links<'a>(
    html: &'a str,
    tags: &[String],
    attrs: &[String],
    mut visit: impl FnMut(Link<'a>),
) -> Option<Cow<'a, str>> {
    let mut names = vec!["base", "iframe", "noscript", "script", "textarea"];
    names.extend(tags.iter().map(String::as_str));
    let mut scan = Scan { names, wanted: Wanted::new(tags), elements: Vec::new(), base: None, in_doubt: false };
    scan.run(html, false);
    if scan.in_doubt
        && let Ok(document) = Document::html(html.into())
    {
        document.root().links(tags, attrs, |_, link| visit(Link { value: link.value.into_owned().into(), ..link }));
        return document.base_href().map(|href| href.into_owned().into());
    }
    for markup in scan.elements {
        visit_links(markup, attrs, false, &mut visit);
    }
    scan.base
}

impl<'d> Node<'d> {
    /// Like [`scan_links`], for this node and its descendants; each link comes with its element.
    pub fn links(self, tags: &[String], attrs: &[String], mut visit: impl FnMut(Node<'d>, Link<'d>)) {
        let wanted = Wanted::new(tags);
        let slots = &self.document.tree.slots[self.index as usize..self.slot().end as usize];
        for (index, slot) in (self.index..).zip(slots) {
            let node = self.document.at(index);
            if wanted.may_include(slot.tag) && wanted.includes(slot.tag, || node.name()) {
                visit_links(node.string(), attrs, self.document.is_xml, &mut |link| visit(node, link));
            }
        }
    }
}

/// The elements to take links from.
struct Wanted<'t> {
    names: &'t [String],
    any: bool,
    buckets: [bool; 256],
    tags: Vec<Tag>,
}

impl<'t> Wanted<'t> {
    fn new(names: &'t [String]) -> Self {
        let any = names.iter().any(|name| name == "*");
        let tags: Vec<Tag> = names.iter().map(|name| Tag::of(name)).collect();
        let mut buckets = [any; 256];
        tags.iter().for_each(|tag| buckets[tag.bucket()] = true);
        Wanted { names, any, buckets, tags }
    }

    #[inline]
    fn may_include(&self, tag: Tag) -> bool {
        self.buckets[tag.bucket()]
    }

    #[inline]
    fn includes<'n>(&self, tag: Tag, name: impl Fn() -> &'n str) -> bool {
        let is_named = || self.names.iter().any(|wanted| wanted.eq_ignore_ascii_case(name()));
        tag != Tag::NONE && (self.any || self.tags.contains(&tag) && (tag.is_known() || is_named()))
    }
}

struct Scan<'a, 't> {
    /// The tags that the tokenizer must report.
    names: Vec<&'t str>,
    wanted: Wanted<'t>,
    elements: Vec<&'a str>,
    base: Option<Cow<'a, str>>,
    /// The tokenizer may have read a script as markup, as it does when it loses track of where SVG ends.
    in_doubt: bool,
}

impl<'a> Scan<'a, '_> {
    fn run(&mut self, html: &'a str, in_noscript: bool) {
        let mut noscript_start = None;
        tokens::scan(html.as_bytes(), &self.names.clone(), |token, range| {
            if let Some(start) = noscript_start.take() {
                self.run(&html[start..range.start], true);
            }
            let Token::Start { in_foreign_content, .. } = token else { return ControlFlow::Continue(()) };
            let markup = &html[range.start + 1..range.end - 1];
            let tag = Tag::of(markup);
            match tag {
                Tag::IFRAME | Tag::NOSCRIPT | Tag::SCRIPT | Tag::TEXTAREA
                    if in_foreign_content || tokens::misreads_content(markup) =>
                {
                    self.in_doubt = true
                }
                Tag::NOSCRIPT if !in_noscript => noscript_start = Some(range.end),
                Tag::BASE if self.base.is_none() => self.base = Attributes::of(markup).html_value("href"),
                _ => {}
            }
            if self.wanted.includes(tag, || split_name(markup).0) {
                self.elements.push(markup);
            }
            ControlFlow::Continue(())
        });
        if let Some(start) = noscript_start {
            self.run(&html[start..], true);
        }
    }
}

#[inline]
fn visit_links<'a>(markup: &'a str, attrs: &[String], is_xml: bool, visit: &mut impl FnMut(Link<'a>)) {
    let says_nofollow = |rel: &str| rel.split([' ', ',', '\t', '\n']).any(|word| word.eq_ignore_ascii_case("nofollow"));
    // The usual case, in one pass over the tag.
    if let [name] = attrs
        && name != "*"
    {
        let (mut link, mut rel) = (None, None);
        for attribute in Attributes::of(markup) {
            if attribute.is_html_named(name) {
                link = link.or(Some(attribute));
            } else if attribute.is_html_named("rel") {
                rel = rel.or(Some(attribute.raw_value));
            }
        }
        if let Some(link) = link {
            visit(Link { value: link.value(is_xml), nofollow: rel.is_some_and(says_nofollow) });
        }
        return;
    }
    let nofollow = Attributes::of(markup).named("rel", is_xml).is_some_and(|rel| says_nofollow(rel.raw_value));
    for attribute in Attributes::of(markup).distinct(is_xml) {
        if attrs.iter().any(|name| name == "*" || attribute.is_html_named(name)) {
            visit(Link { value: attribute.value(is_xml), nofollow });
        }
    }
}
