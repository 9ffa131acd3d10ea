//! Turns nodes back into markup.

use super::node::Node;
use super::tag::{LITERAL, VOID};
use super::tree::{FOREIGN, Kind};

impl Node<'_> {
    /// The node as markup, its own tags included.
    pub fn html(self) -> String {
        self.serialize(self.index)
    }

    /// The node's children as markup.
    pub fn inner_html(self) -> String {
        self.serialize(self.index + 1)
    }

    fn serialize(self, first: u32) -> String {
        let mut out = String::new();
        let mut open: Vec<Node<'_>> = Vec::new();
        for node in (first..self.slot().end).map(|index| self.document.at(index)) {
            match node.slot().kind {
                Kind::Root => {}
                Kind::Element => open.extend(node.write_start_tag(&mut out).then_some(node)),
                Kind::Text if node.parent().is_some_and(|parent| parent.is_html(LITERAL)) => out += &node.own_text(),
                Kind::Text => escape(&mut out, &node.own_text(), false, self.document.is_xml),
                Kind::Comment => out.extend(["<!--", &node.own_text(), "-->"]),
                Kind::Instruction => out.extend(["<?", node.string(), "?>"]),
            }
            while let Some(element) = open.pop_if(|element| element.slot().end == node.index + 1) {
                out.extend(["</", element.name(), ">"]);
            }
        }
        out
    }

    /// Returns whether an end tag must follow.
    fn write_start_tag(self, out: &mut String) -> bool {
        let is_xml = self.document.is_xml;
        out.extend(["<", self.name()]);
        for (name, value) in self.attrs() {
            write_attribute(out, &name, &value, is_xml);
        }
        let closes_itself = is_xml && self.descendants().len() == 0;
        out.push_str(if closes_itself { "/>" } else { ">" });
        !closes_itself && !self.is_html(VOID)
    }

    fn is_html(self, traits: u16) -> bool {
        !self.document.is_xml && self.slot().flags & FOREIGN == 0 && self.slot().tag.is(traits)
    }
}

pub(super) fn write_attribute(out: &mut String, name: &str, value: &str, is_xml: bool) {
    out.extend([" ", name, "=\""]);
    escape(out, value, true, is_xml);
    out.push('"');
}

fn escape(out: &mut String, text: &str, in_attribute: bool, is_xml: bool) {
    for character in text.chars() {
        match character {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '\r' => out.push_str("&#13;"),
            '"' if in_attribute => out.push_str("&quot;"),
            '\u{a0}' if !is_xml => out.push_str("&nbsp;"),
            _ => out.push(character),
        }
    }
}
