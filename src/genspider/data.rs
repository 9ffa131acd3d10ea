//! Plans for responses that are data already: JSON, CSV and XML feeds.

use foldhash::HashMap;
use serde_json::Value;
use url::Url;

use super::text::{comparable, is_plain, snake_case};
use super::{Doubt, Evidence, Example, Field, Plan, Source, Unsuited, names, paging, types, was_requested_as};
use crate::document::{Document, Match, Node, Query, Syntax, decode};
use crate::model::Response;
use crate::parse::json;

const MAX_FIELDS: usize = 40;
/// How many levels of objects are searched for the fields of a record.
const MAX_DEPTH: usize = 4;
/// How many are searched for the records.
const MAX_LIST_DEPTH: usize = 14;

/// A value that records have, as its name, its source and its text in each.
struct Column {
    name: String,
    source: Source,
    values: Vec<String>,
    /// Whether the values are texts, which may stand for something else.
    is_text: bool,
    is_list: bool,
}

#[derive(Default)]
pub struct Columns(Vec<Column>);

impl Columns {
    fn add(&mut self, name: &str, source: Source, value: String) -> Option<&mut Column> {
        let at = self.0.iter().position(|column| column.source == source).unwrap_or(self.0.len());
        if at == self.0.len() && at < 10 * MAX_FIELDS {
            self.0.push(Column { name: snake_case(name), source, values: Vec::new(), is_text: true, is_list: false });
        }
        let column = self.0.get_mut(at)?;
        column.values.extend((!value.is_empty()).then_some(value));
        Some(column)
    }

    pub fn of_json(records: &[&Value]) -> Columns {
        let mut columns = Columns::default();
        for record in records {
            let mut inner = Vec::new();
            leaves(record, &mut Vec::new(), &mut inner);
            // `@type` and `__typename` describe the data, and are not part of it.
            let is_data =
                |path: &[&str]| !path.last().is_some_and(|key| matches!(*key, "@type" | "@context" | "__typename"));
            for (path, value) in inner.into_iter().filter(|(path, _)| is_data(path)) {
                if let Some(column) = columns.add(&path.join(" "), Source::Json(jmespath(&path)), scalar_text(value)) {
                    column.is_text &= value.is_string() || value.is_null();
                }
            }
        }
        columns
    }

    /// The values of each column.
    pub fn values(&self) -> impl Iterator<Item = &[String]> {
        self.0.iter().map(|column| column.values.as_slice())
    }

    /// The column that has an example as a whole value.
    fn holding(&self, example: &Example) -> Option<&Column> {
        self.0.iter().find(|column| column.values.iter().any(|value| is_same_value(&example.text, value)))
    }

    /// Whether each example is a whole value of some column.
    pub fn holds(&self, examples: &[Example]) -> bool {
        examples.iter().all(|example| self.holding(example).is_some())
    }

    /// The columns that hold the examples, or with none, all of them.
    pub fn fields(&self, examples: &[Example]) -> Result<Vec<Field>, Unsuited> {
        let mut fields = Vec::new();
        for example in examples {
            let wanted = comparable(&example.text);
            let has_part = |column: &&Column| column.values.iter().any(|value| comparable(value).contains(&wanted));
            let column = self.holding(example).or_else(|| self.0.iter().find(has_part));
            fields.push(column.ok_or_else(|| Unsuited::not_found(example))?.field(&example.field));
        }
        for column in self.0.iter().take(if examples.is_empty() { MAX_FIELDS } else { 0 }) {
            fields.push(
                column.field(&names::unused(if column.name.is_empty() { "value" } else { &column.name }, &fields)),
            );
        }
        if fields.is_empty() { Err(Unsuited::NoRecords) } else { Ok(fields) }
    }
}

impl Column {
    fn field(&self, name: &str) -> Field {
        let are_paths =
            !self.values.is_empty() && self.values.iter().all(|value| value.starts_with('/') && !value.contains(' '));
        let typed = if are_paths { Some(types::URL) } else { types::infer(name, &self.values, false, None) };
        Field { typed: typed.filter(|_| self.is_text), is_list: self.is_list, ..Field::new(name, self.source.clone()) }
    }
}

/// Text as itself, null as nothing, and anything else as JSON.
pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Whether data holds what a page shows, as `1299.5` does `$1,299.50`.
pub fn is_same_value(shown: &str, held: &str) -> bool {
    let is_same_amount = || held.parse::<f64>().ok().is_some_and(|held| types::amounts(shown).contains(&held));
    held.len() < shown.len() * 4 + 40 && (comparable(shown) == comparable(held) || is_same_amount())
}

/// A list of objects in a JSON document.
pub struct JsonList<'v> {
    /// In JMESPath.
    pub path: String,
    pub records: Vec<&'v Value>,
}

impl<'v> JsonList<'v> {
    /// Every list of objects, outermost first. Those under the same key of another list's objects count as one.
    pub fn all_in(json: &'v Value) -> Vec<JsonList<'v>> {
        let mut lists = Vec::new();
        let mut level = vec![(String::new(), vec![json])];
        for _ in 0..MAX_LIST_DEPTH {
            let mut next = Vec::new();
            for (path, values) in level {
                let arrays = values.iter().filter_map(|value| value.as_array());
                let records: Vec<_> = arrays.flatten().filter(|element| element.is_object()).collect();
                if !records.is_empty() {
                    next.push((format!("{path}[]"), records.clone()));
                    let flatten = if path.contains("[]") {
                        "[]"
                    } else if path.is_empty() {
                        "@"
                    } else {
                        ""
                    };
                    lists.push(JsonList { path: format!("{path}{flatten}"), records });
                }
                let mut members: indexmap::IndexMap<&str, Vec<&Value>, foldhash::fast::RandomState> =
                    Default::default();
                for (key, value) in values.iter().filter_map(|value| value.as_object()).flatten() {
                    if value.is_object() || value.is_array() {
                        members.entry(key).or_default().push(value);
                    }
                }
                let dot = if path.is_empty() { "" } else { "." };
                next.extend(
                    members.into_iter().map(|(key, values)| (format!("{path}{dot}{}", jmespath(&[key])), values)),
                );
            }
            level = next;
        }
        lists
    }

    /// The longest list that has each example as a whole value.
    pub fn holding(json: &'v Value, examples: &[Example]) -> Option<JsonList<'v>> {
        let holds = |list: &JsonList<'_>| Columns::of_json(&list.records).holds(examples);
        JsonList::all_in(json).into_iter().filter(holds).rev().max_by_key(|list| list.records.len())
    }
}

/// The records are the list that has the examples, or else the longest; failing one, the document is the only record.
fn records_of<'v>(json: &'v Value, examples: &[Example]) -> Option<JsonList<'v>> {
    let longest = || {
        let outer = JsonList::all_in(json).into_iter().filter(|list| !list.path.contains("[]"));
        outer.rev().max_by_key(|list| list.records.len())
    };
    match examples {
        [] => longest(),
        _ => JsonList::holding(json, examples)
            .or_else(|| longest().filter(|_| !Columns::of_json(&[json]).holds(examples))),
    }
}

pub fn json_plan(json: &Value, examples: &[Example]) -> Result<Plan, Unsuited> {
    if json.as_array().is_some_and(Vec::is_empty) {
        return Err(Unsuited::NoRecords);
    }
    let list = records_of(json, examples);
    let columns = list.as_ref().map_or_else(|| Columns::of_json(&[json]), |list| Columns::of_json(&list.records));
    Ok(Plan { fields: columns.fields(examples)?, each: list.map(|list| Source::Json(list.path)), ..Plan::default() })
}

/// Like [`json_plan`], and goes on to the next page. A guess at how is kept unless a look at that page disproves it.
pub fn api_plan(evidence: &Evidence, examples: &[Example]) -> Result<Plan, Unsuited> {
    let read = |page: &Response| {
        json::parse(&decode(&page.body, page.content_type(), Syntax::Text).0).map_err(Unsuited::unreadable)
    };
    let (page, json) = (&evidence.pages[0], read(&evidence.pages[0])?);
    let mut plan = json_plan(&json, examples)?;
    let Some(list) = records_of(&json, examples) else { return Ok(plan) };
    let is_more = |next: &Response| {
        let repeats = |next: &Value| JsonList::all_in(next).iter().any(|other| other.records == list.records);
        read(next).is_ok_and(|next| !repeats(&next))
    };
    let holds_up = |guess: &Url| {
        !evidence.lacks_next_page && evidence.pages.iter().filter(|page| was_requested_as(page, guess)).all(is_more)
    };
    let paging = paging::find(&json, page.url(), list.records.len()).filter(|_| page.request.method() == "GET");
    match paging.filter(|paging| paging.guess.as_ref().is_none_or(holds_up)) {
        Some(paging) => (plan.follow, plan.worth_a_look) = (Some(paging.follow), Vec::from_iter(paging.guess)),
        None => plan.doubts.push(Doubt::NoPaging),
    }
    Ok(plan)
}

/// Everything but the objects, with the keys that lead to it.
pub fn leaves<'v>(value: &'v Value, path: &mut Vec<&'v str>, found: &mut Vec<(Vec<&'v str>, &'v Value)>) {
    let Some(object) = value.as_object().filter(|_| path.len() < MAX_DEPTH) else {
        return found.push((path.clone(), value));
    };
    for (key, inner) in object {
        path.push(key);
        leaves(inner, path, found);
        path.pop();
    }
}

pub fn jmespath(path: &[&str]) -> String {
    let step = |key: &&str| match key.is_ascii() && is_plain(key) && !key.contains('-') {
        true => (*key).to_owned(),
        false => Value::from(*key).to_string().replace('{', r"\u007b"),
    };
    if path.is_empty() { "@".to_owned() } else { path.iter().map(step).collect::<Vec<_>>().join(".") }
}

/// The records are a feed's entries, or else the elements with children that repeat most under one parent.
pub fn xml_plan(document: &Document, examples: &[Example]) -> Result<Plan, Unsuited> {
    let mut groups: HashMap<_, Vec<Node<'_>>> = HashMap::default();
    for element in document
        .root()
        .descendants()
        .filter(|node| node.is_element())
        .filter(|element| child_elements(*element).next().is_some() || element.attrs().next().is_some())
    {
        groups.entry((element.parent().map(Node::id), element.name())).or_default().push(element);
    }
    let merit = |group: &Vec<Node<'_>>| {
        (matches!(group[0].name(), "item" | "entry"), group.len(), std::cmp::Reverse(group[0].id()))
    };
    let records =
        groups.into_values().filter(|group| css_name(group[0].name()).is_some()).max_by_key(merit).unwrap_or_default();
    let mut columns = Columns::default();
    for record in &records {
        add_attributes(&mut columns, *record, ":scope", "");
        add_children(&mut columns, *record, *record);
    }
    let each = records.first().and_then(|record| css_name(record.name())).map(Source::Css);
    let next = "feed > link[rel=next], channel > link[rel=next]"
        .split(", ")
        .find(|css| first_match(css, document.root()).is_some());
    let follow = next.map(|css| Source::Css(css.to_owned()));
    Ok(Plan { each, fields: columns.fields(examples)?, follow, ..Plan::default() })
}

fn add_children(columns: &mut Columns, record: Node<'_>, parent: Node<'_>) {
    let mut counts: HashMap<&str, usize> = HashMap::default();
    for child in child_elements(parent) {
        let Some(own) = css_name(child.name()) else { continue };
        let count = *counts.entry(child.name()).and_modify(|count| *count += 1).or_insert(1);
        let local = child.name().rsplit(':').next().unwrap_or_default();
        let (css, name) = match css_name(parent.name()).filter(|_| parent != record) {
            Some(outer) => (format!("{outer} > {own}"), format!("{} {local}", parent.name())),
            // A bare name would also find a deeper element.
            None if first_match(&own, record) != Some(Match::Node(child)) && count == 1 => {
                (format!("> {own}"), local.to_owned())
            }
            None => (own, local.to_owned()),
        };
        if child_elements(child).next().is_some() && parent == record {
            add_children(columns, record, child);
        } else if child.text().is_empty() {
            add_attributes(columns, child, &css, &name);
        } else if let Some(column) = columns.add(&name, Source::Css(css), child.text()) {
            column.is_list |= count > 1;
        }
    }
}

fn add_attributes(columns: &mut Columns, element: Node<'_>, css: &str, element_name: &str) {
    let is_link = |name: &str| matches!(name, "href" | "url" | "term");
    let has_link = element.attrs().any(|(name, _)| is_link(&name)) && !element_name.is_empty();
    for (name, value) in
        element.attrs().filter(|(name, _)| is_plain(name) && name != "xmlns" && (!has_link || is_link(name)))
    {
        let field = if has_link { element_name.to_owned() } else { format!("{element_name} {name}") };
        columns.add(&field, Source::Css(format!("{css}::attr({name})")), value.into_owned());
    }
}

fn css_name(name: &str) -> Option<String> {
    name.splitn(2, ':').all(is_plain).then(|| name.replace(':', "|"))
}

fn child_elements(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.children().filter(|child| child.is_element())
}

fn first_match<'d>(css: &str, context: Node<'d>) -> Option<Match<'d>> {
    Query::css(css).ok()?.all(context).ok()?.into_iter().next()
}
