//! PostgreSQL. Every value is sent as text and cast to its column's type, so that any type can be filled.
//!
//! A pooler such as PgBouncer may give each transaction another server connection, so nothing here outlives a
//! transaction: no named statement, no session setting, no session lock.

use std::str::FromStr;
use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};

use super::{
    Cell, Column, CommitProof, Dialect, Engine, Fault, MARK, Opened, Precision, SchemaLock, Storage, Update, driver,
    list, standard_on_conflict,
};
use crate::sink::sql::cell::array_element;
use crate::sink::sql::storage::split_type;

pub const ENGINE: Engine =
    Engine { schemes: &["postgres", "postgresql"], check_file: None, connect: |url, _| Box::pin(connect(url)) };

driver!(PgConnection, classify, portable: true);

async fn connect(url: &str) -> Result<Opened, Fault> {
    // PgBouncer refuses a client that sets `extra_float_digits`.
    let open =
        async { PgConnectOptions::from_str(url)?.extra_float_digits(None).disable_statement_logging().connect().await };
    let driver = Box::new(open.await.map_err(|error| Fault::of(error, classify))?);
    Ok(Opened { driver, dialect: &Postgres, max_bytes: None })
}

struct Postgres;

impl Dialect for Postgres {
    fn stored_name<'a>(&self, name: &'a str) -> &'a str {
        &name[..name.floor_char_boundary(63)]
    }

    fn placeholder(&self, number: usize, cast: &str) -> String {
        format!("${number}::{cast}")
    }

    /// A deferred constraint would fail the whole transaction, and not say for which row. Widening a floating-point
    /// column goes through text, for which PostgreSQL 11 needs the extra digits.
    fn begin(&self, lock_wait: Duration) -> String {
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; \
             SET LOCAL lock_timeout = {}; SET LOCAL extra_float_digits = 2",
            lock_wait.as_millis()
        )
    }

    fn schema_lock(&self) -> SchemaLock {
        SchemaLock { take: Some("SELECT '1'::text FROM pg_advisory_xact_lock(hashtext('crawl'))"), release: None }
    }

    fn locate<'a>(&self, table: &'a str) -> Vec<Cell<'a>> {
        vec![Cell::text(self.quote_table(table))]
    }

    /// The cast leaves out any length, since a cast to `varchar(50)` cuts text short where storing it would fail.
    fn columns_query(&self) -> &'static str {
        "SELECT a.attname::text, format_type(base.oid, GREATEST(a.atttypmod, t.typtypmod)), format_type(base.oid, -1), col_description(a.attrelid, a.attnum)
         FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid,
             LATERAL (SELECT CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.oid END AS oid) base
         WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"
    }

    fn indexes_query(&self) -> &'static str {
        "SELECT c.relname::text, (i.indisunique AND i.indimmediate)::int::text, a.attname::text
         FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
             CROSS JOIN LATERAL unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place)
             LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
         WHERE i.indrelid = to_regclass($1) AND i.indisvalid AND i.indpred IS NULL AND k.place <= i.indnkeyatts
         ORDER BY c.relname, k.place"
    }

    fn storage_of(&self, type_name: &str) -> Storage {
        let (name, arguments) = split_type::<usize>(type_name);
        match (name, &arguments[..]) {
            _ if type_name.ends_with("[]") => Storage::Array,
            ("boolean", _) => Storage::Bool,
            ("smallint" | "integer" | "bigint", _) => Storage::Int,
            ("real" | "double", _) => Storage::Float,
            ("numeric", _) => Storage::Decimal { scale: 0 },
            ("date", _) => Storage::Date,
            ("timestamp", _) if type_name.ends_with("without time zone") => Storage::Datetime,
            ("timestamp", _) => Storage::Instant,
            ("json" | "jsonb", _) => Storage::Json,
            ("character", &[length]) => Storage::ShortText { length },
            _ => Storage::Text,
        }
    }

    fn precision_of(&self, type_name: &str) -> Precision {
        let (name, arguments) = split_type::<i64>(type_name);
        match (name, &arguments[..]) {
            ("numeric", &[_, scale]) => Precision::Places(scale),
            ("money", _) => Precision::Places(2),
            ("smallint" | "integer" | "bigint", _) => Precision::Places(0),
            ("real", _) => Precision::Single,
            ("double", _) => Precision::Double,
            ("timestamp" | "time", _) => Precision::Seconds(arguments.first().copied().unwrap_or(6)),
            _ => Precision::Exact,
        }
    }

    fn type_name(&self, storage: Storage) -> String {
        match storage {
            Storage::ShortText { length } => return format!("varchar({length})"),
            Storage::Bool => "boolean",
            Storage::Int => "bigint",
            Storage::Float => "double precision",
            Storage::Decimal { .. } => "numeric",
            Storage::Date => "date",
            Storage::Datetime => "timestamp",
            Storage::Instant => "timestamptz",
            Storage::Json => "jsonb",
            _ => "text",
        }
        .to_owned()
    }

    fn mark(&self, table: &str, column: &str) -> Option<String> {
        Some(format!("COMMENT ON COLUMN {table}.{column} IS '{MARK}'"))
    }

    fn retype(&self, table: &str, column: &str, storage: Storage) -> Option<String> {
        Some(format!("ALTER TABLE {table} ALTER {column} TYPE {0} USING {column}::text::{0}", self.type_name(storage)))
    }

    fn add_key(&self, table: &str, index: &str, key: &[&Column]) -> String {
        format!("CREATE UNIQUE INDEX {index} ON {table} ({})", list(key.iter().map(|column| indexed(column))))
    }

    fn add_lookup(&self, table: &str, index: &str, column: &Column) -> String {
        format!("CREATE INDEX {index} ON {table} USING hash ({})", column.quoted)
    }

    /// With an array for each column the statement stays short, so preparing it anew each time costs little.
    fn insert(&self, table: &str, columns: &[Column], _: usize) -> String {
        let names = list(columns.iter().map(|column| &column.quoted));
        let values = columns.iter().zip(1..).map(|(column, at)| format!("unnest(${at}::text[])::{}", column.cast));
        format!("INSERT INTO {table} AS stored ({names}) SELECT {}", list(values))
    }

    fn pack(&self, cells: &[Cell], width: usize) -> Option<Vec<Cell<'static>>> {
        let element = |cell: &Cell| match cell {
            Cell::Null => "NULL".to_owned(),
            Cell::Int(number) => number.to_string(),
            Cell::Float(number) => number.to_string(),
            Cell::Text(text) => array_element(text),
            Cell::Blob(digits) => array_element(&String::from_utf8_lossy(digits)),
        };
        let array = |at: usize| format!("{{{}}}", list(cells[at..].iter().step_by(width).map(element)));
        Some((0..width).map(|at| Cell::text(array(at))).collect())
    }

    fn on_conflict(&self, key: &[&Column], is_own: bool, updated: &[Update]) -> String {
        let target = key.iter().map(|column| if is_own { indexed(column) } else { column.quoted.clone() });
        standard_on_conflict(&list(target), "stored.", updated)
    }

    fn takes_repeated_keys(&self) -> bool {
        false
    }

    fn takes_nul(&self) -> bool {
        false
    }

    /// After a crash, the id of a transaction that left no trace lies in the future, and asking about it is an error.
    fn commit_proof(&self) -> CommitProof {
        CommitProof::Status([
            "SELECT txid_current()::text",
            "SELECT CASE WHEN $1::bigint >= txid_current() THEN 'aborted' ELSE txid_status($1::bigint) END",
        ])
    }
}

fn classify(error: &dyn DatabaseError, message: String) -> Fault {
    let code = &*error.code().unwrap_or_default();
    match (code.get(..2).unwrap_or_default(), code) {
        // Cardinality, data, constraints, a view's check, limits, and a trigger's own exception.
        ("21" | "22" | "23" | "44" | "54" | "P0", _) => Fault::Row(message),
        // Connection, deadlock, shutdown; too many clients, a lock timeout, a standby not yet promoted.
        ("08" | "40" | "57", _) | (_, "53300" | "55P03" | "25006" | "25P03") => Fault::Transient(message),
        _ => Fault::Fatal(message),
    }
}

/// An index entry holds about 2,700 bytes, so longer text is indexed by its digest.
fn indexed(column: &Column) -> String {
    if !column.storage.is_unbounded() {
        return column.quoted.clone();
    }
    format!("sha256(decode(replace({}::text, chr(92), repeat(chr(92), 2)), 'escape'))", column.quoted)
}
