//! Reading a table's schema, and fitting it to the items: nothing is ever dropped or narrowed.

use xxhash_rust::xxh3::xxh3_64;

use super::connection::{Connection, Fault};
use super::dialect::{Dialect, MARK, RowId, list};
use super::plan::{Plan, Target};
use super::precision::Precision;
use super::storage::{MAX_SAFE_INTEGER, Storage};
use crate::model::{FieldType, Item};

#[derive(Clone)]
pub struct Column {
    name: String,
    pub quoted: String,
    pub storage: Storage,
    pub precision: Precision,
    /// The type that text is cast to on its way in.
    pub cast: String,
    /// Whether crawl made it, and so may change its type.
    is_own: bool,
    /// Whether it is known to hold a value. Until then, `Text` is only a guess.
    is_in_use: bool,
}

/// How a row is found by its key.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyIndex {
    Own,
    Unique,
    /// The database cannot upsert, so each row is looked for.
    Plain,
    None,
}

/// A table that has a column for each target of a plan.
pub struct Table {
    pub quoted: String,
    /// In the order of the targets.
    pub columns: Vec<Column>,
    pub key_index: KeyIndex,
}

impl Table {
    /// Makes the table and the columns that `plan` and `items` need. The caller holds the schema lock.
    pub async fn fit(connection: &mut Connection, plan: &Plan, items: &[Item]) -> Result<Self, Fault> {
        let is_new = add_columns(connection, plan).await?;
        let mut table = Self::read(connection, plan).await?;
        if table.retype_columns(connection, plan, items).await? {
            let in_use: Vec<_> = table.columns.iter().map(|column| column.is_in_use).collect();
            table = Self::read(connection, plan).await?;
            table.columns.iter_mut().zip(in_use).for_each(|(column, is_in_use)| column.is_in_use = is_in_use);
        }
        let key = table.key(plan);
        if table.key_index == KeyIndex::None && !key.is_empty() {
            table.key_index =
                table.add_index(connection, plan, is_new || key.iter().all(|column| column.is_own)).await?;
        }
        Ok(table)
    }

    /// Whether `items` can go in as the table is.
    pub fn holds(&self, dialect: &dyn Dialect, plan: &Plan, items: &[Item]) -> bool {
        let mut columns = self.columns.iter().zip(&plan.targets);
        self.columns.len() == plan.targets.len()
            && columns.all(|(column, target)| column.better_type(dialect, target, items).is_none())
    }

    pub fn key(&self, plan: &Plan) -> Vec<&Column> {
        self.columns.iter().zip(&plan.targets).filter(|(_, target)| target.is_key()).map(|(column, _)| column).collect()
    }

    async fn read(connection: &mut Connection, plan: &Plan) -> Result<Self, Fault> {
        let dialect = connection.dialect;
        let existing = read_columns(connection, &plan.table).await?;
        let column = |target: &Target| {
            let missing = || Fault::Fatal(format!("the column `{}` cannot be made under that name", target.column));
            find(&existing, dialect, plan, target).cloned().ok_or_else(missing)
        };
        let columns = plan.targets.iter().map(column).collect::<Result<_, _>>()?;
        let mut table = Self { quoted: dialect.quote_table(&plan.table), columns, key_index: KeyIndex::None };

        let rows = connection.rows(dialect.indexes_query(), &dialect.locate(&plan.table)).await?;
        let indexes = || rows.chunk_by(|a, b| a[0] == b[0]);
        let key = table.key(plan);
        let is_in_key = |row: &Vec<String>| key.iter().any(|column| column.name == row[2]);
        let own_name = index_name(plan, "key");
        table.key_index = if indexes().any(|index| index[0][0] == own_name) {
            KeyIndex::Own
        } else if indexes().any(|index| index[0][1] == "1" && index.len() == key.len() && index.iter().all(is_in_key)) {
            KeyIndex::Unique
        } else if indexes().any(|index| is_in_key(&index[0])) {
            KeyIndex::Plain
        } else {
            KeyIndex::None
        };
        Ok(table)
    }

    /// Tells whether it changed any.
    async fn retype_columns(
        &mut self,
        connection: &mut Connection,
        plan: &Plan,
        items: &[Item],
    ) -> Result<bool, Fault> {
        let dialect = connection.dialect;
        let mut has_changed = false;
        for (at, target) in plan.targets.iter().enumerate() {
            let column = &mut self.columns[at];
            if column.better_type(dialect, target, items).is_some() {
                let any = format!("SELECT '1' FROM {} WHERE {} IS NOT NULL LIMIT 1", self.quoted, column.quoted);
                column.is_in_use = connection.finds(&any).await?;
            }
            let mut better = column.better_type(dialect, target, items);
            if column.storage == Storage::Int && better == Some(Storage::Float) {
                let large = format!(
                    "SELECT '1' FROM {} WHERE {} NOT BETWEEN -{2} AND {2} LIMIT 1",
                    self.quoted, column.quoted, MAX_SAFE_INTEGER
                );
                if connection.finds(&large).await? {
                    better = Some(Storage::Float.join(Storage::Decimal { scale: 0 }));
                }
            }
            let Some(retype) = better.and_then(|storage| dialect.retype(&self.quoted, &column.quoted, storage)) else {
                continue;
            };
            if target.is_key() && self.key_index == KeyIndex::Own {
                let schema = dialect.split(&plan.table).0.map(|schema| dialect.quote(schema) + ".").unwrap_or_default();
                let index = dialect.quote(&index_name(plan, "key"));
                connection.change(&dialect.drop_key(&schema, &self.quoted, &index, &self.key(plan))).await?;
                self.key_index = KeyIndex::None;
            }
            connection.change(&retype).await?;
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// Only a table that crawl made gets a constraint. Any other gets a plain index, without which each row costs a scan.
    async fn add_index(&self, connection: &mut Connection, plan: &Plan, is_own: bool) -> Result<KeyIndex, Fault> {
        let (dialect, key) = (connection.dialect, self.key(plan));
        let name = |role| dialect.quote(&index_name(plan, role));
        if is_own && connection.attempt_change(&dialect.add_key(&self.quoted, &name("key"), &key)).await?.is_none() {
            return Ok(KeyIndex::Own);
        }
        match connection.attempt_change(&dialect.add_lookup(&self.quoted, &name("lookup"), key[0])).await? {
            None => {
                log::info!("added an index on {} to the table {}, to find rows by their key", key[0].name, plan.table)
            }
            Some(why) => log::warn!("the table {} has no index on its key, so storing will be slow: {why}", plan.table),
        }
        Ok(KeyIndex::Plain)
    }
}

impl Column {
    /// The type that it should change to for `items`, if any.
    fn better_type(&self, dialect: &dyn Dialect, target: &Target, items: &[Item]) -> Option<Storage> {
        let needed = self.is_own.then(|| target.needed(items))??;
        let is_guess = self.storage.is_text() && !needed.is_text() && !self.is_in_use;
        let better = if is_guess { needed } else { self.storage.join(needed) };
        (dialect.type_name(better) != dialect.type_name(self.storage)).then_some(better)
    }
}

pub async fn read_columns(connection: &mut Connection, table: &str) -> Result<Vec<Column>, Fault> {
    let dialect = connection.dialect;
    let rows = connection.rows(dialect.columns_query(), &dialect.locate(table)).await?;
    let column = |[name, type_name, cast, comment]: [String; 4]| Column {
        quoted: dialect.quote(&name),
        name,
        storage: dialect.storage_of(&type_name.to_lowercase()),
        precision: dialect.precision_of(&type_name.to_lowercase()),
        cast,
        is_own: comment == MARK,
        is_in_use: false,
    };
    Ok(rows.into_iter().filter_map(|row| row.try_into().ok()).map(column).collect())
}

/// Tells whether it had to make the table.
async fn add_columns(connection: &mut Connection, plan: &Plan) -> Result<bool, Fault> {
    let dialect = connection.dialect;
    let existing = read_columns(connection, &plan.table).await?;
    let table = dialect.quote_table(&plan.table);
    let missing: Vec<_> =
        plan.targets.iter().filter(|target| find(&existing, dialect, plan, target).is_none()).collect();
    let definitions = missing.iter().map(|target| {
        let storage = Storage::declared(target.field_type, target.key_length);
        format!(
            "{} {}",
            dialect.quote(&target.column),
            dialect.column_type(storage, target.field_type != FieldType::Unknown)
        )
    });
    let mut statements: Vec<_> = if existing.is_empty() && !missing.is_empty() {
        let row_id = match dialect.row_id() {
            Some(RowId { is_required, definition }) if connection.finds(is_required).await? => {
                Some(definition.to_owned())
            }
            _ => None,
        };
        vec![format!("CREATE TABLE {table} ({}){}", list(definitions.chain(row_id)), dialect.table_options())]
    } else {
        definitions.map(|definition| format!("ALTER TABLE {table} ADD {definition}")).collect()
    };
    statements.extend(missing.iter().filter_map(|target| dialect.mark(&table, &dialect.quote(&target.column))));
    for statement in statements {
        connection.change(&statement).await?;
    }
    Ok(existing.is_empty())
}

/// The column of that name or, failing that, one that differs only in letter case and that no other target names.
fn find<'a>(existing: &'a [Column], dialect: &dyn Dialect, plan: &Plan, target: &Target) -> Option<&'a Column> {
    let name = dialect.stored_name(&target.column);
    existing.iter().find(|column| column.name == name).or_else(|| {
        let is_free = |column: &Column| plan.targets.iter().all(|other| *other.column != column.name);
        existing.iter().find(|column| column.name.eq_ignore_ascii_case(name) && is_free(column))
    })
}

/// Differs for each table and key, and is short enough for every database.
fn index_name(plan: &Plan, role: &str) -> String {
    let mut names: Vec<_> = plan.key().map(|target| &*target.column).collect();
    names.sort_unstable();
    names.extend(plan.table.rsplit('.').next());
    format!("crawl_{role}_{:012x}", xxh3_64(names.join("\n").as_bytes()) >> 16)
}
