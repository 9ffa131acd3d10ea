//! The fast route inside SVG and MathML.
//!
//! lol_html follows these namespaces without a stack of elements, and only a tidy island keeps it right about which
//! later elements hold raw text. So HTML inside an island, or an island that is not closed, is flagged.

use super::builder::{Builder, Markup};
use super::{Built, Flagged};
use crate::document::tag::{LEAVES_FOREIGN, Tag, split_name};

impl Builder<'_, '_> {
    pub fn start_in_foreign_content(&mut self, markup: Markup) -> Built {
        let is_island = matches!(markup.tag, Tag::SVG | Tag::MATH);
        let is_irregular = self.foreign_depth > 0
            && (markup.tag.is(LEAVES_FOREIGN)
                || self.holds_html(self.current())
                || is_island && markup.tag != self.island()
                || split_name(&self.source[markup.from..markup.to]).0.eq_ignore_ascii_case("annotation-xml"));
        if is_irregular || is_island && markup.self_closing {
            return Err(Flagged);
        }
        self.foreign_depth += 1;
        self.push(markup)?;
        if markup.self_closing {
            self.foreign_depth -= 1;
            self.pop();
        }
        Ok(())
    }

    pub fn end_in_foreign_content(&mut self, end: Markup) -> Built {
        let outermost = self.open.len() - self.foreign_depth;
        for depth in (outermost..self.open.len()).rev() {
            let open = self.open[depth];
            if self.is_named(open, end) {
                self.foreign_depth = depth - outermost;
                self.close_from(depth);
                return Ok(());
            }
            if open.tag == self.island() || self.holds_html(open.tag) {
                break;
            }
        }
        Err(Flagged)
    }

    fn island(&self) -> Tag {
        self.open[self.open.len() - self.foreign_depth].tag
    }

    fn holds_html(&self, tag: Tag) -> bool {
        match self.island() {
            Tag::SVG => matches!(tag, Tag::DESC | Tag::FOREIGNOBJECT | Tag::TITLE),
            _ => matches!(tag, Tag::MI | Tag::MN | Tag::MO | Tag::MS | Tag::MTEXT),
        }
    }
}
