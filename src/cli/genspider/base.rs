//! The file that a new spider extends, so that it has the settings and the login of the one given with `--spider`.

use std::path::Path;

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::cli::login::Submitted;
use crate::genspider::Template;
use crate::spider::SpiderFile;

/// The keys that say how a spider fetches, and those that their templates may need.
const COPIED: [&str; 5] = ["required_args", "args", "filters", "settings", "middlewares"];
const AFTER_LOGIN: &str = "parse_logged_in";

pub struct Base {
    pub file_name: String,
    pub text: String,
    /// The callback to which its login leads.
    pub after_login: Option<&'static str>,
}

impl Base {
    /// `None` if the spider in `file` has nothing to pass on.
    pub fn of(file: &SpiderFile, new_name: &str, logins: &[Submitted], template: Template) -> Result<Option<Base>> {
        let source = file.path().map(read).transpose()?.unwrap_or_default();
        let mut base: Table =
            COPIED.iter().filter_map(|key| Some(((*key).to_owned(), source.get(*key)?.clone()))).collect();
        // Rules and sitemaps start only from start requests, which cannot wait for a login.
        let login = login(&source, logins).filter(|_| !matches!(template, Template::Crawl | Template::Sitemap));
        if login.is_none() && !logins.is_empty() {
            log::warn!("the new spider does not log in; give it the login of {}", file.shown_path());
        }
        let after_login = login.is_some().then_some(AFTER_LOGIN);
        base.extend(login.into_iter().flatten());
        let text = format!("# How {new_name}.toml fetches, copied from {}.\n{base}", file.name.escape_debug());
        Ok((!base.is_empty()).then(|| Base { file_name: format!("_{new_name}_base.toml"), text, after_login }))
    }
}

/// A spider file, laid over those that it extends. It has been loaded, so the chain has an end.
fn read(path: &Path) -> Result<Table> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let own: Table = text.parse().with_context(|| format!("cannot read {}", path.display()))?;
    let base = own.get("extends").and_then(Value::as_str).map(|base| read(&path.with_file_name(base))).transpose()?;
    Ok(merge(base.unwrap_or_default(), own))
}

fn merge(mut base: Table, own: Table) -> Table {
    for (key, value) in own {
        let merged = match (base.remove(&key), value) {
            (Some(Value::Table(base)), Value::Table(own)) => merge(base, own).into(),
            (_, value) => value,
        };
        base.insert(key, merged);
    }
    base
}

/// The start and the callbacks that submit the forms of one login, each leading to the next.
fn login(source: &Table, logins: &[Submitted]) -> Option<Table> {
    let start = &logins.first()?.start;
    let steps: Vec<_> = logins.iter().filter(|login| login.start == *start).collect();
    let name = |step: usize| match step {
        _ if step == steps.len() => AFTER_LOGIN.to_owned(),
        0 => "parse_login".to_owned(),
        _ => format!("parse_login_{}", step + 1),
    };
    let submission = |requests: Option<&Value>, step: usize| {
        let requests = requests?.as_array().map_or(std::slice::from_ref(requests?), Vec::as_slice);
        let is_form = |request: &&Table| ["from_form", "formdata", "body"].iter().any(|key| request.contains_key(*key));
        let mut form = requests.iter().filter_map(Value::as_table).find(is_form)?.clone();
        form.retain(|key, _| !matches!(key, "errback" | "fields"));
        form.insert("callback".to_owned(), name(step + 1).into());
        Some(Value::from(form))
    };
    let first = Table::from_iter([("url".to_owned(), start.as_str().into()), ("callback".to_owned(), name(0).into())]);
    let mut login = Table::from_iter([("start".to_owned(), first.into())]);
    for (step, submitted) in steps.iter().enumerate() {
        let Some(callback) = &submitted.callback else {
            login.insert("start".to_owned(), submission(source.get("start"), step)?);
            continue;
        };
        let mut callback = source.get(&**callback)?.as_table()?.clone();
        let form = submission(callback.get("follow"), step)?;
        callback.retain(|key, _| matches!(key, "format" | "page" | "let"));
        callback.insert("follow".to_owned(), form);
        login.insert(name(step), callback.into());
    }
    Some(login)
}
