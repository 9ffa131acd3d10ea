//! Trying queries on one page, as `crawl shell` does.

use minijinja::Value;
use serde_json::Value as Json;

use super::page::Page;
use super::scope::{Context, Scope};
use super::{ValueError, data, steps};
use crate::model::Response;
use crate::stats::Stats;
use crate::template::{Files, Phase, Template, Vocabulary, is_template};

/// A page that is parsed once and queried many times.
pub struct Probe<'r> {
    page: Page<'r>,
    stats: Stats,
}

impl<'r> Probe<'r> {
    /// Reads `response` in the format that its content type, extension or content tells.
    pub fn new(response: &'r Response) -> Self {
        Self { page: Page::new(response, None), stats: Stats::default() }
    }

    /// Every result of a CSS selector, an XPath or a template. With a `scope`, its first result is the record.
    pub fn query(&self, query: &str, scope: Option<&str>) -> Result<Vec<Json>, ValueError> {
        let context = Context::of_page(&self.stats, &self.page);
        let page = Scope::new(&context);
        let record = match scope {
            Some(scope) => Some((
                self.results(scope, &page)?.next().ok_or_else(|| ValueError::invalid("the scope matches nothing"))?,
                0,
            )),
            None => None,
        };
        self.results(query, &page.enter(record, &[]))?.map(|result| data::to_json(&result)).collect()
    }

    fn results(&self, query: &str, scope: &Scope) -> Result<data::Elements, ValueError> {
        let results: Value = if is_template(query) {
            let vocabulary = Vocabulary::new(data::from_json(Json::Object(Default::default())), Files::none(), false);
            Template::new(query, &vocabulary.at(Phase::Response))?.render(scope)?.value
        } else {
            let selector = steps::selector(query)?;
            steps::gather(true, |take| steps::select(&selector, &scope.this(), true, scope.context, take))?
        };
        scope.context.warn_of_deferred_errors();
        match self.page.failure() {
            Some(failure) if results.is_none() || !results.is_true() => Err(ValueError::invalid(&failure.message)),
            _ => data::one_or_many(results),
        }
    }
}
