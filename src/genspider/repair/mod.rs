//! New selectors for a site that has changed, proved by the values of a page that was saved before the change.
//!
//! `saved` recognises a record by its texts and links, `search` finds the live elements that have them, and `pairing`
//! decides which are the records now. `proof` then looks for a selector that reads, in the live records, the values
//! that the old one read in the saved records.

mod pairing;
mod proof;
mod saved;
mod search;

use std::sync::LazyLock;

use regex::Regex;

use self::pairing::Pairing;
use super::Unsuited;
use super::counterparts::Part;
use super::page::{Element, Page};
use super::records::Records;
use super::text::regex;
use crate::document::Query;
use crate::model::Response;

/// A selector in a spider, and what the spider does with its result.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// The field, or the key such as `each`.
    pub name: String,
    pub text: String,
    pub is_xpath: bool,
    /// The `re` that is applied to it.
    pub pattern: Option<String>,
    pub is_number: bool,
    /// Whether an element gives its `href` or `src`.
    pub is_link: bool,
    /// Whether every result is used, and not only the first.
    pub is_list: bool,
}

/// What has become of a selector.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Works,
    /// It finds no element in the saved page, so there is nothing to compare.
    Unused,
    /// This CSS gives the saved values in that many records.
    Replaced {
        css: String,
        proofs: usize,
    },
    /// It is broken, and no other selector is proved.
    NoEvidence,
}

/// Saved pages, and the same pages as they are now.
pub struct Comparison {
    saved: Vec<Page>,
    live: Vec<Page>,
}

impl Comparison {
    pub fn new<'r>(pairs: impl Iterator<Item = (&'r Response, &'r Response)>) -> Result<Comparison, Unsuited> {
        let pages = pairs.map(|(saved, live)| Ok((Page::new(saved)?, Page::new(live)?)));
        let (saved, live) = pages.collect::<Result<_, Unsuited>>()?;
        Ok(Comparison { saved, live })
    }

    /// Examines the selector of some records, if there is one, and those that are read in each of them.
    pub fn examine(&self, each: Option<&Selector>, selectors: &[&Selector]) -> (Option<Finding>, Vec<Finding>) {
        let Some(each) = each else {
            return (None, selectors.iter().map(|selector| self.examine_in_page(selector)).collect());
        };
        let (finding, pairing) = pairing::of_list(each, &self.saved, &self.live);
        let examine = |selector: &&Selector| match (&finding, &pairing) {
            (_, Some(pairing)) => proof::examine(selector, pairing),
            (unknown, None) => unknown.clone(),
        };
        let findings = selectors.iter().map(examine).collect();
        (Some(finding), findings)
    }

    fn examine_in_page(&self, selector: &Selector) -> Finding {
        let pairing = Pairing {
            pairs: self.saved.iter().zip(&self.live).map(|(saved, live)| (saved.root(), live.root())).collect(),
            saved: Records::whole(&self.saved),
            live: Records::whole(&self.live),
        };
        let Some(reader) = Reader::of(selector, self.saved[0].root()).filter(|_| selector.is_list) else {
            return proof::examine(selector, &pairing);
        };
        let found = self.saved[0].root().find(&reader.query, usize::MAX);
        if found.iter().any(|element| reader.part.read(*element) != reader.part.read(found[0])) {
            return pairing::of_values(&reader, &self.saved, &self.live);
        }
        // A link to the next page, which is above the list and again below it.
        proof::examine(&Selector { is_list: false, ..selector.clone() }, &pairing)
    }
}

/// A selector taken apart: the elements that it finds, and which part of them it reads.
struct Reader {
    query: Query,
    part: Part,
    /// How CSS says which part, as in `::attr(href)`.
    ending: String,
}

impl Reader {
    /// `context` is a place where it finds what it is meant to.
    fn of(selector: &Selector, context: Element<'_>) -> Option<Reader> {
        static ENDING: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"(?:::attr\(([^)]+)\)|(?:^|/)@([^/\[\]]+)|(::text|/text\(\))|(::html|::inner-html))\s*$")
        });
        let ending = ENDING.captures(&selector.text);
        let start =
            ending.as_ref().and_then(|ending| ending.get(0)).map_or(selector.text.len(), |ending| ending.start());
        let elements = selector.text[..start].trim_end_matches('/');
        let query = match (selector.is_xpath, elements.trim().is_empty()) {
            (true, false) => Query::xpath(elements),
            (false, false) => Query::css(elements),
            (_, true) => Query::css(":scope"),
        };
        let query = query.ok()?;
        let group = |number| Some(ending.as_ref()?.get(number)?.as_str());
        let (part, ending) = match (group(1).or(group(2)), group(3), group(4)) {
            (Some(name), ..) => (Part::Attribute(name.to_owned()), format!("::attr({name})")),
            // `a ::text` and `a//text()` go through all the descendants.
            (_, Some(_), _) if selector.text[..start].ends_with([' ', '/']) => (Part::Text, " ::text".to_owned()),
            (_, Some(_), _) => (Part::OwnText(0), "::text".to_owned()),
            (.., Some(markup)) => (Part::Text, markup.to_owned()),
            _ => {
                let first = context.find(&query, 1).into_iter().next().filter(|_| selector.is_link);
                let link =
                    ["href", "src"].into_iter().find(|name| first.is_some_and(|first| first.attr(name).is_some()));
                (link.map_or(Part::Text, |name| Part::Attribute(name.to_owned())), String::new())
            }
        };
        Some(Reader { query, part, ending })
    }
}
