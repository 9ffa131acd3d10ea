//! Filling a new scheduler from its job's journal.

use std::time::Duration;

use anyhow::Result;

use super::Local;
use crate::job::Tally;
use crate::job::folder::Restore;
use crate::job::stored_request::Encoder;
use crate::model::{Fingerprint, Request};
use crate::scheduler::Candidate;

pub struct Resume<'a> {
    local: &'a Local,
    retries_failed: bool,
    /// Kept from one request to the next, which may share its large options.
    encoder: Encoder,
}

impl<'a> Resume<'a> {
    pub fn new(local: &'a Local, retries_failed: bool) -> Self {
        Self { local, retries_failed, encoder: Encoder::default() }
    }
}

impl Restore for Resume<'_> {
    fn counts(&mut self, mut tally: Tally, next_id: u64) {
        (tally.waiting, tally.leased) = (0, 0);
        if self.retries_failed {
            (tally.failed, tally.gaps, tally.refused, tally.absent) = (0, 0, 0, 0);
        }
        let mut state = self.local.state.lock();
        (state.tally, state.next_id) = (tally, next_id);
    }

    fn seen(&mut self, fingerprints: &[[u8; Fingerprint::SIZE]]) {
        let mut seen = self.local.seen.write();
        for fingerprint in fingerprints {
            seen.insert(Fingerprint(*fingerprint));
        }
    }

    fn waiting(&mut self, id: Option<u64>, request: Request) -> Result<()> {
        if !self.encoder.has_written_options_of(&request) {
            self.encoder.large_options.clear();
        }
        let (priority, candidates) = (request.priority, vec![Candidate::again(request, Duration::ZERO)]);
        let Some(id) = id else { return self.local.admit(candidates, |_| false).map(drop) };
        let (mut offers, _) = self.local.prepare(candidates, &mut self.encoder)?;
        let mut state = self.local.state.lock();
        state.requeue(&mut offers, id, priority.into());
        state.next_id = state.next_id.max(id.saturating_add(1));
        self.local.spill_and_announce(state)
    }
}
