//! Environment variables for templates, and keeping their values out of messages.

use std::borrow::Cow;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use parking_lot::Mutex;

/// Shorter values are switches and counts, and hiding them would garble every message.
const SHORTEST_SECRET: usize = 4;

/// The values that templates have read. Any of them may be a password.
static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn read(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let mut secrets = SECRETS.lock();
    if value.len() >= SHORTEST_SECRET && !secrets.contains(&value) {
        secrets.push(value.clone());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }
    Some(value)
}

/// The text with `***` for every value that a template has read from the environment.
pub fn hide_secrets(text: &str) -> Cow<'_, str> {
    let hide = |text: Cow<'_, str>, secret: &String| text.replace(secret, "***").into();
    SECRETS.lock().iter().filter(|secret| text.contains(*secret)).fold(text.into(), hide)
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
