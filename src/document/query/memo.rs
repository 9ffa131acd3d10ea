//! What queries have learnt about a large document.
//!
//! A field that looks outside its record, or counts its siblings, would otherwise cross the same nodes again for
//! every record, at a cost that grows with the square of the page.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// One search: a step or check of a query, along one run of nodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Search {
    pub id: u64,
    /// The query's context, if matches depend on it.
    pub scope: u32,
    /// The parent whose children are searched, if the run is one of siblings.
    pub family: u32,
}

/// The nodes that a search counts, by the name they share, if they must.
type Families = BTreeMap<(Search, String), Arc<[u32]>>;

#[derive(Default)]
pub(in crate::document) struct Memo {
    /// Stretches with no match: the first position of each, keyed by its last.
    gaps: Mutex<BTreeMap<(Search, u32), u32>>,
    families: Mutex<Families>,
}

impl Memo {
    /// The end of a stretch without matches that includes `position`.
    pub(super) fn end_of_gap(&self, search: Search, position: u32) -> Option<u32> {
        let gaps = self.gaps.lock();
        let (&(_, last), &first) = gaps.range((search, position)..=(search, u32::MAX)).next()?;
        (first <= position).then_some(last)
    }

    pub(super) fn add_gap(&self, search: Search, mut first: u32, last: u32) {
        let mut gaps = self.gaps.lock();
        for (_, earlier) in gaps.extract_if((search, first.min(last))..=(search, last), |_, _| true) {
            first = first.min(earlier);
        }
        gaps.insert((search, last), first);
    }

    pub(super) fn family(&self, search: Search, name: &str, list: impl FnOnce() -> Arc<[u32]>) -> Arc<[u32]> {
        let key = (search, name.to_owned());
        if let Some(known) = self.families.lock().get(&key) {
            return Arc::clone(known);
        }
        // Listing runs a selector, which may come back here, so the lock is not held.
        let members = list();
        self.families.lock().insert(key, Arc::clone(&members));
        members
    }

    pub(super) fn forget(&self, search: Search) {
        self.families.lock().remove(&(search, String::new()));
    }
}
