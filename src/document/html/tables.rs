//! The fast route's insertion modes inside a table. Anything that would be moved out of the table is flagged.

use super::builder::{Builder, Markup, Mode};
use super::{Built, Flagged};
use crate::document::tag::{TABLE_PART, Tag};

impl Builder<'_, '_> {
    pub fn start_in_table(&mut self, markup: Markup) -> Built {
        loop {
            match (self.mode, markup.tag) {
                (Mode::Cell | Mode::Caption, tag) if !tag.is(TABLE_PART) => return self.start_in_body(markup),
                (Mode::Row, Tag::TD | Tag::TH) => {
                    self.push_marker();
                    return self.enter(markup, Mode::Cell);
                }
                (Mode::Section, Tag::TR) => return self.enter(markup, Mode::Row),
                (Mode::Section, Tag::TD | Tag::TH) => self.enter_implied(Tag::TR, Mode::Row)?,
                (Mode::Table, Tag::TBODY | Tag::TFOOT | Tag::THEAD) => return self.enter(markup, Mode::Section),
                (Mode::Table, Tag::TD | Tag::TH | Tag::TR) => self.enter_implied(Tag::TBODY, Mode::Section)?,
                (Mode::Table, Tag::CAPTION) => {
                    self.push_marker();
                    return self.enter(markup, Mode::Caption);
                }
                (Mode::Table, Tag::COLGROUP) => return self.enter(markup, Mode::Columns),
                (Mode::Table, Tag::COL) => self.enter_implied(Tag::COLGROUP, Mode::Columns)?,
                (Mode::Columns, Tag::COL) => return self.push_empty(markup),
                (_, Tag::TEMPLATE) => return self.start_in_body(markup),
                (_, Tag::HTML) => return Err(Flagged),
                (Mode::Columns, _) => self.leave_table_part(),
                (_, tag) if tag.is(TABLE_PART) => self.leave_table_part(),
                (_, Tag::TABLE) => {
                    self.close_table_part(Tag::TABLE);
                    return self.start_in_body(markup);
                }
                (_, Tag::SCRIPT | Tag::STYLE) => return self.start_in_body(markup),
                (_, Tag::FORM) => return self.start_form(markup, true),
                (_, Tag::INPUT) if self.is_hidden_input(markup) => return self.push_empty(markup),
                _ => return Err(Flagged),
            }
        }
    }

    pub fn end_in_table(&mut self, end: Markup) -> Built {
        if self.mode == Mode::Columns && !matches!(end.tag, Tag::COL | Tag::COLGROUP | Tag::TEMPLATE) {
            self.leave_table_part();
        }
        match end.tag {
            tag if tag.is(TABLE_PART) || tag == Tag::TABLE => self.close_table_part(tag),
            Tag::P | Tag::BR if !matches!(self.mode, Mode::Cell | Mode::Caption) => return Err(Flagged),
            _ => return self.end_in_body(end),
        }
        Ok(())
    }

    /// Closes this part of the innermost table, if it is open.
    fn close_table_part(&mut self, tag: Tag) {
        if let Some(depth) = self.find_open(|open| open == tag, |open| open == Tag::TABLE) {
            while self.open.len() > depth {
                self.leave_table_part();
            }
        }
    }

    /// Closes the innermost cell, row, section, caption, column group or table.
    fn leave_table_part(&mut self) {
        if matches!(self.mode, Mode::Cell | Mode::Caption) {
            self.clear_to_marker();
        }
        if let Some(depth) = self.find_open(|open| open.is(TABLE_PART) || open == Tag::TABLE, |_| false) {
            self.mode = self.open[depth].outer_mode;
            self.close_from(depth);
        }
    }

    fn is_hidden_input(&self, markup: Markup) -> bool {
        self.attributes(markup).html_value("type").is_some_and(|kind| kind.eq_ignore_ascii_case("hidden"))
    }
}
