//! Compiling `start_urls`, `[[start]]` and `follow`.

use std::sync::Arc;

use super::compiler::Compiler;
use super::error::Result;
use super::keys::{REQUEST, REQUEST_OPTIONS};
use super::lints;
use super::node::{Kind, Node, Table};
use super::values::fixed_selector;
use crate::extract::literal::Literal;
use crate::extract::record::Record;
use crate::extract::request::{self, Button, Draft, Options, RequestSpec, Target};
use crate::extract::scope::Site;
use crate::extract::value::{Gather, Select, Steps};
use crate::extract::{data, steps};
use crate::model::RequestOptions;
use crate::template::{Phase, Vocabulary, is_template};

const CHECKED_URLS: usize = 100;
const LINK_KEYS: [&str; 5] = ["css", "xpath", "json", "after", "re"];

impl Compiler<'_> {
    /// One entry of `start_urls` or `sitemap_urls`, given as `key`.
    pub fn start_url(&self, key: &str, node: &Node, details: &RequestOptions) -> Result<Arc<RequestSpec>> {
        node.text()?;
        let site = Site::new(key, &node.location);
        let (each, target) = match self.url(node, &self.vocabulary)? {
            // It may give a list of any length, whose URLs then become requests one at a time.
            Literal::Template(template) if template.is_sole() => {
                let urls = Steps::new(site.clone(), Select::Literal(Literal::Template(template)), Gather::All);
                (Some(urls.into()), Target::Links(Steps::new(site.clone(), Select::This, Gather::First).into()))
            }
            url => (None, Target::Url(url)),
        };
        Ok(Arc::new(RequestSpec { site, each, record: Record::default(), target, options: self.no_options(details) }))
    }

    /// A `[[start]]` or a `follow`, given as `key`. `details` holds its defaults.
    pub fn request(
        &self,
        key: &str,
        node: &Node,
        details: &RequestOptions,
        vocabulary: &Vocabulary,
    ) -> Result<RequestSpec> {
        let site = Site::new(key, &node.location);
        if let Some(text) = node.as_text() {
            let target = match is_template(text) || vocabulary.stage == Phase::Load {
                true => Target::Url(self.url(node, vocabulary)?),
                false => Target::Links(self.many(key, node, vocabulary)?),
            };
            return Ok(RequestSpec {
                site,
                each: None,
                record: Record::default(),
                target,
                options: self.no_options(details),
            });
        }
        let table = node.table(&REQUEST)?;
        let each = table.read("each", |each| self.many("each", each, vocabulary))?;
        if each.is_none() && (table.has("css") || table.has("xpath")) {
            table.entries.iter().try_for_each(lints::check_not_the_link)?;
        }
        let mut vocabulary = Vocabulary { has_record: vocabulary.has_record || each.is_some(), ..vocabulary.clone() };
        let record = self.carrying_record(table, &mut vocabulary)?;
        let target = self.target(key, table, &vocabulary)?;
        Ok(RequestSpec { site, each, record, target, options: self.options(table, details, true, &vocabulary)? })
    }

    /// The record of a request or a rule.
    pub fn carrying_record(&self, table: Table, vocabulary: &mut Vocabulary) -> Result<Record> {
        table.entries_of("fields")?.iter().try_for_each(lints::check_carried_field)?;
        Ok(Record {
            is_item: true,
            rejections: Some(crate::stats::Counter::LinksRejected),
            ..self.record(table, vocabulary)?
        })
    }

    fn target(&self, key: &str, table: Table, vocabulary: &Vocabulary) -> Result<Target> {
        if vocabulary.stage == Phase::Load {
            table.refuse(
                &["css", "xpath", "from_form"],
                "needs a page; request the page here, and use it in `follow`",
            )?;
        }
        if let Some(entry) = table.entries.iter().find(|entry| matches!(&*entry.key, "url" | "from_form")) {
            table.refuse(
                &LINK_KEYS,
                &format!("selects links, so it cannot go with `{}`{}", entry.key, json_hint(table)),
            )?;
        }
        if let Some(form) = table.get("from_form") {
            table.refuse(&["body"], "cannot go with `from_form`; use `formdata`")?;
            let selector = |node: &Node| node.check(fixed_selector(node.text()?, steps::selector));
            let button = match table.get("click") {
                Some(click) if click.as_text().is_some() => Button::Selected(selector(click)?),
                _ if table.flag("click", true)? => Button::First,
                _ => Button::Nothing,
            };
            let action = table.read("url", |url| self.url(url, vocabulary))?;
            return Ok(Target::Form { form: selector(form)?, button, action });
        }
        table.refuse(&["click"], "needs `from_form`; in a browser, write render = { click = ... }")?;
        if let Some(url) = table.get("url") {
            return Ok(Target::Url(self.url(url, vocabulary)?));
        }
        if !table.has("each") && !LINK_KEYS.iter().any(|key| table.has(key)) {
            let hint = "give it `url`, or links with `css`, `xpath` or `json`, or `from_form`";
            return Err(table.node.error("this request does not say where it goes".to_owned()).hint(hint));
        }
        Ok(Target::Links(Steps { are_links: true, ..self.selection(key, table, vocabulary)? }.into()))
    }

    /// A `url`. That of a start request is checked now, if it can be known now.
    fn url(&self, node: &Node, vocabulary: &Vocabulary) -> Result<Literal> {
        node.list().iter().try_for_each(|one| one.text().map(drop))?;
        let url = self.literal(node, vocabulary)?;
        if vocabulary.stage == Phase::Load && url.is_constant() {
            // A null or a blank is no request. A long list is checked by its first few, and the rest when their turn comes.
            let known = self.value_now(node).ok().flatten().into_iter().flat_map(data::stream);
            for text in known.take(CHECKED_URLS).filter(|text| !data::is_blank(text)) {
                node.check(data::scalar_text(&text).and_then(|text| request::absolute(&text, None)))?;
            }
        }
        Ok(url)
    }

    fn no_options(&self, details: &RequestOptions) -> Options {
        Options::new(Draft::new(self.rendered_if_asked(details.clone()), self.callbacks.clone()), Vec::new(), true)
    }

    /// The keys from `method` on.
    pub fn options(
        &self,
        table: Table,
        details: &RequestOptions,
        passes_fields: bool,
        vocabulary: &Vocabulary,
    ) -> Result<Options> {
        table.one_of(&["formdata", "body"])?;
        let mut fixed = Draft::new(self.rendered_if_asked(details.clone()), self.callbacks.clone());
        let mut computed = Vec::new();
        for entry in table.entries.iter().filter(|entry| REQUEST_OPTIONS.iter().any(|key| key.name == entry.key)) {
            let (key, node) = (entry.key.as_str(), &entry.value);
            match (key, &node.kind) {
                ("meta", _) => lints::check_meta(node)?,
                ("callback" | "errback", Kind::Text(name)) if !is_template(name) => {
                    node.check(request::callback(&self.callbacks, name))?;
                }
                _ => {}
            }
            let literal = match key {
                "render" if node.is_table() => self.render_table(node, vocabulary)?,
                _ => self.literal(node, vocabulary)?,
            };
            if literal.is_constant() && !self.excuses(node) {
                node.check(self.at_load(|scope| literal.render(scope)).and_then(|rendered| fixed.set(key, &rendered)))?;
            } else {
                computed.push((Site::new(key, &node.location), literal));
            }
        }
        Ok(Options::new(fixed, computed, passes_fields))
    }
}

fn json_hint(table: Table) -> &'static str {
    if table.get("json").is_some_and(Node::is_table) { "; to send JSON, use `body`" } else { "" }
}
