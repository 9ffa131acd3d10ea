//! Why a download gave no answer.

use crate::model::{Failure, FailureKind};

#[derive(Debug)]
pub enum Error {
    /// Trying again may help.
    Transient(Failure),
    /// Trying again would end the same way.
    Lasting(Failure),
    /// The proxy itself failed, and repeating the request through another is safe.
    Proxy(Failure),
    /// The handler has no answer and may not use the network. It has counted the request as skipped.
    Skipped,
    /// Something on this machine cannot work, so the crawl cannot go on.
    Fatal(anyhow::Error),
}

impl Error {
    pub fn transient(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::Transient(Failure::new(kind, message))
    }

    pub fn lasting(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::Lasting(Failure::new(kind, message))
    }

    /// The error of a [`BodySink`](crate::model::BodySink), which either refuses this body or cannot go on at all.
    pub fn of_sink(error: std::io::Error) -> Self {
        match error.downcast::<Failure>() {
            Ok(refusal) => Self::Lasting(refusal),
            Err(error) => Self::Fatal(anyhow::Error::new(error).context("cannot store a downloaded file")),
        }
    }

    /// The same error, blamed on the proxy called `name`.
    pub fn at_proxy(self, name: &str) -> Self {
        match self {
            Self::Transient(failure) | Self::Lasting(failure) => {
                Self::Proxy(Failure { message: format!("the proxy {name} failed: {failure}"), ..failure })
            }
            other => other,
        }
    }
}
