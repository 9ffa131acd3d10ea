//! A crawl's progress: a live line on a terminal, and now and then a log line elsewhere.

use std::collections::VecDeque;
use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::logger;
use super::terminal::counted;
use crate::engine::{Control, Progress};
use crate::settings::Settings;

const REDRAW: Duration = Duration::from_millis(100);
/// The live rates are those of this many redraws.
const RATE_WINDOW: usize = 30;

/// Shows progress for as long as it is polled, and leaves nothing on the screen when dropped.
pub async fn show(control: &Control, settings: &Settings, items_share_the_screen: bool) {
    let is_logged = log::log_enabled!(log::Level::Info);
    let is_live = is_logged && stderr().is_terminal() && !items_share_the_screen;
    let live = async {
        if is_live {
            let line = LiveLine::new();
            every(REDRAW, RATE_WINDOW, control, |text| line.show(text)).await;
        }
    };
    let logged = async {
        let is_wanted = is_logged && (!is_live || settings.log_file.is_some());
        if let Some(interval) = settings.logstats_interval.limit().filter(|_| is_wanted) {
            every(interval, 1, control, |text| log::info!("{text}")).await;
        }
    };
    tokio::join!(live, logged, std::future::pending::<()>());
}

async fn every(interval: Duration, window: usize, control: &Control, mut show: impl FnMut(String)) {
    let mut samples = VecDeque::from([(Instant::now(), control.progress())]);
    loop {
        tokio::time::sleep(interval).await;
        let (now, (then, before)) = (control.progress(), samples[0]);
        let rate = |count: fn(&Progress) -> u64| {
            let rate = count(&now).saturating_sub(count(&before)) as f64 / then.elapsed().as_secs_f64();
            if rate < 10.0 { format!("{rate:.1}/s") } else { format!("{}/s", HumanCount(rate as u64)) }
        };
        show(format!(
            "{} ({}), {} ({}), {} queued, {}",
            counted(now.pages, "page"),
            rate(|progress| progress.pages),
            counted(now.items, "item"),
            rate(|progress| progress.items),
            HumanCount(now.queued),
            counted(now.errors, "error"),
        ));
        samples.push_back((Instant::now(), now));
        samples.drain(..samples.len().saturating_sub(window));
    }
}

struct LiveLine(ProgressBar);

impl LiveLine {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner:.green} {elapsed:.dim} {wide_msg}");
        let bar = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        logger::keep_clear_of(Some(bar.clone()));
        Self(bar)
    }

    fn show(&self, text: String) {
        self.0.set_message(text);
        self.0.tick();
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        logger::keep_clear_of(None);
        self.0.finish_and_clear();
    }
}
