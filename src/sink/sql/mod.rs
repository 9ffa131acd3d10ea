//! The `sql` stage: one logic for SQLite, MySQL, MariaDB and PostgreSQL, and a small dialect for each.

mod cell;
mod connection;
mod dialect;
mod insert;
mod ledger;
mod plan;
mod schema;
mod storage;
mod table_sink;
mod unsaved;
mod writer;

pub use connection::DatabaseUrl;
pub use table_sink::TableSink;

use crate::model::Name;

/// A `sql` stage.
#[derive(Clone, Debug)]
pub struct SqlSpec {
    /// The database.
    pub url: DatabaseUrl,
    /// The table. On a server, `SCHEMA.TABLE` names its schema too.
    pub table: String,
    /// The columns that identify a row. With none, every item adds one.
    pub key: Vec<Name>,
    /// The columns that an item overwrites when its key is there already. `None` is all.
    pub update: Option<Vec<Name>>,
    /// Each column and the field that fills it. `None` is every field, under its own name.
    pub columns: Option<Vec<(Name, Name)>>,
}
