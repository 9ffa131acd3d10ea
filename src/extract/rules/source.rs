//! Where a rule looks for links.

use foldhash::{HashSet, HashSetExt};
use url::Url;

use super::Rule;
use super::prefilter::Prefilter;
use crate::document::{self, Match, Node, Query};
use crate::extract::data::{self, Element};
use crate::extract::page::Page;
use crate::extract::request::{resolve, without_fragment};
use crate::extract::scope::{Scope, Site};
use crate::parse::{LinkBase, NotALink};
use crate::template::Template;

pub struct LinkSource {
    /// `restrict_xpaths`, then `restrict_css`. None is the whole page.
    pub regions: Vec<Query>,
    /// In lower case; `*` is any.
    pub tags: Vec<String>,
    pub attrs: Vec<String>,
    pub process_value: Option<(Site, Template)>,
    pub unique: bool,
    /// Whether the text of links matters, so that two links to one URL may fare differently.
    pub reads_text: bool,
    /// Whether a pattern or a browser has a use for fragments.
    pub keeps_fragments: bool,
}

pub struct FoundLink {
    pub url: Url,
    /// Empty unless the source reads it.
    pub text: String,
    pub nofollow: bool,
    pub left_out: LeftOut,
}

/// Whether a rule would have taken a link but for its scheme or its extension.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    No,
    /// The rule takes every link, so this is routine.
    InPassing,
    /// The rule's `allow` or its region picked it, so the user may well have wanted it.
    ThoughChosen,
}

/// A link as the page wrote it, with its element if there is a tree.
type Written<'d> = (document::Link<'d>, Option<Node<'d>>);

impl LinkSource {
    fn is_plain(&self) -> bool {
        self.regions.is_empty() && self.process_value.is_none() && !self.reads_text
    }

    pub fn needs_tree(&self) -> bool {
        !self.regions.is_empty() || self.reads_text
    }

    pub fn finds_the_same_as(&self, other: &Self) -> bool {
        let is_alike = (self.unique, self.keeps_fragments) == (other.unique, other.keeps_fragments);
        self.is_plain() && other.is_plain() && is_alike && self.tags == other.tags && self.attrs == other.attrs
    }

    /// The page's links in order, made absolute, without some that none of `rules` would take. They may have any scheme.
    pub fn links(&self, page: &Page, scope: &Scope, site: &Site, rules: &[Rule]) -> Vec<FoundLink> {
        let mut written = Vec::new();
        if let Some(tree) = page.built_tree() {
            if self.needs_tree() {
                site.check(scope.context, self.walk(tree, &mut written));
            } else {
                tree.document.links(&self.tags, &self.attrs, |link| written.push((link, None)));
            }
            return self.resolve_all(&written, page.base(), scope, rules);
        }
        if self.needs_tree() {
            return Vec::new();
        }
        let base_href = document::scan_links(page.text(), &self.tags, &self.attrs, |link| written.push((link, None)));
        self.resolve_all(&written, &page.base_from(base_href.as_deref()), scope, rules)
    }

    fn walk<'d>(&self, tree: &'d Element, written: &mut Vec<Written<'d>>) -> Result<(), String> {
        let mut regions = Vec::from_iter(self.regions.is_empty().then(|| tree.node()));
        for query in &self.regions {
            let found = query.all(tree.node()).map_err(|error| error.message)?;
            regions.extend(
                found.into_iter().filter_map(|found| if let Match::Node(node) = found { Some(node) } else { None }),
            );
        }

        let mut walked = HashSet::new();
        for region in regions {
            // A region inside another would give its links twice.
            if !walked.insert(region.id()) || region.ancestors().any(|outer| walked.contains(&outer.id())) {
                continue;
            }
            region.links(&self.tags, &self.attrs, |element, link| written.push((link, Some(element))));
        }
        Ok(())
    }

    fn resolve_all(&self, written: &[Written], base: &LinkBase, scope: &Scope, rules: &[Rule]) -> Vec<FoundLink> {
        let mut prefilter = Prefilter::new(if self.process_value.is_none() { rules } else { &[] }, base.url());
        let drops_repeats = self.unique && !self.reads_text;
        let mut seen = HashSet::with_capacity(if drops_repeats { written.len() } else { 0 });
        let mut links = Vec::with_capacity(written.len());
        for (link, element) in written {
            let is_whole = self.keeps_fragments || self.process_value.is_some();
            let value = if is_whole { &link.value } else { without_fragment(&link.value) };
            if drops_repeats && !seen.insert(value) || prefilter.rejects(value) {
                continue;
            }
            let url = match &self.process_value {
                None => match base.link(value) {
                    Ok(url) => Some(url),
                    Err(NotALink::OtherScheme) => base.resolve(value),
                    Err(NotALink::Invalid) => resolve(base, value, scope.context),
                },
                Some((site, template)) => self.process(&link.value, site, template, base, scope),
            };
            let element = element.filter(|_| self.reads_text);
            links.extend(url.map(|url| FoundLink {
                url,
                text: element.map(|element| element.text()).unwrap_or_default(),
                nofollow: link.nofollow,
                left_out: LeftOut::No,
            }));
        }
        links
    }

    fn process(&self, link: &str, site: &Site, template: &Template, base: &LinkBase, scope: &Scope) -> Option<Url> {
        // An `onclick` or a `data-id` is no URL until the template has made one of it.
        let holds_urls = self.attrs.iter().all(|name| name == "href" || name == "src");
        let absolute = holds_urls.then(|| base.link(link).ok()).flatten();
        let value = absolute.as_ref().map_or(link.trim(), Url::as_str);
        let rendered = site.check(scope.context, template.render_url(&scope.with("value", value.into())))?;
        let text = site.check(scope.context, data::optional_text(&rendered.value))?;
        let text = text.filter(|text| !rendered.has_null && !text.is_empty())?;
        resolve(base, if self.keeps_fragments { &text } else { without_fragment(&text) }, scope.context)
    }
}
