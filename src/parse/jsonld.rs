//! JSON-LD, as real pages embed it.

use std::collections::HashSet;

use serde_json::Value;

use super::app_state::pushed_jsonld;
use super::json::{self, JsonError};
use crate::document::{Document, Node};

/// What pages put around a script's content to hide it from older parsers.
const WRAPPERS: [(&str, &str); 2] = [("<!--", "-->"), ("<![CDATA[", "]]>")];

/// The objects that have one of `types`, and why any script could not be read.
///
/// It looks through arrays and `@graph`, and inside other objects only if that finds nothing. With no types, it
/// gives every outermost object.
pub fn jsonld(document: &Document, types: &[&str]) -> (Vec<Value>, Vec<JsonError>) {
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    for script in document.root().descendants().filter(is_jsonld) {
        match read_script(&script.raw_text()) {
            Ok(values) => flatten(values.into(), &mut objects),
            Err(problem) => problems.push(problem),
        }
    }
    // Next.js often has the same data twice: in the page, and in what it pushes.
    let mut pushed = Vec::new();
    pushed_jsonld(document)
        .iter()
        .flat_map(|text| read_script(text))
        .for_each(|values| flatten(values.into(), &mut pushed));
    if !pushed.is_empty() {
        let mut seen: HashSet<_> = objects.iter().map(Value::to_string).collect();
        objects.extend(pushed.into_iter().filter(|object| seen.insert(object.to_string())));
    }
    if !types.is_empty() {
        let (matching, others): (Vec<_>, _) = objects.into_iter().partition(|object| has_type(object, types));
        objects = matching;
        if objects.is_empty() {
            find_nested(others.into(), types, &mut objects);
        }
    }
    objects.iter_mut().for_each(unescape_strings);
    (objects, problems)
}

/// Sites escape the text in JSON-LD as HTML, though they should not. The `&copy=1` of a URL stays, as in an attribute.
fn unescape_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.contains('&') => *text = htmlize::unescape_attribute(text.as_str()).into_owned(),
        Value::Array(values) => values.iter_mut().for_each(unescape_strings),
        Value::Object(members) => members.values_mut().for_each(unescape_strings),
        _ => {}
    }
}

/// Whether a declared type, which may be a whole URL such as `https://schema.org/Product`, is the wanted one.
pub(super) fn is_same_type(declared: &str, wanted: &str) -> bool {
    let [declared, wanted] =
        [declared, wanted].map(|name| name.trim().trim_end_matches('/').rsplit(['/', '#', ':']).next());
    declared.zip(wanted).is_some_and(|(declared, wanted)| declared.eq_ignore_ascii_case(wanted))
}

fn is_jsonld(node: &Node) -> bool {
    node.name() == "script"
        && node.attr("type").is_some_and(|t| t.trim().to_ascii_lowercase().starts_with("application/ld+json"))
}

fn read_script(source: &str) -> Result<Vec<Value>, JsonError> {
    let unwrapped = WRAPPERS.iter().fold(source.trim(), |text, (open, close)| {
        let inner = text.strip_prefix(open).and_then(|text| text.strip_suffix(close));
        inner.map_or(text, str::trim)
    });
    json::parse_several(unwrapped).or_else(|problem| {
        // A template that escapes all its output turns the quotes into `&quot;`.
        json::parse_several(&htmlize::unescape(unwrapped)).or(Err(problem))
    })
}

fn flatten(value: Value, objects: &mut Vec<Value>) {
    match value {
        Value::Array(values) => values.into_iter().for_each(|value| flatten(value, objects)),
        Value::Object(mut members) => {
            let graph = members.shift_remove("@graph");
            if graph.is_none() || members.contains_key("@type") {
                objects.push(members.into());
            }
            flatten(graph.into(), objects);
        }
        _ => {}
    }
}

fn has_type(object: &Value, types: &[&str]) -> bool {
    let declared = &object["@type"];
    let declared = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
    declared.iter().filter_map(Value::as_str).any(|name| types.iter().any(|wanted| is_same_type(name, wanted)))
}

fn find_nested(value: Value, types: &[&str], found: &mut Vec<Value>) {
    match value {
        value if has_type(&value, types) => found.push(value),
        Value::Array(values) => values.into_iter().for_each(|value| find_nested(value, types, found)),
        Value::Object(members) => members.into_values().for_each(|value| find_nested(value, types, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::testing::page;
    use super::jsonld;

    fn names(scripts: &[&str], types: &[&str]) -> (Vec<Value>, usize) {
        let html: String = scripts.iter().map(|s| format!("<script type='Application/LD+JSON'>{s}</script>")).collect();
        let (objects, problems) = jsonld(&page(&html), types);
        (objects.iter().map(|object| object["name"].clone()).collect(), problems.len())
    }

    #[test]
    fn reads_sloppy_scripts() {
        for script in [
            r#"{"@graph": [{"@type": "Thing"}, {"@type": ["Thing", "Product"], "name": "a"}]}"#,
            "[{\"@type\": \"http://schema.org/Product\", \"name\": \"a\", \"text\": \"two\nlines\",}];",
            "//<![CDATA[\n{\"@type\": \"Thing\"}{\"@type\": \"Product\", \"name\": \"a\"}\n//]]>",
            r#"<!-- {"@type": "Product", "name": "a"} -->"#,
            "{&quot;@type&quot;: &quot;Product&quot;, &quot;name&quot;: &quot;a&quot;}",
            r#"{"@type": "WebPage", "mainEntity": {"@type": "Product", "name": "a"}}"#,
        ] {
            assert_eq!(names(&[script], &["Book", "Product"]), (vec!["a".into()], 0), "{script}");
        }
    }

    #[test]
    fn reads_what_next_js_pushes_once() {
        let product = r#"{"@type": "Product", "name": "Salt &amp; pepper", "url": "/?a&copy=1"}"#;
        let script = serde_json::json!({"type": "application/ld+json", "children": product});
        let push = format!("<script>(self.__next_s=self.__next_s||[]).push([0,{script}])</script>");
        for html in [push.clone(), format!("{push}<script type=application/ld+json>{product}</script>")] {
            let expected = serde_json::json!({"@type": "Product", "name": "Salt & pepper", "url": "/?a&copy=1"});
            assert_eq!(jsonld(&page(&html), &["Product"]).0, [expected]);
        }
    }

    #[test]
    fn outer_objects_win_and_a_broken_script_costs_no_other() {
        let list = r#"{"@type": "ItemList", "name": "related", "item": {"@type": "Product", "name": "b"}}"#;
        let scripts = [list, "{\"name\": }", "", r#"{"@type": "Product", "name": "a"}"#];
        assert_eq!(names(&scripts, &["Product"]), (vec!["a".into()], 1));
        assert_eq!(names(&scripts, &[]).0, ["related", "a"]);
    }
}
