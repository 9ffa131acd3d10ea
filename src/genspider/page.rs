//! An HTML page, with what inference asks about each element worked out once.

use std::cell::OnceCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::iter::successors;
use std::ops::ControlFlow;
use std::ptr;
use std::rc::Rc;

use foldhash::HashMap;
use url::Url;

use super::Unsuited;
use super::class_names::Class;
use super::regions::Region;
use super::selector_candidates::{MEANINGFUL_ATTRIBUTES, Mark};
use super::text::{squeezed, stem, words};
use crate::document::{Document, Match, Node, NodeId, Query, Syntax, decode};
use crate::model::Response;
use crate::parse::LinkBase;

/// How many of the elements inside one make up its shape.
const SHAPE_SIZE: usize = 150;

pub struct Page {
    pub response: Response,
    pub document: Document,
    links: LinkBase,
    /// The document's root, and then each element in document order.
    facts: Vec<Facts>,
    squeezed_text: String,
}

struct Facts {
    id: NodeId,
    tag: String,
    parent: usize,
    previous: Option<usize>,
    /// The index after that of its last descendant.
    end: usize,
    depth: usize,
    /// How many sibling elements come before it.
    position: usize,
    classes: Vec<Rc<Class>>,
    /// The values of its [`MEANINGFUL_ATTRIBUTES`], and its classes that say what it is.
    names: Vec<String>,
    style: Tokens,
    own_length: usize,
    text_length: usize,
    link_length: usize,
    squeezed_start: usize,
    squeezed_length: usize,
    region: OnceCell<Region>,
    text: OnceCell<String>,
    shape: OnceCell<Tokens>,
    marks: OnceCell<Vec<Mark>>,
}

impl Page {
    pub fn new(response: &Response) -> Result<Page, Unsuited> {
        let (source, encoding) = decode(&response.body, response.content_type(), Syntax::Html);
        let document = Document::html(source).map_err(Unsuited::unreadable)?;
        let links = LinkBase::new(response.url(), document.base_href().as_deref(), encoding);
        let (facts, squeezed_text) = survey(&document);
        Ok(Page { response: response.clone(), document, links, facts, squeezed_text })
    }

    pub fn url(&self) -> &Url {
        self.response.url()
    }

    /// The document itself, which has no tag and is no element's ancestor in [`Element::lineage`].
    pub fn root(&self) -> Element<'_> {
        Element { page: self, index: 0 }
    }

    /// The page that a link leads to, if it can be requested.
    pub fn link(&self, href: &str) -> Option<Url> {
        let mut url = self.links.link(href).ok()?;
        url.set_fragment(None);
        Some(url)
    }

    pub fn element(&self, node: Node<'_>) -> Option<Element<'_>> {
        self.facts.binary_search_by_key(&node.id(), |facts| facts.id).ok().map(|index| Element { page: self, index })
    }
}

fn survey(document: &Document) -> (Vec<Facts>, String) {
    let mut page_text = String::new();
    let mut known: HashMap<String, Rc<Class>> = HashMap::default();
    let mut all = vec![Facts::new(document.root(), &mut known)];
    // Each element that is open, with its last child so far.
    let mut open: Vec<(Node<'_>, usize, Option<usize>)> = vec![(document.root(), 0, None)];
    for node in document.root().descendants() {
        while open.pop_if(|(outer, ..)| !outer.contains(node)).is_some() {}
        let Some((_, parent, last_child)) = open.last_mut() else { break };
        if node.is_element() {
            let previous = last_child.replace(all.len());
            let position = previous.map_or(0, |previous| all[previous].position + 1);
            let (parent, depth) = (*parent, open.len());
            open.push((node, all.len(), None));
            let (end, squeezed_start) = (all.len() + 1, page_text.len());
            all.push(Facts { parent, previous, position, depth, end, squeezed_start, ..Facts::new(node, &mut known) });
        } else if node.is_text() && !matches!(all[*parent].tag.as_str(), "script" | "style") {
            let text = node.text();
            let squeezed = squeezed(&text);
            all[*parent].own_length += text.len();
            all[*parent].squeezed_length += squeezed.len();
            page_text += &squeezed;
        }
    }
    for index in (1..all.len()).rev() {
        let facts = &mut all[index];
        facts.text_length += facts.own_length;
        if facts.tag == "a" {
            facts.link_length = facts.text_length;
        }
        let Facts { parent, end, text_length, link_length, squeezed_length, .. } = *facts;
        let parent = &mut all[parent];
        parent.end = parent.end.max(end);
        parent.text_length += text_length;
        parent.link_length += link_length;
        parent.squeezed_length += squeezed_length;
    }
    (all, page_text)
}

impl Facts {
    fn new(node: Node<'_>, known: &mut HashMap<String, Rc<Class>>) -> Facts {
        let (mut classes, mut names) = (Vec::new(), Vec::new());
        for (name, value) in node.attrs() {
            if name == "class" {
                let class =
                    |name: &str| known.entry(name.to_owned()).or_insert_with(|| Rc::new(Class::new(name))).clone();
                classes = value.split_ascii_whitespace().take(40).map(class).collect();
            } else if MEANINGFUL_ATTRIBUTES.contains(&&*name) || name == "name" && node.name() == "meta" {
                names.push(stem(&value).unwrap_or(&value).to_owned());
            }
        }
        if classes.is_empty() && names.is_empty() {
            names.extend(node.attr("id").as_deref().and_then(stem).map(str::to_owned));
        }
        let style = names.iter().chain(classes.iter().map(|class: &Rc<Class>| &class.name)).map(token).collect();
        names.extend(classes.iter().filter_map(|class| class.given_name()).map(str::to_owned));
        Facts {
            id: node.id(),
            tag: node.name().to_owned(),
            parent: 0,
            previous: None,
            end: 1,
            depth: 0,
            position: 0,
            classes,
            names,
            style,
            own_length: 0,
            text_length: 0,
            link_length: 0,
            squeezed_start: 0,
            squeezed_length: 0,
            region: OnceCell::new(),
            text: OnceCell::new(),
            shape: OnceCell::new(),
            marks: OnceCell::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Element<'p> {
    pub page: &'p Page,
    /// Its place in document order.
    pub index: usize,
}

impl PartialEq for Element<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && ptr::eq(self.page, other.page)
    }
}

impl Eq for Element<'_> {}

impl Hash for Element<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl<'p> Element<'p> {
    fn facts(self) -> &'p Facts {
        &self.page.facts[self.index]
    }

    fn at(self, index: usize) -> Element<'p> {
        Element { page: self.page, index }
    }

    pub fn node(self) -> Node<'p> {
        self.page.document.node(self.facts().id)
    }

    pub fn tag(self) -> &'p str {
        &self.facts().tag
    }

    pub fn is_heading(self) -> bool {
        matches!(self.tag().as_bytes(), [b'h', b'1'..=b'6'])
    }

    pub fn is_cell(self) -> bool {
        matches!(self.tag(), "td" | "th")
    }

    /// An attribute, trimmed, unless it is empty.
    pub fn attr(self, name: &str) -> Option<String> {
        self.node().attr(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The page that its `href` leads to.
    pub fn link(self) -> Option<Url> {
        self.page.link(&self.attr("href").filter(|href| !href.starts_with('#'))?)
    }

    pub fn classes(self) -> impl Iterator<Item = &'p Class> {
        self.facts().classes.iter().map(|class| &**class)
    }

    /// The names that the page's authors gave it to say what it is.
    pub fn names(self) -> &'p [String] {
        &self.facts().names
    }

    pub fn is_named(self) -> bool {
        !self.names().is_empty()
    }

    /// Whether one of its names has one of these words in it.
    pub fn is_called(self, wanted: &[&str]) -> bool {
        self.names().iter().flat_map(|name| words(name)).any(|word| wanted.contains(&word.as_str()))
    }

    /// All its classes and names, the generated ones too: within one site they tell like from unlike.
    pub fn style(self) -> &'p Tokens {
        &self.facts().style
    }

    /// The kinds of element inside it, apart from the markup within a text.
    pub fn shape(self) -> &'p Tokens {
        self.facts().shape.get_or_init(|| {
            let inside = self.walk(|inner| !matches!(inner.tag(), "p" | "pre" | "blockquote" | "svg" | "select"));
            let tokens = |inner: Element<'p>| {
                let nesting = token((inner.parent().map(Element::tag), inner.tag()));
                inner.style().0.iter().copied().take(4).chain([nesting])
            };
            inside.skip(1).take(SHAPE_SIZE).flat_map(tokens).collect()
        })
    }

    /// The ways in which a selector can name it, starting with its tag.
    pub fn marks(self) -> &'p [Mark] {
        self.facts().marks.get_or_init(|| Mark::all_of(self))
    }

    pub fn region(self) -> Region {
        *self.facts().region.get_or_init(|| Region::of(self))
    }

    pub fn text(self) -> &'p str {
        self.facts().text.get_or_init(|| self.node().text())
    }

    /// Its text as [`squeezed`] gives it. It is cut from that of the page, so nesting costs nothing.
    pub fn squeezed_text(self) -> &'p str {
        &self.page.squeezed_text[self.facts().squeezed_start..][..self.facts().squeezed_length]
    }

    /// About as many bytes as its text has.
    pub fn text_length(self) -> usize {
        self.facts().text_length
    }

    /// The part of [`Element::text_length`] that is not inside its children.
    pub fn own_length(self) -> usize {
        self.facts().own_length
    }

    /// The part of [`Element::text_length`] that is not the text of a link.
    pub fn unlinked_length(self) -> usize {
        self.text_length() - self.facts().link_length
    }

    pub fn depth(self) -> usize {
        self.facts().depth
    }

    /// How many sibling elements come before it.
    pub fn position(self) -> usize {
        self.facts().position
    }

    pub fn contains(self, other: Element<'_>) -> bool {
        self.index <= other.index && other.index < self.facts().end && ptr::eq(self.page, other.page)
    }

    pub fn parent(self) -> Option<Element<'p>> {
        (self.facts().parent != 0).then(|| self.at(self.facts().parent))
    }

    pub fn previous(self) -> Option<Element<'p>> {
        self.facts().previous.map(|index| self.at(index))
    }

    pub fn next(self) -> Option<Element<'p>> {
        let Facts { end, parent, .. } = *self.facts();
        (end < self.page.facts[parent].end).then(|| self.at(end))
    }

    /// The siblings before it, nearest first.
    pub fn earlier(self) -> impl Iterator<Item = Element<'p>> {
        successors(self.previous(), |element| element.previous())
    }

    pub fn later(self) -> impl Iterator<Item = Element<'p>> {
        successors(self.next(), |element| element.next())
    }

    pub fn children(self) -> impl Iterator<Item = Element<'p>> + Clone {
        successors((self.index + 1 < self.facts().end).then(|| self.at(self.index + 1)), |child| child.next())
    }

    /// It and the elements around it, innermost first.
    pub fn lineage(self) -> impl Iterator<Item = Element<'p>> + Clone {
        successors(Some(self), |element| element.parent())
    }

    /// It and the elements around it, as far as they do not hold `record`.
    pub fn path_in(self, record: Element<'p>) -> impl Iterator<Item = Element<'p>> + Clone {
        self.lineage().take_while(move |element| !element.contains(record))
    }

    /// It and the elements inside it, in document order.
    pub fn subtree(self) -> impl ExactSizeIterator<Item = Element<'p>> + Clone {
        (self.index..self.facts().end).map(move |index| self.at(index))
    }

    /// Like [`Element::subtree`], but enters only those of its descendants for which `enters` holds.
    pub fn walk(self, enters: impl Fn(Element<'p>) -> bool) -> impl Iterator<Item = Element<'p>> {
        successors(Some(self), move |&at| {
            let next = if at == self || enters(at) { at.index + 1 } else { at.facts().end };
            (next < self.facts().end).then(|| self.at(next))
        })
    }

    /// The elements that a CSS selector finds from here; none if it is not valid.
    pub fn select(self, css: &str) -> Vec<Element<'p>> {
        Query::css(css).map(|query| self.find(&query, usize::MAX)).unwrap_or_default()
    }

    /// The first `limit` elements that a query finds from here.
    pub fn find(self, query: &Query, limit: usize) -> Vec<Element<'p>> {
        let mut found = Vec::new();
        let _a_failed_query_finds_no_more = query.for_each(self.node(), |result| {
            if let Match::Node(node) = result {
                found.extend(self.page.element(node));
            }
            if found.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        found
    }
}

pub fn token(value: impl Hash) -> u64 {
    foldhash::fast::FixedState::default().hash_one(value)
}

/// A set of hashes, kept in order so that two are quick to compare.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Tokens(Vec<u64>);

impl FromIterator<u64> for Tokens {
    fn from_iter<I: IntoIterator<Item = u64>>(tokens: I) -> Tokens {
        let mut tokens: Vec<_> = tokens.into_iter().collect();
        tokens.sort_unstable();
        tokens.dedup();
        Tokens(tokens)
    }
}

impl Tokens {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    /// Dice's coefficient: from 0 for sets with nothing in common to 1 for equal ones.
    pub fn likeness(&self, other: &Tokens) -> f64 {
        let (ours, theirs) = (self.0.as_slice(), other.0.as_slice());
        if ours == theirs {
            return 1.0;
        }
        let (mut a, mut b, mut shared) = (0, 0, 0);
        while a < ours.len() && b < theirs.len() {
            let (our, their) = (ours[a], theirs[b]);
            shared += usize::from(our == their);
            a += usize::from(our <= their);
            b += usize::from(their <= our);
        }
        (2 * shared) as f64 / (ours.len() + theirs.len()) as f64
    }
}
