//! Which field goes into which column.

use foldhash::HashSet;
use serde_json::Value;

use super::SqlSpec;
use super::storage::Storage;
use crate::model::{FieldType, Item, ItemSchema, Name};

/// The bytes of text that the columns of a key may hold between them and still fit every database's index.
const SHORT_KEY: usize = 750;

pub struct Plan {
    pub table: String,
    pub targets: Vec<Target>,
    update: Option<Vec<Name>>,
    never_blanked: Vec<Name>,
    /// Whether items may bring fields that are not among the targets yet.
    is_open: bool,
}

/// A column that the stage fills.
pub struct Target {
    pub column: Name,
    pub field: Name,
    pub field_type: FieldType,
    pub is_updated: bool,
    is_never_blanked: bool,
    /// For a part of the key, the length up to which its text can be indexed as it is.
    pub key_length: Option<usize>,
}

impl Plan {
    pub fn new(spec: &SqlSpec, schemas: &[ItemSchema]) -> Self {
        let is_open = spec.columns.is_none() && schemas.iter().any(|schema| schema.is_open);
        let mut plan = Self {
            table: spec.table.clone(),
            targets: Vec::new(),
            update: spec.update.clone(),
            never_blanked: spec.never_blanked.clone(),
            is_open,
        };
        let declared = || schemas.iter().flat_map(|schema| &schema.fields);
        let every_field =
            || declared().map(|field| &field.name).chain(&spec.key).map(|name| (name.clone(), name.clone())).collect();
        for (column, field) in spec.columns.clone().unwrap_or_else(every_field) {
            if plan.targets.iter().any(|target| target.column == column) {
                continue;
            }
            let types = declared().filter(|known| known.name == field).map(|known| known.field_type);
            let field_type = types.reduce(|a, b| if a == b { a } else { FieldType::Unknown });
            let key_length = spec.key.contains(&column).then(|| SHORT_KEY / spec.key.len());
            plan.push(column, field, field_type.unwrap_or(FieldType::Unknown), key_length);
        }
        plan
    }

    /// Adds a target for each undeclared field of `items`.
    pub fn learn(&mut self, items: &[Item]) {
        if self.is_open {
            let mut known: HashSet<Name> = self.targets.iter().map(|target| target.field.clone()).collect();
            for (name, _) in items.iter().flat_map(|item| item.fields.iter()) {
                if !known.contains(name) {
                    known.insert(name.clone());
                    self.push(name.clone(), name.clone(), FieldType::Unknown, None);
                }
            }
        }
    }

    pub fn key(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(|target| target.is_key())
    }

    /// Whether storing `items` twice leaves the table as storing them once does.
    pub fn is_idempotent(&self, items: &[Item]) -> bool {
        self.key().next().is_some() && items.iter().all(|item| self.key().all(|target| !target.value(item).is_null()))
    }

    fn push(&mut self, column: Name, field: Name, field_type: FieldType, key_length: Option<usize>) {
        let is_updated = key_length.is_none() && self.update.as_ref().is_none_or(|update| update.contains(&column));
        let is_never_blanked = self.never_blanked.contains(&field);
        self.targets.push(Target { column, field, field_type, is_updated, is_never_blanked, key_length });
    }
}

impl Target {
    pub fn is_key(&self) -> bool {
        self.key_length.is_some()
    }

    pub fn value<'a>(&self, item: &'a Item) -> &'a Value {
        item.fields.get(&self.field).unwrap_or(&Value::Null)
    }

    /// Whether a null in `item` leaves a stored value as it is.
    pub fn keeps_stored(&self, item: &Item) -> bool {
        self.is_never_blanked || item.fields.is_unknown(&self.field)
    }

    /// The least that holds its values in `items`.
    pub fn needed(&self, items: &[Item]) -> Option<Storage> {
        let each = items.iter().filter_map(|item| Storage::needed(self.value(item), self.field_type, self.key_length));
        each.reduce(Storage::join)
    }
}
