//! Exit codes, and the reporting of the error that ends a command.

use std::io;
use std::process::ExitCode;

use console::style;

use super::terminal::{harmless, tell};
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
    if let Some(error) = error.downcast_ref::<LoadError>() {
        tell(error.render(console::colors_enabled_stderr()));
        return Exit::Misuse;
    }
    tell(format_args!(
        "{} {}",
        style("error:").red().bold().for_stderr(),
        harmless(&hide_secrets(&format!("{error:#}")))
    ));
    if error.is::<Misuse>() || error.is::<WrongJob>() { Exit::Misuse } else { Exit::Failure }
}

/// The error of a write to standard output, where a closed pipe is no fault.
pub fn of_output(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => PipeClosed.into(),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    }
}
