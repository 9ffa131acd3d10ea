//! A connection to any of the databases, on which no statement waits for ever.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::timeout;

use super::cell::Cell;
use super::dialect::Dialect;
use super::url::DatabaseUrl;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What went wrong, by what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The database will not take some row. The others can still go in.
    #[error("{0}")]
    Row(String),
    /// The connection is lost or the database is busy, so trying again may work.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Fatal(String),
}

impl Fault {
    /// `classify` judges an error that the database itself sent, given its message.
    pub fn of(error: sqlx::Error, classify: fn(&(dyn sqlx::error::DatabaseError + 'static), String) -> Self) -> Self {
        match error {
            // A message can quote scraped text.
            sqlx::Error::Database(error) => classify(&*error, error.message().replace(char::is_control, " ")),
            sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                Self::Transient("the connection was closed".to_owned())
            }
            sqlx::Error::Io(error) => Self::Transient(error.to_string()),
            sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => Self::Transient(error.to_string()),
            _ => Self::Fatal(error.to_string()),
        }
    }
}

/// What crawl needs of an sqlx connection. [`driver!`] implements it.
#[async_trait]
pub trait Driver: Send {
    /// Runs statements that have no values.
    async fn run(&mut self, sql: &str) -> Result<(), Fault>;

    /// Runs one statement, and tells how many rows it matched.
    async fn execute(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<u64, Fault>;

    /// The rows of a query whose every column is text. A null reads as empty.
    async fn rows(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<Vec<Vec<String>>, Fault>;

    async fn forget_statements(&mut self) -> Result<(), Fault>;

    async fn close(self: Box<Self>);
}

/// Implements [`Driver`] for an sqlx connection; sqlx's own traits would need a screenful of bounds.
/// With `portable`, a statement leaves nothing behind in the server's session, and all its values are text.
macro_rules! driver {
    ($connection:ty, $classify:path, portable: $portable:literal) => {
        const _: () = {
            use sqlx::{AssertSqlSafe, Row};
            use $crate::sink::sql::cell::Cell;
            use $crate::sink::sql::connection::{Driver, Fault};

            type Database = <$connection as sqlx::Connection>::Database;
            type Query<'q> = sqlx::query::Query<'q, Database, <Database as sqlx::Database>::Arguments>;

            fn query<'q>(sql: &str, cells: &'q [Cell<'_>]) -> Query<'q> {
                cells.iter().fold(sqlx::query(AssertSqlSafe(sql)).persistent(!$portable), |query, cell| match cell {
                    Cell::Null => query.bind(None::<&str>),
                    Cell::Int(number) if $portable => query.bind(number.to_string()),
                    Cell::Float(number) if $portable => query.bind(number.to_string()),
                    Cell::Int(number) => query.bind(number),
                    Cell::Float(number) => query.bind(number),
                    Cell::Text(text) => query.bind(&**text),
                    Cell::Blob(bytes) => query.bind(bytes),
                })
            }

            fn texts(row: <Database as sqlx::Database>::Row) -> sqlx::Result<Vec<String>> {
                let text = |at: usize| Ok(row.try_get_unchecked::<Option<String>, _>(at)?.unwrap_or_default());
                (0..row.len()).map(text).collect()
            }

            fn fault(error: sqlx::Error) -> Fault {
                Fault::of(error, $classify)
            }

            #[async_trait::async_trait]
            impl Driver for $connection {
                async fn run(&mut self, sql: &str) -> Result<(), Fault> {
                    sqlx::raw_sql(AssertSqlSafe(sql)).execute(self).await.map(drop).map_err(fault)
                }

                async fn execute(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<u64, Fault> {
                    Ok(query(sql, cells).execute(self).await.map_err(fault)?.rows_affected())
                }

                async fn rows(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<Vec<Vec<String>>, Fault> {
                    query(sql, cells).try_map(texts).fetch_all(self).await.map_err(fault)
                }

                async fn forget_statements(&mut self) -> Result<(), Fault> {
                    sqlx::Connection::clear_cached_statements(self).await.map_err(fault)
                }

                async fn close(self: Box<Self>) {
                    let _may_be_lost_already = sqlx::Connection::close(*self).await;
                }
            }
        };
    };
}
pub(super) use driver;

/// What a dialect's `connect` gives.
pub struct Opened {
    pub driver: Box<dyn Driver>,
    pub dialect: &'static dyn Dialect,
    /// The most bytes that the values of one statement may take, if the server sets a limit.
    pub max_bytes: Option<usize>,
}

/// The setting `database_timeout`, and the waits that follow from it.
#[derive(Clone, Copy)]
pub struct Timeouts(pub Duration);

impl Timeouts {
    /// How long one statement waits for a lock. It is short so that the wait gets logged, and in whole seconds for MySQL.
    pub fn lock_wait(self) -> Duration {
        Duration::from_secs((self.0.as_secs() / 4).clamp(1, 5))
    }

    /// After this long without an answer, the connection counts as lost.
    fn silence(self) -> Duration {
        self.0.max(CONNECT_TIMEOUT).saturating_add(self.lock_wait())
    }
}

pub struct Connection {
    driver: Box<dyn Driver>,
    pub dialect: &'static dyn Dialect,
    /// The most bytes that the values of one statement may take.
    pub max_bytes: usize,
    timeouts: Timeouts,
}

impl Connection {
    pub async fn open(url: &DatabaseUrl, timeouts: Timeouts) -> Result<Self, Fault> {
        let Opened { driver, dialect, max_bytes } = within(CONNECT_TIMEOUT, url.connect(timeouts.lock_wait())).await?;
        Ok(Self { driver, dialect, max_bytes: max_bytes.unwrap_or(999_000_000), timeouts })
    }

    pub async fn begin(&mut self) -> Result<(), Fault> {
        let begin = self.dialect.begin(self.timeouts.lock_wait());
        self.control(&begin).await
    }

    /// Takes the right to change tables, which workers must not do at once.
    pub async fn lock_schema(&mut self) -> Result<(), Fault> {
        let lock = self.dialect.schema_lock();
        if lock.release.is_none() {
            self.begin().await?;
        }
        let Some(take) = lock.take else { return Ok(()) };
        match self.value(take, &[]).await?.as_deref() {
            Some("1") => Ok(()),
            _ => Err(Fault::Transient("another crawl holds the lock for changing tables".to_owned())),
        }
    }

    pub async fn unlock_schema(&mut self) -> Result<(), Fault> {
        // MySQL keeps the types of a prepared statement's values, even when their columns have changed since.
        within(self.timeouts.silence(), self.driver.forget_statements()).await?;
        self.control(self.dialect.schema_lock().release.unwrap_or("COMMIT")).await
    }

    /// Runs statements that change a table. A large one takes long, so only their wait for locks is bounded.
    pub async fn change(&mut self, sql: &str) -> Result<(), Fault> {
        self.driver.run(sql).await
    }

    /// Whether a query that may have to read a whole table finds a row.
    pub async fn finds(&mut self, sql: &str) -> Result<bool, Fault> {
        Ok(!self.driver.rows(sql, &[]).await?.is_empty())
    }

    /// Under the schema lock, makes a change that the database may refuse. Returns the refusal, if any.
    pub async fn attempt_change(&mut self, sql: &str) -> Result<Option<Fault>, Fault> {
        // PostgreSQL gives up a whole transaction over one error.
        let is_in_transaction = self.dialect.schema_lock().release.is_none();
        if is_in_transaction {
            self.control("SAVEPOINT change").await?;
        }
        match self.change(sql).await {
            Ok(()) => Ok(None),
            Err(fault @ Fault::Transient(_)) => Err(fault),
            Err(refusal) if is_in_transaction => {
                self.control("ROLLBACK TO SAVEPOINT change").await.map(|()| Some(refusal))
            }
            Err(refusal) => Ok(Some(refusal)),
        }
    }

    /// Runs statements that begin or end a transaction or a savepoint.
    pub async fn control(&mut self, sql: &str) -> Result<(), Fault> {
        within(self.timeouts.silence(), self.driver.run(sql)).await
    }

    /// Runs one statement, and tells how many rows it matched. Like [`Connection::rows`], it needs a transaction or
    /// the schema lock: outside them, PgBouncer may prepare a statement on one server and run it on another.
    pub async fn execute(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<u64, Fault> {
        within(self.timeouts.silence(), self.driver.execute(sql, cells)).await
    }

    /// The rows of a query whose every column is text. A null reads as empty.
    pub async fn rows(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<Vec<Vec<String>>, Fault> {
        within(self.timeouts.silence(), self.driver.rows(sql, cells)).await
    }

    /// The first value of such a query.
    pub async fn value(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<String>, Fault> {
        Ok(self.rows(sql, cells).await?.into_iter().flatten().next())
    }

    pub async fn close(self) {
        let _may_be_frozen = timeout(self.timeouts.lock_wait(), self.driver.close()).await;
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    timeout(limit, work).await.map_err(|_| Fault::Transient(format!("no answer in {} s", limit.as_secs())))?
}
