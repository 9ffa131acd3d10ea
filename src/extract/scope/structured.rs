//! JSON-LD and microdata: a record's own, or else the page's.

use minijinja::Value;

use super::{Context, Scope};
use crate::document::Node;
use crate::extract::ValueError;
use crate::extract::data::{self, Element, null};
use crate::extract::page::Page;
use crate::parse;
use crate::stats::Counter;

/// A kind of structured data, and the types that are wanted.
#[derive(Debug)]
pub enum Structured {
    Jsonld(Vec<String>),
    Microdata(String),
}

impl Structured {
    /// The objects, as a list.
    pub fn find(&self, scope: &Scope) -> Result<Value, ValueError> {
        let (context, purpose) = (scope.context, format!("{self:?}"));
        let read = |source: &Value| context.parse_once(&purpose, source, || self.read(source, context));
        let in_record = |record: &Value| {
            let may_hold = match Element::of(record).map(Element::node) {
                Some(node) => std::iter::once(node).chain(node.descendants()).any(|node| self.is_marked(node)),
                None => record.as_str().is_some_and(|text| text.contains('<')),
            };
            Ok(may_hold.then(|| read(record)).transpose()?.filter(Value::is_true).unwrap_or_else(null))
        };
        if let Some(own) = scope.own(&purpose, in_record)? {
            return Ok(if own.is_none() { Vec::<Value>::new().into() } else { own });
        }
        // A record may be only a part of the card that is the item.
        if let Some(record) = scope.subject().and_then(Element::of) {
            for around in record.node().ancestors().filter(|node| self.is_marked(*node)).take(1) {
                let found = read(&record.at(around))?;
                if found.is_true() {
                    return Ok(found);
                }
            }
        }
        context.page.map(Page::root).filter(|root| !root.is_none()).map_or(Ok(null()), read)
    }

    /// Whether the element may be one of the objects.
    fn is_marked(&self, node: Node) -> bool {
        let has = |name, part: &str| {
            node.attr(name).is_some_and(|value| value.to_ascii_lowercase().contains(&part.to_ascii_lowercase()))
        };
        match self {
            Self::Jsonld(_) => node.name() == "script" && has("type", "ld+json"),
            Self::Microdata(name) => has("itemtype", name.rsplit(['/', '#', ':']).next().unwrap_or_default()),
        }
    }

    fn read(&self, source: &Value, context: &Context) -> Result<Value, ValueError> {
        let Some(page) = context.page else { return Ok(null()) };
        let tree = match Element::of(source).map(Element::node).filter(|node| node.is_element()) {
            Some(part) => context.markup(&part.html().into())?,
            None => context.markup(source)?,
        };
        let found = match self {
            Self::Microdata(item_type) => parse::microdata(tree.document.whole(), item_type, page.base())?,
            Self::Jsonld(types) => {
                let types: Vec<_> = types.iter().map(String::as_str).collect();
                let (found, unreadable) = parse::jsonld(tree.document.whole(), &types);
                match unreadable.first() {
                    Some(why) if found.is_empty() => {
                        return Err(ValueError::invalid(format!("a JSON-LD script cannot be read: {why}")));
                    }
                    Some(_) => {
                        _ = context.stats.skip(
                            Counter::JsonldUnreadable,
                            "pages with unreadable JSON-LD",
                            context.shown_url(),
                        );
                    }
                    None => {}
                }
                found
            }
        };
        Ok(data::from_json(found.into()))
    }
}
