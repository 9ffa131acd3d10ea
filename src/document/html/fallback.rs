//! The complete route: html5ever, held to the limits on depth and size, into the same flat tree.

use std::cell::RefCell;
use std::ops::ControlFlow;

use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tokenizer::{self, BufferQueue, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts, create_element};
use html5ever::{Attribute, LocalName, ParseOpts, QualName, TokenizerResult, local_name, ns};

use super::dom::{Data, Dom, DomNode};
use super::tokens;
use crate::document::attributes::Attributes;
use crate::document::serialize::write_attribute;
use crate::document::tag::{Tag, VOID};
use crate::document::text::References;
use crate::document::tree::{FOREIGN, IMPLIED, Kind, MAX_DEPTH, TooLarge, Tree};
use crate::document::writer::{Budget, Content, Writer};

pub(super) fn parse(source: &str) -> Result<Tree, TooLarge> {
    let mut writer = Writer::new(source, References::HtmlText)?;
    let nodes = build(source, TreeBuilder::new(Dom::new(), TreeBuilderOpts::default()), writer.budget)?;
    write_children(&nodes, 0, &mut writer, false)?;
    writer.finish()
}

/// Whether a page that starts with this doctype, or with none, is laid out as old browsers did.
pub(super) fn sets_quirks_mode(doctype: &str) -> bool {
    !doctype.eq_ignore_ascii_case("<!doctype html>")
        && html5ever::parse_document(Dom::new(), ParseOpts::default()).one(doctype).in_quirks_mode.get()
}

fn build(source: &str, builder: TreeBuilder<u32, Dom>, budget: Budget) -> Result<Vec<DomNode>, TooLarge> {
    refuse_costly_tags(source)?;
    let guard = Guard { builder, budget, deep: RefCell::default() };
    let tokenizer = Tokenizer::new(guard, TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() });
    let input = BufferQueue::default();
    input.push_back(StrTendril::from(source));
    while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
    tokenizer.end();
    tokenizer.sink.check_size()?;
    Ok(tokenizer.sink.builder.sink.nodes.take())
}

/// html5ever's time grows with the square of a tag's attributes, and of the embedded objects left unclosed.
fn refuse_costly_tags(source: &str) -> Result<(), TooLarge> {
    const MAX_REPEATS: usize = 10_000;
    // Too short to hold that many of either, and worth no second pass.
    if source.len() < 2 * MAX_REPEATS {
        return Ok(());
    }
    let mut objects = 0;
    // The ending completes a tag that the page cuts off, which html5ever reads all the same.
    let source = format!("{source}\"'>");
    let is_reasonable = tokens::tokenize(source.as_bytes(), |token, range| {
        let markup = match token {
            tokens::Token::Start { .. } => &source[range.start + 1..range.end],
            tokens::Token::End => &source[range.start + 2..range.end],
            _ => return ControlFlow::Continue(()),
        };
        objects += usize::from(matches!(Tag::of(markup), Tag::APPLET | Tag::MARQUEE | Tag::OBJECT));
        let is_crowded = markup.len() > 2 * MAX_REPEATS && Attributes::of(markup).nth(MAX_REPEATS).is_some();
        if is_crowded || objects > MAX_REPEATS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    is_reasonable
        .then_some(())
        .ok_or(TooLarge("it has more than 10,000 attributes on one tag, or as many embedded objects"))
}

/// Stands between the tokenizer and the tree builder, whose work for each token grows with the depth.
struct Guard {
    builder: TreeBuilder<u32, Dom>,
    budget: Budget,
    deep: RefCell<DeepElements>,
}

#[derive(Default)]
struct DeepElements {
    /// An element at the greatest depth, to be closed before another starts.
    open: Option<LocalName>,
    /// Those that were closed early, whose own end tags must not close something else.
    closed: Vec<LocalName>,
}

impl Guard {
    fn check_size(&self) -> Result<(), TooLarge> {
        let dom = &self.builder.sink;
        self.budget.check(dom.nodes.borrow().len(), dom.attribute_bytes.get())
    }

    fn start_tag(&self, tag: tokenizer::Tag, line: u64) -> TokenSinkResult<u32> {
        let (dom, mut deep) = (&self.builder.sink, self.deep.borrow_mut());
        if let Some(name) = deep.open.take() {
            deep.closed.push(name.clone());
            let end = tokenizer::Tag {
                kind: TagKind::EndTag,
                name,
                self_closing: false,
                attrs: Vec::new(),
                had_duplicate_attributes: false,
            };
            let _ = self.builder.process_token(Token::TagToken(end), line);
        }
        let name = tag.name.clone();
        dom.start_tag.replace(Some(name.clone()));
        dom.latest_depth.set(0);
        let result = self.builder.process_token(Token::TagToken(tag), line);
        dom.start_tag.replace(None);
        match dom.latest_depth.get() {
            0 => {}
            1..MAX_DEPTH => deep.closed.clear(),
            _ => deep.open = Some(name).filter(|name| !Tag::of(name).is(VOID)),
        }
        result
    }

    /// Whether an end tag is that of an element which was closed early.
    fn is_spent(&self, name: &LocalName) -> bool {
        let mut deep = self.deep.borrow_mut();
        deep.open.take_if(|open| open == name).is_none()
            && deep.open.is_none()
            && deep.closed.pop_if(|closed| closed == name).is_some()
    }
}

impl TokenSink for Guard {
    type Handle = u32;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<u32> {
        match token {
            Token::ParseError(_) => TokenSinkResult::Continue,
            _ if self.check_size().is_err() => TokenSinkResult::Continue,
            Token::TagToken(tag) if tag.kind == TagKind::StartTag => self.start_tag(tag, line),
            Token::TagToken(tag) if self.is_spent(&tag.name) => TokenSinkResult::Continue,
            token => self.builder.process_token(token, line),
        }
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

fn write_children(nodes: &[DomNode], top: u32, writer: &mut Writer<'_>, in_noscript: bool) -> Result<(), TooLarge> {
    let mut markup = String::new();
    let (mut parent, mut next) = (top, nodes[top as usize].first_child);
    loop {
        let Some(index) = next else {
            if parent == top {
                return Ok(());
            }
            writer.close();
            let finished = &nodes[parent as usize];
            (parent, next) = (finished.parent.unwrap_or(top), finished.next);
            continue;
        };
        let node = &nodes[index as usize];
        next = node.next;
        match &node.data {
            Data::Root => {}
            Data::Text(text) if !in_noscript && is_noscript(&nodes[parent as usize]) => write_noscript(text, writer)?,
            Data::Text(text) => writer.text(Content::Copied(text), 0),
            Data::Comment(text) => writer.leaf(Kind::Comment, Content::Copied(text), 0),
            Data::Element { name, attributes, is_implied, .. } => {
                write_markup(&mut markup, name, attributes);
                let flags = if *is_implied { IMPLIED } else { 0 } | if name.ns == ns!(html) { 0 } else { FOREIGN };
                writer.open(Tag::of(&markup), Content::Copied(&markup), flags);
                (parent, next) = (index, node.first_child);
            }
        }
        writer.check_size()?;
    }
}

/// The flat tree reads attributes out of markup, so they are turned back into that.
fn write_markup(markup: &mut String, name: &QualName, attributes: &[Attribute]) {
    markup.clear();
    markup.push_str(&name.local);
    markup.make_ascii_lowercase();
    for Attribute { name, value } in attributes {
        match name.prefix.as_deref().filter(|prefix| !prefix.is_empty()) {
            Some(prefix) => write_attribute(markup, &format!("{prefix}:{}", &*name.local), value, false),
            None => write_attribute(markup, &name.local, value, false),
        }
    }
}

fn is_noscript(node: &DomNode) -> bool {
    matches!(&node.data, Data::Element { name, .. } if name.ns == ns!(html) && name.local == local_name!("noscript"))
}

fn write_noscript(content: &str, writer: &mut Writer<'_>) -> Result<(), TooLarge> {
    let dom = Dom::new();
    let context = create_element(&dom, QualName::new(None, ns!(html), local_name!("div")), Vec::new());
    let builder = TreeBuilder::new_for_fragment(dom, context, None, TreeBuilderOpts::default());
    let nodes = build(content, builder, writer.budget)?;
    // A fragment's nodes are the children of an `html` element.
    nodes[0].first_child.map_or(Ok(()), |html| write_children(&nodes, html, writer, true))
}
