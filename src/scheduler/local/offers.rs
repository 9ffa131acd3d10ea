//! Requests that are made ready for the queue before the scheduler's lock is taken, as encoding them is most of the work.

use std::io;
use std::ops::Range;

use crate::job::folder::entry;
use crate::job::stored_request::{self, Encoder, LargeOptions};
use crate::model::Fingerprint;
use crate::scheduler::Candidate;

#[derive(Default)]
pub struct Offers {
    pub list: Vec<Offer>,
    pub entries: Vec<u8>,
    pub large_options: LargeOptions,
}

pub struct Offer {
    pub candidate: Candidate,
    /// Its place in [`Offers::entries`].
    pub entry: Range<usize>,
    /// Whether it is the `if_seen` of the offer before it.
    pub is_fallback: bool,
    pub is_queued: bool,
}

impl Offers {
    pub fn encode(candidates: impl IntoIterator<Item = Candidate>, encoder: &mut Encoder) -> io::Result<Self> {
        let mut offers = Self::default();
        for mut candidate in candidates {
            let fallback = candidate.if_seen.take().map(|fallback| (*fallback, true));
            for (mut candidate, is_fallback) in std::iter::once((candidate, false)).chain(fallback) {
                let start = offers.entries.len();
                entry::write(encoder, &mut candidate.request, &mut offers.entries)?;
                offers.list.push(Offer {
                    candidate,
                    entry: start..offers.entries.len(),
                    is_fallback,
                    is_queued: false,
                });
            }
        }
        offers.large_options = encoder.large_options.clone();
        Ok(offers)
    }

    /// The large options that are named by the offers which are not queued, or not yet.
    pub fn options_of_unqueued(&self) -> impl Iterator<Item = Fingerprint> {
        let entries = self.list.iter().filter(|offer| !offer.is_queued).map(|offer| &self.entries[offer.entry.clone()]);
        entries.filter_map(|entry| stored_request::large_options_of(entry::stored_request(entry)))
    }

    /// The offers that were duplicates, and had nothing to queue instead.
    pub fn refused(&self) -> impl Iterator<Item = &Candidate> {
        let offers = self.list.chunk_by(|_, next| next.is_fallback);
        offers.filter(|offers| !offers.iter().any(|offer| offer.is_queued)).map(|offers| &offers[0].candidate)
    }
}
