//! `[args]`, `required_args` and `-a`.

use serde_json::{Map, Value as Json};

use super::compiler::{Compiler, has_template};
use super::error::{LoadError, Result};
use super::lints;
use super::node::{Node, Table};
use crate::extract::data;
use crate::template::Diagnostic;

impl Compiler<'_> {
    /// Works out the arguments, and lets every later template see them.
    pub fn read_args(&mut self, spider: Table) -> Result<Map<String, Json>> {
        let (defaults, required) = (spider.entries_of("args")?, spider.list("required_args"));
        defaults.iter().try_for_each(|entry| lints::check_not_top_level(entry, "an argument"))?;
        let mut declared = required.iter().map(Node::text).collect::<Result<Vec<_>>>()?;
        declared.extend(defaults.iter().map(|entry| entry.key.as_str()));
        let options = self.options;
        if let Some((name, _)) = options.args.iter().find(|(name, _)| !declared.contains(&name.as_str())) {
            return Err(Diagnostic::not_among("argument", name, &declared).into());
        }
        let given = |name: &str| options.args.iter().rfind(|(known, _)| known == name).map(|(_, text)| text.as_str());

        let mut args = Map::new();
        for node in required {
            let name = node.text()?;
            if given(name).is_none() && !options.lenient {
                return Err(node
                    .error(format!("the argument `{name}` is missing"))
                    .hint(format!("give it as -a {name}=VALUE")));
            }
            args.insert(name.to_owned(), given(name).into());
        }
        // Plain defaults come first, so that a template may use any of them, and the templates above it.
        let (templates, plain): (Vec<_>, Vec<_>) = defaults.iter().partition(|entry| has_template(&entry.value));
        for entry in plain.into_iter().chain(templates) {
            let default = if has_template(&entry.value) {
                self.vocabulary.args = data::from_json(args.clone().into());
                self.default_of(&entry.value, given(&entry.key).is_some())?
            } else {
                entry.value.to_json()
            };
            let value = match given(&entry.key) {
                Some(text) => convert(text, &default).map_err(|wanted| {
                    LoadError::at(
                        &entry.value.location,
                        format!("the argument `{}` takes {wanted}, like its default", entry.key),
                    )
                })?,
                None => default,
            };
            args.insert(entry.key.clone(), value);
        }
        self.vocabulary.args = data::from_json(args.clone().into());
        Ok(args)
    }

    /// The value of a default that is a template. If it `is_replaced`, only its type matters.
    fn default_of(&self, node: &Node, is_replaced: bool) -> Result<Json> {
        let mut vocabulary = self.vocabulary.clone();
        vocabulary.lenient |= is_replaced;
        let literal = self.literal(node, &vocabulary)?;
        let rendered = self.at_load(|scope| literal.render(scope));
        let value = rendered.and_then(|rendered| match rendered.has_null && rendered.value.as_str().is_some() {
            // Text with a part missing must not pass for a whole URL or token.
            true => Ok(Json::Null),
            false => data::to_json(&rendered.value),
        });
        if vocabulary.lenient { Ok(value.unwrap_or_default()) } else { node.check(value) }
    }
}

/// `text` as a value of the same type as `default`; or else what that type is.
fn convert(text: &str, default: &Json) -> std::result::Result<Json, &'static str> {
    let trimmed = text.trim();
    match default {
        Json::Null | Json::String(_) => Ok(text.into()),
        Json::Bool(_) => match trimmed.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true.into()),
            "false" | "no" | "off" | "0" => Ok(false.into()),
            _ => Err("true or false"),
        },
        Json::Number(number) if number.is_f64() => {
            trimmed.parse::<f64>().ok().filter(|number| number.is_finite()).map(Json::from).ok_or("a number")
        }
        Json::Number(_) => {
            trimmed.parse().ok().and_then(serde_json::Number::from_i128).map(Json::Number).ok_or("a whole number")
        }
        Json::Array(_) if trimmed.starts_with('[') => {
            serde_json::from_str(trimmed).map_err(|_| "a list, with commas or as JSON")
        }
        Json::Array(defaults) => {
            let pieces = trimmed.split(',').map(str::trim).filter(|piece| !piece.is_empty());
            let converted = pieces.map(|piece| convert(piece, defaults.first().unwrap_or(&Json::Null)));
            converted.collect::<std::result::Result<_, _>>().map_err(|_| "a list of one type")
        }
        Json::Object(_) => serde_json::from_str(trimmed).ok().filter(Json::is_object).ok_or("a table, as JSON"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::convert;

    #[test]
    fn text_takes_the_type_of_the_default() {
        let cases = [
            ("007", json!("x"), json!("007")),
            ("3", json!(1), json!(3)),
            ("3", json!(0.5), json!(3.0)),
            ("No", json!(true), json!(false)),
            ("1, 2", json!([9]), json!([1, 2])),
            ("a,b", json!([]), json!(["a", "b"])),
            (r#"["a,b"]"#, json!(["x"]), json!(["a,b"])),
            (r#"{"a": 1}"#, json!({}), json!({ "a": 1 })),
        ];
        for (text, default, value) in cases {
            assert_eq!(convert(text, &default), Ok(value));
        }
        assert_eq!(convert("1.5", &json!(1)), Err("a whole number"));
    }
}
