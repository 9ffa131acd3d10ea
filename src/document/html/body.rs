//! The fast route's "in body" insertion mode.

use super::builder::{Builder, Markup, Mode};
use super::{Built, Flagged, fallback, tokens};
use crate::document::attributes::Attributes;
use crate::document::serialize::write_attribute;
use crate::document::tag::{CONTAINER, FORMATTING, HEADING, SCOPE, SPECIAL, TABLE_PART, Tag};

impl Builder<'_, '_> {
    #[inline]
    pub fn start_in_body(&mut self, markup: Markup) -> Built {
        match markup.tag {
            tag if tag.is(FORMATTING) => return self.start_formatting(markup),
            tag if tag.is(CONTAINER) || tag == Tag::P => _ = self.close_paragraph(),
            Tag::SPAN => self.reopen_formatting()?,
            Tag::LI => self.close_list_item(|open| open == Tag::LI),
            Tag::DD | Tag::DT => self.close_list_item(|open| matches!(open, Tag::DD | Tag::DT)),
            tag if tag.is(HEADING) => {
                self.close_paragraph();
                if self.current().is(HEADING) {
                    self.pop();
                }
            }
            _ => return self.start_rarer(markup),
        }
        self.push(markup).map(drop)
    }

    fn start_rarer(&mut self, markup: Markup) -> Built {
        match markup.tag {
            Tag::AREA | Tag::BR | Tag::EMBED | Tag::IMG | Tag::INPUT | Tag::KEYGEN | Tag::WBR => {
                if markup.tag == Tag::INPUT {
                    self.close_found(self.in_scope(Tag::SELECT));
                }
                self.reopen_formatting()?;
                return self.push_empty(markup);
            }
            Tag::BASE
            | Tag::BASEFONT
            | Tag::BGSOUND
            | Tag::LINK
            | Tag::META
            | Tag::PARAM
            | Tag::SOURCE
            | Tag::TRACK => {
                return self.push_empty(markup);
            }
            Tag::IFRAME
            | Tag::NOEMBED
            | Tag::NOFRAMES
            | Tag::NOSCRIPT
            | Tag::SCRIPT
            | Tag::STYLE
            | Tag::TEXTAREA
            | Tag::TITLE => return self.start_raw_text(markup),
            Tag::HR => {
                self.close_paragraph();
                if self.in_scope(Tag::SELECT).is_some() {
                    self.close_optional_ends(Tag::NONE);
                }
                return self.push_empty(markup);
            }
            Tag::HTML | Tag::BODY => {
                if self.open_template().is_none() {
                    self.repeated_roots.push(markup);
                }
                return Ok(());
            }
            Tag::FRAMESET | Tag::IMAGE | Tag::PLAINTEXT | Tag::XMP => return Err(Flagged),
            tag if tag.is(TABLE_PART) || matches!(tag, Tag::FRAME | Tag::HEAD) => return Ok(()),
            Tag::FORM => return self.start_form(markup, false),
            Tag::SVG | Tag::MATH => {
                self.reopen_formatting()?;
                return self.start_in_foreign_content(markup);
            }
            Tag::TABLE => {
                if self.open_paragraph().is_some() && !self.is_in_quirks_mode() {
                    self.close_paragraph();
                }
                return self.enter(markup, Mode::Table);
            }
            Tag::TEMPLATE => {
                self.push_marker();
                return self.enter(markup, Mode::Template);
            }
            Tag::PRE | Tag::LISTING => {
                self.close_paragraph();
                self.skip_line_feed_at = markup.to + 1;
            }
            Tag::APPLET | Tag::MARQUEE | Tag::OBJECT => {
                self.reopen_formatting()?;
                self.push_marker();
            }
            Tag::BUTTON | Tag::SELECT => {
                if self.close_found(self.in_scope(markup.tag)) && markup.tag == Tag::SELECT {
                    return Ok(());
                }
                self.reopen_formatting()?;
            }
            Tag::OPTION | Tag::OPTGROUP => {
                if self.in_scope(Tag::SELECT).is_some() {
                    self.close_optional_ends(if markup.tag == Tag::OPTION { Tag::OPTGROUP } else { Tag::NONE });
                } else if self.current() == Tag::OPTION {
                    self.pop();
                }
                self.reopen_formatting()?;
            }
            Tag::RB | Tag::RP | Tag::RT | Tag::RTC => {
                if self.in_scope(Tag::RUBY).is_some() {
                    self.close_optional_ends(if matches!(markup.tag, Tag::RP | Tag::RT) {
                        Tag::RTC
                    } else {
                        Tag::NONE
                    });
                }
            }
            _ => self.reopen_formatting()?,
        }
        self.push(markup).map(drop)
    }

    #[inline]
    pub fn end_in_body(&mut self, end: Markup) -> Built {
        match end.tag {
            tag if tag.is(FORMATTING) => return self.close_formatting(end),
            tag if tag.is(CONTAINER) => _ = self.close_found(self.in_scope(tag)),
            Tag::P => {
                if !self.close_paragraph() {
                    self.enter_implied(Tag::P, self.mode)?;
                    self.pop();
                }
            }
            Tag::LI => {
                let hides = |open: Tag| open.is(SCOPE) || matches!(open, Tag::OL | Tag::UL);
                self.close_found(self.find_open(|open| open == Tag::LI, hides));
            }
            tag if tag.is(HEADING) => {
                _ = self.close_found(self.find_open(|open| open.is(HEADING), |open| open.is(SCOPE)))
            }
            Tag::BUTTON | Tag::DD | Tag::DT | Tag::LISTING | Tag::PRE | Tag::SELECT => {
                self.close_found(self.in_scope(end.tag));
            }
            Tag::APPLET | Tag::MARQUEE | Tag::OBJECT => {
                if self.close_found(self.in_scope(end.tag)) {
                    self.clear_to_marker();
                }
            }
            Tag::BODY | Tag::HTML => {
                if self.in_scope(Tag::BODY).is_some() {
                    self.mode = if end.tag == Tag::BODY { Mode::AfterBody } else { Mode::AfterHtml };
                }
            }
            Tag::BR => {
                self.reopen_formatting()?;
                return self.push_empty(Markup { to: end.from + "br".len(), ..end });
            }
            Tag::FORM => self.end_form(),
            Tag::TEMPLATE => {
                if let Some(depth) = self.open_template() {
                    self.mode = self.open[depth].outer_mode;
                    self.close_from(depth);
                    self.clear_to_marker();
                }
            }
            _ => self.close_inline(end),
        }
        Ok(())
    }

    #[inline]
    fn start_formatting(&mut self, markup: Markup) -> Built {
        if markup.tag == Tag::A && self.find_active(Tag::A).is_some() {
            self.close_formatting(markup)?;
            if self.find_active(Tag::A).is_some() {
                return Err(Flagged);
            }
        }
        self.reopen_formatting()?;
        if markup.tag == Tag::NOBR && self.in_scope(Tag::NOBR).is_some() {
            self.close_formatting(markup)?;
            self.reopen_formatting()?;
        }
        self.push_formatting(markup)
    }

    fn start_raw_text(&mut self, markup: Markup) -> Built {
        if tokens::misreads_content(&self.source[markup.from..markup.to]) {
            return Err(Flagged);
        }
        if markup.tag == Tag::TEXTAREA {
            self.skip_line_feed_at = markup.to + 1;
        }
        self.in_raw_text = true;
        self.push(markup).map(drop)
    }

    /// Between a table's rows, a form is left empty.
    pub fn start_form(&mut self, markup: Markup, between_rows: bool) -> Built {
        let in_template = self.open_template().is_some();
        let is_ignored = if in_template { between_rows } else { self.form.is_some() };
        if is_ignored {
            return Ok(());
        }
        self.close_paragraph();
        let node = self.push(markup)?;
        if !in_template {
            self.form = Some(node);
        }
        if between_rows {
            self.pop();
        }
        Ok(())
    }

    fn end_form(&mut self) {
        if self.open_template().is_some() {
            self.close_found(self.in_scope(Tag::FORM));
        } else if let Some(node) = self.form.take()
            && let Some(depth) = self.open.iter().rposition(|open| open.node == node || open.tag.is(SCOPE))
            && self.open[depth].node == node
        {
            self.close_optional_ends(Tag::NONE);
            self.open[depth].tag = Tag::NONE;
            self.close_from(self.open.len());
        }
    }

    pub fn merge_repeated_roots(&mut self) {
        for root in self.open.iter().take(2) {
            let mut repeats = self.repeated_roots.iter().filter(|repeat| repeat.tag == root.tag).peekable();
            if repeats.peek().is_none() {
                continue;
            }
            let added = repeats.flat_map(|repeat| Attributes::of(&self.source[repeat.from..repeat.to]));
            let mut markup = root.tag.known_name().unwrap_or_default().to_owned();
            for attribute in Attributes::of(self.writer.markup(root.node)).chain(added) {
                write_attribute(&mut markup, attribute.name, &attribute.value(false), false);
            }
            self.writer.replace_markup(root.node, &markup);
        }
    }

    fn open_template(&self) -> Option<usize> {
        self.find_open(|open| open == Tag::TEMPLATE, |_| false)
    }

    #[inline]
    fn open_paragraph(&self) -> Option<usize> {
        // Each of these containers ended any paragraph in scope when it began, so the search can stop there.
        self.find_open(|open| open == Tag::P, |open| open.is(SCOPE | CONTAINER) || open == Tag::BUTTON)
    }

    #[inline]
    fn close_paragraph(&mut self) -> bool {
        self.close_found(self.open_paragraph())
    }

    #[inline]
    fn close_list_item(&mut self, is_item: impl Fn(Tag) -> bool) {
        let hides = |open: Tag| open.is(SPECIAL) && !matches!(open, Tag::ADDRESS | Tag::DIV | Tag::P);
        self.close_found(self.find_open(is_item, hides));
        self.close_paragraph();
    }

    fn is_in_quirks_mode(&mut self) -> bool {
        *self.quirks.get_or_insert_with(|| fallback::sets_quirks_mode(&self.source[self.doctype.clone()]))
    }
}
