//! Elements, tables, generators and headers as template values.

use std::fmt;
use std::sync::Arc;

use foldhash::fast::RandomState;
use http::HeaderMap;
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use crate::document::{Document, LazyDocument, Node, NodeId};

/// An element of a document, or its root. It reads as its text, and can be queried further.
#[derive(Clone)]
pub struct Element {
    pub document: Arc<LazyDocument>,
    pub id: NodeId,
    pub is_xml: bool,
}

impl Element {
    pub fn root(document: impl Into<LazyDocument>, is_xml: bool) -> Self {
        let document = document.into();
        Self { id: document.so_far().root().id(), document: Arc::new(document), is_xml }
    }

    /// The element that `excerpt` is made of, which is part of this one's document.
    pub fn of_excerpt(&self, excerpt: Document) -> Value {
        let root = excerpt.root();
        let is_whole = root.children().nth(1).is_some();
        let id = root.children().next().filter(|only| only.is_element() && !is_whole).unwrap_or(root).id();
        Value::from_object(Self { id, document: Arc::new(excerpt.into()), is_xml: self.is_xml })
    }

    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    /// Another element of the same document.
    pub fn at(&self, node: Node) -> Value {
        Value::from_object(Self { id: node.id(), ..self.clone() })
    }

    pub fn node(&self) -> Node<'_> {
        self.document.whole().node(self.id)
    }

    /// The node, for reading only what is inside it, which spares parsing the rest of the page.
    pub fn subtree(&self) -> Node<'_> {
        self.document.subtree(self.id)
    }

    /// The node, for reading only its name and attributes, and those of its ancestors.
    pub fn start_tag(&self) -> Node<'_> {
        self.document.so_far().node(self.id)
    }

    pub fn text(&self) -> String {
        self.subtree().text()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.document, &other.document) && self.id == other.id
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl Object for Element {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// A table that a template builds. Unlike JSON it can hold elements.
#[derive(Debug)]
pub struct Dict(pub(super) IndexMap<Value, Value, RandomState>);

impl Dict {
    pub fn value(pairs: impl IntoIterator<Item = (Value, Value)>) -> Value {
        Value::from_object(Self(pairs.into_iter().map(|(key, value)| (super::plain(key), value)).collect()))
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.len())
    }
}

/// A list whose elements are made when they are asked for.
pub struct Generator {
    length: usize,
    element: Box<dyn Fn(usize) -> Value + Send + Sync>,
}

impl Generator {
    /// `element` is called only with positions below `length`.
    pub fn value(length: usize, element: impl Fn(usize) -> Value + Send + Sync + 'static) -> Value {
        Value::from_object(Self { length, element: Box::new(element) })
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} values>", self.length)
    }
}

impl Object for Generator {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        key.as_usize().filter(|&at| at < self.length).map(&self.element)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.length)
    }
}

/// Headers as a table whose keys match in any letter case, and with `_` for `-`.
pub fn headers(headers: HeaderMap) -> Value {
    Value::from_object(Headers(headers))
}

#[derive(Debug)]
struct Headers(HeaderMap);

impl Object for Headers {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        let name = if self.0.contains_key(name) { name.to_owned() } else { name.replace('_', "-") };
        let values: Vec<_> =
            self.0.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        (!values.is_empty()).then(|| values.join(", ").into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().map(|name| name.as_str().into()).collect())
    }
}
