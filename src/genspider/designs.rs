//! Records that come in several designs, as the stories of a front page do. Their headlines give them away.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::page::{Element, Page};
use super::records::Records;
use super::regions::Region;
use super::selector_candidates::Mark;
use super::{Doubt, names, types};

/// How far above its headline a record may be.
const MAX_CLIMB: usize = 12;
/// This many records with no link are a design of their own, and fewer are likely to be notices.
const ENOUGH_FOR_A_DESIGN: usize = 3;
/// A shorter heading is more often a section's than a story's.
const SHORTEST_HEADLINE: usize = 20;

/// The `records` with those of other designs, and the element that stands for `model` among them.
pub fn widened<'p>(records: &Records<'p>, model: Element<'p>, pages: &'p [Page]) -> Option<(Records<'p>, Element<'p>)> {
    let title = headline_of(records, model).filter(|_| mostly_linked(records))?;
    let is_like_title = |other: &Element<'p>| {
        let is_kin = other.tag() == title.tag() || other.is_heading() && title.is_heading();
        is_kin && other.text_length() > 0 && other.region() <= title.region() && are_named_alike(*other, title)
    };
    let headlines: Vec<_> = pages.iter().flat_map(|page| page.root().subtree()).filter(is_like_title).collect();
    // Where designs take turns, those of the others look like the rest of a record.
    let is_whole = records.parts(model).get(1).is_none_or(|next| next.subtree().any(|inner| is_like_title(&inner)));
    if !is_whole || headlines.len() <= records.len() {
        return None;
    }
    let cards: Vec<_> = (0..headlines.len()).map(|number| around_only(&headlines, number)).collect();
    let own = &cards[headlines.iter().position(|headline| *headline == title)?];
    let is_priced = records.spread(12).all(has_price);

    let levels = own.iter().filter(|level| level.text_length() >= model.text_length());
    let ways = levels.flat_map(|level| level.marks().iter().map(move |mark| (*level, mark)));
    let is_telling = |(level, mark): &(Element<'p>, &Mark)| match mark.is_tag() {
        true => level.tag() == "article" || level.tag() == "li" && title.is_named(),
        false => title.is_named() || mark.selector.cost <= 4,
    };
    let mut seen = HashSet::default();
    let sets = ways.filter(is_telling).filter_map(|(level, mark)| {
        let is_card = |around: &&Element<'p>| around.tag() == level.tag() && mark.matches(**around);
        let found: Vec<_> = cards.iter().filter_map(|around| around.iter().rfind(is_card)).copied().collect();
        let is_new = found.len() > records.len() && seen.insert(found.clone());
        let wider = is_new.then(|| Records::new(without_notices(found, is_priced)))?;
        wider.has(level).then_some((wider, level))
    });
    let keeps_the_records = |(wider, _): &(Records<'p>, Element<'p>)| {
        let is_kept = |record: &Element<'p>| {
            headline_of(records, *record).is_some_and(|title| title.lineage().any(|above| wider.has(above)))
        };
        records.sample().filter(is_kept).count() * 10 >= records.sample().count() * 9
    };
    // Copies of the same records, for another screen or another view, are nothing new.
    let count_titles = |records: &Records<'p>| {
        let titles = records.members.iter().filter_map(|record| headline_of(records, *record));
        titles.map(Element::squeezed_text).collect::<HashSet<_>>().len()
    };
    let known = count_titles(records);
    let is_wider = |(wider, _): &(Records<'p>, Element<'p>)| {
        wider.len() > records.len() && count_titles(wider).saturating_sub(known) * 3 >= wider.len() - records.len()
    };
    sets.filter(is_wider).filter(keeps_the_records).min_by_key(|(wider, _)| Reverse(wider.len()))
}

/// A warning if the page has many linked headlines that are in none of the `records`.
pub fn doubt<'p>(records: &Records<'p>, page: &'p Page) -> Option<Doubt> {
    let on_page = records.members.iter().copied().filter(|record| page.root().contains(*record));
    let inside: HashSet<_> = on_page.clone().flat_map(|record| records.contents(record)).collect();
    let mut known: HashSet<_> = inside.iter().filter_map(|inner| inner.link()).collect();
    let is_other = |heading: &Element<'p>| {
        heading.is_heading()
            && heading.text_length() >= SHORTEST_HEADLINE
            && heading.region() == Region::Content
            && !inside.contains(heading)
            && link_of(*heading).and_then(Element::link).is_some_and(|url| url != *page.url() && known.insert(url))
    };
    let others: Vec<_> = page.root().subtree().filter(is_other).collect();
    let least = if mostly_linked(records) { on_page.count() / 10 } else { on_page.count() };
    (others.len() >= least.max(ENOUGH_FOR_A_DESIGN))
        .then(|| Doubt::OtherDesigns { count: others.len(), first: others[0].text().chars().take(60).collect() })
}

/// The link that is around a title, or is most of it.
pub fn link_of(title: Element<'_>) -> Option<Element<'_>> {
    let inside = title.subtree().take(12).filter(|inner| inner.text_length() * 2 > title.text_length());
    title.lineage().take(MAX_CLIMB).chain(inside).find(|near| near.tag() == "a" && near.link().is_some())
}

/// A record's first heading, or else what it calls its title.
pub fn headline_of<'p>(records: &Records<'p>, record: Element<'p>) -> Option<Element<'p>> {
    let contents = records.contents(record);
    let texts = || contents.iter().copied().filter(|inner| (1..300).contains(&inner.text_length()));
    let is_title = |inner: &Element<'p>| *inner != record && inner.is_called(&["title", "headline"]);
    texts().find(|inner| inner.is_heading()).or_else(|| texts().find(is_title))
}

/// Whether most records have a headline that leads to a page of its own, as posts in a thread do not.
fn mostly_linked(records: &Records<'_>) -> bool {
    let headlines = records.spread(12).filter_map(|record| headline_of(records, record));
    let is_story =
        |title: &Element<'_>| !title.subtree().chain(title.parent()).any(|near| near.is_called(&names::PEOPLE));
    let links: HashSet<_> = headlines.filter(is_story).filter_map(|title| link_of(title)?.link()).collect();
    links.len() * 2 > records.spread(12).count()
}

fn are_named_alike(a: Element<'_>, b: Element<'_>) -> bool {
    a.names().iter().any(|name| b.names().contains(name)) || a.is_heading() && !a.is_named() && !b.is_named()
}

/// A headline and the elements around it that hold no other, innermost first.
fn around_only<'p>(headlines: &[Element<'p>], number: usize) -> Vec<Element<'p>> {
    let neighbours = [number.checked_sub(1).map(|before| &headlines[before]), headlines.get(number + 1)];
    let is_its_own = |around: &Element<'p>| neighbours.iter().flatten().all(|other| !around.contains(**other));
    headlines[number].lineage().take(MAX_CLIMB).take_while(is_its_own).collect()
}

fn has_price(card: Element<'_>) -> bool {
    card.subtree().take(300).any(|inner| inner.text_length() < 40 && inner.text().split(' ').any(types::is_money))
}

/// Leaves out the cards that only share the records' styling: with no price among goods, or with no link.
fn without_notices(mut cards: Vec<Element<'_>>, is_priced: bool) -> Vec<Element<'_>> {
    let is_linked = |card: Element<'_>| {
        card.lineage().take(3).chain(card.subtree().take(100)).any(|near| near.tag() == "a" && near.link().is_some())
    };
    let mut unlinked: HashMap<_, usize> = HashMap::default();
    cards.iter().filter(|card| !is_linked(**card)).for_each(|card| *unlinked.entry(card.shape()).or_default() += 1);
    cards.retain(|card| {
        (!is_priced || has_price(*card)) && (is_linked(*card) || unlinked[card.shape()] >= ENOUGH_FOR_A_DESIGN)
    });
    cards
}
