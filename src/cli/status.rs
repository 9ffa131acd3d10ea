//! `crawl status`.

use anyhow::Result;
use console::style;
use indicatif::HumanCount;
use serde_json::json;

use super::exit::Exit;
use super::terminal::{counted, one_line, print};
use crate::job::{JobSpec, Status};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crawl status --job job\n  crawl status --job redis://localhost --spider books --json"
)]
pub struct Args {
    /// The job, which may still be running
    #[arg(long, value_name = "DIR|redis://HOST")]
    job: String,
    /// Whose job, if several spiders share the Redis database
    #[arg(long, value_name = "NAME")]
    spider: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let Status { info, tally, workers, failed } = JobSpec::parse(&args.job)?.status(args.spider.as_deref()).await?;
    let (finished, waiting) = (tally.is_finished(), tally.waiting + tally.leased);
    if args.json {
        let (items, pages) = (tally.items, tally.pages);
        print(json!({ "finished": finished, "items": items, "pages": pages, "waiting": waiting, "failed": failed }))?;
        return Ok(Exit::Success);
    }
    let line = |label: &str, text: String| print(format_args!("{}  {text}", style(format!("{label:>9}")).bold()));
    let started = jiff::Timestamp::from_second(info.started)?;
    let state = if finished { "finished" } else { "not finished" };
    line("job", format!("{}, started {started}, {state}", one_line(&info.spider)))?;
    line("crawled", format!("{} from {}", counted(tally.items, "item"), counted(tally.pages, "page")))?;
    let more_starts = if tally.is_seeded { "" } else { ", and more start requests to come" };
    line("waiting", format!("{}{more_starts}", counted(waiting, "request")))?;
    if let Some(workers) = workers {
        line("workers", HumanCount(workers).to_string())?;
    }
    if tally.partial > 0 {
        line("partial", format!("{} could be read only in part", counted(tally.partial, "response")))?;
    }
    line("failed", counted(failed.len() as u64, "request"))?;
    for request in &failed {
        line("", one_line(&format!("{} ({}: {})", request.url, request.kind, request.message)))?;
    }
    Ok(Exit::Success)
}
