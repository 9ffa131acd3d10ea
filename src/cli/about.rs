//! `crawl schema`, `crawl completions`, `crawl man-pages` and `crawl version`.

use std::path::Path;

use anyhow::{Context, Result};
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

pub fn man_pages(folder: &Path) -> Result<Exit> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(CommandLine::command(), folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
        .map(|()| Exit::Success)
}

pub fn version() -> Result<Exit> {
    print(CommandLine::command().render_version().trim_end()).map(|()| Exit::Success)
}
