//! The commands, and the shorthand by which `crawl books` means `crawl run books`.

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

use super::common::Common;
use super::{check, export, fetch, genspider, parse, repair, run, settings, shell, startproject, status, view};

const EXAMPLES: &str = "\
Examples:
  crawl books -O books.json                  Run a spider, and write its items to a file
  crawl https://example.com/ -O site.jsonl   Get a site's pages as Markdown, with no spider
  crawl --urls list.csv -O report.csv        Get a row for each URL of a list
  crawl list                                 See which spiders there are
  crawl shell demo.crawl.test -c 'h3 a'      Try a selector on the built-in practice site
  crawl genspider shop demo.crawl.test       Write a spider for a page
  crawl books --job job -O books.csv         Crawl so that any stop can be resumed
  crawl run --all -O 'out/%(name)s.csv'      Run every spider of the project

`crawl help run` lists the options of a crawl.";

/// A fast web crawler driven by declarative TOML spider files.
#[derive(Parser)]
#[command(name = "crawl", version, after_help = EXAMPLES)]
#[command(override_usage = "crawl <SPIDER> [OPTIONS]\n       crawl <COMMAND> [OPTIONS]")]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten, next_help_heading = "Options of every command")]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a spider, or several; the word `run` is needed only if a command has the spider's name
    #[command(alias = "runspider")]
    Run(run::Args),
    /// List the spiders of this project, or else the built-in examples
    List,
    /// Print a page's body, fetched as a spider would
    Fetch(fetch::Args),
    /// Try CSS selectors, XPath and templates on a page
    Shell(shell::Args),
    /// Open a page in your browser, as a spider sees it
    View(view::Args),
    /// Run one callback on one page, and show its items and requests
    Parse(parse::Args),
    /// Validate spider files and run their [[tests]], with no network
    Check(check::Args),
    /// Write a spider for a page, from examples of the values that you want
    Genspider(genspider::Args),
    /// Find new selectors for a spider whose site has changed, from the pages that its tests saved
    Repair(repair::Args),
    /// Set a folder up as a project
    Startproject(startproject::Args),
    /// Write the items that a job holds
    Export(export::Args),
    /// Show how far a job has got, and which of its requests failed
    Status(status::Args),
    /// Show the settings and their values
    Settings(settings::Args),
    /// Crawl the built-in practice site for ten seconds, and report the rate
    Bench,
    /// Print the JSON Schema of a spider file
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages, for a package
    #[command(hide = true)]
    ManPages {
        /// Where to write them
        folder: std::path::PathBuf,
    },
    /// Print the version
    Version,
}

impl CommandLine {
    /// Reads the process's arguments, or exits with help or a usage error.
    pub fn read() -> Self {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let definition = Self::command();
        if let Some(at) = first_operand(&words, &definition) {
            let is_command = words[at] == "help" || definition.find_subcommand(&words[at]).is_some();
            let command = if is_command { words.remove(at) } else { "run".into() };
            words.insert(1, command);
        } else if words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--urls")) {
            words.insert(1, "run".into());
        }
        Self::parse_from(words)
    }

    /// The command that `word` may be a misspelling of.
    pub fn nearest_command(word: &str) -> Option<String> {
        crate::model::nearest(word, Self::command().get_subcommands().map(clap::Command::get_name)).map(str::to_owned)
    }
}

/// The position of the first word that is neither an option nor an option's value.
fn first_operand(words: &[OsString], definition: &clap::Command) -> Option<usize> {
    let options =
        || definition.get_arguments().chain(definition.get_subcommands().flat_map(clap::Command::get_arguments));
    let awaits_value = |word: &str| {
        options().filter(|option| option.get_action().takes_values()).any(|option| {
            option.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
                || option.get_short().is_some_and(|short| word == format!("-{short}"))
        })
    };
    let mut at = 1;
    while let Some(word) = words.get(at)?.to_str().filter(|word| word.starts_with('-')) {
        at += if awaits_value(word) { 2 } else { 1 };
    }
    Some(at)
}
