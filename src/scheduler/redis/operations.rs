//! What a worker asks of the job, as the arguments that `exchange.lua` reads.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use redis::ToRedisArgs;

use crate::job::item_log;
use crate::job::stored_request::Encoder;
use crate::model::{HostFeedback, PendingItem, Request};
use crate::scheduler::{Candidate, HostPermit, Outcome, Seeds, Ticket};

#[derive(Clone)]
pub struct Operation {
    name: &'static str,
    arguments: Vec<Vec<u8>>,
}

impl Operation {
    fn named(name: &'static str) -> Self {
        Self { name, arguments: Vec::new() }
    }

    fn with(mut self, argument: impl ToRedisArgs) -> Self {
        argument.write_redis_args(&mut self.arguments);
        self
    }

    fn with_optional_time(self, time: Option<Duration>) -> Self {
        self.with(time.map(|time| millis(time).to_string()).unwrap_or_default())
    }

    fn with_candidates(mut self, mut candidates: Vec<Candidate>) -> Result<Self> {
        let (mut encoder, mut list) = (Encoder::default(), Self::named(self.name).with(candidates.len()));
        let mut body = |request: &mut Request| {
            let mut body = entry_head(request)?;
            encoder.write(request, &mut body)?;
            anyhow::Ok(body)
        };
        for candidate in &mut candidates {
            let fingerprint = candidate.fingerprint.as_ref().map_or(&[][..], |fingerprint| &fingerprint.0);
            list = list.with(fingerprint).with(candidate.is_forced).with(millis(candidate.wait));
            list.arguments.push(body(&mut candidate.request)?);
            let shown_if_dropped = candidate.carries_fields().then(|| candidate.request.shown_url());
            list = list.with(shown_if_dropped.as_deref().unwrap_or_default()).with(candidate.if_seen.is_some());
            if let Some(instead) = &mut candidate.if_seen {
                list = list.with(body(&mut instead.request)?).with(millis(instead.wait));
            }
        }
        self = self.with(encoder.large_options.len());
        self.arguments.extend(encoder.large_options.iter().flat_map(|(key, json)| [key.0.to_vec(), json.to_vec()]));
        self.arguments.append(&mut list.arguments);
        Ok(self)
    }

    fn with_items(mut self, pending_items: &[PendingItem]) -> Result<Self> {
        self = self.with(pending_items.len());
        for pending in pending_items {
            self = self.with(pending.keys.len());
            self.arguments.extend(pending.keys.iter().map(|key| key.0.to_vec()));
            self = self.with(item_log::entries(pending).count());
            for (table, item, keys_needed) in item_log::entries(pending) {
                let mut line = Vec::new();
                item_log::write_line(&mut line, table, item)?;
                self = self.with(keys_needed);
                self.arguments.push(line);
            }
        }
        Ok(self)
    }

    pub fn commit(ticket: &Ticket, outcome: Outcome) -> Result<Self> {
        let mut counts = outcome.counts();
        let counts: Vec<_> = counts.sums().map(|(name, count)| (name, *count)).into();
        let counts: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 0).collect();
        let mut commit =
            Self::named("commit").with(ticket.id).with(counts.len()).with(counts).with(outcome.failed.len());
        for failed in &outcome.failed {
            let mut body = entry_head(&failed.request)?;
            serde_json::to_writer(&mut body, &failed.request)?;
            commit = commit.with(body).with(failed.reason());
        }
        commit.with_candidates(outcome.requests)?.with_items(&outcome.pending_items)
    }

    pub fn add_items(pending_items: &[PendingItem]) -> Result<Self> {
        Self::named("add_items").with_items(pending_items)
    }

    pub fn seed(Seeds { range, requests, is_last }: Seeds) -> Result<Self> {
        Self::named("seed").with(range.start).with(range.end).with(is_last).with_candidates(requests)
    }

    pub fn put_back(ticket: &Ticket) -> Self {
        Self::named("put_back").with(ticket.id)
    }

    pub fn release(permit: &HostPermit, feedback: &HostFeedback, throttled: Option<Duration>) -> Self {
        // To the script, 0 means that AutoThrottle has not set a delay.
        (Self::named("release").with(&*permit.host).with(permit.number).with(feedback.used_network))
            .with_optional_time(throttled.map(|delay| delay.max(Duration::from_millis(1))))
            .with_optional_time(feedback.crawl_delay)
            .with(millis(feedback.pause.unwrap_or_default()))
    }

    pub fn call(host: &str) -> Self {
        Self::named("call").with(host)
    }

    pub fn remember(key: &str, value: &str) -> Self {
        Self::named("remember").with(key).with(value)
    }

    pub fn retry_failed() -> Self {
        Self::named("retry_failed")
    }

    pub fn stats(process: &str, json: &str) -> Self {
        Self::named("stats").with(process).with(json)
    }

    pub fn stop(reason: &str) -> Self {
        Self::named("stop").with(reason)
    }

    pub fn leave(worker: &str) -> Self {
        Self::named("leave").with(worker)
    }

    /// Whether the worker's stats have moved with it.
    pub fn is_commit(&self) -> bool {
        matches!(self.name, "commit" | "add_items")
    }

    pub fn write_to(&self, script: &mut redis::ScriptInvocation<'_>) {
        script.arg(self.name).arg(self.arguments.len()).arg(&self.arguments);
    }
}

pub fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_micros().div_ceil(1000)).unwrap_or(u64::MAX)
}

/// The fields of an entry between its id, which the script gives it, and the request.
fn entry_head(request: &Request) -> Result<Vec<u8>> {
    let callbacks: Vec<_> = request.details.callback.iter().chain(&request.details.errback).collect();
    let mut head = Vec::with_capacity(256);
    write!(head, "{}\t{}\t{}\t", request.host(), request.priority, serde_json::to_string(&callbacks)?)?;
    Ok(head)
}
