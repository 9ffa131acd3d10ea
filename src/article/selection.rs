//! From each block's probability to the blocks that are kept.

use std::ops::Range;

use super::measures::Totals;
use super::outline::{Block, Kinds, Outline};
use crate::document::Node;
use crate::markdown::{self, Role};

/// Hidden text is kept if it is at least this part of the content.
const HIDDEN_CONTENT: f32 = 0.15;
/// Below this probability not even a heading over content is kept.
const FAINT: f32 = 0.1;

/// Which blocks are the main content.
pub fn choose(outline: &Outline<'_>, mut chances: Vec<f32>) -> Vec<bool> {
    let (blocks, count) = (&outline.blocks, chances.len());
    let lengths: Vec<_> = blocks.iter().map(|block| block.counts.length as f32).collect();
    let threshold = threshold(&chances, &lengths);
    let (content, length) = (Totals::of(count, |at| chances[at] * lengths[at]), Totals::of(count, |at| lengths[at]));

    // A table or a list with some of its rows missing would mislead.
    for holder in &outline.holders {
        let rows = &holder.blocks;
        let is_simple_list = holder.kind.has(Kinds::LIST)
            && blocks[rows.clone()].iter().all(|block| block.heading == 0 && !block.within.has(Kinds::BUTTON));
        let mean = content.over(rows) / length.over(rows).max(1.0);
        if holder.kind.has(Kinds::DATA_TABLE) || (is_simple_list && mean >= threshold) {
            chances[rows.clone()].fill(mean);
        }
    }
    let mut kept: Vec<_> = chances.iter().map(|chance| *chance >= threshold).collect();

    // Hidden text is wanted only where a script will show it as the page, or as the answers of an accordion.
    let is_hidden = |at: usize| blocks[at].within.has(Kinds::HIDDEN.or(Kinds::NOSCRIPT));
    let hidden = Totals::of(count, |at| if is_hidden(at) && kept[at] { lengths[at] } else { 0.0 });
    if hidden.all() < HIDDEN_CONTENT * content.all() {
        (0..count).for_each(|at| kept[at] &= !is_hidden(at));
    }

    // Headings and terms are short, and go with what they introduce. Code goes with what introduces it.
    let first = kept.iter().position(|is_kept| *is_kept).unwrap_or(count);
    for at in (first..count.saturating_sub(1)).rev().filter(|at| !is_hidden(*at)) {
        let (block, next) = (&blocks[at], &blocks[at + 1]);
        let leads_on =
            (block.heading > 1 && (next.heading == 0 || next.heading > block.heading)) || block.within.has(Kinds::TERM);
        kept[at] |= leads_on && kept[at + 1] && chances[at] > FAINT;
    }
    // A paragraph between two of its kept siblings is part of their text, however short.
    let parent = |at: usize| outline.holders[blocks[at].holder].parent;
    for at in (first + 1..count.saturating_sub(1)).filter(|at| !is_hidden(*at)) {
        let is_plain =
            blocks[at].within == blocks[at - 1].within && blocks[at].counts.linked * 2 < blocks[at].counts.length;
        let is_between = kept[at - 1] && kept[at + 1] && parent(at - 1) == parent(at);
        kept[at] |= is_plain && is_between && chances[at] > FAINT;
    }
    for at in (first + 1..count).filter(|at| !is_hidden(*at)) {
        kept[at] |= blocks[at].within.has(Kinds::PRE) && kept[at - 1];
    }
    kept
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
