//! Exit codes, and the reporting of the error that ends a command.

use std::io;
use std::process::ExitCode;

use console::style;
use serde_json::json;

use super::logger;
use super::terminal::harmless;
use crate::engine::{Conclusion, Misuse};
use crate::job::WrongJob;
use crate::model::hide_secrets;
use crate::sink::feed::PipeClosed;
use crate::spider::LoadError;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    Misuse = 2,
    Unmet = 3,
    Gaps = 4,
    Interrupted = 130,
}

impl Exit {
    pub fn success_if(condition: bool) -> Self {
        if condition { Self::Success } else { Self::Failure }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Conclusion> for Exit {
    fn from(conclusion: Conclusion) -> Self {
        let codes = [Self::Success, Self::Misuse, Self::Unmet, Self::Gaps, Self::Interrupted];
        codes.into_iter().find(|&exit| exit as u8 == conclusion.exit_code()).unwrap_or(Self::Failure)
    }
}

/// Prints `error`, and returns the code that it calls for.
pub fn report(error: &anyhow::Error) -> Exit {
    if error.is::<PipeClosed>() {
        return Exit::Success;
    }
    let load_error = error.downcast_ref::<LoadError>();
    let is_misuse = load_error.is_some() || error.is::<Misuse>() || error.is::<WrongJob>();
    let exit = if is_misuse { Exit::Misuse } else { Exit::Failure };
    let plain = load_error.map_or_else(|| format!("{error:#}"), |error| error.render(false));
    if logger::is_json() {
        logger::log_json(true, None, &plain, json!({ "exit_code": exit as u8 }));
    } else if let Some(error) = load_error {
        logger::print(&error.render(console::colors_enabled_stderr()));
    } else {
        logger::print(&format!("{} {}", style("error:").red().bold().for_stderr(), harmless(&hide_secrets(&plain))));
    }
    exit
}

/// The gist of `error`, without the excerpt of a spider file.
pub fn in_one_line(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    hide_secrets(text.lines().next().unwrap_or_default().trim_start_matches("error: ")).into_owned()
}

/// The error of a write to standard output, where a closed pipe is no fault.
pub fn of_output(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => PipeClosed.into(),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    }
}
