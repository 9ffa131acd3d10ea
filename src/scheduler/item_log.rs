//! A job's items, in the order of their commits.
//!
//! The log is a list of chunks, and a chunk is lines of `TABLE<tab>JSON`, where the table is empty for the feeds.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};

use super::{Batches, Channel};
use crate::model::{Item, PendingItem};

/// Reads a log from its first chunk.
#[async_trait]
pub trait Chunks: Send {
    /// The next chunk or several joined, or `None` at the end.
    async fn next(&mut self) -> Result<Option<Vec<u8>>>;
}

/// The pending item's rows and then its item, each with its table and how many of the pending item's keys it depends on.
pub fn entries(pending: &PendingItem) -> impl Iterator<Item = (&str, &Item, usize)> {
    let rows = pending.rows.iter().map(|row| (&*row.table, &row.item, row.keys_before));
    rows.chain(pending.item.iter().map(|item| ("", item, pending.keys.len())))
}

pub fn write_line(chunk: &mut Vec<u8>, table: &str, item: &Item) -> Result<()> {
    chunk.extend(table.escape_debug().to_string().as_bytes());
    chunk.push(b'\t');
    serde_json::to_writer(&mut *chunk, item)?;
    chunk.push(b'\n');
    Ok(())
}

/// The items of `channel` from `position` on. With an `item_limit`, the log ends at that item of the feeds.
pub fn replay(chunks: Box<dyn Chunks>, channel: &Channel, position: u64, item_limit: u64) -> Batches {
    let prefix = match channel {
        Channel::Feeds => "\t".to_owned(),
        Channel::Table(table) => format!("{}\t", table.escape_debug()),
    };
    let reader =
        Reader { chunks, prefix, to_skip: position, room: if item_limit == 0 { u64::MAX } else { item_limit } };
    let batches = stream::try_unfold(reader, async |mut reader| Ok(reader.next().await?.map(|items| (items, reader))));
    batches.boxed()
}

struct Reader {
    chunks: Box<dyn Chunks>,
    prefix: String,
    to_skip: u64,
    room: u64,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Arc<[Item]>>> {
        let mut items = Vec::new();
        while items.is_empty() && self.room > 0 {
            let Some(chunk) = self.chunks.next().await? else { break };
            for line in str::from_utf8(&chunk).context(DAMAGED)?.lines() {
                match line.strip_prefix(&self.prefix) {
                    Some(_) if self.to_skip > 0 => self.to_skip -= 1,
                    Some(json) => items.push(super::job::from_json(json.as_bytes()).context(DAMAGED)?),
                    None => {}
                }
                self.room -= u64::from(line.starts_with('\t'));
                if self.room == 0 {
                    break;
                }
            }
        }
        Ok((!items.is_empty()).then(|| items.into()))
    }
}

const DAMAGED: &str = "the job's items are damaged";
