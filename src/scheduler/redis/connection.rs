//! A connection to Redis that outlasts a restart of the server.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, RedisError, ServerErrorKind};
use tokio::sync::Mutex;

use crate::model::{Secret, redact};
use crate::scheduler::WrongJob;

/// How long the server may stay away before the worker gives up.
const PATIENCE: Duration = Duration::from_secs(120);
const HURRIED_PATIENCE: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

pub struct RedisConnection {
    client: Client,
    connection: Mutex<Option<MultiplexedConnection>>,
    /// Set when the worker has been asked to stop.
    pub is_hurried: AtomicBool,
    /// The URL without its credentials.
    pub shown: String,
}

impl RedisConnection {
    /// Fails at once if the server does not answer, since that is most likely a wrong URL.
    pub async fn open(url: &Secret) -> Result<Self> {
        let shown = redact(url.expose()).into_owned();
        let client =
            Client::open(url.expose()).map_err(|error| WrongJob(format!("{shown} is no Redis URL: {error}")))?;
        let connection = Self { client, connection: Mutex::default(), is_hurried: false.into(), shown };
        connection.connection().await.map_err(|error| anyhow!("cannot connect to {}: {error}", connection.shown))?;
        Ok(connection)
    }

    pub async fn connection(&self) -> Result<MultiplexedConnection, RedisError> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = &*current {
            return Ok(connection.clone());
        }
        let config = (AsyncConnectionConfig::new().set_connection_timeout(Some(Duration::from_secs(10))))
            .set_response_timeout(Some(Duration::from_secs(60)));
        Ok(current.insert(self.client.get_multiplexed_async_connection_with_config(&config).await?).clone())
    }

    /// Runs a command that is safe to repeat.
    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let mut away_since = None;
        loop {
            match async { command.query_async(&mut self.connection().await?).await }.await {
                Ok(answer) => return Ok(answer),
                Err(error) => self.recover(error, &mut away_since).await?,
            }
        }
    }

    /// Prepares another try after an error that a restart explains, or returns the error.
    pub async fn recover(&self, error: RedisError, away_since: &mut Option<Instant>) -> Result<()> {
        use ServerErrorKind::{BusyLoading, MasterDown, ReadOnly, TryAgain};
        let is_passing = error.is_io_error()
            || error.is_connection_dropped()
            || error.code() == Some("BUSY")
            || matches!(error.kind(), ErrorKind::Server(BusyLoading | MasterDown | ReadOnly | TryAgain));
        let patience = if self.is_hurried.load(Relaxed) { HURRIED_PATIENCE } else { PATIENCE };
        if !is_passing || away_since.get_or_insert_with(Instant::now).elapsed() > patience {
            return Err(anyhow!("{error}")).with_context(|| format!("Redis at {} failed", self.shown));
        }
        *self.connection.lock().await = None;
        tokio::time::sleep(RECONNECT_PAUSE).await;
        Ok(())
    }
}
