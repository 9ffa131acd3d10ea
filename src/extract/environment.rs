//! Environment variables for templates, and keeping their values out of messages.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;

pub use crate::model::hide_secrets;
use crate::model::remember_secret;

/// Any variable may be a password, so its value is hidden in messages from then on.
pub fn read(name: &str) -> Option<String> {
    std::env::var(name).ok().inspect(|value| remember_secret(value))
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
