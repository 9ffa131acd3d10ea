//! With no examples: the fields of the page's main list that a person would want.

use std::cmp::Reverse;

use super::counterparts::Spot;
use super::field::Reading;
use super::list::List;
use super::page::{Element, Page};
use super::records::Records;
use super::selector_candidates::label;
use super::{Field, Plan, Source, Template, main_list, names, spots, types};

const MAX_TEXT_FIELDS: usize = 12;
/// How many of a record's values are tried as fields.
const MAX_SPOTS: usize = 30;

/// A list, its plan, and the values of the fields that matter most.
pub struct Proposal<'p> {
    pub list: List<'p>,
    pub plan: Plan,
    pub key_columns: Vec<Vec<String>>,
}

pub fn of_main_list(pages: &[Page]) -> Option<Proposal<'_>> {
    main_list::candidates(pages).into_iter().take(3).find_map(|rated| {
        let records = if pages.len() > 1 { Records::like(rated.model, pages) } else { rated.records };
        propose(List::widest(&records, rated.model, pages).filter(|list| list.records.len() > 1)?)
    })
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

fn propose(list: List<'_>) -> Option<Proposal<'_>> {
    let (pictures, texts): (Vec<_>, _) =
        spots::of_record(&list.records, list.model).into_iter().partition(|spot| spot.part.is_link());
    let mut columns = text_columns(&list, texts);
    let title = title(&list, &columns);
    if let Some(title) = title {
        columns[..=title].rotate_right(1);
    }
    let (mut plan, mut key_columns) = (list.plan(), Vec::new());
    for (number, (spot, reading)) in columns.iter().enumerate() {
        let name = names::of_spot(spot, list.model, reading, number == 0 && title.is_some(), &plan.fields);
        let typed = types::infer(&name, &reading.all_values(&list.records), false, types::language(list.model.page));
        let typed = typed.filter(|_| !types::has_raised_cents(spot.element));
        if number == 0 || importance(spot) >= 3 && reading.values.len() == list.records.sample().count() {
            key_columns.push(reading.values.clone());
        }
        plan.fields.push(Field { is_list: reading.is_list, typed, ..Field::new(&name, reading.source()) });
    }
    let link = list.record_link(title.map(|_| columns[0].0.element));
    let is_telling =
        |reading: &Reading| reading.distinct_values() > 1 && reading.values.len() * 2 >= list.records.sample().count();
    let picture = pictures.iter().take(4).filter_map(|spot| list.read(spot, false)).find(is_telling);
    key_columns.extend(link.iter().map(|link| link.values.clone()));
    for (name, reading) in [("url", link), ("image", picture)] {
        let name = names::unused(name, &plan.fields);
        plan.fields
            .extend(reading.map(|reading| Field { typed: Some(types::URL), ..Field::new(&name, reading.source()) }));
    }
    (plan.fields.len() > 1).then_some(Proposal { list, plan, key_columns })
}

/// The texts that are fields, in the order of the page. Where there are too many, the least important are left out.
fn text_columns<'p>(list: &List<'p>, mut spots: Vec<Spot<'p>>) -> Vec<(Spot<'p>, Reading)> {
    let is_label = |element: Element<'p>| {
        element.tag() != "th" && element != list.model && element.next().and_then(label).is_some()
    };
    spots.retain(|spot| !is_label(spot.element));
    let longest = spots.iter().map(|spot| spot.element.text_length()).max().unwrap_or(0);
    spots.sort_by_cached_key(|spot| Reverse(if spot.element.text_length() == longest { 4 } else { importance(spot) }));
    let sampled = list.records.sample().count();
    let mut columns: Vec<(Spot<'p>, Reading)> = Vec::new();
    let mut listed: Vec<Element<'p>> = Vec::new();
    for spot in spots.into_iter().take(MAX_SPOTS) {
        let element = spot.element;
        if columns.len() == MAX_TEXT_FIELDS || listed.contains(&element) {
            continue;
        }
        let Some(reading) = list.read(&spot, importance(&spot) < 3) else { continue };
        let is_constant = reading.values.len() > 1 && reading.distinct_values() == 1;
        let is_control =
            element.path_in(list.model).any(|step| matches!(step.tag(), "a" | "label" | "button" | "form"));
        let is_wording = is_constant
            && importance(&spot) < 3
            && (is_control || !element.is_named() || reading.values[0].ends_with(':'))
            || reading.values.iter().all(|value| !value.contains(char::is_alphanumeric));
        // Only a name can tell an optional field from an accident of one record's markup.
        let rarest = if element.is_named() { 4 } else { 2 };
        if is_wording
            || reading.values.len() * rarest < sampled
            || columns.iter().any(|(_, other)| other.values == reading.values)
        {
            continue;
        }
        if reading.is_list {
            listed.extend(list.model.select(&reading.selector.css));
        }
        columns.push((spot, reading));
    }
    columns.sort_by_key(|(spot, _)| spot.element.index);
    columns
}

fn importance(spot: &Spot<'_>) -> usize {
    let near = || spot.element.lineage().take(3);
    if near().any(Element::is_heading) || spot.element.tag() == "time" || types::is_money(&spot.value()) {
        3
    } else if near().any(|element| element.is_called(&names::COMMON)) || near().any(|element| element.tag() == "td") {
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
        let is_called_title = near().take(2).any(|step| step.is_called(&["title", "name", "headline"]));
        let is_link = near().any(|step| step.tag() == "a");
        let is_own = reading.distinct_values() * 2 > reading.values.len()
            && reading.values.len() * 2 > list.records.sample().count();
        let length = reading.values.iter().map(String::len).sum::<usize>() / reading.values.len().max(1);
        let is_in_table = list.model.tag() == "tr" && names::column_heading(spot.element, list.model).is_some();
        (is_own
            && !is_in_table
            && !reading.is_list
            && (is_heading || is_called_title || is_link)
            && !types::is_amount(&spot.value()))
        .then_some((is_heading, is_called_title, length.min(80)))
    };
    (0..columns.len())
        .rev()
        .filter_map(|number| Some((merit(&columns[number])?, number)))
        .max_by_key(|(merit, _)| *merit)
        .map(|(_, number)| number)
}
