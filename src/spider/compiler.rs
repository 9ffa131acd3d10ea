//! What compiling any part of a spider needs: templates, conditions, and values that are known at load.

use std::cell::RefCell;
use std::sync::Arc;

use minijinja::Value;

use super::LoadOptions;
use super::error::Result;
use super::node::{Kind, Node};
use crate::extract::data;
use crate::extract::literal::{Condition, Literal};
use crate::extract::scope::{Context, Scope, Site};
use crate::model::Name;
use crate::stats::Stats;
use crate::template::{Files, Rendered, Template, Vocabulary, is_template};

pub struct Compiler<'o> {
    pub options: &'o LoadOptions,
    /// What every template sees: `args`, `env` and the generators.
    pub vocabulary: Vocabulary,
    pub stats: Arc<Stats>,
    pub callbacks: Arc<[Name]>,
    /// The names that the templates so far have read, in order.
    reads: RefCell<Vec<Name>>,
}

/// The names that some templates read.
pub struct Reads(Vec<Name>);

impl Reads {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|read| **read == *name)
    }
}

impl<'o> Compiler<'o> {
    /// With no arguments and no callbacks yet.
    pub fn new(options: &'o LoadOptions, files: Arc<Files>) -> Self {
        let stats = files.stats.clone();
        let vocabulary = Vocabulary::new(data::from_json(serde_json::Map::new().into()), files, options.lenient);
        Self { options, vocabulary, stats, callbacks: Arc::default(), reads: RefCell::default() }
    }

    /// What `compile` gives, and the names that its templates read.
    pub fn watching<T>(&self, compile: impl FnOnce() -> Result<T>) -> Result<(T, Reads)> {
        let start = self.reads.borrow().len();
        Ok((compile()?, Reads(self.reads.borrow()[start..].to_vec())))
    }

    fn noted(&self, template: Template) -> Template {
        self.reads.borrow_mut().extend_from_slice(template.names());
        template
    }

    pub fn template(&self, node: &Node, vocabulary: &Vocabulary) -> Result<Template> {
        Ok(self.noted(node.check(Template::new(node.text()?, vocabulary))?))
    }

    pub fn expression(&self, node: &Node, vocabulary: &Vocabulary) -> Result<Template> {
        let source = match &node.kind {
            Kind::Scalar(constant) => &constant.to_string(),
            _ => node.as_text().ok_or_else(|| node.expected("an expression, in quotes"))?,
        };
        Ok(self.noted(node.check(Template::expression(source, vocabulary))?))
    }

    /// `name` is its key, under which its errors are counted.
    pub fn condition(&self, name: &str, node: &Node, vocabulary: &Vocabulary) -> Result<Condition> {
        Ok(Condition { site: Site::new(name, &node.location), expression: self.expression(node, vocabulary)? })
    }

    /// Data whose strings are text or templates.
    pub fn literal(&self, node: &Node, vocabulary: &Vocabulary) -> Result<Literal> {
        let inner = |node| self.literal(node, vocabulary);
        Ok(match &node.kind {
            Kind::Text(text) if is_template(text) => Literal::Template(self.template(node, vocabulary)?),
            Kind::List(list) if has_template(node) => Literal::List(list.iter().map(inner).collect::<Result<_>>()?),
            Kind::Table(entries) if has_template(node) => Literal::Table(
                entries.iter().map(|entry| Ok((entry.key.clone(), inner(&entry.value)?))).collect::<Result<_>>()?,
            ),
            _ => Literal::Fixed(data::from_json(node.to_json())),
        })
    }

    /// Runs `work` where there is no request.
    pub fn at_load<T>(&self, work: impl FnOnce(&Scope) -> T) -> T {
        let context = Context::new(&self.stats);
        let result = work(&Scope::new(&context));
        context.warn_of_deferred_errors();
        result
    }

    /// Whether an error in computing `node` may be due to an argument or a variable that a mere check does without.
    pub fn excuses(&self, node: &Node) -> bool {
        self.options.lenient && has_template(node)
    }

    /// The value of data whose templates read only `args` and `env`. It is never null, and has no null inserted into
    /// it; `None` is for a lenient load that lacks what it needs.
    pub fn value_now(&self, node: &Node) -> Result<Option<Value>> {
        let literal = self.literal(node, &self.vocabulary)?;
        match self.at_load(|scope| literal.render(scope)) {
            Ok(Rendered { value, has_null: false }) if !value.is_none() => Ok(Some(value)),
            _ if self.excuses(node) => Ok(None),
            Ok(_) => {
                let hint = "set the environment variable or the argument that it reads, or give it a `| default(...)`";
                Err(node.error("a value in this template is null".to_owned()).hint(hint))
            }
            Err(why) => Err(node.error(why)),
        }
    }

    /// Like [`Compiler::value_now`], for a URL, a path or other text.
    pub fn text_now(&self, node: &Node) -> Result<Option<String>> {
        node.text()?;
        self.value_now(node)?.map_or(Ok(None), |value| node.check(data::optional_text(&value)))
    }

    /// What `read` makes of each text of a list, where a template may give several.
    pub fn texts_now<T>(&self, list: &[Node], mut read: impl FnMut(&Node, String) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for node in list {
            node.text()?;
            for text in self.value_now(node)?.map_or(Ok(Vec::new()), |value| node.check(data::texts(&value)))? {
                all.push(read(node, text)?);
            }
        }
        Ok(all)
    }

    /// A program with its arguments, if the spider may run one.
    pub fn command(&self, node: &Node) -> Result<Vec<String>> {
        if node.list().is_empty() {
            return Err(node.error("the command is empty".to_owned()).hint(r#"write it as ["python3", "script.py"]"#));
        }
        if !self.options.allow_exec && !self.options.lenient {
            let hint = "if you trust this spider file, run it with --allow-exec";
            return Err(node.error("this spider runs a program".to_owned()).hint(hint));
        }
        self.texts_now(node.list(), |_, word| Ok(word))
    }
}

pub fn has_template(node: &Node) -> bool {
    match &node.kind {
        Kind::Text(text) => is_template(text),
        Kind::Scalar(_) => false,
        Kind::List(list) => list.iter().any(has_template),
        Kind::Table(entries) => entries.iter().any(|entry| has_template(&entry.value)),
    }
}
