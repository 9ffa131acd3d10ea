//! A list of records with its selector.

use std::cmp::Reverse;

use super::counterparts::Spot;
use super::field::{Reading, Wanted};
use super::page::{Element, Page};
use super::records::Records;
use super::selector_candidates::Candidate;
use super::{Doubt, Plan, Source, designs, record_selector};

/// How many wrappers around a record are considered in its place.
const MAX_WRAPPERS: usize = 6;
/// How many of a record's links may be its own.
const MAX_LINKS: usize = 40;
/// Fewer records than this could be alike by chance.
const FEW_RECORDS: usize = 3;

pub struct List<'p> {
    pub each: Candidate,
    /// What `each` selects.
    pub records: Records<'p>,
    /// The record from which selectors are learnt.
    pub model: Element<'p>,
    /// How many of the records that were wanted `each` misses, and how many other elements it selects.
    pub errors: usize,
}

impl<'p> List<'p> {
    /// Of the `records` and the wrappers around them, those that hold the most and have the best selector.
    pub fn widest(records: &Records<'p>, model: Element<'p>, pages: &'p [Page]) -> Option<List<'p>> {
        let levels = std::iter::successors(Some((records.clone(), model)), |(inner, model)| {
            inner.wrappers().zip(model.parent())
        });
        let learnt = levels
            .take(MAX_WRAPPERS)
            .filter_map(|(records, model)| Some((record_selector::learn(&records, model, pages)?, model)));
        let (selection, model) = learnt.min_by_key(|(selection, model)| {
            let is_content = |inner: &Element<'_>| inner.own_length() > 0 || matches!(inner.tag(), "a" | "img");
            let content = selection.records.contents(*model).into_iter().filter(is_content).count();
            let is_made_for_records = matches!(model.tag(), "article" | "li" | "tr");
            (selection.errors, Reverse(content), selection.selector.cost + if is_made_for_records { 0 } else { 2 })
        })?;
        Some(List { each: selection.selector, records: selection.records, model, errors: selection.errors })
    }

    /// These records together with those of other designs, if there are any and one selector finds them all.
    pub fn with_other_designs(&self, pages: &'p [Page]) -> Option<List<'p>> {
        let (wider, model) = designs::widened(&self.records, self.model, pages)?;
        List::widest(&wider, model, pages).filter(|list| list.errors * 4 <= wider.len() - self.records.len())
    }

    /// A plan for these records that has no fields yet.
    pub fn plan(&self) -> Plan {
        let mut doubts = Vec::from_iter(Doubt::about("each", &self.each));
        doubts.extend((self.records.len() < FEW_RECORDS).then(|| Doubt::FewRecords(self.records.len())));
        doubts.extend(designs::doubt(&self.records, self.model.page));
        Plan { each: Some(Source::Css(self.each.css.clone())), doubts, ..Plan::default() }
    }

    pub fn read(&self, spot: &Spot<'p>, may_be_list: bool) -> Option<Reading> {
        Wanted { records: &self.records, model: self.model, spot, name: "", may_be_list }.read()
    }

    /// The link to each record's own page. It is most likely the one in or around `title`.
    pub fn record_link(&self, title: Option<Element<'p>>) -> Option<Reading> {
        let contents = self.records.contents(self.model);
        let mut links: Vec<_> =
            contents.into_iter().filter(|inner| inner.tag() == "a" && inner.link().is_some()).take(MAX_LINKS).collect();
        let targets: Vec<_> = links.iter().map(|link| link.link()).collect();
        links.sort_by_cached_key(|link| {
            let is_title =
                title.is_some_and(|title| link.contains(title) || title.contains(*link) && title.text_length() < 200);
            let is_heading = link.lineage().take(3).chain(link.subtree()).any(Element::is_heading);
            let repeats = targets.iter().filter(|target| **target == link.link()).count();
            // A post's own address is on its date, and the links that it repeats lead to its author.
            let is_permalink = link.subtree().any(|inner| inner.tag() == "time");
            Reverse((is_title, is_permalink && title.is_none(), is_heading, repeats, link.text_length().clamp(15, 60)))
        });
        let sampled = self.records.sample().count();
        let is_each_records_own =
            |reading: &Reading| reading.distinct_values() * 5 >= sampled * 2 && reading.distinct_values() > 1;
        links
            .into_iter()
            .take(6)
            .filter_map(|link| self.read(&Spot::attribute(link, "href"), false))
            .find(is_each_records_own)
    }
}
