//! Reading back JSON that holds scraped values, whatever a site put in them.

use std::sync::Arc;

use memchr::memmem;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::model::{Fields, Item, Request, RequestOptions};

/// serde_json takes an object whose first key starts like this for one of its own numbers. In JSON text, these bytes
/// can only be the start of a key or a string.
const PRIVATE_KEY: &str = "\"$serde_json::private::";

/// A type with scraped values inside it.
pub trait Scraped: DeserializeOwned {
    /// Takes `key` out of every object.
    fn remove_key(&mut self, key: &str);
}

/// Reads JSON whose nesting is known to be bounded. It can still be deeper than the library's limit.
pub fn read<T: Scraped>(json: &[u8]) -> serde_json::Result<T> {
    read_with(json, |json| {
        let mut reader = serde_json::Deserializer::from_slice(json);
        reader.disable_recursion_limit();
        T::deserialize(&mut reader)
    })
}

/// Reads JSON from another program.
pub fn read_foreign<T: Scraped>(json: &[u8]) -> serde_json::Result<T> {
    read_with(json, |json| serde_json::from_slice(json))
}

/// Gives each object that would be misread another first key, and takes that out again afterwards.
fn read_with<T: Scraped>(json: &[u8], parse: impl Fn(&[u8]) -> serde_json::Result<T>) -> serde_json::Result<T> {
    if memchr::memchr(b'$', json).is_none() {
        return parse(json);
    }
    let is_first_key = |&at: &usize| json[..at].trim_ascii_end().ends_with(b"{");
    let places: Vec<_> = memmem::find_iter(json, PRIVATE_KEY).filter(is_first_key).collect();
    if places.is_empty() {
        return parse(json);
    }
    let (decoy, mut guarded, mut copied) = (format!("{:032x}", fastrand::u128(..)), Vec::new(), 0);
    for at in places {
        guarded.extend(&json[copied..at]);
        guarded.extend(format!("\"{decoy}\":null,").bytes());
        copied = at;
    }
    guarded.extend(&json[copied..]);
    let mut parsed = parse(&guarded)?;
    parsed.remove_key(&decoy);
    Ok(parsed)
}

impl Scraped for Value {
    fn remove_key(&mut self, key: &str) {
        match self {
            Self::Array(values) => values.iter_mut().for_each(|value| value.remove_key(key)),
            Self::Object(object) => object.remove_key(key),
            _ => {}
        }
    }
}

impl Scraped for Map<String, Value> {
    fn remove_key(&mut self, key: &str) {
        self.shift_remove(key);
        self.values_mut().for_each(|value| value.remove_key(key));
    }
}

impl Scraped for Fields {
    fn remove_key(&mut self, key: &str) {
        self.remove(key);
        for (name, value) in self.clone().iter().filter(|(_, value)| !value.is_null()) {
            let mut value = value.clone();
            value.remove_key(key);
            self.set(name.clone(), value);
        }
    }
}

impl<T: Scraped> Scraped for Option<T> {
    fn remove_key(&mut self, key: &str) {
        self.iter_mut().for_each(|value| value.remove_key(key));
    }
}

impl Scraped for Item {
    fn remove_key(&mut self, key: &str) {
        self.fields.remove_key(key);
    }
}

impl Scraped for RequestOptions {
    fn remove_key(&mut self, key: &str) {
        self.fields.remove_key(key);
        self.meta.iter_mut().for_each(|meta| Arc::make_mut(meta).remove_key(key));
    }
}

impl Scraped for Request {
    fn remove_key(&mut self, key: &str) {
        Arc::make_mut(&mut self.details).remove_key(key);
    }
}
