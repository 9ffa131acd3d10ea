//! With no examples: which of a page's repeated elements are what the page is for, if any are.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::counterparts::{Part, Spot};
use super::page::{Element, Page};
use super::records::{Records, header_row, is_header_row, is_property_row};
use super::regions::Region;
use super::signs::Signs;
use super::{spots, subject};
use crate::article::Article;

const RECORD_TAGS: [&str; 17] = [
    "p",
    "a",
    "article",
    "blockquote",
    "details",
    "div",
    "dl",
    "dt",
    "figure",
    "form",
    "h2",
    "h3",
    "h4",
    "li",
    "section",
    "table",
    "tr",
];
/// How many kinds of repeated element are examined, and how many records of each.
const MAX_KINDS: usize = 60;
const SAMPLE_SIZE: usize = 12;
/// Text beyond this in one record does not make a list more likely to be the main one.
const ENOUGH_TEXT: usize = 250;

/// A kind of repeated element, and what speaks for it.
pub struct Rated<'p> {
    pub records: Records<'p>,
    /// A typical record, and a full one, which shows the optional fields.
    pub model: Element<'p>,
    score: f64,
    /// How many fields most records have, each with values of its own.
    pub variety: usize,
    pub signs: Signs,
    /// Its share of the text of the page's content, where the text of other links does not count.
    pub share: f64,
    /// How much of its text is in what `article()` takes for the main content, from 0 to 1.
    pub in_article: f64,
}

impl<'p> Rated<'p> {
    /// Whether these are rows or sections, with little in them but several records of the `inner` list each.
    fn only_groups(&self, inner: &Rated<'p>) -> bool {
        let is_inside =
            |record: &&Element<'p>| self.records.parts(self.model).iter().any(|part| part.contains(**record));
        let inside = || inner.records.members.iter().filter(is_inside).map(|record| inner.records.text_length(*record));
        inner.variety > 1
            && inner.records.len() > self.records.len() * 2
            && inner.score > self.score * 0.1
            && inside().sum::<usize>() * 10 > self.records.text_length(self.model) * 7
    }
}

/// The likeliest lists, best first; none if the page is about one thing.
pub fn candidates(pages: &[Page]) -> Vec<Rated<'_>> {
    let page = &pages[0];
    let content =
        page.root().subtree().filter(|element| element.own_length() > 0 && element.region() != Region::Boilerplate);
    let page_text = content.filter(|element| !is_link_text(*element)).map(Element::own_length).sum();
    let article = Article::of(page.document.root());
    let mut lists: Vec<Rated<'_>> = Vec::new();
    for model in repeated_elements(page) {
        // Kinds differ in details, and the same list is found from each.
        if !lists.iter().any(|list| list.records.has(model) && list.model.style() == model.style()) {
            lists.extend(rate(Records::like(model, &pages[..1]), page_text, &article));
        }
    }
    let groups: Vec<_> = lists.iter().map(|outer| lists.iter().any(|inner| outer.only_groups(inner))).collect();
    lists.iter_mut().zip(groups).filter(|(_, is_group)| *is_group).for_each(|(list, _)| list.score *= 0.3);
    lists.sort_by(|a, b| b.score.total_cmp(&a.score));
    for Rated { records, model, score, variety, signs, share, in_article } in lists.iter().take(8) {
        let (count, tag, classes) = (records.len(), model.tag(), model.attr("class").unwrap_or_default());
        log::debug!(
            "{count} of <{tag} class={classes:?}> score {score:.0}: {variety} fields, share {share:.2}, in the article {in_article:.2}, {:?}, {signs:?}",
            model.region()
        );
    }
    let has_other_subject = lists.first().is_some_and(|best| subject::is_beside_the_point(best, page, &article));
    if has_other_subject { Vec::new() } else { lists }
}

/// One of each kind of element that occurs several times, those with the most inside them first.
fn repeated_elements(page: &Page) -> Vec<Element<'_>> {
    let mut kinds: HashMap<_, Vec<Element<'_>>> = HashMap::default();
    for element in page.root().subtree().filter(|element| element.text_length() > 0) {
        let is_header = element.tag() == "tr" && is_header_row(element);
        if RECORD_TAGS.contains(&element.tag()) && !is_header || element.tag().contains('-') {
            let first_class = |element: Element<'_>| element.classes().next().map(|class| class.name.clone());
            let cells = if element.tag() == "tr" { element.children().count() } else { 0 };
            let kind =
                (element.tag(), element.depth(), first_class(element), element.parent().and_then(first_class), cells);
            kinds.entry(kind).or_default().push(element);
        }
    }
    let mut kinds: Vec<_> = kinds.into_values().filter(|kind| kind.len() > 1).collect();
    kinds.sort_by_cached_key(|kind| {
        let size =
            |element: &Element<'_>| element.subtree().len().min(30) + element.text_length().min(ENOUGH_TEXT) / 8 + 3;
        let weight = kind.iter().map(size).sum::<usize>() as f64 * kind[kind.len() / 2].region().weight();
        (Reverse(weight as usize), kind[0].index)
    });
    kinds.iter().take(MAX_KINDS).map(|kind| kind[kind.len() / 2]).collect()
}

fn rate<'p>(records: Records<'p>, page_text: usize, article: &Article) -> Option<Rated<'p>> {
    let sample: Vec<_> =
        records.spread(SAMPLE_SIZE).map(|record| (record, spots::of_record(&records, record))).collect();
    let (first, size) = (sample.first().filter(|_| records.len() > 1)?.0, sample.len() as f64);
    let share_that = |test: &dyn Fn(Element<'_>, &[Spot<'_>]) -> bool| {
        sample.iter().filter(|(record, spots)| test(*record, spots)).count() as f64 / size
    };
    let signs = Signs::of(&records, &sample);

    let typicality = |record: Element<'_>| {
        sample.iter().map(|(other, _)| record.shape().likeness(other.shape())).sum::<f64>() / size
    };
    let best_typicality = sample.iter().map(|(record, _)| typicality(*record)).fold(0.0, f64::max);
    let mut typical: Vec<_> = sample.iter().filter(|(record, _)| typicality(*record) > best_typicality - 0.1).collect();
    typical.sort_by_key(|(_, spots)| spots.len());
    let (model, model_spots) = typical.get(typical.len() * 3 / 4)?;

    let lengths: Vec<_> = records.members.iter().map(|record| records.text_length(*record)).collect();
    let in_article =
        sample.iter().map(|(record, _)| f64::from(article.share_of_content(record.node()))).sum::<f64>() / size;
    let mut seen = HashSet::default();
    let distinct =
        records.members.iter().zip(&lengths).filter(|(record, length)| seen.insert((record.squeezed_text(), **length)));
    let text: f64 = distinct
        .map(|(record, length)| record.region().weight().max(in_article * 0.4) * (ENOUGH_TEXT.min(*length) + 30) as f64)
        .sum();
    let variety = variety(&sample);
    let is_nested = |record: Element<'p>| record.lineage().skip(1).any(|above| records.has(above));

    let listed: usize = lengths.iter().sum();
    let unlinked: usize =
        records.members.iter().flat_map(|record| records.parts(*record)).map(Element::unlinked_length).sum();
    let is_bare_links = variety < 2 && !signs.pictures && !signs.dates && unlinked * 5 < listed;
    let is_above_the_title = || {
        model.page.root().subtree().find(|element| element.tag() == "h1").is_some_and(|title| model.index < title.index)
    };
    let is_menu = is_bare_links
        && (in_article < 0.5 && listed < records.len() * 30
            || is_above_the_title()
            || listed < records.len() * 20 && records.len() < 30)
        || in_article < 0.5
            && variety < 3
            && (model.region() == Region::Boilerplate || unlinked * 3 < listed && holds_a_list(model_spots));
    let has_header = first.tag() == "tr" && header_row(first).is_some();
    let bonus = |has: bool, factor: f64| if has { factor } else { 1.0 };
    let score = text
        * (seen.len() as f64).min(20.0).ln_1p()
        * (variety.min(4) as f64 + 0.1 * variety.min(8) as f64)
        * best_typicality.powi(2)
        // `article()` often prefers a shop's essay to its goods.
        * (if signs.prices { 0.5 } else { 0.3 } + in_article)
        * bonus(signs.prices, 2.5)
        * bonus(signs.dates, 1.5)
        * bonus(signs.links, 1.5)
        * bonus(signs.pictures, 1.2)
        * bonus(has_header, 1.5)
        * bonus(is_bare_links, 0.4)
        * bonus(signs.copies, 0.3)
        * bonus(records.len() < 3, 0.5)
        * bonus(share_that(&|_, spots| spots.iter().any(|spot| spot.element.text().ends_with('?'))) > 0.7, 0.3)
        * bonus(holds_a_list(model_spots), 0.4)
        * bonus(records.sample().any(is_nested), 0.6);
    let is_list = variety + usize::from(signs.links || signs.dates && records.len() > 3) > 1
        && !is_menu
        && (first.tag() != "p" || signs.dates || variety > 2)
        && (has_header || !is_property_row(first) || records.len() >= 30)
        && !is_lopsided(&records, &lengths);
    let (model, share) = (*model, listed as f64 / (page_text.max(unlinked) - unlinked + listed).max(1) as f64);
    is_list.then(|| Rated { records: records.clone(), model, score, variety, signs, share, in_article })
}

fn is_link_text(element: Element<'_>) -> bool {
    element.lineage().take(3).any(|above| above.tag() == "a")
}

/// What the spots of one field have in common.
fn kind_of(spot: &Spot<'_>) -> impl std::hash::Hash + Eq + use<> {
    let element = spot.element;
    let class = |element: Element<'_>| element.classes().next().map(|class| class.name.clone());
    let column = element.lineage().take(4).find(|step| matches!(step.tag(), "td" | "th")).map(Element::position);
    (
        element.tag().to_owned(),
        class(element),
        element.parent().and_then(class).filter(|_| class(element).is_none() && column.is_none()),
        column,
        spot.part.clone(),
    )
}

fn variety(sample: &[(Element<'_>, Vec<Spot<'_>>)]) -> usize {
    let mut columns: HashMap<_, Vec<(Element<'_>, String)>> = HashMap::default();
    for (record, spots) in sample {
        for spot in spots.iter().filter(|spot| !spot.part.is_link()) {
            let column = columns.entry(kind_of(spot)).or_default();
            match column.last_mut() {
                Some((last, _)) if last == record => {}
                _ => column.push((*record, spot.value())),
            }
        }
    }
    let varies = |column: &&Vec<(Element<'_>, String)>| column.iter().any(|(_, value)| *value != column[0].1);
    let common = columns.values().filter(|column| column.len() * 3 >= sample.len() * 2).filter(varies);
    common.map(|column| column.iter().map(|(_, value)| value).collect::<Vec<_>>()).collect::<HashSet<_>>().len()
}

/// Whether most of a record's values are repeats of the same fields, as in a row of cards or a section of links.
fn holds_a_list(spots: &[Spot<'_>]) -> bool {
    let texts: Vec<_> = spots.iter().filter(|spot| spot.part == Part::Text).collect();
    let mut kinds: HashMap<_, (usize, usize)> = HashMap::default();
    for spot in &texts {
        let (count, length) = kinds.entry(kind_of(spot)).or_default();
        (*count, *length) = (*count + 1, *length + spot.element.text_length());
    }
    let repeated: usize = kinds.values().filter(|(count, _)| *count > 2).map(|(_, length)| length).sum();
    repeated * 10 > texts.iter().map(|spot| spot.element.text_length()).sum::<usize>() * 8
}

/// Whether one of a few elements has nearly all the text, as among the blocks of a layout.
fn is_lopsided(records: &Records<'_>, lengths: &[usize]) -> bool {
    let has_title = |record: &&Element<'_>| record.subtree().any(|inner| inner.tag() == "h1");
    let (total, longest) = (lengths.iter().sum::<usize>(), lengths.iter().copied().max().unwrap_or(0));
    let are_alike = records.sample().all(|record| record.shape().likeness(records.members[0].shape()) > 0.6);
    !are_alike
        && (longest * 10 > total * 7 || records.len() < 8 && records.members.iter().filter(has_title).count() == 1)
}
