//! `crawl run --all` and `crawl run A B`: several spiders in one process, and a table of their verdicts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use console::{Alignment, measure_text_width, pad_str, style};
use futures_util::{StreamExt, stream};
use indicatif::HumanCount;
use serde_json::json;

use super::common::Common;
use super::exit::Exit;
use super::run::Args;
use super::stats_file::StatsFile;
use super::supervisor::{Outcome, Supervisor};
use super::terminal::{counted, duration, one_line};
use super::{logger, notify};
use crate::engine::{Misuse, Options, Shared, file_name};
use crate::model::{Name, Secret};
use crate::settings::Settings;
use crate::spider::{Project, Spider, SpiderFile};
use crate::stats::Counter;

const LONGEST_PROBLEM: usize = 100;

pub async fn run(args: &Args, common: &Common) -> Result<Exit> {
    let project = Project::discover();
    let settings = common.settings(&project)?;
    let files = choose(&project, args)?;
    args.feeds.check_for_several()?;
    args.check_paths(&settings)?;
    notify::url(&settings)?;
    let options = Options { shared: Some(Shared::new(&settings)?), ..args.engine_options()? };
    let supervisor = Supervisor::new(&options, args.stats_file(true)?, true)?;
    logger::name_spiders();
    supervisor.display.expect(files.len());

    let mut namesakes = HashMap::<&str, usize>::new();
    files.iter().for_each(|file| *namesakes.entry(&file.name).or_default() += 1);
    let crawl = async |file: &SpiderFile| {
        let name = Name::from(file.name.as_str());
        if supervisor.signals.have_come() {
            return Outcome::without_crawl(name, Exit::Interrupted, "not started".into());
        }
        // Loaded only now, so that memory grows with -j and not with the project.
        let load = || -> Result<Spider> {
            if namesakes[&*file.name] > 1 {
                bail!(Misuse(format!("{} has the same name as another spider", file.shown_path())));
            }
            let spider = project.load(file, &common.load_options(&args.options))?;
            notify::url(&spider.settings)?;
            Ok(with_own_job(spider, &settings))
        };
        let outcome = match load() {
            Ok(spider) => Box::pin(supervisor.crawl(spider, options.clone())).await,
            Err(error) => supervisor.fail(name, error, &settings).await,
        };
        supervisor.display.count_done(outcome.exit == Exit::Success);
        outcome
    };
    let mut outcomes: Vec<_> = stream::iter(&files).map(&crawl).buffer_unordered(args.parallel.get()).collect().await;
    logger::clear_display();
    let stats_written = supervisor.stats_file.as_ref().map_or(Ok(()), StatsFile::close);

    // What needs attention comes last, where it stays on the screen.
    outcomes.sort_by_key(|outcome| (outcome.exit != Exit::Success, outcome.spider.clone()));
    let exit = outcomes.iter().map(|outcome| outcome.exit).filter(|&exit| exit != Exit::Success).min();
    if exit.is_some() || log::log_enabled!(log::Level::Info) {
        supervisor.signals.print(move || show_verdicts(&outcomes, exit.is_some())).await;
    }
    stats_written?;
    Ok(exit.unwrap_or(Exit::Success))
}

fn choose(project: &Project, args: &Args) -> Result<Vec<SpiderFile>> {
    if !args.all {
        let mut files: Vec<SpiderFile> = Vec::new();
        for name in &args.spiders {
            let file = project.find(name)?;
            if !files.iter().any(|known| known.shown_path() == file.shown_path()) {
                files.push(file);
            }
        }
        return Ok(files);
    }
    // Cron starts in the home folder, where running the built-in examples would pass for a good night.
    let Some(root) = project.root() else {
        bail!(Misuse("--all needs a project, and there is none here (a folder with crawl.toml or spiders/)".into()));
    };
    let files = project.spider_files();
    if files.is_empty() {
        bail!(Misuse(format!("there are no spiders in {}", root.join("spiders").display())));
    }
    Ok(files)
}

/// A job folder that all were given holds a folder for each. Redis keeps spiders apart by itself.
fn with_own_job(mut spider: Spider, project: &Settings) -> Spider {
    let common_folder = project.jobdir.as_ref().filter(|job| !job.expose().is_empty() && !job.expose().contains("://"));
    if let Some(folder) = common_folder.filter(|&folder| spider.settings.jobdir.as_ref() == Some(folder)) {
        let own = Path::new(folder.expose()).join(file_name(&spider.name).to_string());
        Arc::make_mut(&mut spider.settings).jobdir = Some(Secret::new(own.to_string_lossy()));
    }
    spider
}

fn show_verdicts(outcomes: &[Outcome], has_failure: bool) {
    let well = outcomes.iter().filter(|outcome| outcome.exit == Exit::Success).count();
    let total = format!("{} of {} succeeded", HumanCount(well as u64), counted(outcomes.len() as u64, "spider"));
    let exit_codes: serde_json::Map<_, _> =
        outcomes.iter().map(|outcome| (outcome.spider.to_string(), json!(outcome.exit as u8))).collect();
    if logger::log_json(has_failure, None, &total, json!({ "exit_codes": exit_codes })) {
        return;
    }
    let header = ["spider", "exit", "verdict", "items", "pages", "time", ""]
        .map(|title| style(title).bold().for_stderr().to_string());
    let rows: Vec<_> = std::iter::once(header).chain(outcomes.iter().map(row)).collect();
    let widths: [usize; 7] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            pad_str(cell, width, if matches!(column, 1 | 3..=5) { Alignment::Right } else { Alignment::Left }, None)
        });
        text += &format!("\n{}", cells.collect::<Vec<_>>().join("  ").trim_end());
    }
    logger::print_report(&format!("{text}\n\n{total}"), has_failure);
}

fn row(outcome: &Outcome) -> [String; 7] {
    let verdict = match outcome.exit {
        Exit::Success => style("ok").green(),
        Exit::Failure => style("failed").red(),
        Exit::Misuse => style("invalid").red(),
        Exit::Unmet => style("unmet").red(),
        Exit::Gaps => style("gaps").yellow(),
        Exit::Interrupted => style("stopped").yellow(),
    };
    [
        one_line(&outcome.spider),
        (outcome.exit as u8).to_string(),
        verdict.for_stderr().to_string(),
        HumanCount(outcome.count(Counter::Items)).to_string(),
        HumanCount(outcome.count(Counter::Pages)).to_string(),
        duration(outcome.elapsed),
        console::truncate_str(&one_line(&outcome.problem), LONGEST_PROBLEM, "…").into_owned(),
    ]
}
