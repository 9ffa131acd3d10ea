//! Ctrl-C and SIGTERM: the first stops a crawl, the second hurries it, and the third quits.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::exit::Exit;
use super::logger;
use crate::engine::Control;

/// How long an interrupted process waits for standard error to take a message.
const PRINTING_PATIENCE: Duration = Duration::from_secs(3);

/// How many signals have come.
pub struct Signals(watch::Receiver<u8>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        // Caught, so that a file-size limit is a write error and not the end of the process.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (sender, receiver) = watch::channel(0);
        tokio::spawn(async move {
            let mut messages = [
                "Stopping after the requests that are under way",
                "Stopping now; once more quits without closing the feeds",
            ]
            .into_iter();
            loop {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                let Some(message) = messages.next() else {
                    logger::clear_display();
                    std::process::exit(Exit::Interrupted as i32);
                };
                // Standard error may be a pipe that nobody reads, so this is not waited for long.
                let logged = tokio::task::spawn_blocking(move || log::info!("{message}"));
                _ = tokio::time::timeout(Duration::from_millis(100), logged).await;
                sender.send_modify(|count| *count += 1);
            }
        });
        Ok(Self(receiver))
    }

    pub fn have_come(&self) -> bool {
        *self.0.borrow() > 0
    }

    /// Returns once there have been `count` signals.
    pub async fn reach(&self, count: u8) {
        _ = self.0.clone().wait_for(|&so_far| so_far >= count).await;
    }

    /// Passes the signals on to a crawl. It never returns.
    pub async fn forward(&self, control: &Control) {
        for count in [1, 2] {
            self.reach(count).await;
            control.interrupt();
        }
        std::future::pending().await
    }

    /// Runs `print` where it cannot hold up any crawl, and gives up on it soon after a signal.
    pub async fn print(&self, print: impl FnOnce() + Send + 'static) {
        let impatience = async {
            self.reach(1).await;
            tokio::time::sleep(PRINTING_PATIENCE).await;
        };
        tokio::select! {
            _ = tokio::task::spawn_blocking(print) => {}
            () = impatience => {}
        }
    }
}
