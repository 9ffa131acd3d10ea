//! The fitted model: two lexicons and two forests. `benches/article/fit.py` writes its files.

use std::sync::LazyLock;

use super::context;
use super::features::Survey;
use super::forest::{Features, Forest};
use super::head::Head;
use super::lexicon::{BODY_TEXT, COMMENTS, Lexicon, SHARING};
use super::outline::Kinds;

pub static BUILT_IN: LazyLock<Model> = LazyLock::new(|| {
    Model::parse([
        include_str!("model/markup_words.txt"),
        include_str!("model/text_words.txt"),
        include_str!("model/first_forest.txt"),
        include_str!("model/second_forest.txt"),
    ])
});

pub struct Model {
    markup_words: Lexicon,
    text_words: Lexicon,
    first: Forest,
    second: Forest,
}

impl Model {
    pub fn parse([markup_words, text_words, first, second]: [&str; 4]) -> Self {
        let (markup_words, text_words) = (Lexicon::parse(markup_words), Lexicon::parse(text_words));
        Self { markup_words, text_words, first: Forest::parse(first), second: Forest::parse(second) }
    }

    /// The features of the second forest, which begin with those of the first; and each block's topics.
    pub fn features(&self, survey: &Survey<'_>, head: &Head<'_>) -> (Features, Vec<u16>) {
        let meanings = self.markup_words.read_markup(survey.outline);
        let topics = survey.topics(&meanings);
        let mut features = survey.features(head, &meanings, &topics, &self.text_words);
        // While the first forest is being fitted, it must not see features that it will not have.
        if !self.first.is_empty() {
            let first_opinion = self.first.predict(&features);
            context::add(&mut features, survey, &first_opinion);
        }
        (features, topics)
    }

    /// For each block, the probability that it is main content.
    pub fn chances(&self, survey: &Survey<'_>, head: &Head<'_>) -> Vec<f32> {
        let (features, topics) = self.features(survey, head);
        let mut chances = self.second.predict(&features);
        // Boxes that ask the reader to share or subscribe stand amid the text, where little else is doubted.
        for (chance, _) in
            chances.iter_mut().zip(&topics).filter(|(chance, topics)| **topics & SHARING != 0 && **chance < 0.95)
        {
            *chance = 0.0;
        }
        rule_out_comments(&mut chances, survey, head, &topics);
        chances
    }
}

/// A short post with many comments looks like a forum's thread. But its own text is marked as an article's.
fn rule_out_comments(chances: &mut [f32], survey: &Survey<'_>, head: &Head<'_>, topics: &[u16]) {
    let blocks = &survey.outline.blocks;
    let is_body = |at: &usize| {
        let is_marked = topics[*at] & BODY_TEXT != 0 || blocks[*at].within.has(Kinds::ARTICLE);
        is_marked && topics[*at] & COMMENTS == 0 && chances[*at] > 0.5 && blocks[*at].counts.length > 80
    };
    let Some(body) = (0..blocks.len()).find(is_body).filter(|_| !head.is_discussion()) else { return };
    let is_comment = |at: &usize| topics[*at] & COMMENTS != 0;
    (body..blocks.len()).filter(is_comment).for_each(|at| chances[at] = 0.0);
}
