//! Waiting until a page has done what an action set off.
//!
//! A page is quiet once it has asked for nothing and has not grown for a while. That while is cut short when the page
//! has no timer, frame or other work that could end within it, so most waits take only a frame or two.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use super::page::Page;
use crate::downloader::handler::Error;

pub const POLL: Duration = Duration::from_millis(10);
const HALF_A_SECOND: Duration = Duration::from_millis(500);
/// Some pages poll for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// How long after its last activity a page's pending work is still waited for.
#[derive(Clone, Copy)]
pub struct Patience {
    /// For work that the latest action set off.
    own: Duration,
    /// For any other, such as a timer that has run since the page loaded.
    any: Duration,
}

impl Patience {
    pub const LOAD: Self = Self::of(500, 500);
    /// Search boxes wait for a pause in the typing.
    pub const STEP: Self = Self::of(1500, 500);
    /// After one of many clicks, or at the bottom of the page.
    pub const ROUND: Self = Self::of(1500, 0);
    /// On the way down. Lazy loaders wait for a pause in the scrolling, or look at its position four times a second.
    pub const SCREEN: Self = Self::of(600, 260);
    /// Before concluding that nothing more will come.
    pub const LAST: Self = Self::of(3000, 2000);

    const fn of(own: u64, any: u64) -> Self {
        Self { own: Duration::from_millis(own), any: Duration::from_millis(any) }
    }
}

/// How a wait ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Settled {
    Quiet,
    /// At the limit, with requests that bring nothing new.
    Busy,
    /// At the limit.
    Growing,
}

/// What `pendingWork` in quiet.js gives, in milliseconds from now.
#[derive(Deserialize)]
struct PendingWork {
    own: u64,
    any: u64,
    elements: u64,
}

impl Page<'_> {
    /// Waits for what was set off since the action that began at `acted`.
    pub(super) async fn settle(&self, acted: Instant, patience: Patience) -> Result<Settled, Error> {
        let started = Instant::now();
        let limit = self.deadline.min(started + LONGEST_WAIT.min(self.time_limit / 2));
        let (mut most_elements, mut last_growth, mut last_look) = (None, None, started);
        let mut first_look = None;
        while Instant::now() < limit {
            // What an earlier document asked for no longer matters.
            let since = acted.max(self.resources.last_navigation());
            let is_loading = self.resources.traffic.idle_since(since).is_none();
            if is_loading && last_look.elapsed() < HALF_A_SECOND {
                sleep(POLL / 2).await;
                continue;
            }
            last_look = Instant::now();
            let Some(work) = self.world.call::<PendingWork>("pendingWork", json!([])).await? else {
                sleep(POLL).await;
                continue;
            };
            // The events that came before that answer are handled in this same task.
            tokio::task::yield_now().await;
            if most_elements.is_some_and(|most| work.elements > most) {
                last_growth = Some(Instant::now());
            }
            // Growth shows only between two looks, so the time before the first proves nothing.
            let watched_since = *first_look.get_or_insert_with(Instant::now);
            most_elements = most_elements.max(Some(work.elements));
            let Some(idle_since) = self.resources.traffic.idle_since(since) else { continue };

            let idle = last_look.saturating_duration_since(idle_since.max(last_growth.unwrap_or(watched_since)));
            let is_delivered = idle_since <= last_look && self.resources.traffic.was_delivered(since, last_look);
            let is_unanswered = self.resources.traffic.is_unanswered(since);
            let due = [
                (Duration::from_millis(work.own), patience.own),
                (Duration::from_millis(work.any), patience.any),
                (if is_delivered { Duration::MAX } else { Duration::ZERO }, patience.own.min(HALF_A_SECOND)),
                (if is_unanswered { Duration::ZERO } else { Duration::MAX }, Patience::LAST.own),
            ];
            let awaited = due.into_iter().filter(|(wait, patience)| *wait < patience.saturating_sub(idle));
            match awaited.map(|(wait, _)| wait).min() {
                Some(wait) => sleep(wait.clamp(POLL, 10 * POLL)).await,
                None => return Ok(Settled::Quiet),
            }
        }
        let is_growing = last_growth.is_some_and(|last| last.elapsed() < 4 * HALF_A_SECOND);
        Ok(if is_growing { Settled::Growing } else { Settled::Busy })
    }
}
