//! One past for all the workers of a Redis job.
//!
//! Each machine has its state file, and Redis has a copy that outlasts the job. The first worker takes the later of
//! the two as the job's past, and the others fetch that. Part 0 of the copy is the header, and the rest are blocks.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::state::{Header, StateFile};
use crate::job::{SharedState, WrongJob};

/// How long a worker waits for the first one to upload the past.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(120);

/// Makes `file` hold the past that the job's workers compare with.
pub async fn agree(file: &mut StateFile, shared: &dyn SharedState, job: &str) -> Result<()> {
    let started = Instant::now();
    loop {
        let own = file.read().await?.finish().await?;
        let stored = shared.read(&file.scope, 0).await?;
        let copy = Header::parse(stored.as_deref())?;
        let agreed = shared.agree(&file.scope, own.generation.max(copy.generation)).await?;
        if own.generation > agreed && own.job(job).is_none() {
            bail!(WrongJob(
                "it is later than the one that the job's other workers compare with; \
                 start a new job, with this worker as the first"
                    .into()
            ));
        }
        if own.generation > copy.generation && own.generation >= agreed {
            return upload_if_newer(file, shared).await;
        }
        if copy.generation >= agreed && (own.is_same_as(&copy) || download(file, shared, stored, &copy).await?) {
            return Ok(());
        }
        ensure!(
            started.elapsed() < UPLOAD_PATIENCE,
            "the job's first worker has not shared its own; run that one again"
        );
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub async fn upload_if_newer(file: &mut StateFile, shared: &dyn SharedState) -> Result<()> {
    let (name, draft) = (file.scope.clone(), format!("{:032x}", fastrand::u128(..)));
    let mut past = file.read().await?;
    if past.header.generation > Header::parse(shared.read(&name, 0).await?.as_deref())?.generation {
        shared.write(&draft, 0, &serde_json::to_vec(&past.header)?).await?;
        let mut parts = 1;
        while let Some(block) = past.next_block().await? {
            shared.write(&draft, parts, &block).await?;
            parts += 1;
        }
        shared.publish(&draft, parts, &name).await?;
    }
    past.finish().await.map(drop)
}

/// Returns whether the copy stayed the same while it was read. If not, the file is left as it was.
async fn download(
    file: &mut StateFile,
    shared: &dyn SharedState,
    stored: Option<Vec<u8>>,
    copy: &Header,
) -> Result<bool> {
    let name = file.scope.clone();
    let mut past = file.lock().await?;
    // Another worker on this machine has fetched it, or has even finished the job.
    if past.header.is_same_as(copy) || past.header.generation > copy.generation {
        return past.finish().await.map(|_| true);
    }
    let mut part = 1;
    while let Some(block) = shared.read(&name, part).await? {
        past.add_block(block).await?;
        part += 1;
    }
    if shared.read(&name, 0).await? != stored {
        return past.finish().await.map(|_| false);
    }
    past.replace(copy).await.map(|()| true)
}
