//! `crawl shell`.

mod command;
mod completion;
mod input;
mod misses;
mod outline;
mod prompt;

use anyhow::Result;
use serde_json::Value;

use super::common::Common;
use super::exit::Exit;
use super::hints;
use super::page::{self, PageOptions, Pages};
use super::terminal::print_data;
use crate::engine::Misuse;
use crate::extract::Probe;

const EXAMPLES: &str = "\
Examples:
  crawl shell demo.crawl.test                          Open a prompt
  crawl shell demo.crawl.test -c 'h3 a::attr(title)'
  crawl shell ./page.html --json -c '//h1' -c '{{ response.status }}'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The page
    #[arg(value_name = "URL|FILE")]
    place: String,
    /// Print every result of a CSS selector, XPath or template, and exit
    #[arg(short = 'c', long = "query", value_name = "QUERY")]
    queries: Vec<String>,
    /// Print one JSON array for each query
    #[arg(long, requires = "queries")]
    json: bool,
    #[command(flatten)]
    options: PageOptions,
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    if args.queries.is_empty() {
        let pages = Pages::open(&args.options, common)?;
        let exit = prompt::run(&pages, &args.place).await;
        pages.close().await;
        return exit;
    }
    let page = page::get(&args.place, &args.options, common).await?;
    let probe = Probe::new(&page);
    let answers = args
        .queries
        .iter()
        .map(|query| probe.query(query, None))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|why| Misuse(why.to_string()))?;
    let mut text = String::new();
    for results in &answers {
        if args.json {
            text += &(serde_json::to_string(results)? + "\n");
        } else {
            text.extend(results.iter().map(|result| format!("{}\n", as_text(result))));
        }
    }
    print_data(text.as_bytes())?;
    let has_all = answers.iter().all(|results| !results.is_empty());
    if !has_all && let Some(hint) = hints::for_application_shell(&page) {
        hint.lines().for_each(|line| log::info!("{line}"));
    }
    Ok(Exit::success_if(has_all))
}

/// Text as itself, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
