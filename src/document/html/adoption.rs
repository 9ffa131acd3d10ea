//! The standard's adoption agency algorithm, which repairs misnested formatting such as `<b><p>one</b>two`.

use super::builder::{Builder, Markup};
use super::stack::{Formatting, Open};
use super::{Built, Flagged};
use crate::document::tag::{SCOPE, SPECIAL, Tag};

/// The standard's limits: on the blocks that one end tag repairs, and on the formatting elements copied around each.
const MAX_BLOCKS: usize = 8;
const MAX_COPIES: usize = 3;

impl Builder<'_, '_> {
    /// Handles the end tag of a formatting element.
    #[inline]
    pub fn close_formatting(&mut self, end: Markup) -> Built {
        if self.current() == end.tag {
            let listed = self.listed_at(self.open.len() - 1);
            if listed.is_none_or(|index| index + 1 == self.formatting.len()) {
                self.formatting.truncate(listed.unwrap_or(usize::MAX));
                self.pop();
                return Ok(());
            }
        }
        self.close_misnested(end)
    }

    #[cold]
    fn close_misnested(&mut self, end: Markup) -> Built {
        for _ in 0..MAX_BLOCKS {
            let Some(index) = self.find_active(end.tag) else {
                self.close_inline(end);
                break;
            };
            if let Some(depth) = self.open_depth(self.formatting[index]) {
                let inside = &self.open[depth..];
                if inside.iter().any(|open| open.tag.is(SCOPE)) {
                    break;
                }
                if let Some(distance) = inside.iter().position(|open| open.tag.is(SPECIAL)) {
                    self.move_block_out(depth, depth + distance)?;
                    continue;
                }
                self.close_from(depth);
            }
            self.formatting.remove(index);
            break;
        }
        Ok(())
    }

    /// Ends the formatting element at `depth` before the block inside it, and wraps the block's content in a copy.
    fn move_block_out(&mut self, depth: usize, block_depth: usize) -> Built {
        // A form that has ended is a parent in the tree but not in the standard's stack.
        if self.open[depth - 1..].iter().any(|open| open.tag == Tag::NONE) {
            return Err(Flagged);
        }
        for between in depth + 1..block_depth.saturating_sub(MAX_COPIES) {
            self.listed_at(between).map(|index| self.formatting.remove(index));
        }
        let copied: Vec<_> = (depth + 1..block_depth).filter_map(|between| self.listed_at(between)).collect();
        let own = self.listed_at(depth).ok_or(Flagged)?;

        let inside = self.open.split_off(block_depth + 1);
        let block = self.open.pop().ok_or(Flagged)?;
        let detached = self.writer.detach(block.node, inside.len()).ok_or(Flagged)?;
        self.close_from(depth);

        let added = copied.len() as u32 + 1;
        for entry in &mut self.formatting {
            if let Formatting::Element { node, depth: inner_depth, .. } = entry
                && *node > block.node
            {
                *node += added;
                *inner_depth = (*inner_depth + depth + added as usize).saturating_sub(block_depth);
            }
        }
        if let Some(form) = self.form.as_mut().filter(|form| **form >= block.node) {
            *form += added - u32::from(*form == block.node);
        }

        copied.iter().try_for_each(|index| self.reopen(*index))?;
        self.open.push(Open { node: self.writer.reopen(&detached), ..block });
        self.reopen(own)?;
        self.writer.restore_content(detached);
        self.open.extend(inside.into_iter().map(|open| Open { node: open.node + added, ..open }));

        if let Some(&nearest) = copied.last() {
            let entry = self.formatting.remove(own);
            self.formatting.insert(nearest + usize::from(nearest < own), entry);
        }
        Ok(())
    }

    /// Where the open element at this depth is in the list of formatting elements.
    #[inline]
    fn listed_at(&self, depth: usize) -> Option<usize> {
        self.formatting.iter().rposition(|entry| self.open_depth(*entry) == Some(depth))
    }
}
