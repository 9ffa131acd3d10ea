//! MySQL and MariaDB.

use super::{Cell, Column, CommitProof, Dialect, Fault, MARK, Storage, list};
use crate::sink::sql::storage::type_arguments;

/// The error of the subquery that [`Dialect::on_conflict`] runs to refuse a row.
const SUBQUERY_HAS_ROWS: u16 = 1242;

pub struct MySql {
    pub is_mariadb: bool,
}

impl Dialect for MySql {
    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    /// Without a strict mode, values that do not fit are cut down to size.
    fn session_setup(&self) -> &'static str {
        "SET SESSION sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'), autocommit = 1"
    }

    fn begin(&self) -> &'static str {
        "START TRANSACTION"
    }

    fn schema_lock(&self) -> [&'static str; 2] {
        ["DO GET_LOCK('crawl', 3600)", "DO RELEASE_LOCK('crawl')"]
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
        match (type_name.split(['(', ' ']).next().unwrap_or_default(), &type_arguments(type_name)[..]) {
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
    fn on_conflict(&self, key: &[&Column], _: bool, updated: &[&Column]) -> String {
        let same = key.iter().map(|column| format!("CAST({0} AS BINARY) = CAST(VALUES({0}) AS BINARY)", column.quoted));
        let same = same.collect::<Vec<_>>().join(" AND ");
        let guard = key
            .first()
            .map(|column| format!("{0} = IF({same}, {0}, (SELECT NULL UNION ALL SELECT NULL))", column.quoted));
        let assignments = updated.iter().map(|column| format!("{0} = VALUES({0})", column.quoted));
        format!("ON DUPLICATE KEY UPDATE {}", list(guard.into_iter().chain(assignments)))
    }

    fn exactly_equal(&self, column: &str) -> Option<String> {
        Some(format!("CAST(CONVERT({column} USING utf8mb4) AS BINARY) = CAST(? AS BINARY)"))
    }

    fn commit_proof(&self) -> CommitProof {
        CommitProof::Ledger
    }

    fn classify(&self, code: &str, number: u16, message: String) -> Fault {
        match (code.get(..2).unwrap_or_default(), number) {
            (_, SUBQUERY_HAS_ROWS) => Fault::Row(
                "a unique index takes it for a row with another key (its collation may ignore case)".to_owned(),
            ),
            // Truncation, data, constraints, a trigger's own signal; clashing collations, no default, bad text, checks.
            ("01" | "22" | "23" | "45", _) | (_, 1267 | 1364 | 1366 | 3819 | 3988) => Fault::Row(message),
            // Connection, deadlock, killed; a lock timeout.
            ("08" | "40" | "70", _) | (_, 1205) => Fault::Passing(message),
            _ => Fault::Fatal(message),
        }
    }
}

fn is_digested(key: &[&Column]) -> bool {
    key.iter().any(|column| column.storage.is_unbounded())
}
