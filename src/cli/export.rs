//! `crawl export`.

use anyhow::Result;

use super::common::Common;
use super::exit::Exit;
use super::run::Feeds;
use super::summary;
use crate::job::JobSpec;
use crate::sink::feed::FeedSpec;
use crate::spider::Project;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crawl export --job job -O books.csv\n  crawl export --job redis://localhost --spider books -O books.json"
)]
pub struct Args {
    /// The job, which may still be running
    #[arg(long, value_name = "DIR|redis://HOST")]
    job: String,
    /// Whose job, if several spiders share the Redis database
    #[arg(long, value_name = "NAME")]
    spider: Option<String>,
    #[command(flatten)]
    feeds: Feeds,
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    let (job, mut feeds) = (JobSpec::parse(&args.job)?, args.feeds.specs()?);
    if feeds.is_empty() {
        feeds.push(FeedSpec::stdout());
    }
    let settings = common.settings(&Project::discover())?;
    let sink_reports = crate::engine::export(&job, args.spider.as_deref(), &feeds, settings).await?;
    summary::show_sink_reports(&sink_reports);
    Ok(Exit::success_if(sink_reports.iter().all(|sink_report| sink_report.rejected == 0)))
}
