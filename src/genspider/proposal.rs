//! With no examples: the fields of the page's main list that a person would want.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::counterparts::{self, Part, Spot};
use super::field::Reading;
use super::list::List;
use super::page::{Element, Page};
use super::records::Records;
use super::selector_candidates::label;
use super::text::has_digit;
use super::{Field, Plan, Source, Template, main_list, names, spots, types};
use crate::document::Query;

const MAX_TEXT_FIELDS: usize = 12;
/// How many of a record's values are tried as fields.
const MAX_SPOTS: usize = 30;
/// Words in the classes of text that is not shown, and only repeats or labels what is.
const FOR_SCREEN_READERS: [&str; 5] = ["sr", "reader", "visuallyhidden", "visually", "offscreen"];
/// Fields that can be the same all down one page, and differ on the next.
const MAY_BE_CONSTANT: [&str; 9] =
    ["availability", "stock", "status", "category", "brand", "vendor", "author", "location", "date"];

/// A list, its plan, and the values of the fields that matter most.
pub struct Proposal<'p> {
    pub list: List<'p>,
    pub plan: Plan,
    pub key_columns: Vec<Vec<String>>,
}

pub fn of_main_list<'p>(pages: &'p [Page]) -> Option<Proposal<'p>> {
    main_list::candidates(pages).into_iter().take(3).find_map(|rated| {
        let records = if pages.len() > 1 { Records::like(rated.model, pages) } else { rated.records };
        let with_columns = |list| (text_columns(&list), list);
        let is_titled = |(columns, list): &(Vec<_>, List<'p>)| {
            title(list, columns)
                .is_some_and(|title| columns[title].1.values.len() * 10 >= list.records.sample().count() * 9)
        };
        let list = List::widest(&records, rated.model, pages).filter(|list| list.records.len() > 1)?;
        let widened = list.with_other_designs(pages).map(with_columns).filter(is_titled);
        let (columns, list) = widened.unwrap_or_else(|| with_columns(list));
        match without_blanks(&list, &columns, pages) {
            Some(list) => propose(text_columns(&list), list),
            None => propose(columns, list),
        }
    })
}

/// The list without the notices and advertisements that lack its fields, if it has any that can be left out.
fn without_blanks<'p>(list: &List<'p>, columns: &[(Spot<'p>, Reading)], pages: &'p [Page]) -> Option<List<'p>> {
    let queries: Vec<_> = columns.iter().filter_map(|(_, reading)| Query::css(&reading.selector.css).ok()).collect();
    let title = title(list, columns).and_then(|title| queries.get(title));
    let has_field = |record: &Element<'p>| {
        let has = |query: &&Query| !record.find(query, 1).is_empty();
        let count = queries.iter().filter(has).count();
        title.map_or(count > 0, |title| has(&title) || count * 2 > queries.len())
    };
    let filled = Records::new(list.records.members.iter().copied().filter(has_field).collect());
    let blanks = list.records.len() - filled.len();
    (blanks > 0 && filled.len() > 1)
        .then(|| List::widest(&filled, list.model, pages))?
        .filter(|list| list.errors * 2 <= blanks)
}

/// One item that describes the page.
pub fn of_page(page: &Page) -> Plan {
    let mut plan = Template::Basic.starter();
    let extras = [("heading", "h1", ""), ("description", "meta[name=description]", "::attr(content)")];
    for (name, css, ending) in extras {
        if !page.root().select(css).is_empty() {
            plan.fields.push(Field::new(name, Source::Css(format!("{css}{ending}"))));
        }
    }
    plan
}

fn propose<'p>(mut columns: Vec<(Spot<'p>, Reading)>, list: List<'p>) -> Option<Proposal<'p>> {
    let title = title(&list, &columns);
    if let Some(title) = title {
        columns[..=title].rotate_right(1);
    }
    let (mut plan, mut key_columns) = (list.plan(), Vec::new());
    for (number, (spot, reading)) in columns.iter().enumerate() {
        let name = names::of_spot(spot, list.model, reading, number == 0 && title.is_some(), &plan.fields);
        let typed = types::infer(&name, &reading.all_values(&list.records), false, types::language(list.model.page));
        let typed = typed.filter(|_| !types::has_raised_cents(spot.element));
        let is_well_filled =
            reading.values.len() * 5 >= list.records.sample().count() * 4 && reading.distinct_values() > 1;
        if number == 0 || importance(spot) >= 2 && is_well_filled {
            key_columns.push(reading.values.clone());
        }
        plan.fields.push(Field { is_list: reading.is_list, typed, ..Field::new(&name, reading.source()) });
    }
    let link = list.record_link(title.map(|_| columns[0].0.element));
    let is_telling =
        |reading: &Reading| reading.distinct_values() > 1 && reading.values.len() * 2 >= list.records.sample().count();
    let pictures = spots::of_record(&list.records, list.model).into_iter().filter(|spot| spot.part.is_link());
    let picture = pictures.take(4).filter_map(|spot| list.read(&spot, false)).find(is_telling);
    key_columns.extend(link.iter().map(|link| link.values.clone()));
    for (name, reading) in [("url", link), ("image", picture)] {
        let name = names::unused(name, &plan.fields);
        plan.fields
            .extend(reading.map(|reading| Field { typed: Some(types::URL), ..Field::new(&name, reading.source()) }));
    }
    (!columns.is_empty()).then_some(Proposal { list, plan, key_columns })
}

/// The texts that are fields, in the order of the page. Where there are too many, the least important are left out.
fn text_columns<'p>(list: &List<'p>) -> Vec<(Spot<'p>, Reading)> {
    let mut spots = spots::of_record(&list.records, list.model);
    spots.retain(|spot| !spot.part.is_link());
    // A lone term that few other records have is a name, such as the author's above a post.
    let is_a_name = |term: Element<'p>| {
        let having = list.records.spread(12).filter(|record| record.squeezed_text().contains(term.squeezed_text()));
        term.tag() == "dt"
            && term.earlier().chain(term.later()).take(12).all(|other| other.tag() != "dt")
            && having.count() * 4 < list.records.spread(12).count() * 3
    };
    let is_label = |element: Element<'p>| {
        element.tag() != "th"
            && element != list.model
            && element.next().and_then(label).is_some()
            && !is_a_name(element)
    };
    let is_unseen = |spot: &Spot<'p>| spot.element.is_called(&FOR_SCREEN_READERS) && !types::is_money(&spot.value());
    let mut spots = with_whole_bodies(list, spots);
    // Of a list inside the record, such as an answer's comments, only the first entry can be a field.
    let is_later_entry = |step: Element<'p>| {
        step.tag() == "li"
            && step.subtree().len() > 6
            && step.previous().is_some_and(|before| before.style() == step.style())
    };
    spots.retain(|spot| {
        !is_label(spot.element) && !is_unseen(spot) && !spot.element.path_in(list.model).any(is_later_entry)
    });
    spots.retain(|spot| spot.element.is_cell() || !is_noise(&spot.value()));
    let longest = spots.iter().map(|spot| spot.element.text_length()).max().unwrap_or(0);
    spots.sort_by_cached_key(|spot| Reverse(if spot.element.text_length() == longest { 4 } else { importance(spot) }));
    let mut columns: Vec<(Spot<'p>, Reading)> = Vec::new();
    let mut listed: Vec<Element<'p>> = Vec::new();
    for spot in spots.into_iter().take(MAX_SPOTS) {
        if listed.contains(&spot.element) {
            continue;
        }
        let Some(reading) = list.read(&spot, importance(&spot) < 3).map(|reading| uncut(list, &spot, reading)) else {
            continue;
        };
        let is_taken = |outer: Element<'p>| columns.iter().any(|(other, _)| outer.contains(other.element));
        let (spot, reading) = whole_of_rare_part(list, &spot, &reading)
            .filter(|(whole, _)| !is_taken(whole.element))
            .or_else(|| fuller(list, &spot, &reading))
            .unwrap_or((spot, reading));
        if is_a_field(list, &spot, &reading) && columns.iter().all(|(_, other)| other.values != reading.values) {
            if reading.is_list {
                listed.extend(list.model.select(&reading.selector.css));
            }
            columns.push((spot, reading));
        }
    }
    columns.sort_by_cached_key(|(spot, reading)| {
        let is_long = reading.values.iter().map(String::len).sum::<usize>() > reading.values.len() * 60;
        Reverse((importance(spot).max(3 * usize::from(is_long)) + 2) * reading.values.len())
    });
    columns.truncate(MAX_TEXT_FIELDS);
    columns.sort_by_key(|(spot, _)| spot.element.index);
    columns
}

/// Replaces paragraphs by the element around them, if that has more of them in some records than in others.
fn with_whole_bodies<'p>(list: &List<'p>, mut spots: Vec<Spot<'p>>) -> Vec<Spot<'p>> {
    let is_paragraph = |element: &Element<'p>| element.tag() == "p" && !element.is_named();
    let paragraphs = spots.iter().flat_map(|spot| spot.element.path_in(list.model).take(3).find(is_paragraph));
    let mut bodies: Vec<_> = paragraphs.filter_map(Element::parent).filter(|body| !body.contains(list.model)).collect();
    bodies.dedup();
    for body in bodies.into_iter().take(4).filter(|body| !body.children().next().is_some_and(Element::is_heading)) {
        let counterparts = counterparts::find(&list.records, list.records.spread(40), list.model, &Spot::text(body));
        let counts =
            counterparts.iter().filter_map(|each| Some(each.elements.first()?.children().filter(is_paragraph).count()));
        let counts: HashSet<_> = counts.collect();
        if counts.len() > 2 || counts.contains(&1) && counts.iter().any(|count| *count > 1) {
            spots.retain(|spot| !body.contains(spot.element));
            spots.push(Spot::text(body));
        }
    }
    spots
}

/// A field that most records have in one piece may be in several in the model, as a range of prices is.
fn whole_of_rare_part<'p>(list: &List<'p>, spot: &Spot<'p>, reading: &Reading) -> Option<(Spot<'p>, Reading)> {
    let sampled = list.records.sample().count();
    let is_rare = reading.values.len() * 2 < sampled && !spot.element.is_named();
    let mut around =
        spot.element.path_in(list.model).skip(1).take(2).filter(|outer| is_rare && outer.text_length() < 60);
    let whole = Spot::text(around.find(|outer| outer.is_named() || outer.is_cell())?);
    let reading = list.read(&whole, false).filter(|reading| reading.values.len() * 5 >= sampled * 4)?;
    Some((whole, reading))
}

/// The same value in an element that more records have: a name that is not always a link, or a price that is reduced.
fn fuller<'p>(list: &List<'p>, spot: &Spot<'p>, reading: &Reading) -> Option<(Spot<'p>, Reading)> {
    let (element, filled, sampled) = (spot.element, reading.values.len(), list.records.sample().count());
    let is_optional = filled * 2 < sampled && element.is_named();
    if filled == sampled || is_optional || reading.is_list || spot.part != Part::Text {
        return None;
    }
    let around = element.path_in(list.model).skip(1).take(3);
    let around = around.take_while(|outer| outer.text_length() == element.text_length());
    let is_the_amount = |inner: &Element<'p>| {
        element.text_length() < 30
            && has_digit(inner.text())
            && types::numbers(inner.text()) == types::numbers(element.text())
    };
    let others = element.subtree().skip(1).take(6).filter(is_the_amount).chain(around).map(Spot::text);
    let read = others.filter_map(|other| list.read(&other, false).map(|reading| (other, reading)));
    read.filter(|(_, other)| other.values.len() > filled).min_by_key(|(_, other)| Reverse(other.values.len()))
}

/// A title that is cut short in some records is often whole in the tooltip.
fn uncut<'p>(list: &List<'p>, spot: &Spot<'p>, reading: Reading) -> Reading {
    let start = spot.element.text().trim_end_matches(['.', '…', ' ']);
    let has_tooltip = |element: &Element<'p>| element.attr("title").is_some_and(|tooltip| tooltip.starts_with(start));
    let holder = spot.element.subtree().take(2).chain(spot.element.parent()).find(has_tooltip);
    let whole = holder
        .filter(|_| reading.whole_values() < reading.values.len())
        .and_then(|holder| list.read(&Spot::attribute(holder, "title"), false));
    whole.filter(|whole| whole.whole_values() > reading.whole_values()).unwrap_or(reading)
}

/// Whether a text is data, and not wording that every record has or an accident of one record's markup.
fn is_a_field<'p>(list: &List<'p>, spot: &Spot<'p>, reading: &Reading) -> bool {
    let (element, values) = (spot.element, &reading.values);
    let is_constant = values.len() > 1 && reading.distinct_values() == 1;
    let is_control = element.path_in(list.model).any(|step| matches!(step.tag(), "a" | "label" | "button" | "form"));
    let may_be_constant = importance(spot) == 3 && !element.is_heading()
        || element.tag() == "td"
        || !is_control && element.is_named() && (values.len() < 5 || element.is_called(&MAY_BE_CONSTANT));

    // Only a name can tell an optional field from an accident.
    let rarest = if element.is_named() { 4 } else { 2 };
    (!is_constant || may_be_constant) && values.len() * rarest >= list.records.sample().count()
}

/// Whether a text is a separator, an icon or an initial.
fn is_noise(text: &str) -> bool {
    !text.contains(char::is_numeric)
        && text.chars().filter(|c| c.is_alphabetic()).map(char::len_utf8).sum::<usize>() < 2
}

fn importance(spot: &Spot<'_>) -> usize {
    let near = || spot.element.lineage().take(3);
    if near().any(Element::is_heading)
        || spot.element.tag() == "time"
        || spot.value().split(' ').take(2).chain([&*spot.value()]).any(types::is_money)
    {
        3
    } else if near().any(|element| element.is_called(&names::COMMON) || element.is_called(&names::PEOPLE))
        || near().any(|element| element.tag() == "td")
    {
        2
    } else {
        usize::from(spot.element.is_named() || spot.element.tag() == "a")
    }
}

/// Which of the columns names the record: a heading, or else what is called a title, or else the longest link.
fn title<'p>(list: &List<'p>, columns: &[(Spot<'p>, Reading)]) -> Option<usize> {
    let merit = |(spot, reading): &(Spot<'p>, Reading)| {
        let near = || spot.element.lineage().take(4).take_while(|step| list.model.contains(*step));
        let is_heading = near().any(|step| step.is_heading() || step.tag() == "dt");
        let is_called_title = near().take(3).any(|step| step.is_called(&["title", "name", "headline"]));
        let is_link = near().any(|step| step.tag() == "a");
        let is_person = spot.element.path_in(list.model).take(5).any(|step| step.is_called(&names::PEOPLE));
        let is_own = reading.distinct_values() * 2 > reading.values.len()
            && reading.values.len() * 2 > list.records.sample().count();
        let length = reading.values.iter().map(String::len).sum::<usize>() / reading.values.len().max(1);
        let is_in_table = list.model.tag() == "tr" && names::column_heading(spot.element, list.model).is_some();
        (is_own
            && !is_person
            && !is_in_table
            && !reading.is_list
            && (is_heading || is_called_title || is_link)
            && !types::is_amount(&spot.value())
            && spot.value().contains(char::is_alphabetic))
        .then_some((is_heading, is_called_title, length.min(80)))
    };
    (0..columns.len())
        .rev()
        .filter_map(|number| Some((merit(&columns[number])?, number)))
        .max_by_key(|(merit, _)| *merit)
        .map(|(_, number)| number)
}
