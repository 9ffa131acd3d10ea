//! What a stage is, and how a spider describes one.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Assignment, ChangesSpec, MediaSpec, SqlSpec};
use crate::model::{Field, FieldType, Item, ItemSchema, Name};
use crate::stats::Stats;

/// A step that items take between their callback and the feeds. It is called for many items at once.
#[async_trait]
pub trait Stage: Send + Sync {
    /// Changes `item` and says whether it goes on. An error ends the crawl.
    async fn process(&self, item: &mut Item) -> anyhow::Result<Verdict>;

    /// Declares what it does to the fields of one kind of item, which gives CSV headers and tables their columns.
    ///
    /// By default, it may do anything.
    fn reshape(&self, schema: &mut ItemSchema) {
        schema.is_open = true;
    }

    /// Called once, after the last item.
    async fn close(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

/// What a [`Stage`] decides about an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It goes on.
    Keep,
    /// It is counted under this reason, and goes no further.
    Drop(Name),
}

type Test = dyn Fn(&Item, &Stats) -> bool + Send + Sync;

/// A stage's `when`.
#[derive(Clone)]
pub struct Condition {
    /// As the spider has it, by which a job tells two stages apart.
    pub text: String,
    /// It counts its own failures in the stats.
    pub test: Arc<Test>,
}

/// A stage that has not been started.
#[derive(Clone)]
pub struct StageSpec {
    /// What it does.
    pub kind: StageKind,
    /// The kinds of item that it takes. Empty is all.
    pub kinds: Vec<Name>,
    /// Items that fail this pass it by.
    pub when: Option<Condition>,
}

/// The types of stage.
#[derive(Clone)]
pub enum StageKind {
    /// Adds, replaces and removes fields.
    Set {
        /// Computed in order, so that each sees those before it.
        fields: Vec<Assignment>,
        /// Removed after that.
        remove: Vec<Name>,
    },
    /// Drops every item that it takes.
    Drop {
        /// What they are counted under.
        reason: Name,
    },
    /// Drops an item whose key has been seen.
    Dedupe {
        /// The fields of the key.
        key: Vec<Name>,
    },
    /// Compares items with those of earlier runs.
    Changes(ChangesSpec),
    /// Stores items in a table.
    Sql(SqlSpec),
    /// Stores the files or images that items link to.
    Media(MediaSpec),
    /// Passes items through a program.
    Exec {
        /// The program and its arguments.
        command: Vec<String>,
    },
    /// A stage written in Rust.
    Custom(Arc<dyn Stage>),
}

impl StageSpec {
    /// A stage written in Rust, which takes every item.
    pub fn custom(stage: Arc<dyn Stage>) -> Self {
        Self { kind: StageKind::Custom(stage), kinds: Vec::new(), when: None }
    }

    /// Whether it stores items in a table.
    pub fn is_sql(&self) -> bool {
        matches!(self.kind, StageKind::Sql(_))
    }

    /// Whether its items claim keys, which a job keeps.
    pub(crate) fn claims_keys(&self) -> bool {
        matches!(self.kind, StageKind::Dedupe { .. } | StageKind::Changes(_))
    }

    /// Whether it takes items of this kind.
    pub fn takes_kind(&self, kind: &Name) -> bool {
        self.kinds.is_empty() || self.kinds.contains(kind)
    }

    pub(super) fn takes(&self, item: &Item, stats: &Stats) -> bool {
        self.takes_kind(&item.kind) && self.when.as_ref().is_none_or(|when| (when.test)(item, stats))
    }

    /// Changes `schemas` as the stage will change the items.
    pub fn reshape(&self, schemas: &mut [ItemSchema]) {
        let takes_all = self.when.is_none();
        for schema in schemas.iter_mut().filter(|schema| self.takes_kind(&schema.kind)) {
            match &self.kind {
                StageKind::Set { fields, remove } => {
                    fields.iter().for_each(|set| declare(schema, &set.name, set.field_type, takes_all));
                    schema.fields.retain(|field| !(takes_all && remove.contains(&field.name)));
                }
                StageKind::Media(media) => declare(schema, &media.into, FieldType::Nested, takes_all),
                StageKind::Changes(_) => {
                    for (name, field_type) in ChangesSpec::FIELDS.into_iter().zip([FieldType::Text, FieldType::Nested])
                    {
                        declare(schema, &name.into(), field_type, takes_all);
                    }
                }
                StageKind::Exec { .. } => schema.is_open = true,
                StageKind::Custom(stage) => stage.reshape(schema),
                StageKind::Drop { .. } | StageKind::Dedupe { .. } | StageKind::Sql(_) => {}
            }
        }
    }
}

fn declare(schema: &mut ItemSchema, name: &Name, field_type: FieldType, in_every_item: bool) {
    match schema.fields.iter_mut().find(|field| field.name == *name) {
        Some(field) if in_every_item || field.field_type == field_type => field.field_type = field_type,
        Some(field) => field.field_type = FieldType::Unknown,
        None => schema.fields.push(Field { name: name.clone(), field_type }),
    }
}
