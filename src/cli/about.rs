//! `crawl schema`, `crawl completions` and `crawl version`.

use anyhow::Result;
use clap::CommandFactory;

use super::command_line::CommandLine;
use super::exit::Exit;
use super::terminal::print;

pub fn schema() -> Result<Exit> {
    print(format_args!("{:#}", crate::spider::schema())).map(|()| Exit::Success)
}

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "crawl", &mut script);
    print(String::from_utf8_lossy(&script).trim_end()).map(|()| Exit::Success)
}

pub fn version() -> Result<Exit> {
    print(CommandLine::command().render_version().trim_end()).map(|()| Exit::Success)
}
