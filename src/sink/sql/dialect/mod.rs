//! Everything that the databases say differently. The defaults are what most of them say.

#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::cell::Cell;
use super::connection::{Fault, Opened, driver};
use super::precision::Precision;
use super::schema::Column;
use super::storage::Storage;
use super::url::InvalidUrl;

pub static ENGINES: &[Engine] = &[
    sqlite::ENGINE,
    #[cfg(feature = "mysql")]
    mysql::ENGINE,
    #[cfg(feature = "postgres")]
    postgres::ENGINE,
];

/// A kind of database. Nothing outside its module knows any more of it.
#[derive(Debug)]
pub struct Engine {
    pub schemes: &'static [&'static str],
    /// For a database in a file, checks the URL.
    pub check_file: Option<CheckUrl>,
    /// Takes the URL, and how long a statement may wait for a lock.
    pub connect: fn(&str, Duration) -> BoxFuture<'_, Result<Opened, Fault>>,
}

type CheckUrl = fn(&str) -> Result<(), InvalidUrl>;

/// The comment on the columns that crawl made, which are the only ones whose type it will change.
pub const MARK: &str = "crawl fits this type to the values";

/// Tables and columns come to these methods quoted, but for `table` in [`Dialect::locate`].
pub trait Dialect: Send + Sync {
    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    /// A table's schema, if it names one, and its own name.
    fn split<'a>(&self, table: &'a str) -> (Option<&'a str>, &'a str) {
        table.split_once('.').map_or((None, table), |(schema, name)| (Some(schema), name))
    }

    fn quote_table(&self, table: &str) -> String {
        let (schema, name) = self.split(table);
        schema.into_iter().chain([name]).map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// A column's name as the database will keep it.
    fn stored_name<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    /// Stands for the `number`th value of a statement, counted from 1, which is of the type `cast`.
    fn placeholder(&self, _number: usize, _cast: &str) -> String {
        "?".to_owned()
    }

    /// Starts a transaction. `lock_wait` is for a database that cannot be told once for the connection.
    fn begin(&self, lock_wait: Duration) -> String;

    /// Makes a `SELECT` lock its rows.
    fn for_update(&self) -> &'static str {
        " FOR UPDATE"
    }

    fn schema_lock(&self) -> SchemaLock;

    /// The values that the next two queries take to find `table`.
    fn locate<'a>(&self, table: &'a str) -> Vec<Cell<'a>>;

    /// Gives each column's name, type, type to cast to, and comment.
    fn columns_query(&self) -> &'static str;

    /// Gives a row for each column of each index, in order: the index's name, `1` if it is unique, and the column.
    fn indexes_query(&self) -> &'static str;

    fn storage_of(&self, type_name: &str) -> Storage;

    fn precision_of(&self, type_name: &str) -> Precision;

    fn type_name(&self, storage: Storage) -> String;

    /// What follows a new column's name.
    fn column_type(&self, storage: Storage, _is_known: bool) -> String {
        self.type_name(storage)
    }

    /// Puts the [`MARK`] on a column, unless [`Dialect::column_type`] has.
    fn mark(&self, _table: &str, _column: &str) -> Option<String> {
        None
    }

    fn table_options(&self) -> &'static str {
        ""
    }

    fn row_id(&self) -> Option<RowId> {
        None
    }

    /// `None` where any column holds any value.
    fn retype(&self, table: &str, column: &str, storage: Storage) -> Option<String>;

    /// Makes `key` unique, at any length.
    fn add_key(&self, table: &str, index: &str, key: &[&Column]) -> String {
        format!("CREATE UNIQUE INDEX {index} ON {table} ({})", list(key.iter().map(|column| &column.quoted)))
    }

    /// Undoes [`Dialect::add_key`]. `schema` is empty or ends in a dot.
    fn drop_key(&self, schema: &str, _table: &str, index: &str, _key: &[&Column]) -> String {
        format!("DROP INDEX {schema}{index}")
    }

    /// Makes rows quick to find by `column`, and constrains nothing.
    fn add_lookup(&self, table: &str, index: &str, column: &Column) -> String {
        format!("CREATE INDEX {index} ON {table} ({})", column.quoted)
    }

    /// An `INSERT` of `rows` rows, in which the row that is there already is known as `stored` if it needs a name.
    fn insert(&self, table: &str, columns: &[Column], rows: usize) -> String {
        let row = format!("({})", list(columns.iter().map(|_| "?")));
        let names = list(columns.iter().map(|column| &column.quoted));
        format!("INSERT INTO {table} ({names}) VALUES {}", list(std::iter::repeat_n(row, rows)))
    }

    /// The values of [`Dialect::insert`], unless they are just the `cells`, which come row after row.
    fn pack(&self, _cells: &[Cell], _width: usize) -> Option<Vec<Cell<'static>>> {
        None
    }

    /// What makes an `INSERT` overwrite `updated` where `key` is there already. `is_own` if [`Dialect::add_key`] made its index.
    fn on_conflict(&self, key: &[&Column], _is_own: bool, updated: &[Update]) -> String {
        standard_on_conflict(&list(key.iter().map(|column| &column.quoted)), "", updated)
    }

    /// Whether one `INSERT` may hold the same key twice.
    fn takes_repeated_keys(&self) -> bool {
        true
    }

    fn takes_nul(&self) -> bool {
        true
    }

    /// A further test that a text column equals one more value, where `=` ignores case or trailing spaces.
    fn exactly_equal(&self, _column: &str) -> Option<String> {
        None
    }

    /// How to learn whether a commit took place, when its answer was lost.
    fn commit_proof(&self) -> CommitProof;
}

/// How to take the right to change tables.
pub struct SchemaLock {
    /// A query that gives `1` once it has the lock.
    pub take: Option<&'static str>,
    /// Without this, the lock is taken in a transaction and ends with it.
    pub release: Option<&'static str>,
}

/// A primary key for servers that refuse a table without one.
pub struct RowId {
    /// A query that finds a row on such a server.
    pub is_required: &'static str,
    pub definition: &'static str,
}

/// A column that an upsert overwrites.
pub struct Update<'a> {
    pub column: &'a Column,
    /// Whether a null leaves the stored value as it is.
    pub keeps_stored: bool,
}

impl Update<'_> {
    /// `qualifier` goes before the column's name to mean its stored value.
    pub fn assignment(&self, new: &str, qualifier: &str) -> String {
        let name = &self.column.quoted;
        match self.keeps_stored {
            true => format!("{name} = COALESCE({new}, {qualifier}{name})"),
            false => format!("{name} = {new}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum CommitProof {
    /// There is no connection to lose, so a commit that fails has not taken place.
    Needless,
    /// The first query gives the transaction's id, and the second its state: `committed`, `aborted` or another word.
    Status([&'static str; 2]),
    /// Only a row written in the same transaction can tell.
    Ledger,
}

pub fn list(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::new();
    for part in parts {
        text.push_str(if text.is_empty() { "" } else { ", " });
        text.push_str(part.as_ref());
    }
    text
}

fn standard_on_conflict(target: &str, qualifier: &str, updated: &[Update]) -> String {
    if updated.is_empty() {
        return format!("ON CONFLICT ({target}) DO NOTHING");
    }
    let assignments =
        list(updated.iter().map(|update| update.assignment(&format!("excluded.{}", update.column.quoted), qualifier)));
    format!("ON CONFLICT ({target}) DO UPDATE SET {assignments}")
}
