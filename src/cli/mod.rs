//! The command line: a file per command, progress and the summary. The only code that prints.

mod about;
mod bench;
mod check;
mod command_line;
mod common;
mod exit;
mod export;
mod fetch;
mod genspider;
mod hints;
mod list;
mod logger;
mod login;
mod network;
mod notify;
mod page;
mod parse;
mod progress;
mod prometheus;
mod repair;
mod run;
mod run_several;
mod saved_test;
mod screen;
mod settings;
mod shell;
mod signals;
mod start;
mod startproject;
mod stats_file;
mod status;
mod summary;
mod supervisor;
mod table;
mod terminal;
mod view;
mod warc;

use std::process::ExitCode;

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::command_line::{Command, CommandLine};
use self::exit::Exit;
use crate::engine::STACK_SIZE;

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let line = CommandLine::read();
    logger::install();
    raise_descriptor_limit();
    let result = (|| {
        line.common.configure_early_log()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_SIZE).enable_all().build()?;
        let result = runtime.block_on(dispatch(line));
        // A name look-up cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        result
    })();
    result.unwrap_or_else(|error| exit::report(&error)).into()
}

/// The usual limit of 1,024 open files is too few for a broad crawl. If it cannot be raised, the crawl keeps within it.
fn raise_descriptor_limit() {
    /// macOS grants no more.
    const WANTED: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(WANTED, |maximum| maximum.min(WANTED));
    if current.is_some_and(|current| current < wanted) {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

async fn dispatch(CommandLine { command, common }: CommandLine) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(args, &common).await,
        Command::List => list::run(&common),
        Command::Fetch(args) => fetch::run(args, &common).await,
        Command::Shell(args) => shell::run(args, &common).await,
        Command::View(args) => view::run(args, &common).await,
        Command::Parse(args) => parse::run(args, &common).await,
        Command::Check(args) => check::run(args, &common).await,
        Command::Genspider(args) => genspider::run(args, &common).await,
        Command::Repair(args) => repair::run(args, &common).await,
        Command::Startproject(args) => startproject::run(&args),
        Command::Export(args) => export::run(args, &common).await,
        Command::Status(args) => status::run(args).await,
        Command::Settings(args) => settings::run(&args, &common),
        Command::Bench => bench::run(&common).await,
        Command::Schema => about::schema(),
        Command::Completions { shell } => about::completions(shell),
        Command::ManPages { folder } => about::man_pages(&folder),
        Command::Version => about::version(),
    }
}
