//! JSON from a script, together with the code that stood in it and was read as null.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use serde_json::Value as Json;

use super::scope::Context;
use super::{ValueError, data};
use crate::parse::json::{Code, take_code};

#[derive(Debug)]
pub struct ScriptData {
    pub json: Value,
    code: Vec<Code>,
}

impl Object for ScriptData {}

impl ScriptData {
    pub fn new(mut json: Json) -> Self {
        let code = take_code(&mut json);
        Self { json: data::from_json(json), code }
    }

    pub fn without_code(json: Value) -> Self {
        Self { json, code: Vec::new() }
    }

    /// What `parse` gives, which runs only if `source` was not lately parsed for the same purpose.
    pub fn parse_once(
        context: &Context,
        purpose: &str,
        source: &Value,
        parse: impl FnOnce() -> Result<Self, ValueError>,
    ) -> Result<Arc<Self>, ValueError> {
        let parsed = context.parse_once(purpose, source, || parse().map(Value::from_object))?;
        Ok(parsed.downcast_object().unwrap_or_else(|| Arc::new(Self::without_code(parsed))))
    }

    /// Reports the first code that may have left a null or a gap in `result`, which `query` found in the JSON.
    pub fn check(&self, query: &str, result: &Value, context: &Context) {
        if self.code.is_empty() {
            return;
        }
        let words: Vec<_> = query.split(|c: char| !c.is_alphanumeric() && !"_$-".contains(c)).collect();
        let Ok(result) = data::to_json(result) else { return };
        let mut null_keys = Vec::new();
        find_nulls(&result, "", &mut null_keys);
        // A filter or a function may have passed over the null, leaving no trace of it.
        let may_hide_null = query.contains(['?', '(', '*']) || query.contains("[]");
        let affects = |code: &&Code| match code.key.as_str() {
            "" => null_keys.contains(&""),
            key => null_keys.contains(&key) || (words.contains(&key) && (may_hide_null || null_keys.contains(&""))),
        };
        if let Some(code) = self.code.iter().find(affects) {
            context.null_on_error(Err(ValueError::Code(data::quote(&code.text))));
        }
    }
}

/// Adds the nearest key above each null, once.
fn find_nulls<'j>(json: &'j Json, key: &'j str, keys: &mut Vec<&'j str>) {
    /// Enough for any real script, and it keeps the search linear.
    const MOST_KEYS: usize = 256;
    match json {
        Json::Null if keys.len() < MOST_KEYS && !keys.contains(&key) => keys.push(key),
        Json::Array(values) => values.iter().for_each(|value| find_nulls(value, key, keys)),
        Json::Object(members) => members.iter().for_each(|(key, member)| find_nulls(member, key, keys)),
        _ => {}
    }
}
