//! `article()` and Markdown as template values.

use std::fmt;
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};

use super::ValueError;
use super::data::{Element, null};
use super::page::Page;
use super::scope::Context;
use crate::article::{Article, Facts};
use crate::markdown::markdown;
use crate::model::{Failure, Response};
use crate::parse::{Format, LinkBase};

/// The page's article; null if the page is not HTML.
pub fn article(context: &Context) -> Result<Value, ValueError> {
    let Some(page) = context.page.filter(|page| page.format == Format::Html) else { return Ok(null()) };
    let Some(root) = Element::of(page.root()) else { return Ok(null()) };
    context.parse_once("article", page.root(), || {
        let (article, base, facts) = (Article::of(root.node()), page.base().clone(), OnceLock::new());
        Ok(Value::from_object(ArticleValue { root: root.clone(), article, base, facts, markdown: OnceLock::new() }))
    })
}

#[derive(Debug, thiserror::Error)]
pub enum NoMarkdown {
    #[error("the response is not an HTML page, so it has no Markdown")]
    NotHtml,
    #[error("the page has no text; if scripts fill it, add --render")]
    Empty,
    #[error(transparent)]
    Unreadable(Failure),
}

/// A response's main content as Markdown.
pub fn page_markdown(response: &Response) -> Result<String, NoMarkdown> {
    let page = Page::new(response, None);
    if page.format != Format::Html {
        return Err(NoMarkdown::NotHtml);
    }
    let root =
        Element::of(page.root()).ok_or_else(|| page.failure().map_or(NoMarkdown::Empty, NoMarkdown::Unreadable))?;
    Article::of(root.node()).markdown(root.document.whole(), Some(page.base())).ok_or(NoMarkdown::Empty)
}

/// An element, or the HTML that a text or a feed's element holds.
pub fn markdown_of(input: &Value, context: &Context) -> Result<Value, ValueError> {
    let element = context.markup(input)?;
    let element = context.embedded_markup(&element)?.unwrap_or(element);
    Ok(markdown(element.node(), context.page.map(Page::base)).into())
}

/// A table whose members are made when they are read, since most spiders want only some.
struct ArticleValue {
    root: Element,
    article: Article,
    base: LinkBase,
    facts: OnceLock<Facts>,
    markdown: OnceLock<Value>,
}

type Member = (&'static str, fn(&ArticleValue) -> Value);

const MEMBERS: [Member; 7] = [
    ("text", |own| own.article.text().into()),
    ("markdown", |own| {
        own.markdown.get_or_init(|| own.article.markdown(own.root.document.whole(), Some(&own.base)).into()).clone()
    }),
    ("title", |own| own.facts().title.as_deref().into()),
    ("author", |own| own.facts().author.as_deref().into()),
    ("published", |own| own.facts().published.as_deref().into()),
    ("language", |own| own.facts().language.as_deref().into()),
    ("description", |own| own.facts().description.as_deref().into()),
];

impl ArticleValue {
    fn facts(&self) -> &Facts {
        self.facts.get_or_init(|| self.article.facts(self.root.document.whole()))
    }
}

impl fmt::Debug for ArticleValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(MEMBERS.iter().map(|(name, read)| (name, read(self)))).finish()
    }
}

impl Object for ArticleValue {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        MEMBERS.iter().find(|(name, _)| key.as_str() == Some(name)).map(|(_, read)| read(self))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(MEMBERS.iter().map(|(name, _)| Value::from(*name)).collect())
    }
}
