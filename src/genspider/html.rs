//! Plans the callback for HTML pages: what the records are, where their fields come from, and what to follow.

use url::Url;

use super::embedded::Embedded;
use super::list::List;
use super::page::{Page, Tokens, token};
use super::sightings::{self, Sought};
use super::{Doubt, Evidence, Example, Plan, RecordPage, Source, Unsuited, examples, next_page, proposal, urls};
use crate::model::Response;

/// A page with less text than this is built by its scripts.
const LITTLE_TEXT: usize = 500;
/// How many records' own pages are looked at.
const RECORD_PAGES: usize = 3;
/// How much of their markup two pages of one kind share.
const SAME_KIND: f64 = 0.7;

/// With `follows_pages`, the plan for a list goes on to its next page.
pub fn plan(evidence: &Evidence, examples: &[Example], follows_pages: bool) -> Result<Plan, Unsuited> {
    let pages = read(&evidence.pages)?;
    let embedded = Embedded::of(&pages[0]);
    let (mut plan, list) = match examples {
        [] => proposed(&pages, &embedded),
        _ => from_examples(&pages, &embedded, examples, &evidence.record_pages)?,
    };
    if plan.each.is_none() {
        plan.worth_a_look = if examples.is_empty() { Vec::new() } else { urls::like_pages(&pages[0]) };
        plan.doubts.extend((pages.len() == 1).then_some(if examples.is_empty() {
            Doubt::NoList
        } else {
            Doubt::OnePage
        }));
    } else if let Some(next) = next_page::find(&pages).filter(|_| follows_pages) {
        let texts = |page: &Page| {
            let records = list.iter().flat_map(|list| &list.records.members);
            records
                .filter(|record| page.root().contains(**record))
                .map(|record| record.squeezed_text())
                .collect::<Vec<_>>()
        };
        let seen = pages.iter().find(|page| was_requested_as(&page.response, &next.url));
        if list.is_some() && seen.is_some_and(|page| texts(page).is_empty() || texts(page) == texts(&pages[0])) {
            plan.doubts.push(Doubt::NotNextPage(next.url));
        } else {
            plan.follow = Some(Source::Css(next.css));
            plan.worth_a_look = vec![next.url];
        }
    }
    Ok(plan)
}

fn read(responses: &[Response]) -> Result<Vec<Page>, Unsuited> {
    responses.iter().map(Page::new).collect()
}

pub fn was_requested_as(response: &Response, url: &Url) -> bool {
    response.request.redirected_from.first().unwrap_or(response.url()) == url
}

/// Whether two pages are built of much the same markup, and so are likely to have the same fields.
pub fn are_of_one_kind(a: &Response, b: &Response) -> bool {
    let markup = |response: &Response| {
        let page = Page::new(response).ok()?;
        let content = page.root().subtree().filter(|element| element.region() != super::regions::Region::Boilerplate);
        Some(content.map(|element| token((element.tag(), element.names().first()))).collect::<Tokens>())
    };
    markup(a).zip(markup(b)).is_some_and(|(a, b)| a.likeness(&b) >= SAME_KIND)
}

fn proposed<'p>(pages: &'p [Page], embedded: &Embedded<'_>) -> (Plan, Option<List<'p>>) {
    let Some(proposal) = proposal::of_main_list(pages) else {
        let in_data = (pages[0].root().text_length() < LITTLE_TEXT).then(|| embedded.main_list()).flatten();
        return (in_data.unwrap_or_else(|| proposal::of_page(&pages[0])), None);
    };
    let count = proposal.list.records.members.iter().filter(|record| pages[0].root().contains(**record)).count();
    let shown: Vec<_> = proposal.key_columns.iter().map(|column| column[..count.min(column.len())].to_vec()).collect();
    // Data outlasts a redesign, and has values that the page rounds or cuts short.
    (embedded.list_covering(count, &shown).unwrap_or(proposal.plan), Some(proposal.list))
}

fn from_examples<'p>(
    pages: &'p [Page],
    embedded: &Embedded<'_>,
    examples: &[Example],
    record_pages: &[Response],
) -> Result<(Plan, Option<List<'p>>), Unsuited> {
    let sought: Vec<_> = examples.iter().map(|example| sightings::seek(&pages[0], example)).collect();
    let is_missing = |each: &Sought<'_, '_>| each.sightings.is_empty();
    if !sought.iter().any(is_missing) {
        return match examples::find_list(pages, &sought) {
            Some(list) => Ok((examples::list_plan(&list, &sought)?, Some(list))),
            None => Ok((examples::page_plan(pages, &sought, embedded)?, None)),
        };
    }
    if let Some(plan) = embedded.list_holding(examples) {
        return Ok((plan, None));
    }
    let (missing, shown): (Vec<_>, Vec<_>) = sought.into_iter().partition(is_missing);
    let Some(list) = examples::find_list(pages, &shown) else {
        let sought: Vec<_> = examples.iter().map(|example| sightings::seek(&pages[0], example)).collect();
        return Ok((examples::page_plan(pages, &sought, embedded)?, None));
    };
    Ok((through_record_pages(&list, &shown, &missing, record_pages)?, Some(list)))
}

/// The plan for a list some of whose examples are only on the record's own page.
fn through_record_pages<'p>(
    list: &List<'p>,
    shown: &[Sought<'_, 'p>],
    missing: &[Sought<'_, 'p>],
    record_pages: &[Response],
) -> Result<Plan, Unsuited> {
    let mut in_model = shown.iter().flat_map(|each| &each.sightings).map(|sighting| sighting.spot.element);
    let link = list.record_link(in_model.find(|element| list.model.contains(*element)));
    let link = link.ok_or_else(|| Unsuited::not_found(missing[0].example))?;
    if record_pages.is_empty() {
        let others = list.records.spread(RECORD_PAGES).filter(|record| *record != list.model);
        let url = |record: super::page::Element<'p>| {
            record.select(&link.selector.css).into_iter().find_map(|link| link.link())
        };
        let is_near = |url: &Url| url.origin() == list.model.page.url().origin() && urls::is_safe_to_look_at(url);
        let Some(own) = url(list.model).filter(is_near) else { return Err(Unsuited::not_found(missing[0].example)) };
        let links = std::iter::once(own).chain(others.filter_map(url).filter(is_near)).take(RECORD_PAGES).collect();
        return Err(Unsuited::NotFound { example: missing[0].example.clone(), record_links: links });
    }
    let pages = read(record_pages)?;
    let sought: Vec<_> = missing.iter().map(|each| sightings::seek(&pages[0], each.example)).collect();
    let on_record_page = examples::page_plan(&pages, &sought, &Embedded::of(&pages[0]))?;
    let mut plan = examples::list_plan(list, shown)?;
    plan.doubts.extend(on_record_page.doubts);
    plan.record_page = Some(RecordPage { link: link.source(), fields: on_record_page.fields });
    Ok(plan)
}
