//! Environment variables for templates, and keeping their values out of messages.

use std::borrow::Cow;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use parking_lot::Mutex;

/// Shorter values are switches and counts, and hiding them would garble every message.
const SHORTEST_SECRET: usize = 4;
/// How many bytes of a long secret identify it.
const TELLING_START: usize = 16;

/// The values that templates have read. Any of them may be a password.
static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn read(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let mut secrets = SECRETS.lock();
    if value.len() >= SHORTEST_SECRET && !secrets.contains(&value) {
        // Messages quote text with its escapes.
        let quoted = [format!("{value:?}"), serde_json::Value::from(value.as_str()).to_string()];
        secrets.extend(quoted.map(|quoted| quoted[1..quoted.len() - 1].to_owned()));
        secrets.push(value.clone());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }
    Some(value)
}

/// The text with `***` for every value that a template has read from the environment.
pub fn hide_secrets(text: &str) -> Cow<'_, str> {
    SECRETS.lock().iter().fold(text.into(), |text, secret| hide(&text, secret).map_or(text, Cow::Owned))
}

/// Messages cut long texts short, so a secret is known by how it starts.
fn hide(text: &str, secret: &str) -> Option<String> {
    let start = &secret[..secret.floor_char_boundary(TELLING_START)];
    let (mut hidden, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(start) {
        let same = rest[at..].chars().zip(secret.chars()).take_while(|(a, b)| a == b);
        hidden.extend([&rest[..at], "***"]);
        rest = &rest[at + same.map(|(c, _)| c.len_utf8()).sum::<usize>()..];
    }
    (!hidden.is_empty()).then(|| hidden + rest)
}

/// `env`. It cannot be listed, so a template reads only what it names.
pub fn variables() -> Value {
    Value::from_object(Variables)
}

#[derive(Debug)]
struct Variables;

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        read(key.as_str()?).map(Value::from)
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::hide;

    #[test]
    fn a_secret_is_hidden_whole_or_cut_short() {
        let secret = "0123456789abcdefghijklmnopé";
        assert_eq!(hide(&format!("a {secret}, b {}...", &secret[..20]), secret).as_deref(), Some("a ***, b ***..."));
        assert_eq!(hide("0123", secret), None);
    }
}
