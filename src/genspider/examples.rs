//! From examples of values to the record that holds them and a selector for each.

use foldhash::HashSet;

use super::counterparts::{self, Part, Spot};
use super::embedded::Embedded;
use super::field::{Reading, Wanted};
use super::list::List;
use super::page::{Element, Page};
use super::records::{Records, are_styled_alike, have_like_paths, header_row, is_property_row};
use super::regions::Region;
use super::selector_candidates::{inner_label, label};
use super::sightings::{Fit, Sighting, Sought};
use super::{Doubt, Field, Plan, Unsuited, pattern, types};
use crate::document::collapse_whitespace;

/// How many of an example's occurrences are tried, and how far above each a record is looked for.
const MAX_OCCURRENCES: usize = 8;
const MAX_CLIMB: usize = 14;
/// How many elements with the same text around an example's are tried, and what it adds to a selector's cost to read one.
const MAX_WRAPPERS: usize = 8;
const COST_OF_A_WRAPPER: usize = 3;
/// On a page that is one record, JSON-LD is read in place of a selector that costs more than this.
const COST_OF_JSON_LD: usize = 8;

/// The list that has the examples in one of its records; `None` if they describe the page.
pub fn find_list<'p>(pages: &'p [Page], sought: &[Sought<'_, 'p>]) -> Option<List<'p>> {
    let rarest = sought.iter().min_by_key(|each| likeliest(each).count())?;
    let mut seen = HashSet::default();
    let levels = likeliest(rarest).filter_map(|sighting| best_level(pages, sought, sighting, &mut seen));
    let best = levels.reduce(|best, other| if other.merit() > best.merit() { other } else { best })?;
    if describes_the_page(sought, &best) {
        return None;
    }
    let is_filled = |list: &List<'p>| {
        let mut readings = sought.iter().filter_map(|each| best_reading(&list.records, list.model, each));
        readings.any(|(_, reading)| reading.values.len() * 10 >= list.records.sample().count() * 9)
    };
    let list = List::widest(&best.records, best.model, pages)?;
    list.with_other_designs(pages).filter(is_filled).or(Some(list))
}

/// The sightings that are whole values, or failing any, all of them.
fn likeliest<'s, 'p>(sought: &'s Sought<'_, 'p>) -> impl Iterator<Item = &'s Sighting<'p>> {
    let is_sound =
        |sighting: &Sighting<'_>| !sighting.fit.is_partial() && sighting.spot.element.region() != Region::Boilerplate;
    let has_sound = sought.sightings.iter().any(is_sound);
    sought.sightings.iter().filter(move |sighting| !has_sound || !sighting.fit.is_partial()).take(MAX_OCCURRENCES)
}

/// One of the elements around an example, taken as the record.
struct Level<'p> {
    records: Records<'p>,
    model: Element<'p>,
    /// How many records have the examples' fields. One that lacks some counts for less, and one that has none against.
    filled: f64,
    /// How many of the records differ in those fields.
    distinct: f64,
    /// The worst fit of the examples.
    fit: Fit,
}

impl<'p> Level<'p> {
    fn new(pages: &'p [Page], sought: &[Sought<'_, 'p>], model: Element<'p>) -> Option<Level<'p>> {
        // Finding the peers is the costly part, and most elements cannot be the record.
        let reach: Vec<_> = std::iter::once(model).chain(model.later().take(6)).collect();
        sought.iter().try_for_each(|each| sightings_in(each, &reach).next().map(drop))?;
        let peers = Records::like(model, pages);
        let parts = peers.parts(model);
        let sightings = sought.iter().map(|each| sightings_in(each, &parts).next()).collect::<Option<Vec<_>>>()?;
        let mut rows = vec![Vec::new(); peers.sample().count()];
        for Sighting { spot, .. } in &sightings {
            for (row, counterpart) in rows.iter_mut().zip(counterparts::find(&peers, peers.sample(), model, spot)) {
                row.extend(counterpart.elements.first().and_then(|element| spot.part.read(*element)));
            }
        }
        // An advertisement or a heading among the records has none of their fields.
        // Nor has a link to a category a price, although it is styled like the goods.
        let is_priced = sought.iter().any(|each| types::is_money(&each.example.text));
        let is_stranger = |(peer, row): &(Element<'p>, &Vec<String>)| {
            let lacks_price = is_priced && row.len() < sought.len() && !have_like_paths(model, *peer);
            lacks_price || row.is_empty() && peer.shape().likeness(model.shape()) < 0.6
        };
        let strangers: HashSet<_> = peers.sample().zip(&rows).filter(is_stranger).map(|(peer, _)| peer).collect();
        peers.sample().zip(&mut rows).filter(|(peer, _)| strangers.contains(peer)).for_each(|(_, row)| row.clear());
        let scale = peers.len() as f64 / rows.len() as f64;
        // A second view of the same records may show fewer of their fields.
        let in_whole_rows: HashSet<_> = rows.iter().filter(|row| row.len() == sought.len()).flatten().collect();
        let found = rows
            .iter()
            .filter(|row| row.len() == sought.len() || row.iter().any(|value| !in_whole_rows.contains(value)));
        let worth = |row: &Vec<String>| if row.is_empty() { -0.5 } else { row.len() as f64 / sought.len() as f64 };
        let on_first_page =
            peers.sample().zip(&rows).filter(|(peer, row)| model.page.root().contains(*peer) && !row.is_empty());
        (on_first_page.count() > 1).then(|| Level {
            filled: scale * (rows.iter().map(worth).sum::<f64>() + 0.5 * strangers.len() as f64),
            distinct: scale * found.collect::<HashSet<_>>().len() as f64,
            fit: sightings.iter().map(|sighting| sighting.fit).max().unwrap_or(Fit::Text),
            records: Records::new(peers.members.iter().copied().filter(|peer| !strangers.contains(peer)).collect()),
            model,
        })
    }

    fn merit(&self) -> f64 {
        let is_quoted = self.model.lineage().any(|above| above.tag() == "blockquote");
        self.distinct.min(self.filled.max(1.0))
            * self.model.region().weight()
            * if self.fit.is_partial() || is_quoted { 0.3 } else { 1.0 }
    }

    /// Whether its records have one value each, as the lines of a card or the cells of a row do.
    fn is_of_lines(&self) -> bool {
        let contents = self.records.contents(self.model).into_iter();
        let is_cell = self.model.lineage().take(3).any(|step| step.tag() == "td") && self.model.subtree().len() < 6;
        is_cell
            || contents.filter(|element| element.own_length() > 0 || element.tag() == "img").count() < 2
            || self.model.tag() == "p"
    }

    fn is_better_than(&self, inner: &Level<'p>) -> bool {
        // Some sites have each record twice, for narrow screens and for wide ones.
        let merges_copies = self.distinct >= inner.distinct * 0.98 && self.distinct >= self.records.len() as f64 * 0.9;
        let holds_the_lines = || {
            let lines = inner.records.members.iter().filter(|line| self.model.contains(**line));
            let is_held = |line: &Element<'p>| line.lineage().any(|above| self.records.has(above));
            inner.is_of_lines()
                && inner.records.sample().filter(is_held).count() * 5 >= inner.records.sample().count() * 3
                && self.filled >= 3.0_f64.min(inner.filled / 2.0)
                && self.filled * 8.0 > inner.filled
                && lines.map(|line| inner.records.text_length(*line)).sum::<usize>() * 10
                    < self.records.text_length(self.model) * 7
        };
        self.filled > inner.filled * 1.02
            && (self.distinct > inner.distinct
                || self.records.len() <= inner.records.len() && self.distinct >= inner.distinct)
            || merges_copies && self.records.len() * 10 < inner.records.len() * 7
            || self.filled < inner.filled && holds_the_lines()
            || self.fit < inner.fit && self.filled >= inner.filled
            || inner.fit.is_partial() && !self.fit.is_partial() && self.filled * 2.0 >= inner.filled
    }
}

fn sightings_in<'s, 'p>(sought: &'s Sought<'_, 'p>, parts: &[Element<'p>]) -> impl Iterator<Item = &'s Sighting<'p>> {
    sought.sightings.iter().filter(|sighting| parts.iter().any(|part| part.contains(sighting.spot.element)))
}

fn best_level<'p>(
    pages: &'p [Page],
    sought: &[Sought<'_, 'p>],
    sighting: &Sighting<'p>,
    seen: &mut HashSet<Element<'p>>,
) -> Option<Level<'p>> {
    let mut best: Option<Level<'p>> = None;
    for around in sighting.spot.element.lineage().take(MAX_CLIMB).take_while(|around| around.tag() != "body") {
        // The example may be in a sibling that belongs to the record, as a `dd` does to its `dt`.
        let may_lead = |earlier: &Element<'p>| {
            let is_leader = matches!(earlier.tag(), "dt" | "tr") || earlier.is_heading();
            sought.len() > 1 && is_leader && sought.iter().any(|each| sightings_in(each, &[*earlier]).next().is_some())
        };
        let models = std::iter::once(around).chain(around.earlier().take(3).filter(may_lead));
        for level in models.filter(|model| seen.insert(*model)).filter_map(|model| Level::new(pages, sought, model)) {
            let (tag, records) = (level.model.tag(), level.records.len());
            log::debug!(
                "as records, {records} of <{tag}> {:?} give {:.1} items, {:.0} distinct",
                level.model.names(),
                level.filled,
                level.distinct
            );
            if best.as_ref().is_none_or(|inner| level.is_better_than(inner)) {
                best = Some(level);
            }
        }
    }
    best
}

/// Whether the examples are about the page, although something that holds them repeats.
fn describes_the_page<'p>(sought: &[Sought<'_, 'p>], list: &Level<'p>) -> bool {
    let is_in_list = |element: Element<'p>| element.lineage().any(|above| list.records.has(above));
    let is_sure_list = !list.fit.is_partial() && list.model.region() == Region::Content;
    let sightings = sought.iter().flat_map(|each| &each.sightings);
    let title = sightings.filter(|sighting| !sighting.fit.is_partial() || !is_sure_list).find_map(page_title);
    let is_also_outside = |each: &Sought<'_, 'p>| each.sightings.iter().any(|other| !is_in_list(other.spot.element));
    let with_h1 = list.records.sample().filter(|record| record.subtree().any(|inner| inner.tag() == "h1")).count();
    match (title, sought) {
        _ if with_h1 > 2 => false,
        // A lead story may have the page's `h1`, but the blocks of a page are not alike.
        (Some(title), _) if is_in_list(title) => {
            let is_alike = |record: Element<'p>| record.shape().likeness(list.model.shape()) > 0.6;
            list.filled < 3.0 || list.is_of_lines() || !list.records.sample().all(is_alike)
        }
        // The first post of a thread repeats its title, but only the post has the other examples.
        (Some(_), _) => !is_sure_list || sought.iter().all(is_also_outside),
        (None, [only]) => sightings_in(only, &[list.model]).take(1).any(|sighting| is_property(sighting, list)),
        (None, _) => false,
    }
}

/// The `h1` that a sighting is in, unless the page has others like it.
fn page_title<'p>(sighting: &Sighting<'p>) -> Option<Element<'p>> {
    let heading = sighting.spot.element.lineage().take(3).find(|above| above.tag() == "h1")?;
    let is_like = |other: &Element<'p>| are_styled_alike(heading, *other) && have_like_paths(heading, *other);
    let mut alike = heading.page.root().subtree().filter(is_like);
    alike.all(|other| other.text() == heading.text()).then_some(heading)
}

/// Whether a value has a label, and the other records are values with other labels.
fn is_property<'p>(sighting: &Sighting<'p>, list: &Level<'p>) -> bool {
    let element = sighting.spot.element;
    let label_in = |record: Element<'p>| {
        let before = record.subtree().take(8).find_map(label).map(|(_, text)| text);
        before.or_else(|| inner_label(record).filter(|_| sighting.fit.is_partial()))
    };
    let labels: HashSet<_> = list.records.sample().map(label_in).collect();
    let is_small = (list.is_of_lines() || is_property_row(list.model))
        && list.model.lineage().take(2).all(|row| row.tag() != "tr" || header_row(row).is_none());
    is_small && !matches!(element.tag(), "th" | "dt") && label_in(list.model).is_some() && labels.len() > 1
}

pub fn list_plan<'p>(list: &List<'p>, sought: &[Sought<'_, 'p>]) -> Result<Plan, Unsuited> {
    let mut plan = list.plan();
    for each in sought {
        let (sighting, reading) = best_reading(&list.records, list.model, each).ok_or(Unsuited::NoSelector)?;
        add_field(&mut plan, &list.records, each, &sighting, &reading);
    }
    Ok(plan)
}

/// Each page is one record. An example that is not in the markup may be in the page's `embedded` data.
pub fn page_plan<'p>(pages: &'p [Page], sought: &[Sought<'_, 'p>], embedded: &Embedded<'_>) -> Result<Plan, Unsuited> {
    let (records, mut plan) = (Records::whole(pages), Plan::default());
    for each in sought {
        let best = best_reading(&records, pages[0].root(), each);
        let is_frail = |(_, reading): &(Sighting<'_>, Reading)| reading.penalty > COST_OF_JSON_LD;
        let in_data = embedded.field(each.example, best.is_some()).filter(|_| best.as_ref().is_none_or(is_frail));
        match (in_data, best) {
            (Some(field), _) => plan.fields.push(field),
            (None, Some((sighting, reading))) => add_field(&mut plan, &records, each, &sighting, &reading),
            (None, None) => return Err(Unsuited::not_found(each.example)),
        }
    }
    Ok(plan)
}

/// Of an example's sightings in `model`, the one that is read best in all the records.
fn best_reading<'p>(
    records: &Records<'p>,
    model: Element<'p>,
    sought: &Sought<'_, 'p>,
) -> Option<(Sighting<'p>, Reading)> {
    let (parts, name) = (records.parts(model), sought.example.field.as_str());
    let mut sightings: Vec<_> = sightings_in(sought, &parts).take(MAX_OCCURRENCES + 4).collect();
    // What a record shows is the field. A description or an id that has the same words may not have them in the next.
    if model.parent().is_some() && sightings.first().is_some_and(|first| first.fit == Fit::Text) {
        let is_tooltip = |spot: &Spot<'p>| matches!(&spot.part, Part::Attribute(name) if name == "title");
        sightings.retain(|each| {
            matches!(each.fit, Fit::Text | Fit::OwnText) || each.fit == Fit::Attribute && is_tooltip(&each.spot)
        });
    }
    // Other records may lack the innermost element, such as the link of a member who has left, and have its wrapper.
    let wrappers =
        sightings.iter().filter(|sighting| sighting.spot.part == Part::Text).flat_map(|Sighting { spot, fit }| {
            let around = spot.element.path_in(model).chain(model.parent().map(|_| model)).skip(1).take(MAX_WRAPPERS);
            let same_text = around.take_while(|outer| outer.text_length() == spot.element.text_length());
            same_text
                .filter(|outer| {
                    outer.is_named() || outer.is_heading() || matches!(outer.tag(), "dt" | "td" | "th" | "li")
                })
                .map(|outer| {
                    (
                        Sighting { spot: Spot::text(outer), fit: *fit },
                        if outer.tag() == "h1" { 0 } else { COST_OF_A_WRAPPER },
                    )
                })
        });
    let mut best: Option<(Sighting<'p>, Reading)> = None;
    for (sighting, cost) in sightings.iter().map(|sighting| ((*sighting).clone(), 0)).chain(wrappers) {
        let spot = &sighting.spot;
        let cost = cost + standing(spot, sighting.fit, model, &sought.example.text);
        if best.as_ref().is_some_and(|(_, best)| best.penalty <= cost + 1) {
            continue;
        }
        let Some(mut reading) = (Wanted { records, model, spot, name, may_be_list: false }).read() else { continue };
        let sampled = records.sample().count();
        let repeated = reading.values.len() - reading.distinct_values();
        reading.penalty += cost + (100 * (sampled - reading.whole_values()) + 10 * repeated) / sampled;
        if best.as_ref().is_none_or(|(_, best)| reading.penalty < best.penalty) {
            best = Some((sighting, reading));
        }
    }
    best
}

/// What it adds to a selector's cost that the example is just here.
fn standing<'p>(spot: &Spot<'p>, fit: Fit, model: Element<'p>, example: &str) -> usize {
    let is_title = spot.element.lineage().take(3).any(|above| above.tag() == "h1");
    let fit = match fit {
        // A numeric type reads these with no pattern.
        Fit::PartOfText if types::is_its_only_number(example, &spot.value()) => 8,
        _ => fit.cost(),
    };
    let is_metadata = matches!(spot.element.tag(), "meta" | "title" | "link");
    let region = match spot.element.region() {
        _ if model.parent().is_some() || is_title => 0,
        _ if is_metadata => 2,
        Region::Content => 0,
        Region::Secondary => 10,
        Region::Boilerplate => 8,
    };
    // The markup within a title differs from page to page.
    fit + region + usize::from(!is_title) + usize::from(spot.element.tag() != "h1")
}

fn add_field(
    plan: &mut Plan,
    records: &Records<'_>,
    sought: &Sought<'_, '_>,
    sighting: &Sighting<'_>,
    reading: &Reading,
) {
    let (example, Sighting { spot, fit }) = (sought.example, sighting);
    let mut field = Field::new(&example.field, reading.source());
    plan.doubts.extend(Doubt::about(&example.field, &reading.selector));
    let (whole, mut values) = (spot.value(), reading.all_values(records));
    if fit.is_partial() && !types::is_its_only_number(&example.text, &whole) {
        match pattern::cutting(&collapse_whitespace(&example.text), &whole, &values) {
            Some((pattern, parts)) => (field.pattern, values) = (Some(pattern), parts),
            None => plan.doubts.push(Doubt::Uncut(example.field.clone())),
        }
    }
    let is_split = spot.part == Part::Text && types::has_raised_cents(spot.element);
    field.typed = match spot.part.is_link() && field.pattern.is_none() {
        true => Some(types::URL),
        false if is_split => None,
        false => {
            types::infer(&field.name, &values, types::is_amount(&example.text), types::language(spot.element.page))
        }
    };
    plan.fields.push(field);
}
