//! A job's items, in the order of their commits.
//!
//! The log is a list of chunks. A chunk is a header, and then lines of `TABLE<tab>JSON`, where the table is empty for
//! the feeds. The header is `<SOH>WRITER<tab>TABLE<tab>TABLE...`, and lists the tables that the writer's spider had.
//! A table that is not among them is backfilled: it gets the feeds' items of that chunk.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};

use super::{JobTable, WrongJob, json};
use crate::model::{Item, Name, PendingItem};

/// No table's name starts with this, as control characters in names are escaped.
const START_OF_HEADER: char = '\u{1}';
const DAMAGED: &str = "the job's items are damaged";

/// Items in the order of their commits.
pub type Batches = BoxStream<'static, Result<Arc<[Item]>>>;

/// Chooses among the feeds' items.
pub type Backfill = Arc<dyn Fn(&Item) -> bool + Send + Sync>;

/// One numbered sequence of items.
#[derive(Clone, Debug)]
pub enum Channel {
    /// What passed every pipeline stage.
    Feeds,
    /// What one `sql` or `changes` stage saw.
    Table(JobTable),
}

impl Channel {
    /// The table's name, which is empty for the feeds.
    pub fn name(&self) -> &str {
        match self {
            Self::Feeds => "",
            Self::Table(table) => &table.name,
        }
    }
}

/// What a feed or a table wants of the log.
#[derive(Clone)]
pub struct Subscription {
    pub channel: Channel,
    /// How many of the channel's items it has already.
    pub position: u64,
    /// `None` if later stages change or drop items, so that the feeds' items are not what this table would have seen.
    pub backfill: Option<Backfill>,
}

impl Subscription {
    pub fn feeds(position: u64) -> Self {
        Self { channel: Channel::Feeds, position, backfill: None }
    }
}

/// Reads a log from its first chunk.
#[async_trait]
pub trait Chunks: Send {
    /// The next few chunks, or `None` at the end.
    async fn next(&mut self) -> Result<Option<Vec<Vec<u8>>>>;
}

/// The rows and then the item, each with its table and how many of the pending item's keys it depends on.
pub fn entries(pending: &PendingItem) -> impl Iterator<Item = (&str, &Item, usize)> {
    let rows = pending.rows.iter().map(|row| (&*row.table, &row.item, row.keys_before));
    rows.chain(pending.item.iter().map(|item| ("", item, pending.keys.len())))
}

pub fn header(writer: &str, tables: &[JobTable]) -> String {
    let names: String = tables.iter().map(|table| format!("\t{}", table.name.escape_debug())).collect();
    format!("{START_OF_HEADER}{writer}{names}\n")
}

pub fn write_line(chunk: &mut Vec<u8>, table: &str, item: &Item) -> Result<()> {
    write!(chunk, "{}\t", table.escape_debug())?;
    serde_json::to_writer(&mut *chunk, item)?;
    chunk.push(b'\n');
    Ok(())
}

/// The items that `subscription` does not have yet. With an `item_limit`, the log ends at that item of the feeds.
pub fn replay(chunks: Box<dyn Chunks>, subscription: Subscription, item_limit: u64) -> Batches {
    let reader = Reader::new(chunks, subscription, item_limit);
    let batches = stream::try_unfold(reader, async |mut reader| Ok(reader.next().await?.map(|items| (items, reader))));
    batches.boxed()
}

/// How many items of a channel the log holds.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub rows: u64,
    /// The feeds' items from chunks that do not list the table, whether it chose them or not.
    pub backfilled: u64,
}

pub async fn count(chunks: Box<dyn Chunks>, subscription: Subscription) -> Result<Count> {
    let mut reader = Reader::new(chunks, Subscription { position: u64::MAX, ..subscription }, 0);
    reader.next().await?;
    Ok(reader.count)
}

/// The tables that have rows in a log of format 1.
pub async fn table_names(mut chunks: Box<dyn Chunks>) -> Result<Vec<Name>> {
    let mut names = BTreeSet::<Name>::new();
    while let Some(chunks) = chunks.next().await? {
        for chunk in &chunks {
            for (name, _) in str::from_utf8(chunk).context(DAMAGED)?.lines().filter_map(|line| line.split_once('\t')) {
                if !name.is_empty() {
                    names.insert(name.replace("\\\"", "\"").replace("\\'", "'").replace("\\\\", "\\").into());
                }
            }
        }
    }
    Ok(names.into_iter().collect())
}

struct Reader {
    chunks: Box<dyn Chunks>,
    subscription: Subscription,
    /// The channel's name, as the log spells it.
    name: String,
    count: Count,
    /// How many more items of the feeds may come before the log ends.
    room: u64,
}

impl Reader {
    fn new(chunks: Box<dyn Chunks>, subscription: Subscription, item_limit: u64) -> Self {
        let name = subscription.channel.name().escape_debug().to_string();
        let room = if item_limit == 0 { u64::MAX } else { item_limit };
        Self { chunks, subscription, name, count: Count::default(), room }
    }

    async fn next(&mut self) -> Result<Option<Arc<[Item]>>> {
        let mut items = Vec::new();
        while items.is_empty() && self.room > 0 {
            let Some(chunks) = self.chunks.next().await? else { break };
            for chunk in &chunks {
                self.read(str::from_utf8(chunk).context(DAMAGED)?, &mut items)?;
            }
        }
        Ok((!items.is_empty()).then(|| items.into()))
    }

    fn read(&mut self, chunk: &str, items: &mut Vec<Item>) -> Result<()> {
        let mut lines = chunk.lines().peekable();
        let header = lines.next_if(|line| line.starts_with(START_OF_HEADER));
        let backfill = self.backfill_for(header)?;
        let parse = |text: &str| json::read::<Item>(text.as_bytes()).context(DAMAGED);
        for line in lines {
            if self.room == 0 {
                break;
            }
            let (table, text) = line.split_once('\t').context(DAMAGED)?;
            self.room -= u64::from(table.is_empty());
            let parsed = match &backfill {
                None if table == self.name => None,
                Some(takes) if table.is_empty() => {
                    self.count.backfilled += 1;
                    let Some(item) = Some(parse(text)?).filter(|item| takes(item)) else { continue };
                    Some(item)
                }
                _ => continue,
            };
            self.count.rows += 1;
            if self.count.rows > self.subscription.position {
                items.push(parsed.map_or_else(|| parse(text), Ok)?);
            }
        }
        Ok(())
    }

    /// `None` if the chunk has the channel's own lines.
    fn backfill_for(&self, header: Option<&str>) -> Result<Option<Backfill>> {
        let Channel::Table(table) = &self.subscription.channel else { return Ok(None) };
        if header.map_or(table.is_in_format_1, |header| header.split('\t').skip(1).any(|name| name == self.name)) {
            return Ok(None);
        }
        if self.subscription.backfill.is_none() {
            bail!(WrongJob(format!(
                "the job has items from a spider without {}, and keeps them only as they left the last stage; \
                 start a new job, or, for a table, put its stage last",
                table.shown
            )));
        }
        Ok(self.subscription.backfill.clone())
    }
}
