//! Code that stands where a script's literal has a value, as the `p` of `{price: p}` does.
//!
//! The parser keeps it as a marked string, so that whoever reads the literal can resolve it or report it.

use serde_json::Value;

/// No page has a reason to start a string like this.
const MARK: &str = "\0\u{fdd0}code:";
/// The key that stands for a spread or a computed key, whose real names are unknown.
pub(super) const UNKNOWN_KEY: &str = "\0\u{fdd0}key";

pub(super) fn marked(code: &str) -> Value {
    format!("{MARK}{}", code.trim()).into()
}

pub fn as_code(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARK)
}

/// A value that only running the script would give.
#[derive(Debug)]
pub struct Code {
    /// The nearest key above it; empty if there is none, or for a spread.
    pub key: String,
    pub text: String,
}

/// Puts null in place of all code, and gives back that which is no function, since a function is no data.
pub fn take_code(value: &mut Value) -> Vec<Code> {
    fn take(value: &mut Value, key: &str, found: &mut Vec<Code>) {
        if let Some(code) = as_code(value) {
            let head = code.split('{').next().unwrap_or_default();
            let is_function = head.starts_with("function") || head.starts_with("async ") || head.contains("=>");
            found.extend((!is_function).then(|| Code { key: key.to_owned(), text: code.to_owned() }));
            *value = Value::Null;
        }
        match value {
            Value::Array(values) => values.iter_mut().for_each(|value| take(value, key, found)),
            Value::Object(members) => {
                if let Some(mut spread) = members.shift_remove(UNKNOWN_KEY) {
                    take(&mut spread, "", found);
                }
                members.iter_mut().for_each(|(key, member)| take(member, key, found));
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    take(value, "", &mut found);
    found
}
