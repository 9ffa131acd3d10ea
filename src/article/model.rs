//! The fitted model: two lexicons and two forests. `tools/article/fit.py` writes its files.

use std::sync::LazyLock;

use super::context;
use super::features::Survey;
use super::forest::{Features, Forest};
use super::head::Head;
use super::lexicon::Lexicon;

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

    /// The features of the second forest, which begin with those of the first.
    pub fn features(&self, survey: &Survey<'_>, head: &Head<'_>) -> Features {
        let mut features = survey.features(head, &self.markup_words, &self.text_words);
        // While the first forest is being fitted, it must not see features that it will not have.
        if !self.first.is_empty() {
            let first_opinion = self.first.predict(&features);
            context::add(&mut features, survey, &first_opinion);
        }
        features
    }

    /// For each block, the probability that it is main content.
    pub fn chances(&self, survey: &Survey<'_>, head: &Head<'_>) -> Vec<f32> {
        self.second.predict(&self.features(survey, head))
    }
}
