//! Knowing a spider's tables again after the spider was edited.
//!
//! A table's position counts the rows that the job logged under one name. If two stages ever swapped names, one would
//! get rows twice and the other would miss some.

use serde::{Deserialize, Serialize};

use super::WrongJob;
use crate::model::{Fingerprint, Name};

/// A stage that keeps items as they are at its place in the pipelines: `sql` or `changes`.
#[derive(Clone, Debug, Default)]
pub struct TableStage {
    pub table: String,
    /// Its address, without credentials.
    pub database: String,
    /// Its `kind` and `when`, as text.
    pub choice: String,
    /// For messages.
    pub shown: String,
    /// Whether to assume, of a job from format 1 that has no rows for it, that the stage was there and took none.
    pub may_predate_format_2: bool,
}

/// A [`TableStage`] as its job knows it.
#[derive(Clone, Debug, Default)]
pub struct JobTable {
    /// What its rows are logged under.
    pub name: Name,
    pub shown: String,
    /// Whether its `kind` or `when` differs from when the job first met it.
    pub has_new_choice: bool,
    /// Whether chunks from format 1 have its rows.
    pub is_in_format_1: bool,
}

/// A table that has had several addresses has one of these for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownTable {
    name: Name,
    table: String,
    database: [u8; Fingerprint::SIZE],
    choice: [u8; Fingerprint::SIZE],
}

type Likeness = fn(&KnownTable, &KnownTable) -> bool;

/// The edits after which a stage is still the same one, the surest first: none, to its choice of items, to its address.
const LIKENESSES: [Likeness; 3] = [
    |a, b| a.table == b.table && a.database == b.database && a.choice == b.choice,
    |a, b| a.table == b.table && a.database == b.database,
    |a, b| a.table == b.table && a.choice == b.choice,
];

/// Gives each stage the name that it had in earlier runs, or a new one, and adds what is new to `known`.
pub fn identify(
    known: &mut Vec<KnownTable>,
    stages: &[TableStage],
    format_1_tables: &[Name],
) -> Result<Vec<JobTable>, WrongJob> {
    let digest = |text: &str| Fingerprint::of(text.as_bytes()).0;
    let describe = |stage: &TableStage| KnownTable {
        name: Name::default(),
        table: stage.table.clone(),
        database: digest(&stage.database),
        choice: digest(&stage.choice),
    };
    let current: Vec<_> = stages.iter().map(describe).collect();
    let mut matches: Vec<Option<KnownTable>> = vec![None; stages.len()];
    for (rank, is_like) in LIKENESSES.into_iter().enumerate() {
        for (at, stage) in current.iter().enumerate() {
            let is_taken = |old: &KnownTable| matches.iter().flatten().any(|taken| taken.name == old.name);
            let mut free: Vec<_> = known.iter().filter(|old| is_like(old, stage) && !is_taken(old)).collect();
            free.sort_by_key(|old| (old.name.len(), old.name.clone()));
            free.dedup_by_key(|old| old.name.clone());
            let rivals = current.iter().zip(&matches).filter(|(other, found)| found.is_none() && is_like(other, stage));
            let is_ambiguous = match rank {
                // It shares its past with another stage, as when one took its place and it was then put back.
                0 => free.is_empty() && known.iter().any(|old| is_like(old, stage) && !is_exact(&matches, old)),
                _ => !free.is_empty() && free.len() != rivals.count(),
            };
            if matches[at].is_some() {
                continue;
            }
            if is_ambiguous {
                return Err(WrongJob(format!(
                    "the job cannot tell which of its earlier stages {} is; \
                     edit one stage at a time, or give this table another name",
                    stages[at].shown
                )));
            }
            matches[at] = free.first().map(|&old| old.clone());
        }
    }

    let mut tables = Vec::new();
    for ((stage, current), old) in stages.iter().zip(current).zip(matches) {
        let name = old.as_ref().map_or_else(|| new_name(known, &stage.table), |old| old.name.clone());
        let has_new_choice = old.as_ref().is_some_and(|old| old.choice != current.choice);
        if old.is_none_or(|old| old.database != current.database) {
            known.push(KnownTable { name: name.clone(), ..current });
        }
        let is_in_format_1 = format_1_tables.contains(&name);
        tables.push(JobTable { name, shown: stage.shown.clone(), has_new_choice, is_in_format_1 });
    }
    Ok(tables)
}

/// Whether the stage that has `old`'s name matched that very record, and so is a twin of the stage at hand.
fn is_exact(matches: &[Option<KnownTable>], old: &KnownTable) -> bool {
    matches.iter().flatten().any(|taken| taken.name == old.name && taken.database == old.database)
}

/// `TABLE`, `TABLE#2` and so on, which is also how format 1 named them.
fn new_name(known: &[KnownTable], table: &str) -> Name {
    let (mut name, mut number) = (table.to_owned(), 1);
    while known.iter().any(|old| *old.name == name) {
        number += 1;
        name = format!("{table}#{number}");
    }
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names in each run, of stages that are written as a database's letter and a choice's digit.
    fn names(runs: &[&str]) -> Vec<String> {
        let stage = |text: &str| TableStage {
            table: "t".into(),
            database: text[..1].into(),
            choice: text[1..].into(),
            ..TableStage::default()
        };
        let mut known = Vec::new();
        let name = |run: &&str| match identify(&mut known, &Vec::from_iter(run.split(' ').map(stage)), &[]) {
            Ok(tables) => Vec::from_iter(tables.iter().map(|table| &*table.name)).join(" "),
            Err(_) => "refused".into(),
        };
        runs.iter().map(name).collect()
    }

    #[test]
    fn a_stage_keeps_its_name_when_others_come_go_and_move() {
        assert_eq!(names(&["a1 b1", "b1", "b1 a1", "c1 a1 b1"]), ["t t#2", "t#2", "t#2 t", "t#3 t t#2"]);
        assert_eq!(names(&["a1 a2", "a2"]), ["t t#2", "t#2"]);
        assert_eq!(names(&["a1", "a1 a1", "a1 a1"]), ["t", "t t#2", "t t#2"]);
    }

    #[test]
    fn a_stage_keeps_its_name_through_an_edit_of_its_own() {
        assert_eq!(names(&["a1", "a2", "b1", "b2"]), ["t", "t", "t", "t"]);
        assert_eq!(names(&["a1 b1", "c1 d1"]), ["t t#2", "t t#2"]);
    }

    #[test]
    fn an_edit_that_reads_two_ways_is_refused() {
        assert_eq!(names(&["a1 a2", "a3"]), ["t t#2", "refused"]);
        assert_eq!(names(&["a1", "b1", "a1 b1"]), ["t", "t", "refused"]);
    }
}
