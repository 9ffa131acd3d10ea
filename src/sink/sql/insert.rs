//! Rows into a table, many to a statement, such that a row that is refused costs only itself.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::cell::Cell;
use super::connection::{Connection, Fault};
use super::dialect::{Dialect, Update, list};
use super::plan::Plan;
use super::schema::{Column, KeyIndex, Table};
use super::storage::Storage;
use crate::model::Item;

/// Statements hold a power of two of rows, up to this, so that few need to be prepared.
const MAX_ROWS: usize = 256;
/// SQLite's limit, which is the lowest.
const MAX_VALUES: usize = 32_766;
const USUAL_MAX_BYTES: usize = 1 << 20;

/// An item that is not in the table as it came, by its place in the batch.
#[derive(Clone)]
pub enum RowIssue {
    Rejected(usize, String),
    NulReplaced(usize),
    /// The second number is the place of the column among the plan's targets.
    Rounded(usize, usize),
}

impl RowIssue {
    pub fn index(&self) -> usize {
        let (Self::Rejected(index, _) | Self::NulReplaced(index) | Self::Rounded(index, _)) = self;
        *index
    }
}

/// Items as the cells of one table's rows.
pub struct Batch<'a> {
    plan: &'a Plan,
    table: &'a Table,
    items: &'a [Item],
    /// Row after row.
    cells: Vec<Cell<'a>>,
    /// Each row's place among the items.
    indexes: Vec<usize>,
    /// By their number of rows, and the columns in which a null keeps the stored value.
    statements: HashMap<(usize, Vec<bool>), String>,
    pub issues: Vec<RowIssue>,
}

impl<'a> Batch<'a> {
    /// The rows of `items` from `first` on.
    pub fn new(connection: &Connection, plan: &'a Plan, table: &'a Table, items: &'a [Item], first: usize) -> Self {
        let cells = Vec::with_capacity(items.len() * table.columns.len());
        let mut batch =
            Self { plan, table, items, cells, indexes: Vec::new(), statements: HashMap::default(), issues: Vec::new() };
        for (index, item) in items.iter().enumerate().skip(first) {
            match batch.push_cells(connection, index, item) {
                Ok(()) => batch.indexes.push(index),
                Err(why) => {
                    batch.cells.truncate(batch.indexes.len() * table.columns.len());
                    batch.issues.push(RowIssue::Rejected(index, why.to_string()));
                }
            }
        }
        batch
    }

    /// Stores the rows, and fails at the first that the database refuses.
    pub async fn store_all(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        for rows in self.chunks(connection) {
            self.store(connection, rows, false).await?;
        }
        Ok(())
    }

    /// Stores the rows that the database takes, finding the others by halving.
    pub async fn store_carefully(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        let mut waiting = self.chunks(connection);
        waiting.reverse();
        while let Some(rows) = waiting.pop() {
            connection.control("SAVEPOINT chunk").await?;
            match self.store(connection, rows.clone(), true).await {
                Ok(()) => connection.control("RELEASE SAVEPOINT chunk").await?,
                Err(Fault::Row(why)) => {
                    connection.control("ROLLBACK TO SAVEPOINT chunk; RELEASE SAVEPOINT chunk").await?;
                    match rows.start.midpoint(rows.end) {
                        middle if middle > rows.start => waiting.extend([middle..rows.end, rows.start..middle]),
                        _ => self.issues.push(RowIssue::Rejected(self.indexes[rows.start], why)),
                    }
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    fn push_cells(&mut self, connection: &Connection, index: usize, item: &'a Item) -> Result<(), Fault> {
        let (mut size, mut had_nul) = (0, false);
        let takes_nul = connection.dialect.takes_nul();
        for (at, (target, column)) in self.plan.targets.iter().zip(&self.table.columns).enumerate() {
            let value = target.value(item);
            let mut cell =
                Cell::new(value, column.storage).map_err(|why| Fault::Row(format!("in `{}`, {why}", target.column)))?;
            // SQLite stores a list or an object as text, whatever its column.
            let is_text = cell.is_verbatim(column.storage)
                || matches!(column.storage, Storage::Numeric | Storage::Real)
                    && (value.is_array() || value.is_object());
            if !is_text && column.precision.rounds(value) {
                self.issues.push(RowIssue::Rounded(index, at));
            }
            had_nul |= !takes_nul && cell.replace_nul(column.storage);
            size += cell.size();
            self.cells.push(cell);
        }
        self.issues.extend(had_nul.then_some(RowIssue::NulReplaced(index)));
        match size {
            0 => Err(Fault::Row("it has no fields".to_owned())),
            // MySQL would close the connection, each time that it was tried.
            _ if size + 64 > connection.max_bytes => {
                Err(Fault::Row(format!("it is over the server's limit of {} bytes", connection.max_bytes)))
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

    /// For each of the row's nulls that could overwrite a stored value: its column, and whether it must not.
    fn nulls(&self, row: usize) -> impl Iterator<Item = (usize, bool)> {
        let (item, is_keyed) = (&self.items[self.indexes[row]], self.table.key_index != KeyIndex::None);
        let cells = self.cells(row..row + 1).iter().zip(&self.plan.targets).enumerate();
        cells
            .filter(move |(_, (cell, target))| is_keyed && target.is_updated && **cell == Cell::Null)
            .map(move |(at, (_, target))| (at, target.keeps_stored(item)))
    }

    /// The columns in which the row has a value that only stands in for an unknown one, such as a default.
    fn stand_ins(&self, row: usize) -> impl Iterator<Item = usize> {
        let (item, is_keyed) = (&self.items[self.indexes[row]], self.table.key_index != KeyIndex::None);
        let targets = self.plan.targets.iter().enumerate();
        targets
            .filter(move |(_, target)| {
                is_keyed && item.fields.is_unknown(&target.field) && !target.value(item).is_null()
            })
            .map(|(at, _)| at)
    }

    /// For each column, whether its nulls and stand-ins in `rows` keep the stored values. [`Batch::chunks`] sees that they agree.
    fn kept_columns(&self, rows: Range<usize>) -> Vec<bool> {
        let mut kept = vec![false; self.table.columns.len()];
        self.stand_ins(rows.start).for_each(|at| kept[at] = true);
        rows.flat_map(|row| self.nulls(row)).for_each(|(at, keeps)| kept[at] = keeps);
        kept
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
            let mut kept = vec![None; self.table.columns.len()];
            let fitting = (start..self.indexes.len()).take(max_rows).take_while(|&row| {
                bytes += self.cells(row..row + 1).iter().map(Cell::size).sum::<usize>();
                // SQL cannot tell a stand-in from a value, so its row gets a statement of its own.
                bytes <= max_bytes
                    && self.stand_ins(row).next().is_none()
                    && self.nulls(row).all(|(at, keeps)| *kept[at].get_or_insert(keeps) == keeps)
                    && (!watches_keys || self.is_new_key(row, &mut keys))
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

    async fn store(&mut self, connection: &mut Connection, rows: Range<usize>, is_careful: bool) -> Result<(), Fault> {
        let kept = self.kept_columns(rows.clone());
        // An upsert fails on a null in a `NOT NULL` column, even if the stored value was going to stay.
        let may_be_refused = is_careful && rows.len() == 1 && kept.contains(&true);
        if self.table.key_index == KeyIndex::Plain || may_be_refused && self.table.key_index == KeyIndex::Unique {
            let (update, cells) = self.update(connection.dialect, rows.start, &kept);
            if connection.execute(&update, &cells).await? > 0 {
                return Ok(());
            }
        }
        let shape = (rows.len(), kept);
        if !self.statements.contains_key(&shape) {
            self.statements.insert(shape.clone(), self.insert(connection.dialect, shape.0, &shape.1));
        }
        let cells = self.cells(rows);
        let packed = connection.dialect.pack(cells, self.table.columns.len());
        connection.execute(&self.statements[&shape], packed.as_deref().unwrap_or(cells)).await.map(drop)
    }

    /// The columns that an item overwrites, each with its place.
    fn updates(&self, kept: &[bool]) -> impl Iterator<Item = (usize, Update<'a>)> {
        let (columns, targets) = (&self.table.columns, &self.plan.targets);
        let updated = (0..columns.len()).filter(move |at| targets[*at].is_updated);
        updated.map(move |at| (at, Update { column: &columns[at], keeps_stored: kept[at] }))
    }

    fn insert(&self, dialect: &dyn Dialect, rows: usize, kept: &[bool]) -> String {
        let on_conflict = match self.table.key_index {
            KeyIndex::Plain | KeyIndex::None => String::new(),
            index => {
                let updated = self.updates(kept).map(|(_, update)| update);
                let updated: Vec<_> = updated.filter(|update| rows > 1 || !update.keeps_stored).collect();
                dialect.on_conflict(&self.table.key(self.plan), index == KeyIndex::Own, &updated)
            }
        };
        format!("{} {on_conflict}", dialect.insert(&self.table.quoted, &self.table.columns, rows))
    }

    /// The statement that overwrites whatever has this row's key, and its values.
    fn update(&self, dialect: &dyn Dialect, row: usize, kept: &[bool]) -> (String, Vec<Cell<'a>>) {
        let row = self.cells(row..row + 1);
        let parts = || self.plan.targets.iter().zip(&self.table.columns).zip(row);
        let mut cells = Vec::new();
        let equal = |column: &Column, cell: &Cell<'a>, cells: &mut Vec<Cell<'a>>| {
            cells.push(cell.clone());
            format!("{} = {}", column.quoted, dialect.placeholder(cells.len(), &column.cast))
        };
        let updated = self.updates(kept).filter(|(_, update)| !update.keeps_stored);
        let mut assignments = list(updated.map(|(at, update)| equal(update.column, &row[at], &mut cells)));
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
