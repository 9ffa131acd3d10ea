//! Reading a Redis job's item log as it grows.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use redis::cmd;
use tokio::sync::watch;

use super::{RedisConnection, Store};
use crate::job::item_log::Chunks;
use crate::job::witness::Witness;

/// Chunks can be as small as one page's items, so they are read several at a time, up to this many.
const MOST_CHUNKS: usize = 64;
/// Fewer are read if they turn out large.
const BYTES_PER_READ: usize = 1 << 20;

impl Store {
    /// Reads the log as far as `length` says, until its sender is dropped.
    pub fn follow(&self, length: watch::Receiver<u64>) -> Box<dyn Chunks> {
        Box::new(Follower { witness: self.witness.get().cloned(), ..self.follower(length) })
    }

    /// Reads the log as it is now.
    pub async fn history(&self) -> Result<Box<dyn Chunks>> {
        let length = self.connection.run(cmd("LLEN").arg(self.key_of("items"))).await?;
        Ok(Box::new(self.follower(watch::channel(length).1)))
    }

    fn follower(&self, length: watch::Receiver<u64>) -> Follower {
        let (connection, key) = (self.connection.clone(), self.key_of("items"));
        Follower { connection, key, witness: None, length, read: 0, last: None, step: 4 }
    }
}

struct Follower {
    connection: Arc<RedisConnection>,
    key: String,
    witness: Option<Arc<Witness>>,
    length: watch::Receiver<u64>,
    read: u64,
    /// The chunk before `read`. It is read again each time, to notice a server that has lost writes.
    last: Option<Vec<u8>>,
    step: usize,
}

#[async_trait]
impl Chunks for Follower {
    async fn next(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        let read = self.read;
        let Ok(length) = self.length.wait_for(|&length| length != read).await.map(|length| *length) else {
            return Ok(None);
        };
        let range = (read.saturating_sub(1), length.min(read + self.step as u64).saturating_sub(1));
        let mut chunks: Vec<Vec<u8>> = self.connection.run(cmd("LRANGE").arg(&self.key).arg(range)).await?;
        let is_intact = self.last.take().is_none_or(|last| !chunks.is_empty() && chunks.remove(0) == last);
        let Some(last) = chunks.last().filter(|_| is_intact) else {
            bail!("Redis has lost items that the job had committed; set `appendonly yes` on the server");
        };
        self.read += chunks.len() as u64;
        self.step = (BYTES_PER_READ / last.len().max(1)).clamp(1, MOST_CHUNKS);
        self.witness.iter().for_each(|witness| witness.record(self.read, last));
        self.last = Some(last.clone());
        Ok(Some(chunks))
    }
}
