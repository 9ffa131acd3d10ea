//! Small documents that hold part of an element, so that the part can be queried on its own.

use super::node::Node;
use super::tree::{Document, EXTRA, Slot, Tree};

impl<'d> Node<'d> {
    /// A document with this element and `nodes`, each inside copies of its ancestors up to this element.
    /// `nodes` are descendants of it, in document order.
    fn excerpt(self, nodes: impl IntoIterator<Item = Node<'d>>) -> Document {
        let source = self.document;
        let mut tree = Tree { slots: vec![*source.slot(0)], extra: String::new(), present: source.tree.present };
        // The elements that are open, each with the index of its copy.
        let mut open = vec![(source.root(), 0)];
        let top = self.parent().unwrap_or(self);
        for node in [self].into_iter().filter(|node| node.index != 0).chain(nodes) {
            while let Some((_, copy)) = open.pop_if(|(outer, _)| !outer.contains(node)) {
                tree.slots[copy].end = tree.slots.len() as u32;
            }
            let innermost = open.last().map(|(outer, _)| *outer);
            let missing: Vec<_> =
                node.ancestors().take_while(|outer| Some(*outer) != innermost && *outer != top).collect();
            for node in missing.into_iter().rev().chain([node]) {
                let mut slot = Slot { parent: open.last().map_or(0, |(_, copy)| *copy as u32), ..*node.slot() };
                if slot.flags & EXTRA != 0 {
                    slot.from = tree.extra.len() as u32;
                    tree.extra.push_str(node.string());
                    slot.to = tree.extra.len() as u32;
                }
                open.push((node, tree.slots.len()));
                tree.slots.push(slot);
            }
        }
        for (_, copy) in open {
            tree.slots[copy].end = tree.slots.len() as u32;
        }
        Document::new(source.source.clone(), tree, source.is_xml)
    }

    /// This element in pieces, with a cut before each of `marks`, which are in document order. Blank pieces are left out.
    ///
    /// A mark with words in it, such as a heading, opens its piece. Any other, such as `<br>` or a `|`, is dropped.
    pub fn split_at(self, marks: &[Node<'d>]) -> Vec<Document> {
        let mut marks = marks.iter().filter(|mark| **mark != self && self.contains(**mark)).peekable();
        let (mut pieces, mut piece, mut dropped) = (Vec::new(), Vec::new(), None::<Node>);
        for node in self.descendants() {
            if marks.next_if(|mark| **mark == node).is_some() {
                pieces.push(std::mem::take(&mut piece));
                dropped = Some(node).filter(|mark| !mark.text().contains(char::is_alphanumeric));
            }
            // An element that the next cut lies inside is copied only as the ancestor of what it holds.
            let is_cut = marks.peek().is_some_and(|mark| node.contains(**mark));
            if !is_cut && !dropped.is_some_and(|mark| mark.contains(node)) {
                piece.push(node);
            }
        }
        let has_content = |node: &Node| match node.is_text() {
            true => !node.own_text().trim().is_empty(),
            false => node.attr("href").or(node.attr("src")).is_some(),
        };
        pieces
            .into_iter()
            .chain([piece])
            .filter(|piece| piece.iter().any(has_content))
            .map(|piece| self.excerpt(piece))
            .collect()
    }

    /// This element without what is hidden inside it; `None` if nothing is.
    pub fn without_hidden(self) -> Option<Document> {
        let mut hidden = None::<Node>;
        let is_shown = |node: &Node<'d>| {
            hidden = hidden.filter(|outer| outer.contains(*node)).or_else(|| node.is_hidden().then_some(*node));
            hidden.is_none()
        };
        self.descendants().any(Node::is_hidden).then(|| self.excerpt(self.descendants().filter(is_shown)))
    }
}

#[cfg(test)]
mod tests {
    use super::Document;

    #[test]
    fn a_piece_keeps_the_elements_around_it() {
        let page = Document::html("<div>a<b>b<br>c</b><br> <br><h3>d</h3>e<i>|</i><img src=f></div>".into()).unwrap();
        let named =
            |names: &[&str]| page.root().descendants().filter(|node| names.contains(&node.name())).collect::<Vec<_>>();
        let pieces = named(&["div"])[0].split_at(&named(&["br", "h3", "i"]));
        assert_eq!(
            pieces.iter().map(|piece| piece.root().html()).collect::<Vec<_>>(),
            ["<div>a<b>b</b></div>", "<div><b>c</b></div>", "<div><h3>d</h3>e</div>", r#"<div><img src="f"></div>"#]
        );
    }
}
