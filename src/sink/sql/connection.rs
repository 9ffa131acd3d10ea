//! The one place that talks to sqlx.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError};
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, MySqlConnection, PgConnection, Row, SqliteConnection};
use tokio::time::timeout;

use super::cell::Cell;
use super::dialect::{Dialect, MySql, Postgres, Sqlite};
use crate::model::{Secret, redact};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that is silent for this long over a few rows has been cut.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);

/// A checked connection string. It displays without its credentials.
#[derive(Clone, Debug)]
pub struct DatabaseUrl {
    text: Secret,
    engine: Engine,
}

#[derive(Clone, Copy, Debug)]
enum Engine {
    Sqlite,
    MySql,
    Postgres,
}

impl DatabaseUrl {
    pub fn is_file(&self) -> bool {
        matches!(self.engine, Engine::Sqlite)
    }
}

impl FromStr for DatabaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let engine = match text.split_once(':') {
            Some(("sqlite", _)) => Engine::Sqlite,
            Some(("mysql" | "mariadb", _)) => Engine::MySql,
            Some(("postgres" | "postgresql", _)) => Engine::Postgres,
            _ => return Err("a database URL starts with `sqlite:`, `mysql://` or `postgres://`".to_owned()),
        };
        if let Engine::Sqlite = engine {
            let options = SqliteConnectOptions::from_str(text).map_err(|error| error.to_string())?;
            if options.get_filename().as_os_str().is_empty()
                || text.contains(":memory:")
                || text.contains("mode=memory")
            {
                return Err("an SQLite database needs a file, as in `sqlite:items.db`".to_owned());
            }
        } else if !url::Url::parse(text).is_ok_and(|url| url.fragment().is_none() && !url.path().contains('@')) {
            return Err("this is not a valid URL; in a password, write `/`, `?`, `#` and `%` as %2F, %3F, %23 and %25"
                .to_owned());
        }
        Ok(Self { text: Secret::new(text), engine })
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.engine {
            Engine::Sqlite => f.write_str(self.text.expose()),
            _ => f.write_str(&redact(self.text.expose())),
        }
    }
}

/// What went wrong, by what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The database will not take some row. The others can still go in.
    #[error("{0}")]
    Row(String),
    /// The connection is lost or the database is busy, so trying again may work.
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Fatal(String),
}

pub struct Connection {
    link: Driver,
    pub dialect: &'static dyn Dialect,
    /// The most bytes that the values of one statement may take.
    pub max_bytes: usize,
}

enum Driver {
    Sqlite(SqliteConnection),
    MySql(MySqlConnection),
    Postgres(PgConnection),
}

/// The three drivers have the same methods, but no common trait that is pleasant to use.
macro_rules! on_link {
    ($link:expr, $name:ident => $body:expr) => {
        match $link {
            Driver::Sqlite($name) => $body,
            Driver::MySql($name) => $body,
            Driver::Postgres($name) => $body,
        }
    };
}

/// `as_text` is for a database whose statements cast every value from text.
macro_rules! bound {
    ($sql:expr, $cells:expr, $as_text:expr) => {
        $cells.iter().fold(sqlx::query(AssertSqlSafe($sql)), |query, cell| match cell {
            Cell::Null => query.bind(None::<&str>),
            Cell::Int(number) if $as_text => query.bind(number.to_string()),
            Cell::Float(number) if $as_text => query.bind(number.to_string()),
            Cell::Int(number) => query.bind(number),
            Cell::Float(number) => query.bind(number),
            Cell::Text(text) => query.bind(&**text),
            Cell::Blob(bytes) => query.bind(bytes),
        })
    };
}

impl Connection {
    pub async fn open(url: &DatabaseUrl) -> Result<Self, Fault> {
        let dialect: &dyn Dialect = match url.engine {
            Engine::Sqlite => &Sqlite,
            Engine::MySql => &MySql { is_mariadb: false },
            Engine::Postgres => &Postgres,
        };
        let link = within(CONNECT_TIMEOUT, dialect, Driver::open(url)).await?;
        let mut connection = Self { link, dialect, max_bytes: 999_000_000 };
        if let Engine::MySql = url.engine {
            if connection.value("SELECT VERSION()", &[]).await?.is_some_and(|version| version.contains("MariaDB")) {
                connection.dialect = &MySql { is_mariadb: true };
            }
            let packet = connection.value("SELECT CONCAT(@@max_allowed_packet)", &[]).await?;
            connection.max_bytes = packet.and_then(|packet| packet.parse().ok()).unwrap_or(4 << 20);
        }
        connection.run(dialect.session_setup()).await?;
        Ok(connection)
    }

    /// Runs statements that have no values. They may take long, as changing a large table does.
    pub async fn run(&mut self, sql: &str) -> Result<(), Fault> {
        let ran = on_link!(&mut self.link, link => sqlx::raw_sql(AssertSqlSafe(sql)).execute(link).await.map(drop));
        ran.map_err(|error| classify(&error, self.dialect))
    }

    /// Under the schema lock, makes a change that the database may refuse, and goes on either way.
    pub async fn attempt_change(&mut self, sql: &str) -> Result<Result<(), String>, Fault> {
        // Only PostgreSQL gives up a whole transaction over one error.
        let needs_savepoint = matches!(self.link, Driver::Postgres(_));
        if needs_savepoint {
            self.control("SAVEPOINT change").await?;
        }
        match self.run(sql).await {
            Ok(()) => Ok(Ok(())),
            Err(Fault::Row(why) | Fault::Fatal(why)) if needs_savepoint => {
                self.control("ROLLBACK TO SAVEPOINT change").await.map(|()| Err(why))
            }
            Err(Fault::Row(why) | Fault::Fatal(why)) => Ok(Err(why)),
            Err(passing) => Err(passing),
        }
    }

    /// Runs statements that begin or end a transaction or a savepoint.
    pub async fn control(&mut self, sql: &str) -> Result<(), Fault> {
        timeout(STATEMENT_TIMEOUT, self.run(sql)).await.unwrap_or_else(|_| Err(silence(STATEMENT_TIMEOUT)))
    }

    /// Runs one statement, and tells how many rows it matched.
    pub async fn execute(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<u64, Fault> {
        let as_text = matches!(self.link, Driver::Postgres(_));
        on_link!(&mut self.link, link => {
            let query = bound!(sql, cells, as_text);
            Ok(within(STATEMENT_TIMEOUT, self.dialect, query.execute(link)).await?.rows_affected())
        })
    }

    /// The rows of a query whose every column is text. A null reads as empty.
    pub async fn rows(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<Vec<Vec<String>>, Fault> {
        let as_text = matches!(self.link, Driver::Postgres(_));
        on_link!(&mut self.link, link => {
            let query = bound!(sql, cells, as_text).try_map(|row| texts(&row));
            within(STATEMENT_TIMEOUT, self.dialect, query.fetch_all(link)).await
        })
    }

    /// The first value of such a query.
    pub async fn value(&mut self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<String>, Fault> {
        Ok(self.rows(sql, cells).await?.into_iter().flatten().next())
    }

    pub async fn close(self) {
        on_link!(self.link, link => timeout(CONNECT_TIMEOUT, sqlx::Connection::close(link)).await.ok());
    }
}

impl Driver {
    async fn open(url: &DatabaseUrl) -> sqlx::Result<Self> {
        let text = url.text.expose();
        Ok(match url.engine {
            Engine::Sqlite => {
                let mut options = SqliteConnectOptions::from_str(text)?.create_if_missing(true);
                let path = options.get_filename().to_owned();
                // WAL lets people read while the crawl writes. It is a lasting choice, so their own files keep theirs.
                if !tokio::fs::try_exists(&path).await? {
                    tokio::fs::create_dir_all(path.parent().unwrap_or(&path)).await?;
                    options = options.pragma("journal_mode", "WAL").pragma("synchronous", "NORMAL");
                    // Scraped rows are large, and each page costs several system calls on its way through the log.
                    options = options.page_size(16 << 10);
                }
                Self::Sqlite(options.disable_statement_logging().connect().await?)
            }
            Engine::MySql => {
                Self::MySql(MySqlConnectOptions::from_str(text)?.disable_statement_logging().connect().await?)
            }
            Engine::Postgres => {
                Self::Postgres(PgConnectOptions::from_str(text)?.disable_statement_logging().connect().await?)
            }
        })
    }
}

fn texts<R: Row>(row: &R) -> sqlx::Result<Vec<String>>
where
    usize: sqlx::ColumnIndex<R>,
    for<'r> Option<String>: sqlx::Decode<'r, R::Database>,
{
    (0..row.len()).map(|at| Ok(row.try_get_unchecked::<Option<String>, _>(at)?.unwrap_or_default())).collect()
}

async fn within<T>(
    limit: Duration,
    dialect: &dyn Dialect,
    work: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, Fault> {
    timeout(limit, work).await.map_err(|_| silence(limit))?.map_err(|error| classify(&error, dialect))
}

fn silence(limit: Duration) -> Fault {
    Fault::Passing(format!("no answer in {} s", limit.as_secs()))
}

fn classify(error: &sqlx::Error, dialect: &dyn Dialect) -> Fault {
    match error {
        sqlx::Error::Database(error) => {
            let number = error.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
            // A message can quote scraped text.
            let message = error.message().replace(char::is_control, " ");
            dialect.classify(&error.code().unwrap_or_default(), number.unwrap_or_default(), message)
        }
        sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            Fault::Passing("the connection was closed".to_owned())
        }
        sqlx::Error::Io(error) => Fault::Passing(error.to_string()),
        sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => Fault::Passing(error.to_string()),
        _ => Fault::Fatal(error.to_string()),
    }
}
