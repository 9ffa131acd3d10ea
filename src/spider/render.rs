//! Compiling the table of a request's `render`.

use super::compiler::{Compiler, has_template};
use super::error::Result;
use super::keys::Type::{Either, Flag, List, Number, Table, Text};
use super::keys::{Keys, keys};
use super::node::{Entry, Node};
use crate::extract::data;
use crate::extract::literal::Literal;
use crate::extract::request::render::{self, ACTIONS, PLACE};
use crate::template::Vocabulary;

pub static RENDER: Keys = Keys {
    what: "`render`",
    groups: &[keys! {
        "steps": List(&Table(&STEP)) => "What to do on the page, in order.",
        "click": Text => "A CSS selector to click, if it matches.",
        "scroll": Either(&[Number, Text]) => "How many times to scroll to the bottom, or \"end\".",
        "wait_for": Text => "A CSS selector to wait for, last of all. Default: wait until the page is quiet.",
        "screenshot": Text => "A folder in which to store a PNG of the page.",
    }],
};

static STEP: Keys = Keys {
    what: "a step",
    groups: &[keys! {
        "click": Text => "A CSS selector to click.",
        "repeat": Either(&[Flag, Number, Text]) => "Click until nothing more comes, or at most so many times.",
        "fill": Text => "A CSS selector for the field to type into.",
        "select": Text => "A CSS selector for the `select` to choose in.",
        "with": Either(&[Text, Number]) => "The text to type, or the label or value of the option.",
        "optional": Flag => "Go on if the selector matches nothing.",
        "press": Text => "A key, such as Enter.",
        "scroll": Either(&[Number, Text]) => "How many times to scroll to the bottom, or \"end\".",
        "wait_for": Text => "A CSS selector to wait for.",
        "script": Text => "JavaScript to run. It is never a template.",
    }],
};

impl Compiler<'_> {
    pub fn render_table(&self, node: &Node, vocabulary: &Vocabulary) -> Result<Literal> {
        let member = |Entry { key, value, .. }: &Entry| {
            let literal = match key.as_str() {
                "steps" => {
                    let steps = value.list().iter().map(|step| self.render_step(step, vocabulary));
                    Literal::List(steps.collect::<Result<_>>()?)
                }
                _ => self.literal(value, vocabulary)?,
            };
            // A page must not choose where files are written.
            if key == "screenshot" && !literal.is_constant() {
                return Err(value.error("the folder of `screenshot` may read only `args` and `env`".to_owned()));
            }
            Ok((key.clone(), literal))
        };
        Ok(Literal::Table(node.table(&RENDER)?.entries.iter().map(member).collect::<Result<_>>()?))
    }

    fn render_step(&self, node: &Node, vocabulary: &Vocabulary) -> Result<Literal> {
        let table = node.table(&STEP)?;
        if table.one_of(&ACTIONS)?.is_none() || table.has("script") || !has_template(node) {
            node.check(render::step(&data::from_json(node.to_json())))?;
        }
        let mut members = vec![(PLACE.to_owned(), Literal::Fixed(node.location.to_string().into()))];
        for Entry { key, value, .. } in table.entries {
            let literal = match key.as_str() {
                "script" => Literal::Fixed(value.text()?.into()),
                _ => self.literal(value, vocabulary)?,
            };
            members.push((key.clone(), literal));
        }
        Ok(Literal::Table(members))
    }
}
