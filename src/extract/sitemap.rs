//! From a sitemap to requests.

use std::sync::Arc;

use encoding_rs::UTF_8;
use serde_json::Map;
use url::Url;

use super::literal::Condition;
use super::request::resolve;
use super::rules::any_match_url;
use super::scope::{Scope, Site};
use super::{Extracted, data};
use crate::model::{Failure, FailureKind, Request, RequestOptions, Response};
use crate::parse::{self, LinkBase, Pattern, SitemapEntry};
use crate::stats::Counter;

pub struct Sitemaps {
    pub site: Site,
    /// Which sitemaps of an index to read. None is all of them.
    pub follow: Vec<Pattern>,
    pub filter: Option<Condition>,
    pub alternate_links: bool,
    /// The patterns of each rule, and the request that it makes. No pattern matches every page.
    pub rules: Vec<(Vec<Pattern>, Arc<RequestOptions>)>,
    /// Whether anything reads `meta`. If not, the pages of a sitemap can share their details.
    pub passes_entries: bool,
    pub max_size: u64,
}

impl Sitemaps {
    pub fn run(&self, response: &Response, scope: &Scope) -> Result<Extracted, Failure> {
        let base = LinkBase::new(response.url(), None, UTF_8);
        let parent = &response.request;
        let is_robots =
            parent.redirected_from.iter().chain([&parent.url]).any(|url| url.path().ends_with("/robots.txt"));
        let mut extracted = Extracted::default();
        let mut entries = 0_u64;
        let read = parse::sitemap(&response.body, response.content_type(), self.max_size, |entry| {
            entries += 1;
            if !entry.is_sitemap && !self.keeps(&entry, scope) {
                scope.context.stats.skip(
                    Counter::SitemapFiltered,
                    "sitemap entries left out by sitemap_filter",
                    &entry.loc,
                );
                return;
            }
            let alternates = entry.alternates.iter().filter(|link| self.alternate_links && **link != entry.loc);
            for url in [&entry.loc].into_iter().chain(alternates).filter_map(|link| resolve(&base, link, scope.context))
            {
                let details = match entry.is_sitemap {
                    true => (is_robots || self.matches(&self.follow, &url, scope)).then(|| parent.details.clone()),
                    false => self.page_details(&url, &entry, scope),
                };
                match details {
                    Some(details) => {
                        let depth = parent.depth.saturating_add(1);
                        extracted.output.requests.push(Request { depth, ..Request::new(url, details) });
                    }
                    None => scope.context.stats.add(Counter::SitemapUnmatched, 1),
                }
            }
        });
        match read.map_err(|why| Failure::new(FailureKind::Parse, format!("invalid sitemap: {why}"))) {
            Err(failure) if entries == 0 => return Err(failure),
            Ok(()) if entries == 0 && !parent.details.is_optional => {
                log::warn!("{} lists no sitemap and no page", parent.shown_url())
            }
            read => extracted.gap = read.err(),
        }
        Ok(extracted)
    }

    fn keeps(&self, entry: &SitemapEntry, scope: &Scope) -> bool {
        let entry = || data::from_json(entry.fields.clone().into());
        self.filter.as_ref().is_none_or(|filter| filter.holds(&scope.with("entry", entry())))
    }

    fn matches(&self, patterns: &[Pattern], url: &Url, scope: &Scope) -> bool {
        patterns.is_empty() || self.site.check(scope.context, any_match_url(patterns, url.as_str())).unwrap_or(false)
    }

    fn page_details(&self, url: &Url, entry: &SitemapEntry, scope: &Scope) -> Option<Arc<RequestOptions>> {
        let (_, details) = self.rules.iter().find(|(allow, _)| self.matches(allow, url, scope))?;
        let inherited = scope.context.request.and_then(|sitemap| sitemap.details.meta.as_deref());
        if !self.passes_entries {
            return Some(details.clone());
        }
        let mut meta = inherited.cloned().unwrap_or_else(Map::new);
        meta.insert("sitemap".to_owned(), entry.fields.clone().into());
        Some(Arc::new(RequestOptions { meta: Some(Arc::new(meta)), ..(**details).clone() }))
    }
}
