//! The `sql` stage: one logic for SQLite, MySQL, MariaDB and PostgreSQL, and a small dialect for each.

// Parts of the shared logic serve only one of the servers.
#![cfg_attr(not(all(feature = "mysql", feature = "postgres")), allow(dead_code))]

mod cell;
mod connection;
mod dialect;
mod insert;
mod ledger;
mod plan;
mod precision;
mod schema;
mod storage;
mod table_sink;
mod unsaved;
mod url;
mod writer;

pub use self::table_sink::TableSink;
pub use self::url::DatabaseUrl;

use crate::model::Name;

/// A `sql` stage.
#[derive(Clone, Debug)]
pub struct SqlSpec {
    /// Where the database is, and the login.
    pub url: DatabaseUrl,
    /// The table. On a server, `SCHEMA.TABLE` names its schema too.
    pub table: String,
    /// The columns that identify a row. With none, every item adds one.
    pub key: Vec<Name>,
    /// The columns that an item overwrites when its key is there already. `None` is all.
    pub update: Option<Vec<Name>>,
    /// Each column and the field that fills it. `None` is every field, under its own name.
    pub columns: Option<Vec<(Name, Name)>>,
    /// The fields whose nulls never overwrite a stored value: those of `expect.filled`.
    pub never_blanked: Vec<Name>,
}
