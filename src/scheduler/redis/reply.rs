//! What `exchange.lua` answers.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use redis::{Value, from_redis_value};

use crate::job::{Tally, stored_request};
use crate::scheduler::{HostPermit, Lease, Ticket};

const GONE: &str = "the job is no longer in Redis: it was deleted, or the server restarted without keeping its data";
const DAMAGED: &str = "some of the job's keys are no longer in Redis: they were deleted or evicted. \
                       `crawl export` gives the items that are left; then start a new job";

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
    /// The URLs of the duplicates that carried fields.
    pub duplicates_with_fields: Vec<String>,
    /// Items whose key another worker held.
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
            "damaged" => bail!(DAMAGED),
            _ => bail!(GONE),
        }
        let counts: HashMap<String, u64> = from_redis_value(next()?)?;
        let count = |name: &str| counts.get(name).copied().unwrap_or(0);
        let stop_reason = from_redis_value(next()?)?;
        let chunks = from_redis_value(next()?)?;
        let next_host = from_redis_value::<Option<u64>>(next()?)?.map(Duration::from_millis);
        let mut options = HashMap::new();
        for (key, json) in list::<(Vec<u8>, Vec<u8>)>(next()?)? {
            options.insert(key, stored_request::read_options(&json).context(DAMAGED)?);
        }
        let permit = |(host, number, delay): RawPermit| HostPermit {
            host: host.into(),
            number,
            delay: Duration::from_millis(delay),
            term,
        };
        let lease = |(entry, raw_permit): (Vec<u8>, RawPermit)| {
            let mut fields = entry.splitn(5, |&byte| byte == b'\t');
            let id = str::from_utf8(fields.next().unwrap_or_default())?.parse()?;
            let stored = fields.last().unwrap_or_default();
            let options = stored_request::large_options_of(stored).and_then(|key| options.get(&key.0[..]).cloned());
            let request = stored_request::read(stored, options)?;
            anyhow::Ok(Lease { request, ticket: Ticket { id, term }, permit: permit(raw_permit) })
        };
        let leases =
            list(next()?)?.into_iter().map(lease).collect::<Result<_>>().context("the job's queue is damaged")?;
        let permits = list(next()?)?.into_iter().map(permit).collect();
        let session = list(next()?)?;
        let duplicates_with_fields = list(next()?)?;
        let (enqueued, duplicates, dropped) = from_redis_value(next()?)?;
        Ok(Some(Self {
            tally: Tally::from_counts(&counts)?,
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
