//! Storing each batch in one transaction, exactly once, over a connection that may be lost at any point.

use std::time::{Duration, Instant};

use super::cell::Cell;
use super::connection::{Connection, Fault, Timeouts};
use super::dialect::CommitProof;
use super::insert::{Batch, RowIssue};
use super::ledger::Ledger;
use super::plan::Plan;
use super::schema::Table;
use super::url::DatabaseUrl;
use crate::model::{FieldType, Item};

pub struct TableWriter {
    url: DatabaseUrl,
    pub plan: Plan,
    /// Names the stage among all jobs, if it is in one.
    job_stage: Option<String>,
    timeouts: Timeouts,
    connection: Option<Connection>,
    table: Option<Table>,
    ledger: Option<Ledger>,
    /// Set once the database has refused to hold a temporary ledger.
    goes_without_ledger: bool,
    /// How many items of the sequence have been dealt with.
    pub position: u64,
    /// A commit whose answer never came.
    pub unconfirmed: Option<UnconfirmedCommit>,
}

pub struct UnconfirmedCommit {
    transaction_id: Option<String>,
    stored: Stored,
}

/// What became of a batch.
#[derive(Default)]
pub struct Stored {
    /// How many items at its start were there already, from another worker.
    pub skipped: usize,
    pub issues: Vec<RowIssue>,
}

impl TableWriter {
    /// Connects and readies the table. A database that is not there at the start is not waited for.
    pub async fn open(
        url: DatabaseUrl,
        plan: Plan,
        job_stage: Option<String>,
        timeouts: Timeouts,
    ) -> Result<Self, Fault> {
        let mut writer = Self {
            url,
            plan,
            job_stage,
            timeouts,
            connection: None,
            table: None,
            ledger: None,
            goes_without_ledger: false,
            position: 0,
            unconfirmed: None,
        };
        let mut failing_since = None;
        loop {
            let tried = Instant::now();
            let readied = match Connection::open(&writer.url, timeouts).await {
                Ok(connection) => writer.ready(connection).await,
                // A server that is away most likely has a wrong URL. A locked file is being made by another worker.
                Err(fault) if !writer.url.is_file() => return Err(fault),
                Err(fault) => Err(fault),
            };
            match readied {
                Ok(()) => return Ok(writer),
                Err(fault) => writer.pause_after(fault, tried, &mut failing_since).await?,
            }
        }
    }

    async fn ready(&mut self, mut connection: Connection) -> Result<(), Fault> {
        let readied = async {
            self.prepare(&mut connection, &[], self.job_stage.is_some()).await?;
            if let Some(ledger) = &self.ledger {
                connection.begin().await?;
                self.position = ledger.position(&mut connection).await?;
                connection.control("ROLLBACK").await?;
            }
            Ok(())
        };
        let readied = readied.await;
        self.keep_unless_failed(connection, readied).await
    }

    /// The columns that hold decimals as text, in which SQLite finds "19.90" greater than 100.
    pub fn decimals_as_text(&self) -> impl Iterator<Item = &str> {
        let columns = self.table.iter().filter(|_| self.url.is_file()).flat_map(|table| &table.columns);
        columns
            .zip(&self.plan.targets)
            .filter(|(column, target)| target.field_type == FieldType::Decimal && column.storage.is_text())
            .map(|(_, target)| &*target.column)
    }

    /// Stores the next items of the sequence, reconnecting for as long as `database_timeout` allows.
    pub async fn store(&mut self, items: &[Item]) -> Result<Stored, Fault> {
        self.plan.learn(items);
        let mut failing_since = None;
        loop {
            let tried = Instant::now();
            match self.connect_and_store(items).await {
                Ok(stored) => {
                    self.position += items.len() as u64;
                    self.unconfirmed = None;
                    return Ok(stored);
                }
                Err(fault) => self.pause_after(fault, tried, &mut failing_since).await?,
            }
        }
    }

    pub async fn close(mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        if let Some(ledger) = self.ledger.filter(|ledger| ledger.is_temporary) {
            let cleared = async {
                connection.lock_schema().await?;
                ledger.remove(&mut connection).await?;
                connection.unlock_schema().await
            };
            if let Err(fault) = cleared.await {
                log::debug!("{}: cannot clear the ledger away: {fault}", self.url);
            }
        }
        connection.close().await;
    }

    /// Pauses after an attempt that began at `tried`, or returns its fault if there is to be no other.
    async fn pause_after(&mut self, fault: Fault, tried: Instant, since: &mut Option<Instant>) -> Result<(), Fault> {
        let (timeout, is_first) = (self.timeouts.0, since.is_none());
        // The wait for a lock counts, but not whatever slow work came before it.
        let before = Instant::now().checked_sub(self.timeouts.lock_wait()).map_or(tried, |before| before.max(tried));
        let waited = since.get_or_insert(before).elapsed();
        if !matches!(fault, Fault::Transient(_)) || waited >= timeout && !is_first {
            return Err(fault);
        }
        if is_first {
            log::warn!("{}: {fault}; trying again for up to {} s", self.url, timeout.as_secs_f64());
        }
        self.table = None;
        tokio::time::sleep((waited / 2).clamp(Duration::from_millis(20), Duration::from_secs(1))).await;
        Ok(())
    }

    async fn connect_and_store(&mut self, items: &[Item]) -> Result<Stored, Fault> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(&self.url, self.timeouts).await?,
        };
        let stored = self.store_once(&mut connection, items).await;
        self.keep_unless_failed(connection, stored).await
    }

    /// After a fault the connection is closed, which undoes its transaction and frees its locks.
    async fn keep_unless_failed<T>(&mut self, connection: Connection, result: Result<T, Fault>) -> Result<T, Fault> {
        if result.is_ok() {
            self.connection = Some(connection);
        } else {
            connection.close().await;
        }
        result
    }

    async fn store_once(&mut self, connection: &mut Connection, items: &[Item]) -> Result<Stored, Fault> {
        if let Some(stored) = self.confirm_commit(connection, items).await? {
            return Ok(stored);
        }
        let proof = connection.dialect.commit_proof();
        let wants_ledger = proof == CommitProof::Ledger && !self.goes_without_ledger && !self.plan.is_idempotent(items);
        let is_ready = self.table.as_ref().is_some_and(|table| table.holds(connection.dialect, &self.plan, items));
        if !is_ready || wants_ledger && self.ledger.is_none() {
            self.prepare(connection, items, wants_ledger).await?;
        }

        connection.begin().await?;
        let stored = match self.fill_transaction(connection, items, false).await {
            Err(Fault::Row(_)) => {
                connection.control("ROLLBACK").await?;
                // Another worker may have changed a column's type.
                self.prepare(connection, items, false).await?;
                connection.begin().await?;
                self.fill_transaction(connection, items, true).await?
            }
            stored => stored?,
        };
        let transaction_id = match proof {
            CommitProof::Status([current, _]) if self.ledger.is_none() => connection.value(current, &[]).await?,
            _ => None,
        };
        match connection.control("COMMIT").await {
            Ok(()) => Ok(stored),
            Err(fault) => {
                let may_have_happened = proof != CommitProof::Needless && matches!(fault, Fault::Transient(_));
                self.unconfirmed = may_have_happened.then_some(UnconfirmedCommit { transaction_id, stored });
                Err(fault)
            }
        }
    }

    /// Returns what the unconfirmed commit stored, if it took place.
    async fn confirm_commit(&mut self, connection: &mut Connection, items: &[Item]) -> Result<Option<Stored>, Fault> {
        let Some(unconfirmed) = &self.unconfirmed else { return Ok(None) };
        connection.begin().await?;
        let has_happened = match (&self.ledger, &unconfirmed.transaction_id, connection.dialect.commit_proof()) {
            (Some(ledger), ..) => ledger.position(connection).await? >= self.position + items.len() as u64,
            (_, Some(id), CommitProof::Status([_, status])) => {
                match connection.value(status, &[Cell::text(id)]).await?.as_deref() {
                    Some("committed") => true,
                    Some("aborted") => false,
                    _ => return Err(Fault::Transient("the server has not finished the last transaction".to_owned())),
                }
            }
            _ if self.plan.is_idempotent(items) => false,
            _ => return Err(Fault::Fatal("the connection was lost during a commit".to_owned())),
        };
        connection.control("ROLLBACK").await?;
        Ok(self.unconfirmed.take().filter(|_| has_happened).map(|unconfirmed| unconfirmed.stored))
    }

    async fn prepare(&mut self, connection: &mut Connection, items: &[Item], wants_ledger: bool) -> Result<(), Fault> {
        connection.lock_schema().await?;
        let mut new_ledger = None;
        if wants_ledger && self.ledger.is_none() {
            match Ledger::open(connection, &self.plan.table, self.job_stage.as_deref(), self.position).await {
                // An account that may only fill its one table can still do so.
                Err(Fault::Fatal(_)) if self.job_stage.is_none() => self.goes_without_ledger = true,
                ledger => new_ledger = Some(ledger?),
            }
        }
        let table = Table::fit(connection, &self.plan, items).await?;
        connection.unlock_schema().await?;
        self.table = Some(table);
        self.ledger = self.ledger.take().or(new_ledger);
        Ok(())
    }

    async fn fill_transaction(
        &mut self,
        connection: &mut Connection,
        items: &[Item],
        is_careful: bool,
    ) -> Result<Stored, Fault> {
        let mut skipped = 0;
        if let Some(ledger) = &self.ledger {
            let (held, end) = (ledger.position(connection).await?, self.position + items.len() as u64);
            let lost = || Fault::Fatal("the database has lost rows that it had committed".to_owned());
            skipped = held.min(end).checked_sub(self.position).ok_or_else(lost)? as usize;
            if held < end {
                ledger.advance(connection, held, end).await?;
            }
        }
        let table = self.table.as_ref().ok_or_else(|| Fault::Fatal("the table is not ready".to_owned()))?;
        let mut batch = Batch::new(connection, &self.plan, table, items, skipped);
        if is_careful {
            batch.store_carefully(connection).await?;
        } else {
            batch.store_all(connection).await?;
        }
        Ok(Stored { skipped, issues: batch.issues })
    }
}
