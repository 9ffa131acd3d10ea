//! Everything around a crawl on the command line: signals, progress, the summary, `--stats` and `notify_url`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use log::Level;

use super::exit::{self, Exit};
use super::progress::Display;
use super::signals::Signals;
use super::stats_file::{StatsFile, StatsMap};
use super::{logger, notify, summary};
use crate::engine::{Control, Engine, Options};
use crate::model::Name;
use crate::settings::Settings;
use crate::spider::Spider;
use crate::stats::{Counter, Fact, Family};

/// How one spider's run ended, whether or not its crawl got to start.
pub struct Outcome {
    pub spider: Name,
    pub exit: Exit,
    /// One line that says what happened, and why if it went wrong.
    pub text: String,
    /// The why alone. Empty if all went well.
    pub problem: String,
    pub stats: StatsMap,
    pub elapsed: Duration,
}

impl Outcome {
    pub fn without_crawl(spider: Name, exit: Exit, problem: String) -> Self {
        let reason = if exit == Exit::Interrupted { "shutdown" } else { "error" };
        let stats = [(Fact::ExitCode, (exit as u8).into()), (Fact::FinishReason, reason.into())];
        let stats = stats.into_iter().map(|(fact, value)| (fact.key().to_owned(), value)).collect();
        Self { text: format!("{spider} did not run: {problem}"), spider, exit, problem, stats, elapsed: Duration::ZERO }
    }

    pub fn count(&self, counter: Counter) -> u64 {
        self.stats.get(counter.key()).and_then(serde_json::Value::as_u64).unwrap_or(0)
    }
}

pub struct Supervisor {
    pub signals: Signals,
    pub display: Display,
    pub stats_file: Option<StatsFile>,
    /// Whether the process runs several spiders, so that messages must say which they are about.
    is_for_several: bool,
}

impl Supervisor {
    pub fn new(options: &Options, stats_file: Option<StatsFile>, is_for_several: bool) -> Result<Self> {
        let display = Display::new(&options.feeds, is_for_several);
        Ok(Self { signals: Signals::listen()?, display, stats_file, is_for_several })
    }

    pub async fn crawl(&self, spider: Spider, options: Options) -> Outcome {
        let (name, settings) = (spider.name.clone(), spider.settings.clone());
        let opened = tokio::select! {
            biased;
            opened = Engine::open(spider, options) => opened,
            () = self.signals.reach(1) => return Outcome::without_crawl(name, Exit::Interrupted, "interrupted".into()),
        };
        let engine = match opened {
            Ok(engine) => engine,
            Err(error) => return self.fail(name, error.into_cause(), &settings).await,
        };
        let control = engine.control();
        let watch = async {
            let progress = self.display.show(&name, &control, &settings);
            tokio::join!(progress, self.signals.forward(&control), self.keep_stats(&name, &control, &settings))
        };
        let mut report = tokio::select! {
            report = engine.run() => report,
            _ = watch => unreachable!("signals are forwarded for ever"),
        };
        let log_counts = logger::counts(self.is_for_several.then_some(&*name));
        report.stats.extend(log_counts.map(|(level, count)| (Family::LogLines.of(level).into(), count.into())));
        let outcome = Outcome {
            text: summary::in_one_line(&name, &report),
            problem: summary::main_problem(&report).unwrap_or_default(),
            exit: report.conclusion.into(),
            stats: report.stats.clone(),
            elapsed: report.elapsed,
            spider: name.clone(),
        };
        self.signals.print(move || summary::show(&name, &report)).await;
        self.announce(outcome, &settings).await
    }

    /// Reports a spider that could not be loaded or opened.
    pub async fn fail(&self, spider: Name, error: anyhow::Error, settings: &Settings) -> Outcome {
        let problem = exit::in_one_line(&error);
        let exit = exit::report(&if self.is_for_several { error.context(spider.clone()) } else { error });
        self.announce(Outcome::without_crawl(spider, exit, problem), settings).await
    }

    async fn announce(&self, mut outcome: Outcome, settings: &Settings) -> Outcome {
        // A wrong command writes nothing, but the shared stats of several spiders must account for each.
        let stats_file = self.stats_file.as_ref().filter(|_| outcome.exit != Exit::Misuse || self.is_for_several);
        if let Some(Err(error)) = stats_file.map(|file| file.finish(&outcome.spider, &outcome.stats)) {
            outcome.problem = exit::in_one_line(&error);
            outcome.text = format!("{}; {}", outcome.text, outcome.problem);
            outcome.exit = exit::report(&error);
        }
        tokio::select! {
            () = notify::send(&outcome, settings) => {}
            () = self.signals.reach(2) => {}
        }
        outcome
    }

    async fn keep_stats(&self, spider: &Name, control: &Control, settings: &Arc<Settings>) {
        let Some((file, interval)) = self.stats_file.as_ref().zip(settings.logstats_interval.limit()) else { return };
        loop {
            tokio::time::sleep(interval).await;
            if let Err(error) = file.update(spider, &control.stats()) {
                return logger::log_for(Some(spider), Level::Warn, &format!("{error:#}"));
            }
        }
    }
}
