//! Settings in their order of precedence: defaults, `crawl.toml`, the spider, the command line.

use std::path::Path;

use super::compiler::{Compiler, has_template};
use super::error::Result;
use super::file::FilePath;
use super::keys::PROJECT;
use super::node::Entry;
use super::project::PROJECT_FILE;
use super::{LoadOptions, lints};
use crate::extract::data;
use crate::settings::Settings;
use crate::template::{Diagnostic, Files};

/// `spider` is a spider's `[settings]`, with the compiler that knows its arguments.
pub fn read(root: Option<&Path>, spider: Option<(&Compiler, &[Entry])>, options: &LoadOptions) -> Result<Settings> {
    let mut settings = Settings::default();
    let own = spider.map(|(_, entries)| entries).unwrap_or_default();
    let is_overridden = |entry: &Entry| options.settings.iter().any(|(name, _)| name.eq_ignore_ascii_case(&entry.key));
    if let Some(path) = root.map(|root| root.join(PROJECT_FILE)).filter(|path| path.exists()) {
        let project = FilePath::on_disk(path).parse()?;
        let compiler =
            Compiler::new(options, spider.map_or_else(Files::none, |(spider, _)| spider.vocabulary.files.clone()));
        for entry in project.table(&PROJECT)?.entries_of("settings")? {
            let is_replaced = is_overridden(entry) || own.iter().any(|own| own.key.eq_ignore_ascii_case(&entry.key));
            apply(&mut settings, entry, is_replaced, &compiler)?;
        }
    }
    if let Some((compiler, entries)) = spider {
        for entry in entries {
            lints::check_not_top_level(entry, "a setting")?;
            apply(&mut settings, entry, is_overridden(entry), compiler)?;
        }
    }
    for (name, text) in &options.settings {
        settings.set(name, text.as_str().into()).map_err(Diagnostic::from)?;
    }
    Ok(settings)
}

fn apply(settings: &mut Settings, entry: &Entry, is_replaced: bool, compiler: &Compiler) -> Result<()> {
    let node = &entry.value;
    let is_declared = Settings::declaration(&entry.key).is_ok();
    let value = match is_declared && has_template(node) {
        // What it reads need not be set, when it will not be used.
        true if is_replaced => return Ok(()),
        true => match compiler.value_now(node)? {
            Some(value) => node.check(data::to_json(&value))?,
            None => return Ok(()),
        },
        false => node.to_json(),
    };
    match settings.set(&entry.key, value) {
        Err(error) if !is_declared => Err(entry.error(error)),
        Err(error) if !compiler.excuses(node) => Err(node.error(error)),
        _ => Ok(()),
    }
}
