//! Compiling `[[rules]]` and the `sitemap_*` keys.

use std::sync::Arc;

use url::Url;

use super::compiler::Compiler;
use super::error::Result;
use super::keys::{RULE, SITEMAP_RULE};
use super::node::{Node, Table};
use crate::document::Query;
use crate::extract::rules::{IGNORED_EXTENSIONS, LinkFilter, LinkSource, Rule};
use crate::extract::scope::Site;
use crate::extract::sitemap::Sitemaps;
use crate::extract::{data, request, steps};
use crate::model::{RequestOptions, redact};
use crate::parse::Pattern;
use crate::template::{Diagnostic, Phase, is_template};

impl Compiler<'_> {
    pub fn rule(&self, node: &Node) -> Result<Rule> {
        let table = node.table(&RULE)?;
        let on_page = self.vocabulary.at(Phase::Response);
        let details = RequestOptions {
            follow_rules: table.flag("follow", !table.has("callback"))?,
            from_rule: true,
            ..RequestOptions::default()
        };
        let ((record, options), reads) = self.watching(|| {
            let mut vocabulary = on_page.giving(&["link"]);
            Ok((self.carrying_record(table, &mut vocabulary)?, self.options(table, &details, false, &vocabulary)?))
        })?;
        let names = |key, default: &str| -> Result<Vec<String>> {
            let given = self.texts_now(table.list(key), |_, name| Ok(name.trim_start_matches('.').to_lowercase()))?;
            Ok(if table.has(key) { given } else { default.split(' ').map(str::to_owned).collect() })
        };
        let filter = LinkFilter {
            allow: self.patterns(table.list("allow"))?,
            deny: self.patterns(table.list("deny"))?,
            allow_domains: self.domains(table.list("allow_domains"))?,
            deny_domains: self.domains(table.list("deny_domains"))?,
            deny_extensions: names("deny_extensions", IGNORED_EXTENSIONS)?.into_iter().collect(),
            restrict_text: self.patterns(table.list("restrict_text"))?,
        };
        let mut regions =
            self.texts_now(table.list("restrict_xpaths"), |node, path| region(node, &path, steps::xpath))?;
        regions
            .extend(self.texts_now(table.list("restrict_css"), |node, selector| region(node, &selector, steps::css))?);
        let process_value = table.read("process_value", |node| {
            let compile = if is_template(node.text()?) { Self::template } else { Self::expression };
            Ok((Site::new("process_value", &node.location), compile(self, node, &on_page.giving(&["value"]))?))
        })?;
        let mut patterns = table.list("allow").iter().chain(table.list("deny")).filter_map(Node::as_text);
        let source = LinkSource {
            regions,
            tags: names("tags", "a area")?,
            attrs: names("attrs", "href")?,
            process_value,
            unique: table.flag("unique", true)?,
            reads_text: reads.has("link") || !filter.restrict_text.is_empty(),
            keeps_fragments: options.may_render() || patterns.any(|pattern| pattern.contains('#')),
        };
        let (site, canonicalize) = (Site::new("rules", &node.location), table.flag("canonicalize", false)?);
        Ok(Rule { site, source, filter, canonicalize, record, options, reads_link: reads.has("link") })
    }

    /// `passes_entries` if anything may read `meta.sitemap`.
    pub fn sitemaps(&self, spider: Table, passes_entries: bool, max_size: u64) -> Result<Option<Sitemaps>> {
        let Some(urls) = spider.get("sitemap_urls").or(spider.get("sitemap_rules")) else {
            let keys = ["sitemap_follow", "sitemap_alternate_links", "sitemap_filter"];
            return spider.refuse(&keys, "needs `sitemap_urls` or `sitemap_rules`").map(|()| None);
        };
        let leading_to = |callback, follow_rules| {
            Arc::new(self.rendered_if_asked(RequestOptions {
                callback: Some(callback),
                follow_rules,
                ..RequestOptions::default()
            }))
        };
        let mut rules = spider.read_all("sitemap_rules", |node| {
            let table = node.table(&SITEMAP_RULE)?;
            let callback =
                table.read("callback", |name| name.check(request::callback(&self.callbacks, name.text()?)))?;
            let callback = callback.map_or_else(|| self.parse_callback(node), Ok)?;
            Ok((self.patterns(table.list("allow"))?, leading_to(callback, table.flag("follow", false)?)))
        })?;
        if rules.is_empty() {
            rules.push((Vec::new(), leading_to(self.parse_callback(urls)?, false)));
        }
        let of_entry = self.vocabulary.at(Phase::Request).giving(&["entry"]);
        Ok(Some(Sitemaps {
            site: Site::new("sitemap_rules", &urls.location),
            follow: self.patterns(spider.list("sitemap_follow"))?,
            filter: spider.read("sitemap_filter", |filter| self.condition("sitemap_filter", filter, &of_entry))?,
            alternate_links: spider.flag("sitemap_alternate_links", false)?,
            rules,
            passes_entries,
            max_size,
        }))
    }

    /// `parse`, to which the pages of `node` go.
    pub fn parse_callback(&self, node: &Node) -> Result<crate::model::Name> {
        request::callback(&self.callbacks, "parse").map_err(|_| {
            let hint = "add [parse.fields], to say what to take from a page";
            node.error("these pages go to the callback `parse`, but there is none".to_owned()).hint(hint)
        })
    }

    /// A request's defaults under `--render`.
    pub fn rendered_if_asked(&self, details: RequestOptions) -> RequestOptions {
        RequestOptions { render: (self.options.render && !details.sitemap).then(Default::default), ..details }
    }

    fn patterns(&self, list: &[Node]) -> Result<Vec<Pattern>> {
        self.texts_now(list, |node, regex| node.check(steps::pattern(&regex)))
    }

    /// Hosts as URLs spell them, each with its port if it names one.
    pub fn domains(&self, list: &[Node]) -> Result<Vec<String>> {
        self.texts_now(list, |node, entry| {
            let diagnostic = || format!("{} is not a host name", data::quote(&redact(&entry)));
            domain(&entry)
                .ok_or_else(|| node.error(diagnostic()).hint("write it as example.com, which takes in its subdomains"))
        })
    }
}

/// A `restrict_css` or `restrict_xpaths`, which would hold no link if it selected attributes or text.
fn region(node: &Node, text: &str, compile: fn(&str) -> std::result::Result<Query, Diagnostic>) -> Result<Query> {
    let ending = text.rsplit(']').next().unwrap_or_default();
    if ["/@", "/text()", "::attr(", "::text"].iter().any(|part| ending.contains(part)) {
        let hint = "select the elements that hold the links; `attrs` names the attributes to read";
        return Err(node.error("a region must be elements, not attributes or text".to_owned()).hint(hint));
    }
    node.check(compile(text))
}

/// A whole URL or `*.example.com` is taken for its host, rather than left to match nothing.
fn domain(entry: &str) -> Option<String> {
    let entry = entry.trim();
    let authority = entry.split_once("://").map_or(entry, |(_, rest)| rest).split(['/', '?', '#']).next()?;
    let authority = authority.trim_start_matches("*.").trim_start_matches('.');
    let url = Url::parse(&format!("http://{authority}")).ok()?;
    let host = url.host_str().filter(|host| !host.contains(['*', ',']))?.trim_end_matches('.');
    Some(match url.port().or(authority.ends_with(":80").then_some(80)) {
        Some(port) => format!("{host}:{port}"),
        None => host.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::domain;

    #[test]
    fn entries_are_brought_to_the_form_of_a_urls_host() {
        let cases = [
            ("Example.test", "example.test"),
            ("https://www.example.test/shop", "www.example.test"),
            ("*.example.test", "example.test"),
            ("example.test:80", "example.test:80"),
            ("[::1]:8080", "[::1]:8080"),
            ("bücher.test", "xn--bcher-kva.test"),
        ];
        for (entry, host) in cases {
            assert_eq!(domain(entry).as_deref(), Some(host));
        }
        for entry in ["", "a b", "a.test,b.test", "*"] {
            assert_eq!(domain(entry), None, "{entry}");
        }
    }
}
