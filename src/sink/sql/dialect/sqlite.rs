//! SQLite.

use std::str::FromStr;
use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};

use super::{Cell, CommitProof, Dialect, Engine, Fault, InvalidUrl, Opened, Precision, SchemaLock, Storage, driver};

pub const ENGINE: Engine = Engine {
    schemes: &["sqlite"],
    check_file: Some(check),
    connect: |url, lock_wait| Box::pin(connect(url, lock_wait)),
};

driver!(SqliteConnection, classify, portable: false);

fn check(url: &str) -> Result<(), InvalidUrl> {
    let is_nameless = SqliteConnectOptions::from_str(url)?.get_filename().as_os_str().is_empty();
    if is_nameless || url.contains(":memory:") || url.contains("mode=memory") {
        return Err(InvalidUrl::NoFile);
    }
    Ok(())
}

async fn connect(url: &str, lock_wait: Duration) -> Result<Opened, Fault> {
    let open = async {
        let mut options = SqliteConnectOptions::from_str(url)?.create_if_missing(true).busy_timeout(lock_wait);
        let path = options.get_filename().to_owned();
        // WAL lets people read while the crawl writes. It is a lasting choice, so their own files keep theirs.
        if !tokio::fs::try_exists(&path).await? {
            tokio::fs::create_dir_all(path.parent().unwrap_or(&path)).await?;
            options = options.pragma("journal_mode", "WAL").pragma("synchronous", "NORMAL");
            // Scraped rows are large, and each page costs several system calls on its way through the log.
            options = options.page_size(16 << 10);
        }
        options.pragma("cache_size", "-8192").pragma("temp_store", "MEMORY").disable_statement_logging().connect().await
    };
    let driver = Box::new(open.await.map_err(|error| Fault::of(error, classify))?);
    Ok(Opened { driver, dialect: &Sqlite, max_bytes: None })
}

struct Sqlite;

impl Dialect for Sqlite {
    fn split<'a>(&self, table: &'a str) -> (Option<&'a str>, &'a str) {
        (None, table)
    }

    fn begin(&self, _: Duration) -> String {
        "BEGIN IMMEDIATE".to_owned()
    }

    fn for_update(&self) -> &'static str {
        ""
    }

    fn schema_lock(&self) -> SchemaLock {
        SchemaLock { take: None, release: None }
    }

    fn locate<'a>(&self, table: &'a str) -> Vec<Cell<'a>> {
        vec![Cell::text(table)]
    }

    fn columns_query(&self) -> &'static str {
        "SELECT name, type, '', '' FROM pragma_table_info(?1) ORDER BY cid"
    }

    /// An `INTEGER PRIMARY KEY` is in no index, so the primary key is listed apart.
    fn indexes_query(&self) -> &'static str {
        "SELECT index_name, is_unique, column_name FROM (
             SELECT '' AS index_name, '1' AS is_unique, name AS column_name, pk AS place FROM pragma_table_info(?1) WHERE pk > 0
             UNION ALL
             SELECT i.name, CAST(i.\"unique\" AS TEXT), c.name, c.seqno
             FROM pragma_index_list(?1) AS i, pragma_index_info(i.name) AS c WHERE NOT i.partial
         ) ORDER BY index_name, place"
    }

    /// SQLite's rules of affinity.
    fn storage_of(&self, type_name: &str) -> Storage {
        let has = |words: &[&str]| words.iter().any(|word| type_name.contains(word));
        match type_name {
            _ if has(&["int"]) => Storage::Numeric,
            _ if has(&["char", "clob", "text"]) => Storage::Text,
            "" | "blob" | "any" => Storage::Any,
            _ if has(&["real", "floa", "doub"]) => Storage::Real,
            _ => Storage::Numeric,
        }
    }

    fn precision_of(&self, type_name: &str) -> Precision {
        if self.storage_of(type_name).is_text() { Precision::Exact } else { Precision::Double }
    }

    /// A decimal is `REAL` because `NUMERIC` would turn 5.00 into an integer, and then `price / 2` would be 2.
    fn type_name(&self, storage: Storage) -> String {
        match storage {
            Storage::Bool | Storage::Int => "INTEGER",
            Storage::Float | Storage::Decimal { .. } => "REAL",
            _ => "TEXT",
        }
        .to_owned()
    }

    fn column_type(&self, storage: Storage, is_known: bool) -> String {
        if is_known { self.type_name(storage) } else { String::new() }
    }

    fn retype(&self, _: &str, _: &str, _: Storage) -> Option<String> {
        None
    }

    fn commit_proof(&self) -> CommitProof {
        CommitProof::Needless
    }
}

fn classify(error: &dyn DatabaseError, message: String) -> Fault {
    const BUSY: u32 = 5;
    const LOCKED: u32 = 6;
    const TOO_BIG: u32 = 18;
    const CONSTRAINT: u32 = 19;
    const MISMATCH: u32 = 20;
    match error.code().unwrap_or_default().parse::<u32>().unwrap_or_default() & 0xff {
        BUSY | LOCKED => Fault::Transient(message),
        TOO_BIG | CONSTRAINT | MISMATCH => Fault::Row(message),
        _ => Fault::Fatal(message),
    }
}
