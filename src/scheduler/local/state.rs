//! Everything that a commit changes. It sits behind one lock, so the journal's order is the order of events.

use std::time::Instant;

use super::batch::Batch;
use super::hosts::Hosts;
use super::offers::Offers;
use crate::job::Tally;
use crate::job::folder::entry;
use crate::model::FingerprintSet;

pub struct State {
    pub hosts: Hosts,
    pub tally: Tally,
    pub batch: Batch,
    pub next_id: u64,
    /// Whether this run has offered all its start requests. A resumed job may have gained some.
    pub has_seeded: bool,
    pub is_stopped: bool,
    pub is_closed: bool,
    /// When the clock task next wakes.
    pub alarm: Option<Instant>,
}

impl State {
    pub fn new(hosts: Hosts) -> Self {
        let (tally, batch, has_seeded, is_stopped, is_closed) = Default::default();
        Self { hosts, tally, batch, next_id: 0, has_seeded, is_stopped, is_closed, alarm: None }
    }

    pub fn is_over(&self) -> bool {
        self.is_stopped || (self.has_seeded && self.tally.is_finished())
    }

    /// Queues the offers that are new, and marks them so.
    pub fn admit(&mut self, offers: &mut Offers, seen: &mut FingerprintSet) {
        let (now, mut was_queued) = (Instant::now(), false);
        for offer in offers.list.iter_mut() {
            let candidate = &offer.candidate;
            if offer.is_fallback && was_queued {
                continue;
            }
            let new = candidate.fingerprint.filter(|&fingerprint| seen.insert(fingerprint));
            was_queued = new.is_some() || candidate.is_forced;
            if !was_queued {
                continue;
            }
            offer.is_queued = true;
            let (entry, request) = (&mut offers.entries[offer.entry.clone()], &candidate.request);
            entry::set_id(entry, self.next_id);
            self.next_id += 1;
            self.tally.waiting += 1;
            if candidate.wait.is_zero() {
                self.hosts.push(request.host(), request.priority.into(), entry, now);
            } else {
                self.hosts.push_at(request.host(), request.priority.into(), entry, now + candidate.wait);
            }
            if let Some(changes) = &mut self.batch.changes {
                changes.queued.extend_from_slice(entry);
                changes.seen.extend(new.iter().flat_map(|fingerprint| fingerprint.0));
            }
        }
        for (key, json) in &offers.large_options {
            self.batch.add_options(*key, json);
        }
    }

    /// Queues a request under the id that it has, and that the journal knows it by already.
    pub fn requeue(&mut self, offers: &mut Offers, id: u64, priority: i64) {
        for offer in &mut offers.list {
            let entry = &mut offers.entries[offer.entry.clone()];
            entry::set_id(entry, id);
            self.hosts.push(offer.candidate.request.host(), priority, entry, Instant::now());
            self.tally.waiting += 1;
            offer.is_queued = true;
        }
    }

    pub fn count(&mut self, mut more: Tally) {
        for ((_, total), (_, more)) in self.tally.sums().into_iter().zip(more.sums()) {
            *total += *more;
        }
    }

    /// Adds a page's items, after its other counts.
    pub fn add_items(&mut self, items: &mut Batch) {
        let count = items.pending_items.iter().filter(|pending| pending.item.is_some()).count() as u64;
        if count > 0 {
            (self.tally.items, self.tally.pages_without_item) = (self.tally.items + count, 0);
        }
        self.batch.append(items);
    }
}
