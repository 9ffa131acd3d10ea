//! The log: to standard error above any progress display, or to a file.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{IsTerminal, Write};

use anyhow::Result;
use console::style;
use indicatif::ProgressBar;
use log::{Level, LevelFilter, Metadata, Record};
use parking_lot::Mutex;

use super::terminal::{one_line, tell};
use crate::engine::Misuse;
use crate::model::hide_secrets;
use crate::settings::LogLevel;
use crate::settings::Settings;

struct Logger {
    file: Mutex<Option<File>>,
    bar: Mutex<Option<ProgressBar>>,
    counts: Mutex<BTreeMap<&'static str, u64>>,
}

static LOGGER: Logger = Logger { file: Mutex::new(None), bar: Mutex::new(None), counts: Mutex::new(BTreeMap::new()) };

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
    let open = |path: &std::path::PathBuf| {
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.map_err(|error| Misuse(format!("cannot open the log file {}: {error}", path.display())))
    };
    *LOGGER.file.lock() = settings.log_file.as_ref().filter(|_| settings.log_enabled).map(open).transpose()?;
    Ok(())
}

/// Makes log lines go above `bar` instead of through it.
pub fn keep_clear_of(bar: Option<ProgressBar>) {
    *LOGGER.bar.lock() = bar;
}

/// Appends `text` to the log file, and tells whether there is one.
pub fn append_to_file(text: &str) -> bool {
    LOGGER.file.lock().as_mut().is_some_and(|file| file.write_all(format!("{text}\n").as_bytes()).is_ok())
}

/// How many lines of each level have been logged.
pub fn counts() -> impl Iterator<Item = (&'static str, u64)> {
    LOGGER.counts.lock().clone().into_iter()
}

impl log::Log for Logger {
    /// Libraries' messages stay out, since they can quote connection strings.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("crawl")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (now, message) = (jiff::ZonedDateTime::now(), one_line(&hide_secrets(&record.args().to_string())));
        let level = if record.level() == Level::Warn { "WARNING" } else { record.level().as_str() };
        *self.counts.lock().entry(level).or_default() += 1;
        let plain = format!("{} {level}: {message}", now.strftime("%Y-%m-%d %H:%M:%S"));
        if append_to_file(&plain) {
            return;
        }
        if !std::io::stderr().is_terminal() {
            return tell(plain);
        }
        let level = match record.level() {
            Level::Error => style(level).red(),
            Level::Warn => style(level).yellow(),
            _ => style(level).dim(),
        };
        let line = format!("{} {} {message}", style(now.strftime("%H:%M:%S")).dim().for_stderr(), level.for_stderr());
        match &*self.bar.lock() {
            Some(bar) => bar.suspend(|| tell(line)),
            None => tell(line),
        }
    }

    fn flush(&self) {}
}
