//! Why a crawl could not start.

use crate::job::WrongJob;
use crate::model::Busy;

/// The error of a crawl that was asked for wrongly, so that nothing was requested or written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

/// Why [`Engine::open`](super::Engine::open) failed. No request has been made.
///
/// The variant says what the caller can do about it, and its content says what happened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// A setting or an option cannot be used, so trying again is no use.
    #[error(transparent)]
    Misuse(anyhow::Error),
    /// The job belongs to another spider, or to other arguments.
    #[error(transparent)]
    WrongJob(anyhow::Error),
    /// Another crawl is writing one of the feeds.
    #[error(transparent)]
    Busy(anyhow::Error),
    /// A job, database, feed or program cannot be opened, which may pass.
    #[error(transparent)]
    Unavailable(anyhow::Error),
}

impl OpenError {
    pub(super) fn of(error: anyhow::Error) -> Self {
        if error.is::<Misuse>() {
            Self::Misuse(error)
        } else if error.is::<WrongJob>() {
            Self::WrongJob(error)
        } else if error.is::<Busy>() {
            Self::Busy(error)
        } else {
            Self::Unavailable(error)
        }
    }

    /// The error inside, with its chain of causes.
    pub fn into_cause(self) -> anyhow::Error {
        let (Self::Misuse(cause) | Self::WrongJob(cause) | Self::Busy(cause) | Self::Unavailable(cause)) = self;
        cause
    }
}
