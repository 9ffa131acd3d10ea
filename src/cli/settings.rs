//! `crawl settings`.

use anyhow::Result;
use console::style;
use serde_json::Value;

use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use super::shell::as_text;
use super::terminal::print;
use crate::engine::Misuse;
use crate::model::{hide_secrets, redact};
use crate::settings::Settings;
use crate::settings::{DECLARED, Declaration, Kind};
use crate::spider::Project;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crawl settings\n  crawl settings --spider books --get download_delay")]
pub struct Args {
    /// Print only this setting's value
    #[arg(long, value_name = "NAME")]
    get: Option<String>,
    /// Include this spider's own settings
    #[arg(long, value_name = "NAME")]
    spider: Option<String>,
    #[command(flatten)]
    options: SpiderOptions,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let project = Project::discover();
    let values = match &args.spider {
        Some(name) => serde_json::to_value(common.spider(&project, name, &args.options)?.1.settings)?,
        None => serde_json::to_value(common.settings(&project)?)?,
    };
    if let Some(name) = &args.get {
        let unknown = |error: crate::settings::SettingError| {
            Misuse(format!("{error}; {}", error.hint.as_deref().unwrap_or_default()))
        };
        print(as_text(&shown(Settings::declaration(name).map_err(unknown)?, &values)))?;
        return Ok(Exit::Success);
    }
    for group in DECLARED.chunk_by(|a, b| a.group == b.group) {
        print(style(format!("# {}\n", group[0].group)).green().bold())?;
        for setting in group {
            print(format_args!(
                "{} = {}\n    {}",
                style(setting.name).bold(),
                shown(setting, &values),
                style(setting.help).dim()
            ))?;
        }
        print("")?;
    }
    Ok(Exit::Success)
}

/// The setting's value with its secrets hidden.
fn shown(setting: &Declaration, values: &Value) -> Value {
    match &values[setting.name] {
        Value::Array(one) if setting.kind == Kind::Texts && one.len() == 1 => hide(setting.name, &one[0], false),
        value => hide(setting.name, value, false),
    }
}

fn hide(name: &str, value: &Value, is_within_secret: bool) -> Value {
    let name = name.to_ascii_lowercase();
    let is_secret = is_within_secret
        || ["pass", "authorization", "cookie", "key", "token", "secret"].iter().any(|word| name.contains(word));
    match value {
        Value::String(_) if is_secret => "***".into(),
        Value::String(url) if name == "proxies" || name == "jobdir" => redact(url).into(),
        Value::String(text) => hide_secrets(text).into(),
        Value::Array(values) => values.iter().map(|value| hide(&name, value, is_secret)).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), hide(key, value, is_secret))).collect(),
        other => other.clone(),
    }
}
