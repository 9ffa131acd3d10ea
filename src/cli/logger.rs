//! The log, as text or JSON: to standard error above any progress display, or to a file.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use console::style;
use indicatif::{MultiProgress, ProgressDrawTarget};
use log::{Level, LevelFilter, Metadata, Record};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::terminal::{harmless, one_line, tell};
use crate::engine::{Misuse, current_spider};
use crate::model::{Name, hide_secrets};
use crate::settings::{LogLevel, Settings};

struct Logger {
    file: Mutex<Option<File>>,
    display: Mutex<Option<MultiProgress>>,
    counts: Mutex<BTreeMap<(Option<Name>, &'static str), u64>>,
    is_json: AtomicBool,
    names_spiders: AtomicBool,
}

static LOGGER: Logger = Logger {
    file: Mutex::new(None),
    display: Mutex::new(None),
    counts: Mutex::new(BTreeMap::new()),
    is_json: AtomicBool::new(false),
    names_spiders: AtomicBool::new(false),
};

tokio::task_local! {
    static MUTED: ();
}

pub fn install() {
    let _a_host_program_has_its_own = log::set_logger(&LOGGER);
}

pub fn configure(settings: &Settings) -> Result<()> {
    log::set_max_level(match settings.log_level {
        _ if !settings.log_enabled => LevelFilter::Off,
        LogLevel::Debug => LevelFilter::Debug,
        LogLevel::Info => LevelFilter::Info,
        LogLevel::Warning => LevelFilter::Warn,
        LogLevel::Error | LogLevel::Critical => LevelFilter::Error,
    });
    LOGGER.is_json.store(settings.log_json, Relaxed);
    let open = |path: &std::path::PathBuf| {
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.map_err(|error| Misuse(format!("cannot open the log file {}: {error}", path.display())))
    };
    *LOGGER.file.lock() = settings.log_file.as_ref().filter(|_| settings.log_enabled).map(open).transpose()?;
    Ok(())
}

pub fn is_json() -> bool {
    LOGGER.is_json.load(Relaxed)
}

/// Starts each line of text with the name of its spider.
pub fn name_spiders() {
    LOGGER.names_spiders.store(true, Relaxed);
}

/// Runs `future` with nothing that it logs being shown.
pub async fn muted<T>(future: impl Future<Output = T>) -> T {
    MUTED.scope((), future).await
}

/// Makes messages go above `display` instead of through it.
pub fn keep_clear_of(display: Option<MultiProgress>) {
    *LOGGER.display.lock() = display;
}

/// Takes the progress display off the screen for good.
pub fn clear_display() {
    if let Some(display) = LOGGER.display.lock().take() {
        _ = display.clear();
        display.set_draw_target(ProgressDrawTarget::hidden());
    }
}

/// Prints to standard error, above any progress display.
pub fn print(text: &str) {
    let display = LOGGER.display.lock().clone();
    match display {
        Some(display) => display.suspend(|| tell(text)),
        None => tell(text),
    }
}

/// Prints a summary. With a log file it goes there, and also to standard error if someone should see it now.
pub fn print_report(text: &str, is_bad_news: bool) {
    if !append_to_file(&console::strip_ansi_codes(text)) || is_bad_news || stderr().is_terminal() {
        print(text);
    }
}

/// Prints a summary or an error as one line with further `fields`, if the log is JSON, and tells whether it is.
pub fn log_json(is_bad_news: bool, spider: Option<&str>, message: &str, fields: Value) -> bool {
    if is_json() {
        print_report(
            &json_line(if is_bad_news { Level::Error } else { Level::Info }, spider, message, fields),
            is_bad_news,
        );
    }
    is_json()
}

/// How many lines of each level have been logged for `spider`, or in all.
pub fn counts(spider: Option<&str>) -> impl Iterator<Item = (&'static str, u64)> + use<> {
    let mut counts = BTreeMap::new();
    for ((whose, level), count) in LOGGER.counts.lock().iter() {
        if spider.is_none() || whose.as_deref() == spider {
            *counts.entry(*level).or_default() += count;
        }
    }
    counts.into_iter()
}

/// Logs a line about `spider` from outside its own tasks.
pub fn log_for(spider: Option<&Name>, level: Level, message: &str) {
    if level > log::max_level() {
        return;
    }
    *LOGGER.counts.lock().entry((spider.cloned(), level_name(level))).or_default() += 1;
    let now = jiff::ZonedDateTime::now();
    let message = hide_secrets(message);
    let named = spider.filter(|_| LOGGER.names_spiders.load(Relaxed));
    let text = one_line(&named.map_or_else(|| message.to_string(), |spider| format!("[{spider}] {message}")));
    let plain = match is_json() {
        true => json_line(level, spider.map(|spider| &**spider), &message, Value::Null),
        false => format!("{} {}: {text}", now.strftime("%Y-%m-%d %H:%M:%S"), level_name(level)),
    };
    if append_to_file(&plain) {
        return;
    }
    if is_json() || !stderr().is_terminal() {
        return tell(plain);
    }
    let label = match level {
        Level::Error => style(level_name(level)).red(),
        Level::Warn => style(level_name(level)).yellow(),
        Level::Info | Level::Debug | Level::Trace => style(level_name(level)).dim(),
    };
    print(&format!("{} {} {text}", style(now.strftime("%H:%M:%S")).dim().for_stderr(), label.for_stderr()));
}

fn json_line(level: Level, spider: Option<&str>, message: &str, fields: Value) -> String {
    let time = format!("{:.3}", jiff::Timestamp::now());
    let mut line =
        json!({ "time": time, "level": level_name(level), "spider": spider, "message": hide_secrets(message) });
    if let (Value::Object(line), Value::Object(fields)) = (&mut line, fields) {
        line.extend(fields);
    }
    harmless(&line.to_string()).into_owned()
}

/// Scrapy's name for the level.
fn level_name(level: Level) -> &'static str {
    if level == Level::Warn { "WARNING" } else { level.as_str() }
}

/// Tells whether there is a log file, and it took the text.
fn append_to_file(text: &str) -> bool {
    LOGGER.file.lock().as_mut().is_some_and(|file| file.write_all(format!("{text}\n").as_bytes()).is_ok())
}

impl log::Log for Logger {
    /// Libraries' messages stay out, since they can quote connection strings.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("crawl") && MUTED.try_with(|()| ()).is_err()
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            log_for(current_spider().as_ref(), record.level(), &record.args().to_string());
        }
    }

    fn flush(&self) {}
}
