//! What a conversion can learn from where its value was found.

use std::collections::HashMap;

use url::Url;

use super::data::{self, Element};
use super::scope::Scope;
use crate::document::Node;
use crate::parse::{self, Custom, Evidence, Surroundings};

/// Where a text comes from, as far as the spider file tells.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// A selector that reads no attribute.
    Text,
    /// An attribute or JSON. A plain `json` query gives its last key, which may name a CSV column.
    Data(Option<&'a str>),
    Unknown,
}

/// The place of a value that is being converted.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub scope: &'a Scope<'a>,
    pub origin: Origin<'a>,
    /// The value itself, if it is an element.
    pub element: Option<&'a Element>,
    pub year: Option<i32>,
}

impl<'a> Place<'a> {
    pub fn new(scope: &'a Scope<'a>, origin: Origin<'a>, year: Option<i32>) -> Self {
        Self { scope, origin, element: None, year }
    }

    fn html_root(&self) -> Option<Node<'a>> {
        let page = self.scope.context.page.filter(|page| page.format == parse::Format::Html)?;
        Element::of(page.root()).map(Element::node)
    }
}

impl Surroundings for Place<'_> {
    fn resolve(&self, link: &str) -> Option<Url> {
        self.scope.context.resolve(link)
    }

    fn year(&self) -> Option<i32> {
        self.year
    }
}

impl Evidence for Place<'_> {
    fn column(&self, number: &str) -> Option<Custom> {
        let name = if let Origin::Data(name) = self.origin { name } else { None };
        let records = self.scope.chain().filter_map(Scope::own_record);
        let csv_page = self.scope.context.page.filter(|page| !page.is_markup()).and_then(|page| page.parsed_root());
        records
            .chain(csv_page)
            .filter(|_| self.element.is_none())
            .find_map(|rows| data::column_custom(rows, name, number))
    }

    fn language(&self) -> Option<Custom> {
        let own = match (self.element, self.origin) {
            (Some(element), _) => Some(element.start_tag()).filter(|_| !element.is_xml),
            (None, Origin::Data(_)) => return None,
            (None, Origin::Text | Origin::Unknown) => {
                self.scope.subject().and_then(Element::of).map(Element::start_tag)
            }
        };
        let around = own.into_iter().flat_map(|node| [node].into_iter().chain(node.ancestors()));
        let html = std::iter::once_with(|| self.html_root()?.children().find(|node| node.is_element())).flatten();
        Custom::of_language(&around.chain(html).find_map(|node| node.attr("lang").or_else(|| node.attr("xml:lang")))?)
    }

    fn is_shown(&self, number: &str) -> Option<bool> {
        if let Some(element) = self.element {
            return Some(!element.is_xml && element.start_tag().name() != "script");
        }
        let (Origin::Text | Origin::Unknown, Some(page), Some(root)) =
            (self.origin, self.scope.context.page, self.html_root())
        else {
            return Some(false);
        };
        match page.two_way_numbers.get_or_init(|| count_two_way_numbers(root)).get(number) {
            None => Some(false),
            Some(excess) => (*excess <= 0 || matches!(self.origin, Origin::Text)).then_some(true),
        }
    }
}

/// Each number that the page shows and that reads two ways, with how many more times its source has it.
fn count_two_way_numbers(root: Node) -> HashMap<String, i64> {
    let mut excess = HashMap::new();
    let is_shown = |node: &Node| !node.parent().is_some_and(|parent| matches!(parent.name(), "script" | "style"));
    for text in root.descendants().filter(is_shown).filter_map(Node::as_text) {
        parse::two_way_numbers(&text).for_each(|number| *excess.entry(number.to_owned()).or_default() -= 1);
    }
    // A number may also be spread over several elements.
    parse::two_way_numbers(&root.text()).for_each(|number| _ = excess.entry(number.to_owned()).or_default());
    for number in parse::two_way_numbers(root.document().source()) {
        excess.get_mut(number).into_iter().for_each(|count| *count += 1);
    }
    excess
}
