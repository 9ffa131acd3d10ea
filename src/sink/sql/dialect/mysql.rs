//! MySQL and MariaDB.

use std::str::FromStr;
use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError};
use sqlx::{ConnectOptions, MySqlConnection};

use super::{
    Cell, Column, CommitProof, Dialect, Engine, Fault, MARK, Opened, Precision, RowId, SchemaLock, Storage, Update,
    driver, list,
};
use crate::sink::sql::connection::Driver;
use crate::sink::sql::storage::split_type;

pub const ENGINE: Engine = Engine {
    schemes: &["mysql", "mariadb"],
    check_file: None,
    connect: |url, lock_wait| Box::pin(connect(url, lock_wait)),
};

/// The error of the subquery that [`Dialect::on_conflict`] runs to refuse a row.
const SUBQUERY_HAS_ROWS: u16 = 1242;

driver!(MySqlConnection, classify, portable: false);

async fn connect(url: &str, lock_wait: Duration) -> Result<Opened, Fault> {
    let open = async { MySqlConnectOptions::from_str(url)?.disable_statement_logging().connect().await };
    let mut driver: Box<dyn Driver> = Box::new(open.await.map_err(|error| Fault::of(error, classify))?);
    // Without a strict mode, values that do not fit are cut down to size.
    let setup = format!(
        "SET SESSION sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'), autocommit = 1, \
         lock_wait_timeout = {0}, innodb_lock_wait_timeout = {0}",
        lock_wait.as_secs()
    );
    driver.run(&setup).await?;
    let facts = driver.rows("SELECT VERSION(), CONCAT(@@max_allowed_packet)", &[]).await?.concat();
    let is_mariadb = facts.first().is_some_and(|version| version.contains("MariaDB"));
    let dialect = if is_mariadb { &MySql { is_mariadb: true } } else { &MySql { is_mariadb: false } };
    Ok(Opened { driver, dialect, max_bytes: facts.get(1).and_then(|packet| packet.parse().ok()) })
}

struct MySql {
    is_mariadb: bool,
}

impl Dialect for MySql {
    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn begin(&self, _: Duration) -> String {
        "START TRANSACTION".to_owned()
    }

    fn schema_lock(&self) -> SchemaLock {
        SchemaLock {
            take: Some("SELECT CONCAT(GET_LOCK('crawl', @@lock_wait_timeout))"),
            release: Some("DO RELEASE_LOCK('crawl')"),
        }
    }

    fn locate<'a>(&self, table: &'a str) -> Vec<Cell<'a>> {
        let (schema, name) = self.split(table);
        vec![schema.map_or(Cell::Null, Cell::text), Cell::text(name)]
    }

    /// MariaDB's JSON is text in a collation that crawl uses for nothing else.
    fn columns_query(&self) -> &'static str {
        "SELECT column_name, IF(data_type = 'longtext' AND collation_name = 'utf8mb4_bin' AND column_comment LIKE 'crawl %', 'json', column_type),
             '', column_comment
         FROM information_schema.columns WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? ORDER BY ordinal_position"
    }

    fn indexes_query(&self) -> &'static str {
        "SELECT index_name, IF(non_unique, '0', '1'), column_name FROM information_schema.statistics
         WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? ORDER BY index_name, seq_in_index"
    }

    fn storage_of(&self, type_name: &str) -> Storage {
        let (name, arguments) = split_type::<usize>(type_name);
        match (name, &arguments[..]) {
            ("tinyint", [1]) => Storage::Bool,
            ("tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "bit" | "year", _) => Storage::Int,
            ("float" | "double", _) => Storage::Float,
            ("decimal", &[_, scale]) => Storage::Decimal { scale },
            ("date", _) => Storage::Date,
            ("datetime" | "timestamp", _) => Storage::Datetime,
            ("json", _) => Storage::Json,
            ("varchar", &[length]) => Storage::ShortText { length },
            _ => Storage::Text,
        }
    }

    fn precision_of(&self, type_name: &str) -> Precision {
        let (name, arguments) = split_type::<i64>(type_name);
        match (name, &arguments[..]) {
            ("decimal" | "float" | "double", &[_, scale]) => Precision::Places(scale),
            ("float", _) => Precision::Single,
            ("double", _) => Precision::Double,
            ("json", _) if !self.is_mariadb => Precision::DoublesInJson,
            ("datetime" | "timestamp" | "time", _) => Precision::Seconds(arguments.first().copied().unwrap_or(0)),
            _ if matches!(self.storage_of(type_name), Storage::Int | Storage::Bool) => Precision::Places(0),
            _ => Precision::Exact,
        }
    }

    fn type_name(&self, storage: Storage) -> String {
        // The usual collations ignore case, accents or trailing spaces.
        let exact = if self.is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
        match storage {
            Storage::Bool => "BOOLEAN".to_owned(),
            Storage::Int => "BIGINT".to_owned(),
            Storage::Float => "DOUBLE".to_owned(),
            Storage::Decimal { scale } => format!("DECIMAL(65, {scale})"),
            Storage::Date => "DATE".to_owned(),
            Storage::Datetime | Storage::Instant => "DATETIME".to_owned(),
            Storage::Json => "JSON".to_owned(),
            Storage::ShortText { length } => format!("VARCHAR({length}) CHARACTER SET utf8mb4 COLLATE {exact}"),
            _ => format!("LONGTEXT CHARACTER SET utf8mb4 COLLATE {exact}"),
        }
    }

    fn column_type(&self, storage: Storage, _: bool) -> String {
        format!("{} COMMENT '{MARK}'", self.type_name(storage))
    }

    fn table_options(&self) -> &'static str {
        " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4"
    }

    fn row_id(&self) -> Option<RowId> {
        Some(RowId {
            is_required: "SHOW VARIABLES WHERE Variable_name IN ('sql_require_primary_key', 'innodb_force_primary_key') \
                          AND Value = 'ON'",
            definition: "crawl_row_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY",
        })
    }

    fn retype(&self, table: &str, column: &str, storage: Storage) -> Option<String> {
        Some(format!("ALTER TABLE {table} MODIFY {column} {}", self.column_type(storage, true)))
    }

    /// Long text is indexed by its digest, in an invisible column that has the index's name.
    fn add_key(&self, table: &str, index: &str, key: &[&Column]) -> String {
        if !is_digested(key) {
            return format!(
                "ALTER TABLE {table} ADD UNIQUE {index} ({})",
                list(key.iter().map(|column| &column.quoted))
            );
        }
        let digests = list(key.iter().map(|column| format!("SHA2({}, 256)", column.quoted)));
        format!(
            "ALTER TABLE {table} ADD {index} BINARY(32) AS (UNHEX(SHA2(CONCAT({digests}), 256))) STORED INVISIBLE, \
             ADD UNIQUE {index} ({index})"
        )
    }

    fn drop_key(&self, _: &str, table: &str, index: &str, key: &[&Column]) -> String {
        format!("ALTER TABLE {table} DROP {} {index}", if is_digested(key) { "COLUMN" } else { "INDEX" })
    }

    fn add_lookup(&self, table: &str, index: &str, column: &Column) -> String {
        let prefix = match column.storage {
            Storage::Text => "(191)",
            Storage::ShortText { length } if length > 191 => "(191)",
            _ => "",
        };
        format!("CREATE INDEX {index} ON {table} ({}{prefix})", column.quoted)
    }

    /// A conflict in any unique index counts, in that index's collation. So that it cannot overwrite a row with
    /// another key, the first assignment then runs a subquery that fails.
    fn on_conflict(&self, key: &[&Column], _: bool, updated: &[Update]) -> String {
        let same = key.iter().map(|column| format!("CAST({0} AS BINARY) = CAST(VALUES({0}) AS BINARY)", column.quoted));
        let same = same.collect::<Vec<_>>().join(" AND ");
        let guard = key
            .first()
            .map(|column| format!("{0} = IF({same}, {0}, (SELECT NULL UNION ALL SELECT NULL))", column.quoted));
        let assignments =
            updated.iter().map(|update| update.assignment(&format!("VALUES({})", update.column.quoted), ""));
        format!("ON DUPLICATE KEY UPDATE {}", list(guard.into_iter().chain(assignments)))
    }

    fn exactly_equal(&self, column: &str) -> Option<String> {
        Some(format!("CAST(CONVERT({column} USING utf8mb4) AS BINARY) = CAST(? AS BINARY)"))
    }

    fn commit_proof(&self) -> CommitProof {
        CommitProof::Ledger
    }
}

fn classify(error: &(dyn DatabaseError + 'static), message: String) -> Fault {
    let code = error.code().unwrap_or_default();
    let number = error.try_downcast_ref::<MySqlDatabaseError>().map_or(0, MySqlDatabaseError::number);
    match (code.get(..2).unwrap_or_default(), number) {
        (_, SUBQUERY_HAS_ROWS) => {
            Fault::Row("a unique index takes it for a row with another key (its collation may ignore case)".to_owned())
        }
        // Truncation, data, constraints, a trigger's own signal; clashing collations, no default, bad text, checks.
        ("01" | "22" | "23" | "45", _) | (_, 1267 | 1364 | 1366 | 3819 | 3988) => Fault::Row(message),
        // Connection, deadlock, killed; a lock timeout.
        ("08" | "40" | "70", _) | (_, 1205) => Fault::Transient(message),
        // Read-only, as during a failover; closed for being idle; too many connections for the account.
        (_, 1290 | 1792 | 1836 | 4031 | 1203 | 1226) => Fault::Transient(message),
        _ => Fault::Fatal(message),
    }
}

fn is_digested(key: &[&Column]) -> bool {
    key.iter().any(|column| column.storage.is_unbounded())
}
