//! From each block's probability to the blocks that are kept.

use std::ops::Range;

use super::measures::Totals;
use super::outline::{Block, Kinds, Outline};
use crate::document::Node;
use crate::markdown::{self, Role};

/// Hidden text is kept if it is at least this part of the content.
const HIDDEN_CONTENT: f32 = 0.15;
/// No rule keeps a block whose probability is below `FAINT`, or drops a heading that is above `SURE`.
const FAINT: f32 = 0.1;
const SURE: f32 = 0.7;

/// Which blocks are the main content.
pub fn choose(outline: &Outline<'_>, chances: Vec<f32>, headline: Option<usize>) -> Vec<bool> {
    let lengths: Vec<_> = outline.blocks.iter().map(|block| block.counts.length as f32).collect();
    let cut = threshold(&chances, &lengths);
    let mut choice = Choice {
        blocks: &outline.blocks,
        kept: chances.iter().map(|chance| *chance >= cut).collect(),
        content: Totals::of(lengths.len(), |at| chances[at] * lengths[at]),
        length: Totals::of(lengths.len(), |at| lengths[at]),
        chances,
    };
    choice.keep_structures_whole(outline, cut, headline);
    choice.close_gaps(outline);
    choice.match_headings_to_their_text();
    choice.leave_out_hidden_text();
    choice.start_at(headline.unwrap_or(0));
    choice.kept
}

/// The model judges blocks one by one. These rules make what it keeps read as a document.
struct Choice<'a> {
    blocks: &'a [Block],
    chances: Vec<f32>,
    kept: Vec<bool>,
    /// Each block's length times its probability.
    content: Totals,
    length: Totals,
}

impl Choice<'_> {
    /// A table, a list or a quote with some of its rows missing would mislead.
    fn keep_structures_whole(&mut self, outline: &Outline<'_>, cut: f32, headline: Option<usize>) {
        let kinds = Kinds::DATA_TABLE.or(Kinds::LIST).or(Kinds::QUOTE);
        let linked = Totals::of(self.blocks.len(), |at| self.blocks[at].counts.linked as f32);
        let controls = Totals::of(self.blocks.len(), |at| {
            f32::from(self.blocks[at].heading > 0 || self.blocks[at].within.has(Kinds::BUTTON))
        });
        for holder in outline.holders.iter().filter(|holder| holder.kind.has(kinds) && !holder.blocks.is_empty()) {
            let (rows, is_table) = (&holder.blocks, holder.kind.has(Kinds::DATA_TABLE));
            let chance = self.content.over(rows) / self.length.over(rows);
            let follows_content =
                rows.start.checked_sub(1).is_some_and(|before| self.kept[before] || Some(before) == headline);
            let is_amid_content = follows_content && (is_table || self.kept.get(rows.end) == Some(&true));
            let is_text = linked.over(rows) * 2.0 < self.length.over(rows);
            let is_wanted = chance >= cut || (is_amid_content && is_text && chance > FAINT);
            // A list with headings or buttons holds cards, whose parts are judged one by one.
            if is_table || (is_wanted && controls.over(rows) == 0.0) {
                self.kept[rows.clone()].fill(is_wanted);
            }
        }
    }

    /// Code goes with what introduces it, and a short paragraph with the siblings on both sides of it.
    fn close_gaps(&mut self, outline: &Outline<'_>) {
        let parent = |block: &Block| outline.holders[block.holder].parent;
        for (pair, at) in self.blocks.windows(2).zip(1..) {
            let (before, block) = (&pair[0], &pair[1]);
            let is_sibling = block.within == before.within && parent(block) == parent(before);
            let is_text = block.counts.linked * 2 < block.counts.length && self.chances[at] > FAINT;
            let is_gap = is_sibling && is_text && self.kept.get(at + 1) == Some(&true);
            self.kept[at] |= self.kept[at - 1] && (is_gap || block.within.has(Kinds::PRE));
        }
    }

    /// Headings and terms are too short to judge well, so they go with what they introduce.
    fn match_headings_to_their_text(&mut self) {
        let (blocks, count) = (self.blocks, self.blocks.len());
        let first = self.kept.iter().position(|is_kept| *is_kept).unwrap_or(count);
        for at in (first..count.saturating_sub(1)).rev() {
            let level = blocks[at].heading;
            let is_under = |inner: &usize| blocks[*inner].heading == 0 || blocks[*inner].heading > level;
            if !(blocks[at].within.has(Kinds::TERM) || (level > 1 && is_under(&(at + 1)))) {
                continue;
            }
            if self.kept[at + 1] {
                self.kept[at] |= self.chances[at] > FAINT;
            } else if level > 1 && self.chances[at] < SURE {
                self.kept[at] &= (at + 1..count).take_while(is_under).any(|inner| self.kept[inner]);
            }
        }
    }

    /// A few links and headings above the headline are skip links, breadcrumbs and the bar at the top.
    fn start_at(&mut self, headline: usize) {
        let above = &mut self.kept[..headline];
        if above.iter().filter(|is_kept| **is_kept).count() <= 4 {
            for (block, is_kept) in self.blocks.iter().zip(above) {
                *is_kept &= block.heading == 0 && block.counts.linked * 2 < block.counts.length;
            }
        }
    }

    /// It is wanted only where a script will show it as the page, or as the answers of an accordion.
    fn leave_out_hidden_text(&mut self) {
        let hidden =
            || (0..self.blocks.len()).filter(|at| self.blocks[*at].within.has(Kinds::HIDDEN.or(Kinds::NOSCRIPT)));
        let length: u32 = hidden().filter(|at| self.kept[*at]).map(|at| self.blocks[at].counts.length).sum();
        if (length as f32) < HIDDEN_CONTENT * self.content.all() {
            hidden().for_each(|at| self.kept[at] = false);
        }
    }
}

/// The cut that gives the best F1 score, if the probabilities are right. It is lower on a page where all is doubtful.
fn threshold(chances: &[f32], lengths: &[f32]) -> f32 {
    let mut ranked: Vec<_> = chances.iter().copied().zip(lengths.iter().copied()).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let wanted: f32 = ranked.iter().map(|(chance, length)| chance * length).sum();
    let (mut right, mut found, mut best) = (0.0, 0.0, 0.0_f32);
    for (chance, length) in ranked {
        right += chance * length;
        found += length;
        best = best.max(2.0 * right / (found + wanted));
    }
    // Below this, doubt would let the menus in.
    let most = chances.iter().copied().fold(0.0, f32::max);
    (best / 2.0).max((most / 2.0).min(0.3))
}

/// A document also wants its heading, and the figures that stand between its paragraphs.
pub fn with_headline_and_figures(outline: &Outline<'_>, kept: &[bool], headline: Option<usize>) -> Vec<bool> {
    let mut shown = kept.to_vec();
    if let Some(headline) = headline {
        shown[headline] = true;
    }
    for figure in outline.holders.iter().filter(|holder| holder.kind.has(Kinds::FIGURE)) {
        let Range { start, end } = figure.blocks;
        if start > 0 && shown[start - 1] && kept.get(end) == Some(&true) {
            (start..end).for_each(|at| shown[at] |= !outline.blocks[at].within.has(Kinds::HIDDEN.or(Kinds::BUTTON)));
        }
    }
    shown
}

/// The kept blocks, as a test of the tree's nodes.
pub struct NodeFilter<'a> {
    blocks: &'a [Block],
    kept: Totals,
}

impl<'a> NodeFilter<'a> {
    pub fn new(blocks: &'a [Block], kept: &[bool]) -> Self {
        Self { blocks, kept: Totals::of(kept.len(), |at| kept[at].into()) }
    }

    pub fn leaves_out(&self, node: Node<'_>) -> bool {
        let (blocks, role) = (blocks_in(self.blocks, node), Role::of(node));
        if !blocks.is_empty() {
            // These are inside a block, but no part of its text.
            let is_control = || {
                role == Role::Button
                    && self.blocks[blocks.start].heading > 0
                    && self.blocks[blocks.start].first_node < node.id()
            };
            return self.kept.over(&blocks) == 0.0
                || (!role.is_block() && (markdown::is_invisible(node) || is_control()));
        }
        if !node.is_element() || role == Role::Break {
            return false;
        }
        if role == Role::Button {
            return true;
        }
        // An image or a rule goes with the text on both sides of it, as far as that shares an element with it.
        let around = node.ancestors().map(|outer| blocks_in(self.blocks, outer)).find(|around| !around.is_empty());
        let beside =
            around.map(|around| blocks.start.saturating_sub(1).max(around.start)..(blocks.start + 1).min(around.end));
        markdown::is_invisible(node) || beside.is_some_and(|beside| self.kept.over(&beside) < beside.len() as f32)
    }
}

/// The blocks that overlap a node. If none does, the empty range is at the next block.
pub fn blocks_in(blocks: &[Block], node: Node<'_>) -> Range<usize> {
    let last = node.descendants().next_back().unwrap_or(node).id();
    blocks.partition_point(|block| block.last_node < node.id())
        ..blocks.partition_point(|block| block.first_node <= last)
}
