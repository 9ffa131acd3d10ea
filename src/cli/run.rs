//! `crawl SPIDER`, and the options of every run.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use super::start::{Start, StartOptions};
use super::stats_file::{NAME_PLACEHOLDER, StatsFile};
use super::supervisor::Supervisor;
use super::{notify, run_several};
use crate::engine::{Misuse, Options};
use crate::model::redact;
use crate::settings::Settings;
use crate::sink::feed::FeedSpec;
use crate::spider::{Project, Spider};

const EXAMPLES: &str = "\
Examples:
  crawl books -O books.json                    Replace books.json, once the crawl has succeeded
  crawl books -o books.csv -o -:jsonl          Append to books.csv, and print JSON Lines too
  crawl books -a site=https://books.toscrape.com -s download_delay=1
  crawl books --job job -O books.jsonl.gz      Resume after any stop by running this again
  crawl run --all -O 'out/%(name)s.csv'        Run every spider of the project";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The spider's name, or the path of its file; several run side by side. A URL gets its folder's pages as Markdown
    #[arg(value_name = "SPIDER|URL")]
    pub spiders: Vec<String>,
    #[command(flatten)]
    start: StartOptions,
    /// Run every spider of the project
    #[arg(long, conflicts_with = "spiders")]
    pub all: bool,
    /// How many spiders run at once
    #[arg(short = 'j', long, value_name = "N", default_value = "8")]
    pub parallel: NonZero<usize>,
    #[command(flatten)]
    pub feeds: Feeds,
    #[command(flatten)]
    pub options: SpiderOptions,
    #[command(flatten)]
    warc: super::warc::WarcOptions,
    /// Keep the crawl in a folder or in Redis, so that it can be resumed and shared
    #[arg(long, value_name = "DIR|redis://HOST")]
    job: Option<String>,
    /// Queue the job's failed requests again
    #[arg(long)]
    retry_failed: bool,
    /// Take this run as the good one, however far it falls below the last (expect.max_drop)
    #[arg(long)]
    accept_drop: bool,
    /// Load every page in a browser, which runs its scripts
    #[arg(long)]
    render: bool,
    /// Keep the stats in a file: JSON, or Prometheus's format if it ends in .prom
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

    /// Spiders can share only an output that takes whole lines.
    pub fn check_for_several(&self) -> Result<(), Misuse> {
        let is_shareable = |feed: &&String| {
            feed.contains(NAME_PLACEHOLDER) || feed.starts_with("/dev/null") || matches!(feed.as_str(), "-" | "-:jsonl")
        };
        let refusal =
            |feed| format!("several spiders cannot share the feed {feed}; put {NAME_PLACEHOLDER} in its name");
        let unnamed = self.append.iter().chain(&self.replace).find(|feed| !is_shareable(feed));
        unnamed.map_or(Ok(()), |feed| Err(Misuse(refusal(redact(feed)))))
    }

    fn check_apart_from(&self, other: &Path) -> Result<(), Misuse> {
        let is_other = |feed: &&String| std::path::absolute(feed).ok() == std::path::absolute(other).ok();
        let clash = self.append.iter().chain(&self.replace).find(is_other);
        clash.map_or(Ok(()), |feed| Err(Misuse(format!("{feed} cannot be both a feed and the log or the stats"))))
    }
}

impl Args {
    pub fn engine_options(&self) -> Result<Options> {
        Ok(Options {
            feeds: self.feeds.specs()?,
            arguments: self.options.arguments.clone(),
            retry_failed: self.retry_failed,
            accept_drop: self.accept_drop,
            ..Options::default()
        })
    }

    pub fn stats_file(&self, is_for_several: bool) -> Result<Option<StatsFile>, Misuse> {
        self.stats.as_deref().map(|path| StatsFile::new(path, is_for_several)).transpose()
    }

    pub fn check_paths(&self, settings: &Settings) -> Result<(), Misuse> {
        self.stats.iter().chain(&settings.log_file).try_for_each(|path| self.feeds.check_apart_from(path))
    }
}

pub async fn run(mut args: Args, common: &Common) -> Result<Exit> {
    args.options.renders = args.render;
    let mut common = common.clone();
    common.settings.extend(args.warc.settings());
    common.settings.extend(args.job.clone().map(|job| ("jobdir".to_owned(), job)));
    if args.all || args.spiders.len() > 1 {
        if args.start.is_given() || args.spiders.iter().any(|operand| operand.contains("://")) {
            bail!(Misuse(
                "a URL, --urls and --show start one crawl; for several URLs, list them in --urls FILE".into()
            ));
        }
        run_several::run(&args, &common).await
    } else {
        run_one(args, &common).await
    }
}

async fn run_one(mut args: Args, common: &Common) -> Result<Exit> {
    let start = Start::read(args.spiders.first().map(String::as_str), &args.start)?;
    if args.start.show {
        return start.show();
    }
    let project = Project::discover();
    let loaded = start.load(&project, common, &mut args.options);
    let (options, stats_file) = (args.engine_options()?, args.stats_file(false)?);
    let spider = match loaded {
        Ok(spider) => spider,
        // The project's webhook hears of a spider that no longer loads, but not of a mistyped name.
        Err(error) => {
            let file = args.spiders.first().and_then(|name| project.find(name).ok());
            let (Some(file), Ok(settings)) = (file, common.settings(&project)) else { return Err(error) };
            return Ok(Supervisor::new(&options, None, false)?.fail(file.name.into(), error, &settings).await.exit);
        }
    };
    args.check_paths(&spider.settings)?;
    crawl(spider, options, stats_file).await
}

/// Runs one crawl with its progress display, its signals and its summary.
pub async fn crawl(spider: Spider, options: Options, stats_file: Option<StatsFile>) -> Result<Exit> {
    notify::url(&spider.settings)?;
    Ok(Supervisor::new(&options, stats_file, false)?.crawl(spider, options).await.exit)
}
