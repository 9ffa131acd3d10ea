//! Dropping finished requests from the journal, so that it grows with what waits and not with what was crawled.
//!
//! A pass rewrites the queue's rows in order, a few with each batch of commits. It may stop anywhere: a row's marks of
//! what is done refer only to that row and earlier ones, which the pass has cleaned by then.

use anyhow::Result;
use foldhash::HashSet;
use futures_util::TryStreamExt;
use sqlx::SqliteConnection;

use super::{Changes, ROW_SIZE, entry};
use crate::job::{Tally, stored_request};
use crate::model::Fingerprint;

/// A pass is due when as many requests are done as wait, which keeps its cost in proportion, and at least this many.
const LEAST_DONE: u64 = 1024;

#[derive(Default)]
pub struct Compaction {
    /// A bit for each id.
    done: Vec<u64>,
    done_since_pass: u64,
    pass: Option<Pass>,
}

struct Pass {
    /// It has still to rewrite the rows after this one, up to `end`.
    after: i64,
    end: i64,
    options_in_use: HashSet<Fingerprint>,
}

impl Compaction {
    /// Notes ids (`u64`, end to end) as done, and returns the highest.
    pub fn mark_done(&mut self, ids: &[u8]) -> Result<Option<u64>> {
        let ids = ids.as_chunks().0.iter().map(|id| u64::from_le_bytes(*id));
        for id in ids.clone() {
            // Ids are dense, so one this large can only be damage.
            let word = u32::try_from(id / 64)? as usize;
            self.done.resize(self.done.len().max(word + 1), 0);
            self.done[word] |= 1 << (id % 64);
            self.done_since_pass += 1;
        }
        Ok(ids.max())
    }

    pub fn is_done(&self, id: u64) -> bool {
        self.done.get((id / 64) as usize).is_some_and(|word| word & (1 << (id % 64)) != 0)
    }

    /// Does a bounded share of the work, after `changes` were written.
    pub async fn step(&mut self, database: &mut SqliteConnection, changes: &Changes, tally: &Tally) -> Result<()> {
        self.mark_done(&changes.done)?;
        if tally.waiting + tally.leased == 0 {
            (self.pass, self.done_since_pass) = (None, 0);
            sqlx::query("DELETE FROM queue").execute(&mut *database).await?;
            sqlx::query("DELETE FROM options").execute(database).await?;
            return Ok(());
        }
        let mut pass = match self.pass.take() {
            Some(pass) => pass,
            None if self.done_since_pass < tally.waiting.max(LEAST_DONE) => return Ok(()),
            None => {
                self.done_since_pass = 0;
                let end = sqlx::query_scalar("SELECT max(number) FROM queue").fetch_one(&mut *database).await?;
                Pass { after: 0, end, options_in_use: HashSet::default() }
            }
        };
        pass.options_in_use.extend(changes.large_options.keys());
        self.rewrite_rows(database, &mut pass).await?;
        if pass.after < pass.end {
            self.pass = Some(pass);
            return Ok(());
        }
        for key in sqlx::query_scalar::<_, Vec<u8>>("SELECT key FROM options").fetch_all(&mut *database).await? {
            if !pass.options_in_use.contains(&Fingerprint(key[..].try_into()?)) {
                sqlx::query("DELETE FROM options WHERE key = ?").bind(key).execute(&mut *database).await?;
            }
        }
        Ok(())
    }

    /// Replaces the next few rows with one that holds their unfinished entries.
    async fn rewrite_rows(&self, database: &mut SqliteConnection, pass: &mut Pass) -> Result<()> {
        let (mut kept, mut read, mut last) = (Vec::<u8>::new(), 0, pass.end);
        let select = "SELECT number, entries FROM queue WHERE number > ? AND number <= ? ORDER BY number";
        let mut rows =
            sqlx::query_as::<_, (i64, Vec<u8>)>(select).bind(pass.after).bind(pass.end).fetch(&mut *database);
        while let Some((number, entries)) = rows.try_next().await? {
            for entry in entry::split(&entries) {
                if !self.is_done(entry::id(entry)?) {
                    kept.extend(entry);
                    pass.options_in_use.extend(stored_request::large_options_of(entry::stored_request(entry)));
                }
            }
            read += entries.len();
            if read >= ROW_SIZE {
                last = number;
                break;
            }
        }
        drop(rows);
        sqlx::query("DELETE FROM queue WHERE number > ? AND number <= ?")
            .bind(pass.after)
            .bind(last)
            .execute(&mut *database)
            .await?;
        if !kept.is_empty() {
            sqlx::query("INSERT INTO queue VALUES (?, x'', ?)").bind(last).bind(kept).execute(database).await?;
        }
        pass.after = last;
        Ok(())
    }
}
