//! How far into their pages one callback's queries have had to look. It decides only how soon an answer comes.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;

use super::html::Stop;
use super::node::Node;
use super::tag::{Tag, TagSet};

/// These change what comes before them, or what its links mean, so the tree always gets past the last of them.
const REACHING_BACK: [Tag; 4] = [Tag::BASE, Tag::BODY, Tag::FRAMESET, Tag::HTML];
/// The first pages have nothing to go by.
const FREE_MISSES: u64 = 16;

#[derive(Default)]
pub struct Reach {
    /// How many nodes it took to find the first matches on recent pages, and a margin.
    nodes: AtomicU32,
    /// The tags that hold the results of queries that ran out of matches.
    containers: RwLock<TagSet>,
    pages: AtomicU64,
    /// Pages whose tree did stop before their end.
    stops: AtomicU64,
    /// Those of them that had to be parsed again.
    misses: AtomicU64,
}

impl Reach {
    /// Where to stop in this page. None once stopping early has cost more than it saves.
    pub(super) fn next_stop(&self, source: &str) -> Option<Stop> {
        let [pages, stops, misses] = [&self.pages, &self.stops, &self.misses].map(|count| count.load(Relaxed));
        if misses > FREE_MISSES + pages / 4 || pages > 8 * (stops + FREE_MISSES) {
            return None;
        }
        self.pages.fetch_add(1, Relaxed);
        // It shrinks, so that one unusual page does not lengthen all the later ones.
        let nodes = self.nodes.load(Relaxed);
        self.nodes.store(nodes - nodes / 32, Relaxed);
        let finished = *self.containers.read();
        let after = finished.union(TagSet::from_iter(REACHING_BACK)).last_in(source).unwrap_or(0);
        Some(Stop { after, nodes: nodes as usize, finished })
    }

    pub(super) fn count_stop(&self) {
        self.stops.fetch_add(1, Relaxed);
    }

    pub(super) fn count_miss(&self) {
        self.misses.fetch_add(1, Relaxed);
    }

    pub(super) fn extend_to(&self, found: Node<'_>) {
        let end = found.slot().end;
        let nodes = end + end / 8 + 1;
        if nodes > self.nodes.load(Relaxed) {
            self.nodes.store(nodes, Relaxed);
        }
    }

    pub(super) fn include_all(&self, containers: TagSet) {
        if !containers.is_subset(*self.containers.read()) {
            let mut known = self.containers.write();
            *known = known.union(containers);
        }
    }
}
