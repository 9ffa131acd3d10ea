//! Microdata items, in the shape of JSON-LD.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde_json::{Map, Value};

use super::LinkBase;
use super::budget::{Budget, OverBudget, VALUE_BYTES};
use super::jsonld::is_same_type;
use crate::document::{Document, Node};

/// Items nested deeper give their text.
const MAX_DEPTH: usize = 32;

/// The outermost items of that type, or of any if it is empty. A property that repeats becomes a list.
pub fn microdata(document: &Document, item_type: &str, links: &LinkBase) -> Result<Vec<Value>, OverBudget> {
    let reader = Reader { document, links, ids: OnceCell::new(), budget: Budget::for_input(document.source()) };
    let mut items = Vec::new();
    let mut last: Option<Node> = None;
    for node in document.root().descendants().filter(|node| is_item(*node)) {
        let types = node.attr("itemtype").unwrap_or_default();
        let is_wanted = item_type.is_empty() || types.split_whitespace().any(|name| is_same_type(name, item_type));
        if is_wanted && !last.is_some_and(|outer| outer.contains(node)) {
            items.push(reader.item(node, 0)?);
            last = Some(node);
        }
    }
    Ok(items)
}

/// Pages often forget the `itemscope` beside an `itemtype`. But they also give a plain value a type, as in
/// `<meta itemprop=price itemtype=Number content=9>`, and that has no properties of its own.
fn is_item(node: Node) -> bool {
    let has_properties =
        || node.attr("itemref").is_some() || node.descendants().any(|inner| inner.attr("itemprop").is_some());
    match (node.attr("itemscope"), node.attr("itemtype")) {
        (None, None) => false,
        (Some(_), _) if node.attr("content").is_none() => true,
        _ => node.attr("itemprop").is_none() || has_properties(),
    }
}

struct Reader<'d> {
    document: &'d Document,
    links: &'d LinkBase,
    ids: OnceCell<HashMap<String, Node<'d>>>,
    budget: Budget,
}

impl<'d> Reader<'d> {
    fn item(&self, scope: Node<'d>, depth: usize) -> Result<Value, OverBudget> {
        let mut item = Map::new();
        for name in scope.attr("itemtype").unwrap_or_default().split_whitespace() {
            add(&mut item, "@type", name.trim_end_matches('/').rsplit(['/', '#']).next().into());
        }
        if let Some(id) = scope.attr("itemid") {
            add(&mut item, "@id", id.into());
        }
        // Only an outermost item follows its references, so they cannot form a cycle.
        let references = scope.attr("itemref").filter(|_| depth == 0).unwrap_or_default();
        let referred = references.split_whitespace().filter_map(|id| self.by_id(id));
        for node in scope.children().chain(referred.filter(|node| !scope.contains(*node) && !node.contains(scope))) {
            self.collect(node, &mut item, depth)?;
        }
        Ok(item.into())
    }

    fn collect(&self, node: Node<'d>, item: &mut Map<String, Value>, depth: usize) -> Result<(), OverBudget> {
        self.budget.spend(1)?;
        for name in node.attr("itemprop").unwrap_or_default().split_whitespace() {
            let is_nested = is_item(node) && depth < MAX_DEPTH;
            let value = if is_nested { self.item(node, depth + 1)? } else { self.text(node).into() };
            self.budget
                .spend(VALUE_BYTES + name.len() + node.descendants().len() + value.as_str().map_or(0, str::len))?;
            add(item, name, value);
        }
        // An `itemtype` alone ends no scope, so the properties inside it are not lost.
        let is_scope = is_item(node) && (node.attr("itemscope").is_some() || node.attr("itemprop").is_some());
        node.children().filter(|_| !is_scope).try_for_each(|child| self.collect(child, item, depth))
    }

    fn text(&self, node: Node) -> String {
        let link = |name| Some(self.links.resolve(&node.attr(name)?)?.into());
        let plain = |name| Some(node.attr(name)?.trim().to_owned());
        let stated = plain("content").or_else(|| match node.name() {
            "a" | "area" | "link" => link("href"),
            "audio" | "embed" | "iframe" | "img" | "source" | "track" | "video" => link("src"),
            "object" => link("data"),
            "data" | "meter" | "input" => plain("value"),
            "time" => plain("datetime"),
            _ => None,
        });
        stated.unwrap_or_else(|| node.text())
    }

    fn by_id(&self, id: &str) -> Option<Node<'d>> {
        let nodes = self.document.root().descendants().rev();
        let ids = self.ids.get_or_init(|| nodes.filter_map(|node| Some((node.attr("id")?.into(), node))).collect());
        ids.get(id).copied()
    }
}

fn add(item: &mut Map<String, Value>, name: &str, value: Value) {
    match item.entry(name).or_insert(Value::Null) {
        first @ Value::Null => *first = value,
        Value::Array(values) => values.push(value),
        first => *first = vec![first.take(), value].into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::{base, page};
    use super::microdata;

    #[test]
    fn reads_nested_repeated_and_referred_properties() {
        let page = page(
            "<div itemscope itemtype='https://schema.org/Book' id=b itemref='d b'>
               <h1 itemprop=name>A <i>Tale</i></h1><img itemprop=image src=1.png><p><img itemprop=image src=/2.png>
               <div itemprop=offers itemscope itemtype='http://schema.org/Offer' itemref=b>
                 <span itemprop=price content=9.50>£9.50</span></div>
               <div itemscope><b itemprop=name>Another thing</b></div>
             </div><time id=d itemprop=datePublished datetime=2024-03-05>March</time>",
        );
        let base = base(&page, encoding_rs::UTF_8);
        let offer = json!({"@type": "Offer", "price": "9.50"});
        let images = ["http://shop.test/a/1.png", "http://shop.test/2.png"];
        assert_eq!(
            microdata(&page, "Book", &base).unwrap(),
            [
                json!({"@type": "Book", "name": "A Tale", "image": images, "offers": offer, "datePublished": "2024-03-05"})
            ]
        );
        assert_eq!(microdata(&page, "https://schema.org/Offer", &base).unwrap(), [offer]);
    }

    #[test]
    fn properties_cannot_multiply_without_end() {
        let page = page(&format!("{}{}", "<div itemscope itemprop='a b c'>".repeat(40), "<i>".repeat(400)));
        assert!(
            microdata(&page, "", &base(&page, encoding_rs::UTF_8)).unwrap_err().to_string().contains("far more memory")
        );
    }
}
