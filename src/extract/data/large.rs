//! The text of a large JSON document, whose records are parsed when they are read.

use std::sync::Arc;

use minijinja::Value;
use parking_lot::Mutex;

use super::json::{Shared, from_json};
use crate::parse::json::Part;

/// How many parsed parts are kept, so that one which every record looks at is not parsed for each of them.
const KEPT: usize = 16;

#[derive(Debug)]
pub(super) struct Source {
    pub text: Arc<str>,
    /// By where they end in the text; the one used last is last.
    recent: Mutex<Vec<(usize, Value)>>,
}

impl Source {
    pub fn new(text: Arc<str>) -> Arc<Self> {
        Arc::new(Self { text, recent: Mutex::default() })
    }

    pub fn value(self: &Arc<Self>, part: &Part) -> Value {
        let end = match part {
            Part::Small(range) => range.end,
            Part::Large(outline) => return Value::from_object(Shared::Large(self.clone(), outline.clone())),
        };
        let mut recent = self.recent.lock();
        let value = match recent.iter().position(|(known, _)| *known == end) {
            Some(at) => recent.remove(at).1,
            None => from_json(part.read(&self.text)),
        };
        if recent.len() == KEPT {
            recent.remove(0);
        }
        recent.push((end, value.clone()));
        value
    }
}
