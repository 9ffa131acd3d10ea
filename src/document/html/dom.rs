//! A linked tree for html5ever to rearrange, before it is written out flat.

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell};

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::StrTendril;
use html5ever::{Attribute, LocalName, QualName, local_name};

pub(super) enum Data {
    Root,
    Element { name: QualName, attributes: Vec<Attribute>, is_implied: bool, holds_html: bool },
    Text(StrTendril),
    Comment(StrTendril),
}

pub(super) struct DomNode {
    pub data: Data,
    pub parent: Option<u32>,
    pub first_child: Option<u32>,
    pub next: Option<u32>,
    last_child: Option<u32>,
    previous: Option<u32>,
    /// As of the node's last move.
    depth: usize,
}

/// Node 0 is the root.
pub(super) struct Dom {
    pub nodes: RefCell<Vec<DomNode>>,
    pub in_quirks_mode: Cell<bool>,
    /// The size of all elements' attributes, which reopened elements repeat.
    pub attribute_bytes: Cell<usize>,
    /// The start tag being read. An element of another name is one that the parser supplied.
    pub start_tag: RefCell<Option<LocalName>>,
    /// The depth of the element placed last.
    pub latest_depth: Cell<usize>,
}

impl Dom {
    pub fn new() -> Dom {
        let dom = Dom {
            nodes: RefCell::default(),
            in_quirks_mode: Cell::new(false),
            attribute_bytes: Cell::new(0),
            start_tag: RefCell::new(None),
            latest_depth: Cell::new(0),
        };
        dom.create(Data::Root);
        dom
    }

    fn create(&self, data: Data) -> u32 {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(DomNode {
            data,
            parent: None,
            first_child: None,
            last_child: None,
            next: None,
            previous: None,
            depth: 0,
        });
        nodes.len() as u32 - 1
    }

    fn insert(&self, parent: u32, before: Option<u32>, child: NodeOrText<u32>) {
        let child = match child {
            NodeOrText::AppendNode(node) => node,
            NodeOrText::AppendText(text) if self.extend_text(parent, before, &text) => return,
            NodeOrText::AppendText(text) => self.create(Data::Text(text)),
        };
        self.remove_from_parent(&child);
        let nodes = &mut *self.nodes.borrow_mut();
        let previous = match before {
            Some(next) => nodes[next as usize].previous.replace(child),
            None => nodes[parent as usize].last_child.replace(child),
        };
        match previous {
            Some(previous) => nodes[previous as usize].next = Some(child),
            None => nodes[parent as usize].first_child = Some(child),
        }
        let depth = nodes[parent as usize].depth + 1;
        let node = &mut nodes[child as usize];
        (node.parent, node.previous, node.next, node.depth) = (Some(parent), previous, before, depth);
        if matches!(node.data, Data::Element { .. }) {
            self.latest_depth.set(depth);
        }
    }

    /// Joins text to the text node that it would follow, if there is one.
    fn extend_text(&self, parent: u32, before: Option<u32>, text: &StrTendril) -> bool {
        let nodes = &mut *self.nodes.borrow_mut();
        let previous = before.map_or(nodes[parent as usize].last_child, |next| nodes[next as usize].previous);
        let Some(Data::Text(earlier)) = previous.map(|node| &mut nodes[node as usize].data) else { return false };
        earlier.push_tendril(text);
        true
    }

    fn parent(&self, node: u32) -> Option<u32> {
        self.nodes.borrow()[node as usize].parent
    }
}

impl TreeSink for Dom {
    type Handle = u32;
    type Output = Dom;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Dom {
        self
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn get_document(&self) -> u32 {
        0
    }

    fn elem_name<'a>(&'a self, target: &'a u32) -> Ref<'a, QualName> {
        Ref::map(self.nodes.borrow(), |nodes| match &nodes[*target as usize].data {
            Data::Element { name, .. } => name,
            _ => unreachable!("html5ever asks only for the names of elements"),
        })
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> u32 {
        let bytes: usize = attributes.iter().map(|each| each.name.local.len() + each.value.len() + 4).sum();
        self.attribute_bytes.set(self.attribute_bytes.get() + bytes);
        let may_be_implied = matches!(
            name.local,
            local_name!("html")
                | local_name!("head")
                | local_name!("body")
                | local_name!("tbody")
                | local_name!("tr")
                | local_name!("colgroup")
                | local_name!("p")
        );
        let is_implied = may_be_implied && self.start_tag.borrow().as_ref() != Some(&name.local);
        self.create(Data::Element {
            name,
            attributes,
            is_implied,
            holds_html: flags.mathml_annotation_xml_integration_point,
        })
    }

    fn create_comment(&self, text: StrTendril) -> u32 {
        self.create(Data::Comment(text))
    }

    fn create_pi(&self, _target: StrTendril, data: StrTendril) -> u32 {
        self.create(Data::Comment(data))
    }

    fn append(&self, parent: &u32, child: NodeOrText<u32>) {
        self.insert(*parent, None, child);
    }

    fn append_before_sibling(&self, sibling: &u32, child: NodeOrText<u32>) {
        if let Some(parent) = self.parent(*sibling) {
            self.insert(parent, Some(*sibling), child);
        }
    }

    fn append_based_on_parent_node(&self, element: &u32, previous_element: &u32, child: NodeOrText<u32>) {
        match self.parent(*element) {
            Some(parent) => self.insert(parent, Some(*element), child),
            None => self.insert(*previous_element, None, child),
        }
    }

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn get_template_contents(&self, template: &u32) -> u32 {
        *template
    }

    fn allow_declarative_shadow_roots(&self, _: &u32) -> bool {
        false
    }

    fn same_node(&self, a: &u32, b: &u32) -> bool {
        a == b
    }

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.in_quirks_mode.set(mode == QuirksMode::Quirks);
    }

    /// Repeats may be added: the first of a name wins when attributes are read.
    fn add_attrs_if_missing(&self, target: &u32, added: Vec<Attribute>) {
        if let Data::Element { attributes, .. } = &mut self.nodes.borrow_mut()[*target as usize].data {
            attributes.extend(added);
        }
    }

    fn remove_from_parent(&self, target: &u32) {
        let nodes = &mut *self.nodes.borrow_mut();
        let node = &mut nodes[*target as usize];
        let (Some(parent), previous, next) = (node.parent.take(), node.previous.take(), node.next.take()) else {
            return;
        };
        match previous {
            Some(previous) => nodes[previous as usize].next = next,
            None => nodes[parent as usize].first_child = next,
        }
        match next {
            Some(next) => nodes[next as usize].previous = previous,
            None => nodes[parent as usize].last_child = previous,
        }
    }

    fn reparent_children(&self, node: &u32, new_parent: &u32) {
        let first_child = || self.nodes.borrow()[*node as usize].first_child;
        while let Some(child) = first_child() {
            self.insert(*new_parent, None, NodeOrText::AppendNode(child));
        }
    }

    fn is_mathml_annotation_xml_integration_point(&self, element: &u32) -> bool {
        matches!(self.nodes.borrow()[*element as usize].data, Data::Element { holds_html: true, .. })
    }
}
