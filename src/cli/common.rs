//! The options of every command, and the loading of settings and spiders that they steer.

use anyhow::Result;

use super::command_line::CommandLine;
use super::logger;
use crate::engine::Misuse;
use crate::settings::Settings;
use crate::spider::{LoadOptions, Project, Spider, SpiderFile};

#[derive(clap::Args, Clone)]
pub struct Common {
    /// Override a setting; `crawl settings` lists them
    #[arg(short = 's', long = "set", value_name = "NAME=VALUE", value_parser = assignment, global = true)]
    pub settings: Vec<(String, String)>,
    /// Log only this level and above: DEBUG, INFO (the default), WARNING or ERROR
    #[arg(short = 'L', long, value_name = "LEVEL", global = true)]
    loglevel: Option<String>,
    /// Append the log to a file instead of standard error
    #[arg(long, value_name = "FILE", global = true)]
    logfile: Option<String>,
    /// Write the log as text (the default) or as one JSON object a line
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"], global = true)]
    log_format: Option<String>,
    /// Log nothing, and print a summary only if the crawl fails
    #[arg(long, global = true)]
    nolog: bool,
}

/// The options of the commands that load a spider.
#[derive(clap::Args, Clone, Default)]
pub struct SpiderOptions {
    /// Give the spider an argument
    #[arg(short = 'a', long = "arg", value_name = "NAME=VALUE", value_parser = assignment)]
    pub arguments: Vec<(String, String)>,
    /// Let the spider run the programs that it names
    #[arg(long)]
    pub allow_exec: bool,
    /// Set by the commands that have `--render`.
    #[arg(skip)]
    pub renders: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

impl Common {
    /// Applies the logging options alone, for what is logged while files are read.
    pub fn configure_early_log(&self) -> Result<()> {
        let mut settings = Settings::default();
        for (name, value) in self.log_overrides() {
            settings.set(&name, value.into()).map_err(|error| Misuse(error.to_string()))?;
        }
        logger::configure(&settings)
    }

    /// The project's settings, which from now on steer the log.
    pub fn settings(&self, project: &Project) -> Result<Settings> {
        let settings = project.settings(&self.overrides())?;
        logger::configure(&settings)?;
        Ok(settings)
    }

    /// Loads the spider of that name or path, whose settings from now on steer the log.
    pub fn spider(&self, project: &Project, name: &str, options: &SpiderOptions) -> Result<(SpiderFile, Spider)> {
        let file = self.find(project, name)?;
        let spider = project.load(&file, &self.load_options(options))?;
        logger::configure(&spider.settings)?;
        Ok((file, spider))
    }

    pub fn find(&self, project: &Project, name: &str) -> Result<SpiderFile> {
        Ok(project.find(name).inspect_err(|_| {
            if let Some(command) = CommandLine::nearest_command(name).filter(|command| command != name) {
                log::warn!("did you mean the command `crawl {command}`?");
            }
        })?)
    }

    pub fn load_options(&self, options: &SpiderOptions) -> LoadOptions {
        LoadOptions {
            args: options.arguments.clone(),
            settings: self.overrides(),
            allow_exec: options.allow_exec,
            render: options.renders,
            urls: None,
            lenient: false,
        }
    }

    fn overrides(&self) -> Vec<(String, String)> {
        self.settings.iter().cloned().chain(self.log_overrides()).collect()
    }

    fn log_overrides(&self) -> impl Iterator<Item = (String, String)> {
        let is_asked_for = self.loglevel.is_some() || self.logfile.is_some();
        let enabled = (self.nolog || is_asked_for).then(|| (!self.nolog).to_string());
        let overrides = [
            ("log_level", self.loglevel.clone()),
            ("log_file", self.logfile.clone()),
            ("log_enabled", enabled),
            ("log_json", self.log_format.as_ref().map(|format| (format == "json").to_string())),
        ];
        overrides.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)))
    }
}
