//! `[[rules]]`: following the links of a page by pattern.

mod filter;
mod prefilter;
mod source;

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};
use minijinja::Value;
use xxhash_rust::xxh3::xxh3_128;

pub use self::filter::{IGNORED_EXTENSIONS, LinkFilter, any_match_url};
pub use self::source::LinkSource;
use self::source::{FoundLink, LeftOut};
use super::page::Page;
use super::query_string;
use super::record::Record;
use super::request::{Options, Prepared};
use super::scope::{Scope, Site};
use crate::model::{Request, redact};
use crate::stats::{Counter, Stats};

pub struct Rule {
    pub site: Site,
    pub source: LinkSource,
    pub filter: LinkFilter,
    pub canonicalize: bool,
    /// `when` and `fields`.
    pub record: Record,
    pub options: Options,
    /// Whether a template reads `link`, so that each link needs its own scope.
    pub reads_link: bool,
}

/// Adds the requests that `rules` make of an HTML page.
pub fn follow(rules: &[Rule], page: &Page, scope: &Scope, out: &mut Vec<Request>) {
    if rules.iter().any(|rule| rule.source.needs_tree()) {
        // Once there is a tree, walking it is cheaper than scanning the text again.
        page.root();
    }
    // Rules that look in the same places share their links, and take them out one by one.
    let mut found: Vec<(&LinkSource, Vec<Option<FoundLink>>)> = Vec::new();
    let mut takers = HashMap::new();
    for (number, rule) in rules.iter().enumerate() {
        let at = found.iter().position(|(source, _)| source.finds_the_same_as(&rule.source)).unwrap_or_else(|| {
            found.push((
                &rule.source,
                rule.source.links(page, scope, &rule.site, rules).into_iter().map(Some).collect(),
            ));
            found.len() - 1
        });
        let links = &mut found[at].1;
        takers.reserve(links.len());
        let mut for_all_links = None;
        for slot in links {
            let Some(link) = slot.as_mut() else { continue };
            if !rule.admits(link, scope) {
                continue;
            }
            let canonical = rule.canonicalize.then(|| {
                let mut url = link.url.clone();
                url.set_fragment(None);
                query_string::sort(&mut url);
                url
            });
            let taker = takers.entry(xxh3_128(canonical.as_ref().unwrap_or(&link.url).as_str().as_bytes()));
            if matches!(&taker, Entry::Occupied(taker) if *taker.get() != number || rule.source.unique) {
                continue;
            }
            let for_this_link;
            let prepared = if rule.reads_link {
                for_this_link = rule.prepare(&scope.with("link", link.value()));
                &for_this_link
            } else {
                &*for_all_links.get_or_insert_with(|| rule.prepare(scope))
            };
            if let Some(prepared) = prepared
                && let Some(link) = slot.take()
            {
                taker.or_insert(number);
                out.push(prepared.request(canonical.unwrap_or(link.url), scope.context.request));
            }
        }
    }
    let left_out = found.iter().flat_map(|(_, links)| links).flatten().filter(|link| link.left_out != LeftOut::No);
    for link in left_out.filter(|link| !takers.contains_key(&xxh3_128(link.url.as_str().as_bytes()))) {
        link.count_as_left_out(scope.context.stats);
    }
}

/// Counts a link that the spider chose and that cannot be requested, such as `mailto:` or `ftp:`.
pub fn skip_other_scheme(link: &str, stats: &Stats) -> u64 {
    // The `@` of a `mailto:` follows no password.
    let example = std::fmt::from_fn(|f| f.write_str(&if link.contains("://") { redact(link) } else { link.into() }));
    stats.skip(Counter::OtherScheme, "links with a scheme other than http and https", example)
}

impl Rule {
    /// Whether the rule takes `link`. One that it would take but for its scheme or extension is marked so.
    fn admits(&self, link: &mut FoundLink, scope: &Scope) -> bool {
        let filter = &self.filter;
        if !self.site.check(scope.context, filter.matches(&link.url, &link.text)).unwrap_or(false) {
            return false;
        }
        if link.is_http() && !filter.has_denied_extension(link.url.path()) {
            return true;
        }
        let is_chosen = !filter.allow.is_empty() || !filter.restrict_text.is_empty() || !self.source.regions.is_empty();
        link.left_out = link.left_out.max(if is_chosen { LeftOut::ThoughChosen } else { LeftOut::InPassing });
        false
    }

    fn prepare(&self, outer: &Scope) -> Option<Prepared> {
        let (scope, true) = self.record.bind(outer, None) else { return None };
        self.options.prepare(&self.record, &self.site, &scope)
    }
}

impl FoundLink {
    fn is_http(&self) -> bool {
        matches!(self.url.scheme(), "http" | "https")
    }

    fn count_as_left_out(&self, stats: &Stats) {
        match (self.left_out == LeftOut::ThoughChosen, self.is_http()) {
            (true, true) => {
                let reason = "links left out by deny_extensions (deny_extensions = [] follows them)";
                stats.skip(
                    Counter::DeniedExtension,
                    reason,
                    std::fmt::from_fn(|f| f.write_str(&redact(self.url.as_str()))),
                );
            }
            (true, false) => _ = skip_other_scheme(self.url.as_str(), stats),
            (false, true) => stats.add(Counter::DeniedExtension, 1),
            (false, false) => stats.add(Counter::OtherScheme, 1),
        }
    }

    fn value(&self) -> Value {
        let (url, text) = (Value::from(self.url.as_str()), Value::from(&self.text));
        Value::from_pairs([("url", url), ("text", text), ("nofollow", self.nofollow.into())])
    }
}
