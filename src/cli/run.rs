//! `crawl SPIDER`.

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use super::start::{Start, StartOptions};
use super::{logger, progress, summary};
use crate::engine::{Control, Engine, Misuse, Options, Report};
use crate::sink::feed::FeedSpec;
use crate::spider::{Project, Spider};

const EXAMPLES: &str = "\
Examples:
  crawl books -O books.json                    Replace books.json, once the crawl has succeeded
  crawl books -o books.csv -o -:jsonl          Append to books.csv, and print JSON Lines too
  crawl books -a site=https://books.toscrape.com -s download_delay=1
  crawl books --job job -O books.jsonl.gz      Resume after any stop by running this again";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The spider's name or the path of its file; or a URL, to get its folder's pages as Markdown
    #[arg(value_name = "SPIDER|URL")]
    spider: Option<String>,
    #[command(flatten)]
    start: StartOptions,
    #[command(flatten)]
    feeds: Feeds,
    #[command(flatten)]
    options: SpiderOptions,
    /// Keep the crawl in a folder or in Redis, so that it can be resumed and shared
    #[arg(long, value_name = "DIR|redis://HOST")]
    job: Option<String>,
    /// Queue the job's failed requests again
    #[arg(long)]
    retry_failed: bool,
    /// Load every page in a browser, which runs its scripts
    #[arg(long)]
    render: bool,
    /// Write the final stats to a file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Feeds {
    /// Append the items to a file (json, jsonl, csv, xml or md, also with .gz); `-` is standard output
    #[arg(short = 'o', long = "output", value_name = "FILE[:FORMAT]", allow_hyphen_values = true)]
    append: Vec<String>,
    /// Replace a file with the items (also parquet or xlsx, and s3://BUCKET/KEY)
    #[arg(short = 'O', long = "overwrite-output", value_name = "FILE[:FORMAT]", allow_hyphen_values = true)]
    replace: Vec<String>,
}

impl Feeds {
    pub fn specs(&self) -> Result<Vec<FeedSpec>, Misuse> {
        let appended = self.append.iter().map(|text| FeedSpec::parse(text, true));
        appended
            .chain(self.replace.iter().map(|text| FeedSpec::parse(text, false)))
            .collect::<Result<_, _>>()
            .map_err(|error| Misuse(error.to_string()))
    }

    fn check_apart_from(&self, other: &Path) -> Result<(), Misuse> {
        let is_other = |feed: &&String| std::path::absolute(feed).ok() == std::path::absolute(other).ok();
        let clash = self.append.iter().chain(&self.replace).find(is_other);
        clash.map_or(Ok(()), |feed| Err(Misuse(format!("{feed} cannot be both a feed and the log or the stats"))))
    }
}

pub async fn run(mut args: Args, common: &Common) -> Result<Exit> {
    let start = Start::read(args.spider.as_deref(), &args.start)?;
    if args.start.show {
        return start.show();
    }
    let feeds = args.feeds.specs()?;
    args.options.renders = args.render;
    let mut common = common.clone();
    common.settings.extend(args.job.map(|job| ("jobdir".to_owned(), job)));
    let spider = start.load(&Project::discover(), &common, &mut args.options)?;
    let options = Options { feeds, arguments: args.options.arguments, retry_failed: args.retry_failed };
    args.stats.as_deref().map(check_stats_path).transpose()?;
    args.stats.iter().chain(&spider.settings.log_file).try_for_each(|path| args.feeds.check_apart_from(path))?;
    let mut report = crawl(spider, options).await?;
    if let Some(path) = &args.stats {
        report.stats.extend(logger::counts().map(|(level, count)| (format!("log_count/{level}"), count.into())));
        write_stats(path, &report).with_context(|| format!("cannot write the stats to {}", path.display()))?;
    }
    Ok(report.conclusion.into())
}

/// Runs a crawl with its progress display, its signals and its summary.
pub async fn crawl(spider: Spider, options: Options) -> Result<Report> {
    let (name, settings) = (spider.name.clone(), spider.settings.clone());
    let may_print_items = options.feeds.is_empty() || options.feeds.iter().any(FeedSpec::is_stdout);
    let mut signals = Signals::listen()?;
    let engine = tokio::select! {
        biased;
        engine = Engine::open(spider, options) => engine?,
        () = signals.next() => std::process::exit(Exit::Interrupted as i32),
    };
    let control = engine.control();
    let report = tokio::select! {
        report = engine.run() => report,
        () = progress::show(&control, &settings, may_print_items && stdout().is_terminal()) => unreachable!("it never ends"),
        () = signals.interrupt(&control) => std::process::exit(Exit::Interrupted as i32),
    };
    summary::show(&name, &report);
    Ok(report)
}

struct Signals([Signal; 2]);

impl Signals {
    fn listen() -> Result<Self> {
        // Caught, so that a file-size limit is a write error and not the end of the process.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }

    /// Asks the crawl to stop at the first signal and hurries it at the second. Returns at the third.
    async fn interrupt(&mut self, control: &Control) {
        for message in [
            "Stopping after the requests that are under way",
            "Stopping now; once more quits without closing the feeds",
        ] {
            self.next().await;
            log::info!("{message}");
            control.interrupt();
        }
        self.next().await;
    }
}

/// Refuses what would only fail after the crawl, without writing anything yet.
fn check_stats_path(path: &Path) -> Result<(), Misuse> {
    let is_blocked = path.is_dir() || path.ancestors().skip(1).any(Path::is_file);
    if is_blocked {
        Err(Misuse(format!("--stats needs the name of a file, and {} cannot be one", path.display())))
    } else {
        Ok(())
    }
}

fn write_stats(path: &Path, report: &Report) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(std::fs::write(path, serde_json::to_string_pretty(&report.stats)? + "\n")?)
}
