//! The names that a page uses, for completion and for hints.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use crate::document::{Document, Syntax, decode};
use crate::extract::{Probe, is_template};
use crate::model::Response;
use crate::parse::{Format, LinkBase};

/// How many elements of each JSON array are searched for keys.
const SAMPLED_ELEMENTS: usize = 20;

/// Only names that can be typed as they are, which also keeps a page's control codes out of the prompt.
#[derive(Default)]
pub struct Names {
    pub tags: BTreeSet<String>,
    pub classes: BTreeSet<String>,
    pub ids: BTreeSet<String>,
    pub attributes: BTreeSet<String>,
    pub keys: BTreeSet<String>,
}

pub struct Outline {
    pub names: Names,
    /// Whether the page is JSON or CSV, and not markup.
    pub is_data: bool,
    pub links: LinkBase,
}

impl Outline {
    pub fn of(page: &Response, probe: &Probe) -> Self {
        let format = Format::detect(page.content_type(), page.url(), &page.body);
        let is_data = matches!(format, Format::Json | Format::Jsonl | Format::Csv | Format::Xlsx);
        let text = |syntax| decode(&page.body, page.content_type(), syntax).0;
        let document = match format {
            Format::Html => Document::html(text(Syntax::Html)).ok(),
            Format::Xml => Document::xml(text(Syntax::Xml)).ok(),
            _ => None,
        };
        let mut names = document.as_ref().map(Names::in_markup).unwrap_or_default();
        if is_data {
            names.add_keys(&probe.query("{{ response.doc }}", None).unwrap_or_default().into());
        }
        let base = document.as_ref().and_then(Document::base_href);
        Self { names, is_data, links: LinkBase::new(page.url(), base.as_deref(), encoding_rs::UTF_8) }
    }

    /// Selectors have no use on data, so there a plain line is JMESPath.
    pub fn as_query<'l>(&self, line: &'l str) -> Cow<'l, str> {
        if self.is_data && !is_template(line) {
            format!("{{{{ json({}) }}}}", Value::from(line)).into()
        } else {
            line.into()
        }
    }
}

impl Names {
    fn in_markup(document: &Document) -> Self {
        let mut names = Self::default();
        for element in document.root().descendants().filter(|node| node.is_element()) {
            add(&mut names.tags, element.name().rsplit(':').next().unwrap_or_default());
            for (name, value) in element.attrs() {
                match &*name {
                    "class" => value.split_whitespace().for_each(|class| add(&mut names.classes, class)),
                    "id" => add(&mut names.ids, &value),
                    _ => {}
                }
                add(&mut names.attributes, &name);
            }
        }
        names
    }

    fn add_keys(&mut self, value: &Value) {
        match value {
            Value::Array(values) => values.iter().take(SAMPLED_ELEMENTS).for_each(|value| self.add_keys(value)),
            Value::Object(members) => members.iter().for_each(|(key, value)| {
                add(&mut self.keys, key);
                self.add_keys(value);
            }),
            _ => {}
        }
    }
}

fn add(names: &mut BTreeSet<String>, name: &str) {
    if !name.is_empty() && name.chars().all(is_name_char) && !names.contains(name) {
        names.insert(name.into());
    }
}

pub fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
}
