//! State that a spider's workers share from one job to the next.
//!
//! Its keys have `/` after the spider's prefix where the job's have `:`, so that deleting a job leaves them.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use redis::cmd;

use super::Store;
use crate::job::SharedState;
use crate::model::Fingerprint;

const AGREE: &str = "
    redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2])
    return redis.call('HGET', KEYS[1], ARGV[1])";

/// A draft expires, in case its worker dies.
const WRITE: &str = "
    redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
    redis.call('EXPIRE', KEYS[1], 3600)";

/// It may be sent twice, so a draft that has gone counts as published if the state has as many parts.
const PUBLISH: &str = "
    if redis.call('HLEN', KEYS[1]) == tonumber(ARGV[1]) then
      redis.call('RENAME', KEYS[1], KEYS[2])
      redis.call('PERSIST', KEYS[2])
    end
    return redis.call('HLEN', KEYS[2]) == tonumber(ARGV[1])";

impl Store {
    fn state_key(&self, name: &str) -> String {
        format!("{}/state:{name}", self.key)
    }
}

#[async_trait]
impl SharedState for Store {
    async fn has_keys(&self, keys: &[Fingerprint]) -> Result<Vec<bool>> {
        self.are_members("keys", keys).await
    }

    async fn agree(&self, name: &str, proposal: u64) -> Result<u64> {
        self.connection.run(cmd("EVAL").arg((AGREE, 1, &self.key, format!("agreed {name}"), proposal))).await
    }

    async fn read(&self, name: &str, part: u64) -> Result<Option<Vec<u8>>> {
        self.connection.run(cmd("HGET").arg(self.state_key(name)).arg(part)).await
    }

    async fn write(&self, draft: &str, part: u64, bytes: &[u8]) -> Result<()> {
        self.connection.run(cmd("EVAL").arg((WRITE, 1, self.state_key(draft), part)).arg(bytes)).await
    }

    async fn publish(&self, draft: &str, parts: u64, name: &str) -> Result<()> {
        let publish = (PUBLISH, 2, self.state_key(draft), self.state_key(name), parts);
        ensure!(self.connection.run::<bool>(cmd("EVAL").arg(publish)).await?, "Redis lost a part of it");
        Ok(())
    }
}
