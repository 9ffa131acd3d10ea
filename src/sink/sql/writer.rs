//! Storing each batch in one transaction, exactly once, over a connection that may be lost at any point.

use std::time::{Duration, Instant};

use super::cell::Cell;
use super::connection::{Connection, DatabaseUrl, Fault};
use super::dialect::CommitProof;
use super::insert::{Batch, Mishap};
use super::ledger::Ledger;
use super::plan::Plan;
use super::schema::Table;
use crate::model::Item;

pub struct TableWriter {
    url: DatabaseUrl,
    pub plan: Plan,
    /// Names the stage among all jobs, if it is in one.
    job_stage: Option<String>,
    patience: Duration,
    connection: Option<Connection>,
    table: Option<Table>,
    ledger: Option<Ledger>,
    /// Set once the database has refused to hold a temporary ledger.
    goes_without_ledger: bool,
    /// How many items of the sequence have been dealt with.
    pub position: u64,
    /// A commit whose answer never came.
    pub doubt: Option<Doubt>,
}

pub struct Doubt {
    transaction_id: Option<String>,
    stored: Stored,
}

/// What became of a batch.
#[derive(Default)]
pub struct Stored {
    /// How many items at its start were there already, from another worker.
    pub skipped: usize,
    pub mishaps: Vec<Mishap>,
}

impl TableWriter {
    /// Connects and readies the table. A database that is not there at the start is not waited for.
    pub async fn open(
        url: DatabaseUrl,
        plan: Plan,
        job_stage: Option<String>,
        patience: Duration,
    ) -> Result<Self, Fault> {
        let mut session = Self {
            url,
            plan,
            job_stage,
            patience,
            connection: None,
            table: None,
            ledger: None,
            goes_without_ledger: false,
            position: 0,
            doubt: None,
        };
        let started = Instant::now();
        let mut connection = session.connect_at_start(started).await?;
        while let Err(fault) = session.prepare(&mut connection, &[], session.job_stage.is_some()).await {
            connection.close().await;
            session.wait_out(fault, started).await?;
            connection = session.connect_at_start(started).await?;
        }
        if let Some(ledger) = &session.ledger {
            session.position = ledger.position(&mut connection).await?;
        }
        session.connection = Some(connection);
        Ok(session)
    }

    /// A server that is away at the start is most likely a wrong URL. A locked file is only being made by another worker.
    async fn connect_at_start(&mut self, started: Instant) -> Result<Connection, Fault> {
        loop {
            match Connection::open(&self.url).await {
                Err(fault) if self.url.is_file() => self.wait_out(fault, started).await?,
                opened => return opened,
            }
        }
    }

    /// Stores the next items of the sequence, reconnecting for as long as its patience lasts.
    pub async fn store(&mut self, items: &[Item]) -> Result<Stored, Fault> {
        self.plan.learn(items);
        let mut first_fault = None;
        loop {
            match self.connect_and_store(items).await {
                Ok(stored) => {
                    self.position += items.len() as u64;
                    self.doubt = None;
                    return Ok(stored);
                }
                Err(fault) => {
                    if first_fault.is_none() && matches!(fault, Fault::Passing(_)) {
                        log::warn!("{}: {fault}; trying again for {} s", self.url, self.patience.as_secs_f64());
                    }
                    self.wait_out(fault, *first_fault.get_or_insert_with(Instant::now)).await?;
                }
            }
        }
    }

    pub async fn close(mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        if let Some(ledger) = self.ledger.filter(|ledger| ledger.is_temporary) {
            let locked = connection.run(connection.dialect.schema_lock()[0]).await;
            if let Err(fault) = locked.and(ledger.remove(&mut connection).await) {
                log::debug!("{}: cannot clear the ledger away: {fault}", self.url);
            }
        }
        connection.close().await;
    }

    /// Pauses before the next try, or returns the fault if there is to be none.
    async fn wait_out(&mut self, fault: Fault, since: Instant) -> Result<(), Fault> {
        if !matches!(fault, Fault::Passing(_)) || since.elapsed() >= self.patience {
            return Err(fault);
        }
        self.table = None;
        tokio::time::sleep((since.elapsed() / 2).clamp(Duration::from_millis(20), Duration::from_secs(1))).await;
        Ok(())
    }

    /// After a fault the connection is closed, which undoes its transaction and frees its locks.
    async fn connect_and_store(&mut self, items: &[Item]) -> Result<Stored, Fault> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(&self.url).await?,
        };
        let stored = self.store_once(&mut connection, items).await;
        if stored.is_ok() {
            self.connection = Some(connection);
        } else {
            connection.close().await;
        }
        stored
    }

    async fn store_once(&mut self, connection: &mut Connection, items: &[Item]) -> Result<Stored, Fault> {
        if let Some(stored) = self.settle_doubt(connection, items).await? {
            return Ok(stored);
        }
        let proof = connection.dialect.commit_proof();
        let wants_ledger = proof == CommitProof::Ledger && !self.goes_without_ledger && !self.plan.is_idempotent(items);
        let is_ready = self.table.as_ref().is_some_and(|table| table.holds(connection.dialect, &self.plan, items));
        if !is_ready || wants_ledger && self.ledger.is_none() {
            self.prepare(connection, items, wants_ledger).await?;
        }

        connection.control(connection.dialect.begin()).await?;
        let stored = match self.fill_transaction(connection, items, false).await {
            Err(Fault::Row(_)) => {
                connection.control("ROLLBACK").await?;
                // Another worker may have changed a column's type.
                self.prepare(connection, items, false).await?;
                connection.control(connection.dialect.begin()).await?;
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
                let may_have_happened = proof != CommitProof::Needless && matches!(fault, Fault::Passing(_));
                self.doubt = may_have_happened.then_some(Doubt { transaction_id, stored });
                Err(fault)
            }
        }
    }

    /// Returns what a doubtful commit stored, if it took place.
    async fn settle_doubt(&mut self, connection: &mut Connection, items: &[Item]) -> Result<Option<Stored>, Fault> {
        let Some(doubt) = &self.doubt else { return Ok(None) };
        let has_happened = match (&self.ledger, &doubt.transaction_id, connection.dialect.commit_proof()) {
            (Some(ledger), ..) => ledger.position(connection).await? >= self.position + items.len() as u64,
            (_, Some(id), CommitProof::Status([_, status])) => {
                match connection.value(status, &[Cell::text(id)]).await?.as_deref() {
                    Some("committed") => true,
                    Some("aborted") => false,
                    _ => return Err(Fault::Passing("the server has not finished the last transaction".to_owned())),
                }
            }
            _ if self.plan.is_idempotent(items) => false,
            _ => return Err(Fault::Fatal("the connection was lost during a commit".to_owned())),
        };
        Ok(self.doubt.take().filter(|_| has_happened).map(|doubt| doubt.stored))
    }

    async fn prepare(&mut self, connection: &mut Connection, items: &[Item], wants_ledger: bool) -> Result<(), Fault> {
        let [lock, unlock] = connection.dialect.schema_lock();
        connection.run(lock).await?;
        let mut new_ledger = None;
        if wants_ledger && self.ledger.is_none() {
            match Ledger::open(connection, &self.plan.table, self.job_stage.as_deref(), self.position).await {
                // An account that may only fill its one table can still do so.
                Err(Fault::Fatal(_)) if self.job_stage.is_none() => self.goes_without_ledger = true,
                ledger => new_ledger = Some(ledger?),
            }
        }
        let table = Table::fit(connection, &self.plan, items).await?;
        connection.control(unlock).await?;
        self.table = Some(table);
        self.ledger = self.ledger.take().or(new_ledger);
        Ok(())
    }

    async fn fill_transaction(
        &self,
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
        Ok(Stored { skipped, mishaps: batch.mishaps })
    }
}
