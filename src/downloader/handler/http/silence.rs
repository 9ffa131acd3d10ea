//! The timeout of a stored file, which bounds how long nothing comes and not how long the whole takes.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode};
use tokio::sync::Notify;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::model::BodySink;

/// A sink that tells when it is used.
pub struct Watched<'a> {
    sink: &'a mut dyn BodySink,
    activity: &'a Notify,
}

impl<'a> Watched<'a> {
    pub fn new(sink: &'a mut dyn BodySink, activity: &'a Notify) -> Self {
        Self { sink, activity }
    }
}

impl BodySink for Watched<'_> {
    fn ask_for_rest(&self, headers: &mut HeaderMap) {
        self.sink.ask_for_rest(headers);
    }

    fn begin(&mut self, status: StatusCode, headers: &HeaderMap) {
        self.activity.notify_one();
        self.sink.begin(status, headers);
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.activity.notify_one();
        self.sink.write(bytes)
    }
}

/// Finishes `download`, unless there is no `activity` for as long as `limit`.
pub fn unless_silent<'a, T>(
    limit: Duration,
    activity: &'a Notify,
    download: impl Future<Output = T> + Send + 'a,
) -> BoxFuture<'a, Result<T, Elapsed>> {
    Box::pin(async move {
        let mut download = pin!(download);
        loop {
            tokio::select! {
                biased;
                done = &mut download => return Ok(done),
                heard = timeout(limit, activity.notified()) => heard?,
            }
        }
    })
}
