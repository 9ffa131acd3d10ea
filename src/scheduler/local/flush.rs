//! Handing each batch of commits to the journal and then to the sinks, and holding commits back while they are behind.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Local, batch};
use crate::job::plainly;
use crate::model::Item;

/// Commits are flushed this often, which is the most work that a kill can undo.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
/// A batch of this weight is flushed early.
const FULL_BATCH: usize = 1 << 20;
/// At this weight, commits wait for the flush.
const OVERFULL_BATCH: usize = 2 * FULL_BATCH;

impl Local {
    /// Journals each batch, and only then lets the feeds and tables have its items.
    pub(super) async fn keep_flushing(self: Arc<Self>, mut item_room: u64) {
        loop {
            let _timed_out = tokio::time::timeout(FLUSH_INTERVAL, self.batch_full.notified()).await;
            let (batch, tally, is_last) = {
                let mut state = self.state.lock();
                (state.batch.take(), state.tally, state.is_closed)
            };
            self.batch_taken.notify_waiters();
            if let (Some(journal), Some(changes)) = (&self.journal, &batch.changes)
                && let Err(error) = journal.append(changes, tally, is_last).await
            {
                self.fail(plainly(error).context("cannot write to the job"));
                break;
            }
            let subscribers = self.subscribers.lock().clone();
            for (channel, items) in batch::sort_out(batch.pending_items, &mut item_room) {
                let items: Arc<[Item]> = items.into();
                for (_, subscriber) in subscribers.iter().filter(|(wanted, _)| *wanted == channel) {
                    let _has_left = subscriber.send(items.clone()).await;
                }
            }
            if is_last {
                break;
            }
        }
        self.subscribers.lock().clear();
    }

    /// Waits for as long as the batch, which was of this `weight`, is too heavy.
    pub(super) async fn wait_for_room(&self, mut weight: usize) -> Result<()> {
        if weight >= FULL_BATCH {
            self.batch_full.notify_one();
        }
        while weight >= OVERFULL_BATCH {
            let taken = self.batch_taken.notified();
            self.check()?;
            weight = self.state.lock().batch.weight();
            if weight >= OVERFULL_BATCH {
                taken.await;
            }
        }
        Ok(())
    }
}
