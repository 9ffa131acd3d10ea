//! Progress: on a terminal a live line for each running crawl, and elsewhere a log line now and then.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{IsTerminal, stdout};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::logger;
use super::screen::Screen;
use super::terminal::{counted, one_line};
use crate::engine::{Control, Progress};
use crate::model::Name;
use crate::settings::Settings;
use crate::sink::feed::FeedSpec;

const REDRAW: Duration = Duration::from_millis(100);
/// The live rates are those of this many redraws.
const RATE_WINDOW: usize = 50;

pub struct Display {
    /// `None` if nothing is drawn.
    lines: Option<MultiProgress>,
    /// The last line, which counts the spiders when there are several.
    footer: Option<ProgressBar>,
    failures: Cell<u64>,
}

impl Display {
    pub fn new(feeds: &[FeedSpec], is_for_several: bool) -> Self {
        let items_share_the_screen =
            (feeds.is_empty() || feeds.iter().any(FeedSpec::is_stdout)) && stdout().is_terminal();
        let is_wanted = log::log_enabled!(log::Level::Info) && !logger::is_json();
        let screen = Screen::of_stderr().filter(|_| is_wanted && !items_share_the_screen);
        let lines = screen
            .map(|screen| MultiProgress::with_draw_target(ProgressDrawTarget::term_like_with_hz(Box::new(screen), 20)));
        logger::keep_clear_of(lines.clone());
        let footer = lines.as_ref().filter(|_| is_for_several);
        let footer = footer.map(|lines| lines.add(line("{bar:20.green/dim} {pos} of {len} spiders done{msg}")));
        Self { lines, footer, failures: Cell::new(0) }
    }

    pub fn expect(&self, spiders: usize) {
        self.footer.iter().for_each(|footer| footer.set_length(spiders as u64));
    }

    pub fn count_done(&self, is_well: bool) {
        let Some(footer) = &self.footer else { return };
        if !is_well {
            self.failures.update(|failures| failures + 1);
            footer.set_message(format!(", {}", style(format!("{} failed", self.failures.get())).red().for_stderr()));
        }
        footer.inc(1);
    }

    /// Shows a crawl's progress for as long as it is polled, and leaves nothing on the screen when dropped.
    pub async fn show(&self, spider: &Name, control: &Control, settings: &Settings) {
        let live = async {
            let Some(lines) = &self.lines else { return };
            let bar = line("{spinner:.green} {elapsed:>3.dim} {wide_msg}");
            let (bar, name) = match &self.footer {
                Some(footer) => (lines.insert_before(footer, bar), format!("{}: ", one_line(spider))),
                None => (lines.add(bar), String::new()),
            };
            let line = LiveLine(lines, bar);
            let mut meter = Meter::new(control, settings, RATE_WINDOW);
            loop {
                tokio::time::sleep(REDRAW).await;
                line.1.set_message(format!("{name}{}", meter.read()));
                line.1.tick();
            }
        };
        let logged = async {
            let is_wanted =
                log::log_enabled!(log::Level::Info) && (self.lines.is_none() || settings.log_file.is_some());
            let Some(interval) = settings.logstats_interval.limit().filter(|_| is_wanted) else { return };
            let mut meter = Meter::new(control, settings, 1);
            loop {
                tokio::time::sleep(interval).await;
                let (spider, text) = (spider.clone(), meter.read());
                // Standard error may be a pipe that nobody reads, and this thread must go on taking signals.
                _ = tokio::task::spawn_blocking(move || logger::log_for(Some(&spider), log::Level::Info, &text)).await;
            }
        };
        tokio::join!(live, logged);
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        logger::clear_display();
    }
}

fn line(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::hidden().with_style(style)
}

struct LiveLine<'a>(&'a MultiProgress, ProgressBar);

impl Drop for LiveLine<'_> {
    fn drop(&mut self) {
        self.1.finish_and_clear();
        self.0.remove(&self.1);
    }
}

/// Turns a crawl's counts into rates, and into the time left.
struct Meter<'a> {
    control: &'a Control,
    settings: &'a Settings,
    started: Instant,
    samples: VecDeque<(Instant, Progress)>,
    window: usize,
}

impl<'a> Meter<'a> {
    fn new(control: &'a Control, settings: &'a Settings, window: usize) -> Self {
        let started = Instant::now();
        Self { control, settings, started, samples: [(started, control.progress())].into(), window }
    }

    fn read(&mut self) -> String {
        let (now, (then, before)) = (self.control.progress(), self.samples[0]);
        let per_second = |count: fn(&Progress) -> u64| {
            count(&now).saturating_sub(count(&before)) as f64 / then.elapsed().as_secs_f64()
        };
        let (page_rate, item_rate) = (per_second(|progress| progress.pages), per_second(|progress| progress.items));
        let shown =
            |rate: f64| if rate < 10.0 { format!("{rate:.1}/s") } else { format!("{}/s", HumanCount(rate as u64)) };
        let mut text = format!(
            "{} ({}), {} ({}), {} queued, {}",
            counted(now.pages, "page"),
            shown(page_rate),
            counted(now.items, "item"),
            shown(item_rate),
            HumanCount(now.queued),
            counted(now.errors, "error"),
        );
        if let Some(left) = self.time_left(&now, &before, page_rate, item_rate) {
            text += &format!(", about {} left", HumanDuration(left));
        }
        self.samples.push_back((Instant::now(), now));
        self.samples.drain(..self.samples.len().saturating_sub(self.window));
        text
    }

    /// The total is known from a limit, or once pages have stopped adding to the queue.
    fn time_left(&self, now: &Progress, before: &Progress, page_rate: f64, item_rate: f64) -> Option<Duration> {
        let settings = self.settings;
        let at_rate = |left: u64, rate: f64| Duration::try_from_secs_f64(left as f64 / rate).ok();
        let until = |limit: u64, done: u64, rate| at_rate(limit.saturating_sub(done), rate).filter(|_| limit > 0);
        let is_settled = now.is_seeded && before.is_seeded && now.pages + now.queued <= before.pages + before.queued;
        let estimates = [
            at_rate(now.queued, page_rate).filter(|_| is_settled),
            until(settings.closespider_pagecount, now.pages, page_rate),
            until(settings.closespider_itemcount, now.items, item_rate),
            settings.closespider_timeout.limit().map(|limit| limit.saturating_sub(self.started.elapsed())),
        ];
        estimates.into_iter().flatten().min()
    }
}
