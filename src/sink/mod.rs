//! Where committed items go: feeds and database tables.

pub mod feed;
pub(crate) mod sql;
pub(crate) mod storage;
