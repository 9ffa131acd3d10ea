//! `localStorage`, which belongs to a cookie jar as cookies do, since many logins live there.

use std::collections::BTreeMap;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::json;

use crate::model::Session;

const KEY_PREFIX: &str = "localStorage ";
/// The most that all origins may hold between them. A browser allows each about 5 MB.
const MAX_BYTES: usize = 64 << 20;

pub type Entries = BTreeMap<String, String>;

/// A jar's name and an origin.
type Owner = (String, String);

pub struct LocalStorage(Mutex<State>);

struct State {
    entries: HashMap<Owner, Entries>,
    bytes: usize,
    /// The changes that a job has not saved yet.
    unsaved: Option<HashMap<String, String>>,
}

impl LocalStorage {
    pub fn new(in_job: bool) -> Self {
        Self(Mutex::new(State { entries: HashMap::default(), bytes: 0, unsaved: in_job.then(HashMap::default) }))
    }

    pub fn of(&self, jar: &str, origin: &str) -> Entries {
        self.0.lock().entries.get(&(jar.to_owned(), origin.to_owned())).cloned().unwrap_or_default()
    }

    /// Applies what a page changed in the entries that it was `lent`; other pages may have changed the rest meanwhile.
    /// Tells whether there was room for it all.
    pub fn update(&self, jar: &str, origin: &str, lent: &Entries, held: &Entries) -> bool {
        let removed = lent.keys().filter(|key| !held.contains_key(*key)).map(|key| (key, None));
        let set =
            held.iter().filter(|(key, value)| lent.get(*key) != Some(value)).map(|(key, value)| (key, Some(value)));
        let (state, mut has_room) = (&mut *self.0.lock(), true);
        for (key, value) in removed.chain(set) {
            if value.is_some_and(|value| state.bytes + key.len() + value.len() > MAX_BYTES) {
                has_room = false;
                continue;
            }
            if let Some(unsaved) = &mut state.unsaved {
                unsaved.insert(format!("{KEY_PREFIX}{}", json!([jar, origin, key])), json!(value).to_string());
            }
            state.set((jar.to_owned(), origin.to_owned()), key, value.cloned());
        }
        has_room
    }
}

impl State {
    fn set(&mut self, owner: Owner, key: &str, value: Option<String>) {
        let entries = self.entries.entry(owner).or_default();
        self.bytes -= entries.remove(key).map_or(0, |old| key.len() + old.len());
        if let Some(value) = value {
            self.bytes += key.len() + value.len();
            entries.insert(key.to_owned(), value);
        }
    }
}

impl Session for LocalStorage {
    fn take_changes(&self) -> Vec<(String, String)> {
        self.0.lock().unsaved.iter_mut().flat_map(std::mem::take).collect()
    }

    fn restore(&self, key: &str, value: &str) {
        let Some(address) = key.strip_prefix(KEY_PREFIX) else { return };
        let state = &mut *self.0.lock();
        // What this process has learned and not yet saved is newer.
        if state.unsaved.as_ref().is_some_and(|unsaved| unsaved.contains_key(key)) {
            return;
        }
        match (serde_json::from_str::<(String, String, String)>(address), serde_json::from_str(value)) {
            (Ok((jar, origin, key)), Ok(value)) => state.set((jar, origin), &key, value),
            _ => log::warn!("the job holds an entry of localStorage that cannot be read"),
        }
    }
}

/// A script that gives a new document of `origin` its entries, before the page's own scripts run.
pub fn seeding_script(origin: &str, entries: &Entries) -> String {
    format!(
        "if (window == top && location.origin == {} && !localStorage.length) \
         for (const [key, value] of {}) localStorage.setItem(key, value)",
        json!(origin),
        json!(Vec::from_iter(entries))
    )
}
