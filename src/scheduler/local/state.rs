//! Everything that a commit changes. It sits behind one lock, so the journal's order is the order of events.

use std::io;
use std::time::Instant;

use super::batch::Batch;
use super::hosts::Hosts;
use super::queue;
use crate::model::{FingerprintSet, Request};
use crate::scheduler::{Candidate, Outcome, Seeds, Tally, Ticket};
use crate::stats::{Counter, Stats};

pub struct State {
    pub hosts: Hosts,
    pub seen: FingerprintSet,
    pub tally: Tally,
    pub batch: Batch,
    pub next_id: u64,
    pub is_stopped: bool,
    pub is_closed: bool,
    /// When the clock task next wakes.
    pub alarm: Option<Instant>,
    entry: Vec<u8>,
}

impl State {
    pub fn new(hosts: Hosts) -> Self {
        let (seen, tally, batch, entry) = Default::default();
        Self { hosts, seen, tally, batch, next_id: 0, is_stopped: false, is_closed: false, alarm: None, entry }
    }

    pub fn seed(&mut self, mut seeds: Seeds, stats: &Stats) -> io::Result<()> {
        // A resumed job makes its start requests again, so that any added meanwhile are not missed.
        let is_repeat = seeds.range.start < self.tally.seeded;
        seeds.requests.retain(|candidate| !is_repeat || !candidate.is_forced);
        let duplicates = self.admit(&seeds.requests, stats)?;
        stats.add(Counter::Duplicates, if is_repeat { 0 } else { duplicates });
        self.tally.seeded = self.tally.seeded.max(seeds.range.end);
        self.tally.is_seeded = seeds.is_last;
        Ok(())
    }

    /// Takes what it keeps out of `outcome`, so that the rest is freed outside the lock.
    pub fn commit(&mut self, ticket: &Ticket, outcome: &mut Outcome, stats: &Stats) -> io::Result<()> {
        let duplicates = self.admit(&outcome.requests, stats)?;
        stats.add(Counter::Duplicates, duplicates);
        self.tally.leased -= 1;
        self.tally.count(outcome);
        self.batch.pending_items.append(&mut outcome.pending_items);
        if let Some(changes) = &mut self.batch.changes {
            changes.done.extend(ticket.id.to_le_bytes());
            changes.failed.extend(outcome.failed.take());
        }
        Ok(())
    }

    /// Queues the candidates that are new, and counts those that are not.
    pub fn admit(&mut self, candidates: &[Candidate], stats: &Stats) -> io::Result<u64> {
        if candidates.is_empty() {
            return Ok(0);
        }
        let (now, first_id) = (Instant::now(), self.next_id);
        for candidate in candidates {
            let new = candidate.fingerprint.filter(|&fingerprint| self.seen.insert(fingerprint));
            let chosen =
                if new.is_some() || candidate.is_forced { Some(candidate) } else { candidate.if_seen.as_deref() };
            if chosen.is_none() && !candidate.request.details.fields.is_empty() && candidate.request.depth > 0 {
                stats.skip_duplicate_with_fields(candidate.request.shown_url());
            }
            let Some(Candidate { request, wait, .. }) = chosen else { continue };
            queue::encode(&mut self.entry, self.next_id, request)?;
            self.next_id += 1;
            self.tally.waiting += 1;
            if wait.is_zero() {
                self.hosts.push(request.host(), request.priority.into(), &self.entry, now);
            } else {
                self.hosts.push_at(request.host(), request.priority.into(), &self.entry, now + *wait);
            }
            if let Some(changes) = &mut self.batch.changes {
                changes.queued.extend(&self.entry);
                changes.seen.extend(new.iter().flat_map(|fingerprint| fingerprint.0));
            }
        }
        let admitted = self.next_id - first_id;
        stats.add(Counter::Enqueued, admitted);
        Ok(candidates.len() as u64 - admitted)
    }

    pub fn put_back(&mut self, ticket: &Ticket, request: &Request) -> io::Result<()> {
        queue::encode(&mut self.entry, ticket.id, request)?;
        self.hosts.push(request.host(), queue::Queue::FRONT, &self.entry, Instant::now());
        self.tally.leased -= 1;
        self.tally.waiting += 1;
        Ok(())
    }
}
