//! What most of a list's records have, which tells goods, stories and posts from the blocks of a layout.

use foldhash::HashSet;

use super::counterparts::Spot;
use super::page::Element;
use super::records::Records;
use super::{designs, names, types};

/// How many of a record's links are compared with another's.
const MAX_LINKS: usize = 4;

#[derive(Debug)]
pub struct Signs {
    pub prices: bool,
    pub dates: bool,
    pub pictures: bool,
    /// Authors, or other people.
    pub people: bool,
    /// Links that differ from those of the other records.
    pub links: bool,
    /// Such a link that stands for the whole record, unlike one in a sentence.
    pub title_links: bool,
    /// Each is there twice in a row, for narrow screens and for wide ones.
    pub copies: bool,
}

impl Signs {
    /// `sample` has some of the records, each with its values.
    pub fn of<'p>(records: &Records<'p>, sample: &[(Element<'p>, Vec<Spot<'p>>)]) -> Signs {
        let is_most = |count: usize| count * 10 > sample.len() * 6;
        let most_have = |test: fn(Element<'p>) -> bool| {
            is_most(sample.iter().filter(|(_, spots)| spots.iter().any(|spot| test(spot.element))).count())
        };
        let links = sample.iter().map(|(record, _)| links_of(records, *record)).filter(|links| !links.is_empty());
        let title_links = sample.iter().filter_map(|(record, spots)| title_link(records, *record, spots)?.link());
        let is_copy = |pair: &&[Element<'p>]| {
            let title = |record| designs::headline_of(records, record).map(Element::squeezed_text);
            let links = |record| links_of(records, record).into_iter().collect::<HashSet<_>>();
            title(pair[0]).is_some() && title(pair[0]) == title(pair[1]) && links(pair[0]) == links(pair[1])
        };
        let first = &records.members[..records.len().min(11)];
        Signs {
            prices: most_have(is_price),
            dates: most_have(is_date),
            pictures: most_have(|element| element.tag() == "img"),
            people: most_have(|element| element.lineage().take(3).any(|step| step.is_called(&names::PEOPLE))),
            links: is_most(links.collect::<HashSet<_>>().len()),
            title_links: is_most(title_links.collect::<HashSet<_>>().len()),
            copies: (4..=6).contains(&first.windows(2).filter(is_copy).count()) && first.len() > 7,
        }
    }
}

fn is_price(element: Element<'_>) -> bool {
    element.text_length() < 40 && element.text().split(' ').any(types::is_money) || element.is_called(&["price"])
}

fn is_date(element: Element<'_>) -> bool {
    element.tag() == "time"
        || element.is_called(&["date", "time", "timestamp"])
        || element.text_length() < 120 && types::has_date(element.text())
}

fn links_of<'p>(records: &Records<'p>, record: Element<'p>) -> Vec<String> {
    let links = records.contents(record).into_iter().filter(|inner| inner.tag() == "a");
    links.filter_map(|link| link.attr("href")).filter(|href| !href.starts_with('#')).take(MAX_LINKS).collect()
}

/// The link on a record's headline or its picture, the one with which it starts, or one on a line of its own.
fn title_link<'p>(records: &Records<'p>, record: Element<'p>, spots: &[Spot<'p>]) -> Option<Element<'p>> {
    let values = spots.iter().map(|spot| spot.element).take(8);
    let on_value = designs::headline_of(records, record).into_iter().chain(values).find_map(designs::link_of);
    let is_leading = |link: &Element<'p>| {
        link.tag() == "a" && link.link().is_some() && record.squeezed_text().starts_with(link.squeezed_text())
    };
    on_value.or_else(|| record.subtree().take(40).find(is_leading))
}
