//! A connection to Redis that outlasts a restart of the server, and follows a job around a cluster.
//!
//! All of a job's keys lie in one hash slot, so a cluster needs no routing table: one node has the job, and the others
//! answer `MOVED` with its address.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue, IntoConnectionInfo, RedisError,
    Value, cmd, from_redis_value,
};
use tokio::sync::{Mutex, watch};

use crate::job::WrongJob;
use crate::model::{Secret, redact};

/// How long the server may stay away before the worker gives up.
const PATIENCE: Duration = Duration::from_secs(120);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// The errors of a server that is starting, busy, failing over or handing the job's slot to another node.
const PASSING_ERRORS: [&str; 9] =
    ["LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "CLUSTERDOWN", "TRYAGAIN", "ASK", "MOVED"];

type Node = (String, u16);

pub struct RedisConnection {
    info: ConnectionInfo,
    state: Mutex<State>,
    patience: watch::Sender<Duration>,
    /// Set once the worker has waited in vain, so that its other calls do not each wait as long again.
    is_abandoned: AtomicBool,
    /// The URL without its credentials.
    pub shown: String,
}

#[derive(Default)]
struct State {
    connection: Option<MultiplexedConnection>,
    /// A cluster's nodes, the one to use first. Empty for a single server.
    nodes: VecDeque<Node>,
}

/// The tries of one call.
#[derive(Default)]
pub struct Retries {
    since: Option<Instant>,
    has_warned: bool,
}

impl RedisConnection {
    /// Fails at once if the server does not answer, since that is most likely a wrong URL.
    pub async fn open(url: &Secret) -> Result<Self> {
        let shown = redact(url.expose()).into_owned();
        let info = url.expose().into_connection_info();
        let info = info.map_err(|error| WrongJob(format!("{shown} is no Redis URL: {error}")))?;
        let (state, is_abandoned) = Default::default();
        let this = Self { info, state, patience: watch::Sender::new(PATIENCE), is_abandoned, shown };
        this.connection().await.map_err(|error| anyhow!("cannot connect to {}: {error}", this.shown))?;
        let nodes = this.shards().await.concat();
        this.state.lock().await.nodes = nodes.into();
        Ok(this)
    }

    /// From now on, a server that is silent or away is given up after at most this long.
    pub fn limit_patience(&self, most: Duration) {
        self.patience.send_modify(|patience| *patience = most.min(*patience));
    }

    pub async fn connection(&self) -> Result<MultiplexedConnection, RedisError> {
        let mut state = self.state.lock().await;
        if let Some(connection) = &state.connection {
            return Ok(connection.clone());
        }
        let connection = self.connect(state.nodes.front()).await?;
        Ok(state.connection.insert(connection).clone())
    }

    /// A connection to each server that holds keys.
    pub async fn primaries(&self) -> Result<Vec<MultiplexedConnection>> {
        let mut nodes: Vec<_> = self.shards().await.into_iter().filter_map(|nodes| nodes.into_iter().next()).collect();
        nodes.sort();
        nodes.dedup();
        let mut connections = if nodes.is_empty() { vec![self.connection().await?] } else { Vec::new() };
        for node in &nodes {
            connections.push(self.connect(Some(node)).await?);
        }
        Ok(connections)
    }

    /// Runs a command that is safe to repeat.
    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let mut retries = Retries::default();
        loop {
            match self.try_once(command).await {
                Ok(answer) => return Ok(answer),
                Err(error) => self.recover(error, &mut retries).await?,
            }
        }
    }

    pub async fn try_once<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, RedisError> {
        self.unless_frozen(async { command.query_async(&mut self.connection().await?).await }).await
    }

    /// Waits for `call`, as long as the worker's patience lasts.
    pub async fn unless_frozen<T>(&self, call: impl Future<Output = Result<T, RedisError>>) -> Result<T, RedisError> {
        let gives_up = async {
            let mut patience = self.patience.subscribe();
            while !self.is_abandoned.load(Relaxed) {
                let limit = *patience.borrow_and_update();
                if tokio::time::timeout(limit, patience.changed()).await.is_err() {
                    self.is_abandoned.store(true, Relaxed);
                }
            }
        };
        if self.is_abandoned.load(Relaxed) {
            return Err(no_answer());
        }
        // The answer goes first, since this process may be the one that was suspended.
        tokio::select! {
            biased;
            answer = call => answer,
            () = gives_up => Err(no_answer()),
        }
    }

    /// Prepares another try after an error that may pass, or returns the error.
    pub async fn recover(&self, error: RedisError, retries: &mut Retries) -> Result<()> {
        // Before Redis 7, a script's error has the code `ERR` and the real one in its text.
        let is_passing = error.is_io_error()
            || error.is_connection_dropped()
            || error.code().is_some_and(|code| PASSING_ERRORS.contains(&code))
            || error.detail().is_some_and(|detail| detail.contains("-NOREPLICAS") || detail.contains("-READONLY"));
        let is_first = retries.since.is_none();
        let patience = *self.patience.borrow();
        let has_waited = retries.since.get_or_insert_with(Instant::now).elapsed() > patience;
        if !is_passing || has_waited || self.is_abandoned.load(Relaxed) {
            self.is_abandoned.fetch_or(has_waited, Relaxed);
            return Err(anyhow!("{error}")).with_context(|| format!("Redis at {} failed", self.shown));
        }
        // `ASK` names a node that has only some of the job's keys so far, so it is waited out instead.
        let owner = error.redirect_node().filter(|_| error.code() == Some("MOVED")).and_then(|(to, _)| parse_node(to));
        let is_routine = owner.is_some() && is_first;
        if owner.is_none() && !std::mem::replace(&mut retries.has_warned, true) {
            log::warn!("lost Redis at {} ({error}); trying again", self.shown);
        }
        let mut state = self.state.lock().await;
        state.connection = None;
        match owner {
            Some(owner) => {
                state.nodes.retain(|node| *node != owner);
                state.nodes.push_front(owner);
            }
            None if state.nodes.is_empty() => {}
            None => state.nodes.rotate_left(1),
        }
        drop(state);
        if !is_routine {
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
        Ok(())
    }

    async fn connect(&self, node: Option<&Node>) -> Result<MultiplexedConnection, RedisError> {
        let mut address = self.info.addr().clone();
        if let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }, Some(node)) =
            (&mut address, node)
        {
            // A cluster leaves the host out when it is the one that the client knows.
            if !node.0.is_empty() {
                host.clone_from(&node.0);
            }
            *port = node.1;
        }
        let config = (AsyncConnectionConfig::new().set_connection_timeout(Some(Duration::from_secs(10))))
            .set_response_timeout(Some(Duration::from_secs(60)));
        Client::open(self.info.clone().set_addr(address))?.get_multiplexed_async_connection_with_config(&config).await
    }

    /// The nodes of each range of slots, the primary first. None if this is no cluster, or the account may not ask.
    async fn shards(&self) -> Vec<Vec<Node>> {
        let node = |node: &Value| {
            let [host, port, ..] = node.as_sequence()? else { return None };
            Some((from_redis_value(host.clone()).unwrap_or_default(), from_redis_value(port.clone()).ok()?))
        };
        let ranges: Vec<Value> = self.try_once(cmd("CLUSTER").arg("SLOTS")).await.unwrap_or_default();
        ranges
            .iter()
            .filter_map(Value::as_sequence)
            .map(|range| range.iter().skip(2).filter_map(node).collect())
            .collect()
    }
}

fn no_answer() -> RedisError {
    io::Error::new(io::ErrorKind::TimedOut, "it does not answer").into()
}

fn parse_node(address: &str) -> Option<Node> {
    let (host, port) = address.rsplit_once(':')?;
    Some((host.trim_matches(['[', ']']).to_owned(), port.parse().ok()?))
}
