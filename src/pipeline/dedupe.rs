//! The `dedupe` stage.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Verdict;
use crate::model::{Fingerprint, FingerprintSet, Item, Name, PendingItem};

pub struct Dedupe {
    /// Keeps its keys apart from those of other stages, which share the set.
    name: String,
    key: Vec<Name>,
    seen: Arc<Mutex<FingerprintSet>>,
    reason: Name,
}

impl Dedupe {
    pub fn new(name: String, key: Vec<Name>, seen: Arc<Mutex<FingerprintSet>>) -> Self {
        Self { name, key, seen, reason: "duplicate".into() }
    }

    /// Gives the pending item its item's key, unless another has had it.
    pub fn claim(&self, pending: &mut PendingItem) -> Verdict {
        let Some(key) = pending.item.as_ref().and_then(|item| self.fingerprint(item)) else { return Verdict::Keep };
        if !self.seen.lock().insert(key) {
            return Verdict::Drop(self.reason.clone());
        }
        pending.keys.push(key);
        Verdict::Keep
    }

    /// `None` if any part of the key is null. Jobs store these, so the text that is hashed never changes.
    fn fingerprint(&self, item: &Item) -> Option<Fingerprint> {
        let mut text = Vec::with_capacity(256);
        text.extend(self.name.as_bytes());
        for name in &self.key {
            text.push(b'\n');
            serde_json::to_writer(&mut text, item.fields.get(name).filter(|value| !value.is_null())?).ok()?;
        }
        Some(Fingerprint::of(&text))
    }
}
