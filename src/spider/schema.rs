//! The JSON Schema of a spider file, for editors.

use serde_json::{Map, Value, json};

use super::keys::{CALLBACK, Keys, SPIDER, Type, VALUE};
use crate::settings::DECLARED;

/// The JSON Schema (draft 7) of a spider file.
pub fn schema() -> Value {
    let mut schema = table(&SPIDER);
    let callback = json!({ "$ref": "#/definitions/callback" });
    let value = json!({ "$ref": "#/definitions/value" });
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A crawl spider".into();
    schema["patternProperties"] = json!({ "^parse_": callback });
    schema["definitions"] = json!({
        "callback": table(&CALLBACK),
        "value": { "anyOf": [{ "type": ["string", "number", "boolean"] }, { "type": "array" }, table(&VALUE)] },
        "values": { "type": "object", "additionalProperties": value },
    });
    schema
}

fn table(keys: &Keys) -> Value {
    let properties: Map<_, _> = keys.all().map(|key| (key.name.into(), described(of(&key.takes), key.help))).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn described(mut schema: Value, help: &str) -> Value {
    schema["description"] = help.into();
    schema
}

fn of(takes: &Type) -> Value {
    // Draft 7 ignores whatever stands beside a `$ref`, such as a description.
    let defined = |name: &str| json!({ "allOf": [{ "$ref": format!("#/definitions/{name}") }] });
    match takes {
        Type::Any => json!({}),
        Type::Text => json!({ "type": "string" }),
        Type::Flag => json!({ "type": "boolean" }),
        Type::Count => json!({ "type": "integer", "minimum": 0 }),
        Type::Number => json!({ "type": "number" }),
        Type::Choice(words) => json!({ "enum": words }),
        Type::Object => json!({ "type": "object" }),
        Type::Value => defined("value"),
        Type::Values => defined("values"),
        Type::Settings => settings(),
        Type::Table(keys) if std::ptr::eq(*keys, &CALLBACK) => defined("callback"),
        Type::Table(keys) => table(keys),
        Type::List(element) => {
            let base = json!({ "type": "object", "properties": { "base": { "const": true } }, "required": ["base"], "maxProperties": 1 });
            let items = if holds_tables(element) { json!({ "anyOf": [of(element), base] }) } else { of(element) };
            json!({ "anyOf": [{ "type": "array", "items": items }, of(element)] })
        }
        Type::Either(types) => json!({ "anyOf": types.iter().map(of).collect::<Vec<_>>() }),
    }
}

/// Whether a list of these may have `{ base = true }` in it.
fn holds_tables(element: &Type) -> bool {
    matches!(element, Type::Table(_)) || matches!(element, Type::Either(types) if types.iter().any(holds_tables))
}

/// Other keys are let through, because Scrapy's capitals are accepted too.
fn settings() -> Value {
    let template = json!({ "type": "string", "pattern": "\\{[{%]" });
    let properties = DECLARED.iter().map(|setting| {
        (setting.name.into(), described(json!({ "anyOf": [setting.kind.schema(), template] }), setting.help))
    });
    json!({ "type": "object", "properties": properties.collect::<Map<_, _>>() })
}

#[cfg(test)]
mod tests {
    use super::schema;

    #[test]
    fn keys_and_settings_come_with_their_help() {
        let schema = schema();
        let help =
            |pointer: &str| schema.pointer(pointer).and_then(|key| key["description"].as_str()).unwrap_or_default();
        assert!(help("/properties/start_urls").contains("start from"));
        assert!(help("/definitions/callback/properties/each").contains("record"));
        assert!(help("/properties/settings/properties/download_delay").contains("least time"));
        assert_eq!(schema["additionalProperties"], false);
    }
}
