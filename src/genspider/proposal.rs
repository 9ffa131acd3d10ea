//! With no examples: the page's main repeated record, and the fields in it that a person would want.

use foldhash::{HashMap, HashSet};

use super::field::{self, Spot};
use super::records::{Records, elements, is_furniture, is_property_row};
use super::selector_candidates::{self, classes, given_names};
use super::{Field, Plan, Source, Template, child_elements, later_elements, lineage, names, subtree, types};
use crate::document::{Document, Node};
use crate::parse::LinkBase;

const RECORD_TAGS: [&str; 11] = ["a", "article", "details", "div", "dl", "dt", "figure", "h2", "h3", "li", "section"];
/// How many kinds of repeated element are examined.
const MAX_KINDS: usize = 40;
const MAX_FIELDS: usize = 12;
/// Text beyond this in one record does not make a list more likely to be the main one.
const ENOUGH_TEXT: usize = 400;
/// A list with less of the page's text than this is beside the point of the page.
const LEAST_SHARE: f64 = 0.4;

pub fn plan(document: &Document, links: &LinkBase) -> Plan {
    let page_text = content_length(document.root());
    let mut lists: Vec<_> =
        repeated_elements(document).into_iter().filter_map(|model| rate(model, page_text)).collect();
    lists.sort_by(|a, b| b.0.total_cmp(&a.0));
    lists.into_iter().take(3).find_map(|(_, peers)| list_plan(&peers, links)).unwrap_or_else(|| page_plan(document))
}

/// One of each kind of element that occurs several times, those with the most inside them first.
fn repeated_elements(document: &Document) -> Vec<Node<'_>> {
    let mut kinds: HashMap<_, Vec<Node<'_>>> = HashMap::default();
    for element in subtree(document.root()) {
        if RECORD_TAGS.contains(&element.name()) || element.name() == "tr" || element.name().contains('-') {
            let parent_class = element.parent().and_then(|parent| classes(parent).into_iter().next());
            let name = given_names(element).into_iter().next();
            kinds.entry((element.name(), element.ancestors().count(), name, parent_class)).or_default().push(element);
        }
    }
    let mut kinds: Vec<_> = kinds.into_values().filter(|kind| kind.len() > 1).collect();
    kinds.retain(|kind| !is_furniture(kind[kind.len() / 2]));
    let weight = |kind: &[Node<'_>]| kind.iter().map(|element| element.descendants().len().min(30) + 3).sum::<usize>();
    kinds.sort_by_cached_key(|kind| (std::cmp::Reverse(weight(kind)), kind[0].id()));
    kinds.iter().take(MAX_KINDS).map(|kind| kind[kind.len() / 2]).collect()
}

/// The length of the text outside a page's furniture.
fn content_length(root: Node<'_>) -> usize {
    let is_content = |parent: Node<'_>| !matches!(parent.name(), "script" | "style") && !is_furniture(parent);
    let texts = root.descendants().filter(|node| node.is_text()).map(|node| (node, node.text().len()));
    texts.filter(|(node, length)| *length > 0 && node.parent().is_some_and(is_content)).map(|(_, length)| length).sum()
}

fn parts<'d>(records: &Records<'d>, record: Node<'d>) -> Vec<Node<'d>> {
    if records.have_trailers() { records.parts(record) } else { vec![record] }
}

/// How likely the elements like `model` are to be what the page is for.
fn rate(model: Node<'_>, page_text: usize) -> Option<(f64, Records<'_>)> {
    let peers = Records::like(model);
    let lengths: Vec<usize> =
        peers.sample().map(|record| parts(&peers, record).iter().map(|part| part.text().len()).sum()).collect();
    let count = peers.members.len() as f64;
    let total = |limit: usize| {
        lengths.iter().map(|length| limit.min(*length)).sum::<usize>() as f64 * count / lengths.len() as f64
    };
    let spots = spots(&parts(&peers, model));
    let kind = |spot: &Spot<'_>| {
        let column =
            lineage(spot.element).take_while(|node| *node != model).find(|node| node.name() == "td").map(Node::id);
        (spot.element.name().to_owned(), spot.element.attr("class").map(String::from), spot.attribute.clone(), column)
    };
    let variety = spots.iter().map(kind).collect::<HashSet<_>>().len().min(5);
    let is_main = total(usize::MAX) >= LEAST_SHARE * page_text as f64
        && !is_property_row(model)
        && !divides_an_article(&peers, &lengths);
    // Of a card and the bare wrapper around it, the card is the better record.
    let naming = if given_names(model).is_empty() { 1.0 } else { 1.05 };
    let score = total(ENOUGH_TEXT) * variety as f64 * count.ln() * naming;
    (count >= 2.0 && variety >= 2 && is_main).then_some((score, peers))
}

/// Whether repeated elements, with texts of these `lengths`, are the blocks of one text rather than records.
fn divides_an_article(peers: &Records<'_>, lengths: &[usize]) -> bool {
    let (count, total) = (lengths.len(), lengths.iter().sum::<usize>());
    let holding = |test: fn(Node<'_>) -> bool| peers.sample().filter(|record| subtree(*record).any(test)).count();
    let is_linked_title = |node: Node<'_>| node.name() == "a" && lineage(node).take(3).any(names::is_heading);
    let is_long_winded = total > count * ENOUGH_TEXT && peers.members[0].name() != "dt";
    let is_lopsided = lengths.iter().any(|length| length * (count + 1) > total * 3 && length * 2 > total);
    holding(|node| node.name() == "h1") == 1 || is_lopsided || is_long_winded && holding(is_linked_title) * 2 < count
}

/// The values in a record: each stretch of text, link, picture and time.
fn spots<'d>(parts: &[Node<'d>]) -> Vec<Spot<'d>> {
    let mut found = Vec::new();
    // The element whose text was taken last.
    let mut taken: Option<Node<'d>> = None;
    for element in parts.iter().flat_map(|part| subtree(*part)).take(300) {
        if lineage(element)
            .any(|node| matches!(node.name(), "script" | "style" | "button" | "svg" | "math" | "select" | "noscript"))
        {
            continue;
        }
        let has =
            |name: &&str| element.attr(name).is_some_and(|value| !value.is_empty() && !value.starts_with("data:"));
        let attribute = |names: &[&str]| {
            names.iter().copied().find(has).map(|name| Spot { element, attribute: Some(name.to_owned()) })
        };
        if let Some(exact) = attribute(&["datetime", "content"]) {
            found.push(exact);
        } else if !taken.is_some_and(|outer| outer.contains(element)) && is_one_text(element) {
            // A title that is cut short is often whole in the tooltip.
            let start = element.text().trim_end_matches(['.', '…', ' ']).to_owned();
            let is_whole = |title: &Spot<'_>| title.read(element).is_some_and(|title| title.starts_with(&start));
            found.push(
                attribute(&["title"]).filter(|title| is_whole(title)).unwrap_or(Spot { element, attribute: None }),
            );
            taken = Some(element);
        }
        found.extend(match element.name() {
            "a" => attribute(&["href"]),
            "img" => attribute(&["data-src", "src"]),
            _ => None,
        });
    }
    found
}

/// Whether an element's text is one value, and not several fields side by side.
fn is_one_text(element: Node<'_>) -> bool {
    let length = element.text().len();
    let own_length: usize = element.children().filter(|child| child.is_text()).map(|child| child.text().len()).sum();
    let parts: Vec<_> = child_elements(element).filter(|child| !child.text().is_empty()).collect();
    let is_named = |node: Node<'_>| !given_names(node).is_empty();
    let is_block = |node: Node<'_>| matches!(node.name(), "div" | "p" | "ul" | "time") || names::is_heading(node);
    let is_wrapper = |node: Node<'_>| node.name() != "a" && child_elements(node).nth(1).is_none();
    let is_prose = own_length > 40 || parts.first().is_some_and(|first| first.name() == "p" && !is_named(*first));
    match element.name() {
        _ if length == 0 => false,
        "dd" | "td" if is_prose => true,
        _ if parts.iter().any(|part| is_block(*part)) => false,
        "a" | "dt" | "td" | "th" | "h2" | "h3" | "h4"
            if parts.len() == 1 && (own_length > 0 || is_wrapper(parts[0])) =>
        {
            true
        }
        _ => is_prose || own_length > 0 && !parts.iter().any(|part| is_named(*part)),
    }
}

fn list_plan(peers: &Records<'_>, links: &LinkBase) -> Option<Plan> {
    let mut by_size: Vec<_> = peers.sample().map(|record| (spots(&parts(peers, record)), record)).collect();
    by_size.sort_by_key(|(spots, _)| spots.len());
    // A full record shows the optional fields, but the very fullest may be an oddity.
    let (mut spots, model) = by_size.swap_remove(by_size.len() * 3 / 4);
    let (hook, records) = peers.selector(model).filter(|(_, records)| records.members.len() > 1)?;
    // Texts come before links, and a heading's link before the others.
    let is_in_heading = |spot: &Spot<'_>| lineage(spot.element).take(3).any(names::is_heading);
    let is_blank_link = |spot: &Spot<'_>| spot.holds_link() && spot.element.text().is_empty();
    spots.sort_by_key(|spot| {
        (spot.holds_link(), spot.element.name() == "img", !is_in_heading(spot), is_blank_link(spot))
    });
    let is_label = |element: Node<'_>| later_elements(element).next().and_then(selector_candidates::label).is_some();
    spots.retain(|spot| spot.element == model || spot.element.name() == "th" || !is_label(spot.element));

    let mut fields: Vec<Field> = Vec::new();
    let mut columns = Vec::new();
    let mut listed: Vec<Node<'_>> = Vec::new();
    for spot in spots {
        let is_extra_link = spot.holds_link() && fields.iter().any(|field| field.name == names::of_link(&spot));
        let is_page_link =
            || spot.read(spot.element).is_some_and(|link| !link.starts_with('#') && links.link(&link).is_ok());
        let is_listed = listed.iter().any(|list| list.contains(spot.element));
        if is_extra_link
            || is_listed
            || spot.holds_link() && !is_page_link()
            || !spot.holds_link() && fields.len() >= MAX_FIELDS
        {
            continue;
        }
        let Some(reading) = field::read(&records, model, &spot, !spot.holds_link()) else { continue };
        let is_constant = reading.values.len() > 1 && reading.values.iter().all(|value| *value == reading.values[0]);
        let is_wording = is_constant
            && (spot.holds_link()
                || spot.element.name() == "a"
                || given_names(spot.element).is_empty()
                || reading.values[0].ends_with(':'));
        // Only a name can tell an optional field from an accident of one record's markup.
        let rarest = if given_names(spot.element).is_empty() { 2 } else { 4 };
        if is_wording || reading.values.len() * rarest < records.sample().count() || columns.contains(&reading.values) {
            continue;
        }
        if reading.is_list {
            listed.extend(spot.element.ancestors().find(|above| above.name() != "li").filter(|list| *list != model));
        }
        let name = names::of_spot(&spot, model, &reading, &fields);
        let typed = match spot.holds_link() {
            true => Some(types::URL),
            false => types::infer(&name, &reading.values, false, types::language(model.document())),
        };
        fields.push(Field { is_list: reading.is_list, typed, ..Field::new(&name, reading.source) });
        columns.push(reading.values);
    }
    (fields.len() > 1).then_some(Plan { each: Some(Source::Css(hook.css)), fields, follow: None })
}

/// One item that describes the page.
fn page_plan(document: &Document) -> Plan {
    let mut plan = Template::Basic.starter();
    let extras = [("heading", "h1", ""), ("description", "meta[name=description]", "::attr(content)")];
    for (name, css, ending) in extras {
        if !elements(css, document.root()).is_empty() {
            plan.fields.push(Field::new(name, Source::Css(format!("{css}{ending}"))));
        }
    }
    plan
}
