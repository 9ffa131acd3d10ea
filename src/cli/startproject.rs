//! `crawl startproject`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::exit::Exit;
use super::terminal::print;

/// The files of a new project. Those that exist are the user's, and are kept.
const FILES: &[(&str, &str)] = &[
    ("crawl.toml", include_str!("../../fixtures/project/crawl.toml")),
    ("spiders/example.toml", include_str!("../../fixtures/project/example.toml")),
    (".gitignore", "/.crawl/\n*.partial\n"),
];

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crawl startproject shop\n  crawl startproject .     Also renews spider.schema.json after an upgrade"
)]
pub struct Args {
    /// The folder, which may exist already
    folder: PathBuf,
}

pub fn run(Args { folder }: &Args) -> Result<Exit> {
    for (name, text) in FILES {
        let path = folder.join(name);
        if path.exists() { print(format_args!(" kept {}", path.display()))? } else { write(&path, text)? }
    }
    write(&folder.join("spider.schema.json"), &format!("{:#}\n", crate::spider::schema()))?;
    let enter = if folder == Path::new(".") { String::new() } else { format!("  cd {}\n", folder.display()) };
    print(format_args!("\nNext:\n{enter}  crawl example -O example.json\n  crawl genspider NAME URL"))?;
    Ok(Exit::Success)
}

fn write(path: &Path, text: &str) -> Result<()> {
    let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    print(format_args!("wrote {}", path.display()))
}
