//! SQLite.

use super::{Cell, CommitProof, Dialect, Fault, Storage};

pub struct Sqlite;

impl Dialect for Sqlite {
    fn split<'a>(&self, table: &'a str) -> (Option<&'a str>, &'a str) {
        (None, table)
    }

    fn session_setup(&self) -> &'static str {
        "PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY"
    }

    fn begin(&self) -> &'static str {
        "BEGIN IMMEDIATE"
    }

    fn for_update(&self) -> &'static str {
        ""
    }

    fn schema_lock(&self) -> [&'static str; 2] {
        [self.begin(), "COMMIT"]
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

    fn type_name(&self, storage: Storage) -> String {
        match storage {
            Storage::Bool | Storage::Int => "INTEGER",
            Storage::Float => "REAL",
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

    fn classify(&self, code: &str, _: u16, message: String) -> Fault {
        const BUSY: u32 = 5;
        const LOCKED: u32 = 6;
        const TOO_BIG: u32 = 18;
        const CONSTRAINT: u32 = 19;
        const MISMATCH: u32 = 20;
        match code.parse::<u32>().unwrap_or_default() & 0xff {
            BUSY | LOCKED => Fault::Passing(message),
            TOO_BIG | CONSTRAINT | MISMATCH => Fault::Row(message),
            _ => Fault::Fatal(message),
        }
    }
}
