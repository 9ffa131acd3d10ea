//! Scratch projects and loopback sites.
#![allow(dead_code, unused_imports)]

mod project;
mod redis;
mod servers;
mod site;
mod tls;
mod tree;

use std::time::{Duration, Instant};

pub use project::{Project, Run, Running};
pub use redis::Redis;
pub use servers::Server;
pub use site::{Hit, Reply, Site, in_turn, links};
pub use tls::{Authority, der};
pub use tree::{TREE, numbers, tree};

/// Waits until `condition` holds. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(2));
    }
}
