//! A page's main content, and its title, author and date.
//!
//! `outline` cuts the page into blocks of text. `model` gives each a probability, from `features` and `context`, and
//! `selection` keeps the likely ones. `facts` reads the rest from what the page declares and shows.

mod context;
mod facts;
mod features;
mod forest;
mod head;
mod headline;
mod lexicon;
mod measures;
mod model;
mod outline;
mod selection;
pub mod training;
mod vocabulary;

pub use self::facts::Facts;
use self::features::Survey;
use self::head::Head;
use self::model::Model;
use self::outline::{Block, Outline};
use self::selection::NodeFilter;
use crate::document::{Document, Node, NodeId};
use crate::markdown::markdown_without;
use crate::parse::LinkBase;

/// A page's blocks, and which of them are its main content. Its methods take the document that it was found in.
pub struct Article {
    root: NodeId,
    /// The text of all the blocks.
    text: String,
    blocks: Vec<Block>,
    headline: Option<usize>,
    kept: Vec<bool>,
    /// The kept blocks, with the headline and the captions among them.
    in_markdown: Vec<bool>,
}

impl Article {
    /// Finds the main content of a page, or of a part of one.
    pub fn of(root: Node<'_>) -> Self {
        Self::by(&model::BUILT_IN, root)
    }

    fn by(model: &Model, root: Node<'_>) -> Self {
        let (head, outline) = (Head::of(root), Outline::of(root));
        let headline = headline::find(&outline, &head);
        let kept = selection::choose(&outline, model.chances(&Survey::new(&outline, headline), &head), headline);
        let headline = headline::review(headline, &outline, &head, &kept);
        let in_markdown = selection::with_headline_and_figures(&outline, &kept, headline);
        Self { root: root.id(), text: outline.text, blocks: outline.blocks, headline, kept, in_markdown }
    }

    /// A line for each block.
    pub fn text(&self) -> Option<String> {
        let blocks = self.blocks.iter().zip(&self.kept).filter(|(_, is_kept)| **is_kept);
        let lines: Vec<_> = blocks.map(|(block, _)| self.text_of(block)).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    pub fn markdown(&self, document: &Document, base: Option<&LinkBase>) -> Option<String> {
        let filter = NodeFilter::new(&self.blocks, &self.in_markdown);
        let text = markdown_without(document.node(self.root), base, &|node| filter.leaves_out(node));
        (!text.is_empty()).then_some(text)
    }

    pub fn facts(&self, document: &Document) -> Facts {
        Facts::of(self, document)
    }

    /// The part of an element's text that is main content, from 0 to 1. It is 0 for a menu, and for no text.
    pub fn share_of_content(&self, node: Node<'_>) -> f32 {
        let blocks = selection::blocks_in(&self.blocks, node);
        let length = |at: usize| self.blocks[at].counts.length as f32;
        blocks.clone().filter(|at| self.kept[*at]).map(length).sum::<f32>() / blocks.map(length).sum::<f32>().max(1.0)
    }

    fn text_of(&self, block: &Block) -> &str {
        &self.text[block.text.clone()]
    }
}
