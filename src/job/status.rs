//! How far a job has got, and what it gave up.

use serde::{Deserialize, Serialize};

use super::{JobInfo, Tally};
use crate::model::{FailureKind, Loss, Request, hide_secrets};

/// A request that `--retry-failed` can queue again.
#[derive(Debug)]
pub struct GivenUp {
    /// Ready for a fresh attempt.
    pub request: Request,
    pub loss: Loss,
    pub kind: FailureKind,
    pub message: String,
}

impl GivenUp {
    /// The JSON of its [`FailedRequest`].
    pub fn reason(&self) -> String {
        let (url, kind) = (hide_secrets(&self.request.shown_url()).into_owned(), self.kind.name().to_owned());
        serde_json::json!(FailedRequest { url, kind, message: hide_secrets(&self.message).into_owned() }).to_string()
    }
}

/// A request that was given up, as `crawl status` shows it.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailedRequest {
    pub url: String,
    pub kind: String,
    pub message: String,
}

impl FailedRequest {
    /// Format 1 kept only the request.
    pub(super) fn without_reason(request: &Request) -> Self {
        let message = "given up by an earlier release, which kept no reason".into();
        Self { url: request.shown_url().into_owned(), kind: "unknown".into(), message }
    }
}

#[derive(Debug)]
pub struct Status {
    pub info: JobInfo,
    pub tally: Tally,
    /// How many workers a Redis job has now.
    pub workers: Option<u64>,
    /// The oldest first.
    pub failed: Vec<FailedRequest>,
}
