//! What `exchange.lua` answers.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use redis::{Value, from_redis_value};

use crate::scheduler::job::from_json;
use crate::scheduler::{HostPermit, Lease, Tally, Ticket};

const GONE: &str = "the job is no longer in Redis: it was deleted, or the server restarted without keeping its data";

pub struct Reply {
    pub tally: Tally,
    pub session_version: u64,
    /// How often the job has been stopped.
    pub stops: u64,
    pub stop_reason: Option<String>,
    /// How many chunks the item log has.
    pub chunks: u64,
    /// How soon a host with waiting requests may go.
    pub next_host: Option<Duration>,
    pub leases: Vec<Lease>,
    pub permits: Vec<HostPermit>,
    pub session: Vec<(String, String)>,
    pub enqueued: u64,
    pub duplicates: u64,
    /// Those of them that carried fields.
    pub duplicates_with_fields: u64,
    /// Items whose `dedupe` key another worker held.
    pub dropped: u64,
}

type RawPermit = (String, u64, u64);

impl Reply {
    /// `None` if the worker's leases had lapsed, in which case nothing was applied.
    pub fn parse(reply: Vec<Value>, term: u32) -> Result<Option<Self>> {
        let mut parts = reply.into_iter();
        let mut next = || parts.next().context("Redis sent a short reply");
        match from_redis_value::<String>(next()?)?.as_str() {
            "ok" => {}
            "lapsed" => return Ok(None),
            _ => bail!(GONE),
        }
        let counts: HashMap<String, u64> = from_redis_value(next()?)?;
        let count = |name: &str| counts.get(name).copied().unwrap_or(0);
        let tally = Tally {
            items: count("items"),
            pages: count("pages"),
            pages_without_item: count("pages_without_item"),
            handled: count("handled"),
            failed: count("failed"),
            gaps: count("gaps"),
            refused: count("refused"),
            absent: count("absent"),
            partial: count("partial"),
            errors: count("errors"),
            waiting: count("waiting"),
            leased: count("leased"),
            seeded: count("seeded"),
            is_seeded: count("is_seeded") == 1,
        };
        let permit = |(host, number, delay): RawPermit| HostPermit {
            host: host.into(),
            number,
            delay: Duration::from_millis(delay),
            term,
        };
        let lease = |(entry, raw_permit): (String, RawPermit)| {
            let mut fields = entry.splitn(5, '\t');
            let id = fields.next().unwrap_or_default().parse()?;
            let request = from_json(fields.last().unwrap_or_default().as_bytes())?;
            anyhow::Ok(Lease { request, ticket: Ticket { id, term }, permit: permit(raw_permit) })
        };
        let stop_reason = from_redis_value(next()?)?;
        let chunks = from_redis_value(next()?)?;
        let next_host = from_redis_value::<Option<u64>>(next()?)?.map(Duration::from_millis);
        let leases =
            list(next()?)?.into_iter().map(lease).collect::<Result<_>>().context("the job's queue is damaged")?;
        let permits = list(next()?)?.into_iter().map(permit).collect();
        let session = list(next()?)?;
        let (enqueued, duplicates, dropped, duplicates_with_fields) = from_redis_value(next()?)?;
        Ok(Some(Self {
            tally,
            session_version: count("session_version"),
            stops: count("stops"),
            stop_reason,
            chunks,
            next_host,
            leases,
            permits,
            session,
            enqueued,
            duplicates,
            duplicates_with_fields,
            dropped,
        }))
    }
}

/// Reads an array element by element; the library would read one of tuples as a flat list.
fn list<T: redis::FromRedisValue>(array: Value) -> Result<Vec<T>> {
    Ok(from_redis_value::<Vec<Value>>(array)?.into_iter().map(from_redis_value).collect::<Result<_, _>>()?)
}
