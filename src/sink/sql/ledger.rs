//! How many of a sequence's rows a table holds, kept beside it and moved in the same transaction as the rows.

use xxhash_rust::xxh3::xxh3_128;

use super::cell::Cell;
use super::connection::{Connection, Fault};
use super::schema::read_columns;

/// A stored format: a change to its columns needs a new name.
const NAME: &str = "crawl_positions";

/// One row of the ledger.
pub struct Ledger {
    id: String,
    quoted: String,
    /// Whether it only serves this run, and so is cleared away after it.
    pub is_temporary: bool,
}

impl Ledger {
    /// The row of one stage of a job, or else of this run alone, which starts at `position`. The caller holds the schema lock.
    pub async fn open(
        connection: &mut Connection,
        table: &str,
        job_stage: Option<&str>,
        position: u64,
    ) -> Result<Self, Fault> {
        let dialect = connection.dialect;
        let name = dialect.split(table).0.map_or(NAME.to_owned(), |schema| format!("{schema}.{NAME}"));
        let quoted = dialect.quote_table(&name);
        if read_columns(connection, &name).await?.is_empty() {
            let columns = "id CHAR(32) PRIMARY KEY, table_name TEXT NOT NULL, row_count BIGINT NOT NULL";
            connection.change(&format!("CREATE TABLE {quoted} ({columns}){}", dialect.table_options())).await?;
        }
        let id = job_stage.map_or_else(|| fastrand::u128(..), |name| xxh3_128(name.as_bytes()));
        let ledger = Self { id: format!("{id:032x}"), quoted, is_temporary: job_stage.is_none() };

        let is_known = ledger.select(connection, "").await?.is_some();
        // A table that was dropped is filled again from the start.
        if is_known && read_columns(connection, table).await?.is_empty() {
            let reset = format!(
                "UPDATE {} SET row_count = 0 WHERE table_name = {}",
                ledger.quoted,
                dialect.placeholder(1, "text")
            );
            connection.execute(&reset, &[Cell::text(table)]).await?;
        } else if !is_known {
            let [id, name, count] =
                [(1, "bpchar"), (2, "text"), (3, "bigint")].map(|(at, cast)| dialect.placeholder(at, cast));
            let insert = format!("INSERT INTO {} VALUES ({id}, {name}, {count})", ledger.quoted);
            connection
                .execute(&insert, &[Cell::text(&ledger.id), Cell::text(table), Cell::Int(position as i64)])
                .await?;
        }
        Ok(ledger)
    }

    /// Reads the position. In a transaction, other workers then wait until that ends.
    pub async fn position(&self, connection: &mut Connection) -> Result<u64, Fault> {
        let position = self.select(connection, connection.dialect.for_update()).await?;
        position.ok_or_else(|| Fault::Fatal(format!("its row in {NAME} has been deleted")))
    }

    /// Moves the position, if it still is `from`.
    pub async fn advance(&self, connection: &mut Connection, from: u64, to: u64) -> Result<(), Fault> {
        let [new, id, old] =
            [(1, "bigint"), (2, "bpchar"), (3, "bigint")].map(|(at, cast)| connection.dialect.placeholder(at, cast));
        let update = format!("UPDATE {} SET row_count = {new} WHERE id = {id} AND row_count = {old}", self.quoted);
        match connection.execute(&update, &[Cell::Int(to as i64), Cell::text(&self.id), Cell::Int(from as i64)]).await?
        {
            0 => Err(Fault::Transient("another worker keeps storing the same rows".to_owned())),
            _ => Ok(()),
        }
    }

    /// Deletes the row, and the ledger with it if that was the last. The caller holds the schema lock.
    pub async fn remove(&self, connection: &mut Connection) -> Result<(), Fault> {
        let delete = format!("DELETE FROM {} WHERE id = {}", self.quoted, connection.dialect.placeholder(1, "bpchar"));
        connection.execute(&delete, &[Cell::text(&self.id)]).await?;
        if connection.value(&format!("SELECT id FROM {} LIMIT 1", self.quoted), &[]).await?.is_none() {
            connection.change(&format!("DROP TABLE {}", self.quoted)).await?;
        }
        Ok(())
    }

    async fn select(&self, connection: &mut Connection, lock: &str) -> Result<Option<u64>, Fault> {
        let id = connection.dialect.placeholder(1, "bpchar");
        let select = format!("SELECT CONCAT(row_count, '') FROM {} WHERE id = {id}{lock}", self.quoted);
        Ok(connection.value(&select, &[Cell::text(&self.id)]).await?.and_then(|count| count.parse().ok()))
    }
}
