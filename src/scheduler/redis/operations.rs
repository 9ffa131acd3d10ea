//! What a worker asks of the job, as the arguments that `exchange.lua` reads.

use std::time::Duration;

use anyhow::Result;
use redis::ToRedisArgs;

use crate::model::{HostFeedback, Request};
use crate::scheduler::item_log;
use crate::scheduler::{Candidate, HostPermit, Outcome, Seeds, Ticket};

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

    fn with_candidates(mut self, candidates: &[Candidate]) -> Result<Self> {
        self = self.with(candidates.len());
        for candidate in candidates {
            let fingerprint = candidate.fingerprint.as_ref().map_or(&[][..], |fingerprint| &fingerprint.0);
            self = self.with(fingerprint).with(candidate.is_forced).with(millis(candidate.wait));
            self.arguments.push(entry_body(&candidate.request)?);
            self = self.with(!candidate.request.details.fields.is_empty()).with(candidate.if_seen.is_some());
            if let Some(instead) = &candidate.if_seen {
                self = self.with(entry_body(&instead.request)?).with(millis(instead.wait));
            }
        }
        Ok(self)
    }

    pub fn commit(ticket: &Ticket, outcome: &Outcome) -> Result<Self> {
        let failed = outcome.failed.as_ref();
        let mut commit = (Self::named("commit").with(ticket.id).with(outcome.is_page).with(outcome.is_handled))
            .with(outcome.errors)
            .with(outcome.is_partial)
            .with(failed.map(|failed| entry_body(&failed.request)).transpose()?.unwrap_or_default())
            .with(failed.is_some_and(|failed| failed.loss == crate::model::Loss::Gap))
            .with(failed.is_some_and(|failed| failed.loss == crate::model::Loss::Refused))
            .with(failed.is_some_and(|failed| failed.loss == crate::model::Loss::Absent))
            .with_candidates(&outcome.requests)?
            .with(outcome.pending_items.len());
        for pending in &outcome.pending_items {
            commit = commit.with(pending.keys.len());
            commit.arguments.extend(pending.keys.iter().map(|key| key.0.to_vec()));
            commit = commit.with(item_log::entries(pending).count());
            for (table, item, keys_needed) in item_log::entries(pending) {
                let mut line = Vec::new();
                item_log::write_line(&mut line, table, item)?;
                commit = commit.with(keys_needed);
                commit.arguments.push(line);
            }
        }
        Ok(commit)
    }

    pub fn seed(seeds: &Seeds) -> Result<Self> {
        Self::named("seed")
            .with(seeds.range.start)
            .with(seeds.range.end)
            .with(seeds.is_last)
            .with_candidates(&seeds.requests)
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

    pub fn is_commit(&self) -> bool {
        self.name == "commit"
    }

    pub fn write_to(&self, script: &mut redis::ScriptInvocation<'_>) {
        script.arg(self.name).arg(self.arguments.len()).arg(&self.arguments);
    }
}

pub fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_micros().div_ceil(1000)).unwrap_or(u64::MAX)
}

/// An entry, less the id that the script gives it.
fn entry_body(request: &Request) -> Result<Vec<u8>> {
    let callbacks: Vec<_> = request.details.callback.iter().chain(&request.details.errback).collect();
    let mut body =
        format!("{}\t{}\t{}\t", request.host(), request.priority, serde_json::to_string(&callbacks)?).into_bytes();
    serde_json::to_writer(&mut body, request)?;
    Ok(body)
}
