//! The files of `files` and `images` stages that fail. Each is given up as a page is, and `--retry-failed` queues it.

use anyhow::Result;

use super::verdict;
use super::worker::Crawl;
use crate::model::{Failed, FailureKind, Request};
use crate::scheduler::Outcome;

impl Crawl {
    /// Adds the failures to what their page commits.
    pub(super) fn give_up_files(&self, failures: impl IntoIterator<Item = Failed>, outcome: &mut Outcome) {
        for failed in failures {
            let loss = verdict::loss(&failed, &self.absent, &self.settings);
            let given_up = self.record_failure(failed.request, &failed.failure, loss);
            outcome.failed.extend((failed.failure.kind != FailureKind::Offsite).then_some(given_up));
        }
    }

    /// Stores a file that failed in an earlier run. Its item was emitted then.
    pub(super) async fn retry_file(&self, request: Request) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        self.give_up_files(self.pipeline.store_again(request).await?, &mut outcome);
        Ok(outcome)
    }
}
