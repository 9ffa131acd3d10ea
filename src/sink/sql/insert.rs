//! Rows into a table, many to a statement, such that a row that is refused costs only itself.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::cell::Cell;
use super::connection::{Connection, Fault};
use super::dialect::{Dialect, list};
use super::plan::Plan;
use super::schema::{Column, KeyIndex, Table};
use crate::model::Item;

/// Statements hold a power of two of rows, up to this, so that few need to be prepared.
const MAX_ROWS: usize = 256;
/// SQLite's limit, which is the lowest.
const MAX_VALUES: usize = 32_766;
const USUAL_MAX_BYTES: usize = 1 << 20;

/// An item that is not in the table as it came, by its place in the batch.
#[derive(Clone)]
pub enum Mishap {
    Rejected(usize, String),
    NulReplaced(usize),
}

impl Mishap {
    pub fn index(&self) -> usize {
        let (Self::Rejected(index, _) | Self::NulReplaced(index)) = self;
        *index
    }
}

/// Items as the cells of one table's rows.
pub struct Batch<'a> {
    plan: &'a Plan,
    table: &'a Table,
    /// Row after row.
    cells: Vec<Cell<'a>>,
    /// Each row's place among the items.
    indexes: Vec<usize>,
    /// By their number of rows.
    statements: HashMap<usize, String>,
    pub mishaps: Vec<Mishap>,
}

impl<'a> Batch<'a> {
    /// The rows of `items` from `first` on.
    pub fn new(connection: &Connection, plan: &'a Plan, table: &'a Table, items: &'a [Item], first: usize) -> Self {
        let cells = Vec::with_capacity(items.len() * table.columns.len());
        let mut batch =
            Self { plan, table, cells, indexes: Vec::new(), statements: HashMap::default(), mishaps: Vec::new() };
        for (index, item) in items.iter().enumerate().skip(first) {
            match batch.push_cells(connection, index, item) {
                Ok(()) => batch.indexes.push(index),
                Err(why) => {
                    batch.cells.truncate(batch.indexes.len() * table.columns.len());
                    batch.mishaps.push(Mishap::Rejected(index, why));
                }
            }
        }
        batch
    }

    /// Stores the rows, and fails at the first that the database refuses.
    pub async fn store_all(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        for rows in self.chunks(connection) {
            self.store(connection, rows).await?;
        }
        Ok(())
    }

    /// Stores the rows that the database takes, finding the others by halving.
    pub async fn store_carefully(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        let mut waiting = self.chunks(connection);
        waiting.reverse();
        while let Some(rows) = waiting.pop() {
            connection.control("SAVEPOINT chunk").await?;
            match self.store(connection, rows.clone()).await {
                Ok(()) => connection.control("RELEASE SAVEPOINT chunk").await?,
                Err(Fault::Row(why)) => {
                    connection.control("ROLLBACK TO SAVEPOINT chunk; RELEASE SAVEPOINT chunk").await?;
                    match rows.start.midpoint(rows.end) {
                        middle if middle > rows.start => waiting.extend([middle..rows.end, rows.start..middle]),
                        _ => self.mishaps.push(Mishap::Rejected(self.indexes[rows.start], why)),
                    }
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    fn push_cells(&mut self, connection: &Connection, index: usize, item: &'a Item) -> Result<(), String> {
        let (mut size, mut had_nul) = (0, false);
        let takes_nul = connection.dialect.takes_nul();
        for (target, column) in self.plan.targets.iter().zip(&self.table.columns) {
            let mut cell = Cell::new(target.value(item), column.storage)
                .map_err(|why| format!("in `{}`, {why}", target.column))?;
            had_nul |= !takes_nul && cell.replace_nul(column.storage);
            size += cell.size();
            self.cells.push(cell);
        }
        self.mishaps.extend(had_nul.then_some(Mishap::NulReplaced(index)));
        match size {
            0 => Err("it has no fields".to_owned()),
            // MySQL would close the connection, each time that it was tried.
            _ if size + 64 > connection.max_bytes => {
                Err(format!("it is over the server's limit of {} bytes", connection.max_bytes))
            }
            _ => Ok(()),
        }
    }

    fn cells(&self, rows: Range<usize>) -> &[Cell<'a>] {
        let width = self.table.columns.len();
        &self.cells[rows.start * width..rows.end * width]
    }

    fn key_cells(&self, row: usize) -> impl Iterator<Item = &Cell<'a>> {
        self.cells(row..row + 1)
            .iter()
            .zip(&self.plan.targets)
            .filter(|(_, target)| target.is_key())
            .map(|(cell, _)| cell)
    }

    /// Cuts the rows into runs that each fit one statement.
    fn chunks(&self, connection: &Connection) -> Vec<Range<usize>> {
        let is_one_by_one = self.table.key_index == KeyIndex::Plain;
        let max_rows =
            if is_one_by_one { 1 } else { (MAX_VALUES / self.table.columns.len().max(1)).clamp(1, MAX_ROWS) };
        let max_bytes = USUAL_MAX_BYTES.min(connection.max_bytes / 2);
        let watches_keys = self.table.key_index != KeyIndex::None && !connection.dialect.takes_repeated_keys();
        let (mut chunks, mut start) = (Vec::new(), 0);
        while start < self.indexes.len() {
            let (mut bytes, mut keys) = (0, HashSet::default());
            let fitting = (start..self.indexes.len()).take(max_rows).take_while(|&row| {
                bytes += self.cells(row..row + 1).iter().map(Cell::size).sum::<usize>();
                bytes <= max_bytes && (!watches_keys || self.is_new_key(row, &mut keys))
            });
            let length = 1 << fitting.count().max(1).ilog2();
            chunks.push(start..start + length);
            start += length;
        }
        chunks
    }

    fn is_new_key(&self, row: usize, keys: &mut HashSet<String>) -> bool {
        self.key_cells(row).any(|cell| *cell == Cell::Null)
            || keys.insert(format!("{:?}", Vec::from_iter(self.key_cells(row))))
    }

    async fn store(&mut self, connection: &mut Connection, rows: Range<usize>) -> Result<(), Fault> {
        if self.table.key_index == KeyIndex::Plain {
            let (update, cells) = self.update(connection.dialect, rows.start);
            if connection.execute(&update, &cells).await? > 0 {
                return Ok(());
            }
        }
        if !self.statements.contains_key(&rows.len()) {
            self.statements.insert(rows.len(), self.insert(connection.dialect, rows.len()));
        }
        connection.execute(&self.statements[&rows.len()], self.cells(rows)).await.map(drop)
    }

    fn insert(&self, dialect: &dyn Dialect, rows: usize) -> String {
        let Self { plan, table, .. } = self;
        let row = |row: usize| {
            let numbered = table.columns.iter().zip(row * table.columns.len() + 1..);
            format!("({})", list(numbered.map(|(column, number)| dialect.placeholder(number, &column.cast))))
        };
        let on_conflict = match table.key_index {
            KeyIndex::Plain | KeyIndex::None => String::new(),
            index => {
                let updated = table.columns_where(plan, |target| target.is_updated);
                dialect.on_conflict(&table.key(plan), index == KeyIndex::Own, &updated)
            }
        };
        let names = list(table.columns.iter().map(|column| &column.quoted));
        format!("INSERT INTO {} ({names}) VALUES {} {on_conflict}", table.quoted, list((0..rows).map(row)))
    }

    /// The statement that overwrites whatever has this row's key, and its values.
    fn update(&self, dialect: &dyn Dialect, row: usize) -> (String, Vec<Cell<'a>>) {
        let parts = || self.plan.targets.iter().zip(&self.table.columns).zip(self.cells(row..row + 1));
        let mut cells = Vec::new();
        let equal = |column: &Column, cell: &Cell<'a>, cells: &mut Vec<Cell<'a>>| {
            cells.push(cell.clone());
            format!("{} = {}", column.quoted, dialect.placeholder(cells.len(), &column.cast))
        };
        let updated = parts().filter(|((target, _), _)| target.is_updated);
        let mut assignments = list(updated.map(|((_, column), cell)| equal(column, cell, &mut cells)));
        let mut conditions = Vec::new();
        for ((_, column), cell) in parts().filter(|((target, _), _)| target.is_key()) {
            conditions.push(equal(column, cell, &mut cells));
            if let Some(exactly) = dialect.exactly_equal(&column.quoted).filter(|_| column.storage.is_text()) {
                conditions.push(exactly);
                cells.push(cell.clone());
            }
            if assignments.is_empty() {
                assignments = format!("{0} = {0}", column.quoted);
            }
        }
        (format!("UPDATE {} SET {assignments} WHERE {}", self.table.quoted, conditions.join(" AND ")), cells)
    }
}
