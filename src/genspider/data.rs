//! Plans for responses that are data already: JSON, CSV and XML feeds.

use foldhash::HashMap;
use serde_json::Value;

use super::examples::comparable;
use super::selector_candidates::is_plain;
use super::{Example, Field, Plan, Source, child_elements, names, not_found, subtree, types};
use crate::document::{Document, Node};

const MAX_FIELDS: usize = 40;
/// How many levels of objects are searched for the records, and for fields inside one.
const MAX_DEPTH: usize = 4;
const NEXT_KEYS: [&str; 5] = ["next", "next_url", "next_page", "next_page_url", "next_link"];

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
struct Columns(Vec<Column>);

impl Columns {
    fn add(&mut self, name: &str, source: Source, value: String) -> Option<&mut Column> {
        let at = self.0.iter().position(|column| column.source == source).unwrap_or(self.0.len());
        if at == self.0.len() && at < 10 * MAX_FIELDS {
            self.0.push(Column {
                name: names::snake_case(name),
                source,
                values: Vec::new(),
                is_text: true,
                is_list: false,
            });
        }
        let column = self.0.get_mut(at)?;
        column.values.extend((!value.is_empty()).then_some(value));
        Some(column)
    }

    /// The columns that hold the examples, or with none, all of them.
    fn fields(&self, examples: &[Example]) -> Result<Vec<Field>, String> {
        let mut fields = Vec::new();
        for example in examples {
            let wanted = comparable(&example.text);
            let holding = |test: &dyn Fn(String) -> bool| {
                self.0.iter().find(|column| column.values.iter().any(|value| test(comparable(value))))
            };
            let column = holding(&|value| value == wanted).or_else(|| holding(&|value| value.contains(&wanted)));
            fields.push(column.ok_or_else(|| not_found(example))?.field(&example.field));
        }
        for column in self.0.iter().take(if examples.is_empty() { MAX_FIELDS } else { 0 }) {
            fields.push(
                column.field(&names::unused(if column.name.is_empty() { "value" } else { &column.name }, &fields)),
            );
        }
        if fields.is_empty() { Err("it holds no records".to_owned()) } else { Ok(fields) }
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

/// The records are the longest list of objects; failing one, the document is the only record.
pub fn json_plan(json: &Value, examples: &[Example]) -> Result<Plan, String> {
    let mut outer = Vec::new();
    leaves(json, &mut Vec::new(), &mut outer);
    let lists = outer.iter().filter_map(|(path, value)| Some((path, value.as_array()?)));
    let longest =
        lists.filter(|(_, list)| list.first().is_some_and(Value::is_object)).rev().max_by_key(|(_, list)| list.len());
    let mut columns = Columns::default();
    for record in longest.map_or(std::slice::from_ref(json), |(_, list)| list) {
        let mut inner = Vec::new();
        leaves(record, &mut Vec::new(), &mut inner);
        for (path, value) in inner {
            let text = if value.is_null() {
                String::new()
            } else {
                value.as_str().map_or_else(|| value.to_string(), str::to_owned)
            };
            if let Some(column) = columns.add(&path.join(" "), jmespath(&path), text) {
                column.is_text &= value.is_string() || value.is_null();
            }
        }
    }
    let is_next_link = |(path, value): &&(Vec<&str>, &Value)| {
        let key = path.iter().rev().find(|key| !matches!(**key, "href" | "url"));
        key.is_some_and(|key| NEXT_KEYS.contains(&names::snake_case(key).as_str()))
            && value.as_str().is_some_and(|link| link.starts_with(['/', '?']) || link.starts_with("http"))
    };
    Ok(Plan {
        each: longest.map(|(path, _)| jmespath(path)),
        fields: columns.fields(examples)?,
        follow: outer.iter().find(is_next_link).filter(|_| longest.is_some()).map(|(path, _)| jmespath(path)),
    })
}

/// Everything but the objects, with the keys that lead to it.
fn leaves<'v>(value: &'v Value, path: &mut Vec<&'v str>, found: &mut Vec<(Vec<&'v str>, &'v Value)>) {
    let Some(object) = value.as_object().filter(|_| path.len() < MAX_DEPTH) else {
        return found.push((path.clone(), value));
    };
    for (key, inner) in object {
        path.push(key);
        leaves(inner, path, found);
        path.pop();
    }
}

fn jmespath(path: &[&str]) -> Source {
    let step = |key: &&str| match key.is_ascii() && is_plain(key) && !key.contains('-') {
        true => (*key).to_owned(),
        false => Value::from(*key).to_string().replace('{', r"\u007b"),
    };
    Source::Json(if path.is_empty() { "@".to_owned() } else { path.iter().map(step).collect::<Vec<_>>().join(".") })
}

/// The records are a feed's entries, or else the elements with children that repeat most under one parent.
pub fn xml_plan(document: &Document, examples: &[Example]) -> Result<Plan, String> {
    let mut groups: HashMap<_, Vec<Node<'_>>> = HashMap::default();
    for element in subtree(document.root())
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
        .find(|css| !super::records::elements(css, document.root()).is_empty());
    Ok(Plan { each, fields: columns.fields(examples)?, follow: next.map(|css| Source::Css(css.to_owned())) })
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
            None if super::records::elements(&own, record).first() != Some(&child) && count == 1 => {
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
