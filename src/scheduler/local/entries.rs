//! Requests into the queue and out of it. Their encoding and their files are dealt with outside the scheduler's lock.

use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::MutexGuard;

use super::Local;
use super::offers::Offers;
use super::queue::Popped;
use super::state::State;
use crate::job::folder::entry;
use crate::job::stored_request::{self, Encoder};
use crate::scheduler::{Candidate, HostPermit, Lease, Ticket};
use crate::stats::Counter;

impl Local {
    /// Encodes the candidates that may be new. Returns them, and the duplicates.
    pub(super) fn prepare(
        &self,
        mut candidates: Vec<Candidate>,
        encoder: &mut Encoder,
    ) -> Result<(Offers, Vec<Candidate>)> {
        let seen = self.seen.read();
        let is_duplicate = |candidate: &mut Candidate| {
            !candidate.is_forced
                && candidate.if_seen.is_none()
                && candidate.fingerprint.is_some_and(|fingerprint| seen.contains(fingerprint))
        };
        let duplicates = candidates.extract_if(.., is_duplicate).collect();
        drop(seen);
        let offers = Offers::encode(candidates, encoder)?;
        if !offers.large_options.is_empty() {
            let retained = self.options_file.lock().retain(&offers.large_options, offers.options_of_unqueued());
            retained.context("cannot move the queue to a temporary file")?;
        }
        Ok((offers, duplicates))
    }

    /// Queues the candidates that are new, in one step with `apply`, which tells whether duplicates are worth counting.
    /// Returns the weight of the batch.
    pub(super) fn admit(&self, candidates: Vec<Candidate>, apply: impl FnOnce(&mut State) -> bool) -> Result<usize> {
        let (mut offers, duplicates) = self.prepare(candidates, &mut Encoder::default())?;
        let mut state = self.state.lock();
        let first_id = state.next_id;
        if !offers.list.is_empty() {
            state.admit(&mut offers, &mut self.seen.write());
        }
        let counts_duplicates = apply(&mut state);
        let (admitted, weight) = (state.next_id - first_id, state.batch.weight());
        self.spill_and_announce(state)?;

        if !offers.large_options.is_empty() {
            let mut file = self.options_file.lock();
            offers.options_of_unqueued().for_each(|key| file.release(key));
        }
        self.stats.add(Counter::Enqueued, admitted);
        if counts_duplicates {
            let refused = || duplicates.iter().chain(offers.refused());
            self.stats.add(Counter::Duplicates, refused().count() as u64);
            for candidate in refused().filter(|candidate| candidate.carries_fields()) {
                self.stats.skip_duplicate_with_fields(candidate.request.shown_url());
            }
        }
        Ok(weight)
    }

    pub(super) fn spill_and_announce(&self, mut state: MutexGuard<'_, State>) -> Result<()> {
        // The file is locked before the state is let go, so that a worker who is sent to it waits for the entries.
        let spill = state.hosts.spill_if_large().map(|spill| (spill, self.spill_file.write()));
        self.announce(state);
        let written = spill.map_or(Ok(()), |(spill, mut file)| file.write(spill));
        written.context("cannot move the queue to a temporary file")
    }

    pub(super) fn lease(&self, popped: Popped, permit: HostPermit) -> std::io::Result<Lease> {
        let entry = match popped {
            Popped::Entry(entry) => entry,
            Popped::OnDisk(load) => {
                let (entry, loaded) = self.spill_file.read().load(load)?;
                let mut state = self.state.lock();
                state.hosts.loaded(&permit.host, loaded, Instant::now());
                self.announce(state);
                entry
            }
        };
        let stored = entry::stored_request(&entry);
        let options = stored_request::large_options_of(stored).map(|key| self.options_file.lock().take(key));
        let request = stored_request::read(stored, options.transpose()?)?;
        Ok(Lease { request, ticket: Ticket { id: entry::id(&entry)?, term: 0 }, permit })
    }
}
