//! The steps that go on while the page grows: repeated clicks, and scrolling.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use super::input::Point;
use super::page::Page;
use super::quiet::{POLL, Patience};
use super::resources::MAX_REQUESTS;
use super::steps::{Found, step_error};
use crate::downloader::handler::Error;
use crate::model::Step;

/// These bound the memory of a tab.
const MAX_ELEMENTS: u64 = 500_000;
const MAX_KEPT_CHARACTERS: u64 = 64_000_000;

/// What `measure` in tree.js gives.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
struct Size {
    elements: u64,
    text: u64,
    height: u64,
    /// The characters of HTML in rows that the page has dropped.
    kept: u64,
}

impl Page<'_> {
    /// Clicks until the match is gone, the page stops growing, or `most` clicks. Tells what the first click found.
    pub(super) async fn repeat_clicks(
        &self,
        step: &Step,
        selector: &str,
        most: u32,
        lateness: Duration,
    ) -> Result<Found, Error> {
        let (mut largest, document) = (Size::default(), self.resources.document_count());
        self.world.run("watchRows", json!(["click"])).await?;
        self.has_grown(&mut largest, "click").await?;
        let mut acted = Instant::now();
        for click in 0..most {
            if self.has_reached_a_limit(largest) {
                break;
            }
            let mut aimed = Instant::now();
            let mut found = self.click_visible(selector, if click == 0 { lateness } else { Duration::ZERO }).await?;
            if found != Found::Done && click == 0 {
                return Ok(found);
            }
            // A button is often away or disabled while its rows load.
            if found != Found::Done {
                self.wait_for_stragglers(acted).await?;
                self.has_grown(&mut largest, "click").await?;
                aimed = Instant::now();
                found = self.click_visible(selector, Duration::ZERO).await?;
            }
            if found != Found::Done {
                self.check_ending(acted);
                break;
            }
            acted = aimed;
            self.settle(acted, Patience::ROUND).await?;
            if self.resources.document_count() != document {
                return Err(step_error(step, "a click loaded another page; follow that link in place of `repeat`"));
            }
            if !self.has_grown(&mut largest, "click").await? {
                self.wait_for_stragglers(acted).await?;
                if !self.has_grown(&mut largest, "click").await? {
                    self.check_ending(acted);
                    break;
                }
            }
        }
        Ok(Found::Done)
    }

    /// Goes to the bottom `most` times, or until that brings nothing.
    pub(super) async fn scroll(&self, most: u32) -> Result<(), Error> {
        let mut largest = Size::default();
        self.world.run("watchRows", json!(["scroll"])).await?;
        self.has_grown(&mut largest, "scroll").await?;
        // A failure may only show a round later, when the page has added an error message and then no more.
        let mut last_moved = Instant::now();
        for round in 0..most {
            let began = Instant::now();
            if self.world.call("beginPass", json!([round == 0])).await? == Some(true) {
                self.settle(began, Patience::SCREEN).await?;
                self.world.run("beginPass", json!([false])).await?;
            }
            let mut acted = began;
            loop {
                if self.has_reached_a_limit(largest) {
                    return Ok(());
                }
                let moved = Instant::now();
                if self.world.call("nextScreen", json!([])).await? != Some(true) {
                    break;
                }
                (acted, last_moved) = (moved, moved);
                self.settle(acted, Patience::SCREEN).await?;
            }
            self.settle(acted, Patience::ROUND).await?;
            if !self.has_grown(&mut largest, "scroll").await? && !self.grows_at_last(&mut largest, acted).await? {
                self.check_ending(last_moved);
                break;
            }
        }
        Ok(())
    }

    /// Gives a page that has been scrolled to its end every chance to add more.
    async fn grows_at_last(&self, largest: &mut Size, acted: Instant) -> Result<bool, Error> {
        self.wait_for_stragglers(acted).await?;
        if self.has_grown(largest, "scroll").await? {
            return Ok(true);
        }
        let nudged = Instant::now();
        if let Some(point) = self.world.call::<Point>("nudge", json!([])).await? {
            self.tab.turn_wheel(&point).await?;
        }
        self.settle(nudged, Patience::ROUND).await?;
        self.has_grown(largest, "scroll").await
    }

    /// Waits for slow timers, and for as long as the page's time allows for the data that the action asked for.
    async fn wait_for_stragglers(&self, acted: Instant) -> Result<(), Error> {
        while self.awaits_data(acted) && Instant::now() < self.deadline {
            sleep(POLL).await;
        }
        self.settle(acted, Patience::LAST).await.map(drop)
    }

    fn awaits_data(&self, acted: Instant) -> bool {
        self.resources.traffic.awaits_data(acted..acted + Duration::from_secs(2))
    }

    /// Keeps the rows that `cause` took away, and tells whether the page is larger in any way than it has ever been.
    async fn has_grown(&self, largest: &mut Size, cause: &str) -> Result<bool, Error> {
        self.world.run("captureRows", json!([cause])).await?;
        let (size, before): (Size, _) = (self.world.call("measure", json!([])).await?.unwrap_or_default(), *largest);
        *largest = Size {
            elements: size.elements.max(before.elements),
            text: size.text.max(before.text),
            height: size.height.max(before.height),
            kept: size.kept.max(before.kept),
        };
        Ok(*largest != before)
    }

    /// If it has, the page is marked as unfinished.
    fn has_reached_a_limit(&self, size: Size) -> bool {
        let limit = if Instant::now() >= self.deadline {
            format!("the end of download_timeout ({} s)", self.time_limit.as_secs_f64())
        } else if self.resources.is_exhausted() {
            format!("the limit of {MAX_REQUESTS} requests")
        } else if size.elements > MAX_ELEMENTS {
            format!("the limit of {MAX_ELEMENTS} elements")
        } else if size.kept > MAX_KEPT_CHARACTERS {
            format!("the limit of {MAX_KEPT_CHARACTERS} characters in recycled rows")
        } else {
            return false;
        };
        self.leave_unfinished(format!("the rendered page was still growing at {limit}"));
        true
    }

    /// A page that stopped growing has only ended if its last request for more was answered, and in time.
    fn check_ending(&self, acted: Instant) {
        if let Some(why) = self.resources.traffic.data_failure(acted) {
            self.leave_unfinished(format!("the rendered page stopped growing when its request for more failed: {why}"));
        } else {
            self.has_reached_a_limit(Size::default());
        }
    }
}
